"""Wide tables: a row per task and a column per worker, perhaps with no header and no ids."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.formats.cleaning.rules import LIKE_MISSING, as_text, class_key, is_empty, tidy
from crowdcost.formats.cleaning.spellings import likely_key
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import REPEAT_MARK, candidates, could_be, distinct_names, find, matching, name_key, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.long import answer_roles, label_roles, single_choices
from crowdcost.formats.layouts.wide_checks import (
    MOST_COUNTS,
    PERSON,
    SAMPLE_ROWS,
    check_counts,
    check_not_long,
    check_orientation,
)
from crowdcost.formats.options import Options
from crowdcost.formats.replies.non_answers import non_answers
from crowdcost.formats.replies.reading import named_class
from crowdcost.formats.rows import KnownAnswers, LabelRows, RowNumbers
from crowdcost.formats.tables.derived import derived_column
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.task_data import data_per_task

_DATA_NAMES = {"text", "sentence", "prompt", "url", "image", "file", "comments", "comment", "notes", "note", "remarks"}
_SUMMARY = re.compile(
    r"(label)?(majority|consensus|final|adjudicated|aggregated?|agreement|mean|average|total|sum)(votes?)?(label|answer|class)?"
    r"|count|(n|num)(votes|labels|raters|annotators)|(all|dis)?agree|unanimous|target|expected|ytrue"
)
# As in `ann_reason`, beside `ann` or `ann_label`.
_REMARK = re.compile(r"conf(idence)?|reason(ing)?|explanation|rationale|comments?|notes?")
# So many cells show that a column holds something other than labels. A form has few rows, and many other columns.
_ENOUGH_CELLS, _ENOUGH_CELLS_IN_FORM = 8, 2
_FEW_CELLS = 5  # A column with fewer may share no class with the rest by chance.
_OWN_CLASSES = 3  # That one worker may have and no other uses.
_SERIES = 3  # So many names such as `rater1` and `rater2` are plainly one for each worker.
_REPLIES_READ = 50  # Of each column, to see whether they give classes.
_VALUES_READ = 1_000  # Of each column, to find refusals and failures.


@dataclass(frozen=True, eq=False)
class _Body:
    """A table below its header and without its empty rows. `rows` has their numbers in the table."""

    columns: dict[str, Coded]
    rows: RowNumbers
    has_names: bool
    left_out: Counter[str]


def read_wide(table: RawTable, options: Options) -> LabelRows:
    """`table` was opened without a header, if it is of a kind that may lack one.

    With `options.worker` it is read the other way round: a row is a worker, and a column a task.
    """
    body = _body(table, options)
    if options.worker is not None:
        return _by_worker(table, body, options)
    columns, notices = dict(body.columns), list(table.notices)
    if not body.has_names and options.header is None:
        notices.append(f"{table.name} has no header, so workers are named by column. If it has one, pass --header.")
    if candidates(list(columns), "worker") and candidates(list(columns), "label") and not options.label:
        raise InputError(f"{table.name} has a worker and a label column, so it is not wide. Leave out --wide.")

    known = answer_roles(list(columns), table.name, options, notices)
    answers = {kind: columns.pop(name) for kind, name in known.items()}
    columns = {name: cells for name, cells in columns.items() if not is_empty(cells).all() or could_be(name, "task")}
    task_name = _task_column(columns, table, options)
    task = _implied_tasks(table, body, notices) if task_name is None else columns.pop(task_name)
    if len(nameless := np.flatnonzero(is_empty(task))):
        raise InputError(f"{table.place(body.rows[nameless])}: no task id.")

    # Counts share few values, so some of their columns would not pass for workers. Check before choosing, and after.
    rest = [
        name for name in columns if not _SUMMARY.fullmatch(name_key(name)) and name_key(name) not in ("label", "class")
    ]
    _check_counts(columns, rest, table.name, options)
    check_not_long(_cells(task), {name: _cells(columns[name]) for name in candidates(rest, "worker")}, table.name)
    workers = _worker_columns(columns, table.name, options)
    _check_counts(columns, workers, table.name, options)

    others = {name: _cells(columns[name]) for name in sorted(columns.keys() - workers)}
    if not options.label and (others or body.has_names):
        # A column of batch numbers can look just like a worker's ratings, so the user is shown the choice.
        notices.append(_choice_notice(workers, "workers", list(others), "rater*"))
    rows, worker, label = _filled(columns, workers)
    if body.has_names and not options.task:
        has_tasks = could_be(task_name or "", "task") and name_key(task_name or "") != "id"
        votes = pl.DataFrame({"row": rows, "column": worker.codes, "label": label.codes})
        unlabelled = {task_name: _cells(task), **others} if task_name else others
        notices += check_orientation(unlabelled, workers, votes, table.name, has_tasks=has_tasks)
    place = table.among(body.rows[rows])
    return LabelRows(
        _format(table),
        task.keep(rows),
        worker,
        single_choices(label, place, options),
        place,
        answers=[KnownAnswers(kind, task, column, table.among(body.rows)) for kind, column in answers.items()],
        left_out=body.left_out,
        notices=notices,
        data=partial(data_per_task, _cells(task), others) if others else None,
        other_tasks=task.values,
    )


def _body(table: RawTable, options: Options) -> _Body:
    columns = table.coded(table.columns)
    is_blank = np.logical_and.reduce([is_empty(column) for column in columns.values()])
    rows = np.flatnonzero(~is_blank)
    left_out = Counter({"empty": int(is_blank.sum())})
    has_names = table.has_header
    if not has_names and len(rows) and _has_header(columns, rows, table.name, options):
        header = _cells_in_row(columns, rows[0])
        columns = dict(zip(distinct_names(header), columns.values(), strict=True))
        is_header = _repeats_header(list(columns.values()), header, rows[1:])
        left_out["repeating the header"] = int(is_header.sum())
        rows, has_names = rows[1:][~is_header], True
    if not len(rows):
        raise InputError(f"{table.name} has no rows.")
    return _Body({name: _only(column, rows) for name, column in columns.items()}, rows, has_names, left_out)


def _implied_tasks(table: RawTable, body: _Body, notices: list[str]) -> Coded:
    """Where no column has the ids: a pandas frame's index, or else the rows' numbers."""
    if table.index is not None:
        return Coded.of(table.index().gather(body.rows))
    rows = "rows that are not empty" if body.left_out["empty"] else "rows"
    notices.append(
        f"{table.name} has no task ids, so its {rows} are numbered from 1. If it has some, name their column with "
        "--task."
    )
    return Coded.of(pl.Series(np.arange(1, len(body.rows) + 1)).cast(pl.Int64 if table.typed else pl.String))


def _choice_notice(chosen: list[str], what: str, others: list[str], example: str) -> str:
    but = f", and not {listed(others)}" if others else ""
    return f"Took {listed(chosen, 12)} for the {what}{but}. --label picks columns, as in '{example}'."


def _by_worker(table: RawTable, body: _Body, options: Options) -> LabelRows:
    """A form's export."""
    if options.task or options.gold or options.expert:
        raise InputError(
            f"With --worker, a row of {table.name} is a worker and a column is a task, so no column can hold task ids "
            "or known answers. If its rows are tasks, leave out --worker."
        )
    columns, notices = dict(body.columns), list(table.notices)
    roles = label_roles(table, options, ["worker"])
    worker = columns.pop(roles["worker"])
    time = columns.pop(roles["time"]) if "time" in roles else None
    answered = {name: cells for name, cells in columns.items() if not is_empty(cells).all()}
    tasks = _worker_columns(answered, table.name, options)
    if not options.label:
        notices.append(_choice_notice(tasks, "tasks", [name for name in columns if name not in tasks], "Q*"))
    rows, task, label = _filled(columns, tasks)
    place = table.among(body.rows[rows])
    return LabelRows(
        _format(table),
        task,
        worker.keep(rows),
        single_choices(label, place, options),
        place,
        times=None if time is None else _cells(time.keep(rows)).alias(roles["time"]).clone,
        left_out=body.left_out,
        notices=notices,
    )


