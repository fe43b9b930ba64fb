"""Forecast a policy by running it, and then the real method, on simulated jobs.

They run on a few jobs, beside the baseline vote on the same tasks. The ratio of the two scales the baseline's own
forecast, which rests on every version of the crowd: a control variate, by which the luck of those few jobs cancels.
"""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import Floats
from crowdcost.core.progress import Progress
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.methods import Method
from crowdcost.models.crowd.drawing import Tasks, draw_tasks
from crowdcost.models.crowd.stock import Stock, draw_stock
from crowdcost.planning.forecasting.baseline import baselines, vote
from crowdcost.planning.forecasting.curve import Curve
from crowdcost.planning.forecasting.measured import shown_by_labels
from crowdcost.planning.forecasting.projection import (
    ClassCurves,
    Projection,
    Usage,
    class_curves,
    scaled_curve,
    with_untried_gain,
)
from crowdcost.planning.forecasting.readings import Reading, calibrated, read
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.forecasting.scoring import TINY, Ranked, Scorer, stacked, surest_first
from crowdcost.policy.loop import buy
from crowdcost.policy.markets.simulated import SimulatedMarket
from crowdcost.policy.orders import State
from crowdcost.policy.strategies.base import CrowdPolicy
from crowdcost.policy.strategies.fixed import Fixed
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

_JUDGED_TASKS = 12_000
_FLOOR = Fixed(41)
_DEEPEST_CONTROL = 10
_LEAST_CREWS = 4
# Past this overlap the ratio changes slowly, so it is simulated at steps of this factor and interpolated between them.
_ALL_SIMULATED, _STEP = 5, 1.6
_JOBS_KEPT = 512  # Enough for a second method to find the first one's labels, at the usual overlaps.


class _Run(NamedTuple):
    """One policy on one simulated job."""

    reading: Reading
    overlap: float
    gain: float
    test_answers: float


class _Judged(NamedTuple):
    """A policy's labels and the baseline's on the same jobs, by one target, and the `ratio` of their rates."""

    final: Ranked
    control: Ranked
    ratio: Floats


