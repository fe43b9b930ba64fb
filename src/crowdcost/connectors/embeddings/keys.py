"""An embeddings endpoint's keys, under `learn`, and the address and the price that follow from them."""

import json
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from crowdcost.connectors import access
from crowdcost.connectors.llm.keys import LlmConfig, LlmKeys, checked_options
from crowdcost.connectors.llm.model_names import NamedModel
from crowdcost.connectors.llm.prices import DOLLARS, listed_tariff
from crowdcost.connectors.llm.providers import COMPATIBLE, PROVIDERS, Address
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Keys, Price, Text, Whole, one_of

_HOW_TO_PRICE = "Fill in learn.input_price, per million tokens: 0 for a local model. In Python, learn is then a dict."


def _checked_options(options: dict[str, Any]) -> dict[str, Any]:
    return checked_options(options, ours=("model", "input", "encoding_format"))


def _checked_url(url: str) -> str:
    """It goes into the ledger, so one that holds a secret is refused at once."""
    Address.checked(url, COMPATIBLE)
    return re.sub(r"/embeddings/?(?=\?|$)", "", url.strip())


class EndpointKeys(Keys):
    """They mean what a model's keys of these names mean, and one that is left out has the same default."""

    model: Text = Field(description="The name of an embedding model.")
    provider: Annotated[str, one_of(PROVIDERS)] = ""
    "Who serves it, as for a source of the kind `llm`."
    base_url: Annotated[str, AfterValidator(_checked_url)] = ""
    "The server's address, up to `/embeddings`. By default it is the provider's."
    api_key_env: access.KeyVariable | None = None
    "The environment variable that holds the key."
    input_price: Price | None = None
    "Per million tokens. By default it comes from the price list."
    options: Annotated[dict[str, Any], AfterValidator(_checked_options)] = Field(default_factory=dict)
    "Further fields of each request, such as `options.dimensions = 256`."
    concurrency: Annotated[Whole, Field(ge=1, le=256)] | None = None
    "The most calls at a time."
    timeout: access.Timeout | None = None
    "The seconds to wait for a reply."
    retries: access.Retries | None = None
    "How often to try a call again after a fault that may pass."

    @classmethod
    def named(cls, text: str) -> Self:
        """From `PROVIDER:NAME` or `ADDRESS:NAME`."""
        keys = dict(NamedModel.of(text, currency="").keys)
        if "price" in keys:
            keys["input_price"] = keys.pop("price")
        return cls.checked(keys)

    def stated(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)

    @property
    def identity(self) -> str:
        """Vectors under the same one can be compared. Two servers may each have a model of one name."""
        url = self._address().url
        return " ".join([self.model, url, json.dumps(self.options, sort_keys=True)])

    def config(self, currency: str) -> LlmConfig:
        prices = {"input_price": self._price(currency), "output_price": 0}
        keys = LlmKeys.checked({"kind": "llm", **self.stated(), **prices})
        return LlmConfig.of(self.model, keys, currency, is_source=False)

    def _address(self) -> Address:
        provider = PROVIDERS.get(self.provider, COMPATIBLE)
        if not (url := self.base_url or provider.url):
            raise InputError(
                "Fill in learn.base_url." if self.provider else "Fill in learn.provider or learn.base_url."
            )
        return Address.checked(url, provider)

    def _price(self, currency: str) -> float:
        """Of a million tokens."""
        provider, address = PROVIDERS.get(self.provider, COMPATIBLE), self._address()
        if self.input_price is not None or provider.is_free:
            return self.input_price or 0.0
        if (tariff := listed_tariff(self.model, provider, address.url, writes=False)) is None:
            raise InputError(f"The price list has no model {self.model!r} at this provider. {_HOW_TO_PRICE}")
        if currency not in DOLLARS:
            raise InputError(f"Listed prices are in US dollars, and the job counts in {currency}. {_HOW_TO_PRICE}")
        return tariff.input_per_million
