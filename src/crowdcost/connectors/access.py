"""A server's address and key. The key lives in the environment, and no message repeats it."""

import os
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from crowdcost.core.errors import InputError
from crowdcost.core.keys import Whole

LONGEST_TIMEOUT = 86_400  # Seconds: a day. A far longer one overflows a socket's timer.
_LONGEST_MESSAGE = 300  # Characters.


def address(url: str, example: str, name: str = "base_url") -> str:
    """No message repeats a faulty one, which may hold a secret."""
    try:
        parts = urlsplit(url := url.strip())
        is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_address = False
    if not is_address or re.search(r"[\x00-\x20\x7f]", url):
        raise InputError(f'{name} must be an address such as "{example}".')
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(f"{name} cannot hold a password or a query. The key goes in an environment variable.")
    return url.rstrip("/")


def _checked_variable(name: str) -> str:
    """Keys are long and in mixed case, and may have been pasted here."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{0,23}|", name):
        raise InputError('api_key_env must be the name of an environment variable, such as "MY_KEY", and not the key.')
    return name


# Keys that every source behind a server has.
KeyVariable = Annotated[str, AfterValidator(_checked_variable)]
Timeout = Annotated[float, Field(gt=0), AfterValidator(lambda seconds: min(seconds, LONGEST_TIMEOUT))]
Retries = Annotated[Whole, Field(ge=0, le=1_000)]


def secret(name: str, owner: str) -> str:
    """The key in the environment variable of this name."""
    if not re.fullmatch(r"[!-~]+", key := os.environ.get(name, "").strip()):
        fault = "holds characters that no key has" if key else "is not set"
        raise InputError(f"The environment variable {name}, for the key of {owner}, {fault}.")
    return key


def scrubbed(text: str, *keys: str) -> str:
    """A server's words. It may repeat a key that it was sent."""
    for key in filter(None, keys):
        text = text.replace(key, "[key]")
    return text


def quoted(text: str, *keys: str) -> str:
    text = " ".join(scrubbed(text, *keys).split())
    return repr(text if len(text) <= _LONGEST_MESSAGE else f"{text[:_LONGEST_MESSAGE]}...")
