"""A source's answers from any file that `read` understands."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.connectors.connector import Delivery, RawRows, Setup
from crowdcost.connectors.reading_keys import advising_keys, in_keys
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.questions import merged_notices
from crowdcost.formats.cleaning.assembly import assemble
from crowdcost.formats.cleaning.rules import as_text, cells_of, class_key, tidy
from crowdcost.formats.cleaning.spellings import merge_labels
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import candidates, named
from crowdcost.formats.faults import Faults, listed, shown
from crowdcost.formats.layouts.confidence import confidence_column, read_confidence
from crowdcost.formats.layouts.long import read_answers
from crowdcost.formats.options import Options
from crowdcost.formats.output.sheets import ROW_KEY, SOURCE_KEY, data_columns
from crowdcost.formats.platforms import PLATFORMS
from crowdcost.formats.platforms.export import Export, ExportTable
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.platforms.questions import export_rows
from crowdcost.formats.question_names import as_questions
from crowdcost.formats.question_tables import by_question
from crowdcost.formats.reading import platform_of, read_labels
from crowdcost.formats.reading_several import for_question
from crowdcost.formats.rows import Place
from crowdcost.formats.tables.derived import with_blanks_as
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.table import RawTable

_MOST_EXPERT_OVERLAP = 1.5
_NOBODY = "(no worker)"
_NOTHING = pl.DataFrame(schema=dict.fromkeys(("task", "worker", "label"), pl.String))


def read_export(path: Path | RawTable, setup: Setup) -> Delivery:
    """An empty label is one that has not been given yet. A judge's or the experts' file needs no workers."""
    source, place = setup.source, f"under [sources.{setup.source.name}]"
    with advising_keys(place):
        found = answers_in(path, setup)
    if source.expert and not found.is_marked and _overlap(found.answers) > _MOST_EXPERT_OVERLAP:
        raise InputError(
            f"{path.name} has several labels for most tasks, as a crowd's file would, but {source.name!r} is the "
            f"expert, with one answer for each. If it is theirs, say so in a column named {SOURCE_KEY}."
        )
    return replace(found, notices=tuple(in_keys(text, place) for text in found.notices))


def answers_in(path: Path | RawTable, setup: Setup) -> Delivery:
    """Its advice names flags."""
    table = open_table(path, setup.reading)
    if not table.columns:
        raise InputError(f"{table.name} is empty. If it is still being copied, wait; if not, delete it.")
    if isinstance(path, Path):
        _check_ending(path, table, setup)
    return replace((_several if setup.asked.has_columns else _one)(path, table, setup), name=path.name)


def _overlap(answers: pl.DataFrame) -> float:
    """Workers per task."""
    return answers.n_unique(["task", "worker"]) / max(answers["task"].n_unique(), 1)


def _one(source: Path | RawTable, table: RawTable, setup: Setup) -> Delivery:
    """`source` is what to open again, if the table has another layout than it was opened for."""
    asked, name = setup.asked, setup.source.name
    classes = tuple(asked.names if asked.are_tags else setup.classes)
    setup = replace(setup, reading=replace(setup.reading, classes=classes, tags=asked.are_tags, keeps_strays=True))
    if (platform := setup.reading.format or platform_of(table)) in PLATFORMS:
        export, options = _export(platform, ExportTable(table), setup)
        is_marked = _is_marked(export.fields.get(SOURCE_KEY, export.sheet.get(SOURCE_KEY)), name)
        found = _from_export(export, _with_blanks_open(options) if setup.source.expert else options)
        return replace(found, is_marked=is_marked, raw_rows=partial(_raw_rows_of_export, export))
    column = named(table.columns, SOURCE_KEY)
    is_marked = column is not None and _is_marked(table.column(column), name)
    key = named(table.columns, ROW_KEY) or setup.reading.task or named(table.columns, TASK_KEY)
    found = _from_table(source, table, replace(setup, reading=replace(setup.reading, task=key)))
    return replace(found, is_marked=is_marked, raw_rows=partial(_raw_rows_of_table, table, key))


def _several(_: Path | RawTable, table: RawTable, setup: Setup) -> Delivery:
    """A worker's answers to a task become one label, with the least of their confidences."""
    asked, options = setup.asked, setup.reading
    tables = by_question(table, replace(options, questions=options.questions or as_questions(asked.names)), asked.names)
    if missing := [name for name in asked.names if name not in tables]:
        raise InputError(f"{table.name} has no answers to {listed(missing)}. Each label must answer every question.")
    found = {
        name: _one(own, own, replace(setup, asked=asked.only(name), reading=for_question(options, name)))
        for name, own in tables.items()
        if name in asked.names
    }
    parts = [own.answers.with_columns(question=pl.lit(name)) for name, own in found.items()]
    given = {name: pl.col("label").filter(pl.col("question") == name) for name in asked.names}
    # Two rows that differ on a question give it no one answer.
    each = (pl.when(own.n_unique() == 1).then(own.first()).alias(name) for name, own in given.items())
    wide = pl.concat(parts, how="diagonal_relaxed").group_by("task", "worker", maintain_order=True)
    answers = wide.agg(*each, pl.col("^confidence$").min())
    return Delivery(
        answers.drop(asked.names).with_columns(asked.texts(answers).fill_null("{}")),
        table.name,
        is_marked=any(own.is_marked for own in found.values()),
        notices=merged_notices({name: own.notices for name, own in found.items()}),
        faults=tuple(dict.fromkeys(fault for own in found.values() for fault in own.faults)),
        raw_rows=found[asked.names[0]].raw_rows,
    )


