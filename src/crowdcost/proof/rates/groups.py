"""The groups that rates are given by, and the items that pair their tasks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Offsets
from crowdcost.formats.faults import listed, shown

MOST_GROUPS = 200  # Each needs a sample of its own, and nobody reads a longer table.


@dataclass(frozen=True, eq=False)
class Groups:
    """`names` are sorted, and a null is the name of the tasks with a blank, or of all tasks if they have no groups.

    By task, `code` is a place in those, and `item` is shared with at most one task of each other group. Either may be
    `UNKNOWN`.
    """

    names: pl.Series
    code: Offsets
    item: Offsets

    @classmethod
    def of(cls, among: Flags, group: pl.Series | None = None, item: pl.Series | None = None) -> Self:
        """From the tasks' columns. Where a group has an item several times, the first go together, and so on."""
        if group is None:
            return cls(pl.Series([None], dtype=pl.String), np.where(among, 0, UNKNOWN), np.full(len(among), UNKNOWN))
        table = pl.DataFrame({"group": group}).with_columns(item=pl.lit(None, pl.Int64) if item is None else item)
        table = table.filter(among).with_columns(turn=pl.int_range(pl.len()).over("group", "item"))
        names = table["group"].unique().sort(nulls_last=True)
        found = table.select(
            code=(pl.col("group").rank("dense") - 1).fill_null(len(names) - 1),
            item=pl.when(pl.col("item").is_not_null()).then(pl.struct("item", "turn").rank("dense") - 1),
        )
        code, items = np.full((2, len(among)), UNKNOWN)
        code[among], items[among] = found.cast(pl.Int64).fill_null(UNKNOWN).to_numpy().T
        return cls(names, code, items)

    @cached_property
    def members(self) -> list[Offsets]:
        """By group, its tasks."""
        order = np.argsort(self.code, kind="stable")
        return np.split(order, np.searchsorted(self.code[order], np.arange(len(self.names))))[1:]

    def shared(self, one: int, other: int) -> tuple[Offsets, Offsets]:
        """Each group's tasks for the items that both have, in the same order."""
        own, its = (task[self.item[task] != UNKNOWN] for task in (self.members[one], self.members[other]))
        _, first, second = np.intersect1d(self.item[own], self.item[its], assume_unique=True, return_indices=True)
        return own[first], its[second]


def check_columns(group: pl.Series, item: pl.Series | None) -> None:
    """Each has the name of its column."""
    values = group.n_unique()
    if values > MOST_GROUPS or 2 < values == len(group):
        raise InputError(
            f"The column {shown(group.name)} has {values:,} different values among {len(group):,} tasks, such as "
            f"{listed(group.drop_nulls().unique(maintain_order=True).head(3))}. A group is a set of tasks, "
            f"such as one system's, and there can be {MOST_GROUPS}. Merge the small ones, or name another column."
        )
    if item is None:
        return
    pairs = pl.DataFrame({"group": group, "item": item}).drop_nulls("item").group_by("item", "group").len()
    if len(uneven := pairs.filter(pl.col("len").n_unique().over("item") > 1)["item"].unique().sort()):
        raise InputError(
            f"Some values of {shown(item.name)} have more tasks in one group than in another, such as "
            f"{listed(uneven.head(3))}, so their tasks cannot be paired. Keep as many in each, or leave pair out."
        )
    if not pairs["item"].is_duplicated().any():
        raise InputError(
            f"No value of {shown(item.name)} is in two groups, so it pairs nothing. pair must name a column that says "
            "which tasks are answers to the same item."
        )
