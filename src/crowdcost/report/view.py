"""What a result shows, apart from where it is shown. Renderers escape every string in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias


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
