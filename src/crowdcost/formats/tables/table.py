"""A file or frame seen as rows under named columns."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import Flags
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.coding import Coded, Coder
from crowdcost.formats.faults import MOST_LISTED, at
from crowdcost.formats.rows import Place, RowNumbers

BATCH_ROWS = 1_000_000
_LEAST_FOR_THREADS = 50_000


@dataclass(eq=False, kw_only=True)
class RawTable(ABC):
    """`kind` names the format. Only a frame's values keep their type; a file's are text."""

    name: str
    kind: str
    columns: Sequence[str]
    typed: bool = False
    has_header: bool = True
    notices: Sequence[str] = ()
    # The columns that were made from others.
    derived: Sequence[str] = ()
    # Loads the index of a pandas frame.
    index: Callable[[], pl.Series] | None = None

    @abstractmethod
    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """All rows, empty ones included, in order."""

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        """What the user calls a row, and the numbers by which they know these."""
        return "row", [row + 1 for row in rows]

    def place(self, rows: RowNumbers) -> str:
        rows = np.unique(rows)
        return f"{self.name}, {at(*self.numbers(rows[:MOST_LISTED].tolist()), len(rows))}"

    def among(self, chosen: RowNumbers) -> Place:
        """`place` for rows that are counted among the chosen ones."""
        return lambda rows: self.place(chosen[rows])

    def coded(self, columns: Sequence[str], numeric: str | None = None) -> dict[str, Coded]:
        """`numeric` names one more column, which keeps its type even in a file."""
        coders = {column: Coder() for column in (*columns, numeric) if column is not None}

        def add(values: pl.Series) -> None:
            is_plain = not values.dtype.is_nested() and values.dtype != pl.Object
            coders[values.name].add(values if is_plain else as_text_or_json(values))

        for batch in self.batches(list(coders)):
            if len(batch) < _LEAST_FOR_THREADS:
                for column in batch:
                    add(column)
            else:
                in_threads(add, batch)
        found = {column: coders.pop(column).finish() for column in list(coders)}
        as_texts = () if self.typed else columns
        return found | {name: Coded(found[name].codes, as_text(found[name].values)) for name in as_texts}

    def frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        columns = list(dict.fromkeys(self.columns if columns is None else columns))
        batches = list(self.batches(columns))
        return pl.concat(batches) if batches else pl.DataFrame(schema=dict.fromkeys(columns, pl.String))

    def texts(self) -> pl.DataFrame:
        """Every column as text, and lists and objects as JSON."""
        return pl.DataFrame([as_text_or_json(column) for column in self.frame()])

    def texts_of(self, columns: dict[str, str]) -> pl.DataFrame:
        """Some columns as text, each under its key."""
        frame = self.frame(list(columns.values()))
        return pl.DataFrame({key: as_text_or_json(frame[name]) for key, name in columns.items()})

    def texts_at(self, rows: RowNumbers, columns: Sequence[str]) -> pl.DataFrame:
        """Those of these sorted rows that there are, as text. Reading stops after the last."""
        parts, start = [pl.DataFrame(schema=dict.fromkeys(columns, pl.String))], 0
        for batch in self.batches(columns):
            own = rows[(rows >= start) & (rows < start + len(batch))] - start
            parts.append(pl.DataFrame({column.name: _text_or_none(column.gather(own)) for column in batch}))
            if (start := start + len(batch)) > rows[-1]:
                break
        return pl.concat(parts)

    def column(self, name: str) -> pl.Series:
        return self.frame([name])[name]


def filled_rows(frame: pl.DataFrame) -> Flags:
    """Whether each row has a cell that is not blank."""
    filled = np.zeros(len(frame), np.bool_)
    for column in frame:
        if column.count() and not filled.all():
            filled |= (tidy(column) if column.dtype == pl.String else column).is_not_null().to_numpy()
    return filled


def header_rows(frame: pl.DataFrame) -> Flags:
    """Whether each row repeats the header, as where files were joined. Columns named 0, 1, 2 could be values."""
    same = np.full(len(frame), any(name[:1].isalpha() for name in frame.columns))
    for column in frame:
        if not same.any() or column.dtype != pl.String:
            return np.zeros_like(same)
        same &= (tidy(column).str.to_lowercase() == column.name.lower()).fill_null(True).to_numpy()
    return np.asarray(same & filled_rows(frame))


def _as_json(cell: object) -> str | None:
    if isinstance(cell, list | tuple | dict | set | np.ndarray):
        return json.dumps(cell if isinstance(cell, dict) else list(cell), default=str, skipkeys=True)
    return None if cell is None or cell != cell else str(cell)


def as_text_or_json(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        cells = [_as_json(cell) for cell in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return as_text(column)


def _text_or_none(column: pl.Series) -> pl.Series:
    try:
        return as_text_or_json(column)
    except InputError:  # A column of images, say, which nothing needs.
        return pl.Series(column.name, dtype=pl.String).clear(len(column))


@dataclass(eq=False, kw_only=True)
class FrameTable(RawTable):
    """A table in memory. `lines` has the number of each row in its file, where that is not its position."""

    data: pl.DataFrame
    unit: str = "row"
    lines: Sequence[int] | None = None

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen = pl.DataFrame([self.data.get_column(column) for column in columns])
        return iter([chosen]) if len(chosen) <= BATCH_ROWS else chosen.iter_slices(BATCH_ROWS)

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        return self.unit, [row + 1 if self.lines is None else self.lines[row] for row in rows]
