"""A plan before any pilot: a majority vote of independent labels, of a stated accuracy."""

import math
from dataclasses import dataclass

from scipy.special import ndtri

from crowdcost import theory
from crowdcost.planning.advice import Advice
from crowdcost.planning.options import Option, best_of, best_options, verdict_on
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import affordable_overlap

_NEGLIGIBLE = 0.0005  # No budget is spent on going below this error.
_PILOT_OVERLAP = 5
_FEWEST_TASKS, _MOST_TASKS, _TASKS_PER_CLASS = 200, 2_000, 20


@dataclass(frozen=True)
class NextPilot:
    """A pilot with gold for every task. `cost` includes the gold if experts have a price."""

    tasks: int
    overlap: int
    cost: float


def best_case(accuracy: float, classes: int, terms: Terms) -> Advice | None:
    """None if no strategy that was asked for applies."""
    if terms.target_error is None:
        target = max(_NEGLIGIBLE, theory.majority_error(accuracy, max(1, affordable_overlap(terms)), classes=classes))
    else:
        target = terms.target_error
    # Under a budget too, the fewest labels that do as well: an even one often adds nothing.
    overlap = theory.least_overlap(accuracy, target, classes=classes, max_overlap=terms.max_overlap)
    overlap = overlap or (terms.max_overlap if accuracy > 1 / classes else 1)
    error = theory.majority_error(accuracy, overlap, classes=classes)
    if terms.target_error is not None and math.isclose(error, terms.target_error):
        error = terms.target_error
    cost = round(overlap * terms.tasks * terms.label_price, 8)
    crowd = Option(
        strategy="fixed",
        method="majority",
        overlap=overlap,
        expert_share=0.0,
        cost=cost,
        error=error,
        low=error,
        high=error,
        verdict=verdict_on(error, error, cost, terms),
    )
    options = [*([crowd] if "fixed" in terms.strategies else []), *best_options([], terms).values()]
    return Advice(options, best_of(options, terms), crowd) if options else None


def next_pilot(error: float, classes: int, terms: Terms) -> NextPilot:
    """Enough gold to measure `error` to within a third of itself, and to meet each class."""
    error = terms.target_error or max(error, 0.01)
    precise = (3 * ndtri((1 + terms.level) / 2)) ** 2 * (1 - error) / error
    wanted = min(max(precise, _FEWEST_TASKS, _TASKS_PER_CLASS * classes), _MOST_TASKS)
    tasks = min(terms.tasks, 50 * math.ceil(wanted / 50))
    overlap = min(_PILOT_OVERLAP, max(2, terms.max_overlap))
    return NextPilot(tasks, overlap, round(tasks * (overlap * terms.label_price + (terms.expert_price or 0)), 8))
