"""Many calls at once, within the budget. Threads only wait on the server: one loop decides, and counts the money."""

import math
import random
import shlex
import threading
from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from queue import SimpleQueue

from crowdcost.connectors.calls import Reply, SpendingLimits, Step
from crowdcost.connectors.connector import Paused
from crowdcost.connectors.llm.attempts import Attempts, CostBounds
from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.endings import Failure
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.prompts import Prompt
from crowdcost.connectors.llm.server import Attempt, Server
from crowdcost.connectors.llm.throttle import Throttle, deferred_interrupt
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import shown

FIRST_WAIT, _LONGEST_WAIT, MOST_ASKED_WAIT = 0.5, 60, 120  # Seconds.
# So many tasks in a row with no label stop a source: one that has never given any, and one that has.
_MOST_UNLABELLED_AT_FIRST, _MOST_UNLABELLED = 5, 50
_OUTAGE = 3  # So many tasks in a row that get no reply. Fewer may each break a server that is well.
_SILENT_RETRIES = 2  # While nothing else is answered either: each of them may be billed.
_IN_FLIGHT = 0.1  # Of the money that is left: the most that a kill may leave unconfirmed, unless that is one call.


def backoff(failures: int) -> float:
    """Seconds to wait after so many in a row."""
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 20), _LONGEST_WAIT) * random.uniform(0.75, 1)


class NotLive(InputError):
    """The model takes no live calls, though it may take batches."""


@dataclass(eq=False)
class _Call:
    attempt: Attempt
    held: float = 0.0  # Of the budget, while it is out.
    expected: float = 0.0  # Of what the user has agreed to.
    failures: int = 0
    delay: float = 0.0
    answered_before: int = 0  # The server's count of answers at this call's last failure.


