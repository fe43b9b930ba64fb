"""Read any HTTP server's reply: its JSON, its silence, and how long it asks to be left alone."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

CONNECTING = 10  # Seconds to wait for a connection.


class NoReply(NamedTuple):
    """If the request `may_have_arrived`, the server may also have acted on it."""

    why: str
    may_have_arrived: bool


def no_reply(error: Exception, url: str, timeout: float, quoted: Callable[[str], str]) -> NoReply:
    """`error` is an `httpx2.RequestError`."""
    import httpx2

    if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        return NoReply(f"{url} cannot be reached: {quoted(str(error))}", may_have_arrived=False)
    if isinstance(error, httpx2.TimeoutException):
        return NoReply(f"no reply came within the timeout of {timeout:g} s", may_have_arrived=True)
    return NoReply("the line was cut", may_have_arrived=True)


def asked_wait(headers: Mapping[str, str]) -> float:
    """In seconds, or 0. Azure's header in milliseconds is the more exact, where there are both."""
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(0.0, unit * float(headers[header]))
    return 0.0


def parse_json(text: str | bytes) -> Any:
    """None if it is no JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def json_part(value: Any, *path: str | int) -> Any:
    """Any part of a server's JSON may be missing or malformed. None where the path leads nowhere."""
    try:
        for key in path:
            value = None if isinstance(value, str) else value[key]
    except (LookupError, TypeError):
        return None
    return value
