"""A model's accuracy with what is uncertain about it, and its learning curve beyond the instances at hand."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from crowdcost.labels import Floats
from crowdcost.planning.curve import beta_interval

# A curve's slope is measured from this many times fewer instances.
SPAN = 4
# The error above its floor is taken to fall as instances ** -exponent, for some exponent in this range.
_SLOWEST, _FASTEST = 0.1, 0.8
# For what no power law foresees: a standard deviation, as a share of the error, after one doubling.
_SURPRISE = 0.1


@dataclass(frozen=True, eq=False)
class Estimate:
    """The `mean` accuracy of models bought in one way.

    `pulls` holds each test instance's and each trial's part in the mean's error. All estimates share those, so their
    differences are known better than they are. `luck` is the variance between one purchase and the next, and `doubt`
    that which extrapolation adds.
    """

    mean: float
    pulls: Floats
    luck: float
    tested: int
    doubt: float = 0.0
    extrapolated: bool = False

    def interval(self, level: float) -> tuple[float, float]:
        """Where the accuracy of one purchase will lie."""
        # Half a hit and half a miss keep a flawless test from looking certain.
        centre = (self.mean * self.tested + 0.5) / (self.tested + 1)
        variance = self.pulls @ self.pulls + self.luck + self.doubt + 0.5 / self.tested**2
        _, low, high = beta_interval(np.array(centre), np.array(variance), level)
        return min(float(low), self.mean), max(float(high), self.mean)

    def beats(self, other: "Estimate", level: float) -> bool:
        """Whether the interval of the difference in means lies above zero."""
        apart = self.pulls - other.pulls
        return bool(
            self.mean - other.mean > ndtri((1 + level) / 2) * math.sqrt(apart @ apart + self.doubt + other.doubt)
        )


def extrapolate(smaller: Estimate, largest: Estimate, times: float) -> Estimate:
    """The estimate for `times` as many instances as `largest` had, which had `SPAN` times those of `smaller`."""
    error, gained = 1 - largest.mean, max(largest.mean - smaller.mean, 0.0)
    # An error that fell fast must have a large exponent, or its floor would be below zero.
    least = max(_SLOWEST, math.log((error + gained + 1e-9) / (error + 1e-9), SPAN))
    exponents = np.linspace(least, max(_FASTEST, 1.5 * least), 15)
    factors = (1 - times**-exponents) / (SPAN**exponents - 1)
    factor = float(factors.mean())
    return Estimate(
        mean=min(1.0, largest.mean + factor * gained),
        pulls=largest.pulls + factor * (largest.pulls - smaller.pulls),
        luck=largest.luck,
        tested=largest.tested,
        doubt=float(factors.var()) * gained**2 + (_SURPRISE * error) ** 2 * math.log2(times),
        extrapolated=True,
    )
