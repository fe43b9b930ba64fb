"""Limits on input, and the wording that all messages about it share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from crowdcost.core.errors import InputError

MOST_CLASSES = 10_000
LONGEST_ID = 10_000
LONGEST_LABEL = 1_000
LONGEST_CELL = 10_000_000
DEEPEST_JSON = 100
MOST_COLUMNS = 100_000
MOST_SHEET_CELLS = 100_000_000
MOST_LISTED = 8  # Values or lines that a message shows.

FREE_TEXT = "The usual cause is a column of free text taken for the label; name the right one with --label."


def shown(value: object) -> str:
    """A user's value in quotes, cut short, with control characters spelled out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(
    values: Iterable[object], most: int = MOST_LISTED, show: Callable[[object], str] = shown, total: int = 0
) -> str:
    """`total` counts the values, where only the first few are given."""
    items = list(values)
    more = max(total, len(items)) - len(items[:most])
    return ", ".join(map(show, items[:most])) + (f" and {more:,} more" if more else "")


def at(unit: str, numbers: Sequence[int], total: int = 0) -> str:
    """`line 4`, or `lines 4, 9 and 12 more`."""
    return f"{unit}{'s' if max(total, len(numbers)) > 1 else ''} {listed(numbers, show=str, total=total)}"


class Faults:
    """Collects an input's faults, so that the user hears of all of them at once."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def __bool__(self) -> bool:
        return bool(self._messages)

    def add(self, message: str) -> None:
        self._messages.append(message)

    @contextmanager
    def collecting(self, place: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(f"{place}{error}")

    def raise_any(self) -> None:
        if self._messages:
            raise InputError("\n".join(dict.fromkeys(self._messages)))
