"""Replace the most that calls with no reply may have cost by what they did cost."""

from collections.abc import Sequence

from crowdcost.core.errors import InputError
from crowdcost.core.phrases import money
from crowdcost.formats.faults import listed
from crowdcost.jobs import events
from crowdcost.jobs.ledger_state import LedgerState
from crowdcost.jobs.progress import state_of
from crowdcost.jobs.revising import Change


def settle(amount: float, sources: Sequence[str], ledger: LedgerState) -> Change:
    """With no `sources`, it is for the only one that has such calls."""
    names = [name for name, calls in ledger.calls.items() if calls.unconfirmed and (name in sources or not sources)]
    if not names:
        return Change(["Nothing is left to settle."])
    if len(names) > 1:
        raise InputError(f"Settle one source at a time: name one of {listed(names)} with --source.")
    (name,) = names
    if ledger.receipt(name):
        raise InputError(f"{name} has a batch under way, which may be on the bill already. Let run collect it first.")
    currency = ledger.settings.currency
    held, spent = ledger.calls[name].unconfirmed, float(ledger.accounts.spent[ledger.names.index(name)])
    sentences = [
        f"This books {money(amount, currency)} for the unconfirmed calls to {name}, in place of the "
        f"{money(held, currency)} that was held for them.",
        f"{name} will then have cost {money(spent + amount, currency)} in all, which should match its bill.",
    ]
    event = events.Settled(source=name, amount=amount, resumes=state_of(ledger) == "stopped")
    return Change(sentences, [event])
