"""Training sets that PAC bounds guarantee, for independent labels whose mistakes fall evenly among the classes.

`paper` is Wang and Zhou's Theorem 1, which suffices but is never the cheapest. `exact` is their bound at the best
overlap. `sharp` uses Chernoff's bound, which grows with 1 / epsilon as the `expert` plan's does, so it is the fair
test of whether the crowd saves money.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeAlias

from crowdcost import theory
from crowdcost.planning.training.splits import EXPERT, Prices, TrainTest
from crowdcost.theory import NoGuarantee

# Every overlap up to here is tried, and beyond it steps of 2%.
_EVERY_OVERLAP = 100
_MOST_OVERLAP, _MOST_BINARY_OVERLAP = 300, 1_000_000
_MOST_INSTANCES = 10**15
_TOO_MANY = f"it needs more than {_MOST_INSTANCES:,} instances"
_SMALLEST_EPSILON, _HALVINGS = 1e-6, 30

# The overlap and the instances that guarantee an epsilon.
Requirement: TypeAlias = tuple[int, int] | NoGuarantee


@dataclass(frozen=True)
class Premises:
    accuracy: float
    classes: int
    delta: float
    log_hypotheses: float


class Guarantor:
    def __init__(self, premises: Premises, prices: Prices) -> None:
        self._premises, self._prices = premises, prices
        self._error = cache(lambda overlap: theory.majority_error(premises.accuracy, overlap, classes=premises.classes))
        self._plans: dict[str, Callable[[float], Requirement]] = {
            "paper": self._paper,
            "exact": self._exact,
            "sharp": lambda epsilon: self._cheapest(epsilon, sharp=True),
        }
        if prices.expert is not None:
            self._plans["expert"] = self._expert

    def for_error(self, epsilon: float) -> list[TrainTest]:
        """The least that each plan must buy."""
        return [self._split(strategy, epsilon) for strategy in self._plans]

    def for_budget(self, budget: float) -> list[TrainTest]:
        """The least error that each plan guarantees within the budget."""
        return [self._within(strategy, budget) for strategy in self._plans]

    def _within(self, strategy: str, budget: float) -> TrainTest:
        def fits(split: TrainTest) -> bool:
            return split.note is None and split.cost is not None and split.cost <= budget

        # A guarantee of more error than guessing has is none.
        low, high = _SMALLEST_EPSILON, 1 - 1 / self._premises.classes
        best = self._split(strategy, high)
        if not fits(best):
            return TrainTest(strategy, note=best.note or "the budget is too small to guarantee more than guessing")
        for _ in range(_HALVINGS):
            middle = math.sqrt(low * high)
            if fits(split := self._split(strategy, middle)):
                best, high = split, middle
            else:
                low = middle
        return best

    def _split(self, strategy: str, epsilon: float) -> TrainTest:
        if strategy != "expert" and self._premises.accuracy <= 1 / self._premises.classes + 1e-12:
            return TrainTest(strategy, note="the labels are no better than chance")
        required = self._plans[strategy](epsilon)
        if isinstance(required, NoGuarantee):
            return TrainTest(strategy, note=required.reason)
        overlap, instances = required
        if instances > _MOST_INSTANCES:
            return TrainTest(strategy, note=_TOO_MANY)
        split = TrainTest(strategy, overlap, instances, self._prices.cost(overlap, instances), 1 - epsilon)
        return split if instances <= (self._prices.supply or math.inf) else replace(split, note=self._too_few())

    def _too_few(self) -> str:
        if self._prices.supply is None:
            return _TOO_MANY
        return f"it needs more than the {self._prices.supply:,} instances that exist"

    def _goal(self, epsilon: float) -> dict[str, Any]:
        return {"epsilon": epsilon, "delta": self._premises.delta, "log_hypotheses": self._premises.log_hypotheses}

    def _expert(self, epsilon: float) -> Requirement:
        return _requirement(EXPERT, theory.clean_sample_size(**self._goal(epsilon)))

    def _paper(self, epsilon: float) -> Requirement:
        overlap = theory.hoeffding_overlap(self._premises.accuracy, theory.ETA_STAR, classes=self._premises.classes)
        return _requirement(overlap, theory.noisy_sample_size(theory.ETA_STAR, **self._goal(epsilon)))

    def _exact(self, epsilon: float) -> Requirement:
        if self._premises.classes > 2:
            return self._cheapest(epsilon, sharp=False)
        prices = self._prices
        plan = theory.cheapest_budget(
            self._premises.accuracy,
            task_price=prices.instance / prices.label,
            max_tasks=prices.supply,
            **self._goal(epsilon),
        )
        return NoGuarantee(self._too_few()) if isinstance(plan, NoGuarantee) else (plan.overlap, plan.tasks)

    def _cheapest(self, epsilon: float, *, sharp: bool) -> Requirement:
        """No overlap needs fewer instances than clean labels do, which ends the scan."""
        goal, supply = self._goal(epsilon), self._prices.supply or math.inf
        fewest = theory.noisy_sample_size(0, sharp=sharp, **goal)
        if isinstance(fewest, NoGuarantee) or fewest > supply:
            return fewest if isinstance(fewest, NoGuarantee) else NoGuarantee(self._too_few())
        best: Requirement = NoGuarantee(self._too_few() if self._prices.supply else "the labels are too near chance")
        least = math.inf
        for overlap in self._overlaps():
            if self._prices.cost(overlap, fewest) >= least:
                break
            instances = theory.noisy_sample_size(self._as_binary(overlap, sharp=sharp), sharp=sharp, **goal)
            if isinstance(instances, int) and instances <= supply and self._prices.cost(overlap, instances) < least:
                best, least = (overlap, instances), self._prices.cost(overlap, instances)
        return best

    def _overlaps(self) -> Iterator[int]:
        is_binary, overlap = self._premises.classes == 2, 1
        while overlap <= (_MOST_BINARY_OVERLAP if is_binary else _MOST_OVERLAP):
            yield overlap
            overlap += 1 if overlap < _EVERY_OVERLAP else overlap // 50
            overlap |= is_binary

    def _as_binary(self, overlap: int, *, sharp: bool) -> float:
        """The flip rate between two classes that costs the bound as much as this majority's error does.

        Where a wrong hypothesis differs from the target, the label sides with it only if it errs towards that very
        class. Hoeffding's bound sees the difference of the two chances, and Chernoff's that of their roots.
        """
        error = self._error(overlap)
        if self._premises.classes == 2:
            return error
        right, rival = 1 - error, error / (self._premises.classes - 1)
        if not sharp:
            return (1 - right + rival) / 2
        signal = (math.sqrt(right) - math.sqrt(rival)) ** 2
        return max(0.0, 1 - math.sqrt(signal * (2 - signal))) / 2


def _requirement(overlap: int | NoGuarantee, instances: int | NoGuarantee) -> Requirement:
    if isinstance(overlap, NoGuarantee):
        return overlap
    return instances if isinstance(instances, NoGuarantee) else (overlap, instances)


def best_guarantee(splits: list[TrainTest], *, cheapest: bool) -> TrainTest | None:
    """The cheapest of the plans that hold, or else the most accurate."""
    usable = [split for split in splits if split.note is None]
    return min(usable, key=lambda split: (0 if cheapest else -(split.accuracy or 0), split.cost), default=None)
