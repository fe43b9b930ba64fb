"""The chance that a rival class wins a vote.

Class counts are taken as independent Poisson variables, conditioned on their sum. For each winning count, the other
classes' counts are polynomials in z, and a tie with j others is worth the integral of u**j over [0, 1]. Every term is
positive and convolution is direct, so a tiny error keeps its relative precision.
"""

from functools import cache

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
    # A rival that wins with `top` votes has at least drawn with the truth, which caps that term.
    caught = at_least(votes - 2 * tops, votes - tops, 1 - right / np.maximum(1 - rivals, right))
    ceilings = (binomial(tops, votes, rivals) * caught) @ copies
    for index in np.argsort(-ceilings):
        if ceilings[index] <= 1e-15 * total:
            break
        total += _rival_wins_with(int(tops[index, 0]), votes, right, rivals, copies)
    return min(1.0, total)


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


def loss_given_right(right: int, votes: int, classes: int) -> float:
    """The error when exactly `right` votes are right and the others fall evenly on the rivals."""
    wrong = votes - right
    if right > wrong or right == 0:
        return float(right == 0)
    rivals, copies = np.array([1 / (classes - 1)]), np.array([classes - 1.0])
    ties, weights = _tie_nodes(min(classes - 1, wrong // right))
    kept = _product(_capped_counts(wrong * rivals, right, ties), np.zeros(1), copies, wrong + 1)
    return max(0.0, 1 - float(weights @ kept[0, :, wrong] / _poisson(wrong, wrong)))


def binomial(hits: ArrayLike, trials: int, chance: ArrayLike) -> Floats:
    hits = np.asarray(hits)
    ways = -np.log1p(trials) - special.betaln(hits + 1, trials - hits + 1)
    return np.asarray(np.exp(ways + special.xlogy(hits, chance) + special.xlog1py(trials - hits, -np.asarray(chance))))


def at_least(hits: ArrayLike, trials: ArrayLike, chance: ArrayLike) -> Floats:
    hits = np.asarray(hits)
    return np.where(hits <= 0, 1.0, special.betainc(np.maximum(hits, 1), np.asarray(trials) - hits + 1, chance))


def _rival_wins_with(top: int, votes: int, right: float, rivals: Floats, copies: Floats) -> float:
    ties, weights = _tie_nodes(min(int(copies.sum()), votes // top - 1))
    means = votes * np.append(rivals, right)
    wins = np.append(_poisson(top, votes * rivals), 0.0)
    product = _product(_capped_counts(means, top, ties), wins, np.append(copies, 1), votes - top + 1)
    return float(weights @ product[1, :, votes - top] / _poisson(votes, votes))


def _capped_counts(means: Floats, top: int, ties: Floats) -> Floats:
    """[class, tie node, count] for counts up to `top`; the last is a tie."""
    counts = np.repeat(_poisson(np.arange(top + 1), means[:, np.newaxis, np.newaxis]), len(ties), axis=1)
    counts[..., top] *= ties
    return counts


def _product(counts: Floats, wins: Floats, copies: Floats, length: int) -> Floats:
    """Multiply (counts + x * wins) ** copies over the classes, with x * x = 0: x marks the one class that wins."""
    factors = np.zeros((len(counts), 2, *counts.shape[1:]))
    factors[:, 0] = counts
    factors[:, 1, :, 0] = wins[:, np.newaxis]
    powers = copies.astype(np.int64)
    product = np.zeros((1, *factors.shape[1:]))
    product[0, 0, :, 0] = 1
    while True:
        odd = factors[powers % 2 == 1]
        while len(odd):
            if len(odd) % 2:
                product, odd = _times(product, odd[-1:], length), odd[:-1]
            odd = _times(odd[::2], odd[1::2], length)
        factors, powers = factors[powers > 1], powers[powers > 1] // 2
        if not len(powers):
            return np.asarray(_padded(product[0], 0, length - product.shape[-1]))
        factors = _times(factors, factors, length)


def _times(left: Floats, right: Floats, length: int) -> Floats:
    if left.shape[-1] < right.shape[-1]:
        left, right = right, left
    width = right.shape[-1]
    windows = sliding_window_view(_padded(left, width - 1, width - 1), width, axis=-1)[..., :length, :]
    flipped = np.ascontiguousarray(right[..., ::-1])
    product: Floats = np.einsum("cxuij,cuj->cxui", windows, flipped[:, 0])
    product[:, 1] += np.einsum("cuij,cuj->cui", windows[:, 0], flipped[:, 1])
    return product


def _padded(polynomials: Floats, before: int, after: int) -> Floats:
    size = polynomials.shape[-1]
    padded = np.zeros((*polynomials.shape[:-1], before + size + max(0, after)))
    padded[..., before : before + size] = polynomials
    return padded


def _poisson(count: ArrayLike, mean: ArrayLike) -> Floats:
    return np.asarray(np.exp(special.xlogy(count, mean) - mean - special.gammaln(np.asarray(count) + 1)))


@cache
def _tie_nodes(degree: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on [0, 1], exact up to `degree`."""
    nodes, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    return (nodes + 1) / 2, weights / 2
