"""How a job expects to reach its certificate: the sources to ask, the stop rules, and what it will cost."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.allowances import USUAL_USE, allowances, balanced_frontier, priced
from crowdcost.policy.certify.costs import Costs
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
    task: Offsets  # Those that are open.
    costs: Costs
    rules: tuple[StopRule, ...]
    to_find: Offsets  # [kind]

    @classmethod
    def of(cls, fitted: FittedModel, is_open: Flags, risk: float) -> "CostForecast":
        state, task = fitted.state, np.flatnonzero(is_open)
        standing, price, error_budget = state.standing, state.expert_price, priced(fitted.error_budget)
        found, rules = np.array([tally.found for tally in standing.by_rule]), standing.rules
        few = fitted.paths(is_open, _FEW_PATHS) if len(found) > 1 else None

        def under(rules: tuple[StopRule, ...], error_budget: ErrorBudget) -> ErrorBudget:
            rate, stop_at = np.array([(rule.rate, rule.stop_at) for rule in rules]).T
            return replace(error_budget, allowance=(stop_at - found) / rate, check_rate=rate)

        if rules:
            error_budget = under(rules, replace(error_budget, barred=standing.barred & (not standing.is_closed)))
        else:
            allowed = allowances(fitted, frontier(few, error_budget, price) if few else None)
            error_budget = replace(
                error_budget, allowance=USUAL_USE * allowed.astype(float), check_rate=np.full(len(found), _USUAL_RATE)
            )
        if few:
            error_budget = balanced_frontier(error_budget, partial(frontier, few, expert_price=price)).error_budget
        fitted = with_panel(fitted, is_open, error_budget)
        # The quote must not count on labels for which no round is left.
        is_late = fitted.rounds_of_labels <= 0 and np.isfinite(fitted.predictions.expected_loss[task]).all()
        planned = replace(fitted, route=Route.of({})) if is_late else fitted
        paths = planned.paths(is_open)
        if not rules:
            unchecked = replace(error_budget, check_rate=np.zeros(len(found)))
            error_budget = under(_costs(planned, paths, unchecked, len(task)).best_rules(allowed, risk), error_budget)
        costs = _costs(planned, paths, error_budget, len(task))
        rules = rules or costs.best_rules(allowed, risk)
        to_find = np.array([rule.stop_at for rule in rules]) - found
        return cls(planned.under(costs.frontier.error_budget), fitted.route, task, costs, rules, to_find)

    @property
    def check_rate(self) -> Floats:
        return np.array([rule.rate for rule in self.rules])

    @property
    def allowance(self) -> Floats:
        """[kind]: the expected loss that may still be accepted."""
        allowance: Floats = self.fitted.error_budget.weight * self.to_find / self.check_rate
        return allowance

    @property
    def scenarios(self) -> Floats:
        """Equally likely costs of the rest of the job."""
        return self.costs.scenarios(self.check_rate, self.to_find)

    def without_checks(self, is_open: Flags) -> tuple[FittedModel, Costs]:
        """For a job that gives its targets up. It keeps their proportions."""
        fitted, error_budget = replace(self.fitted, route=self.route), self.fitted.error_budget
        error_budget = replace(
            error_budget, check_rate=0 * error_budget.check_rate, barred=np.zeros_like(error_budget.barred)
        )
        ahead = frontier(fitted.paths(is_open), error_budget, self.costs.expert_price)
        return fitted.under(error_budget), replace(self.costs, frontier=ahead)


def _costs(fitted: FittedModel, paths: Paths, error_budget: ErrorBudget, tasks: int) -> Costs:
    price = fitted.state.expert_price
    return Costs(
        balanced_frontier(error_budget, partial(frontier, paths, expert_price=price)), tasks, price, fitted.spread
    )
