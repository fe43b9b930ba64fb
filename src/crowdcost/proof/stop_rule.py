"""The rule that spot checks follow, and the exact chance that it misses too many errors."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln, xlog1py

from crowdcost.core.labels import Codes, Flags, Floats

SIDES = 1_000_000  # Of a coin. Rates are whole numbers of sides, so that the printed figure is the one used.
ROUNDING = 1e-9  # More than floating point can take off a chance.


class Stage(NamedTuple):
    """Tasks are checked at `rate`, until the rule has found `stop_at` errors in all."""

    rate: float
    stop_at: int

    def heads(self, coin: Codes) -> Flags:
        return coin < round(self.rate * SIDES)


@dataclass(frozen=True)
class StopRule:
    """Checks by these `stages`, at rising rates, miss more than `allowed` errors with a chance of at most `risk`.

    If it `is_pooled`, those two are only its shares of what the rules for a mean cost promise together.
    """

    allowed: int
    stages: tuple[Stage, ...]
    risk: float
    is_pooled: bool = False

    @classmethod
    def cheapest(cls, allowed: int, stops: Sequence[int], multiples: Sequence[int], risk: float) -> Self:
        """With the lowest rates that keep to the `risk`. Each stage's is a multiple of one rate."""

        def stages(sides: int) -> tuple[Stage, ...]:
            rates = (min(multiple * sides, SIDES) / SIDES for multiple in multiples)
            return tuple(map(Stage, rates, stops))

        def is_safe(sides: int) -> bool:
            return chance_to_miss(allowed, stages(sides)) + ROUNDING <= risk

        return cls(allowed, stages(bisect_left(range(SIDES), True, lo=1, key=is_safe)), risk)

    @property
    def stop_at(self) -> int:
        """The number of errors found at which accepting ends."""
        return self.stages[-1].stop_at

    def stage(self, found: int) -> Stage:
        """The one in force after so many errors found, or the last."""
        return next((stage for stage in self.stages if found < stage.stop_at), self.stages[-1])


def chance_to_miss(allowed: int, stages: Sequence[Stage]) -> float:
    """That more than `allowed` wrong labels escape their checks, if wrong labels come until the last stage ends.

    The escapes in each stage have a negative binomial distribution, and are independent of the other stages'.
    """
    escapes = np.arange(allowed + 1)
    to_find = np.diff([0, *(stage.stop_at for stage in stages)]).tolist()
    chances = []
    for (rate, _), count in zip(stages, to_find, strict=True):
        ways = gammaln(escapes + count) - gammaln(escapes + 1) - gammaln(count)
        chances.append(np.exp(ways + count * np.log(rate) + xlog1py(escapes, -rate)))
    return float(1 - reduce(convolved, chances).sum())


def convolved(one: Floats, other: Floats) -> Floats:
    """The first terms, as many as each has."""
    size = 1 << (2 * len(one)).bit_length()
    return np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size), size)[: len(one)]
