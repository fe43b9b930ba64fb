"""What a job needs of the person who runs it."""

import shlex
from collections.abc import Iterator

import polars as pl

from crowdcost.connectors.files import INBOX, file_digest
from crowdcost.connectors.label_studio import STUDIO
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import listed
from crowdcost.jobs import labels_file
from crowdcost.jobs.labels_file import LABELS
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore


def next_steps(ledger: LedgerState) -> Iterator[str]:
    """Once answers to an order have begun to come, telling the user again to place it would buy it twice."""
    for name in ledger.names:
        if receipt := ledger.receipt(name):
            yield f"Wait for the batch of {counted(receipt['size'], 'call')} at {name}. It can take up to 24 hours."
    for sent, left in reversed(list(ledger.ordered.outstanding())):
        name = ledger.names[sent.source]
        if not sent.note or name == ledger.settings.page:
            continue
        page = ledger.links.get(name, {}).get("page") if ledger.settings.connectors.get(name) == STUDIO else None
        has_moved = page is not None and page not in sent.note
        if sent.is_reopened:
            yield f"Put the right answers to the order {sent.key} in {INBOX}/{name}: {counted(len(left), 'label')}."
        elif len(left) == len(sent.task) and not has_moved:
            yield sent.note
        elif any(source == name for source, _ in ledger.files.faulty):
            yield f"Mend the faulty rows in {INBOX}/{name}, and fill any blanks: {counted(len(left), 'label')} to go."
        else:
            where = f"at {page}" if page else f"and put them in {INBOX}/{name}"
            yield (
                f"Wait for the last {len(left):,} of the {len(sent.task):,} labels ordered from {name}, {where}. "
                f"If they will never come, give them up (--give-up {shlex.quote(name)})."
            )


def loose_ends(store: JobStore) -> Iterator[str]:
    """Rows that were not taken, answers that are not used, experts who differ, and files that were set aside."""
    ledger, revise = store.ledger, store.command("revise")
    for (source, name), event in ledger.files.faulty.items():
        is_there = store.folder and (store.folder / name).exists()
        if is_there and ledger.open[ledger.names.index(source)].any():
            yield f"Not all rows of {name} were taken. {' '.join(event.faults)}"
    for (source, file), rows in ledger.log.unbooked().group_by("source", "file", maintain_order=True):
        price = ledger.money(float(ledger.agreed_terms(rows)["price"].sum()))
        yield (
            f"{file or source} has {counted(len(rows), 'answer')} that nobody ordered, which the job neither uses nor "
            f"pays for. To book them for {price}: {revise} --book {shlex.quote(file or source)}"
        )
    if len(tasks := disputed_tasks(ledger)):
        yield (
            f"{ledger.expert} gave different answers for {counted(len(tasks), 'task')}: "
            f"{listed(tasks.head(3), total=len(tasks))}. The first counts until you settle it. To list them: "
            f"{store.command('export')} --disputes disputes.csv"
        )
    for name, calls in ledger.calls.items():
        if (held := calls.unconfirmed) and not calls.receipt:
            yield (
                f"Once the provider's bill shows what the unconfirmed calls to {name} have cost, free the rest of the "
                f"{ledger.money(held)}: {revise} --source {shlex.quote(name)} --settle AMOUNT"
            )
    yield from _about_labels_file(store)


def disputed_tasks(ledger: LedgerState) -> pl.Series:
    return ledger.scope.tasks["task"].gather(ledger.log.disputes(ledger.expert)["task"].unique(maintain_order=True))


def _about_labels_file(store: JobStore) -> Iterator[str]:
    folder, ledger = store.folder, store.ledger
    if folder is None or not ledger.has_ever_ended:
        return
    digest = ledger.delivered and ledger.delivered.digest
    if (folder / LABELS).is_file() and file_digest(folder / LABELS) != digest:
        fault = "is not as the job delivered it" if ledger.written else "has no digest in the ledger"
        yield f"{LABELS} {fault}, so no certificate covers it. The next run writes it anew, and keeps any edits aside."
    corrected = {one.file for one in ledger.revisions if one.kind == "corrected"}
    for name in labels_file.kept_files(folder):
        notice = f"{name} is an earlier {LABELS}, with changes that the job did not make. Delete it once you are done."
        if ledger.expert and name not in corrected:
            command = f"{store.command('revise')} --correct {shlex.quote(str(folder / name))}"
            command += f" --source {shlex.quote(ledger.expert)}"
            notice += f" To make your edits count, keep only those rows, and run: {command}"
        yield notice
