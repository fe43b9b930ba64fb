"""A crowd in which both workers and tasks vary.

A task has a *leaning* (the class that careful workers choose), a *rival* class and a *level* of ambiguity. A worker
mixes five ways to answer: see `Way`. The truth is the leaning, except on the tasks that *mislead* the crowd, whose
share depends on the level and the leaning. Labels alone show everything but that share, which only gold can show.
"""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Codes, Floats
from crowdcost.models.crowd.likelihood import given_way

# For each level, how often a worker who reads the task picks its rival.
AMBIGUITY = np.array([0.0, 0.1, 0.25, 0.45, 0.7])


@dataclass(frozen=True, eq=False)
class Crowd:
    """Equally plausible versions of one crowd. The first axis of an array is the version, unless marked."""

    leaning: Floats  # [version, class]
    level: Floats  # [version, leaning, level]
    misled: Floats  # [version, leaning, level]: the chance that the truth is not the leaning.
    rival_is_true: Floats  # [version]: among misleading tasks; the rest follow `hidden`.
    ways: Floats  # [version, worker, way]
    favourite: Codes  # [version, worker]
    confused: Floats  # [leaning, class], for all versions; its diagonal is zero.
    hidden: Floats  # [leaning, class], likewise: the truth that no worker is drawn to.
    share: Floats  # [worker], for all versions: each one's part of the work.
    volume: Floats  # [worker], for all versions: labels given in the pilot.
    code: Codes  # [worker], for all versions: the worker's code in the pilot.
    r_hat: float = 1.0  # How far the chains that drew the versions disagree: see mixing.py.

    @property
    def versions(self) -> int:
        return len(self.leaning)

    @property
    def classes(self) -> int:
        return len(self.confused)

    def pooled(self, copies: int) -> "Crowd":
        """One version that stands for all: their tasks mixed, and `copies` of each worker, from different versions."""
        kinds = self.leaning[:, :, None] * self.level
        misled, worker = kinds * self.misled, np.tile(np.arange(len(self.share)), copies)
        version = (worker + np.arange(len(worker)) // len(self.share)) % self.versions
        return replace(
            self,
            leaning=self.leaning.mean(axis=0, keepdims=True),
            level=(kinds.sum(axis=0) / self.leaning.sum(axis=0)[:, None])[None],
            misled=(misled.sum(axis=0) / kinds.sum(axis=0))[None],
            rival_is_true=np.average(self.rival_is_true, weights=misled.sum(axis=(1, 2)), keepdims=True),
            ways=self.ways[version, worker][None],
            favourite=self.favourite[version, worker][None],
            share=self.share[worker] / copies,
            volume=self.volume[worker],
            code=self.code[worker],
        )

    def accuracy(self) -> Floats:
        """[version, worker]: the chance that a label is true."""
        kinds = self.leaning[:, :, None] * self.level
        misled = kinds * self.misled
        by_rival = self.rival_is_true[:, None, None]
        slip_is_hidden = (self.confused * self.hidden).sum(axis=1)[:, None]
        slip_is_rival = (self.confused**2).sum(axis=1)[:, None]
        slip_is_true = misled * (by_rival * slip_is_rival + (1 - by_rival) * slip_is_hidden)
        rival_is_true = misled * (by_rival + (1 - by_rival) * slip_is_hidden)
        leaning_is_true = kinds - misled
        truth = leaning_is_true.sum(axis=2) + (misled * by_rival).sum(axis=2) @ self.confused
        truth += (misled * (1 - by_rival)).sum(axis=2) @ self.hidden
        # The chance that a label is true is the label's chance at the truth. Axes: version, worker, level.
        chances = given_way(
            is_leaning=leaning_is_true.sum(axis=1)[:, None],
            is_rival=rival_is_true.sum(axis=1)[:, None],
            ambiguity=AMBIGUITY,
            confusion=slip_is_true.sum(axis=1)[:, None],
            is_favourite=np.take_along_axis(truth, self.favourite, axis=1)[:, :, None],
            share=(truth * self.leaning).sum(axis=1)[:, None, None],
        )
        accuracy: Floats = np.sum([self.ways[:, :, way] * part.sum(axis=2) for way, part in enumerate(chances)], axis=0)
        return accuracy
