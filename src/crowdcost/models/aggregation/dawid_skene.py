"""Dawid-Skene: a confusion matrix per worker."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Votes
from crowdcost.models.aggregation.em import Model, informative, usual_accuracy

# Each row of a matrix starts with this many labels from a usual worker, so that no chance is zero.
_PRIOR_LABELS = 1.0
_TOLERANCE = 1e-3
# The least belief times this many chances is still above the smallest float.
_RESCALE_EVERY, _LEAST_BELIEF = 8, 1e-200


@dataclass(frozen=True, eq=False, kw_only=True)
class DawidSkene(Model):
    """Dawid and Skene (1979). `chance[worker, label, class]` is the chance of that label on a task of that class."""

    chance: Floats
    shares: Floats

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        return cls(classes=classes, chance=_one_coin(accuracy[:, None, None], classes), shares=np.ones(classes))

    @classmethod
    def cells(cls, workers: int, classes: int) -> int:
        return workers * classes * classes

    def statistics(self, votes: Votes) -> Floats:
        """Expected counts in the shape of `chance`, and a further sheet whose first row counts tasks by class."""
        counts = np.zeros((len(self.chance) + 1, self.classes, self.classes))
        self._run(votes, counts, np.empty((0, self.classes)))
        return counts

    def updated(self, statistics: Floats) -> Self:
        chance = np.empty(self.chance.shape)
        prior = _PRIOR_LABELS * _one_coin(np.array(usual_accuracy(self.classes)), self.classes)
        converged = _normalise(statistics, prior, self.chance, chance) < _TOLERANCE
        return replace(self, chance=chance, shares=statistics[-1, 0] + 1, passes=self.passes + 1, converged=converged)

    def probabilities(self, votes: Votes) -> Floats:
        out = np.empty((votes.tasks, votes.classes))
        self._run(votes, np.empty((0, 0, 0)), out)
        return out

    def _run(self, votes: Votes, counts: Floats, out: Floats) -> None:
        _sweep(votes.grouped, votes.gold, informative(votes), self.chance, self.shares, counts, out)


def _one_coin(accuracy: Floats, classes: int) -> Floats:
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


@kernel
def _sweep(
    rows: Grouped, gold: Codes, pinned: Codes, chance: Floats, shares: Floats, counts: Floats, out: Floats
) -> None:
    """Fill `out` if it has rows, else `counts`. Chances are multiplied, which is quicker than logs and exponentials."""
    starts, worker, label = rows
    classes, fitting = len(shares), len(out) == 0
    belief = np.empty(classes)
    for task in range(len(gold)):
        # Unsigned indices spare numba its test for negative ones.
        first, last = np.uint64(starts[task]), np.uint64(starts[task + 1])
        known = pinned[task]
        if fitting and known != UNKNOWN:
            counts[len(chance), 0, known] += gold[task] != UNKNOWN
            for row in range(first, last):
                counts[worker[row], label[row], known] += 1
            continue
        if fitting and starts[task + 1] - starts[task] < 2:
            continue  # A lone label would only confirm itself.
        for k in range(classes):
            belief[k] = shares[k]
        for row in range(first, last):
            who, given = np.uint32(worker[row]), np.uint32(label[row])
            for k in range(classes):
                belief[k] *= chance[who, given, k]
            if np.int64(row - first) % _RESCALE_EVERY == _RESCALE_EVERY - 1:
                total = 0.0
                for k in range(classes):
                    total += belief[k]
                for k in range(classes):
                    belief[k] = belief[k] / total + _LEAST_BELIEF
        total = 0.0
        for k in range(classes):
            total += belief[k]
        scale = 1 / total
        if not fitting:
            for k in range(classes):
                out[task, k] = belief[k] * scale
            continue
        for k in range(classes):
            belief[k] *= scale
            counts[len(chance), 0, k] += belief[k]
        for row in range(first, last):
            who, given = np.uint32(worker[row]), np.uint32(label[row])
            for k in range(classes):
                counts[who, given, k] += belief[k]


@kernel
def _normalise(counts: Floats, prior: Floats, before: Floats, chance: Floats) -> float:
    """Fill `chance`, and return the share of labels that it places otherwise than `before`."""
    moved, labels = 0.0, 1.0
    for worker in range(len(chance)):
        for k in range(len(prior)):
            seen = 0.0
            for given in range(len(prior)):
                seen += counts[worker, given, k]
            labels += seen
            for given in range(len(prior)):
                chance[worker, given, k] = (counts[worker, given, k] + prior[given, k]) / (seen + _PRIOR_LABELS)
                moved += seen * abs(chance[worker, given, k] - before[worker, given, k]) / 2
    return moved / labels