def _format(table: RawTable) -> str:
    return "a wide frame" if table.typed else f"wide {table.kind}"


def _filled(columns: dict[str, Coded], names: list[str]) -> tuple[RowNumbers, Coded, Coded]:
    """The row, the column's name and the value of each filled cell in these columns."""
    filled = [np.flatnonzero(~is_empty(columns[name])) for name in names]
    column = Coded(np.repeat(np.arange(len(names), dtype=np.int32), list(map(len, filled))), pl.Series(names))
    return (
        np.concatenate(filled),
        column,
        _stacked([columns[name].keep(own) for name, own in zip(names, filled, strict=True)]),
    )


def _cells(column: Coded) -> pl.Series:
    return column.values.gather(column.codes)


def _cells_in_row(columns: dict[str, Coded], row: int) -> list[str]:
    return [(column.values[int(column.codes[row])] or "").strip() for column in columns.values()]


def _check_counts(columns: dict[str, Coded], names: list[str], name: str, options: Options) -> None:
    has_unpicked = options.label and set(names) - set(matching(names, options.label))
    if len(names) <= MOST_COUNTS and not has_unpicked:
        sample = {own: columns[own].values.gather(columns[own].codes[:SAMPLE_ROWS]) for own in names}
        check_counts(sample, name, options)


