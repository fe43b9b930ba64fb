"""A plan in sentences and a table."""

from collections.abc import Sequence

import polars as pl

from crowdcost.core.phrases import counted, money, percent, span
from crowdcost.planning.advice import Advice
from crowdcost.planning.best_case import NextPilot
from crowdcost.planning.borderline import Borderline
from crowdcost.planning.class_errors import Risk
from crowdcost.planning.forecasting.crossover import LABELS_PER_WORKER, Crossover
from crowdcost.planning.options import Option, assessments
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import phrase, sentence
from crowdcost.report.text.plan_blanks import advice_blanks, expert_part, option_blanks, risk_blanks
from crowdcost.report.text.plan_phrases import HEADLINE, PLAN_PHRASES
from crowdcost.report.view import Table


def headline(advice: Advice, terms: Terms, currency: str, pilot: NextPilot | None) -> list[str]:
    blanks = advice_blanks(advice, terms, currency, pilot)
    sentences = [*(sentence(name, PLAN_PHRASES, blanks) for name in HEADLINE), gold_advice(advice, currency)]
    return [text for text in sentences if text]


def gold_advice(advice: Advice, currency: str) -> str:
    need, option = advice.more_gold, advice.more_gold_for
    if need is None or option is None:
        return ""
    effect = f"{span(option.low, option.high)} to about {span(need.low, need.high)}"
    if now := need._now:
        before, after = (targets_text.ends(now.measure, one.low, one.high) for one in (now, need))
        effect = f"the {now.name} from {before} to about {after}"
    cost = "" if need.cost is None else f", for {money(need.cost, currency)},"
    saving = ""
    if need.saving is not None:
        amount = round(need.saving, 2)
        verb = "and may save" if amount > (need.cost or 0) else "but may save only"
        saving = f", {verb} {money(amount, currency)} on buying once" if amount else ", but may save nothing"
    return f"About {need.tasks:,} more gold tasks{cost} would narrow {effect}{saving}."


def borderline_warnings(borderlines: Sequence[Borderline], currency: str) -> list[str]:
    def outcome(one: Borderline) -> str:
        least = money(one.least, currency)
        return (
            f"as little as {least} or miss the target" if one.most is None else f"{least}-{money(one.most, currency)}"
        )

    parts = [
        f"{'the crowd alone' if one.is_crowd_alone else 'buying once'} may cost {outcome(one)}" for one in borderlines
    ]
    return [f"Borderline: with other luck in the simulation, {', and '.join(parts)} (--seed)."] * bool(parts)


def listed_options(advice: Advice) -> list[Option]:
    return sorted(advice.options, key=lambda one: (one is not advice.nearest, one.verdict != "reaches", one.cost))


def options_table(advice: Advice, terms: Terms, currency: str) -> Table:
    rows = [
        [
            option.strategy,
            option.method or "",
            f"{option.overlap:g}" if option.overlap else "",
            expert_part(option.expert_share) if option.expert_share else "",
            *figures_of(option, terms),
            money(option.cost, currency),
            phrase("outcome", PLAN_PHRASES, option_blanks(option, terms, currency))
            if option.verdict != "reaches"
            else "",
        ]
        for option in listed_options(advice)
    ]
    columns = ["strategy", "method", "overlap", "to experts", *measures_of(advice, terms), "cost", ""]
    return Table(columns, rows, ["overlap", "to experts", "cost"], 0 if advice.best else None)


def measures_of(advice: Advice, terms: Terms) -> list[str]:
    several = [one.name for one in assessments(advice.nearest, terms)]
    return several or [terms.targets.overall.name]


def figures_of(option: Option, terms: Terms) -> list[str]:
    several = [targets_text.figures(one.measure, one.value, one.low, one.high) for one in assessments(option, terms)]
    return several or [targets_text.figures(terms.targets.measure, option.error, option.low, option.high)]


def formulas(textbook: Formula, guarantee: Formula, terms: Terms, currency: str) -> str:
    def bought(formula: Formula, promise: str) -> str:
        error = max(formula.error or 0, 0.001 if promise else 0)
        labels = f"{counted(formula.overlap or 0, 'label')} for {money(formula.cost or 0, currency)}"
        return labels if terms.budget is None else f"{labels}, error {promise}{percent(error)}"

    answer = f"would say {bought(textbook, '')}" if textbook.overlap else f"has no answer: {textbook.reason}"
    first = f"The textbook formula {answer}."
    if not guarantee.overlap:
        return f"{first} Hoeffding's bound gives no guarantee, because {guarantee.reason}."
    return f"{first} Hoeffding's guarantee takes {bought(guarantee, 'at most ')}."


def method_advice(found: Crossover, chosen: str | None) -> str:
    use = f"Use the method {chosen}. " if chosen else ""
    if found.labels_per_worker is None:
        return (
            f"{use}The method matters little here: at overlap {found.overlap}, {found.method} is not clearly ahead of "
            "majority vote, however well the workers are known."
        )
    return (
        f"{use}At overlap {found.overlap}, {found.method} beats majority vote on this crowd from about "
        f"{found.labels_per_worker} labels per worker, and by {100 * found.gain:.1f} points at {LABELS_PER_WORKER[-1]}."
    )


def class_warnings(risk: Risk | None, names: pl.Series) -> list[str]:
    return [phrase("rare_class", PLAN_PHRASES, risk_blanks(risk, names))] if risk else []
