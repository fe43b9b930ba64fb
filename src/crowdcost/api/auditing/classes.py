"""What an audit says beyond the share of wrong labels: each class, and each of several targets."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from crowdcost.api.auditing.audited import Audited
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import estimate
from crowdcost.formats.faults import shown
from crowdcost.planning.steps import recall_example
from crowdcost.proof.audit.strata import by_class, measured
from crowdcost.report.view import Table
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

VERDICTS = ("met", "undecided", "missed")

_CLASSES_SHOWN = 10
_RATES = [f"{rate}{end}" for rate in ("precision", "recall") for end in ("", "_low", "_high")]
_OVERLOOKED = 2.0  # A class is pointed out if it is surely missed so many times as often as tasks are wrong.


def audited_assessments(
    job: Audited, targets: Targets, stratum: Offsets, level: float, trusted: bool
) -> tuple[Assessment, ...]:
    """Of all the measured targets, the overall one first."""
    words, level = VERDICTS if trusted else VERDICTS[1:2] * 3, targets.level_for_each(level)
    return tuple(
        Assessment.of(
            one,
            measured(one, job.label, job.truth, job.blank, stratum, level),
            words if index >= targets.with_limit.start else None,
        )
        for index, one in enumerate(targets.measured)
    )


def class_frame(job: Audited, stratum: Offsets, level: float) -> pl.DataFrame:
    rows = list(by_class(job.label, job.truth, job.blank, job.before.settled, stratum, len(job.classes), level))
    schema = {"tasks": int, "audited": int} | dict.fromkeys(_RATES, float)
    return pl.DataFrame(rows, schema, orient="row").insert_column(0, job.classes.alias("label"))


def class_table(frame: pl.DataFrame) -> Table:
    """The least found first."""
    worst = frame.sort("recall", nulls_last=True, maintain_order=True).head(_CLASSES_SHOWN)
    rows = [
        [str(label), f"{tasks:,}", f"{audited:,}"]
        + ["unknown" if part[0] is None else estimate(*part) for part in (rates[3:], rates[:3])]
        for label, tasks, audited, *rates in worst.rows()
    ]
    if len(frame) > len(worst):
        rows.append([f"and {len(frame) - len(worst):,} more", "", "", "", ""])
    return Table(["class", "labelled", "audited", "recall", "precision"], rows, ["labelled", "audited"])


def overlooked(frame: pl.DataFrame, targets: Targets, high: float) -> Iterator[str]:
    """A class that the overall error hides. `high` is that error's."""
    if targets.costs or targets.tolerance:
        return
    held = [one.code for one in targets.of_classes if one.measure == "recall"]
    missed = frame.filter(~np.isin(np.arange(len(frame)), held), 1 - pl.col("recall_high") > _OVERLOOKED * high)
    for label, *recall in missed.sort("recall").select("label", *_RATES[3:]).head(1).rows():
        yield (
            f"The overall error hides the class {shown(label)}: only {estimate(*recall)} of it was found. "
            f"If it matters, set a target such as {recall_example(str(label))}."
        )
