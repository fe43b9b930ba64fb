"""Read labels from before the job: a file that `job.toml` names, or a path or a frame that `Job` is given."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from crowdcost.connectors.connector import Delivery, Setup
from crowdcost.connectors.exports import read_export
from crowdcost.connectors.files import read_answer_file
from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import shown
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.tables.table import RawTable


def read_at_hand(labels: str | RawTable, setup: Setup, reading: Options = DEFAULTS) -> Delivery:
    """`labels` is a path from the job's folder, or a table in memory."""
    setup = replace(setup, reading=reading)
    if isinstance(labels, RawTable):
        found = read_export(labels, setup)
        found = replace(found, digest=hashlib.sha256(found.answers.write_json().encode()).hexdigest())
    elif (setup.folder / labels).is_file():
        found = read_answer_file(labels, setup)
    else:
        raise InputError(f"Cannot read {setup.folder / labels}: there is no such file.")
    if found.faults:
        raise InputError(" ".join(found.faults))
    if len(torn := found.answers.filter(pl.col("label").n_unique().over("task", "worker") > 1)):
        raise InputError(f"{found.name}: the task {shown(torn['task'][0])} has more than one label.")
    return found


def tasks_named(at_hand: Mapping[str, Delivery]) -> pl.Series | None:
    """Their ids, as text."""
    return pl.concat(as_text(delivery.answers["task"]) for delivery in at_hand.values()) if at_hand else None
