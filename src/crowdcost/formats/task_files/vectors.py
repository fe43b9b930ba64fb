"""The vectors that a user brings for the tasks: a column of them, a .npy file or an array."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import shown
from crowdcost.formats.task_files.inspection import filled, mostly

VECTOR = "vector"  # Their column in a list of tasks, beside `task` and `data`.
_MOST_DIMENSIONS = 16_384  # Four times those of the largest embedding models.
_NUMBER = r"[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?"
# Fewer than 16 numbers may be meant to be read, as a box or a few scores are. NumPy prints a long vector with a gap.
_LIKE_VECTOR = rf"^\s*\[\s*(?:(?:{_NUMBER}[\s,]+){{15}}|(?:{_NUMBER}[\s,]+){{3}}\.\.\.)[-+0-9.eE\s,]*\]\s*$"
_SAMPLE = 100
_IN_BRACKETS = re.compile(r"[\[(](.*)[\])]", re.DOTALL)


def are_vectors(column: pl.Series) -> bool:
    """Whether most cells are long lists of numbers."""
    return mostly(filled(column.drop_nulls().head(_SAMPLE)).str.contains(_LIKE_VECTOR))


def read_vector_file(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, EOFError, MemoryError):
        raise InputError(f"{path} is cut short, or is no plain array. Save one of numbers with numpy.save.") from None


def checked_vectors(given: Any, ids: pl.Series, name: str) -> pl.Series:
    """An array of Float32 for each of the tasks with these `ids`, from a matrix or a cell for each.

    It is null where the cell is blank, or holds only NaN. `name` is what messages call them.
    """
    if isinstance(given, pl.Series) and isinstance(given.dtype, pl.Array) and not given.has_nulls():
        given = given.to_numpy()
    is_matrix = not isinstance(given, list | pl.Series) and (given := np.asarray(given)).dtype != object
    if not isinstance(given, list | pl.Series) and (given.ndim != 2 if is_matrix else not given.ndim):
        raise InputError(f"{name} must have a row of numbers for each task, and not the shape {given.shape}.")
    if len(given) != len(ids):
        raise InputError(
            f"{name} has {counted(len(given), 'row')} for {counted(len(ids), 'task')}. It needs one for each, in the "
            "order of the tasks. For a task with no vector, fill its row with NaN."
        )
    if is_matrix and given.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold plain numbers, and not {given.dtype}.")
    with np.errstate(over="ignore"):  # What is too large becomes infinite, and is refused below.
        matrix = np.ascontiguousarray(given, np.float32) if is_matrix else _stacked(given, ids, name)
    if not 0 < matrix.shape[1] <= _MOST_DIMENSIONS:
        raise InputError(f"{name}: a vector can have 1 to {_MOST_DIMENSIONS:,} numbers, not {matrix.shape[1]:,}.")
    is_absent = np.asarray(np.isnan(matrix).all(axis=1))
    if is_absent.all():
        raise InputError(f"{name} has no vector for any task.")
    if len(faulty := np.flatnonzero(~np.isfinite(matrix).all(axis=1) & ~is_absent)):
        task = shown(ids[int(faulty[0])])
        raise InputError(f"{name}: the vector of the task {task} has a gap, or a number that is not finite.")
    return as_column(matrix, ~is_absent)


def as_column(matrix: np.ndarray, is_present: np.ndarray) -> pl.Series:
    column = pl.Series(VECTOR, matrix)
    return column if is_present.all() else pl.select(pl.when(pl.Series(is_present)).then(column)).to_series()


def _stacked(cells: Any, ids: pl.Series, name: str) -> np.ndarray:
    """A blank cell gives a row of NaN."""
    matrix, first = None, 0
    for row, cell in enumerate(cells):
        try:
            vector = _numbers_in(cell)
        except (TypeError, ValueError, OverflowError):
            is_cut = isinstance(cell, str) and "..." in cell
            advice = " It was shortened when it was printed. Save the vectors in Parquet or .npy." if is_cut else ""
            raise InputError(
                f"{name}: the vector of the task {shown(ids[row])} is no list of numbers, such as [0.5, -1].{advice}"
            ) from None
        if vector is None:
            continue
        if not len(vector):
            raise InputError(f"{name}: the vector of the task {shown(ids[row])} is empty. For none, leave it blank.")
        if matrix is None:
            matrix, first = np.full((len(ids), min(len(vector), _MOST_DIMENSIONS + 1)), np.nan, np.float32), row
            if len(vector) > _MOST_DIMENSIONS:
                return vector[None]
        if len(vector) != matrix.shape[1]:
            raise InputError(
                f"{name}: the vector of the task {shown(ids[row])} has {counted(len(vector), 'number')}, and that of "
                f"{shown(ids[first])} has {matrix.shape[1]:,}. All must be equally long."
            )
        matrix[row] = vector
    return np.full((len(ids), 1), np.nan, np.float32) if matrix is None else matrix


def _numbers_in(cell: Any) -> np.ndarray | None:
    """Text may be JSON, or as NumPy prints an array, with no commas."""
    if cell is None or (isinstance(cell, float) and cell != cell) or (isinstance(cell, str) and not cell.strip()):
        return None
    if isinstance(cell, str):
        if not (inside := _IN_BRACKETS.fullmatch(cell.strip())):
            raise ValueError
        text = inside[1].replace("null", "nan")
        cell = text.split(",") if "," in text else text.split()
    vector = np.asarray(cell, np.float32)
    if vector.ndim != 1:
        raise ValueError
    return vector
