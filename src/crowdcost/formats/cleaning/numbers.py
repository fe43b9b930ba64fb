"""Numbers as people type and save them."""

import polars as pl

from crowdcost.formats.cleaning.rules import as_text, tidy

CURRENCY = r"\p{Sc}"
_WITH_COMMA = r"^[+-]?\d*,\d+(?:[eE][+-]?\d+)?$"
_GROUPED = r"^[+-]?[1-9]\d{0,2},\d{3}$"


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
