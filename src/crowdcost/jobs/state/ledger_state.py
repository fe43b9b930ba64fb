"""What the ledger's events add up to: money, open orders and the standing of the certificate. It needs no model."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.core.phrases import money
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.draws import last_draw
from crowdcost.jobs.settings import Scope, Settings
from crowdcost.jobs.state.answer_log import (
    CURRENT,
    IS_BOUGHT,
    IS_CURRENT,
    IS_INHERITED,
    IS_LABEL,
    SUPERSEDED,
    AnswerLog,
    FilesRead,
    as_corrected,
)
from crowdcost.jobs.state.open_orders import Editions, OpenOrders, rows_of
from crowdcost.policy.history import SLACK, JobOrder, Learnt, running_total, standing_of
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.rates.drawing import spot_checks
from crowdcost.proof.rates.groups import Groups
from crowdcost.proof.rates.tables import Measurement, ratings
from crowdcost.proof.reference import Reference
from crowdcost.proof.standing import Standing
from crowdcost.specification.questionnaire import Questionnaire

EMBEDDER = "(embeddings)"  # Stands beside the sources' names, where vectors have cost money.
_SAME_AMOUNT = 1e-9  # Sums of prices that differ by this part differ only by rounding.


def rounded(amount: float) -> float:
    """Without the dust that sums of prices gather, which could seem to pass a budget."""
    return float(f"{amount:.12g}")


class Accounts:
    """By source: the `labels` bought, the money `spent`, and the `surcharge`, which is the part beyond their prices."""

    def __init__(self, sources: int) -> None:
        self.labels, self.spent, self.surcharge = np.zeros(sources, np.int64), np.zeros(sources), np.zeros(sources)
        self.vectors = 0.0  # What embeddings have cost. They are no source's.

    @property
    def total(self) -> float:
        return rounded(self.spent.sum() + self.vectors)

    @property
    def mean_surcharge(self) -> Floats:
        mean: Floats = np.maximum(self.surcharge, 0) / np.maximum(self.labels, 1)
        return mean

    def add(self, source: Offsets, has_label: Flags, cost: Floats, price: Floats, sign: int = 1) -> None:
        """An answer per row. A `sign` of -1 takes them off the bill."""
        for code in np.unique(source):
            own = source == code
            paid, expected = math.fsum(cost[own].tolist()), math.fsum(price[own & has_label].tolist())
            self.labels[code] += sign * int(has_label[own].sum())
            balance = self.spent[code] + sign * paid
            self.spent[code] = 0 if balance < _SAME_AMOUNT * paid else balance
            if not math.isclose(paid, expected, rel_tol=_SAME_AMOUNT):
                self.surcharge[code] += sign * (paid - expected)


@dataclass(eq=False)
class OrderedRound:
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


@dataclass(frozen=True, eq=False)
class Inheritance:
    """With the `settings` and the classes that were `asked` when it came.

    A source is `doubted` once it has been asked again, and so are the experts if the job's tasks prove to differ.
    """

    event: events.Inherited
    settings: Settings
    asked: Questionnaire
    doubted: set[str] = field(default_factory=set)

    @cached_property
    def rows(self) -> pl.DataFrame:
        return pl.read_parquet(self.event.rows)

    def changed(self, now: Settings) -> list[str]:
        """The sources whose inherited answers have ceased to be theirs."""
        names = (source.name for source in self.settings.sources)
        return [name for name in names if name in self.doubted or now.difference(self.settings, name)]


class LedgerState:
    """Only its `LedgerStateBuilder` changes it."""

    def __init__(self, started: events.Started, scope: Scope, settings: Settings) -> None:
        self.started, self.scope, self.settings = started, scope, settings
        asked = self.scope.asked
        targets = [self.settings.targets[name].for_classes(classes) for name, classes in asked.classes.items()]
        # With only a margin, the models still pick labels by their errors, on which there is no limit.
        limited = (own.limited if self.settings.certifies else own.measured for own in targets)
        self.error_kinds = ErrorKinds.of(*limited, joint=asked.joint)
        self.names = [source.name for source in self.settings.sources]
        self.offered: Flags = self.scope.tasks["place"].is_not_null().to_numpy()

        self.listed_prices = np.zeros(len(self.names))  # As of the last event added.
        self.rounds: list[OrderedRound] = []
        self.ordered = OpenOrders(len(self.names), len(self.offered))
        self.log, self.files, self.accounts = AnswerLog(self.names), FilesRead(), Accounts(len(self.names))
        self.editions = Editions(len(self.names), len(self.offered))
        self.content: list[events.ContentSeen] = []
        self.kept: list[events.ContentKept] = []
        self.grouped: events.Grouped | None = None
        self.draws: list[events.Drawn] = []
        self.inheritance: Inheritance | None = None
        self.offer = events.Offer(stage="pilot", quote=None, drifts=())
        self.vectors_offer: events.VectorsQuoted | None = None  # Until the job moves on.
        self.approved: events.Approved | None = None
        self.calls: dict[str, events.Calls] = {}  # By source.
        self.settled: list[events.Settled] = []
        self.links: dict[str, dict[str, Any]] = {}  # By source: where on its platform it works.
        self.identities: dict[str, dict[str, Any]] = {}  # By source: the last one that it had.
        self.has_ended, self.last_change = False, ""
        self.delivered: events.Delivered | None = None  # Unless the labels may have changed since.
        self.has_ever_ended = False  # Until then, a file of labels in the folder is not the job's.
        self.written: set[str] = set()  # The digests of all the files of final labels.

        self.is_guideline_in_use = False  # The experts have been asked under it.
        self.answers_before_change = 0  # The log's rows from before the guideline, the classes or a task last changed.
        self.answers_before_guideline = 0  # The same, for the guideline and the classes alone.
        self.answers_used = 0  # The log's rows from before the last order, quote or end.
        self.revisions: list[Revision] = []
        self.proof, self.earlier_rounds = 1, 0  # Which proof this is, and the rounds before it began.
        self.doubted_rounds = 0  # What these found of drift and of weak workers may rest on answers since revised.
        self.past_changes = 0  # How often something has changed in a round that was over.

    def forget_derived(self) -> None:
        """Once an event has been added."""
        for derived in ("orders", "reference", "standing", "existing_labels", "measurement"):
            vars(self).pop(derived, None)

    @property
    def known_tasks(self) -> int:
        """Those of its scope, and after them the earlier ones that it has inherited."""
        return len(self.offered) + (self.inheritance.event.tasks if self.inheritance else 0)

    def asked_in_order(self) -> Questionnaire:
        """The scope has the classes sorted. With a tolerance, their order is among the targets."""
        classes = dict(self.scope.asked.classes)
        for name, targets in self.settings.targets.items():
            if targets.order:
                classes[name] = classes[name].gather(find_ids(pl.Series(targets.order), classes[name]))
        return replace(self.scope.asked, classes=classes)

    @property
    def expert(self) -> str | None:
        return self.settings.expert.name if self.settings.expert else None

    @property
    def expert_price(self) -> float:
        """Of a new order. With no experts, no money buys their answer."""
        return math.inf if self.expert is None else float(self.prices[self.names.index(self.expert)])

    def of_experts(self, labels: Codes) -> Codes:
        """Their row of a table by [source, task]. With no experts, it has only zeros."""
        row: Codes = np.zeros_like(labels[0]) if self.expert is None else labels[self.names.index(self.expert)]
        return row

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
                claim=past.event.claim,
                frozen=records.frozen_of(past.frozen, self.error_kinds) if past.frozen else None,
                quote=records.quote_in(past.event),
                answers=records.answers_in(past.event),
                learnt=Learnt(**dict(past.event.learnt)) if past.event.learnt else None,
                budget=past.event.budget,
            )
            for number, past in enumerate(self.rounds)
        ]

    @cached_property
    def reference(self) -> Reference:
        is_closed = (self.of_experts(self.ordered.asked) > 0) & (self.of_experts(self.open) == 0)
        return self.log.reference(self.expert, is_closed)

    @cached_property
    def standing(self) -> Standing:
        return standing_of(self.orders, self.error_kinds, self.reference, self.offered)

    @cached_property
    def measurement(self) -> Measurement:
        """By the latest sample for the margin that is all in, or else by the spot checks."""
        asked, options = self.scope.asked, self.settings.options
        columns = pl.read_parquet(self.grouped.rows) if self.grouped and options.group else pl.DataFrame()
        has_come = (self.reference.answer != UNKNOWN) | self.reference.given_up
        designs = (last_draw(self.draws[:count], asked.joint).design for count in range(len(self.draws), 0, -1))
        design = next((one for one in designs if has_come[one.is_drawn].all()), None)
        return Measurement(
            design=design or spot_checks(self.standing, self.reference, self.offered),
            reference=self.reference,
            groups=Groups.of(self.offered, *columns),
            asked=asked,
            grades=ratings(asked, self.settings.targets),
            risk=options.risk,
        )

    @cached_property
    def existing_labels(self) -> Codes | None:
        """[task]: those to clean, if the job does that."""
        if self.settings.cleaned is None:
            return None
        rows = as_corrected(self.log.current(self.settings.cleaned)).filter(IS_LABEL)
        label = np.full(len(self.offered), UNKNOWN, np.int32)
        label[rows["task"].to_numpy()] = rows["label"].to_numpy()
        return label

    @property
    def is_used(self) -> Flags:
        """[source, task]: it has been ordered, or has an answer, for the content that the task has now."""
        is_used: Flags = (self.ordered.asked > 0) | (self.ordered.owed > 0)
        heard = self.log.rows.filter(pl.col("validity").is_in([CURRENT, SUPERSEDED]))
        is_used[records.cells(heard, self.names)] = True
        return is_used

    @property
    def has_source_label(self) -> Flags:
        """[task]: from any source but the experts, or from them before it was asked again."""
        has_label = np.zeros(len(self.offered), bool)
        has_label[self.log.labels(but=self.expert)["task"].to_numpy()] = True
        has_label[self.log.superseded(self.expert)["task"].to_numpy()] = True
        return has_label

    @property
    def is_in_pilot(self) -> Flags:
        """[source, task]: a pilot ordered it, or it is gold from before the job."""
        is_in_pilot = np.zeros(self.open.shape, bool)
        for past in self.rounds:
            is_in_pilot[past.source, past.task] |= past.event.stage == "pilot"
        at_hand = self.log.rows.filter(IS_BOUGHT, ~IS_INHERITED, pl.col("source").eq_missing(self.expert), round=0)
        is_in_pilot[records.cells(at_hand, self.names)] = True
        return is_in_pilot

    @property
    def is_spot_check(self) -> Flags:
        """[task]: of the proof in hand."""
        is_spot_check = np.zeros(len(self.offered), bool)
        for order in self.orders[self.earlier_rounds :]:
            is_spot_check[order.spot_checks] = True
        return is_spot_check

    def money(self, amount: float) -> str:
        """In the job's currency, for a sentence."""
        return money(amount, self.settings.options.currency)

    @property
    def total_spent(self) -> float:
        return self.accounts.total

    def spent_at(self, name: str) -> float:
        """A source, or the `EMBEDDER`."""
        return self.accounts.vectors if name == EMBEDDER else float(self.accounts.spent[self.names.index(name)])

    @property
    def prices(self) -> Floats:
        """What a new order costs: each source's price, and whatever its answers have cost beyond that on average.

        An estimate is corrected either way, by the ratio that its calls have shown.
        """
        prices: Floats = self.listed_prices + self.accounts.mean_surcharge
        for name in self.settings.metered:
            calls, code = self.calls.get(name, events.NO_CALLS), self.names.index(name)
            prices[code] = self.listed_prices[code] * (calls.billed / calls.estimated if calls.estimated else 1)
        return prices

    def agreed_terms(self, answers: pl.DataFrame) -> pl.DataFrame:
        """For each answer's source, task and edition: how many labels are `owed`, and at what `price`.

        That of a label that nobody ordered is its source's.
        """
        source, task = records.cells(answers, self.names)
        was_ordered = (self.ordered.round[source, task] > 0) | (self.ordered.asked[source, task] > 0)
        price = np.where(was_ordered, self.ordered.price[source, task], self.listed_prices[source])
        terms = pl.DataFrame({"owed": self.ordered.owed[source, task].astype(np.int64), "price": price})
        if not self.editions.has_ended_any:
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
        budget = self.settings.options.budget
        return budget and max(budget - self.unconfirmed, math.ulp(budget))

    @property
    def claims_budget(self) -> float | None:
        """Unpaid experts can always finish the job, so then the budget only ends the purchase of other labels."""
        return None if self.settings.time_price else self.budget

    @property
    def closed_sources(self) -> list[str]:
        """Those that are retired, and those that unpaid experts stand in for, as the budget has run out."""
        if not self.settings.time_price or self.budget is None:
            return list(self.settings.retired)
        left = self.budget * (1 + SLACK) - self.total_spent
        return [
            name
            for name, price in zip(self.names, self.prices, strict=True)
            if name in self.settings.retired
            or price > max(left, 0)
            or self.calls.get(name, events.NO_CALLS).out_of_money
        ]

    def affordable(self, labels: Codes) -> tuple[Offsets, Offsets]:
        """The source and the task of each of these labels, by [source, task], as far as the budget covers them."""
        source, task = rows_of(labels)
        if self.budget is None:
            return source, task
        prices, level = np.unique(self.expected_costs(source, task), return_inverse=True)
        fits = self.total_spent + running_total(prices, level) <= self.budget * (1 + SLACK)
        fits |= prices[level] == 0
        return source[fits], task[fits]

    def wanted(self) -> tuple[Offsets, Offsets]:
        """The source and the task of each open label that the budget covers.

        Once the target is out of reach, nobody is asked for more.
        """
        return self.affordable(self.open if self.is_in_reach else self.ordered.out)

    @property
    def is_in_reach(self) -> bool:
        has_unanswered = (self.of_experts(self.ordered.owed) > self.of_experts(self.open)).any()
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
        own = {worker for past in trusted for name, worker in past.event.blocked if name == source}
        return tuple(sorted(own | self.inherited_blocks(source)))

    def inherited_blocks(self, source: str) -> set[str]:
        """The workers whom the earlier job kept out, if the source is the same and can still do that."""
        can_block = any(one.can_block for one in self.settings.sources if one.name == source)
        if not (self.inheritance and can_block) or source in self.inheritance.changed(self.settings):
            return set()
        return {worker for name, worker in self.inheritance.event.blocked if name == source}
