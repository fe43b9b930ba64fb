"""Times, which are read only to tell which of a worker's differing labels is the latest."""

from datetime import UTC

import polars as pl
from dateutil import parser  # type: ignore[import-untyped]

_ZONES = {"PST": -8 * 3600, "PDT": -7 * 3600}  # Mechanical Turk reports Pacific time.


def readings(times: pl.Series) -> list[pl.Series]:
    """The times as seconds, null where unreadable: once for month-first dates and once for day-first, if both fit."""
    if times.dtype.is_temporal():
        return [times.to_physical().cast(pl.Float64)]
    if times.dtype.is_nested() or times.dtype in (pl.Object, pl.Binary):
        return [pl.Series([None] * len(times), dtype=pl.Float64)]
    text = times.cast(pl.String).str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    dates = text.filter(numbers.is_null()).drop_nulls().unique()
    # A first part above 12 can only be a day, and a second part above 12 can only follow a month.
    parts = dates.str.extract_groups(r"^(\d\d?)[/.-](\d\d?)[/.-]\d").struct.unnest().cast(pl.Int8, strict=False)
    day_first, month_first = ((part > 12).any() for part in parts)
    in_doubt = day_first == month_first and parts[:, 0].is_not_null().any()
    orders = [False, True] if in_doubt else [day_first]
    return [
        numbers.fill_null(
            text.replace_strict(dates, [_seconds(date, order) for date in dates], default=None, return_dtype=pl.Float64)
        )
        if len(dates)
        else numbers
        for order in orders
    ]


def _seconds(text: str, day_first: bool) -> float | None:
    try:
        moment = parser.parse(
            text[:64],
            dayfirst=day_first and not text[:4].isdigit(),
            tzinfos=lambda name, offset: _ZONES.get(name, offset),
        )
        return float(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    except (ValueError, ArithmeticError):
        return None
