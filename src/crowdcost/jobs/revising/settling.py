"""Replace the most that calls with no reply may have cost by what they did cost."""

from collections.abc import Sequence

from crowdcost.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.jobs import events
from crowdcost.jobs.book import Book
from crowdcost.jobs.progress import state_of
from crowdcost.jobs.revising import Change
from crowdcost.phrases import money


def settle(amount: float, sources: Sequence[str], book: Book) -> Change:
    """With no `sources`, it is for the only one that has such calls."""
    names, currency = [name for name in sources or book.names if book.unseen(name)], book.settings.currency
    if not names:
        return Change(["Nothing is left to settle. A batch under way is settled when it is collected."])
    if len(names) > 1:
        raise InputError(f"Settle one source at a time: name one of {listed(names)} with --source.")
    (name,) = names
    held, spent = book.unseen(name), float(book.accounts.spent[book.names.index(name)])
    sentences = [
        f"This books {money(amount, currency)} for the unconfirmed calls to {name}, in place of the "
        f"{money(held, currency)} that was held for them.",
        f"{name} will then have cost {money(spent + amount, currency)} in all, which should match its bill.",
    ]
    event = events.Settled(source=name, unconfirmed=held, amount=amount, resumes=state_of(book) == "stopped")
    return Change(sentences, [event])
