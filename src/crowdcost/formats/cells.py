"""A task's values as the text that people and models are shown."""

import json


def cell_text(value: object) -> str:
    """JSON can spell half a character, which no table or request can hold."""
    if not isinstance(value, str):
        value = "" if value is None else json.dumps(value, ensure_ascii=False, default=str)
    return value if value.isascii() else value.encode(errors="replace").decode()
