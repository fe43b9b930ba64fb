"""A plain majority vote, ranked by its lead. It is cheap enough to run on every version of a crowd."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from crowdcost.core.kernels import in_threads, kernel
from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.models.crowd.drawing import draw_labels, draw_tasks
from crowdcost.models.crowd.pool import Pool, seat_crew, spread
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.forecasting.scoring import Scorer, count_by_class, surest_first

_LEAST_PER_HALF = 400
_SEATINGS = 8_000


class Baseline(NamedTuple):
    """The kept tasks' rate at one overlap, for each expert share: its mean and variance over versions."""

    mean: Floats
    variance: Floats
    by_class: Offsets  # From `count_by_class`.


def baselines(scenario: Scenario, scorer: Scorer, overlaps: Sequence[int]) -> dict[int, Baseline]:
    """A closed pool that is too small for an overlap hires more of the same for it."""
    pool, found = scenario.pool, dict[int, Baseline]()
    for size, group in groupby(sorted(overlaps), lambda overlap: pool.size and max(pool.size, overlap)):
        found |= _baselines(scenario, replace(pool, size=size), scorer, list(group))
    return found


def _baselines(scenario: Scenario, pool: Pool, scorer: Scorer, overlaps: Sequence[int]) -> dict[int, Baseline]:
    # More gold brings the versions closer together, and it takes larger jobs to tell them apart.
    half = max(_LEAST_PER_HALF, scenario.fitted_gold)
    crowd, seed, size, depth = scenario.crowd, scenario.seed, 2 * half, max(overlaps)
    seatings = spread(pool.share, _SEATINGS, depth, Stream.BASELINE_SEATS.rng(seed))

    def halves(version: int) -> tuple[Floats, Codes, Flags]:
        rng = Stream.BASELINE_JOBS.rng(seed, version)
        tasks, label_rng = draw_tasks(crowd, version, size, rng), rng.spawn(1)[0]
        if pool.size is None:
            models = seatings[rng.integers(_SEATINGS, size=size)]
        else:
            models, _ = seat_crew(pool.share, min(pool.size, _SEATINGS), size, depth, rng)
        leader, lead = vote(draw_labels(tasks, models, label_rng), crowd.classes, overlaps)
        order = surest_first(lead.reshape(len(overlaps), 2, -1)) + np.array([[0], [half]])
        ranked = scorer.ranked(tasks, leader, order)
        return scorer.rate(ranked), ranked.truth, ranked.wrong

    rates, truth, wrong = map(np.array, zip(*in_threads(halves, range(crowd.versions)), strict=True))
    mean = rates.mean(axis=(0, 2))
    # Two halves share their version but not their luck, so their covariance is free of simulation noise.
    variance = ((rates[:, :, 0] - mean) * (rates[:, :, 1] - mean)).mean(axis=0)
    return {
        overlap: Baseline(mean[row], variance[row], count_by_class(truth[:, row], wrong[:, row], crowd.classes))
        for row, overlap in enumerate(overlaps)
    }


def vote(labels: Codes, classes: int, overlaps: Sequence[int]) -> tuple[Codes, Codes]:
    """[overlap, task]: the majority among the first labels, and its lead over the runner-up."""
    leader, lead = _leaders(labels, classes)
    turns = np.array(overlaps) - 1
    return leader[turns], lead[turns].astype(np.int16)  # Short integers sort faster.


@kernel
def _leaders(labels: Codes, classes: int) -> tuple[Codes, Codes]:
    """[turn, task]. A tie goes to the class that got there first, which is as good as chance."""
    tasks, turns = labels.shape
    leaders, leads = np.empty((turns, tasks), np.int32), np.empty((turns, tasks), np.int32)
    counts = np.zeros(classes, np.int32)
    for task in range(tasks):
        leader, top, second = -1, 0, 0
        for turn in range(turns):
            label = labels[task, turn]
            counts[label] += 1
            if counts[label] > top:
                second = second if label == leader else top
                leader, top = label, counts[label]
            else:
                second = max(second, counts[label])
            leaders[turn, task], leads[turn, task] = leader, top - second
        for turn in range(turns):
            counts[labels[task, turn]] = 0
    return leaders, leads
