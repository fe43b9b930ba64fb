"""Label Studio's HTTP interface: its tokens, retries, and what a failure means."""

import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crowdcost.connectors import access
from crowdcost.connectors.connector import Paused
from crowdcost.connectors.http_replies import CONNECTING, asked_wait, no_reply
from crowdcost.core.errors import InputError

if TYPE_CHECKING:
    import httpx2

KEY_VARIABLE = "LABEL_STUDIO_API_KEY"  # As in its own client.
TIMEOUT, RETRIES = 60.0, 4
FIRST_WAIT, _LONGEST_WAIT = 0.5, 120  # Seconds.
_PASSES = 3  # For one request. A long wait for a busy server can outlast even a fresh one.


class Missing(InputError):
    """The server has no such thing."""


class StudioClient:
    """`name` is what messages call it. `now` is the server's own time at its last reply, if it gave one."""

    def __init__(
        self, url: str, name: str, variable: str = KEY_VARIABLE, timeout: float = TIMEOUT, retries: int = RETRIES
    ) -> None:
        self.url, self.name, self._variable, self._timeout, self._retries = url, name, variable, timeout, retries
        self.now: datetime | None = None
        self._key, self._pass, self._is_stale = "", "", True

    def call(self, method: str, path: str, body: object = None, **query: Any) -> dict[str, Any]:
        """A POST makes something each time, so it is repeated only if the server has surely not acted on it."""
        if (key := access.secret(self._variable, self.name)) != self._key:
            self._key, self._is_stale = key, True
        is_personal = key.count(".") == 2  # It buys a pass of a few minutes. A legacy token is used as it is.
        for _ in range(_PASSES if is_personal else 1):
            if is_personal and self._is_stale:
                refreshed = self._send("POST", "token/refresh/", {"refresh": key}, {}, {}, may_repeat=True)
                self._pass, self._is_stale = str(self._read(refreshed).get("access", "")), False
            header = {"Authorization": f"Bearer {self._pass}".strip() if is_personal else f"Token {key}"}
            if (reply := self._send(method, path, body, query, header, may_repeat=method != "POST")).status_code != 401:
                break
            self._is_stale = True
        return self._read(reply)

    @cached_property
    def _http(self) -> "httpx2.Client":
        import httpx2

        timeout = httpx2.Timeout(self._timeout, connect=min(self._timeout, CONNECTING))
        return httpx2.Client(base_url=f"{self.url}/api/", timeout=timeout)

    def _send(
        self, method: str, path: str, body: object, query: Mapping[str, Any], header: dict[str, str], may_repeat: bool
    ) -> "httpx2.Response":
        import httpx2

        failures = 0
        while True:
            asked = 0.0
            self._http.cookies.clear()  # A session would stand in for a token that has been withdrawn.
            try:
                reply = self._http.request(method, path, json=body, params=query, headers=header)
            except httpx2.RequestError as error:
                why, is_in_doubt = no_reply(error, self.url, self._timeout, self._quoted)
            else:
                if reply.status_code < 500 and reply.status_code not in (408, 429):
                    return reply
                why, is_in_doubt = self._said(reply), reply.status_code != 429
                asked = asked_wait(reply.headers)
            if failures == self._retries or asked > _LONGEST_WAIT or (is_in_doubt and not may_repeat):
                raise Paused.after(f"Paused {self.name}: {why}", asked)
            time.sleep(max(asked, min(FIRST_WAIT * 2.0 ** min(failures, 20), _LONGEST_WAIT)))
            failures += 1

    def _read(self, reply: "httpx2.Response") -> dict[str, Any]:
        found = None
        with suppress(ValueError, RecursionError):
            found = reply.json()
        if reply.is_success and isinstance(found, dict):
            self.now = None
            with suppress(ValueError):
                self.now = parsedate_to_datetime(reply.headers.get("date", "")).replace(tzinfo=UTC)
            return found
        if reply.status_code in (401, 403):
            raise InputError(
                f"Label Studio refuses the key of {self.name}: {self._said(reply)}. Put a personal access token, from "
                f"its page Account & Settings, in {self._variable}."
            )
        if reply.is_redirect:
            target = self._quoted(reply.headers.get("location", "").partition("?")[0])
            raise InputError(f"{self.url} leads on to {target}. Give {self.name} the address of Label Studio itself.")
        if reply.status_code == 413:
            raise InputError(f"{self.url} takes no requests of this size, from {self.name}. Raise its proxy's limit.")
        if not isinstance(found, dict):
            raise InputError(f"{self.url} does not answer {self.name} as Label Studio would: {self._said(reply)}.")
        kind = Missing if reply.status_code == 404 else InputError
        raise kind(f"Label Studio rejected a request from {self.name}: {self._said(reply)}.")

    def _said(self, reply: "httpx2.Response") -> str:
        words: object = reply.text
        with suppress(ValueError, RecursionError, AttributeError):
            words = reply.json().get("validation_errors") or reply.json().get("detail") or words
        return f"it answered {reply.status_code}, {self._quoted(str(words))}"

    def _quoted(self, text: str) -> str:
        return access.quoted(text, self._key, self._pass)
