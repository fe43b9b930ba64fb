"""What every platform's reader takes and gives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import name_key
from crowdcost.formats.faults import DEEPEST_JSON, listed, shown
from crowdcost.formats.tables.derived import derived_column
from crowdcost.formats.tables.records import RecordsTable, as_objects, parse_json, text_column
from crowdcost.formats.tables.table import RawTable, filled_rows, header_rows

_MOST_QUESTIONS = 1_000


def column_key(name: str) -> str:
    """A platform's column, however a spreadsheet respelled it. A leading underscore marks the platform's own."""
    return "_" * name.startswith("_") + name_key(name)


def has_columns(table: RawTable, *columns: str) -> bool:
    """Whether a table has all these columns."""
    return set(map(column_key, columns)) <= set(map(column_key, table.columns))


def is_true(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().is_in(["true", "1", "1.0", "t", "yes"]).fill_null(False)


def varies(task: pl.Series, cells: pl.Series) -> bool:
    """Whether a column has more than one value within some task."""
    return pl.DataFrame({"task": task, "cell": tidy(cells)}).n_unique() > task.n_unique()


class ExportTable:
    """A table's rows as text, without the empty ones or a repeated header. `rows` has their numbers in the table."""

    def __init__(self, table: RawTable, file: str = "") -> None:
        self.table, self.file = table, file or Path(table.name).stem
        cells = table.texts()
        is_filled, is_header = filled_rows(cells), header_rows(cells)
        self.left_out = {"empty": int((~is_filled).sum()), "repeating the header": int(is_header.sum())}
        self.rows = np.flatnonzero(is_filled & ~is_header)
        self.columns = {column.name: column for column in cells.filter(is_filled & ~is_header)}
        self._by_key = {column_key(name): column for name, column in reversed(self.columns.items())}

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self._by_key

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self:
            raise InputError(f"{self.table.name} has no column {shown(name)}. It has {listed(self.columns, 20)}.")
        return self.get(name)

    def get(self, *names: str) -> pl.Series:
        """In each row, the first of these columns that is there and is filled."""
        cells = pl.Series(dtype=pl.String).clear(len(self))
        for name in reversed(names):
            if (column := self.columns.get(name, self._by_key.get(column_key(name)))) is not None:
                cells = tidy(column).fill_null(cells)
        return cells

    def under(self, prefix: str) -> dict[str, pl.Series]:
        """The columns whose names start so, by the rest of their names."""
        return {
            name[len(prefix) :]: column
            for name, column in self.columns.items()
            if name.casefold().startswith(prefix.casefold())
        }

    def json(self, name: str, kind: type) -> Iterator[Any]:
        """Each cell of a column as a JSON list or dict; an empty cell gives an empty one."""
        broken = []
        for row, cell in zip(self.rows, self[name], strict=True):
            try:
                value = kind() if cell is None else parse_json(cell)
            except ValueError:
                value = None
            if not isinstance(value, kind):
                broken.append(row)
            yield value if isinstance(value, kind) else kind()
        if broken:
            raise InputError(
                f"{self.table.place(np.array(broken))}: {shown(name)} is not a JSON "
                f"{'list' if kind is list else 'object'}, or is nested deeper than {DEEPEST_JSON}."
            )

    def objects(self, columns: Sequence[str], *, with_json: bool = False) -> pl.Series:
        """These columns of each row as a JSON object, with the values' own types where the file has any.

        `with_json` says that a table's cells hold lists and objects as JSON.
        """
        if not isinstance(self.table, RecordsTable):
            cells = {name: self.columns[name] for name in columns}
            if not with_json or not any(column.str.contains(r"^[\[{]").any() for column in cells.values()):
                return as_objects(cells, len(self))
            return text_column(
                {name: json_or_text(cell) for name, cell in row.items()}
                for row in pl.DataFrame(cells).iter_rows(named=True)
            )
        kept = ({name: record[name] for name in columns if name in record} for record in self.table.records())
        return text_column(kept).gather(self.rows)


def json_or_text(cell: str | None) -> object:
    with suppress(ValueError):
        return parse_json(cell) if cell and cell.startswith(("[", "{")) else cell
    return cell


def question_columns(answers: Sequence[Mapping[str, object]], name: str) -> dict[str, pl.Series]:
    """From each row's answers to each question's column."""
    questions = dict.fromkeys(question for row in answers for question in row)
    if len(questions) > _MOST_QUESTIONS:
        raise InputError(f"{name} has {len(questions):,} questions, and the limit is {_MOST_QUESTIONS:,}.")
    return {text_column([question])[0]: text_column(row.get(question) for row in answers) for question in questions}


@dataclass(eq=False, kw_only=True)
class Export:
    """Columns with an entry for each piece of work: one worker on one task.

    A question's column holds a label, a null or a mark from `choices`. `fields` are other columns that the user may
    name; `rows` are the entries' rows in the table, if not those of the sheet.
    """

    platform: str
    sheet: ExportTable
    task: pl.Series
    worker: pl.Series
    questions: dict[str, pl.Series]
    time: pl.Series | None = None
    # Why an entry is left out, or null.
    unwanted: pl.Series | None = None
    # Entries that are gold rather than labels, and entries that only list a task.
    is_gold: pl.Series | None = None
    is_idle: pl.Series | None = None
    # The known answers of test questions, by question.
    tests: dict[str, pl.Series] = field(default_factory=dict)
    # What the workers saw, as JSON objects.
    data: pl.Series | None = None
    fields: dict[str, pl.Series] = field(default_factory=dict)
    rows: NDArray[np.intp] | None = None
    # Whether each entry was asked only some of the questions, so that the others' tasks are none of its business.
    separate_questions: bool = False
    notices: list[str] = field(default_factory=list)
    # Notices that matter only if their question is chosen.
    remarks: dict[str, list[str]] = field(default_factory=dict)

    def field_named(self, name: str, flag: str) -> pl.Series:
        fields = self.fields if self.rows is not None else self.sheet.columns | self.fields
        if (found := derived_column(list(fields), name, self.sheet.file)) is None:
            raise InputError(
                f"{self.sheet.table.name} has no field {shown(name)} (--{flag}). It has {listed(fields, 20)}."
            )
        return found.of(fields).alias(name)


def reasons(status: pl.Series, by_status: Mapping[str, str]) -> pl.Series:
    return status.str.to_lowercase().replace_strict(by_status, default=None, return_dtype=pl.String)
