"""The sample for a job's rates, and the tasks' groups, as entries of the ledger."""

from collections.abc import Sequence
from io import BytesIO

import polars as pl

from crowdcost.core.joint import Joint
from crowdcost.jobs.ledger import events
from crowdcost.proof.rates.design import Design, Draw, Guess


def drawn_event(draw: Draw, joint: Joint) -> events.Drawn:
    design = draw.design
    columns = {"chance": design.chance, "frame_chance": design.frame_chance, "drawn": design.is_drawn}
    for question, (likeliest, percent) in enumerate(zip(design.guess.likeliest, design.guess.percent, strict=True)):
        columns |= {f"likeliest {question}": likeliest, f"percent {question}": percent}
    pl.DataFrame(columns | ({"coin": draw.coin} if draw.is_first else {})).write_parquet(file := BytesIO())
    return events.Drawn(
        classes=joint.sizes, paired=design.coin is not None, from_checks=draw.has_checks, rows=file.getvalue()
    )


def last_draw(found: Sequence[events.Drawn], joint: Joint) -> Draw:
    """The first has the coins. A guess from before a class was added is of no use, but its sample still is."""
    event, rows = found[-1], pl.read_parquet(found[-1].rows)
    coin = pl.read_parquet(found[0].rows, columns=["coin"])["coin"].to_numpy()
    guess = Guess.none(len(rows), joint)
    if event.classes == joint.sizes:
        questions = range(len(joint.sizes))
        guess = Guess(
            *(tuple(rows[f"{part} {one}"].to_numpy() for one in questions) for part in ("likeliest", "percent"))
        )
    design = Design(
        chance=rows["chance"].to_numpy(),
        is_drawn=rows["drawn"].to_numpy(),
        frame_chance=rows["frame_chance"].to_numpy(),
        guess=guess,
        coin=coin if event.paired else None,
    )
    return Draw(design, coin, has_checks=event.from_checks, is_first=False)
