"""Tables with a row per task: lists of tasks, and final or known labels."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Labels
from crowdcost.formats.cleaning.assembly import assign_answers, match_answers
from crowdcost.formats.cleaning.matching import code_classes, code_ids, find_ids
from crowdcost.formats.cleaning.rules import as_text, check_lengths, in_type, tidy
from crowdcost.formats.coding import ranked
from crowdcost.formats.columns import candidates, find, name_key, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.long import read_answers
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.reading import known_answers, open_known, platform_of
from crowdcost.formats.tables.derived import with_derived_columns
from crowdcost.formats.tables.frames import is_frame
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.records import RecordsTable, parse_json, records_table, text_column
from crowdcost.formats.tables.table import RawTable, as_text_or_json
from crowdcost.formats.task_data import data_per_task
from crowdcost.formats.task_files.inspection import is_content_name
from crowdcost.formats.task_files.vectors import VECTOR

TASK_LIST = "The list of tasks"  # What messages call one that is no file.


def read_tasks(source: Readable, options: Options = DEFAULTS, *, whole: bool = False) -> pl.DataFrame:
    """Distinct `task` ids with their `data` (the other columns as JSON), from a file, a frame or plain ids.

    Where a task's rows differ, some of its data is left out. With `whole`, that is an error.
    """
    if are_bare_ids(source):
        values = source if isinstance(source, pl.Series) else pl.Series(list(source), strict=False)
        source = values.alias("task").to_frame()
    return tasks_in(with_data_flattened(open_table(source, options, TASK_LIST)), options, whole=whole)


def are_bare_ids(source: Readable) -> bool:
    """Whether it is a list or a single column in memory, rather than a path or a frame."""
    if isinstance(source, str | PathLike) or not isinstance(source, Iterable):
        return False
    return isinstance(source, pl.Series) or getattr(source, "ndim", None) == 1 or not is_frame(source)


def tasks_in(table: RawTable, options: Options, *, whole: bool = False) -> pl.DataFrame:
    """`read_tasks` for a table that is open. A column of `options.vectors` comes third, as it is."""
    if not table.columns:
        return pl.DataFrame(schema={"task": pl.String, "data": pl.String})
    records = table.records() if isinstance(table, RecordsTable) else None
    table = table if named(table.columns, TASK_KEY) else with_derived_columns(table, options.task)
    task = named(table.columns, TASK_KEY) or (options.task and named(table.columns, options.task))
    task = task or find(table.columns, "task", None, table.name)
    if task is None and len(table.columns) > 1:
        raise InputError(
            f"{table.name} needs a column named task. It has {listed(table.columns, 20)}. Rename its column of ids, "
            f"or name it, as in --task {shown(table.columns[0])}. Any workers' labels must then use that name too."
        )
    frame = table.frame()
    if task is None and table.kind in ("CSV", "Excel"):  # A bare list, whose first id was taken for a header.
        frame = pl.concat([pl.DataFrame({table.columns[0]: table.columns}), frame])
    task = task or table.columns[0]
    if not table.typed:  # A file's ids are text.
        frame = pl.DataFrame(
            [as_text_or_json(own) if own.name == task or not _fits_json(own) else own for own in frame]
        )
    ids = tidy(frame[task])
    check_lengths(ids, "task")
    if ids.dtype == pl.String and len(fences := np.flatnonzero(ids.str.starts_with("```").fill_null(False))):
        raise InputError(f"{table.place(fences)}: a Markdown fence is no task. Delete it, with any remarks around it.")
    others = {column.name: column for column in frame if column.name != task}
    vectors = others.pop(options.vectors, None) if options.vectors else None
    # A separator at the end of each line makes a column with no name and no cells.
    others = {name: cells for name, cells in others.items() if cells.count() or name != f"column {frame.width}"}
    has_data = np.any([column.is_not_null().to_numpy() for column in others.values()], axis=0)
    if len(nameless := np.flatnonzero(ids.is_null().to_numpy() & has_data)):
        raise InputError(f"{table.place(nameless)}: no task id.")
    if whole and ids.drop_nulls().is_duplicated().any():
        _check_repeats(table, ids, task)
    # To a job's sources, `task` is the id, which would take the place of another column of that name.
    renamed = {"task": _unused("task_data", table.columns)} if whole else {}
    is_first, apart = ids.is_first_distinct() & ids.is_not_null(), (task, options.vectors)
    if records is not None:
        objects = text_column({renamed.get(key, key): own[key] for key in own if key not in apart} for own in records)
        data = objects.filter(is_first)
    else:
        data = _data_of(ids, {renamed.get(name, name): cells for name, cells in others.items()})
    listing = pl.DataFrame({"task": in_type(ids.filter(is_first), frame[task].dtype), "data": data})
    return listing if vectors is None else listing.with_columns(vectors.filter(is_first).alias(VECTOR))


def _unused(name: str, columns: Sequence[str]) -> str:
    while name in columns:
        name += "_"
    return name


def _fits_json(column: pl.Series) -> bool:
    return (
        column.dtype.is_integer() or column.dtype.is_float() or column.dtype.is_nested() or column.dtype == pl.Boolean
    )


def _data_of(ids: pl.Series, columns: dict[str, pl.Series]) -> pl.Series:
    """Lists and objects stay so. Python spells those that polars cannot: pandas's, and any with bytes in them."""
    nested = [name for name, column in columns.items() if _needs_python(column.dtype)]
    spelled = {
        name: pl.Series([_as_json(cell) for cell in columns[name].to_list()], dtype=pl.String) for name in nested
    }
    data = data_per_task(ids, columns | spelled)["data"]
    if not nested:
        return data
    records = map(json.loads, data)
    return text_column(
        {key: parse_json(cell) if key in nested else cell for key, cell in record.items()} for record in records
    )


