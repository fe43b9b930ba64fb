"""Text files of tasks that are no plain table: a text on each line, and JSON that is no list of objects.

With no header, a lone column is called `text`, or `messages` if it holds chats, and several are `column 1` and so on.
An object around one list, as in `{"reviews": [...], "total": 2}`, has its tasks in that list.
"""

import json
import re
from contextlib import suppress
from typing import Any

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import JSON_KEY, could_be, known_names, name_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.tables.delimited import SEPARATOR_LINE, DelimitedTable, delimited_table, single_column
from crowdcost.formats.tables.files import TextFile
from crowdcost.formats.tables.opening import Readable, open_source
from crowdcost.formats.tables.records import RecordsTable, are_objects, parse_json, records_table, text_column
from crowdcost.formats.tables.table import FrameTable, RawTable
from crowdcost.formats.task_data import is_chat
from crowdcost.formats.task_files.inspection import (
    LINES,
    are_codes,
    could_be_name,
    is_content_name,
    is_usual_name,
    mostly,
)
from crowdcost.formats.task_lists import TASK_LIST

TEXT = "text"  # The name of a lone column that has none.
_LIST_OF_OBJECTS = re.compile(r"\s*\[\s*\{")
_ABOUT_A_SET = {"name", "title", "description", "summary", "note", "notes", "comment", "url", "link", "timestamp"}


def open_tasks(source: Readable, options: Options) -> RawTable:
    """`open_table`, for a file that may also be lines of text or a JSON list of texts."""
    opened = open_source(source, options, TASK_LIST)
    if isinstance(opened, RawTable):
        return opened
    table = _json_table(opened.whole(), opened.name, options) if opened.is_json else _table_or_lines(opened, options)
    table.notices = [*opened.notices, *table.notices]
    return table


def _table_or_lines(file: TextFile, options: Options) -> RawTable:
    """A file of one column comes with no header, and with the commas in its texts."""
    try:
        table = delimited_table(file, options)
    except InputError:
        # In lines of prose, a quote need not close.
        if options.separator or options.task or file.is_named_csv or _starts_with_header(file.head):
            raise
    else:
        if options.separator or options.task or _is_table(table, file.is_named_csv):
            return table
    if file.is_named_csv:
        kind, unit, cells = "CSV", "row", single_column(file)
    else:
        lines = re.split(r"\r\n|\r|\n", file.whole())
        kind, unit, cells = LINES, "line", pl.Series(lines[1:] if SEPARATOR_LINE.match(file.head) else lines)
    return FrameTable(name=file.name, kind=kind, columns=[TEXT], has_header=False, data=cells.to_frame(TEXT), unit=unit)


def _starts_with_header(text: str) -> bool:
    names = re.split(r"[,;\t|]", text.lstrip().partition("\n")[0].strip())
    return len(names) > 1 and all(map(could_be_name, names)) and any(map(is_usual_name, names))


def _is_table(table: DelimitedTable, is_csv: bool) -> bool:
    """Rather than texts that happen to hold its separator."""
    names = [name for place, name in enumerate(table.columns, 1) if name != f"column {place}"]
    # A lone `question` may stand above texts with bare commas, but a lone `id` does not.
    names_ids = any(could_be(name, "task") and not is_content_name(name) for name in names)
    if len(table.columns) < 2:
        return names_ids
    rows = [cells for cells in table.head if "".join(cells).strip()]

    def is_split(cells: list[str]) -> bool:
        """In a sentence, a space follows each comma. In a table, it seldom does."""
        return len(cells) > 1 and not cells[1].startswith(" ") and not table.dialect.is_spaced

    if names_ids or (all(map(could_be_name, names)) and any(map(is_content_name, names))):
        is_even = mostly(pl.Series([len(cells) == len(table.columns) for cells in rows]))
        return is_even or is_split(table.head[table.skip - 1])
    may_be_table = is_csv or table.kind == "TSV" or any(map(is_usual_name, names))
    return may_be_table and mostly(pl.Series([is_split(cells) for cells in rows]))


def _json_table(text: str, name: str, options: Options) -> RecordsTable:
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
        column = "messages" if is_chat(values[0]) else "task" if are_codes(text_column(values)) else TEXT
        values = [{column: value} for value in values]
    table = records_table(json.dumps(values), name, options)
    table.notices = notices
    return table


def _has_json_lines(name: str) -> bool:
    return name.lower().endswith((".jsonl", ".ndjson"))


def _values(text: str) -> Any:
    """The file's one value, or a list of those on its lines. Objects on lines are left to the usual reader."""
    try:
        return parse_json(text)
    except ValueError:
        if text.lstrip().startswith("{"):
            raise
    return [parse_json(line) for line in text.split("\n") if line.strip()]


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
    if len(whole) > 1 and not has_names and (not lists or are_codes(text_column(whole))):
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
    return could_be(key, "task") or (is_content_name(key) and name_key(key) not in _ABOUT_A_SET) or is_chat(value)
