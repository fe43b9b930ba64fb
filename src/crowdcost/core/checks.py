"""Checks on arguments. Each returns the clean value or raises `InputError`."""

import math
from collections.abc import Collection
from decimal import Decimal
from numbers import Real

from crowdcost.core.errors import InputError

_LONGEST_CURRENCY = 12
DEAREST = 1e15


def rate(name: str, value: object, *, zero: bool = True, one: bool = True) -> float:
    """A share from 0 to 1, given as `0.12` or `"12%"`; `zero` and `one` say whether the ends are allowed."""
    number = _from_text(value) if isinstance(value, str) else _finite(value)
    if number is None or not 0 <= number <= 1:
        raise InputError(f"{name} must be a rate from 0 to 1, such as 0.12 or 12%, not {value!r}.")
    if number == 0 and not zero:
        raise InputError(f"{name} must be above 0.")
    if number == 1 and not one:
        raise InputError(f"{name} must be below 1 (100%).")
    return number


def amount(name: str, value: object, *, zero: bool = True) -> float:
    """A finite number that is not negative, such as a price."""
    number = _finite(value)
    if number is None or number < 0 or (number == 0 and not zero):
        raise InputError(f"{name} must be a number {'of 0 or more' if zero else 'above 0'}, not {value!r}.")
    return number


def price(name: str, value: object, *, zero: bool = True) -> float:
    """An amount small enough that no job's cost overflows."""
    if (number := amount(name, value, zero=zero)) > DEAREST:
        raise InputError(f"{name} can be at most {DEAREST:,.0f}, not {value!r}.")
    return number


def count(name: str, value: object, *, least: int = 1, most: int = 10**15) -> int:
    """A whole number from `least` to `most`."""
    number = _finite(value)
    if number is None or not number.is_integer() or number < least:
        raise InputError(f"{name} must be a whole number of {least:,} or more, not {value!r}.")
    if number > most:
        raise InputError(f"{name} can be at most {most:,}, not {value!r}.")
    return int(number)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value


def text(name: str, value: object, *, empty: bool = False) -> str:
    """A text in a settings file."""
    if not isinstance(value, str) or not (value or empty):
        raise InputError(f"{name} must be text in quotes, not {value!r}.")
    return value


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    """One of the `allowed` names."""
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}.")
    return value


def number(value: object) -> object:
    """The number that a text spells; anything else as it is, for the next check to refuse."""
    parsed = _from_text(value) if isinstance(value, str) else None
    return value if parsed is None else parsed


def _from_text(text: str) -> float | None:
    digits = text.strip()
    try:
        # Shifting the exponent keeps "7%" equal to 0.07, which dividing does not always do.
        return _finite(float(f"{digits[:-1].strip()}e-2" if digits.endswith("%") else digits))
    except ValueError:
        return None


def _finite(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, Real | Decimal):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except (OverflowError, ValueError):
        return None


def currency(value: object) -> str:
    if not isinstance(value, str) or len(value) > _LONGEST_CURRENCY:
        raise InputError(f"currency must be a sign or a short code, such as € or EUR, not {value!r}.")
    return value
