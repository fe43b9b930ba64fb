"""Frames from polars, pandas and any library that exports Arrow data."""

from contextlib import suppress
from functools import partial
from typing import Any

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import distinct_names, escaped_name
from crowdcost.formats.tables.table import FrameTable


def is_frame(source: object) -> bool:
    # pandas has exported Arrow data only since version 2.2.
    return isinstance(source, pl.LazyFrame) or hasattr(source, "__arrow_c_stream__") or hasattr(source, "iloc")


def frame_table(source: Any, name: str) -> FrameTable:
    index = None
    if isinstance(source, pl.LazyFrame):
        data = source.collect()
    elif hasattr(source, "iloc"):
        data, index = _from_pandas(source), partial(_index, source.index)
    else:
        data = pl.DataFrame(source)
    data = data.rename(escaped_name)
    return FrameTable(name=name, kind="a frame", columns=data.columns, typed=True, data=data, index=index)


def _from_pandas(source: Any) -> pl.DataFrame:
    """The named levels of the index come first, as columns.

    `polars.from_pandas`, which narwhals also calls, will not do. It needs pyarrow, fails on a column that mixes
    numbers with words, as one from Excel often does, and turns UUIDs into raw bytes.
    """
    levels = [level for level in source.index.names if level is not None]
    if source.ndim == 1:
        if not levels:
            raise InputError("Expected a pandas frame, or a series whose index is named `task`.")
        source = source.to_frame("label" if source.name is None else source.name)
    columns = [source.index.get_level_values(level) for level in levels if level not in source.columns]
    columns += [column for _, column in source.items()]
    names = distinct_names([str(column.name) for column in columns])
    return pl.DataFrame([_series(column).alias(name) for name, column in zip(names, columns, strict=True)])


def _index(index: Any) -> pl.Series:
    return _series(index.to_flat_index()).alias("" if index.name is None else str(index.name))


def _series(column: Any) -> pl.Series:
    if column.dtype.kind in "biuf" and not column.hasnans:
        return pl.Series(column.to_numpy())
    try:
        codes, distinct = column.factorize()
    except TypeError:  # Lists and dicts have no hash.
        return pl.Series(column.tolist(), dtype=pl.Object)
    values = _typed_or_text([value.item() if hasattr(value, "item") else value for value in distinct.tolist()])
    if column.dtype.name == "category" and values.dtype == pl.String:
        values = values.cast(pl.Categorical)
    # A missing value has the code -1, and so takes the null at the end.
    return pl.concat([values, values.clear(1)]).gather(codes)


def _typed_or_text(values: list[object]) -> pl.Series:
    """Values keep their type if they share one that polars has."""
    types = set(map(type, values))
    if len(types) == 1 or types == {int, float}:
        with suppress(TypeError, OverflowError):
            typed = pl.Series(values, strict=False)
            if typed.dtype != pl.Object and not typed.has_nulls():
                return typed
    return pl.Series([str(value) for value in values], dtype=pl.String)
