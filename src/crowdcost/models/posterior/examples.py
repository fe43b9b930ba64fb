"""Pick the known answers that a posterior learns from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes

_MOST_EXAMPLES, _MOST_CELLS = 5_000, 1_000_000  # So that a fit stays quick.
_LEAST_COPIES, _MOST_COPIES = 5, 20  # Of a gold task, each with another part of its labels.


@dataclass(frozen=True, eq=False)
class Examples:
    """Tasks with a known answer. One task may give several, which together count as one."""

    votes: Votes
    task: Offsets  # Which task each was made from.
    count: Floats

    @property
    def answer(self) -> Codes:
        return self.votes.expert

    def only(self, kept: Flags) -> Self:
        """The others count for nothing."""
        return replace(self, count=self.count * kept)


def examples_of(
    votes: Votes,
    among: Flags,
    rng: Generator,
    place: Floats | None = None,
    *,
    in_parts: bool = True,
    also_bare: bool = False,
) -> Examples:
    """Those tasks `among` these that experts have answered. Gold comes first, if there are too many.

    Experts get their tasks by what the labels show, so their answers are a fair test of what those labels mean. Gold
    tasks were not chosen by their labels, so parts of them serve too, and show what fewer labels are worth.

    `place` says when each worker is asked: 0 for always, and infinity for never. Every other part then has the workers
    who come first. The rest have any, so that all sources teach the shared weights.

    `also_bare` adds each labelled gold task once more, with no label, for a signal that needs none.
    """
    room = min(_MOST_EXAMPLES, _MOST_CELLS // votes.classes)
    known = rng.permutation(np.flatnonzero((votes.expert != UNKNOWN) & among))
    known = known[np.argsort(votes.gold[known] == UNKNOWN, kind="stable")][:room]
    is_split = (votes.gold[known] != UNKNOWN) & (votes.overlap[known] > 0) & in_parts
    room_for_each = room // max(is_split.sum(), 1) // _LEAST_COPIES * _LEAST_COPIES
    per_task = np.where(is_split, np.clip(room_for_each, _LEAST_COPIES, _MOST_COPIES), 1)

    # From here on, an entry for each example.
    task, copies = np.repeat(known, per_task), np.repeat(per_task, per_task)
    copy = np.arange(len(task)) - np.repeat(per_task.cumsum() - per_task, per_task)
    whole = votes.take_tasks(task)
    labels_kept = whole.overlap - copy * whole.overlap // copies
    row_place = np.zeros(len(whole.label))
    if place is not None:
        is_ordered = (copy % 2 == 1) & np.repeat(is_split, per_task)
        row_place = np.where(is_ordered[whole.task], place[whole.worker], 0)
        least = np.maximum(np.bincount(whole.task[row_place == 0], minlength=len(task)), 1)
        most = np.bincount(whole.task[row_place < np.inf], minlength=len(task))
        labels_kept = np.where(is_ordered & (most > 0), most - copy * (most - least + 1) // copies, labels_kept)
    ordered = whole.take_rows(np.lexsort((rng.random(len(row_place)), row_place, whole.task)), whole.starts)
    parts = ordered.keep_rows(ordered.turn < labels_kept[ordered.task])
    bare = known[is_split & also_bare]
    task, starts = np.concatenate((task, bare)), np.pad(parts.starts, (0, len(bare)), mode="edge")
    parts = replace(parts, starts=starts, gold=votes.gold[task], expert=votes.expert[task])
    return Examples(parts, task, np.concatenate((1 / copies, np.ones(len(bare)))))
