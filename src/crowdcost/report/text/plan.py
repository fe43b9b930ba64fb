"""A plan in sentences: its advice, what it rests on, and what to beware of. plan_screen.py lays them out."""

from collections.abc import Sequence

from crowdcost.core.phrases import as_given, counted, joined, money, percent, span
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.formats.faults import shown
from crowdcost.planning.advice import Advice, Borderline
from crowdcost.planning.forecasting.crossover import LABELS_PER_WORKER, Crossover
from crowdcost.planning.forecasting.measured import dependence
from crowdcost.planning.options import Option
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot, PricedPilot
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula
from crowdcost.report.text import assumptions, sources
from crowdcost.report.text import targets as targets_text
from crowdcost.report.text.phrasebook import phrase, sentence
from crowdcost.report.text.plan_figures import asked, on_question
from crowdcost.report.text.plan_phrases import HEADLINE, PLAN_PHRASES
from crowdcost.report.text.plan_variables import plan_variables, screening_note, terms_variables


def headline(facts: PlanFacts) -> list[str]:
    """The advice on buying once."""
    variables = plan_variables(facts)
    sentences = [
        *(sentence(name, PLAN_PHRASES, variables) for name in HEADLINE),
        gold_advice(facts.advice, facts.terms),
    ]
    return [text for text in sentences if text]


def quoted(quote: JobQuote, terms: Terms) -> str:
    cost, low, high = (money(round(amount, 2), terms.currency) for amount in (quote.cost, quote.low, quote.high))
    amount = cost if low == high else f"about {cost} ({low}-{high})"
    aim = asked(terms)
    alone = money(terms.tasks * (terms.expert_price or 0), terms.currency)
    return f"{aim[0].upper()}{aim[1:]} will cost {amount}, proof included. Experts alone would cost {alone}."


def quote_caution(facts: PlanFacts) -> str:
    """As benchmarks/question_plans.py measures it."""
    quote = facts.quote
    if quote is None or quote.low == quote.high or len(facts.terms.judged_questions) == 1:
        return ""
    return "With several questions, a job tends to cost less than its quote, and at times less than the low end."


def unquoted(facts: PlanFacts) -> list[str]:
    """Why a plan from a pilot has no quote."""
    return [f"A quote with proof needs {joined(facts.quote_needs)}."] if facts.quote_needs else []


def on_audit(facts: PlanFacts) -> str:
    if (audit := facts.audit) is None:
        return ""
    cost = money(audit.cost, facts.terms.currency)
    aim = "targets" if facts.terms.has_several_targets else "target"
    return f"If you buy once, an audit of {counted(audit.tasks, 'task')} adds {cost}, and may not confirm the {aim}."


def gold_advice(advice: Advice, terms: Terms) -> str:
    if (need := advice.more_gold) is None:
        return ""
    now = need._now
    if terms.is_plain and not terms.has_named_questions:
        effect = f"{span(now.low, now.high)} to about {span(need.low, need.high)}"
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


def warnings(facts: PlanFacts) -> list[str]:
    """Those on the pilot hold for any prices. A page words the others afresh."""
    rare_class = phrase("rare_class", PLAN_PHRASES, plan_variables(facts))
    borderline = borderline_warnings(facts.advice.borderline, facts.terms.currency)
    return [*pilot_warnings(facts), *filter(None, [rare_class]), *borderline]


def pilot_warnings(facts: PlanFacts) -> tuple[str, ...]:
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


def forecast_assumptions(facts: PlanFacts) -> list[str]:
    """All but the one on prices, which a page words afresh."""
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


def price_assumption(terms: Terms) -> str:
    return phrase("prices", PLAN_PHRASES, terms_variables(terms))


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
    use = f"Use the method {chosen}. " if chosen else ""
    if found.labels_per_worker is None:
        return (
            f"{use}The method matters little here: at overlap {found.overlap}, {found.method} is not clearly ahead of "
            "majority vote, however well the workers are known."
        )
    return (
        f"{use}At overlap {found.overlap}, {found.method} beats majority vote on this crowd from about "
        f"{found.labels_per_worker} labels per worker, and by {100 * found.gain:.1f} points at {LABELS_PER_WORKER[-1]}."
    )
