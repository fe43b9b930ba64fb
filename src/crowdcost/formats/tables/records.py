"""JSON and JSON Lines: a list of objects, seen as a table with a column per key."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import Any

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import JSON_KEY, escaped_name, known_names
from crowdcost.formats.faults import DEEPEST_JSON, LONGEST_CELL, MOST_COLUMNS, MOST_LISTED, Faults, at
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.tables.table import FrameTable

_DECODER = json.JSONDecoder(parse_constant=lambda _: None)
_SPACE = re.compile(r"[\s\ufeff]*")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[\]{}])', re.DOTALL)
_PYTHON = re.compile(r"\s*[\[{]+\s*['\"]")
_ITEM = re.compile(r"'(?:[^'\\]|\\.)*+'|\"(?:[^\"\\]|\\.)*+\"|-?[0-9][0-9.]*+|True|False|None")
_ARRAY = re.compile(rf"\[ *(?:{_ITEM.pattern})(?:\s+(?:{_ITEM.pattern}))+ *\]")
_WRAPPERS = {"data", "records", "rows", "items", "examples", "results", "annotations", "labels", "votes", "ratings"}
_BATCH = 10_000
_MOST_GAPS = 100_000_000  # Cells for keys that a record lacks. They take memory that the file's size does not bound.


class _TooDeepError(ValueError):
    pass


@dataclass(eq=False, kw_only=True)
class RecordsTable(FrameTable):
    """Cells are text, with lists and objects spelled as JSON. `records` gives them as they were."""

    text: str

    def records(self) -> Iterator[dict[str, Any]]:
        return (record for _, record in _records(self.text, self.name))


def records_table(text: str, name: str, options: Options = DEFAULTS) -> RecordsTable:
    records = _records(text, name)
    first = list(islice(records, 2))
    is_one_object = len(first) == 1 and not text.lstrip().startswith("[") and not name.lower().endswith(".ndjson")
    if is_one_object and (spread := _spread(first[0][1], options)):
        return records_table(json.dumps(spread), name)
    records = chain(first, records)
    lines: list[int] = []
    frames, columns, cells = [], set[str](), 0
    while batch := list(islice(records, _BATCH)):
        lines += [line for line, _ in batch]
        keys = dict.fromkeys(key for _, record in batch for key in record)
        columns |= keys.keys()
        cells += sum(len(record) for _, record in batch)
        if len(columns) > MOST_COLUMNS or len(columns) * len(lines) - cells > _MOST_GAPS:
            raise InputError(f"{name} has {len(columns):,} different keys. Each record should have the same few.")
        frame = pl.DataFrame([text_column((record.get(key) for _, record in batch), escaped_name(key)) for key in keys])
        if any(column.str.len_chars().gt(LONGEST_CELL).any() for column in frame):
            raise InputError(f"{name} has a value longer than the limit of {LONGEST_CELL:,} characters.")
        frames.append(frame)
    data = pl.concat(frames, how="diagonal") if frames else pl.DataFrame()
    is_list = text.lstrip().startswith("[")
    # A list on a single line has no line numbers worth giving.
    by_line = len(set(lines[:2])) == len(lines[:2])
    return RecordsTable(
        name=name,
        kind="JSON" if is_list else "JSON Lines",
        columns=data.columns,
        data=data,
        unit="line" if by_line else "record",
        lines=lines if by_line else None,
        text=text,
    )


def _spread(whole: dict[str, Any], options: Options) -> list[dict[str, Any]] | None:
    """The records of a file that is one object, if it is keyed by ids, or holds columns as pandas writes them."""
    values = list(whole.values())
    paths = [name.partition(".")[0] for name in (options.task, options.worker, options.label) if name]
    if len(values) == 1 and whole.keys() <= _WRAPPERS.difference(paths):
        return values[0] if are_objects(values[0]) else _spread(values[0], options) if type(values[0]) is dict else None
    if (
        len(values) < 2
        or len({type(value) if isinstance(value, list | dict) else str for value in values if value}) > 1
    ):
        return None
    if known_names(whole, options):
        is_columns = all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values)
        return [{name: cells[row] for name, cells in whole.items()} for row in values[0]] if is_columns else None
    objects = [value for value in values[:100] if isinstance(value, dict)]
    has_fields = any(known_names(one, options) or any(map(are_objects, one.values())) for one in objects)
    return [{JSON_KEY: key, **((value or {}) if has_fields else {"label": value})} for key, value in whole.items()]


def are_objects(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def text_column(values: Iterable[object], name: str = "") -> pl.Series:
    """JSON values as a column of text."""
    cells = [value if value is None or isinstance(value, str) else _spelled(value) for value in values]
    try:
        return pl.Series(name, cells, pl.String)
    except (UnicodeError, TypeError):  # Half of a surrogate pair, as left by text that was cut inside an emoji.
        mended = [cell and cell.encode(errors="backslashreplace").decode() for cell in [name, *cells]]
        return pl.Series(mended[0], mended[1:], pl.String)


def as_objects(columns: dict[str, pl.Series], size: int) -> pl.Series:
    return pl.DataFrame(columns).to_struct().struct.json_encode() if columns else pl.repeat("{}", size, eager=True)


def parse_json(text: str) -> Any:
    """The JSON in a cell. Raises `ValueError` if it is not JSON, or is nested too deeply."""
    value, end = _value(text, _after_space(text, 0))
    if text[end:].strip():
        raise ValueError("Text follows the value.")
    return value


def parse_loosely(text: str) -> Any:
    """The same, or None. A model may break a line inside a text, and pandas writes lists as Python does."""
    with suppress(ValueError):
        return parse_json(text.replace("\n", " ").replace("\r", " ").replace("\t", " "))
    # NumPy writes no commas between items, and Python would join such texts into one.
    if _ARRAY.fullmatch(text := text.strip()):
        text = f"[{', '.join(_ITEM.findall(text))}]"
    elif not _PYTHON.match(text):
        return None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return parse_json(json.dumps(ast.literal_eval(text)))
    return None


def _spelled(value: object) -> str:
    return repr(value).removesuffix(".0") if type(value) in (int, float) else json.dumps(value)


def _records(text: str, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """The objects of a list, or objects one after another, each with its line."""
    position, line, counted = _after_space(text, 0), 1, 0
    in_list = text.startswith("[", position)
    position = _after_space(text, position + in_list)
    broken: dict[str, list[int]] = {}
    while position < len(text) and not (in_list and text[position] == "]"):
        line, counted = line + text.count("\n", counted, position), position
        try:
            record, position = _value(text, position)
            position = _after_space(text, position)
            if in_list and not text.startswith((",", "]"), position):
                raise json.JSONDecodeError("", text, position)
        except _TooDeepError:
            raise InputError(f"{name}, line {line}: JSON nested deeper than the limit of {DEEPEST_JSON}.") from None
        except ValueError as error:
            lines = broken.setdefault("not valid JSON. Was the file cut short, or edited?", [])
            lines.append(getattr(error, "lineno", line) if in_list else line)
            position = text.find("\n{", position) + 1
            if in_list or not position or len(lines) == MOST_LISTED:
                break
            continue
        position = _after_space(text, position + (in_list and text[position] == ","))
        if isinstance(record, dict):
            yield line, record
        else:
            broken.setdefault('expected an object, such as {"task": 1, "worker": 2, "label": 3}.', []).append(line)
    else:
        if in_list and text[position:].strip() != "]":
            broken["the list does not end where the file does. Was it cut short, or joined to another?"] = [line]
    faults = Faults()
    for cause, lines in broken.items():
        faults.add(f"{name}, {at('line', sorted(set(lines)))}: {cause}")
    faults.raise_any()


def _value(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise _TooDeepError from None
    if end - start > 2 * DEEPEST_JSON and text.count("[", start, end) + text.count("{", start, end) > DEEPEST_JSON:
        brackets = filter(None, _STRING_OR_BRACKET.findall(text, start, end))
        if max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0) > DEEPEST_JSON:
            raise _TooDeepError
    return value, end


def _after_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
