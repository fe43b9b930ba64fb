"""Times, which are read only to tell which of a worker's differing labels is the latest.

1. A column that was found by its name counts only where it holds dates. One that `--time` names may hold anything.
2. A date such as `1/2/24` is read in each order of day, month and year that its column allows. The caller takes a
   label for the latest only if it is so in all of them.
3. A time whose zone is unknown cannot be compared with one in another zone.
"""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import name_key
from crowdcost.formats.rows import RowNumbers

# A date that only the rest of its column can explain. Spark's regular expressions must accept this too.
SHORT_DATE = r"[0-9]{1,2}[/.-](?:[0-9]{1,2}|[A-Za-z]{3})[/.-][0-9]{1,4}"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# Three numbers; a month beside a year or two numbers, unlike `Dec-23`; or ISO's compact form.
_DATE = re.compile(rf"\d[/.-]\d\d?[/.-]\d|^(?=.*\d\D+\d|.*\d{{4}}).*\b(?:{_MONTH})|^\d{{8}}T", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?")
_LONGEST_TIME = 64  # Characters.
_MONTHS, _DAYS = 12, 31
_MOST_YEARS = 3  # That one file's labels span.

_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]{1,2})?")
_UNIX_SECONDS = (1e9, 5e9)  # From 2001 to 2128.
_UNIX_UNITS = (1e3, 1e6, 1e9)  # Milli-, micro- and nanoseconds.
_SPREADSHEET_DAYS = (36_526, 73_050)  # From 2000 to 2099.
_DATE_IN_DIGITS = re.compile(r"20\d\d[01]\d[0-3]\d(?:\d{4}|\d{6})?")

_ZONES = {"PST": -8 * 3600, "PDT": -7 * 3600}  # Mechanical Turk reports Pacific time.
_ZONE_NAME = r"\s([A-Z]{2,4}T|UTC)$"
# JavaScript writes `GMT+0200 (CEST)` for two hours ahead, which dateutil would take for two behind.
_BEFORE_OFFSET = r"(?:GMT|UTC)([+-][\d:]+)(?: \(.*\))?$"


def possible_times(column: pl.Series, rows: RowNumbers, *, is_named: bool = False) -> list[pl.Series]:
    """These rows' times as seconds, or null: once for each order of day, month and year that fits the column."""
    if column.dtype in (pl.Date, pl.Datetime):
        return [column.gather(rows).dt.epoch("us") / 1e6]
    if column.dtype in (pl.Time, pl.Duration) and is_named:
        return [column.gather(rows).to_physical().cast(pl.Float64)]
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Time, pl.Duration):
        return [pl.Series(dtype=pl.Float64).clear(len(rows))]

    # `--time date,time` joins its columns with a colon.
    column = column.cast(pl.String).str.strip_chars().str.replace(r"^(\d+[/.-]\w+[/.-]\d+):", "$1 ")
    times = Coded.of(_without_unknown_zones(column.gather(rows)).str.replace(_BEFORE_OFFSET, "$1"))
    texts = [text if text and (is_named or _is_date(text, column.name)) else None for text in times.values]
    return [
        pl.Series([text and _seconds(text, order) for text in texts], dtype=pl.Float64).gather(times.codes)
        for order in _date_orders(column)
    ]


def _is_date(text: str, column: str) -> bool:
    if not _NUMBER.fullmatch(text):
        return bool(_DATE.search(text))
    number = _number(text)
    if _is_within(number, _UNIX_SECONDS):
        return True
    # These could also be milliseconds spent, which is what a column called `time` often holds.
    is_day = _is_within(number, _SPREADSHEET_DAYS) or bool(_DATE_IN_DIGITS.fullmatch(text))
    return is_day and name_key(column) != "time"


def _date_orders(column: pl.Series) -> list[str]:
    """Which of `mdy`, `dmy` and `ymd` the column's short dates may be in."""
    dates = column.str.extract(f"^({SHORT_DATE})").drop_nulls().unique().str.extract_all(r"\w+")
    if dates.is_empty():
        return ["mdy"]
    # A month that is a word becomes 0.
    first, second, third = (
        dates.list.get(place).cast(pl.Int32, strict=False).fill_null(0).to_numpy() for place in range(3)
    )
    if not second.any() or first.max() > _MONTHS >= second.max():
        year_last = ["dmy"]
    elif second.max() > _MONTHS >= first.max():
        year_last = ["mdy"]
    else:
        year_last = ["mdy", "dmy"]
    if third.max() > _DAYS or second.max() > _MONTHS:
        return year_last

    # A year of two digits is at an end that hardly changes.
    may_be_first, may_be_last = np.ptp(first) <= _MOST_YEARS, np.ptp(third) <= _MOST_YEARS
    if may_be_first == may_be_last:
        return [*year_last, "ymd"]
    return year_last if may_be_last else ["ymd"]


def _without_unknown_zones(times: pl.Series) -> pl.Series:
    """A zone's name does not fix its offset, so times can be compared only if they all have the same one."""
    zones = times.str.extract(_ZONE_NAME)
    if zones.n_unique() == 1:
        return times
    return times.set(~zones.is_in([*_ZONES, "UTC", "GMT"]).fill_null(True), None)


def _seconds(text: str, order: str) -> float | None:
    if _NUMBER.fullmatch(text):
        return _number(text)
    try:
        # dateutil reads ISO times too, but is far slower.
        moment = datetime.fromisoformat(text) if _ISO.fullmatch(text) else _parsed(text[:_LONGEST_TIME], order)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, ArithmeticError):
        return None


def _number(text: str) -> float:
    """A Unix time comes back in seconds, and any other number as it is."""
    number = float(text.replace(",", "."))
    for unit in _UNIX_UNITS:
        if _is_within(number / unit, _UNIX_SECONDS):
            return number / unit
    return number


def _is_within(number: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= number < bounds[1]


def _parsed(text: str, order: str) -> datetime:
    from dateutil import parser

    moment: datetime = parser.parse(
        text,
        default=datetime(1972, 1, 1),  # A leap year, and before any real date.
        dayfirst=order == "dmy" and not text[:4].isdigit(),
        yearfirst=order == "ymd",
        tzinfos=lambda name, offset: _ZONES.get(name, offset),
    )
    return moment
