"""One step of a policy, for a job that its user runs: the tasks for the crowd, for experts or for priced sources.

An answer covers all of a task's questions, so whole tasks are listed. The `job` says who has answered which task.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Offsets, Votes
from crowdcost.core.sources import UNPRICED, PriceList
from crowdcost.models.aggregation.methods import Method
from crowdcost.planning.stopping import GoldCheck, check_on_gold, with_stop, without_gold
from crowdcost.policy.history import SLACK, running_total
from crowdcost.policy.orders import Order, State
from crowdcost.policy.priced import PricedState, together
from crowdcost.policy.source_model import DEEPEST, LEAST_GOLD, SourceModel
from crowdcost.policy.strategies.adaptive import OPENING, ROUND
from crowdcost.policy.strategies.cascade import Ask, AskNext
from crowdcost.policy.strategies.cascade_search import clear_panel
from crowdcost.policy.strategies.experts import Escalate
from crowdcost.policy.urgency import most_urgent_first
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

_MONEY_DIGITS = 10
_HAIR = 1e-6  # Of a label: a budget that buys a whole number of them must not lose one to rounding.
_MOST_LABELS = 1e18


@dataclass(frozen=True, kw_only=True)
class BatchOptions:
    """What holds for all the questions. At most one of `price` and `prices` is set."""

    size: int | None
    budget: float | None
    price: float | None
    prices: PriceList | None
    ask: Ask | None
    fee: float
    currency: str
    max_overlap: int | None
    method: Method
    seed: int

    @property
    def depth(self) -> float:
        return self.max_overlap or math.inf

    def bill(self, labels: int) -> float | None:
        """At the one price, if there is one."""
        return None if self.price is None else round(labels * self.price * (1 + self.fee), _MONEY_DIGITS)


@dataclass(frozen=True, eq=False, kw_only=True)
class BatchQuestion:
    votes: Votes
    targets: Targets
    loss: Loss
    level: float
    expert_share: float | None
    test_questions: int

    def state(self, votes: Votes, offered: Flags, seed: int) -> State:
        return replace(State.of(votes, UNPRICED, offered, seed), test_questions=self.test_questions, loss=self.loss)

    def check_on_gold(self, options: BatchOptions) -> GoldCheck:
        return check_on_gold(
            self.votes,
            options.method,
            self.targets,
            self.loss,
            expert_share=self.expert_share or 0,
            level=self.level,
            seed=options.seed,
        )


def _no_tasks() -> Offsets:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Selection:
    """Task codes, most useful first, or why to `stop`. The questions with a target have `checks`."""

    tasks: Offsets = field(default_factory=_no_tasks)
    stop: str | None = None
    checks: Mapping[str, GoldCheck] = field(default_factory=dict)
    spent: float | None = None
    cost: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class CrowdSelection(Selection):
    is_last: bool = False  # That the budget allows.
    unlabelled: int = 0  # Of the tasks that could be listed.
    seen_by_all: int = 0  # Of those listed: every worker so far has labelled them.
    gold: int = 0  # Of those listed.


@dataclass(frozen=True, eq=False, kw_only=True)
class ExpertSelection(Selection):
    quota: int  # The tasks in the share, those already answered included.
    answered: int
    is_ranked_together: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class SourceSelection(Selection):
    sources: Offsets = field(default_factory=_no_tasks)  # Whom to ask about each of the tasks.
    has_enough_gold: bool
    left_out: Sequence[str]


def for_crowd(
    job: Votes, questions: Mapping[str, BatchQuestion], offered: Flags, options: BatchOptions
) -> CrowdSelection:
    """If some questions have a target, only those that have not stopped on it count."""
    aimed = {name: one for name, one in questions.items() if one.targets.has_target}
    checks, going = {}, []
    for name, question in (aimed or questions).items():
        # Gold can measure the job only while its tasks get labels by the same rule as the others.
        votes = without_gold(question.votes) if aimed else question.votes
        if aimed:
            has_unlabelled = bool(np.any(offered & (votes.pinned == UNKNOWN) & (votes.overlap == 0)))
            check = question.check_on_gold(options)
            checks[name] = with_stop(
                check, question.votes, question.targets, question.level, has_unlabelled=has_unlabelled
            )
        if not aimed or checks[name].stop is None:
            going.append(question.state(votes, offered, options.seed))

    nothing = CrowdSelection(checks=checks, spent=options.bill(len(job.label)), cost=options.bill(0))
    if not going:
        return replace(nothing, stop="cannot" if any(one.stop == "cannot" for one in checks.values()) else "target")
    overlap = job.overlap
    eligible = np.flatnonzero(offered & ~_is_known(going) & (overlap < options.depth))
    if not len(eligible):
        return replace(nothing, stop="done")
    affordable = len(eligible)
    if options.budget is not None and options.price is not None:
        in_all = options.budget / options.price / (1 + options.fee)
        affordable = math.floor(min(in_all + _HAIR, _MOST_LABELS)) - len(job.label)
    if affordable <= 0:
        return replace(nothing, stop="budget")

    size = min(_size(options, job, int((overlap[eligible] < OPENING.overlap).sum())), affordable)
    tasks = most_urgent_first(eligible, going)[:size] if size else _no_tasks()
    is_gold = np.any([one.votes.gold[tasks] != UNKNOWN for one in aimed.values()], axis=0)
    return replace(
        nothing,
        tasks=tasks,
        cost=options.bill(len(tasks)),
        is_last=options.budget is not None and len(tasks) == affordable,
        unlabelled=int((overlap[eligible] == 0).sum()),
        seen_by_all=int((overlap[tasks] >= job.workers).sum()),
        gold=int(is_gold.sum()),
    )


def for_experts(
    questions: Mapping[str, BatchQuestion], offered: Flags, options: BatchOptions, *, rank_together: bool
) -> ExpertSelection:
    """Each question sends its own share. With `rank_together`, they have one share, of the tasks least safe in all."""
    states = [one.state(one.votes, offered, options.seed) for one in questions.values()]
    policies = [Escalate(one.expert_share or 0, options.method) for one in questions.values()]
    if rank_together:
        rankings = [(policies[0], states)]
    else:
        rankings = [(policy, [state]) for policy, state in zip(policies, states, strict=True) if policy.share]
    answered = min(policy.answered(state) for policy, state in zip(policies, states, strict=True))

    quota, due = sum(policy.quota(own[0]) for policy, own in rankings), _no_tasks()
    if answered < quota:
        ranked = _interleaved([policy.least_sure(own) for policy, own in rankings])
        quota = len(ranked)
        due = ranked[~_is_known(states)[ranked]][: max(0, quota - answered)]
    # A check takes a question's own least safe tasks to be sent, which a joint ranking does not promise.
    aimed = {name: one for name, one in questions.items() if one.targets.has_target and not rank_together}
    return ExpertSelection(
        tasks=due[: options.size],
        stop=None if len(due) else "done",
        checks={name: one.check_on_gold(options) for name, one in aimed.items()},
        quota=quota,
        answered=answered,
        is_ranked_together=rank_together,
    )


def for_sources(
    job: Votes,
    questions: Mapping[str, BatchQuestion],
    golds: Sequence[Votes],
    offered: Flags,
    prices: PriceList,
    options: BatchOptions,
) -> SourceSelection:
    """The questions' votes have the job's codes for workers, and `golds` has a sample of each on the same rows."""
    source_models = [SourceModel.learnt(gold, prices) for gold in golds] if golds[0].tasks >= LEAST_GOLD else []
    state = _priced_state(job, list(questions.values()), source_models, offered, prices, options.seed)
    left_out = []
    if options.ask:
        order = options.ask.order(state, options.depth)
    else:
        asks = clear_panel(source_models, golds) if source_models else _everyone(prices)
        left_out = [name for name in prices.names if all(ask.source != name for ask in asks)]
        size = _size(options, job, int(np.count_nonzero(offered & (job.overlap == 0))))
        order = AskNext(asks, size, options.depth).order(state)

    def bill(sources: Offsets) -> float:
        labels = np.bincount(sources, minlength=len(prices.names))
        return round(float(labels @ prices.price) * (1 + options.fee), _MONEY_DIGITS)

    spent = bill(prices.source[job.worker])
    nothing = SourceSelection(spent=spent, cost=0.0, has_enough_gold=bool(source_models), left_out=left_out)
    if order is None:
        return replace(nothing, stop="done")
    order = _rows(order, np.arange(len(order.task))[: options.size])
    if options.budget is not None and len(order.task):
        cost = running_total(prices.price, order.source) * (1 + options.fee)
        order = _rows(order, np.flatnonzero(spent + cost <= options.budget * (1 + SLACK)))
        if not len(order.task):
            return replace(nothing, stop="budget")
    return replace(nothing, tasks=order.task, sources=order.source, cost=bill(order.source))


def _priced_state(
    job: Votes,
    questions: Sequence[BatchQuestion],
    source_models: Sequence[SourceModel],
    offered: Flags,
    prices: PriceList,
    seed: int,
) -> PricedState:
    states = []
    for place, question in enumerate(questions):
        state = PricedState.start(
            question.votes, prices, source_models[place] if source_models else None, offered, seed
        )
        states.append(replace(state, loss=question.loss))
    # A policy reads what is known and who was asked off the first question, so that must speak for whole tasks.
    is_open, votes = ~_is_known(states), states[0].votes
    votes = replace(votes, gold=np.where(is_open, UNKNOWN, votes.gold), expert=np.where(is_open, UNKNOWN, votes.expert))
    asked = PricedState.start(job, prices, None, offered, seed).asked
    return together([replace(states[0], votes=votes, asked=asked), *states[1:]])


def _size(options: BatchOptions, job: Votes, barely_labelled: int) -> int:
    return max(math.ceil(ROUND * job.tasks), barely_labelled) if options.size is None else options.size


def _is_known(questions: Sequence[State]) -> Flags:
    """[task]: whether all of these questions have a known answer."""
    return np.asarray(np.all([state.votes.pinned != UNKNOWN for state in questions], axis=0))


def _interleaved(rankings: Sequence[Offsets]) -> Offsets:
    """Each task once, and any start of the result takes the same part of every ranking."""
    part = np.concatenate([np.arange(len(own)) / max(len(own), 1) for own in rankings])
    tasks = np.concatenate(rankings)[np.argsort(part, kind="stable")]
    _, first_places = np.unique(tasks, return_index=True)
    return tasks[np.sort(first_places)]


def _everyone(prices: PriceList) -> tuple[Ask, ...]:
    workers = np.minimum(np.bincount(prices.source), DEEPEST)
    cheapest_first = np.argsort(prices.price, kind="stable")
    return tuple(Ask(prices.names[code], 1.0, turn + 1) for code in cheapest_first for turn in range(workers[code]))


def _rows(order: Order, rows: Offsets) -> Order:
    return Order(order.task[rows], order.source[rows])
