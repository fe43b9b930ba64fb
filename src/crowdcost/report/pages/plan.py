"""A plan as a page. It says what the command says, in the same sentences."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.core.questions import ONLY
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.nearby_quotes import NearbyQuote
from crowdcost.planning.options import worst_first
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.report.charts.plan import cost_chart, plan_overlap_chart, strategy_name
from crowdcost.report.pages.page import render
from crowdcost.report.pages.pilot_findings import class_findings, worker_findings
from crowdcost.report.pages.plan_job import quoted_job
from crowdcost.report.pages.plan_rerun import after_pilot, rerun
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import plan_figures, plan_steps, sources
from crowdcost.report.text.phrasebook import sentence
from crowdcost.report.text.plan_phrases import PLAN_PHRASES
from crowdcost.report.text.plan_steps import PilotFiles
from crowdcost.report.text.plan_variables import option_variables, plan_variables

_QUESTIONS_IN_DETAIL = 4


def plan_page(
    facts: PlanFacts,
    files: PilotFiles,
    nearby: Sequence[NearbyQuote],
    by_class: pl.DataFrame | None,
    rate_workers: Callable[[Labels], pl.DataFrame],
) -> str:
    """`rate_workers` gives the table of `crowdcost.workers` for one question's labels."""
    advice, terms, variables = facts.advice, facts.terms, plan_variables(facts)
    return render(
        "plan.html",
        sentence=lambda name, variables=variables: sentence(name, PLAN_PHRASES, variables),
        advice=advice,
        terms=terms,
        measures={target.measure for own in terms.questions.values() for target in own.limited or [own.overall]},
        meaning=plan_figures.meaning(terms),
        headline=plan_text.headline(facts),
        job=quoted_job(facts, files, nearby),
        unquoted=plan_text.unquoted(facts),
        on_audit=plan_text.on_audit(facts),
        options=[
            {**option_variables(option, terms), "strategy_name": strategy_name(option.strategy)}
            for option in plan_text.listed_options(advice)
        ],
        questions=plan_figures.questions_table(advice.nearest, terms) if terms.has_named_questions else None,
        cost_chart=cost_chart(facts),
        assumed=[*plan_text.forecast_assumptions(facts), plan_text.price_assumption(terms)],
        warnings=plan_text.warnings(facts),
        by_class=None if by_class is None else plan_figures.class_table(by_class),
        steps=plan_steps.with_steps(advice.best, terms, files).steps if advice.best else (),
        rerun=rerun(facts, files),
        after_pilot=after_pilot(facts),
        pilot=None if isinstance(facts.basis, AssumedCrowd) else _pilot(facts, facts.basis, rate_workers),
    )


def _pilot(facts: PlanFacts, pilot: Pilot, rate_workers: Callable[[Labels], pl.DataFrame]) -> dict[str, Any]:
    """What the pilot shows. Of many questions, only the worst are gone into."""
    terms, nearest = facts.terms, facts.advice.nearest
    names = worst_first(nearest, terms)[:_QUESTIONS_IN_DETAIL]
    labels = {name: own for name, own in pilot.labels._by_question.items() if name in names}
    found: dict[str, Any] = {
        "basis": plan_text.basis(pilot, terms),
        "gold_tasks": pilot.gold_tasks,
        "classes": {name: class_findings(own, terms.seed) for name, own in labels.items()},
    }
    if not isinstance(pilot, FittedPilot):
        return found | {"sources": sources.table(pilot, terms, nearest)}
    return found | {
        "sources": None,
        "workers": {name: worker_findings(rate_workers(own)) for name, own in labels.items()},
        "overlap_chart": plan_overlap_chart(facts, pilot, list(labels)),
        "dependence": None if terms.has_named_questions else dependence(pilot.votes[ONLY]),
    }
