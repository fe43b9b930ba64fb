"""The workers and classes of the whole table, from its distinct values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as spark_types

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.matching import code_classes, code_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.cleaning.times import SHORT_DATE
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import FREE_TEXT, MOST_CLASSES, shown
from crowdcost.formats.layouts.long import HOLDS_FLAGS, is_flag, single_choices
from crowdcost.formats.rows import KINDS
from crowdcost.spark._frames import FRAME, Frames, collect

MOST_WORKERS = 5_000_000
_MOST_SPELLINGS = 10 * MOST_CLASSES


@dataclass(frozen=True, eq=False)
class Classes:
    """`codes` gives, for each column of `Frames.stacked` that holds labels, the class of each value that is one."""

    names: pl.Series
    codes: Mapping[str, pl.DataFrame]
    rows: int
    notices: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Counted(Coded):
    """A column of which only the distinct values and their counts are at hand."""

    uses: NDArray[np.int64]

    def counts(self) -> NDArray[np.int64]:
        return self.uses


def survey_classes(frames: Frames) -> tuple[Frames, Classes]:
    """The classes; and the frames, without a column that looked like answers but holds flags."""
    values = {"label": _spellings(frames.labels, "label", FRAME)}
    if not (rows := int(values["label"]["count"].sum())):
        raise InputError(f"{FRAME} has no rows.")
    names = {"label": FRAME}
    for kind in KINDS:
        if kind in frames.labels.columns:
            own = _spellings(frames.labels, kind, FRAME)
            if kind in frames.guessed and is_flag(_counted(own), _counted(values["label"])):
                frames = frames.without(kind, HOLDS_FLAGS.format(shown(frames.guessed[kind]), kind))
            else:
                values[kind], names[kind] = own, FRAME
        if kind in frames.answers:
            names[f"{kind}_label"] = f"The {kind} frame"
            values[f"{kind}_label"] = _spellings(frames.answers[kind], "label", names[f"{kind}_label"])

    def single(column: str) -> Coded:
        counted = _counted(values[column])
        return replace(counted, values=single_choices(counted, lambda _: names[column], frames.options).values)

    labels, *answers = map(single, values)
    codes, classes, notices = code_classes([labels], answers, frames.options)
    tables = {
        column: own.select("value", text=as_text(own["value"]), code=pl.Series(code))
        for (column, own), code in zip(values.items(), codes, strict=True)
    }
    return frames, Classes(classes, tables, rows, tuple(notices))


def survey_workers(frames: Frames) -> pl.Series:
    found = collect(frames.labels.select("worker").distinct().limit(MOST_WORKERS + 1))["worker"]
    if len(found) > MOST_WORKERS:
        raise InputError(f"{FRAME} has more than {MOST_WORKERS:,} workers, which is the limit. Is that column right?")
    return code_ids([Coded(np.empty(0, np.int32), found)], "worker")[1]


def survey_dates(frames: Frames) -> pl.Series | None:
    """The dates in a column of text. One `25/12/` anywhere settles the order of day and month in all."""
    schema = frames.labels.schema
    if "time" not in schema.names or not isinstance(schema["time"].dataType, spark_types.StringType):
        return None
    starts = sql.regexp_extract("time", rf"^\W*({SHORT_DATE})", 1)
    return collect(frames.labels.select(starts.alias("time")).distinct())["time"]


def survey_scores(frames: Frames) -> pl.Series | None:
    """The shapes of the numbers in a column of confidence as text. One `0,5` anywhere settles what `1,250` means."""
    schema = frames.labels.schema
    if "confidence" not in schema.names or not isinstance(schema["confidence"].dataType, spark_types.StringType):
        return None
    shape = sql.regexp_replace(sql.regexp_replace("confidence", "[2-9]", "1"), r"(\d{4})\d+", "$1")
    return collect(frames.labels.select(shape.alias("shape")).distinct().limit(_MOST_SPELLINGS))["shape"]


def _spellings(frame: DataFrame, column: str, name: str) -> pl.DataFrame:
    found = collect(frame.groupBy(sql.col(column).alias("value")).count().limit(_MOST_SPELLINGS + 1))
    if len(found) > _MOST_SPELLINGS:
        raise InputError(
            f"{name} has over {_MOST_SPELLINGS:,} different labels, and the limit is {MOST_CLASSES:,} classes. "
            f"{FREE_TEXT} If they are models' answers with their reasons, take the label out of each first."
        )
    return found.sort("value")


def _counted(spellings: pl.DataFrame) -> _Counted:
    return _Counted(np.arange(len(spellings), dtype=np.int32), spellings["value"], spellings["count"].to_numpy())
