"""Confidence that means what it says: a rising curve, fitted to gold tasks that the method had not seen."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import Flags, Floats

LEAST_GOLD = 10
# Beforehand the curve is near the diagonal, and rather below it, as methods tend to be too sure.
_PRIOR_MEAN, _PRIOR_PRECISION = np.array([-0.5, 0.8]), np.diag([1 / 1.2**2, 1 / 0.3**2])
# What `auto`'s confidence is worth on public crowds, whose workers share mistakes. From `benchmarks/unchecked.py`.
_USUAL_LINE = (-0.75, 0.68)
_LEAST_SLOPE = 0.1
_EDGE = 2.0**-54


@dataclass(frozen=True)
class Calibration:
    """A logistic curve from `chance` to 1, fitted to `gold` tasks of which `right` were labelled correctly.

    `line` is its intercept and slope. A model that was itself fitted to the gold needs no curve, and has no line.
    """

    chance: float
    line: tuple[float, float] | None
    gold: int
    right: int

    def __call__(self, confidence: Floats) -> Floats:
        if self.line is None:
            return confidence
        (intercept, slope), score = self.line, _damped_log_odds(confidence, self.chance)
        curve = self.chance + (1 - self.chance) * _logistic(intercept + slope * score)
        return np.where(confidence <= self.chance + 1e-12, confidence, curve)


def discounted(confidence: Floats, chance: float, line: tuple[float, float] = _USUAL_LINE) -> Floats:
    """Without gold, a mistake that the workers share cannot be seen. This allows for the usual amount of those."""
    return Calibration(chance, line, 0, 0)(confidence)


def fit_calibration(confidence: Floats, right: Flags, classes: int) -> Calibration | None:
    """The likeliest curve, by Fisher scoring; `None` if there is too little gold to tell."""
    if len(right) < LEAST_GOLD:
        return None
    chance = 1 / max(2, classes)
    informative = confidence > chance + 1e-12
    score, outcome = _damped_log_odds(confidence[informative], chance), right[informative]
    centre = float(score.mean()) if len(score) else 0.0
    design = np.column_stack((np.ones(len(score)), score - centre))
    prior = np.array([_PRIOR_MEAN[0] + _PRIOR_MEAN[1] * centre, _PRIOR_MEAN[1]])
    line = prior.copy()
    for _ in range(100):
        rise = _logistic(design @ line)
        expected = chance + (1 - chance) * rise
        gradient = design.T @ ((outcome - expected) * rise / expected) - _PRIOR_PRECISION @ (line - prior)
        information = (design.T * ((1 - expected) * rise**2 / expected)) @ design + _PRIOR_PRECISION
        step = np.linalg.solve(information, gradient)
        if line[1] + step[1] < _LEAST_SLOPE:
            step[1] = _LEAST_SLOPE - line[1]
            step[0] = (gradient[0] - information[0, 1] * step[1]) / information[0, 0]
        length = np.abs(step).max()
        line += step / (1 + length)
        if length < 1e-9:
            break
    return Calibration(chance, (float(line[0] - line[1] * centre), float(line[1])), len(right), int(right.sum()))


def _damped_log_odds(confidence: Floats, chance: float) -> Floats:
    """Log-odds above chance, with the far ends drawn in: 20 is not much surer than 10."""
    log_odds = np.log(np.maximum(confidence - chance, _EDGE) / np.maximum(1 - confidence, _EDGE))
    score: Floats = 3 * np.arcsinh(log_odds / 3)
    return score


def _logistic(log_odds: Floats) -> Floats:
    chance: Floats = 1 / (1 + np.exp(-log_odds))
    return chance
