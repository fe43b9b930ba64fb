"""Score rules: each label adds a score to every class, and the class with the highest sum wins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.theory._pools import Accuracies, Confusions, Floats

_MOST_CELLS = 10**7


@dataclass(frozen=True)
class WeightedVote:
    """A label counts for its own class only. `weights(accuracies, classes)` gives one weight per worker."""

    weights: Callable[[Floats, int], ArrayLike]


@dataclass(frozen=True)
class ScoreRule:
    """Any rule (Fang et al., eq. 2). `scores(confusion)[k, label]` is what that worker's `label` adds to class `k`."""

    scores: Callable[[Floats], ArrayLike]


Rule: TypeAlias = str | WeightedVote | ScoreRule


def _log_odds(accuracies: Floats, classes: int) -> Floats:
    return np.asarray(np.log(classes - 1) + np.log(accuracies) - np.log1p(-accuracies))


_NAMED: dict[str, WeightedVote | ScoreRule] = {
    "majority": WeightedVote(lambda accuracies, classes: np.ones_like(accuracies)),
    "weighted": WeightedVote(lambda accuracies, classes: accuracies),
    "linear": WeightedVote(lambda accuracies, classes: classes * accuracies - 1),
    "one-coin": WeightedVote(_log_odds),
    "dawid-skene": ScoreRule(np.log),
}


def as_rule(rule: Rule, workers: Accuracies | Confusions) -> WeightedVote | ScoreRule:
    if isinstance(rule, WeightedVote | ScoreRule):
        return rule
    if callable(rule):
        raise InputError("Wrap a rule of your own in WeightedVote(...) or ScoreRule(...).")
    name = checks.choice("rule", rule, _NAMED)
    # For one-coin workers the two differ by a constant per label, which no class gains from.
    return _NAMED["one-coin" if name == "dawid-skene" and isinstance(workers, Accuracies) else name]


def weights_of(rule: WeightedVote, workers: Accuracies | Confusions) -> Floats:
    if isinstance(workers, Accuracies):
        accuracies = workers.accuracies
    else:
        accuracies = np.minimum(np.diagonal(workers.matrices, axis1=1, axis2=2) @ workers.prior, 1)
    with np.errstate(divide="ignore"):
        return _checked(rule.weights(accuracies, workers.classes), accuracies.shape, "one weight per worker")


def tables_of(rule: WeightedVote | ScoreRule, workers: Accuracies | Confusions) -> tuple[Floats, Floats]:
    """Confusion matrices and scores, both as [worker, class, label]."""
    matrices = matrices_of(workers)
    if isinstance(rule, WeightedVote):
        weights = weights_of(rule, workers)[:, np.newaxis, np.newaxis]
        return matrices, np.where(np.eye(workers.classes, dtype=bool), weights, 0.0)
    with np.errstate(divide="ignore"):
        scores = [_checked(rule.scores(matrix), matrix.shape, "a score per class and label") for matrix in matrices]
    return matrices, np.array(scores)


def matrices_of(workers: Accuracies | Confusions) -> Floats:
    """Refuses a pool whose every (worker, truth, rival, label) would not fit in memory."""
    if len(workers.shares) * workers.classes**3 > _MOST_CELLS:
        raise InputError(
            f"With full confusion matrices, workers x classes^3 can be at most {_MOST_CELLS:,}; this is "
            f"{len(workers.shares):,} x {workers.classes:,}^3. Use accuracies with a weighted vote, or fewer workers."
        )
    if isinstance(workers, Confusions):
        return workers.matrices
    right = workers.accuracies[:, np.newaxis, np.newaxis]
    return np.where(np.eye(workers.classes, dtype=bool), right, (1 - right) / (workers.classes - 1))


def _checked(values: ArrayLike, shape: tuple[int, ...], wanted: str) -> Floats:
    array = np.asarray(values, dtype=np.float64)
    if array.shape not in (shape, ()) or np.isnan(array).any():
        raise InputError(f"The rule must return {wanted}, in an array of shape {shape} with no NaN.")
    return np.broadcast_to(array, shape)
