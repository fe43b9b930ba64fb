"""Dawid-Skene: a confusion matrix per worker."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdcost.aggregation.em import Model, usual_accuracy
from crowdcost.kernels import kernel
from crowdcost.labels import UNKNOWN, Codes, Floats, Offsets, Votes

# Each row of a matrix starts with this many labels from a usual worker, so that no chance is zero.
_PRIOR_LABELS = 1.0
_TOLERANCE = 1e-3
# A product of this many chances is still far from the smallest float.
_RESCALE_EVERY = 16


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
        known = votes.gold, votes.expert
        _count(votes.starts, votes.worker, votes.label, *known, self.chance, self.shares, counts)
        return counts

    def updated(self, statistics: Floats) -> Self:
        chance = np.empty(self.chance.shape)
        prior = _PRIOR_LABELS * _one_coin(np.array(usual_accuracy(self.classes)), self.classes)
        converged = _normalise(statistics, prior, self.chance, chance) < _TOLERANCE
        return replace(self, chance=chance, shares=statistics[-1, 0] + 1, passes=self.passes + 1, converged=converged)

    def probabilities(self, votes: Votes) -> Floats:
        out = np.empty((votes.tasks, votes.classes))
        _probabilities(votes.starts, votes.worker, votes.label, self.chance, self.shares, out)
        return out


def _one_coin(accuracy: Floats, classes: int) -> Floats:
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


@kernel
def _posterior(first: int, last: int, worker: Codes, label: Codes, chance: Floats, shares: Floats, out: Floats) -> None:
    """Chances are multiplied, which is several times quicker than adding logs and taking exponentials."""
    for k in range(len(out)):
        out[k] = shares[k]
    while True:
        stop = first + _RESCALE_EVERY if first + _RESCALE_EVERY < last else last
        for row in range(first, stop):
            for k in range(len(out)):
                out[k] *= chance[worker[row], label[row], k]
        total = 0.0
        for k in range(len(out)):
            total += out[k]
        for k in range(len(out)):
            out[k] = out[k] * (1 / total) + 1e-140
        if stop == last:
            return
        first = stop


@kernel
def _count(
    starts: Offsets,
    worker: Codes,
    label: Codes,
    gold: Codes,
    expert: Codes,
    chance: Floats,
    shares: Floats,
    counts: Floats,
) -> None:
    classes = len(shares)
    belief = np.empty(classes)
    for task in range(len(gold)):
        first, last = starts[task], starts[task + 1]
        known = gold[task] if gold[task] != UNKNOWN else expert[task]
        if known != UNKNOWN:
            counts[len(chance), 0, known] += gold[task] != UNKNOWN
            for row in range(first, last):
                counts[worker[row], label[row], known] += 1
        elif last - first > 1:  # A lone label would only confirm itself.
            _posterior(first, last, worker, label, chance, shares, belief)
            for k in range(classes):
                counts[len(chance), 0, k] += belief[k]
            for row in range(first, last):
                for k in range(classes):
                    counts[worker[row], label[row], k] += belief[k]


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


@kernel
def _probabilities(starts: Offsets, worker: Codes, label: Codes, chance: Floats, shares: Floats, out: Floats) -> None:
    for task in range(len(out)):
        _posterior(starts[task], starts[task + 1], worker, label, chance, shares, out[task])
