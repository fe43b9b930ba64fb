"""Where on a frontier to aim, and under which stop rules: labels and spot checks are weighed together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Floats, Offsets
from crowdcost.policy.certify.checking import Checks, Draft, Queue, best_drafts, stretches
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.frontier import Frontier, at
from crowdcost.proof.error_kinds import CostPool

# Labels are bought for one of these multiples of the errors allowed. Far fewer errors need far fewer checks.
_AIMS = (0.2, 0.45, 0.7, 0.85, 1.0, 1.2, 1.5)


@dataclass(frozen=True, eq=False, kw_only=True)
class ProofTerms:
    """What the stop rules must do."""

    allowed: Offsets  # [kind]
    risk: float
    fixed: tuple[Checks, ...]  # By kind, once the first label is accepted.
    in_stages: bool
    pools: Sequence[CostPool]

    def drafts(self, queue: Queue, spread: float) -> tuple[Draft, ...]:
        """The best rules for these tasks. There are none once the rules are fixed."""
        if self.fixed:
            return ()
        return best_drafts(queue, self.allowed, self.risk, spread, in_stages=self.in_stages, pools=self.pools)

    def checks(self, drafts: tuple[Draft, ...]) -> tuple[Checks, ...]:
        return self.fixed or tuple(draft.checks for draft in drafts)


@dataclass(frozen=True, eq=False, kw_only=True)
class Aim:
    frontier: Frontier  # Its error budget is what the `checks` let through.
    place: float
    checks: tuple[Checks, ...]  # By kind.
    drafts: tuple[Draft, ...]  # By kind, unless the rules are fixed.

    def costs(self, stretch: Floats | float) -> Floats:
        """[scenario]: of the rest of the job, if the expected errors are `stretch` times the true ones."""
        ahead, queue = self.frontier, self.frontier.queue(self.place)
        return at(self.place, ahead.spend) + ahead.expert_price * queue.under(self.checks, stretch)

    def mean_cost(self, spread: float) -> float:
        return float(self.costs(stretches(spread)).mean())


def cheapest_aim(ahead: Frontier, terms: ProofTerms, spread: float) -> Aim:
    """`spread` is that of `FittedModel`."""

    def aim_at(place: float) -> Aim:
        drafts = terms.drafts(ahead.queue(place), spread)
        checks = terms.checks(drafts)
        ruled = replace(ahead, error_budget=under_checks(ahead.error_budget, checks))
        return Aim(frontier=ruled, place=place, checks=checks, drafts=drafts)

    places = sorted({ahead.place(ahead.error_budget.total * multiple) for multiple in _AIMS})
    return min(map(aim_at, places), key=lambda aim: aim.mean_cost(spread))


def under_checks(error_budget: ErrorBudget, checks: tuple[Checks, ...]) -> ErrorBudget:
    """Its rates are the means over the errors still to be accepted."""
    rate = [one.to_find.sum() / one.allowance if one.allowance else one.rate[-1] for one in checks]
    return replace(error_budget, allowance=np.array([one.allowance for one in checks]), check_rate=np.array(rate))
