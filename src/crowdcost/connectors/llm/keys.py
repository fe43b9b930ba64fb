"""A model's keys in `job.toml`, and what follows from them for its job."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from crowdcost.connectors import access
from crowdcost.connectors.connector import ImageColumn, SourceKeys
from crowdcost.connectors.llm.prices import DOLLARS, Tariff, listed_tariff, tariff_per_million
from crowdcost.connectors.llm.providers import COMPATIBLE, PROVIDERS, Address, Provider
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Price, Text, Whole, one_of

IN_PILOT = "pilot"  # A reason is several times as long as a label, and the review shows only those of the pilot.
_IDENTITY = {"model", "prompt", "system", "image", "options"}  # With another of these, it is another source.
_TOKEN_PRICES = {"input_price", "output_price", "cached_price", "cache_write_price"}
# The budget and the reading of answers rely on these parts of a request.
_OURS = ("model", "messages", "n", "stream", "max_tokens", "max_completion_tokens", "response_format", "logprobs")
_SLOWEST_WRITING = 20  # Tokens a second. By default, a long reply is given the time that it takes at this pace.
_HOW_TO_PRICE = (
    "Fill in either input_price and output_price, per million tokens, or price, per call: 0 for a local model."
)
_Tokens = Annotated[Whole, Field(ge=1, le=10_000_000)]


def checked_options(options: dict[str, Any], *, ours: Collection[str] = _OURS) -> dict[str, Any]:
    if taken := [key for key in options if key in ours]:
        raise InputError(f"options.{taken[0]} cannot be set: crowdcost fills in that part of a request.")
    try:
        json.dumps(options, allow_nan=False)
    except (TypeError, ValueError):
        raise InputError("options can hold only text, finite numbers, true, false, lists and tables.") from None
    return options


def _checked_reason(reason: object) -> object:
    if not isinstance(reason, bool) and reason != IN_PILOT:
        raise InputError(f'reason must be true, false or "{IN_PILOT}".')
    return reason


def _provider_in(keys: Mapping[str, Any]) -> Provider:
    return PROVIDERS.get(keys.get("provider", ""), COMPATIBLE)


class LlmKeys(SourceKeys):
    """A `default_factory` gets the keys that are declared before its own."""

    model: Text = Field(description="The model's name.")
    provider: Annotated[str, one_of(PROVIDERS)] = ""
    """One of `openai`, `anthropic`, `gemini`, `azure`, `openrouter`, `deepseek` and `ollama`. It sets the defaults of
    the address, the key's variable and the prices."""
    base_url: str = Field(default="", examples=["https://NAME.openai.azure.com"])
    """The server's address, up to `/chat/completions`. By default it is the provider's. The only query that it can have
    is Azure's `api-version`."""
    api_key_env: access.KeyVariable | None = None
    """The environment variable that holds the key. By default, the provider's usual one is used at the provider's own
    address, and no key is sent to any other."""

    prompt: str = Field(
        default="",
        description="What it is asked. By default, it gets what people see.",
        examples=["Label this: {text}"],
    )
    "A column's name in braces, such as `{text}`, stands for the task's value."
    system: str = ""
    "Text for the start of the system message."
    image: ImageColumn = ""
    options: Annotated[dict[str, Any], AfterValidator(checked_options)] = Field(default_factory=dict)
    """Further fields of each request, such as `options.reasoning_effort = "low"`. Unless you set it here, `temperature`
    is 0."""

    price: Price = 0.0  # It counts only if it is stated.
    "What one call costs, in place of prices per token."
    time_price: Price = 0.0
    "As for any source, but a model has the default of 0.10 only while all the job's other sources are free too."
    input_price: Price | None = Field(default=None, description="Per million input tokens.", examples=[0.15])
    "Give it together with `output_price`. By default, both come from the price list."
    output_price: Price | None = Field(default=None, examples=[0.6])
    "Per million output tokens."
    cached_price: Price | None = None
    """Per million input tokens that the server reads from its cache. If you state prices, it is `input_price` by
    default."""
    cache_write_price: Price | None = None
    "The same for input tokens that the server writes to its cache."

    max_tokens: _Tokens | None = None
    "The longest reply, reasoning included. By default, the model gets as much as it needs, up to 32,000."
    image_tokens: _Tokens = 2_000
    "The most tokens that the provider counts for one of your pictures."
    concurrency: Whole = Field(default_factory=lambda keys: _provider_in(keys).concurrency, ge=1, le=256)
    "The most calls at a time, up to 256. By default it is 8, or 2 for Ollama."
    timeout: access.Timeout | None = None
    """The seconds to wait for a reply. By default it is 120, or 600 for Ollama. A reply that may be long gets a second
    for each 20 tokens, if that is more."""
    retries: access.Retries = 7
    "How often to try a call again after a fault that may pass."

    structured: bool = True
    "Ask for a reply in JSON that follows a schema."
    logprobs: bool = Field(default_factory=lambda keys: _provider_in(keys).has_logprobs)
    "Ask for log-probabilities, which show how sure the model is. It is on by default, except for Anthropic."
    confidence: bool = Field(default_factory=lambda keys: not keys.get("expert"))
    """Where there are no log-probabilities, ask the model to state its confidence. It is on by default, except for the
    expert, whose answer is the reference however sure it is."""
    reason: Annotated[bool | str, BeforeValidator(_checked_reason)] = Field(
        default=False,
        description=f'Ask why, and keep that with each answer. Or only in the "{IN_PILOT}".',
        examples=[True],
    )
    """It is `true`, `false` or `"pilot"`."""
    batch: bool = False
    "Send the calls as batch files, at half of the token prices."

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.max_overlap > 1 or self.can_block:
            raise InputError("A model is one judge, with one answer for a task. Leave out max_overlap and can_block.")
        if self.batch and "price" in self.model_fields_set:
            raise InputError("A batch is priced at half of input_price and output_price. Give those in place of price.")
        if self.batch and not _provider_in(dict(self)).takes_batches:
            raise InputError(f"{self.provider} does not take OpenAI's batch files. Leave out batch.")
        return self


