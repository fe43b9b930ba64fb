"""How a job expects to reach its certificate: the sources to ask, the stop rules, and what it will cost."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import ndtri

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.allowances import USUAL_USE, allowances, balanced_frontier, priced
from crowdcost.policy.certify.checking import SCENARIOS, Checks, best_rules, luck_of
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import Frontier, at, frontier
from crowdcost.policy.certify.lookahead import Paths, Route
from crowdcost.policy.certify.panel import with_panel
from crowdcost.proof.stop_rule import StopRule

_USUAL_RATE = 0.1  # Of spot checks, until the rules are known.
_FEW_PATHS = 1_000
_LEVELS = 21
ADAPT, MARGINAL, REL = 1.0, False, False
AIMS = np.geomspace(0.15, 1.8, 14)
AIMS_OPEN = (0.2, 0.45, 0.7, 0.9, 1.1, 1.4)


@dataclass(frozen=True, eq=False)
class CostForecast:
    # Under the error budget of the frontier. With no round left for labels, its route is empty.
    fitted: FittedModel
    route: Route
    task: Offsets  # Those that are undecided.
    frontier: Frontier
    rules: tuple[StopRule, ...]
    found: Offsets  # [kind]
    place: float

    @classmethod
    def of(cls, fitted: FittedModel, is_undecided: Flags, risk: float, stages: int) -> "CostForecast":
        """The sources, the stop rules and the error budget each depend on the others, so they are settled in turn."""
        state, task = fitted.state, np.flatnonzero(is_undecided)
        found = np.array([tally.found for tally in state.standing.by_rule])
        error_budget, allowed = _provisional_budget(fitted, is_undecided, found)

        fitted = with_panel(fitted, is_undecided, error_budget)
        # The quote must not count on labels for which no round is left.
        is_late = fitted.rounds_of_labels <= 0 and np.isfinite(fitted.predictions.expected_loss[task]).all()
        planned = replace(fitted, route=Route.of({})) if is_late else fitted
        solve = partial(frontier, planned.paths(is_undecided), expert_price=state.expert_price)

        ahead = balanced_frontier(error_budget, solve)
        fixed = state.standing.rules
        factors = AIMS if fixed else AIMS_OPEN
        places = np.unique([ahead.place(ahead.error_budget.total * x) for x in factors])

        def aimed(place: float) -> "CostForecast":
            rules = fixed or best_rules(ahead.queue(place), allowed, risk, fitted.spread, stages)
            ruled = replace(ahead, error_budget=_under_rules(ahead.error_budget, rules, found))
            return cls(planned, fitted.route, task, ruled, rules, found, place)

        best = min(map(aimed, places), key=lambda one: one.mean_cost)
        return replace(best, fitted=planned.under(best.frontier.error_budget))

    @cached_property
    def checks(self) -> list[Checks]:
        return [Checks.of(rule, found) for rule, found in zip(self.rules, self.found.tolist(), strict=True)]

    @property
    def loss_allowance(self) -> float:
        """The expected loss that may still be accepted."""
        return self.frontier.error_budget.total

    @property
    def luck(self) -> float:
        """How far the coins may move a kind's allowance, as a share of it."""
        weight = self.frontier.error_budget.weight
        variances = [one.variance / max(one.allowance, 1e-9) for one in self.checks]
        return math.sqrt(weight @ variances / (self.loss_allowance or 1))

    @property
    def mean_cost(self) -> float:
        return float(self._costs(self.place, np.exp(self.fitted.spread * luck_of(-1)[:, 0])).mean())

    def place_if(self, stretch: float) -> float:
        return self.frontier.place(at(self.place, self.frontier.expected_loss) * stretch) if REL else self.frontier.place(self.loss_allowance * stretch)

    @cached_property
    def scenarios(self) -> Floats:
        """Equally likely costs of the rest of the job."""
        stretches = np.exp(self.fitted.spread * ndtri((np.arange(_LEVELS) + 0.5) / _LEVELS))
        return np.concatenate([self._costs(self.place_if(x**ADAPT), x) for x in stretches])

    def _costs(self, place: float, stretch: Floats | float) -> Floats:
        ahead, queue = self.frontier, self.frontier.queue(place)
        shares = [one.shares(queue.errors[kind], luck_of(kind), stretch) for kind, one in enumerate(self.checks)]
        return at(place, ahead.spend) + ahead.expert_price * queue.for_experts(np.array(shares))

    def without_checks(self, is_undecided: Flags) -> tuple[FittedModel, Frontier]:
        """For a job that gives its targets up. It keeps their proportions."""
        fitted, error_budget = replace(self.fitted, route=self.route), self.fitted.error_budget
        error_budget = replace(
            error_budget, check_rate=0 * error_budget.check_rate, barred=np.zeros_like(error_budget.barred)
        )
        return fitted.under(error_budget), frontier(fitted.paths(is_undecided), error_budget, self.frontier.expert_price)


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
    checks = [Checks.of(rule, so_far) for rule, so_far in zip(rules, found.tolist(), strict=True)]
    allowance = np.array([one.allowance for one in checks])
    rate = np.array([one.to_find.sum() / one.allowance if one.allowance and not MARGINAL else one.rate[-1] for one in checks])
    return replace(error_budget, allowance=allowance, check_rate=rate)
