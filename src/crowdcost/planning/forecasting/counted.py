"""A curve of error against expert share, from each gold task's expected loss and whether its label was wrong.

Few errors are left among the surest tasks, and a plain count of them is noisy. So a logistic curve of error against
doubt is fitted to all tasks, and each counts with its chance under that curve.
"""

from dataclasses import replace

import numpy as np
from scipy.special import expit, logit

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Offsets
from crowdcost.planning.forecasting.curve import KEPT, SHARES, Curve
from crowdcost.planning.forecasting.projection import ClassCurves
from crowdcost.planning.forecasting.scoring import TINY, JobSums, Ranked, count_by_class, kept_mean
from crowdcost.policy.source_model import Guesses
from crowdcost.specification.loss import expected
from crowdcost.specification.target import Target

_SUREST = 1e-3
# The precision of a shift in the doubt's mean log odds, and of their slope. The slope starts from 0, so that a ranking
# is credited only with what the gold shows.
_PRIOR = np.diag([0.25, 1.0])
_IMAGINED = 0.3  # Errors, and as many right labels, so that a pilot with none still has an interval.
_STEPS = 30


def counted_curve(expected_loss: Floats, wrong: Floats, order: Offsets | None = None) -> Curve:
    """The variance is the sum of each task's squared influence: through its being wrong, and through its place.

    `wrong` may be any loss from 0 to 1, and `expected_loss` its expectation.
    `order` is from the surest, by default by that expectation.
    """
    order = np.argsort(expected_loss, kind="stable") if order is None else order
    odds = logit(np.clip(expected_loss[order], _SUREST, 1 - _SUREST))
    design = np.column_stack((np.ones_like(odds), odds - odds.mean()))
    chance, covariance = _calibrated(odds.mean(), design, wrong[order])
    kept, spread = np.maximum(np.rint(len(odds) * KEPT).astype(int), 1), chance * (1 - chance)
    is_kept = np.arange(len(odds)) < kept[:, None]
    by_error = (is_kept * spread) @ design @ covariance @ design.T
    by_place = is_kept * (chance - chance[kept - 1, None])
    return Curve(
        mean=(kept_mean(chance) * kept + _IMAGINED) / (kept + 2 * _IMAGINED),
        pilot_variance=(by_error**2 @ spread + len(odds) * by_place.var(axis=1) + _IMAGINED) / kept**2,
    )


def target_curve(target: Target, belief: Floats, guesses: Guesses, truth: Codes) -> Curve:
    """`counted_curve` for any target, when the tasks of most doubt go to experts."""
    order, (loss, counted) = np.argsort(guesses.expected_loss, kind="stable"), target.outcomes(truth, guesses.label)
    expected_loss = np.where(guesses.label == UNKNOWN, loss, expected(target.loss, belief, guesses.label))
    curve = counted_curve(expected_loss, loss, order)
    sums = JobSums.of(Ranked(loss[order], counted[order], truth[order], loss[order] > 0), target)
    curve = replace(curve, exposure=sums.exposed / sums.counted)
    if target.label is None:
        return curve
    scale = np.maximum(1 - SHARES, TINY) / sums.counted
    return replace(
        curve,
        mean=np.clip(curve.mean * scale, TINY**2, 1 - _SUREST),
        pilot_variance=curve.pilot_variance * scale**2,
        counted=np.array([sums.counted, np.zeros_like(SHARES)]),
    )


def _calibrated(odds: float, design: Floats, wrong: Floats) -> tuple[Floats, Floats]:
    """Each task's chance of error, and the covariance of the two weights, by damped Newton steps."""
    weights = np.zeros(2)
    for _ in range(_STEPS):
        chance = expit(odds + design @ weights)
        covariance = np.linalg.inv(design.T * (chance * (1 - chance)) @ design + _PRIOR)
        step = covariance @ (design.T @ (wrong - chance) - _PRIOR @ weights)
        weights += step / max(1, np.abs(design @ step).max())
    return chance, covariance


def counted_classes(expected_loss: Floats, wrong: Floats, truth: Codes, classes: int) -> ClassCurves:
    order = np.argsort(expected_loss, kind="stable")
    kept, missed = count_by_class(truth[order], wrong[order] > 0, classes)
    tasks = np.maximum(kept[:, :1], 1)
    return ClassCurves(kept[:, 0] / len(truth), missed / tasks, 1 - kept / tasks)
