"""A task's answers to several questions as one label, so that it is ordered, paid for and frozen as one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Offsets, Votes

MOST_COMBINATIONS = 2**31 - 1


@dataclass(frozen=True)
class Joint:
    """A label is a number with a digit for each question, the first being the lowest. `sizes` count their classes.

    A table by class has all the questions' classes side by side, each question's in its span.
    """

    sizes: tuple[int, ...]

    @property
    def combinations(self) -> int:
        return math.prod(self.sizes)

    @property
    def width(self) -> int:
        return sum(self.sizes)

    @cached_property
    def spans(self) -> tuple[slice, ...]:
        ends = np.cumsum(self.sizes).tolist()
        return tuple(slice(end - size, end) for end, size in zip(ends, self.sizes, strict=True))

    def part(self, label: Codes | Offsets, question: int) -> Codes:
        """Each label's class for one question, or `UNKNOWN`."""
        if len(self.sizes) == 1:
            return label.astype(np.int32, copy=False)
        digit = label // math.prod(self.sizes[:question]) % self.sizes[question]
        return np.where(label == UNKNOWN, UNKNOWN, digit).astype(np.int32)

    def parts(self, label: Codes | Offsets) -> list[Codes]:
        return [self.part(label, question) for question in range(len(self.sizes))]

    def whole(self, parts: Iterable[Codes | Offsets]) -> Codes:
        """`UNKNOWN` where any part is."""
        digits = np.array(list(parts), np.int64)
        label = np.tensordot(np.cumprod([1, *self.sizes[:-1]]), digits, 1)
        return np.where((digits == UNKNOWN).any(axis=0), UNKNOWN, label).astype(np.int32)

    def counts(self, label: Codes) -> Offsets:
        """[class]: how many of these labels have it."""
        pairs = zip(self.parts(label), self.sizes, strict=True)
        return np.concatenate([np.bincount(part, minlength=size) for part, size in pairs])

    def indicators(self, label: Codes) -> Floats:
        """[label, class]: 1 where it has the class. A negative label has none."""
        table, place = np.zeros((len(label), self.width)), np.flatnonzero(label >= 0)
        for span, part in zip(self.spans, self.parts(label[place]), strict=True):
            table[place, span.start + part] = 1
        return table

    def split(self, votes: Votes) -> list[Votes]:
        """The same tasks and workers for each question."""
        columns = zip(*map(self.parts, (votes.label, votes.gold, votes.expert)), self.sizes, strict=True)
        return [replace(votes, label=label, gold=gold, expert=expert, classes=n) for label, gold, expert, n in columns]
