"""What no method can beat, even one that knows every worker's confusion matrix.

These limits apply to the error on the hardest class. Where one class is rare, a method can do better on average by
giving that class up.
"""

import math

import numpy as np
from scipy import special

from crowdcost.core import checks
from crowdcost.theory._chernoff import FAINTEST, best_exponent, exponents
from crowdcost.theory._guarantee import NoGuarantee, round_up
from crowdcost.theory._margins import Margins, margins
from crowdcost.theory._pools import BetaPool, PoolLike, as_crew, as_pool

_ALIKE = NoGuarantee("two classes are labelled alike, so no number of labels tells them apart")
_OUT_OF_RANGE = NoGuarantee("the lower bounds need a target error above 0 and below 50%")


def chernoff_information(pool: PoolLike, *, classes: int | None = None, fixed_crew: bool = False) -> float:
    """The best rate I per label: the least possible error falls like exp(-overlap * I).

    With `fixed_crew`, each listed worker gives one label, in place of workers drawn afresh.
    """
    found = _evidence(pool, classes, fixed_crew)
    return max(0.0, best_exponent(found, most_tilt=1.0) / len(found.shares))


def bhattacharyya_exponent(pool: PoolLike, *, classes: int | None = None, fixed_crew: bool = False) -> float:
    """The rate in the lower bounds. It is at least half of `chernoff_information`, and equal for one-coin workers."""
    found = _evidence(pool, classes, fixed_crew)
    return max(0.0, float(exponents(found, np.full(len(found.gains), 0.5)).min()) / len(found.shares))


def error_lower_bound(pool: PoolLike, overlap: int, *, classes: int | None = None) -> float:
    """No method errs less than this on every class, with `overlap` labels per task.

    It follows from `bhattacharyya_exponent`, and holds even for a method that knows every worker's confusion matrix.
    Where one class is rare, a method can do better on average by giving that class up.
    """
    affinity = math.exp(-2 * checks.count("overlap", overlap) * bhattacharyya_exponent(pool, classes=classes))
    return affinity / (2 + 2 * math.sqrt(1 - affinity))


def overlap_lower_bound(pool: PoolLike, target_error: float, *, classes: int | None = None) -> int | NoGuarantee:
    """No method reaches `target_error` on every class with a fixed overlap below this.

    It inverts `error_lower_bound`, for a target above 0 and below a half.
    """
    target, exponent = checks.rate("target_error", target_error), bhattacharyya_exponent(pool, classes=classes)
    if not 0 < target < 0.5:
        return _OUT_OF_RANGE
    return round_up(-math.log(4 * target * (1 - target)) / (2 * exponent)) if exponent > FAINTEST else _ALIKE


def sequential_lower_bound(
    pool: PoolLike, target_error: float, *, classes: int | None = None, choose_workers: bool = False
) -> float | NoGuarantee:
    """No stopping rule reaches `target_error` on every class with fewer labels, on average, on the hardest class.

    With `choose_workers` the rule may also pick whom to ask.
    """
    workers, target = as_pool(pool, classes), checks.rate("target_error", target_error)
    if not 0 < target < 0.5:
        return _OUT_OF_RANGE
    if isinstance(workers, BetaPool):
        divergence = math.inf if choose_workers else _beta_divergence(workers)
    else:
        found = margins(workers, "dawid-skene")
        divergence = float(((-found.means).max(axis=1) if choose_workers else -found.means @ found.shares).min())
    return (1 - 2 * target) * math.log((1 - target) / target) / divergence if divergence > FAINTEST else _ALIKE


def _evidence(pool: PoolLike, classes: int | None, fixed_crew: bool) -> Margins:
    """Log likelihood ratios are the margins of the Dawid-Skene rule."""
    if fixed_crew:
        return margins(as_crew(pool, classes), "dawid-skene")
    return margins(as_pool(pool, classes), "dawid-skene").as_one_worker()


def _beta_divergence(pool: BetaPool) -> float:
    """E[(w - r) ln(w / r)], with r the chance of one rival. Quadrature would cut off its infinite ends."""
    rivals = pool.classes - 1
    when_right = math.log(rivals) + special.digamma(pool.a + 1) - special.digamma(pool.b)
    when_wrong = math.log(rivals) + special.digamma(pool.a) - special.digamma(pool.b + 1)
    return float(pool.mean * when_right - (1 - pool.mean) / rivals * when_wrong)
