"""What a policy is expected to buy and to deliver, and how uncertain that is."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import Floats, Offsets
from crowdcost.planning.forecasting.baseline import Baseline
from crowdcost.planning.forecasting.curve import SHARES, Curve
from crowdcost.planning.forecasting.scoring import TINY, JobSums, Ranked, count_by_class
from crowdcost.specification.target import Target

_UNTRIED = 0.25  # A gain that the pilot did not try may be off by this part of itself (one standard deviation).
_PRIOR_ERRORS = 2  # A class starts from this many imagined errors, on which the method gains as it does overall.


class Usage(NamedTuple):
    """The crowd labels that a policy pays for. An open pool's tests grow with the job; a closed pool sits them once."""

    overlap: float
    test_answers_per_task: float = 0.0
    test_answers_once: float = 0.0

    @property
    def has_tests(self) -> bool:
        return bool(self.test_answers_per_task or self.test_answers_once)

    def labels(self, tasks: int) -> float:
        return (self.overlap + self.test_answers_per_task) * tasks + self.test_answers_once


class ClassCurves(NamedTuple):
    """By true class: its share of the job, and for each of `SHARES` the parts of it left wrong and sent to experts."""

    share: Floats
    wrong: Floats
    sent: Floats

    def at(self, expert_share: float) -> list[Floats]:
        weights = np.maximum(1 - np.abs(SHARES - expert_share) / SHARES[1], 0)
        return [self.share, self.wrong @ weights, self.sent @ weights]


@dataclass(frozen=True, eq=False, kw_only=True)
class Projection:
    curve: Curve  # Of the error, or the mean cost.
    others: tuple[Curve, ...] = ()  # Of each recall and precision.
    usage: Usage
    gain: float  # In the accuracy of the workers whose labels are bought, over the pool's.
    by_class: ClassCurves

    @property
    def curves(self) -> tuple[Curve, ...]:
        return self.curve, *self.others


def scaled_curve(baseline: Baseline, ratio: Floats, final: Ranked, target: Target, gold: int) -> Curve:
    """The baseline's curve times `ratio`, for a crowd that was fitted to so many `gold` tasks."""
    mean = np.clip(baseline.mean * ratio, TINY, 1 - TINY)
    size, counted = final.counted.shape[-1], final.counted.mean(axis=0)
    by_crowd, by_experts = (
        np.interp(size * (1 - SHARES), np.arange(size + 1), np.r_[0, weight.cumsum()]) / size
        for weight in (counted, np.diag(target.counted)[final.truth].mean(axis=0))
    )
    # The method's error is taken to be known as well as the baseline's: from the same effective sample size.
    sample = baseline.mean * (1 - baseline.mean) / np.maximum(baseline.variance, TINY**2)
    parts, exposure = np.array([by_crowd, by_experts[0] - by_experts]), None
    if target.label is not None or (target.slip != 1).any():
        sums = JobSums.of(final, target).pooled()
        exposure = sums.exposed / sums.counted
        if target.label is not None:
            parts = np.array([sums.counted, np.zeros_like(SHARES)])
    return Curve(mean, mean * (1 - mean) / np.maximum(sample, 1), gold, parts, exposure)


def with_untried_gain(curve: Curve, plain: Curve) -> Curve:
    """Widen a policy's interval for its gain over a `plain` purchase, since the pilot did not try it."""
    variance = (_UNTRIED * np.maximum(plain.mean - curve.mean, 0)) ** 2
    return replace(curve, pilot_variance=curve.pilot_variance + variance)


def class_curves(baseline: Offsets, final: Ranked, control: Ranked, ratio: Floats) -> ClassCurves:
    """The same control variate as for the whole job, class by class."""
    tasks = baseline[0, :, :1]
    (kept, wrong), (_, plain) = (count_by_class(run.truth, run.wrong, len(tasks)) for run in (final, control))
    gain = (wrong + _PRIOR_ERRORS * ratio) / (plain + _PRIOR_ERRORS)
    sent = 1 - (kept + 1 - SHARES) / (kept[:, :1] + 1)
    return ClassCurves(tasks[:, 0] / tasks.sum(), baseline[1] / np.maximum(tasks, 1) * gain, sent)
