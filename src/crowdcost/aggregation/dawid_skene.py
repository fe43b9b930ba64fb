"""Dawid-Skene: a confusion matrix per worker."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdcost.aggregation.em import Model
from crowdcost.kernels import kernel
from crowdcost.labels import UNKNOWN, Codes, Floats, Offsets, Votes


@dataclass(frozen=True, eq=False, kw_only=True)
class DawidSkene(Model):
    """`table[worker, label, class]` is the log chance of that label; its last sheet holds the classes' log shares."""

    table: Floats

    @classmethod
    def start(cls, workers: int, classes: int) -> Self:
        return cls(
            table=np.concatenate([np.tile(2 * np.eye(classes), (workers, 1, 1)), np.zeros((1, classes, classes))])
        )

    @property
    def finished(self) -> bool:
        return self.passes >= 10

    def statistics(self, votes: Votes) -> Floats:
        counts = np.zeros(self.table.shape)
        _sweep(votes.starts, votes.worker, votes.label, votes.pinned, self.table, counts, np.empty((1, votes.classes)))
        return counts

    def updated(self, statistics: Floats) -> Self:
        counts = statistics + 0.1 + 0.3 * np.eye(statistics.shape[1])
        table = np.log(counts / counts.sum(axis=1, keepdims=True))
        table[-1, 0] = np.log(statistics[-1, 0] + 1)
        return replace(self, table=table, passes=self.passes + 1)

    def probabilities(self, votes: Votes) -> Floats:
        out, free = np.empty((votes.tasks, votes.classes)), np.full(votes.tasks, UNKNOWN, np.int32)
        _sweep(votes.starts, votes.worker, votes.label, free, self.table, np.zeros(self.table.shape), out)
        return out


@kernel
def _sweep(
    starts: Offsets, worker: Codes, label: Codes, pinned: Codes, table: Floats, counts: Floats, out: Floats
) -> None:
    classes = out.shape[1]
    for task in range(len(pinned)):
        at = task if len(out) > 1 else 0
        for k in range(classes):
            out[at, k] = table[-1, 0, k]
        for row in range(starts[task], starts[task + 1]):
            for k in range(classes):
                out[at, k] += table[worker[row], label[row], k]
        top = -math.inf
        for k in range(classes):
            top = out[at, k] if out[at, k] > top else top
        total = 0.0
        for k in range(classes):
            out[at, k] = math.exp(out[at, k] - top) if pinned[task] == UNKNOWN else k == pinned[task]
            total += out[at, k]
        for k in range(classes):
            out[at, k] /= total
            counts[-1, 0, k] += out[at, k]
        for row in range(starts[task], starts[task + 1]):
            for k in range(classes):
                counts[worker[row], label[row], k] += out[at, k]
