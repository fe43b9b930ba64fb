"""The best split of a budget, and the cheapest split that reaches a target."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from scipy.special import ndtr, ndtri

from crowdcost.core.errors import InputError
from crowdcost.core.progress import Progress, between
from crowdcost.planning.training.estimates import SPAN, Accuracy, extrapolate
from crowdcost.planning.training.ladder import FEWEST, Climb, ladder
from crowdcost.planning.training.learners import TrainingError
from crowdcost.planning.training.splits import EXPERT, Prices, TrainTest
from crowdcost.planning.training.trials import GOLD, Point, Trials

# A learning curve is extrapolated to at most this many times the instances that it was measured on.
REACH = 10
MISSES, MAY_MISS, TOO_FAR = "misses the target", "may miss the target", "too far to extrapolate"
GIVEN_UP = "given up at twice the best cost"
# Fewer instances than this are quick to train on: a search starts near here, and gives up no overlap below.
_QUICK = 1_000
# An overlap is given up once it has failed at this many times the cost at which another succeeded.
_HOPELESS = 2
# From seed to seed, the low end of an interval moves by up to about this part of its margin.
_NOISE = 0.2


class Leeway(NamedTuple):
    """How firm the least cost of a target is.

    `even` is the cheapest split whose forecast itself reaches the target, with no margin. `least` and `most` are the
    best overlap's cost under a narrower and a wider interval. `most` is None if the target is then beyond reach.
    """

    even: TrainTest | None = None
    least: float | None = None
    most: float | None = None


class Search:
    """Both searches return a split for each overlap, and the best of them."""

    def __init__(
        self, trials: Trials, prices: Prices, overlaps: Sequence[int], level: float, progress: Progress
    ) -> None:
        self._trials, self._prices, self._overlaps, self._level = trials, prices, overlaps, level
        self._progress, self._done = progress, 0.0
        self._failure: TrainingError | None = None

    def for_budget(self, budget: float) -> tuple[list[TrainTest], TrainTest | None]:
        found = self._estimates(self._spending(budget), share=1.0)
        measured = self._measured(found)
        best = max(measured, key=lambda point: (measured[point].mean, -self._prices.cost(*point)), default=None)
        return self._splits(found, best, found)

    def for_target(self, target: float) -> tuple[list[TrainTest], TrainTest | None, Leeway]:
        """A split reaches the target when the low end of its interval does."""
        climbs = self._climb(self._overlaps, target, margin=1)
        found = self._estimates([Point(overlap, climb.instances) for overlap, climb in climbs.items()], share=0.0)
        self._measured(found)
        best = self._cheapest(climbs)
        leeway = self._leeway(best, target)
        rivals = {} if best is None else self._estimates([best, *self._spending(self._prices.cost(*best))], share=1.0)
        splits, chosen = self._splits(found, best, rivals)
        return [_judged(*row, target) for row in zip(splits, climbs.values(), strict=True)], chosen, leeway

    def _spending(self, budget: float) -> list[Point]:
        return [Point(overlap, self._prices.affordable(overlap, budget)) for overlap in self._overlaps]

    def _reaches(self, estimate: Accuracy | str, target: float, margin: float) -> bool:
        """With an interval `margin` times as wide as the user's."""
        if isinstance(estimate, str):
            return False
        level = 2 * float(ndtr(margin * ndtri((1 + self._level) / 2))) - 1
        return (estimate.interval(level)[0] if margin else estimate.mean) >= target

    def _climb(self, overlaps: Sequence[int], target: float, margin: float) -> dict[int, Climb]:
        """The overlaps search in step, so that each trial draws its labels once for all of them."""
        largest = self._trials.largest
        sizes = ladder(largest, min(REACH * largest, self._prices.supply or REACH * largest))
        start = largest >> max(0, math.ceil(math.log2(largest / _QUICK)))
        climbs = {overlap: Climb(sizes, start) for overlap in overlaps}
        while points := self._next_points(climbs):
            for point, estimate in self._estimates(points, share=0.15).items():
                climbs[point.overlap].record(point.instances, reaches=self._reaches(estimate, target, margin))
        return climbs

    def _next_points(self, climbs: dict[int, Climb]) -> list[Point]:
        best = self._cheapest(climbs)
        limit = math.inf if best is None else _HOPELESS * self._prices.cost(*best)
        points = []
        for overlap, climb in climbs.items():
            if (instances := climb.next_size()) is None:
                continue
            is_dear = not climb.has_reached and self._prices.cost(overlap, climb.instances) >= limit
            if not (is_dear and _QUICK < instances <= self._trials.largest):
                points.append(Point(overlap, instances))
        return points

    def _cheapest(self, climbs: dict[int, Climb]) -> Point | None:
        reaching = [Point(overlap, climb.instances) for overlap, climb in climbs.items() if climb.has_reached]
        return min(reaching, key=lambda point: self._prices.cost(*point), default=None)

    def _leeway(self, best: Point | None, target: float) -> Leeway:
        overlaps = self._overlaps if best is None else [best.overlap]
        point = self._cheapest(self._climb(overlaps, target, margin=0))
        even = None if point is None else self._split(point, self._estimates([point], share=0.0)[point], tied=False)
        if best is None:
            return Leeway(even)
        lucky, unlucky = (self._cheapest(self._climb(overlaps, target, 1 + noise)) for noise in (-_NOISE, _NOISE))
        return Leeway(even, self._prices.cost(*(lucky or best)), self._prices.cost(*unlucky) if unlucky else None)

    def _estimates(self, points: Sequence[Point], share: float) -> dict[Point, Accuracy | str]:
        """An estimate for each point, or why it has none. This is the part `share` of the work that is left.

        Where most truths must be drawn, experts would teach only what the crowd's labels already show. So their model
        is also trained on the gold alone, which has no such fault. That has far fewer instances and so far more luck,
        and counts only where it is clearly better.
        """
        on_gold = {
            point: Point(GOLD, min(point.instances, REACH * self._trials.largest_gold))
            for point in points
            if point.overlap == EXPERT and self._trials.key.basis == "gold"
        }
        found = self._forecasts([*points, *on_gold.values()], share)
        for point, twin in on_gold.items():
            drawn, real = found[point], found[twin]
            if isinstance(drawn, Accuracy) and isinstance(real, Accuracy) and real.beats(drawn, self._level):
                found[point] = replace(real, floors=(*real.floors, drawn))
        return {point: found[point] for point in points}

    def _forecasts(self, points: Sequence[Point], share: float) -> dict[Point, Accuracy | str]:
        start, stretch = self._done, (1 - self._done) * share
        needs = {point: self._needs(point) for point in points}
        wanted = [need for point in points for need in needs[point]]
        measured = self._trials.measure(wanted, between(self._progress, start, start + stretch))
        self._done += stretch
        found: dict[Point, Accuracy | str] = {}
        for point in points:
            parts = [measured[need] for need in needs[point]]
            estimates = [part for part in parts if isinstance(part, Accuracy)]
            if not parts:
                found[point] = TOO_FAR if point.instances >= FEWEST else "buys too few instances"
            elif failures := [part for part in parts if isinstance(part, TrainingError)]:
                found[point], self._failure = str(failures[0]), failures[0]
            elif len(parts) == 1:
                found[point] = estimates[0]
            else:
                times = point.instances / needs[point][1].instances
                found[point] = extrapolate(estimates[0], estimates[1], times, self._trials.chance)
        return found

    def _needs(self, point: Point) -> list[Point]:
        largest = self._trials.largest_gold if point.overlap == GOLD else self._trials.largest
        if not FEWEST <= point.instances <= REACH * largest:
            return []
        if point.instances <= largest:
            return [point]
        return [Point(point.overlap, largest // SPAN), Point(point.overlap, largest)]

    def _measured(self, found: dict[Point, Accuracy | str]) -> dict[Point, Accuracy]:
        measured = {point: estimate for point, estimate in found.items() if isinstance(estimate, Accuracy)}
        if not measured and self._failure:
            raise InputError(f"No split could be tried: {self._failure}.") from self._failure.__cause__
        return measured

    def _splits(
        self, found: dict[Point, Accuracy | str], best: Point | None, rivals: dict[Point, Accuracy | str]
    ) -> tuple[list[TrainTest], TrainTest | None]:
        """`rivals` has what each overlap gets for the money that `best` may spend."""
        tied = set()
        if best is not None and isinstance(leader := found[best], Accuracy):
            tied = {
                point.overlap
                for point, rival in rivals.items()
                if isinstance(rival, Accuracy)
                and point.overlap != best.overlap
                and not leader.beats(rival, self._level)
            }
        splits = {point: self._split(point, estimate, tied=point.overlap in tied) for point, estimate in found.items()}
        return list(splits.values()), None if best is None else splits[best]

    def _split(self, point: Point, estimate: Accuracy | str, *, tied: bool) -> TrainTest:
        split = TrainTest("expert" if point.overlap == EXPERT else "fixed", *point, self._prices.cost(*point))
        if isinstance(estimate, str):
            return replace(split, note=estimate)
        low, high = estimate.interval(self._level)
        return replace(split, accuracy=estimate.mean, low=low, high=high, extrapolated=estimate.extrapolated, tied=tied)


def _judged(split: TrainTest, climb: Climb, target: float) -> TrainTest:
    if climb.has_reached or split.high is None:
        return split
    if climb.next_size() is not None:
        return replace(split, note=GIVEN_UP)
    return replace(split, note=MISSES if split.high < target else MAY_MISS)
