"""Groups of workers who count as one."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import Codes, Flags, Floats, Grouped, Votes


@dataclass(frozen=True, eq=False)
class Copies:
    """Has one group at least. The last worker has no labels, and stands for anyone who is new to the fit."""

    leader: Codes  # [worker]: the first of their group, or themselves.

    @cached_property
    def groups(self) -> list[Codes]:
        """The workers of each."""
        members = np.flatnonzero(has_company(self.leader)).astype(np.int32)
        members = members[np.argsort(self.leader[members], kind="stable")]
        return np.split(members, np.flatnonzero(np.diff(self.leader[members])) + 1)

    def renamed(self, votes: Votes) -> Votes:
        """Each label under its leader's name, so that a group has one record. A task may then have a worker twice."""
        return replace(votes, worker=self.leader[votes.worker])

    def voices(self, votes: Votes) -> Floats:
        """What each label counts for: a group shares one voice among those of them who labelled the task."""
        return _voices(votes.grouped, self.leader)

    def removed_from(self, votes: Votes) -> Votes:
        """Only each group's first label on a task, under its leader's name."""
        return self.renamed(votes.keep_rows(votes.turn_in(self.leader.astype(np.int64)) == 0))


def has_company(leader: Codes) -> Flags:
    """[worker]: whether their group has another member."""
    return np.asarray(np.bincount(leader)[leader] > 1)


@kernel
def leaders(first: Codes, second: Codes, workers: int) -> Codes:
    """[worker]: the lowest code that a chain of these pairs reaches."""
    leader = np.arange(workers).astype(np.int32)
    for pair in range(len(first)):
        one, other = _root(leader, first[pair]), _root(leader, second[pair])
        leader[max(one, other)] = min(one, other)
    for who in range(workers):
        leader[who] = _root(leader, who)
    return leader


@helper
def _root(leader: Codes, who: int) -> int:
    while leader[who] != who:
        leader[who] = leader[leader[who]]  # Halves the way for the next search.
        who = leader[who]
    return who


@kernel
def _voices(rows: Grouped, leader: Codes) -> Floats:
    starts, worker, _ = rows
    voice, present = np.empty(len(worker)), np.zeros(len(leader))
    for task in range(len(starts) - 1):
        for row in range(starts[task], starts[task + 1]):
            present[leader[worker[row]]] += 1
        for row in range(starts[task], starts[task + 1]):
            # The last code stands for any number of workers who are new to the fit.
            voice[row] = 1 / present[leader[worker[row]]] if worker[row] < len(leader) - 1 else 1.0
        for row in range(starts[task], starts[task + 1]):
            present[leader[worker[row]]] = 0
    return voice
