"""Formulas exactly as the papers print them, unrounded and uncapped, for checking the papers' numbers.

Do not plan with these: several are wrong or unsafe, and none checks its premises.
"""

import math

import numpy as np

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.theory._hoeffding import score_moments
from crowdcost.theory._learning import BUDGET_CONSTANT, ETA_STAR, budget_factor, excess_scale, noise_free_size
from crowdcost.theory._majority import majority_error
from crowdcost.theory._margins import margins
from crowdcost.theory._pools import Accuracies, Pool, PoolLike, as_crew, as_one_coin, as_pool, discrete, support
from crowdcost.theory._rules import Rule, WeightedVote, as_rule, tables_of, weights_of

_FORMS = ("theorem", "proof", "identical", "corollary")


def printed_majority_error(accuracy: float, overlap: int) -> float:
    """Wang & Zhou's eq. 26, for an odd overlap. Its sum starts at 1, so it omits the case that every label is wrong."""
    accuracy = checks.rate("accuracy", accuracy)
    if checks.count("overlap", overlap) % 2 == 0:
        raise InputError(f"The printed sum is for an odd overlap, not {overlap}.")
    return 0.0 if overlap == 1 else max(0.0, majority_error(accuracy, overlap) - (1 - accuracy) ** overlap)


def printed_least_overlap(accuracy: float, target_error: float) -> int:
    """Wang & Zhou's eq. 27. The printed sum is empty for one label, so the search always ends there."""
    overlap = 1
    while printed_majority_error(accuracy, overlap) > checks.rate("target_error", target_error):
        overlap += 2
    return overlap


def printed_total_labels(
    accuracy: float,
    *,
    equation: int,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> float:
    """Wang & Zhou's Theorem 1 by `equation` 10 or 11. They are printed as equal, but differ above accuracy 0.916."""
    accuracy = checks.rate("accuracy", accuracy, one=False)
    if accuracy <= 0.5:
        raise InputError(f"The printed total needs an accuracy above 0.5, not {accuracy:g}.")
    constrained = checks.count("equation", equation, least=10, most=11) == 10 and 1 - accuracy < ETA_STAR
    factor = budget_factor(1 - accuracy) if constrained else BUDGET_CONSTANT
    return 2 * noise_free_size(epsilon, delta, hypotheses, log_hypotheses) * factor / (2 * accuracy - 1) ** 2


def printed_crew_bound(
    crew: PoolLike, *, rule: Rule = "majority", classes: int | None = None, truth: int = 0, rival: int = 1
) -> float:
    """Fang et al.'s eq. 8, for whichever `truth` and `rival` are named, and whichever of them is ahead."""
    workers = as_crew(crew, classes)
    truth, rival = (checks.count("A class", code, least=0, most=workers.classes - 1) for code in (truth, rival))
    if truth == rival:
        raise InputError("truth and rival must be different classes.")
    means = margins(workers, rule).means
    total = means[0 if len(means) == 1 else truth * (workers.classes - 1) + rival - (rival > truth)].sum()
    exponent = _ratio(total**2, 2 * len(workers.shares) * _score_range(workers, rule) ** 2)
    return (workers.classes - 1) * math.exp(-exponent)


def printed_geometric_mean(
    pool: PoolLike, overlap: int, *, rule: Rule = "majority", classes: int | None = None
) -> float:
    """What Fang et al.'s Definition 1 holds to the target: the geometric mean of eq. 8 over crews. It is no bound."""
    workers, overlap = as_pool(pool, classes), checks.count("overlap", overlap)
    moments = score_moments(workers, rule=rule)
    exponent = _ratio(overlap * moments.gap**2 + moments.variance, 2 * _score_range(workers, rule) ** 2)
    return (workers.classes - 1) * math.exp(-exponent)


def printed_overlap(
    pool: PoolLike, target_error: float, *, form: str = "theorem", rule: Rule = "majority", classes: int | None = None
) -> float:
    """The labels per task in Fang et al.'s cost complexity, by `form`.

    "theorem" is eq. 7, and "proof" is what its proof leads to, with the variance subtracted. "identical" is eq. 16.
    "corollary" is eq. 17, 18 or 19, for the rule "majority", "weighted" or "one-coin".
    """
    workers, form = as_pool(pool, classes), checks.choice("form", form, _FORMS)
    needed = math.log((workers.classes - 1) / checks.rate("target_error", target_error, zero=False))
    if form == "corollary":
        mean, variance = _two_class_moments(workers, rule)
        return _ratio(2 * needed + variance, mean**2)
    moments, needed = score_moments(workers, rule=rule), needed * _score_range(workers, rule) ** 2
    if form == "identical":
        return _ratio(needed, 2 * moments.gap**2)
    return _ratio(2 * needed + (moments.variance if form == "theorem" else -moments.variance), moments.gap**2)


def printed_cost_complexity(
    pool: PoolLike,
    target_error: float,
    *,
    form: str = "theorem",
    rule: Rule = "majority",
    classes: int | None = None,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> float:
    """`printed_overlap` times the tasks of Lemma 1. Only eq. 17, the corollary for majority vote, omits that factor."""
    overlap = printed_overlap(pool, target_error, form=form, rule=rule, classes=classes)
    signal = (1 - 2 * checks.rate("target_error", target_error)) ** 2
    tasks = _ratio(noise_free_size(epsilon, delta, hypotheses, log_hypotheses), signal)
    return overlap if (form, rule) == ("corollary", "majority") else overlap * tasks


def printed_linear_vote_exponent(accuracies: PoolLike, *, classes: int | None = None, literal: bool = True) -> float:
    """The logarithm of the bound in Fang et al.'s Corollary 2, which can be too small for a float.

    The printed F has its sum in the denominator. Without `literal`, the sum moves up and the rest stays as printed.
    """
    crew = as_one_coin(accuracies, classes)
    strength = float(((crew.classes * crew.accuracies - 1) ** 2).sum())
    factor = (_ratio(1, strength) if literal else strength) / math.sqrt(len(crew.accuracies))
    return math.log(crew.classes - 1) - 2 * (factor / (crew.classes * (crew.classes - 1))) ** 2


def printed_crossover_tasks(
    rival_error: float,
    rule_error: float,
    *,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> float:
    """Where Fang et al. say that a learned rule overtakes majority vote: half of what their lemma supports."""
    gain = checks.rate("rival_error", rival_error) - checks.rate("rule_error", rule_error)
    return _ratio(excess_scale(delta, hypotheses, log_hypotheses) / 2, gain**2)


def _two_class_moments(pool: Pool, rule: Rule) -> tuple[float, float]:
    """The corollaries use the two-class mu for any number of classes."""
    workers = discrete(pool)
    if not isinstance(workers, Accuracies):
        raise InputError("The corollaries are for one-coin workers: give accuracies or a BetaPool.")
    binary = Accuracies(workers.accuracies, shares=workers.shares)
    moments = score_moments(binary, rule=checks.choice("rule", rule, ("majority", "weighted", "one-coin")))
    return moments.gap, moments.variance


def _score_range(pool: Pool, rule: Rule) -> float:
    """The paper's b - a."""
    workers = support(pool)
    scoring = as_rule(rule, workers)
    if isinstance(scoring, WeightedVote):
        return float(np.ptp(np.append(weights_of(scoring, workers), 0)))
    return float(np.ptp(tables_of(scoring, workers)[1]))


def _ratio(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom else math.inf
