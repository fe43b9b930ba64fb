"""Where a job stands, in plain figures."""

from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from crowdcost.buying.history import Quote
from crowdcost.buying.reference import DECLINED
from crowdcost.jobs import events, records
from crowdcost.jobs.accounts import rounded
from crowdcost.jobs.agreement import Mismatch, mismatches
from crowdcost.jobs.book import Book, Revision
from crowdcost.jobs.notices import disputed_tasks, loose_ends, next_steps
from crowdcost.jobs.office import Office
from crowdcost.jobs.proof import Proof, bounds_of, certificate_of, targets_of
from crowdcost.labels import UNKNOWN

State: TypeAlias = Literal["new", "waiting", "ready", "done", "stopped"]


@dataclass(frozen=True, kw_only=True)
class Decline:
    """From `round` on, the share `after` of a source's labels agreed with others, where `before` was expected.

    `against` says with which: the task's earlier `labels`, or the `expert`.
    """

    source: str
    round: int
    against: str
    before: float
    after: float
    workers: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Progress(Proof):
    job: str
    state: State
    size: int
    unlabelled: int
    rounds: int
    spent: float
    unconfirmed: float
    pilot_price: float | None
    quote: Quote | None
    experts_alone: float | None
    approved: float | None
    sources: pl.DataFrame
    steps: tuple[str, ...]
    notices: tuple[str, ...]
    drift: tuple[Decline, ...]
    mismatches: tuple[Mismatch, ...]
    disputed: int
    revisions: tuple[Revision, ...]
    bounds: dict[str, Any]
    updated: str


def progress(office: Office) -> Progress:
    notices, book = tuple(loose_ends(office)), office.book
    size, spent, state = int(book.offered.sum()), book.total_spent, state_of(book)
    standing = book.standing if book.expert else None
    targets = targets_of(book, standing)
    return Progress(
        job=book.started.id,
        state=state,
        size=size,
        unlabelled=_unlabelled(book),
        rounds=len(book.rounds),
        spent=spent,
        unconfirmed=book.unconfirmed,
        pilot_price=book.offer.price,
        quote=Quote(spent, spent, spent) if state == "done" else quote_of(book.offer, book),
        experts_alone=_expert_price(book) * size if book.expert else None,
        approved=book.approved.up_to if book.approved and book.approved.stage == "job" else None,
        sources=pl.DataFrame(
            {
                "source": book.names,
                "labels": book.accounts.labels.copy(),
                "spent": [rounded(amount) for amount in book.accounts.spent],
                "open": book.open.sum(axis=1),
                "blocked": [len(book.blocked(name)) for name in book.names],
            }
        ),
        steps=tuple(next_steps(book)),
        notices=notices,
        drift=tuple(Decline(**drift.model_dump()) for drift in book.offer.drifts),
        mismatches=mismatches(book),
        disputed=len(disputed_tasks(book)),
        revisions=tuple(book.revisions),
        certified=bool(standing and standing.is_certified),
        targets=targets,
        bounds=bounds_of(targets),
        certificate=certificate_of(book, standing) if standing else None,
        updated=book.last_change,
    )


def state_of(book: Book) -> State:
    if book.open.any():
        return "waiting" if _can_go_on(book) else "stopped"
    if not book.has_ended:
        return "ready" if book.rounds else "new"
    if book.expert:
        return "done" if book.standing.is_certified else "stopped"
    # With no expert, only the forecast can tell that the budget fell short.
    return "stopped" if book.offer.quote and book.offer.quote.cost > (book.budget or np.inf) else "done"


def quote_of(offer: events.Offer, book: Book) -> Quote | None:
    """No part of it is below what has been spent or ordered since. A target that no money can reach has none."""
    if not book.is_in_reach or _has_ended_for_want_of_answers(book):
        return None
    return records.quote_in(offer, rounded(book.total_spent + book.cost_of(book.open)))


def _has_ended_for_want_of_answers(book: Book) -> bool:
    """And not for want of money."""
    if not (book.has_ended and book.expert and book.standing.given_up):
        return False
    has_money = book.total_spent + book.prices[-1] <= (book.budget or np.inf)
    return bool(has_money and book.offer.stage != "sample")


def _can_go_on(book: Book) -> bool:
    """A call needs money for the most that it can cost, so a source can run out before its open labels do."""
    short = [code for code, name in enumerate(book.names) if book.calls.get(name, events.NO_CALLS).out_of_money]
    is_out = (bool(short) and book.ordered.out.any()) or any(map(book.receipt, book.names))
    return bool(is_out or not np.isin(book.wanted()[0], short).all())


def _unlabelled(book: Book) -> int:
    answer, has_label = book.reference.answer, book.standing.label != UNKNOWN
    has_label[book.log.labels(but=book.expert)["task"].to_numpy()] = True
    has_label[book.log.superseded(book.expert)["task"].to_numpy()] = True
    return int((book.offered & ((answer == DECLINED) | ((answer == UNKNOWN) & ~has_label))).sum())


def _expert_price(book: Book) -> float:
    return float(book.prices[-1]) if book.names[-1] in book.settings.metered else book.settings.sources[-1].price
