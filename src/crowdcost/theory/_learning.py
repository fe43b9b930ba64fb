"""How many labels it takes to learn from a finite class that holds the target (Wang & Zhou 2016). Two classes.

`epsilon` is the learned model's allowed error and `delta` the chance of missing it. The size of the class is given as
`hypotheses`, or as its natural logarithm `log_hypotheses`.
"""

import math
from dataclasses import dataclass
from numbers import Integral

import numpy as np
from scipy import special

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.theory._guarantee import AT_CHANCE, SLACK, NoGuarantee, round_up
from crowdcost.theory._hoeffding import hoeffding_overlap
from crowdcost.theory._majority import least_overlap
from crowdcost.theory._plurality import binary_error

# 4x ln(1/x) = 1 - 2x has this root below 1/2, on the lower branch of Lambert's W.
ETA_STAR: float = float(-1 / (4 * special.lambertw(-math.exp(-0.5) / 4, -1).real))
"The error of aggregated labels at which `budget_factor` is least."


@dataclass(frozen=True)
class TrainingBudget:
    """Label `tasks` training tasks `overlap` times each: `labels` in all, whose majority errs at `label_error`."""

    overlap: int
    tasks: int
    labels: int
    label_error: float


def budget_factor(label_error: float) -> float:
    """ln(1/x) / (1 - 2x)**2: how the total of Wang & Zhou's Theorem 1 depends on the aggregated error x.

    See their eq. 12, 15 and 16, and Figure 2.
    """
    error = checks.rate("label_error", label_error)
    if not 0 < error < 0.5:
        raise InputError(f"label_error must be above 0 and below 0.5, not {label_error!r}.")
    return -math.log(error) / (1 - 2 * error) ** 2


BUDGET_CONSTANT: float = budget_factor(ETA_STAR)
"The least that `budget_factor` can be, which is its value at `ETA_STAR`."


def clean_sample_size(
    *, epsilon: float, delta: float = 0.05, hypotheses: float | None = None, log_hypotheses: float | None = None
) -> int | NoGuarantee:
    """Training tasks that suffice when every label is right (Wang & Zhou, Lemma 2, eq. 29).

    There are two classes. The learner picks the best fit among `hypotheses` models, one of which is always right. Its
    pick then errs at most `epsilon`, with probability 1 - `delta`.
    """
    return round_up(_confidence(delta, hypotheses, log_hypotheses) / _open_rate("epsilon", epsilon))


def noisy_sample_size(
    label_error: float,
    *,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
    sharp: bool = False,
) -> int | NoGuarantee:
    """Training tasks that suffice when labels flip at random at rate `label_error` (Wang & Zhou, Lemma 3, eq. 33).

    `sharp` uses a Chernoff bound in place of Hoeffding's: as valid, and it grows with 1/epsilon, not its square.

    The rate must be below a half. The other premises are those of `clean_sample_size`.
    """
    error, epsilon = checks.rate("label_error", label_error), _open_rate("epsilon", epsilon)
    scale = noise_free_size(epsilon, delta, hypotheses, log_hypotheses)
    if error >= 0.5:
        return AT_CHANCE
    if sharp:
        # 1 - 2 sqrt(e(1 - e)), written so that nothing cancels near e = 1/2.
        signal = (1 - 2 * error) ** 2 / (1 + 2 * math.sqrt(error * (1 - error)))
        return round_up(_confidence(delta, hypotheses, log_hypotheses) / epsilon / signal)
    return round_up(scale / (1 - 2 * error) ** 2)


def noisy_disagreement(true_error: float, label_error: float) -> float:
    """How often a model with `true_error` disagrees with labels that flip at random at rate `label_error`.

    There are two classes (Wang & Zhou, eq. 31-32).
    """
    noise = checks.rate("label_error", label_error)
    return noise + (1 - 2 * noise) * checks.rate("true_error", true_error)


def total_budget(
    accuracy: float,
    *,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
) -> TrainingBudget | NoGuarantee:
    """Wang & Zhou's Theorem 1 (eq. 10-13) in whole numbers, with the premises of `noisy_sample_size`.

    This suffices but is never cheapest: see `best_repeats`.

    It repeats labels until Hoeffding's bound reaches `ETA_STAR`, and then buys tasks. The accuracy must be above a
    half.
    """
    accuracy = checks.rate("accuracy", accuracy)
    tasks = round_up(noise_free_size(epsilon, delta, hypotheses, log_hypotheses) / (1 - 2 * ETA_STAR) ** 2)
    overlap = hoeffding_overlap(accuracy, ETA_STAR)
    return AT_CHANCE if isinstance(overlap, NoGuarantee) else _budget(accuracy, overlap, tasks)


