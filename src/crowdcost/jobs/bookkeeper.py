"""Add a ledger's events up into a book, one after another."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np
import polars as pl

from crowdcost.jobs import events, records
from crowdcost.jobs.answer_log import (
    CURRENT,
    IS_BOUGHT,
    IS_CURRENT,
    IS_LABEL,
    OUTDATED,
    SUPERSEDED,
    WITHDRAWN,
)
from crowdcost.jobs.book import Book, Revision, Round
from crowdcost.jobs.events import Event
from crowdcost.jobs.open_orders import Dispatch
from crowdcost.jobs.settings import Scope, Settings, asked_in
from crowdcost.labels import Offsets

# After one of these, the book is made afresh.
SETUP = (events.TasksListed, events.ClassesListed, events.SettingsSet)
_Kind = TypeVar("_Kind", bound=Event)


class Bookkeeper:
    def __init__(self, found: Sequence[Event]) -> None:
        """From all of a ledger's events. The last tasks, classes and settings apply."""
        scope = Scope.of(_last(found, events.TasksListed), _last(found, events.ClassesListed))
        self.book = Book(_last(found, events.Started), scope, Settings.of(_last(found, events.SettingsSet)))
        # As they were at the event that is being added.
        self._settings: events.SettingsSet | None = None
        self._classes = scope.asked
        self._frozen: events.Accepted | events.Sampled | None = None
        self.add(found)

    def add(self, found: Sequence[Event]) -> None:
        book = self.book
        # Calls are recorded a few at a time, and are quick to read only together.
        for (are_answers, _), group in groupby(found, _batch):
            if are_answers:
                self._add_answers([event for event in group if isinstance(event, events.Answered)])
            else:
                for event in group:
                    self._add(event)
        book.last_change = found[-1].at if found else book.last_change
        book.forget_derived()

    def _add(self, event: Event) -> None:
        book = self.book
        if event.changes_labels:
            book.has_ended, book.delivered = False, None
        match event:
            case events.TasksListed():
                book.content = []
            case events.ClassesListed():
                self._classes = asked_in(event)
            case events.ContentSeen():
                book.content.append(event)
            case events.SettingsSet():
                self._set(event)
            case events.Accepted() | events.Sampled():
                self._frozen = event
            case events.Ordered():
                self._order(event)
            case events.Quoted():
                book.offer = event
            case events.Approved():
                book.approved = event
                self._change_offer(price=None)
            case events.Sent():
                task = records.unpacked([event], records.SENT)["task"].to_numpy().astype(np.int64)
                book.ordered.send(
                    Dispatch(len(book.rounds), book.names.index(event.source), event.key, task, event.note)
                )
                book.editions.is_announced = True
                book.is_guideline_in_use |= event.source == book.expert
            case events.Announced():
                book.editions.is_announced = True
                book.is_guideline_in_use |= bool(book.expert and book.open[-1].any())
            case events.Linked():
                book.links[event.source] = event.link
            case events.Settled():
                self._settle(event)
            case events.Withdrawn():
                self._withdraw(event)
            case events.AskedAgain():
                self._ask_again(event)
            case events.Cancelled():
                self._cancel(event)
            case events.Ended():
                book.has_ended = book.has_ever_ended = True
            case events.Delivered():
                book.delivered, book.has_ever_ended = event, True
                book.written |= {event.digest} if event.digest else set()

    def _set(self, new: events.SettingsSet) -> None:
        book = self.book
        old, self._settings = self._settings, new
        prices = {source.name: source.price for source in new.sources}
        book.listed_prices = np.array([prices.get(name, 0.0) for name in book.names])
        if old and (old.instructions, old.definitions) != (new.instructions, new.definitions):
            book.answers_before_change = len(book.log.rows)
        # Another seed is no reason to buy more.
        book.has_ended &= old is not None and old.model_dump(exclude={"seed"}) == new.model_dump(exclude={"seed"})
        if not book.open.any():  # The quote was for other settings, and the next step makes a new one.
            is_same = old and (old.targets, old.risk, old.sources) == (new.targets, new.risk, new.sources)
            self._change_offer(price=None, quote=book.offer.quote if is_same else None)
        elif not (book.rounds and book.rounds[-1].event.by_ask):
            book.ordered.reprice(book.listed_prices)
        book.identities |= {source.name: source.identity for source in new.sources if source.identity is not None}
        self._let_calls_go_on()

    def _settle(self, event: events.Settled) -> None:
        book, calls = self.book, self.book.calls[event.source]
        book.calls[event.source] = calls.model_copy(update={"unconfirmed": 0})
        book.accounts.spent[book.names.index(event.source)] += event.amount
        book.settled.append(event)
        book.has_ended &= not event.resumes
        self._let_calls_go_on()

    def _let_calls_go_on(self) -> None:
        book = self.book
        book.calls = {name: calls.model_copy(update={"out_of_money": False}) for name, calls in book.calls.items()}

    def _change_offer(self, **changes: object) -> None:
        book = self.book
        book.offer = book.offer.model_copy(update=changes)

    def _order(self, event: events.Ordered) -> None:
        book = self.book
        source, task = records.cells(records.unpacked([event], records.ORDER), book.names)
        is_seeded = self._settings is not None and self._settings.seed is not None
        book.rounds.append(Round(event, source, task, self._frozen, is_seeded))
        book.ordered.order(source, task, len(book.rounds), book.listed_prices)
        book.offer, self._frozen = event, None
        if event.by_ask and book.expert:
            book.is_guideline_in_use |= bool((source == book.names.index(book.expert)).any())

    def _add_answers(self, batch: Sequence[events.Answered]) -> None:
        book = self.book
        for event in batch:
            book.files.add(event)
            if event.source and event.calls:
                has_new_labels = event.calls.labels > book.calls.get(event.source, events.NO_CALLS).labels
                book.is_guideline_in_use |= event.source == book.expert and (
                    has_new_labels or bool(event.calls.receipt)
                )
                book.calls[event.source] = event.calls
            if event.corrections:
                self._correct(event)
        rows = records.unpacked(batch, records.ANSWERS)
        if rows.is_empty():
            return
        book.has_ended, book.delivered = False, None
        source, task = records.cells(rows, book.names)
        edition, validity = rows["edition"].to_numpy(), pl.lit(CURRENT)
        is_current = edition == book.editions.latest[source, task]
        if not is_current.all():
            is_void = pl.Series(book.editions.is_void(source, task, edition))
            if_stale = pl.when(is_void).then(pl.lit(OUTDATED)).otherwise(pl.lit(SUPERSEDED))
            validity = pl.when(pl.Series(is_current)).then(validity).otherwise(if_stale)
        # An answer belongs to the round that ordered it, however late it comes: a pilot's must count as random.
        ordered_in = np.where(book.ordered.asked[source, task] > 0, book.ordered.round[source, task], len(book.rounds))
        book.past_changes += bool((ordered_in < len(book.rounds)).any())
        book.log.add(
            rows.with_columns(
                label=book.scope.asked.recoded(rows["label"], self._classes),
                round=ordered_in,
                file=pl.lit(batch[0].file, pl.String),
                validity=validity,
            )
        )
        self._bill(rows.filter(IS_BOUGHT), 1)
        is_bought, has_label = (rows["role"] == records.BOUGHT).to_numpy(), rows["label"].is_not_null().to_numpy()
        has_failed = (rows["outcome"] == records.FAILED).to_numpy()
        fills, late = is_bought & is_current & ~has_failed, is_bought & ~is_current & has_label
        book.ordered.fill(source[fills], task[fills], has_label[fills])
        if late.any():
            book.editions.pay(source[late], task[late], edition[late])

    def _bill(self, bought: pl.DataFrame, sign: int) -> None:
        book = self.book
        source, _ = records.cells(bought, book.names)
        has_label, cost = bought["label"].is_not_null().to_numpy(), bought["cost"].to_numpy()
        book.accounts.book(source, has_label, cost, book.agreed_terms(bought)["price"].to_numpy(), sign)

    def _correct(self, event: events.Answered) -> None:
        book = self.book
        sources = tuple(records.unpacked([event], records.ANSWERS)["source"].unique().sort())
        self._revise(Revision(at=event.at, kind="corrected", size=event.corrections, sources=sources, file=event.file))
        if not book.open.any() and not book.has_ended:
            self._change_offer(quote=None, price=None)

    def _withdraw(self, event: events.Withdrawn) -> None:
        book = self.book
        numbers = records.unpacked([event], records.WITHDRAWN)["answer"]
        is_chosen = pl.int_range(len(book.log.rows), dtype=pl.UInt32, eager=True).is_in(numbers.implode())
        rows = book.log.rows.filter(is_chosen)
        book.log.mark(is_chosen, WITHDRAWN)
        self._bill(rows.filter(IS_BOUGHT), -1)
        stale = rows.filter(IS_BOUGHT, IS_LABEL, ~IS_CURRENT)
        book.editions.pay(*records.cells(stale, book.names), stale["edition"].to_numpy(), -1)

        cell = ["source", "task"]
        gone = rows.filter(IS_BOUGHT, IS_CURRENT).group_by(cell).agg(pl.col("round").min(), withdrawn=IS_LABEL.sum())
        kept = book.log.rows.filter(IS_BOUGHT, IS_CURRENT, IS_LABEL).group_by(cell).agg(remaining=pl.len())
        gone = gone.join(kept, on=cell, how="left").fill_null(0).cast({"withdrawn": pl.Int64, "remaining": pl.Int64})
        counts = (gone[name].to_numpy() for name in ("round", "withdrawn", "remaining"))
        book.ordered.take_back(*records.cells(gone, book.names), *counts)

        sources = tuple(sorted(rows["source"].unique()))
        book.files.withdraw(event.file, set(sources))
        self._revise(Revision(at=event.at, kind="withdrawn", size=len(rows), sources=sources, file=event.file))
        self._change_offer(quote=None, price=None, drifts=())

    def _cancel(self, event: events.Cancelled) -> None:
        book = self.book
        source, task = records.cells(records.unpacked([event], records.ORDER), book.names)
        for number, past in enumerate(book.rounds, 1):
            own = book.ordered.round[source, task] == number
            past.drop(source[own], task[own], len(book.offered))
        book.ordered.cancel(source, task)
        book.past_changes += 1
        self._change_offer(quote=None, price=None)

    def _ask_again(self, event: events.AskedAgain) -> None:
        book = self.book
        rows = records.unpacked([event], records.ASKED_AGAIN)
        source, task = records.cells(rows, book.names)
        is_ordered = rows["ordered"].to_numpy().astype(bool)
        if event.reason in ("guideline", "classes"):
            book.is_guideline_in_use = False
        if event.reason != "unanswered":
            self._change_reference(event, source, task)
        is_first = is_ordered & (book.ordered.asked[source, task] == 0) & ~book.is_in_pilot[source, task]
        book.ordered.round[source[is_first], task[is_first]] = len(book.rounds)
        book.ordered.start_over(source, task, is_ordered)
        for past in book.rounds:
            is_kept = book.ordered.asked[past.source, past.task] > 0
            past.source, past.task = past.source[is_kept], past.task[is_kept]

        sources = tuple(rows["source"].unique().sort())
        size = rows["task"].n_unique()
        self._revise(Revision(at=event.at, kind=event.reason, size=size, sources=sources, note=event.note))
        # What is ordered again is priced and agreed to like a pilot, and a new quote follows it.
        book.offer, book.approved = events.Offer(stage="pilot", quote=None, drifts=()), None

    def _change_reference(self, event: events.AskedAgain, source: Offsets, task: Offsets) -> None:
        """The answers in these cells no longer hold, and the proof starts afresh."""
        book = self.book
        book.answers_before_change = len(book.log.rows)
        orders, is_void = book.ordered, event.reason == "content"
        book.editions.end(source, task, orders.owed[source, task], orders.price[source, task], is_void=is_void)
        orders.price[source, task] = book.listed_prices[source]

        is_touched = np.zeros(book.open.shape, bool)
        is_touched[source, task] = True
        is_stale, validity = pl.Series(is_touched[records.cells(book.log.rows, book.names)]), book.log.rows["validity"]
        if is_void:
            book.log.mark(is_stale & (validity != WITHDRAWN), OUTDATED)
        else:
            book.log.mark(is_stale & (validity == CURRENT), SUPERSEDED)

        book.proof += any(past.frozen for past in book.rounds)
        book.rounds = [replace(past, frozen=None) for past in book.rounds]
        book.earlier_rounds = len(book.rounds)

    def _revise(self, revision: Revision) -> None:
        book = self.book
        book.revisions.append(revision)
        book.doubted_rounds = len(book.rounds)
        book.past_changes += 1


def _last(found: Sequence[Event], kind: type[_Kind]) -> _Kind:
    return next(event for event in reversed(found) if isinstance(event, kind))


def _batch(event: Event) -> tuple[bool, str | None]:
    return (True, event.file) if isinstance(event, events.Answered) else (False, None)
