"""The variables of plan_phrases.py, grouped by what they depend on.

A page holds those of the job, the purchases, the expert shares and the errors. Its script makes the rest, which are
amounts of money and verdicts.
"""

from crowdcost.core.phrases import as_given, chosen, counted, estimate, labels_per_task, money, percent
from crowdcost.planning.advice import Advice
from crowdcost.planning.class_errors import ClassRisk
from crowdcost.planning.options import Option, crowd_labels, crowd_units, expert_tasks
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.purchases import Purchase
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import NextPilot
from crowdcost.policy.strategies.cascade import Cascade
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import Variables
from crowdcost.report.text.plan_figures import asked, estimate_of, expert_part, on_question
from crowdcost.report.text.plan_steps import neediest, recall_example

_LEVELLED, _LEVELLED_COST = 0.02, 0.1  # In error, and as a part of a mean cost.
_TINY_JOB = 100  # Luck leaves its interval wide, whatever the pilot.


def plan_variables(facts: PlanFacts) -> Variables:
    """Those of the nearest option, and under `alone_` those of the best one without experts."""
    advice, terms = facts.advice, facts.terms
    experts_are_untried = all(option.strategy != "expert" for option in advice.options)
    variables = {
        **option_variables(advice.nearest, terms),
        **pilot_limit_variables(advice, terms),
        **{f"alone_{name}": value for name, value in option_variables(advice.crowd, terms).items()},
        "untried_experts": experts_are_untried and terms.expert_error < (terms.limit or 0),
    }
    if pilot := facts.next_pilot:
        variables |= {**pilot_variables(pilot), "pilot_cost": money(pilot.cost, terms.currency)}
    if facts.class_errors and (risk := facts.class_errors.risk(advice.nearest)):
        variables |= {**rare_class_variables(risk), "rare_error": rare_error(risk)}
    return variables


def option_variables(option: Option, terms: Terms) -> Variables:
    experts = expert_tasks(option.expert_share, terms.tasks)
    return {
        **terms_variables(terms),
        **purchase_variables(option, terms),
        **share_variables(option, terms),
        "estimate": estimate_of(option, terms),
        "verdict": option.verdict,
        "cost": money(option.cost, terms.currency),
        "crowd_bill": money(round(crowd_units(option, terms.tasks) * terms.label_price, 8), terms.currency),
        "expert_bill": money(round(experts * (terms.expert_price or 0), 8), terms.currency),
    }


def terms_variables(terms: Terms) -> Variables:
    amounts = {"budget": terms.budget, "price": terms.price, "expert_price": terms.expert_price}
    return {
        **job_variables(terms),
        **{name: money(amount or 0, terms.currency) for name, amount in amounts.items()},
        "target": chosen(terms.measure, terms.limit or 0),
        "experts_priced": terms.expert_price is not None,
    }


def job_variables(terms: Terms) -> Variables:
    most = terms.max_expert_tasks
    tolerance = 0 if terms.has_named_questions else terms.targets.tolerance
    errs = f"is wrong on {as_given(terms.expert_error)} of tasks" if terms.expert_error else "is never wrong"
    return {
        "goal": "target" if terms.budget is None else "budget",
        "measure": terms.measure,
        "targets_asked": asked(terms) if terms.has_several_targets else "",
        "tolerance": counted(tolerance, "grade") if tolerance else "",
        "wrong": targets_text.wrong(tolerance),
        "neediest": neediest(terms),
        "priced": "by source" if terms.prices else "alike",
        "tasks": counted(terms.tasks, "task"),
        "max_overlap": labels_per_task(terms.max_overlap),
        "fee": f", plus a fee of {as_given(terms.fee)}" if terms.fee else "",
        "expert_errs": errs,
        "expert_limit": "" if most is None else f" Experts take at most {counted(most, 'task')}.",
    }


def purchase_variables(option: Option, terms: Terms) -> Variables:
    purchase = option._purchase
    policy = purchase.policy if purchase else None
    summary = policy.summary if policy else labels_per_task(option.overlap)
    return {
        "uses_crowd": option.overlap > 0,
        "purchase": summary,
        "asks": ", ".join(policy.clauses) if isinstance(policy, Cascade) else "",
        "comma": "," if "," in summary else "",
        "crowd_labels": counted(round(crowd_labels(option, terms.tasks)), "label" if terms.prices else "crowd label"),
        "with_tests": ", test answers included" if purchase and purchase.usage.has_tests else "",
        "note": screening_note(purchase),
    }


def screening_note(purchase: Purchase | None) -> str:
    """What a purchase does to the pool of workers, if anything."""
    if purchase is None or purchase.policy.effect is None:
        return ""
    usage, before = purchase.usage, purchase.pool_accuracy
    sentences = [
        purchase.policy.effect,
        f"It takes the share of true labels from {before:.1%} to {before + purchase.projection.gain:.1%}.",
    ]
    if usage.test_answers_per_task:
        sentences.append(f"Its answers add {usage.test_answers_per_task / usage.overlap:.0%} to the crowd's bill.")
    if usage.test_answers_once:
        sentences.append(f"It takes {usage.test_answers_once:,.0f} paid answers.")
    return " ".join(sentences)


def share_variables(option: Option, terms: Terms) -> Variables:
    experts = expert_tasks(option.expert_share, terms.tasks)
    return {
        "uses_experts": experts > 0,
        "expert_part": expert_part(option.expert_share) if option.expert_share >= 0.01 else counted(experts, "task"),
        "expert_labels": counted(experts, "expert label"),
    }


def pilot_limit_variables(advice: Advice, terms: Terms) -> Variables:
    """Why a verdict may be open, the crowd's least error, and whether that is about where it levels off."""
    variables = {"doubt": "tiny job" if terms.tasks < _TINY_JOB else "no gold" if advice.lacks_gold else "small pilot"}
    if (least := advice.least) is None:
        return variables
    level = advice.floor if advice.floor and advice.floor.error <= least.error else least
    little = _LEVELLED if terms.measure == "error" else _LEVELLED_COST * least.error
    return {
        **variables,
        "least": targets_text.figures(terms.measure, least.error, least.low, least.high),
        "shows_floor": advice.shows_floor,
        "levelled": level.error >= least.error - little,
        "floor": targets_text.figures(terms.measure, level.error, level.low, level.high),
    }


def rare_class_variables(risk: ClassRisk) -> Variables:
    return {
        "at_risk": True,
        "rare": f"{on_question(repr(risk.label), risk.question)} ({percent(risk.share)} of tasks)",
        "other_rare": f" So could {counted(risk.others, 'other class', 'other classes')}." if risk.others else "",
        "rare_cure": f"plan for a recall of that class, such as 90% ({recall_example(risk.label, risk.question)}).",
    }


def rare_error(risk: ClassRisk) -> str:
    return estimate(risk.missed.error, risk.missed.low, risk.missed.high)


def pilot_variables(pilot: NextPilot) -> Variables:
    return {"best_case": True, "pilot_tasks": counted(pilot.tasks, "random task"), "pilot_overlap": str(pilot.overlap)}
