"""A conditional logit: known answers show how far to trust `auto`, the votes, each source and its confidence."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Offsets, Votes
from crowdcost.models.aggregation.em import Model

_MOST_EXAMPLES, _MOST_COPIES, _MOST_CELLS = 5_000, 20, 1_000_000
_MOST_CLASSES_FOR_TABLE = 20
_FLOOR = 0.03  # Agreement past this says little more: crowds share their errors.
# The mean and standard deviation of each weight before any expert has answered, in the order of `Design`.
_PRIORS = {
    "log of auto": (0.6, 0.3),
    "log of votes": (0.2, 0.5),
    "auto": (0.0, 1.0),
    "any confidence": (0.0, 1.0),
    "class": (0.0, 0.5),
    "class by vote": (0.0, 0.5),
    "source": (0.0, 0.7),
    "confidence": (0.0, 1.0),
}


def examples_of(
    votes: Votes, place: Floats | None, rng: Generator, *, in_parts: bool = True
) -> tuple[Votes, Offsets, Floats]:
    """The tasks that experts have answered, and their weights.

    Gold tasks were not chosen by their labels, so parts of them serve too, and show what fewer labels are worth. Every
    other part has the workers with the lowest `place`. The rest have any, so that all sources teach the shared weights.
    """
    overlap, room = votes.overlap, min(_MOST_EXAMPLES, _MOST_CELLS // votes.classes)
    known = rng.permutation(np.flatnonzero((votes.expert != UNKNOWN) & (overlap > 0)))
    known = known[np.argsort(votes.gold[known] == UNKNOWN, kind="stable")][:room]
    is_gold = (votes.gold[known] != UNKNOWN) & in_parts
    copies = np.where(is_gold, np.clip(room // max(is_gold.sum(), 1) // 5 * 5, 5, _MOST_COPIES), 1)
    task = np.repeat(known, copies)
    whole = votes.take_tasks(task)
    copy = np.arange(len(task)) - np.repeat(copies.cumsum() - copies, copies)
    kept = overlap[task] - copy * overlap[task] // np.repeat(copies, copies)
    key = np.zeros(len(whole.label))
    if place is not None:
        is_ordered = (copy % 2 > 0) & is_gold.repeat(copies)
        key = np.where(is_ordered[whole.task], place[whole.worker], 0)
        least, most = (np.bincount(whole.task, rows, len(task)).astype(np.int64) for rows in (key == 0, key < np.inf))
        least = np.maximum(least, 1)
        kept = np.where(is_ordered & (most > 0), most - copy * (most - least + 1) // copies.repeat(copies), kept)
    ordered = whole.take_rows(np.lexsort((rng.random(len(key)), key, whole.task)), whole.starts)
    return ordered.keep_rows(ordered.turn < kept[ordered.task]), task, np.repeat(1 / copies, copies)


class Design:
    """The features of some tasks. Each class's score is linear in the weights, whose groups are those of `_PRIORS`.

    `task` deals the tasks to `records` in turn, and the confidence in `votes` is a rank.
    """

    def __init__(self, records: Sequence[Model], source: Offsets, votes: Votes, task: Offsets) -> None:
        classes, sources = votes.classes, int(source.max(initial=0)) + 1
        by_auto = np.empty((votes.tasks, classes))
        for fold, model in enumerate(records):
            if len(inside := np.flatnonzero(task % len(records) == fold)):
                by_auto[inside] = model.probabilities(votes.take_tasks(inside))
        self._cell, voice = votes.task * np.int64(classes) + votes.label, records[0].voices(votes)
        voice = voice if len(voice) else np.ones(len(votes.label))
        counts = np.bincount(self._cell, voice, by_auto.size).reshape(by_auto.shape)
        overlap = np.maximum(counts.sum(axis=1), 1)
        self._shares = (counts / overlap[:, None])[:, : classes * (classes <= _MOST_CLASSES_FOR_TABLE)]
        vote, self._source = voice / np.sqrt(overlap)[votes.task], source[votes.worker]
        self._by_label = [vote * (sources > 1), vote * (0.0 if votes.confidence is None else votes.confidence)]
        sureness = np.bincount(self._cell, self._by_label[1], by_auto.size).reshape(by_auto.shape)
        self._dense = np.array([np.log(by_auto + _FLOOR / classes), np.log1p(counts), by_auto, sureness])
        self.sizes = [1, 1, 1, 1, classes, self._shares.shape[1] * classes, sources, sources]

    def log_belief(self, weights: Floats) -> Floats:
        dense, by_class, table, *by_label = np.split(weights, list(accumulate(self.sizes))[3:-1])
        scores = np.tensordot(dense, self._dense, 1) + by_class + self._shares @ table.reshape(-1, len(by_class))
        votes = sum(part[self._source] * value for part, value in zip(by_label, self._by_label, strict=True))
        scores += np.bincount(self._cell, votes, scores.size).reshape(scores.shape)
        scores -= scores.max(axis=1, keepdims=True)
        logs: Floats = scores - np.log(np.exp(scores).sum(axis=1, keepdims=True))
        return logs

    def gradient(self, by_score: Floats) -> Floats:
        on_labels = by_score.ravel()[self._cell]
        by_label = [np.bincount(self._source, value * on_labels, self.sizes[-1]) for value in self._by_label]
        dense = np.tensordot(self._dense, by_score)
        return np.concatenate((dense, by_score.sum(axis=0), (self._shares.T @ by_score).ravel(), *by_label))

    def fitted(self, answer: Codes, weight: Floats) -> Floats:
        """The likeliest weights, given each task's `answer`, which counts as `weight` examples."""
        from scipy.optimize import minimize

        truth = answer[:, None] == np.arange(self._dense.shape[2])
        mean, spread = np.repeat(list(_PRIORS.values()), self.sizes, axis=0).T

        def loss(standard: Floats) -> tuple[float, Floats]:
            log_belief = self.log_belief(mean + spread * standard)
            gradient = self.gradient((np.exp(log_belief) - truth) * weight[:, None])
            return standard @ standard / 2 - weight @ log_belief[truth], standard + spread * gradient

        standard = minimize(loss, np.zeros(len(mean)), jac=True, method="L-BFGS-B", options={"ftol": 1e-6}).x
        weights: Floats = mean + spread * standard
        return weights