@dataclass(frozen=True, kw_only=True)
class LlmConfig:
    """The source's `name` and `keys`, with the address, the key's variable and the prices that those lead to."""

    name: str
    keys: LlmKeys
    provider: Provider
    address: Address
    key_variable: str
    tariff: Tariff
    in_dollars: bool
    is_source: bool  # And not a model that embeds.

    @classmethod
    def of(cls, name: str, keys: LlmKeys, currency: str, *, is_source: bool = True) -> Self:
        provider = _provider_in(dict(keys))
        if not (url := keys.base_url or provider.url):
            raise InputError("Fill in base_url." if keys.provider else "Fill in provider or base_url.")
        address = Address.checked(url, provider)
        # A provider's key goes to another address only if the user names it.
        usual_variable = provider.key_variable if address.url == provider.url else ""
        return cls(
            name=name,
            keys=keys,
            provider=provider,
            address=address,
            key_variable=usual_variable if keys.api_key_env is None else keys.api_key_env,
            tariff=_stated_tariff(keys) or _providers_tariff(keys.model, provider, address, currency),
            in_dollars=currency in DOLLARS,
            is_source=is_source,
        )

    @property
    def identity(self) -> dict[str, Any]:
        return {key: value for key, value in self.keys if key in _IDENTITY and value}

    def seconds_for(self, tokens: int = 0) -> float:
        """How long to wait for a reply of up to so many tokens."""
        return self.keys.timeout or min(max(self.provider.timeout, tokens / _SLOWEST_WRITING), access.LONGEST_TIMEOUT)


def _stated_tariff(keys: LlmKeys) -> Tariff | None:
    """None if the keys have no price at all."""
    is_per_call = "price" in keys.model_fields_set
    if not keys.model_fields_set & _TOKEN_PRICES:
        return Tariff(call=keys.price) if is_per_call else None
    if is_per_call:
        raise InputError("It has prices for tokens, and also price, which is for a whole call. Delete one kind.")
    if keys.input_price is None or keys.output_price is None:
        raise InputError(_HOW_TO_PRICE)
    if (keys.cached_price or 0) > keys.input_price:
        raise InputError("cached_price cannot be above input_price.")
    return tariff_per_million(keys.input_price, keys.output_price, keys.cached_price, keys.cache_write_price)


def _providers_tariff(model: str, provider: Provider, address: Address, currency: str) -> Tariff:
    if provider.is_free:
        return Tariff()
    if (tariff := listed_tariff(model, provider, address.url)) is None:
        raise InputError(f"The price list has no model {model!r} at this provider. {_HOW_TO_PRICE}")
    if currency not in DOLLARS:
        raise InputError(f"Listed prices are in US dollars, and the job counts in {currency}. {_HOW_TO_PRICE}")
    return tariff
