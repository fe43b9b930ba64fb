"""What the workers saw of each task, kept so that another round can show it again."""

import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.tables.records import as_objects
from crowdcost.formats.tables.table import RawTable


def task_data(labels: Labels, tasks: pl.Series) -> list[dict[str, Any]]:
    """The original data of each of these tasks; empty where the input had none."""
    wanted = as_text(tidy(tasks))
    found: dict[str, str] = {}
    for load in labels._origin.data:
        frame = load()
        ids = as_text(tidy(frame["task"]))
        chosen = ids.is_in(wanted.implode())
        found = dict(zip(ids.filter(chosen), frame["data"].filter(chosen), strict=True)) | found
    return [json.loads(found.get(task, "{}")) for task in wanted]


def table_data(table: RawTable, task: str, others: Sequence[str]) -> pl.DataFrame:
    """Those of the `others` that never vary within a task, and so belong to it rather than to a label."""
    frame = table.frame([task, *others])
    return steady_data(frame[task], {name: frame[name] for name in others})


def steady_data(tasks: pl.Series, columns: dict[str, pl.Series]) -> pl.DataFrame:
    columns = {name: column for name, column in columns.items() if column.dtype not in (pl.Object, pl.Binary)}
    frame = pl.DataFrame({"task": as_text(tidy(tasks)), **{str(i): c for i, c in enumerate(columns.values())}})
    frame = frame.drop_nulls("task")
    size = frame["task"].n_unique()
    steady = {name: str(i) for i, name in enumerate(columns) if frame.select("task", str(i)).n_unique() == size}
    first = frame.unique("task", maintain_order=True)
    data = as_objects({name: first[key] for name, key in steady.items()}, len(first))
    return pl.DataFrame({"task": first["task"], "data": data})
