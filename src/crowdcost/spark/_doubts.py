"""The doubts that `read` has about its choice of columns, on a sample of a Spark frame."""

from collections.abc import Mapping, Sequence

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as spark_types

from crowdcost.formats.coding import Coded
from crowdcost.formats.layouts import long_checks
from crowdcost.formats.options import Options

_NESTED = (spark_types.ArrayType, spark_types.MapType, spark_types.StructType)


def checked_task(frame: DataFrame, names: Sequence[str], roles: Mapping[str, str], options: Options, title: str) -> str:
    """`names` are those of the frame's columns. The spare ones are read only if the others raise a doubt."""
    own = {role: roles[role] for role in ("task", "worker", "label")}
    spare = [name for name in names if name not in roles.values()]
    if not spare:
        return own["task"]
    frame = frame.toDF(*(f"c{place}" for place in range(len(names))))

    def text(name: str) -> Column:
        field = frame.schema[names.index(name)]
        if isinstance(field.dataType, spark_types.BinaryType):
            return sql.lit(None).cast("string")
        return sql.to_json(field.name) if isinstance(field.dataType, _NESTED) else sql.col(field.name).cast("string")

    def sample(rows: DataFrame, wanted: Sequence[str]) -> pl.DataFrame:
        columns = [text(name).alias(f"c{place}") for place, name in enumerate(wanted)]
        return pl.DataFrame(rows.select(*columns).limit(long_checks.MOST_SAMPLE_ROWS).toArrow(), schema=list(wanted))

    some_tasks = frame.where(sql.xxhash64(text(own["task"])) % max(1, frame.count() // long_checks.SAMPLE_ROWS) == 0)
    first = sample(some_tasks, list(own.values()))
    columns = {column.name: Coded.of(column) for column in first}
    if first.is_empty() or not len(long_checks.rows_to_check(columns, spare, own, options)):
        return own["task"]
    # If the tasks only number the rows, a real task's rows are most likely to be next to each other.
    rows = frame if first[own["task"]].is_unique().all() else some_tasks
    return long_checks.checked_task(sample(rows, [*own.values(), *spare]), own, options, title)
