"""Accept tasks: freeze their labels, toss their coins, and order the spot checks that those call for."""

from dataclasses import replace

import numpy as np

from crowdcost.policy.certify.choosing import RoundChoice
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.history import JobOrder, JobState
from crowdcost.proof.certificate import accept


def with_acceptance(choice: RoundChoice, forecast: CostForecast, money: float) -> JobOrder | None:
    """The round's whole order, or None if `money` is too little. That is decided before any coin is tossed."""
    order, task = choice.order, choice.to_accept
    fitted, state = forecast.fitted, forecast.fitted.state
    stays_bare = state.is_undecided & np.isinf(fitted.predictions.expected_loss)
    stays_bare[order.task] = False
    for_checks = money - state.price_of(order) - float(state.prices.min()) * int(stays_bare.sum())
    if not len(task):
        return order if for_checks >= 0 else None
    if for_checks < state.expert_price:
        return None
    label, found = fitted.predictions.label[task], [tally.found for tally in state.standing.by_rule]
    frozen = accept(
        task, label, forecast.rules, found, state.error_kinds, state.coin_seed, state.affordable(for_checks)
    )
    return replace(order.with_experts(frozen.task[frozen.checked], state), frozen=frozen)


def further_checks(state: JobState, money: float) -> JobOrder | None:
    """A rule has reached its next stage, so more of the coins that are already tossed show heads."""
    due = state.standing.open_checks
    if not len(due) or not state.affordable(money):
        return None
    first_places = np.sort(np.unique(due, return_index=True)[1])  # A task may have been accepted twice.
    task = due[first_places][: state.affordable(money)]
    last = state.orders[-1]
    return JobOrder(task, state.expert_codes(task), stage="checks", quote=last.quote, answers=last.answers)
