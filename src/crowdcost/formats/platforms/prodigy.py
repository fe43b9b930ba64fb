"""Prodigy's `db-out`: a line per decision."""

import json
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import NOT_A_CHOICE, choices
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable, has_columns, question_columns, varies
from crowdcost.formats.tables.records import text_column
from crowdcost.formats.tables.table import RawTable

NAME = "Prodigy"
_SEEN = ("id", "text", "html", "image", "audio", "video")
_DECISIONS = {"answer", "accept", "options", "config", "flagged"}


def recognises(table: RawTable) -> bool:
    return has_columns(table, "_input_hash", "answer")


def read(sheet: ExportTable, options: Options) -> Export:
    answers: list[dict[str, object]] = []
    unwanted = []
    drawn = sheet.get("_view_id").str.contains("_manual$|^relations$|^text_input$").fill_null(False)
    marked = (sheet.get("spans").fill_null("[]") != "[]") | drawn
    decisions = sheet["answer"].str.to_lowercase()
    for decision, offered, accepted, asked, has_spans in zip(
        decisions, sheet.get("options"), choices(sheet.get("accept")), sheet.get("label"), marked, strict=True
    ):
        has_options = offered not in (None, "[]")
        rejected = has_options and decision == "reject"
        unwanted.append("skipped" if decision == "ignore" else "rejected" if rejected else None)
        if has_options:
            answers.append({"accept": accepted})
        else:  # The line proposes a `label`, and one text can be asked about with several.
            answers.append({asked or "answer": NOT_A_CHOICE if has_spans else decision})

    worker, notices = sheet.get("_annotator_id", "_session_id"), []
    if worker.is_null().all() and not options.worker:
        worker = pl.repeat(str(Path(sheet.table.name).with_suffix("")), len(sheet), eager=True)
        notices.append(f"{sheet.table.name} names no annotator, so its worker is {shown(worker.first())}.")
    questions = question_columns(answers, sheet.table.name)
    return Export(
        platform=NAME,
        sheet=sheet,
        task=sheet["_input_hash"],
        worker=worker,
        questions=questions,
        time=sheet.get("_timestamp"),
        unwanted=text_column(unwanted),
        data=sheet.objects([name for name in sheet.columns if name not in _DECISIONS and not name.startswith("_")]),
        separate_questions=len(questions) > 1,
        notices=notices,
    )


def reconcile(exports: Sequence[Export], known: Sequence[Export], options: Options) -> None:
    if exports and options.task is None:
        _tell_options_apart([*exports, *known])
    if exports and options.worker is None:
        _join_datasets(exports)


def _tell_options_apart(exports: Sequence[Export]) -> None:
    """`_input_hash` leaves out the options, and `_task_hash` changes if they are only shuffled."""
    lines = [
        pl.DataFrame(
            {
                "input": one.task,
                "options": _option_sets(one.sheet),
                "task": one.sheet.get("_task_hash").fill_null(one.task),
            }
        )
        for one in exports
    ]
    offered = pl.concat(lines).drop_nulls("options")
    if varies(offered["input"], offered["options"]):
        ids = offered.group_by("input", "options").agg(first=pl.col("task").min())
        for export, own in zip(exports, lines, strict=True):
            export.task = own.join(ids, ["input", "options"], "left", maintain_order="left")["first"].fill_null(
                export.task
            )
        exports[0].notices.append("One input comes with different options, so tasks are named by _task_hash.")


def _option_sets(sheet: ExportTable) -> pl.Series:
    if "options" not in sheet:
        return sheet.get()
    seen = (
        [{key: one.get(key) for key in _SEEN} if isinstance(one, dict) else one for one in own]
        for own in sheet.json("options", list)
    )
    return text_column(sorted(map(json.dumps, own)) or None for own in seen)


def _join_datasets(exports: Sequence[Export]) -> None:
    """A named session's id is `dataset-person`. An unnamed one's is a time."""
    ids = sorted(pl.concat(one.sheet.get("_annotator_id", "_session_id") for one in exports).drop_nulls().unique())
    named = [one for one in ids if "-" in one and not one.rpartition("-")[2].isdigit()]
    datasets = sorted({one.rpartition("-")[0] + "-" for one in named}, key=len)
    person = {one: one.removeprefix(next(start for start in datasets if one.startswith(start))) for one in named}
    if twice := [one for one in named if list(person.values()).count(person[one]) > 1]:
        for export in exports:
            export.worker = export.worker.replace(person)
        exports[0].notices.append(
            f"Took {listed([one for one in twice if person[one] == person[twice[0]]], 3)} for one person in several "
            "datasets, and likewise the others. --worker _annotator_id keeps them apart."
        )
