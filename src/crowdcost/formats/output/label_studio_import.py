"""A file of tasks for Label Studio to import."""

import json
from collections.abc import Iterable

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.layouts.task_data import task_data
from crowdcost.formats.output.writing import PathLike, whole_file
from crowdcost.formats.platforms.label_studio import TASK_KEY


def write_label_studio(labels: Labels, tasks: pl.Series, path: PathLike, *, inputs: Iterable[PathLike] = ()) -> int:
    """Write these tasks with their original data. Returns how many have none, and so would show workers nothing."""
    data = task_data(labels, tasks)
    records = [{"data": {**fields, TASK_KEY: task}} for task, fields in zip(as_text(tasks), data, strict=True)]
    with whole_file(path, inputs=inputs) as temporary:
        temporary.write_text(json.dumps(records, indent=1) + "\n")
    return sum(not fields.keys() - {TASK_KEY} for fields in data)
