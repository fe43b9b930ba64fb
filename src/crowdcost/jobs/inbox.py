"""Take a file of answers into a job."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from crowdcost.connectors.base import EDITION, Delivery
from crowdcost.connectors.display import Display
from crowdcost.errors import InputError
from crowdcost.jobs.answer_files import identified
from crowdcost.jobs.intake import Origin
from crowdcost.jobs.office import Office, Told
from crowdcost.jobs.provenance import Provenance
from crowdcost.jobs.requests import take


def take_file(office: Office, source: str, delivery: Delivery, display: Display) -> Iterator[str]:
    """Yields what to tell the user."""
    book, revise = office.book, office.command("revise")
    try:
        provenance = Provenance(identified(delivery, book, source, display), source, book, revise)
        provenance.check_source()
        provenance.check_ordered()
    except InputError as error:
        raise InputError(f"Took nothing from {delivery.name}. {error}") from None
    delivery = replace(provenance.delivery, faults=(*provenance.delivery.faults, *provenance.stale_rows()))
    told = take(office, source, delivery, file_origin(delivery, source, books_unordered=False))
    yield from (told.summary(delivery.name), *delivery.notices, *delivery.faults, *told.notices)
    if told.corrections and source == book.expert and book.standing.spot_checks:
        yield (
            "A spot check counts as an error if any of its answers says so. If the earlier file was never the answer "
            f"of {source}, take it back: {revise} --withdraw {shlex.quote(delivery.name)}"
        )


def take_at_hand(office: Office, source: str, delivery: Delivery) -> Told | None:
    """Labels from before the job are about the tasks as they first were."""
    if office.book.files.is_known(source, delivery.name, delivery.digest or ""):
        return None
    answers = delivery.answers.with_columns(**{EDITION: 0})
    return take(office, source, Delivery(answers, delivery.name), file_origin(delivery, source, books_unordered=True))


def file_origin(delivery: Delivery, source: str, *, books_unordered: bool) -> Origin:
    return Origin(
        source=source,
        file=delivery.name,
        digest=delivery.digest,
        faults=delivery.faults,
        books_unordered=books_unordered,
        can_edit=True,
    )
