"""What calls have taught about one model at one address. The ledger keeps it, so that it is paid for once."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from crowdcost.connectors.llm.keys import Keys

_DIGEST_DIGITS = 8  # Hexadecimal ones.


@dataclass
class Lessons:
    about: str  # A digest of the model, its options and its address.
    left_out: tuple[str, ...] = ()  # Parts of a request that the server rejects, or ignores.
    longest: int = 0  # Tokens of a reply that finished.
    batch_tokens: int | None = None  # The most, by our estimate, that the provider's queue takes in one batch.

    @classmethod
    def none_yet(cls, keys: Keys) -> Self:
        subject = json.dumps([keys.model, keys.options, keys.address.url], sort_keys=True)
        return cls(hashlib.sha256(subject.encode()).hexdigest()[:_DIGEST_DIGITS])

    def recall(self, stored: Mapping[str, Any]) -> None:
        if stored.get("about") == self.about:
            self.left_out = tuple(stored.get("left_out", ()))
            self.longest, self.batch_tokens = stored.get("longest", 0), stored.get("batch_tokens")

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if name == "left_out" else value for name, value in asdict(self).items() if value}
