"""Add a ledger's events up into its state, one after another."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeVar

import numpy as np
import polars as pl

from crowdcost.core.labels import Offsets
from crowdcost.jobs.keys import NO_PART_OF_QUOTE
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.settings import Scope, Settings, asked_in
from crowdcost.jobs.state.answer_log import (
    CURRENT,
    IS_BOUGHT,
    IS_CURRENT,
    IS_INHERITED,
    IS_LABEL,
    OUTDATED,
    SUPERSEDED,
    WITHDRAWN,
)
from crowdcost.jobs.state.ledger_state import EMBEDDER, Inheritance, LedgerState, OrderedRound, Revision
from crowdcost.jobs.state.open_orders import Dispatch

# After one of these, the state is built afresh.
SETUP = (events.TasksListed, events.ClassesListed, events.SettingsSet, events.Inherited)
_AFTER_VECTORS_OFFER = (events.Embedded, events.SettingsSet, events.Quoted, events.Ordered, events.Ended)
_Kind = TypeVar("_Kind", bound=Event)


class LedgerStateBuilder:
    def __init__(self, found: Sequence[Event]) -> None:
        """From all of a ledger's events. The last tasks, classes and settings apply."""
        scope = Scope.of(_last(found, events.TasksListed), _last(found, events.ClassesListed))
        self.ledger = LedgerState(_last(found, events.Started), scope, Settings.of(_last(found, events.SettingsSet)))
        # As they were at the event that is being added.
        self._settings: events.SettingsSet | None = None
        self._classes = scope.asked
        self._frozen: events.Accepted | events.Sampled | None = None
        self.add(found)

    def add(self, found: Sequence[Event]) -> None:
        ledger = self.ledger
        # Calls are recorded a few at a time, and are quick to read only together.
        for (are_answers, _), group in groupby(found, _batch):
            if are_answers:
                self._add_answers([event for event in group if isinstance(event, events.Answered)])
            else:
                for event in group:
                    self._add(event)
        ledger.last_change = found[-1].at if found else ledger.last_change
        ledger.forget_derived()

    def _add(self, event: Event) -> None:
        ledger = self.ledger
        if event.changes_labels:
            ledger.has_ended, ledger.delivered = False, None
        if isinstance(event, _AFTER_VECTORS_OFFER):
            ledger.vectors_offer = None
        if isinstance(event, events.Ordered | events.Quoted | events.Ended):
            ledger.answers_used = len(ledger.log.rows)
        match event:
            case events.TasksListed():
                ledger.content, ledger.kept, ledger.grouped = [], [], None
            case events.ClassesListed():
                self._classes = asked_in(event)
            case events.ContentSeen():
                ledger.content.append(event)
            case events.ContentKept():
                ledger.kept.append(event)
            case events.Grouped():
                ledger.grouped = event
                if ledger.settings.options.target_margin and not ledger.open.any():
                    self._change_offer(quote=None, price=None)
            case events.Drawn():
                ledger.draws.append(event)
            case events.SettingsSet():
                self._set(event)
            case events.Inherited():
                self._inherit(event)
            case events.Accepted() | events.Sampled():
                self._frozen = event
            case events.Ordered():
                self._order(event)
            case events.Quoted():
                ledger.offer = event
            case events.VectorsQuoted():
                ledger.vectors_offer = event
            case events.Embedded():
                ledger.accounts.vectors += event.cost
                ledger.calls[EMBEDDER] = events.NO_CALLS.model_copy(update={"unconfirmed": event.unconfirmed})
            case events.Approved():
                ledger.approved = event
                self._change_offer(price=None)
            case events.Sent():
                task = records.unpacked([event], records.SENT)["task"].to_numpy().astype(np.int64)
                ledger.ordered.send(
                    Dispatch(len(ledger.rounds), ledger.names.index(event.source), event.key, task, event.note)
                )
                ledger.editions.is_announced = True
                ledger.is_guideline_in_use |= event.source == ledger.expert
            case events.Announced():
                ledger.editions.is_announced = True
                ledger.is_guideline_in_use |= bool(ledger.of_experts(ledger.open).any())
            case events.Linked():
                ledger.links[event.source] = event.link
            case events.Settled():
                self._settle(event)
            case events.Withdrawn():
                self._withdraw(event)
            case events.Undone():
                ledger.past_changes += bool((self._take_back(event)["round"] < len(ledger.rounds)).any())
            case events.AskedAgain():
                self._ask_again(event)
            case events.Cancelled():
                self._cancel(event)
            case events.Ended():
                ledger.has_ended = ledger.has_ever_ended = True
            case events.Delivered():
                ledger.delivered, ledger.has_ever_ended = event, True
                ledger.written.update(filter(None, (event.digest, event.changes)))

    def _set(self, new: events.SettingsSet) -> None:
        ledger = self.ledger
        old, self._settings = self._settings, new
        prices = {source.name: source.price for source in new.sources}
        ledger.listed_prices = np.array([prices.get(name, 0.0) for name in ledger.names])
        if old and (old.instructions, old.definitions) != (new.instructions, new.definitions):
            ledger.answers_before_change = len(ledger.log.rows)
        # Another seed is no reason to buy more.
        ledger.has_ended &= old is not None and old.model_dump(exclude={"seed"}) == new.model_dump(exclude={"seed"})
        if not ledger.open.any():  # The quote was for other settings, and the next step makes a new one.
            is_same = old is not None and _quoted_terms(old) == _quoted_terms(new)
            self._change_offer(price=None, quote=ledger.offer.quote if is_same else None)
        elif not (ledger.rounds and ledger.rounds[-1].event.by_ask):
            ledger.ordered.reprice(ledger.listed_prices)
        ledger.identities |= {source.name: source.identity for source in new.sources if source.identity is not None}
        self._let_calls_go_on()

    def _inherit(self, event: events.Inherited) -> None:
        ledger = self.ledger
        assert self._settings is not None
        ledger.inheritance = Inheritance(event, Settings.of(self._settings), self._classes)
        changed = ledger.inheritance.changed(ledger.settings)
        ledger.calls |= {name: calls for name, calls in event.calls.items() if name not in changed}

    def _settle(self, event: events.Settled) -> None:
        ledger, calls = self.ledger, self.ledger.calls[event.source]
        ledger.calls[event.source] = calls.model_copy(update={"unconfirmed": 0})
        if event.source == EMBEDDER:
            ledger.accounts.vectors += event.amount
        else:
            ledger.accounts.spent[ledger.names.index(event.source)] += event.amount
        ledger.settled.append(event)
        ledger.has_ended &= not event.resumes
        self._let_calls_go_on()

    def _let_calls_go_on(self) -> None:
        ledger = self.ledger
        ledger.calls = {name: calls.model_copy(update={"out_of_money": False}) for name, calls in ledger.calls.items()}

    def _change_offer(self, **changes: object) -> None:
        ledger = self.ledger
        ledger.offer = ledger.offer.model_copy(update=changes)

    def _order(self, event: events.Ordered) -> None:
        ledger = self.ledger
        source, task = records.cells(records.unpacked([event], records.ORDER), ledger.names)
        is_seeded = self._settings is not None and self._settings.options.seed is not None
        ledger.rounds.append(OrderedRound(event, source, task, self._frozen, is_seeded))
        ledger.ordered.order(source, task, len(ledger.rounds), ledger.listed_prices)
        ledger.offer, self._frozen = event, None
        ledger.files.begin_round()
        if event.tasks_differ and ledger.inheritance and ledger.expert:
            ledger.inheritance.doubted.add(ledger.expert)
            ledger.past_changes += 1
        if event.by_ask and ledger.expert:
            ledger.is_guideline_in_use |= bool((source == ledger.names.index(ledger.expert)).any())

    def _add_answers(self, batch: Sequence[events.Answered]) -> None:
        ledger = self.ledger
        for event in batch:
            ledger.files.add(event)
            if event.source and event.calls:
                has_new_labels = event.calls.labels > ledger.calls.get(event.source, events.NO_CALLS).labels
                ledger.is_guideline_in_use |= event.source == ledger.expert and (
                    has_new_labels or bool(event.calls.receipt)
                )
                ledger.calls[event.source] = event.calls
            if event.corrections:
                self._correct(event)
        rows = records.unpacked(batch, records.ANSWERS)
        if rows.is_empty():
            return
        ledger.has_ended, ledger.delivered = False, None
        source, task = records.cells(rows, ledger.names)
        edition, validity = rows["edition"].to_numpy(), pl.lit(CURRENT)
        is_current = edition == ledger.editions.latest[source, task]
        if not is_current.all():
            is_void = pl.Series(ledger.editions.is_void(source, task, edition))
            if_stale = pl.when(is_void).then(pl.lit(OUTDATED)).otherwise(pl.lit(SUPERSEDED))
            validity = pl.when(pl.Series(is_current)).then(validity).otherwise(if_stale)
        # An answer belongs to the round that ordered it, however late it comes: a pilot's must count as random.
        ordered_in = np.where(
            ledger.ordered.asked[source, task] > 0, ledger.ordered.round[source, task], len(ledger.rounds)
        )
        ledger.past_changes += bool((ordered_in < len(ledger.rounds)).any())
        ledger.log.add(
            rows.with_columns(
                label=ledger.scope.asked.recoded(rows["label"], self._classes),
                round=ordered_in,
                file=pl.lit(batch[0].file, pl.String),
                validity=validity,
            )
        )
        if batch[0].file == records.EARLIER_JOB:
            ledger.is_guideline_in_use |= ledger.expert in rows["source"]
            return
        self._bill(rows.filter(IS_BOUGHT), 1)
        is_bought, has_label = (rows["role"] == records.BOUGHT).to_numpy(), rows["label"].is_not_null().to_numpy()
        has_failed = (rows["outcome"] == records.FAILED).to_numpy()
        fills, late = is_bought & is_current & ~has_failed, is_bought & ~is_current & has_label
        ledger.ordered.fill(source[fills], task[fills], has_label[fills])
        if late.any():
            ledger.editions.pay(source[late], task[late], edition[late])

    def _bill(self, bought: pl.DataFrame, sign: int) -> None:
        ledger = self.ledger
        source, _ = records.cells(bought, ledger.names)
        has_label, cost = bought["label"].is_not_null().to_numpy(), bought["cost"].to_numpy()
        ledger.accounts.add(source, has_label, cost, ledger.agreed_terms(bought)["price"].to_numpy(), sign)

    def _correct(self, event: events.Answered) -> None:
        ledger = self.ledger
        sources = tuple(records.unpacked([event], records.ANSWERS)["source"].unique().sort())
        self._revise(Revision(at=event.at, kind="corrected", size=event.corrections, sources=sources, file=event.file))
        if not ledger.open.any() and not ledger.has_ended:
            self._change_offer(quote=None, price=None)

    def _withdraw(self, event: events.Withdrawn) -> None:
        rows = self._take_back(event)
        sources = tuple(sorted(rows["source"].unique()))
        self.ledger.files.withdraw(event.file, set(sources))
        self._revise(Revision(at=event.at, kind="withdrawn", size=len(rows), sources=sources, file=event.file))
        self._change_offer(quote=None, price=None, drifts=())

    def _take_back(self, event: events.Withdrawn | events.Undone) -> pl.DataFrame:
        """Its answers come off the bill, and their orders are open again. Returns their rows."""
        ledger = self.ledger
        numbers = records.unpacked([event], records.WITHDRAWN)["answer"]
        is_chosen = pl.int_range(len(ledger.log.rows), dtype=pl.UInt32, eager=True).is_in(numbers.implode())
        rows = ledger.log.rows.filter(is_chosen)
        ledger.log.mark(is_chosen, WITHDRAWN)
        self._bill(rows.filter(IS_BOUGHT, ~IS_INHERITED), -1)
        stale = rows.filter(IS_BOUGHT, IS_LABEL, ~IS_CURRENT)
        ledger.editions.pay(*records.cells(stale, ledger.names), stale["edition"].to_numpy(), -1)

        cell = ["source", "task"]
        gone = rows.filter(IS_BOUGHT, IS_CURRENT).group_by(cell).agg(pl.col("round").min(), withdrawn=IS_LABEL.sum())
        kept = ledger.log.rows.filter(IS_BOUGHT, IS_CURRENT, IS_LABEL).group_by(cell).agg(remaining=pl.len())
        gone = gone.join(kept, on=cell, how="left").fill_null(0).cast({"withdrawn": pl.Int64, "remaining": pl.Int64})
        counts = (gone[name].to_numpy() for name in ("round", "withdrawn", "remaining"))
        ledger.ordered.take_back(*records.cells(gone, ledger.names), *counts)
        return rows

    def _cancel(self, event: events.Cancelled) -> None:
        ledger = self.ledger
        source, task = records.cells(records.unpacked([event], records.ORDER), ledger.names)
        for number, past in enumerate(ledger.rounds, 1):
            own = ledger.ordered.round[source, task] == number
            past.drop(source[own], task[own], len(ledger.offered))
        ledger.ordered.cancel(source, task)
        ledger.past_changes += 1
        self._change_offer(quote=None, price=None)

    def _ask_again(self, event: events.AskedAgain) -> None:
        ledger = self.ledger
        rows = records.unpacked([event], records.ASKED_AGAIN)
        source, task = records.cells(rows, ledger.names)
        is_ordered = rows["ordered"].to_numpy().astype(bool)
        if event.reason in ("guideline", "classes"):
            ledger.is_guideline_in_use, ledger.answers_before_guideline = False, len(ledger.log.rows)
            if ledger.inheritance:  # Nobody can say which of the earlier tasks it touches.
                ledger.inheritance.doubted.update(rows["source"].unique(), filter(None, [ledger.expert]))
        if event.reason != "unanswered":
            self._change_reference(event, source, task)
        is_first = is_ordered & (ledger.ordered.asked[source, task] == 0) & ~ledger.is_in_pilot[source, task]
        ledger.ordered.round[source[is_first], task[is_first]] = len(ledger.rounds)
        ledger.ordered.start_over(source, task, is_ordered)
        for past in ledger.rounds:
            is_kept = ledger.ordered.asked[past.source, past.task] > 0
            past.source, past.task = past.source[is_kept], past.task[is_kept]

        sources = tuple(rows["source"].unique().sort())
        size = rows["task"].n_unique()
        self._revise(Revision(at=event.at, kind=event.reason, size=size, sources=sources, note=event.note))
        # What is ordered again is priced and agreed to like a pilot, and a new quote follows it.
        ledger.offer, ledger.approved = events.Offer(stage="pilot", quote=None, drifts=()), None

    def _change_reference(self, event: events.AskedAgain, source: Offsets, task: Offsets) -> None:
        """The answers in these cells no longer hold, and the proof starts afresh."""
        ledger = self.ledger
        ledger.answers_before_change = len(ledger.log.rows)
        orders, is_void = ledger.ordered, event.reason == "content"
        ledger.editions.end(source, task, orders.owed[source, task], orders.price[source, task], is_void=is_void)
        orders.price[source, task] = ledger.listed_prices[source]

        is_touched = np.zeros(ledger.open.shape, bool)
        is_touched[source, task] = True
        is_stale, validity = (
            pl.Series(is_touched[records.cells(ledger.log.rows, ledger.names)]),
            ledger.log.rows["validity"],
        )
        if is_void:
            ledger.log.mark(is_stale & (validity != WITHDRAWN), OUTDATED)
        else:
            ledger.log.mark(is_stale & (validity == CURRENT), SUPERSEDED)

        ledger.proof += any(past.frozen for past in ledger.rounds)
        ledger.rounds = [replace(past, frozen=None) for past in ledger.rounds]
        ledger.earlier_rounds = len(ledger.rounds)

    def _revise(self, revision: Revision) -> None:
        ledger = self.ledger
        ledger.revisions.append(revision)
        ledger.doubted_rounds = len(ledger.rounds)
        ledger.past_changes += 1


def _quoted_terms(settings: events.SettingsSet) -> tuple[object, ...]:
    return settings.targets, settings.options.model_dump(exclude=set(NO_PART_OF_QUOTE)), settings.sources


def _last(found: Sequence[Event], kind: type[_Kind]) -> _Kind:
    return next(event for event in reversed(found) if isinstance(event, kind))


def _batch(event: Event) -> tuple[bool, str | None]:
    return (True, event.file) if isinstance(event, events.Answered) else (False, None)
