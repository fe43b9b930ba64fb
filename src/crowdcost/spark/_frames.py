"""The user's frames, under fixed column names and with a key that brings a task's rows together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, reduce

import polars as pl
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql import types as spark_types

from crowdcost.api.read import names_column
from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import distinct_names, named
from crowdcost.formats.faults import shown
from crowdcost.formats.layouts.confidence import confidence_column
from crowdcost.formats.layouts.long import NUMBERS_ROWS, answer_columns, answer_roles, label_roles
from crowdcost.formats.options import Options
from crowdcost.formats.reading import known_answers, open_known
from crowdcost.formats.rows import Kind
from crowdcost.formats.tables.derived import derived_column
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.tables.table import FrameTable, RawTable
from crowdcost.spark._doubts import checked_task

FRAME = "The frame"
_PLAIN_TYPES = (
    spark_types.NumericType,
    spark_types.BooleanType,
    spark_types.DateType,
    spark_types.TimestampType,
    spark_types.TimestampNTZType,
)
_TEXT_TYPES = (spark_types.StringType, spark_types.CharType, spark_types.VarcharType, spark_types.NullType)
_NESTED_TYPES = (spark_types.ArrayType, spark_types.MapType, spark_types.StructType)


@dataclass(frozen=True, eq=False)
class Frames:
    """`labels` has `task`, `worker` and `label`, and may have `time`, `confidence`, `gold` and `expert`.

    Each of `answers` has `task` and `label`. `guessed` gives the user's name of each column of answers that was taken
    for its name alone.
    """

    labels: DataFrame
    answers: Mapping[Kind, DataFrame]
    guessed: Mapping[Kind, str]
    options: Options
    notices: tuple[str, ...]
    # The user's name for `time`.
    clock: str | None

    def without(self, column: str, notice: str) -> "Frames":
        return replace(self, labels=self.labels.drop(column), notices=(*self.notices, notice))

    def stacked(self) -> DataFrame:
        """All rows, with a `key`. An answer has its kind as `origin`, and columns such as `gold_task`."""
        parts = [self.labels.withColumns({"key": task_key(self.labels), "origin": sql.lit(None).cast("string")})]
        for kind, frame in self.answers.items():
            own = (sql.col(role).alias(f"{kind}_{role}") for role in ("task", "label"))
            parts.append(frame.select(task_key(frame).alias("key"), sql.lit(kind).alias("origin"), *own))
        return reduce(lambda first, second: first.unionByName(second, allowMissingColumns=True), parts)


def open_frames(frame: DataFrame, known: Mapping[Kind, Readable], options: Options) -> Frames:
    """Find the columns as `crowdcost.read` does. This runs Spark jobs only if there are spare ones."""
    if not isinstance(frame, DataFrame):
        raise InputError(
            f"Expected a Spark DataFrame, not a {type(frame).__name__}. "
            "For files and local frames, use crowdcost.read and crowdcost.aggregate."
        )
    for role in ("task", "worker", "label", "time"):
        if (name := getattr(options, role)) is not None and not (isinstance(name, str) and name):
            raise InputError(f"{role} must be the name of a column, not {name!r}.")
    in_columns = {kind: given for kind, given in known.items() if names_column(given)}
    elsewhere = {kind: given for kind, given in known.items() if given is not None and kind not in in_columns}
    gold, expert = in_columns.get("gold"), in_columns.get("expert")
    options = replace(options, gold=gold, expert=expert, has_gold_file="gold" in elsewhere)
    header, notices = _header(frame, FRAME), list[str]()
    for name in filter(None, (options.task, options.worker, options.label, options.time)):
        if named(header.columns, name) is None and derived_column(header.columns, name, FRAME):
            raise InputError(
                f"On Spark, {shown(name)} must be a column. Make one first, with withColumn and concat_ws if need be."
            )
    roles = label_roles(header, options)
    spare = answer_roles([name for name in header.columns if name not in roles.values()], FRAME, options, notices)
    roles |= {str(kind): name for kind, name in spare.items()}
    if scores := confidence_column([name for name in header.columns if name not in roles.values()], notices):
        roles["confidence"] = scores
    labels = _select(frame, header, roles)
    if (task := checked_task(frame, header.columns, roles, options, FRAME)) != roles["task"]:
        notices.append(NUMBERS_ROWS.format(shown(task), shown(roles["task"])))
        labels = _select(frame, header, roles | {"task": task})
    answers = {kind: _answers(given, kind, options, frame.sparkSession, notices) for kind, given in elsewhere.items()}
    guessed = {kind: name for kind, name in spare.items() if kind not in in_columns}
    return Frames(labels, answers, guessed, options, tuple(notices), roles.get("time"))


def task_key(frame: DataFrame) -> Column:
    """A hash that is equal for ids that `read` takes for one task. It only routes rows: other ids may share it."""
    task = sql.col("task")
    text = task.cast("string")
    if isinstance(frame.schema["task"].dataType, spark_types.FloatType | spark_types.DoubleType):
        text = sql.coalesce(sql.when(task % 1 == 0, task.try_cast("long").cast("string")), text)
    elif isinstance(frame.schema["task"].dataType, spark_types.StringType):
        text = sql.btrim(text, sql.lit(_padding()))
    return sql.xxhash64(text)


def collect(frame: DataFrame) -> pl.DataFrame:
    return pl.DataFrame(frame.toArrow())


@cache
def _padding() -> str:
    """The characters that `tidy` strips from an id, found by asking it. Unicode has no space past its first plane."""
    characters = pl.Series([chr(point) for point in range(0x10000) if not 0xD800 <= point < 0xE000])
    return "".join(characters.filter(tidy(characters).is_null()))


def _header(frame: DataFrame, name: str) -> RawTable:
    if frame.isStreaming:
        raise InputError(f"{name} is a stream. Read the table as a batch, with spark.read.")
    return FrameTable(name=name, kind="a frame", columns=distinct_names(frame.columns), data=pl.DataFrame())


def _select(frame: DataFrame, header: RawTable, roles: Mapping[str, str]) -> DataFrame:
    # Renamed by position, since Spark reads dots in a name, and cannot tell `Label` from `label`.
    numbered = frame.toDF(*(f"c{place}" for place in range(len(header.columns))))
    columns = {}
    for role, name in roles.items():
        own = numbered.schema[header.columns.index(name)]
        column, dtype = sql.col(own.name), own.dataType
        if role == "confidence":
            column = column.cast("double" if isinstance(dtype, spark_types.NumericType) else "string")
        elif isinstance(dtype, _TEXT_TYPES):
            column = column.cast("string")  # Drops a collation, under which Spark would merge ids that differ.
        elif isinstance(dtype, _NESTED_TYPES) and role not in ("task", "worker"):
            column = sql.to_json(column)
        elif not isinstance(dtype, _PLAIN_TYPES):
            raise InputError(
                f"{header.name}: column {shown(name)} holds {dtype.simpleString()} values. "
                f"Cast the {role} to text or to a number first."
            )
        columns[role] = column.alias(role)
    return numbered.select(*columns.values())


def _answers(given: Readable, kind: Kind, options: Options, session: SparkSession, notices: list[str]) -> DataFrame:
    name = f"The {kind} frame"
    if isinstance(given, DataFrame):
        header = _header(given, name)
        return _select(given, header, dict(zip(("task", "label"), answer_columns(header, kind, options), strict=True)))
    parts = [pl.DataFrame(schema={"task": pl.String, "label": pl.String})]
    for answers in known_answers(open_known(given, kind, options), kind, options, notices):
        columns = {"task": answers.task, "label": answers.label}
        parts.append(pl.DataFrame({role: as_text(own.values).gather(own.codes) for role, own in columns.items()}))
    return session.createDataFrame(pl.concat(parts).to_arrow(), "task string, label string")
