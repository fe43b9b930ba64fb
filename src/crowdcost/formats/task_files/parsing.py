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

from crowdcost.core.errors import InputError
from crowdcost.formats.chats import is_chat
from crowdcost.formats.columns import JSON_KEY, could_be, known_names, plain
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.output.spreadsheets import restored
from crowdcost.formats.tables.delimited import SEPARATOR_LINE, DelimitedTable, delimited_table
from crowdcost.formats.tables.headers import HEAD_ROWS
from crowdcost.formats.tables.records import RecordsTable, are_objects, parsed, records_table, texts
from crowdcost.formats.tables.table import FrameTable, RawTable
from crowdcost.formats.task_files.clues import are_codes, could_be_name, is_content_name, is_usual_name, mostly

TEXT = "text"  # The name of a lone column that has none.
LINES = "lines"  # The kind of table that a file with a text on each line is.
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_ABOUT_A_SET = {"name", "title", "description", "summary", "note", "notes", "comment", "url", "link", "timestamp"}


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
    if stated := SEPARATOR_LINE.match(text):
        text = text[stated.end() :]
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
    """Also a list of texts or of chats, and one object that holds the tasks or is the only one."""
    values: Any = None
    notices: list[str] = []
    if not _LIST_OF_OBJECTS.match(text) or _has_json_lines(name):
        with suppress(ValueError):
            values = _values(text)
    if isinstance(values, dict):
        values = _rows_of(values, name, options, notices)
    if not isinstance(values, list) or not values:
        return records_table(text, name, options)
    if not are_objects(values):
        column = "messages" if is_chat(values[0]) else "task" if are_codes(texts(values)) else TEXT
        values = [{column: value} for value in values]
    table = records_table(json.dumps(values), name, options)
    table.notices = notices
    return table


def _has_json_lines(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".ndjson"))


def _values(text: str) -> Any:
    """The file's one value, or a list of those on its lines. Objects on lines are left to the usual reader."""
    try:
        return parsed(text)
    except ValueError:
        if text.lstrip().startswith("{"):
            raise
    return [parsed(line) for line in text.split("\n") if line.strip()]


def _rows_of(whole: dict[str, Any], name: str, options: Options, notices: list[str]) -> list[Any]:
    """The tasks in a file that is one object."""
    values = list(whole.values())
    if whole.keys() == {"data"} and isinstance(values[0], dict) and not (options.task or "").startswith("data."):
        return _rows_of(values[0], name, options, notices)
    has_names = bool(known_names(whole, options)) or any(map(is_content_name, whole))
    if values and all(isinstance(column, dict) and column.keys() == values[0].keys() for column in values):
        if (has_names and len(values) > 1) or all(map(str.isdecimal, values[0])):  # Columns, as pandas writes them.
            return [{key: column[row] for key, column in whole.items()} for row in values[0]]
        if len(values) == 1:
            return _keyed(values[0]) if has_names else _keyed(whole)
    lists = {key: value for key, value in whole.items() if isinstance(value, list) and value and not is_chat(value)}
    if len(whole) > 1 and not has_names and (not lists or are_codes(texts(whole))):
        return _keyed(whole)
    return _listed_rows(whole, lists, name, notices) if lists else [whole]


def _keyed(tasks: dict[str, Any]) -> list[dict[str, Any]]:
    """From an object that has each task under its id."""
    rows = []
    for key, task in tasks.items():
        fields = task if isinstance(task, dict) else {"messages" if is_chat(task) else TEXT: task}
        rows.append({JSON_KEY: key, **fields})
    return rows


def _listed_rows(whole: dict[str, Any], lists: dict[str, list[Any]], name: str, notices: list[str]) -> list[Any]:
    """From an object whose `lists` may be its columns, its rows, or parts of a single task."""
    others = [key for key in whole if key not in lists]
    if len(lists) == 1:
        [(key, rows)] = lists.items()
        may_be_rows = are_objects(rows) or is_content_name(key) or not others
        if may_be_rows and not any(_belongs_to_a_task(other, whole[other]) for other in others):
            if others:
                notices.append(f"Took the list {shown(key)} for the tasks, and left out {listed(others)}.")
            return rows
    elif not others and "columns" not in lists:  # With that key, pandas writes the names apart from the rows.
        are_even = len({len(column) for column in lists.values()}) == 1
        if are_even and not all(map(are_objects, lists.values())):
            return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if _has_json_lines(name):
        return [whole]
    raise InputError(
        f"{name} is one object, with a list under {listed(lists)}. Save the tasks as a list by itself, as in "
        '[{"text": "Fine"}, {"text": "Poor"}]. If the object is the only task, put [ and ] around it.'
    )


def _belongs_to_a_task(key: str, value: object) -> bool:
    """As an id, a question or a chat does. A description may well be that of the whole set."""
    return could_be(key, "task") or (is_content_name(key) and plain(key) not in _ABOUT_A_SET) or is_chat(value)
