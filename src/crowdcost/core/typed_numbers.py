"""Counts and amounts as people type them, in a flag or a form. What could be read in two ways is refused."""

import math
import re

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import plain_number

_FIRST_GROUP = r"[+-]?(?!0)\d{1,3}"  # No number of thousands starts with 0, so 0.125 has one reading.
_WITH_COMMAS = re.compile(rf"{_FIRST_GROUP}(,\d{{3}})+(\.\d+)?")
_POINT_OR_THOUSANDS = re.compile(rf"{_FIRST_GROUP}\.\d{{3}}")  # 2.000 is two to some, and two thousand to others.


def count(name: str, text: str) -> int:
    number = _read(text)
    if number is None or not number.is_integer() or _POINT_OR_THOUSANDS.fullmatch(text.strip()):
        raise InputError(f"{name} must be a whole number, such as 50000 or 50,000, not {text!r}.")
    return int(number)


def amount(name: str, text: str) -> float:
    """A budget, a bill, or a count that need not be whole."""
    _refuse_two_readings(name, text.strip())
    if (number := _read(text)) is None or number < 0:
        raise InputError(f"{name} must be a number of 0 or more in digits, such as 2000 or 7.50, not {text!r}.")
    return number


def unit_price(name: str, text: str) -> float:
    """Prices often have three decimals, so 1,125 has two readings too."""
    _refuse_two_readings(name, text.strip(), mark=",")
    return amount(name, text)


def as_typed(number: float) -> str:
    """For a command or a form that the product fills in, and must then accept."""
    text = plain_number(number)
    return f"{text}0" if _POINT_OR_THOUSANDS.fullmatch(text) else text


def _refuse_two_readings(name: str, text: str, mark: str = ".") -> None:
    if _POINT_OR_THOUSANDS.fullmatch(pointed := text.replace(mark, ".")):
        large, small = pointed.replace(".", ""), as_typed(float(pointed))
        raise InputError(f"{name} {text} could mean {large} or {small}. Write the one that you mean.")


def _read(text: str) -> float | None:
    try:
        number = float(text.replace(",", "") if _WITH_COMMAS.fullmatch(text.strip()) else text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None
