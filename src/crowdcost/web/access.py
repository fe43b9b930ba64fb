"""Who may use the page. Links are secret, live only in memory, and end with the process."""

import re
import secrets
from collections.abc import Mapping, Sequence
from urllib.parse import urlsplit

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed

OWNER = "owner"  # The worker's name of whoever started the command. Only they see labels, or spend money.
_MOST_TEAMMATES = 30  # The server has 40 threads, and a tab that waits for a round holds one.
_NAME = re.compile(r"[^\W\d_][\w .@-]{0,59}(?<! )")  # A name of digits alone would be read as a number.
_TOKEN_BYTES = 24


class Links:
    def __init__(self, teammates: Sequence[str]) -> None:
        self.tokens = {name: secrets.token_urlsafe(_TOKEN_BYTES) for name in (OWNER, *checked_team(teammates))}
        # Other users of this machine can see the command that opens a browser, so its link works only once.
        self.opener: str | None = secrets.token_urlsafe(_TOKEN_BYTES)

    def member(self, token: str) -> str | None:
        return next((name for name, own in self.tokens.items() if _is_same(token, own)), None)

    def redeem(self, token: str) -> bool:
        if self.opener is None or not _is_same(token, self.opener):
            return False
        self.opener = None
        return True


def checked_team(names: Sequence[str]) -> Sequence[str]:
    if len(names) > _MOST_TEAMMATES:
        raise InputError(f"A team can have {_MOST_TEAMMATES} people beside you, not {len(names):,}.")
    if odd := [name for name in names if not _NAME.fullmatch(name)]:
        raise InputError(f"A teammate's name starts with a letter, and has up to 60 of those, unlike {listed(odd)}.")
    if len({name.casefold() for name in (OWNER, *names)}) <= len(names):
        raise InputError(f"Each teammate needs a name of their own, and {OWNER} is yours.")
    return names


def is_from_elsewhere(method: str, headers: Mapping[str, str]) -> bool:
    """Whether another site made the browser send this. A link that someone follows from there is fine."""
    if (origin := headers.get("origin")) is not None and urlsplit(origin).netloc != headers.get("host"):
        return True
    is_followed = method == "GET" and headers.get("sec-fetch-dest") == "document"
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_followed


def _is_same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
