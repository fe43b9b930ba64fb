"""The rounds that lead to the certificate."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.steering import Choice, Steering
from crowdcost.policy.history import JobOrder, JobState
from crowdcost.proof.certificate import accept
from crowdcost.proof.standing import Standing

EARLYX = True
_SURE = 1.5  # What holds over so many standard deviations of the errors allowed is done at once.
_GROWTH = 3  # While it is in doubt whether labels pay, they go to at most so many new tasks for each that has some.
# Parts of the remaining errors that one round accepts: while labels are still being bought, and afterwards.
_LEAST_EARLY, _MOST_EARLY, _MOST_LATE = 0.1, 0.3, 0.5
_FEWEST_TO_SPLIT = 8  # Errors still to find.
_WORTH_WAITING = 0.02  # Of the undecided tasks.
_ROUNDS_TO_WIDEN = 4  # With fewer rounds of labels left, there is no time to widen the job by steps.


class _Choices(NamedTuple):
    """What the tasks would do if the job may accept the errors forecast, or clearly fewer, or clearly more."""

    likely: Choice
    strict: Choice
    lax: Choice


def next_round(forecast: CostForecast, quote: float, money: float) -> JobOrder | None:
    """Labels where they pay, experts where they are sure to be needed, and checks on the tasks that are done.

    None if `money` is too little. That is decided before any coin is tossed.
    """
    fitted, task, state = forecast.fitted, forecast.task, forecast.fitted.state
    steering = Steering(fitted, forecast.frontier, task)
    choices = _choices(forecast, steering)
    is_labelled = np.isfinite(steering.expected_loss)

    wants_label = _wanting_labels(fitted, steering, choices)
    needs_expert = EARLYX & is_labelled & ~wants_label & ~choices.lax.goes_on & ~choices.lax.is_good
    labels_pay = steering.is_worthwhile(choices.likely, quote)
    done = _done(forecast, steering, choices, wants_label, needs_expert, labels_pay)
    wants_label[done] = needs_expert[done] = False
    if not len(done) and not (wants_label | needs_expert).any():
        needs_expert[:] = True  # A round must do something, or the job would never end.
    order = steering.labels(choices.likely, wants_label).with_experts(task[needs_expert], state)

    still_unlabelled = int((~is_labelled & ~wants_label & ~needs_expert).sum())
    for_checks = money - state.price_of(order) - float(state.prices.min()) * still_unlabelled
    if not len(done):
        return order if for_checks >= 0 else None
    if for_checks < state.expert_price:
        return None
    label, most_checks = fitted.predictions.label[task[done]], state.affordable(for_checks)
    frozen = accept(task[done], label, forecast.rules, forecast.found.tolist(), state.error_kinds, state.coin_seed, most_checks)
    return replace(order.with_experts(frozen.task[frozen.checked], state), frozen=frozen)


def _choices(forecast: CostForecast, steering: Steering) -> _Choices:
    """The errors that may be accepted are uncertain twice: the model may be off, and the checks find them by luck."""
    margin = math.exp(_SURE * math.hypot(forecast.fitted.spread, forecast.luck))
    places = (forecast.place, *(forecast.place_if(factor) for factor in (1 / margin, margin)))
    return _Choices(*map(steering.at, places))


def _wanting_labels(fitted: FittedModel, steering: Steering, choices: _Choices) -> Flags:
    """Until labels are known to pay, the job widens by steps."""
    wants_label = choices.likely.goes_on.copy()
    if fitted.rounds_of_labels >= _ROUNDS_TO_WIDEN:
        surely_pays = choices.strict.goes_on & choices.lax.goes_on
        untried = np.flatnonzero(wants_label & np.isinf(steering.expected_loss) & ~surely_pays)
        most_new = _GROWTH * int((fitted.state.votes.overlap > 0).sum())
        deferred = untried[np.argsort(steering.random_key[untried])][most_new:]
        wants_label[deferred] = False
    return wants_label


def _done(
    forecast: CostForecast,
    steering: Steering,
    choices: _Choices,
    wants_label: Flags,
    needs_expert: Flags,
    labels_pay: bool,
) -> Offsets:
    """The places among the undecided tasks of those to accept in this round, the surest first."""
    state, has_rounds = forecast.fitted.state, forecast.fitted.rounds_of_labels > 0
    expected_loss, allowance = steering.expected_loss, forecast.loss_allowance
    stop_at = sum(rule.stop_at for rule in forecast.rules)
    to_find = stop_at - forecast.found.sum()
    is_labelled, nothing = np.isfinite(expected_loss), forecast.task[:0]

    # More answers will show how common each class is, and so how many errors the rules may allow.
    rules_can_wait = state.error_kinds.by_class and not state.standing.rules and has_rounds
    if rules_can_wait and (labels_pay or needs_expert.mean() > _WORTH_WAITING):
        return nothing
    if labels_pay:
        # Early checks cost no more than late ones, and show the errors in time to act on them.
        surely_done = ~wants_label & ~choices.strict.goes_on & choices.strict.is_good
        early = _surest(expected_loss, surely_done, _MOST_EARLY * allowance)
        is_enough = expected_loss[early].sum() > _LEAST_EARLY * allowance
        return early if is_enough and to_find >= stop_at / 2 else nothing
    if has_rounds and to_find >= max(_FEWEST_TO_SPLIT, _MOST_EARLY * stop_at):
        part = _surest(expected_loss, is_labelled & ~wants_label & ~needs_expert, _MOST_LATE * allowance)
        if len(part):
            return part
    # Those behind the last error found go to the experts anyway, so offering too many wastes nothing.
    return _surest(expected_loss, is_labelled, math.inf)


def further_checks(state: JobState, money: float) -> JobOrder | None:
    """A rule has reached its next stage, so more of the coins that are already tossed show heads."""
    due = state.standing.open_checks
    task = due[np.sort(np.unique(due, return_index=True)[1])][: state.affordable(money)]
    if not len(task):
        return None
    return JobOrder(task, state.expert_codes(task), stage="checks", quote=state.orders[-1].quote)


def needs_repair(standing: Standing) -> bool:
    """Corrections among the accepted can make up for unanswered tasks, or for a class that is rarer than forecast."""
    return not standing.is_certified and standing.is_in_reach()


def repair(fitted: FittedModel, money: float) -> JobOrder | None:
    state, standing = fitted.state, fitted.state.standing
    error_kinds = state.error_kinds
    excess = []
    for one in error_kinds.targets:
        lost, counted = one.ratio(standing.most, standing.settled, standing.unproven, standing.tasks)
        excess.append(lost - one.target.limit * counted)
    worst = error_kinds.targets[int(np.argmax(excess))]
    loss = error_kinds.loss(worst.charge, state.decline_rate)
    is_left = standing.accepted & state.is_unasked
    class_can_err = loss[worst.question].sum(axis=0) > 0
    could_err = is_left & class_can_err[error_kinds.joint.part(standing.label, worst.question)]
    # With none of those left, the labels of the class itself are what a recall still rests on.
    task = np.flatnonzero(could_err if could_err.any() else is_left)
    expected_loss = fitted.posterior.predictions(fitted.evidence.votes, standing.label, loss).expected_loss[task]
    least_sure = np.argsort(-expected_loss, kind="stable")
    # Each try reaches twice as far, so that a wrong model cannot drag this out.
    errors = math.ceil(max(excess) - 1e-9) * 2 ** sum(order.stage == "experts" for order in state.orders)
    size = min(int(np.searchsorted(expected_loss[least_sure].cumsum(), errors)) + 1, state.affordable(money), len(task))
    return state.last_for_experts(task[least_sure[:size]]) if size else None


def _surest(expected_loss: Floats, among: Flags, errors: float) -> Offsets:
    """The surest of these, in order, up to so many expected errors."""
    order = np.flatnonzero(among)[np.argsort(expected_loss[among], kind="stable")]
    return order[expected_loss[order].cumsum() <= errors]
