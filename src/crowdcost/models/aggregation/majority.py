"""Majority vote. Who voted never changes a label, only the confidence in it."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Votes
from crowdcost.models.aggregation.em import Model, informative

# A worker's record starts with this many labels at the pool's rate.
_PRIOR_LABELS = 8.0
_BELOW_A_TIE = 0.999


@dataclass(frozen=True, eq=False, kw_only=True)
class Majority(Model):
    """`weight` is the log-odds that a worker's vote carries, from how often they agree with others or with gold.

    `head_start` multiplies the odds of each class. It is higher for common ones, as a label of a rare class is more
    often a slip.
    """

    weight: Floats
    head_start: Floats

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        return cls(classes=classes, weight=np.ones(len(accuracy)), head_start=np.ones(classes))

    def statistics(self, votes: Votes) -> Floats:
        """Labels by class; then, by worker, agreement with others, tasks compared, right labels and known tasks."""
        statistics = np.zeros(self.classes + 4 * len(self.weight))
        uses, record = statistics[: self.classes], statistics[self.classes :].reshape(-1, 4)
        _agreement(votes.grouped, informative(votes), np.zeros(self.classes), uses, record)
        return statistics

    def updated(self, statistics: Floats) -> Self:
        weight = _weights(statistics[self.classes :].reshape(-1, 4), max(2, self.classes))
        # The root, since the votes that make a class common also count for it directly.
        head_start = np.sqrt(statistics[: self.classes] + _PRIOR_LABELS)
        return replace(self, weight=weight, head_start=head_start, passes=1, converged=True)

    def probabilities(self, votes: Votes) -> Floats:
        out = np.zeros((votes.tasks, votes.classes))
        _probabilities(votes.grouped, self.weight, self.head_start, np.zeros(self.classes), out)
        return out


def _weights(record: Floats, classes: int) -> Floats:
    """Two workers agree above chance by the product of their skills; dividing by the pool's leaves one's own."""
    agreed, compared, right, checked = record.T
    all_agreed, all_compared = agreed.sum(), compared.sum()
    chance = 1 / classes
    usual = math.sqrt(max(0.01, ((all_agreed - chance * all_compared) / (1 - chance) + 1) / (all_compared + 2)))
    skill = ((agreed - chance * compared) / usual + right - chance * checked) / (1 - chance)
    skill = ((skill + _PRIOR_LABELS * usual) / (compared + checked + _PRIOR_LABELS)).clip(0.01, 0.95)
    weight: Floats = np.log1p(classes * skill / (1 - skill))
    return weight


@kernel
def _agreement(rows: Grouped, pinned: Codes, count: Floats, uses: Floats, record: Floats) -> None:
    starts, worker, label = rows
    for task in range(len(pinned)):
        first, last = starts[task], starts[task + 1]
        for row in range(first, last):
            uses[label[row]] += 1
        if pinned[task] != UNKNOWN:
            for row in range(first, last):
                record[worker[row], 2] += label[row] == pinned[task]
                record[worker[row], 3] += 1
        elif last - first > 1:
            for row in range(first, last):
                count[label[row]] += 1
            for row in range(first, last):
                record[worker[row], 0] += (count[label[row]] - 1) / (last - first - 1)
                record[worker[row], 1] += 1
            for row in range(first, last):
                count[label[row]] = 0


@kernel
def _probabilities(rows: Grouped, weight: Floats, head_start: Floats, count: Floats, out: Floats) -> None:
    """The classes with most votes share the top. Each other falls below it by how far it trails in weight."""
    starts, worker, label = rows
    for task in range(len(out)):
        most = 0.0
        for row in range(starts[task], starts[task + 1]):
            count[label[row]] += 1
            out[task, label[row]] += weight[worker[row]]
            most = count[label[row]] if count[label[row]] > most else most
        lead, leaders = 0.0, 0
        for k in range(len(count)):
            if count[k] == most:
                lead += out[task, k] + math.log(head_start[k])
                leaders += 1
        lead /= leaders
        unvoted = math.exp(-lead)
        total = 0.0
        for k in range(len(count)):
            odds = head_start[k] * (math.exp(out[task, k] - lead) if count[k] else unvoted)
            out[task, k] = 1 if count[k] == most else _BELOW_A_TIE / (1 + 1 / odds)
            total += out[task, k]
            count[k] = 0
        for k in range(len(count)):
            out[task, k] /= total
