"""The tasks' content as a row of numbers for each."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import polars as pl
from scipy.sparse import csr_array, hstack, vstack

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.models.learner.tokens import Text, coded, presence, scaled
from crowdcost.models.learner.vectors import Vectors

ROWS_AT_ONCE = 25_000  # About 50 MB for short texts.
_KNOTS = 9  # A number's effect may bend at each eighth of its values.
_FARTHEST = 3.0  # In standard deviations, so that one wild value does not drown a row's others.
_LARGEST = 1e100  # The square of a larger number might overflow.
_CONSTANT = 0.3  # In every row, for the classes' own weights. Rows have a length near 1, so it leaves them room.


class _Part(Protocol):
    def rows(self, task: Offsets) -> csr_array:
        """Each of length 1, or of zeros."""


class _Built(NamedTuple):
    parts: list[_Part]
    has_content: Flags


class Features:
    """`load` gives a row per task, with columns of text and any of vectors. It is called once, when first needed.

    Each column of free text weighs the same. So does a column of vectors, and all numbers and categories together.
    """

    def __init__(self, load: Callable[[], pl.DataFrame]) -> None:
        self._load = load

    @property
    def has_content(self) -> Flags:
        """[task]"""
        return self._built.has_content

    def rows(self, task: Offsets) -> csr_array:
        """[task, feature]"""
        if len(self.has_content) <= ROWS_AT_ONCE:
            return self._all_rows[task]
        batches = np.array_split(task, math.ceil(len(task) / ROWS_AT_ONCE) or 1)
        return vstack([self._worked_out(batch) for batch in batches], format="csr")

    @cached_property
    def _all_rows(self) -> csr_array:
        return self._worked_out(np.arange(len(self.has_content)))

    def _worked_out(self, task: Offsets) -> csr_array:
        constant = csr_array(np.full((len(task), 1), _CONSTANT, np.float32))
        return hstack([constant, *(part.rows(task) for part in self._built.parts)], format="csr", dtype=np.float32)

    @cached_property
    def _built(self) -> _Built:
        content = self._load()
        parts: list[_Part] = []
        table = []
        for column in content:
            if column.dtype != pl.String:
                parts.append(Vectors.of(column))
            elif (numbers := _as_numbers(column)) is not None:
                table.append(_of_numbers(numbers))
            elif _is_category(column):
                table.append(_of_categories(column))
            else:
                parts.append(Text.of(column))
        if table:
            parts.append(_Table(scaled(hstack(table, format="csr", dtype=np.float32))))
        has_content = content.select(pl.any_horizontal(pl.all().is_not_null())).to_series().to_numpy()
        return _Built(parts, has_content)


@dataclass(frozen=True, eq=False)
class _Table:
    cells: csr_array

    def rows(self, task: Offsets) -> csr_array:
        return self.cells[task]


def _as_numbers(cells: pl.Series) -> Floats | None:
    """With NaN for an empty cell. None if any other is not a number, or if they have too few values for a scale."""
    numbers = cells.cast(pl.Float64, strict=False)
    usable = numbers.abs() < _LARGEST
    if numbers.count() < cells.count() or numbers.filter(usable).n_unique() <= 2:
        return None
    return np.where(usable.fill_null(False), numbers, np.nan)


def _of_numbers(values: Floats) -> csr_array:
    """The standardised value, for a straight effect, and its nearness to two knots, for any other."""
    task = np.flatnonzero(~np.isnan(values))
    given = values[task]
    knots = np.unique(np.quantile(given, np.linspace(0, 1, _KNOTS), method="nearest"))
    place = np.minimum(np.interp(given, knots, np.arange(len(knots))), len(knots) - 1)  # A tiny gap overflows.
    below = np.minimum(place.astype(np.int64), len(knots) - 2)
    spread = given.std() or 1  # The squares of tiny numbers come to 0.
    standard = np.clip((given - given.mean()) / spread, -_FARTHEST, _FARTHEST)
    cells = np.concatenate((standard, 1 - (place - below), place - below))
    columns = np.concatenate((0 * below, below + 1, below + 2))
    return csr_array((cells, (np.tile(task, 3), columns)), shape=(len(values), len(knots) + 1))


def _is_category(cells: pl.Series) -> bool:
    """Whether its values are so few that a pilot would see most of them."""
    return cells.n_unique() <= math.sqrt(cells.count())


def _of_categories(cells: pl.Series) -> csr_array:
    code, distinct = coded(cells.drop_nulls())
    return presence(cells.is_not_null().arg_true().to_numpy(), code, (len(cells), len(distinct)))
