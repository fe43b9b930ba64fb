"""A column of vectors, such as embeddings, as features."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crowdcost.core.labels import Floats, Offsets

_MOST_DIMENSIONS = 256  # Time and memory grow with them. Of a sentence model's 384, even 128 did as well as all.
_ROWS_AT_ONCE = 4_000  # Also the sample that shows the main directions.
_REFINEMENTS = 2


@dataclass(frozen=True, eq=False)
class Vectors:
    """Embeddings share a large common part, which tells no task from another. It is taken off.

    Long ones keep only the directions in which the tasks differ most.
    """

    units: NDArray[np.float16]  # [task, dimension]: of length 1, or zeros for a task with no vector.

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        if not len(given := column.is_not_null().arg_true().to_numpy()):
            return cls(np.zeros((len(column), 0), np.float16))
        sample = _numbers(column, given[:: -(-len(given) // _ROWS_AT_ONCE)])
        mean = sample.mean(axis=0)
        directions = _main_directions(sample - mean) if len(mean) > _MOST_DIMENSIONS else np.eye(len(mean))
        units = np.zeros((len(column), directions.shape[1]), np.float16)
        for first in range(0, len(given), _ROWS_AT_ONCE):
            task = given[first : first + _ROWS_AT_ONCE]
            units[task] = _of_length_one((_numbers(column, task) - mean) @ directions)
        return cls(units)

    def rows(self, task: Offsets) -> csr_array:
        """They are laid out by hand, as looking for the few zeros would take far longer."""
        width = self.units.shape[1]
        columns, starts = np.tile(np.arange(width, dtype=np.int32), len(task)), width * np.arange(len(task) + 1)
        return csr_array((self.units[task].astype(np.float32).ravel(), columns, starts), shape=(len(task), width))


def _numbers(column: pl.Series, task: NDArray[np.integer]) -> Floats:
    return column.gather(task).to_numpy().astype(np.float64)


def _main_directions(centred: Floats) -> Floats:
    """[dimension, direction]: by subspace iteration, which starts from some of the rows themselves."""
    count = min(_MOST_DIMENSIONS, len(centred))
    directions = np.linalg.qr(centred[np.linspace(0, len(centred) - 1, count).astype(int)].T).Q
    for _ in range(_REFINEMENTS):
        directions = np.linalg.qr(centred.T @ (centred @ directions)).Q
    return directions


def _of_length_one(rows: Floats) -> Floats:
    length = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(length > 0, length, 1)
