"""The rounds that lead to the certificate."""

import math
from dataclasses import replace

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.steering import Steering
from crowdcost.policy.history import JobOrder
from crowdcost.proof.certificate import accept
from crowdcost.proof.standing import Standing

_SURE = 1.5  # What holds over so many standard deviations of the errors allowed is done at once.
_GROWTH = 3  # While it is in doubt whether labels pay, they go to at most so many new tasks for each that has some.
# Parts of the remaining errors that one round accepts: while labels are still being bought, and afterwards.
_LEAST_EARLY, _MOST_EARLY, _MOST_LATE = 0.1, 0.3, 0.5
_FEWEST_TO_SPLIT = 8  # Errors still to find.
_WORTH_WAITING = 0.02  # Of the open tasks.


def next_round(forecast: CostForecast, quote: float, money: float) -> JobOrder | None:
    """Labels where they pay, experts where they are sure to be needed, and checks on the tasks that are done.

    None if `money` is too little. That is decided before any coin is tossed.
    """
    fitted, task, costs, rules = forecast.fitted, forecast.task, forecast.costs, forecast.rules
    state, steering = fitted.state, Steering(fitted, costs.frontier, task)
    doubt, to_find, stop_at = steering.doubt, forecast.to_find.sum(), sum(rule.stop_at for rule in rules)
    allowance, is_labelled = float(forecast.allowance.sum()), np.isfinite(doubt)
    luck = forecast.allowance @ ((1 - forecast.check_rate) / np.maximum(forecast.to_find, 1)) / (allowance or 1)
    margin = math.exp(_SURE * math.sqrt(costs.spread**2 + luck))
    strict, choice, lax = (steering.at(costs.frontier.place(allowance * by)) for by in (1 / margin, 1, margin))
    goes_on, is_worthwhile = choice.goes_on.copy(), steering.is_worthwhile(choice, quote)
    unsure = np.flatnonzero(goes_on & ~is_labelled & ~(strict.goes_on & lax.goes_on) & (fitted.rounds_of_labels > 3))
    goes_on[unsure[np.argsort(steering.lot[unsure])][_GROWTH * int((state.votes.overlap > 0).sum()) :]] = False
    escalated = is_labelled & ~goes_on & ~lax.goes_on & ~lax.is_good

    done = task[:0]
    if (
        state.claims.by_class
        and not state.standing.rules
        and fitted.rounds_of_labels > 0
        and (is_worthwhile or escalated.mean() > _WORTH_WAITING)
    ):
        pass  # These answers will show how common each class is, and so how many errors the rules may allow.
    elif is_worthwhile:
        # Early checks cost no more than late ones, and show the errors in time to act on them.
        early = _surest(doubt, ~goes_on & ~strict.goes_on & strict.is_good, _MOST_EARLY * allowance)
        if doubt[early].sum() > _LEAST_EARLY * allowance and 2 * to_find >= stop_at:
            done = early
    else:
        if to_find >= max(_FEWEST_TO_SPLIT, _MOST_EARLY * stop_at) and fitted.rounds_of_labels > 0:
            done = _surest(doubt, is_labelled & ~goes_on & ~escalated, _MOST_LATE * allowance)
        if not len(done):
            # Those behind the last error found go to the experts anyway, so offering too many wastes nothing.
            done = _surest(doubt, is_labelled, math.inf)
    goes_on[done] = escalated[done] = False
    if not len(done) and not (goes_on | escalated).any():
        escalated[:] = True

    order = steering.labels(choice, goes_on).with_experts(task[escalated], state)
    price, cheapest = costs.expert_price, float(state.prices.min())
    spare = money - state.price_of(order) - cheapest * int((~is_labelled & ~goes_on & ~escalated).sum())
    if spare < price * bool(len(done)):
        return None
    if not len(done):
        return order
    label = fitted.predictions.label[task[done]]
    frozen = accept(task[done], label, rules, state.claims, state.coin_seed, state.affordable(spare))
    return replace(order.with_experts(frozen.task[frozen.checked], state), frozen=frozen)


def needs_repair(standing: Standing) -> bool:
    """Corrections among the accepted can make up for unanswered tasks, or for a class that is rarer than forecast."""
    return not standing.is_certified and standing.is_in_reach()


def repair(fitted: FittedModel, money: float) -> JobOrder | None:
    state, standing = fitted.state, fitted.state.standing
    ratios = [
        claim.ratio(standing.most, standing.settled, standing.unproven, standing.tasks) for claim in state.claims.claims
    ]
    excess = [
        lost - claim.target.limit * counted for claim, (lost, counted) in zip(state.claims.claims, ratios, strict=True)
    ]
    claim = state.claims.claims[int(np.argmax(excess))]
    loss = state.claims.loss(claim.charge, state.decline_rate)
    is_left = standing.accepted & state.is_unasked
    could_err = (
        is_left & (loss[claim.question].sum(axis=0) > 0)[state.claims.joint.part(standing.label, claim.question)]
    )
    # With none of those left, the labels of the class itself are what a recall still rests on.
    task = np.flatnonzero(could_err if could_err.any() else is_left)
    doubt = fitted.posterior.predictions(fitted.evidence.votes, standing.label, loss).expected_loss[task]
    least_sure = np.argsort(-doubt, kind="stable")
    # Each try reaches twice as far, so that a wrong model cannot drag this out.
    errors = math.ceil(max(excess) - 1e-9) * 2 ** sum(order.stage == "experts" for order in state.orders)
    size = min(int(np.searchsorted(doubt[least_sure].cumsum(), errors)) + 1, state.affordable(money), len(task))
    return state.last_for_experts(task[least_sure[:size]]) if size else None


def _surest(doubt: Floats, among: Flags, errors: float) -> Offsets:
    """The surest of these, in order, up to so many expected errors."""
    order = np.flatnonzero(among)[np.argsort(doubt[among], kind="stable")]
    return order[doubt[order].cumsum() <= errors]
