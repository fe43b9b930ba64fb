"""Many calls at once, within a purse. Threads only wait on the server: one loop decides, and counts the money."""

import math
import random
import shlex
import threading
from collections import deque
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from queue import SimpleQueue

from crowdcost.connectors.callers import Paused, Purse, Reply, Step
from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.keys import Keys
from crowdcost.connectors.llm.prompts import Question
from crowdcost.connectors.llm.server import Failure, Server
from crowdcost.connectors.llm.traffic import Gate, deferred_interrupt
from crowdcost.errors import InputError
from crowdcost.formats.faults import listed, shown
from crowdcost.phrases import counted

FIRST_WAIT, _LONGEST_WAIT, _MOST_ASKED_WAIT = 0.5, 60, 120  # Seconds.
# So many calls in a row with no label stop a source: one that has never given any, and one that has.
_BARREN_AT_FIRST, _BARREN = 5, 50
_SILENT_RETRIES = 2  # While nothing else is answered either: each of them may be billed.


@dataclass(eq=False)
class _Call:
    question: Question
    held: float = 0.0  # Of the budget, while it is out.
    failures: int = 0
    delay: float = 0.0
    answered_before: int = 0  # The server's count of answers at this call's last failure.


class Calls:
    def __init__(self, server: Server, keys: Keys, purse: Purse) -> None:
        self._server, self._keys, self._purse, self._gate = server, keys, purse, Gate(keys.concurrency)
        # A call with no outcome was never made, and no call at all stands for Ctrl-C.
        self._ended = SimpleQueue[tuple[_Call | None, Completion | Exception | None]]()
        self._queue, self._threads = SimpleQueue[_Call | None](), 0
        self._next, self._out = deque[_Call](), set[_Call]()
        self._replies, self._notices = list[Reply](), list[str]()
        self._spent = self._lost = self._estimated = 0.0
        self._answered = self._barren = self._guessed = 0
        self._has_label, self._is_stopping, self._is_out_of_money = purse.has_answered, False, False
        self._unread, self._left = list[str](), list[tuple[Question, Failure]]()
        self._error: Exception | None = None

    def steps(self, questions: Iterator[Question]) -> Generator[Step, None, None]:
        """Whatever stops the calls, those on the wire are waited for: they are paid for already."""
        with deferred_interrupt(lambda: self._ended.put((None, None))):
            try:
                while (starting := self._choose(questions)) or self._out:
                    yield self._step()
                    self._start(starting)
                    self._take(*self._ended.get())
                    while not self._ended.empty():
                        self._take(*self._ended.get())
            finally:
                self._gate.shut()
                for _ in range(self._threads):
                    self._queue.put(None)
            self._sum_up()
            yield self._step()
        if self._error:
            raise self._error

    def _step(self) -> Step:
        held = self._lost + math.fsum(call.held for call in self._out)
        step = Step(self._replies, held, self._is_out_of_money, self._notices, self._estimated)
        self._replies, self._notices, self._estimated = [], [], 0.0
        return step

    def _choose(self, questions: Iterator[Question]) -> list[_Call]:
        """The first call goes alone, as a test. Later, spare ones wait in the queue while the ledger is written."""
        after_test = 0 if self._keys.batch else 2 * self._keys.concurrency
        room = after_test if self._server.is_known and self._has_label else 1
        price = self._spent / self._answered if self._answered else self._purse.price
        starting, held = [], self._spent + self._lost + sum(call.held for call in self._out)
        while len(self._out) < room and not self._is_stopping:
            if not self._next:
                if (question := next(questions, None)) is None:
                    break
                self._next.append(_Call(question))
            call = self._next[0]
            call.held = call.question.most * self._server.excess
            if call.held and held + call.held > self._purse.budget:
                self._is_out_of_money = not self._out
                break
            expected = self._spent + (len(self._out) + 1) * price
            if (self._answered or self._out) and price and expected > self._purse.approved:
                break
            held += call.held
            starting.append(self._next.popleft())
            self._out.add(call)
        return starting

    def _start(self, calls: list[_Call]) -> None:
        """Unlike an executor's threads, these let the process end while a server hangs."""
        for call in calls:
            self._queue.put(call)
        while self._threads < min(len(self._out), self._keys.concurrency):
            threading.Thread(target=self._work, daemon=True).start()
            self._threads += 1

    def _work(self) -> None:
        while call := self._queue.get():
            self._make(call)

    def _make(self, call: _Call) -> None:
        outcome: Completion | Exception | None = None
        if self._gate.enter(call.delay):
            pause = None
            try:
                outcome = self._server.ask(call.question)
            except Exception as error:  # The loop must hear of every end, and raises what is no `Failure`.
                outcome = error
                if isinstance(error, Failure) and error.cause == "busy":
                    pause = min(error.wait, _MOST_ASKED_WAIT) or FIRST_WAIT
                if isinstance(error, Failure) and error.cause == "setup":
                    self._gate.shut()
            self._gate.leave(pause)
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
            case Failure(cause="setup"):
                self._stop(InputError(f"{self._keys.name}: {outcome.message}"))
            case Failure(cause="task"):
                self._replies.append(Reply(call.question.code, None, 0.0))
                self._unread.append(outcome.message)
                self._no_label(outcome.message)
            case Failure(cause="rejected") | InputError():
                # It stays open: the fault may be the account's or the settings', and no task should pay for that.
                failure = outcome if isinstance(outcome, Failure) else Failure("rejected", str(outcome))
                self._left.append((call.question, failure))
                self._no_label(failure.message)
            case Failure():
                self._retry(call, outcome)
            case Exception():
                self._lost += call.held
                self._stop(outcome)

    def _answer(self, call: _Call, completion: Completion) -> None:
        question = call.question
        cost = question.estimate if completion.cost is None else completion.cost
        if completion.cost is None:
            self._guessed += 1
            self._lost += call.held - cost
        self._replies.append(
            Reply(question.code, completion.label, cost, completion.confidence, declines=completion.is_refusal)
        )
        self._spent += cost
        self._estimated += question.estimate
        self._answered += 1
        if cost > question.most:
            self._server.excess = max(self._server.excess, cost / question.most)
        if completion.label is None:
            self._unread.append(f"its answer was {completion.instead}")
            self._no_label(self._unread[-1])
        else:
            self._barren, self._has_label = 0, True

    def _no_label(self, why: str) -> None:
        self._barren += 1
        if self._barren >= (_BARREN if self._has_label else _BARREN_AT_FIRST):
            name, calls = self._keys.name, counted(self._barren, "call")
            self._stop(InputError(f"{name} gave no label in {calls} in a row, so it was stopped. In the last, {why}."))

    def _retry(self, call: _Call, failure: Failure) -> None:
        self._lost += call.held * (failure.cause == "silent")
        is_alive = bool(call.failures) and self._answered > call.answered_before
        # Being turned away while others are served is no sign of an outage.
        call.failures = 1 if failure.cause == "busy" and is_alive else call.failures + 1
        call.answered_before = self._answered
        retries = self._keys.retries
        if failure.cause == "unreachable" and not self._server.is_known:
            retries = min(retries, 1)
        elif failure.cause == "silent" and not is_alive:
            retries = min(retries, _SILENT_RETRIES)
        if failure.wait > _MOST_ASKED_WAIT:
            self._stop(self._pause(f"it asks for a wait of {failure.wait:,.0f} s", failure.wait))
        elif call.failures <= retries:
            backoff = min(FIRST_WAIT * 2.0 ** min(call.failures - 1, 20), _LONGEST_WAIT)
            call.delay = max(failure.wait, backoff * random.uniform(0.75, 1))
            self._next.appendleft(call)
        else:
            # One task may break a server that is well. Other tasks tell that from an outage.
            self._left.append((call.question, failure))
            self._barren += 1
            if not is_alive and (failure.cause != "down" or self._barren > 1):
                self._stop(self._pause(failure.message))

    def _stop(self, error: Exception | None) -> None:
        self._error, self._is_stopping = self._error or error, True
        self._gate.shut()

    def _pause(self, why: str, wait: float = 0.0) -> Paused:
        return Paused.after(f"Paused {self._keys.name}: {why}", wait)

    def _sum_up(self) -> None:
        name = self._keys.name
        if self._unread:
            self._notices.append(
                f"{name} gave no label for {counted(len(self._unread), 'task')}. For the first, {self._unread[0]}."
            )
        if self._guessed:
            calls = counted(self._guessed, "call")
            self._notices.append(f"{name} did not say how many tokens it used in {calls}. Their cost is an estimate.")
        # After the test for a batch, they get another try in that.
        if self._left and not self._error and not (self._keys.batch and self._answered):
            (first, failure), tasks = self._left[0], listed([question.task for question, _ in self._left], 3)
            self._error = (InputError if failure.cause == "rejected" else Paused)(
                f"{name} could not be asked about {counted(len(self._left), 'task')}: {tasks}. "
                f"For {shown(first.task)}, {failure.message}. "
                f"Run again to retry, or go on without them: --give-up {shlex.quote(name)}."
            )
