"""A file that lists the classes, perhaps with a definition of each."""

import re
from collections import Counter
from pathlib import Path

import polars as pl

from crowdcost.errors import InputError
from crowdcost.formats.columns import plain
from crowdcost.formats.faults import listed
from crowdcost.formats.options import Options
from crowdcost.formats.tables.delimited import delimited_table
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.records import loosely_parsed
from crowdcost.formats.tables.table import FrameTable, RawTable

_CLASS_COLUMNS = ("class", "label", "name", "category", "tag", "intent", "classes", "labels", "categories", "tags")
_DEFINITION_COLUMNS = ("definition", "description", "meaning", "definitions", "descriptions")
_BULLET = re.compile(r"^[-*\u2022] +")
_BEFORE_DEFINITION = re.compile(r":(?: +|$)|\t+")


def read_classes(path: Path) -> dict[str, str]:
    """Each class, in the file's order, with its definition or an empty text."""
    table = open_table(path, Options(header=False), delimited=_text_table, records=_json_table)
    frame = table.texts().select(pl.all().fill_null("").str.strip_chars())
    rows = [list(row) for row in frame.rows() if any(row)]
    if table.has_header:
        rows.insert(0, frame.columns)
    pairs = _pairs(rows, table.name) if rows else []
    if not pairs or not all(name for name, _ in pairs):
        raise InputError(f"{table.name} must have a class on each line, as in: spam: Anything sent in bulk.")
    if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise InputError(f"{table.name} lists {listed(twice)} more than once.")
    return dict(pairs)


def _pairs(rows: list[list[str]], file: str) -> list[tuple[str, str]]:
    header = [plain(cell) for cell in rows[0]]
    name = next((header.index(word) for word in _CLASS_COLUMNS if word in header), None)
    definition = next((header.index(word) for word in _DEFINITION_COLUMNS if word in header), None)
    # `name` may be a class too, so beside other columns it takes more than that to make a header.
    is_header = name is not None and (definition is not None or not any(" " in cell for cell in rows[0]))
    if is_header or definition == 1:
        return [(row[name or 0], "" if definition is None else row[definition]) for row in rows[1:]]
    if len(rows) == 1:  # They stand side by side.
        return [(cell, "") for cell in rows[0] if cell]
    if any(any(row[2:]) for row in rows):
        raise InputError(f"{file} has several columns. Call one class, and any that explains it definition.")
    return [(row[0], "".join(row[1:])) for row in rows]


def _text_table(source: Path | bytes, name: str, options: Options) -> RawTable:
    """Outside a CSV file, a comma is part of its line."""
    text = (source if isinstance(source, bytes) else source.read_bytes()).decode("utf-8-sig")
    lines = [_BULLET.sub("", line.strip()) for line in text.splitlines() if line.strip()]
    if name.lower().endswith((".csv", ".tsv")) or (len(lines) == 1 and ": " not in text):
        return delimited_table(source, name, options)
    parts = [[*_BEFORE_DEFINITION.split(line, maxsplit=1), ""][:2] for line in lines]
    if len({first for first, _ in parts}) < len(set(lines)):  # In `card: lost` and `card: late`, it is no definition.
        parts = [[line, ""] for line in lines]
    return _two_columns(parts, name)


def _json_table(text: str, name: str, options: Options) -> RawTable:
    values = loosely_parsed(text)
    if isinstance(values, dict) and all(isinstance(value, str | None) for value in values.values()):
        return _two_columns([[str(key), value] for key, value in values.items()], name)
    if isinstance(values, list) and all(isinstance(value, str | int | float) for value in values):
        return _two_columns([[str(value), ""] for value in values], name)
    raise InputError(f"{name} must be a list of the classes, or an object with each one's definition.")


def _two_columns(rows: list[list[str]], name: str) -> RawTable:
    data = pl.DataFrame(rows, schema={"class": pl.String, "definition": pl.String}, orient="row")
    return FrameTable(name=name, kind="lines", columns=data.columns, data=data)
