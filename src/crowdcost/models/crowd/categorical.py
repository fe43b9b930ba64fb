"""Draws from categorical distributions."""

import numpy as np
from numpy.random import Generator

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import Codes, Floats


@helper
def quantile(weights: Floats | tuple[float, ...], mass: float) -> int:
    """The first index at which the weights add up to more than `mass`, or else the last."""
    passed = 0
    for index in range(len(weights) - 1):
        mass -= weights[index]
        passed += mass >= 0
        if index >= 4 and mass < 0:  # Any sooner, a mispredicted branch costs more than it saves.
            break
    return passed


@helper
def pick(weights: Floats | tuple[float, ...], rng: Generator) -> int:
    """An index, with chances in proportion to `weights`."""
    total = 0.0
    for weight in weights:
        total += weight
    return quantile(weights, rng.random() * total)


@kernel
def pick_from_rows(table: Floats, rows: Codes, rng: Generator) -> Codes:
    """A column for each of `rows`. Each row of `table` adds up to 1."""
    drawn = np.empty(len(rows), np.int32)
    for index in range(len(rows)):
        drawn[index] = quantile(table[rows[index]], rng.random())
    return drawn
