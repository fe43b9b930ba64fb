"""The score that a worker gave with each label. Nothing needs it, so a fault in it is only a notice."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags, Floats
from crowdcost.formats.cleaning.numbers import numbers_in, plain_text
from crowdcost.formats.cleaning.rules import LIKE_MISSING
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import candidates
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.rows import Place

NOT_READ = "The confidence was not read"
NOT_A_NUMBER = "is not a plain number. Write it like 0.85 or 85%, or leave it empty."


def confidence_column(spare: Sequence[str], notices: list[str]) -> str | None:
    if len(found := candidates(spare, "confidence")) > 1:
        notices.append(f"{NOT_READ}: it could be in any of {listed(found)}. Keep one.")
    return found[0] if len(found) == 1 else None


def read_confidence(column: Coded, worker: Coded, place: Place, notices: list[str]) -> Floats | None:
    """Each row's number, or NaN."""
    try:
        return _numbers(column, worker, place)
    except InputError as fault:
        notices.append(f"{NOT_READ}: {fault}")
        return None


def scores_in(cells: pl.Series) -> tuple[Floats, Flags, Flags]:
    """Each cell's number or NaN; whether it is a percentage; and whether it holds something else."""
    if cells.dtype.is_numeric():
        values = cells.cast(float).fill_nan(None)
        numbers, is_percent = values.to_numpy(), np.zeros(len(values), np.bool_)
    else:
        values = plain_text(cells).replace(list(LIKE_MISSING), None)
        is_percent = values.str.ends_with("%").fill_null(False).to_numpy()
        numbers = numbers_in(values.str.replace(r" ?%$", "")).to_numpy() / np.where(is_percent, 100, 1)
    return numbers, is_percent, values.is_not_null().to_numpy() & ~np.isfinite(numbers)


def _numbers(column: Coded, worker: Coded, place: Place) -> Floats:
    numbers, is_percent, unread = scores_in(column.values)

    def refuse(rows: np.ndarray, why: str) -> None:
        if len(rows := np.flatnonzero(rows)):
            raise InputError(f"{place(rows[:1])}: {shown(column.values[int(column.codes[rows[0]])])} {why}")

    refuse(unread[column.codes], NOT_A_NUMBER)
    # 85% is read as 0.85, which would put it far below the same worker's 80.
    gives_percent = np.isin(worker.codes, worker.codes[is_percent[column.codes]])
    refuse(gives_percent & (~is_percent & (numbers > 1))[column.codes], "has no %, unlike others by the same worker.")
    return np.asarray(numbers[column.codes])
