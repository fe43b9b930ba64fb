"""Where a job stands, in plain figures."""

from dataclasses import dataclass, fields
from typing import Any, Literal, TypeAlias

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.claims import claims_of
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.results.agreement import (
    Agreement,
    Confusion,
    Mismatch,
    agreements,
    confusions,
    mismatches,
    pilot_answers,
)
from crowdcost.jobs.results.changes import Cleaning, cleaning_of
from crowdcost.jobs.results.effort import Effort, effort_of
from crowdcost.jobs.results.learner import LearnerPart, learner_part
from crowdcost.jobs.results.notices import disputed_tasks, loose_ends, next_steps
from crowdcost.jobs.results.proof import Proof, bounds_of, certificate_of, targets_of
from crowdcost.jobs.state.ledger_state import EMBEDDER, LedgerState, Revision, rounded
from crowdcost.jobs.store import JobStore
from crowdcost.policy.history import Quote
from crowdcost.proof.rates.findings import Measured, measured
from crowdcost.proof.reference import DECLINED

Phase: TypeAlias = Literal["new", "waiting", "ready", "done", "stopped"]


@dataclass(frozen=True, kw_only=True)
class SourceDrift:
    """From `round` on, the share `after` of a source's labels agreed with others, where `before` was expected.

    `against` says with which: the task's earlier `labels`, the `expert`, or the `learner`.
    """

    source: str
    round: int
    against: str
    before: float
    after: float
    workers: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Followed:
    """What came from the earlier `job`. The fields are as in the ledger's `Inherited` and `Ordered`."""

    job: str
    was_over: bool
    tasks: int
    with_content: int
    same_tasks: int
    unmatched: int
    set_aside: dict[str, str]
    tasks_differ: bool


@dataclass(frozen=True, kw_only=True)
class VectorsPrice:
    """To embed so many `texts` with the `model` will cost about `cost`, and at `most`."""

    model: str
    texts: int
    cost: float
    most: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Progress(Proof, Measured):
    job: str
    state: Phase
    size: int
    unlabelled: int
    rounds: int
    spent: float
    unconfirmed: float
    pilot_price: float | None
    pilot_is_cut: bool
    vectors_price: VectorsPrice | None
    quote: Quote | None
    effort: Effort | None
    experts_alone: float | None
    approved: float | None
    sources: pl.DataFrame
    steps: tuple[str, ...]
    notices: tuple[str, ...]
    drift: tuple[SourceDrift, ...]
    learner: LearnerPart | None
    agreement: tuple[Agreement, ...]
    confusions: tuple[Confusion, ...]
    mismatches: tuple[Mismatch, ...]
    disputed: int
    revisions: tuple[Revision, ...]
    after: Followed | None
    cleaning: Cleaning | None
    bounds: dict[str, Any]
    updated: str


def progress(store: JobStore) -> Progress:
    notices, ledger = tuple(loose_ends(store)), store.ledger
    size, spent, state = int(ledger.offered.sum()), ledger.total_spent, state_of(ledger)
    standing = ledger.standing if ledger.expert and ledger.settings.certifies else None
    targets = targets_of(ledger, standing) if ledger.settings.certifies else ()
    pilot = pilot_answers(ledger)
    return Progress(
        job=ledger.started.id,
        state=state,
        size=size,
        unlabelled=_unlabelled(ledger),
        rounds=len(ledger.rounds),
        spent=spent,
        unconfirmed=ledger.unconfirmed,
        pilot_price=ledger.offer.price,
        pilot_is_cut=ledger.offer.is_cut,
        vectors_price=VectorsPrice(**ledger.vectors_offer.model_dump()) if ledger.vectors_offer else None,
        quote=Quote(spent, spent, spent) if state == "done" else quote_of(ledger.offer, ledger),
        effort=effort_of(ledger),
        experts_alone=_experts_alone(ledger, size),
        approved=ledger.approved.up_to if ledger.approved and ledger.approved.stage == "job" else None,
        sources=_sources(ledger),
        steps=tuple(next_steps(ledger)),
        notices=notices,
        drift=tuple(SourceDrift(**drift.model_dump()) for drift in ledger.offer.drifts),
        learner=learner_part(ledger),
        agreement=agreements(pilot, ledger),
        confusions=confusions(pilot, ledger),
        mismatches=mismatches(pilot),
        disputed=len(disputed_tasks(ledger)),
        revisions=tuple(ledger.revisions),
        after=_followed(ledger),
        cleaning=cleaning_of(ledger),
        certified=bool(standing and standing.is_certified),
        targets=targets,
        bounds=bounds_of(targets),
        certificate=certificate_of(ledger, standing, ledger.expert) if standing and ledger.expert else None,
        updated=ledger.last_change,
        **vars(_measured(ledger)),
    )


