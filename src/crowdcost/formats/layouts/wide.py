"""Wide tables: a row per task and a column per worker, perhaps with no header and no ids."""

import re
from collections import Counter
from functools import partial
from typing import cast

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.formats.cleaning.non_answers import non_answers
from crowdcost.formats.cleaning.replies import named_class
from crowdcost.formats.cleaning.rules import LIKE_MISSING, as_text, class_key, is_empty, tidy
from crowdcost.formats.cleaning.spellings import likely_key
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import REPEAT_MARK, candidates, could_be, distinct_names, find, matching, named, plain
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.long import answer_roles, label_roles, single_choices
from crowdcost.formats.layouts.task_data import steady_data
from crowdcost.formats.layouts.wide_checks import MOST_COUNTS, PERSON, check_counts, check_orientation, check_repeats
from crowdcost.formats.options import Options
from crowdcost.formats.rows import KnownAnswers, RowNumbers, Rows
from crowdcost.formats.tables.fields import field
from crowdcost.formats.tables.table import RawTable

_DATA_NAMES = {"text", "sentence", "prompt", "url", "image", "file", "comments", "comment", "notes", "note", "remarks"}
_SUMMARY = re.compile(
    r"(label)?(majority|consensus|final|adjudicated|aggregated?|agreement|mean|average|total|sum)(votes?)?(label|answer|class)?"
    r"|count|(n|num)(votes|labels|raters|annotators)|(all|dis)?agree|unanimous|target|expected|ytrue"
)
# As in `ann_reason`, beside `ann` or `ann_label`.
_REMARK = re.compile(r"conf(idence)?|reason(ing)?|explanation|rationale|comments?|notes?")
# Fewer cells than this cannot show that a column holds something other than labels.
_ENOUGH_CELLS, _FEW_CELLS = 8, 5
_OWN_CLASSES = 3
_LOOKED_INTO = 50


def read_wide(table: RawTable, options: Options) -> Rows:
    """`table` was opened without a header, if it is of a kind that may lack one.

    With `options.worker` it is read the other way round: a row is a worker, and a column a task.
    """
    notices = list(table.notices)
    columns = table.coded(table.columns)
    is_blank = np.logical_and.reduce([is_empty(column) for column in columns.values()])
    rows = np.flatnonzero(~is_blank)
    headers, has_names = 0, table.has_header
    if not table.has_header and len(rows):
        if _has_header(columns, rows, table.name, options):
            first = [column.values[int(column.codes[rows[0]])] or "" for column in columns.values()]
            columns, rows = dict(zip(distinct_names(first), columns.values(), strict=True)), rows[1:]
            has_names, is_header = True, _repeats_header(list(columns.values()), first, rows)
            rows, headers = rows[~is_header], int(is_header.sum())
        elif options.header is None:
            notices.append(f"{table.name} has no header, so workers are named by column. If it has one, pass --header.")
    if not len(rows):
        raise InputError(f"{table.name} has no rows.")
    columns = {name: _only(column, rows) for name, column in columns.items()}
    if options.worker is not None:
        return _by_worker(table, columns, rows, options, Counter({"empty": int(is_blank.sum())}))
    if candidates(list(columns), "worker") and candidates(list(columns), "label") and not options.label:
        raise InputError(f"{table.name} has a worker and a label column, so it is not wide. Leave out --wide.")

    known = answer_roles(list(columns), table.name, options, notices)
    answers = {kind: columns.pop(name) for kind, name in known.items()}
    columns = {name: c for name, c in columns.items() if not is_empty(c).all() or candidates([name], "task")}
    if options.task and (joined := field(list(columns), options.task)) and len(joined.sources) > 1:
        columns[options.task] = Coded.of(joined.of({name: _cells(columns.pop(name)) for name in set(joined.sources)}))
    if (task_name := _task_column(columns, table, options)) is not None:
        task = columns.pop(task_name)
    elif table.index is not None:
        task = Coded.of(table.index().gather(rows))
    else:
        task = Coded.of(pl.Series(np.arange(1, len(rows) + 1)).cast(pl.Int64 if table.typed else pl.String))
        notices.append(
            f"{table.name} has no task ids, so its rows{' that are not empty' * bool(is_blank.any())} are numbered "
            "from 1. If it has some, name their column with --task."
        )
    if len(nameless := np.flatnonzero(is_empty(task))):
        raise InputError(f"{table.place(rows[nameless])}: no task id.")

    parts = [name for name in columns if not _SUMMARY.fullmatch(plain(name)) and plain(name) not in ("label", "class")]
    _check_counts(columns, parts, table.name, options)
    check_repeats(_cells(task), {name: _cells(columns[name]) for name in candidates(parts, "worker")}, table.name)
    workers = _worker_columns(columns, table.name, options)
    _check_counts(columns, workers, table.name, options)
    others = {name: _cells(columns[name]) for name in sorted(columns.keys() - workers)}
    if not options.label and (others or has_names):
        # A column of batch numbers can look just like a worker's ratings, so the user is shown the choice.
        but = f", and not {listed(others)}" if others else ""
        notices.append(f"Took {listed(workers, 12)} for the workers{but}. --label picks columns, as in 'rater*'.")
    owners, worker, label = _filled(columns, workers)
    place = table.among(rows[owners])
    if has_names and not options.task:
        has_tasks = could_be(task_name or "", "task") and plain(task_name or "") != "id"
        votes = pl.DataFrame({"row": owners, "column": worker.codes, "label": label.codes})
        unlabelled = {task_name: _cells(task), **others} if task_name else others
        notices += check_orientation(unlabelled, workers, votes, table.name, has_tasks=has_tasks)
    return Rows(
        _format(table),
        task.keep(owners),
        worker,
        single_choices(label, place, options),
        place,
        answers=[KnownAnswers(kind, task, column, table.among(rows)) for kind, column in answers.items()],
        left_out=Counter({"empty": int(is_blank.sum()), "repeating the header": headers}),
        notices=notices,
        data=partial(steady_data, _cells(task), others) if others else None,
        other_tasks=task.values,
    )


