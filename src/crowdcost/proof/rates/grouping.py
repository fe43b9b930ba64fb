"""The columns of the tasks that rates are given by."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.output.sheets import data_columns, without_column
from crowdcost.proof.rates.groups import check_columns


@dataclass(frozen=True, eq=False)
class Grouping:
    """`table` has each `task`, its `group` and any `item`. The `listing` is the tasks as the sources may see them."""

    table: pl.DataFrame | None
    listing: pl.DataFrame

    @classmethod
    def found(cls, listing: pl.DataFrame, group: str | None, pair: str | None, show: object = None) -> Self:
        """Someone who knew whose answer they judge could favour it, so the group is hidden unless `show` names it."""
        if group is None:
            if pair is not None:
                raise InputError("pair says which tasks of different groups belong together, so it needs a group.")
            return cls(None, listing)
        columns = {column.name: column for column in data_columns(listing["task"], listing, typed=True)}
        names = _column("group", group, columns)
        item = None if pair is None else _column("pair", pair, columns)
        check_columns(names, item)
        table = pl.DataFrame({"task": listing["task"], "group": names} | ({} if item is None else {"item": item}))
        is_shown = names.name in (show if isinstance(show, list | tuple) else [show])
        return cls(table, listing if is_shown else without_column(listing, names.name))

    @property
    def is_in_ids(self) -> bool:
        """Whether every id has its group's name in it, as in `model-a-17`."""
        if self.table is None or self.table["group"].dtype != pl.String or self.table["group"].n_unique() < 2:
            return False
        return bool(
            self.table.select(pl.col("task").cast(pl.String).str.contains(pl.col("group"), literal=True).all()).item()
        )


def _column(key: str, name: str, columns: dict[str, pl.Series]) -> pl.Series:
    if (found := named(list(columns), name)) is None:
        others = f"Beside their ids, they have {listed(columns, 20)}" if columns else "They have only ids"
        raise InputError(f"{key} is {shown(name)}, but the tasks have no such column with anything in it. {others}.")
    column = columns[found]
    return column.str.strip_chars().replace("", None) if column.dtype == pl.String else column
