"""What the quoted job would cost at tighter and at looser targets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from crowdcost.core.progress import Progress
from crowdcost.planning.pilots import AssumedCrowd
from crowdcost.planning.planner import PlanFacts
from crowdcost.planning.quoting import JobQuote, job_pilot, job_quote
from crowdcost.planning.terms import Terms
from crowdcost.specification.targets import Targets

# Times the mistakes that the plan's own targets allow. Each takes a forecast, and four show the slope on both sides.
_TIGHTER, _LOOSER = (0.75, 0.5), (1.25, 1.5)
_DIGITS = 12  # So that a target is the very number that a user would type: 0.15, and not 0.15000000000000002.


@dataclass(frozen=True)
class NearbyQuote:
    """The `quote` of a plan with these `terms`, whose targets allow `factor` times as many mistakes."""

    factor: float
    terms: Terms
    quote: JobQuote


def nearby_quotes(facts: PlanFacts, progress: Progress) -> list[NearbyQuote]:
    """From the tightest targets to the loosest, with the plan's own among them. Empty if the plan has no quote."""
    if facts.quote is None or isinstance(facts.basis, AssumedCrowd):
        return []
    pilot, factors = job_pilot(facts.basis, facts.terms.seed), (*_TIGHTER, *_LOOSER)
    found = [NearbyQuote(1, facts.terms, facts.quote)]
    for done, factor in enumerate(factors, 1):
        terms = _scaled_terms(facts.terms, factor)
        if terms and (quote := job_quote(pilot, terms)):
            # Noise in the forecast can make looser targets dearer. Such a quote is left out, and not smoothed, so
            # that each figure is one that the command gives.
            if factor < 1 and quote.cost >= found[0].quote.cost:
                found.insert(0, NearbyQuote(factor, terms, quote))
            elif factor > 1 and quote.cost <= found[-1].quote.cost:
                found.append(NearbyQuote(factor, terms, quote))
        progress(done / len(factors))
    return found


def _scaled_terms(terms: Terms, factor: float) -> Terms | None:
    """None if the targets allow no mistake that could be scaled, or if any labels would then meet one of them."""
    questions = {name: _scaled_targets(targets, factor) for name, targets in terms.questions.items()}
    if questions == terms.questions:
        return None
    for name, targets in questions.items():
        if targets.error is not None and targets.error >= terms.questions[name].unit:
            return None
        if any(rate <= 0 for _, rate in (*targets.recall, *targets.precision)):
            return None
    return replace(terms, questions=questions)


def _scaled_targets(targets: Targets, factor: float) -> Targets:
    def scaled_rates(rates: Sequence[tuple[str, float]]) -> tuple[tuple[str, float], ...]:
        return tuple((label, round(1 - factor * (1 - rate), _DIGITS)) for label, rate in rates)

    error = None if targets.error is None else round(factor * targets.error, _DIGITS)
    return replace(targets, error=error, recall=scaled_rates(targets.recall), precision=scaled_rates(targets.precision))