def repeat_cost(accuracy: float, overlap: int, *, task_price: float = 0) -> float | NoGuarantee:
    """What `noisy_sample_size` charges at this overlap, relative to free tasks with one perfect label each.

    `task_price` is the price of obtaining one more unlabelled task, counted in labels.
    """
    accuracy, overlap = checks.rate("accuracy", accuracy), checks.count("overlap", overlap)
    price = checks.amount("task_price", task_price)
    if accuracy <= 0.5 + SLACK:
        return AT_CHANCE
    return (price + overlap) / float(1 - 2 * binary_error(overlap, 1 - accuracy)) ** 2


def best_repeats(accuracy: float, *, task_price: float = 0) -> int | NoGuarantee:
    """The overlap with the least `repeat_cost`. With free tasks it is always 1."""
    accuracy = checks.rate("accuracy", accuracy)
    return _best_repeats(accuracy, checks.amount("task_price", task_price), 1)


def cheapest_budget(
    accuracy: float,
    *,
    epsilon: float,
    delta: float = 0.05,
    hypotheses: float | None = None,
    log_hypotheses: float | None = None,
    task_price: float = 0,
    max_tasks: int | None = None,
) -> TrainingBudget | NoGuarantee:
    """The cheapest split between repeats and new tasks that `noisy_sample_size` guarantees, within `max_tasks`."""
    accuracy, price = checks.rate("accuracy", accuracy), checks.amount("task_price", task_price)
    scale = noise_free_size(epsilon, delta, hypotheses, log_hypotheses)
    fewest: int | None = 1
    if max_tasks is not None and accuracy > 0.5:
        tolerable = (1 - math.sqrt(scale / checks.count("max_tasks", max_tasks))) / 2
        fewest = least_overlap(accuracy, tolerable) if tolerable >= 0 else None
    if fewest is None:
        return NoGuarantee(f"the bound needs more than {max_tasks:,} tasks, however often each is labelled")
    overlap = _best_repeats(accuracy, price, fewest)
    if isinstance(overlap, NoGuarantee):
        return overlap
    return _budget(accuracy, overlap, round_up(scale / float(1 - 2 * binary_error(overlap, 1 - accuracy)) ** 2))


def _log_size(hypotheses: float | None, log_hypotheses: float | None) -> float:
    if (hypotheses is None) == (log_hypotheses is None):
        raise InputError("Give the size of the hypothesis class once: as hypotheses, or as log_hypotheses.")
    if hypotheses is None:
        return checks.amount("log_hypotheses", log_hypotheses)
    whole = isinstance(hypotheses, Integral) and not isinstance(hypotheses, bool)
    if (hypotheses if whole else checks.amount("hypotheses", hypotheses)) < 1:
        raise InputError(f"hypotheses must be 1 or more, not {hypotheses!r}.")
    return math.log(hypotheses)


def noise_free_size(epsilon: float, delta: float, hypotheses: float | None, log_hypotheses: float | None) -> float:
    """2 ln(2|H| / delta) / epsilon**2: Lemma 3 before its charge for noise."""
    epsilon = _open_rate("epsilon", epsilon)
    return excess_scale(delta, hypotheses, log_hypotheses) / epsilon / epsilon


def excess_scale(delta: float, hypotheses: float | None, log_hypotheses: float | None) -> float:
    """2 ln(2|H| / delta). After n tasks, the best fit errs at most sqrt(this / n) more than the best in the class."""
    return 2 * (math.log(2) + _confidence(delta, hypotheses, log_hypotheses))


def _confidence(delta: float, hypotheses: float | None, log_hypotheses: float | None) -> float:
    return _log_size(hypotheses, log_hypotheses) - math.log(_open_rate("delta", delta))


def _open_rate(name: str, value: float) -> float:
    return checks.rate(name, value, zero=False, one=False)


def _budget(accuracy: float, overlap: int, tasks: int | NoGuarantee) -> TrainingBudget | NoGuarantee:
    if isinstance(tasks, NoGuarantee):
        return tasks
    return TrainingBudget(overlap, tasks, overlap * tasks, float(binary_error(overlap, 1 - accuracy)))


def _best_repeats(accuracy: float, price: float, fewest: int) -> int | NoGuarantee:
    """Scan odd overlaps in blocks. The cost is at least price + overlap, which ends the scan."""
    if accuracy <= 0.5 + SLACK:
        return AT_CHANCE
    if price == 0 and fewest == 1:
        return 1
    best, least, start, block = fewest, math.inf, fewest, 32
    while price + start < least:
        if start > fewest + 10**5:
            raise InputError("accuracy is too near 50%: the search for the best overlap stops at 100,000.")
        overlaps = start + 2 * np.arange(block)
        costs = (price + overlaps) / (1 - 2 * binary_error(overlaps, 1 - accuracy)) ** 2
        if costs.min() < least:
            best, least = int(overlaps[costs.argmin()]), float(costs.min())
        start, block = start + 2 * block, 2 * block
    return best
