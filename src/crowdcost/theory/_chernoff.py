"""The Chernoff bound for any score rule. It is never above Hoeffding's, and needs no limit on the scores."""

import numpy as np
from scipy import special

from crowdcost.core import checks
from crowdcost.theory._guarantee import NoGuarantee
from crowdcost.theory._hoeffding import overlap_at_rate, union_error
from crowdcost.theory._margins import NOT_AHEAD, Margins, margins, pooled_margins
from crowdcost.theory._pools import Floats, Pool, PoolLike, as_crew, as_pool
from crowdcost.theory._rules import Rule

# An exponent below this is rounding error.
FAINTEST = 1e-14


def chernoff_error(
    pool: PoolLike, overlap: int, *, rule: Rule = "majority", classes: int | None = None
) -> float | NoGuarantee:
    """Chernoff's bound on the error when each task gets `overlap` workers drawn afresh from the pool.

    It is in neither paper. It is never above `hoeffding_error`, and needs no limit on the rule's scores. The true class
    must score more than every rival on average.
    """
    workers, overlap = as_pool(pool, classes), checks.count("overlap", overlap)
    rate = chernoff_rate(workers, rule)
    return rate if isinstance(rate, NoGuarantee) else union_error(workers.classes, overlap * rate)


def chernoff_overlap(
    pool: PoolLike, target_error: float, *, rule: Rule = "majority", classes: int | None = None
) -> int | NoGuarantee:
    """The overlap at which `chernoff_error` reaches `target_error`."""
    workers = as_pool(pool, classes)
    return overlap_at_rate(workers.classes, target_error, chernoff_rate(workers, rule))


def crew_chernoff_bound(crew: PoolLike, *, rule: Rule = "majority", classes: int | None = None) -> float | NoGuarantee:
    """Chernoff's bound on the error of these very workers, each giving one label. Premises as in `chernoff_error`."""
    found = margins(as_crew(crew, classes), rule)
    exponent = _guaranteed(found)
    return exponent if isinstance(exponent, NoGuarantee) else union_error(found.classes, exponent)


def chernoff_rate(pool: Pool, rule: Rule) -> float | NoGuarantee:
    """What each label adds to the exponent."""
    return _guaranteed(pooled_margins(pool, rule).as_one_worker())


def best_exponent(found: Margins, *, most_tilt: float = np.inf) -> float:
    """For the worst pair, the most that `exponents` reaches with a tilt up to `most_tilt`."""
    sizes = np.abs(found.gains[np.isfinite(found.gains) & (found.gains != 0)])
    widest = sizes.max() if sizes.size else 1.0
    low, high = (np.full(len(found.gains), min(bound / widest, most_tilt)) for bound in (1e-18, 1e18))
    steps = np.where(np.isfinite(found.gains), found.gains, 0.0)
    # The exponent is concave in the tilt, so bisect on the sign of its slope.
    for _ in range(36):
        middle = np.sqrt(low * high)
        terms = _log_terms(found, middle)
        with np.errstate(invalid="ignore"):
            tilted = np.exp(terms - terms.max(axis=2, keepdims=True))
            past_best = ((tilted * steps).sum(axis=2) / tilted.sum(axis=2)).sum(axis=1) > 0
        low, high = np.where(past_best, low, middle), np.where(past_best, middle, high)
    return float(exponents(found, low).min())


def exponents(found: Margins, tilts: Floats) -> Floats:
    """For each pair, -ln E exp(tilt * gain), summed over the workers."""
    return np.asarray(-special.logsumexp(_log_terms(found, tilts), axis=2).sum(axis=1))


def _log_terms(found: Margins, tilts: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(found.chances) + tilts[:, np.newaxis, np.newaxis] * found.gains


def _guaranteed(found: Margins) -> float | NoGuarantee:
    if np.isposinf(found.gains).any():
        return NoGuarantee("one label can rule out the true class altogether")
    exponent = best_exponent(found)
    return exponent if exponent > FAINTEST else NOT_AHEAD