class Forecaster:
    """Forecasts of each measure of the `targets`, for one scenario and job size.

    The baseline is run at `overlaps`, which should hold or come near those of the policies.
    """

    def __init__(
        self,
        scenario: Scenario,
        tasks: int,
        overlaps: Iterable[int],
        targets: Targets,
    ) -> None:
        self.scenario, self.scale = scenario, scenario.scale(tasks)
        self._loss = targets.loss()
        scorers = [Scorer(scenario.crowd, target) for target in targets.measured]
        known = sorted({*overlaps, _FLOOR.overlap})
        self._overlaps, self._knots = known, _knots({*known} - {_FLOOR.overlap})
        self._baselines = {one: baselines(scenario, one, known) for one in scorers}
        self._tasks = cache(self._draw_tasks)
        self._stock = lru_cache(_JOBS_KEPT)(self._draw_stock)
        self._bought = lru_cache(_JOBS_KEPT)(self._buy)
        self._control = cache(self._run_control)
        self._judged = lru_cache(2)(self._judge)  # The knots on either side of some overlaps.
        self._runs: dict[tuple[object, CrowdPolicy], list[_Run]] = {}
        self._projections: dict[tuple[object, CrowdPolicy, Loss], Projection] = {}

    def simulate(self, policies: Sequence[CrowdPolicy], method: Method, progress: Progress = lambda done: None) -> None:
        """Run these ahead of their projections: together, since one may continue another."""
        self._simulate([one for policy in policies for one in self._stand_ins(policy)], method, progress)

    def projection(self, policy: CrowdPolicy, method: Method, loss: Loss | None = None) -> Projection:
        """Another `loss` than the targets' own judges the same simulated labels again."""
        if (key := (_key(method), policy, loss or self._loss)) not in self._projections:
            self.simulate([policy], method)
            self._projections[key] = self._summarise(policy, method, key[-1])
        return self._projections[key]

    def fixed(self, overlap: int, method: Method, loss: Loss | None = None) -> Projection:
        return self.projection(Fixed(overlap), method, loss)

    def floor(self, method: Method) -> Curve | None:
        """Where the error levels off: with 41 labels per task, for which a small pool hires more of the same."""
        return self.fixed(_FLOOR.overlap, method).curve if self.scenario.shows_floor else None

    def market(self, job: int, depth: int, used: float = 1.0) -> SimulatedMarket:
        """The same job always has the same tasks, and at the same depth the same labels."""
        stock, crowd = self._stock(job, depth, used), self.scenario.simulated
        rng = Stream.SIMULATED_HIRES.rng(crowd.seed, job)
        return SimulatedMarket(stock, crowd.pool, crowd.accuracy[stock.tasks.version], used, rng)

    def _stand_ins(self, policy: CrowdPolicy) -> dict[CrowdPolicy, float]:
        """The policies that are simulated for this one, with their weights."""
        below = [knot for knot in self._knots if knot <= policy.overlap]
        if type(policy) is not Fixed or policy.overlap in below or not 0 < len(below) < len(self._knots):
            return {policy: 1.0}
        low, high = self._knots[len(below) - 1 : len(below) + 1]
        along = math.log(policy.overlap / low, high / low)
        return {Fixed(low): 1 - along, Fixed(high): along}

    def _simulate(self, policies: Sequence[CrowdPolicy], method: Method, progress: Progress) -> None:
        chains: list[list[CrowdPolicy]] = []
        for policy in dict.fromkeys(policies):
            if chains and policy.continues(chains[-1][-1]):
                chains[-1].append(policy)
            elif (_key(method), policy) not in self._runs:
                chains.append([policy])
        work = [(tuple(chain), job) for chain in chains for job in range(self._jobs(chain[-1]))]
        done = iter(in_threads(lambda one: self._run(*one, method), work, safe=is_safe(method), progress=progress))
        for chain in chains:
            runs = list(islice(done, self._jobs(chain[-1])))
            truths = [self._tasks(job).truth for job in range(len(runs))]
            for policy, own in zip(chain, zip(*runs, strict=True), strict=True):
                readings = calibrated([run.reading for run in own], truths, self.scale.gold, self.scenario.fitted_gold)
                self._runs[_key(method), policy] = [
                    run._replace(reading=reading) for run, reading in zip(own, readings, strict=True)
                ]

    def _jobs(self, policy: CrowdPolicy) -> int:
        """Deep jobs cost more, and their tasks are judged with less noise."""
        judged = _JUDGED_TASKS * min(1, 7 / self._control_overlap(policy))
        return max(_LEAST_CREWS if self.scenario.pool.size else 1, round(judged / (self.scale.tasks - self.scale.gold)))

    def _buy(self, chain: tuple[CrowdPolicy, ...], job: int) -> list[tuple[State, float]]:
        """The state that each policy leaves, and its gain in the workers' accuracy."""
        depth = chain[-1].most_labels
        market = self.market(job, depth, statistics.median(policy.overlap for policy in chain) / depth)
        start = replace(market.start(job), loss=self._loss)
        states = list(accumulate(chain, lambda state, policy: buy(policy, market, state), initial=start))
        return [(state, market.gain(state.votes.worker) if chain[-1].effect else 0.0) for state in states[1:]]

    def _run(self, chain: tuple[CrowdPolicy, ...], job: int, method: Method) -> list[_Run]:
        gold, runs = self.scale.gold, []
        # Only a fixed overlap is judged by a second method. Its state is copied, so that no fit stays in the cache.
        is_fixed = type(chain[-1]) is Fixed
        for state, gain in (self._bought if is_fixed else self._buy)(chain, job):
            reading, votes = read(replace(state) if is_fixed else state, method, job), state.votes
            tests = float(state.paid[0] - len(votes.label)) / (1 if self.scenario.pool.size else votes.tasks)
            runs.append(_Run(reading, float(votes.overlap[gold:].mean()), gain, tests))
        return runs

    def _judge(self, key: object, policy: CrowdPolicy, loss: Loss) -> list[_Judged]:
        runs, gold, found = self._runs[key, policy], self.scale.gold, []
        chosen = [run.reading.labels(loss) for run in runs]
        # Only tasks without gold are judged.
        ordered = [(label, gold + surest_first(safety[gold:])) for label, safety in chosen]
        for scorer in self._baselines:
            final = stacked([scorer.ranked(self._tasks(job), *own) for job, own in enumerate(ordered)])
            control, usual = self._control(scorer, len(runs), self._control_overlap(policy))
            found.append(_Judged(final, control, (scorer.rate(final).mean(axis=0) + TINY) / (usual + TINY)))
        return found

    def _summarise(self, policy: CrowdPolicy, method: Method, loss: Loss) -> Projection:
        weights, overlap = self._stand_ins(policy), self._control_overlap(policy)
        runs = self._runs[_key(method), next(iter(weights))]
        labels = policy.overlap if len(weights) > 1 else round(float(np.mean([run.overlap for run in runs])), 2)
        judged = zip(*(self._judged(_key(method), one, loss) for one in weights), strict=True)
        curves, by_class = list[Curve](), list[ClassCurves]()
        for (scorer, known), parts in zip(self._baselines.items(), judged, strict=True):
            (final, control, _), ratio = parts[0], np.dot(list(weights.values()), [part.ratio for part in parts])
            if len(self.scenario.crowd.share) == 1:  # A lone judge's tasks are ranked by nothing but their labels.
                ratio = ratio[0] + shown_by_labels(self.scenario.fitted, scorer.target) * (ratio - ratio[0])
            curves.append(scaled_curve(known[overlap], ratio, final, scorer.target, self.scenario.fitted_gold))
            by_class = by_class or [class_curves(known[overlap].by_class, final, control, ratio)]
        if type(policy) is not Fixed:
            plain = self.fixed(self._nearest(math.ceil(labels)), method, loss)
            curves = list(map(with_untried_gain, curves, plain.curves))
        # A job in which hardly anyone passes would swamp a mean.
        tests = float(np.median([run.test_answers for run in runs]))
        per_task, once = (0.0, tests) if self.scenario.pool.size else (tests, 0.0)
        return Projection(
            curve=curves[0],
            others=tuple(curves[1:]),
            usage=Usage(int(labels) if labels % 1 == 0 else labels, per_task, once),
            gain=float(np.mean([run.gain for run in runs])),
            by_class=by_class[0],
        )

    def _control_overlap(self, policy: CrowdPolicy) -> int:
        """The fixed overlap that does about as well. Labels that go where they are needed do the work of half more."""
        if policy.most_labels <= policy.overlap:
            return self._nearest(policy.most_labels)
        return self._nearest(min(policy.most_labels, _DEEPEST_CONTROL, round(1.5 * policy.overlap)))

    def _nearest(self, overlap: int) -> int:
        return min(self._overlaps, key=lambda known: abs(known - overlap))

    def _draw_tasks(self, job: int) -> Tasks:
        rng = Stream.SIMULATED_TASKS.rng(self.scenario.seed, job)
        crowd = self.scenario.simulated.crowd
        return draw_tasks(crowd, job % crowd.versions, self.scale.tasks, rng)

    def _draw_stock(self, job: int, depth: int, used: float) -> Stock:
        pool, rng = self.scenario.simulated.pool, Stream.SIMULATED_LABELS.rng(self.scenario.seed, job)
        if pool.size is not None:
            pool = replace(pool, size=max(depth, min(pool.size, self.scale.crew or pool.size)))
        return draw_stock(self._tasks(job), pool, depth, rng, gold=self.scale.gold, used=used)

    def _run_control(self, scorer: Scorer, jobs: int, overlap: int) -> tuple[Ranked, Floats]:
        """The baseline on the first simulated jobs, and its mean rate."""

        def run(job: int) -> Ranked:
            stock, gold = self._stock(job, overlap, 1.0), self.scale.gold
            (leader,), (lead,) = vote(stock.label, stock.tasks.crowd.classes, [overlap])
            return scorer.ranked(stock.tasks, leader, gold + surest_first(lead[gold:]))

        control = stacked(in_threads(run, range(jobs)))
        return control, scorer.rate(control).mean(axis=0)


def is_safe(method: Method) -> bool:
    """In threads. A user's own method may not be."""
    return isinstance(method, str)


def _knots(overlaps: set[int]) -> list[int]:
    """The overlaps to simulate. Deep ones are odd, since ties make the baseline a poor control at even ones."""
    knots: list[int] = []
    for overlap in sorted(overlaps):
        is_far = not knots or (overlap % 2 == 1 and overlap >= _STEP * knots[-1])
        if overlap <= _ALL_SIMULATED or is_far or overlap == max(overlaps):
            knots.append(overlap)
    return knots


def _key(method: Method) -> object:
    return method if isinstance(method, str) else id(method)