def _needs_python(dtype: pl.DataType) -> bool:
    return dtype == pl.Object or (dtype.is_nested() and "Binary" in repr(dtype))


def _as_json(cell: object) -> str:
    return json.dumps(cell, skipkeys=True, default=lambda own: own.tolist() if hasattr(own, "tolist") else str(own))


def _check_repeats(table: RawTable, ids: pl.Series, column: str) -> None:
    is_another = table.texts().with_columns(ids.alias(column)).select(pl.struct(pl.all()).is_first_distinct())
    if len(conflicting := ids.filter(is_another.to_series() & ~ids.is_first_distinct()).drop_nulls()):
        rows = np.flatnonzero((ids == conflicting[0]).fill_null(False).to_numpy())
        raise InputError(
            f"{table.place(rows)}: different rows have the id {shown(conflicting[0])}. Give each task its own, or name "
            "the column of ids with --task. It also takes several that tell the rows apart, such as question,model."
        )


def with_data_flattened(table: RawTable) -> RawTable:
    """Label Studio keeps a task's fields under `data`."""
    if not isinstance(table, RecordsTable) or "data" not in table.columns:
        return table
    return records_table(json.dumps([_fields_of(record) for record in table.records()]), table.name)


def _fields_of(record: dict[str, Any]) -> dict[str, Any]:
    fields = record.get("data")
    has_own_text = any(isinstance(value, str) and is_content_name(key) for key, value in record.items())
    if not isinstance(fields, dict) or has_own_text or "task" in record:
        return record
    return {**fields, "id": record["id"]} if "id" in record else fields


