"""One call to a model, in a form that its server takes, with a token limit high enough for the reply."""

import re
from dataclasses import dataclass, replace
from typing import Any

from crowdcost.connectors.http_replies import json_part, parse_json
from crowdcost.connectors.llm.client import LlmClient
from crowdcost.connectors.llm.completions import Completion, read_completion
from crowdcost.connectors.llm.endings import PASSING, Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.model_profile import ModelProfile, TokenLimits
from crowdcost.connectors.llm.prices import TokenUsage
from crowdcost.connectors.llm.prompts import Prompt, PromptBuilder, ReplyForm

# Parts of a request that not every server takes, and how a server names them when it refuses one. Where max_tokens is
# left out, max_completion_tokens stands in for it.
_EXTRAS = {
    "logprobs": re.compile(r"log_?prob", re.IGNORECASE),
    "response_format": re.compile(r"response_format|schema|structured|grammar|json output", re.IGNORECASE),
    "temperature": re.compile(r"temperature", re.IGNORECASE),
    "max_tokens": re.compile(r"use \W*max_completion_tokens", re.IGNORECASE),
}
_SMALLEST_WINDOW = 1_000  # Tokens. No server cuts a prompt to fewer.
_PADDING = " 1 2 3 4 5 6 7 8"
_UNBILLED = TokenUsage(is_unbilled=True)


@dataclass(frozen=True)
class Attempt:
    """A prompt, with a `token_limit` for the reply. After an unreadable one, it `reminds` the model."""

    prompt: Prompt
    token_limit: int
    reminds: bool = False


