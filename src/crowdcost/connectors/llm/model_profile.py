"""What calls have shown about a model: the form of request that it takes, and how long its replies are."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.keys import LlmConfig

# Enough for most thoughts, and then more than the 25,000 that OpenAI advises.
_LIMIT_FOR_THOUGHT, LARGEST_TOKEN_LIMIT = 4_000, 32_000
_HEADROOM = 4  # Times the longest reply so far. The lengths of thoughts vary widely.
_DIGEST_DIGITS = 8  # Hexadecimal ones.


@dataclass
class ModelProfile:
    """Of one model at one address. The ledger keeps it, so that it is paid for once."""

    about: str  # A digest of the model, its options and its address.
    left_out: tuple[str, ...] = ()  # Parts of a request that the server rejects, or ignores.
    longest: int = 0  # Tokens of a reply that finished.
    batch_tokens: int | None = None  # The most, by our estimate, that the provider's queue takes in one batch.

    @classmethod
    def none_yet(cls, config: LlmConfig) -> Self:
        subject = json.dumps([config.keys.model, config.keys.options, config.address.url], sort_keys=True)
        return cls(hashlib.sha256(subject.encode()).hexdigest()[:_DIGEST_DIGITS])

    def recall(self, stored: Mapping[str, Any]) -> None:
        if stored.get("about") == self.about:
            self.left_out = tuple(stored.get("left_out", ()))
            self.longest, self.batch_tokens = stored.get("longest", 0), stored.get("batch_tokens")

    def to_dict(self) -> dict[str, Any]:
        return {name: list(value) if name == "left_out" else value for name, value in asdict(self).items() if value}


class TokenLimits:
    """How many tokens a reply may take. A low limit keeps a call's worst cost low, but a model that thinks needs many.

    `least` is ample for a reply with no thought. The user's own `max_tokens` is never passed.
    """

    def __init__(self, least: int, max_tokens: int | None, profile: ModelProfile) -> None:
        self._least, self._max_tokens, self._profile = min(least, max_tokens or least), max_tokens, profile
        self._taken: int | None = None  # By a server that has refused more.
        self._after_cut = 0  # It stands in for the longest reply until one has finished.

    def usual(self) -> int:
        longest = self._profile.longest
        token_limit = _HEADROOM * longest or self._after_cut
        token_limit = max(token_limit, _LIMIT_FOR_THOUGHT if longest > self._least else self._least)
        token_limit = self._max_tokens or min(token_limit, LARGEST_TOKEN_LIMIT)
        return min(token_limit, self._taken or token_limit)

    def tight(self) -> int:
        """Just enough for the longest reply so far."""
        return min(self._max_tokens or max(self._profile.longest or self._after_cut, self._least), self.usual())

    def more(self, token_limit: int) -> int:
        """After a reply was cut off."""
        if self._max_tokens:
            return self._max_tokens
        return _LIMIT_FOR_THOUGHT if 2 * token_limit <= _LIMIT_FOR_THOUGHT else LARGEST_TOKEN_LIMIT

    def less(self, token_limit: int) -> int:
        """After a request was too large, as that may be for its token limit alone."""
        return max(token_limit // 2, self._least)

    def note_taken(self, token_limit: int, asked: int) -> None:
        """The server has taken a request with this limit, perhaps after it refused the one that was `asked`."""
        if token_limit < asked or token_limit > (self._taken or token_limit):
            self._taken = token_limit

    def learn(self, completion: Completion) -> None:
        if completion.ending == "labelled":
            written = int(min(completion.usage.written, completion.token_limit))
            self._profile.longest = max(self._profile.longest, written, 1)
        elif completion.ending == "cut_off":
            self._after_cut = self.more(completion.token_limit)
