"""Change what the job pays for: withdraw answers, book unordered ones, cancel an order, or settle calls."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from crowdcost.connectors.files import file_digest, inbox_files, read_answer_file
from crowdcost.connectors.label_studio import STUDIO
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.output.replacing import unused_path
from crowdcost.formats.output.writing import PathLike
from crowdcost.formats.tables.opening import Readable
from crowdcost.jobs.inbox import file_origin
from crowdcost.jobs.intake.coding import answer_frame, as_arriving, coded_answers
from crowdcost.jobs.intake.matching import identified
from crowdcost.jobs.intake.provenance import Provenance
from crowdcost.jobs.intake.roles import AnswerOrigin, sorted_out
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.results.progress import state_of
from crowdcost.jobs.revising import Change
from crowdcost.jobs.state.answer_log import CURRENT, IS_ANSWER, IS_BOUGHT, IS_INHERITED, OUTDATED, SUPERSEDED, WITHDRAWN
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.open_orders import rows_of

SET_ASIDE = "withdrawn"  # The folder for files that were taken back.


def withdraw(job: LoadedJob, what: Readable) -> Change:
    """A file that was never its source's answer, or a frame of such answers."""
    ledger = job.store.ledger
    if isinstance(what, str | os.PathLike):
        file = job.current_file()
        at_hand = [delivery.name for delivery in file.at_hand.values()] if file else []
        return _withdraw_file(Path(what).expanduser(), ledger, job.store.folder, at_hand)
    frame = answer_frame(what, "task and source")
    status = as_text(frame["status"]) if "status" in frame.columns else None
    chosen = coded_answers(frame.select(pl.col("^(task|source|worker)$"), label=None), ledger)
    return _withdraw_answers(chosen.select("task", "source", "worker", status=status), ledger)


def book(job: LoadedJob, what: PathLike) -> Change:
    """Use and pay for answers that nobody ordered: a source's, or those of a file in its inbox."""
    ledger, folder = job.store.ledger, job.store.folder
    if what in ledger.names:
        held = ledger.log.unbooked().filter(pl.col("file").is_null(), source=what)
        return _book_unordered(as_arriving(held), AnswerOrigin(source=str(what)), ledger)
    source_of = {name: source for source in ledger.names for name in inbox_files(folder, source)} if folder else {}
    if (name := _file_named(Path(what).expanduser(), list(source_of), folder)) is None:
        raise InputError(f"{shown(what)} is neither a source, nor a file in the inbox of one.")
    source = source_of[name]
    setup = job.current_setup(source)
    delivery = identified(read_answer_file(name, setup), ledger, source, setup.display)
    doubt = Provenance(delivery, source, ledger, job.store.command("revise")).doubt_of_source()
    answers = coded_answers(delivery.answers.with_columns(source=pl.lit(source)), ledger)
    change = _book_unordered(answers, file_origin(delivery, source, books_unordered=True), ledger)
    return replace(change, sentences=[f"Warning: {doubt}", *change.sentences]) if doubt else change


def cancel(source: str, ledger: LedgerState) -> Change:
    """The pilot and the spot checks stay open, for the job can neither quote nor prove without them."""
    code = ledger.names.index(source)
    if ledger.receipt(source):
        raise InputError(f"{source} has a batch under way, which is paid for. Wait for it.")
    chosen = np.zeros_like(ledger.open)
    is_needed = ledger.is_in_pilot[code] | (ledger.is_spot_check & (source == ledger.expert))
    chosen[code] = ledger.open[code] * ~is_needed
    _, task = rows_of(chosen)
    left = int(ledger.open[code].sum()) - len(task)
    rest = [f"{counted(left, 'label')} for the pilot or for spot checks stay open."] if left else []
    if not len(task):
        return Change([f"Nothing can be cancelled at {source}.", *rest])
    rows = records.packed(pl.DataFrame({"task": task}).with_columns(source=pl.lit(source)), records.ORDER)
    sentence = (
        f"This cancels {counted(len(task), 'open label')} at {source}, and the next run decides afresh. Tell whoever "
        "has the order: answers that still come are paid for."
    )
    return Change([sentence, *rest], [events.Cancelled(rows=rows)])


def settle(amount: float, sources: Sequence[str], ledger: LedgerState) -> Change:
    """Replace the most that calls with no reply may have cost by what they did cost.

    With no `sources`, it is for the only one that has such calls.
    """
    names = [name for name, calls in ledger.calls.items() if calls.unconfirmed and (name in sources or not sources)]
    if not names:
        return Change(["Nothing is left to settle."])
    if len(names) > 1:
        raise InputError(f"Settle one source at a time: name one of {listed(names)} with --source.")
    (name,) = names
    if ledger.receipt(name):
        raise InputError(f"{name} has a batch under way, which may be on the bill already. Let run collect it first.")
    held, spent = ledger.calls[name].unconfirmed, ledger.spent_at(name)
    sentences = [
        f"This books {ledger.money(amount)} for the unconfirmed calls to {name}, in place of the "
        f"{ledger.money(held)} that was held for them.",
        f"{name} will then have cost {ledger.money(spent + amount)} in all, which should match its bill.",
    ]
    event = events.Settled(source=name, amount=amount, resumes=state_of(ledger) == "stopped")
    return Change(sentences, [event])


