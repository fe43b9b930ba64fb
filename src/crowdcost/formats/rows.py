"""What a reader finds in one file or frame, before the rules are applied."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import shown

RowNumbers: TypeAlias = NDArray[np.intp]
# Takes row numbers, counted from 0, to words such as "pilot.csv, lines 4, 9".
Place: TypeAlias = Callable[[RowNumbers], str]
Kind: TypeAlias = Literal["gold", "expert", "test", "final"]
KINDS: tuple[Kind, Kind] = ("gold", "expert")


def refuse_rows(rows: pl.DataFrame, place: Place, is_bad: pl.Expr, why: str) -> None:
    """`rows` have their numbers in the column `row`. `why` can show a bad row's cells, as in `{price}`."""
    if len(bad := rows.filter(is_bad)):
        cells = {name: shown(cell or "") for name, cell in bad.row(0, named=True).items()}
        raise InputError(f"{place(bad['row'].to_numpy())}: {why.format(**cells)}")


@dataclass(frozen=True, eq=False)
class KnownAnswers:
    """Known answers. A platform's `test` questions count as expert answers, since they are no sample of the job."""

    kind: Kind
    task: Coded
    label: Coded
    place: Place


@dataclass(frozen=True, eq=False)
class LabelRows:
    """A row per label. `times` is called only if a worker's repeats differ, and `data` only for an import file."""

    format: str
    task: Coded
    worker: Coded
    label: Coded
    place: Place
    times: Callable[[], pl.Series] | None = None
    confidence: Floats | None = None
    answers: Sequence[KnownAnswers] = ()
    left_out: Counter[str] = field(default_factory=Counter)
    notices: Sequence[str] = ()
    # Notices for the cases that no task has two workers, and that workers never differ.
    if_unshared: str | None = None
    if_unanimous: str | None = None
    data: Callable[[], pl.DataFrame] | None = None
    # Loads each row's task and worker, with its source, its price or both.
    selling: Callable[[], pl.DataFrame] | None = None
    # Tasks that belong to the job even if no row has them.
    other_tasks: pl.Series | None = None
