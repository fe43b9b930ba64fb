"""A task's values as text: as they are kept in a table, and as people and models are shown them."""

import json

import polars as pl

from crowdcost.formats.chats import is_chat, transcript
from crowdcost.formats.tables.records import loosely_parsed

_OPENS_JSON = r"^\s*[\[{]"


def stored_text(value: object) -> str:
    """Lists and objects become JSON. That can spell half a character, which no table or request can hold."""
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return value if value.isascii() else value.encode(errors="replace").decode()


def cell_text(value: object) -> str:
    """What people and models are shown. A chat is a transcript, also where a cell holds it as JSON."""
    nested = _nested_in(value) if isinstance(value, str) else value
    if is_chat(nested):
        return stored_text(transcript(nested, _readable_text))
    return _readable_text(value)


def shown_column(cells: pl.Series) -> pl.Series:
    """`cell_text` for a column of `stored_text`."""
    rows = cells.str.contains(_OPENS_JSON).arg_true()
    return cells.clone().scatter(rows, [cell_text(cell) for cell in cells.gather(rows)]) if len(rows) else cells


def _readable_text(value: object) -> str:
    return stored_text(_unescaped(value))


def _unescaped(value: object) -> object:
    """A text that is itself JSON, as a tool's arguments are, may spell its letters as escapes."""
    if isinstance(value, list):
        return [_unescaped(item) for item in value]
    if isinstance(value, dict):
        return {key: _unescaped(item) for key, item in value.items()}
    if isinstance(value, str) and "\\u" in value and (nested := _nested_in(value)):
        return _unescaped(nested)
    return value


def _nested_in(text: str) -> object:
    """The list or object that a text spells, or None."""
    return loosely_parsed(text) if text.lstrip().startswith(("[", "{")) else None
