"""The full report of CrowdFlower, later Figure Eight and Appen: a row per judgment."""

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.layouts.choices import choices, mark_joined_choices
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns, is_true, varies
from crowdcost.formats.tables.table import RawTable


def recognises(table: RawTable) -> bool:
    return has_columns(table, "_unit_id")


def read(sheet: ExportTable, options: Options) -> Export:
    if "_worker_id" not in sheet and not options.worker:
        raise InputError(
            f"{sheet.table.name} looks like an aggregated report, which does not say who gave each label. "
            "Download the job's full report instead."
        )
    own = [name for name in sheet.columns if not name.startswith("_")]
    fields = [name for name in own if not name.casefold().endswith(("_gold", "_gold_reason"))]
    task = sheet["_unit_id"]
    # The report does not mark questions. One has a gold column, or answers that differ within a task.
    questions = [name for name in fields if f"{name}_gold" in sheet or varies(task, sheet.columns[name])]
    return Export(
        platform="CrowdFlower",
        sheet=sheet,
        task=task,
        worker=sheet.get("_worker_id"),
        questions={name: _one_line(sheet.columns[name]) for name in questions or fields},
        time=sheet.get("_created_at"),
        unwanted=sheet.get().set(is_true(sheet.get("_tainted")), "tainted"),
        tests={name: _one_line(sheet.get(f"{name}_gold")) for name in fields},
        data=sheet.objects([name for name in fields if name not in questions]),
    )


def _one_line(cells: pl.Series) -> pl.Series:
    """Several ticked boxes, like several accepted answers, take a line each."""
    return mark_joined_choices(choices(tidy(cells)), "\n")
