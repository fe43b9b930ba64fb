"""A plan's advice on buying once: what to buy, how far the crowd alone gets, and what to do if nothing will serve."""

from crowdcost.core.phrases import chosen, counted, labels_per_task, money, span
from crowdcost.planning.advice import Advice
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.options import expert_tasks
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import NextPilot
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.plan_figures import capitalised, estimate_of, on_question
from crowdcost.report.text.plan_option import measured, offer

_LEVELLED, _LEVELLED_COST = 0.02, 0.1  # In error, and as a part of a mean cost.
_TINY_JOB = 100  # Luck leaves its interval wide, whatever the pilot.


def headline(facts: PlanFacts) -> list[str]:
    advice, terms = facts.advice, facts.terms
    if pilot := facts.next_pilot:
        sentences = [f"Best case: {_recommendation(facts)}", _best_case_limit(advice, terms), _run_pilot(pilot, terms)]
    else:
        sentences = [capitalised(_recommendation(facts)), crowd_alone(advice, terms), _try_experts(advice, terms)]
    return [text for text in (*sentences, gold_advice(advice, terms)) if text]


def crowd_alone(advice: Advice, terms: Terms) -> str:
    """What a pilot shows of meeting the targets without experts, unless the recommendation says it already."""
    if terms.budget is not None:
        return ""
    nearest, crowd = advice.nearest, advice.crowd
    uses_experts = expert_tasks(nearest.expert_share, terms.tasks) > 0
    if crowd.verdict == "reaches":
        return "" if advice.best and not uses_experts else f"Without experts, {offer(crowd, terms)}."
    if crowd.verdict == "undecided" and not uses_experts:
        return ""
    who, aim, least = "these sources" if terms.prices else "the crowd", _aim(terms), advice.least
    if least is None:  # Several measures have no one least.
        how_near = f"the nearest purchase gives {estimate_of(crowd, terms)}"
    else:
        how_near = f"at best, {_figures(least, terms)}"
    if crowd.verdict == "undecided":
        return capitalised(f"{_doubt(advice, terms)} whether {who} alone can reach {aim}: {how_near}.")
    if terms.prices or least is None:
        return capitalised(f"{who} alone cannot reach {aim}: {how_near}.")
    return f"The crowd alone cannot reach {aim}{_crowd_limit(least, advice, terms)}."


def gold_advice(advice: Advice, terms: Terms) -> str:
    if (need := advice.more_gold) is None:
        return ""
    now = need._now
    if terms.is_plain and not terms.has_named_questions:
        effect = f"the error from {span(now.low, now.high)} to about {span(need.low, need.high)}"
    else:
        before, after = (targets_text.ends(now.measure, one.low, one.high) for one in (now, need))
        effect = f"the {on_question(now.name, need._question)} from {before} to about {after}"
    cost = "" if need.cost is None else f", for {money(need.cost, terms.currency)},"
    saving = ""
    if need.saving is not None:
        amount = round(need.saving, 2)
        verb = "and may save" if amount > (need.cost or 0) else "but may save only"
        saving = f", {verb} {money(amount, terms.currency)} on buying once" if amount else ", but may save nothing"
    return f"About {need.tasks:,} more gold tasks{cost} would narrow {effect}{saving}."


def instead_of_buying(advice: Advice, terms: Terms) -> str:
    """For a plan that recommends nothing."""
    if terms.budget is not None:
        return "Raise the budget, or label fewer tasks."
    if advice.nearest.verdict != "undecided" or terms.tasks < _TINY_JOB:
        return "Accept more error, or improve the instructions and run a new pilot."
    if advice.lacks_gold:
        return "Get the true labels of a random sample of the pilot's tasks, and plan again."
    return "Extend the pilot with more random tasks and their true labels, and plan again."


def _recommendation(facts: PlanFacts) -> str:
    advice, terms = facts.advice, facts.terms
    nearest = offer(advice.nearest, terms)
    if advice.best:
        return f"{nearest}."
    if terms.budget is not None:
        return f"nothing fits a budget of {money(terms.budget, terms.currency)}. The cheapest is to {nearest}."
    if advice.nearest.verdict == "undecided":
        refusal = f"do not buy yet: {_doubt(advice, terms)} whether {_aim(terms)} can be reached"
    else:
        refusal = f"do not buy: none of the purchases considered reaches {_aim(terms)}"
    # After a pilot, another option may have a lower error, and a wider range.
    lead = "The nearest" if facts.next_pilot else "Going by the ranges, the nearest"
    return f"{refusal}. {lead} is to {nearest}."


def _crowd_limit(least: Estimate, advice: Advice, terms: Terms) -> str:
    """The crowd's least error, where it levels off, or both if they are far apart."""
    at_best = _at_most_overlap(_figures(least, terms), terms)
    if not advice.shows_floor:
        return f" {at_best}"
    floor = advice.floor if advice.floor and advice.floor.error <= least.error else least
    levels_off = f"levels off near {_figures(floor, terms)}"
    little = _LEVELLED if terms.measure == "error" else _LEVELLED_COST * least.error
    if floor.error >= least.error - little:
        return f": its {measured(levels_off, terms)}"
    return f" {at_best}, and {levels_off}"


def _best_case_limit(advice: Advice, terms: Terms) -> str:
    if terms.budget is not None or advice.crowd.verdict != "cannot":
        return ""
    return f"The crowd cannot reach {_aim(terms)} {_at_most_overlap(estimate_of(advice.crowd, terms), terms)}."


def _run_pilot(pilot: NextPilot, terms: Terms) -> str:
    gold = " plus the gold" if terms.expert_price is None else ""
    return (
        f"Real crowds err together and usually do worse. First run a pilot of {counted(pilot.tasks, 'random task')}, "
        f"with {pilot.overlap} labels and gold for each ({money(pilot.cost, terms.currency)}{gold}), "
        "and plan from that."
    )


def _try_experts(advice: Advice, terms: Terms) -> str:
    were_tried = any(option.strategy == "expert" for option in advice.options)
    if advice.best or were_tried or terms.expert_error >= (terms.limit or 0):
        return ""
    it = "them" if terms.measure == "several" else "it"
    if terms.expert_price is None:
        return f"Experts may reach {it}: give their price (--expert-price)."
    return f"Experts may reach {it}: lift the limit on them (--max-expert-tasks, --strategies)."


def _aim(terms: Terms) -> str:
    if terms.measure == "several":
        return "the targets"
    target = chosen(terms.measure, terms.limit or 0)
    return f"a mean cost of {target}" if terms.measure == "cost" else target


def _doubt(advice: Advice, terms: Terms) -> str:
    """Why a verdict is open. It reads before "whether"."""
    if terms.tasks < _TINY_JOB:
        return "the job is too small to tell"
    return "without gold, the pilot cannot tell" if advice.lacks_gold else "the pilot is too small to tell"


def _at_most_overlap(figures: str, terms: Terms) -> str:
    return f"with up to {labels_per_task(terms.max_overlap)}: its {measured(f'is at best {figures}', terms)}"


def _figures(found: Estimate, terms: Terms) -> str:
    return targets_text.figures(terms.measure, found.error, found.low, found.high)
