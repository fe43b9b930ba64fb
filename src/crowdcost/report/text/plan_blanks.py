"""The blanks of plan_phrases.py, grouped by what they depend on.

A page holds those of the job, the purchases, the expert shares and the errors. Its script makes the rest, which are
amounts of money and verdicts.
"""

import polars as pl

from crowdcost.core.phrases import as_given, chosen, counted, estimate, labels_per_task, money, percent
from crowdcost.planning.advice import Advice
from crowdcost.planning.best_case import NextPilot
from crowdcost.planning.class_errors import Risk
from crowdcost.planning.options import Option, assessments, crowd_labels, crowd_units, expert_tasks
from crowdcost.planning.steps import neediest, recall_example
from crowdcost.planning.terms import Terms
from crowdcost.policy.strategies.cascade import Cascade
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import Blanks

_LEVELLED, _LEVELLED_COST = 0.02, 0.1  # In error, and as a part of a mean cost.
_TINY_JOB = 100  # Luck leaves its interval wide, whatever the pilot.


def advice_blanks(advice: Advice, terms: Terms, currency: str, pilot: NextPilot | None) -> Blanks:
    """Those of the nearest option, and under `alone_` those of the best one without experts."""
    alone = option_blanks(advice.crowd, terms, currency)
    untried = all(option.strategy != "expert" for option in advice.options)
    return {
        **option_blanks(advice.nearest, terms, currency),
        **pilot_limit_blanks(advice, terms),
        **{f"alone_{name}": value for name, value in alone.items()},
        **({**pilot_blanks(pilot), "pilot_cost": money(pilot.cost, currency)} if pilot else {}),
        "untried_experts": untried and terms.expert_error < (terms.bar or 0),
    }


def option_blanks(option: Option, terms: Terms, currency: str) -> Blanks:
    experts = expert_tasks(option.expert_share, terms.tasks)
    return {
        **terms_blanks(terms, currency),
        **purchase_blanks(option, terms),
        **share_blanks(option, terms),
        "estimate": estimate_of(option, terms),
        "verdict": option.verdict,
        "cost": money(option.cost, currency),
        "crowd_bill": money(round(crowd_units(option, terms.tasks) * terms.label_price, 8), currency),
        "expert_bill": money(round(experts * (terms.expert_price or 0), 8), currency),
    }


def estimate_of(option: Option, terms: Terms) -> str:
    """Several targets come with their names."""
    named = targets_text.found(assessments(option, terms))
    return named or targets_text.figures(terms.targets.measure, option.error, option.low, option.high)


def terms_blanks(terms: Terms, currency: str) -> Blanks:
    amounts = {"budget": terms.budget, "price": terms.price, "expert_price": terms.expert_price}
    return {
        **job_blanks(terms),
        **{name: money(amount or 0, currency) for name, amount in amounts.items()},
        "target": chosen(terms.targets.measure, terms.targets.error or 0),
        "experts_priced": terms.expert_price is not None,
    }


def job_blanks(terms: Terms) -> Blanks:
    most = terms.max_expert_tasks
    return {
        "goal": "target" if terms.budget is None else "budget",
        "measure": "several" if terms.targets.by_class else terms.targets.measure,
        "targets_asked": targets_text.asked(terms.targets) if terms.targets.by_class else "",
        "tolerance": counted(terms.targets.tolerance, "grade") if terms.targets.tolerance else "",
        "wrong": targets_text.wrong(terms.targets.tolerance),
        "neediest": neediest(terms),
        "priced": "by source" if terms.prices else "alike",
        "tasks": counted(terms.tasks, "task"),
        "max_overlap": labels_per_task(terms.max_overlap),
        "fee": f", plus a fee of {as_given(terms.fee)}" if terms.fee else "",
        "expert_errs": f"is wrong on {as_given(terms.expert_error)} of tasks"
        if terms.expert_error
        else "is never wrong",
        "expert_limit": "" if most is None else f" Experts take at most {counted(most, 'task')}.",
    }


def purchase_blanks(option: Option, terms: Terms) -> Blanks:
    purchase = option._purchase
    summary = purchase.summary if purchase else labels_per_task(option.overlap)
    policy = purchase.policy if purchase else None
    return {
        "uses_crowd": option.overlap > 0,
        "purchase": summary,
        "asks": ", ".join(policy.clauses) if isinstance(policy, Cascade) else "",
        "comma": "," if "," in summary else "",
        "crowd_labels": counted(round(crowd_labels(option, terms.tasks)), "label" if terms.prices else "crowd label"),
        "with_tests": ", test answers included" * bool(purchase and purchase.projection.usage.has_tests),
        "note": (purchase and purchase.note) or "",
    }


def share_blanks(option: Option, terms: Terms) -> Blanks:
    experts = expert_tasks(option.expert_share, terms.tasks)
    return {
        "uses_experts": experts > 0,
        "expert_part": expert_part(option.expert_share) if option.expert_share >= 0.01 else counted(experts, "task"),
        "expert_labels": counted(experts, "expert label"),
    }


def pilot_limit_blanks(advice: Advice, terms: Terms) -> Blanks:
    """Why a verdict may be open, the crowd's least error, and whether that is about where it levels off."""
    blanks = {"doubt": "tiny job" if terms.tasks < _TINY_JOB else "no gold" if advice.lacks_gold else "small pilot"}
    if (least := advice.least) is None:
        return blanks
    level = advice.floor if advice.floor and advice.floor.error <= least.error else least
    little = _LEVELLED if terms.targets.measure == "error" else _LEVELLED_COST * least.error
    return {
        **blanks,
        "least": targets_text.figures(terms.targets.measure, least.error, least.low, least.high),
        "shows_floor": advice.shows_floor,
        "levelled": level.error >= least.error - little,
        "floor": targets_text.figures(terms.targets.measure, level.error, level.low, level.high),
    }


def risk_blanks(risk: Risk, names: pl.Series) -> Blanks:
    return {**rare_class_blanks(risk.code, risk.share, risk.others, names), "rare_error": rare_error(risk)}


def rare_class_blanks(code: int, of_tasks: float, others: int, names: pl.Series) -> Blanks:
    name = str(names[code])
    return {
        "at_risk": True,
        "rare": f"{name!r} ({percent(of_tasks)} of tasks)",
        "other_rare": f" So could {counted(others, 'other class', 'other classes')}." if others else "",
        "rare_cure": f"plan for a recall of that class, such as 90% ({recall_example(name)}).",
    }


def rare_error(risk: Risk) -> str:
    return estimate(risk.missed.error, risk.missed.low, risk.missed.high)


def pilot_blanks(pilot: NextPilot) -> Blanks:
    return {"best_case": True, "pilot_tasks": counted(pilot.tasks, "random task"), "pilot_overlap": str(pilot.overlap)}


def expert_part(rate: float) -> str:
    """Only all of the tasks are 100%."""
    return percent(rate if rate == 1 else min(rate, 0.999))
