"""Carry a job on through its connectors, as far as it can go now."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from crowdcost.connectors.connector import Connector, Gone, Paused, Request, Stuck
from crowdcost.connectors.files import INBOX, Files, is_litter, sheets_after
from crowdcost.connectors.functions import FUNCTION, Function, Labeller
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import Faults, listed
from crowdcost.formats.output.writing import check_output
from crowdcost.jobs.intake.coding import as_arriving
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.labels_file import LABELS, delivered_files
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.results.final_labels import deliver
from crowdcost.jobs.results.progress import state_of
from crowdcost.jobs.running.account import SourceAccount, request_for
from crowdcost.jobs.running.approvals import MARGIN, approves_open, approves_order
from crowdcost.jobs.running.calls import drop_receipt, spending_limits
from crowdcost.jobs.state.open_orders import count_in


class UnreadableFile(InputError):
    """A file in the inbox cannot be taken as it is."""


@dataclass
class PausedSources:
    """The `sources` that can do no more in this run, and the `seconds` for which one has asked to be left alone.

    Those of them that are `stuck` will not do more by being waited for.
    """

    sources: set[str] = field(default_factory=set)
    stuck: set[str] = field(default_factory=set)
    seconds: float = 0.0


class User(Protocol):
    """Whoever started the run."""

    def agrees(self) -> bool:
        """Asked before money is committed, when the job's status holds the price."""

    def notify(self, notice: str) -> None: ...

    def on_order(self, labels: dict[str, int]) -> None:
        """So many have just been asked of each source."""

    def on_end(self) -> None:
        """The job is over, and its labels are delivered. No other run can have changed it yet."""


