"""A plan as a page, with what its script needs to answer for other figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.core.phrases import money
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.steps import with_steps
from crowdcost.planning.whole_price import audit_price
from crowdcost.policy.strategies import EXPERT_STRATEGIES
from crowdcost.report.charts.plan import cost_chart, plan_overlap_chart, strategy_name
from crowdcost.report.pages.page import render
from crowdcost.report.pages.pilot_findings import class_findings, worker_findings
from crowdcost.report.pages.plan_form import form_fields, slider
from crowdcost.report.pages.plan_model import plan_model
from crowdcost.report.pages.plan_words import own_blanks, page_words
from crowdcost.report.plan_facts import Guess, PilotFacts, PlanFacts, SourceEvidence
from crowdcost.report.text import assumptions, sources
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import phrase, sentence
from crowdcost.report.text.plan import borderline_warnings, gold_advice, listed_options
from crowdcost.report.text.plan_blanks import option_blanks
from crowdcost.report.text.plan_phrases import HEADLINE, PLAN_PHRASES
from crowdcost.report.text.plan_screen import on_audit, quoted, unquoted
from crowdcost.report.view import Table

_SCRIPTS = ("choice.js", "blanks.js", "display.js", "form.js")


def plan_page(
    facts: PlanFacts,
    warnings: Sequence[str],
    assumed: Sequence[str],
    by_class: Table | None,
    workers: pl.DataFrame | None,
) -> str:
    advice, terms, currency, basis = facts.advice, facts.terms, facts.currency, facts.basis
    book, lasting, blanks = page_words(facts)
    needs_experts = terms.max_expert_tasks is not None or all(
        option.strategy in EXPERT_STRATEGIES for option in advice.options
    )
    fields, chart = form_fields(facts, needs_experts=needs_experts), cost_chart(facts)
    assert chart.callout
    # The script words these afresh for each answer.
    changing = [*assumptions.price_assumptions(terms, currency), phrase("rare_class", PLAN_PHRASES, own_blanks(facts))]
    borderline = borderline_warnings(advice.borderline, currency)
    return render(
        "plan.html",
        script="\n".join((Path(__file__).with_name("scripts") / name).read_text(encoding="utf-8") for name in _SCRIPTS),
        model={**plan_model(facts), "phrases": book, "blanks": lasting, "fields": [vars(field) for field in fields]},
        phrase=lambda name, blanks: phrase(name, book, blanks),
        sentence=lambda name, blanks: sentence(name, book, blanks),
        blanks=blanks,
        advice=advice,
        terms=terms,
        meaning=targets_text.meaning(terms.targets),
        headline=HEADLINE,
        quote=facts.quote and _quote(facts, facts.quote),
        unquoted=unquoted(facts),
        on_audit=on_audit(facts, audit_price(advice.best, terms)),
        gold_advice=gold_advice(advice, facts.currency),
        options=[
            {**option_blanks(option, terms, currency), "strategy_name": strategy_name(option.strategy)}
            for option in listed_options(advice)
        ],
        cost_chart=replace(chart, callout=replace(chart.callout, text=phrase("callout", book, blanks))),
        assumed=[assumption for assumption in assumed if assumption not in changing],
        warnings=[warning for warning in warnings if warning not in (*changing, *borderline)],
        borderline=borderline,
        fields=fields,
        slider=None if terms.targets.by_class else slider(facts),
        by_class=by_class,
        workers=None if workers is None else worker_findings(workers),
        pilot=None if isinstance(basis, Guess) else _pilot(facts, basis),
    )


def _quote(facts: PlanFacts, quote: JobQuote) -> dict[str, Any]:
    cost = money(round(quote.cost, 2), facts.currency)
    return vars(quote) | {"sentence": quoted(facts, quote), "cost": cost}


def _pilot(facts: PlanFacts, evidence: PilotFacts | SourceEvidence) -> dict[str, Any]:
    terms, best = facts.terms, facts.advice.best
    found: dict[str, Any]
    if isinstance(evidence, PilotFacts):
        scenario = evidence.scenario
        found = {
            "basis": assumptions.basis(scenario),
            "has_gold": scenario.fitted_gold > 0,
            "overlap_chart": plan_overlap_chart(facts, evidence),
            "dependence": dependence(scenario.pilot),
            "sources": None,
        }
    else:
        assert terms.prices
        tables = [sources.table(evidence.gold, terms, facts.currency, one) for one in (facts.advice.nearest, None)]
        found = {"basis": sources.basis(evidence, terms.prices), "has_gold": True, "sources": tables}
    return found | {
        "classes": class_findings(evidence.labels, facts.seed),
        "steps": with_steps(best, terms, facts.pilot_files).steps if best else (),
    }
