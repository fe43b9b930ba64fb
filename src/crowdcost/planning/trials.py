"""Cut a pilot from a finished job, and run policies on the rest with its real labels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Votes
from crowdcost.core.sources import PriceList, Source, bill
from crowdcost.models.aggregation.methods import Method, combine, loss_for
from crowdcost.policy.loop import Policy, buy
from crowdcost.policy.markets.named import NamedMarket
from crowdcost.policy.markets.recorded import RecordedMarket
from crowdcost.policy.orders import State
from crowdcost.policy.priced import PricedState
from crowdcost.policy.strategies.experts import Escalate
from crowdcost.policy.trust import Trust
from crowdcost.specification.targets import Targets

_LEAST_SUPPLIED = 0.3


@dataclass(frozen=True)
class Replayed:
    """`error` is the mean cost if mistakes have costs, and `rates` those of the measured targets."""

    error: float
    cost: float
    rates: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Trial:
    """A pilot, and the `stock` of the job after it. Both span all tasks, so that they are aggregated together."""

    pilot: Votes
    stock: Votes
    truth: Codes
    targets: Targets

    def replay(
        self,
        crowd: Policy[State] | None,
        experts: Policy[State] | None,
        method: Method,
        sources: tuple[Source, ...],
        rng: Generator,
    ) -> Replayed | None:
        """With experts who are always right. None if too few tasks have the labels that were ordered."""
        in_job = self.stock.overlap > 0
        market, state = RecordedMarket(self.stock, self.truth, sources, rng), State.of(self.pilot, sources, in_job)
        state = replace(state, loss=self.targets.loss())
        state = buy(crowd, market, state) if crowd else state
        # On a real platform other workers would fill the gaps. Here only the tasks that were supplied can be judged.
        supplied = in_job & (state.votes.overlap >= state.asked[0])
        if (judged := supplied.sum() / in_job.sum()) < _LEAST_SUPPLIED:
            return None
        tests = state.paid[0] - state.votes.overlap[in_job].sum()
        votes = state.votes.keep_rows((supplied | ~in_job)[state.votes.task])
        state = replace(state, votes=votes, offered=supplied)
        state = buy(experts, market, self.for_experts(state, experts, method)) if experts else state
        labels = [votes.overlap[supplied].sum() / judged + tests, *(state.paid[1:] / judged)]
        return self.judged(state.votes, method, supplied, bill(sources, labels))

    def replay_by_source(
        self,
        crowd: Policy[State] | None,
        experts: Policy[State] | None,
        trust: Trust,
        sources: tuple[Source, ...],
    ) -> Replayed:
        """A source with no label for a task has declined it, which is free. A task left with none counts as wrong."""
        in_job, prices = self.stock.overlap > 0, trust.seats.prices
        market = NamedMarket(self.stock, self.truth, prices)
        state: State = PricedState.start(self.pilot, prices, trust, in_job, seed=0)
        state = buy(crowd, market, state) if crowd else state
        state = buy(experts, market, self.for_experts(state, experts, "auto")) if experts else state
        return self.judged(state.votes, "auto", in_job, bill(sources, state.paid))

    def for_experts(self, state: State, experts: Policy[State], method: Method) -> State:
        """With the loss that `next` would rank by."""
        if not isinstance(experts, Escalate):
            return state
        return replace(state, loss=loss_for(self.targets, state.votes, method, experts.share))

    def judged(self, votes: Votes, method: Method, tasks: Flags, cost: float) -> Replayed:
        final = combine(votes, method, loss=loss_for(self.targets, votes, method)).label
        rates = tuple(target.rate(self.truth[tasks], final[tasks]) for target in self.targets.measured)
        return Replayed(self.targets.overall.value(rates[0]), cost, rates)


def cut(finished: Votes, tasks: int, overlap: int, gold: int, rng: Generator, prices: PriceList | None = None) -> Trial:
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
    return Trial(pilot, stock, finished.gold, Targets().for_classes(range(finished.classes)))
