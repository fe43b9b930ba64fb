"""What the ledger's events add up to: money, open orders and the standing of the certificate. It needs no model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from crowdcost.buying.claims import Claims
from crowdcost.buying.history import SLACK, JobOrder, running_total, standing_of
from crowdcost.buying.reference import Reference
from crowdcost.buying.standing import Standing
from crowdcost.jobs import events, records
from crowdcost.jobs.accounts import Accounts, rounded
from crowdcost.jobs.answer_log import (
    CURRENT,
    IS_BOUGHT,
    IS_CURRENT,
    IS_LABEL,
    OUTDATED,
    SUPERSEDED,
    WITHDRAWN,
    AnswerLog,
)
from crowdcost.jobs.editions import Editions
from crowdcost.jobs.events import Event
from crowdcost.jobs.files_read import FilesRead
from crowdcost.jobs.open_orders import Dispatch, OpenOrders, rows_of
from crowdcost.jobs.settings import Scope, Settings, asked_in
from crowdcost.labels import Codes, Flags, Floats, Offsets

# After one of these, the book is made afresh.
SETUP = (events.TasksListed, events.ClassesListed, events.SettingsSet)
_Kind = TypeVar("_Kind", bound=Event)


@dataclass(eq=False)
class Round:
    """An order, less the rows that were cancelled, or forgotten when their tasks were asked again."""

    event: events.Ordered
    source: Offsets
    task: Offsets
    frozen: events.Accepted | events.Sampled | None
    is_seeded: bool  # Its coins follow from a seed that the user gave.

    def drop(self, source: Offsets, task: Offsets, tasks: int) -> None:
        """Take one row out for each of these labels."""
        rows = pl.DataFrame({"cell": self.source * tasks + self.task}).with_row_index()
        gone = pl.DataFrame({"cell": source * tasks + task})
        rows, gone = (frame.with_columns(turn=pl.int_range(pl.len()).over("cell")) for frame in (rows, gone))
        kept = np.sort(rows.join(gone, on=["cell", "turn"], how="anti")["index"].to_numpy())
        self.source, self.task = self.source[kept], self.task[kept]


@dataclass(frozen=True, kw_only=True)
class Revision:
    """So many answers were `corrected` or `withdrawn`, or so many tasks asked again for one of the other reasons."""

    at: str
    kind: Literal["corrected", "withdrawn", "unanswered", "guideline", "classes", "content"]
    size: int
    sources: tuple[str, ...]
    file: str | None = None
    note: str = ""


class Book:
    def __init__(self, found: Sequence[Event]) -> None:
        """From all of a ledger's events. The last settings apply."""
        self.started = _last(found, events.Started)
        self.scope = Scope.of(_last(found, events.TasksListed), _last(found, events.ClassesListed))
        self.settings = Settings.of(_last(found, events.SettingsSet))
        asked = self.scope.asked
        targets = (self.settings.aims[name].targets(classes) for name, classes in asked.classes.items())
        self.claims = Claims.of(*targets, joint=asked.joint)
        self.names = [source.name for source in self.settings.sources]
        self.offered: Flags = self.scope.tasks["place"].is_not_null().to_numpy()

        self.rounds: list[Round] = []
        self.ordered = OpenOrders(len(self.names), len(self.offered))
        self.log, self.files, self.accounts = AnswerLog(self.names), FilesRead(), Accounts(len(self.names))
        self.editions = Editions(len(self.names), len(self.offered))
        self.content: list[events.ContentSeen] = []
        self.offer = events.Offer(stage="pilot", quote=None, drifts=())
        self.approved: events.Approved | None = None
        self.calls: dict[str, events.Calls] = {}  # By source.
        self.links: dict[str, dict[str, Any]] = {}  # By source: where on its platform it works.
        self.identities: dict[str, dict[str, Any]] = {}  # By source: the last one that it had.
        self.has_ended, self.last_change = False, ""
        self.delivered: events.Delivered | None = None  # Unless the labels may have changed since.
        self.has_ever_ended = False  # Until then, a file of labels in the folder is not the job's.
        self.written: set[str] = set()  # The digests of all the files of final labels.

        self.revisions: list[Revision] = []
        self.proof, self.earlier_rounds = 1, 0  # Which proof this is, and the rounds before it began.
        self.doubted_rounds = 0  # What these found of drift and of weak workers may rest on answers since revised.
        self.past_changes = 0  # How often something has changed in a round that was over.

        # As they were at the event that is being added.
        self._settings: events.SettingsSet | None = None
        self._classes = asked
        self._frozen: events.Accepted | events.Sampled | None = None
        self.add(found)

    def add(self, found: Sequence[Event]) -> None:
        # Calls are recorded a few at a time, and are quick to read only together.
        for (are_answers, _), group in groupby(found, _batch):
            if are_answers:
                self._add_answers([event for event in group if isinstance(event, events.Answered)])
            else:
                for event in group:
                    self._add(event)
        self.last_change = found[-1].at if found else self.last_change
        for derived in ("orders", "reference", "standing"):
            vars(self).pop(derived, None)

    @property
    def expert(self) -> str | None:
        return self.names[-1] if self.settings.expert else None

    @property
    def open(self) -> Codes:
        return self.ordered.open

    @cached_property
    def orders(self) -> list[JobOrder]:
        """Without the parts that name workers. Those of an earlier proof have no frozen labels, and stopped nothing."""
        return [
            JobOrder(
                past.task,
                past.source,
                stage="experts" if number < self.earlier_rounds and past.event.stage == "sample" else past.event.stage,
                frozen=records.frozen_of(past.frozen, self.claims) if past.frozen else None,
                quote=records.quote_in(past.event),
                budget=past.event.budget,
            )
            for number, past in enumerate(self.rounds)
        ]

    @cached_property
    def reference(self) -> Reference:
        is_closed = (self.ordered.asked[-1] > 0) & (self.open[-1] == 0) & (self.expert is not None)
        return self.log.reference(self.expert, is_closed)

    @cached_property
    def standing(self) -> Standing:
        return standing_of(self.orders, self.claims, self.reference, self.offered)

    @property
    def is_used(self) -> Flags:
        """[source, task]: it has been ordered, or has an answer, for the content that the task has now."""
        is_used: Flags = (self.ordered.asked > 0) | (self.ordered.owed > 0)
        heard = self.log.rows.filter(pl.col("validity").is_in([CURRENT, SUPERSEDED]))
        is_used[records.cells(heard, self.names)] = True
        return is_used

    @property
    def is_in_pilot(self) -> Flags:
        """[source, task]: a pilot ordered it, or it is gold from before the job."""
        is_in_pilot = np.zeros(self.open.shape, bool)
        for past in self.rounds:
            is_in_pilot[past.source, past.task] |= past.event.stage == "pilot"
        at_hand = self.log.rows.filter(IS_BOUGHT, pl.col("source").eq_missing(self.expert), round=0)
        is_in_pilot[records.cells(at_hand, self.names)] = True
        return is_in_pilot

    @property
    def is_spot_check(self) -> Flags:
        """[task]: of the proof in hand."""
        is_spot_check = np.zeros(len(self.offered), bool)
        for frozen in filter(None, (order.frozen for order in self.orders)):
            is_spot_check[frozen.task[frozen.checked]] = True
        return is_spot_check

    @property
    def total_spent(self) -> float:
        return self.accounts.total

    @property
    def prices(self) -> Floats:
        """What a new order costs: each source's price, and whatever its answers have cost beyond that on average.

        An estimate is corrected either way, by the ratio that its calls have shown.
        """
        listed = np.array([source.price for source in self.settings.sources])
        prices: Floats = listed + self.accounts.mean_surcharge
        for name in self.settings.metered:
            calls, code = self.calls.get(name, events.NO_CALLS), self.names.index(name)
            prices[code] = listed[code] * (calls.billed / calls.estimated if calls.estimated else 1)
        return prices

    def agreed_terms(self, answers: pl.DataFrame) -> pl.DataFrame:
        """For each answer's source, task and edition: how many labels are `owed`, and at what `price`.

        That of a label that nobody ordered is its source's.
        """
        source, task = records.cells(answers, self.names)
        was_ordered = self.ordered.round[source, task] > 0
        price = np.where(was_ordered, self.ordered.price[source, task], self._listed_prices()[source])
        terms = pl.DataFrame({"owed": self.ordered.owed[source, task].astype(np.int64), "price": price})
        if not self.editions.changes:
            return terms
        return terms.update(self.editions.terms(source, task, answers["edition"].to_numpy())["owed", "price"])

    def expected_costs(self, source: Offsets, task: Offsets) -> Floats:
        """Of labels that are ordered."""
        is_metered = np.isin(self.names, self.settings.metered)[source]
        agreed = self.ordered.price[source, task] + self.accounts.mean_surcharge[source]
        return np.where(is_metered, self.prices[source], agreed)

    def cost_of(self, labels: Codes) -> float:
        """Of so many ordered labels by [source, task]."""
        source, task = np.nonzero(labels)
        return float(self.expected_costs(source, task) @ labels[source, task])

    @property
    def unconfirmed(self) -> float:
        """The most that calls whose replies never came may have cost."""
        return rounded(sum(calls.unconfirmed for calls in self.calls.values()))

    @property
    def budget(self) -> float | None:
        """The user's, less what may have been billed unseen."""
        budget = self.settings.budget
        return budget and max(budget - self.unconfirmed, math.ulp(budget))

    def affordable(self, labels: Codes) -> tuple[Offsets, Offsets]:
        """The source and the task of each of these labels, by [source, task], as far as the budget covers them."""
        source, task = rows_of(labels)
        if self.budget is None:
            return source, task
        prices, level = np.unique(self.expected_costs(source, task), return_inverse=True)
        fits = self.total_spent + running_total(prices, level) <= self.budget * (1 + SLACK)
        return source[fits], task[fits]

    def wanted(self) -> tuple[Offsets, Offsets]:
        """The source and the task of each open label that the budget covers.

        Once the target is out of reach, nobody is asked for more.
        """
        return self.affordable(self.open if self.is_in_reach else self.ordered.out)

    @property
    def is_in_reach(self) -> bool:
        has_unanswered = self.expert and (self.ordered.owed[-1] > self.open[-1]).any()
        return not has_unanswered or self.standing.is_in_reach()

    def has_called(self, source: str) -> bool:
        """Whether any of its labels that still hold came from the job's own calls."""
        has_labels = self.calls.get(source, events.NO_CALLS).labels > 0
        return has_labels and not self.log.rows.filter(IS_CURRENT, IS_LABEL, source=source).is_empty()

    def receipt(self, source: str) -> dict[str, Any] | None:
        """Of a batch that is under way."""
        return self.calls.get(source, events.NO_CALLS).receipt

    def blocked(self, source: str) -> tuple[str, ...]:
        """After a revision, the last order's list stands until the next one."""
        trusted = self.rounds[min(self.doubted_rounds, len(self.rounds) - 1) :]
        return tuple(sorted({worker for past in trusted for name, worker in past.event.blocked if name == source}))

    def _listed_prices(self) -> Floats:
        prices = {source.name: source.price for source in self._settings.sources} if self._settings else {}
        return np.array([prices.get(name, 0.0) for name in self.names])

    def _add(self, event: Event) -> None:
        if event.changes_labels:
            self.has_ended, self.delivered = False, None
        match event:
            case events.TasksListed():
                self.content = []
            case events.ClassesListed():
                self._classes = asked_in(event)
            case events.ContentSeen():
                self.content.append(event)
            case events.SettingsSet():
                self._set(event)
            case events.Accepted() | events.Sampled():
                self._frozen = event
            case events.Ordered():
                self._order(event)
            case events.Quoted():
                self.offer = event
            case events.Approved():
                self.approved = event
            case events.Sent():
                task = records.unpacked([event], records.SENT)["task"].to_numpy().astype(np.int64)
                self.ordered.send(
                    Dispatch(len(self.rounds), self.names.index(event.source), event.key, task, event.note)
                )
            case events.Linked():
                self.links[event.source] = event.link
            case events.Withdrawn():
                self._withdraw(event)
            case events.AskedAgain():
                self._ask_again(event)
            case events.Cancelled():
                self._cancel(event)
            case events.Ended():
                self.has_ended = self.has_ever_ended = True
            case events.Delivered():
                self.delivered, self.has_ever_ended = event, True
                self.written |= {event.digest} if event.digest else set()

    def _set(self, new: events.SettingsSet) -> None:
        old, self._settings = self._settings, new
        # Another seed is no reason to buy more.
        self.has_ended &= old is not None and old.model_dump(exclude={"seed"}) == new.model_dump(exclude={"seed"})
        if not self.open.any():  # The quote was for other settings, and the next step makes a new one.
            is_same = old and (old.targets, old.risk, old.sources) == (new.targets, new.risk, new.sources)
            self._change_offer(price=None, quote=self.offer.quote if is_same else None)
        elif not (self.rounds and self.rounds[-1].event.by_ask):
            self.ordered.reprice(self._listed_prices())
        self.identities |= {source.name: source.identity for source in new.sources if source.identity is not None}
        self.calls = {name: calls.model_copy(update={"out_of_money": False}) for name, calls in self.calls.items()}

    def _change_offer(self, **changes: object) -> None:
        self.offer = self.offer.model_copy(update=changes)

    def _order(self, event: events.Ordered) -> None:
        source, task = records.cells(records.unpacked([event], records.ORDER), self.names)
        is_seeded = self._settings is not None and self._settings.seed is not None
        self.rounds.append(Round(event, source, task, self._frozen, is_seeded))
        self.ordered.order(source, task, len(self.rounds), self._listed_prices())
        self.offer, self._frozen = event, None

    def _add_answers(self, batch: Sequence[events.Answered]) -> None:
        for event in batch:
            self.files.add(event, self.editions.changes)
            if event.source and event.calls:
                self.calls[event.source] = event.calls
            if event.corrections:
                self._correct(event)
        rows = records.unpacked(batch, records.ANSWERS)
        if rows.is_empty():
            return
        self.has_ended, self.delivered = False, None
        source, task = records.cells(rows, self.names)
        edition, validity = rows["edition"].to_numpy(), pl.lit(CURRENT)
        is_current = edition == self.editions.latest[source, task]
        if not is_current.all():
            is_void = pl.Series(self.editions.is_void(source, task, edition))
            if_stale = pl.when(is_void).then(pl.lit(OUTDATED)).otherwise(pl.lit(SUPERSEDED))
            validity = pl.when(pl.Series(is_current)).then(validity).otherwise(if_stale)
        # An answer belongs to the round that ordered it, however late it comes: a pilot's must count as random.
        ordered_in = np.where(self.ordered.asked[source, task] > 0, self.ordered.round[source, task], len(self.rounds))
        self.past_changes += bool((ordered_in < len(self.rounds)).any())
        self.log.add(
            rows.with_columns(
                label=self.scope.asked.recoded(rows["label"], self._classes),
                round=ordered_in,
                file=pl.lit(batch[0].file, pl.String),
                validity=validity,
            )
        )
        self._bill(rows.filter(IS_BOUGHT), 1)
        is_bought, has_label = (rows["role"] == records.BOUGHT).to_numpy(), rows["label"].is_not_null().to_numpy()
        fills, late = is_bought & is_current, is_bought & ~is_current & has_label
        self.ordered.fill(source[fills], task[fills], has_label[fills])
        if late.any():
            self.editions.pay(source[late], task[late], edition[late])

    def _bill(self, bought: pl.DataFrame, sign: int) -> None:
        source, _ = records.cells(bought, self.names)
        has_label, cost = bought["label"].is_not_null().to_numpy(), bought["cost"].to_numpy()
        self.accounts.book(source, has_label, cost, self.agreed_terms(bought)["price"].to_numpy(), sign)

    def _correct(self, event: events.Answered) -> None:
        sources = tuple(records.unpacked([event], records.ANSWERS)["source"].unique().sort())
        self._revise(Revision(at=event.at, kind="corrected", size=event.corrections, sources=sources, file=event.file))
        if not self.open.any() and not self.has_ended:
            self._change_offer(quote=None, price=None)

    def _withdraw(self, event: events.Withdrawn) -> None:
        numbers = records.unpacked([event], records.WITHDRAWN)["answer"]
        is_chosen = pl.int_range(len(self.log.rows), dtype=pl.UInt32, eager=True).is_in(numbers.implode())
        rows = self.log.rows.filter(is_chosen)
        self.log.mark(is_chosen, WITHDRAWN)
        self._bill(rows.filter(IS_BOUGHT), -1)

        cell = ["source", "task"]
        gone = rows.filter(IS_BOUGHT, IS_CURRENT).group_by(cell).agg(pl.col("round").min(), withdrawn=IS_LABEL.sum())
        kept = self.log.rows.filter(IS_BOUGHT, IS_CURRENT, IS_LABEL).group_by(cell).agg(remaining=pl.len())
        gone = gone.join(kept, on=cell, how="left").fill_null(0).cast({"withdrawn": pl.Int64, "remaining": pl.Int64})
        counts = (gone[name].to_numpy() for name in ("round", "withdrawn", "remaining"))
        self.ordered.take_back(*records.cells(gone, self.names), *counts)

        sources = tuple(sorted(rows["source"].unique()))
        self.files.withdraw(event.file, set(sources))
        self._revise(Revision(at=event.at, kind="withdrawn", size=len(rows), sources=sources, file=event.file))
        self._change_offer(quote=None, price=None, drifts=())

    def _cancel(self, event: events.Cancelled) -> None:
        source, task = records.cells(records.unpacked([event], records.ORDER), self.names)
        for number, past in enumerate(self.rounds, 1):
            own = self.ordered.round[source, task] == number
            past.drop(source[own], task[own], len(self.offered))
        self.ordered.cancel(source, task)
        self.past_changes += 1
        self._change_offer(quote=None, price=None)

    def _ask_again(self, event: events.AskedAgain) -> None:
        rows = records.unpacked([event], records.ASKED_AGAIN)
        source, task = records.cells(rows, self.names)
        is_ordered = rows["ordered"].to_numpy().astype(bool)
        if event.reason != "unanswered":
            self._change_reference(event, source, task)
        self.ordered.start_over(source, task, is_ordered)
        for past in self.rounds:
            is_kept = self.ordered.asked[past.source, past.task] > 0
            past.source, past.task = past.source[is_kept], past.task[is_kept]

        sources = tuple(rows["source"].unique().sort())
        size = rows["task"].n_unique()
        self._revise(Revision(at=event.at, kind=event.reason, size=size, sources=sources, note=event.note))
        # What is ordered again is priced and agreed to like a pilot, and a new quote follows it.
        self.offer, self.approved = events.Offer(stage="pilot", quote=None, drifts=()), None

    def _change_reference(self, event: events.AskedAgain, source: Offsets, task: Offsets) -> None:
        """The answers in these cells no longer hold, and the proof starts afresh."""
        orders, is_void = self.ordered, event.reason == "content"
        self.files.predate(event.unread, self.editions.changes)
        self.editions.end(source, task, orders.owed[source, task], orders.price[source, task], is_void=is_void)
        orders.price[source, task] = self._listed_prices()[source]

        is_touched = np.zeros(self.open.shape, bool)
        is_touched[source, task] = True
        is_stale, validity = pl.Series(is_touched[records.cells(self.log.rows, self.names)]), self.log.rows["validity"]
        if is_void:
            self.log.mark(is_stale & (validity != WITHDRAWN), OUTDATED)
        else:
            self.log.mark(is_stale & (validity == CURRENT), SUPERSEDED)

        self.proof += any(past.frozen for past in self.rounds)
        self.rounds = [replace(past, frozen=None) for past in self.rounds]
        self.earlier_rounds = len(self.rounds)

    def _revise(self, revision: Revision) -> None:
        self.revisions.append(revision)
        self.doubted_rounds = len(self.rounds)
        self.past_changes += 1


def _last(found: Sequence[Event], kind: type[_Kind]) -> _Kind:
    return next(event for event in reversed(found) if isinstance(event, kind))


def _batch(event: Event) -> tuple[bool, str | None]:
    return (True, event.file) if isinstance(event, events.Answered) else (False, None)
