"""A list of chat messages as a transcript."""

from collections.abc import Callable
from typing import Any, TypeGuard

Message = dict[str, Any]
Spell = Callable[[object], str]

# OpenAI and Anthropic, ShareGPT, and Gemini.
_ROLE_AND_CONTENT = (("role", "content"), ("from", "value"), ("role", "parts"), ("role", "text"))
_TEXT_PARTS = (None, "text", "input_text", "output_text")


def is_chat(value: object) -> TypeGuard[list[Message]]:
    """Only some messages need content: one that calls a tool may have none."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return False
    return _keys_of(value) is not None


def transcript(messages: list[Message], spell: Spell) -> str:
    """Whatever else a message holds, such as its tool calls, follows its text in brackets, as `spell` writes it."""
    keys = _keys_of(messages)
    assert keys is not None
    role_key, content_key = keys
    turns = []
    for message in map(_without_nulls, messages):
        role, content = message.pop(role_key), message.pop(content_key, [])
        parts = content if isinstance(content, list) else [content]
        lines = [_part_text(part, spell) for part in parts]
        lines += [f"[{key}: {spell(value)}]" for key, value in message.items()]
        turns.append(f"{role}: " + "\n".join(filter(None, lines)))
    return "\n\n".join(turns)


def _keys_of(messages: list[Message]) -> tuple[str, str] | None:
    for role, content in _ROLE_AND_CONTENT:
        has_roles = all(isinstance(message.get(role), str) for message in messages)
        if has_roles and any(content in message for message in messages):
            return role, content
    return None


def _part_text(part: object, spell: Spell) -> str:
    if isinstance(part, dict) and part.keys() - {"type"} == {"text"} and part.get("type") in _TEXT_PARTS:
        return spell(part["text"])
    return spell(part)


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
