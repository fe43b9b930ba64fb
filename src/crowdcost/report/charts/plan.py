"""The charts of a plan and of a forecast."""

from collections.abc import Iterable, Sequence

from crowdcost import theory
from crowdcost.core.phrases import chosen
from crowdcost.planning.best_case import majority_vote
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.forecasting.measured import majority_errors
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.options import Option, all_options, crowd_estimate, judged
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import pilot_accuracy
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.charts.chart import Axis, Callout, Chart, Point, Rule, Series, amount_axis, cost_title, rate_axis
from crowdcost.report.plan_facts import Guess, PilotFacts, PlanFacts
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import phrase
from crowdcost.report.text.plan_phrases import PLAN_PHRASES
from crowdcost.specification.targets import Targets

_PLAIN_NAMES = {
    "fixed": "Plain crowd",
    "escalate": "Crowd, then experts",
    "adaptive": "Crowd in rounds",
    "screen": "Screened crowd",
    "expert": "Experts only",
    "cascade": "Sources in turn",
}
_LOOKS = 6  # In style.py, and in a page's style sheet.
_BEST_CASE_OVERLAPS = 15  # A best case is drawn at least this far.


def strategy_name(strategy: str) -> str:
    return _PLAIN_NAMES.get(strategy, strategy)


def method_words(method: str) -> str:
    return "majority vote" if method == "majority" else f"the method {method}"


def cost_chart(facts: PlanFacts) -> Chart:
    """The least error that each strategy buys at each cost.

    It draws the error that the plan goes by: the high end of the interval for a target, and the middle for a budget.
    """
    advice, terms, basis = facts.advice, facts.terms, facts.basis
    offers = {option.strategy: list[Point]() for option in advice.options}
    for option in _drawn_options(facts):
        offers.get(option.strategy, []).append(_point(option, terms))
    # No purchase is worth more than experts alone would cost. Without them, show what some more money would buy.
    reach = 0 if "expert" in offers else 3 * advice.nearest.cost
    reach = max(reach, terms.budget or 0, *(option.cost for option in advice.options))
    series = [
        Series(
            strategy_name(option.strategy),
            _look(option),
            line=_frontier(offers[option.strategy], _point(option, terms), reach),
            dots=[_point(option, terms)],
        )
        for option in advice.options
    ]
    points = [point for one in series for point in (*one.line, *one.dots)]
    costs, errors = [cost for cost, _ in points], [error for _, error in points]
    goal, verdict = (phrase(name, PLAN_PHRASES, facts.blanks()) for name in ("goal_line", "callout"))
    rule = Rule(goal, terms.budget or terms.bar or 0, upright=terms.budget is not None)
    (costs if rule.upright else errors).append(rule.value)
    name = _measure_name(terms.targets.measure)
    title = f"Expected {name.lower()}" if terms.bar is None else f"{name} at the high end of its range"
    axis = measure_axis("Error in the best case" if isinstance(basis, Guess) else title, errors, terms.targets.measure)
    return Chart(
        "Cost against error",
        amount_axis(cost_title(facts.currency), costs, focus=advice.nearest.cost),
        _plain_axis("Worst target's mistakes, in times what it allows", errors) if terms.targets.by_class else axis,
        series,
        [rule],
        Callout(verdict, _look(advice.nearest), *_point(advice.nearest, terms)),
    )


def measure_axis(title: str, values: Sequence[float], measure: str) -> Axis:
    return _plain_axis(title, values) if measure == "cost" else rate_axis(title, values)


def _plain_axis(title: str, values: Sequence[float]) -> Axis:
    return amount_axis(title, [0, 1.04 * max(values)])


def _measure_name(measure: str) -> str:
    return "Mean cost of mistakes" if measure == "cost" else "Error"


