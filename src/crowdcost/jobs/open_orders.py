"""What has been ordered from each source for each task, at what price, and how much of it is still to come."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import Codes, Flags, Floats, Offsets


@dataclass(frozen=True, eq=False)
class Dispatch:
    """The part of a round's order that one source was handed, with a row per label, and what the user was to do."""

    round: int
    source: int
    key: str
    task: Offsets
    note: str
    is_reopened: bool = False  # It stands for the part of an earlier one whose answers were withdrawn.


def count_in(cells: Codes, source: Offsets | int, task: Offsets, step: int) -> None:
    """Add `step` to [source, task] for each row. NumPy is quick at this only with one index, and the table's type."""
    np.add.at(cells.reshape(-1), source * cells.shape[1] + task, cells.dtype.type(step))


def rows_of(labels: Codes) -> tuple[Offsets, Offsets]:
    """From a table by [source, task] to the source and the task of each label."""
    source, task = np.nonzero(labels)
    return np.repeat(source, labels[source, task]), np.repeat(task, labels[source, task])


class OpenOrders:
    """Every table is by [source, task]."""

    def __init__(self, sources: int, tasks: int) -> None:
        shape = sources, tasks
        self.asked = np.zeros(shape, np.int32)  # Labels ordered.
        self.owed = np.zeros(shape, np.int32)  # Of those, the ones that have not come. They are paid for if they do.
        self.open = np.zeros(shape, np.int32)  # Of those, the ones that the job waits for.
        self.unsent = np.zeros(shape, np.int32)  # Of those, the ones that no connector has handed over.
        self.price = np.zeros(shape)  # That of the last order.
        self.round = np.zeros(shape, np.int16)  # That of the last order.
        self.dispatches: list[Dispatch] = []

    @property
    def out(self) -> Codes:
        """Labels that a source has been asked for, and is waited for."""
        out: Codes = self.open - self.unsent
        return out

    def order(self, source: Offsets, task: Offsets, round: int, prices: Floats) -> None:
        for table in (self.asked, self.owed, self.open, self.unsent):
            count_in(table, source, task, 1)
        self.price[source, task], self.round[source, task] = prices[source], round

    def reprice(self, prices: Floats) -> None:
        """Only what nobody has been asked for yet: an order that is placed keeps its price."""
        source, task = np.nonzero((self.unsent > 0) & (self.unsent == self.open))
        self.price[source, task] = prices[source]

    def send(self, dispatch: Dispatch) -> None:
        count_in(self.unsent, dispatch.source, dispatch.task, -1)
        self.unsent[dispatch.source, dispatch.task] = np.maximum(self.unsent[dispatch.source, dispatch.task], 0)
        self.dispatches.append(dispatch)

    def fill(self, source: Offsets, task: Offsets, has_label: Flags) -> None:
        """An answer with no label closes all that is open for its task at its source."""
        for table in (self.owed, self.open):
            count_in(table, source[has_label], task[has_label], -1)
            table[source, task] = np.maximum(table[source, task], 0)
        self.open[source[~has_label], task[~has_label]] = 0
        self.unsent[source, task] = np.minimum(self.unsent[source, task], self.open[source, task])

    def cancel(self, source: Offsets, task: Offsets) -> None:
        """A row for each label. They are still owed: someone may be at work on them."""
        for table in (self.asked, self.open):
            count_in(table, source, task, -1)
        self.unsent[source, task] = np.minimum(self.unsent[source, task], self.open[source, task])

    def take_back(self, source: Offsets, task: Offsets, round: Offsets, withdrawn: Offsets, remaining: Offsets) -> None:
        """Wait again for what these distinct cells lack, now that so many labels are `withdrawn` and `remaining`.

        An order that was handed over, in that `round` or later, stays so: it is the answer that was wrong.
        """
        owed, was_open = self.owed[source, task], self.open[source, task]
        owed = np.clip(self.asked[source, task] - remaining, owed, owed + withdrawn)
        self.owed[source, task] = self.open[source, task] = owed
        unsent = owed - was_open
        for sent in sorted(self.dispatches, key=lambda sent: sent.round):
            is_own = (source == sent.source) & (round <= sent.round) & (unsent > 0) & np.isin(task, sent.task)
            if is_own.any():
                self.dispatches.append(replace(sent, task=np.repeat(task[is_own], unsent[is_own]), is_reopened=True))
                unsent[is_own] = 0
        self.unsent[source, task] += unsent

    def start_over(self, source: Offsets, task: Offsets, is_ordered: Flags) -> None:
        """Order these distinct cells again, or else forget that they were ever ordered."""
        labels = np.maximum(self.asked[source, task], 1) * is_ordered
        for table in (self.asked, self.owed, self.open, self.unsent):
            table[source, task] = labels

    def outstanding(self) -> Iterator[tuple[Dispatch, Offsets]]:
        """The dispatches that are still waited for, the latest first, with the task of each label that they lack."""
        out = self.out
        for dispatch in reversed(self.dispatches):
            if not out[dispatch.source].any():
                continue
            task, labels = np.unique(dispatch.task, return_counts=True)
            left = np.minimum(out[dispatch.source, task], labels)
            out[dispatch.source, task] -= left.astype(np.int32)
            if left.any():
                yield dispatch, np.repeat(task, left)
