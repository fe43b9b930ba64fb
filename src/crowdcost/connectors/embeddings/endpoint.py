"""Calls to an embeddings endpoint. Threads only wait on it: one loop decides, and counts the money."""

import math
import threading
from collections import deque
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field, replace
from queue import SimpleQueue

import numpy as np

from crowdcost.connectors.connector import Paused
from crowdcost.connectors.http_replies import json_part, parse_json
from crowdcost.connectors.llm.client import LlmClient
from crowdcost.connectors.llm.endings import PASSING, Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.live_calls import MOST_ASKED_WAIT, backoff
from crowdcost.connectors.llm.prices import TokenUsage
from crowdcost.connectors.llm.prompts import BYTES_PER_TOKEN
from crowdcost.connectors.llm.throttle import Throttle, deferred_interrupt
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats

# OpenAI takes 8,192 tokens in a text, and 2,048 texts or 300,000 tokens in a request. Gemini takes 100 texts. No token
# is shorter than a byte. A request to a server that takes less is split, and a text is cut.
_MOST_TEXT_BYTES, _MOST_TEXTS, _MOST_BYTES = 8_000, 100, 250_000
_LEAST_TEXT_BYTES = 200  # Every model takes so many, so a refusal then has another cause.
_MARKS = 4  # Tokens that a server may put around a text.
_MOST_REFUSED = 5  # So many texts in a row, each by itself, show a fault of the settings.
_SILENT_RETRIES = 1  # Each may be billed.
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Request:
    """`texts` are by their keys."""

    texts: dict[str, str]
    failures: int = 0
    delay: float = 0.0

    @property
    def size(self) -> int:
        return sum(len(text.encode()) for text in self.texts.values())

    def halves(self) -> list["Request"]:
        pairs, half = list(self.texts.items()), len(self.texts) // 2
        return [Request(dict(pairs[:half])), Request(dict(pairs[half:]))]


@dataclass(eq=False)
class Arrivals:
    """What has come since the last ones. A text that the server will not take has an empty vector.

    `unconfirmed` is the most that all calls with no known cost may be billed, those that are about to start included.
    """

    vectors: dict[str, Floats] = field(default_factory=dict)
    cost: float = 0.0
    unconfirmed: float = 0.0
    notices: list[str] = field(default_factory=list)