def _raw_rows_of_table(table: RawTable, key: str | None) -> RawRows | None:
    """None if the tasks' ids are in no one column."""
    columns = [named(table.columns, key)] if key else candidates(table.columns, "task")
    if len(columns) != 1 or not columns[0]:
        return None
    cells = table.texts().to_dict()
    return RawRows(tidy(cells[columns[0]]), cells, _briefly(table))


def _raw_rows_of_export(export: Export) -> RawRows:
    """A platform's own columns may have any names, so only those that it showed to its workers are repeated."""
    rows = pl.DataFrame({"task": np.arange(len(export.task))})
    seen = [] if export.data is None else data_columns(rows["task"], rows.with_columns(data=export.data))
    cells = {column.name: column for column in seen} | {
        f"answer to {name}": own for name, own in export.questions.items()
    }
    lines, place = export.sheet.rows if export.rows is None else export.rows, _briefly(export.sheet.table)
    return RawRows(as_text(tidy(export.task)), cells, lambda chosen: place(lines[chosen]))


def _briefly(table: RawTable) -> Place:
    """With the file's name, and not its whole path."""
    return lambda rows: table.place(rows).replace(table.name, Path(table.name).name, 1)


def _export(platform: str, sheet: ExportTable, setup: Setup) -> tuple[Export, Options]:
    """A platform numbers its tasks itself, and those numbers might pass for the job's ids."""
    options = replace(setup.reading, task=setup.reading.task or TASK_KEY)
    export = PLATFORMS[platform].read(sheet, options)
    if options.label is None and (question := _question(export, setup)):
        options = replace(options, label=question)
        export = PLATFORMS[platform].read(sheet, options)
    for key in (TASK_KEY, SOURCE_KEY, ROW_KEY):
        is_elsewhere = key in export.fields or key in sheet
        if (
            not is_elsewhere
            and export.data is not None
            and (cells := export.data.str.json_path_match(f"$.{key}")).count()
        ):
            export.fields[key] = cells
    fields = list(export.fields if export.rows is not None else export.fields | sheet.columns)
    if named(fields, ROW_KEY):
        # Tasks that were uploaded without their keys go by their ids.
        ids = export.field_named(options.task, "task") if options.task and named(fields, options.task) else None
        keys = tidy(export.field_named(ROW_KEY, "task"))
        export.fields[ROW_KEY], options = keys if ids is None else keys.fill_null(ids), replace(options, task=ROW_KEY)
    elif len(export.task) and not setup.reading.task and not named(list(export.fields | sheet.columns), TASK_KEY):
        raise InputError(
            f"{sheet.table.name} has no field {TASK_KEY}, by which answers find their tasks. Upload every column of "
            "the order sheet, or name the field that holds the job's ids with --task."
        )
    export.is_gold = None  # An answer that someone marked as ground truth was still given, and paid for.
    return export, options


def _question(export: Export, setup: Setup) -> str | None:
    """The one that is answered with the job's classes. A flat export mixes it with the order sheet's own columns."""
    is_flat = export.rows is None
    own = {name: cells for name, cells in export.questions.items() if not (is_flat and name in setup.sheet_columns)}
    others = {name: cells for name, cells in export.fields.items() if is_flat and name not in setup.sheet_columns}
    for columns in (own, others):
        if fitting := [name for name, cells in columns.items() if setup.holds_classes(cells)]:
            return fitting[0] if len(fitting) == 1 else None
    return next(iter(own)) if len(own) == 1 else None


def _from_export(export: Export, options: Options) -> Delivery:
    if not len(export.task) or (export.is_idle is not None and export.is_idle.all()):
        return Delivery(_NOTHING, "")
    return _answers(assemble(export_rows(export, options), [], [], options, Faults()))


