"""Cut a pilot from a finished job, and run policies on the rest with its real labels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Votes
from crowdcost.core.sources import PriceList, Source, bill
from crowdcost.models.aggregation.methods import Method, combine, loss_for
from crowdcost.policy.loop import Market, Policy, buy
from crowdcost.policy.markets.named import NamedMarket
from crowdcost.policy.markets.recorded import RecordedMarket
from crowdcost.policy.orders import State
from crowdcost.policy.priced import PricedState, buy_together
from crowdcost.policy.source_model import SourceModel
from crowdcost.policy.strategies.experts import Escalate
from crowdcost.specification.targets import Targets

_LEAST_SUPPLIED = 0.3  # A replay that could supply a smaller share of the tasks says too little.


@dataclass(frozen=True)
class Replayed:
    """By question: the `errors`, or mean costs if mistakes have costs, and the `rates` of the measured targets."""

    errors: Mapping[str, float]
    rates: Mapping[str, tuple[float, ...]]
    cost: float

    @property
    def error(self) -> float:
        return max(self.errors.values())


@dataclass(frozen=True, eq=False)
class Split:
    """One question's pilot, and the `stock` of the job after it. Both span all tasks, to be aggregated together."""

    pilot: Votes
    stock: Votes
    truth: Codes


@dataclass(frozen=True, eq=False)
class Trial:
    """Each question's split, all with the same rows, and its targets. In a replay, experts are always right.

    The `experts` of a replay are a policy for each question that sends them tasks.
    """

    splits: Mapping[str, Split]
    targets: Mapping[str, Targets]

    @property
    def in_job(self) -> Flags:
        return next(iter(self.splits.values())).stock.overlap > 0

    def replay(
        self,
        crowd: Policy[State] | None,
        experts: Mapping[str, Policy[State]],
        method: Method,
        sources: tuple[Source, ...],
        rng: Generator,
    ) -> Replayed | None:
        """None if too few tasks have the labels that were ordered."""
        in_job = self.in_job
        markets, states = dict[str, Market](), dict[str, State]()
        for name, split in self.splits.items():
            markets[name] = RecordedMarket(split.stock, split.truth, sources, rng)
            start = replace(State.of(split.pilot, sources, in_job), loss=self.targets[name].loss())
            states[name] = buy(crowd, markets[name], start) if crowd else start
        # Every question got the same labels, so any of them tells what was bought.
        bought = next(iter(states.values()))
        # On a real platform other workers would fill the gaps. Here only the tasks that were supplied can be judged.
        supplied = in_job & (bought.votes.overlap >= bought.asked[0])
        share = supplied.sum() / in_job.sum()
        if share < _LEAST_SUPPLIED:
            return None
        test_answers = bought.paid[0] - bought.votes.overlap[in_job].sum()
        labels = bought.votes.overlap[supplied].sum() / share + test_answers
        is_kept = (supplied | ~in_job)[bought.votes.task]
        states = {
            name: replace(one, votes=one.votes.keep_rows(is_kept), offered=supplied) for name, one in states.items()
        }
        states = self._after_experts(states, markets, experts, method)
        expert_answers = next(iter(states.values())).paid[1:] / share
        return self._judged(states, method, supplied, bill(sources, [labels, *expert_answers]))

    def replay_by_source(
        self,
        crowd: Policy[State] | None,
        experts: Mapping[str, Policy[State]],
        source_models: Mapping[str, SourceModel],
        sources: tuple[Source, ...],
    ) -> Replayed:
        """A source with no label for a task has declined it, which is free. A task left with none counts as wrong."""
        prices = next(iter(source_models.values())).seats.prices
        markets = {name: NamedMarket(split.stock, split.truth, prices) for name, split in self.splits.items()}
        each = [
            PricedState.start(one.pilot, prices, source_models[name], self.in_job, 0)
            for name, one in self.splits.items()
        ]
        if crowd:
            each = buy_together(crowd, list(markets.values()), each)
        states = self._after_experts(dict(zip(self.splits, each, strict=True)), markets, experts, "auto")
        return self._judged(states, "auto", self.in_job, bill(sources, next(iter(states.values())).paid))

    def judge(self, final: Mapping[str, Codes], tasks: Flags, cost: float) -> Replayed:
        """`final` has each question's labels for just those `tasks`."""
        errors, rates = {}, {}
        for name, label in final.items():
            targets, truth = self.targets[name], self.splits[name].truth[tasks]
            rates[name] = tuple(target.rate(truth, label) for target in targets.measured)
            errors[name] = targets.overall.value(rates[name][0])
        return Replayed(errors, rates, cost)

    def _after_experts(
        self,
        states: Mapping[str, State],
        markets: Mapping[str, Market],
        experts: Mapping[str, Policy[State]],
        method: Method,
    ) -> dict[str, State]:
        """They answer every question of each task that any question sends."""
        is_sent = np.zeros_like(self.in_job)
        for name, policy in experts.items():
            state = states[name]
            if isinstance(policy, Escalate):  # With the loss that `next` would rank by.
                state = replace(state, loss=loss_for(self.targets[name], state.votes, method, policy.share))
            if order := policy.order(state):
                is_sent[order.task] = True
        if (order := next(iter(states.values())).from_experts(np.flatnonzero(is_sent))) is None:
            return dict(states)
        return {name: state.after(order, markets[name].fill(order)) for name, state in states.items()}

    def _judged(self, states: Mapping[str, State], method: Method, tasks: Flags, cost: float) -> Replayed:
        final = {
            name: combine(state.votes, method, loss=loss_for(self.targets[name], state.votes, method)).label[tasks]
            for name, state in states.items()
        }
        return self.judge(final, tasks, cost)


def cut(finished: Votes, tasks: int, overlap: int, gold: int, rng: Generator, prices: PriceList | None = None) -> Split:
    """Every task of `finished` has gold, of which the pilot keeps `gold`. Labels arrive in a random order.

    With `prices`, the pilot's `overlap` is that of each source.
    """
    arrival = np.argsort(finished.task + rng.random(len(finished.label)))
    rank, unknown = rng.permutation(finished.tasks), np.full_like(finished.gold, UNKNOWN)
    shuffled = finished.take_rows(arrival, finished.starts)
    shuffled = replace(shuffled, gold=np.where(rank < gold, finished.gold, unknown), expert=unknown)
    in_pilot = (rank < tasks)[finished.task]
    turn = shuffled.turn_in(prices.source) if prices else finished.turn
    pilot, stock = shuffled.keep_rows(in_pilot & (turn < overlap)), shuffled.keep_rows(~in_pilot)
    return Split(pilot, stock, finished.gold)
