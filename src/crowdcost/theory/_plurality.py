"""The chance that a rival class wins a vote.

Class counts are taken as independent Poisson variables, conditioned on their sum. For each winning count, the other
classes' counts are polynomials in z, and a tie with j others is worth the integral of u**j over [0, 1]. Every term is
positive and convolution is direct, so a tiny error keeps its relative precision.
"""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import special

from crowdcost.theory._pools import Floats


def rival_wins(votes: int, right: float, rivals: Floats, copies: Floats) -> float:
    """The true class has probability `right`; `copies[j]` rival classes each have probability `rivals[j]`."""
    rivals, copies = rivals[rivals > 0], copies[rivals > 0]
    if right == 0 or not rivals.size:
        return float(right == 0)
    if copies.sum() == 1:
        return float(binary_error(votes, rivals[0]))
    total = float(copies @ at_least(votes // 2 + 1, votes, rivals))
    tops = np.arange(-(-votes // int(copies.sum() + 1)), votes // 2 + 1)[:, np.newaxis]
    # A rival that wins with `top` votes has held every other class to as many. Counts are negatively associated, so
    # the product of those chances caps that term.
    caught = at_least(votes - 2 * tops, votes - tops, 1 - right / np.maximum(1 - rivals, right))
    held = np.log(np.maximum(at_least(votes - 2 * tops, votes - tops, 1 - rivals), 1e-300))
    ceilings = (binomial(tops, votes, rivals) * caught * np.exp((held @ copies)[:, np.newaxis] - held)) @ copies
    return _sum_while_it_matters(
        total, ceilings, lambda index: _rival_wins_with(int(tops[index, 0]), votes, right, rivals, copies)
    )


def binary_error(votes: ArrayLike, wrong: ArrayLike) -> Floats:
    """Two classes. An even vote with ties broken at random errs as often as the odd vote below it."""
    half = (np.asarray(votes) + 1) // 2
    return np.asarray(special.betainc(half, half, wrong))


def duel_error(votes: int, right: float, rival: float) -> float:
    """The error if every other rival's votes were thrown away: a floor under the true error."""
    if right + rival == 0:
        return 0.5
    cast = np.arange(votes + 1)
    errors = np.where(cast == 0, 0.5, binary_error(np.maximum(cast, 1), rival / (right + rival)))
    return float(binomial(cast, votes, min(1.0, right + rival)) @ errors)


def error_given_right_votes(chances: Floats, classes: int) -> float:
    """`chances[t]` is the probability of t right votes. The other votes fall evenly on the rivals."""
    votes = len(chances) - 1
    rights = np.arange(1, votes // 2 + 1)
    ceilings = chances[rights] * np.minimum(1, (classes - 1) * at_least(rights, votes - rights, 1 / (classes - 1)))
    return _sum_while_it_matters(
        float(chances[0]), ceilings, lambda index: chances[index + 1] * _loss(index + 1, votes - index - 1, classes - 1)
    )


def binomial(hits: ArrayLike, trials: int, chance: ArrayLike) -> Floats:
    hits = np.asarray(hits)
    ways = -np.log1p(trials) - special.betaln(hits + 1, trials - hits + 1)
    return np.asarray(np.exp(ways + special.xlogy(hits, chance) + special.xlog1py(trials - hits, -np.asarray(chance))))


def at_least(hits: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Floats:
    hits = np.asarray(hits)
    return np.where(hits <= 0, 1.0, special.betainc(np.maximum(hits, 1), np.asarray(trials) - hits + 1, chance))


def _sum_while_it_matters(total: float, ceilings: Floats, term: Callable[[int], float]) -> float:
    for index in np.argsort(-ceilings):
        if ceilings[index] <= 1e-15 * total:
            break
        total += term(int(index))
    return min(1.0, float(total))


def _rival_wins_with(top: int, votes: int, right: float, rivals: Floats, copies: Floats) -> float:
    ties, weights = _tie_nodes(min(int(copies.sum()), votes // top - 1))
    factors = np.zeros((len(rivals) + 1, 2, len(ties), top + 1))
    factors[:, 0] = _poisson(np.arange(top + 1), votes * np.append(rivals, right)[:, np.newaxis, np.newaxis])
    factors[:-1, 1, :, 0] = factors[:-1, 0, :, top]
    factors[:, 0, :, top] *= ties
    marked = _marked_coefficient(factors, np.append(copies, 1), votes - top, several=False)
    return float(weights @ marked / _poisson(votes, votes))


def _loss(right: int, wrong: int, rivals: int) -> float:
    """The error with `right` votes for the truth and `wrong` votes spread over equal rivals."""
    if rivals == 1:
        return 0.5 if right == wrong else 1.0
    ties, weights = _tie_nodes(min(rivals, wrong // right))
    counts = np.arange(wrong + 1)
    harmless = np.where(counts == right, ties[:, np.newaxis], counts < right)
    factors = np.stack([harmless, 1 - harmless])[np.newaxis] * _poisson(counts, wrong / rivals)
    marked = _marked_coefficient(factors, np.array([float(rivals)]), wrong, several=True)
    return float(weights @ marked / _poisson(wrong, wrong))


def _marked_coefficient(factors: Floats, copies: Floats, degree: int, *, several: bool) -> Floats:
    """The coefficient of x * z**degree in the product of (plain + x * marked) ** copies over the classes.

    `factors` is [class, plain or marked, tie node, count]. Exactly one class is marked (x * x = 0) or, with `several`,
    at least one (x * x = x).
    """
    times = partial(_times, length=degree + 1, several=several)
    powers = copies.astype(np.int64)
    product = np.zeros((1, *factors.shape[1:3], 1))
    product[0, 0] = 1
    while True:
        odd = factors[powers % 2 == 1]
        while len(odd):
            if len(odd) % 2:
                product, odd = times(product, odd[-1:]), odd[:-1]
            odd = times(odd[::2], odd[1::2])
        factors, powers = factors[powers > 1], powers[powers > 1] // 2
        if not len(powers):
            return _padded(product[0, 1], 0, degree)[:, degree]
        factors = times(factors, factors)


def _times(left: Floats, right: Floats, *, length: int, several: bool) -> Floats:
    if left.shape[-1] < right.shape[-1]:
        left, right = right, left
    width = right.shape[-1]
    windows = sliding_window_view(_padded(left, width - 1, width - 1), width, axis=-1)[..., :length, :]
    flipped = np.ascontiguousarray(right[..., ::-1])
    product: Floats = np.einsum("cxuij,cuj->cxui", windows, flipped[:, 0])
    product[:, 1] += np.einsum("cxuij,cuj->cui", windows[:, : 1 + several], flipped[:, 1])
    return product


def _padded(polynomials: Floats, before: int, after: int) -> Floats:
    size = polynomials.shape[-1]
    padded = np.zeros((*polynomials.shape[:-1], before + size + after))
    padded[..., before : before + size] = polynomials
    return padded


def _poisson(count: ArrayLike, mean: ArrayLike) -> Floats:
    return np.asarray(np.exp(special.xlogy(count, mean) - mean - special.gammaln(np.asarray(count) + 1)))


@cache
def _tie_nodes(degree: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1], exact up to `degree`.

    The Chebyshev coefficients of u**m fall like exp(-k**2 / m), so beyond k**2 = 44 m they are lost in rounding.
    """
    nodes, weights = np.polynomial.legendre.leggauss(min(degree, math.isqrt(44 * degree)) // 2 + 1)
    return (nodes + 1) / 2, weights / 2
