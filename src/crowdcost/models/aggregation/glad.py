"""GLAD: workers differ in ability, and tasks in how easy they are."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Votes
from crowdcost.models.aggregation.em import Model, informative, usual_accuracy

# A task's log easiness is Normal(1, 1). It is summed out over these points, so that nothing is kept per task.
_POINTS = np.linspace(-2.5, 2.5, 7)
_EASINESS, _LOG_SHARE = np.exp(1 + _POINTS), -(_POINTS**2) / 2
_LONGEST_STEP = 0.25
_TOLERANCE = 2e-3


@dataclass(frozen=True, eq=False, kw_only=True)
class Glad(Model):
    """Whitehill et al. (NeurIPS 2009): the log-odds of a right label are ability times easiness.

    Abilities are Normal(1, 1) beforehand, and a wrong label falls on any other class alike.
    """

    ability: Floats

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        return cls(classes=classes, ability=(accuracy - 0.5) / (usual_accuracy(classes) - 0.5) / 2)

    @classmethod
    def cells(cls, workers: int, classes: int) -> int:
        return 2 * workers * len(_POINTS)

    @cached_property
    def log_chances(self) -> tuple[Floats, Floats]:
        """By worker and easiness: the log chance of one wrong label, and what a right label gains on it."""
        odds, others = np.outer(self.ability, _EASINESS), math.log(self.classes - 1)
        return -np.logaddexp(0, odds) - others, odds + others

    def statistics(self, votes: Votes) -> Floats:
        record = np.zeros((2, len(self.ability), len(_POINTS)))
        self._run(votes, informative(votes), record, np.empty((0, votes.classes)))
        return record

    def updated(self, statistics: Floats) -> Self:
        right, seen = statistics
        ability = self.ability
        for _ in range(4):
            chance = 0.5 + np.tanh(np.outer(ability, _EASINESS) / 2) / 2
            slope = (right - seen * chance) @ _EASINESS - (ability - 1)
            curvature = (seen * chance * (1 - chance)) @ _EASINESS**2 + 1
            ability = ability + (slope / curvature).clip(-_LONGEST_STEP, _LONGEST_STEP)
        labels = seen.sum(axis=1)
        converged = bool(np.abs(ability - self.ability) @ labels <= _TOLERANCE * labels.sum())
        return replace(self, ability=ability, passes=self.passes + 1, converged=converged)

    def probabilities(self, votes: Votes) -> Floats:
        out = np.empty((votes.tasks, votes.classes))
        self._run(votes, np.full(votes.tasks, UNKNOWN, np.int32), np.empty((0, 0, 0)), out)
        return out

    def _run(self, votes: Votes, pinned: Codes, record: Floats, out: Floats) -> None:
        _sweep(votes.grouped, pinned, *self.log_chances, _LOG_SHARE, record, out)


@kernel
def _sweep(
    rows: Grouped, pinned: Codes, wrong: Floats, gain: Floats, log_share: Floats, record: Floats, out: Floats
) -> None:
    """Fill `out` if it has rows, else `record`. Row 0 of `joint` stands for each class without a vote."""
    starts, worker, label = rows
    classes, points = out.shape[1], len(log_share)
    joint, level, slot = np.empty((classes + 1, points)), np.empty(points), np.zeros(classes, np.int64)
    for task in range(len(pinned)):
        first, last = starts[task], starts[task + 1]
        if len(out) == 0 and last - first < 2 and pinned[task] == UNKNOWN:
            continue  # A lone label would only confirm itself.
        used = 1
        for point in range(points):
            joint[0, point], level[point] = 0.0, log_share[point]
        for row in range(first, last):
            if slot[label[row]] == 0:
                slot[label[row]] = used
                for point in range(points):
                    joint[used, point] = 0.0
                used += 1
            for point in range(points):
                level[point] += wrong[worker[row], point]
                joint[slot[label[row]], point] += gain[worker[row], point]
        unvoted = classes + 1 - used
        low, high = (0 if unvoted else 1), used
        if pinned[task] != UNKNOWN:
            low, high = slot[pinned[task]], slot[pinned[task]] + 1
        top, total = -math.inf, 0.0
        for j in range(low, high):
            for point in range(points):
                joint[j, point] += level[point]
                top = joint[j, point] if joint[j, point] > top else top
        for point in range(points):
            level[point] = 0.0
            for j in range(used):
                joint[j, point] = math.exp(joint[j, point] - top) if low <= j < high else 0.0
                level[point] += joint[j, point] * (1 if j else unvoted)
            total += level[point]
        if len(out):
            for j in range(used):
                for point in range(1, points):
                    joint[j, 0] += joint[j, point]
            for k in range(classes):
                out[task, k] = joint[slot[k], 0] / total
        else:
            for row in range(first, last):
                for point in range(points):
                    record[0, worker[row], point] += joint[slot[label[row]], point] / total
                    record[1, worker[row], point] += level[point] / total
        for row in range(first, last):
            slot[label[row]] = 0
