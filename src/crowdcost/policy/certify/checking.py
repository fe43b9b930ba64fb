"""How many tasks the experts will see under some stop rules, and so which rules to fix.

Tasks are accepted surest first. A rule checks them at its first rate until that stage has found its errors, then at the
next, and once it has stopped, the experts see them all. Where each stage ends is a matter of luck.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.proof.stop_rule import StopRule

SCENARIOS = 64
_COUNTS_TRIED = 22
# A rule's shape: each stage's rate as a multiple of the first, and the part of its errors that are found by then.
_SHAPES = {
    1: [((1,), (1,))],
    2: [((1, 2), (0.2, 1)), ((1, 2), (0.5, 1)), ((1, 3), (0.1, 1)), ((1, 3), (0.3, 1))],
    3: [((1, 2, 4), (0.08, 0.3, 1)), ((1, 2, 4), (0.15, 0.5, 1)), ((2, 3, 4), (0.25, 0.6, 1))],
}
_RISK_POWER = 0.5


@dataclass(frozen=True, eq=False)
class Queue:
    """The undecided tasks once their labels are bought, in slices from the surest to the least sure."""

    tasks: Floats  # [group, slice]
    errors: Floats  # [kind, slice]: those expected.
    exposed: Flags  # [kind, group]
    unlabelled: float  # Those that the experts get in any case.

    def for_experts(self, shares: Floats) -> Floats:
        """[...]: the tasks that they see, if each rule asks for these `shares` [kind, ..., slice]."""
        by_group = zip(self.exposed.T, self.tasks, strict=True)
        seen: Floats = sum((shares[kinds].max(axis=0, initial=0) @ tasks for kinds, tasks in by_group), np.zeros(()))
        return seen + self.unlabelled


class Checks(NamedTuple):
    """What is left of a rule. Both are [..., stage], where the first axes may hold several rules to compare."""

    rate: Floats
    to_find: Floats

    @classmethod
    def of(cls, rule: StopRule, found: int = 0) -> Self:
        rate, stop_at = np.array(rule.stages).T
        return cls(rate, np.diff(np.maximum(stop_at - found, 0), prepend=0))

    @property
    def allowance(self) -> Floats:
        """The errors that it lets be accepted, on average. Each one found stands for one over its rate."""
        allowance: Floats = (self.to_find / self.rate).sum(axis=-1)
        return allowance

    @property
    def variance(self) -> Floats:
        """Of those errors."""
        variance: Floats = (self.to_find * (1 - self.rate) / self.rate**2).sum(axis=-1)
        return variance

    def shares(self, errors: Floats, luck: Floats, stretch: Floats | float) -> Floats:
        """[..., scenario, slice]: the share that it sends the experts, of slices with so many expected `errors`.

        `luck` is [scenario, stage], in standard deviations. `stretch` is the expected errors over the true ones.
        """
        rate, to_find = self.rate[..., None, :], self.to_find[..., None, :]
        waited = to_find + (_gamma(to_find, luck[:, : rate.shape[-1]]) - to_find) * np.sqrt(1 - rate)
        ends = (waited / rate).cumsum(axis=-1) * np.reshape(stretch, (-1, 1))
        errors = errors + 1e-9  # A rule that has stopped takes even the slices that have no errors.
        is_past = np.clip((errors.cumsum() - ends[..., None]) / errors, 0, 1)
        shares: Floats = rate[..., :1] + (np.diff(rate, append=1)[..., None, :] @ is_past)[..., 0, :]
        return shares


def best_rules(queue: Queue, allowed: Offsets, risk: float, spread: float, most_stages: int) -> tuple[StopRule, ...]:
    """More checks cost more, but leave less to chance, and so let the errors come closer to those allowed.

    Each kind's rule is chosen in turn, beside the earlier ones: a task that one of them checks is free for the others.
    """
    covered = (queue.exposed @ queue.tasks.sum(axis=1) + 1) ** _RISK_POWER
    risks, rules = risk * covered / covered.sum(), []
    shares = np.zeros((len(allowed), 1, SCENARIOS, queue.tasks.shape[1]))
    for kind, (most, own_risk) in enumerate(zip(allowed.tolist(), risks.tolist(), strict=True)):
        stops, multiples, trials = _designs(most, most_stages, own_risk)
        rough = trials.shares(queue.errors[kind], luck_of(kind)[:16], np.exp(spread * luck_of(-1)[:16, 0])) if False else None
        tried = trials.shares(queue.errors[kind], luck_of(kind), np.exp(spread * luck_of(-1)[:, 0]))
        together = np.repeat(shares, len(stops), axis=1)
        together[kind] = tried
        best = int(queue.for_experts(together).mean(axis=-1).argmin())
        shares[kind] = tried[best]
        is_used = trials.to_find[best] > 0
        rules.append(StopRule.cheapest(most, stops[best, is_used].tolist(), multiples[best, is_used].tolist(), own_risk))
    return tuple(rules)


@cache
def luck_of(kind: int) -> Floats:
    """[scenario, stage]: evenly spread normal deviates, shuffled so that no two kinds or stages share their luck."""
    deviates = ndtri((np.arange(SCENARIOS) + 0.5) / SCENARIOS)
    return np.random.default_rng(kind + 1).permuted(np.tile(deviates[:, None], 3), axis=0)


@lru_cache(64)
def _designs(allowed: int, most_stages: int, risk: float) -> tuple[Offsets, Offsets, Checks]:
    """[rule, stage]: the stops and the multiples of the rules to try. A stage may have no errors to find."""
    counts = np.unique(np.geomspace(1, allowed + 3, _COUNTS_TRIED).round())
    shapes = [shape for stages in range(1, most_stages + 1) for shape in _SHAPES[stages]]
    multiple, part = (np.array([one + one[-1:] * (most_stages - len(one)) for one in column]) for column in zip(*shapes))
    stops = np.ceil(counts[:, None, None] * part).astype(np.int64).reshape(-1, most_stages)
    multiples = np.tile(multiple, (len(counts), 1))
    return stops, multiples, _calibrated(allowed, stops, multiples, risk)


def _calibrated(allowed: int, stops: Offsets, multiples: Offsets, risk: float) -> Checks:
    to_find = np.diff(stops, prepend=0).astype(float)
    low, high = np.full(len(stops), 1e-6), np.ones(len(stops))
    for _ in range(16):
        middle = np.sqrt(low * high)
        rate = np.minimum(middle[:, None] * multiples, 1 - 1e-9)
        odds = (1 - rate) / rate
        mean, variance = (to_find * odds).sum(1), (to_find * odds / rate).sum(1)
        skew = (to_find * odds / rate * (1 + 2 * odds)).sum(1) / variance**1.5
        shape = 4 / skew**2
        most = mean + np.sqrt(variance / shape) * (_gamma(shape, -ndtri(risk)) - shape)
        is_safe = most <= allowed + 0.5
        low, high = np.where(is_safe, low, middle), np.where(is_safe, middle, high)
    return Checks(np.minimum(high[:, None] * multiples, 1), to_find)


def _gamma(shape: Floats, deviate: Floats | float) -> Floats:
    """The quantile of a Gamma distribution that matches a normal deviate (Wilson and Hilferty, 1931)."""
    ninth = 1 / (9 * np.maximum(shape, 1e-9))
    quantile: Floats = shape * np.maximum(1 - ninth + deviate * np.sqrt(ninth), 0) ** 3
    return quantile
