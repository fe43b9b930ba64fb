"""Labelbox's export (v2): a line per data row, with its labels under each project that it is in."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import NOT_A_CHOICE, SEVERAL, choice
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns, question_columns
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.tables.records import text_column
from crowdcost.formats.tables.table import RawTable

NAME = "Labelbox"
_IDS = ("id", "global_key", "external_id")

_Object = dict[str, Any]


class _Entry(NamedTuple):
    """One person's work on the data row in `row`. `label` is empty for a data row that nobody has labelled."""

    row: int
    project: str
    label: _Object


def recognises(table: RawTable) -> bool:
    return has_columns(table, "data_row", "projects")


def read(sheet: ExportTable, options: Options) -> Export:
    name = sheet.table.name
    entries = list(_entries(sheet))
    rows = np.array([entry.row for entry in entries], np.intp)
    details = [_object(entry.label.get("label_details")) for entry in entries]
    performance = [_object(entry.label.get("performance_details")) for entry in entries]
    is_idle = pl.Series([not entry.label for entry in entries], dtype=pl.Boolean)
    worker = text_column(one.get("created_by") for one in details)
    if worker.is_null().all() and not is_idle.all() and not options.worker:
        raise InputError(f"{name} does not say who gave each label. Export it again with the label details included.")

    data_rows = list(sheet.json("data_row", dict))
    data = _shown_data(sheet, data_rows)
    fields = question_columns(data, name) | {key: text_column(one.get(key) for one in data_rows) for key in _IDS}
    fields = {key: cells.gather(rows) for key, cells in fields.items()}
    # Both ids are unique, and a global key is one that the user chose. External ids may repeat.
    task = tidy(fields["global_key"]).fill_null(fields["id"])
    if TASK_KEY in fields:
        task = tidy(fields[TASK_KEY]).fill_null(task)

    answers = [_answers(entry, options.label) for entry in entries]
    questions = question_columns(answers, name)
    # A benchmark bears no mark of its own: the labels that are scored against it point to it.
    references = {str(one["benchmark_reference_label"]) for one in performance if one.get("benchmark_reference_label")}
    is_benchmark = pl.Series([str(entry.label.get("id")) in references for entry in entries], dtype=pl.Boolean)
    times = (one.get("content_last_updated_at") or one.get("updated_at") or one.get("created_at") for one in details)
    return Export(
        platform=NAME,
        sheet=sheet,
        task=task,
        worker=worker,
        questions=questions,
        time=text_column(times, "updated_at"),
        unwanted=text_column("skipped" if one.get("skipped") else None for one in performance),
        is_idle=is_idle,
        tests={question: cells.set(~is_benchmark, None) for question, cells in questions.items() if references},
        data=text_column(map(json.dumps, data)).gather(rows),
        fields=fields | {"created_by": worker, "project": text_column(entry.project for entry in entries)},
        rows=sheet.rows[rows],
        separate_questions=len({entry.project for entry in entries if entry.label}) > 1,
        remarks=_pooling_notices(entries, answers),
    )


def _entries(sheet: ExportTable) -> Iterator[_Entry]:
    for row, projects in enumerate(sheet.json("projects", dict)):
        own = [
            _Entry(row, str(_object(project).get("name") or key), label)
            for key, project in projects.items()
            for label in _objects(_object(project).get("labels"))
        ]
        yield from own or [_Entry(row, "", {})]


def _shown_data(sheet: ExportTable, data_rows: list[_Object]) -> list[_Object]:
    """Each data row's content, and its metadata by name."""
    data = [{"row_data": one.get("row_data")} for one in data_rows]
    if "metadata_fields" in sheet:
        for own, metadata in zip(data, sheet.json("metadata_fields", list), strict=True):
            own |= {str(one.get("schema_name")): one.get("value") for one in _objects(metadata)}
    return data


def _answers(entry: _Entry, wanted: str | None) -> dict[str, object]:
    """A label's answer to each question. They bear their project's name if the user chose a question that does."""
    prefix = f"{entry.project}:" if wanted and wanted.startswith(f"{entry.project}:") else ""
    annotations = _object(entry.label.get("annotations"))
    answers: dict[str, object] = {
        f"{prefix}{one.get('name')}": NOT_A_CHOICE for one in _objects(annotations.get("objects"))
    }
    for question, answer in _classifications(annotations, prefix):
        answers[question] = SEVERAL if question in answers else answer
    return answers


def _classifications(parent: _Object, prefix: str) -> Iterator[tuple[str, object]]:
    """Each question and its answer. One that an option opens is named by its path, as in `animal > dog > breed`."""
    for classification in _objects(parent.get("classifications")):
        question = f"{prefix}{classification.get('name')}"
        if "text_answer" in classification:
            yield question, _object(classification["text_answer"]).get("content")
        elif "radio_answer" in classification or "checklist_answers" in classification:
            chosen = _objects(classification.get("checklist_answers") or [classification.get("radio_answer")])
            yield question, choice([option.get("name") for option in chosen])
            for option in chosen:
                yield from _classifications(option, f"{question} > {option.get('name')} > ")
        else:
            yield question, NOT_A_CHOICE


def _pooling_notices(entries: list[_Entry], answers: list[dict[str, object]]) -> dict[str, list[str]]:
    projects: dict[str, set[str]] = {}
    for entry, own in zip(entries, answers, strict=True):
        for question in own:
            projects.setdefault(question, set()).add(entry.project)
    return {
        question: [
            f"Took the answers to {shown(question)} in the projects {listed(sorted(names), 5)} together. "
            f"--label {shown(f'{min(names)}:{question}')} reads one project."
        ]
        for question, names in projects.items()
        if len(names) > 1
    }


def _object(value: object) -> _Object:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[_Object]:
    return [one for one in value if isinstance(one, dict)] if isinstance(value, list) else []
