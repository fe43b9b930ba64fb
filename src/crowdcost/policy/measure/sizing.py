"""How many more of a group's tasks go to the experts, and which."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdcost.core.labels import UNKNOWN, Floats, Offsets
from crowdcost.proof.rates.estimator import Rows

_MOST_TRUST = 0.8  # In the guesses' doubts. The rest of the chance is spread evenly, in case they are wrongly sure.
_PRECISION = 0.01  # Of a forecast of the answers needed. A finer search only takes time.


@dataclass(frozen=True)
class Aim:
    """Every interval is to reach at most `margin` to either side, on average of the two, at the normal quantile `z`."""

    margin: float
    z: float

    @property
    def variance(self) -> float:
        return (self.margin / self.z) ** 2

    def first_answers(self, tasks: int) -> int:
        """What a group needs even if all its answers are the same, so that none of a pilot is wasted."""
        return math.ceil(1 / (2 * self.margin / self.z**2 + 1 / tasks))

    def most_answers(self, tasks: int) -> int:
        """About what it needs at a rate of one half, with no help from any source."""
        return math.ceil(1 / (4 * self.variance + 1 / tasks))

    def least_chance(self, tasks: Offsets | int) -> Floats:
        """With any less, more errors than the margin allows could hide where the guesses are surest."""
        return np.asarray(1 / (self.margin * tasks / self.z**2 + 1))


@dataclass(frozen=True, eq=False)
class Queue:
    """A group's tasks that are still to be drawn, in the order in which a rising chance reaches their coins.

    First the chance rises evenly, to the least that is safe. Then it rises with each task's doubt (Neyman allocation).
    """

    rows: Rows
    coin: Floats  # [task]
    aim: Aim
    room: float = 0.0  # The part of an even sample that lies beyond the least chance, and so is free to be moved.

    def tilted(self) -> Self:
        whole = self.drawn + self.needed(self.aim.margin)
        return replace(self, room=max(1 - self._least * self.rows.tasks / max(whole, 1), 0))

    def __len__(self) -> int:
        return len(self._waiting[0])

    def first(self, size: int) -> Offsets:
        """Places among the group's tasks."""
        return self._waiting[0][:size]

    def chance(self, size: int) -> Floats:
        """[row]: at which just so many more are drawn."""
        rows, (_, levels) = self.rows, self._waiting
        if not size or size >= len(self):
            return rows.frame_chance if size else rows.chance
        level = (levels[size - 1] + levels[size]) / 2
        chance: Floats = np.maximum(min(level, 1) * self._least, (level - 1) * self._doubt)
        return np.clip(chance, rows.chance, rows.frame_chance)

    def margin(self, size: int) -> float:
        """What to expect of so many more answers."""
        rows = self.rows
        taken = np.bincount(rows.row[self.first(size)], minlength=len(rows.count))
        return rows.foreseen(self.chance(size), taken).rate_intervals(self.aim.z).margin

    def needed(self, margin: float) -> int:
        """The fewest more answers that should bring this margin, or else all."""
        if not len(self) or self.margin(0) <= margin:
            return 0
        if not self.drawn:  # There is nothing to forecast from.
            return min(self.aim.first_answers(self.rows.tasks), len(self))
        steps = math.ceil(math.log1p(len(self) / (self.drawn + 1)) / _PRECISION) + 1
        sizes = np.unique(np.ceil(np.geomspace(self.drawn + 1, self.drawn + len(self), steps)) - self.drawn)
        sizes = np.minimum(sizes, len(self)).astype(int)
        return int(sizes[bisect_left(sizes[:-1], True, key=lambda size: self.margin(size) <= margin)])

    def spread(self, needed: int) -> float:
        """How far the whole sample that is needed may be off, as a standard deviation of its logarithm."""
        estimate, whole = self.rows.rates(), self.drawn + needed
        doubt = max(float(estimate.doubt[estimate.deviation.argmax()]), 1 / max(self.drawn, 1))
        return math.sqrt(doubt * needed / max(whole, 1)) * (1 - whole / self.rows.tasks / 2)

    @cached_property
    def drawn(self) -> int:
        """By chance."""
        return int(self.rows.count @ (self.rows.is_drawn & (self.rows.chance < 1)))

    @cached_property
    def _least(self) -> float:
        return float(self.aim.least_chance(self.rows.tasks))

    @cached_property
    def _doubt(self) -> Floats:
        """[row]: about 1 on average."""
        guess = self.rows.guess.clip(0, 1)
        deviation = np.sqrt((guess * (1 - guess)).sum(axis=1))
        count = self.rows.count * (self.rows.chance < 1)
        mean = count @ deviation / max(count.sum(), 1)
        trust = _MOST_TRUST * self.room
        doubt: Floats = trust * deviation / (mean or 1) + 1 - trust
        return doubt

    @cached_property
    def _waiting(self) -> tuple[Offsets, Floats]:
        """Their places, and the levels at which they are drawn. The even rise ends at a level of 1."""
        row = self.rows.row
        place = np.flatnonzero(row != UNKNOWN)
        place = place[~self.rows.is_drawn[row[place]]]
        coin = self.coin[place]
        level = np.where(coin < self._least, coin / self._least, 1 + coin / self._doubt[row[place]])
        order = np.argsort(level, kind="stable")
        return place[order], level[order]
