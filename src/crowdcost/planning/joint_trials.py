"""Carry out one purchase for several questions with a finished job's real labels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from crowdcost.core.sources import bill
from crowdcost.planning.options import policies_of
from crowdcost.planning.terms import Terms
from crowdcost.planning.together import JointOption
from crowdcost.planning.trials import Replayed, Trial
from crowdcost.policy.loop import buy
from crowdcost.policy.markets.recorded import RecordedMarket
from crowdcost.policy.orders import State


def replay_together(
    option: JointOption, terms: Mapping[str, Terms], trials: Mapping[str, Trial]
) -> dict[str, Replayed]:
    """The trials have the same rows, with enough labels for the overlap. Experts answer all of a task's questions."""
    bought, sent = {}, [np.empty(0, np.int64)]
    trials = {name: replace(trial, targets=terms[name].targets) for name, trial in trials.items()}
    for name, trial in trials.items():
        part, sources = option.questions[name], terms[name].sources
        crowd, experts = policies_of(part, terms[name])
        market = RecordedMarket(trial.stock, trial.truth, sources, np.random.default_rng(0))
        state = State.of(trial.pilot, sources, trial.stock.overlap > 0)
        bought[name] = market, (state := buy(crowd, market, state) if crowd else state)
        if experts and (order := experts.order(trial.for_experts(state, experts, terms[name].method or "auto"))):
            sent.append(order.task)
    outcomes = {}
    for name, (market, state) in bought.items():
        if order := state.from_experts(np.unique(np.concatenate(sent))):
            state = state.after(order, market.fill(order))
        cost = bill(state.sources, state.paid)
        outcomes[name] = trials[name].judged(state.votes, terms[name].method or "auto", state.offered, cost)
    return outcomes
