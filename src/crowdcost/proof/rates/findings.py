"""What a sample shows of the rates, as a job's status and an audit both give it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from crowdcost.proof.rates.tables import Measurement


@dataclass(frozen=True, kw_only=True)
class Basis:
    """What the rates rest on: so many `answers` from the `reference`. Each interval is wrong with a chance of `risk`.

    `margin` is half the width of the widest. Drawn tasks that are `unanswered` add to that, and so do the `uncovered`
    ones, for which no sample stands yet. Tasks that the reference has `declined` are in no class.
    """

    reference: str
    risk: float
    answers: int
    margin: float
    unanswered: int
    uncovered: int
    declined: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measured:
    """All are None where there is no reference."""

    rates: pl.DataFrame | None = None
    grades: pl.DataFrame | None = None
    differences: pl.DataFrame | None = None
    basis: Basis | None = None


def measured(found: Sequence[Measurement], reference: str) -> Measured:
    """There is one for all the questions, or one for each."""
    basis = Basis(
        reference=reference,
        risk=found[0].risk,
        answers=max(one.answers for one in found),
        margin=max(float(one.margins.max()) for one in found),
        unanswered=max(one.unanswered for one in found),
        uncovered=max(one.uncovered for one in found),
        declined=max(one.declined for one in found),
    )
    return Measured(
        rates=pl.concat(one.rates() for one in found),
        grades=pl.concat(one.mean_grades() for one in found),
        differences=pl.concat(one.differences() for one in found),
        basis=basis,
    )
