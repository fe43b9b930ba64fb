"""What a sample shows of the rates, as a job's status and an audit both give it."""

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


def measured(found: Measurement, reference: str) -> Measured:
    basis = Basis(
        reference=reference,
        risk=found.risk,
        answers=found.answers,
        margin=float(found.margins.max()),
        unanswered=found.unanswered,
        uncovered=found.uncovered,
        declined=found.declined,
    )
    return Measured(rates=found.rates(), grades=found.mean_grades(), differences=found.differences(), basis=basis)
