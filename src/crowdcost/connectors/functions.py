"""`function`: a Python function answers, one task at a time, in the caller's own thread."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from numbers import Real
from typing import Any, TypeAlias

from crowdcost.connectors.calls import Outcome, Reply, SpendingLimits, Step
from crowdcost.connectors.connector import Account, Connector, Paused, Request, Setup, SourceKeys, task_records
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Price
from crowdcost.formats.faults import LONGEST_ID, listed, shown
from crowdcost.formats.task_data import cell_text

Labeller: TypeAlias = Callable[[dict[str, Any]], object]
FUNCTION = "function"
_FIELDS = ("label", "confidence", "cost", "worker", "reason")
_GATHERING = 0.05  # Seconds. Answers that come faster than the ledger can be written share a write.


class _Blind(dict[str, Any]):
    """A task for the experts. Like a prompt, it shows a hidden column only to code that asks for it by name."""

    def __init__(self, record: dict[str, Any], shown: set[str]) -> None:
        super().__init__({name: value for name, value in record.items() if name in shown})
        self._record = record

    def __missing__(self, name: str) -> Any:
        return self._record[name]

    def get(self, name: str, default: Any = None, /) -> Any:
        return super().get(name, self._record.get(name, default))


class FunctionKeys(SourceKeys):
    time_price: Price = 0.0
    "As for any source, but a function's time counts for nothing unless you set this."


class Function(Connector):
    keys = FunctionKeys
    makes_calls = True

    def __init__(self, setup: Setup, keys: SourceKeys | None = None, *, function: Labeller | None = None) -> None:
        """The function comes from the call of `run`. Without one, the source is only waited for."""
        self._setup, self._source, self._function = setup, setup.source, function

    def order(self, request: Request, account: Account) -> None:
        account.record(self._steps(request, account.limits()))

    def collect(self, account: Account) -> None:
        if account.receipt:
            raise InputError("A source has a batch under way, which only its earlier kind can collect. Put that back.")

    def _steps(self, request: Request, limits: SpendingLimits) -> Generator[Step, None, None]:
        """Whatever the function raises is raised once its earlier answers are safe."""
        if self._function is None:
            name = repr(self._source.name)
            raise Paused(f"Waiting for {name}. In Python, pass functions={{{name}: ...}} to run, or use ask and tell.")
        if limits.price > max(limits.budget, 0):
            yield Step(is_out_of_money=True)
            return
        replies, written = list[Reply](), time.monotonic()
        spent, price = 0.0, limits.price
        try:
            for count, reply in enumerate(self._replies(self._function, request), 1):
                replies.append(reply)
                spent += reply.cost
                if spent + max(price, spent / count) > max(min(limits.budget, limits.approved), 0):
                    break
                if time.monotonic() - written >= _GATHERING:
                    done, replies = replies, []
                    yield Step(done)
                    written = time.monotonic()
        except (Exception, KeyboardInterrupt):
            yield Step(replies)
            raise
        yield Step(replies)

    def _replies(self, function: Labeller, request: Request) -> Iterator[Reply]:
        heard = defaultdict[object, list[str]](list)
        for task, worker in request.heard().rows() if self._source.is_pool else ():
            heard[task].append(worker)
        records = task_records(request, self._setup.tasks)
        for (code, record), labels in zip(records, request.tasks["labels"], strict=True):
            task = record["task"]
            for _ in range(labels):
                not_by = (*heard[task], *request.blocked) if self._source.is_pool else None
                answer = function(self._shown(record) if not_by is None else {**record, "not_by": not_by})
                try:
                    reply = self._checked(code, answer, not_by)
                except InputError as error:
                    raise InputError(
                        f"The function for {self._source.name!r}, on task {shown(task)}: {error}"
                    ) from None
                yield reply
                if reply.label is None:
                    break
                heard[task] += [reply.worker] if reply.worker else []

    def _shown(self, record: dict[str, Any]) -> dict[str, Any]:
        return _Blind(record, {"task", *self._setup.display.shown}) if self._source.expert else {**record}

    def _checked(self, code: int, answer: object, not_by: tuple[str, ...] | None) -> Reply:
        fields, asked = answer if isinstance(answer, Mapping) else {"label": answer}, self._setup.asked
        if not asked.is_one and "label" not in fields:
            beside = [name for name in _FIELDS if name not in asked.names]
            own = {name: value for name, value in fields.items() if name not in beside}
            fields = {name: fields.get(name) for name in beside} | {"label": own}
        if "label" not in fields or not fields.keys() <= set(_FIELDS):
            raise InputError(f"Return a label, None, or a dict of {', '.join(_FIELDS)}, not of {listed(fields)}.")
        spelling, confidence, cost, worker, reason = (fields.get(name) for name in _FIELDS)
        if isinstance(spelling, str) and asked.is_decline(spelling):
            spelling = None
        label = None if spelling is None else asked.spelled(spelling)
        if label is None and spelling is not None:
            fault = "gives no class for some question" if asked.has_columns else "is not among the job's classes"
            raise InputError(f"{shown(spelling)} {fault}. It has {asked.described()}.")
        if confidence is not None and not (isinstance(confidence, Real) and math.isfinite(confidence)):
            raise InputError(f"A confidence must be a number, not {shown(confidence)}.")
        worker = None if worker is None else str(worker).strip()[:LONGEST_ID] or None
        if label is not None and not_by is not None and (worker is None or worker in not_by):
            raise InputError("A pool's label needs a worker, who is not among the task's not_by.")
        cost = self._source.price * (label is not None) if cost is None else checks.price("A cost", cost)
        score = None if confidence is None else float(confidence)
        outcome: Outcome = "declined" if label is None else "labelled"
        return Reply(code, outcome, cost, label, score, worker, cell_text(reason) or None)
