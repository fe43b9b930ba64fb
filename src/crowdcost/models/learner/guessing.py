"""Each class's chance for every task, from its content alone. No task's own label has a part in its chances."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import softmax

from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import Codes, Floats, Offsets
from crowdcost.models.learner.features import ROWS_AT_ONCE, Features
from crowdcost.models.learner.svm import Examples, Singles
from crowdcost.models.posterior.logit import ClassFeature, Prior, fit_weights, log_probabilities

BY_CHANCE = 0  # The `turn` of a task that the learner had no part in choosing.
_FOLDS = 5
_LEAST_GROWTH = 1.15  # Turns that add fewer examples than this share one fit.
_LEAST_EVIDENCE = 4.0  # In log likelihood. Texts that tell nothing pass it in about one try of forty.
_SHARPNESS = Prior(7.0, 6.0)  # Log-odds for each unit of a score. Real texts had from 2 to 17.
_STALENESS = Prior(0.0, 2.0)  # What that gains for each e-fold fewer examples.
_MOST_FOR_SHARPNESS = 3_000
_LIKELIEST = 8  # Classes that keep a chance of their own, so that memory does not grow with the classes.
_MOST_CELLS, _LEAST_ROOM, _MOST_ROOM = 8_000_000, 20_000, 200_000


def room_for(classes: int) -> int:
    """The most examples that a learner takes, so that a fit stays quick."""
    return min(max(_MOST_CELLS // classes, _LEAST_ROOM), _MOST_ROOM)


@dataclass(frozen=True, eq=False)
class Lesson:
    """Tasks to learn from. Each label counts by its `weight`, up to 1.

    Tasks that were bought because the learner doubted them have the `turn` in which that happened, from 1.
    """

    task: Offsets
    label: Codes
    weight: Floats
    turn: Offsets
    classes: int


@dataclass(frozen=True, eq=False)
class Guesses:
    """By task, its likeliest classes and their chances. The other classes share what is left."""

    likeliest: NDArray[np.int16]
    chance: Singles
    classes: int

    @classmethod
    def learnt(cls, features: Features, lesson: Lesson, rng: Generator) -> Self | None:
        """None unless the content foretells the lesson's labels clearly better than their frequencies do."""
        if len(lesson.task) < _FOLDS:
            return None
        examples = Examples.of(features.rows(lesson.task), lesson.label, lesson.weight, lesson.classes)
        weights, scores, staleness = _held_out(examples, lesson.turn, rng)
        if (sharpness := _sharpness(scores, staleness, lesson.label, rng)) is None:
            return None
        tasks, kept = len(features.has_content), min(_LIKELIEST, lesson.classes)
        guesses = cls(np.empty((tasks, kept), np.int16), np.empty((tasks, kept), np.float32), lesson.classes)
        fresh, gain = sharpness

        def guess(task: Offsets) -> None:
            guesses._set(task, fresh * examples.scores_of(weights, features.rows(task)))

        in_threads(guess, np.array_split(np.arange(tasks), tasks // ROWS_AT_ONCE + 1))
        guesses._set(lesson.task, np.maximum(fresh + gain * staleness, 0)[:, None].astype(np.float32) * scores)
        return guesses

    def chances(self, task: Offsets) -> Floats:
        """[task, class]"""
        own, others = self.chance[task].astype(float), self.classes - self.chance.shape[1]
        left = np.maximum(1 - own.sum(axis=1, keepdims=True), 0) / max(others, 1)
        chances = np.repeat(left, self.classes, axis=1)
        np.put_along_axis(chances, self.likeliest[task], own, axis=1)
        return chances

    def _set(self, task: Offsets, logits: Singles) -> None:
        kept = self.chance.shape[1]
        self.likeliest[task] = likeliest = np.argpartition(logits, -kept, axis=1)[:, -kept:]
        self.chance[task] = np.take_along_axis(softmax(logits, axis=1), likeliest, axis=1)


def _held_out(examples: Examples, turn: Offsets, rng: Generator) -> tuple[Singles, Singles, Floats]:
    """The weights for other tasks; a score for each example by a fit without it; and that fit's staleness.

    Cross-validation serves for tasks that chance picked. It misleads for those that the learner chose: they are the
    ones that a fit with the left-out answers doubted, so a fit without those is wrongly sure of just these. They get
    the score from before their turn instead. Its staleness is the logarithm of all examples over those that it had.
    """
    everyone = np.arange(len(turn))
    fold = np.where(turn == BY_CHANCE, rng.permutation(len(turn)) % _FOLDS, -1)
    folds = [(everyone[fold != number], everyone[fold == number]) for number in range(_FOLDS)]
    splits = folds + _turns(turn)
    seeds = rng.spawn(len(splits))
    scores, staleness = np.zeros((len(turn), examples.classes), np.float32), np.zeros(len(turn))

    def fit(number: int) -> Singles | None:
        known, left_out = splits[number]
        weights = examples.fitted(known, seeds[number])
        scores[left_out] = examples.scores(weights, left_out)
        if number < _FOLDS:
            return weights
        staleness[left_out] = np.log(len(turn) / max(len(known), 1))
        return None

    by_fold = [weights for weights in in_threads(fit, range(len(splits))) if weights is not None]
    return sum(by_fold[1:], by_fold[0]) / np.float32(_FOLDS), scores, staleness


def _turns(turn: Offsets) -> list[tuple[Offsets, Offsets]]:
    """For each run of turns, the examples from before it, and its own."""
    order = np.argsort(turn, kind="stable")
    starts: list[int] = []
    for start in np.searchsorted(turn[order], np.unique(turn[turn != BY_CHANCE])).tolist():
        if not starts or start >= _LEAST_GROWTH * starts[-1]:
            starts.append(start)
    return [(order[:start], order[start:end]) for start, end in zip(starts, [*starts[1:], len(turn)], strict=False)]


def _sharpness(scores: Singles, staleness: Floats, label: Codes, rng: Generator) -> tuple[float, float] | None:
    """What turns a fresh score into log-odds, and what a unit of staleness adds to that. None if they tell nothing."""
    some = rng.permutation(len(label))[:_MOST_FOR_SHARPNESS]
    own, label = scores[some].astype(float), label[some]
    features = {"fresh": ClassFeature(_SHARPNESS, own), "stale": ClassFeature(_STALENESS, own * staleness[some, None])}
    weights = fit_weights(features, label, np.ones(len(some)))
    likelihood = log_probabilities(features, weights)[np.arange(len(some)), label].sum()
    if weights["fresh"][0] <= 0 or likelihood - _likelihood_of_frequencies(label, own.shape[1]) < _LEAST_EVIDENCE:
        return None
    return float(weights["fresh"][0]), float(weights["stale"][0])


def _likelihood_of_frequencies(label: Codes, classes: int) -> float:
    """The better of two blind guessers: one takes all classes as equal, and one counts the other labels."""
    others = np.bincount(label, minlength=classes)[label] - 1
    counting = np.log((others + 1) / (len(label) - 1 + classes)).sum()
    return float(max(counting, -len(label) * np.log(classes)))
