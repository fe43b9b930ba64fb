"""Majority vote on labels drawn independently from a pool. Ties are broken at random."""

import math
from bisect import bisect_left
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from scipy import special

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.theory._guarantee import SLACK
from crowdcost.theory._plurality import duel_error, rival_wins
from crowdcost.theory._pools import Confusions, Floats, Pool, PoolLike, as_pool, mean_matrix

MOST_BINARY_VOTES = 10**9
MOST_VOTES = 1000


class Row(NamedTuple):
    """How tasks of one true class are labelled, with equal rivals grouped and the strongest last."""

    share: float
    right: float
    rivals: Floats
    copies: Floats


def majority_error(pool: PoolLike, overlap: int, *, classes: int | None = None) -> float:
    """The exact error of a majority of `overlap` labels: up to 1,000 labels, or 10**9 with two classes.

    This is Wang & Zhou's Definition 1 (eq. 1-2) and eq. 26 in valid form, for any number of classes.
    """
    workers = as_pool(pool, classes)
    return _error(rows(workers), checks.count("overlap", overlap, most=most_votes(workers)))


def least_overlap(
    pool: PoolLike, target_error: float, *, classes: int | None = None, max_overlap: int | None = None
) -> int | None:
    """The fewest labels whose majority errs at most `target_error`, or None if none up to `max_overlap` does.

    `max_overlap` defaults to the most that `majority_error` takes.

    This is Wang & Zhou's eq. 27 and Figure 3, in valid form.
    """
    workers = as_pool(pool, classes)
    target = checks.rate("target_error", target_error) * (1 + SLACK)
    most = most_votes(workers)
    most = most if max_overlap is None else checks.count("max_overlap", max_overlap, most=most)
    kinds = rows(workers)
    if _error(kinds, 1) <= target:
        return 1
    if target == 0 or sum(row.share / 2 for row in kinds if row.right <= row.rivals[-1]) > target:
        return None
    if all(len(row.rivals) == 1 and row.right > row.rivals[0] for row in kinds):
        return _bisect(kinds, target, most)
    # Nothing says that this error falls with every label, so scan, skipping what a cheap floor rules out.
    for overlap in range(2, min(most, MOST_VOTES) + 1):
        floor = sum(row.share * duel_error(overlap, row.right, row.rivals[-1]) for row in kinds)
        if floor <= target * (1 + 1e-9) and _error(kinds, overlap) <= target:
            return overlap
    return None


def normal_error(accuracy: float, overlap: int) -> float:
    """The normal approximation to `majority_error` for two classes and an odd overlap. It is not a bound.

    It is Wang & Zhou's eq. 4-7 and Figure 1, and can lie far below the error.
    """
    accuracy = checks.rate("accuracy", accuracy)
    overlap = checks.count("overlap", overlap)
    if accuracy in (0, 1):
        return 1 - accuracy
    return float(special.ndtr(math.sqrt(overlap / (accuracy * (1 - accuracy))) * (0.5 - accuracy)))


def crowd_is_cheaper(
    pool: PoolLike, expert_error: float, *, price: float, expert_price: float, classes: int | None = None
) -> bool:
    """Whether a majority matches an expert's error for less than the price of the expert's one label.

    This is Wang & Zhou's eq. 28.
    """
    workers = as_pool(pool, classes)
    price, expert_price = checks.amount("price", price), checks.amount("expert_price", expert_price)
    overlap = least_overlap(workers, checks.rate("expert_error", expert_error))
    most = most_votes(workers)
    if overlap is None and 0 < (most + 1) * price < expert_price and expert_error > 0 and lead(workers) > 0:
        raise InputError(f"An expert costs more than {most:,} crowd labels, the largest vote that can be computed.")
    return overlap is not None and overlap * price < expert_price * (1 - SLACK)


def most_votes(pool: Pool) -> int:
    return MOST_BINARY_VOTES if pool.classes == 2 else MOST_VOTES


def lead(pool: Pool) -> float:
    """How much likelier the true label is than its strongest rival, for the hardest class."""
    return min(row.right - float(row.rivals[-1]) for row in rows(pool))


def rows(pool: Pool) -> list[Row]:
    """The distinct rows of the pool's mean confusion matrix, which is all that a majority depends on."""
    if not isinstance(pool, Confusions):
        rivals = pool.classes - 1
        return [Row(1.0, pool.mean, np.array([(1 - pool.mean) / rivals]), np.array([float(rivals)]))]
    shares: dict[bytes, float] = defaultdict(float)
    for truth, row in enumerate(np.minimum(mean_matrix(pool), 1)):
        shares[np.append(row[truth], np.sort(np.delete(row, truth))).tobytes()] += pool.prior[truth]
    found = []
    for key, share in shares.items():
        row = np.frombuffer(key)
        chances, copies = np.unique(row[1:], return_counts=True)
        found.append(Row(float(share), float(row[0]), chances, copies.astype(np.float64)))
    return found


def _error(kinds: list[Row], overlap: int) -> float:
    return min(1.0, sum(row.share * rival_wins(overlap, row.right, row.rivals, row.copies) for row in kinds))


def _bisect(kinds: list[Row], target: float, most: int) -> int | None:
    enough = 1
    while _error(kinds, enough) > target:
        if enough == most:
            return None
        enough = min(2 * enough, most)
    return bisect_left(range(enough), True, lo=enough // 2 + 1, key=lambda overlap: _error(kinds, overlap) <= target)
