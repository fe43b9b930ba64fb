"""A column of confidence, read one partition at a time. As in `read`, a fault anywhere leaves all of it unread."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import shown
from crowdcost.formats.layouts.confidence import NOT_A_NUMBER, NOT_READ, scores_in


@dataclass(frozen=True, eq=False)
class Scores:
    """What some partitions hold: the first cell that is no number, and which workers write which kinds of number."""

    unread: list[str]
    percent: Flags
    above_one: Flags

    def __add__(self, other: "Scores") -> "Scores":
        first = sorted(self.unread + other.unread)[:1]
        return Scores(first, self.percent | other.percent, self.above_one | other.above_one)

    def fault(self, workers: pl.Series) -> str | None:
        if self.unread:
            return f"{NOT_READ}: {self.unread[0]} {NOT_A_NUMBER}"
        if len(mixing := workers.filter(self.percent & self.above_one)):
            return f"{NOT_READ}: worker {shown(mixing[0])} gives some with a % and some without."
        return None


def read_scores(column: pl.Series, shapes: pl.Series | None, worker: Codes, workers: int) -> tuple[Floats, Scores]:
    """`shapes` shows how numbers are written in the whole table, which settles what a comma means."""
    if shapes is None:
        numbers, is_percent, unread = scores_in(column)
    else:
        coded = Coded.of(column)
        numbers, is_percent, unread = scores_in(pl.concat([coded.values, shapes]))
        numbers, is_percent, unread = numbers[coded.codes], is_percent[coded.codes], unread[coded.codes]
    percent, above_one = (
        np.bincount(worker[rows & (worker != UNKNOWN)], minlength=workers) > 0
        for rows in (is_percent, ~is_percent & (numbers > 1))
    )
    return numbers, Scores(sorted(map(shown, column.filter(unread).unique()))[:1], percent, above_one)
