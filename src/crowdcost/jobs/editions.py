"""A task's edition at a source is how often it was asked again there. Only answers to the latest one count."""

import numpy as np
import polars as pl

from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.jobs.answer_log import ASKING

_ENDED = pl.Schema({**dict.fromkeys((*ASKING, "owed"), pl.Int64()), "price": pl.Float64(), "is_void": pl.Boolean()})


class Editions:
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
