"""Amounts that are shown with their total, and the unit prices beside them. A reader can check the sums."""

from collections.abc import Sequence
from decimal import Decimal

from crowdcost.core.phrases import in_currency, money, plain_number

_CENTS = 2
_MOST_PLACES = 8  # Beyond these, a sum of prices has only dust.
_PRICE_DIGITS = 6
_MEAN_DIGITS = 3


def itemised(amounts: Sequence[float], currency: str) -> tuple[list[str], str]:
    """Each amount, and their total. As written, they add up exactly."""
    exact = [Decimal(str(round(amount, _MOST_PLACES))) for amount in amounts]
    places = _places(exact)
    scaled = [amount.scaleb(places) for amount in exact]
    units, total = [int(amount) for amount in scaled], round(sum(scaled, Decimal()))
    # All are rounded down, and those that lost most by it make up what the total lacks.
    by_loss = sorted(range(len(units)), key=lambda row: units[row] - scaled[row])
    for row in by_loss[: total - sum(units)]:
        units[row] += 1
    *parts, whole = (_written(Decimal(count).scaleb(-places), places, currency) for count in (*units, total))
    return parts, whole


def unit_price(price: float, currency: str) -> str:
    """`$0.60` or `$0.05125`, in full, so that it can be multiplied. An uneven mean is `about $0.000417`."""
    digits = Decimal(plain_number(price, _PRICE_DIGITS))
    if digits != Decimal(plain_number(price, 2 * _PRICE_DIGITS)):
        return f"about {money(float(plain_number(price, _MEAN_DIGITS)), currency)}"
    return _written(digits, 0 if digits == int(digits) else _CENTS, currency)


def _places(amounts: Sequence[Decimal]) -> int:
    """None for whole amounts. Else cents, or as many as keep two digits of the smallest, lest it look free."""
    if all(amount == int(amount) for amount in amounts):
        return 0
    smallest = min(amount for amount in amounts if amount)
    return min(max(_CENTS, 1 - smallest.adjusted()), _MOST_PLACES)


def _written(amount: Decimal, places: int, currency: str) -> str:
    """With no zeros at the end, but for those of the cents."""
    needed = len(f"{amount:f}".partition(".")[2].rstrip("0"))
    return in_currency(f"{amount:,.{max(needed, min(places, _CENTS))}f}", currency)
