"""Choose what a round does with each undecided task: another label, the experts, acceptance, or nothing yet."""

import math
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.cost_forecast import CostForecast
from crowdcost.policy.certify.steering import Steering
from crowdcost.policy.certify.teaching import answers_now, labels_now, most_telling
from crowdcost.policy.history import JobOrder

_SURE = 1.5  # What holds over so many standard deviations of the errors allowed is done at once.
_PART = 0.4  # Of the errors that are still allowed: the most that a round accepts while labels are bought.
_WORTH_WAITING = 0.02  # Of the undecided tasks.


class RoundChoice(NamedTuple):
    order: JobOrder  # Labels, and the experts' answers for tasks that will not be accepted.
    to_accept: Offsets  # Tasks, the surest first.


def choose(forecast: CostForecast, quote: float) -> RoundChoice:
    """Labels where they pay. Experts and acceptance where they hold whether the allowance proves small or large."""
    fitted, task = forecast.fitted, forecast.task
    steering, margin = Steering(fitted, forecast.frontier, task), math.exp(_SURE * forecast.doubt)
    likely, strict, lax = map(
        steering.at, (forecast.aim.place, forecast.place_if(1 / margin), forecast.place_if(margin))
    )
    is_labelled, wants_label = np.isfinite(steering.expected_loss), likely.goes_on.copy()
    needs_expert = is_labelled & ~wants_label & ~lax.goes_on & ~lax.is_good

    labels_pay = steering.is_worthwhile(likely, quote)
    lesson = answers_now(fitted, forecast.to_teach)
    if lesson or (labels_pay and fitted.learnt):
        # Nothing is accepted yet: its label may still improve, and the rules would be fixed for too many errors.
        done, needs_expert = task[:0], most_telling(fitted, task, ~wants_label, lesson)
        wants_label = labels_now(fitted, task, wants_label, quote)
    elif _rules_can_wait(forecast) and (labels_pay or needs_expert.mean() > _WORTH_WAITING):
        done = task[:0]
    elif labels_pay:
        # Early checks cost no more than late ones, and show the errors while labels can still make up for them.
        is_ready = ~wants_label & ~strict.goes_on & strict.is_good
        done = _surest(steering.expected_loss, is_ready, _PART * forecast.loss_allowance)
    else:
        # Those behind the last error found go to the experts anyway, so offering too many wastes nothing.
        done = _surest(steering.expected_loss, is_labelled, math.inf)

    wants_label[done] = needs_expert[done] = False
    if not len(done) and not (wants_label | needs_expert).any():
        needs_expert[:] = True  # A round must do something, or the job would never end.
    order = steering.labels(likely, wants_label).with_experts(task[needs_expert], fitted.state)
    return RoundChoice(order, task[done])


def _rules_can_wait(forecast: CostForecast) -> bool:
    """More answers will show how common each class is, and so how many errors the rules may allow."""
    fitted = forecast.fitted
    return fitted.state.error_kinds.by_class and not fitted.state.standing.rules and fitted.rounds_of_labels > 0


def _surest(expected_loss: Floats, among: Flags, errors: float) -> Offsets:
    """The places of the surest of these, in order, up to so many expected errors."""
    order = np.flatnonzero(among)[np.argsort(expected_loss[among], kind="stable")]
    return order[expected_loss[order].cumsum() <= errors]
