"""What a job sets out to show of its tasks. To add a kind of claim, write a `Claim` and list it in `CLAIMS`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from crowdcost.jobs.quotes import quoted, within_budget
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.policy.history import FEW_ERRORS, JobOrder, JobState, Quote

if TYPE_CHECKING:
    from crowdcost.policy.certify.policy import Certify


@dataclass(frozen=True)
class Measurement:
    """A share that a sample shows, with its interval. It is no certificate."""

    name: str
    value: float
    low: float
    high: float


class Claim(ABC):
    """It owns its sampling and its bound. The bound reads only the ledger, so no change to a model can make it false.

    What it must remember of a sample, such as who was drawn, goes in its order's `frozen`.
    """

    name: ClassVar[str]  # Stored with each of its orders.

    def __init__(self, ledger: LedgerState) -> None:
        self.ledger = ledger

    @property
    def orders(self) -> list[JobOrder]:
        """Its own, so far."""
        return [order for order in self.ledger.orders if order.claim == self.name]

    @abstractmethod
    def order(self, state: JobState) -> JobOrder | None:
        """What it needs next, or None if nothing that it could buy would help. All claims' answers are in `state`."""

    @abstractmethod
    def is_met(self) -> bool:
        """A job that ends with a claim unmet has stopped, and is not done."""

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        """What the job would cost in all, if it has ended for want of money and its last quote is out of date."""
        return None

    def measurements(self) -> list[Measurement]:
        """For the job's status and its page."""
        return []


class FewErrors(Claim):
    """The final labels meet the targets. `policy/certify/` buys to that end, and `proof/standing.py` bounds them."""

    name = FEW_ERRORS

    def order(self, state: JobState) -> JobOrder | None:
        return self._policy().order(state)

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        return self._policy().quote_to_go_on(state)

    def is_met(self) -> bool:
        ledger = self.ledger
        if ledger.expert:
            return ledger.standing.is_certified
        # With no expert, only the forecast can tell that the budget fell short.
        return ledger.offer.quote is None or not ledger.budget or ledger.offer.quote.cost <= ledger.budget

    def _policy(self) -> "Certify":
        # Its models take a second to import, which a look at the status should not cost.
        from crowdcost.policy.certify.policy import Certify

        settings = self.ledger.settings
        options, has_review = settings.options, settings.page is not None
        return Certify(options.risk, self.ledger.claims_budget, options.rounds, is_reviewed=has_review)


CLAIMS: list[type[Claim]] = [FewErrors]


def claims_of(ledger: LedgerState) -> list[Claim]:
    return [claim(ledger) for claim in CLAIMS]


def next_order(ledger: LedgerState, state: JobState) -> JobOrder | None:
    """The claims take their turns, and the job stops at one that it cannot meet. No order passes the budget."""
    for claim in claims_of(ledger):
        order = claim.order(state.for_claim(claim.name))
        order = order and within_budget(order, state, ledger)
        if order and (len(order.task) or order.frozen):
            return quoted(replace(order, claim=claim.name), state, ledger)
        if not claim.is_met():
            break
    return None


def closing_quote(ledger: LedgerState, state: JobState) -> Quote | None:
    """For a job that has no next order: that of the claim at which it stops."""
    unmet = next((claim for claim in claims_of(ledger) if not claim.is_met()), None)
    return unmet.quote_to_go_on(state.for_claim(unmet.name)) if unmet else None
