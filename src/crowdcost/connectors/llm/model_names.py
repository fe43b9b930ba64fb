"""From `PROVIDER:NAME` or `ADDRESS:NAME` on a command line to a model's table in `job.toml`."""

import os
import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from crowdcost.connectors.llm.prices import DOLLARS, listed_tariff
from crowdcost.connectors.llm.providers import COMPATIBLE, PROVIDERS, Address, Provider
from crowdcost.core.errors import InputError
from crowdcost.core.sources import name_for_files

# A model's name may hold colons, as in llama3.2:1b, so the address ends at the first one after its host and port.
# An address with a password does not match, since the password would pass for part of the name.
_AT_ADDRESS = re.compile(r"(https?://(?![^/]*@)(?:\[[^\]]+\]|[^/:]+)(?::\d+(?=[/:]|$))?+(?:/[^:]*)?):(.+)")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_OLLAMA_PORT = 11434


@dataclass(frozen=True)
class NamedModel:
    """`keys` are for its table. `prices` says in words what it costs, and is empty if the user must fill that in."""

    model: str
    keys: dict[str, object]
    prices: str
    needs_address: bool = False

    @classmethod
    def of(cls, text: str, currency: str) -> Self:
        if "," in text:
            raise InputError("A model's name has no comma. To name several, repeat --model.")
        if at_address := _AT_ADDRESS.fullmatch(text := text.strip()):
            return cls._at(at_address[1], at_address[2], currency)
        name, _, model = text.partition(":")
        if name.lower() not in PROVIDERS or not model:
            # It is not repeated, as an address may hold a secret.
            raise InputError(
                f"Name a model as PROVIDER:NAME, such as openai:gpt-5-mini. The providers are {', '.join(PROVIDERS)}. "
                "For any other server, give its address in the provider's place: http://localhost:8080/v1:NAME."
            )
        provider = PROVIDERS[name := name.lower()]
        keys: dict[str, object] = {"provider": name, "model": model}
        if url := _address_in_environment(provider):
            keys["base_url"] = url
        if provider.key_variable:
            keys["api_key_env"] = provider.key_variable
        prices = "nothing" if provider.is_free else _listed(model, provider, "", currency)
        return cls(model, keys, prices, needs_address=not (url or provider.url))

    @classmethod
    def _at(cls, url: str, model: str, currency: str) -> Self:
        address = Address.checked(url, COMPATIBLE, "A model's address")
        keys: dict[str, object] = {"model": model, "base_url": url}
        if (host := str(urlsplit(url).hostname)) in _THIS_MACHINE:
            return cls(model, keys | {"price": 0}, "nothing, as it runs on this machine")
        # After the whole host, so that no server is sent the key of another.
        keys["api_key_env"] = f"LLM_KEY_{re.sub(r'[^A-Z0-9]', '_', host.upper())}"
        return cls(model, keys, _listed(model, COMPATIBLE, address.url, currency))

    def why_no_prices(self, currency: str) -> str:
        if currency not in DOLLARS:
            return f"The price list is in dollars, so it is not used for {self.model}."
        return f"The price list does not know the name {self.model}. Check its spelling."

    def source_name(self, taken: list[str]) -> str:
        return name_for_files(self.model.rpartition("/")[2], taken)


def _listed(model: str, provider: Provider, url: str, currency: str) -> str:
    tariff = listed_tariff(model, provider, url) if currency in DOLLARS else None
    return tariff.described() if tariff else ""


def _address_in_environment(provider: Provider) -> str:
    if not (url := os.environ.get(provider.url_variable, "").strip()):
        return ""
    if provider is PROVIDERS["ollama"] and "://" not in url:  # It takes a bare host, with or without a port.
        url = f"http://{url}" if re.search(r":\d+$", url) else f"http://{url}:{_OLLAMA_PORT}"
    Address.checked(url, provider, provider.url_variable)
    return url
