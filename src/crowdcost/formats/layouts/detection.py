"""A table that is no platform's export and is not called wide: which layout it has, and who its workers are."""

import re
from dataclasses import replace

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.columns import candidates, could_be, is_pattern, name_key, named
from crowdcost.formats.faults import shown
from crowdcost.formats.layouts.choices import choices
from crowdcost.formats.layouts.long import label_roles, read_long
from crowdcost.formats.layouts.nested import unnested
from crowdcost.formats.layouts.wide import read_wide
from crowdcost.formats.layouts.wide_checks import NotWideError
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, ExportTable
from crowdcost.formats.rows import KINDS, LabelRows
from crowdcost.formats.tables.derived import FILE, with_derived_columns
from crowdcost.formats.tables.table import FrameTable, RawTable

_SAMPLE_ROWS = np.arange(1_000)
_MOSTLY_DISTINCT = 0.7  # Values per cell. It leaves room for a form that some sent twice.
_FILE_ADVICE = f" If the file is one worker's, name all workers' files together, or pass --worker {FILE}."


def read_plain(table: RawTable, options: Options, file: str, *, is_alone: bool) -> LabelRows | Export:
    """`file` is the worker's name, if the table turns out to be one worker's."""
    try:
        return _read_flat(table, options, file, is_alone)
    except InputError:
        # Only now, since a look inside the cells would slow the reading of every table.
        if (nested := unnested(table, options)) is None:
            raise
    rows = _read_flat(nested.table, nested.options, file, is_alone)
    if isinstance(rows, Export):
        return rows
    rows.left_out.update(nested.left_out)
    # A record whose list is empty has no row, and is a task all the same.
    outer = with_derived_columns(table, nested.options.task)
    found = [named(outer.columns, nested.options.task)] if nested.options.task else candidates(outer.columns, "task")
    task = found[0] if len(found) == 1 else None
    if task is None or task not in nested.table.columns or task == nested.options.worker:
        return replace(rows, other_tasks=None)
    return replace(rows, other_tasks=as_text(outer.column(task)))


def _read_flat(table: RawTable, options: Options, file: str, is_alone: bool) -> LabelRows | Export:
    is_several = options.label is not None and is_pattern(options.label) and options.label not in table.columns
    if is_several and (worker := _respondent_column(table, options)):
        return read_wide(table, replace(options, worker=worker))

    taken = [named(table.columns, part) for name in (options.task, options.label) if name for part in name.split(",")]
    has_worker = options.worker or candidates([name for name in table.columns if name not in taken], "worker")
    has_label = options.label or candidates(table.columns, "label")
    may_be_wide = not has_label or (not has_worker and (is_several or not options.label))
    advice = _wide_advice(table, replace(options, worker=None)) if may_be_wide else ""
    if has_label and not has_worker and not table.typed:
        # Known answers that were named among the labels must not become a worker.
        is_named_as_known = any(could_be(word, kind) for word in re.split(r"[\W_]", file) for kind in KINDS)
        if is_alone or advice or is_named_as_known:
            advice += _FILE_ADVICE
        else:
            options = replace(options, worker=FILE)
            table.notices = [*table.notices, f"{table.name} names no worker, so its worker is {shown(file)}."]

    names = [getattr(options, role) for role in ("task", "worker", "time", *KINDS)]
    table = with_derived_columns(table, *names, None if is_several else options.label, file=file)
    return _several_questions(table, options, advice) if is_several else read_long(table, options, advice)


def _respondent_column(table: RawTable, options: Options) -> str | None:
    """The column of workers, if the table is a form's export. Its `id` then numbers the people who filled it in."""
    workers = [named(table.columns, options.worker)] if options.worker else candidates(table.columns, "worker")
    if options.task or len(workers) != 1 or workers[0] is None:
        return None
    worker = workers[0]
    tasks = candidates([name for name in table.columns if name != worker], "task")
    head = table.texts_at(_SAMPLE_ROWS, [worker, *tasks])
    if not all(name_key(task) == "id" and len(head) > 1 and head[task].is_unique().all() for task in tasks):
        return None
    return worker if head[worker].n_unique() > _MOSTLY_DISTINCT * len(head) else None


def _wide_advice(table: RawTable, options: Options) -> str:
    """Advice that rests on what the wide reader makes of the first rows."""
    head = table.texts_at(_SAMPLE_ROWS, table.columns)
    try:
        rows = read_wide(FrameTable(name="The table", kind=table.kind, columns=head.columns, data=head), options)
    except NotWideError as fault:
        return f" {fault}"
    except InputError:
        return ""
    workers = [name for name in rows.worker.values if not could_be(name, "label") and not could_be(name, "confidence")]
    has_objects = any(head[name].str.starts_with("{").all() for name in workers if name in head.columns)
    is_free_text = len(np.unique(rows.label.codes)) > max(2, _MOSTLY_DISTINCT * len(rows.label.codes))
    if len(workers) < 2 or has_objects or is_free_text:
        return ""
    return f" If {shown(workers[0])} and {shown(workers[1])} are workers, with a row per task, pass --wide."


def _several_questions(table: RawTable, options: Options, advice: str) -> Export:
    """A long table with a column per question."""
    roles, sheet = label_roles(table, options, ("task", "worker"), advice), ExportTable(table)
    has_confidence = candidates(table.columns, "confidence")
    return Export(
        platform=table.kind,
        sheet=sheet,
        task=sheet.columns[roles["task"]],
        worker=sheet.columns[roles["worker"]],
        questions={name: choices(cells) for name, cells in sheet.columns.items() if name not in roles.values()},
        time=sheet.columns.get(roles.get("time", "")),
        notices=["The confidence was not read: a row has several labels."] if has_confidence else [],
    )
