"""A fitted crowd, the pool that will do the job, and the size at which the job is simulated."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import UNKNOWN, Floats, Votes
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.copies.search import for_forecast
from crowdcost.models.crowd.fitting import fit_crowd, fitted_part
from crowdcost.models.crowd.model import Crowd
from crowdcost.models.crowd.pool import Pool, looks_closed
from crowdcost.planning.forecasting.uniformity import Unevenness, unevenness

_MOST_TASKS_IF_OPEN, _MOST_TASKS_IF_CLOSED = 2_000, 1_200
_POOLED_WORKERS = 1_000
_LEAST_USEFUL_GOLD = 25


class Scale(NamedTuple):
    """A simulated job stands for any job in which workers are as well known."""

    tasks: int
    gold: int
    crew: int | None  # The workers of a closed pool who take part.


@dataclass(frozen=True, eq=False)
class Scenario:
    pilot: Votes
    fitted: Votes  # The part of the pilot that the crowd was fitted to.
    crowd: Crowd
    accuracy: Floats  # [version, worker]
    pool: Pool
    most_overlap: int | None  # As many as there are workers, unless more can be hired.
    seed: int
    uneven: Unevenness | None = None  # Steered tasks are not in `pilot`.

    @cached_property
    def pilot_overlap(self) -> int:
        return int(np.median(self.fitted.overlap))

    @property
    def shows_floor(self) -> bool:
        """Only tasks with several labels show how often workers err together."""
        return self.pilot_overlap > 1

    @cached_property
    def fitted_gold(self) -> int:
        return int(np.count_nonzero(self.fitted.gold != UNKNOWN))

    def scale(self, tasks: int) -> Scale:
        """Job sizes are rounded to a power of 4, and most of those share one scale."""
        whole = 4 ** max(4, round(math.log(tasks, 4))) + self.pilot.tasks
        if self.pool.size is None:
            size = min(whole, _MOST_TASKS_IF_OPEN)
            # Workers come and go, so in a large job hardly any of them meet the gold.
            gold, crew = self.fitted_gold * size // whole, None
            gold = gold if gold >= _LEAST_USEFUL_GOLD else 0
        else:
            size, gold = min(whole, _MOST_TASKS_IF_CLOSED), self.fitted_gold
            crew = min(self.pool.size, max(len(self.crowd.share), self.pool.size * size // whole))
        return Scale(size, min(gold, size // 2), crew)

    @cached_property
    def simulated(self) -> "Scenario":
        """What methods are run on. An open pool hires from all versions at once, so that a few large jobs will do."""
        if self.pool.size is not None:
            return self
        copies = -(-_POOLED_WORKERS // len(self.crowd.share))
        crowd, pool = self.crowd.pooled(copies), self.pool
        pool = Pool(np.tile(pool.share, copies) / copies, np.tile(pool.volume, copies))
        return replace(self, crowd=crowd, accuracy=crowd.accuracy(), pool=pool)

    def with_labels_per_worker(self, labels: float) -> "Scenario":
        """The same crowd as an open pool in which everyone gives this many labels."""
        return replace(self, pool=Pool(self.pool.share, np.full_like(self.pool.volume, labels)))


def fit_scenario(
    pilot: Votes,
    *,
    pool_size: int | str | None,
    labels_per_worker: float | None,
    seed: int,
    progress: Progress = lambda done: None,
) -> Scenario:
    """`pool_size` is a number, "open", or None to judge from the pilot."""
    if (uneven := unevenness(pilot)) and uneven.is_steered:
        pilot = pilot.keep_tasks(pilot.gold != UNKNOWN)
    crowd = fit_crowd(pilot, seed, progress)
    workers, closed = len(crowd.share), looks_closed(pilot)
    most_overlap = pool_size if isinstance(pool_size, int) else workers if pool_size is None and closed else None
    size = most_overlap if labels_per_worker is None else None
    share = np.full(workers, 1 / workers) if closed and size else crowd.share
    scenario = Scenario(
        pilot=pilot,
        fitted=fitted_part(for_forecast(pilot), seed),
        crowd=crowd,
        accuracy=crowd.accuracy(),
        pool=Pool(share, crowd.volume, size),
        most_overlap=most_overlap,
        seed=seed,
        uneven=uneven,
    )
    return scenario if labels_per_worker is None else scenario.with_labels_per_worker(labels_per_worker)
