"""How a job's sources compare with its experts, in tables."""

from crowdcost.core.phrases import estimate, money
from crowdcost.jobs.results.agreement import Agreement
from crowdcost.jobs.results.progress import Progress
from crowdcost.report.view import Table

_LABELS_PRICED = 1_000  # A single call costs too little to read.
_MOST_CONFUSIONS = 5
METHOD = (
    "Agreement is measured on the pilot's random tasks, and the brackets give a 90% interval. A source is called worse "
    "if another did better on the same tasks, by more than luck would explain."
)


def agreement_table(job: Progress, currency: str) -> Table | None:
    if not job.agreement or job.basis is None:
        return None
    figures = ["pilot tasks", f"agreed with {job.basis.reference}", f"{_LABELS_PRICED:,} labels cost"]
    rows = [
        [
            one.source + " (earlier guideline)" * one.is_earlier,
            f"{one.tasks:,}",
            estimate(one.agreed, one.low, one.high),
            money(round(one.price * _LABELS_PRICED, 8), currency),
        ]
        for one in job.agreement
    ]
    if len(rows) == 1:
        return Table(["source", *figures], rows, figures)
    rows = [[*row, _verdict(one, job)] for row, one in zip(rows, job.agreement, strict=True)]
    return Table(["source", *figures, "compared"], rows, figures)


def _verdict(one: Agreement, job: Progress) -> str:
    if one.is_worse:
        return "worse"
    return "best" if all(other.is_worse for other in job.agreement if other is not one) else "may be best"


def confusion_table(job: Progress) -> Table | None:
    """A single slip shows no confusion."""
    repeated = [one for one in job.confusions if one.times > 1][:_MOST_CONFUSIONS]
    if not repeated or job.basis is None:
        return None
    rows = []
    for one in repeated:
        question = f"{one.question}: " if one.question else ""
        rows.append([one.source, question + one.given, question + one.answer, f"{one.times:,}"])
    return Table(["source", "said", f"where {job.basis.reference} said", "times"], rows, ["times"])


def pilot_tables(job: Progress, currency: str) -> list[Table]:
    return [table for table in (agreement_table(job, currency), confusion_table(job)) if table]
