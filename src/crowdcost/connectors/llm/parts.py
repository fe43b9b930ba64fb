"""Look into JSON from a server, any part of which may be missing or malformed."""

import json
from typing import Any


def parsed(text: str | bytes) -> Any:
    """None if it is no JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def part(value: Any, *path: str | int) -> Any:
    """None where the path leads nowhere."""
    try:
        for key in path:
            value = None if isinstance(value, str) else value[key]
    except (LookupError, TypeError):
        return None
    return value
