"""A plan's warnings and assumptions. Those on one question's pilot come from assumptions.py and sources.py."""

from collections.abc import Sequence

from crowdcost.core.phrases import as_given, counted, estimate, money, percent
from crowdcost.core.questions import merged_notices
from crowdcost.planning.advice import Borderline
from crowdcost.planning.pilots import AssumedCrowd, PricedPilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.terms import Terms
from crowdcost.report.text import assumptions, sources
from crowdcost.report.text.bills import unit_price
from crowdcost.report.text.plan_figures import on_question
from crowdcost.report.text.plan_flags import recall_example


def warnings(facts: PlanFacts) -> list[str]:
    borderline = borderline_warnings(facts.advice.borderline, facts.terms.currency)
    return [*_pilot_warnings(facts), *_rare_class_warnings(facts), *borderline]


def assumed(facts: PlanFacts) -> list[str]:
    return [*_forecast_assumptions(facts), _price_assumption(facts.terms)]


def quote_caution(facts: PlanFacts) -> str:
    """As benchmarks/question_plans.py measures it."""
    quote = facts.quote
    if quote is None or quote.low == quote.high or len(facts.terms.judged_questions) == 1:
        return ""
    return "With several questions, a job tends to cost less than its quote."


def borderline_warnings(borderlines: Sequence[Borderline], currency: str) -> list[str]:
    def outcome(one: Borderline) -> str:
        least = money(one.least, currency)
        return (
            f"as little as {least} or miss the target" if one.most is None else f"{least}-{money(one.most, currency)}"
        )

    parts = [
        f"{'the crowd alone' if one.is_crowd_alone else 'buying once'} may cost {outcome(one)}" for one in borderlines
    ]
    if not parts:
        return []
    costs = ", and ".join(parts)
    if borderlines[0].is_simulated:
        return [f"Borderline: with other luck in the simulation, {costs} (--seed)."]
    return [f"Borderline: with an interval a fifth narrower or wider than this gold gives, {costs}."]


def _pilot_warnings(facts: PlanFacts) -> tuple[str, ...]:
    pilot, terms = facts.basis, facts.terms
    if isinstance(pilot, AssumedCrowd):
        return ()
    each = {}
    for name, targets in terms.questions.items():
        if isinstance(pilot, PricedPilot):
            assert terms.prices
            found, fitted = sources.warnings(pilot, name, terms.prices), pilot.votes[name]
        else:
            scenario, origin = pilot.scenarios[name], pilot.labels._by_question[name]._origin
            found, fitted = (
                assumptions.pilot_warnings(scenario, origin.test_questions, terms.max_overlap),
                scenario.fitted,
            )
        each[name] = [*found, *assumptions.target_warnings(targets, fitted)]
    return merged_notices(each)


def _rare_class_warnings(facts: PlanFacts) -> list[str]:
    class_errors = facts.class_errors
    risk = class_errors.risk(facts.advice.nearest) if class_errors else None
    if risk is None:
        return []
    rare = f"{on_question(repr(risk.label), risk.question)} ({percent(risk.share)} of tasks)"
    error = estimate(risk.missed.error, risk.missed.low, risk.missed.high)
    others = f" So could {counted(risk.others, 'other class', 'other classes')}." if risk.others else ""
    return [
        f"The job can do as forecast while the class {rare} is mostly missed: its own error is {error}.{others} "
        f"To prevent that, plan for a recall of that class, such as 90% ({recall_example(risk.label, risk.question)})."
    ]


def _forecast_assumptions(facts: PlanFacts) -> list[str]:
    pilot, terms = facts.basis, facts.terms
    if isinstance(pilot, AssumedCrowd):
        return [
            f"Every label is true with a chance of {as_given(pilot.accuracy)}, whatever the task and the other labels, "
            "and mistakes spread evenly over the other classes. Errors are those of an exact formula for majority vote."
        ]
    each = {}
    for name, targets in terms.questions.items():
        each[name] = assumptions.target_assumptions(targets, terms.about(name).level)
        if isinstance(pilot, PricedPilot):
            each[name] += [*assumptions.forecast_assumptions(terms.level), sources.AS_IN_THE_PILOT]
        else:
            each[name] += assumptions.crowd_assumptions(pilot.scenarios[name], terms.level)
    return [*_question_assumptions(facts), *merged_notices(each), *terms.price_notes]


def _question_assumptions(facts: PlanFacts) -> list[str]:
    terms = facts.terms
    if len(terms.questions) == 1:
        return []
    sentences = ["A label, and an expert's answer, covers all of a task's questions for its one price."]
    if len(terms.judged_questions) > 1:
        sentences.append(
            "If you buy once, each question sends its own hardest tasks to experts. They are priced as if they "
            "coincided only by chance, and no forecast counts what another question sends. So the cost and the errors "
            "tend to come out lower than stated."
        )
    if caution := quote_caution(facts):
        sentences.append(caution)
    return [*sentences, *assumptions.shared_level(terms.level, terms.questions)]


def _price_assumption(terms: Terms) -> str:
    fee = f", plus a fee of {as_given(terms.fee)}" if terms.fee else ""
    if terms.price is None:
        labels = f"A label costs its source's price{fee}."
    else:
        labels = f"A crowd label costs {unit_price(terms.price, terms.currency)}{fee}."
    if terms.expert_price is None:
        return f"{labels} No experts were priced (--expert-price)."
    errs = f"is wrong on {as_given(terms.expert_error)} of tasks" if terms.expert_error else "is never wrong"
    most = terms.max_expert_tasks
    limit = "" if most is None else f" Experts take at most {counted(most, 'task')}."
    return (
        f"{labels} An expert costs {unit_price(terms.expert_price, terms.currency)} and {errs} (--expert-error).{limit}"
    )
