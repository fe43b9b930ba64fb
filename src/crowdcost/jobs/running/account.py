"""The job's side of a connector: one source's orders, answers and calls, as entries of the ledger."""

from collections.abc import Callable, Generator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdcost.connectors.calls import CallHistory, SpendingLimits, Step
from crowdcost.connectors.connector import Delivery, Link, Request
from crowdcost.connectors.display import Display
from crowdcost.core.labels import Offsets
from crowdcost.formats.faults import Faults
from crowdcost.jobs.inbox import take, take_file
from crowdcost.jobs.intake.matching import row_keys
from crowdcost.jobs.intake.roles import BY_CODE, AnswerOrigin
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.running import calls
from crowdcost.jobs.state.answer_log import IS_LABEL, WITHDRAWN
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.open_orders import rows_of
from crowdcost.jobs.store import JobStore


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceAccount:
    """An `Account`, whose methods say what these do."""

    store: JobStore
    name: str
    display: Display
    notify: Callable[[str], None]
    notify_once: Callable[[str], None]
    unread: Faults | None  # While the job collects: the faults of files so far.
    is_closing: bool

    @property
    def order_key(self) -> str:
        # A larger budget, or asking again, can release a further part of the same round.
        ledger = self.store.ledger
        now, source = len(ledger.rounds), ledger.names.index(self.name)
        part = 1 + len({sent.key for sent in ledger.ordered.dispatches if (sent.round, sent.source) == (now, source)})
        return f"{now:02}-{self.name}" if part == 1 else f"{now:02}.{part}-{self.name}"

    def mark_sent(self, request: Request, note: str = "") -> None:
        tasks = pl.DataFrame({"task": np.repeat(request.codes, request.tasks["labels"].to_numpy())})
        sent = events.Sent(source=self.name, key=self.order_key, note=note, rows=records.packed(tasks, records.SENT))
        self.store.write(lambda _: [sent])

    def waiting(self, *, within_budget: bool = False) -> Request:
        ledger = self.store.ledger
        source, task = ledger.affordable(ledger.ordered.out) if within_budget else rows_of(ledger.ordered.out)
        return request_for(ledger, self.name, task[source == ledger.names.index(self.name)])

    def take(self, delivery: Delivery) -> None:
        if delivery.digest is not None:
            for notice in take_file(self.store, self.name, delivery, self.display):
                self.notify(notice)
        elif delivery.is_live:
            self._take_live(delivery)
        else:
            take(self.store, self.name, delivery, BY_CODE)

    def _take_live(self, delivery: Delivery) -> None:
        origin = AnswerOrigin(source=self.name, books_unordered=False, can_edit=True)
        taken, ledger = take(self.store, self.name, delivery, origin), self.store.ledger
        left = 0 if self.is_closing else ledger.open[ledger.names.index(self.name)].sum()
        if taken.new or taken.corrections:
            self.notify_once(taken.sentence(self.name) + (f" {left:,} to go." if left else ""))
        if not self.is_closing:
            for notice in (*taken.notices, *delivery.notices):
                self.notify_once(notice)

    def is_known(self, file: str, digest: str) -> bool:
        return self.store.ledger.files.is_known(self.name, file, digest)

    def reading_file(self) -> AbstractContextManager[None]:
        return nullcontext() if self.unread is None else self.unread.collecting()

    def link(self) -> Link:
        def keep(facts: Mapping[str, Any]) -> None:
            self.store.write(lambda _: [events.Linked(source=self.name, link=dict(facts))])

        def heard() -> pl.DataFrame:
            return self._last_labels(self.store.ledger.log.current(self.name)).drop("edition")

        def taken() -> pl.DataFrame:
            rows = self.store.ledger.log.rows.filter(pl.col("file").is_null(), source=self.name)
            return self._last_labels(rows.filter(pl.col("validity") != WITHDRAWN))

        ledger = self.store.ledger
        edition = ledger.editions.latest[ledger.names.index(self.name)]
        editions = pl.DataFrame({"task": ledger.scope.tasks["task"], "edition": edition}).filter(edition > 0)
        return Link(ledger.links.get(self.name, {}), keep, heard, taken, editions)

    def _last_labels(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each worker's last label for each edition of a task, as they gave it."""
        scope = self.store.ledger.scope
        rows = rows.filter(IS_LABEL, pl.col("role") != records.CORRECTED)
        rows = rows.unique(["task", "edition", "worker"], keep="last", maintain_order=True)
        task, label = scope.tasks["task"].gather(rows["task"]), scope.asked.texts_of(rows["label"])
        worker = rows["worker"].fill_null(self.name)
        return pl.DataFrame({"task": task, "worker": worker, "label": label, "edition": rows["edition"]})

    def limits(self) -> SpendingLimits:
        return calls.spending_limits(self.store.ledger, self.name)

    def history(self) -> CallHistory:
        return calls.call_history(self.store.ledger, self.name)

    def record(self, steps: Generator[Step, None, None]) -> None:
        calls.record(self.store, self.name, steps, self.notify)

    @property
    def receipt(self) -> Mapping[str, Any] | None:
        return self.store.ledger.receipt(self.name)


def request_for(ledger: LedgerState, name: str, rows: Offsets) -> Request:
    """`rows` has the task of each label."""
    task, labels = np.unique(rows, return_counts=True)
    return Request(
        tasks=pl.DataFrame({"task": ledger.scope.tasks["task"].gather(task), "labels": labels}),
        codes=task,
        heard=partial(_workers, ledger, name, task),
        keys=partial(row_keys, ledger, ledger.names.index(name), task),
        blocked=ledger.blocked(name),
        is_pilot=ledger.offer.stage == "pilot",
    )


def _workers(ledger: LedgerState, name: str, task: Offsets) -> pl.DataFrame:
    is_among = pl.col("task").is_in(pl.Series(task, dtype=pl.Int32).implode())
    rows = ledger.log.current(name).filter(IS_LABEL, is_among).unique(["task", "worker"], maintain_order=True)
    return pl.DataFrame(
        {"task": ledger.scope.tasks["task"].gather(rows["task"]), "worker": rows["worker"].fill_null(name)}
    )
