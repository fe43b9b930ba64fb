"""HTTP to a model's server. It sends no header but its own, follows no redirect, and never retries unseen."""

import os
from typing import TYPE_CHECKING, Any

from crowdcost.connectors import access
from crowdcost.connectors.http_replies import CONNECTING, asked_wait, no_reply, parse_json
from crowdcost.connectors.llm.endings import Failure, failure_of
from crowdcost.connectors.llm.keys import LlmConfig

if TYPE_CHECKING:
    import httpx2

# They say whom OpenAI bills, and are nobody else's business.
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}


class LlmClient:
    def __init__(self, config: LlmConfig) -> None:
        self._config, self._secret = config, ""
        self._http: httpx2.Client | None = None
        self._headers: dict[str, str] = {}

    def connect(self) -> None:
        """The key is looked up anew, as a notebook may have set it since."""
        import httpx2

        config = self._config
        self._secret = config.key_variable and access.secret(config.key_variable, repr(config.name))
        if self._http is None:
            limits = httpx2.Limits(max_connections=None, max_keepalive_connections=config.keys.concurrency)
            self._http = httpx2.Client(limits=limits)
        self._headers = self._credentials()

    def _credentials(self) -> dict[str, str]:
        address, secret = self._config.address, self._secret
        # Azure's dated interface takes a key in a header of its own, and only Microsoft Entra's tokens as a bearer's.
        if secret and address.api_version and not secret.startswith("eyJ"):
            return {"api-key": secret}
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        for header, variable in _OPENAI_HEADERS.items():
            if address.is_openai and os.environ.get(variable):
                headers[header] = access.secret(variable, repr(self._config.name))
        return headers

    def chat(self, body: dict[str, Any], seconds: float) -> bytes:
        return self._send("POST", f"{self._config.address.url}/chat/completions", seconds, {}, json=body)

    def embed(self, body: dict[str, Any]) -> bytes:
        return self._send("POST", f"{self._config.address.url}/embeddings", self._config.seconds_for(), {}, json=body)

    def get(self, path: str, **query: Any) -> bytes:
        """From the account's files and batches."""
        return self._send("GET", f"{self._config.address.account_url}/{path}", self._config.seconds_for(), query)

    def post(self, path: str, **content: Any) -> bytes:
        url = f"{self._config.address.account_url}/{path}"
        return self._send("POST", url, self._config.seconds_for(), {}, **content)

    def _send(self, method: str, url: str, seconds: float, query: dict[str, Any], **content: Any) -> bytes:
        import httpx2

        assert self._http is not None
        address, timeout = self._config.address, httpx2.Timeout(seconds, connect=min(seconds, CONNECTING))
        query = query | ({"api-version": address.api_version} if address.api_version else {})
        try:
            reply = self._http.request(method, url, params=query, headers=self._headers, timeout=timeout, **content)
        except httpx2.RequestError as error:
            why, may_have_arrived = no_reply(error, address.url, seconds, self.quoted)
            raise Failure("silent" if may_have_arrived else "unreachable", why) from None
        if reply.is_success:
            return reply.content
        raise self.failure(reply.status_code, parse_json(reply.content) or reply.text, asked_wait(reply.headers))

    def failure(self, status: int, body: object, wait: float = 0.0) -> Failure:
        return failure_of(status, body, wait, self._config, self.quoted)

    def quoted(self, text: str) -> str:
        return access.quoted(text, self._secret)

    def scrubbed(self, text: str) -> str:
        return access.scrubbed(text, self._secret)
