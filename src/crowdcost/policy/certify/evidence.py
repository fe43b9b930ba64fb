"""A job's labels, laid out for the models."""

from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Offsets, Votes
from crowdcost.models.posterior.scales import confidence_ranks
from crowdcost.policy.history import Drift, JobOrder, JobState


@dataclass(frozen=True, eq=False)
class Evidence:
    """In `votes`, the pilot's random expert answers are gold, and a confidence is its rank in its source."""

    votes: Votes
    round: Offsets  # [row]
    source: Offsets  # [worker]
    is_current: Flags  # [worker]: like those who will answer the next order.
    pilot_rounds: int
    is_probe: Flags  # [task]: the pilot sent it to the experts because of its labels.

    @classmethod
    def of(cls, state: JobState) -> "Evidence":
        votes = state.votes
        stages = [order.stage if isinstance(order, JobOrder) else "pilot" for order, _ in state.rounds]
        pilot_rounds = len(list(takewhile("pilot".__eq__, stages)))
        source, gold = np.zeros(votes.workers, np.int64), np.full_like(votes.gold, UNKNOWN)
        tasks, was_seen, is_probe = [], np.zeros(votes.tasks, bool), np.zeros(votes.tasks, bool)
        for number, (order, answers) in enumerate(state.rounds):
            by_crowd = answers.source != state.expert
            source[answers.worker[by_crowd]] = answers.source[by_crowd]
            tasks.append(answers.task[by_crowd])
            if number < pilot_rounds:
                is_pilots = ~by_crowd
                if state.inherited and number == 0:
                    is_pilots &= ~state.inherited.is_chosen[answers.task]
                is_random = is_pilots & ~was_seen[answers.task]
                gold[answers.task[is_random]] = answers.label[is_random]
                is_probe[answers.task[is_pilots & ~is_random]] = True
                was_seen[tasks[-1]] |= isinstance(order, JobOrder)
        rounds = np.repeat(np.arange(len(tasks)), np.array([len(part) for part in tasks], np.int64))
        confidence = None if votes.confidence is None else confidence_ranks(votes.confidence, source[votes.worker])
        return cls(
            votes=replace(votes, gold=gold, confidence=confidence),
            round=rounds[np.argsort(np.concatenate([rounds[:0], *tasks]), kind="stable")],
            source=source,
            is_current=np.ones(votes.workers, bool),
            pilot_rounds=pilot_rounds,
            is_probe=is_probe,
        )

    @property
    def in_pilot(self) -> Flags:
        """[task]: has labels from the pilot."""
        return np.bincount(self.votes.task[self.round < self.pilot_rounds], minlength=self.votes.tasks) > 0

    def sources_of(self, rows: Flags) -> list[int]:
        codes: list[int] = np.flatnonzero(np.bincount(self.source[self.votes.worker[rows]])).tolist()
        return codes

    def split(self, drifts: tuple[Drift, ...]) -> "Evidence":
        """Give the workers of a source that has drifted a new record from then on."""
        votes, since = self.votes, np.full(self.votes.workers, np.inf)
        for drift in drifts:
            since[self.source == drift.source] = drift.round
        worker = votes.worker + np.int32(votes.workers) * (self.round >= since[votes.worker])
        return replace(
            self,
            votes=replace(votes, worker=worker, workers=2 * votes.workers),
            source=np.tile(self.source, 2),
            is_current=np.concatenate((self.is_current & np.isinf(since), self.is_current)),
        )
