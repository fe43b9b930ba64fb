"""A crowd in which both workers and tasks vary.

A task has a *leaning* (the class that careful workers choose), a *rival* class and a *level* of ambiguity. A worker
mixes five ways to answer: see `Way`. The truth is the leaning, except on the tasks that *mislead* the crowd, whose
share depends on the level and the leaning. Labels alone show everything but that share, which only gold can show.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from crowdcost.labels import Codes, Floats

# For each level, how often a worker who reads the task picks its rival.
AMBIGUITY = np.array([0.0, 0.1, 0.25, 0.45, 0.7])


class Way(IntEnum):
    KNOW = 0  # Gives the leaning.
    READ = 1  # Gives the leaning or the rival, by the task's ambiguity.
    SLIP = 2  # Gives a class that is confused with the leaning.
    HABIT = 3  # Gives the worker's favourite class.
    GUESS = 4  # Gives a class at random, common ones more often.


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

    @property
    def versions(self) -> int:
        return len(self.leaning)

    @property
    def classes(self) -> int:
        return len(self.confused)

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
        by_way = {
            Way.KNOW: leaning_is_true.sum(axis=(1, 2))[:, None],
            Way.READ: (leaning_is_true * (1 - AMBIGUITY) + rival_is_true * AMBIGUITY).sum(axis=(1, 2))[:, None],
            Way.SLIP: slip_is_true.sum(axis=(1, 2))[:, None],
            Way.HABIT: np.take_along_axis(truth, self.favourite, axis=1),
            Way.GUESS: (truth * self.leaning).sum(axis=1)[:, None],
        }
        accuracy: Floats = np.sum([self.ways[:, :, way] * chance for way, chance in by_way.items()], axis=0)
        return accuracy
