"""A plan as a page, with what its script needs to answer for other figures."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.core.phrases import money, printable
from crowdcost.core.questions import ONLY
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.options import worst_first
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.report.charts.plan import cost_chart, plan_overlap_chart, strategy_name
from crowdcost.report.pages.hints import for_page, without_hints
from crowdcost.report.pages.page import render
from crowdcost.report.pages.pilot_findings import class_findings, worker_findings
from crowdcost.report.pages.plan_form import REFUSALS, form_fields, slider
from crowdcost.report.pages.plan_model import plan_model
from crowdcost.report.pages.plan_rerun import rerun
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import plan_figures, plan_steps, sources
from crowdcost.report.text.phrasebook import Phrasebook, Variables, phrase, sentence
from crowdcost.report.text.plan_phrases import HEADLINE, PLAN_PHRASES
from crowdcost.report.text.plan_steps import PilotFiles
from crowdcost.report.text.plan_variables import job_variables, option_variables, pilot_limit_variables, plan_variables

_SCRIPTS = ("choice.js", "variables.js", "display.js", "form.js")
_QUESTIONS_IN_DETAIL = 4


def plan_page(
    facts: PlanFacts, files: PilotFiles, by_class: pl.DataFrame | None, rate_workers: Callable[[Labels], pl.DataFrame]
) -> str:
    """`rate_workers` gives the table of `crowdcost.workers` for one question's labels."""
    advice, terms = facts.advice, facts.terms
    book, lasting = _words(facts, files)
    variables = {**lasting, **for_page(plan_variables(facts)), "has_target": bool(terms.limit)}
    fields, chart = form_fields(facts), cost_chart(facts)
    assert chart.callout
    script, model = "", None
    if fields:
        script = "\n".join(
            (Path(__file__).with_name("scripts") / name).read_text(encoding="utf-8") for name in _SCRIPTS
        )
        model = {
            **plan_model(facts),
            "phrases": book,
            "variables": lasting,
            "fields": [vars(field) for field in fields],
        }
    return render(
        "plan.html",
        script=script,
        model=model,
        phrase=lambda name, variables: phrase(name, book, variables),
        sentence=lambda name, variables: sentence(name, book, variables),
        variables=variables,
        advice=advice,
        terms=terms,
        measures={target.measure for own in terms.questions.values() for target in own.limited or [own.overall]},
        meaning=plan_figures.meaning(terms),
        headline=HEADLINE,
        quote=_quote(facts),
        unquoted=plan_text.unquoted(facts),
        on_audit=plan_text.on_audit(facts),
        gold_advice=plan_text.gold_advice(advice, terms),
        options=[
            {**option_variables(option, terms), "strategy_name": strategy_name(option.strategy)}
            for option in plan_text.listed_options(advice)
        ],
        questions=plan_figures.questions_table(advice.nearest, terms) if terms.has_named_questions else None,
        cost_chart=replace(chart, callout=replace(chart.callout, text=phrase("callout", book, variables))),
        assumed=plan_text.forecast_assumptions(facts),
        warnings=plan_text.pilot_warnings(facts),
        borderline=plan_text.borderline_warnings(advice.borderline, terms.currency),
        fields=fields,
        slider=None if terms.measure == "several" else slider(facts),
        by_class=None if by_class is None else plan_figures.class_table(by_class),
        steps=plan_steps.with_steps(advice.best, terms, files).steps if advice.best else (),
        pilot=None if isinstance(facts.basis, AssumedCrowd) else _pilot(facts, facts.basis, rate_workers),
    )


def _words(facts: PlanFacts, files: PilotFiles) -> tuple[Phrasebook, Variables]:
    """The page's phrases, and the variables that no figure in its form changes."""
    terms = facts.terms
    rerun_phrases, rerun_variables = rerun(facts, files)
    book: Phrasebook = {
        **{name: [(case, without_hints(text)) for case, text in cases] for name, cases in PLAN_PHRASES.items()},
        **REFUSALS,
        **rerun_phrases,
        "audit": [({"has_target": has}, plan_steps.audit_template(terms, has_target=has)) for has in (True, False)],
        "start_job": [({"experts_priced": True, "has_target": True}, plan_steps.init_template(terms))],
    }
    commands = plan_steps.job_step_variables(terms, files) | plan_steps.init_variables(terms, files) | rerun_variables
    return book, {
        **for_page({**job_variables(terms), **pilot_limit_variables(facts.advice, terms)}),
        **{name: printable(text) for name, text in commands.items()},
        "beside_quote": facts.quote is not None,
    }


def _quote(facts: PlanFacts) -> dict[str, Any] | None:
    if (quote := facts.quote) is None:
        return None
    cost = money(round(quote.cost, 2), facts.terms.currency)
    sentences = {"sentence": plan_text.quoted(quote, facts.terms), "caution": plan_text.quote_caution(facts)}
    return vars(quote) | sentences | {"cost": cost}


def _pilot(facts: PlanFacts, pilot: Pilot, rate_workers: Callable[[Labels], pl.DataFrame]) -> dict[str, Any]:
    """What the pilot shows, whatever the figures in the form. Of many questions, only the worst are gone into."""
    terms, nearest = facts.terms, facts.advice.nearest
    names = worst_first(nearest, terms)[:_QUESTIONS_IN_DETAIL]
    labels = {name: own for name, own in pilot.labels._by_question.items() if name in names}
    found: dict[str, Any] = {
        "basis": plan_text.basis(pilot, terms),
        "gold_tasks": pilot.gold_tasks,
        "classes": {name: class_findings(own, terms.seed) for name, own in labels.items()},
    }
    if not isinstance(pilot, FittedPilot):
        return found | {"sources": [sources.table(pilot, terms, option) for option in (nearest, None)]}
    return found | {
        "sources": None,
        "workers": {name: worker_findings(rate_workers(own)) for name, own in labels.items()},
        "overlap_chart": plan_overlap_chart(facts, pilot, list(labels)),
        "dependence": None if terms.has_named_questions else dependence(pilot.votes[ONLY]),
    }
