"""The error of one way to buy crowd labels, as ever more of its least confident tasks go to experts."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri

from crowdcost.core.labels import Floats

SHARES = np.arange(101) / 100
# The last tenth shares one rate: too few tasks are left there to tell theirs apart.
KEPT = np.maximum(1 - SHARES, 0.1)
_LEAST_STRENGTH = 0.5


class Interval(NamedTuple):
    error: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Estimate:
    """A forecast error with its interval."""

    error: float
    low: float
    high: float


class Misfit(NamedTuple):
    """The one correction to a simulated forecast: real crowds stray from the model by more than its posterior allows.

    Each end of an interval takes the added variance of a count on so many tasks. benchmarks/intervals.py fits the three
    numbers, and judges them on crowds that they were not fitted to.
    """

    below: float = 200
    above: float = 2800
    unchecked: float = 16.6  # Above too, for errors that the whole crowd shares. Gold soon rules those out.

    def added(self, gold: float | Floats) -> tuple[float, float | Floats]:
        """To the low end's variance and to the high end's, in units of one task's variance."""
        return 1 / self.below, 1 / self.above + self.unchecked / (self.unchecked**2 + gold**2)


@dataclass(frozen=True, eq=False)
class Curve:
    """For each of `SHARES`, what is known of a target's rate among the tasks that the crowd keeps.

    Recall and precision rest on few of those tasks, so theirs is the rate of the whole job, with perfect experts.
    """

    mean: Floats
    pilot_variance: Floats  # From the smallness of the pilot and its gold.
    fitted_gold: int | None = None  # Behind a simulated crowd. A curve counted on real labels has no `Misfit`.
    # [crowd or experts, share]: what their tasks add to the target's denominator, per task of the job.
    counted: Floats = field(default_factory=lambda: np.array([1 - SHARES, SHARES]))
    # What experts who were always wrong would add to the job's rate, if not simply their part of the denominator.
    exposure: Floats | None = None

    def alone(self, tasks: float, level: float, unit: float = 1.0) -> Estimate:
        """The job's error with no experts, or with a `unit` its mean cost."""
        return Estimate(*(unit * float(values[0]) for values in self.interval(np.zeros(1), tasks, level)))

    def interval(
        self, shares: Floats, tasks: float, level: float, *, expert_error: float = 0.0, more_gold: int = 0
    ) -> Interval:
        """The median and the central interval of a whole job's error. `more_gold` previews a larger pilot."""
        mean, pilot, by_crowd, by_experts = (
            np.interp(shares, SHARES, values) for values in (self.mean, self.pilot_variance, *self.counted)
        )
        counted, spread = np.maximum(by_crowd + by_experts, 1e-12), mean * (1 - mean)
        kept, sent = by_crowd / counted, by_experts / counted
        sent = sent if self.exposure is None else np.interp(shares, SHARES, self.exposure)
        pilot = 1 / (1 / pilot + by_crowd * more_gold / spread)
        with_sampling = pilot + spread / np.maximum(by_crowd * tasks, 1)
        # A tiny job's own median is 0 or 1, which says nothing; the centre is that of a large one.
        centre = beta_quantile(mean, pilot, 0.5)
        below, above = (0, 0) if self.fitted_gold is None else Misfit().added(self.fitted_gold + more_gold)
        crowd = Interval(
            centre,
            np.minimum(beta_quantile(mean, with_sampling + below * spread, (1 - level) / 2), centre),
            np.maximum(beta_quantile(mean, with_sampling + above * spread, (1 + level) / 2), centre),
        )
        error = kept * crowd.error + sent * expert_error
        deviations = ndtri((1 + level) / 2)
        expert_swing = deviations * np.sqrt(sent * expert_error * (1 - expert_error) / (counted * tasks))
        low = error - np.hypot(kept * (crowd.error - crowd.low), expert_swing)
        high = error + np.hypot(kept * (crowd.high - crowd.error), expert_swing)
        return Interval(np.minimum(error, 1), np.clip(low, 0, 1), np.minimum(high, 1))


def beta_interval(mean: Floats, variance: Floats, level: float) -> Interval:
    """The median and central interval of the Beta distribution with these moments."""
    return Interval(*(beta_quantile(mean, variance, chance) for chance in (0.5, (1 - level) / 2, (1 + level) / 2)))


def beta_quantile(mean: Floats, variance: Floats, chance: float) -> Floats:
    strength = np.maximum(mean * (1 - mean) / variance - 1, _LEAST_STRENGTH)
    quantile: Floats = betaincinv(mean * strength, (1 - mean) * strength, chance)
    return quantile
