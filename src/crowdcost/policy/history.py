"""A job's rounds: what each ordered and why, and what came back."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.core.sources import Source, bill
from crowdcost.policy.orders import Answers, Order, State
from crowdcost.proof.certificate import Acceptance, Sample
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.rates.design import Draw
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.proof.standing import Standing, standing

if TYPE_CHECKING:
    from crowdcost.models.learner.features import Features

Purpose: TypeAlias = Literal["pilot", "labels", "checks", "experts", "sample"]
Yardstick: TypeAlias = Literal["labels", "expert", "learner"]
FEW_ERRORS = "few errors"  # The name of the claim that the certificate is about.
SLACK = 1e-13  # Of a budget: what rounding may add to a sum of prices that fits it exactly.


def running_total(prices: Floats, source: Offsets) -> Floats:
    """The price of an order up to each of its rows. Counting first keeps a million small prices from drifting."""
    total: Floats = sum((price * np.cumsum(source == code) for code, price in enumerate(prices)), np.zeros(len(source)))
    return total


@dataclass(frozen=True)
class Quote:
    """What the whole job will cost, money spent included. `low` and `high` are a central 90% interval."""

    cost: float
    low: float
    high: float


def quote_from(spent: float, rest: Floats) -> Quote:
    """`rest` has equally likely costs of what is still to buy."""
    low, cost, high = (spent + np.quantile(rest, [0.05, 0.5, 0.95])).tolist()
    return Quote(cost, low, high)


@dataclass(frozen=True)
class Drift:
    """From `round` on, the share `after` of a source's labels agreed with the yardstick, where `before` was expected.

    The worst of the `workers` lead.
    """

    source: int
    round: int
    against: Yardstick
    before: float
    after: float
    workers: tuple[int, ...]


@dataclass(frozen=True)
class Learnt:
    """The expected share of wrong labels before experts mend any: with the tasks' content, and `without`."""

    error: float
    without: float

    @property
    def share(self) -> float:
        """Of the certainty, minus the logarithm of the error, that is owed to the content."""
        return max(1 - math.log(self.without) / math.log(self.error), 0)


@dataclass(frozen=True, eq=False, kw_only=True)
class JobOrder(Order):
    stage: Purpose
    claim: str = FEW_ERRORS  # Which it serves.
    frozen: Acceptance | Sample | None = None
    draw: Draw | None = None  # The sample for rates, with this order's part of it.
    quote: Quote | None = None
    labels_ahead: float | None = None  # What the quote has for other sources' labels, if more than this order's.
    answers: Quote | None = None  # The quote as a number of the experts' answers, those so far included.
    drifts: tuple[Drift, ...] = ()
    learnt: Learnt | None = None
    budget: float | None = None  # The one in force when it was made.
    is_cut: bool = False  # A pilot that the budget has left fewer tasks than it should have.
    tasks_differ: bool = False  # From the inherited ones, whose experts' answers are only evidence from now on.

    @property
    def is_budget_stop(self) -> bool:
        """The money has run out, so the job ends on a random sample of the tasks that it has not accepted.

        Corrections that follow have this stage too, since the job stays stopped.
        """
        return self.stage == "sample"

    @property
    def spot_checks(self) -> Offsets:
        """The tasks that it sends the experts because of their coins, or as a sample."""
        if self.frozen:
            return self.frozen.task[self.frozen.checked]
        return self.task if self.stage == "checks" else self.task[:0]

    def with_experts(self, task: Offsets, state: "JobState") -> Self:
        source = state.expert_codes(task)
        return replace(self, task=np.concatenate((self.task, task)), source=np.concatenate((self.source, source)))

    def within(self, money: float, prices: Floats) -> Self:
        """As many of its first rows as the money buys, and all that are free."""
        fits = (running_total(prices, self.source) <= money) | (prices[self.source] == 0)
        return replace(self, task=self.task[fits], source=self.source[fits])


