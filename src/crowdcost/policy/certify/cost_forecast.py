"""How a job expects to reach its certificate: the sources to ask, the stop rules, and what it will cost."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.allowances import USUAL_USE, allowances, balanced_frontier, priced
from crowdcost.policy.certify.costs import FinishingCosts
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import frontier
from crowdcost.policy.certify.lookahead import Paths, Route
from crowdcost.policy.certify.panel import with_panel
from crowdcost.proof.certificate import StopRule

_USUAL_RATE = 0.1  # Of spot checks, until the rules are known.
_FEW_PATHS = 1_000


@dataclass(frozen=True, eq=False)
class CostForecast:
    # Under the error budget of the costs' frontier. With no round left for labels, its route is empty.
    fitted: FittedModel
    route: Route
    task: Offsets  # Those that are undecided.
    costs: FinishingCosts
    rules: tuple[StopRule, ...]
    to_find: Offsets  # [kind]

    @classmethod
    def of(cls, fitted: FittedModel, is_undecided: Flags, risk: float) -> "CostForecast":
        """The sources, the stop rules and the error budget each depend on the others, so they are settled in turn."""
        state, task = fitted.state, np.flatnonzero(is_undecided)
        found = np.array([tally.found for tally in state.standing.by_rule])
        error_budget, allowed = _provisional_budget(fitted, is_undecided, found)

        fitted = with_panel(fitted, is_undecided, error_budget)
        # The quote must not count on labels for which no round is left.
        is_late = fitted.rounds_of_labels <= 0 and np.isfinite(fitted.predictions.expected_loss[task]).all()
        planned = replace(fitted, route=Route.of({})) if is_late else fitted
        paths = planned.paths(is_undecided)

        if rules := state.standing.rules:  # They were fixed when the first label was accepted.
            costs = _costs(planned, paths, error_budget, len(task))
        else:
            # Spot checks make an accepted task dearer, which changes the best rules. So those are chosen twice.
            unchecked = replace(error_budget, check_rate=np.zeros(len(found)))
            draft = _costs(planned, paths, unchecked, len(task)).best_rules(allowed, risk)
            costs = _costs(planned, paths, _under_rules(error_budget, draft, found), len(task))
            rules = costs.best_rules(allowed, risk)
        to_find = np.array([rule.stop_at for rule in rules]) - found
        return cls(planned.under(costs.frontier.error_budget), fitted.route, task, costs, rules, to_find)

    @property
    def check_rate(self) -> Floats:
        return np.array([rule.rate for rule in self.rules])

    @property
    def loss_allowance(self) -> Floats:
        """[kind]: the expected loss that may still be accepted."""
        allowance: Floats = self.fitted.error_budget.weight * self.to_find / self.check_rate
        return allowance

    @property
    def scenarios(self) -> Floats:
        """Equally likely costs of the rest of the job."""
        return self.costs.scenarios(self.check_rate, self.to_find)

    def without_checks(self, is_undecided: Flags) -> tuple[FittedModel, FinishingCosts]:
        """For a job that gives its targets up. It keeps their proportions."""
        fitted, error_budget = replace(self.fitted, route=self.route), self.fitted.error_budget
        error_budget = replace(
            error_budget, check_rate=0 * error_budget.check_rate, barred=np.zeros_like(error_budget.barred)
        )
        ahead = frontier(fitted.paths(is_undecided), error_budget, self.costs.expert_price)
        return fitted.under(error_budget), replace(self.costs, frontier=ahead)


def _provisional_budget(fitted: FittedModel, is_undecided: Flags, found: Offsets) -> tuple[ErrorBudget, Offsets]:
    """One that is good enough to choose sources by, and the errors of each kind that the targets allow."""
    standing, error_budget = fitted.state.standing, priced(fitted.error_budget)
    # One kind of error needs no balance, and so no look ahead.
    paths = fitted.paths(is_undecided, _FEW_PATHS) if len(found) > 1 else None
    solve = partial(frontier, paths, expert_price=fitted.state.expert_price) if paths else None
    if standing.rules:
        allowed = np.array([rule.allowed for rule in standing.rules])
        error_budget = replace(error_budget, barred=standing.barred & (not standing.is_closed))
        error_budget = _under_rules(error_budget, standing.rules, found)
    else:
        allowed = allowances(fitted, solve(error_budget) if solve else None)
        usual_rates = np.full(len(found), _USUAL_RATE)
        error_budget = replace(error_budget, allowance=USUAL_USE * allowed.astype(float), check_rate=usual_rates)
    if solve:
        error_budget = balanced_frontier(error_budget, solve).error_budget
    return error_budget, allowed


def _under_rules(error_budget: ErrorBudget, rules: tuple[StopRule, ...], found: Offsets) -> ErrorBudget:
    """Each error that the checks may still find stands for one over their rate."""
    rate, stop_at = np.array([(rule.rate, rule.stop_at) for rule in rules]).T
    return replace(error_budget, allowance=(stop_at - found) / rate, check_rate=rate)


def _costs(fitted: FittedModel, paths: Paths, error_budget: ErrorBudget, tasks: int) -> FinishingCosts:
    price = fitted.state.expert_price
    ahead = balanced_frontier(error_budget, partial(frontier, paths, expert_price=price))
    return FinishingCosts(ahead, tasks, price, fitted.spread)
