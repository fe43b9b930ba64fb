"""What mistakes cost: a mapping, a table of true, given and cost, or a grid with a row for each true class."""

import os
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.numbers import amounts_in
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import REPEAT_MARK, name_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.rows import refuse_rows
from crowdcost.formats.tables.frames import is_frame
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.table import RawTable

Cost: TypeAlias = tuple[str, str, float]


def _with_nouns(words: str) -> set[str]:
    return {word + noun for word in words.split() for noun in ("", "label", "class")}


_NAMES = {
    "true": _with_nouns("true truth gold actual"),
    "given": _with_nouns("given predicted final") | {"label", "prediction"},
    "cost": {"cost", "loss", "penalty"},
}
_CORNERS = _NAMES["true"] | {true + given for true in _NAMES["true"] for given in _NAMES["given"]}


def read_costs(given: object) -> tuple[Cost, ...]:
    """Sorted (true, given, cost), with classes as text. A list holds mappings with those three keys, as in JSON."""
    if isinstance(given, Mapping) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in given):
        costs = [_checked(true, label, cost) for (true, label), cost in given.items()]
    elif isinstance(given, list | tuple) and all(isinstance(row, Mapping) and set(row) == set(_NAMES) for row in given):
        costs = [_checked(row["true"], row["given"], row["cost"]) for row in given]
    elif is_frame(given) or isinstance(given, str | os.PathLike):
        costs = _from_table(open_table(given, DEFAULTS, "The frame of costs"))
    else:
        raise InputError(
            'costs must price each (true, given) pair of classes, as in {("spam", "ham"): 20}, '
            "or be a table with the columns true, given and cost."
        )
    return tuple(sorted(set(costs)))


def as_rows(costs: Iterable[Cost]) -> list[dict[str, Any]]:
    return [{"true": true, "given": given, "cost": cost} for true, given, cost in costs]


def class_name(label: object) -> str:
    """A class that is named in an argument, as the reader would spell it."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, int) and not isinstance(label, bool):
        return str(label)
    name = None if isinstance(label, tuple | list | frozenset) else as_text(pl.Series([label]))[0]
    if name is None or not name.strip():
        raise InputError(f"{label!r} cannot be the name of a class.")
    return str(name)


def _checked(true: object, given: object, cost: object) -> Cost:
    true, given = class_name(true), class_name(given)
    return true, given, checks.price(f"The cost of {shown(true)} given as {shown(given)}", cost)


def _from_table(table: RawTable) -> list[Cost]:
    rows = _cells(table).with_columns(pl.col("true", "given", "cost").map_batches(tidy, pl.String))
    rows = rows.filter(pl.any_horizontal(pl.col("true", "given", "cost").is_not_null()))
    rows = rows.with_columns(amount=amounts_in(rows["cost"]))

    refuse = partial(refuse_rows, rows, table.place)
    refuse(pl.col("true").is_null() | pl.col("given").is_null(), "a cost needs a true class and a given one.")
    refuse(pl.col("amount").is_null(), "{cost} is not a cost. Write a plain number of 0 or more, such as 20.")
    refuse(pl.col("amount").n_unique().over("true", "given") > 1, "{true} given as {given} has several costs.")
    if rows.is_empty():
        raise InputError(f"{table.name} has no costs.")
    return [_checked(*row) for row in rows.select("true", "given", "amount").rows()]


def _cells(table: RawTable) -> pl.DataFrame:
    """`row`, `true`, `given` and `cost`, as text."""
    columns = list(table.columns)
    bare = [name_key(name.partition(REPEAT_MARK)[0]) for name in columns]
    found = {role: [own for own, name in zip(columns, bare, strict=True) if name in _NAMES[role]] for role in _NAMES}
    if all(len(own) == 1 for own in found.values()):
        return table.texts_of({role: own[0] for role, own in found.items()}).with_row_index("row")
    # A grid read the wrong way round would swap misses and false alarms, so its corner must say which way it runs.
    if len(columns) < 2 or bare[0] not in _CORNERS or found["cost"] or found["given"]:
        raise InputError(
            f"{table.name} needs a header with one column each named true, given and cost; or, for a grid, "
            f"a first column named true and then a column for each given class. It has {listed(columns, 20) or 'none'}."
        )
    grid = table.texts()
    parts = [
        pl.DataFrame({"true": grid[columns[0]], "given": name, "cost": grid[name]}).with_row_index("row")
        for name in columns[1:]
    ]
    return pl.concat(parts).filter(~pl.col("cost").str.strip_chars().is_in(["", "-"]))