def _has_header(columns: dict[str, Coded], rows: RowNumbers, name: str, options: Options) -> bool:
    """Workers' names differ from each other and from every label. A first row that is partly so is refused."""
    if options.header is not None:
        return options.header
    cells = _cells_in_row(columns, rows[0])
    if could_be(cells[0], "task") or any(named(cells, own) for own in (options.task, options.gold) if own):
        return True

    # Files that were joined repeat their header now and then. A row of labels may come again far more often.
    is_same = _repeats_header(list(columns.values()), cells, rows[1:])
    later_rows = rows[1:][~is_same] if is_same.sum() < len(is_same) / 4 else rows[1:]
    below = [_only(column, later_rows) for column in columns.values()]
    has_ids = len(below) > 1 and _holds_ids(below[0], below[1:])
    first_worker = 1 if has_ids else 0
    labels = set().union(*map(_classes, below[first_worker:]))
    names = [likely_key(cell) for cell in cells[first_worker:] if cell]
    like_labels = [one for one in names if one in labels]

    distinct = len(set(names))
    if distinct < len(names) and (like_labels or distinct < len(names) / 2 + 1):
        return False
    has_blank_corner = has_ids and not cells[0]
    if has_blank_corner or (len(rows) > 1 and not like_labels):
        return True
    if like_labels == names and not _count_up(names):
        return False
    raise InputError(
        f"{name}: the first row ({listed(cells, 5)}) could be workers' names or labels. Pass --header or --no-header."
    )


def _count_up(names: list[str]) -> bool:
    """As workers who are numbered from 0 or 1 do."""
    numbers = [str(number) for number in range(len(names) + 1)]
    return len(names) > 2 and names in (numbers[:-1], numbers[1:])


def _repeats_header(columns: list[Coded], header: list[str], rows: RowNumbers) -> Flags:
    """Where files were joined end to end. Workers named 0 and 1 could also be the labels of a row, so names count."""
    same = np.full(len(rows), any(cell and not cell.isdigit() for cell in header))
    for column, cell in zip(columns, header, strict=True):
        texts = tidy(column.values).fill_null("").str.to_lowercase()
        same &= (texts == cell.lower()).to_numpy()[column.codes[rows]]
        if not same.any():
            break
    return same


def _task_column(columns: dict[str, Coded], table: RawTable, options: Options) -> str | None:
    """Where `--task` joins several columns, the joined one takes their place in `columns`."""
    if options.task and (joined := derived_column(list(columns), options.task)) and len(joined.sources) > 1:
        parts = {name: _cells(columns.pop(name)) for name in set(joined.sources)}
        columns[options.task] = Coded.of(joined.of(parts))
    if (found := find(list(columns), "task", options.task, table.name)) is not None:
        return found
    if table.index is not None and (level := table.index().name) in columns:
        return level
    cells = list(columns.values())
    return next(iter(columns)) if len(cells) > 1 and _holds_ids(cells[0], cells[1:]) else None


def _holds_ids(column: Coded, others: list[Coded]) -> bool:
    """Ids seldom repeat, and are not the values that the other columns have."""
    values = _classes(column)
    if len(values) <= len(column.codes) / 2:
        return False
    shared = values.keys() & set().union(*map(_classes, others))
    cells = as_text(tidy(column.values)).gather(column.codes)
    counts_up = len(cells) > 2 and bool(
        (cells.cast(pl.Int64, strict=False).diff().slice(1) == 1).all(ignore_nulls=False)
    )
    return counts_up or len(shared) < len(values) / 2


def _worker_columns(columns: dict[str, Coded], name: str, options: Options) -> list[str]:
    workers = matching(list(columns), options.label) if options.label else _likely_workers(columns, name, options)
    if not workers:
        raise InputError(
            f"{name}: cannot tell which of {listed(columns, 20) or 'no columns'} hold workers' labels. "
            "Pick them with --label, as in 'rater*' or 'ann,bob'."
        )
    for column in workers:
        if REPEAT_MARK in column and (twice := column.partition(REPEAT_MARK)[0]) in columns:
            raise InputError(f"{name} has more than one column named {shown(twice)}. Give each worker one.")
    return workers


