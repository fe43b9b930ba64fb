"""A provider's files and batches, in OpenAI's form. Azure differs in its addresses, and takes time over an upload."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from crowdcost.connectors.http_replies import json_part, parse_json
from crowdcost.connectors.llm.client import LlmClient
from crowdcost.connectors.llm.endings import Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.core.errors import InputError

FILE_POLL, _FILE_POLLS = 2.0, 150  # Seconds between looks at an upload, and how many.
_PAGE = 100  # Batches: the most that OpenAI lists at once.


@dataclass(frozen=True, kw_only=True)
class ProviderBatch:
    """`done` counts the calls that were answered, and `files` hold the answers and the errors."""

    id: str
    status: str
    input_file: object
    done: int
    files: list[str]
    errors: list[object]

    @property
    def has_ended(self) -> bool:
        return self.status in ("completed", "failed", "expired", "cancelled")


class BatchApi:
    def __init__(self, client: LlmClient, config: LlmConfig) -> None:
        self._client, self._config = client, config
        self.line_url = "/chat/completions" if config.address.api_version else "/v1/chat/completions"

    def upload(self, content: bytes) -> str:
        """Returns the file's id, once it can be used."""
        file = parse_json(
            self._client.post("files", data={"purpose": "batch"}, files={"file": ("crowdcost.jsonl", content)})
        )
        for _ in range(_FILE_POLLS):
            if json_part(file, "status") not in ("pending", "running"):
                return self._id(file)
            time.sleep(FILE_POLL)
            file = parse_json(self._client.get(f"files/{quote(self._id(file), safe='')}"))
        raise Failure("down", "the provider has not yet taken the file in")

    def create(self, file: str) -> ProviderBatch:
        endpoint = "/chat/completions" if self._config.address.is_azure else self.line_url
        body = {"input_file_id": file, "endpoint": endpoint, "completion_window": "24h"}
        return self._batch(parse_json(self._client.post("batches", json=body)))

    def retrieve(self, batch: str) -> ProviderBatch:
        return self._batch(parse_json(self._client.get(f"batches/{quote(batch, safe='')}")))

    def made_from(self, file: str) -> ProviderBatch | None:
        return next((batch for batch in self._all() if batch.input_file == file), None)

    def download(self, file: str) -> bytes:
        return self._client.get(f"files/{quote(file, safe='')}/content")

    def _all(self) -> Iterator[ProviderBatch]:
        after: dict[str, str] = {}
        while True:
            page = parse_json(self._client.get("batches", limit=_PAGE, **after))
            if not isinstance(rows := json_part(page, "data"), list):
                raise self._no_batches()
            yield from (batches := [self._batch(row) for row in rows])
            if not batches or json_part(page, "has_more") is False or after.get("after") == batches[-1].id:
                return
            after = {"after": batches[-1].id}

    def _batch(self, reply: Any) -> ProviderBatch:
        done, errors = json_part(reply, "request_counts", "completed"), json_part(reply, "errors", "data")
        return ProviderBatch(
            id=self._id(reply),
            status=str(json_part(reply, "status")).lower(),
            input_file=json_part(reply, "input_file_id"),
            done=done if isinstance(done, int) else 0,
            files=[str(file) for key in ("output_file_id", "error_file_id") if (file := json_part(reply, key))],
            errors=errors if isinstance(errors, list) else [],
        )

    def _id(self, reply: object) -> str:
        if not isinstance(found := json_part(reply, "id"), str):
            raise self._no_batches()
        return found

    def _no_batches(self) -> InputError:
        return InputError(f"{self._config.name}: the server's reply is no batch or file. Does it take batches?")