class Server:
    def __init__(self, config: LlmConfig, builder: PromptBuilder) -> None:
        self._config, self._builder, self.client = config, builder, LlmClient(config)
        self.profile = ModelProfile.none_yet(config)
        self.token_limits = TokenLimits(builder.least_token_limit, config.keys.max_tokens, self.profile)
        self.is_known = False  # It has answered, so the form of a request is settled.

    @property
    def asks_confidence(self) -> bool:
        return self._asks_confidence(self._extras())

    def leave_out(self, *extras: str) -> None:
        self.profile.left_out = tuple(sorted({*self.profile.left_out, *extras}))

    def extras_named(self, failure: Failure) -> list[str]:
        """Those that are sent, and that it complains of."""
        return [name for name in sorted(self._extras()) if _EXTRAS[name].search(failure.said)]

    def ask(self, attempt: Attempt) -> Completion:
        """A request that is refused costs nothing, so it is sent again in a plainer form, or with a lower limit."""
        extras, tried, asked_limit = self._extras(), set[frozenset[str]](), attempt.token_limit
        while True:
            tried.add(extras)
            try:
                reply = self._post(attempt, extras)
                break
            except Failure as failure:
                if forms := [form for form in self._plainer(extras, failure) if form not in tried]:
                    extras = forms[0]
                elif (
                    failure.ending == "too_large" and self.token_limits.less(attempt.token_limit) < attempt.token_limit
                ):
                    attempt = replace(attempt, token_limit=self.token_limits.less(attempt.token_limit))
                elif completion := as_completion(failure):
                    if completion.ending == "cut_off":  # The model has written, so the form was right.
                        self.leave_out(*self._extras() - extras)
                    return replace(completion, token_limit=attempt.token_limit)
                else:
                    raise
        if not self.is_known:
            self.leave_out(*self._extras() - extras)
            self.is_known = True
        self.token_limits.note_taken(attempt.token_limit, asked_limit)
        completion = replace(read_completion(reply, self._builder.asked), token_limit=attempt.token_limit)
        if self._lost_part(attempt, reply, completion.usage):
            why = (
                f"the server cut the task to {completion.usage.read:,.0f} tokens. Give the model a longer context, in "
                "Ollama with OLLAMA_CONTEXT_LENGTH"
            )
            return Completion("too_large", why, completion.usage, token_limit=attempt.token_limit)
        return completion

    def body(self, attempt: Attempt, extras: frozenset[str] | None = None) -> dict[str, Any]:
        config, extras = self._config, self._extras() if extras is None else extras
        form = ReplyForm(
            has_schema="response_format" in extras,
            asks_confidence=self._asks_confidence(extras),
            asks_reason=attempt.prompt.asks_reason,
            reminds=attempt.reminds,
        )
        schema = {"name": "answer", "strict": True, "schema": self._builder.schema(form)}
        values = {
            "logprobs": True,
            "response_format": {"type": "json_schema", "json_schema": schema},
            "temperature": 0,
            "max_tokens": attempt.token_limit,
        }
        return {
            "model": config.keys.model,
            "messages": self._builder.messages(attempt.prompt, form),
            **{name: value for name, value in values.items() if name in extras},
            **({} if "max_tokens" in extras else {"max_completion_tokens": attempt.token_limit}),
            **config.keys.options,
        }

    def _extras(self) -> frozenset[str]:
        config = self._config
        unwanted = [
            name
            for name, is_on in (("logprobs", config.keys.logprobs), ("response_format", config.keys.structured))
            if not is_on
        ]
        return frozenset(_EXTRAS) - {*unwanted, *config.keys.options, *self.profile.left_out}

    def _asks_confidence(self, extras: frozenset[str]) -> bool:
        return self._config.keys.confidence and "logprobs" not in extras

    def _plainer(self, extras: frozenset[str], failure: Failure) -> list[frozenset[str]]:
        """Forms to try next: without what the server names, or else without what servers most often lack."""
        if self.is_known or failure.ending not in ("rejected", "down", "too_large"):
            return []
        named = [extras - {name} for name in self.extras_named(failure) if name in extras]
        if failure.ending != "rejected" or self.profile.longest:  # A form that has given a label is not guessed at.
            return named
        usual = self._extras()
        return [*named, usual - {"logprobs"}, usual - {"response_format"}, extras - {"logprobs", "response_format"}]

    def _post(self, attempt: Attempt, extras: frozenset[str]) -> object:
        content = self.client.chat(self.body(attempt, extras), self._config.seconds_for(attempt.token_limit))
        reply = parse_json(content)
        choices, error = json_part(reply, "choices"), json_part(reply, "error")
        if error and not choices:  # Gateways pass a model's error on under a status of 200.
            status = json_part(error, "code")
            raise self.client.failure(status if isinstance(status, int) else 500, reply)
        if isinstance(choices, list):
            return reply
        if not self.is_known:
            said = self.client.quoted(content.decode(errors="replace"))
            raise Failure("setup", f"Its reply is no chat completion: {said}. Check base_url.")
        raise Failure("silent", "its reply was no chat completion")

    def _lost_part(self, attempt: Attempt, reply: object, usage: TokenUsage) -> bool:
        """Whether the server dropped some of the task to fit its window, as Ollama does without a word."""
        prompt = attempt.prompt
        if not _SMALLEST_WINDOW <= usage.read < prompt.size:
            return False
        if usage.read + usage.cached < len(prompt.text.split()):  # No token holds two words.
            return True
        is_free = self._config.tariff.is_free and not usage.dollars
        if not is_free and json_part(reply, "system_fingerprint") != "fp_ollama":
            return False
        # Where it costs nothing, make sure: a longer task must take more tokens.
        longer = Attempt(replace(prompt, text=prompt.text + _PADDING), 1, attempt.reminds)
        try:
            return 0 < TokenUsage.of(json_part(self._post(longer, self._extras()), "usage")).read <= usage.read
        except Failure as failure:
            if failure.ending in PASSING:
                raise
            return False


def as_completion(failure: Failure) -> Completion | None:
    """For an error that is the server's last word on this attempt. A reply that was cut off may be billed."""
    if failure.ending not in ("cut_off", "refused", "too_large"):
        return None
    return Completion(failure.ending, failure.message, TokenUsage() if failure.ending == "cut_off" else _UNBILLED)