class Endpoint:
    """One purchase of vectors for some `texts`, by their keys."""

    def __init__(self, config: LlmConfig, texts: Mapping[str, str]) -> None:
        self._config, self._client = config, LlmClient(config)
        self._client.connect()  # A missing key is found before the user is asked.
        self._waiting = deque(_requests(texts))
        self.estimate = math.fsum(map(self._estimate, self._waiting))
        self.ceiling = math.fsum(map(self._ceiling, self._waiting))
        self._throttle = Throttle(config.keys.concurrency)
        # With no outcome, a request was never sent. No request at all stands for Ctrl-C.
        self._ended = SimpleQueue[tuple[Request | None, bytes | Exception | None]]()
        self._out: dict[Request, float] = {}  # With the money that is held for each.
        self._new, self._refused = Arrivals(), dict[str, str]()
        self._spent = self._lost = 0.0
        self._markup, self._refused_in_a_row = 1.0, 0
        self._has_answered = self._is_stopping = False
        self._error: Exception | None = None

    @property
    def has_finished(self) -> bool:
        return not self._waiting and not self._is_stopping

    def arrivals(self, limit: float) -> Generator[Arrivals, None, None]:
        """Until all is in, or no more fits the `limit` of money. Calls on the wire are paid for, and so waited for."""
        with deferred_interrupt(lambda: self._ended.put((None, None))):
            try:
                while (starting := self._choose(limit)) or self._out:
                    yield self._handed_over()
                    for request in starting:
                        threading.Thread(target=self._send, args=(request,), daemon=True).start()
                    self._take(*self._ended.get())
            finally:
                self._throttle.shut()
            if self._refused and self.has_finished:
                self._new.vectors |= dict.fromkeys(self._refused, np.empty(0))
                why = next(iter(self._refused.values()))
                notice = f"{self._config.name} refused {len(self._refused):,} of the texts, which get no vector: {why}."
                self._new.notices.append(notice)
            yield self._handed_over()
        if self._error:
            raise self._error

    def _estimate(self, request: Request) -> float:
        return self._config.tariff.cost(request.size / BYTES_PER_TOKEN, 0)

    def _ceiling(self, request: Request) -> float:
        return self._config.tariff.cost(request.size + _MARKS * len(request.texts), 0)

    def _handed_over(self) -> Arrivals:
        new, self._new = self._new, Arrivals()
        new.unconfirmed = self._lost + math.fsum(self._out.values())
        return new

    def _choose(self, limit: float) -> list[Request]:
        """The first goes alone, as a test."""
        most_out, starting = self._config.keys.concurrency if self._has_answered else 1, []
        while self._waiting and len(self._out) < most_out and not self._is_stopping:
            request = self._waiting[0]
            held = self._markup * self._ceiling(request)
            if self._spent + self._lost + math.fsum(self._out.values()) + held <= limit * (1 + _ROUNDING):
                self._out[request] = held
                starting.append(self._waiting.popleft())
            elif self._out or len(request.texts) == 1:
                break
            else:
                self._waiting.extendleft(self._waiting.popleft().halves())
        return starting

    def _send(self, request: Request) -> None:
        outcome: bytes | Exception | None = None
        if self._throttle.enter(request.delay):
            keys, pause = self._config.keys, None
            try:
                outcome = self._client.embed({"model": keys.model, "input": [*request.texts.values()], **keys.options})
            except Exception as error:  # The loop must hear of every end, and raises what is no `Failure`.
                outcome = error
                if isinstance(error, Failure) and error.ending == "busy" and error.wait <= MOST_ASKED_WAIT:
                    pause = error.wait or backoff(1)
            self._throttle.leave(pause)
        self._ended.put((request, outcome))

    def _take(self, request: Request | None, outcome: bytes | Exception | None) -> None:
        if request is None:
            self._new.notices.append("Waiting for the calls under way, which are paid for. Ctrl-C again drops them.")
            self._stop(None)
            return
        held = self._out.pop(request)
        if isinstance(outcome, bytes):
            self._read(request, outcome, held)
        elif isinstance(outcome, Failure):
            self._after_failure(request, outcome, held)
        elif outcome is not None:
            self._lost += held
            self._stop(outcome)

    def _read(self, request: Request, content: bytes, held: float) -> None:
        reply = parse_json(content)
        if (error := json_part(reply, "error")) and not json_part(reply, "data"):  # Gateways do so under a 200.
            status = json_part(error, "code")
            self._after_failure(request, self._client.failure(status if isinstance(status, int) else 500, reply), held)
            return
        vectors, usage = _vectors_in(reply, len(request.texts)), TokenUsage.of(json_part(reply, "usage"))
        # Some servers give only a total.
        usage = replace(usage, read=usage.read + usage.written, written=0)
        cost = usage.cost(self._config.tariff, in_dollars=self._config.in_dollars)
        if cost is None:
            cost = 0.0 if vectors is None else self._estimate(request)
            self._lost += held - cost
        elif held and cost > held:  # The price is wrong, so later calls need more room.
            self._markup *= cost / held
        self._spent += cost
        self._new.cost += cost
        if vectors is None:
            said = self._client.quoted(content.decode(errors="replace"))
            self._fail(f"Its reply has no vector of finite numbers for each text: {said}. Check model and base_url.")
        elif cost and self._config.tariff.is_free:
            self._new.vectors |= zip(request.texts, vectors, strict=True)
            self._fail("It was taken to be free, and has billed a call. Give its input_price.")
        else:
            self._new.vectors |= zip(request.texts, vectors, strict=True)
            self._has_answered, self._refused_in_a_row = True, 0

    def _after_failure(self, request: Request, failure: Failure, held: float) -> None:
        # To llama.cpp, a text that is too long is a fault of the server's.
        is_too_large = failure.ending == "too_large" or (failure.ending == "down" and "too large" in failure.said)
        if is_too_large or failure.ending in ("rejected", "refused"):
            self._try_less(request, failure, is_too_large)
        elif failure.ending in PASSING:
            self._retry(request, failure, held)
        else:
            self._fail(failure.message if failure.ending == "setup" else f"It gives no embeddings: {failure.said}.")

    def _try_less(self, request: Request, failure: Failure, is_too_large: bool) -> None:
        """A request that is turned away costs nothing."""
        if len(request.texts) > 1:
            self._waiting.extendleft(reversed(request.halves()))
            return
        ((key, text),) = request.texts.items()
        if request.size > _LEAST_TEXT_BYTES and (is_too_large or "token" in failure.said):
            self._waiting.appendleft(Request({key: _cut(text, request.size // 2)}))
            return
        self._refused[key] = failure.said
        self._refused_in_a_row += 1
        if self._refused_in_a_row >= _MOST_REFUSED:
            self._fail(f"It refused {_MOST_REFUSED} texts in a row: {failure.said}.")

    def _retry(self, request: Request, failure: Failure, held: float) -> None:
        retries = self._config.keys.retries
        if failure.ending == "silent":
            self._lost += held
            retries = min(retries, _SILENT_RETRIES)
        elif failure.ending == "unreachable" and not self._has_answered:
            retries = min(retries, 1)
        if (failures := request.failures + 1) <= retries and failure.wait <= MOST_ASKED_WAIT:
            self._waiting.appendleft(Request(request.texts, failures, max(failure.wait, backoff(failures))))
            return
        wait = f", and asks for a wait of {failure.wait:,.0f} s" if failure.wait > MOST_ASKED_WAIT else ""
        self._stop(Paused.after(f"Paused {self._config.name}: {failure.message}{wait}", failure.wait))

    def _fail(self, fault: str) -> None:
        self._stop(InputError(f"{self._config.name}: {fault}"))

    def _stop(self, error: Exception | None) -> None:
        self._error, self._is_stopping = self._error or error, True
        self._throttle.shut()


def _requests(texts: Mapping[str, str]) -> Generator[Request, None, None]:
    batch, size = dict[str, str](), 0
    for key, whole in texts.items():
        own = len((text := _cut(whole, _MOST_TEXT_BYTES)).encode()) + _MARKS
        if len(batch) == _MOST_TEXTS or size + own > _MOST_BYTES:
            yield Request(batch)
            batch, size = {}, 0
        batch[key], size = text, size + own
    yield Request(batch)


def _cut(text: str, size: int) -> str:
    return text.encode()[:size].decode(errors="ignore")


def _vectors_in(reply: object, count: int) -> Floats | None:
    """[text, dimension], in the order of the request. Gemini leaves out an index of 0, and some servers give none."""
    items = json_part(reply, "data")
    if not isinstance(items, list) or len(items) != count:
        return None
    places = [json_part(item, "index") or 0 for item in items]
    try:
        order = np.argsort(places) if any(places) else np.arange(count)
        vectors = np.array([json_part(items[place], "embedding") for place in order], np.float64)
        is_in_order = not any(places) or sorted(places) == list(range(count))
    except (TypeError, ValueError, OverflowError):
        return None
    return vectors if is_in_order and vectors.ndim == 2 and vectors.size and np.isfinite(vectors).all() else None
