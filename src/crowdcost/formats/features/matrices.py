"""Features as one matrix of numbers, from a table's columns or from a LIBSVM file."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats
from crowdcost.formats.cleaning.numbers import numbers_in, plain_text
from crowdcost.formats.cleaning.rules import LIKE_MISSING
from crowdcost.formats.faults import shown

MOST_CELLS = 200_000_000
_MOST_CATEGORIES, _FEW_CATEGORIES, _FEW_GRADES = 1_000, 30, 12
_LIKE_NUMBER = r"^[(+\-$€£\s]*\d[\d.,'\s]*[%$€£)\-\s]*$"

_PACKAGES = {"sklearn": "scikit-learn", "pooch": "pooch"}


def as_numbers(columns: Sequence[pl.Series], place: Callable[[int], str]) -> Floats:
    """Numbers stay, a list of numbers spreads over columns, and text gets a column per category. A gap is NaN.

    `place` names a row for messages.
    """
    blocks, cells = [], 0
    for column in columns:
        blocks.append(_block(column, place))
        cells += blocks[-1].size
        if cells > MOST_CELLS:
            raise InputError(f"The features come to more than {MOST_CELLS:,} numbers. Pass a random sample of rows.")
        if len(endless := np.flatnonzero(np.isinf(blocks[-1]).any(axis=1))):
            raise InputError(f"{place(endless[0])}: column {shown(column.name)} holds an infinite number.")
    return np.hstack(blocks, dtype=np.float64)


def _block(column: pl.Series, place: Callable[[int], str]) -> np.ndarray:
    if isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_numeric():
        lists = column.cast(pl.List(pl.Float64))
        lengths = lists.list.len().fill_null(0).to_numpy()
        if len(odd := np.flatnonzero(lengths != max(1, lengths[0]))):
            raise InputError(f"{place(odd[0])}: the lists in column {shown(column.name)} must all be equally long.")
        return lists.list.to_array(int(lengths[0])).to_numpy()
    if column.dtype.is_nested() or column.dtype == pl.Object:
        raise InputError(f"Column {shown(column.name)} holds lists or objects. Give each feature its own column.")
    if column.dtype.is_temporal():
        column = column.to_physical()
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy()[:, None]
    text = plain_text(column)
    numbers = _parsed(text.replace(list(LIKE_MISSING), None), place)
    return _categories(text) if numbers is None else numbers.to_numpy()[:, None]


def _parsed(text: pl.Series, place: Callable[[int], str]) -> pl.Series | None:
    """The column as numbers, or None if it holds categories. One of mostly numbers must hold nothing else."""
    numbers, given = numbers_in(text), text.drop_nulls()
    unread = numbers.is_null() & text.is_not_null()
    if not unread.any():
        return numbers
    is_few = given.n_unique() <= _FEW_CATEGORIES and not text.filter(unread).str.contains(_LIKE_NUMBER).all()
    # A spreadsheet's error, or one word among many different numbers, is a slip and no category.
    is_slip = text.str.contains(r"^#.+[!?]$").any() or (unread.sum() == 1 and given.n_unique() > _FEW_GRADES)
    if (is_few and not is_slip) or 2 * int((numbers.is_not_null() | text.str.contains(_LIKE_NUMBER)).sum()) < len(
        given
    ):
        return None
    row = int(unread.arg_true()[0])
    raise InputError(
        f"{place(row)}: column {shown(text.name)} holds numbers, but {shown(text[row])} is not a plain one. "
        "Write numbers like 1234.5, and leave a missing one empty."
    )


def _categories(text: pl.Series) -> np.ndarray:
    count = text.drop_nulls().n_unique()
    if count > min(_MOST_CATEGORIES, max(_FEW_CATEGORIES, len(text) // 2)) or count * len(text) > MOST_CELLS:
        raise InputError(
            f"Column {shown(text.name)} has {count:,} different texts in {len(text):,} rows, too many for categories. "
            "If they are ids, name the column with --ids. Otherwise drop it, or turn it into numbers."
        )
    return np.asarray(text.rank("dense").fill_null(0).to_numpy()[:, None] == np.arange(1, count + 1))


def require_train_extra(purpose: str, module: str = "sklearn") -> None:
    """Refuse, naming the extra, if `module` is not installed. `purpose` starts the message."""
    if find_spec(module) is None:
        raise InputError(f"{purpose} needs {_PACKAGES[module]}. Install it with: pip install 'crowdcost[train]'")


def read_libsvm(path: str | Path) -> tuple[Any, Floats]:
    """A SciPy CSR matrix with a row of features per line, and each line's label."""
    require_train_extra("Reading a LIBSVM file")
    from sklearn.datasets import load_svmlight_file

    try:
        features, labels = load_svmlight_file(Path(path).expanduser())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (ValueError, OverflowError, EOFError) as error:
        raise InputError(
            f"{path} is not in LIBSVM format, whose lines look like `1 3:0.5 7:1`: {str(error)[:200].rstrip('.')}."
        ) from None
    if not features.nnz:
        raise InputError(f"{path} holds no features. Lines in LIBSVM format look like `1 3:0.5 7:1`.")
    if not (np.isfinite(features.data).all() and np.isfinite(labels).all()):
        raise InputError(f"{path} holds a value that is not a finite number.")
    # scikit-learn's reader gives 64-bit indices, which its trees and linear models refuse.
    if features.nnz < 2**31:
        features.indices, features.indptr = features.indices.astype(np.int32), features.indptr.astype(np.int32)
    return features, labels
