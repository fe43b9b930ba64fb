"""A plan in a terminal: on one screen with the whole price and what to do next, or with all its details."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from crowdcost.core.phrases import counted, money, percent
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.options import Option
from crowdcost.planning.pilots import AssumedCrowd, PricedPilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.report.terminal import to_text
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import plan_advice, plan_figures, sources
from crowdcost.report.text.plan_figures import bound_cells, expert_part, measure_cells, measure_columns
from crowdcost.report.text.plan_files import PilotFiles
from crowdcost.report.text.plan_option import outcome, strategy_name
from crowdcost.report.text.plan_steps import SET_UP, init_command
from crowdcost.report.view import Block, Bullets, Commands, Table, View

_MOST_LINES = 25
_QUESTIONS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class _Shown:
    """The parts of a screen that can give way."""

    steps: bool = False
    sources: bool = False
    questions: bool = False
    remarks: bool = True  # The audit, the pilot's size and the advice on gold.
    warnings: int


def screen(facts: PlanFacts, best: Option | None, files: PilotFiles, warnings: Sequence[str]) -> View:
    """The fullest view that fits, or else the barest. `best` has its steps."""
    terms, advice, quote = facts.terms, facts.advice, facts.quote
    headline, ways, steps = _headline(facts), _ways(facts), _steps(facts, best)
    # Where nothing is recommended, more gold is the advice itself.
    on_gold = plan_advice.gold_advice(advice, terms) if best else ""
    remarks = plan_text.on_audit(facts)
    if not isinstance(facts.basis, AssumedCrowd):
        remarks += f" {plan_text.basis(facts.basis, terms)}"
    questions, source_tables = _questions_table(facts, _QUESTIONS_SHOWN), _sources_table(facts)
    start = [Commands("Next", [(SET_UP, init_command(terms, files))])] if quote else []

    def view(shown: _Shown) -> View:
        left_out = []
        if shown.warnings < len(warnings):
            left_out.append(counted(len(warnings) - shown.warnings, "more warning"))
        if questions and (not shown.questions or len(terms.questions) > _QUESTIONS_SHOWN):
            left_out.append("every question")
        if steps and not shown.steps:
            left_out.append("the steps to buy once")
        if on_gold and not shown.remarks:
            left_out.append("advice on gold")
        more = (
            f"--details, or .details() in Python, shows {', '.join([*left_out, 'every option'])} and the assumptions."
        )
        blocks: list[Block] = [
            ways,
            *(questions if shown.questions else []),
            *(source_tables if shown.sources else []),
            f"{remarks} {more}".strip() if shown.remarks else more,
            Bullets("Take care", warnings[: shown.warnings]),
            Commands("Steps", steps if shown.steps else []),
            *start,
        ]
        return View([line for line in headline if shown.remarks or line != on_gold], blocks)

    for shown in _fullest_first(len(warnings), has_quote=quote is not None):
        if to_text(found := view(shown)).count("\n") < _MOST_LINES:
            break
    return found


def details(
    facts: PlanFacts,
    best: Option | None,
    by_class: pl.DataFrame | None,
    warnings: Sequence[str],
    assumed: Sequence[str],
) -> View:
    """It leads with buying once, so the quote comes after the options."""
    blocks: list[Block] = [_options_table(facts), *_questions_table(facts, None)]
    if audit := plan_text.on_audit(facts):
        blocks.append(audit)
    if facts.quote:
        quote = plan_text.quoted(facts.quote, facts.terms)
        blocks.append(f"Buying once proves nothing, and a job that buys in rounds does. {quote}")
    blocks += [*plan_text.unquoted(facts), *_sources_table(facts), *plan_text.notes(facts)]
    if by_class is not None:
        blocks.append(plan_figures.class_table(by_class))
    blocks += [Bullets("Take care", warnings), Commands("Steps", _steps(facts, best)), Bullets("Assumptions", assumed)]
    return View(plan_advice.headline(facts), blocks)


def _fullest_first(warnings: int, *, has_quote: bool) -> list[_Shown]:
    """Steps give way first, then the sources, the remarks and the questions, and only then the last warnings."""
    tables = _Shown(sources=True, questions=True, warnings=warnings)
    # Beside a quote, the next step is to start the job.
    choices = [tables] if has_quote else [replace(tables, steps=True), tables]
    choices += [_Shown(questions=True, remarks=remarks, warnings=warnings) for remarks in (True, False)]
    for count in range(warnings, -1, -1):
        choices += [_Shown(remarks=remarks, warnings=count) for remarks in (True, False)]
    return choices


def _headline(facts: PlanFacts) -> list[str]:
    if facts.quote is None:
        return [*plan_advice.headline(facts), *plan_text.unquoted(facts)]
    sentences = [plan_text.quoted(facts.quote, facts.terms)]
    if facts.advice.crowd.verdict != "reaches":  # If it does, the table prices it, and it needs no sentence.
        sentences.append(plan_advice.crowd_alone(facts.advice, facts.terms))
    sentences.append(plan_advice.gold_advice(facts.advice, facts.terms))
    return [text for text in sentences if text]


def _steps(facts: PlanFacts, best: Option | None) -> list[tuple[str, str]]:
    """A best case is no purchase to carry out."""
    return [(step.action, step.command or "") for step in best.steps] if best and not facts.next_pilot else []


def _questions_table(facts: PlanFacts, most: int | None) -> list[Table]:
    if not facts.terms.has_named_questions:
        return []
    return [plan_figures.questions_table(facts.advice.nearest, facts.terms, most)]


def _sources_table(facts: PlanFacts) -> list[Table]:
    if not isinstance(facts.basis, PricedPilot):
        return []
    table = sources.table(facts.basis, facts.terms, facts.advice.nearest)
    if facts.quote is None:
        return [table]
    # The quoted job chooses its sources as it goes, so these shares are not its own.
    columns = [f"{name}, buying once" if name == sources.ASKED else name for name in table.columns]
    return [replace(table, columns=columns, numeric=columns[1:])]


def _ways(facts: PlanFacts) -> Table:
    advice, terms, quote = facts.advice, facts.terms, facts.quote
    listed = plan_text.listed_options(advice)
    once = next((one for one in listed if one.method is not None), None)
    is_offered = advice.crowd.strategy in terms.strategies
    ways = {
        "buy once, without proof": once,
        "buy once, no experts": advice.crowd if once and once.expert_share and is_offered else None,
        "experts alone": next((one for one in listed if one.method is None), None),
    }
    rows, marked = [], None
    if quote:
        shares = [f"about {quote.overlap:.1f}", f"about {percent(quote.expert_share)}"]
        rows.append(
            ["run it, with proof", *shares, *bound_cells(terms), money(round(quote.cost, 2), terms.currency), ""]
        )
        marked = 0
    for way, option in ways.items():
        if option is None:
            continue
        if marked is None and option is advice.best:
            marked = len(rows)
        tests = " + tests" if option._purchase and option._purchase.usage.has_tests else ""
        rows.append([way, f"{option.overlap:g}{tests}" if option.overlap else "", *_outcome_cells(option, facts)])
    columns = ["way", "labels", "to experts", *measure_columns(terms), "cost", ""]
    return Table(columns, rows, ["labels", "to experts", "cost"], marked)


def _options_table(facts: PlanFacts) -> Table:
    rows = [
        [
            strategy_name(option.strategy),
            method_words(option.method) if option.method else "",
            f"{option.overlap:g}" if option.overlap else "",
            *_outcome_cells(option, facts),
        ]
        for option in plan_text.listed_options(facts.advice)
    ]
    columns = ["way to buy", "combined by", "labels", "to experts", *measure_columns(facts.terms), "cost", ""]
    return Table(columns, rows, ["labels", "to experts", "cost"], 0 if facts.advice.best else None)


def _outcome_cells(option: Option, facts: PlanFacts) -> list[str]:
    """An option's share of experts, its forecast, its cost, and what it fails in, if anything."""
    terms = facts.terms
    return [
        expert_part(option.expert_share) if option.expert_share else "",
        *measure_cells(option, terms),
        money(option.cost, terms.currency),
        "" if option.verdict == "reaches" else outcome(option, terms),
    ]
