"""MACE: a worker either knows the class or guesses, with guesses of their own."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdcost.core.labels import Floats, Votes
from crowdcost.models.aggregation.em import Model
from crowdcost.models.aggregation.tally import tally_probabilities, tally_record

# Priors in labels: for knowing and for guessing alike, and for each class among a worker's guesses.
_COMPETENCE_PRIOR, _GUESS_PRIOR = 0.5, 10.0
_TOLERANCE = 2e-4


@dataclass(frozen=True, eq=False, kw_only=True)
class Mace(Model):
    """Hovy et al. (NAACL 2013), by variational Bayes.

    `odds[worker, label]` is how much likelier the worker is to give that label knowing it than by guessing.
    """

    odds: Floats
    competence: Floats

    @classmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        competence = np.maximum((classes * accuracy - 1) / (classes - 1), 0.01)
        odds = np.outer(competence / (1 - competence), np.full(classes, float(classes)))
        return cls(classes=classes, odds=odds, competence=competence)

    @classmethod
    def cells(cls, workers: int, classes: int) -> int:
        return 2 * workers * classes

    def statistics(self, votes: Votes) -> Floats:
        return tally_record(votes, self.weights)

    def updated(self, statistics: Floats) -> Self:
        from scipy.special import digamma

        right, given = statistics
        knew = right * (self.odds / (1 + self.odds))
        guessed, labels = given - knew, given.sum(axis=1)
        knowing = knew.sum(axis=1) + _COMPETENCE_PRIOR
        guessing = guessed.sum(axis=1) + _COMPETENCE_PRIOR
        guessed += _GUESS_PRIOR
        by_worker = digamma(knowing) - digamma(guessing) + digamma(guessed.sum(axis=1))
        odds = np.exp(by_worker[:, None] - digamma(guessed))
        competence = knowing / (knowing + guessing)
        converged = bool(np.abs(competence - self.competence) @ labels <= _TOLERANCE * labels.sum())
        return replace(self, odds=odds, competence=competence, passes=self.passes + 1, converged=converged)

    def probabilities(self, votes: Votes) -> Floats:
        return tally_probabilities(votes, self.weights)

    @cached_property
    def weights(self) -> Floats:
        return np.log1p(self.odds)
