"""What each experiment hands back."""

from dataclasses import dataclass

import polars as pl
from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Reproduced:
    """The plotted numbers, their picture, and what they show in a sentence or two."""

    table: pl.DataFrame
    picture: Figure
    finding: str


def mean_and_error(trials: pl.DataFrame, measure: str) -> pl.DataFrame:
    """Average `measure` over the rows that agree in every other column."""
    value = pl.col(measure)
    return trials.group_by(pl.exclude(measure), maintain_order=True).agg(
        value.mean(), standard_error=(value.std() / pl.len().sqrt())
    )
