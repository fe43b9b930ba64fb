"""Close the gap between what is proven and the targets, by having the experts correct labels that are frozen.

That serves a job that its budget has stopped, and one that unanswered tasks or a rare class have left short.
"""

import math
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np
from scipy.special import gammaincinv

from crowdcost.core.labels import Floats, Offsets
from crowdcost.policy.certify.checking import stretches
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.history import JobOrder
from crowdcost.proof.error_kinds import CountedTarget

_LUCKS = 21


@dataclass(frozen=True, eq=False)
class _Gap:
    """What one target lacks, in errors, and the tasks whose answers could make up for it, likeliest first."""

    excess: float
    task: Offsets
    gain: Floats  # How far the bound should have fallen after each.

    def answers_for(self, errors: Floats | float) -> Offsets:
        answers: Offsets = np.minimum(np.searchsorted(self.gain, errors) + 1, len(self.task))
        return answers


def corrections(fitted: FittedModel, money: float) -> JobOrder | None:
    """For the target that is furthest off. A stopped job stays stopped, and so keeps its sample's bound."""
    state, gap = fitted.state, max(_gaps(fitted), key=lambda one: one.excess)
    # Each try reaches twice as far, so that a wrong model cannot drag this out.
    tries = sum(1 for _ in takewhile(_is_correction, reversed(state.orders)))
    size = min(int(gap.answers_for(math.ceil(gap.excess) * 2.0**tries)), state.affordable(money))
    if not size:
        return None
    order = state.last_for_experts(gap.task[:size])
    return replace(order, stage="sample") if state.is_stopped else order


def correction_costs(fitted: FittedModel) -> Floats:
    """Equally likely costs of meeting every target by corrections alone."""
    state, answers = fitted.state, np.zeros(())
    for gap in _gaps(fitted):
        # Errors turn up by chance, so the expected ones that it takes have a Gamma distribution.
        errors = gammaincinv(math.ceil(gap.excess), (np.arange(_LUCKS) + 0.5) / _LUCKS)
        answers = answers + gap.answers_for(np.outer(errors, stretches(fitted.spread)).ravel())
    costs: Floats = state.expert_price * np.minimum(answers, (state.offered & state.is_unasked).sum())
    return costs


def _is_correction(order: JobOrder) -> bool:
    return order.stage in ("experts", "sample") and order.frozen is None


def _gaps(fitted: FittedModel) -> list[_Gap]:
    standing, error_kinds = fitted.state.standing, fitted.state.error_kinds
    targets = zip(error_kinds.targets, error_kinds.are_met(standing.rates), strict=True)
    return [_gap(fitted, target) for target, is_met in targets if not is_met]


def _gap(fitted: FittedModel, counted: CountedTarget) -> _Gap:
    state, standing = fitted.state, fitted.state.standing
    lost, whole = counted.ratio(standing.most, standing.settled, standing.unproven, standing.tasks)
    loss = state.error_kinds.loss(counted.charge, state.decline_rate)
    is_left = state.offered & state.is_unasked
    class_can_err = loss[counted.question].sum(axis=0) > 0
    can_help = standing.is_unproven | class_can_err[state.error_kinds.joint.part(standing.label, counted.question)]
    # With none of those left, the labels of the class itself are what a recall still rests on.
    task = np.flatnonzero(is_left & can_help if (is_left & can_help).any() else is_left)
    expected_loss = fitted.posterior.predictions(fitted.evidence.votes, standing.label, loss).expected_loss[task]
    gain = np.where(standing.is_unproven[task], 1, expected_loss)  # An unproven task counts as wrong, whatever it is.
    best_first = np.lexsort((-expected_loss, -gain))
    return _Gap(max(lost - counted.target.limit * whole - 1e-9, 1e-9), task[best_first], gain[best_first].cumsum())
