"""Label Studio exports from separate installs or projects, whose ids mean nothing to each other."""

from collections.abc import Sequence

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.columns import candidates
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export, varies
from crowdcost.formats.platforms.label_studio import EMAIL, TASK_KEY
from crowdcost.formats.tables.derived import file_names

_NOT_DATA = {"id", "annotator", "completed_by", EMAIL, TASK_KEY}


def reconcile(exports: Sequence[Export], known: Sequence[Export], options: Options) -> None:
    """Rename tasks and workers where the files' own ids would join the wrong ones. `known` hold experts' answers.

    Later rounds carry our task ids and have no say, so adding one never renames the tasks of the first.
    """
    _match_formats([*exports, *known], options)
    first_round = [export for export in exports if TASK_KEY not in export.fields]
    numbered = [*first_round, *(export for export in known if TASK_KEY not in export.fields)]
    if options.task is None and len(numbered) > 1:
        _name_tasks_by_content(numbered)
    if options.worker is None and len(exports) > 1:
        _name_workers_by_file(exports, first_round or exports)


def _match_formats(exports: Sequence[Export], options: Options) -> None:
    """In a flat export, a data field `id` overwrites the task's, and an annotator may be an e-mail address."""
    flat, nested = ([export for export in exports if (export.rows is None) == is_flat] for is_flat in (True, False))
    for export in nested if flat else ():
        if TASK_KEY not in export.fields and not export.fields["id"].has_nulls():
            export.task = export.fields["id"]
    # An annotation that is in both files has the same time in both, down to the microsecond.
    gold = [stamp for export in nested for stamp, _ in _stamped(export, export.is_gold)] if flat else []
    for export in flat if gold else ():
        export.is_gold = export.sheet.get("updated_at").is_in(gold).fill_null(False)
    emails = {worker for export in flat for worker in _workers(export) if "@" in worker}
    if not emails or not nested or options.worker:
        return
    by_time = {stamp: worker for export in flat for stamp, worker in _stamped(export)}
    known = {worker: by_time[stamp] for export in nested for stamp, worker in _stamped(export) if stamp in by_time}
    for export in nested:
        export.worker = export.fields[EMAIL].fill_null(export.worker.replace(known) if known else export.worker)
    if numbers := sorted(worker for export in nested for worker in _workers(export) if "@" not in worker):
        flat[0].notices.append(
            f"Some files name annotators by e-mail, and others by number ({listed(numbers, 3)}), so one person may "
            "count as two workers. Export all in one format."
        )


def _stamped(export: Export, among: pl.Series | None = None) -> list[tuple[str, str]]:
    rows = pl.DataFrame({"time": export.time, "worker": export.worker}).filter(
        pl.col("time").is_unique(), True if among is None else among
    )
    return [(stamp, worker) for stamp, worker in rows.drop_nulls().rows() if "." in stamp]


def _name_tasks_by_content(exports: Sequence[Export]) -> None:
    shared = sorted(set.intersection(*(set(export.fields) for export in exports)) - _NOT_DATA)
    if not shared:
        return
    keys = [name for name in shared if all(_one_to_one(export.task, export.fields[name]) for export in exports)]
    keys.sort(key=lambda name: (not candidates([name], "task"), exports[0].fields[name].str.len_bytes().max() or 0))
    tasks = pl.concat(export.task for export in exports)
    if not keys:
        content = pl.DataFrame({name: pl.concat(export.fields[name] for export in exports) for name in shared})
        if varies(tasks, content.hash_rows()):
            raise InputError(
                "These Label Studio files give the same id to different tasks. "
                "Name the data field that tells tasks apart with --task."
            )
    elif not _one_to_one(tasks, pl.concat(export.fields[keys[0]] for export in exports)):
        for export in exports:
            export.task = export.fields[keys[0]]
        exports[0].notices.append(
            f"The files number their tasks differently, so tasks are matched by {shown(keys[0])}. --task chooses."
        )


def _one_to_one(tasks: pl.Series, cells: pl.Series) -> bool:
    cells = tidy(cells)
    return not (cells.has_nulls() or varies(tasks, cells) or varies(cells, tasks))


def _name_workers_by_file(exports: Sequence[Export], deciding: Sequence[Export]) -> None:
    workers = set().union(*map(_workers, deciding))
    alone = [export for export in exports if _workers(export) == workers]
    if len(workers) != 1 or len(alone) < 2 or "@" in (worker := workers.pop()):
        return
    names = file_names([export.sheet.table.name for export in alone])
    # Two exports of one project share annotations, down to the microsecond.
    owner: dict[str, str] = {}
    for index, export in enumerate(alone):
        stamps = [] if export.time is None else [stamp for stamp in export.time.drop_nulls() if "." in stamp]
        names[index] = next((owner[stamp] for stamp in stamps if stamp in owner), names[index])
        owner |= dict.fromkeys(stamps, names[index])
    if len(set(names)) > 1:
        for export, name in zip(alone, names, strict=True):
            export.worker = pl.repeat(name, len(export.worker), eager=True)
        alone[0].notices.append(
            f"Each file has only annotator {shown(worker)}, as separate installs do, so each file is a worker. "
            "If they are one person, pass --worker annotator."
        )


def _workers(export: Export) -> set[str]:
    busy = export.worker if export.is_idle is None else export.worker.filter(~export.is_idle)
    return set(tidy(busy).drop_nulls().unique())
