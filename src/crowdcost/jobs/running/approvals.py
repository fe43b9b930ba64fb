"""Nothing is bought beyond what the user has agreed to."""

from collections.abc import Callable

import numpy as np

from crowdcost.core.labels import Floats, Offsets
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore

MARGIN = 0.2  # On a pilot's calls that are paid by the token, so that their scatter does not bring another question.
_ROUNDING = 1e-9


def approves_order(store: JobStore, proposal: list[events.Event], confirm: Callable[[], bool]) -> bool:
    ledger, order = store.ledger, proposal[-1]
    assert isinstance(order, events.Ordered)
    if isinstance(proposal[0], events.Accepted):
        # Its price depends on coins that a refusal would toss again. That is asked for once they are written.
        return _is_approved(store, order, np.empty(0, np.int64), np.empty(0), confirm)
    source = records.source_codes(records.unpacked([order], records.ORDER)["source"], ledger.names)
    return _is_approved(store, order, source, ledger.prices[source], confirm)


def approves_open(store: JobStore, confirm: Callable[[], bool]) -> bool:
    """The labels that are ordered in the ledger, before their sources hear of them."""
    ledger = store.ledger
    source, task = ledger.wanted()
    return _is_approved(store, ledger.offer, source, ledger.expected_costs(source, task), confirm)


def _is_approved(
    store: JobStore, offer: events.Offer, source: Offsets, costs: Floats, confirm: Callable[[], bool]
) -> bool:
    """An approval covers one step of the pilot, or the job up to the top of the quote that was shown.

    `source` and `costs` are those of each label that is about to be bought.
    """
    ledger, price = store.ledger, float(costs.sum())
    budget, least = ledger.settings.options.budget or np.inf, ledger.total_spent + price
    has_agreed_to_job = ledger.approved is not None and ledger.approved.stage == "job"
    is_pilot = offer.stage == "pilot" and not (offer.quote and has_agreed_to_job)
    cost, high = (offer.quote.cost, offer.quote.high) if offer.quote and not is_pilot else (0.0, 0.0)
    is_covered = ledger.approved and max(least, min(cost, budget)) <= ledger.approved.up_to * (1 + _ROUNDING)
    answers = records.answers_in(offer) if ledger.settings.time_price and not is_pilot else None
    takes_longer = answers and ledger.approved and answers.cost > (ledger.approved.answers or np.inf)
    if is_covered and not takes_longer and (is_pilot or has_agreed_to_job):
        return True
    margin = float(costs @ _pilot_margins(ledger)[source]) if is_pilot else 0.0
    margin = min(margin, max(budget - least, 0))
    # The quote was made before this order's coins were tossed, and the user must see all that they agree to.
    shown = events.Quoted(
        stage=offer.stage,
        quote=records.stored_quote(records.quote_in(offer, least)),
        answers=offer.answers,
        drifts=offer.drifts,
        learnt=offer.learnt,
        price=price + margin if is_pilot else None,
        is_cut=offer.is_cut,
    )
    store.write(lambda ledger: [] if _is_on_show(ledger, shown) else [shown])
    if not confirm():
        return False
    up_to = max(least + margin, min(high, budget))
    approval = events.Approved(
        stage="pilot" if is_pilot else "job", up_to=up_to, answers=answers.high if answers else None
    )
    store.write(lambda _: [approval])
    return True


def _pilot_margins(ledger: LedgerState) -> Floats:
    """[source]: what a label of the pilot may cost beyond its price, as a part of that."""
    metered, factors = ledger.settings.metered, ledger.settings.pilot_factors
    return np.array([(1 + MARGIN) * factors.get(name, 1) - 1 if name in metered else 0 for name in ledger.names])


def _is_on_show(ledger: LedgerState, quoted: events.Quoted) -> bool:
    return isinstance(ledger.offer, events.Quoted) and ledger.offer.model_dump() == quoted.model_dump()
