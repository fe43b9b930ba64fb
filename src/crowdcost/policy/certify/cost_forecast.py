"""How a job expects to reach its certificate: the sources to ask, the stop rules, and what it will cost.

The quote covers three doubts: the luck of the coins, how far the true errors are from the expected, and whatever else
the model has wrong.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.models.learner.guessing import room_for
from crowdcost.policy.certify.aiming import Aim, ProofTerms, cheapest_aim, under_checks
from crowdcost.policy.certify.allowances import USUAL_USE, allowances, balanced_frontier, priced
from crowdcost.policy.certify.checking import Checks, exact_rules, stretches
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import Frontier, at, frontier
from crowdcost.policy.certify.learning_curve import PACES, USUAL_PACE, LearningCurve
from crowdcost.policy.certify.lookahead import Route
from crowdcost.policy.certify.panel import with_panel
from crowdcost.proof.stop_rule import StopRule

_USUAL_RATE = 0.1  # Of spot checks, until the rules are known.
_FEW_PATHS = 1_000
_LEVELS = 21
_OTHER_DOUBTS = 0.5  # As a part of the spread. With it, the quotes of real jobs held as often as they claim.


@dataclass(frozen=True, eq=False)
class CostForecast:
    # Under the error budget of the frontier. With no round left for labels, its route is empty.
    fitted: FittedModel
    route: Route
    task: Offsets  # Those that are undecided.
    aim: Aim
    terms: ProofTerms

    @classmethod
    def of(cls, fitted: FittedModel, is_undecided: Flags, risk: float) -> "CostForecast":
        """The sources, the error budget and the stop rules each depend on the others, so they are settled in turn."""
        state, task = fitted.state, np.flatnonzero(is_undecided)
        by_rule = zip(state.standing.rules, state.standing.by_rule, strict=False)
        fixed = tuple(Checks.of(rule, tally.found) for rule, tally in by_rule)
        error_budget, allowed = _provisional_budget(fitted, is_undecided, fixed)
        pools = state.error_kinds.pools
        terms = ProofTerms(allowed=allowed, risk=risk, fixed=fixed, in_stages=fitted.rounds.in_stages, pools=pools)

        fitted = with_panel(fitted, is_undecided, error_budget, terms)
        # The quote must not count on labels for which no round is left.
        is_late = fitted.rounds_of_labels <= 0 and np.isfinite(fitted.predictions.expected_loss[task]).all()
        planned = replace(fitted, route=Route.of({})) if is_late else fitted
        solve = partial(frontier, planned.paths(is_undecided), expert_price=state.expert_price)
        aim = cheapest_aim(balanced_frontier(error_budget, solve), terms, fitted.spread)
        return cls(planned.under(aim.frontier.error_budget), fitted.route, task, aim, terms)

    @property
    def frontier(self) -> Frontier:
        return self.aim.frontier

    @cached_property
    def rules(self) -> tuple[StopRule, ...]:
        """They are fixed when the first label is accepted."""
        return self.fitted.state.standing.rules or exact_rules(self.aim.drafts, self.fitted.state.error_kinds.pools)

    @property
    def loss_allowance(self) -> float:
        """The expected loss that may still be accepted."""
        return self.frontier.error_budget.total

    @property
    def doubt(self) -> float:
        """Of that allowance's logarithm. The model may be off, and the checks find their errors by luck."""
        by_kind = [one.variance / one.allowance if one.allowance else 0 for one in self.aim.checks]
        luck = self.frontier.error_budget.weight @ by_kind / (self.loss_allowance or 1)
        return math.sqrt(self.fitted.spread**2 + luck)

    def place_if(self, stretch: float) -> float:
        """Where the job would end on the frontier, were its allowance so many times as large."""
        return self.frontier.place(self.loss_allowance * stretch)

    @cached_property
    def scenarios(self) -> Floats:
        """Equally likely costs of the rest of the job: by how far the model is off, and by the luck of the coins."""
        aim, spread = self.aim, self.fitted.spread
        aimed, by_level = at(aim.place, self.frontier.expected_loss), []
        for stretch in stretches(spread, _LEVELS):
            # The job finds out halfway through its labels how far its errors are from the expected, and then adjusts.
            place = self.frontier.place(aimed * math.sqrt(stretch))
            by_level.append(replace(aim, place=place).costs(stretch))
        costs = np.concatenate(by_level)
        # The model can also be off in which tasks it doubts, and in what further labels add.
        other_doubts = np.outer(costs, stretches(_OTHER_DOUBTS * spread, _LEVELS))
        most = np.maximum(costs, self.frontier.expert_price * len(self.task))
        return np.outer(np.minimum(other_doubts, most[:, None]), self._left_after_learning()).ravel()

    def _left_after_learning(self) -> Floats:
        """Equally likely shares of the cost that remain, if the learner goes on learning."""
        if not (curve := self._learning_curve):
            return np.ones(1)
        labels, price = self.labels_ahead, self.frontier.expert_price
        as_it_is = labels + price * curve.answers_after(0, pace=0)
        by_pace = labels + price * np.array([curve.cheapest(pace)[0] for pace in PACES])
        return by_pace / as_it_is if as_it_is else np.ones(1)

    @property
    def labels_ahead(self) -> float:
        """What the other sources' further labels will cost."""
        return float(at(self.aim.place, self.frontier.spend))

    @property
    def escalated(self) -> float:
        """How many tasks are too doubtful to be accepted, as things stand."""
        return len(self.task) - at(self.place_if(1), self.frontier.accepted.sum(axis=0))

    @property
    def to_teach(self) -> float:
        """How many answers to buy before any task is accepted. Until the content tells, those needed anyway."""
        return curve.cheapest(USUAL_PACE)[1] if (curve := self._learning_curve) else self.escalated

    @cached_property
    def _learning_curve(self) -> LearningCurve | None:
        fitted, state = self.fitted, self.fitted.state
        if not fitted.learnt or fitted.rounds_of_labels <= 0:
            return None
        labelled, room = int((state.votes.overlap > 0).sum()), room_for(max(state.error_kinds.joint.sizes))
        first_labels = min(at(self.aim.place, self.frontier.labels), (state.votes.overlap[self.task] == 0).sum())
        return LearningCurve(
            queue=self.frontier.queue(self.aim.place),
            terms=replace(self.terms, in_stages=False),  # One stage compares as well as two, and is quicker.
            spread=fitted.spread,
            known=max(int((state.votes.expert != UNKNOWN).sum()), 1),
            label_growth=max(min(labelled + first_labels, room) / max(labelled, 1), 1),
            room=room,
            share=fitted.learnt.share,
        )

    def without_checks(self, is_undecided: Flags) -> tuple[FittedModel, Frontier]:
        """For a job that gives its targets up. It keeps their proportions."""
        fitted, error_budget = replace(self.fitted, route=self.route), self.frontier.error_budget
        error_budget = replace(
            error_budget, check_rate=0 * error_budget.check_rate, barred=np.zeros_like(error_budget.barred)
        )
        ahead = frontier(fitted.paths(is_undecided), error_budget, self.frontier.expert_price)
        return fitted.under(error_budget), ahead


def _provisional_budget(
    fitted: FittedModel, is_undecided: Flags, fixed: tuple[Checks, ...]
) -> tuple[ErrorBudget, Offsets]:
    """One that is good enough to choose sources by, and the errors of each kind that the targets allow."""
    standing, error_budget = fitted.state.standing, priced(fitted.error_budget)
    # One kind of error needs no balance, and so no look ahead.
    paths = fitted.paths(is_undecided, _FEW_PATHS) if len(error_budget.weight) > 1 else None
    solve = partial(frontier, paths, expert_price=fitted.state.expert_price) if paths else None
    if fixed:
        allowed = np.array([rule.allowed for rule in standing.rules])
        error_budget = under_checks(replace(error_budget, barred=standing.barred & (not standing.is_closed)), fixed)
    else:
        allowed = allowances(fitted, solve(error_budget) if solve else None)
        usual_rates = np.full(len(allowed), _USUAL_RATE)
        error_budget = replace(error_budget, allowance=USUAL_USE * allowed.astype(float), check_rate=usual_rates)
    if solve:
        error_budget = balanced_frontier(error_budget, solve).error_budget
    return error_budget, allowed
