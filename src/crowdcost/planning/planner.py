"""A plan from start to end: forecast the purchases, choose among them, and find what is shown beside the choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crowdcost.core.errors import InputError
from crowdcost.core.kernels import meanwhile
from crowdcost.core.labels import Labels, Votes
from crowdcost.core.progress import Progress, between
from crowdcost.core.questions import ONLY
from crowdcost.planning.advice import Advice, AuditPrice, advise, audit_price, with_gold_priced
from crowdcost.planning.class_errors import ClassErrors
from crowdcost.planning.forecasting.crossover import Crossover, crossover
from crowdcost.planning.pilots import AssumedCrowd, FittedPilot, Pilot, PricedPilot, fit_scenarios, most_overlap
from crowdcost.planning.purchases import Candidates, measure_cascades, simulate_purchases
from crowdcost.planning.quoting import JobQuote, job_pilot, job_quote, quote_needs
from crowdcost.planning.terms import Terms
from crowdcost.planning.textbook import Formula, NextPilot, best_case, guarantee, next_pilot, pilot_accuracy, textbook

_FITTING = 0.3  # About this share of the time.
_COMPARED_FROM, _COMPARED_UP_TO = 3, 5  # The overlaps at which a method is compared with majority vote.
_NOT_BY_QUESTION = Formula(reason="it takes one question at a time")
_NOT_BY_CLASS = Formula(reason="it counts every wrong label alike")
_NOT_BY_SOURCE = Formula(reason="it takes all labels to be equally good and equally dear")


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanFacts:
    """All that a plan found. Its result, its screen and its page are made from this."""

    terms: Terms
    basis: Pilot | AssumedCrowd
    candidates: Candidates
    advice: Advice
    textbook: Formula
    guarantee: Formula
    quote: JobQuote | None = None
    quote_needs: Sequence[str] = ()
    crossover: Crossover | None = None
    next_pilot: NextPilot | None = None

    @property
    def audit(self) -> AuditPrice | None:
        return audit_price(self.advice.best, self.terms)

    @property
    def class_errors(self) -> ClassErrors | None:
        return None if isinstance(self.basis, AssumedCrowd) else ClassErrors.of(self.basis, self.terms)


def plan_from_pilot(labels: Labels, votes: Mapping[str, Votes], terms: Terms, progress: Progress) -> PlanFacts:
    """With one price for all labels. `votes` has each question's, with room for all its classes."""
    pilot = FittedPilot(labels, fit_scenarios(votes, terms, between(progress, 0, _FITTING)))
    terms = terms.with_overlap_up_to(most_overlap(pilot.scenarios))
    for_job = job_pilot(pilot, terms.seed)
    with meanwhile(lambda: job_quote(for_job, terms)) as quoted:
        candidates = simulate_purchases(pilot.scenarios, terms, between(progress, _FITTING, 1))
        quote = quoted()
    advice = _applicable(advise(candidates, terms, pilot.gold_tasks), terms)
    pilot_overlap = max(scenario.pilot_overlap for scenario in pilot.scenarios.values())
    advice = with_gold_priced(advice, candidates.purchases, terms, pilot_overlap * terms.label_price)
    exact, bound = _formulas(pilot, terms)
    return PlanFacts(
        terms=terms,
        basis=pilot,
        candidates=candidates,
        advice=advice,
        textbook=exact,
        guarantee=bound,
        quote=quote,
        quote_needs=quote_needs(for_job, terms),
        crossover=_crossover(pilot, terms, advice),
    )


def plan_from_prices(pilot: PricedPilot, terms: Terms, progress: Progress) -> PlanFacts:
    for_job = job_pilot(pilot, terms.seed)
    with meanwhile(lambda: job_quote(for_job, terms)) as quoted:
        candidates = measure_cascades(pilot.votes, terms, progress)
        quote = quoted()
    return PlanFacts(
        terms=terms,
        basis=pilot,
        candidates=candidates,
        advice=_applicable(advise(candidates, terms, pilot.gold_tasks), terms),
        textbook=_NOT_BY_SOURCE,
        guarantee=_NOT_BY_SOURCE,
        quote=quote,
        quote_needs=quote_needs(for_job, terms),
    )


def plan_before_pilot(crowd: AssumedCrowd, terms: Terms) -> PlanFacts:
    terms = terms.with_overlap_up_to(terms.pool_size if isinstance(terms.pool_size, int) else None)
    advice = _applicable(best_case(crowd.accuracy, crowd.classes, terms), terms)
    return PlanFacts(
        terms=terms,
        basis=crowd,
        candidates=Candidates(),
        advice=advice,
        textbook=textbook(crowd.accuracy, crowd.classes, terms),
        guarantee=guarantee(crowd.accuracy, crowd.classes, terms),
        next_pilot=next_pilot(advice.crowd.error, crowd.classes, terms),
    )


def _formulas(pilot: FittedPilot, terms: Terms) -> tuple[Formula, Formula]:
    if terms.has_named_questions:
        return _NOT_BY_QUESTION, _NOT_BY_QUESTION
    if not terms.is_plain:
        return _NOT_BY_CLASS, _NOT_BY_CLASS
    scenario = pilot.scenarios[ONLY]
    accuracy, classes = pilot_accuracy(scenario), scenario.pilot.classes
    return textbook(accuracy, classes, terms), guarantee(accuracy, classes, terms)


def _crossover(pilot: FittedPilot, terms: Terms, advice: Advice) -> Crossover | None:
    if terms.has_named_questions or not terms.is_plain or terms.max_overlap == 1 or terms.method == "majority":
        return None
    overlap = max(_COMPARED_FROM, min(_COMPARED_UP_TO, round(advice.nearest.overlap)))
    return crossover(pilot.scenarios[ONLY], terms.method or "auto", min(overlap, terms.max_overlap))


def _applicable(advice: Advice | None, terms: Terms) -> Advice:
    if advice is None:
        raise InputError(
            f"None of the strategies asked for applies ({', '.join(terms.strategies)}). Before a pilot only fixed and "
            "expert do; adaptive needs an overlap of 3, screen needs weak workers or gold for a test, and experts "
            "must be able to take the tasks."
        )
    return advice
