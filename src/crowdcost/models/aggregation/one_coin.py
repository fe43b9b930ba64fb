"""Methods with one accuracy per worker: one-coin Dawid-Skene and the weighted vote."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from crowdcost.core.labels import Floats, Votes
from crowdcost.models.aggregation.em import Model, log_odds, usual_accuracy
from crowdcost.models.aggregation.tally import tally_probabilities, tally_record

# A worker's record starts with this many labels at the pool's accuracy.
_PRIOR_LABELS = 2.0
_TOLERANCE = 2e-4


@dataclass(frozen=True, eq=False, kw_only=True)
class OneCoin(Model):
    """Homogeneous Dawid-Skene: a worker is right with their own chance, and otherwise picks any other class alike."""

    winner_takes_all: ClassVar[bool] = False

    accuracy: Floats

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        return cls(classes=classes, accuracy=accuracy)

    def weights(self) -> Floats:
        return log_odds(self.accuracy, self.classes)

    def statistics(self, votes: Votes) -> Floats:
        return tally_record(votes, self.weights().reshape(-1, 1), winner_takes_all=self.winner_takes_all)

    def updated(self, statistics: Floats) -> Self:
        right, seen = statistics[:, :, 0]
        labels = seen.sum() + _PRIOR_LABELS
        pool = (right.sum() + _PRIOR_LABELS * usual_accuracy(self.classes)) / labels
        accuracy = (right + _PRIOR_LABELS * pool) / (seen + _PRIOR_LABELS)
        change = np.abs(accuracy - self.accuracy) @ seen / labels
        return replace(self, accuracy=accuracy, passes=self.passes + 1, converged=bool(change < _TOLERANCE))

    def probabilities(self, votes: Votes) -> Floats:
        return tally_probabilities(votes, self.weights().reshape(-1, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class Weighted(OneCoin):
    """Iterative weighted majority vote: a vote weighs `classes * accuracy - 1`, with accuracy against the winners."""

    winner_takes_all: ClassVar[bool] = True

    def weights(self) -> Floats:
        # The scale changes no label. It gives a usual worker's vote its log-odds, for the sake of the confidence.
        usual = usual_accuracy(self.classes)
        scale = float(np.log((self.classes - 1) * usual / (1 - usual))) / (self.classes * usual - 1)
        return scale * (self.classes * self.accuracy - 1)
