"""Instances' features, with their ids and true labels where those are given."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.numbers import numbers_in, plain_text
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.cleaning.warning_signs import about_ids
from crowdcost.formats.columns import REPEAT_MARK, candidates, name_key, named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.features.matrices import as_numbers, read_libsvm
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.tables.frames import is_frame
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.table import RawTable, filled_rows, header_rows
from crowdcost.formats.task_lists import read_answered

_LIBSVM_LINE = re.compile(rb"^[+-]?[\d.]+[ \t]+(?:qid:\d+[ \t]+)?\d+:[+-]?[\d.eE+-]+(?:\s|$)", re.MULTILINE)
_SPACED_NUMBERS = re.compile(r"[\d.eE+-]+(?: [\d.eE+-]+)+")
_LABEL_NAMES = {"label", "class", "target"}
_ROW_NUMBERS = {"column1", "unnamed0"}  # The index that pandas and R save in front.


@dataclass(frozen=True, eq=False)
class Features:
    """A row per instance. `values` is what the estimator takes, and `numbers` the same as a matrix, or None.

    Rows with the same `fingerprint` have the same features. `truth` is null where it is unknown.
    """

    values: Any
    numbers: Any
    fingerprint: np.ndarray
    ids: pl.Series | None = None
    truth: pl.Series | None = None
    notices: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.fingerprint)

    def take(self, rows: np.ndarray) -> "Features":
        ids, truth = (None if column is None else column.gather(rows) for column in (self.ids, self.truth))
        values = take_rows(self.values, rows)
        numbers = values if self.numbers is self.values else None if self.numbers is None else self.numbers[rows]
        return Features(values, numbers, self.fingerprint[rows], ids, truth, self.notices)

    def noting(self, notice: str) -> "Features":
        return replace(self, notices=(*self.notices, notice))


def take_rows(values: Any, rows: np.ndarray) -> Any:
    return values.iloc[rows] if hasattr(values, "iloc") else values[rows]


def read_features(
    source: Readable,
    *,
    truth: Any = None,
    ids: Any = None,
    numeric: bool = True,
    has_pilot: bool = False,
    header: bool | None = None,
    task_column: str | None = None,
) -> Features:
    """Features with one row per id, sorted by id. `truth` and `ids` are a column's name, a file, or a value per row.

    Unless `numeric`, a frame or a list in memory keeps its own columns and types. Without `ids`, a table's ids
    are in the pilot's `task_column` if it has one of that name.
    """
    head = _head(source)
    if head.startswith(b"\x93NUMPY"):
        features = _from_array(_load_array(source), numeric=True)
    elif _LIBSVM_LINE.search(head):
        matrix, labels = read_libsvm(source)
        # The format needs a label on every line, so unlabelled data carries one stand-in.
        features = replace(_from_array(matrix, numeric=True), truth=pl.Series(labels) if np.ptp(labels) else None)
    elif _is_path(source) or is_frame(source):
        features, truth, ids = _from_table(
            source, truth, ids, header, task_column, numeric=numeric, has_pilot=has_pilot
        )
    else:
        features = _from_array(source, numeric=numeric)
    if ids is not None:
        features = replace(features, ids=tidy(_per_row(ids, len(features), "ids")))
        if features.ids is not None and features.ids.has_nulls():
            raise InputError(f"Row {features.ids.is_null().arg_true()[0] + 1:,} of the features has no id.")
    if truth is not None:
        features = _with_truth(features, truth)
    if features.ids is not None:
        features = replace(features, notices=(*features.notices, *about_ids("task", features.ids.unique().sort())))
    return _one_row_per_id(features)


def numbered_rows(tasks: pl.Series, rows: int) -> tuple[pl.Series, str] | None:
    """Row numbers as ids, with a notice, if `tasks` are such numbers and show whether the first is 0 or 1."""
    numbers = as_text(tasks).cast(pl.Int64, strict=False)
    if numbers.has_nulls() or not numbers.is_between(0, rows).all() or (0 in numbers) == (rows in numbers):
        return None
    first = int(rows in numbers)
    notice = (
        f"The features have no ids, so their first row was taken as task {first}, the next as {first + 1}, and so on."
    )
    return pl.int_range(first, first + rows, eager=True), notice


def no_ids(what: str, tasks: pl.Series) -> InputError:
    return InputError(
        f"Cannot tell which row of the features belongs to which task of {what}, such as {shown(tasks[0])}. "
        "Give the features a column named task, or list each row's task in a file and pass --ids."
    )


def _is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def _head(source: Readable) -> bytes:
    """The start of a file. Whatever cannot be read is left for `open_table` to explain."""
    try:
        if _is_path(source) and (path := Path(source).expanduser()).is_file():
            with path.open("rb") as file:
                return file.read(4096)
    except (OSError, ValueError, RuntimeError):
        pass
    return b""


def _load_array(path: Readable) -> np.ndarray:
    try:
        return np.asarray(np.load(Path(path).expanduser(), mmap_mode="r", allow_pickle=False))
    except (ValueError, EOFError):
        raise InputError(f"{path} is cut short, or holds Python objects. Save a plain array with numpy.save.") from None


def _from_array(source: Any, *, numeric: bool) -> Features:
    if sparse.issparse(source):
        matrix = sparse.csr_matrix(source)
        if numeric and not np.isfinite(matrix.data).all():
            raise InputError("The features hold a value that is not a finite number.")
        parts = zip(
            np.split(matrix.indices, matrix.indptr[1:-1]), np.split(matrix.data, matrix.indptr[1:-1]), strict=True
        )
        return Features(matrix, matrix, np.array([hash((where.tobytes(), what.tobytes())) for where, what in parts]))
    is_text = isinstance(source, Sequence) and all(isinstance(row, str) for row in source)
    try:
        array = np.asarray(source, object if is_text else None)
    except ValueError:
        raise InputError("The rows of the features must all be equally long.") from None
    if not array.ndim or not array.size:
        raise InputError("features must be a file, a frame, or an array with a row per instance.")
    if array.dtype.kind not in "biuf":
        if numeric:
            raise InputError(
                "The features are not numbers. Pass a frame, or an estimator that turns them into numbers."
            )
        return Features(array, None, np.array([hash(repr(row)) for row in array.tolist()]))
    flat = array.reshape(len(array), -1)
    if numeric and np.isinf(flat).any():
        raise InputError("The features hold an infinite number.")
    return Features(
        flat if numeric or array.ndim == 2 else array, flat, np.array([hash(row.tobytes()) for row in flat])
    )


def _from_table(
    source: Readable,
    truth: Any,
    ids: Any,
    header: bool | None,
    task_column: str | None,
    *,
    numeric: bool,
    has_pilot: bool,
) -> tuple[Features, Any, Any]:
    """The features, and `truth` and `ids` with a column in place of its name."""
    table, notices = _opened(source, header)
    frame = table.frame() if table.columns else pl.DataFrame()
    filled = np.arange(len(frame)) if table.typed else np.flatnonzero(filled_rows(frame))
    if not len(filled):
        raise InputError(f"{table.name} has no rows of features.")
    if len(headers := filled[header_rows(frame[filled])] if not table.typed else ()):
        notices.append(f"Left out {counted(len(headers), 'row')} of the features repeating the header.")
        filled = np.setdiff1d(filled, headers)
    frame = frame[filled]
    columns = [column.name for column in frame if column.null_count() < len(frame)]

    if ids is None and task_column is not None:
        ids = named(columns, task_column)
    id_like = candidates(columns, "task")
    if ids is None and len(id_like) > 1:
        raise InputError(f"{table.name}: the task could be in any of {listed(id_like)}. Choose with --ids.")
    id_column = next(iter(id_like), None) if ids is None else _column_named(ids, table, "--ids")
    columns = [column for column in columns if column != id_column]
    truth_column = _column_named(truth, table, "--truth")
    golden = candidates(columns, "gold")
    label_like = golden + [column for column in columns if name_key(column) in _LABEL_NAMES]
    # Beside a pilot, a column named `label` may well be the crowd's own answer.
    if truth is None and (usual := golden if golden or has_pilot else label_like):
        if len(usual) > 1:
            raise InputError(f"{table.name}: the true labels could be in any of {listed(usual)}. Choose with --truth.")
        truth_column = usual[0]
        notices.append(f"Read column {shown(truth_column)} as the true labels.")
    numbering = [column for column in columns[:1] if table.has_header and name_key(column) in _ROW_NUMBERS]
    if unused := [column for column in (*numbering, *id_like, *label_like) if column not in (truth_column, id_column)]:
        notices.append(f"Left {listed(unused)} out of the features. To use such a column, give it another name.")
    columns = [column for column in columns if column != truth_column and column not in unused]
    if not columns:
        raise InputError(f"{table.name} has no columns of features. It has only {listed(table.columns)}.")

    kept, is_converted = [frame[column] for column in columns], numeric or _is_path(source)
    try:
        features = _from_array(as_numbers(kept, lambda row: table.place(filled[row : row + 1])), numeric=True)
    except InputError:
        if is_converted:
            raise
        features = Features(None, None, np.array([hash(repr(row)) for row in zip(*kept, strict=True)]))
    if not is_converted:
        own = _pandas_columns(source, table, columns) if hasattr(source, "iloc") else pl.DataFrame(kept)
        features = replace(features, values=own)
    truth, ids = (given if name is None else frame[name] for given, name in ((truth, truth_column), (ids, id_column)))
    return replace(features, notices=tuple(notices)), truth, ids


def _opened(source: Readable, header: bool | None) -> tuple[RawTable, list[str]]:
    """`numpy.savetxt` writes spaces and no header, and pandas may write 0, 1, 2 as one."""
    table = open_table(source, DEFAULTS, "The frame of features")
    is_spaced = len(table.columns) == 1 and _SPACED_NUMBERS.fullmatch(table.columns[0])
    if is_spaced or header is not None:
        table = open_table(source, Options(separator=" " if is_spaced else None, header=bool(header)), table.name)
        return table, list(table.notices)
    names = pl.Series([column.partition(REPEAT_MARK)[0].replace(",", ".") for column in table.columns], dtype=pl.String)
    numbers = names.cast(pl.Float64, strict=False).drop_nulls()
    counts_up = len(numbers) > 1 and (numbers.diff().drop_nulls() == 1).all() and "." not in "".join(names)
    has_roles = candidates(table.columns, "task") or any(name_key(name) in _LABEL_NAMES for name in names)
    if table.kind not in ("CSV", "TSV", "Excel") or counts_up or has_roles or not table.columns:
        return table, list(table.notices)
    if 2 * len(numbers) > len(names):
        why = "starts with numbers"
    elif 2 * (len(numbers) + _named_like_values(table)) > len(names):
        why = "starts with values that its columns have"
    else:
        # Above a number, a word is a name. Above words, it may be one of them.
        first = table.texts_at(np.arange(1), table.columns)
        is_sure = any(numbers_in(plain_text(cell)).count() for cell in first)
        doubt = f"Took {listed(table.columns, 3)} for the header of {table.name}. If not, pass --no-features-header."
        return table, [*table.notices, *[doubt] * (not is_sure)]
    table = open_table(source, Options(header=False))
    notice = (
        f"{table.name} {why}, so its first row was read as an instance. --features-header says that it is a header."
    )
    return table, [*table.notices, notice]


def _named_like_values(table: RawTable) -> int:
    """How many columns of text hold their own name, in rows that do not repeat the whole header."""
    head = table.texts_at(np.arange(10_000), table.columns)
    head = head.filter(~header_rows(head))
    names = [name.partition(REPEAT_MARK)[0].lower() for name in head.columns]
    return sum(
        name[0] not in "0123456789.+-" and name in plain_text(cells) for name, cells in zip(names, head, strict=True)
    )


def _pandas_columns(source: Any, table: RawTable, columns: list[str]) -> Any:
    """The table has the levels of a named index in front of the frame's own columns."""
    frame = source if source.ndim == 2 else source.to_frame()
    own, wanted = table.columns[len(table.columns) - frame.shape[1] :], set(columns)
    return frame.iloc[:, [position for position, name in enumerate(own) if name in wanted]]