def _from_table(source: Path | RawTable, table: RawTable, setup: Setup) -> Delivery:
    options = setup.reading
    added = [column for column in table.columns if column not in setup.sheet_columns]
    if options.worker or options.format or options.header is False or candidates(added, "worker"):
        options = options if setup.source.is_pool else _with_blanks_open(options)  # It may be a half-filled sheet.
        options = replace(options, purpose="expert") if setup.source.expert else options
        if options.format or options.header is False:
            return _answers(read_labels([source], [], options))
        return _with_workers(table, options, added)
    if setup.source.is_pool:
        raise InputError(
            f"{table.name} does not say who gave each label, and {setup.source.name!r} is a pool of workers. It has "
            f"{listed(table.columns, 20)}. Add a column named worker, or name the right one with --worker."
        )
    found = _one_each(table, options, added)
    if found.answers.is_empty() and (others := [name for name in added if setup.holds_classes(table.column(name))]):
        raise InputError(
            f"{table.name} has no labels where they belong, but its column {shown(others[0])} holds classes. Move "
            "them, or name that column with --label."
        )
    return found


def _with_workers(table: RawTable, options: Options, added: list[str]) -> Delivery:
    """A row that names no worker is passed on with none. Only a pool's is at fault."""
    columns = [named(table.columns, options.worker)] if options.worker else candidates(added, "worker")
    if len(columns) == 1 and columns[0] and tidy(table.column(columns[0])).has_nulls():
        table = with_blanks_as(table, columns[0], _NOBODY)
    found = _answers(read_labels([table], [], options))
    return replace(found, answers=found.answers.with_columns(as_text(found.answers["worker"]).replace(_NOBODY, None)))


def _with_blanks_open(options: Options) -> Options:
    """A blank is then no answer, rather than no tags."""
    return replace(options, missing=(*options.missing, "")) if options.tags else options


def _one_each(table: RawTable, options: Options, added: list[str]) -> Delivery:
    """A table with one answer per task and no workers, such as a filled sheet."""
    found = read_answers(table, "expert", options, prefer="label")
    answers = pl.DataFrame(
        {"task": cells_of(found.task), "worker": None, "label": cells_of(found.label)}, _NOTHING.schema
    )
    notices = list(table.notices)
    if scores := confidence_column(added, notices):
        one_worker = Coded(np.zeros(len(answers), np.int32), pl.Series([""]))
        numbers = read_confidence(table.coded([], numeric=scores)[scores], one_worker, table.place, notices)
        answers = answers if numbers is None else answers.with_columns(confidence=pl.Series(numbers, nan_to_null=True))
    names, merges = merge_labels(dict(answers["label"].drop_nulls().value_counts().rows()), options)
    answers = answers.with_columns(answers["label"].replace_strict(names, default=None, return_dtype=pl.String))
    given = answers.with_columns(row=pl.int_range(pl.len())).drop_nulls("label")
    nameless = given.filter(pl.col("task").is_null())["row"].to_numpy()
    faults = (
        (f"{_briefly(table)(nameless)}: the column {shown(options.task or 'task')} is empty.",) if len(nameless) else ()
    )
    return Delivery(given.drop("row").drop_nulls("task"), "", notices=(*notices, *merges), faults=faults)


def answer_table(labels: Labels) -> pl.DataFrame:
    return labels.table if labels.confidence is None else labels.table.with_columns(labels.confidence)


def _answers(labels: Labels) -> Delivery:
    return Delivery(answer_table(labels), "", notices=labels.notices)


def _is_marked(sources: pl.Series, name: str) -> bool:
    """Whether the file says that it answers an order from this source. One that names another is refused."""
    found = as_text(tidy(sources)).drop_nulls().unique().sort()
    if others := [other for other in found if class_key(other) not in (class_key(name), SOURCE_KEY)]:
        raise InputError(
            f"Its column {SOURCE_KEY} says that it was ordered from {listed(others)}, not from {name!r}. "
            "Move it to the inbox of the source that gave these answers, and make that column agree."
        )
    return bool(len(found))


def _check_ending(path: Path, table: RawTable, setup: Setup) -> None:
    """A copy that breaks off inside its last cell can turn the class 10 into 1, or the task 25 into 2."""
    if table.kind not in ("CSV", "TSV"):
        return
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        if file.read().rstrip(b"\0").endswith((b"\n", b"\r", b'"')):
            return
    cells = table.texts()
    last = next((column for column in reversed(cells.get_columns()) if len(column) and column[-1]), None)
    if last is None:
        return
    if last.name in (TASK_KEY, setup.reading.task) or candidates([last.name], "task"):
        whole = as_text(setup.tasks["task"])
    elif last.name == setup.reading.worker or candidates([last.name], "worker"):
        whole = last
    else:
        whole = pl.Series(setup.classes if setup.holds_classes(last) else [], dtype=pl.String)
    if len(longer := whole.filter(whole.str.starts_with(last[-1]) & (whole != last[-1]))):
        raise InputError(
            f"{table.name} may be cut short: it ends in {shown(last[-1])}, which may be the start of "
            f"{shown(longer[0])}. Copy it again, or if it is whole, add a line break at its end."
        )
