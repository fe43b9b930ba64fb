"""What finishing a job will cost under a stop rule, and so which rule to fix."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import gammaincinv, ndtri

from crowdcost.core.labels import Floats, Offsets
from crowdcost.policy.certify.frontier import Frontier
from crowdcost.proof.certificate import StopRule, least_rates

_QUANTILES = (np.arange(21) + 0.5) / 21
_RULES_TRIED = 80


@dataclass(frozen=True, eq=False)
class FinishingCosts:
    """For `tasks` undecided tasks. `spread` is that of `FittedModel`."""

    frontier: Frontier
    tasks: int
    expert_price: float
    spread: float

    def along(self, check_rate: Floats) -> Floats:
        """The cost at each place on the frontier, with these rates for the kinds of error."""
        cost: Floats = self._parts(check_rate).sum(axis=0)
        return cost

    def scenarios(self, check_rate: Floats, to_find: Floats | Offsets) -> Floats:
        """Equally likely costs, if so many errors of each kind can still be found."""
        return self._at(
            np.array([self._places(*one) for one in zip(range(len(to_find)), check_rate, to_find, strict=True)]),
            check_rate,
        )

    def best_rules(self, allowed: Offsets, risk: float) -> tuple[StopRule, ...]:
        """More checks cost more, but leave less to chance, and so let the errors come closer to those allowed.

        The kinds share the risk equally. Each one's rule is chosen in turn, the later ones as the error budget expects.
        """
        error_budget, risk, rules = self.frontier.error_budget, risk / len(allowed), []
        rate = error_budget.check_rate.copy()
        places = np.array([self._places(kind, 1, most) for kind, most in enumerate(error_budget.allowance)])
        for kind, most in enumerate(allowed.tolist()):
            stops = np.unique(np.geomspace(1, 3 * most + 10, _RULES_TRIED).round().astype(np.int64))
            rates, means = least_rates(most, stops, risk), []
            for rate[kind], stop in zip(rates, stops, strict=True):
                places[kind] = self._places(kind, rate[kind], stop)
                means.append(self._at(places, rate).mean())
            best = int(np.argmin(means))
            rate[kind], places[kind] = rates[best], self._places(kind, rates[best], stops[best])
            rules.append(StopRule(most, float(rates[best]), int(stops[best]), risk))
        return tuple(rules)

    def _places(self, kind: int, check_rate: float, to_find: float) -> Floats:
        """[scenario]: where a rule stops. The errors accepted until then have nearly a Gamma distribution."""
        if not to_find:
            return np.zeros(len(_QUANTILES) ** 2)
        luck = (gammaincinv(to_find, _QUANTILES) - to_find) * np.sqrt(1 - check_rate)
        allowance = np.outer((to_find + luck) / check_rate, np.exp(self.spread * ndtri(_QUANTILES))).ravel()
        errors = self.frontier.errors[kind]
        places: Floats = np.interp(allowance[_shuffle(kind)], errors, np.arange(len(errors)))
        return places

    def _at(self, places: Floats, check_rate: Floats) -> Floats:
        """A group of labels is accepted until the first of its rules stops."""
        parts, indices = self._parts(check_rate), np.arange(self.frontier.errors.shape[1])
        ends = (places[exposed].min(axis=0, initial=indices[-1]) for exposed in self.frontier.error_budget.exposed.T)
        costs: Floats = np.sum([np.interp(end, indices, part) for end, part in zip(ends, parts, strict=True)], axis=0)
        return costs

    def _parts(self, check_rate: Floats) -> Floats:
        """[group, place]. They add up to a cost that never rises, since a job need not accept all that it may."""
        ahead = self.frontier
        unchecked = 1 - ahead.error_budget.by_group(check_rate)
        parts = ahead.spend - self.expert_price * unchecked[:, None] * ahead.accepted
        total = parts.sum(axis=0)
        evened: Floats = parts + (self.expert_price * self.tasks + np.minimum.accumulate(total) - total) / len(parts)
        return evened


@cache
def _shuffle(kind: int) -> Offsets:
    """Each kind has its own luck."""
    return np.random.default_rng(kind).permutation(len(_QUANTILES) ** 2)
