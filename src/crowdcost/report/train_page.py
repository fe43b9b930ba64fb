"""A training plan as a page."""

from collections.abc import Mapping, Sequence
from typing import Any

from crowdcost.planning.options import Verdict
from crowdcost.planning.training.splits import EXPERT, Split
from crowdcost.report.chart import Callout, Chart, Series, amount_axis, cost_title, named_axis, rate_axis
from crowdcost.report.phrases import money, share
from crowdcost.report.result_page import Section, result_page, tables_of
from crowdcost.report.train_text import Facts
from crowdcost.report.view import View


def train_page(
    view: View, splits: Sequence[Split], best: Split | None, facts: Facts, settings: Mapping[str, Any]
) -> str:
    guaranteed, currency = facts.basis == "guarantee", settings["currency"]
    measure = "agreement with the crowd" if facts.basis == "crowd" else "accuracy"
    if settings["budget"] is not None:
        goal = f"The best model for {money(settings['budget'], currency)}"
        shown = "the error that each plan guarantees" if guaranteed else f"the model's {measure} after each purchase"
    else:
        aim = f"at most {share(settings['epsilon'])} error" if guaranteed else share(settings["target_accuracy"])
        goal = f"The least cost of a model with {aim}{'' if guaranteed else f' {measure}'}"
        shown = "what each way of reaching the target costs"
    chart = _chart(splits, best, settings, guaranteed, measure)
    choice = (
        "Each plan rests on a different theorem."
        if guaranteed
        else "Money can go to more instances, or to more labels for each."
    )
    text = f"{choice} The chart shows {shown}." if chart else choice
    glossary = "An instance is one training example, and overlap is the number of labels bought for each. " + (
        "A guarantee is a theorem, and holds only if its assumptions do."
        if guaranteed
        else f"The {measure} is a forecast, with a {share(settings['level'])} chance to fall within its range."
    )
    tone: Verdict = "cannot" if best is None else "undecided" if facts.err_together else "reaches"
    return result_page(
        "Training plan",
        f"{goal}, at {money(settings['price'], currency)} a crowd label.",
        view,
        [Section("The options", text, [chart] if chart else [], tables_of(view)[0])],
        tone=tone,
        glossary=glossary,
    )


def _chart(
    splits: Sequence[Split], best: Split | None, settings: Mapping[str, Any], guaranteed: bool, measure: str
) -> Chart | None:
    """What the goal leaves open: the model's quality for a budget, and the cost for a target."""
    for_budget = settings["budget"] is not None
    values = {
        place: (1 - split.accuracy if guaranteed else split.accuracy) if for_budget else split.cost or 0.0
        for place, split in enumerate(splits)
        if split.accuracy is not None and (for_budget or split.note is None)
    }
    if not values:
        return None
    ranged = for_budget and not guaranteed
    whiskers = [(place, splits[place].low or 0, splits[place].high or 0) for place in values] if ranged else []
    if ranged:
        y = rate_axis(f"Model's {measure}", [end for _, *ends in whiskers for end in ends], from_zero=False)
    elif for_budget:
        y = rate_axis("Guaranteed error", list(values.values()))
    else:
        y = amount_axis(cost_title(settings["currency"]), list(values.values()))
    if guaranteed:
        x = named_axis("Plan", [split.strategy for split in splits])
    else:
        x = named_axis(
            "Labels per instance", ["expert" if one.overlap == EXPERT else str(one.overlap) for one in splits]
        )
    series = []
    for look, extrapolated in enumerate((False, True)):
        places = [place for place in values if splits[place].extrapolated == extrapolated]
        name = "Guarantee" if guaranteed else "Extrapolated forecast" if extrapolated else "Forecast"
        dots, bars = [(place, values[place]) for place in places], [bar for bar in whiskers if bar[0] in places]
        series += (
            [Series(f"{name}, with its range" if ranged else name, look, dots=dots, whiskers=bars)] if dots else []
        )
    chosen = splits.index(best) if best else None
    callout = Callout("Best", chosen, values[chosen]) if chosen is not None and chosen in values else None
    return Chart(f"{y.title} for each option", x, y, series, callout=callout)
