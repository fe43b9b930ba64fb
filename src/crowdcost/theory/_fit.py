"""A Beta pool fitted to workers' scores."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from crowdcost.core.errors import InputError
from crowdcost.theory._pools import BetaPool, Floats, numbers

# At a mean accuracy of 75%, workers then differ by 13 points.
_USUAL_SIZE = 10


def fit_beta_pool(right: ArrayLike, total: ArrayLike, *, classes: int = 2) -> BetaPool:
    """Fit a pool to each worker's `right` answers out of `total`, on gold tasks or a qualification test.

    Counts may be fractional or zero, and `total` may be one number for all. The beta-binomial model separates luck
    from real differences. The fit is the posterior mode in (logit mean, ln(a + b)) under a uniform mean and a weak
    log-logistic prior on a + b, with median 10. That keeps it finite for one worker, or for perfect scores.
    """
    from scipy.optimize import minimize

    hits, tries = np.atleast_1d(numbers("right", right)), numbers("total", total)
    if hits.ndim != 1 or tries.shape not in (hits.shape, ()):
        raise InputError("right and total must be flat lists of the same length, one entry per worker.")
    if (hits < 0).any() or (hits > tries * (1 + 1e-9)).any():
        raise InputError("Each worker's right answers must be from 0 to their total.")
    if not tries.any():
        raise InputError("No worker has a scored answer, so there is nothing to fit a pool to.")
    misses = np.maximum(tries - hits, 0)
    hits, misses, repeats = _distinct(hits, misses)

    def surprise(point: Floats) -> tuple[float, Floats]:
        mean, size = special.expit(point[0]), math.exp(point[1])
        a, b = mean * size, (1 - mean) * size
        value = repeats @ (special.betaln(a + hits, b + misses) - special.betaln(a, b))
        value += math.log(mean * (1 - mean) * size) - 2 * math.log(_USUAL_SIZE + size)
        shared = special.digamma(size) - special.digamma(size + hits + misses)
        by_a = repeats @ (special.digamma(a + hits) - special.digamma(a) + shared)
        by_b = repeats @ (special.digamma(b + misses) - special.digamma(b) + shared)
        slope = [
            (by_a - by_b) * a * (1 - mean) + 1 - 2 * mean,
            by_a * a + by_b * b + (_USUAL_SIZE - size) / (_USUAL_SIZE + size),
        ]
        return -value, -np.array(slope)

    start = [math.log((repeats @ hits + 1) / (repeats @ misses + 1)), math.log(_USUAL_SIZE)]
    best = minimize(surprise, start, jac=True, method="L-BFGS-B", bounds=[(-20, 20), (-5, 14)], tol=1e-12).x
    mean, size = float(special.expit(best[0])), math.exp(best[1])
    return BetaPool(mean * size, (1 - mean) * size, classes=classes)


def _distinct(hits: Floats, misses: Floats) -> tuple[Floats, Floats, Floats]:
    """Equal records count once, in sorted order, so that the order of workers cannot change the fit."""
    records, repeats = np.unique(hits + 1j * misses, return_counts=True)
    return records.real, records.imag, repeats.astype(np.float64)
