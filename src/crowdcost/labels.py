"""Labels as validated integer arrays, with the tables that turn codes back into ids."""

from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

Codes: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Votes:
    """What kernels see. Task `t` owns rows `starts[t]:starts[t + 1]`, perhaps none, and no worker twice.

    `gold` and `expert` hold a class per task, or `UNKNOWN`.
    """

    starts: Offsets
    worker: Codes
    label: Codes
    gold: Codes
    expert: Codes
    workers: int
    classes: int

    @property
    def tasks(self) -> int:
        return len(self.starts) - 1

    @property
    def overlap(self) -> Offsets:
        return np.diff(self.starts)

    @property
    def task(self) -> Codes:
        """The task of each row."""
        return np.repeat(np.arange(self.tasks, dtype=np.int32), self.overlap)

    @property
    def pinned(self) -> Codes:
        """Each task's known class: its gold, else its expert answer, else `UNKNOWN`."""
        return np.where(self.gold == UNKNOWN, self.expert, self.gold)

    def keep_rows(self, keep: Flags) -> Self:
        """The same tasks, with only the flagged labels."""
        kept_before = np.concatenate(([0], np.cumsum(keep, dtype=np.int64)))
        return replace(self, starts=kept_before[self.starts], worker=self.worker[keep], label=self.label[keep])

    def keep_tasks(self, keep: Flags) -> Self:
        """Only the flagged tasks, renumbered. Workers and classes keep their codes."""
        rows = np.repeat(keep, self.overlap)
        starts = np.concatenate(([0], np.cumsum(self.overlap[keep], dtype=np.int64)))
        return replace(
            self,
            starts=starts,
            worker=self.worker[rows],
            label=self.label[rows],
            gold=self.gold[keep],
            expert=self.expert[keep],
        )


@dataclass(frozen=True, eq=False)
class Ids:
    """The user's id for each code, sorted so that the order of rows cannot matter."""

    tasks: pl.Series
    workers: pl.Series
    classes: pl.Series


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """Crowd labels with their gold and expert answers. Made by `crowdcost.read`.

    `notices` says what was left out or merged while reading.
    """

    _votes: Votes
    _ids: Ids
    notices: tuple[str, ...] = ()
