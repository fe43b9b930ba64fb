"""The ways in which a call can end, and which of them a server's error means.

Its status counts first, and its words only among errors of the request itself.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from crowdcost.connectors.http_replies import json_part
from crowdcost.connectors.llm.keys import LlmConfig

CallEnding: TypeAlias = Literal[
    # The server has had its last word on the attempt, which is a `Completion`.
    "labelled",
    "refused",  # By the model, or by a content filter.
    "cut_off",  # The reply reached its token limit.
    "unreadable",  # The reply names no one class.
    "broken",  # The reply ended in an error.
    "too_large",  # The task, with the token limit for its reply, is more than the server takes.
    # The request was turned away.
    "setup",  # No call will work until the user acts.
    "not_live",  # As that, but a batch may work.
    "queue_full",  # The provider takes no batch of this size now.
    "rejected",  # For a reason that may be the task's, or the account's.
    # The fault may pass.
    "busy",
    "down",
    "unreachable",
    "silent",  # No reply came, but the call may be billed.
]
PASSING = ("busy", "down", "unreachable", "silent")

_TIMED_OUT = (408, 504, 524)
_HOUR = 3_600  # Seconds.


def _words(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.IGNORECASE).search


_no_credit = _words(r"insufficient_quota|credit balance|insufficient (credit|balance|funds)")
_no_quota = _words(r"\blimit: 0\b")
_bad_key = _words(r"api[ _]key")
_bad_model = _words(r"model_not_found|(invalid|unknown) model|model\b.{0,200}(not found|not exist|not a valid)")
_not_live = _words(r"OperationNotSupported")
_queue_full = _words(r"token_limit_exceeded|enqueued token")
_filtered = _words(r"content[ _](filter|policy)|input was flagged")
_cut_off = _words(r"could not finish the message")
_unsupported = _words(r"unsupported parameter|not supported")
_never_fits = _words(r"request too large")
_about_logprobs = _words(r"log_?prob")
_too_large = _words(
    r"context[ _](length|size|window|limit)|(?<!took )too (long|large)|max_(completion_)?tokens|reduce the length"
    r"|input token count|prompt length"
)


@dataclass(eq=False)
class Failure(Exception):
    """A call that brought an error, or nothing. A server may ask for a `wait`, in seconds.

    `said` is its own part of the `message`.
    """

    ending: CallEnding
    message: str
    wait: float = 0.0
    said: str = ""


def failure_of(status: int, body: object, wait: float, config: LlmConfig, quoted: Callable[[str], str]) -> Failure:
    error = json_part(body, 0) or body  # Gemini sends a list.
    error = json_part(error, "error") or error
    message = str(json_part(error, "message") or error)
    if upstream := json_part(error, "metadata", "raw"):  # OpenRouter passes on what the model's host said.
        message += f": {upstream}"
    said = f"it answered {status}, {quoted(message)}"
    details = json.dumps(json_part(error, "details"), default=str)
    words = f"{json_part(error, 'code')} {json_part(error, 'type')} {message}"
    ending, message = _meaning(status, words, wait, said, config)
    if ending == "busy" and (delay := re.search(r'"retryDelay": "(\d+)', details)):
        wait = max(wait, float(delay[1]))
    if ending == "busy" and "PerDay" in details:  # Gemini names a short delay even then.
        wait = max(wait, _HOUR)
    return Failure(ending, message, wait, said)


def _meaning(status: int, words: str, wait: float, said: str, config: LlmConfig) -> tuple[CallEnding, str]:
    if status in _TIMED_OUT:
        return "silent", said
    if _no_credit(words) or (status == 402 and not wait):
        return "setup", f"The account is out of credit: {said}."
    if status >= 500 or status == 409:
        return "down", said
    if _queue_full(words):
        return "queue_full", said
    if status in (402, 429):
        if _no_quota(words):
            return "setup", f"The account has no quota for the model {config.keys.model!r}: {said}."
        return "too_large" if _never_fits(words) else "busy", said
    if 300 <= status < 400:
        return "setup", f"{config.address.url} leads on to another address, where the key is not sent. Check base_url."
    if status == 401 or _bad_key(words):
        remedy = (
            f"Check the key in {config.key_variable}" if config.key_variable else "Name its variable in api_key_env"
        )
        return "setup", f"The server wants another key: {said}. {remedy}."
    if _not_live(words):
        return "not_live", f"{config.keys.model!r} takes no live calls: {said}. If it is for batches, set batch = true."
    if _filtered(words):
        return "refused", said
    if _cut_off(words):
        return "cut_off", said
    if status == 413 or (_too_large(words) and not _unsupported(words)):
        return "too_large", said
    if status == 403 and not _about_logprobs(words):
        return "setup", f"The key may not use the model {config.keys.model!r}: {said}."
    if status in (400, 403, 422) and not _bad_model(words):
        return "rejected", said
    remedy = "Check model and base_url" + (". If it is gone for good, set retired = true" if config.is_source else "")
    return "setup", f"The model {config.keys.model!r} is not at {config.address.url}: {said}. {remedy}."
