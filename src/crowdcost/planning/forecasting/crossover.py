"""From how many labels per worker a method that learns workers beats majority vote, on this crowd."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.kernels import in_threads
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.methods import Method, combine, method_name
from crowdcost.models.crowd.drawing import draw_tasks
from crowdcost.models.crowd.stock import draw_stock
from crowdcost.planning.forecasting.baseline import vote
from crowdcost.planning.forecasting.forecaster import is_safe
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.forecasting.scoring import Scorer
from crowdcost.specification.target import Target

LABELS_PER_WORKER = (2, 5, 10, 20, 50, 100, 200)
_JOBS, _TASKS = 4, 1_800
_LEAST_GAIN = 0.005


@dataclass(frozen=True)
class Crossover:
    """`method` is at least half a point ahead from `labels_per_worker` on (None: never), and `gain` ahead at 200."""

    method: str
    overlap: int
    labels_per_worker: int | None
    gain: float


def crossover(scenario: Scenario, method: Method, overlap: int) -> Crossover:
    hiring = scenario.with_labels_per_worker(1).simulated
    pools = [hiring.with_labels_per_worker(labels).pool for labels in LABELS_PER_WORKER]
    classes = scenario.crowd.classes
    scorer = Scorer(scenario.crowd, Target.error(classes))

    def gains(job: int) -> list[float]:
        rng = Stream.CROSSOVER.rng(scenario.seed, job)
        tasks, found = draw_tasks(hiring.crowd, 0, _TASKS, rng), []
        for pool in pools:
            stock = draw_stock(tasks, pool, overlap, rng)
            labels = vote(stock.label, classes, [overlap])[0][0], combine(stock.votes(), method, seed=job).label
            plain, learned = (scorer.ranked(tasks, label, np.arange(_TASKS)).loss.mean() for label in labels)
            found.append(float(plain - learned))
        return found

    gain = np.mean(in_threads(gains, range(_JOBS), safe=is_safe(method)), axis=0)
    stays_ahead = np.minimum.accumulate(gain[::-1])[::-1] >= _LEAST_GAIN
    least = LABELS_PER_WORKER[int(stays_ahead.argmax())] if stays_ahead.any() else None
    return Crossover(method_name(method), overlap, least, float(gain[-1]))