class Run:
    """`functions` answer for their sources. `give_up` names sources whose open orders will never be answered."""

    def __init__(self, job: LoadedJob, user: User, functions: Mapping[str, Labeller], give_up: Sequence[str]) -> None:
        self._job, self._store, self._user = job, job.store, user
        self._functions, self._to_give_up = functions, give_up
        self._has_refused = False
        self._announced: set[tuple[int, str]] = set()  # The round and the source of calls that the user has heard of.
        # These start afresh with each look.
        self._connectors: dict[str, Connector] = {}
        self._display = job.display_or_ids()
        self._paused, self._said = PausedSources(), set[str]()
        for connector in job.connectors.values():
            connector.begin_run()

    def look(self) -> PausedSources | None:
        """Go as far as the job can now. None if a later look would be of no use."""
        job, store = self._job, self._store
        job.apply_changes()
        job.check_sources([*self._to_give_up, *self._functions])
        self._connectors, self._display = self._connect(), job.display_or_ids()
        self._paused, self._said = PausedSources(), set()
        output = store.folder / LABELS if store.folder else None
        if output:
            for name in delivered_files(cleans=bool(store.ledger.settings.cleaned)):
                check_output(output.with_name(name), inputs=job.file.inputs if job.file else ())
        with store.only_run():
            self._play_rounds()
            state = state_of(store.ledger)
            if state in ("done", "stopped"):
                deliver(store, job.final_labels(), self._display.tasks, output)
                self._user.on_end()
                return None
            return self._paused if state == "waiting" and self._is_worth_waiting() else None

    def _play_rounds(self) -> None:
        """Collect answers, order the next round once none is open, and send that, until there is nothing to send."""
        give_up, self._to_give_up = self._to_give_up, ()  # Only what is open now, and no later order.
        self._check_ledger()
        self._collect(give_up)
        if give_up:
            self._refuse_to_give_up_filled_sheets(give_up)
        for name in give_up:
            self._give_up(name)
        while self._job.embedder.prepare(self._user.agrees, self._user.notify):
            self._store.advance(approve=lambda proposal: approves_order(self._store, proposal, self._agrees))
            if self._close_retired() or self._use_held_answers():
                continue  # That may have completed the round.
            if not self._send():
                break
            self._collect()
        self._restore_orders()

    def _connect(self) -> dict[str, Connector]:
        """Those of `job.toml`, and a `Function` for each source that has no other kind."""
        job, settings = self._job, self._store.ledger.settings
        connectors = dict(job.connectors)
        for name in self._store.ledger.names:
            kind = settings.connectors.get(name, FUNCTION)
            if kind == FUNCTION:
                connectors[name] = Function(job.plain_setup(name), function=self._functions.get(name))
            elif name in self._functions:
                raise InputError(f'{name!r} is of the kind {kind}. A function needs kind = "{FUNCTION}".')
        return connectors

    def _is_worth_waiting(self) -> bool:
        """Whether anything that is open may still come by itself."""
        ledger = self._store.ledger
        awaited = {name for name, labels in zip(ledger.names, ledger.open, strict=True) if labels.any()}
        return not self._has_refused and bool(awaited - self._paused.stuck)

    def _agrees(self) -> bool:
        for name, connector in self._connectors.items():
            is_active = name not in self._store.ledger.settings.retired
            if is_active and connector.terms and connector.terms.prices:
                self._notify_once(connector.terms.prices)
        self._has_refused = not self._user.agrees()
        return not self._has_refused

    def _close_retired(self) -> bool:
        """Returns whether any had open labels. A batch is paid for, so it is waited for."""
        ledger = self._store.ledger
        retired = [name for name in ledger.closed_sources if not ledger.receipt(name)]
        unanswered = [name for name in retired if ledger.open[ledger.names.index(name)].any()]
        for name in unanswered:
            self._give_up(name)
        return bool(unanswered)

    def _give_up(self, name: str) -> None:
        self._connectors[name].withdraw(self._account(name, is_closing=True))
        if self._store.ledger.receipt(name):
            drop_receipt(self._store, name)
            self._user.notify(f"The batch at {name} will not be collected. Cancel it there, or it may still be billed.")
        tasks = self._store.close(name)
        self._user.notify(
            f"Gave up waiting for {name} on {counted(tasks, 'task')}." if tasks else f"Nothing is open at {name}."
        )

    def _use_held_answers(self) -> bool:
        """An answer that came unasked is not bought again once the job does want it. Returns whether there was any."""
        ledger = self._store.ledger
        held = ledger.log.unbooked()
        held, used = held.filter(ledger.open[records.cells(held, ledger.names)] > 0), 0
        for (source, file), rows in held.group_by("source", "file", maintain_order=True):
            origin = AnswerOrigin(source=source, file=file, books_unordered=False)
            used += self._store.keep(as_arriving(rows), origin).new
        if used:
            self._user.notify(f"Used {counted(used, 'answer')} that came before they were ordered.")
        return bool(used)

    def _orders_out(self) -> Iterator[tuple[str, Request, str]]:
        """For each that people are working on: its source, what is left of it, and its key."""
        ledger = self._store.ledger
        for dispatch, left in ledger.ordered.outstanding():
            if (name := ledger.names[dispatch.source]) in self._connectors and dispatch.note:
                yield name, request_for(ledger, name, left), dispatch.key

    def _restore_orders(self) -> None:
        for name, request, key in self._orders_out():
            connector = self._connectors[name]
            for notice in filter(None, (connector.unseen_answers(request, key), connector.restore(request, key))):
                self._user.notify(notice)

    def _refuse_to_give_up_filled_sheets(self, give_up: Sequence[str]) -> None:
        for name, request, key in self._orders_out():
            if name in give_up and (unseen := self._connectors[name].unseen_answers(request, key)):
                raise InputError(f"{unseen} Do that before you give the rest up.")

    def _account(self, name: str, *, unread: Faults | None = None, is_closing: bool = False) -> SourceAccount:
        return SourceAccount(
            store=self._store,
            name=name,
            display=self._display,
            notify=self._user.notify,
            notify_once=self._notify_once,
            unread=unread,
            is_closing=is_closing,
        )

    def _check_ledger(self) -> None:
        """A job that had forgotten its orders would place them again, and toss its coins again."""
        folder = self._store.folder
        if folder and (later := sheets_after(folder, len(self._store.ledger.rounds))):
            raise InputError(
                f"{LEDGER} knows nothing of {listed(later, 3)}, so it was deleted, or is an older copy. Put the latest "
                "one back. If those orders were never placed, move them away."
            )

    def _collect(self, give_up: Sequence[str] = ()) -> None:
        faults, unread, folder, ledger = Faults(), Faults(), self._store.folder, self._store.ledger
        inbox = sorted((folder / INBOX).glob("*")) if folder else []
        if stray := [path.name for path in inbox if path.name not in self._connectors and not is_litter(path.name)]:
            by_files = (name for name, connector in self._connectors.items() if isinstance(connector, Files))
            example = f"{INBOX}/{next(by_files, 'SOURCE')}"
            unread.add(f"Move {listed(stray)} from {INBOX} into the folder of its source, such as {example}.")
        for name, connector in self._connectors.items():
            if name in self._paused.sources:
                continue
            account = self._account(name, unread=unread, is_closing=name in (*give_up, *ledger.settings.retired))
            given_up_on = (Gone,) if name in give_up else ()
            with faults.collecting(), suppress(*given_up_on), self._pausing(name):
                connector.collect(account)
        faults.raise_any()
        try:
            unread.raise_any()
        except InputError as error:
            raise UnreadableFile(str(error)) from None

    def _notify_once(self, notice: str) -> None:
        if notice not in self._said:
            self._said.add(notice)
            self._user.notify(notice)

    @contextmanager
    def _pausing(self, name: str) -> Iterator[None]:
        try:
            yield
        except Paused as pause:
            self._paused.sources.add(name)
            if isinstance(pause, Stuck):
                self._paused.stuck.add(name)
            self._paused.seconds = max(self._paused.seconds, pause.wait)
            self._user.notify(str(pause))

    def _send(self) -> bool:
        """Orders go out first, so that people can work while the calls are made."""
        due = self._due()
        if not due or not approves_open(self._store, self._agrees):
            return False
        ledger = self._store.ledger
        now, before = len(ledger.rounds), len(ledger.ordered.dispatches)
        calling = [name for name in due if self._connectors[name].makes_calls]
        for name, rows in due.items():
            if name not in calling:
                with self._pausing(name):
                    self._connectors[name].order(request_for(self._store.ledger, name, rows), self._account(name))
        dispatches = self._store.ledger.ordered.dispatches[before:]
        sent = {ledger.names[dispatch.source] for dispatch in dispatches}
        new = sent | {name for name in calling if (now, name) not in self._announced}
        if new:
            self._user.on_order({name: len(rows) for name, rows in due.items() if name in new})
        if calling:  # Calls can take hours.
            for note in filter(None, (dispatch.note for dispatch in dispatches)):
                self._user.notify(note)
        for name in calling:
            self._announced.add((now, name))
            self._call(name)
        return True

    def _due(self) -> dict[str, Offsets]:
        """By source, the task of each label that the budget covers and that nobody has been asked for."""
        ledger = self._store.ledger
        source, task = ledger.wanted()
        covered = np.zeros_like(ledger.open)
        count_in(covered, source, task, 1)
        due = np.maximum(covered - ledger.ordered.out, 0)
        return {
            name: np.repeat(np.arange(len(labels)), labels)
            for name, labels in zip(ledger.names, due, strict=True)
            if labels.any() and name not in self._paused.sources and not ledger.receipt(name)
        }

    def _call(self, name: str) -> None:
        ledger, limits = self._store.ledger, spending_limits(self._store.ledger, name)
        if limits.approved < limits.price and not approves_open(self._store, self._agrees):
            self._paused.sources.update(self._connectors)  # An earlier source has cost more than was expected.
        if (rows := self._due().get(name)) is None:
            return
        own, heard = ledger.names.index(name), len(self._store.ledger.log.rows)
        with self._pausing(name):
            self._connectors[name].order(request_for(ledger, name, rows), self._account(name))
            ledger = self._store.ledger
            has_progressed = len(ledger.log.rows) > heard or ledger.receipt(name)
            if not has_progressed or ledger.calls[name].out_of_money:
                self._paused.sources.add(name)
        ledger = self._store.ledger
        has_more = name not in self._paused.sources and ledger.ordered.unsent[own].any()
        if has_more and ledger.prices[own] > limits.price * (1 + MARGIN):
            real, expected = (ledger.money(price) for price in (ledger.prices[own], limits.price))
            self._user.notify(f"A call to {name} costs about {real}, where {expected} was expected.")
