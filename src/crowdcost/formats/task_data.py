"""What workers see of each task: kept from the input for another round, and spelled as text for people and models."""

import json
from collections.abc import Sequence
from typing import Any, TypeGuard

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.tables.records import as_objects, parse_loosely
from crowdcost.formats.tables.table import RawTable

_OPENS_JSON = r"^\s*[\[{]"

Message = dict[str, Any]

# OpenAI and Anthropic, ShareGPT, and Gemini.
_ROLE_AND_CONTENT = (("role", "content"), ("from", "value"), ("role", "parts"), ("role", "text"))
_TEXT_PARTS = (None, "text", "input_text", "output_text")


def task_data(labels: Labels, tasks: pl.Series) -> list[dict[str, Any]]:
    """The original data of each of these tasks; empty where the input had none."""
    wanted = as_text(tidy(tasks))
    found: dict[str, str] = {}
    for load in labels._origin.data:
        frame = load()
        ids = as_text(tidy(frame["task"]))
        chosen = ids.is_in(wanted.implode())
        found = dict(zip(ids.filter(chosen), frame["data"].filter(chosen), strict=True)) | found
    return [json.loads(found.get(task, "{}")) for task in wanted]


def table_data(table: RawTable, task: str, others: Sequence[str]) -> pl.DataFrame:
    """Those of the `others` that never vary within a task, and so belong to it rather than to a label."""
    frame = table.frame([task, *others])
    return data_per_task(frame[task], {name: frame[name] for name in others})


def data_per_task(tasks: pl.Series, columns: dict[str, pl.Series]) -> pl.DataFrame:
    columns = {name: column for name, column in columns.items() if column.dtype not in (pl.Object, pl.Binary)}
    frame = pl.DataFrame({"task": as_text(tidy(tasks)), **{str(i): c for i, c in enumerate(columns.values())}})
    frame = frame.drop_nulls("task")
    size = frame["task"].n_unique()
    steady = {name: str(i) for i, name in enumerate(columns) if frame.select("task", str(i)).n_unique() == size}
    first = frame.unique("task", maintain_order=True)
    data = as_objects({name: first[key] for name, key in steady.items()}, len(first))
    return pl.DataFrame({"task": first["task"], "data": data})


def stored_text(value: object) -> str:
    """Lists and objects become JSON. That can spell half a character, which no table or request can hold."""
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return value if value.isascii() else value.encode(errors="replace").decode()


def cell_text(value: object) -> str:
    """What people and models are shown. A chat is a transcript, also where a cell holds it as JSON."""
    if (chat := chat_in(value)) is not None:
        return "\n\n".join(f"{role}: {text}" for role, text in chat)
    return _readable_text(value)


def chat_in(value: object) -> list[tuple[str, str]] | None:
    """Its `turns`, if it is a chat."""
    nested = _nested_in(value) if isinstance(value, str) else value
    return turns(nested) if is_chat(nested) else None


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
    return parse_loosely(text) if text.lstrip().startswith(("[", "{")) else None


def is_chat(value: object) -> TypeGuard[list[Message]]:
    """Only some messages need content: one that calls a tool may have none."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    return _keys_of(value) is not None


def turns(messages: list[Message]) -> list[tuple[str, str]]:
    """Each one's role and text. Whatever else it holds, such as its tool calls, follows the text in brackets."""
    keys = _keys_of(messages)
    assert keys is not None
    role_key, content_key = keys
    found = []
    for message in map(_without_nulls, messages):
        role, content = message.pop(role_key), message.pop(content_key, [])
        parts = content if isinstance(content, list) else [content]
        lines = [_part_text(part) for part in parts]
        lines += [f"[{key}: {_readable_text(value)}]" for key, value in message.items()]
        found.append((stored_text(role), "\n".join(filter(None, lines))))
    return found


def _keys_of(messages: list[Message]) -> tuple[str, str] | None:
    for role, content in _ROLE_AND_CONTENT:
        has_roles = all(isinstance(message.get(role), str) for message in messages)
        if has_roles and any(content in message for message in messages):
            return role, content
    return None


def _part_text(part: object) -> str:
    if isinstance(part, dict) and part.keys() - {"type"} == {"text"} and part.get("type") in _TEXT_PARTS:
        return _readable_text(part["text"])
    return _readable_text(part)


def _without_nulls(value: Any) -> Any:
    """Parquet gives every message the fields of all the others, as nulls."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if isinstance(value, dict):
        # What a tool was called with is the model's own output, in which a null means something.
        return {
            key: item if key in ("arguments", "input") else _without_nulls(item)
            for key, item in value.items()
            if item is not None
        }
    return value