def _by_worker(
    table: RawTable, columns: dict[str, Coded], rows: RowNumbers, options: Options, left_out: Counter[str]
) -> Rows:
    """A form's export."""
    if options.task or options.gold or options.expert:
        raise InputError(
            f"With --worker, a row of {table.name} is a worker and a column is a task, so no column can hold task ids "
            "or known answers. If its rows are tasks, leave out --worker."
        )
    roles = label_roles(table, options, ["worker"])
    worker, time = (columns.pop(roles.get(role, ""), None) for role in ("worker", "time"))
    tasks = _worker_columns(
        {name: cells for name, cells in columns.items() if not is_empty(cells).all()}, table.name, options
    )
    but = f", and not {listed(others)}" if (others := [name for name in columns if name not in tasks]) else ""
    notices = [f"Took {listed(tasks, 12)} for the tasks{but}. --label picks columns, as in 'Q*'."] * (not options.label)
    owners, task, label = _filled(columns, tasks)
    place = table.among(rows[owners])
    return Rows(
        _format(table),
        task,
        cast(Coded, worker).keep(owners),
        single_choices(label, place, options),
        place,
        times=None if time is None else _cells(time.keep(owners)).alias(roles["time"]).clone,
        left_out=left_out,
        notices=[*table.notices, *notices],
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


def _check_counts(columns: dict[str, Coded], names: list[str], name: str, options: Options) -> None:
    if len(names) <= MOST_COUNTS and not (options.label and set(names) - set(matching(names, options.label))):
        check_counts(
            {own: _cells(columns[own].keep(np.arange(min(len(columns[own].codes), 5_000)))) for own in names},
            name,
            options,
        )


def _has_header(columns: dict[str, Coded], rows: RowNumbers, name: str, options: Options) -> bool:
    """Workers' names differ from each other and from every label."""
    if options.header is not None:
        return options.header
    cells = [(column.values[int(column.codes[rows[0]])] or "").strip() for column in columns.values()]
    if candidates(cells[:1], "task") or any(named(cells, own) for own in (options.task, options.gold) if own):
        return True
    again = _repeats_header(list(columns.values()), cells, rows[1:])
    rest = rows[1:][~again] if again.sum() < len(again) / 4 else rows[1:]
    body = [_only(column, rest) for column in columns.values()]
    has_ids = len(body) > 1 and _holds_ids(body[0], body[1:])
    labels = set().union(*map(_classes, body[has_ids:]))
    keys = [likely_key(cell) for cell in cells[has_ids:] if cell]
    as_labels = sum(key in labels for key in keys)
    if len(set(keys)) < len(keys) and (as_labels or len(set(keys)) < len(keys) / 2 + 1):
        return False
    if (has_ids and not cells[0]) or (len(rows) > 1 and not as_labels):
        return True
    counts_up = len(keys) > 2 and keys in ([str(n) for n in range(start, start + len(keys))] for start in (0, 1))
    if as_labels == len(keys) and not counts_up:
        return False
    raise InputError(
        f"{name}: the first row ({listed(cells, 5)}) could be workers' names or labels. Pass --header or --no-header."
    )


def _repeats_header(columns: list[Coded], header: list[str], rows: RowNumbers) -> Flags:
    """Where files were joined end to end. Workers named 0 and 1 could also be the labels of a row, so names count."""
    same = np.full(len(rows), any(cell.strip() and not cell.strip().isdigit() for cell in header))
    for column, cell in zip(columns, header, strict=True):
        texts = tidy(column.values).fill_null("").str.to_lowercase()
        same &= (texts == cell.strip().lower()).to_numpy()[column.codes[rows]]
        if not same.any():
            break
    return same


def _task_column(columns: dict[str, Coded], table: RawTable, options: Options) -> str | None:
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
    """Workers use the same classes. What stands for a gap, in any kind of column, shows nothing."""
    gaps = LIKE_MISSING | {class_key(word) for word in options.missing}
    gaps |= {likely_key(text) for cells in columns.values() for text in _non_answers(cells)}
    classes = {
        column: Counter({key: count for key, count in _classes(cells).items() if key not in gaps})
        for column, cells in columns.items()
    }
    classes = _unframed(classes, columns)
    users = Counter(key for own in classes.values() for key in own)
    enough = _ENOUGH_CELLS if options.worker is None else 2  # A form has few rows, and many other columns.
    stems = Counter(map(_stem, columns))
    # Alone, `label` is the final one; beside `label 2`, it is the first worker's.
    is_lone_label = len(columns) > 2 and sum(plain(column).startswith("label") for column in columns) == 1

    def holds_labels(column: str) -> bool:
        cells = classes[column].total()
        alone = [count for key, count in classes[column].items() if users[key] == 1]
        is_data = plain(column) in _DATA_NAMES or PERSON.fullmatch(plain(column)) is not None
        is_text = len(alone) == cells > _OWN_CLASSES and max(users.values()) > 1
        is_odd = sum(alone) > cells / 2 and (cells >= enough or is_data or is_text)
        # A worker may well favour a class of their own, such as "unsure", and still give the others.
        if is_odd and not is_data and len(alone) <= _OWN_CLASSES:
            is_odd = sum(alone) == cells and stems[_stem(column)] < 3
        is_summary = _SUMMARY.fullmatch(plain(column)) or (is_lone_label and plain(column) == "label")
        words = re.findall(r"[^\W\d_]+", column.casefold())
        is_remark = options.worker is None and len(words) > 1 and _REMARK.fullmatch(words[-1])
        return not is_summary and not is_remark and not (is_odd and len(columns) > 1)

    workers = [column for column in columns if holds_labels(column)]
    sharing = {column: classes[column] for column in workers if any(users[key] > 1 for key in classes[column])}
    if len(groups := _groups(sharing)) > 1:
        raise InputError(
            f"{name}: columns {listed(groups[0], 4)} have no value in common with {listed(groups[1], 4)}, so they may "
            "not all be workers' labels. Pick the workers with --label, as in 'rater*' or 'ann,bob'."
        )
    return workers


def _unframed(classes: dict[str, Counter[str]], columns: dict[str, Coded]) -> dict[str, Counter[str]]:
    """A judge who writes words around the others' classes has those classes."""
    users = Counter(key for own in classes.values() for key in own)
    found = dict(classes)
    for column, own in classes.items():
        if own and all(users[key] == 1 for key in own):
            cells = as_text(tidy(_cells(columns[column]).head(_LOOKED_INTO))).drop_nulls()
            others = users.keys() - own.keys()
            inside = [class_key(name) for cell in cells if (name := named_class(cell, others))]
            found[column] = Counter(inside) if 2 * len(inside) > len(cells) else own
    return found


def _stem(column: str) -> str:
    """`rater` for `Rater 2`. The names that stand in for a missing header have none."""
    return column if column.startswith("column ") else re.sub(r"\d+", "", plain(column))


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
    return non_answers(as_text(column.values).drop_nulls().head(1_000).to_list())[0]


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
