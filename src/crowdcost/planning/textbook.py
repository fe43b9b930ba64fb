"""The formulas for independent labels: what they would buy, shown beside a forecast, and the plan before a pilot."""

from dataclasses import dataclass

from scipy.special import ndtri

from crowdcost import theory
from crowdcost.planning.advice import Advice
from crowdcost.planning.forecasting.measured import label_accuracy
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.options import ROUNDING, Option, Score, best_of, best_options, verdict_on
from crowdcost.planning.terms import Terms

_NEGLIGIBLE = 0.0005  # No budget is spent on going below this error.
_MOST_OVERLAP = 301
_PILOT_OVERLAP = 5
_FEWEST_TASKS, _MOST_TASKS, _TASKS_PER_CLASS = 200, 2_000, 20


@dataclass(frozen=True)
class Formula:
    """The overlap that a formula asks for, its cost and the error that it promises; or else the `reason` for none."""

    overlap: int | None = None
    cost: float | None = None
    error: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class NextPilot:
    """A pilot with gold for every task. `cost` includes the gold if experts have a price."""

    tasks: int
    overlap: int
    cost: float


def pilot_accuracy(scenario: Scenario) -> float:
    """The share of true labels: counted on the gold, or else the fitted crowd's."""
    counted = label_accuracy(scenario.pilot)
    return float((scenario.accuracy @ scenario.crowd.share).mean()) if counted is None else counted


def textbook(accuracy: float, classes: int, terms: Terms) -> Formula:
    """The exact majority error of independent labels."""
    overlap: int | None
    if terms.targets.error is None:
        overlap = _affordable_overlap(terms)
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
        overlap = _affordable_overlap(terms)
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


def _affordable_overlap(terms: Terms) -> int:
    per_overlap = terms.tasks * terms.label_price
    most = (terms.budget or 0) / per_overlap * (1 + ROUNDING) if per_overlap else terms.max_overlap
    return int(min(terms.max_overlap, most))


def best_case(accuracy: float, classes: int, terms: Terms) -> Advice | None:
    """A majority vote of independent labels of this accuracy. None if no strategy that was asked for applies."""
    if terms.targets.error is None:
        target = max(_NEGLIGIBLE, theory.majority_error(accuracy, max(1, _affordable_overlap(terms)), classes=classes))
    else:
        target = terms.targets.error
    # Under a budget too, the fewest labels that do as well: an even one often adds nothing.
    overlap = theory.least_overlap(accuracy, target, classes=classes, max_overlap=terms.max_overlap)
    crowd = majority_vote(accuracy, classes, overlap or (terms.max_overlap if accuracy > 1 / classes else 1), terms)
    options = [*([crowd] if "fixed" in terms.strategies else []), *best_options([], terms).values()]
    return Advice(options, best_of(options, terms), crowd) if options else None


def majority_vote(accuracy: float, classes: int, overlap: int, terms: Terms) -> Option:
    # Rounded, so that an error which is the target on paper reaches it.
    error = float(f"{theory.majority_error(accuracy, overlap, classes=classes):.12g}")
    cost, score = _cost(overlap, terms), Score(error, error, error)
    return Option(
        strategy="fixed",
        method="majority",
        overlap=overlap,
        expert_share=0.0,
        cost=cost,
        error=error,
        low=error,
        high=error,
        verdict=verdict_on(score, cost, terms.limit, terms.budget),
        _score=score,
        _question_shares=(0.0,),
    )


def next_pilot(error: float, classes: int, terms: Terms) -> NextPilot:
    """The smallest that measures the target, or else `error`, to within a third of itself, and meets every class."""
    error = terms.targets.error or error
    precision = (3 * float(ndtri((1 + terms.level) / 2))) ** 2
    fewest = max(_FEWEST_TASKS, _TASKS_PER_CLASS * classes)
    enough = (size for size in range(0, _MOST_TASKS, 50) if size >= fewest and precision / (precision + size) <= error)
    tasks = min(next(enough, _MOST_TASKS), terms.tasks)
    overlap = min(_PILOT_OVERLAP, max(2, terms.max_overlap))
    cost = tasks * overlap * terms.label_price + tasks * (terms.expert_price or 0)
    return NextPilot(tasks, overlap, round(cost, 8))


def _cost(overlap: int, terms: Terms) -> float:
    return round(overlap * terms.tasks * terms.label_price, 8)
