"""A model's accuracy with what is uncertain about it, and its learning curve beyond the instances at hand."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from crowdcost.core.labels import Floats
from crowdcost.planning.forecasting.curve import beta_interval

# A curve's slope is measured from this many times fewer instances.
SPAN = 4
# The range of a learning curve's exponent.
_SLOWEST, _FASTEST = 0.1, 0.8
# For what no power law foresees: a standard deviation, as a share of the error, after one doubling.
_SURPRISE = 0.1
_LEAST_LEAD = 0.01
# Sizes are tried in this many steps to a doubling, which are 9% apart.
STEPS = 8


@dataclass(frozen=True, eq=False)
class Accuracy:
    """The `mean` accuracy of models bought in one way.

    `pulls` holds each test instance's and each trial's part in the mean's error. All estimates share those, so their
    differences are known better than they are. `noise` is the variance between one purchase and the next, and
    `model_variance` that which extrapolation adds. `floors` are estimates for purchases that cannot be better than
    this one, such as fewer instances at the same overlap.
    """

    mean: float
    pulls: Floats
    noise: float
    tested: int
    model_variance: float = 0.0
    extrapolated: bool = False
    floors: tuple["Accuracy", ...] = ()

    def interval(self, level: float) -> tuple[float, float]:
        """Where the accuracy of one purchase will lie."""
        # Half a hit and half a miss keep a flawless test from looking certain.
        centre = (self.mean * self.tested + 0.5) / (self.tested + 1)
        variance = self.pulls @ self.pulls + self.noise + self.model_variance + 0.5 / self.tested**2
        _, low, high = beta_interval(np.array(centre), np.array(variance), level)
        lows = [float(low), *(floor.interval(level)[0] for floor in self.floors)]
        return min(max(lows), self.mean), max(float(high), self.mean)

    def beats(self, other: "Accuracy", level: float) -> bool:
        """Whether the interval of the difference in means lies above zero."""
        apart = self.pulls - other.pulls
        variance = apart @ apart + self.model_variance + other.model_variance
        return bool(self.mean - other.mean > ndtri((1 + level) / 2) * math.sqrt(variance))


def extrapolate(smaller: Accuracy, largest: Accuracy, times: float, chance: float) -> Accuracy:
    """The estimate for `times` as many instances as `largest` had, which had `SPAN` times those of `smaller`.

    `chance` is the accuracy of guessing. Doubt grows with the distance, but more instances do not make a model worse,
    so the interval's low end is never below that of a nearer size.
    """
    nearer = [2 ** (step / STEPS) for step in range(1, math.ceil(STEPS * math.log2(times)))]
    # A purchase's luck averages out over its instances. Only the low end counts on that, as the curves tend to run low.
    floors = [replace(_extended(smaller, largest, far, chance), noise=largest.noise / far) for far in (*nearer, times)]
    return replace(_extended(smaller, largest, times, chance), floors=(largest, *floors))


def _extended(smaller: Accuracy, largest: Accuracy, times: float, chance: float) -> Accuracy:
    before, now = smaller.mean, largest.mean
    ahead = _curves(before, now, times, chance)
    # How the forecast moves with each measurement, over the range in which noise may put the gain between them.
    step = max(float(np.linalg.norm(largest.pulls - smaller.pulls)), 1e-6)
    lower, higher = (_curves(before + sign * step, now, times, chance).mean() for sign in (1, -1))
    factor = float(higher - lower) / (2 * step)
    return Accuracy(
        mean=float(ahead.mean()),
        pulls=largest.pulls + factor * (largest.pulls - smaller.pulls),
        noise=largest.noise,
        tested=largest.tested,
        model_variance=float(ahead.var()) + (_SURPRISE * (1 - now)) ** 2 * math.log2(times),
        extrapolated=True,
    )


def _curves(before: float, now: float, times: float, chance: float) -> Floats:
    """Where curves through both points lead, for a range of exponents.

    The reciprocal of the lead over chance falls to a floor as instances ** -exponent. That is the usual power law for a
    good model, but one that noise still holds near chance gains more with each doubling, as real ones do.
    """
    if now <= max(before, chance + _LEAST_LEAD):
        return np.full(1, now)
    start, end = 1 / max(before - chance, _LEAST_LEAD), 1 / (now - chance)
    perfect = 1 / (1 - chance)
    # A fast fall must have a large exponent, or it would end above a perfect score.
    least = max(_SLOWEST, math.log((start - perfect + 1e-9) / (end - perfect + 1e-9), SPAN))
    exponents = np.linspace(least, max(_FASTEST, 1.5 * least), 15)
    return np.asarray(chance + 1 / (end - (start - end) * (1 - times**-exponents) / (SPAN**exponents - 1)))
