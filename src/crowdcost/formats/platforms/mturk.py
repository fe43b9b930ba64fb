"""Mechanical Turk's batch results: a row per assignment."""

from collections.abc import Sequence

import polars as pl

from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.layouts.choices import SEVERAL_TICKED, choice, choices, mark_joined_choices, ticked
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import (
    Export,
    ExportTable,
    has_columns,
    is_true,
    question_columns,
    reasons,
    varies,
)
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.tables.records import as_objects
from crowdcost.formats.tables.table import RawTable

NAME = "Mechanical Turk"
# Tick boxes that exclude each other may all stay empty. Radio buttons seldom do.
_CHOSEN = 0.9


def recognises(table: RawTable) -> bool:
    has_answers = any(column.casefold().startswith("answer.") for column in table.columns)
    return has_columns(table, "HITId", "WorkerId") and (has_answers or has_columns(table, "AssignmentStatus"))


def read(sheet: ExportTable, options: Options) -> Export:
    inputs = sheet.under("Input.")
    return Export(
        platform=NAME,
        sheet=sheet,
        task=sheet.get(f"Input.{TASK_KEY}").fill_null(sheet["HITId"]),
        worker=sheet["WorkerId"],
        questions=_with_radio_group(_questions(sheet), options.label),
        time=sheet.get("SubmitTime"),
        unwanted=reasons(sheet.get("AssignmentStatus"), {"rejected": "rejected"}),
        data=as_objects(inputs, len(sheet)),
        fields=inputs,
    )


def _questions(sheet: ExportTable) -> dict[str, pl.Series]:
    questions: dict[str, pl.Series] = {}
    boxes: dict[str, dict[str, pl.Series]] = {}
    for name, column in sheet.under("Answer.").items():
        question, _, part = name.partition(".")
        cells = tidy(column)
        if name.casefold() == "taskanswers":
            forms = [_in_form(form) for form in sheet.json(column.name, list)]
            questions |= question_columns(forms, sheet.table.name)
        elif part and part.casefold() != "label" and cells.str.to_lowercase().is_in(["true", "false"]).all():
            boxes.setdefault(question, {})[part] = cells
        else:
            # A plain form joins the values of several ticked boxes with a bar.
            questions[question if part.casefold() == "label" else name] = mark_joined_choices(choices(cells), "|")
    return questions | {question: _ticked(options) for question, options in boxes.items()}


def _in_form(form: list[object]) -> dict[str, object]:
    return {question: choice(answer) for part in form if isinstance(part, dict) for question, answer in part.items()}


def _ticked(options: dict[str, pl.Series]) -> pl.Series:
    if len(options) == 1:  # A lone tick box asks yes or no.
        return next(iter(options.values()))
    return ticked({option: is_true(cells) for option, cells in options.items()})


def _with_radio_group(questions: dict[str, pl.Series], wanted: str | None) -> dict[str, pl.Series]:
    """Radio buttons with names of their own come back like lone tick boxes, of which no two are ever ticked."""
    lone = {
        name: cells
        for name, cells in questions.items()
        if cells.count() and cells.str.to_lowercase().is_in(["true", "false"]).all()
    }
    if len(lone) < 2:
        return questions
    name, labels = "/".join(lone), ticked({option: is_true(cells) for option, cells in lone.items()})
    if labels.str.starts_with(SEVERAL_TICKED).any() or labels.count() < _CHOSEN * len(labels):
        return questions
    return {key: cells for key, cells in questions.items() if wanted or key not in lone} | {name: labels}


def reconcile(exports: Sequence[Export], known: Sequence[Export], options: Options) -> None:
    """A task that is put up again gets a new HITId. Its inputs tell which it is: our id among them, or all of them."""
    batches = sorted([*exports, *known], key=lambda export: (-export.task.n_unique(), export.task.min() or ""))
    if options.task is not None or len(batches) < 2:
        return
    hits, renamed = pl.concat(export.task for export in batches), 0
    for place, export in enumerate(batches):
        own = tidy(export.fields.get("task", export.task.clear(len(export.task))))
        task = own.zip_with(own.is_in(hits.implode()).fill_null(False), export.task)
        for earlier in batches[:place] if task.equals(export.task) else ():
            if shared := sorted(earlier.fields.keys() & export.fields.keys()):
                old, new = (
                    as_objects({name: one.fields[name] for name in shared}, len(one.task)) for one in (earlier, export)
                )
                if not varies(old, earlier.task) and not varies(new, export.task):
                    task = new.replace_strict(dict(zip(old, earlier.task, strict=True)), default=task)
        renamed += task.filter(task != export.task).n_unique()
        export.task = task
    if renamed:
        batches[0].notices.append(
            f"Joined {counted(renamed, 'HIT')} to those of another batch with the same input. "
            "--task HITId keeps them apart."
        )