def _likely_workers(columns: dict[str, Coded], name: str, options: Options) -> list[str]:
    """The columns that use the same classes as others, and are not named as a summary or a remark."""
    classes = _with_replies_read(_classes_without_gaps(columns, options), columns)
    users = Counter(key for own in classes.values() for key in own)
    are_any_shared = any(count > 1 for count in users.values())
    stems = Counter(map(_stem, columns))
    is_form = options.worker is not None
    # Alone, `label` is the final one; beside `label 2`, it is the first worker's.
    is_lone_label = len(columns) > 2 and sum(name_key(column).startswith("label") for column in columns) == 1

    def is_summary_or_remark(column: str) -> bool:
        words = re.findall(r"[^\W\d_]+", column.casefold())
        is_remark = not is_form and len(words) > 1 and _REMARK.fullmatch(words[-1])
        return bool(
            is_remark or _SUMMARY.fullmatch(name_key(column)) or (is_lone_label and name_key(column) == "label")
        )

    def holds_other_values(column: str) -> bool:
        cells = classes[column].total()
        unshared = [count for key, count in classes[column].items() if users[key] == 1]
        if len(columns) == 1 or sum(unshared) <= cells / 2:
            return False
        if name_key(column) in _DATA_NAMES or PERSON.fullmatch(name_key(column)):
            return True
        if cells < (_ENOUGH_CELLS_IN_FORM if is_form else _ENOUGH_CELLS):
            is_text = len(unshared) == cells > _OWN_CLASSES
            return is_text and are_any_shared
        if len(unshared) > _OWN_CLASSES:
            return True
        # A worker may well favour a class of their own, such as "unsure", and still give the others.
        return sum(unshared) == cells and stems[_stem(column)] < _SERIES

    workers = [column for column in columns if not is_summary_or_remark(column) and not holds_other_values(column)]
    sharing = {column: classes[column] for column in workers if any(users[key] > 1 for key in classes[column])}
    if len(groups := _groups(sharing)) > 1:
        raise InputError(
            f"{name}: columns {listed(groups[0], 4)} have no value in common with {listed(groups[1], 4)}, so they may "
            "not all be workers' labels. Pick the workers with --label, as in 'rater*' or 'ann,bob'."
        )
    return workers


def _classes_without_gaps(columns: dict[str, Coded], options: Options) -> dict[str, Counter[str]]:
    """What stands for a gap, such as `NA` or a refusal, may be in any kind of column."""
    gaps = LIKE_MISSING | {class_key(word) for word in options.missing}
    gaps |= {likely_key(text) for cells in columns.values() for text in _non_answers(cells)}
    return {
        column: Counter({key: count for key, count in _classes(cells).items() if key not in gaps})
        for column, cells in columns.items()
    }


def _with_replies_read(classes: dict[str, Counter[str]], columns: dict[str, Coded]) -> dict[str, Counter[str]]:
    """A judge who writes words around the others' classes has those classes."""
    users = Counter(key for own in classes.values() for key in own)
    found = dict(classes)
    for column, own in classes.items():
        if own and all(users[key] == 1 for key in own):
            cells = as_text(tidy(_cells(columns[column]).head(_REPLIES_READ))).drop_nulls()
            others = users.keys() - own.keys()
            inside = [class_key(name) for cell in cells if (name := named_class(cell, others))]
            found[column] = Counter(inside) if 2 * len(inside) > len(cells) else own
    return found


def _stem(column: str) -> str:
    """`rater` for `Rater 2`. The names that stand in for a missing header have none."""
    return column if column.startswith("column ") else re.sub(r"\d+", "", name_key(column))


def _groups(classes: dict[str, Counter[str]]) -> list[list[str]]:
    """The well-filled columns, joined wherever two have a value in common."""
    groups: list[tuple[list[str], set[str]]] = []
    for column, own in classes.items():
        joined = [group for group in groups if not group[1].isdisjoint(own)] or [([], set())]
        groups = [group for group in groups if group[1].isdisjoint(own)]
        columns, values = joined[0]
        for more_columns, more_values in [*joined[1:], ([column], set(own))]:
            columns += more_columns
            values |= more_values
        if own:
            groups.append((columns, values))
    return [columns for columns, _ in groups if any(classes[column].total() >= _FEW_CELLS for column in columns)]


def _classes(column: Coded) -> Counter[str]:
    classes: Counter[str] = Counter()
    for text, count in zip(as_text(tidy(column.values)), column.counts().tolist(), strict=True):
        if text is not None and count:
            classes[likely_key(text)] += count
    return classes


def _non_answers(column: Coded) -> set[str]:
    return non_answers(as_text(column.values).drop_nulls().head(_VALUES_READ).to_list())[0]


def _only(column: Coded, rows: RowNumbers) -> Coded:
    """These rows, without the values that only others had."""
    used, codes = np.unique(column.codes[rows], return_inverse=True)
    return Coded(codes.astype(np.int32), column.values.gather(used))


def _stacked(columns: list[Coded]) -> Coded:
    parts = [column.values for column in columns]
    if not all(part.dtype.is_numeric() for part in parts) and len({part.dtype for part in parts}) > 1:
        parts = [as_text(part) for part in parts]
    values = Coded.of(pl.concat([part.to_frame("label") for part in parts], how="vertical_relaxed")["label"])
    starts = np.cumsum([0, *map(len, parts)])
    codes = [values.codes[column.codes + start] for column, start in zip(columns, starts, strict=False)]
    return Coded(np.concatenate(codes), values.values)
