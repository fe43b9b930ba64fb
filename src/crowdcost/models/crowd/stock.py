"""Simulated tasks, and the labels that each would get, in order of arrival."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Offsets, Votes
from crowdcost.models.crowd.drawing import Tasks, draw_labels
from crowdcost.models.crowd.pool import Pool, seat_crew, seat_newcomers


@dataclass(frozen=True, eq=False)
class Stock:
    tasks: Tasks
    model: Codes  # [task, turn]: the fitted worker whom this one is like.
    worker: Codes  # [task, turn]
    label: Codes  # [task, turn]
    gold: int  # This many of the first tasks have gold.

    def models(self) -> Codes:
        """For each worker of `votes`, the fitted worker whom they are like."""
        models = np.full(self.worker.max() + 1, UNKNOWN, np.int32)
        models[self.worker] = self.model
        return models.compress(models != UNKNOWN)

    def votes(self, bought: Offsets | None = None) -> Votes:
        """The first `bought[task]` labels of each task, or all."""
        gold = np.where(np.arange(len(self.tasks)) < self.gold, self.tasks.truth, np.int32(UNKNOWN))
        return replace(grid_votes(self.worker, self.label, self.tasks.crowd.classes, bought), gold=gold)


def grid_votes(worker: Codes, label: Codes, classes: int, bought: Offsets | None = None) -> Votes:
    """From arrays by [task, turn], with no known answers. The workers are renumbered in their order."""
    size, depth = label.shape
    overlap = np.full(size, depth) if bought is None else bought
    rows, present = np.arange(depth) < overlap[:, None], np.bincount(worker.ravel()) > 0
    starts, unknown = np.concatenate(([0], overlap.cumsum())), np.full(size, UNKNOWN, np.int32)
    codes = present.cumsum(dtype=np.int32) - 1
    return Votes(starts, codes[worker[rows]], label[rows], unknown, unknown, int(present.sum()), classes)


def draw_stock(tasks: Tasks, pool: Pool, overlap: int, rng: Generator, *, gold: int = 0, used: float = 1.0) -> Stock:
    """Have `pool` label every task `overlap` times. A closed pool needs that many workers.

    `used` is the part of these labels that will be bought, so that workers reach their volume on that part.
    """
    if pool.size is None:
        volume = np.clip(pool.volume, 1, max(1, len(tasks) / 2)) / used
        models, names = seat_newcomers(pool.share, volume, len(tasks), overlap, rng)
    else:
        models, names = seat_crew(pool.share, pool.size, len(tasks), overlap, rng)
    return Stock(tasks, models, names, draw_labels(tasks, models, rng), gold)