class LiveCalls:
    def __init__(
        self, server: Server, attempts: Attempts, cost_bounds: CostBounds, config: LlmConfig, limits: SpendingLimits
    ) -> None:
        self._server, self._attempts, self._cost_bounds = server, attempts, cost_bounds
        self._config, self._limits, self._throttle = config, limits, Throttle(config.keys.concurrency)
        # A call with no outcome was never made, and no call at all stands for Ctrl-C.
        self._ended = SimpleQueue[tuple[_Call | None, Completion | Exception | None]]()
        self._queue, self._threads = SimpleQueue[_Call | None](), 0
        self._prompts, self._next, self._out = deque[Prompt](), deque[_Call](), set[_Call]()
        self._replies, self._notices = list[Reply](), list[str]()
        self._spent = self._lost = self._estimated = 0.0
        self._answered = self._unlabelled_in_a_row = self._unreached = self._guessed = 0
        self._is_stopping = self._is_out_of_money = False
        self._error: Exception | None = None

    def steps(self, prompts: Iterable[Prompt]) -> Generator[Step, None, None]:
        """Whatever stops the calls, those on the wire are waited for: they are paid for already."""
        self._prompts.extend(prompts)
        with deferred_interrupt(lambda: self._ended.put((None, None))):
            try:
                while (starting := self._choose()) or self._out:
                    yield self._step()
                    self._start(starting)
                    self._take(*self._ended.get())
                    while not self._ended.empty():
                        self._take(*self._ended.get())
            finally:
                self._throttle.shut()
                for _ in range(self._threads):
                    self._queue.put(None)
            self._sum_up()
            yield self._step()
        if self._error:
            raise self._error

    @property
    def _left(self) -> float:
        return self._limits.budget - self._spent - self._lost

    def _step(self) -> Step:
        held = self._lost + math.fsum(call.held for call in self._out)
        step = Step(self._replies, held, self._is_out_of_money, self._notices, self._estimated)
        self._replies, self._notices, self._estimated = [], [], 0.0
        return step

    def _choose(self) -> list[_Call]:
        """The first call goes alone, as a test. Later, spare ones wait in the queue while the ledger is written."""
        after_test = 0 if self._config.keys.batch else 2 * self._config.keys.concurrency
        most_out = after_test if self._server.is_known and self._attempts.has_labelled else 1
        price = self._spent / self._answered if self._answered else self._limits.price
        starting, in_flight = [], sum(call.held for call in self._out)
        expected = self._spent + sum(call.expected for call in self._out)
        while len(self._out) < most_out and not self._is_stopping and (call := self._upcoming()):
            call.attempt = self._within_budget(call.attempt)
            call.held = self._cost_bounds.of(call.attempt)
            if call.held and in_flight + call.held > self._left * (_IN_FLIGHT if self._out else 1):
                self._is_out_of_money = not self._out
                break
            # A reply that reached its limit may reach a higher one, and earlier calls say nothing of what that costs.
            call.expected = call.held if call.attempt.token_limit > self._server.token_limits.usual() else price
            if (self._answered or self._out) and call.expected and expected + call.expected > self._limits.approved:
                break
            in_flight, expected = in_flight + call.held, expected + call.expected
            starting.append(self._next.popleft())
            self._out.add(call)
        return starting

    def _within_budget(self, attempt: Attempt) -> Attempt:
        """The last of the money need not cover a token limit that no reply has needed."""
        token_limits = self._server.token_limits
        if self._cost_bounds.of(attempt) > self._left and attempt.token_limit == token_limits.usual():
            return replace(attempt, token_limit=token_limits.tight())
        return attempt

    def _upcoming(self) -> _Call | None:
        while not self._next and self._prompts:
            if self._attempts.can_try((prompt := self._prompts.popleft()).code):
                self._next.append(_Call(self._attempts.next_for(prompt)))
        return self._next[0] if self._next else None

    def _start(self, calls: list[_Call]) -> None:
        """Unlike an executor's threads, these let the process end while a server hangs."""
        for call in calls:
            self._queue.put(call)
        while self._threads < min(len(self._out), self._config.keys.concurrency):
            threading.Thread(target=self._work, daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        while call := self._queue.get():
            self._make(call)

    def _make(self, call: _Call) -> None:
        outcome: Completion | Exception | None = None
        if self._throttle.enter(call.delay):
            pause = None
            try:
                outcome = self._server.ask(call.attempt)
            except Exception as error:  # The loop must hear of every end, and raises what is no `Failure`.
                outcome = error
                if isinstance(error, Failure) and error.ending == "busy" and error.wait <= MOST_ASKED_WAIT:
                    pause = error.wait or FIRST_WAIT
                if isinstance(error, Failure) and error.ending == "setup":
                    self._throttle.shut()
            self._throttle.leave(pause)
        self._ended.put((call, outcome))

    def _take(self, call: _Call | None, outcome: Completion | Exception | None) -> None:
        if call is None:
            self._notices.append("Waiting for the calls under way, which are paid for. Ctrl-C again drops them.")
            self._stop(None)
            return
        self._out.remove(call)
        match outcome:
            case Completion():
                self._answer(call, outcome)
            case Failure(ending="setup"):
                self._stop(InputError(f"{self._config.name}: {outcome.message}"))
            case Failure(ending="not_live"):
                self._stop(NotLive(f"{self._config.name}: {outcome.message}"))
            case Failure(ending="rejected" | "queue_full") | InputError():
                # It stays open: the fault may be the account's or the settings', and no task should pay for that.
                why = outcome.message if isinstance(outcome, Failure) else str(outcome)
                self._replies.append(self._attempts.turned_away(call.attempt.prompt.code, Failure("rejected", why)))
                self._no_label(call, why)
            case Failure():
                self._retry(call, outcome)
            case Exception():
                self._lost += call.held
                self._stop(outcome)

    def _answer(self, call: _Call, completion: Completion) -> None:
        attempt, prompt = call.attempt, call.attempt.prompt
        cost = completion.usage.cost(self._config.tariff, in_dollars=self._config.in_dollars)
        if cost is None:
            cost = prompt.estimate
            self._guessed += 1
            self._lost += max(call.held - cost, 0)
        is_first_try = prompt.code not in self._attempts.setbacks
        self._replies.append(reply := self._attempts.reply(prompt.code, prompt.task, completion, cost))
        self._cost_bounds.learn(attempt, cost)
        self._spent += cost
        self._answered += 1
        self._unreached = 0
        # Once for a task, so that the price of a label comes to include the tries that failed.
        if is_first_try and not completion.usage.is_unbilled:
            self._estimated += prompt.estimate

        has_higher_limit = self._server.token_limits.more(attempt.token_limit) > attempt.token_limit
        can_grow = completion.ending == "cut_off" and has_higher_limit
        if completion.ending == "labelled":
            self._unlabelled_in_a_row = 0
        elif can_grow and self._attempts.can_try(prompt.code):
            self._ask_with_higher_limit(prompt)
        elif completion.ending == "too_large" and self._attempts.has_labelled:
            pass  # That says nothing against the source.
        elif is_first_try or (completion.ending == "cut_off" and self._config.keys.max_tokens is None):
            self._no_label(call, str(reply.reason))

    def _ask_with_higher_limit(self, prompt: Prompt) -> None:
        """At once, as its reply shows how many tokens the others need; unless it might take their money."""
        is_dear = self._cost_bounds.of(self._attempts.next_for(prompt)) > _IN_FLIGHT * self._left
        if is_dear and self._attempts.has_labelled:
            self._prompts.append(prompt)
        else:
            self._prompts.appendleft(prompt)

    def _no_label(self, call: _Call, why: str) -> None:
        self._unlabelled_in_a_row += 1
        if self._unlabelled_in_a_row >= (
            _MOST_UNLABELLED if self._attempts.has_labelled else _MOST_UNLABELLED_AT_FIRST
        ):
            name, task = self._config.name, shown(call.attempt.prompt.task)
            count = self._unlabelled_in_a_row
            fault = f"{name} gave no label for {count} tasks in a row, so it was stopped. For {task}, {why}."
            remedy = f"Mend that and run again, or go on without what is open: --give-up {shlex.quote(name)}."
            self._stop(InputError(f"{fault} {remedy}"))

    def _retry(self, call: _Call, failure: Failure) -> None:
        self._lost += call.held * (failure.ending == "silent")
        is_alive = bool(call.failures) and self._answered > call.answered_before
        # Being turned away while others are served is no sign of an outage.
        call.failures = 1 if failure.ending == "busy" and is_alive else call.failures + 1
        call.answered_before = self._answered
        retries = self._config.keys.retries
        if failure.ending == "unreachable" and not self._server.is_known:
            retries = min(retries, 1)
        elif failure.ending == "silent" and not is_alive:
            retries = min(retries, _SILENT_RETRIES)
        if call.failures <= retries and failure.wait <= MOST_ASKED_WAIT:
            call.delay = max(failure.wait, backoff(call.failures))
            self._next.appendleft(call)
            return
        why, prompt = failure.message, call.attempt.prompt
        if failure.wait > MOST_ASKED_WAIT:
            why += f", and asks for a wait of {failure.wait:,.0f} s"
        self._replies.append(self._attempts.turned_away(prompt.code, replace(failure, message=why)))
        self._unreached += not is_alive
        # With no task left to start, there is no outage to spare them, and those that failed are named at the end.
        if failure.ending == "unreachable" or (self._unreached >= _OUTAGE and self._prompts):
            self._stop(self._outage(prompt, replace(failure, message=why)))

    def _outage(self, prompt: Prompt, failure: Failure) -> Paused:
        """Tasks that have failed before go last. So if this is one, the fault may be theirs and not the server's."""
        name = self._config.name
        if prompt.code not in self._attempts.earlier_failures or failure.ending == "unreachable":
            return Paused.after(f"Paused {name}: {failure.message}", failure.wait)
        fault = f"Paused {name}, with only tasks left that have failed before"
        remedy = f"To go on without them: --give-up {shlex.quote(name)}"
        return Paused.after(f"{fault}. For {shown(prompt.task)}, {failure.message}. {remedy}", failure.wait)

    def _stop(self, error: Exception | None) -> None:
        self._error, self._is_stopping = self._error or error, True
        self._throttle.shut()

    def _sum_up(self) -> None:
        self._notices += self._attempts.summary()
        if self._guessed:
            name, calls = self._config.name, counted(self._guessed, "call")
            self._notices.append(f"{name} did not say how many tokens it used in {calls}. Their cost is an estimate.")
