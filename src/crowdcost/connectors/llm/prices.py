"""What calls cost: by the user's prices, by a published list, or by the provider's own word."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from crowdcost.connectors.http_replies import json_part
from crowdcost.connectors.llm.providers import Provider
from crowdcost.core.phrases import money

DOLLARS = ("$", "USD", "US$")  # Price lists and providers' bills are in these.
_MILLION = 1e6
_TICKS_PER_DOLLAR = 1e10  # xAI's unit.


@dataclass(frozen=True)
class Tariff:
    """Money for each call, or for each token. Writing to the cache costs `cache_extra` on top of `input`."""

    call: float = 0.0
    input: float = 0.0
    output: float = 0.0
    cached: float = 0.0
    cache_extra: float = 0.0
    listed_as: str = ""  # The model's name in the price list, if the prices are from there.

    @property
    def is_metered(self) -> bool:
        return bool(self.input or self.output)

    @property
    def is_free(self) -> bool:
        return not self.is_metered and not self.call

    @property
    def input_per_million(self) -> float:
        return round(self.input * _MILLION, 6)

    def cost(self, read: float, written: float, cached: float = 0, cache_written: float = 0) -> float:
        reading = (read - cached) * self.input + cached * self.cached + cache_written * self.cache_extra
        return self.call + reading + written * self.output

    def described(self) -> str:
        """Of one from the price list."""
        read, written = (money(round(price * _MILLION, 6)) for price in (self.input, self.output))
        return f"{read} for a million tokens in and {written} out, as genai-prices lists {self.listed_as}"


@dataclass(frozen=True)
class TokenUsage:
    """The tokens of one call, and the `dollars` that it cost if the provider says so."""

    read: float = 0
    written: float = 0
    cached: float = 0
    cache_written: float = 0
    dollars: float | None = None
    is_unbilled: bool = False  # The request was turned away.

    @classmethod
    def of(cls, usage: object) -> "TokenUsage":
        def count(*path: str) -> float:
            return _amount(json_part(usage, *path)) or 0

        read = count("prompt_tokens")
        return cls(
            read=read,
            written=max(count("completion_tokens"), count("total_tokens") - read),  # Gemini's thoughts are only there.
            cached=count("prompt_tokens_details", "cached_tokens") or count("prompt_cache_hit_tokens"),
            cache_written=count("prompt_tokens_details", "cache_write_tokens"),
            dollars=_reported_dollars(usage),
        )

    def cost(self, tariff: Tariff, *, in_dollars: bool) -> float | None:
        """None if it cannot be told."""
        if self.is_unbilled:
            return 0.0
        if in_dollars and self.dollars is not None:
            return self.dollars
        if tariff.is_metered and not self.read:
            return None
        return tariff.cost(self.read, self.written, min(self.cached, self.read), min(self.cache_written, self.read))


def _reported_dollars(usage: object) -> float | None:
    if (ticks := _amount(json_part(usage, "cost_in_usd_ticks"))) is not None:
        return ticks / _TICKS_PER_DOLLAR
    cost = _amount(json_part(usage, "cost", "total_cost") or json_part(usage, "cost"))
    if cost is None or json_part(usage, "is_byok") is not True:
        return cost
    # With the user's own key for the model's maker, OpenRouter's cost is only its fee.
    upstream = _amount(json_part(usage, "cost_details", "upstream_inference_cost"))
    return None if upstream is None else cost + upstream


def _amount(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < 1e12 else None  # Anything more is garbage.


def listed_tariff(model: str, provider: Provider, url: str, *, writes: bool = True) -> Tariff | None:
    """Today's prices, from the list that is installed. Where they go by the hour, those of the dearest hour.

    Only a model that `writes` needs a price for its output.
    """
    import genai_prices

    seller: Any = {"provider_id": provider.price_list} if provider.price_list else {"provider_api_url": url}
    try:
        found = genai_prices.calc_price(genai_prices.Usage(), model, **seller).model
    except LookupError:
        return None
    now, tariffs = datetime.now(UTC), []
    for hour in range(24):
        prices = found.get_prices(now.replace(hour=hour))
        amounts = (prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok)
        # A price in tiers has a base, for prompts of up to some 200,000 tokens.
        bases = (one.base if isinstance(one, genai_prices.types.TieredPrices) else one for one in amounts)
        read, written, cached, stored = (None if one is None else float(one) for one in bases)
        if (read is None or (writes and written is None)) and not model.endswith(":free"):
            return None
        tariffs.append(tariff_per_million(read, written, cached, stored, listed_as=found.id))
    return max(tariffs, key=lambda tariff: tariff.input + tariff.output)


def tariff_per_million(
    read: float | None, written: float | None, cached: float | None, cache_written: float | None, listed_as: str = ""
) -> Tariff:
    """From the prices of a million tokens of each kind."""
    read = read or 0.0
    return Tariff(
        input=read / _MILLION,
        output=(written or 0) / _MILLION,
        cached=(read if cached is None else cached) / _MILLION,
        cache_extra=max((cache_written or 0) - read, 0) / _MILLION,
        listed_as=listed_as,
    )
