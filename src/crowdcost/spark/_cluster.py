"""Blocks cached on the executors, and the ways to compute on them.

Every result is a row of a Spark frame, never an accumulator, so a task that is retried counts once.
"""

import math
import operator
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, TypeVar
from uuid import uuid4

import polars as pl
import pyarrow as pa
from pyspark import StorageLevel, TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

import crowdcost
from crowdcost.core.labels import Votes
from crowdcost.spark._blocks import Block, Renumbering, join_blocks
from crowdcost.spark._findings import ReadSummary
from crowdcost.spark._reading import Reader

Value = TypeVar("Value")
Batches: TypeAlias = Iterable[pa.RecordBatch]

# Past this, partial sums are added on executors first. Spark refuses to send the driver more than 1 GB at a time.
_MOST_BYTES_TO_DRIVER = 64 * 2**20
# PySpark spends longer on starting a task than a pass does on a block, so in a pass a task takes up to this many.
_MOST_BLOCKS_PER_TASK = 16
OTHER_VERSION = "This executor has another version of crowdcost."


@dataclass(frozen=True, eq=False)
class Cluster:
    """`cached` has a row per partition, whose cells are pickled. Spark then converts no label after the first read."""

    cached: DataFrame
    partitions: int
    renumbering: Renumbering | None = None

    @classmethod
    def load(cls, rows: DataFrame, reader: Reader, partitions: int) -> "Cluster":
        """Partition `rows` by task. Nothing runs until the first result is asked for."""

        # Spark reuses the cache of an equal plan, even if the files have changed since. `_run` makes each differ.
        def read(batches: Batches, _run: str = uuid4().hex) -> Iterator[pa.RecordBatch]:
            if parts := list(batches):
                block, found = reader.read(pl.DataFrame(pa.Table.from_batches(parts)).rechunk())
                yield _row(votes=block and block.votes, tasks=block and block.tasks, findings=found)

        by_task = rows.repartition(partitions, "key").drop("key")
        cached = _map(by_task, read, "votes binary, tasks binary, findings binary")
        return cls(cached.persist(StorageLevel.MEMORY_AND_DISK), partitions)

    def findings(self, workers: int) -> ReadSummary:
        found: ReadSummary = _add_up(self.cached.selectExpr("findings as value"), self.partitions, workers)
        return found

    def total(self, compute: Callable[[Votes], Value], size: int) -> Value:
        """The sum over all blocks of something that takes about `size` bytes. One job, which loads no task id."""
        renumbering = self.renumbering

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            return _sum(compute(renumbering(votes) if renumbering else votes) for votes in _values(batches, "votes"))

        tasks = max(cores(self.cached.sparkSession), math.ceil(self.partitions / _MOST_BLOCKS_PER_TASK))
        sums = _map(self.cached.select("votes").coalesce(tasks), run, "value binary")
        total: Value = _add_up(sums, min(tasks, self.partitions), size)
        return total

    def block_total(self, compute: Callable[[Block], Value], size: int) -> Value:
        parts = self._each(lambda block: [_row(value=compute(block))], "value binary")
        total: Value = _add_up(parts, self.partitions, size)
        return total

    def on_one_executor(self, pick: Callable[[Block], Block], compute: Callable[[Votes], Value]) -> Value:
        """Bring the picked tasks together, so that the driver sees only what is computed from them."""

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            yield _row(value=compute(join_blocks(list(_values(batches, "value")))))

        picked = self._each(lambda block: [_row(value=pick(block))], "value binary")
        result: Value = next(_values(_map(picked.repartition(1), run, "value binary").toArrow().to_batches(), "value"))
        return result

    def frame(self, compute: Callable[[Block], pl.DataFrame], schema: StructType) -> DataFrame:
        """A lazy Spark frame of what each block gives."""
        arrow_schema = to_arrow_schema(schema)
        return self._each(lambda block: compute(block).to_arrow().cast(arrow_schema).to_batches(), schema)

    def release(self) -> None:
        self.cached.unpersist()

    def _each(self, compute: Callable[[Block], Batches], schema: StructType | str) -> DataFrame:
        renumbering = self.renumbering

        def run(batches: Batches) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for votes, tasks in zip(_values([batch], "votes"), _values([batch], "tasks"), strict=True):
                    yield from compute(Block(renumbering(votes) if renumbering else votes, tasks))

        return _map(self.cached.select("votes", "tasks"), run, schema)


def cores(session: SparkSession) -> int:
    """Spark Connect does not tell, so there it is a guess."""
    return session.sparkContext.defaultParallelism if hasattr(session, "sparkContext") else 64


def _add_up(parts: DataFrame, rows: int, size: int) -> Any:
    if rows > (groups := max(1, _MOST_BYTES_TO_DRIVER // max(1, size))):
        parts = _map(parts.repartition(groups), lambda batches: _sum(_values(batches, "value")), "value binary")
    return reduce(operator.add, _values(parts.toArrow().to_batches(), "value"))


def _sum(values: Iterator[Any]) -> Iterator[pa.RecordBatch]:
    if (first := next(values, None)) is not None:
        yield _row(value=reduce(operator.add, values, first))


def _map(frame: DataFrame, run: Callable[[Batches], Batches], schema: StructType | str) -> DataFrame:
    version = crowdcost.__version__

    def on_executor(batches: Batches) -> Iterator[pa.RecordBatch]:
        if crowdcost.__version__ != version:
            raise ImportError(OTHER_VERSION)
        # Spark runs a task per core, so the kernels must not each take every core as well.
        if context := TaskContext.get():
            os.environ.setdefault("CROWDCOST_THREADS", str(context.cpus()))
        yield from run(batches)

    return frame.mapInArrow(on_executor, schema)


def _row(**cells: object) -> pa.RecordBatch:
    return pa.record_batch(
        {name: pa.array([None if cell is None else pickle.dumps(cell)], pa.binary()) for name, cell in cells.items()}
    )


def _values(batches: Batches, column: str) -> Iterator[Any]:
    return (pickle.loads(cell.as_buffer()) for batch in batches for cell in batch[column] if cell.is_valid)
