"""The best split of a budget, and the cheapest split that reaches a target."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.progress import Progress, between
from crowdcost.planning.training.estimates import SPAN, Accuracy, extrapolate
from crowdcost.planning.training.learners import TrainingError
from crowdcost.planning.training.splits import EXPERT, Prices, TrainTest
from crowdcost.planning.training.trials import Point, Trials

# A learning curve is extrapolated to at most this many times the instances that it was measured on.
REACH = 10
MISSES, TOO_FAR = "misses the target", "too far to extrapolate"
FEWEST = 2
_LOWEST_RUNG, _BISECTIONS = 10, 3
# An overlap is given up once it has failed at this many times the cost at which another succeeded.
_HOPELESS = 2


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

    def for_target(self, target: float) -> tuple[list[TrainTest], TrainTest | None]:
        """A split reaches the target when the low end of its interval does."""
        found = self._climb(target)
        reaching = [point for point in self._measured(found) if self._reaches(found[point], target)]
        best = min(reaching, key=lambda point: self._prices.cost(*point), default=None)
        rivals = {} if best is None else self._estimates([best, *self._spending(self._prices.cost(*best))], share=1.0)
        splits, chosen = self._splits(found, best, rivals)
        missed = [split.low is not None and split.low < target for split in splits]
        return [
            replace(split, note=MISSES) if miss else split for split, miss in zip(splits, missed, strict=True)
        ], chosen

    def _spending(self, budget: float) -> list[Point]:
        return [Point(overlap, self._prices.affordable(overlap, budget)) for overlap in self._overlaps]

    def _reaches(self, estimate: Accuracy | str, target: float) -> bool:
        return isinstance(estimate, Accuracy) and estimate.interval(self._level)[0] >= target

    def _climb(self, target: float) -> dict[Point, Accuracy | str]:
        """For each overlap, the fewest instances that reach the target, or else the most that were tried."""
        rungs = self._rungs()
        last: dict[int, tuple[Point, Accuracy | str]] = {}
        short, climbing, least = dict.fromkeys(self._overlaps, FEWEST - 1), list(self._overlaps), math.inf
        for rung in rungs:
            points = [Point(overlap, rung) for overlap in climbing]
            for point, estimate in self._estimates(points, share=0.1 if rung <= self._trials.largest else 0.0).items():
                last[point.overlap] = point, estimate
                if self._reaches(estimate, target):
                    least = min(least, self._prices.cost(*point))
                    climbing.remove(point.overlap)
                else:
                    short[point.overlap] = rung
            climbing = [overlap for overlap in climbing if self._prices.cost(overlap, rung) < _HOPELESS * least]
        reached = [overlap for overlap in self._overlaps if self._reaches(last[overlap][1], target)]
        for _ in range(_BISECTIONS):
            middles = [
                Point(overlap, round(math.sqrt(short[overlap] * last[overlap][0].instances))) for overlap in reached
            ]
            for point, estimate in self._estimates(middles, share=0.3).items():
                if self._reaches(estimate, target):
                    last[point.overlap] = point, estimate
                else:
                    short[point.overlap] = point.instances
        return dict(last.values())

    def _rungs(self) -> list[int]:
        """Doublings up to the most that can be measured, and smaller steps beyond, which cost no training."""
        largest = self._trials.largest
        halvings = max(0, int(math.log2(largest / _LOWEST_RUNG)))
        farthest = min(REACH * largest, self._prices.supply or REACH * largest)
        beyond = np.geomspace(largest, farthest, 13).round().astype(int).tolist()
        return sorted({largest >> halving for halving in range(halvings + 1)} | set(beyond))

    def _estimates(self, points: Sequence[Point], share: float) -> dict[Point, Accuracy | str]:
        """An estimate for each point, or why it has none. This is the part `share` of the work that is left."""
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
                times = point.instances / self._trials.largest
                found[point] = extrapolate(estimates[0], estimates[1], times, self._trials.chance)
        return found

    def _needs(self, point: Point) -> list[Point]:
        largest = self._trials.largest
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
