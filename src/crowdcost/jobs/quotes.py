"""From the order that a claim wants to the one that a job places: cut to the budget, and quoted in money and answers.

In the policy's state, unpaid experts have their time for a price. None of that is spent.
"""

from dataclasses import astuple, replace

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.policy.history import SLACK, JobOrder, JobState, Quote

_OF_BARE_TASKS = np.array([0.5, 0, 1])  # For a quote's cost, low and high. The learner may label none of them, or all.


def within_budget(order: JobOrder, state: JobState, ledger: LedgerState) -> JobOrder:
    if ledger.budget is None:
        return order
    return order.within(ledger.budget * (1 + SLACK) - ledger.total_spent, _money_prices(state, ledger))


def quoted(order: JobOrder, state: JobState, ledger: LedgerState) -> JobOrder:
    """Only a pilot may come before a quote. Any other order with none is taken to be the last."""
    if order.answers or (order.stage == "pilot" and not order.quote):
        return order
    cost = state.spent + state.price_of(order)
    quote = order.quote or Quote(cost, cost, cost)
    if state.expert is None or not state.expert_price:
        return replace(order, quote=quote)

    rest = np.array(astuple(quote)) - state.spent
    is_for_experts = order.source == state.expert
    labels = max(order.labels_ahead or 0, float(state.prices[order.source[~is_for_experts]].sum()))
    # The quote has one interval for both parts. Each gets the wider of the two that it could have.
    least = int(is_for_experts.sum())
    most = max(int(state.offered.sum()) - _answered(state), least)
    more = np.clip((rest - labels) / state.expert_price, least, most)
    if ledger.settings.time_price:
        money_left = max((ledger.budget or np.inf) - ledger.total_spent, 0)
        quote = Quote(*(ledger.total_spent + np.minimum(labels * rest / (rest[0] or 1), money_left)).tolist())
        if labels > money_left:  # The tasks that the budget leaves with no label may all go to the experts.
            more += (most - more) * (1 - money_left / labels) * _OF_BARE_TASKS
    return replace(order, quote=quote, answers=Quote(*np.round(_answered(state) + more).tolist()))


def _answered(state: JobState) -> int:
    return int((state.offered & ~state.is_unasked).sum())


def _money_prices(state: JobState, ledger: LedgerState) -> Floats:
    is_unpaid = (np.arange(len(state.sources)) == state.expert) & bool(ledger.settings.time_price)
    return np.where(is_unpaid, 0.0, state.prices)
