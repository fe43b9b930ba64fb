"""The phrases of a plan's page, and the blanks that no figure in its form changes."""

from crowdcost.core.phrases import printable
from crowdcost.planning.class_errors import ClassErrors
from crowdcost.planning.steps import audit_flags, job_step_blanks
from crowdcost.planning.whole_price import init_blanks, init_template
from crowdcost.report.pages.hints import without_hints
from crowdcost.report.pages.plan_form import REFUSALS
from crowdcost.report.pages.plan_rerun import rerun
from crowdcost.report.plan_facts import Guess, PlanFacts
from crowdcost.report.text.phrasebook import Blanks, Phrasebook
from crowdcost.report.text.plan_blanks import job_blanks, pilot_limit_blanks, risk_blanks
from crowdcost.report.text.plan_phrases import PLAN_PHRASES


def page_words(facts: PlanFacts) -> tuple[Phrasebook, Blanks, Blanks]:
    """The phrases, the blanks that the script starts from, and all the blanks at the plan's own figures."""
    terms, files = facts.terms, facts.pilot_files
    reruns, rerun_blanks = rerun(facts)
    book: Phrasebook = {
        **{name: [(case, without_hints(text)) for case, text in cases] for name, cases in PLAN_PHRASES.items()},
        **REFUSALS,
        **reruns,
        "audit": [({"has_target": has_target}, audit_flags(terms, has_target)) for has_target in (True, False)],
        "start_job": [({"experts_priced": True, "has_target": True}, init_template(terms))],
    }
    commands = {
        **job_step_blanks(terms, files),
        **init_blanks(terms, files, facts.currency, facts.seed),
        **rerun_blanks,
    }
    lasting = {
        **for_page({**job_blanks(terms), **pilot_limit_blanks(facts.advice, terms)}),
        **{name: printable(text) for name, text in commands.items()},
        "beside_quote": facts.quote is not None,
    }
    return book, lasting, {**lasting, **for_page(own_blanks(facts)), "has_target": bool(terms.bar)}


def own_blanks(facts: PlanFacts) -> Blanks:
    basis = facts.basis
    if isinstance(basis, Guess) or not (risk := ClassErrors.of(basis.pilot, facts.terms).risk(facts.advice.nearest)):
        return facts.blanks()
    return {**facts.blanks(), **risk_blanks(risk, basis.labels._ids.classes)}


def for_page(blanks: Blanks) -> Blanks:
    return {name: printable(without_hints(text)) if isinstance(text, str) else text for name, text in blanks.items()}
