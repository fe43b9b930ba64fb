"""Columns that are made from others: several columns together, a path into nested JSON, or the name of the file."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed
from crowdcost.formats.tables.table import RawTable, as_text_or_json, filled_rows

FILE = ":file"
JOINER = ":"  # Between the values of several columns that make one id.
_SAMPLE_ROWS = np.arange(20_000)


@dataclass(frozen=True)
class DerivedColumn:
    """`make` takes a frame with the `sources`."""

    sources: Sequence[str]
    make: Callable[[pl.DataFrame], pl.Series]

    def of(self, columns: Mapping[str, pl.Series]) -> pl.Series:
        return self.make(pl.DataFrame({name: columns[name] for name in self.sources}))


def derived_column(columns: Sequence[str], name: str, file: str = "") -> DerivedColumn | None:
    """What a name such as `question,turn`, `reply.choices.0.text` or `:file` stands for, if anything."""
    if not name:
        return None
    if name == FILE and file:
        return DerivedColumn(columns, partial(_where_filled, file))
    if (column := named(columns, name)) is not None:
        return DerivedColumn([column], partial(_inside, column, ()))
    if "," in name:
        parts = [found for part in name.split(",") if (found := derived_column(columns, part.strip(), file))]
        sources = [source for part in parts for source in part.sources]
        return DerivedColumn(sources, partial(_joined, parts)) if len(parts) > name.count(",") else None
    steps = re.sub(r"\[(-?\d+)\]", r".\1", name).split(".")
    for split in range(len(steps) - 1, 0, -1):
        if (column := named(columns, ".".join(steps[:split]))) is not None:
            return DerivedColumn([column], partial(_inside, column, steps[split:]))
    return None


def with_derived_columns(table: RawTable, *names: str | None, file: str = "") -> RawTable:
    """The table, with a column for each of these names that stands for a field, and leads somewhere."""
    wanted = [name for name in names if name and (name == FILE or named(table.columns, name) is None)]
    fields = {name: found for name in wanted if (found := derived_column(table.columns, name, file))}
    if not fields:
        return table
    head = table.texts_at(_SAMPLE_ROWS, list({source: None for own in fields.values() for source in own.sources}))
    fields = {name: own for name, own in fields.items() if head.is_empty() or own.make(head).count()}
    columns = [*table.columns, *fields]
    return _WithFields(
        name=table.name,
        kind=table.kind,
        columns=columns,
        typed=table.typed,
        notices=table.notices,
        derived=list(fields),
        base=table,
        fields=fields,
    )


def with_blanks_as(table: RawTable, column: str, text: str) -> RawTable:
    """The table with this text in the blank cells of a column, but for rows that are blank all through."""

    def filled(frame: pl.DataFrame) -> pl.Series:
        return tidy(as_text_or_json(frame[column])).fill_null(_where_filled(text, frame))

    same = {key: getattr(table, key) for key in ("name", "kind", "columns", "typed", "notices", "derived")}
    return _WithFields(**same, base=table, fields={column: DerivedColumn(table.columns, filled)})


def file_names(paths: Sequence[str]) -> list[str]:
    """The shortest names that tell files apart: without the extension, else their folders', else the whole paths."""
    for names in ([Path(path).stem for path in paths], [Path(path).absolute().parent.name for path in paths]):
        if len(set(names) - {""}) == len(set(paths)):
            return names
    return list(paths)


@dataclass(eq=False, kw_only=True)
class _WithFields(RawTable):
    base: RawTable
    fields: Mapping[str, DerivedColumn]

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        sources = [one for name in columns for one in (self.fields[name].sources if name in self.fields else [name])]
        for batch in self.base.batches(list(dict.fromkeys(sources))):
            yield pl.DataFrame(
                {name: self.fields[name].make(batch) if name in self.fields else batch[name] for name in columns}
            )

    def numbers(self, rows: list[int]) -> tuple[str, Sequence[int]]:
        return self.base.numbers(rows)


def _where_filled(text: str, frame: pl.DataFrame) -> pl.Series:
    return pl.select(pl.when(pl.Series(filled_rows(frame))).then(pl.lit(text))).to_series()


def _inside(column: str, steps: Sequence[str], frame: pl.DataFrame) -> pl.Series:
    cells = as_text_or_json(frame[column])
    for step in steps:
        by_key = cells.str.json_path_match(f"$[{json.dumps(step, ensure_ascii=False)}]")
        is_place = step.removeprefix("-").isascii() and step.removeprefix("-").isdigit()
        cells = by_key.fill_null(cells.str.json_path_match(f"$[{step}]")) if is_place else by_key
    return cells


def _joined(parts: Sequence[DerivedColumn], frame: pl.DataFrame) -> pl.Series:
    cells = pl.DataFrame({str(place): tidy(part.make(frame)) for place, part in enumerate(parts)})
    is_filled = pl.any_horizontal(pl.all().is_not_null())
    ids = cells.select(pl.when(is_filled).then(pl.concat_str(pl.all().fill_null(""), separator=JOINER))).to_series()
    if (
        sum(column.str.contains(JOINER, literal=True).any() for column in cells) > 1
        and ids.n_unique() < cells.n_unique()
    ):
        names = listed(source for part in parts for source in part.sources)
        raise InputError(f"Joined by colons, different values of {names} give the same id. Add a column of ids.")
    return ids
