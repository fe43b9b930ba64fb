"""A plan as a page. It says what the command says, in the same sentences."""

from collections.abc import Callable, Sequence
from typing import Any

import polars as pl

from crowdcost.core.labels import Labels
from crowdcost.core.phrases import money
from crowdcost.core.questions import ONLY
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.nearby_quotes import NearbyQuote
from crowdcost.planning.options import Option, worst_first
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.report.charts.plan import cost_chart, plan_overlap_chart
from crowdcost.report.pages.page import render
from crowdcost.report.pages.pilot_findings import class_findings, worker_findings
from crowdcost.report.pages.plan_job import quoted_job
from crowdcost.report.pages.plan_rerun import after_pilot, rerun
from crowdcost.report.text import plan as plan_text
from crowdcost.report.text import plan_advice, plan_cautions, plan_figures, plan_option, plan_steps, sources
from crowdcost.report.text.plan_figures import capitalised
from crowdcost.report.text.plan_files import PilotFiles

_QUESTIONS_IN_DETAIL = 4


def plan_page(
    facts: PlanFacts,
    files: PilotFiles,
    nearby: Sequence[NearbyQuote],
    by_class: pl.DataFrame | None,
    rate_workers: Callable[[Labels], pl.DataFrame],
) -> str:
    """`rate_workers` gives the table of `crowdcost.workers` for one question's labels."""
    advice, terms = facts.advice, facts.terms
    return render(
        "plan.html",
        request=plan_text.request(terms),
        advice=advice,
        terms=terms,
        measures={target.measure for own in terms.questions.values() for target in own.limited or [own.overall]},
        meaning=plan_figures.meaning(terms),
        headline=plan_advice.headline(facts),
        bill=plan_option.bill(advice.best, terms) if advice.best else "",
        job=quoted_job(facts, files, nearby),
        unquoted=plan_text.unquoted(facts),
        on_proof=_on_proof(facts),
        options=[_option_row(option, terms) for option in plan_text.listed_options(advice)],
        questions=plan_figures.questions_table(advice.nearest, terms) if terms.has_named_questions else None,
        cost_chart=cost_chart(facts),
        assumed=plan_cautions.assumed(facts),
        warnings=plan_cautions.warnings(facts),
        by_class=None if by_class is None else plan_figures.class_table(by_class),
        before_steps=_before_steps(facts),
        steps=plan_steps.with_steps(advice.best, terms, files).steps if advice.best else (),
        rerun=rerun(facts, files),
        after_pilot=after_pilot(facts),
        pilot=None if isinstance(facts.basis, AssumedCrowd) else _pilot(facts, facts.basis, rate_workers),
    )


def _option_row(option: Option, terms: Terms) -> dict[str, str]:
    return {
        "name": capitalised(plan_option.strategy_name(option.strategy)),
        "action": capitalised(plan_option.action(option, terms)),
        "estimate": capitalised(plan_figures.estimate_of(option, terms)),
        "outcome": capitalised(plan_option.outcome(option, terms)),
        "verdict": option.verdict,
        "cost": money(option.cost, terms.currency),
    }


def _on_proof(facts: PlanFacts) -> str:
    best = facts.advice.best
    if best is None or not best.overlap:
        return ""
    return plan_text.on_audit(facts) or "Buying once proves nothing. An audit would cost extra."


def _before_steps(facts: PlanFacts) -> str:
    if best := facts.advice.best:
        return plan_option.screening_note(best._purchase)
    return f"Buy nothing for now. {plan_advice.instead_of_buying(facts.advice, facts.terms)}"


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
