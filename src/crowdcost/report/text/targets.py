"""Targets, and where a job stands on them, in words."""

from collections.abc import Sequence
from typing import Protocol

from crowdcost.core.phrases import chosen, counted, estimate, joined, percent, plain_number, span
from crowdcost.formats.costs import Cost
from crowdcost.formats.faults import shown
from crowdcost.report.view import Table
from crowdcost.specification.loss import Loss
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

_COST_DIGITS = 3
_COSTS_SHOWN = 4


class Measured(Protocol):
    """A target, an assessment, or what a job has proven."""

    @property
    def measure(self) -> str: ...
    @property
    def label(self) -> str | None: ...


def figure(measure: str, value: float) -> str:
    """A measured or forecast value."""
    return plain_number(value, _COST_DIGITS) if measure == "cost" else percent(value)


def figures(measure: str, value: float, low: float, high: float) -> str:
    """A value with its interval: `9.8% (7.6-12.0%)`, or `0.52 (0.41-0.66)` for a mean cost."""
    if measure != "cost":
        return estimate(value, low, high)
    return figure(measure, value) + ("" if low == high else f" ({ends(measure, low, high)})")


def ends(measure: str, low: float, high: float) -> str:
    return f"{figure(measure, low)}-{figure(measure, high)}" if measure == "cost" else span(low, high)


def wrong(tolerance: int) -> str:
    """What follows "labels that are"."""
    return f"off by more than {counted(tolerance, 'grade')}" if tolerance else "wrong"


def heading(one: Measured, tolerance: int) -> str:
    if one.label is not None:
        return f"{one.measure.capitalize()} of {shown(one.label)}"
    return "Mean cost of mistakes" if one.measure == "cost" else f"Share of labels {wrong(tolerance)}"


def bound(one: Measured, value: float) -> str:
    """`at most 5%`, `at least 90%`."""
    return f"at {'most' if one.label is None else 'least'} {chosen(one.measure, value)}"


def clause(one: Measured, value: float, tolerance: int) -> str:
    """What follows "labels with"."""
    if one.measure == "error":
        return f"{bound(one, value)} {wrong(tolerance)}"
    if one.label is None:
        return f"a mean cost of {bound(one, value)}"
    return f"a {one.measure} of {bound(one, value)} for {shown(one.label)}"


def found(assessments: Sequence[Assessment]) -> str:
    """`error 4.1% (3.0-5.2%) and recall of 'spam' 93.0% (90.1-95.2%)`."""
    return joined([f"{one.name} {figures(one.measure, one.value, one.low, one.high)}" for one in assessments])


def asked(targets: Targets) -> str:
    """`at most 5% wrong and a recall of at least 90% for 'spam'`."""
    return joined([clause(one, one.wanted, targets.tolerance) for one in targets.limited])


def table(assessments: Sequence[Assessment], tolerance: int) -> Table:
    rows = [
        [
            heading(one, tolerance),
            "" if one.wanted is None else bound(one, one.wanted),
            figures(one.measure, one.value, one.low, one.high),
            one.verdict or "",
        ]
        for one in assessments
    ]
    return Table(["measure", "target", "measured", ""], rows)


def meaning(targets: Targets) -> list[str]:
    """What the error or the mean cost counts, if not every wrong label alike."""
    sentences = []
    if targets.tolerance:
        sentences.append(f"A label at most {counted(targets.tolerance, 'grade')} off does not count as a mistake.")
    if targets.costs:
        sentences.append(f"In the mean cost per task, {priced(targets.costs)}, and any other mistake 1.")
    return sentences


def loss_notes(targets: Targets, loss: Loss) -> list[str]:
    """How mistakes were weighed in choosing labels."""
    return [*meaning(targets), weighing(loss.costs)] if targets.by_class else meaning(targets)


def weighing(costs: Sequence[Cost]) -> str:
    """How recall, precision and error were traded against each other."""
    if all(cost == 1 for *_, cost in costs):
        return "To balance the targets, all mistakes weigh the same."
    return f"To balance the targets, {priced(costs)}, and any other mistake 1."


def priced(costs: Sequence[Cost]) -> str:
    dearest = sorted(costs, key=lambda cost: -cost[2])[:_COSTS_SHOWN]
    parts = [f"{shown(true)} given as {shown(given)} counts {plain_number(cost, 6)}" for true, given, cost in dearest]
    more = len(costs) - len(dearest)
    return ", ".join([*parts, *[f"{counted(more, 'more mistake')} as priced"] * (more > 0)])