def _column_named(name: object, table: RawTable, flag: str) -> str | None:
    if not isinstance(name, str):
        return None
    column = named(table.columns, name)
    if column is None and not _head(name):
        raise InputError(
            f"{shown(name)} ({flag}) is neither a file with content nor a column of {table.name}, "
            f"which has {listed(table.columns, 20)}."
        )
    return column


def _per_row(source: Any, rows: int, name: str) -> pl.Series:
    """A value for each row of the features, from a sequence or from a file with one on each line."""
    if _head(source).startswith(b"\x93NUMPY"):
        source = _load_array(source)
    if _is_path(source):
        lines = open_table(source, Options(header=False)).texts()
        if lines.width != 1:
            raise InputError(f"{source} ({name}) must have one value on each line.")
        values = tidy(lines.to_series())
        values = values if len(values) == rows else values.drop_nulls()
        is_headed = len(values) == rows + 1 and re.search(r"^\D+$", values[0]) and values[0] not in values[1:]
        values = values[1:] if is_headed else values
    elif isinstance(source, pl.Series):
        values = source
    elif np.ndim(source) == 1 and hasattr(source, "iloc"):
        values = open_table(source.reset_index(drop=True).to_frame("value"), DEFAULTS).column("value")
    elif np.ndim(source) == 1:
        values = pl.Series(source.tolist() if hasattr(source, "tolist") else list(source), strict=False)
    else:
        raise InputError(f"{name} must be a column's name, a file, or one value for each row of the features.")
    if len(values) != rows:
        raise InputError(f"The features have {counted(rows, 'row')}, but {name} has {counted(len(values), 'value')}.")
    return values


