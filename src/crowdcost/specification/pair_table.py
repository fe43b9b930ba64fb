"""Means of a table over pairs of classes, in time that grows with the classes and not with their square."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.specification.loss import TIE_BREAK, expected, least_loss

MOST_PLAIN_CLASSES = 100  # Up to here, a product with the whole table costs no more than the beliefs themselves.
_SAMPLED = 15  # Rows or columns. Their median is the usual value, unless most of them are irregular.
_ROUNDING = 1e-14  # Of the largest cell.
_TASKS_AT_ONCE = 200  # Their scores stay in the processor's cache.


@dataclass(frozen=True, eq=False)
class PairTable:
    """A table over [true, given]. In every method, `belief` is [..., task, true class]."""

    table: Floats | Flags

    @staticmethod
    def of(table: Floats | Flags) -> "PairTable":
        """In the form that is quickest to use. It takes a pass over the table, so keep the result."""
        return PairTable(table) if len(table) <= MOST_PLAIN_CLASSES else _SplitTable.split(table)

    def least(self, belief: Floats, barred: Flags | None = None) -> Codes:
        """The label with the least mean that is not `barred`. Among equals, the likeliest."""
        return least_loss(belief, self.table, barred)

    def mean(self, belief: Floats, label: Codes) -> Floats:
        """[..., task], for these labels."""
        return expected(self.table, belief, label)


@dataclass(frozen=True, eq=False)
class _SplitTable(PairTable):
    """A cell is the sum of a part for its row, one for its column, one on the diagonal, and the `rest`.

    An error, a recall and a precision leave no rest. Costs leave some, for the classes that they name.
    """

    by_true: Floats
    by_given: Floats
    if_right: Floats
    irregular: Offsets  # The true classes that have a rest.
    rest: Floats  # [irregular, given]

    @classmethod
    def split(cls, table: Floats | Flags) -> Self:
        rest, sampled = table.astype(float), np.linspace(0, len(table) - 1, _SAMPLED, dtype=np.int64)
        rounding = _ROUNDING * rest.max()
        by_given = np.median(rest[sampled], axis=0)
        rest -= by_given
        by_true = np.median(rest[:, sampled], axis=1)
        rest -= by_true[:, None]
        if_right = rest.diagonal().copy()
        np.fill_diagonal(rest, 0)
        irregular = np.flatnonzero(np.abs(rest).max(axis=1) > rounding)
        return cls(table, by_true, by_given, if_right, irregular, rest[irregular])

    def least(self, belief: Floats, barred: Flags | None = None) -> Codes:
        """`by_true` adds the same to every label, so it has no say."""
        by_given = self.by_given if barred is None else np.where(barred, np.inf, self.by_given)
        by_task = belief.reshape(-1, len(by_given))
        label = np.empty(len(by_task), np.int32)
        for first in range(0, len(by_task), _TASKS_AT_ONCE):
            part = by_task[first : first + _TASKS_AT_ONCE]
            scores = part * (self.if_right - TIE_BREAK) + by_given
            if len(self.irregular):
                scores += part[:, self.irregular] @ self.rest
            label[first : first + _TASKS_AT_ONCE] = scores.argmin(axis=1)
        return label.reshape(belief.shape[:-1])

    def mean(self, belief: Floats, label: Codes) -> Floats:
        is_right = np.take_along_axis(belief, label[..., None], axis=-1)[..., 0]
        counted = np.flatnonzero(self.by_true)
        mean = self.by_given[label] + self.if_right[label] * is_right + belief[..., counted] @ self.by_true[counted]
        whole: Floats = mean + expected(self.rest, belief[..., self.irregular], label)
        return np.maximum(whole, 0)  # The parts may cancel to just below zero.
