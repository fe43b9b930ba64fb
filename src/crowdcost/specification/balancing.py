"""Weigh several targets against each other, so that the one that does worst does as well as it can."""

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from crowdcost.core.labels import Floats

Outcome = TypeVar("Outcome")

# A strain changes more slowly than its weight, so the weights first move further than the gap that they must close.
_FIRST_STEP = 1.5
_WIDEST_GAP = 2.0  # In logarithms. A target with slack shows nothing of how far its weight can fall.
_LEAST_STRAIN = 1e-9
# An attempt can take a forecast of the whole job, and a finer balance than this gains under 1%.
_MOST_ATTEMPTS, _LEAST_CHANGE = 9, 0.03


def balanced(weights: Floats, attempt: Callable[[Floats], tuple[Outcome, Floats]]) -> Outcome:
    """The best outcome found. `attempt` gives the outcome of some weights, and each target's strain under them.

    A strain is what a target uses over what it allows. Each step takes weight from the targets whose strain is below
    the worst, in proportion to the gap.
    """
    best, least, step, was_worst = None, math.inf, _FIRST_STEP, 0
    for _ in range(_MOST_ATTEMPTS):
        outcome, strain = attempt(weights)
        if best is None or strain.max() < least:
            best, least = outcome, strain.max()
        elif strain.argmax() != was_worst:  # It has overshot.
            step /= 2
        was_worst = int(strain.argmax())
        logs = np.log(np.maximum(strain, _LEAST_STRAIN))
        fall = step * np.minimum(logs.max() - logs, _WIDEST_GAP)
        if fall.max() < _LEAST_CHANGE:
            break
        weights = weights * np.exp(-fall)
    assert best is not None
    return best
