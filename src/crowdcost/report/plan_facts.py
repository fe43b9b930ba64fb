"""What a plan hands to its page and its chart."""

from dataclasses import dataclass

from crowdcost.core.labels import Labels, Votes
from crowdcost.planning.advice import Advice, Study
from crowdcost.planning.best_case import NextPilot
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.quoting import JobQuote
from crowdcost.planning.steps import PilotFiles
from crowdcost.planning.terms import Terms
from crowdcost.report.text.phrasebook import Blanks
from crowdcost.report.text.plan_blanks import advice_blanks


@dataclass(frozen=True, eq=False)
class PilotFacts:
    """What a plan from a pilot rests on."""

    labels: Labels
    scenario: Scenario
    study: Study

    @property
    def pilot(self) -> Votes:
        return self.scenario.pilot


@dataclass(frozen=True, eq=False)
class SourceEvidence:
    """What a plan with a price for each source rests on."""

    labels: Labels
    gold: Votes
    study: Study

    @property
    def pilot(self) -> Votes:
        return self.gold


@dataclass(frozen=True)
class Guess:
    """What a best case rests on."""

    accuracy: float
    classes: int


@dataclass(frozen=True, eq=False, kw_only=True)
class PlanFacts:
    advice: Advice
    terms: Terms
    basis: PilotFacts | SourceEvidence | Guess
    next_pilot: NextPilot | None
    quote: JobQuote | None
    currency: str
    seed: int
    pilot_files: PilotFiles

    def blanks(self) -> Blanks:
        return advice_blanks(self.advice, self.terms, self.currency, self.next_pilot)