def _file_named(given: Path, names: Sequence[str], folder: Path | None) -> str | None:
    """Which of these paths from the job's folder is meant, by its path from there or from here, or by its name."""
    exact = [name for name in names if Path(name) == given or (folder and (folder / name).resolve() == given.resolve())]
    found = exact or [name for name in names if Path(name).name == str(given)]
    if len(found) > 1:
        raise InputError(f"{shown(given)} could be any of {listed(found)}. Give its folder too.")
    return next(iter(found), None)


def _withdraw_file(given: Path, ledger: LedgerState, folder: Path | None, in_use: Sequence[str]) -> Change:
    """All that came from the file, in any of its versions. Those `in_use` are named in `job.toml`."""
    rows = _standing_rows(ledger)
    names = rows["file"].cast(pl.String).drop_nulls().unique(maintain_order=True).to_list()
    if (name := _file_named(given, names, folder)) is None:
        raise InputError(
            f"The job has no answers from {shown(given)}. It has some from {listed(names, 20) or 'no file'}."
        )
    if name in in_use:
        raise InputError(
            f"job.toml names {name} as labels at hand. Take it out there first, or it would be read again."
        )
    change = _withdrawal(rows.filter(file=name), name, ledger)
    if folder is None:
        return change
    digests = ledger.files.versions.get(name, set())  # A version that the job has not read stays, for the next run.
    paths = [own for source in rows.filter(file=name)["source"].unique() for own in inbox_files(folder, source)]
    copies = [own for own in paths if file_digest(folder / own) in digests]
    moved = [f"It moves {listed(copies, 3, str)} to the folder {SET_ASIDE}."] if copies else []
    if name in copies and len(digests) > 1:
        moved.append("It has had several versions. If the last one is right, put it back in the inbox.")
    return Change([*change.sentences, *moved], change.events, partial(_set_aside, folder, copies))


def _withdraw_answers(chosen: pl.DataFrame, ledger: LedgerState) -> Change:
    """`chosen` has each `task`'s code, its `source`, a `worker` or a null for all, and any `status` of `answers`."""
    is_past = pl.col("status").cast(pl.String).is_in([SUPERSEDED, OUTDATED]).fill_null(False)
    chosen = chosen.with_columns(
        validity=pl.when(is_past).then(pl.col("status").cast(pl.String)).otherwise(pl.lit(CURRENT))
    )
    rows, key = (
        _standing_rows(ledger).cast({"source": pl.String, "validity": pl.String}),
        ["task", "source", "validity"],
    )
    named = rows.join(chosen, on=[*key, "worker"], how="semi")
    whole = rows.join(chosen.filter(pl.col("worker").is_null()), on=key, how="semi")
    if (found := pl.concat([named, whole]).unique("answer").sort("answer")).is_empty():
        raise InputError("The job has none of those answers.")
    if len(files := found.filter(~IS_INHERITED)["file"].drop_nulls().unique().cast(pl.String).sort()):
        raise InputError(f"Some came in {listed(files, 3)}, which would bring them back. Withdraw or mend that file.")
    return _withdrawal(found, None, ledger)


def _book_unordered(answers: pl.DataFrame, origin: AnswerOrigin, ledger: LedgerState) -> Change:
    """`answers` are coded."""
    rows = sorted_out(answers, ledger, origin)
    bought = rows.filter(IS_BOUGHT)
    if bought.is_empty():
        return Change([f"Nothing to book: the job has all of the answers from {origin.file or origin.source}."])
    cost = float(bought["cost"].sum())
    sentences = [f"This books {counted(len(bought), 'answer')} from {origin.source}, for {ledger.money(cost)}."]
    if origin.source == ledger.expert:
        sentences.append("They become the reference, which the certificate is about.")
    if ledger.budget is not None and ledger.total_spent + ledger.cost_of(ledger.ordered.out) + cost > ledger.budget:
        raise InputError(f"Booking them for {ledger.money(cost)} would pass the budget. Raise that first.")
    return Change([*sentences, *origin.faults], [origin.event(rows)])


def _standing_rows(ledger: LedgerState) -> pl.DataFrame:
    return ledger.log.rows.with_row_index("answer").filter(IS_ANSWER, pl.col("validity") != WITHDRAWN)


def _withdrawal(rows: pl.DataFrame, file: str | None, ledger: LedgerState) -> Change:
    cost, sources = ledger.money(float(rows["cost"].sum())), rows["source"].unique().sort()
    sentence = (
        f"This withdraws {counted(len(rows), 'answer')}, as never given by {listed(sources, show=str)}. It takes "
        f"{cost} off the bill, and the job waits again for what they had answered."
    )
    is_online = any(ledger.settings.connectors.get(source) == STUDIO for source in sources)
    online = ["Delete their annotations in Label Studio before the next run, or it takes them again."] * is_online
    return Change([sentence, *online], [events.Withdrawn(file=file, rows=records.packed(rows, records.WITHDRAWN))])


def _set_aside(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        (folder / SET_ASIDE).mkdir(exist_ok=True)
        (folder / name).rename(unused_path(folder / SET_ASIDE / Path(name).name))
