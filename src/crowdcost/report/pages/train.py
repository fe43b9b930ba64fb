"""A training plan as a page."""

from collections.abc import Sequence

from crowdcost.core.phrases import as_given, money, share
from crowdcost.planning.options import Verdict
from crowdcost.planning.training.advice import TheoryOptions, TrainingAdvice, TrainingOptions
from crowdcost.planning.training.splits import EXPERT, TrainTest
from crowdcost.report.charts.chart import Axis, Callout, Chart, Series, amount_axis, cost_title, named_axis, rate_axis
from crowdcost.report.pages.result import Section, result_page, tables_of
from crowdcost.report.text.train import PLAN_NAMES
from crowdcost.report.view import View


def train_page(view: View, advice: TrainingAdvice) -> str:
    splits, best, facts, options = advice.splits, advice.best, advice.facts, advice.options
    currency, budget = options.currency, options.budget
    if isinstance(advice.approach, TheoryOptions):
        aim = f"at most {as_given(advice.approach.epsilon or 0)} error"
        choice = "Each plan rests on a different bound from learning theory."
        caveat = "A guarantee is a theorem, and holds only if its assumptions do."
        x = named_axis("Plan", [PLAN_NAMES[split.strategy] for split in splits])
        chart = _chart(x, splits, best, None, options)
    else:
        measure = "agreement with the crowd" if facts.basis == "crowd" else "accuracy"
        aim = f"{as_given(options.target_accuracy or 0)} {measure}"
        choice = "Money can go to more instances, or to more labels for each."
        caveat = f"The {measure} is a forecast, with a {share(options.level)} chance to fall within its range."
        names = ["expert" if split.overlap == EXPERT else str(split.overlap) for split in splits]
        x = named_axis("Labels per instance", names)
        chart = _chart(x, splits, best, measure, options)
    goal = f"The best model for {money(budget, currency)}" if budget else f"The least cost of a model with {aim}"
    tone: Verdict = "cannot" if best is None else "undecided" if facts.err_together else "reaches"
    return result_page(
        "Training plan",
        f"{goal}, at {money(options.price, currency)} a crowd label.",
        view,
        [Section("The options", choice, [chart] if chart else [], tables_of(view)[0])],
        tone=tone,
        glossary=f"An instance is one training example, and overlap is the number of labels bought for each. {caveat}",
    )


def _chart(
    x: Axis, splits: Sequence[TrainTest], best: TrainTest | None, measure: str | None, options: TrainingOptions
) -> Chart | None:
    """What a budget buys, or what a target costs. A guarantee has no `measure`."""
    name, by_budget = "Forecast" if measure else "Guarantee", bool(options.budget)
    if by_budget:
        values = {one: one.accuracy if measure else 1 - one.accuracy for one in splits if one.accuracy is not None}
    else:  # Only the splits that reach the target: the others' costs buy something else.
        values = {one: one.cost for one in splits if one.cost is not None and one.note is None}
    if len(values) < 2:
        return None
    ranges = {one: (one.low or 0, one.high or 0) for one in values if by_budget and measure}
    if ranges:
        name += " with its range"
        y = rate_axis(f"The model's {measure}", [end for ends in ranges.values() for end in ends], from_zero=False)
    elif by_budget:
        y = rate_axis("The model's error, at most", list(values.values()))
    else:
        name += " that reaches the target"
        y = amount_axis(cost_title(options.currency), list(values.values()))
    series = []
    for look in sorted({int(split.extrapolated) for split in values}):
        placed = [(splits.index(split), split) for split in values if split.extrapolated == look]
        dots = [(place, values[split]) for place, split in placed]
        whiskers = [(place, *ranges[split]) for place, split in placed if ranges]
        series.append(Series(f"{name}, extrapolated" if look else name, look, dots=dots, whiskers=whiskers))
    callout = (
        Callout("Best", int(best.extrapolated), splits.index(best), values[best]) if best and best in values else None
    )
    return Chart(f"{y.title} for each option", x, y, series, callout=callout)