def with_tasks(labels: Labels, tasks: pl.DataFrame) -> Labels:
    """The same labels, and also the tasks from `read_tasks` that have none yet. Codes change, as ids stay sorted."""
    labels = replace(labels, _questions={name: with_tasks(own, tasks) for name, own in labels.questions.items()})
    old = labels._ids.tasks
    new = tasks["task"].filter(find_ids(tasks["task"], old) == UNKNOWN)
    ids = tidy(old)
    if len(new):
        text = as_text(tidy(new))
        fitted = text.cast(ids.dtype, strict=False) if ids.dtype.is_numeric() else text
        fits = fitted.dtype == ids.dtype and as_text(fitted).equals(text)
        ids = pl.concat([ids, fitted] if fits else [as_text(ids), text])
    places, ids = ranked(ids)
    place, votes = places[: len(old)], labels._votes

    def spread(values: np.ndarray, fill: int) -> np.ndarray:
        spread = np.full(len(ids), fill, values.dtype)
        spread[place] = values
        return spread

    order = np.argsort(place[votes.task], kind="stable")
    votes = votes.take_rows(order, np.concatenate(([0], np.cumsum(spread(votes.overlap, 0)))))
    votes = replace(votes, gold=spread(votes.gold, UNKNOWN), expert=spread(votes.expert, UNKNOWN))
    return replace(
        labels,
        _votes=votes,
        _ids=replace(labels._ids, tasks=in_type(ids, old.dtype).alias("task")),
        _origin=replace(labels._origin, data=(*labels._origin.data, partial(pl.DataFrame, tasks))),
    )


@dataclass(frozen=True, eq=False)
class FinalAndKnownLabels:
    """Sorted `tasks` and `classes`, with each task's own `label` and its `known` one as codes, or `UNKNOWN`."""

    tasks: pl.Series
    classes: pl.Series
    label: Codes
    known: Codes
    notices: tuple[str, ...]


def read_answered(source: Readable, *known: Readable, options: Options = DEFAULTS) -> FinalAndKnownLabels:
    """A table of final labels, and any tables of experts' answers for some of its tasks."""
    table = open_table(source, options)
    final = replace(read_answers(table, "expert", options, prefer="label"), kind="final")
    notices = list(table.notices)
    _, tasks = code_ids([final.task], "task")
    if not len(tasks):
        raise InputError(f"{table.name} has no tasks.")
    tables = [final]
    for sheet in known:
        tables += known_answers(open_known(sheet, "expert", options), "expert", options, notices)
    matched = [match_answers(answers, tasks, notices) for answers in tables]
    columns = [label for _, label in matched]
    labels, classes, merges = code_classes(columns[:1], columns[1:], options)
    pins = np.full((2, len(tasks)), UNKNOWN, np.int32)
    for answers, (task, _), label in zip(tables, matched, labels, strict=True):
        assign_answers(pins[int(answers is not final)], task, label, answers, tasks, classes)
    return FinalAndKnownLabels(tasks, classes, pins[0], pins[1], (*notices, *merges))


def has_workers(source: Readable, options: Options = DEFAULTS, group: str | None = None) -> bool:
    """Whether a source holds workers' labels, rather than one final label per task. `group` names a column of tasks."""
    table = open_table(source, options)
    if not options.worker and (_is_a_jobs_labels(table) or _only_groups_tasks(table, group, options)):
        return False
    is_final = any(candidates(table.columns, role) for role in ("label", "expert", "gold")) or len(table.columns) == 2
    is_final = is_final or options.questions is not None
    return bool(options.worker or platform_of(table) or candidates(table.columns, "worker")) or not is_final


def guessed_worker(source: Readable, options: Options) -> str | None:
    """The column that a plain table's workers are taken from, if its name alone does not say so."""
    table = open_table(source, options)
    found = [] if options.worker or platform_of(table) else candidates(table.columns, "worker")
    return found[0] if len(found) == 1 and not name_key(found[0]).startswith("worker") else None


def _only_groups_tasks(table: RawTable, group: str | None, options: Options) -> bool:
    """A column such as `model` may say whose output each task is, and not who judged it."""
    if group is None or candidates(table.columns, "worker") != [named(table.columns, group)]:
        return False
    task = read_answers(table, "expert", options, prefer="label").task
    return len(task.values) == len(task.codes)


def _is_a_jobs_labels(table: RawTable) -> bool:
    """After those columns come the tasks' own, which may have any names."""
    return (
        list(table.columns[:4]) == ["task", "label", "confidence", "source"] and table.column("task").is_unique().all()
    )