@dataclass(frozen=True, eq=False, kw_only=True)
class Inherited:
    """Why earlier jobs got the experts' answers that this one starts with. Their tasks come after its `own_tasks`."""

    own_tasks: int
    turn: Offsets  # [task]: as in a learner's `Lesson`.
    is_chosen: Flags  # [task]: it was no part of a random sample of all tasks.
    is_picked: Flags  # [task]: the content had a say in that.


@dataclass(frozen=True, eq=False, kw_only=True)
class JobState(State):
    """Between rounds, when no order is open. Answers that were there from the start are a round with a plain order."""

    error_kinds: ErrorKinds
    rounds: tuple[tuple[Order, Answers], ...] = ()
    delivered: Offsets  # [source, task]
    surcharge: float = 0.0  # What the answers really cost, beyond their sources' prices.
    retired: frozenset[int] = frozenset()  # Sources that sell nothing more.
    revised: Reference | None = None  # Where the experts' first labels do not tell all: they declined, or corrected.
    coin_seed: int | None = None  # With none, the coins are secret.
    earlier_orders: int = 0  # Those from before the reference last changed, which began a new proof.
    features: "Features | None" = None  # Of the tasks' content, if the job learns from that.
    inherited: Inherited | None = None
    existing: Codes | None = None  # [task]: the labels that the job cleans. It accepts no other for their tasks.

    @classmethod
    def empty(cls, offered: Flags, error_kinds: ErrorKinds, sources: tuple[Source, ...], seed: int) -> Self:
        nothing, unknown = np.empty(0, np.int32), np.full(len(offered), UNKNOWN, np.int32)
        classes = error_kinds.joint.combinations
        votes = Votes(np.zeros(len(offered) + 1, np.int64), nothing, nothing, unknown, unknown, 0, classes)
        state = State.of(votes, sources, offered, seed)
        parts = {part.name: getattr(state, part.name) for part in fields(state) if part.init}
        return cls(**parts, error_kinds=error_kinds, delivered=state.asked, coin_seed=seed)

    def after(self, order: Order, answers: Answers) -> Self:
        state = super().after(order, answers)
        cells = np.bincount(answers.source * self.votes.tasks + answers.task, minlength=self.asked.size)
        delivered = self.delivered + cells.reshape(self.asked.shape)
        rounds = (*self.rounds, (order, answers))
        return replace(state, rounds=rounds, delivered=delivered, asked=np.maximum(state.asked, delivered))

    @property
    def orders(self) -> list[JobOrder]:
        return [order for order, _ in self.rounds if isinstance(order, JobOrder)]

    @property
    def own_tasks(self) -> int:
        """Any further ones are inherited, and only inform."""
        return self.inherited.own_tasks if self.inherited else self.votes.tasks

    def or_existing(self, label: Codes) -> Codes:
        """[task]: with the existing label wherever this has none."""
        return label if self.existing is None else np.where(label == UNKNOWN, self.existing, label)

    @property
    def frozen(self) -> list[Acceptance | Sample | None]:
        """By order."""
        return [order.frozen for order in self.orders]

    @property
    def drifts(self) -> tuple[Drift, ...]:
        """Those found so far."""
        return self.orders[-1].drifts if self.orders else ()

    @property
    def is_stopped(self) -> bool:
        """By its budget."""
        return bool(self.orders) and self.orders[-1].is_budget_stop

    def for_claim(self, name: str) -> Self:
        """The other claims' rounds keep their answers, but not their reasons."""

        def is_other(order: Order) -> bool:
            return isinstance(order, JobOrder) and order.claim != name

        if not any(map(is_other, self.orders)):
            return self
        rounds = tuple((Order(one.task, one.source) if is_other(one) else one, got) for one, got in self.rounds)
        earlier = sum(not is_other(order) for order in self.orders[: self.earlier_orders])
        return replace(self, rounds=rounds, earlier_orders=earlier)

    @property
    def rounds_used(self) -> int:
        """A job that its budget stopped, or that began a new proof, gets all its rounds again but for the pilot's.

        A round whose whole order was cancelled is none, and further checks have a round kept for them.
        """
        stops = [number for number, order in enumerate(self.orders) if order.is_budget_stop]
        recent = self.orders[max(*stops, self.earlier_orders - 1, 0) :]
        return sum(bool(len(order.task) or order.frozen) for order in recent if order.stage != "checks")

    @property
    def spent(self) -> float:
        return bill(self.sources, self.paid) + self.surcharge

    @property
    def prices(self) -> Floats:
        return np.array([source.price for source in self.sources], float)

    def money_left(self, budget: float | None) -> float:
        return math.inf if budget is None else max(budget * (1 + SLACK / 2) - self.spent, 0)

    def price_of(self, order: Order) -> float:
        return float(self.prices[order.source].sum())

    def affordable(self, money: float) -> int:
        """How many answers of the experts the money buys, up to one for each task."""
        price = self.expert_price
        return int(min(money / price if price else np.inf, self.votes.tasks))

    def last_for_experts(self, task: Offsets) -> JobOrder:
        """An order after which nothing more should be needed."""
        cost = self.spent + self.expert_price * len(task)
        return JobOrder(task, self.expert_codes(task), stage="experts", quote=Quote(cost, cost, cost))

    @property
    def cheap_sources(self) -> dict[int, Source]:
        """Those that cost less than the experts, by their codes."""
        dearest = self.expert_price
        return {code: one for code, one in enumerate(self.sources) if one.price < dearest and code not in self.retired}

    @property
    def allows_no_error(self) -> bool:
        """Whether every label could be an error that no task may have."""
        tasks, error_kinds = int(self.offered.sum()), self.error_kinds
        is_forbidden = np.any([one.charge > one.target.limit * tasks for one in error_kinds.targets], axis=0)
        return error_kinds.covers_a_question(np.asarray(error_kinds.exposed[is_forbidden].any(axis=0)))

    @cached_property
    def reference(self) -> Reference:
        is_left = self.asked_of_experts > (0 if self.expert is None else self.delivered[self.expert])
        return self.revised or Reference.unrevised(self.votes.expert, is_left)

    @property
    def is_unasked(self) -> Flags:
        """[task]: the experts have neither answered it, nor been asked."""
        is_unasked: Flags = (self.asked_of_experts == 0) & (self.reference.answer == UNKNOWN)
        return is_unasked

    @cached_property
    def is_undecided(self) -> Flags:
        """[task]: neither accepted nor sent to the experts yet."""
        return self.offered & ~self.standing.accepted & self.is_unasked

    @property
    def decline_rate(self) -> float:
        """The share that the experts declined of the tasks that chance sent them: the pilot's, and the spot checks."""
        if self.expert is None:
            return 0.0
        answer = self.reference.answer[tasks_by_chance(self.orders, self.expert)]
        return int((answer == DECLINED).sum()) / max(int((answer != UNKNOWN).sum()), 1)

    @cached_property
    def standing(self) -> Standing:
        return standing_of(self.orders, self.error_kinds, self.reference, self.offered)


def tasks_by_chance(orders: list[JobOrder], expert: int) -> Offsets:
    pilots = [order.task[order.source == expert] for order in orders if order.stage == "pilot"]
    return np.concatenate([np.empty(0, np.int64), *pilots, *(order.spot_checks for order in orders)])


def standing_of(orders: list[JobOrder], error_kinds: ErrorKinds, reference: Reference, offered: Flags) -> Standing:
    """A sample counts until the job starts again, which frees its labels."""
    orders = [order for order in orders if order.claim == FEW_ERRORS]
    acceptances = [order.frozen for order in orders if isinstance(order.frozen, Acceptance)]
    ending = takewhile(lambda order: order.is_budget_stop, reversed(orders))
    last = next((order.frozen for order in ending if isinstance(order.frozen, Sample)), None)
    return standing(acceptances, last, error_kinds, reference, offered)
