"""A file that lists the classes, perhaps with a definition of each.

A few plain forms are read. Any other is refused, since a wrong class would be put to every worker.

They are lines of `class: definition`, perhaps with bullets and a header; a table of `class` and `definition`, or `name`
and `description`; and in JSON a list of names, an object of definitions, or a list of such rows.
"""

import re
from collections import Counter
from pathlib import Path

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import name_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.tables.delimited import all_rows
from crowdcost.formats.tables.files import TextFile
from crowdcost.formats.tables.opening import open_source
from crowdcost.formats.tables.records import are_objects, parse_loosely, records_table
from crowdcost.formats.tables.table import RawTable

_SURE_HEADERS = ("class", "classes", "classname", "label", "labels", "labelname", "categories", "tags")
_HEADERS_OR_CLASSES = ("name", "category", "tag", "intent", "topic", "sentiment")
_DEFINITION_HEADERS = ("definition", "description", "meaning", "explanation", "note")

_BULLET = re.compile(r"[-*\u2022]\s+")
_BEFORE_DEFINITION = re.compile(r":(?:\s+|$)|\uff1a|\t+")
# A heading, a list's number, Markdown's marks, or something else than `: ` that may stand before a definition.
_NO_PLAIN_NAME = re.compile(r"^#+\s|^\d+[.)]\s|^[*_`\"].*[*_`\"]$|^\W{3,}$|\s[-\u2013\u2014=|]\s|[:,][^\s\d]")
_ENDS_SENTENCE = (".", "!", "?")
_MOST_WORDS = 3  # Of a class with no definition, among others that have one.
_EXAMPLE = "Write a class on each line, with any definition after a colon, as in: spam: Anything sent in bulk."


def read_classes(path: Path) -> dict[str, str]:
    """Each class, in the file's order, with its definition or an empty text."""
    opened = open_source(path, Options(header=False))
    rows = [row for row in _rows(opened) if "".join(row).strip()]
    if any("".join(row[1:]).strip() for row in rows):
        pairs = _from_columns(rows, opened.name)
    else:
        pairs = _from_lines([row[0] for row in rows], opened.name)
    if not pairs or not all(name for name, _ in pairs):
        raise InputError(f"{opened.name} {'has a definition with no class' if pairs else 'has no classes'}. {_EXAMPLE}")
    if twice := [name for name, count in Counter(name for name, _ in pairs).items() if count > 1]:
        raise InputError(f"{opened.name} lists {listed(twice)} more than once. {_EXAMPLE}")
    return dict(pairs)


def _from_columns(rows: list[list[str]], file: str) -> list[tuple[str, str]]:
    most_cells = max(map(len, rows))
    rows = [[cell.strip() for cell in row] + [""] * (most_cells - len(row)) for row in _below_title(rows)]
    header, body = [name_key(cell) for cell in rows[0]], rows[1:]
    name = next((header.index(word) for word in (*_SURE_HEADERS, *_HEADERS_OR_CLASSES) if word in header), None)
    definition = next((at for at, word in enumerate(header) if word.removesuffix("s") in _DEFINITION_HEADERS), None)
    if not body and definition is None:  # The classes stand side by side.
        return [(cell, "") for cell in rows[0] if cell]
    if name is None and definition == 1:
        name = 0
    # A column of numbers defines nothing, but one of words might.
    with_words = {at for row in body for at, cell in enumerate(row) if cell and not cell.isdecimal()}
    if name is None or (definition is None and with_words - {name}):
        raise InputError(
            f"{file} has several columns, and starts with {listed(filter(None, rows[0]), 3)}. Give it a header that "
            "calls one class, and any that explains it definition."
        )
    width = max(at for at, cell in enumerate(rows[0]) if cell) + 1
    if too_long := [row[name] for row in body if any(row[width:])]:
        raise InputError(
            f"{file}: the row of {shown(too_long[0])} has more cells than the header. Put quotes around a text that "
            'holds a comma, as in: bad,"Regrets it, or warns others."'
        )
    return [(row[name], "" if definition is None else row[definition]) for row in body]