def plan_overlap_chart(facts: PlanFacts, evidence: PilotFacts) -> Chart | None:
    """None among several targets, which have no one line to draw."""
    if evidence.study.floor is None:
        return None
    terms, forecasts = facts.terms, dict[str, list[tuple[float, Estimate]]]()
    for purchase in evidence.study.purchases:
        if purchase.strategy == "fixed":
            found = crowd_estimate(purchase.curve, terms)
            forecasts.setdefault(purchase.method, []).append((purchase.overlap, found))
    floor = crowd_estimate(evidence.study.floor, terms)
    return overlap_chart(forecasts, floor, evidence.scenario, terms.targets.error, terms.targets)


def overlap_chart(
    forecasts: dict[str, list[tuple[float, Estimate]]],
    floor: Estimate,
    scenario: Scenario,
    target: float | None,
    targets: Targets,
) -> Chart:
    """`forecasts` has rows of overlap and error for each method; the first method gets the band."""
    series = []
    for index, (method, rows) in enumerate(forecasts.items()):
        line = [(overlap, found.error) for overlap, found in rows]
        band = [] if index else [(overlap, found.low, found.high) for overlap, found in rows]
        series.append(Series.through(f"Forecast for {method_words(method)}", 2 * index, line, band))
    overlaps = [int(overlap) for overlap, _ in next(iter(forecasts.values()))]
    measure = targets.measure
    series += _references(scenario, sorted({1, *overlaps})) if targets.is_plain else []
    errors = [point[-1] for one in series for point in (*one.line, *one.dots, *one.band, *one.whiskers)]
    level = Rule(f"Levels off near {targets_text.figure(measure, floor.error)}", floor.error, faint=True)
    rules = [level] if scenario.shows_floor else []
    rules += [] if target is None else [target_rule(target, measure)]
    return Chart(
        f"{_measure_name(measure)} against labels per task",
        amount_axis("Labels per task", [1, *overlaps], whole=True),
        measure_axis(f"{_measure_name(measure)} of the crowd alone", errors + [rule.value for rule in rules], measure),
        series,
        rules,
    )


def _references(scenario: Scenario, overlaps: Sequence[int]) -> list[Series]:
    """What a forecast is compared with: the pilot's own errors, if it has gold, and the textbook's."""
    accuracy, classes = pilot_accuracy(scenario), scenario.pilot.classes
    measured = [(overlap, error) for overlap, error, _ in majority_errors(scenario.pilot, overlaps[-1], scenario.seed)]
    textbook = [(overlap, theory.majority_error(accuracy, overlap, classes=classes)) for overlap in overlaps]
    found = [Series("Majority vote measured in the pilot", 1, dots=measured)] if measured else []
    return [*found, Series.through("Textbook formula", 3, textbook)]


def target_rule(target: float, measure: str = "error") -> Rule:
    return Rule(phrase("goal_line", PLAN_PHRASES, {"target": chosen(measure, target)}), target)


def _look(option: Option) -> int:
    return list(STRATEGIES).index(option.strategy) % _LOOKS


def _point(option: Option, terms: Terms) -> Point:
    return option.cost, option.error if terms.bar is None else judged(option)[1]


def _drawn_options(facts: PlanFacts) -> Iterable[Option]:
    basis, terms = facts.basis, facts.terms
    if not isinstance(basis, Guess):
        return all_options(basis.study.purchases, terms)
    deepest = min(terms.max_overlap, max(_BEST_CASE_OVERLAPS, int(facts.advice.crowd.overlap)))
    return (majority_vote(basis.accuracy, basis.classes, overlap, terms) for overlap in range(1, deepest + 1))


def _frontier(points: Sequence[Point], option: Point, reach: float) -> list[Point]:
    """The option, and the points up to a cost of `reach` that no cheaper one beats. One point makes no line."""
    kept: list[Point] = []
    for cost, error in sorted(points):
        if cost <= reach and (not kept or error < kept[-1][1] - 1e-9):
            kept.append((cost, error))
    if not any(abs(error - option[1]) <= 1e-9 for _, error in kept):
        kept = sorted([*kept, option])
    return kept if len(kept) > 1 else []
