"""Read a job's tasks. `init`, `job.toml` and `Job` all do so here."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import candidates, could_be, escaped_name, find, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.output.writing import write_table
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.records import RecordsTable, records_table
from crowdcost.formats.tables.table import FrameTable, RawTable, filled_rows
from crowdcost.formats.task_files.inspection import (
    LINES,
    are_codes,
    are_list_of_ids,
    check_header,
    filled,
    is_content_name,
    may_name_content,
    starts_with_name,
)
from crowdcost.formats.task_files.parsing import TEXT, open_tasks
from crowdcost.formats.task_files.vectors import VECTOR, checked_vectors, read_vector_file
from crowdcost.formats.task_lists import TASK_LIST, are_bare_ids, read_tasks, tasks_in, with_data_flattened

_MAY_LACK_HEADER = ("CSV", "TSV", "Excel", LINES)


@dataclass(frozen=True, eq=False)
class JobTasks:
    """`listing` is as from `read_tasks`. Where the rows had no ids, `numbered` has them with their numbers as `task`.

    `id_column` is set where the ids are not in the column that has the surest name for them.
    """

    listing: pl.DataFrame
    numbered: RawTable | None = None
    id_column: str | None = None
    notices: tuple[str, ...] = ()


def read_job_tasks(
    source: Readable,
    options: Options = DEFAULTS,
    *,
    known_ids: Callable[[], Iterable[str]] = tuple,
    may_number: bool = True,
    vectors: Any = None,
) -> JobTasks:
    """Each row is a task. Rows with no ids are numbered from 1, if they `may_number`.

    `known_ids` loads the ids that a ledger or earlier labels have for these tasks. If those are a column that now
    seems to be content, it holds the ids all the same.

    `vectors` is the name of a column, the path of a .npy file or an array. They become the listing's third column.
    """
    column = vectors if isinstance(vectors, str) else None
    tasks = _read(source, replace(options, vectors=column), known_ids, may_number)
    listing = tasks.listing
    if vectors is None or listing.is_empty():
        return tasks
    if column is None:
        given, name = (
            (read_vector_file(vectors), str(vectors)) if isinstance(vectors, Path) else (vectors, "The array in learn")
        )
    elif VECTOR in listing.columns:
        given, name = listing[VECTOR], f"The column {shown(column)}"
    else:
        raise InputError(
            f"learn names a column of vectors, and the tasks have no column {shown(column)}. It can also be "
            '"words", "embeddings", a model such as "openai:text-embedding-3-small", a .npy file, or false.'
        )
    return replace(tasks, listing=listing.with_columns(checked_vectors(given, listing["task"], name).alias(VECTOR)))


def _read(source: Readable, options: Options, known_ids: Callable[[], Iterable[str]], may_number: bool) -> JobTasks:
    if are_bare_ids(source):
        return JobTasks(read_tasks(source))
    table = with_data_flattened(open_tasks(source, options))
    if options.task or not table.columns or named(table.columns, TASK_KEY) or _is_plainly_keyed(table):
        return JobTasks(tasks_in(table, options, whole=True), notices=tuple(table.notices))

    known = set(known_ids())
    try:
        found = _by_content(table, source, options)
        if found.numbered and not may_number:
            raise InputError(
                f"{table.name} needs a column of ids, since labels from elsewhere name their tasks. It has "
                f"{listed(found.numbered.columns[1:], 20)}. Call one task, or name it with --task."
            )
    except InputError:
        if by_names := _with_known_ids(source, options, known, more_than=0):
            return by_names
        raise
    return _with_known_ids(source, options, known, more_than=_count_among(found.listing, known)) or found


def ids_named_in(paths: Iterable[Readable]) -> list[str]:
    """The tasks of those files of labels that are plain tables. Their faults are for their own readers to explain."""
    ids: list[str] = []
    for path in paths:
        with suppress(InputError):
            table = open_table(path, DEFAULTS)
            if column := find(table.columns, "task", None, table.name):
                ids += filled(table.column(column)).unique().to_list()
    return ids


def write_numbered(table: RawTable, folder: Path) -> str:
    """Write `JobTasks.numbered` in a format that keeps its types and nested values. Returns the file's name."""
    if isinstance(table, RecordsTable):
        # Half of a character can be written only as an escape.
        with (folder / "tasks.jsonl").open("w", encoding="utf-8", errors="backslashreplace") as file:
            file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in table.records())
        return "tasks.jsonl"
    name = "tasks.parquet" if table.kind == "Parquet" else "tasks.csv"
    write_table(table.frame(), folder / name)
    return name