def _with_truth(features: Features, truth: Any) -> Features:
    """A table of task and label is matched by id, and anything else by position."""
    if _is_path(truth):
        by_id = not _head(truth).startswith(b"\x93NUMPY") and len(open_table(truth, DEFAULTS).columns) > 1
    else:
        by_id = is_frame(truth) and not isinstance(truth, pl.Series) and getattr(truth, "ndim", 2) == 2
    if not by_id:
        return replace(features, truth=_per_row(truth, len(features), "truth"))
    answered, ids = read_answered(truth), features.ids
    if ids is None:
        if (numbered := numbered_rows(answered.tasks, len(features))) is None:
            raise no_ids("the true labels", answered.tasks)
        ids, features = numbered[0], features.noting(numbered[1])
    task = find_ids(ids, answered.tasks)
    if (task == UNKNOWN).all():
        raise InputError(
            f"No true label matches a row: they have ids such as {shown(answered.tasks[0])}, "
            f"and the features have ids such as {shown(ids[0])}."
        )
    codes = pl.Series(np.where(task == UNKNOWN, UNKNOWN, answered.label[task])).replace(UNKNOWN, None)
    return replace(features, ids=ids, truth=answered.classes.gather(codes), notices=features.notices + answered.notices)


def _one_row_per_id(features: Features) -> Features:
    """A second row for an id could land in the test set while the first trains the model."""
    if features.ids is None:
        return features
    truth = None if features.truth is None else tidy(features.truth)
    rows = pl.DataFrame({"id": features.ids, "features": features.fingerprint, "truth": truth}).with_row_index()
    rows = rows.unique(["id", "features", "truth"], keep="first").sort("id")
    if len(conflicting := rows["id"].filter(rows["id"].is_duplicated())):
        raise InputError(f"The features have differing rows for task {shown(conflicting[0])}. Keep one row per task.")
    if repeats := len(features) - len(rows):
        features = features.noting(f"Left out {counted(repeats, 'repeated row')} of the features.")
    return features.take(rows["index"].to_numpy())
