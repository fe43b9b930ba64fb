"""Take what a source delivers into a job: a file from its inbox, labels at hand, or a platform's answers."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from crowdcost.connectors.connector import EDITION, Delivery
from crowdcost.connectors.display import Display
from crowdcost.connectors.files import INBOX
from crowdcost.core.errors import InputError
from crowdcost.jobs.intake.coding import coded_answers
from crowdcost.jobs.intake.matching import identified
from crowdcost.jobs.intake.provenance import Provenance
from crowdcost.jobs.intake.roles import AnswerOrigin, sorted_out
from crowdcost.jobs.store import IntakeSummary, JobStore


def take_file(store: JobStore, source: str, delivery: Delivery, display: Display) -> Iterator[str]:
    """Yields what to tell the user."""
    ledger, revise = store.ledger, store.command("revise")
    try:
        provenance = Provenance(identified(delivery, ledger, source, display), source, ledger, revise)
        provenance.check()
    except InputError as error:
        raise InputError(f"Took nothing from {delivery.name}. {error}") from None
    delivery = replace(provenance.delivery, faults=(*provenance.delivery.faults, *provenance.undated_rows()))
    taken = take(store, source, delivery, file_origin(delivery, source, books_unordered=False))
    yield from (taken.sentence(delivery.name), *delivery.notices, *delivery.faults, *taken.notices)
    if taken.corrections and source == ledger.expert and ledger.standing.spot_checks:
        yield (
            "A spot check counts as an error if any of its answers says so. If the earlier file was never the answer "
            f"of {source}, withdraw it and then put this version back: {revise} --withdraw {shlex.quote(delivery.name)}"
        )


def take_at_hand(store: JobStore, source: str, delivery: Delivery) -> None:
    """Labels from before the job are about the tasks as they first were."""
    ledger, origin = store.ledger, file_origin(delivery, source, books_unordered=True)
    if ledger.files.is_known(source, delivery.name, delivery.digest or ""):
        return
    answers = delivery.answers.with_columns(**{EDITION: 0}, source=pl.lit(source))
    if ledger.editions.has_ended_any and sorted_out(coded_answers(answers, ledger), ledger, origin)["is_stale"].any():
        raise InputError(
            f"{delivery.name} has new labels at hand for tasks that have been asked again since the job began. Take it "
            f"out of job.toml, put it in {INBOX}/{source}, and run: {store.command('revise')} --book FILE"
        )
    take(store, source, replace(delivery, answers=answers), origin)


def file_origin(delivery: Delivery, source: str, *, books_unordered: bool) -> AnswerOrigin:
    return AnswerOrigin(
        source=source,
        file=delivery.name,
        digest=delivery.digest,
        faults=delivery.faults,
        books_unordered=books_unordered,
        can_edit=True,
    )


def take(store: JobStore, name: str, delivery: Delivery, origin: AnswerOrigin) -> IntakeSummary:
    try:
        return store.tell(delivery.answers.with_columns(source=pl.lit(name)), origin)
    except InputError as error:
        raise InputError(f"Took nothing from {delivery.name}. {error}") from None
