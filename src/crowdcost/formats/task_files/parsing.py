"""Text files of tasks that are no plain table: a text on each line, and JSON that is no list of objects."""

import csv
import io
import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.errors import InputError
from crowdcost.formats.chats import is_chat
from crowdcost.formats.columns import could_be
from crowdcost.formats.options import Options
from crowdcost.formats.output.spreadsheets import restored
from crowdcost.formats.tables.delimited import DelimitedTable, delimited_table
from crowdcost.formats.tables.headers import HEAD_ROWS
from crowdcost.formats.tables.records import RecordsTable, are_objects, parsed, records_table, texts
from crowdcost.formats.tables.table import FrameTable, RawTable
from crowdcost.formats.task_files.clues import are_codes, could_be_name, is_content_name, is_usual_name, mostly

TEXT = "text"  # The name of a lone column that has none.
LINES = "lines"  # The kind of table that a file with a text on each line is.
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")


def table_or_lines(source: Path | bytes, name: str, options: Options) -> RawTable:
    """A file of one column comes with no header, and with the commas in its texts. `source` holds UTF-8."""
    if options.separator or options.task:
        return delimited_table(source, name, options)
    is_csv = name.lower().endswith((".csv", ".tsv"))
    try:
        table = delimited_table(source, name, options)
    except InputError:
        if is_csv:
            raise
    else:
        if _is_table(table, is_csv):
            return table
    text = (source if isinstance(source, bytes) else source.read_bytes()).decode("utf-8-sig")
    cells = _lone_cells(text, name) if is_csv else pl.Series(re.split(r"\r\n|\r|\n", text))
    data = cells.to_frame(TEXT)
    unit = "row" if is_csv else "line"
    return FrameTable(
        name=name, kind="CSV" if is_csv else LINES, columns=[TEXT], has_header=False, data=data, unit=unit
    )


def _is_table(table: DelimitedTable, is_csv: bool) -> bool:
    """Rather than texts that happen to hold its separator."""
    names = [name for place, name in enumerate(table.columns, 1) if name != f"column {place}"]
    # A lone `question` may stand above texts with bare commas, but a lone `id` does not.
    names_ids = any(could_be(name, "task") and not is_content_name(name) for name in names)
    if len(table.columns) < 2:
        return names_ids
    head = [cells for _, cells in islice(table.text.records(), HEAD_ROWS)]
    rows = [cells for cells in head if "".join(cells).strip()]

    def is_parted(cells: list[str]) -> bool:
        """In a sentence, a space follows each comma. In a table, it seldom does."""
        return len(cells) > 1 and not cells[1].startswith(" ") and not table.text.spaced

    if names_ids or (all(map(could_be_name, names)) and any(map(is_content_name, names))):
        is_even = mostly(pl.Series([len(cells) == len(table.columns) for cells in rows]))
        return is_even or is_parted(head[table.skip - 1])
    may_be_table = is_csv or table.kind == "TSV" or any(map(is_usual_name, names))
    return may_be_table and mostly(pl.Series([is_parted(cells) for cells in rows]))


def _lone_cells(text: str, name: str) -> pl.Series:
    """A text that was typed without quotes falls into several cells at its commas, so those are joined again."""
    rows = csv.reader(io.StringIO(text, newline=""), strict=True)
    try:
        return restored(pl.Series([",".join(row) if any(row) else "" for row in rows], dtype=pl.String))
    except csv.Error:
        raise InputError(
            f"{name}, line {rows.line_num}: a quote is out of place. If each line is a text, save it as .txt."
        ) from None


def task_records(text: str, name: str, options: Options) -> RecordsTable:
    """Also a list of texts or of chats, and one object that holds columns or is the only task."""
    values: Any = None
    if not _LIST_OF_OBJECTS.match(text) or name.lower().endswith((".jsonl", ".ndjson")):
        with suppress(ValueError):
            values = _values(text)
    if isinstance(values, dict) and any(map(is_content_name, values.keys() - {"data"})):
        values = _rows_of(values)
    if not isinstance(values, list) or not values:
        return records_table(text, name, options)
    if not are_objects(values):
        column = "messages" if is_chat(values[0]) else "task" if are_codes(texts(values)) else TEXT
        values = [{column: value} for value in values]
    return records_table(json.dumps(values), name, options)


def _values(text: str) -> Any:
    """The file's one value, or a list of those on its lines. Objects on lines are left to the usual reader."""
    try:
        return parsed(text)
    except ValueError:
        if text.lstrip().startswith("{"):
            raise
    return [parsed(line) for line in text.split("\n") if line.strip()]


def _rows_of(whole: dict[str, Any]) -> list[Any]:
    columns = list(whole.values())
    if len(columns) == 1 and are_objects(columns[0]) and not is_chat(columns[0]):
        return list(columns[0])
    if all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):  # As pandas writes.
        return [{name: column[row] for name, column in whole.items()} for row in columns[0]]
    if all(isinstance(column, list) and not is_chat(column) and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(whole, row, strict=True)) for row in zip(*columns, strict=True)]
    return [whole]
