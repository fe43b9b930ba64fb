"""What makes two ids the same, and two labels one class.

Each rule takes distinct values, never the whole table, so any back end can apply it.
"""

import re
import unicodedata
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import FREE_TEXT, LONGEST_ID, LONGEST_LABEL, shown

_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:\.0+|,00?)")
LIKE_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "none", "null", "\\n", "-", "?", "."}
INVISIBLE = "\0\u200b\ufeff"


def as_text(values: pl.Series) -> pl.Series:
    """Values as a file would spell them. A whole float loses its `.0`: it is usually an integer beside a gap."""
    if values.dtype == pl.String:
        return values
    if values.dtype.is_nested() or values.dtype == pl.Object:
        raise InputError(
            f"Column {shown(values.name)} holds lists or objects. Only single-choice labels are supported."
        )
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if values.dtype == pl.Duration:
        return values.dt.to_string()
    try:
        return values.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"Column {shown(values.name)} holds {values.dtype} values that are not text.") from None


def tidy(values: pl.Series) -> pl.Series:
    """Ids or labels without outer spaces, and null where empty. Numbers, dates and booleans keep their type."""
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype.is_numeric() or values.dtype.is_temporal() or values.dtype == pl.Boolean:
        return values
    text = as_text(values).str.strip_chars().str.strip_chars(INVISIBLE)
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


def is_empty(column: Coded) -> Flags:
    return np.asarray(tidy(column.values).is_null().to_numpy()[column.codes])


def cells_of(column: Coded) -> pl.Series:
    return as_text(tidy(column.values)).gather(column.codes)


def in_type(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    """Tidied values back in the categorical type that they came in, if they still fit it."""
    if isinstance(dtype, pl.Categorical | pl.Enum):
        restored = values.cast(dtype, strict=False)
        return values if restored.null_count() > values.null_count() else restored
    return values


def class_key(spelling: str, exact: bool = False) -> str:
    """Labels with the same key are one class."""
    if exact:
        return spelling
    key = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", spelling).casefold()).strip()
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key


def check_lengths(values: pl.Series, role: str) -> None:
    """Refuse an id or a label that is too long to be one."""
    limit = LONGEST_LABEL if role == "label" else LONGEST_ID
    longest: Any = values.str.len_bytes().max() if values.dtype == pl.String else 0
    if (longest or 0) > limit and len(long := values.filter(values.str.len_chars() > limit)):
        advice = FREE_TEXT if role == "label" else f"Name a column of short ids with --{role}."
        what = "label" if role == "label" else f"{role} id"
        raise InputError(f"The {what} {shown(long[0])} is longer than the limit of {limit:,} characters. {advice}")
