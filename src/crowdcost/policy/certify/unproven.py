"""Jobs that will not prove their target: those whose budget is too small, and those with no experts."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import betainccinv, ndtri

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.policy.certify.allowances import allowances, balanced_frontier, priced
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import Frontier, frontier
from crowdcost.policy.certify.lookahead import Route
from crowdcost.policy.certify.steering import Steering
from crowdcost.policy.certify.teaching import answers_now, most_telling
from crowdcost.policy.history import JobOrder, Quote
from crowdcost.proof.certificate import sample

_MOST_FOR_SAMPLE = 0.3  # Of the budget. The rest makes the labels better, and is not lost if the job goes on.
_ERROR_VALUE = 1_000  # With no experts, avoiding an error is worth at most so many of the dearest labels.
_LEVELLED_OFF = 1.03  # Of the fewest errors that labels can leave.


def wind_down(fitted: FittedModel, task: Offsets, ahead: Frontier, risk: float, money: float) -> JobOrder:
    """Buy the fewest errors that the money can, and last a random sample that bounds them at this `risk`."""
    fitted = replace(fitted, rounds_of_labels=fitted.rounds_of_labels + 1)  # The experts need only one.
    state, steering = fitted.state, Steering(fitted, ahead, task)
    budget = state.spent + money
    size = _sample_size(ahead, state.affordable(min(_MOST_FOR_SAMPLE * budget, money)), money, risk)
    kept = size * ahead.expert_price
    choice = steering.at(_place_for(ahead.costs(0 * ahead.error_budget.check_rate), money - kept))
    is_bare = np.isinf(steering.expected_loss)
    # A first label comes before all else, unless the experts will take the task.
    first = steering.labels(choice, choice.goes_on & is_bare, singly=True).within(money, state.prices)
    more = steering.labels(choice, choice.goes_on)
    if len(first.task):
        return more if state.price_of(more) <= money - kept else first
    more = more.within(money - kept, state.prices)
    if len(more.task) and steering.is_worthwhile(choice, budget):
        return more
    answers = min(state.affordable(money), len(task))
    size = min(size, answers)
    if lesson := answers_now(fitted, answers - size):
        taught = task[most_telling(fitted, task, np.ones(len(task), bool), lesson)]
        return JobOrder(taught, state.expert_codes(taught), stage="labels")
    least_sure = task[np.lexsort((steering.random_key, -steering.expected_loss))]
    experts, rest = least_sure[: answers - size], least_sure[answers - size :]
    rest = np.sort(rest[fitted.predictions.label[rest] != UNKNOWN])
    frozen = sample(rest, fitted.predictions.label[rest], size, risk, state.coin_seed)
    order = state.last_for_experts(np.concatenate((experts, rest[frozen.checked])))
    return replace(order, stage="sample", frozen=frozen)


def _sample_size(ahead: Frontier, most: int, money: float, risk: float) -> int:
    """The one that should prove the lowest bound: a larger sample is more exact, but leaves less for labels."""
    if not most or not risk:
        return 0
    sizes, along = np.unique(np.geomspace(1, most).round()), ahead.costs(0 * ahead.error_budget.check_rate)
    left = money - sizes * ahead.expert_price
    errors, tasks = (np.interp(-left, -along, column) for column in (ahead.expected_loss, ahead.accepted.sum(axis=0)))
    found = sizes * np.minimum(errors / np.maximum(tasks, 1), 0.99)
    bounds = betainccinv(found + 1, sizes - found, risk) * np.maximum(tasks - sizes, 0)
    return int(sizes[np.argmin(np.where(left < along[-1], np.inf, bounds))])


def by_forecast(fitted: FittedModel, money: float) -> JobOrder | None:
    """With no experts, buy until the forecast meets the target, or labels stop helping, or the money is gone."""
    ahead, first = _without_experts(fitted, fitted.state.offered)
    state, fitted = fitted.state, fitted.under(ahead.error_budget)
    errors = ahead.error_budget.total * np.exp(fitted.spread * ndtri([0.05, 0.5, 0.95]))
    places = [max(ahead.place(max(most, _LEVELLED_OFF * ahead.expected_loss[first])), first) for most in errors]
    spend = np.minimum.accumulate(ahead.spend[first:])
    high, cost, low = (state.spent + np.interp(places, first + np.arange(len(spend)), spend)).tolist()
    steering = Steering(fitted, ahead, np.flatnonzero(state.offered))
    choice = steering.at(max(places[1], first + _place_for(spend, money)))
    order = steering.labels(choice, choice.goes_on).within(money, state.prices)
    is_due = np.isinf(steering.expected_loss[choice.goes_on]).any() or steering.is_worthwhile(choice, cost)
    if not len(order.task) or not is_due:
        return None
    return replace(order, quote=Quote(cost, low, high))


def unproven_error_budget(fitted: FittedModel) -> ErrorBudget:
    """What picks the labels that are not frozen, so that they come equally near to every target."""
    state = fitted.state
    is_free = state.offered & (state.standing.label == UNKNOWN) & (state.votes.expert == UNKNOWN)
    if not state.error_kinds.by_class or not (is_free & (fitted.predictions.label != UNKNOWN)).any():
        return priced(fitted.error_budget)
    return _without_experts(replace(fitted, route=Route.of({})), is_free)[0].error_budget


def _without_experts(fitted: FittedModel, is_undecided: Flags) -> tuple[Frontier, int]:
    """The frontier, and its first place. Before that, tasks would go to experts who do not exist."""
    error_value = _ERROR_VALUE * float(fitted.state.prices.max() or 1)
    solve, error_budget = (
        partial(frontier, fitted.paths(is_undecided), expert_price=error_value),
        priced(fitted.error_budget),
    )
    allowed = allowances(fitted, solve(error_budget) if len(error_budget.weight) > 1 else None, is_proven=False)
    error_budget = replace(error_budget, allowance=allowed.astype(float))

    def first(ahead: Frontier) -> int:
        return int(np.argmax(ahead.closing.error_price <= error_value))

    # One target needs no balance: its costs say themselves what each mistake weighs.
    error_kinds = fitted.state.error_kinds
    ahead = (
        balanced_frontier(error_budget, solve, first)
        if error_kinds.by_class or len(error_kinds.targets) > 1
        else solve(error_budget)
    )
    return ahead, first(ahead)


def _place_for(falling_costs: Floats, money: float) -> float:
    return float(np.interp(-min(money, falling_costs[0]), -falling_costs, np.arange(len(falling_costs))))
