"""How many tasks the experts will see under some stop rules, and so which rules to fix.

Tasks are accepted surest first. A rule checks them at its first rate until that stage has found its errors, then at the
next, and once it has stopped, the experts see them all. Where each stage ends is a matter of luck.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.proof.error_kinds import CostPool
from crowdcost.proof.pooled_rules import cheapest_pool
from crowdcost.proof.stop_rule import SIDES, Stage, StopRule

# The rules to try. A shape is the second stage's rate over the first's, and the first's part of the errors to find.
# The cost is so flat around the best rule that a coarse grid does, and a third stage saves nothing more.
_ONE_STAGE = ((1, 1.0),)
_TWO_STAGES = (*_ONE_STAGE, (2, 0.2), (2, 0.5), (3, 0.1), (3, 0.3))
_COUNTS_TRIED = 22
_SCENARIOS = 64
_HALVINGS = 16  # They find a rate to within 0.03% of itself.


@dataclass(frozen=True, eq=False)
class Queue:
    """The undecided tasks once their labels are bought, in slices from the surest to the least sure."""

    tasks: Floats  # [group, slice]
    errors: Floats  # [kind, slice]: those expected.
    exposed: Flags  # [kind, group]
    unlabelled: float  # Those that the experts get in any case.

    def for_experts(self, shares: Floats) -> Floats:
        """[...]: the tasks that they see, if each rule asks for these `shares` [kind, ..., slice]."""
        seen = np.full(shares.shape[1:-1], self.unlabelled)
        for kinds, tasks in zip(self.exposed.T, self.tasks, strict=True):
            seen += shares[kinds].max(axis=0, initial=0) @ tasks
        return seen

    def under(self, checks: Sequence["Checks"], stretch: Floats | float) -> Floats:
        """[scenario]: the same under these rules, if the expected errors are `stretch` times the true ones."""
        shares = [one.shares(self.errors[kind], luck_of(kind), stretch) for kind, one in enumerate(checks)]
        return self.for_experts(np.array(shares))


class Checks(NamedTuple):
    """What is left of a rule. Both are [..., stage], where a first axis may hold several rules to compare."""

    rate: Floats
    to_find: Floats

    @classmethod
    def of(cls, rule: StopRule, found: int) -> Self:
        rate, stop_at = np.array(rule.stages).T
        return cls(rate, np.diff(np.maximum(stop_at - found, 0), prepend=0))

    @property
    def allowance(self) -> float:
        """The errors that it lets be accepted, on average. Each one found stands for one over its rate."""
        return float((self.to_find / self.rate).sum())

    @property
    def variance(self) -> float:
        """Of those errors."""
        return float((self.to_find * (1 - self.rate) / self.rate**2).sum())

    def shares(self, errors: Floats, luck: Floats, stretch: Floats | float) -> Floats:
        """[..., scenario, slice]: the share that it sends the experts, of slices with so many expected `errors`.

        `luck` is from `luck_of`. `stretch` is the expected errors over the true ones, in all scenarios or in each.
        """
        rate, to_find = self.rate[..., None, :], self.to_find[..., None, :]
        # The errors accepted in a stage have nearly a Gamma distribution, and a narrower one the more are checked.
        waited = to_find + (_gamma(to_find, luck[:, : rate.shape[-1]]) - to_find) * np.sqrt(1 - rate)
        ends = (waited / rate).cumsum(axis=-1) * np.reshape(stretch, (-1, 1))
        errors = errors + 1e-9  # A rule that has stopped takes even the slices that have no errors.
        is_past = np.clip((errors.cumsum() - ends[..., None]) / errors, 0, 1)
        rises = np.diff(rate, append=1)
        shares: Floats = rate[..., :1] + (rises[..., None, :] @ is_past)[..., 0, :]
        return shares


@dataclass(frozen=True, eq=False)
class Draft:
    """A rule that is not fixed yet. Its `checks` have approximate rates, which are far quicker to find."""

    allowed: int
    risk: float
    checks: Checks
    multiple: int  # The second stage's rate over the first's.

    @property
    def stops(self) -> list[int]:
        return sorted(set(self.checks.to_find.cumsum().astype(int).tolist()))

    def exact(self) -> StopRule:
        return StopRule.cheapest(self.allowed, self.stops, [1, self.multiple][: len(self.stops)], self.risk)

    def approximate(self) -> StopRule:
        return StopRule(self.allowed, tuple(map(Stage, self.checks.rate.tolist(), self.stops)), self.risk)


def exact_rules(drafts: Sequence[Draft], pools: Sequence[CostPool]) -> tuple[StopRule, ...]:
    pooled: dict[int, StopRule] = {}
    for kinds, costs in pools:
        pooled.update(zip(kinds, cheapest_pool(costs, [drafts[kind].approximate() for kind in kinds]), strict=True))
    return tuple(pooled.get(kind) or draft.exact() for kind, draft in enumerate(drafts))


def best_drafts(
    queue: Queue, allowed: Offsets, risk: float, spread: float, *, in_stages: bool, pools: Sequence[CostPool] = ()
) -> tuple[Draft, ...]:
    """More checks cost more, but leave less to chance, and so let the errors come closer to those allowed.

    The kinds share the risk equally. Each one's rule is chosen in turn, beside the earlier ones: a task that one of
    them checks is free for the others.
    """
    own_risk = risk / len(allowed)

    def drafted(chances_to_pass: Floats) -> tuple[Draft, ...]:
        drafts, shares = [], np.zeros((len(allowed), 1, _SCENARIOS, queue.tasks.shape[1]))
        for kind, most in enumerate(allowed.tolist()):
            trials, multiples = _rules_to_try(most, float(chances_to_pass[kind]), in_stages)
            together = np.repeat(shares, len(multiples), axis=1)
            together[kind] = trials.shares(queue.errors[kind], luck_of(kind), stretches(spread))
            best = int(queue.for_experts(together).mean(axis=-1).argmin())
            shares[kind] = together[kind, best]
            drafts.append(Draft(most, own_risk, Checks(trials.rate[best], trials.to_find[best]), int(multiples[best])))
        return tuple(drafts)

    chances = np.full(len(allowed), own_risk)
    apart = drafted(chances)
    for kinds, costs in pools:
        chances[kinds] = _chance_in_pool(costs, [apart[kind].checks for kind in kinds], own_risk * len(kinds))
    return drafted(chances) if pools else apart


def _chance_in_pool(costs: Sequence[float], checks: Sequence[Checks], risk: float) -> float:
    """How often each rule may pass its own share, if their sum may with this `risk`, were all of them normal."""
    deviations = np.multiply(costs, np.sqrt([one.variance for one in checks]))
    narrowing = np.linalg.norm(deviations) / deviations.sum() if deviations.any() else 1
    return float(f"{ndtr(narrowing * ndtri(risk)):.2g}")  # Rounded, so that the rules to try are mostly in the cache.


def stretches(spread: float, scenarios: int = _SCENARIOS) -> Floats:
    """[scenario]: how far the expected errors are from the true ones. `spread` is that of `FittedModel`."""
    stretch: Floats = np.exp(spread * _deviates(scenarios))
    return stretch


@cache
def luck_of(kind: int) -> Floats:
    """[scenario, stage], in standard deviations. Each stage of each kind has its own."""
    return np.random.default_rng(kind).permuted(np.column_stack([_deviates(_SCENARIOS)] * 2), axis=0)


def _deviates(count: int) -> Floats:
    """Evenly spread over a normal distribution."""
    deviates: Floats = ndtri((np.arange(count) + 0.5) / count)
    return deviates


@lru_cache(maxsize=32)
def _rules_to_try(allowed: int, risk: float, in_stages: bool) -> tuple[Checks, Offsets]:
    """And each one's multiple. To find more errors than are allowed would mean checking most tasks."""
    counts = np.unique(np.geomspace(1, allowed + 3, _COUNTS_TRIED).round())
    shapes = _TWO_STAGES if in_stages else _ONE_STAGE
    designs = [(times, np.ceil(part * count), count) for count in counts for times, part in shapes]
    multiple, first, total = np.array(designs).T
    to_find = np.column_stack((first, total - first))
    multiples = np.column_stack((np.ones_like(multiple), multiple))
    low, high = np.full(len(total), 1 / SIDES), np.ones(len(total))
    for _ in range(_HALVINGS):
        middle = np.sqrt(low * high)
        is_safe = _most_missed(Checks(middle[:, None] * multiples, to_find), risk) < allowed + 0.5
        low, high = np.where(is_safe, low, middle), np.where(is_safe, middle, high)
    return Checks(np.minimum(high[:, None] * multiples, 1), to_find), multiple.astype(np.int64)


def _most_missed(checks: Checks, risk: float) -> Floats:
    """[rule]: but for this `risk`, by the Gamma distribution that has the same first three cumulants."""
    rate = np.minimum(checks.rate, 1 - 1 / SIDES)
    odds = (1 - rate) / rate
    mean, variance = (checks.to_find * odds).sum(axis=1), (checks.to_find * odds / rate).sum(axis=1)
    third = (checks.to_find * odds / rate * (1 + 2 * odds)).sum(axis=1)
    shape = 4 * variance**3 / third**2
    most: Floats = mean + np.sqrt(variance / shape) * (_gamma(shape, -ndtri(risk)) - shape)
    return most


def _gamma(shape: Floats, deviate: Floats | float) -> Floats:
    """The quantile of a Gamma distribution that matches a normal deviate (Wilson and Hilferty, 1931)."""
    ninth = 1 / (9 * np.maximum(shape, 1e-9))
    quantile: Floats = shape * np.maximum(1 - ninth + deviate * np.sqrt(ninth), 0) ** 3
    return quantile
