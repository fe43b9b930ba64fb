"""A model's keys in `job.toml`, checked."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from crowdcost.connectors import access
from crowdcost.connectors.connector import Setup
from crowdcost.connectors.llm.prices import DOLLARS, PRICE_KEYS, Tariff, tariff_in
from crowdcost.connectors.llm.providers import COMPATIBLE, PROVIDERS, Address
from crowdcost.core import checks
from crowdcost.core.errors import InputError

_IDENTITY = ("model", "prompt", "system", "image", "options")
_LIMITS = ("max_tokens", "image_tokens", "concurrency", "timeout", "retries")
_SWITCHES = ("structured", "logprobs", "confidence", "reason", "batch")
KEYS = (*_IDENTITY, "provider", "base_url", "api_key_env", *PRICE_KEYS, *_LIMITS, *_SWITCHES)
# The budget and the reading of answers rely on these parts of a request.
_OURS = ("model", "messages", "n", "stream", "max_tokens", "max_completion_tokens", "response_format", "logprobs")
_SLOWEST_WRITING = 20  # Tokens a second. By default, a long reply is given the time that it takes at this pace.
_DAY = 86_400  # Seconds.


@dataclass(frozen=True, kw_only=True)
class Keys:
    """Without a `max_tokens` or a `timeout` of the user's, those follow the length of the model's replies."""

    name: str
    model: str
    address: Address
    api_key_env: str
    prompt: str
    system: str
    image: str
    options: Mapping[str, Any]
    tariff: Tariff
    in_dollars: bool
    max_tokens: int | None
    image_tokens: int
    concurrency: int
    timeout: float | None
    usual_timeout: float
    retries: int
    structured: bool
    logprobs: bool
    confidence: bool
    reason: bool
    batch: bool

    @classmethod
    def of(cls, setup: Setup) -> "Keys":
        table = setup.keys
        provider = (
            PROVIDERS[checks.choice("provider", table["provider"], PROVIDERS)] if "provider" in table else COMPATIBLE
        )
        model, url = _text(table, "model"), _text(table, "base_url") or provider.url
        if missing := [key for key, value in {"model": model, "base_url": url}.items() if not value]:
            raise InputError(f"Fill in {', '.join(missing)}.")
        if setup.source.max_overlap > 1 or setup.source.can_block:
            raise InputError("A model is one judge, with one answer for a task. Leave out max_overlap and can_block.")
        if table.get("batch") and "price" in table:
            raise InputError("A batch is priced at half of input_price and output_price. Give those in place of price.")
        if table.get("batch") and not provider.takes_batches:
            raise InputError(f"{table['provider']} does not take OpenAI's batch files. Leave out batch.")
        address = Address.checked(url, provider)
        # A provider's key goes to another address only if the user names it.
        usual_variable = provider.key_variable if address.url == provider.url else ""
        return cls(
            name=setup.source.name,
            model=model,
            address=address,
            api_key_env=access.variable(table.get("api_key_env", usual_variable), "LLM_KEY"),
            prompt=_text(table, "prompt"),
            system=_text(table, "system"),
            image=_text(table, "image"),
            options=_options(table.get("options", {})),
            tariff=tariff_in(table, provider, address.url, setup.currency),
            in_dollars=setup.currency in DOLLARS,
            max_tokens=checks.count("max_tokens", table["max_tokens"], most=10**7) if "max_tokens" in table else None,
            image_tokens=checks.count("image_tokens", table.get("image_tokens", 2_000), most=10**7),
            concurrency=checks.count("concurrency", table.get("concurrency", provider.concurrency), most=256),
            timeout=min(checks.amount("timeout", table["timeout"], zero=False), _DAY) if "timeout" in table else None,
            usual_timeout=provider.timeout,
            retries=checks.count("retries", table.get("retries", 7), least=0, most=1_000),
            structured=checks.flag("structured", table.get("structured", True)),
            logprobs=checks.flag("logprobs", table.get("logprobs", provider.has_logprobs)),
            # The experts' answer is the reference, however sure they are.
            confidence=checks.flag("confidence", table.get("confidence", not setup.source.expert)),
            reason=checks.flag("reason", table.get("reason", False)),
            batch=checks.flag("batch", table.get("batch", False)),
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {key: value for key in _IDENTITY if (value := getattr(self, key))}

    def seconds_for(self, tokens: int = 0) -> float:
        """How long to wait for a reply of up to so many tokens."""
        return self.timeout or min(max(self.usual_timeout, tokens / _SLOWEST_WRITING), _DAY)


def _text(table: Mapping[str, Any], key: str) -> str:
    return checks.text(key, table.get(key, ""), empty=True)


def _options(table: object) -> dict[str, Any]:
    if not isinstance(table, dict):
        raise InputError("options needs a key of its own, as in options.temperature = 0.2.")
    if taken := [key for key in table if key in _OURS]:
        raise InputError(f"options.{taken[0]} cannot be set: crowdcost fills in that part of a request.")
    try:
        json.dumps(table, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("options can hold only text, finite numbers, true, false, lists and tables.") from None
    return table