def _below_title(rows: list[list[str]]) -> list[list[str]]:
    """Rows of one cell are a title, if they stand above a header that names both columns."""
    for place, row in enumerate(rows):
        names = {name_key(cell).removesuffix("s") for cell in row if cell.strip()}
        if len(names) > 1:
            return rows[place:] if names.intersection(_DEFINITION_HEADERS) else rows
    return rows


def _from_lines(lines: list[str], file: str) -> list[tuple[str, str]]:
    first = name_key(lines[0]) if lines else ""
    if first in _HEADERS_OR_CLASSES:
        raise InputError(
            f"{file} starts with {shown(lines[0].strip())}. If that is a header, delete it. If it is a class, put a "
            "line with the word class above it."
        )
    if first in _SURE_HEADERS:
        lines = lines[1:]
    pairs = [_parted(line) for line in lines]
    has_definitions = any(definition for _, definition in pairs)
    for place, (line, (name, definition)) in enumerate(zip(lines, pairs, strict=True)):
        above = lines[place - 1] if place else ""
        is_indented = _indent(line) > _indent(lines[0]) + 1  # A single space is a slip.
        is_heading = not above and line.rstrip().endswith(":")
        may_be_prose = has_definitions and not definition and not _is_class_by_itself(line.strip(), above.strip())
        if is_indented or is_heading or may_be_prose:
            raise InputError(
                f"{file}: {shown(line.strip())} could be a class, a heading or part of a definition. {_EXAMPLE} Keep "
                "each on one line, with no indent. Below the first line, a class can end in a bare colon."
            )
        if _NO_PLAIN_NAME.search(name):
            raise InputError(
                f"{file}: {shown(name)} seems to be more than a class's name. {_EXAMPLE} If the name is just that, "
                "list the classes in a .json file."
            )
    return pairs


def _parted(line: str) -> tuple[str, str]:
    line = line.strip()
    if bullet := _BULLET.match(line):
        line = line[bullet.end() :]
    name, *definition = _BEFORE_DEFINITION.split(line, maxsplit=1)
    return name.strip(), "".join(definition).strip()


def _indent(line: str) -> int:
    line = line.expandtabs()
    return len(line) - len(line.lstrip())


def _is_class_by_itself(line: str, above: str) -> bool:
    """Rather than a title, or the rest of the definition above it."""
    if _BULLET.match(line) or line.endswith(":"):
        return True
    return above.endswith(_ENDS_SENTENCE) and len(line.split()) <= _MOST_WORDS and not line.endswith(_ENDS_SENTENCE)


def _rows(opened: RawTable | TextFile) -> list[list[str]]:
    """Every row, with any header."""
    if isinstance(opened, RawTable):
        rows = [[cell or "" for cell in row] for row in opened.texts().rows()]
        return [list(opened.columns), *rows] if opened.has_header else rows
    text = opened.whole()
    if opened.is_json:
        return _json_rows(text, opened.name)
    # Outside a CSV file, a comma is part of its line, unless that line is the only one.
    lines = [line for line in text.splitlines() if line.strip()]
    if opened.is_named_csv or (len(lines) == 1 and ":" not in text):
        return all_rows(opened)
    return [[line] for line in lines]


def _json_rows(text: str, name: str) -> list[list[str]]:
    values = parse_loosely(text)
    if are_objects(values):
        return _rows(records_table(text, name))
    if isinstance(values, dict) and all(isinstance(value, str | None) for value in values.values()):
        rows = [[str(key), value or ""] for key, value in values.items()]
    elif isinstance(values, list) and all(isinstance(value, str | int | float) for value in values):
        rows = [[str(value), ""] for value in values]
    else:
        raise InputError(
            f'{name} must be a list of the classes, as in ["bad", "good"], or an object with each one\'s definition.'
        )
    return [["class", "definition"], *rows]
