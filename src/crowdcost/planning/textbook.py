"""What the formulas for independent labels would buy, to show beside a forecast."""

from dataclasses import dataclass

from crowdcost import theory
from crowdcost.planning.forecasting.measured import label_accuracy
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.terms import Terms

_MOST_OVERLAP = 301


@dataclass(frozen=True)
class Formula:
    """The overlap that a formula asks for, its cost and the error that it promises; or else the `reason` for none."""

    overlap: int | None = None
    cost: float | None = None
    error: float | None = None
    reason: str | None = None


def pilot_accuracy(scenario: Scenario) -> float:
    """The share of true labels: counted on the gold, or else the fitted crowd's."""
    counted = label_accuracy(scenario.pilot)
    return float((scenario.accuracy @ scenario.crowd.share).mean()) if counted is None else counted


def textbook(accuracy: float, classes: int, terms: Terms) -> Formula:
    """The exact majority error of independent labels."""
    overlap: int | None
    if terms.targets.error is None:
        overlap = affordable_overlap(terms)
        reason = "the budget does not cover one label per task"
    else:
        overlap = theory.least_overlap(accuracy, terms.targets.error, classes=classes, max_overlap=_MOST_OVERLAP)
        reason = f"no overlap up to {_MOST_OVERLAP} reaches the target"
    if not overlap:
        return Formula(reason=reason)
    return Formula(overlap, _cost(overlap, terms), theory.majority_error(accuracy, overlap, classes=classes))


def guarantee(accuracy: float, classes: int, terms: Terms) -> Formula:
    """Hoeffding's bound on the same error."""
    if terms.targets.error is None:
        overlap = affordable_overlap(terms)
        if not overlap:
            return Formula(reason="the budget does not cover one label per task")
    elif terms.targets.error == 0:
        return Formula(reason="no overlap guarantees an error of 0")
    else:
        enough = theory.hoeffding_overlap(accuracy, terms.targets.error, classes=classes)
        if isinstance(enough, theory.NoGuarantee):
            return Formula(reason=enough.reason)
        overlap = enough
    error = theory.hoeffding_error(accuracy, overlap, classes=classes)
    if isinstance(error, theory.NoGuarantee):
        return Formula(reason=error.reason)
    if error >= 1:
        return Formula(reason="the budget buys too few labels for the bound to fall below 100%")
    return Formula(overlap, _cost(overlap, terms), error)


def affordable_overlap(terms: Terms) -> int:
    per_overlap = terms.tasks * terms.label_price
    most = (terms.budget or 0) / per_overlap * (1 + 1e-9) if per_overlap else terms.max_overlap
    return int(min(terms.max_overlap, most))


def _cost(overlap: int, terms: Terms) -> float:
    return round(overlap * terms.tasks * terms.label_price, 8)