def _with_known_ids(source: Readable, options: Options, known: set[str], more_than: int) -> JobTasks | None:
    """The tasks as the names of the columns alone would have them, if that finds more of the `known` ids."""
    if len(known) > more_than:
        with suppress(InputError):
            listing = read_tasks(source, options, whole=True)
            if _count_among(listing, known) > more_than:
                return JobTasks(listing)
    return None


def _count_among(listing: pl.DataFrame, known: set[str]) -> int:
    return len(known.intersection(as_text(listing["task"])))


def _is_plainly_keyed(table: RawTable) -> bool:
    """Whether the names of its columns leave no doubt about the ids."""
    surest = candidates(table.columns, "task")
    if not surest or any(map(may_name_content, surest)):
        return False
    return bool(named(surest, "task")) or named(table.columns, "id") in (None, *surest)


def _by_content(table: RawTable, source: Readable, options: Options) -> JobTasks:
    if len(table.columns) == 1 and table.columns[0] != options.vectors:
        if table.kind == "Excel":
            table = open_table(source, replace(options, header=False), TASK_LIST)
        return _lone_column(table, options)
    if column := _id_column(table):
        listing = tasks_in(table, replace(options, task=column), whole=True)
        is_surest = candidates(table.columns, "task") == [column]
        return JobTasks(listing, id_column=None if is_surest else column, notices=tuple(table.notices))
    if options.header is None and table.kind in _MAY_LACK_HEADER:
        table.notices = [*table.notices, *check_header(table)]
    return _numbered(table, options.vectors)


def _id_column(table: RawTable) -> str | None:
    """The one with the surest name, of those that hold no content. One that repeats gives way to a column `id`."""
    columns = [name for name in table.columns if could_be(name, "task")]
    columns = [name for name in columns if not may_name_content(name) or are_codes(filled(table.column(name)))]
    plain_id = named(columns, "id")
    if plain_id and not _repeats(table, plain_id):
        columns = [name for name in columns if not _repeats(table, name)]
    return find(columns, "task", None, table.name)


def _repeats(table: RawTable, column: str) -> bool:
    return filled(table.column(column)).is_duplicated().any()


def _lone_column(table: RawTable, options: Options) -> JobTasks:
    """It holds either ids or texts."""
    column = table.frame().to_series()
    cells = filled(column)
    if cells.is_empty():
        return JobTasks(read_tasks([]))
    name = column.name if table.has_header else None
    notices = list(table.notices)
    if name is None and (starts_with_name(cells, table) if options.header is None else options.header):
        name, cells = cells[0], cells[1:]
        column = column[int(tidy(column).is_not_null().arg_true()[0]) + 1 :]
        if options.header is None and not is_content_name(name):
            notices.append(f"Took {shown(name)} for the column's name. If it is a task, start again with --no-header.")
    is_bare_list = name is None and options.header is None and are_list_of_ids(cells)
    is_named_as_content = name is not None and is_content_name(name) and not may_name_content(name)
    if is_bare_list or (are_codes(cells) and not is_named_as_content and not cells.is_duplicated().any()):
        if is_bare_list and not are_codes(cells):
            notices.append(
                f"Took each line for a task and its id, from {shown(cells[0])} on. If that one names the column, start "
                "again with --header."
            )
        return JobTasks(read_tasks(column if table.typed else cells), notices=tuple(notices))
    if isinstance(table, RecordsTable):
        return _numbered(table)
    data = column.to_frame(escaped_name(name or TEXT))
    named_table = FrameTable(name=table.name, kind=table.kind, columns=data.columns, typed=table.typed, data=data)
    named_table.notices = notices
    return _numbered(named_table)


def _numbered(table: RawTable, vectors: str | None = None) -> JobTasks:
    """An empty row is no task, but keeps its number, so that the numbers are those of the user's own rows."""
    numbered: RawTable
    if isinstance(table, RecordsTable):
        records = [{"task": number, **record} for number, record in enumerate(table.records(), 1)]
        records = [record for record in records if any(map(_is_filled, list(record.values())[1:]))]
        numbered = records_table(json.dumps(records), table.name)
    else:
        frame = table.frame()
        is_filled = filled_rows(frame)
        frame = frame.insert_column(0, pl.int_range(1, len(frame) + 1, eager=True).alias("task")).filter(is_filled)
        numbered = FrameTable(name=table.name, kind=table.kind, columns=frame.columns, typed=table.typed, data=frame)
    return JobTasks(tasks_in(numbered, Options(vectors=vectors)), numbered, notices=tuple(table.notices))


def _is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None
