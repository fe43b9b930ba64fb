"""Close the gap between what is proven and the targets, by having the experts correct labels that are frozen.

That serves a job that its budget has stopped, and one that unanswered tasks or a rare class have left short.
"""

import math
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
from scipy.special import gammaincinv

from crowdcost.core.labels import Floats, Offsets
from crowdcost.policy.certify.checking import stretches
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.history import JobOrder, quote_from
from crowdcost.proof.error_kinds import CountedTarget

_LUCKS = 21
_ROUNDING = 1e-9  # So that a whole number of errors is not rounded up to the next.


@dataclass(frozen=True, eq=False)
class _Gap:
    """What one target lacks, in errors, and the tasks whose answers could make up for it, likeliest first."""

    excess: float
    task: Offsets
    gain: Floats  # How far the bound should have fallen after each.
    unproven: int  # The first so many count as wrong, so each answer is sure to lower the bound by one.

    @property
    def to_find(self) -> int:
        """The errors that must turn up among the other tasks."""
        return max(math.ceil(self.excess) - self.unproven, 0)

    def answers_for(self, expected_errors: Floats | float) -> Offsets:
        """How many it takes to reach so many among the other tasks."""
        gain = min(math.ceil(self.excess), self.unproven) + expected_errors
        answers: Offsets = np.minimum(np.searchsorted(self.gain, gain) + 1, len(self.task))
        return answers


def corrections(fitted: FittedModel, budget: float | None) -> JobOrder | None:
    """For the target that is furthest off. A stopped job stays stopped, and so keeps its sample's bound."""
    state, gap = fitted.state, max(_gaps(fitted), key=lambda one: one.excess)

    def is_earlier_try(order: JobOrder) -> bool:
        """One under another budget was cut short by that."""
        return order.stage in ("experts", "sample") and order.frozen is None and order.budget == budget

    # Each try reaches twice as far, so that a wrong model cannot drag this out.
    tries = len(list(takewhile(is_earlier_try, reversed(state.orders))))
    size = min(int(gap.answers_for(gap.to_find * 2.0**tries)), state.affordable(state.money_left(budget)))
    if not size:
        return None
    task, quote = gap.task[:size], quote_from(state.spent, correction_costs(fitted))
    return JobOrder(task, state.expert_codes(task), stage="sample" if state.is_stopped else "experts", quote=quote)


def correction_costs(fitted: FittedModel) -> Floats:
    """Equally likely costs of meeting every target by corrections alone."""
    state, answers = fitted.state, np.zeros(())
    for gap in _gaps(fitted):
        # Errors turn up by chance, so the expected ones that it takes have a Gamma distribution.
        errors = gammaincinv(gap.to_find, (np.arange(_LUCKS) + 0.5) / _LUCKS) if gap.to_find else np.zeros(_LUCKS)
        answers = answers + gap.answers_for(np.outer(errors, stretches(fitted.spread)).ravel())
    costs: Floats = state.expert_price * np.minimum(answers, (state.offered & state.is_unasked).sum())
    return costs


def _gaps(fitted: FittedModel) -> list[_Gap]:
    standing, error_kinds = fitted.state.standing, fitted.state.error_kinds
    targets = zip(error_kinds.targets, error_kinds.are_met(standing.rates), strict=True)
    return [_gap(fitted, target) for target, is_met in targets if not is_met]


def _gap(fitted: FittedModel, counted: CountedTarget) -> _Gap:
    state, standing = fitted.state, fitted.state.standing
    lost, whole = counted.ratio(standing.charged, standing.settled, standing.unproven, standing.tasks)
    loss = state.error_kinds.loss(counted.charge, state.decline_rate)
    is_left = state.offered & state.is_unasked
    class_can_err = loss[counted.question].sum(axis=0) > 0
    can_help = standing.is_unproven | class_can_err[state.error_kinds.joint.part(standing.label, counted.question)]
    # With none of those left, the labels of the class itself are what a recall still rests on.
    task = np.flatnonzero(is_left & can_help if (is_left & can_help).any() else is_left)
    expected_loss = fitted.posterior.predictions(fitted.evidence.votes, standing.label, loss).expected_loss[task]
    is_unproven = standing.is_unproven[task]
    best_first = np.lexsort((-expected_loss, ~is_unproven))
    gain = np.where(is_unproven, 1, expected_loss)[best_first].cumsum()
    excess = max(lost - counted.target.limit * whole - _ROUNDING, _ROUNDING)
    return _Gap(excess, task[best_first], gain, int(is_unproven.sum()))
