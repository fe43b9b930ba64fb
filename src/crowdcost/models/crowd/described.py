"""A crowd made from a description instead of a pilot."""

import numpy as np
from numpy.random import Generator

from crowdcost.core.errors import InputError
from crowdcost.models.crowd.likelihood import Way
from crowdcost.models.crowd.model import AMBIGUITY, Crowd

_HARD_LEVELS = np.array([0.0, 0.0, 0.4, 0.4, 0.2])
_HARD_MISLED = np.array([0.0, 0.0, 0.1, 0.35, 0.7])


def describe_crowd(*, accuracy: float, classes: int, workers: int, spread: float, hard: float, rng: Generator) -> Crowd:
    """Workers whose labels are true with mean `accuracy` and standard deviation near `spread`.

    A share `hard` of the tasks is ambiguous, and some of those mislead most workers. With no hard tasks and no
    spread, labels are independent as the textbook assumes.
    """
    level = hard * _HARD_LEVELS
    level[0] = 1 - hard
    others = (1 - np.eye(classes)) / (classes - 1)
    misled = float(level @ _HARD_MISLED)
    reading = float(level @ ((1 - _HARD_MISLED) * (1 - AMBIGUITY) + _HARD_MISLED * AMBIGUITY))
    slipping = misled / (classes - 1)
    if not slipping <= accuracy <= reading + 1e-12:
        raise InputError(
            f"With {hard:.0%} hard tasks, accuracy must lie between {slipping:.1%} and {reading:.1%}. "
            "Lower the share of hard tasks, or change the accuracy."
        )
    care = _around(min(1.0, (accuracy - slipping) / (reading - slipping)), spread / (reading - slipping), workers, rng)
    ways = np.zeros((1, workers, len(Way)))
    ways[0, :, Way.READ], ways[0, :, Way.SLIP] = care, 1 - care
    return Crowd(
        leaning=np.full((1, classes), 1 / classes),
        level=np.tile(level, (1, classes, 1)),
        misled=np.tile(_HARD_MISLED, (1, classes, 1)),
        rival_is_true=np.ones(1),
        ways=ways,
        favourite=np.zeros((1, workers), np.int32),
        confused=others,
        hidden=others,
        share=np.full(workers, 1 / workers),
        volume=np.ones(workers),
        code=np.arange(workers, dtype=np.int32),
    )


def _around(mean: float, deviation: float, size: int, rng: Generator) -> np.ndarray:
    """Beta draws, moved towards one end so that their mean is exactly `mean`."""
    if deviation == 0 or mean in (0, 1):
        return np.full(size, mean)
    strength = max(mean * (1 - mean) / deviation**2 - 1, 1.0)
    drawn = rng.beta(mean * strength, (1 - mean) * strength, size)
    found = float(drawn.mean())
    return drawn * mean / found if found > mean else 1 - (1 - drawn) * (1 - mean) / (1 - found)
