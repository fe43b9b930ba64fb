"""Numbers and users' text as they appear in sentences and tables."""

import unicodedata
from collections.abc import Sequence
from decimal import Context, Decimal

_GIVEN_DIGITS = 12
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def percent(rate: float) -> str:
    """A measured or forecast rate: `9.8%`. A tiny one is not rounded to zero."""
    if 0 < rate < 0.0005:
        return "<0.1%"
    return share(rate) if rate in (0, 1) else f"{100 * rate:.1f}%"


def share(rate: float, digits: int = 4) -> str:
    """A rate without trailing zeros: `12%`, `0.5%`."""
    return f"{plain_number(rate, digits, shift=2)}%"


def as_given(rate: float) -> str:
    """A rate that the user set, such as a target. Rounded, it would read as another one."""
    return share(rate, _GIVEN_DIGITS)


def chosen(measure: str, value: float) -> str:
    """A target that the user set: a mean cost, or else a rate."""
    return plain_number(value, _GIVEN_DIGITS) if measure == "cost" else as_given(value)


def plain_number(number: float, digits: int = 17, *, shift: int = 0) -> str:
    """`number` times 10 ** `shift`, to at most `digits` significant digits and with no exponent.

    Like `money`, it rounds the number as it is written, and a tie to the even digit.
    """
    return f"{Decimal(str(number)).scaleb(shift).normalize(Context(prec=digits)):f}"


def span(low: float, high: float) -> str:
    """An interval of rates: `7.6-12.0%`."""
    return f"{100 * low:.1f}-{100 * high:.1f}%"


def estimate(rate: float, low: float, high: float) -> str:
    """A rate with its interval, if it has one: `9.8% (7.6-12.0%)`."""
    return percent(rate) if low == high else f"{percent(rate)} ({span(low, high)})"


def money(amount: float, currency: str = "$") -> str:
    """`$16,800`, `$0.05`, or `16,800 EUR` when the currency is a word."""
    exact = Decimal(str(amount))
    if amount >= 100 or amount == round(amount):
        return in_currency(f"{exact:,.0f}", currency)
    digits = f"{exact:.2f}" if amount >= 1 or amount == round(amount, 2) else plain_number(amount, 3)
    return in_currency(digits, currency)


def in_currency(digits: str, currency: str) -> str:
    return f"{digits} {currency}" if currency.isalpha() else f"{currency}{digits}"


def counted(number: float, noun: str, plural: str | None = None) -> str:
    """`1 label`, `1,000 labels`, `2.5 labels`."""
    digits = f"{number:,.0f}" if number == round(number) else f"{number:,.1f}"
    return f"{digits} {noun if number == 1 else plural or noun + 's'}"


def joined(parts: Sequence[str], *, serial: bool = False) -> str:
    """`a, b and c`. With `serial`, a comma comes before the `and` too, as long clauses need."""
    return f"{', '.join(parts[:-1])}{',' * serial} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def labels_per_task(overlap: float) -> str:
    return f"{overlap:g} label{'' if overlap == 1 else 's'} per task"


def printable(text: str) -> str:
    """Spell out control characters, so that users' text cannot drive a terminal."""
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _UNPRINTABLE or unicodedata.bidirectional(char) in _DIRECTION_CONTROLS
        else char
        for char in text
    )
