"""Ordered classes: a task's labels as measurements of its grade, each with its worker's bias and noise."""

from typing import NamedTuple, Self

import numpy as np

from crowdcost.core.labels import Floats, Votes

# As much belief as the weighted votes get at most. It grows as the matrices lose trust, as theirs does.
_LEAST_SHARE = 0.25
_WITHIN_A_GRADE = 1 / 12  # The variance of a point in a grade, which no number of labels removes.
_LEAST_VARIANCE = 1e-6


class Raters(NamedTuple):
    """[worker]: the mean of their label less the true class, in grades, and its variance."""

    bias: Floats
    variance: Floats

    @classmethod
    def of(cls, log_chance: Floats, log_miss: Floats, shares: Floats, grades: Floats) -> Self:
        """From `Auto`'s confusion matrices."""
        off, miss = grades[:, None] - grades, np.exp(log_miss) if len(log_miss) else 1.0
        mean, square = ((np.einsum("wgk,gk->wk", np.exp(log_chance), off**power) * miss) @ shares for power in (1, 2))
        return cls(mean, np.maximum(square - mean**2, _LEAST_VARIANCE))


def with_order(
    belief: Floats, votes: Votes, voice: Floats, raters: Raters, log_shares: Floats, grades: Floats, dependence: float
) -> Floats:
    """`belief`, blended with a normal curve around the weighted mean grade. `voice` is what each label counts for."""
    precision = voice / raters.variance[votes.worker]
    heard, total, summed = (
        np.bincount(votes.task, part, votes.tasks)[:, None]
        for part in (voice, precision, precision * (grades[votes.label] - raters.bias[votes.worker]))
    )
    total, source_model = np.maximum(total, 1e-300), 1 / (1 + np.maximum(heard - 1, 0) * dependence)
    scores = log_shares - (grades - summed / total) ** 2 / 2 / (1 / (source_model * total) + _WITHIN_A_GRADE)
    curve = np.exp(scores - scores.max(axis=1, keepdims=True))
    kept = (1 - _LEAST_SHARE) * source_model
    blend: Floats = kept * belief + (1 - kept) * curve / curve.sum(axis=1, keepdims=True)
    return blend
