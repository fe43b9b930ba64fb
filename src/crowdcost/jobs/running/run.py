"""Carry a job on through its connectors, as far as it can go now."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import numpy as np

from crowdcost.connectors.connector import Connector, Gone, Paused, Stuck
from crowdcost.connectors.display import Display
from crowdcost.connectors.files import INBOX, is_litter, sheets_after
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import counted, money
from crowdcost.formats.faults import Faults, listed
from crowdcost.jobs.intake.coding import as_arriving
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.running.account import SourceAccount, request_for
from crowdcost.jobs.running.approvals import MARGIN, approves_open, approves_order
from crowdcost.jobs.running.calls import drop_receipt, spending_limits
from crowdcost.jobs.state.open_orders import count_in
from crowdcost.jobs.store import JobStore


class Unread(InputError):
    """A file in the inbox cannot be taken as it is."""


@dataclass
class Rest:
    """The `sources` that can do no more in this run, and the `seconds` for which one has asked to be left alone.

    Those of them that are `stuck` will not do more by being waited for.
    """

    sources: set[str] = field(default_factory=set)
    stuck: set[str] = field(default_factory=set)
    seconds: float = 0.0


@dataclass(frozen=True, eq=False)
class Run:
    """`confirm` is asked before money is committed, when the job's status holds the price.

    `notify` gets notices, and `placed` the number of labels that each source has just been asked for.
    """

    store: JobStore
    connectors: Mapping[str, Connector]
    display: Display
    confirm: Callable[[], bool]
    notify: Callable[[str], None]
    placed: Callable[[dict[str, int]], None]
    rest: Rest = field(default_factory=Rest)
    called: set[tuple[int, str]] = field(default_factory=set)  # By round: callers whose order has been announced.
    _said: set[str] = field(default_factory=set)

    def go_on(self, give_up: tuple[str, ...] = ()) -> None:
        """`give_up` names sources whose open orders will never be answered."""
        self._check_ledger()
        self._collect(give_up)
        for name in give_up:
            self._give_up(name)
        while True:
            ledger = self.store.advance(lambda proposal: approves_order(self.store, proposal, self._agrees))
            # A batch is paid for, so it is waited for.
            retired = [name for name in ledger.settings.retired if not ledger.receipt(name)]
            if unanswered := [name for name in retired if ledger.open[ledger.names.index(name)].any()]:
                for name in unanswered:
                    self._give_up(name)
            elif self._use_held_answers():
                continue
            elif self._send():
                self._collect()
            else:
                break
        self._restore_orders()

    def is_worth_waiting(self) -> bool:
        """Whether anything that is open may still come by itself."""
        ledger = self.store.ledger
        return any(
            labels.any() and name not in self.rest.stuck for name, labels in zip(ledger.names, ledger.open, strict=True)
        )

    def _agrees(self) -> bool:
        for name, connector in self.connectors.items():
            is_active = name not in self.store.ledger.settings.retired
            if is_active and connector.terms and connector.terms.prices:
                self._notify_once(connector.terms.prices)
        return self.confirm()

    def _give_up(self, name: str) -> None:
        self.connectors[name].withdraw(self._account(name, is_closing=True))
        if self.store.ledger.receipt(name):
            drop_receipt(self.store, name)
            self.notify(f"The batch at {name} will not be collected. Cancel it there, or it may still be billed.")
        tasks = self.store.close(name)
        self.notify(
            f"Gave up waiting for {name} on {counted(tasks, 'task')}." if tasks else f"Nothing is open at {name}."
        )

    def _use_held_answers(self) -> bool:
        """An answer that came unasked is not bought again once the job does want it. Returns whether there was any."""
        ledger = self.store.ledger
        held = ledger.log.unbooked()
        held, used = held.filter(ledger.open[records.cells(held, ledger.names)] > 0), 0
        for (source, file), rows in held.group_by("source", "file", maintain_order=True):
            origin = AnswerOrigin(source=source, file=file, books_unordered=False)
            used += self.store.keep(as_arriving(rows), origin).new
        if used:
            self.notify(f"Used {counted(used, 'answer')} that came before they were ordered.")
        return bool(used)

    def _restore_orders(self) -> None:
        ledger = self.store.ledger
        for dispatch, left in ledger.ordered.outstanding():
            name = ledger.names[dispatch.source]
            connector = self.connectors.get(name)
            if connector is None or not dispatch.note:
                continue
            if notice := connector.restore(request_for(ledger, name, left), dispatch.key):
                self.notify(notice)

    def _account(self, name: str, *, unread: Faults | None = None, is_closing: bool = False) -> SourceAccount:
        return SourceAccount(
            store=self.store,
            name=name,
            display=self.display,
            say=self.notify,
            notify=self._notify_once,
            unread=unread,
            is_closing=is_closing,
        )

    def _check_ledger(self) -> None:
        """A job that had forgotten its orders would place them again, and toss its coins again."""
        folder = self.store.folder
        if folder and (later := sheets_after(folder, len(self.store.ledger.rounds))):
            raise InputError(
                f"{LEDGER} knows nothing of {listed(later, 3)}, so it was deleted, or is an older copy. Put the latest "
                "one back. If those orders were never placed, move them away."
            )

    def _collect(self, give_up: tuple[str, ...] = ()) -> None:
        faults, unread, folder, ledger = Faults(), Faults(), self.store.folder, self.store.ledger
        inbox = sorted((folder / INBOX).glob("*")) if folder else []
        if stray := [path.name for path in inbox if path.name not in self.connectors and not is_litter(path.name)]:
            example = f"{INBOX}/{next(iter(self.connectors))}"
            unread.add(f"Move {listed(stray)} from {INBOX} into the folder of its source, such as {example}.")
        for name, connector in self.connectors.items():
            if name in self.rest.sources:
                continue
            account = self._account(name, unread=unread, is_closing=name in (*give_up, *ledger.settings.retired))
            given_up_on = (Gone,) if name in give_up else ()
            with faults.collecting(), suppress(*given_up_on), self._pausing(name):
                connector.collect(account)
        faults.raise_any()
        try:
            unread.raise_any()
        except InputError as error:
            raise Unread(str(error)) from None

    def _notify_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self.notify(notice)

    @contextmanager
    def _pausing(self, name: str) -> Iterator[None]:
        try:
            yield
        except Paused as pause:
            self.rest.sources.add(name)
            if isinstance(pause, Stuck):
                self.rest.stuck.add(name)
            self.rest.seconds = max(self.rest.seconds, pause.wait)
            self.notify(str(pause))

    def _send(self) -> bool:
        """Orders go out first, so that people can work while the calls are made."""
        due = self._due()
        if not due or not approves_open(self.store, self._agrees):
            return False
        ledger = self.store.ledger
        now, before = len(ledger.rounds), len(ledger.ordered.dispatches)
        calling = [name for name in due if self.connectors[name].makes_calls]
        for name, rows in due.items():
            if name not in calling:
                with self._pausing(name):
                    self.connectors[name].order(request_for(self.store.ledger, name, rows), self._account(name))
        dispatches = self.store.ledger.ordered.dispatches[before:]
        sent = {ledger.names[dispatch.source] for dispatch in dispatches}
        new = sent | {name for name in calling if (now, name) not in self.called}
        if new:
            self.placed({name: len(rows) for name, rows in due.items() if name in new})
        if calling:  # Calls can take hours.
            for note in filter(None, (dispatch.note for dispatch in dispatches)):
                self.notify(note)
        for name in calling:
            self.called.add((now, name))
            self._call(name)
        return True

    def _due(self) -> dict[str, Offsets]:
        """By source, the task of each label that the budget covers and that nobody has been asked for."""
        ledger = self.store.ledger
        source, task = ledger.wanted()
        covered = np.zeros_like(ledger.open)
        count_in(covered, source, task, 1)
        due = np.maximum(covered - ledger.ordered.out, 0)
        return {
            name: np.repeat(np.arange(len(labels)), labels)
            for name, labels in zip(ledger.names, due, strict=True)
            if labels.any() and name not in self.rest.sources and not ledger.receipt(name)
        }

    def _call(self, name: str) -> None:
        ledger, limits = self.store.ledger, spending_limits(self.store.ledger, name)
        if limits.approved < limits.price and not approves_open(self.store, self._agrees):
            self.rest.sources.update(self.connectors)  # An earlier source has cost more than was expected.
        if (rows := self._due().get(name)) is None:
            return
        own, heard = ledger.names.index(name), len(self.store.ledger.log.rows)
        with self._pausing(name):
            self.connectors[name].order(request_for(ledger, name, rows), self._account(name))
            ledger = self.store.ledger
            has_progressed = len(ledger.log.rows) > heard or ledger.receipt(name)
            if not has_progressed or ledger.calls[name].out_of_money:
                self.rest.sources.add(name)
        ledger = self.store.ledger
        has_more = name not in self.rest.sources and ledger.ordered.unsent[own].any()
        if has_more and ledger.prices[own] > limits.price * (1 + MARGIN):
            real, expected = (money(price, ledger.settings.currency) for price in (ledger.prices[own], limits.price))
            self.notify(f"A call to {name} costs about {real}, where {expected} was expected.")
