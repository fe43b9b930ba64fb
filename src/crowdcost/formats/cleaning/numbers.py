"""Numbers as people type them, and as a spreadsheet saves a text that looks like one."""

import re
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from crowdcost.formats.cleaning.rules import as_text, tidy

CURRENCY = r"\p{Sc}"
_WITH_COMMA = r"^[+-]?\d*,\d+(?:[eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2},\d{3}$"

_DIGITS = 15  # A spreadsheet keeps so many.
_NUMBER = r"[+-]?(?:\d{1,3}(?:,\d{3})+|\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?"
# It writes these as they were. From twelve digits on, Excel shortens a number to the form 1.23457E+11.
_STEADY = r"-?(?:0|[1-9]\d{0,10})(?:\.\d{0,8}[1-9])?"
_SHORTENED = r"-?\d(?:\.(\d+))?E[+-]\d+"


def plain_text(cells: pl.Series) -> pl.Series:
    return tidy(as_text(cells)).str.normalize("NFKC").str.to_lowercase().str.replace("\N{MINUS SIGN}", "-")


def numbers_in(text: pl.Series) -> pl.Series:
    """Null where a cell is no number, or is one that could be read in two ways."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() or text.str.contains(".", literal=True).any():
        return numbers
    # 1,234 alone could be either; 1,5 beside it shows that the comma is a decimal one.
    has_decimal_comma = (text.str.contains(_WITH_COMMA) & ~text.str.contains(_GROUPED)).any()
    return text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False) if has_decimal_comma else numbers


def amounts_in(cells: pl.Series) -> pl.Series:
    """Sums of money, or null for a cell that is no finite number of 0 or more.

    A cent sign stays, so that it is not taken for the whole unit.
    """
    numbers = numbers_in(plain_text(cells).str.replace(rf"^[{CURRENCY}--¢] ?| ?[{CURRENCY}--¢]$", ""))
    return numbers.set(~(numbers.is_finite() & (numbers >= 0)).fill_null(True), None)


def as_number(text: str, digits: int = _DIGITS) -> str | None:
    """One spelling for all texts that a spreadsheet takes for the same number. None for any other text."""
    return f"{float(text.replace(',', '')):.{digits}g}" if re.fullmatch(_NUMBER, text, re.ASCII) else None


def is_fragile(texts: pl.Series) -> pl.Series:
    """Whether a spreadsheet may save each as something else."""
    is_number = texts.str.contains(f"(?-u)^{_NUMBER}$")
    return (is_number & ~texts.str.contains(f"^{_STEADY}$")).fill_null(False)


def is_shortened(text: str) -> bool:
    return re.fullmatch(_SHORTENED, text) is not None


def originals(cells: Iterable[str], names: pl.Series) -> dict[str, list[str]]:
    """For each cell that has any, the other `names` that a spreadsheet could have saved as it."""
    fragile, found = names.filter(is_fragile(names)).to_list(), {}
    by_digits: dict[int, dict[str | None, list[str]]] = {}
    for cell in cells if fragile else ():
        if (digits := _digits_kept(cell)) is None:
            continue
        if digits not in by_digits:
            by_digits[digits] = defaultdict(list)
            for name in fragile:
                by_digits[digits][as_number(name, digits)].append(name)
        if others := [name for name in by_digits[digits].get(as_number(cell, digits), ()) if name != cell]:
            found[cell] = others
    return found


def _digits_kept(cell: str) -> int | None:
    """Of the number that it was saved from. None if no spreadsheet writes a number so."""
    if shortened := re.fullmatch(_SHORTENED, cell):
        return min(1 + len(shortened[1] or ""), _DIGITS)
    if re.fullmatch(r"[1-9]\d{11,30}", cell, re.ASCII):  # A workbook holds a long one as the nearest float.
        return _DIGITS if int(float(cell)) == int(cell) or len(cell.rstrip("0")) <= _DIGITS else None
    return _DIGITS if re.fullmatch(_STEADY, cell) else None
