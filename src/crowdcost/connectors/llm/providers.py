"""The providers that can be named, and how a server is addressed. A new provider is a line in this table."""

import re
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

from crowdcost.connectors import access

EXAMPLE_URL = "https://llm.example.com/v1"
_AZURE_HOSTS = (".azure.com", ".azure.us", ".azure-api.net")
_API_VERSION = re.compile(r"\?api-version=([\w.-]+)$")


@dataclass(frozen=True, kw_only=True)
class Provider:
    """Only what a first call cannot find out, or would find out too late."""

    url: str = ""
    url_variable: str = ""  # Where its own tools look for the address.
    key_variable: str = ""
    price_list: str = ""  # Its name in genai-prices.
    is_free: bool = False
    has_logprobs: bool = True
    takes_batches: bool = False  # In OpenAI's form.
    concurrency: int = 8
    timeout: float = 120  # Seconds.


COMPATIBLE = Provider(takes_batches=True)
PROVIDERS = {
    "openai": Provider(
        url="https://api.openai.com/v1", key_variable="OPENAI_API_KEY", price_list="openai", takes_batches=True
    ),
    "anthropic": Provider(
        url="https://api.anthropic.com/v1", key_variable="ANTHROPIC_API_KEY", price_list="anthropic", has_logprobs=False
    ),
    "gemini": Provider(
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        price_list="google",
    ),
    "azure": Provider(
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variable="AZURE_OPENAI_API_KEY",
        price_list="azure",
        takes_batches=True,
    ),
    "openrouter": Provider(
        url="https://openrouter.ai/api/v1", key_variable="OPENROUTER_API_KEY", price_list="openrouter"
    ),
    "deepseek": Provider(url="https://api.deepseek.com", key_variable="DEEPSEEK_API_KEY", price_list="deepseek"),
    # It works on one call at a time, perhaps on a laptop, and further ones only queue.
    "ollama": Provider(
        url="http://localhost:11434/v1", url_variable="OLLAMA_HOST", is_free=True, concurrency=2, timeout=600
    ),
}


@dataclass(frozen=True)
class Address:
    """`url` comes before `/chat/completions`. Azure's dated interface also needs an `api_version`."""

    url: str
    api_version: str = ""
    is_azure: bool = False

    @classmethod
    def checked(cls, text: str, provider: Provider, name: str = "base_url") -> Self:
        dated = _API_VERSION.search(text := text.strip())
        url = access.address(text[: dated.start()] if dated else text, EXAMPLE_URL, name)
        url = url.removesuffix("/chat/completions")
        parts = urlsplit(url)
        is_azure = bool(dated) or provider is PROVIDERS["azure"] or str(parts.hostname).endswith(_AZURE_HOSTS)
        if is_azure and not parts.path:  # The portal shows only the resource's address.
            return cls(f"{url}/openai/v1", is_azure=True)
        if provider is PROVIDERS["ollama"] and not parts.path:
            return cls(f"{url}/v1")
        return cls(url, dated[1] if dated else "", is_azure)

    @property
    def account_url(self) -> str:
        """Where files and batches are, which belong to no one deployment."""
        return re.sub(r"/deployments/[^/]+$", "", self.url)

    @property
    def is_openai(self) -> bool:
        return self.url.startswith("https://") and urlsplit(self.url).hostname == "api.openai.com"
