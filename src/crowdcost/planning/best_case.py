"""A plan before any pilot: a majority vote of independent labels, of a stated accuracy."""

from dataclasses import dataclass

from scipy.special import ndtri

from crowdcost import theory
from crowdcost.planning.advice import Advice
from crowdcost.planning.options import Option, best_of, best_options, verdict_on
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import affordable_overlap

NEGLIGIBLE = 0.0005  # No budget is spent on going below this error.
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
    if terms.targets.error is None:
        target = max(NEGLIGIBLE, theory.majority_error(accuracy, max(1, affordable_overlap(terms)), classes=classes))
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
    cost = round(overlap * terms.tasks * terms.label_price, 8)
    return Option(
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


def pilot_sizes(classes: int, terms: Terms) -> list[tuple[float, int]]:
    """From the smallest: the least error that a pilot measures to within a third of itself, and the pilot's tasks.

    Each is large enough to meet every class.
    """
    precision = (3 * float(ndtri((1 + terms.level) / 2))) ** 2
    enough = max(_FEWEST_TASKS, _TASKS_PER_CLASS * classes)
    sizes = [(precision / (precision + tasks), tasks) for tasks in range(0, _MOST_TASKS, 50) if tasks >= enough]
    return [*sizes, (0.0, _MOST_TASKS)]


def next_pilot(error: float, classes: int, terms: Terms) -> NextPilot:
    error = terms.targets.error or error
    return pilot_of(next(tasks for least, tasks in pilot_sizes(classes, terms) if least <= error), terms)


def pilot_of(tasks: int, terms: Terms) -> NextPilot:
    tasks, overlap = min(tasks, terms.tasks), min(_PILOT_OVERLAP, max(2, terms.max_overlap))
    cost = tasks * overlap * terms.label_price + tasks * (terms.expert_price or 0)
    return NextPilot(tasks, overlap, round(cost, 8))
