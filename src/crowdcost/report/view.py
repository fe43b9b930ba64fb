"""What a result shows, apart from where it is shown. Renderers escape every string in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from crowdcost.core.phrases import counted
from crowdcost.core.questions import ONLY


@dataclass(frozen=True)
class Table:
    """Formatted cells. Columns named in `numeric` align right, and row `marked` is the recommended one."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[str] = ()
    marked: int | None = None


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Commands:
    """Pairs of what to do and the shell line that does it (empty if there is none). Shell lines are never wrapped."""

    title: str
    steps: Sequence[tuple[str, str]]


Block: TypeAlias = str | Table | Bullets | Commands


@dataclass(frozen=True)
class View:
    """The answer first, one sentence per entry of `headline`; then the detail."""

    headline: Sequence[str]
    blocks: Sequence[Block] = ()


def stacked_tables(by_question: Mapping[str, Table]) -> Table:
    """Tables with the same columns as one, with each question's name on its first row."""
    if ONLY in by_question:
        return by_question[ONLY]
    rows = [
        [name if place == 0 else "", *row]
        for name, table in by_question.items()
        for place, row in enumerate(table.rows)
    ]
    first = next(iter(by_question.values()))
    return Table(["question", *first.columns], rows, first.numeric)


def rows_left_out(count: int, noun: str, field: str) -> list[Block]:
    """The line under a table that was cut short, if it was. `field` is the result's that has all rows."""
    how = f"The file that -o writes has them all, and so has .{field} in Python."
    return [f"And {counted(count, f'more {noun}')}. {how}"] if count > 0 else []
