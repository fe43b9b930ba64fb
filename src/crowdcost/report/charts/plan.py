"""The charts of a plan and of a forecast."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from crowdcost import theory
from crowdcost.core.phrases import chosen, money
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.forecasting.measured import majority_errors
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.nearby_quotes import NearbyQuote
from crowdcost.planning.options import Option, all_options, crowd_estimate
from crowdcost.planning.overlaps import OverlapForecast
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import majority_vote, pilot_accuracy
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.charts.chart import Axis, Callout, Chart, Point, Rule, Series, amount_axis, cost_title, rate_axis
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.plan_option import strategy_name
from crowdcost.specification.targets import Targets

_ByOverlap: TypeAlias = Sequence[tuple[float, Estimate]]

JOB_NAME = "Job with proof"
_LOOKS = 6  # Those that strategies and questions share, in style.py and in a page's style sheet.
_JOB_LOOK = _LOOKS  # The one after them, a black star.
_BEST_CASE_OVERLAPS = 15  # A best case is drawn at least this far.


def cost_chart(facts: PlanFacts) -> Chart:
    """The least error that each strategy buys at each cost, and the quoted job at the target that it proves.

    It draws the error that the plan goes by: the high end of the interval for a target, and the middle for a budget.
    """
    advice, terms, quote = facts.advice, facts.terms, facts.quote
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
    rule = _goal_rule(terms)
    verdict = "Best case" if facts.next_pilot else "Recommended" if advice.best else "Nearest"
    callout = Callout(verdict, _look(advice.nearest), *_point(advice.nearest, terms))
    if quote:
        job = Series(JOB_NAME, _JOB_LOOK, dots=[(quote.cost, rule.value)], spans=[(rule.value, quote.low, quote.high)])
        series, callout = [job, *series], Callout("Recommended", _JOB_LOOK, quote.cost, rule.value)
    points = [point for one in series for point in (*one.line, *one.dots)]
    costs, errors = [cost for cost, _ in points], [error for _, error in points]
    costs += [quote.low, quote.high] if quote else []
    (costs if rule.upright else errors).append(rule.value)
    return Chart(
        "Cost against error",
        amount_axis(cost_title(terms.currency), costs, focus=callout.x),
        _error_axis(facts, errors),
        series,
        [rule],
        callout,
    )


def quote_chart(nearby: Sequence[NearbyQuote], own: int) -> Chart:
    """The job's cost against its target. `own` is the place of the plan's own quote."""
    terms = nearby[own].terms
    if terms.has_several_targets:
        title = "Mistakes allowed, in times this plan's"
        ticks = [(one.factor, f"{one.factor:g}") for one in nearby]
    else:
        title = f"Target {_measure_name(terms.measure).lower()}"
        # Four digits fit on a phone. The table has them all.
        ticks = [(one.factor, chosen(terms.measure, float(f"{one.terms.limit:.4g}"))) for one in nearby]
    points = [(one.factor, one.quote.cost) for one in nearby]
    band = [(one.factor, one.quote.low, one.quote.high) for one in nearby]
    return Chart(
        "Cost of the job with proof against its target",
        Axis(title, nearby[0].factor, nearby[-1].factor, ticks),
        _plain_axis(cost_title(terms.currency), [one.quote.high for one in nearby]),
        [Series(f"{JOB_NAME}, and the range of its cost", _JOB_LOOK, line=points, dots=points, band=band)],
        callout=Callout("This plan", _JOB_LOOK, *points[own]),
    )


def _error_axis(facts: PlanFacts, values: Sequence[float]) -> Axis:
    terms, measure = facts.terms, facts.terms.overall_measure
    name = _measure_name(measure)
    if terms.has_several_targets:
        return _plain_axis("Worst target's mistakes, in times what it allows", values)
    if isinstance(facts.basis, AssumedCrowd):
        title = "Error in the best case"
    elif terms.limit is not None:
        title = f"{name} at the high end of its range"
    else:
        title = f"Expected {name.lower()}{', on average over the questions' if terms.has_named_questions else ''}"
    return measure_axis(title, values, measure)


def measure_axis(title: str, values: Sequence[float], measure: str) -> Axis:
    return _plain_axis(title, values) if measure == "cost" else rate_axis(title, values)


def _plain_axis(title: str, values: Sequence[float]) -> Axis:
    return amount_axis(title, [0, 1.04 * max(values)])


def _measure_name(measure: str) -> str:
    return "Mean cost of mistakes" if measure == "cost" else "Error"


def plan_overlap_chart(facts: PlanFacts, pilot: FittedPilot, questions: Sequence[str]) -> Chart | None:
    """Of named questions, only these are drawn. None with a recall or a precision, which have no one line to draw."""
    terms, floor = facts.terms, facts.candidates.floor
    if any(terms.questions[name].by_class for name in questions):
        return None
    fixed = [purchase for purchase in facts.candidates.purchases if purchase.strategy == "fixed"]

    def by_overlap(question: str, method: str) -> _ByOverlap:
        own = terms.about(question)
        return [(one.overlap, crowd_estimate(one.about(question).curve, own)) for one in fixed if one.method == method]

    if floor is None:
        return _questions_chart({name: by_overlap(name, fixed[0].method) for name in questions}, terms.overall_measure)
    forecasts = {method: by_overlap(ONLY, method) for method in dict.fromkeys(one.method for one in fixed)}
    return _overlap_chart(forecasts, crowd_estimate(floor, terms), pilot.scenarios[ONLY], terms.limit, terms.targets)


def forecast_chart(questions: Mapping[str, OverlapForecast], method: str) -> Chart:
    rows = {name: list(found.estimates.items()) for name, found in questions.items()}
    if only := questions.get(ONLY):
        return _overlap_chart({method: rows[ONLY]}, only.floor, only.scenario, None, only.targets)
    return _questions_chart(rows, "cost" if any(found.targets.costs for found in questions.values()) else "error")


def _questions_chart(forecasts: Mapping[str, _ByOverlap], measure: str) -> Chart:
    """A line and a band for each question."""
    series = [
        _forecast_series(name, place % _LOOKS, rows, has_band=True)
        for place, (name, rows) in enumerate(forecasts.items())
    ]
    overlaps = [overlap for overlap, _ in next(iter(forecasts.values()))]
    highs = [found.high for rows in forecasts.values() for _, found in rows]
    return Chart(
        f"{_measure_name(measure)} against labels per task",
        amount_axis("Labels per task", [1, *overlaps], whole=True),
        measure_axis(f"{_measure_name(measure)} of the crowd alone", highs, measure),
        series,
    )


def _forecast_series(name: str, look: int, rows: _ByOverlap, *, has_band: bool) -> Series:
    line = [(overlap, found.error) for overlap, found in rows]
    band = [(overlap, found.low, found.high) for overlap, found in rows]
    return Series.through(name, look, line, band if has_band else [])


def _overlap_chart(
    forecasts: Mapping[str, _ByOverlap], floor: Estimate, scenario: Scenario, target: float | None, targets: Targets
) -> Chart:
    """For a lone question: a line for each method, of which the first gets the band."""
    series = [
        _forecast_series(f"Forecast for {method_words(method)}", 2 * place, rows, has_band=place == 0)
        for place, (method, rows) in enumerate(forecasts.items())
    ]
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
    return Rule(f"Target {chosen(measure, target)}", target)


def _goal_rule(terms: Terms) -> Rule:
    if terms.budget is not None:
        return Rule(f"Budget {money(terms.budget, terms.currency)}", terms.budget, upright=True)
    limit = terms.limit or 0
    return Rule("Targets", limit) if terms.measure == "several" else target_rule(limit, terms.measure)


def _look(option: Option) -> int:
    return list(STRATEGIES).index(option.strategy) % _LOOKS


def _point(option: Option, terms: Terms) -> Point:
    score = option._score
    return option.cost, score.error / len(terms.questions) if terms.limit is None else score.high


def _drawn_options(facts: PlanFacts) -> Iterable[Option]:
    basis, terms = facts.basis, facts.terms
    if not isinstance(basis, AssumedCrowd):
        return all_options(facts.candidates.purchases, terms)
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
