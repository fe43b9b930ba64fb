"""Label Studio's exports: JSON, with a record per task; and JSON-MIN and CSV, with one per annotation."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import candidates, matching
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import NOT_A_CHOICE, SEVERAL, choice, choices
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import (
    Export,
    ExportTable,
    column_key,
    has_columns,
    json_or_text,
    question_columns,
    varies,
)
from crowdcost.formats.tables.records import RecordsTable, records_table, text_column
from crowdcost.formats.tables.table import RawTable

NAME = "Label Studio"
# Label Studio numbers imported tasks afresh, so our id travels inside each task's data.
TASK_KEY = "crowdcost_task"
EMAIL = "completed_by.email"

_FEW_CLASSES = 4
_SINGLE = ("choices", "rating", "pairwise", "taxonomy", "number")
_ABOUT_DATA = {"source", "split", "dataset", "batch", "meta", "metadata"}
_UPLOAD = r"^(?:.*/)?upload/\d+/[0-9a-f]{8}-"
_OWN = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime", "agreement", "history"}


def recognises(table: RawTable) -> bool:
    is_flat = has_columns(table, "id", "annotator", "annotation_id") and (
        has_columns(table, "lead_time") or has_columns(table, "updated_at")
    )
    return is_flat or has_columns(table, "data", "annotations") or has_columns(table, "data", "completions")


def gathered(tables: Sequence[RawTable]) -> list[RawTable]:
    """A target storage has a file per annotation, with its task inside. Together they are one export."""
    stored = [
        table
        for table in tables
        if isinstance(table, RecordsTable) and has_columns(table, "task", "result", "completed_by")
    ]
    if not stored:
        return list(tables)
    records = [
        {**(task if isinstance(task := note["task"], dict) else {"id": task, "data": {}}), "annotations": [note]}
        for table in stored
        for note in table.records()
        if "task" in note
    ]
    name = listed([table.name for table in stored], 1, str)
    return [*(table for table in tables if table not in stored), records_table(json.dumps(records), name)]


def read(sheet: ExportTable, options: Options) -> Export:
    export = _flat(sheet, options) if "annotator" in sheet else _nested(sheet)
    export.fields = {name: cells.str.replace(_UPLOAD, "") for name, cells in export.fields.items()}
    if TASK_KEY in export.fields:
        export.task = tidy(export.fields[TASK_KEY]).fill_null(export.task)
    return export


def _nested(sheet: ExportTable) -> Export:
    data = list(sheet.json("data", dict))
    lists = sheet.json("completions" if "completions" in sheet else "annotations", list)
    owners: list[int] = []
    entries: list[dict[str, Any]] = []
    for row, annotations in enumerate(lists):
        # A snapshot may list its annotations by number alone, which leaves no worker and so is reported.
        own = [entry if isinstance(entry, dict) else {"id": entry} for entry in annotations] or [{}]
        owners += [row] * len(own)
        entries += own
    rows = np.array(owners, np.intp)
    task = sheet["id"].gather(rows)
    worker = text_column(_worker(entry.get("completed_by")) for entry in entries)
    emails = text_column(
        by.get("email") if isinstance(by := entry.get("completed_by"), dict) else None for entry in entries
    )
    fields = {name: cells.gather(rows) for name, cells in question_columns(data, sheet.table.name).items()}
    return Export(
        platform=NAME,
        sheet=sheet,
        task=task,
        worker=worker,
        questions=question_columns([result_answers(entry.get("result")) for entry in entries], sheet.table.name),
        time=text_column(entry.get("updated_at") or entry.get("created_at") for entry in entries).alias("updated_at"),
        unwanted=text_column(
            "skipped" if entry.get("was_cancelled") or entry.get("skipped") else None for entry in entries
        ),
        is_gold=pl.Series([bool(entry.get("ground_truth")) for entry in entries], dtype=pl.Boolean),
        is_idle=pl.Series([not entry for entry in entries], dtype=pl.Boolean),
        data=text_column(map(json.dumps, data)).gather(rows),
        fields={"id": task, "annotator": worker, "completed_by": worker, EMAIL: emails} | fields,
        rows=sheet.rows[rows],
    )


def _worker(completed_by: object) -> object:
    return completed_by.get("id", completed_by.get("email")) if isinstance(completed_by, dict) else completed_by


def result_answers(results: object) -> dict[str, object]:
    answers: dict[str, object] = {}
    for result in results if isinstance(results, list) else []:
        if isinstance(result, dict) and "from_name" in result:
            question, value = str(result["from_name"]), result.get("value")
            # A choice about a span or a box has its place beside `choices`, which `choice` refuses.
            answer = choice(value) if result.get("type") in _SINGLE else NOT_A_CHOICE
            answers[question] = SEVERAL if question in answers else answer
    return answers


def _flat(sheet: ExportTable, options: Options) -> Export:
    task, worker = sheet["id"], sheet["annotator"]
    own = [name for name in sheet.columns if column_key(name) not in _OWN]
    others = [name for name in own if name not in (TASK_KEY, options.task, options.gold, options.expert)]
    data = _before_id(sheet)
    likely = _likely_questions(task, {name: tidy(sheet.columns[name]) for name in others if name not in data})
    questions = (options.label and matching(others, options.label)) or likely
    shown_to_workers = [name for name in own if name not in questions and (len(likely) > 1 or name not in likely)]
    notices = []
    if not options.label and len(questions) == 1 and not candidates(questions, "label"):
        notices.append(f"Took the labels from {shown(questions[0])}. --label chooses another field.")
    return Export(
        platform=NAME,
        sheet=sheet,
        task=task,
        worker=worker,
        questions={name: choices(sheet.columns[name]) for name in questions},
        time=sheet.get("updated_at", "created_at"),
        is_idle=sheet.get("annotation_id").is_null() & worker.is_in(["{}", "None"]).fill_null(True),
        data=sheet.objects(
            [name for name in shown_to_workers if not varies(task, sheet.columns[name])], with_json=True
        ),
        fields={name: _as_nested(sheet.columns[name]) for name in shown_to_workers},
        notices=notices,
    )


def _as_nested(cells: pl.Series) -> pl.Series:
    """Lists and objects spelled as they are when read from JSON, so that the two formats can be compared."""
    return text_column(map(json_or_text, cells)) if cells.str.contains(r"^[\[{]").any() else cells


def _before_id(sheet: ExportTable) -> list[str]:
    """JSON-MIN has a task's data, its id, the answers and the annotator, in that order, unless its keys were sorted."""
    names = list(sheet.columns)
    if not isinstance(sheet.table, RecordsTable) or not {"id", "annotator"} <= set(names):
        return []
    before = names[: names.index("id")]
    return [] if "annotator" in before else [name for name in before if not varies(sheet["id"], sheet.columns[name])]


def _likely_questions(task: pl.Series, columns: dict[str, pl.Series]) -> list[str]:
    """These exports mix a task's data with the answers. Only answers vary within a task, and data seldom repeats."""
    varying, repeating, rest = [], [], []
    for name, cells in columns.items():
        answered, given = task.filter(cells.is_not_null()), cells.drop_nulls()
        if varies(answered, given):
            varying.append(name)
        elif given.str.contains(_UPLOAD).any() or (column_key(name) in _ABOUT_DATA and answered.is_duplicated().any()):
            continue
        elif given.n_unique() < answered.n_unique() or given.str.contains(r"^\[\{").any():
            repeating.append(name)
        elif given.n_unique() <= _FEW_CLASSES and len(given) > len(cells) / 2:
            rest.append(name)
    # A comment that a few workers left also varies, so it does not rule out a question on which all agree.
    if any(columns[name].count() > len(task) / 2 for name in varying):
        return varying
    return varying + repeating or candidates(list(columns), "label") or rest
