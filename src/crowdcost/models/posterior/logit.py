"""A conditional logit: each class of a task scores a weighted sum of features, and softmax gives probabilities."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from crowdcost.core.labels import Codes, Floats, Offsets, Votes

Weights: TypeAlias = Mapping[str, Floats]  # By the name of their feature.


class Prior(NamedTuple):
    """The normal distribution of each of a feature's weights, before any answer is known."""

    mean: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Feature(ABC):
    """Adds to the score of each class of some tasks, in proportion to its weights."""

    prior: Prior

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of its weights."""

    @abstractmethod
    def scores(self, weights: Floats) -> Floats:
        """[task, class]"""

    @abstractmethod
    def gradient(self, by_score: Floats) -> Floats:
        """[weight], from the gradient by each [task, class] score."""


@dataclass(frozen=True, eq=False)
class ClassFeature(Feature):
    """How far something speaks for each class. One weight serves all classes."""

    values: Floats  # [task, class]

    @property
    def size(self) -> int:
        return 1

    def scores(self, weights: Floats) -> Floats:
        scores: Floats = weights[0] * self.values
        return scores

    def gradient(self, by_score: Floats) -> Floats:
        return np.array([np.vdot(self.values, by_score)])


@dataclass(frozen=True, eq=False)
class TaskFeature(Feature):
    """Facts about a task. Each has a weight for each class."""

    values: Floats  # [task, fact]
    classes: int

    @property
    def size(self) -> int:
        return int(self.values.shape[1]) * self.classes

    def scores(self, weights: Floats) -> Floats:
        return self.values @ weights.reshape(-1, self.classes)

    def gradient(self, by_score: Floats) -> Floats:
        return (self.values.T @ by_score).ravel()


@dataclass(frozen=True, eq=False)
class LabelFeature(Feature):
    """How far each label speaks for its own class. Each source has a weight."""

    values: Floats  # [row]
    votes: Votes
    source: Offsets  # [worker]

    @property
    def size(self) -> int:
        return int(self.source.max(initial=0)) + 1

    def scores(self, weights: Floats) -> Floats:
        return by_class(self.votes, weights[self._row_source] * self.values, self._cell)

    def gradient(self, by_score: Floats) -> Floats:
        return np.bincount(self._row_source, self.values * by_score.ravel()[self._cell], self.size).astype(float)

    @cached_property
    def _cell(self) -> Offsets:
        return _cells(self.votes)

    @cached_property
    def _row_source(self) -> Offsets:
        return self.source[self.votes.worker]


def by_class(votes: Votes, values: Floats, cells: Offsets | None = None) -> Floats:
    """[task, class]: the sums of a value for each label."""
    sums = np.bincount(_cells(votes) if cells is None else cells, values, votes.tasks * votes.classes)
    return sums.astype(float, copy=False).reshape(votes.tasks, votes.classes)


def _cells(votes: Votes) -> Offsets:
    """[row]: each label's place in a flattened [task, class] table."""
    return votes.task * np.int64(votes.classes) + votes.label


def log_probabilities(features: Mapping[str, Feature], weights: Weights) -> Floats:
    """[task, class]. A feature that has no `weights` yet gets its prior's mean."""
    scores = np.zeros(())
    for name, feature in features.items():
        own = weights[name] if name in weights else np.full(feature.size, feature.prior.mean)
        scores = scores + feature.scores(own)
    scores -= scores.max(axis=1, keepdims=True)
    logs: Floats = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
    return logs


def fit_weights(features: Mapping[str, Feature], answer: Codes, count: Floats) -> Weights:
    """The likeliest weights under their priors, given each task's `answer`, which is worth `count` examples."""
    from scipy.optimize import minimize

    sizes = [feature.size for feature in features.values()]
    mean, deviation = np.repeat([feature.prior for feature in features.values()], sizes, axis=0).T
    parts = {name: slice(end - size, end) for name, size, end in zip(features, sizes, np.cumsum(sizes), strict=True)}
    task = np.arange(len(answer))

    def weights_at(standard: Floats) -> Weights:
        """The search runs in standard deviations from the prior, where all weights have one scale."""
        weights = mean + deviation * standard
        return {name: weights[part] for name, part in parts.items()}

    def loss_and_gradient(standard: Floats) -> tuple[float, Floats]:
        logs = log_probabilities(features, weights_at(standard))
        by_score = np.exp(logs)
        by_score[task, answer] -= 1
        by_score *= count[:, None]
        gradient = np.concatenate([feature.gradient(by_score) for feature in features.values()])
        return float(standard @ standard / 2 - count @ logs[task, answer]), standard + deviation * gradient

    found = minimize(loss_and_gradient, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return weights_at(found.x)
