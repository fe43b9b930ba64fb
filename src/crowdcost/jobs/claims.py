"""What a job sets out to show of its tasks. To add a kind of claim, write a `Claim` and list it in `CLAIMS`."""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar

from crowdcost.jobs.ledger.draws import last_draw
from crowdcost.jobs.quotes import quoted, within_budget
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.policy.defaults import MOST_TOP_UP, USUAL_MARGIN
from crowdcost.policy.history import FEW_ERRORS, JobOrder, JobState, Quote
from crowdcost.policy.measure.sizing import Aim
from crowdcost.proof.rates.drawing import spot_checks
from crowdcost.proof.rates.tables import quantile

if TYPE_CHECKING:
    from crowdcost.policy.certify.policy import Certify
    from crowdcost.policy.measure.policy import Measure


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

    @property
    def is_wanted(self) -> bool:
        """By the job's settings."""
        return True

    @abstractmethod
    def order(self, state: JobState) -> JobOrder | None:
        """What it needs next, or None if nothing that it could buy would help. All claims' answers are in `state`."""

    @abstractmethod
    def is_met(self) -> bool:
        """A job that ends with a claim unmet has stopped, and is not done."""

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        """What the job would cost in all, if it has ended for want of money and its last quote is out of date."""
        return None


class FewErrors(Claim):
    """The final labels meet the targets. `policy/certify/` buys to that end, and `proof/standing.py` bounds them."""

    name = FEW_ERRORS

    @property
    def is_wanted(self) -> bool:
        return self.ledger.settings.certifies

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


class NarrowRates(Claim):
    """Every rate's interval is within the margin. `policy/measure/` buys to that end, and `proof/rates/` measures.

    It comes last, so that it needs only what a certificate's spot checks have left to do. Those can be too few to tell
    groups apart, so a job with groups and no margin tops them up to the usual one, but only where that is cheap.
    """

    name = "narrow rates"

    @property
    def is_wanted(self) -> bool:
        options = self.ledger.settings.options
        return self.ledger.expert is not None and bool(options.target_margin or options.group)

    def order(self, state: JobState) -> JobOrder | None:
        order = self._policy().order(state) if self._can_gain() else None
        if order is None or self._is_asked_for:
            return order
        before = state.spent - sum(map(state.price_of, state.orders))
        cost = order.quote.cost if order.quote else state.spent + state.price_of(order)
        return order if order.stage != "pilot" and cost <= (1 + MOST_TOP_UP) * before else None

    def quote_to_go_on(self, state: JobState) -> Quote | None:
        return self._policy().quote_to_go_on(state) if self._can_gain() else None

    def is_met(self) -> bool:
        return not self._is_asked_for or self._is_narrow()

    @property
    def _is_asked_for(self) -> bool:
        return self.ledger.settings.options.target_margin is not None

    @property
    def _margin(self) -> float:
        return self.ledger.settings.options.target_margin or USUAL_MARGIN

    def _is_narrow(self) -> bool:
        return bool((self.ledger.measurement.margins <= self._margin).all())

    def _can_gain(self) -> bool:
        return not self._is_narrow() and not self.ledger.measurement.is_held_up(self._margin)

    def _policy(self) -> "Measure":
        from crowdcost.policy.measure.policy import Measure

        ledger, options = self.ledger, self.ledger.settings.options
        left = max((ledger.budget or math.inf) - ledger.total_spent, 0)
        return Measure(
            aim=Aim(self._margin, quantile(options.risk)),
            groups=ledger.measurement.groups,
            start=spot_checks(ledger.standing, ledger.reference, ledger.offered),
            last=last_draw(ledger.draws, ledger.scope.asked.joint) if ledger.draws else None,
            budget=ledger.claims_budget,
            money_for_labels=left if ledger.claims_budget is None else math.inf,
            has_fixed_price=ledger.expert not in ledger.settings.metered,
            rounds_left=options.rounds - len(ledger.rounds) + ledger.earlier_rounds if self._is_asked_for else 1,
        )


CLAIMS: list[type[Claim]] = [FewErrors, NarrowRates]


def claims_of(ledger: LedgerState) -> list[Claim]:
    return [claim for kind in CLAIMS if (claim := kind(ledger)).is_wanted]


def next_order(ledger: LedgerState, state: JobState) -> JobOrder | None:
    """The claims take their turns, and the job stops at one that it cannot meet. No order passes the budget."""
    for claim in claims_of(ledger):
        order = claim.order(state.for_claim(claim.name))
        order = order and within_budget(order, state, ledger)
        if order and (len(order.task) or order.frozen or order.draw):
            if claim.name != FEW_ERRORS and state.orders:  # What the status says of the sources still holds.
                order = replace(order, drifts=state.drifts, learnt=state.orders[-1].learnt)
            return quoted(replace(order, claim=claim.name), state, ledger)
        if not claim.is_met():
            break
    return None


def closing_quote(ledger: LedgerState, state: JobState) -> Quote | None:
    """For a job that has no next order: that of the claim at which it stops."""
    unmet = next((claim for claim in claims_of(ledger) if not claim.is_met()), None)
    return unmet.quote_to_go_on(state.for_claim(unmet.name)) if unmet else None
