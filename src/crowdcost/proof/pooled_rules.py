"""Rules for mistakes of several costs, which bound the sum of those costs together and not each count by itself.

No label is a mistake of two costs, so the rules miss their errors independently, and are seldom all unlucky at once.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.special import betainc

from crowdcost.core.labels import Floats
from crowdcost.proof.stop_rule import ROUNDING, SIDES, Stage, StopRule, convolved

_MOST_STEPS = 4096  # Up to the cost allowed. Rounding a stage's cost up to a step wastes at most 0.05% of that.
_DIGITS = 6  # So that a whole number of errors or steps is not lost to floating point.
# The factors tried on the rates are 0.3% apart. The last takes a rate of one side to a certain check.
_FACTORS = 2 ** np.arange(-2, math.log2(SIDES) + 1, 1 / 256)


def cheapest_pool(costs: Sequence[float], rules: Sequence[StopRule]) -> list[StopRule]:
    """The `rules`, with all their rates times the lowest factor that keeps to the sum of their risks."""

    def scaled(factor: float) -> list[StopRule]:
        def stage(own: Stage) -> Stage:
            return Stage(min(math.ceil(factor * own.rate * SIDES), SIDES) / SIDES, own.stop_at)

        return [replace(rule, stages=tuple(map(stage, rule.stages)), is_pooled=True) for rule in rules]

    def is_safe(factor: float) -> bool:
        return chance_to_lose(costs, scaled(factor)) + ROUNDING <= sum(rule.risk for rule in rules)

    return scaled(_FACTORS[bisect_left(_FACTORS, True, hi=len(_FACTORS) - 1, key=is_safe)])


def chance_to_lose(costs: Sequence[float], rules: Sequence[StopRule]) -> float:
    """That the errors which escape cost more than those allowed, if each kind comes until its last stage ends.

    Each stage's cost is rounded up to a whole number of steps, which can only raise the chance. A step is the
    cheapest cost times a power of two, so a small job with whole multiples of that cost has nothing to round.
    """
    in_cheapest = np.array(costs) / min(costs)
    allowed = float(in_cheapest @ [rule.allowed for rule in rules])
    step = 2.0 ** math.ceil(math.log2(max(allowed, 1) / _MOST_STEPS))
    edges = step * np.arange(int(_whole(allowed / step)) + 1)
    chances = []
    for cost, rule in zip(in_cheapest, rules, strict=True):
        escapes, at_edge = np.unique(_whole(edges / cost), return_inverse=True)
        to_find = np.diff([0, *(stage.stop_at for stage in rule.stages)])
        for stage, count in zip(rule.stages, to_find, strict=True):
            at_most = betainc(count, escapes + 1, stage.rate)  # The negative binomial's distribution function.
            chances.append(np.diff(at_most[at_edge], prepend=0))
    return float(1 - reduce(convolved, chances).sum())


def most_of_each(costs: Sequence[float], shares: Sequence[int]) -> list[int]:
    """[kind]: the most errors that cost no more than so many of each do together."""
    return [int(_whole(np.dot(costs, shares) / cost)) for cost in costs]


def cheaper(costs: Sequence[float], shares: Sequence[int], left: Sequence[int]) -> Sequence[int]:
    """Whichever counts cost less. Those `left` hold one by one, and so are preferred."""
    return shares if round(np.dot(costs, np.subtract(shares, left)) / min(costs), _DIGITS) < 0 else left


def _whole(amount: Floats | float) -> Floats:
    whole: Floats = np.floor(np.round(amount, _DIGITS))
    return whole
