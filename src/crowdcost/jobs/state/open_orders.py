"""What has been ordered from each source for each task, at what price, and how much of it is still to come."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.jobs.state.answer_log import ASKING

_ENDED = pl.Schema({**dict.fromkeys((*ASKING, "owed"), pl.Int64()), "price": pl.Float64(), "is_void": pl.Boolean()})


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
        lacking = self.asked[source, task] - remaining
        self.owed[source, task] = np.clip(lacking, owed, owed + withdrawn)
        # What is owed from a cancelled order is still not waited for.
        self.open[source, task] = np.clip(lacking, was_open, self.owed[source, task])
        unsent = self.open[source, task] - was_open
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


class Editions:
    """A task's edition at a source is how often it was asked again there. Only answers to the latest one count."""

    def __init__(self, sources: int, tasks: int) -> None:
        self.latest = np.zeros((sources, tasks), np.int16)
        self.is_announced = True  # Whether anyone has been told of the latest editions.
        # For each that has ended: the labels still owed for it, their price, and whether its content went.
        self._ended = pl.DataFrame(schema=_ENDED)

    def end(self, source: Offsets, task: Offsets, owed: Codes, price: Floats, *, is_void: bool) -> None:
        rows = _askings(source, task, self.latest[source, task]).with_columns(owed=owed, price=price, is_void=is_void)
        self._ended = self._ended.vstack(rows.cast(_ENDED))
        self.latest[source, task] += 1
        self.is_announced = False

    @property
    def has_ended_any(self) -> bool:
        return not self._ended.is_empty()

    def terms(self, source: Offsets, task: Offsets, edition: Offsets) -> pl.DataFrame:
        """For each ended edition, the labels still `owed` and their `price`. Nulls for any other."""
        return _askings(source, task, edition).join(self._ended, on=ASKING, how="left", maintain_order="left")

    def is_void(self, source: Offsets, task: Offsets, edition: Offsets) -> Flags:
        """Whether the task's content has changed since each edition."""
        last = self._ended.filter("is_void").group_by("source", "task").agg(last=pl.col("edition").max())
        rows = _askings(source, task, edition).join(last, on=["source", "task"], how="left", maintain_order="left")
        return np.asarray((rows["edition"] <= rows["last"]).fill_null(False))

    def pay(self, source: Offsets, task: Offsets, edition: Offsets, sign: int = 1) -> None:
        """A label has come for each of these ended editions. A `sign` of -1 takes it back."""
        came = _askings(source, task, edition).group_by(ASKING).len()
        rows = self._ended.join(came, on=ASKING, how="left", maintain_order="left")
        self._ended = rows.with_columns(pl.col("owed") - sign * pl.col("len").cast(pl.Int64).fill_null(0)).drop("len")


def _askings(source: Offsets, task: Offsets, edition: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame({"source": source, "task": task, "edition": edition}).cast(pl.Int64)
