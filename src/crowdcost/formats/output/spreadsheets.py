"""Keeping users' text as text when a spreadsheet opens our output."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any, BinaryIO

import polars as pl

from crowdcost.core.errors import InputError

_MOST_ROWS = 1_048_575
_MOST_COLUMNS = 16_384
_LONGEST_CELL = 32_767
_LARGEST_EXACT = 10**15 - 1

# Text that a spreadsheet would run, after any apostrophes that already guard it. A sign before a plain word, as in
# `@name` or a video's id, can call nothing, and programs need such ids unchanged.
_FORMULA = r"'*\s*(?:=|[@+-][\w -]*[^\w -])"
_NUMBER = r"^'*\s*[+-][\d.]+(?:[eE][+-]?\d+)?$"


DROPDOWN_SHEET = "crowdcost_choices"  # A hidden one, which readers pass over.


@dataclass(frozen=True)
class Dropdown:
    """What a workbook offers to pick in each cell of a column."""

    choices: Sequence[str]
    takes_others: bool = False


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """For CSV, which has no types: put an apostrophe before each formula. `unescape_formulas` takes it off again."""
    texts = [
        column.cast(pl.String) for column in frame if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
    ]
    frame = frame.with_columns(_guarded(column) for column in texts)
    return frame.rename(dict(zip(frame.columns, _guarded(pl.Series(frame.columns, dtype=pl.String)), strict=True)))


def unescape_formulas(text: pl.Series) -> pl.Series:
    if not text.str.starts_with("'").any():
        return text
    return text.str.strip_prefix("'").zip_with(_is_formula(text), text)


def write_workbook(frame: pl.DataFrame, file: BinaryIO, menus: Mapping[str, Dropdown] | None = None) -> None:
    from xlsxwriter import Workbook

    if len(frame) > _MOST_ROWS:
        raise InputError(
            f"An Excel sheet holds {_MOST_ROWS:,} rows, not {len(frame):,}. Write .csv or .parquet instead."
        )
    if frame.width > _MOST_COLUMNS:
        raise InputError(
            f"An Excel sheet holds {_MOST_COLUMNS:,} columns, not {frame.width:,}. Write .csv or .parquet instead."
        )
    columns = [_for_excel(column) for column in frame]
    # Built in memory, so that a failure leaves none of xlsxwriter's own temporary files.
    content = BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        bold = book.add_format({"bold": True})
        for position, column in enumerate(columns):
            sheet.write_string(0, position, column.name, bold)
            sheet.set_column(position, position, max(12, len(column.name) + 2))
            write = sheet.write_string if column.dtype == pl.String else sheet.write
            for row, value in enumerate(column, 1):
                if value is not None:
                    write(row, position, value)
        if menus:
            _add_menus(book, sheet, frame, menus)
    file.write(content.getbuffer())


def _add_menus(book: Any, sheet: Any, frame: pl.DataFrame, menus: Mapping[str, Dropdown]) -> None:
    """The choices stand in cells, since a list in the rule itself can have neither commas nor over 255 characters."""
    from xlsxwriter.utility import xl_range_abs

    lists, text = book.add_worksheet(DROPDOWN_SHEET), book.add_format({"num_format": "@"})
    lists.hide()
    for number, (name, menu) in enumerate(menus.items()):
        for row, choice in enumerate(menu.choices):
            lists.write_string(row, number, choice)
        position, choices = frame.columns.index(name), xl_range_abs(0, number, len(menu.choices) - 1, number)
        sheet.set_column(position, position, max(12, len(name) + 2, *map(len, menu.choices)), text)
        rule = {"validate": "list", "source": f"={DROPDOWN_SHEET}!{choices}", "show_error": not menu.takes_others}
        sheet.data_validation(1, position, len(frame), position, rule)


def _for_excel(column: pl.Series) -> pl.Series:
    """Excel keeps 15 digits of a number, so longer ids go in as text."""
    if column.dtype == pl.Boolean or column.dtype.is_float():
        return column
    if column.dtype.is_integer() and not (column.cast(pl.Float64).abs() > _LARGEST_EXACT).any():
        return column
    text = column.cast(pl.String)
    if (text.str.len_chars() > _LONGEST_CELL).any():
        raise InputError(f"An Excel cell holds {_LONGEST_CELL:,} characters at most. Write .csv or .parquet instead.")
    return text


def _is_formula(text: pl.Series) -> pl.Series:
    return (text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_NUMBER)).fill_null(False)


def _guarded(text: pl.Series) -> pl.Series:
    formula = _is_formula(text)
    return ("'" + text).zip_with(formula, text).alias(text.name) if formula.any() else text