def _measured(ledger: LedgerState) -> Measured:
    if ledger.expert is None:
        return Measured()
    model = ledger.settings.identities.get(ledger.expert, {}).get("model")
    return measured([ledger.measurement], f"the model {model}" if model else ledger.expert)


def _followed(ledger: LedgerState) -> Followed | None:
    if ledger.inheritance is None:
        return None
    facts = ledger.inheritance.event.model_dump(include={field.name for field in fields(Followed)})
    return Followed(**facts, tasks_differ=any(past.event.tasks_differ for past in ledger.rounds))


def _sources(ledger: LedgerState) -> pl.DataFrame:
    """Vectors that were bought have a row too, so that the money adds up."""
    table = pl.DataFrame(
        {
            "source": ledger.names,
            "labels": ledger.accounts.labels.copy(),
            "spent": [rounded(amount) for amount in ledger.accounts.spent],
            "open": ledger.open.sum(axis=1),
            "blocked": [len(ledger.blocked(name)) for name in ledger.names],
        }
    )
    if not ledger.accounts.vectors:
        return table
    return table.vstack(
        pl.DataFrame([(EMBEDDER, 0, rounded(ledger.accounts.vectors), 0, 0)], table.schema, orient="row")
    )


def state_of(ledger: LedgerState) -> Phase:
    if ledger.open.any():
        return "waiting" if _can_go_on(ledger) else "stopped"
    if not ledger.has_ended:
        return "ready" if ledger.rounds else "new"
    return "done" if all(claim.is_met() for claim in claims_of(ledger)) else "stopped"


def quote_of(offer: events.Offer, ledger: LedgerState) -> Quote | None:
    """No part of it is below what has been spent or ordered since. A target that no money can reach has none."""
    if not ledger.is_in_reach or _has_ended_for_want_of_answers(ledger):
        return None
    return records.quote_in(offer, rounded(ledger.total_spent + ledger.cost_of(ledger.open)))


def _has_ended_for_want_of_answers(ledger: LedgerState) -> bool:
    """And not for want of money."""
    if not (ledger.has_ended and ledger.expert):
        return False
    if (margin := ledger.settings.options.target_margin) and ledger.measurement.is_held_up(margin):
        return True
    if not (ledger.settings.certifies and ledger.standing.given_up):
        return False
    has_money = ledger.total_spent + ledger.expert_price <= (ledger.budget or np.inf)
    return bool(has_money and ledger.offer.stage != "sample")


def _can_go_on(ledger: LedgerState) -> bool:
    """A call needs money for the most that it can cost, so a source can run out before its open labels do."""
    short = [code for code, name in enumerate(ledger.names) if ledger.calls.get(name, events.NO_CALLS).out_of_money]
    is_out = (bool(short) and ledger.ordered.out.any()) or any(map(ledger.receipt, ledger.names))
    return bool(is_out or not np.isin(ledger.wanted()[0], short).all())


def _unlabelled(ledger: LedgerState) -> int:
    answer, has_label = ledger.reference.answer, ledger.has_source_label | (ledger.standing.label != UNKNOWN)
    has_label |= ledger.settings.learns and ledger.offer.learnt is not None  # The learner has a guess for every task.
    return int((ledger.offered & ((answer == DECLINED) | ((answer == UNKNOWN) & ~has_label))).sum())


def _experts_alone(ledger: LedgerState, tasks: int) -> float | None:
    """At their listed price, unless that is only an estimate."""
    if (expert := ledger.settings.expert) is None:
        return None
    return tasks * (ledger.expert_price if expert.name in ledger.settings.metered else expert.price)
