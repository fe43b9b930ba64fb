"""A plan in sentences: what was asked, its quote and its audit, and the notes on what it rests on."""

from crowdcost.core.phrases import counted, joined, labels_per_task, money, percent
from crowdcost.core.questions import ONLY
from crowdcost.formats.faults import shown
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.advice import Advice
from crowdcost.planning.forecasting.crossover import LABELS_PER_WORKER, Crossover
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.options import Option
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot, PricedPilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula
from crowdcost.report.text import assumptions, sources
from crowdcost.report.text.bills import unit_price
from crowdcost.report.text.plan_figures import asked, capitalised
from crowdcost.report.text.plan_option import screening_note


def request(terms: Terms) -> str:
    """What was asked for, and at what prices."""
    currency = terms.currency
    goal = asked(terms) if terms.budget is None else f"a budget of {money(terms.budget, currency)}"
    prices = "each source's own price" if terms.price is None else f"{unit_price(terms.price, currency)} a crowd label"
    if terms.expert_price is not None:
        prices += f" and {unit_price(terms.expert_price, currency)} an expert label"
    return f"{counted(terms.tasks, 'task')}, {goal}, at {prices}."


def quoted(quote: JobQuote, terms: Terms) -> str:
    cost, low, high = (money(round(amount, 2), terms.currency) for amount in (quote.cost, quote.low, quote.high))
    amount = cost if low == high else f"about {cost} ({low}-{high})"
    alone = money(terms.tasks * (terms.expert_price or 0), terms.currency)
    return f"{capitalised(asked(terms))} will cost {amount}, proof included. Experts alone would cost {alone}."


def unquoted(facts: PlanFacts) -> list[str]:
    """Why a plan from a pilot has no quote."""
    return [f"A quote with proof needs {joined(facts.quote_needs)}."] if facts.quote_needs else []


def on_audit(facts: PlanFacts) -> str:
    if (audit := facts.audit) is None:
        return ""
    cost = money(audit.cost, facts.terms.currency)
    aim = "targets" if facts.terms.has_several_targets else "target"
    return f"If you buy once, an audit of {counted(audit.tasks, 'task')} adds {cost}, and may not confirm the {aim}."


def listed_options(advice: Advice) -> list[Option]:
    return sorted(advice.options, key=lambda one: (one is not advice.nearest, one.verdict != "reaches", one.cost))


def basis(pilot: Pilot, terms: Terms) -> str:
    """How large the pilot was. Of questions that differ in that, the one with the least gold is described."""
    if isinstance(pilot, PricedPilot):
        assert terms.prices
        each = {name: sources.basis(pilot, name, terms.prices) for name in terms.judged_questions}
    else:
        each = {name: assumptions.basis(pilot.scenarios[name]) for name in terms.judged_questions}
    name = min(each, key=lambda name: pilot.gold_tasks[name])
    if len(set(each.values())) == 1:
        return each[name]
    return f"For {shown(name)}, {each[name][0].lower()}{each[name][1:]}"


def notes(facts: PlanFacts) -> list[str]:
    """For the details: the pilot, the papers' formulas, screening and the choice of method."""
    pilot, terms, advice = facts.basis, facts.terms, facts.advice
    if isinstance(pilot, AssumedCrowd):
        return [_formulas(facts)]
    first = basis(pilot, terms)
    if isinstance(pilot, FittedPilot) and terms.is_plain and not terms.has_named_questions:
        scenario = pilot.scenarios[ONLY]
        first += f" {_formulas(facts)} {assumptions.premise(dependence(scenario.pilot), scenario.fitted_gold > 0)}"
    found = [first, *filter(None, (screening_note(option._purchase) for option in advice.options))]
    if facts.crossover:
        found.append(_method_advice(facts.crossover, advice.best.method if advice.best else None))
    return found


def _formulas(facts: PlanFacts) -> str:
    textbook, guarantee, terms = facts.textbook, facts.guarantee, facts.terms

    def bought(formula: Formula, promise: str) -> str:
        error = max(formula.error or 0, 0.001 if promise else 0)
        labels = f"{counted(formula.overlap or 0, 'label')} for {money(formula.cost or 0, terms.currency)}"
        return labels if terms.budget is None else f"{labels}, error {promise}{percent(error)}"

    answer = f"would say {bought(textbook, '')}" if textbook.overlap else f"has no answer: {textbook.reason}"
    first = f"The textbook formula {answer}."
    if not guarantee.overlap:
        return f"{first} Hoeffding's bound gives no guarantee, because {guarantee.reason}."
    return f"{first} Hoeffding's guarantee takes {bought(guarantee, 'at most ')}."


def _method_advice(found: Crossover, chosen: str | None) -> str:
    use = f"Combine the labels by {method_words(chosen)}. " if chosen else ""
    contest = f"{labels_per_task(found.overlap)}, {method_words(found.method)}"
    if found.labels_per_worker is None:
        return (
            f"{use}The method matters little here: with {contest} is not clearly ahead of "
            "majority vote, however well the workers are known."
        )
    return (
        f"{use}With {contest} beats majority vote on this crowd once each worker gives about "
        f"{found.labels_per_worker} labels. At {LABELS_PER_WORKER[-1]} each, it is {100 * found.gain:.1f} points ahead."
    )
