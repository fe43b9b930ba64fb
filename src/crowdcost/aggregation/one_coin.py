"""Methods with one number per worker: weighted majority vote and one-coin Dawid-Skene."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from crowdcost.aggregation.em import Model
from crowdcost.kernels import kernel
from crowdcost.labels import UNKNOWN, Codes, Floats, Offsets, Votes

_PRIOR_LABELS = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class OneCoin(Model):
    """A worker is right with their own chance, and otherwise picks any other class alike. Fitted by EM."""

    hard: ClassVar[bool] = False

    classes: int
    accuracy: Floats

    @classmethod
    def start(cls, workers: int, classes: int) -> Self:
        return cls(classes=max(2, classes), accuracy=np.full(workers, 0.8))

    @property
    def finished(self) -> bool:
        return self.converged or self.passes >= 50

    @property
    def weight(self) -> Floats:
        return np.log((self.classes - 1) * self.accuracy / (1 - self.accuracy))

    def statistics(self, votes: Votes) -> Floats:
        record = np.zeros((votes.workers, 2))
        self._sweep(votes, votes.pinned, self.hard, record, np.empty((1, votes.classes)))
        return record

    def updated(self, statistics: Floats) -> Self:
        right, seen = statistics.T
        pool = (right.sum() + 1.6) / (seen.sum() + 2)
        accuracy = (right + _PRIOR_LABELS * pool) / (seen + _PRIOR_LABELS)
        change = np.abs(accuracy - self.accuracy) @ seen / (seen.sum() + 1)
        return replace(self, accuracy=accuracy, passes=self.passes + 1, converged=bool(change < 1e-4))

    def probabilities(self, votes: Votes) -> Floats:
        out = np.empty((votes.tasks, votes.classes))
        self._sweep(votes, np.full(votes.tasks, UNKNOWN, np.int32), False, np.zeros((votes.workers, 2)), out)
        return out

    def _sweep(self, votes: Votes, pinned: Codes, hard: bool, record: Floats, out: Floats) -> None:
        _sweep(votes.starts, votes.worker, votes.label, pinned, self.weight, hard, record, out)


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(OneCoin):
    """Iterative weighted majority vote: a vote weighs `classes * accuracy - 1`, judged against the last winners."""

    hard: ClassVar[bool] = True

    @property
    def weight(self) -> Floats:
        return (self.classes * self.accuracy - 1) * (2 / (self.classes - 1)) * math.log(2 * self.classes) / 1.4


@kernel
def _sweep(
    starts: Offsets, worker: Codes, label: Codes, pinned: Codes, weight: Floats, hard: bool, record: Floats, out: Floats
) -> None:
    classes = out.shape[1]
    for task in range(len(pinned)):
        first, last = starts[task], starts[task + 1]
        at = task if len(out) > 1 else 0
        for k in range(classes):
            out[at, k] = 0
        for row in range(first, last):
            out[at, label[row]] += weight[worker[row]]
        top = -math.inf
        for k in range(classes):
            top = out[at, k] if out[at, k] > top else top
        total = 0.0
        for k in range(classes):
            if pinned[task] != UNKNOWN:
                out[at, k] = k == pinned[task]
            else:
                out[at, k] = out[at, k] > top - 1e-9 if hard else math.exp(out[at, k] - top)
            total += out[at, k]
        for k in range(classes):
            out[at, k] /= total
        if last - first > 1 or pinned[task] != UNKNOWN:
            for row in range(first, last):
                record[worker[row], 0] += out[at, label[row]]
                record[worker[row], 1] += 1
