"""The exact error of a given crew of one-coin workers, who each give one label. Ties are broken at random."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from crowdcost.core.errors import InputError
from crowdcost.theory._majority import MOST_VOTES
from crowdcost.theory._plurality import error_given_right_votes
from crowdcost.theory._pools import Accuracies, Floats, PoolLike, as_one_coin, numbers

# Sums of weights that differ by less than this share of the largest weight are tied.
_TIE = 1e-9
_TOO_MANY = "These weights give too many different sums to list. weighted_vote_bracket bounds the error instead."


def crew_majority_error(accuracies: PoolLike, *, classes: int | None = None) -> float:
    """The error of their majority, for up to 1,000 workers."""
    crew = _crew(accuracies, classes)
    right_votes = np.ones(1)
    for accuracy in crew.accuracies:
        right_votes = np.convolve(right_votes, [1 - accuracy, accuracy])
    return error_given_right_votes(right_votes, crew.classes)


def weighted_vote_error(accuracies: PoolLike, weights: ArrayLike, *, classes: int | None = None) -> float:
    """The error of their weighted vote.

    With arbitrary weights this takes 40 workers for two classes and about 10 for more. Small whole weights go further.
    """
    crew = _crew(accuracies, classes)
    scaled = _scaled(weights, crew)
    if crew.classes > 2:
        return _many_class_error(crew, scaled)
    leads, chances = _lead_distribution(crew.accuracies[::2], scaled[::2])
    others, other_chances = _lead_distribution(crew.accuracies[1::2], scaled[1::2])
    below = np.append(0, np.cumsum(other_chances))
    lost, lost_or_tied = (below[np.searchsorted(others, margin - leads)] for margin in (-_TIE, _TIE))
    return min(1.0, float(chances @ (lost + lost_or_tied) / 2))


def weighted_vote_bracket(
    accuracies: PoolLike, weights: ArrayLike, *, classes: int | None = None
) -> tuple[float, float]:
    """A low and a high bound on `weighted_vote_error`, for up to 1,000 workers. They widen as the crew grows."""
    crew = _crew(accuracies, classes)
    scaled = _scaled(weights, crew)
    cells = scaled * 2.0 ** math.floor(math.log2(2**17 / max(1, np.abs(scaled).sum())))
    low, high = (_duel_on_grid(crew, cells, rounding) for rounding in (np.ceil, np.floor))
    return min(1.0, low), min(1.0, (crew.classes - 1) * high)


def _crew(accuracies: PoolLike, classes: int | None) -> Accuracies:
    crew = as_one_coin(accuracies, classes)
    if len(crew.accuracies) > MOST_VOTES:
        raise InputError(f"A crew can have at most {MOST_VOTES:,} workers, not {len(crew.accuracies):,}.")
    return crew


def _scaled(weights: ArrayLike, crew: Accuracies) -> Floats:
    """Scaling by a power of two brings the largest weight near 1, and keeps whole weights exact."""
    values = np.atleast_1d(numbers("weights", weights))
    if values.shape != crew.accuracies.shape:
        raise InputError(f"weights must hold one number for each of the {len(crew.accuracies):,} workers.")
    return np.ldexp(values, -math.frexp(np.abs(values).max())[1])


def _lead_distribution(accuracies: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The truth's possible leads over the other class, sorted, with their probabilities."""
    leads, chances = np.zeros(1), np.ones(1)
    for accuracy, weight in zip(accuracies, weights, strict=True):
        if len(leads) >= 2**20:
            raise InputError(_TOO_MANY)
        leads = np.append(leads + weight, leads - weight)
        order = np.argsort(leads, kind="stable")
        firsts = np.flatnonzero(np.diff(leads[order], prepend=-np.inf) > _TIE / 1000)
        chances = np.add.reduceat(np.append(chances * accuracy, chances * (1 - accuracy))[order], firsts)
        leads = leads[order[firsts]]
    return leads, chances


def _many_class_error(crew: Accuracies, weights: Floats) -> float:
    """Track the truth's lead over each rival. Rivals are interchangeable, so each state is kept sorted."""
    rivals, unit = crew.classes - 1, 2**44
    leads, chances, work = np.zeros((1, rivals), np.int64), np.ones(1), 0
    for accuracy, weight in zip(crew.accuracies, np.rint(weights * unit).astype(np.int64), strict=True):
        work += leads.size * crew.classes
        if work > 10**7:
            raise InputError(_TOO_MANY)
        moves = np.vstack([np.full(rivals, weight), -weight * np.eye(rivals, dtype=np.int64)])
        moved = np.sort((leads[:, np.newaxis] + moves).reshape(-1, rivals), axis=1)
        leads, state = np.unique(moved, axis=0, return_inverse=True)
        label_chances = np.append(accuracy, np.full(rivals, (1 - accuracy) / rivals))
        chances = np.bincount(state.ravel(), np.outer(chances, label_chances).ravel()).astype(np.float64)
    tied = (np.abs(leads) <= _TIE * unit).sum(axis=1)
    return min(1.0, float(chances @ np.where(leads[:, 0] < -_TIE * unit, 1, tied / (tied + 1))))


def _duel_on_grid(crew: Accuracies, cells: Floats, rounding: Callable[[Floats], Floats]) -> float:
    """The chance that one rival beats the truth, a tie counting half, with every step rounded the same way."""
    gains, losses = rounding(cells).astype(int), rounding(-cells).astype(int)
    chances, level = np.ones(1), 0
    for accuracy, gain, loss in zip(crew.accuracies, gains, losses, strict=True):
        rival, lowest = (1 - accuracy) / (crew.classes - 1), min(gain, loss, 0)
        moved = np.zeros(len(chances) + max(gain, loss, 0) - lowest)
        for step, chance in ((gain, accuracy), (loss, rival), (0, rival * (crew.classes - 2))):
            moved[step - lowest : step - lowest + len(chances)] += chance * chances
        chances, level = moved, level - lowest
    return float(chances[:level].sum() + chances[level] / 2)
