"""Hoeffding's inequality for any score rule: the guarantee of both papers, in its valid form."""

import math
from dataclasses import dataclass

import numpy as np

from crowdcost.core import checks
from crowdcost.theory._guarantee import SLACK, NoGuarantee, round_up
from crowdcost.theory._margins import NOT_AHEAD, Margins, margins, pooled_margins
from crowdcost.theory._pools import BetaPool, Pool, PoolLike, as_crew, as_one_coin, as_pool, support
from crowdcost.theory._rules import Rule

_UNBOUNDED = NoGuarantee("the rule's scores have no limit on this pool, which only the Chernoff bound allows")


@dataclass(frozen=True)
class ScoreMoments:
    """How a rule's scores behave on a pool, for the true class and rival that are hardest to tell apart.

    `gap` is the truth's mean lead per label (-E[mu] in Fang et al.), and `variance` that of mu between workers.
    Over all pairs, `reach` is the most that one label moves the lead, and `spread` is the widest range of mu.
    """

    gap: float
    variance: float
    reach: float
    spread: float


def score_moments(pool: PoolLike, *, rule: Rule = "majority", classes: int | None = None) -> ScoreMoments:
    """The mean and variance of Fang et al.'s mu, and the ranges that their cost complexity is written in."""
    workers = as_pool(pool, classes)
    found = margins(workers, rule)
    extremes = margins(support(workers), rule) if isinstance(workers, BetaPool) else found
    with np.errstate(invalid="ignore"):
        means = found.means @ found.shares
        worst = int(np.argmax(means))
        variance = (found.means[worst] - means[worst]) ** 2 @ found.shares if np.isfinite(means[worst]) else np.inf
        spread = np.ptp(extremes.means, axis=1).max()
    return ScoreMoments(-float(means[worst]), float(variance), float(extremes.reach.max()), float(spread))


def hoeffding_error(
    pool: PoolLike, overlap: int, *, rule: Rule = "majority", classes: int | None = None
) -> float | NoGuarantee:
    """Hoeffding's bound on the error when each task gets `overlap` workers drawn afresh from the pool.

    This is Wang & Zhou's Lemma 1, for any rule and any number of classes. The true class must score more than every
    rival on average, and the rule's scores must have a limit.
    """
    workers, overlap = as_pool(pool, classes), checks.count("overlap", overlap)
    rate = hoeffding_rate(workers, rule)
    return rate if isinstance(rate, NoGuarantee) else union_error(workers.classes, overlap * rate)


def hoeffding_overlap(
    pool: PoolLike, target_error: float, *, rule: Rule = "majority", classes: int | None = None
) -> int | NoGuarantee:
    """The overlap at which `hoeffding_error` reaches `target_error`.

    This is Corollary 1 of both papers (Wang & Zhou, eq. 17-25; Fang et al., eq. 11), with the same premises as the
    bound.
    """
    workers = as_pool(pool, classes)
    return overlap_at_rate(workers.classes, target_error, hoeffding_rate(workers, rule))


def crew_error_bound(crew: PoolLike, *, rule: Rule = "majority", classes: int | None = None) -> float | NoGuarantee:
    """A bound on the error of these very workers, each giving one label (Fang et al., Theorem 2).

    This is eq. 8 in valid form. The true class must score more than every rival on average, and the rule's scores must
    have a limit.
    """
    found = margins(as_crew(crew, classes), rule)
    refusal = _refusal(found)
    if refusal is not None:
        return refusal
    exponents = found.means.sum(axis=1) ** 2 / (2 * (found.reach**2).sum(axis=1))
    return union_error(found.classes, float(exponents.min()))


def fixed_crew_overlap(
    pool: PoolLike, target_error: float, *, delta: float = 0.05, rule: Rule = "majority", classes: int | None = None
) -> int | NoGuarantee:
    """The size of a crew, drawn once for the whole job, that meets `target_error` with probability 1 - `delta`.

    It is in neither paper. It applies Hoeffding's bound to the crew's draw too, with the premises of `hoeffding_error`.
    """
    workers = as_pool(pool, classes)
    delta = checks.rate("delta", delta, zero=False, one=False)
    needed, rate = log_odds_needed(workers.classes, target_error), hoeffding_rate(workers, rule)
    if isinstance(needed, NoGuarantee):
        return needed
    if isinstance(rate, NoGuarantee):
        return rate
    moments, pairs = score_moments(workers, rule=rule), len(margins(workers, rule).chances)
    deviation = moments.spread * math.sqrt(math.log(pairs / delta) / 2)
    return round_up(((moments.reach * math.sqrt(2 * needed) + deviation) / moments.gap) ** 2)


def linear_vote_bound(
    accuracies: PoolLike, *, classes: int | None = None, estimated: bool = True
) -> float | NoGuarantee:
    """A bound for a one-coin crew weighted by classes * accuracy - 1 (Fang et al., Corollary 2, in valid form).

    With `estimated`, the weights use unbiased estimates in [0, 1] from other tasks; without, the true accuracies.
    """
    crew = as_one_coin(accuracies, classes)
    strength, rivals = float(((crew.classes * crew.accuracies - 1) ** 2).sum()), crew.classes - 1
    if strength <= SLACK**2:
        return NoGuarantee("every worker is at chance")
    exponent = strength**2 / (2 * len(crew.accuracies) * rivals**4) if estimated else strength / (2 * rivals**2)
    return union_error(crew.classes, exponent)


def hoeffding_rate(pool: Pool, rule: Rule) -> float | NoGuarantee:
    """What each label adds to the exponent."""
    found = pooled_margins(pool, rule)
    reach = pooled_margins(support(pool), rule).reach.max()
    refusal = _refusal(found) if math.isfinite(reach) else _UNBOUNDED
    return refusal if refusal is not None else float((found.means @ found.shares).max() / reach) ** 2 / 2


def union_error(classes: int, exponent: float) -> float:
    return min(1.0, (classes - 1) * math.exp(-exponent))


def log_odds_needed(classes: int, target_error: float) -> float | NoGuarantee:
    """The exponent at which `union_error` reaches the target."""
    target = checks.rate("target_error", target_error, one=False)
    if target == 0:
        return NoGuarantee("the bound never reaches an error of 0")
    return math.log(classes - 1) - math.log(target)


def overlap_at_rate(classes: int, target_error: float, rate: float | NoGuarantee) -> int | NoGuarantee:
    needed = log_odds_needed(classes, target_error)
    if isinstance(needed, NoGuarantee):
        return needed
    return rate if isinstance(rate, NoGuarantee) else round_up(needed / rate)


def _refusal(found: Margins) -> NoGuarantee | None:
    if not np.isfinite(found.reach).all():
        return _UNBOUNDED
    return NOT_AHEAD if (found.means @ found.shares).max() >= -SLACK * found.reach.max() else None
