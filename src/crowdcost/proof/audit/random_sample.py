"""Exact inference on a job's error from a simple random sample of its tasks.

`tasks` is the size of the job, which makes the sample hypergeometric, or None for an endless job, which makes it
binomial. Intervals invert the two one-sided tests (Clopper-Pearson), so they cover at least as often as they say.
"""

import math
from bisect import bisect_left

import numpy as np
from scipy.special import betaincc, betaincinv, gammaln

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.core.streams import Stream

EXPECTED_SHARE = 2 / 3  # Of a target's limit: the rate at which a sample is sized to pass.
POWER = 0.8


def draw(tasks: int, size: int, seed: int) -> Offsets:
    """Task codes in random order. A larger sample begins with the smaller one."""
    return Stream.AUDIT.rng(seed).permutation(tasks)[:size]


def error_interval(wrong: int, size: int, tasks: int | None, level: float) -> tuple[float, float]:
    """The central interval for the job's error, after `wrong` of `size` sampled tasks."""
    return _limit_below(wrong, size, tasks, level), _limit_above(wrong, size, tasks, level)


def passing_errors(size: int, tasks: int | None, target: float, level: float) -> int:
    """The most errors with which a sample still shows that the target is met; -1 if even none would not."""
    return bisect_left(range(size + 1), True, key=lambda wrong: not _passes(wrong, size, tasks, target, level)) - 1


def unspent(size: int, tasks: int | None, target: float, level: float) -> tuple[float, float]:
    """Counts are whole, so a sample uses less than its risk. What is left of that of a false miss, and a false pass."""

    def left(rate: float) -> float:
        kept = bisect_left(range(size + 1), True, key=lambda n: not _rejected(_at_most(n, size, tasks, rate), level))
        return max(0.0, (1 - level) / 2 - _at_most(kept - 1, size, tasks, rate))

    least_miss = _least_miss(tasks, target)
    return left(1 - least_miss + (1 / tasks if tasks else 0)), left(least_miss)


def pass_chance(size: int, tasks: int | None, target: float, error: float, level: float) -> float:
    """How likely a sample is to show that the target is met, when the job's true error is `error`."""
    return _at_most(passing_errors(size, tasks, target, level), size, tasks, error)


def least_size(wrong: int, tasks: int | None, target: float, level: float, most: int) -> int:
    """The smallest sample, up to `most`, that passes with `wrong` errors."""
    return bisect_left(range(most), True, lo=wrong, key=lambda size: _passes(wrong, size, tasks, target, level))


def sample_size(tasks: int | None, target: float, error: float, level: float, most: int, *, spare: bool = False) -> int:
    """The smallest sample, up to `most`, with a chance of `POWER` to pass when the true error is `error`.

    With `spare` it is one task short of allowing another error, which leaves the most risk `unspent`.
    """

    def allowing(wrong: int) -> int:
        if spare and (another := least_size(wrong + 1, tasks, target, level, most)) < most:
            return another - 1
        return least_size(wrong, tasks, target, level, most)

    def enough(wrong: int) -> bool:
        size = allowing(wrong)
        return size == most or _at_most(wrong, size, tasks, error) >= POWER

    # Power falls as a sample grows, until it may hold one more error. So search over the errors allowed.
    bound = 1
    while bound < most and not enough(bound):
        bound *= 2
    return max(1, allowing(bisect_left(range(min(bound, most)), True, key=enough)))


def lean(confidence: Floats, sampled: Flags) -> float:
    """By how many standard deviations the sample's confidence ranks above that of a random one (Wilcoxon)."""
    _, group, ties = np.unique(confidence, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - ties / 2)[group]
    tasks, size = len(ranks), int(sampled.sum())
    variance = ranks.var() * size * (tasks - size) / max(tasks - 1, 1)
    return float((ranks[sampled].sum() - size * ranks.mean()) / math.sqrt(variance)) if variance > 0 else 0.0


def surplus_chance(found: int, size: int, among: int, tasks: int) -> float:
    """The chance that a sample holds `found` or more of some `among` tasks."""
    return _at_most(size - found, size, tasks, (tasks - among) / tasks)


def _passes(wrong: int, size: int, tasks: int | None, target: float, level: float) -> bool:
    return _rejected(_at_most(wrong, size, tasks, _least_miss(tasks, target)), level)


def _least_miss(tasks: int | None, target: float) -> float:
    return target if tasks is None else (math.floor(target * tasks + 1e-9) + 1) / tasks


def _rejected(chance: float, level: float) -> bool:
    return chance <= (1 - level) / 2 + 1e-12


def _limit_below(wrong: int, size: int, tasks: int | None, level: float) -> float:
    if tasks is None:
        return float(betaincinv(wrong, size - wrong + 1, (1 - level) / 2)) if wrong else 0.0
    return (tasks - most_wrong(size - wrong, size, tasks, level)) / tasks


def _limit_above(wrong: int, size: int, tasks: int | None, level: float) -> float:
    if tasks is None:
        return 1 - _limit_below(size - wrong, size, None, level)
    return most_wrong(wrong, size, tasks, level) / tasks


def most_wrong(wrong: int, size: int, tasks: int, level: float) -> int:
    """The largest number of wrong tasks in the job that the sample does not rule out."""
    return (
        bisect_left(range(tasks + 1), True, key=lambda n: _rejected(_at_most(wrong, size, tasks, n / tasks), level)) - 1
    )


def _at_most(wrong: int, size: int, tasks: int | None, error: float) -> float:
    """The chance of no more than `wrong` errors in the sample."""
    if wrong < 0:
        return 0.0
    if tasks is None:
        return float(betaincc(wrong + 1, size - wrong, error)) if wrong < size else 1.0
    bad = round(error * tasks)
    reach = 6 * math.isqrt(size) + 6  # By Hoeffding's inequality, under 1e-30 lies further from the mean.
    mean = round(size * error)
    found = np.arange(max(0, size - (tasks - bad), mean - reach), min(wrong, bad, mean + reach) + 1)
    ways = _log_choose(bad, found) + _log_choose(tasks - bad, size - found) - _log_choose(tasks, size)
    return min(1.0, float(np.exp(ways).sum()))


def _log_choose(total: int, chosen: Offsets | int) -> Floats:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
