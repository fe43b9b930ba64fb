"""Correct answers by hand, and settle the tasks on which experts differ."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from crowdcost.connectors.files import INBOX, read_answer_file
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.jobs.intake.coding import answer_frame, coded_answers, label_texts
from crowdcost.jobs.intake.matching import identified
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.ledger import records
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change
from crowdcost.jobs.state.answer_log import ANSWER, as_corrected, deciding, same_workers
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.proof.reference import DECLINED


def correct(job: LoadedJob, table: Readable, sources: Sequence[str]) -> Change:
    """`table` is a file or a frame. With no `sources`, it corrects the one that it names, or else the experts."""
    if len(sources) > 1:
        raise InputError("Correct the answers of one source at a time.")
    ledger = job.store.ledger
    path = Path(table).expanduser() if isinstance(table, str | os.PathLike) else None
    frame = open_table(path, DEFAULTS).texts() if path else answer_frame(table, "task and label")

    column, ids = named(frame.columns, "source"), named(frame.columns, "task")
    givers = tidy(as_text(frame[column])) if column else None
    source = _source_corrected(next(iter(sources), None), givers, ledger)
    if source == ledger.expert and givers is not None and ids:
        _check_not_overtaken(frame[ids], givers, ledger)

    if path:
        frame = _answers_in(path, job, source)
    else:
        frame = frame.filter(label_texts(frame, ledger.scope.asked).is_not_null())
    answers = coded_answers(frame.with_columns(source=pl.lit(source)), ledger)
    return _correction(answers, source, path.name if path else None, ledger, lambda: job.final_labels().label)


def _answers_in(path: Path, job: LoadedJob, source: str) -> pl.DataFrame:
    """It is read like a file in the inbox, but it is the user's own, so the source's `read` keys do not apply."""
    setup = replace(job.current_setup(source), folder=path.parent, reading=DEFAULTS)
    delivery = identified(read_answer_file(path.name, setup), job.store.ledger, source, setup.display)
    if delivery.faults:
        raise InputError(f"Nothing was corrected. {' '.join(delivery.faults)}")
    return delivery.answers


def _source_corrected(chosen: str | None, column: pl.Series | None, ledger: LedgerState) -> str:
    """`column` is the table's own `source`. In final labels it says where a label came from, not who corrects it."""
    found = [] if column is None else sorted(set(column) & set(ledger.names))
    if chosen is None and len(found) > 1:
        raise InputError(
            f"These rows name several sources: {listed(found)}. Say whose answers they are to be with --source, and "
            "keep only those rows."
        )
    if (source := chosen or next(iter(found), ledger.expert)) not in ledger.names:
        lack = "no expert source" if source is None else f"no source {shown(source)}"
        raise InputError(f"The job has {lack}. Name one of {listed(ledger.names, 20)} with --source.")
    return str(source)


def _check_not_overtaken(ids: pl.Series, givers: pl.Series, ledger: LedgerState) -> None:
    """Final labels from earlier in the job would put other sources' labels in the place of the experts' answers."""
    task = find_ids(ids, ledger.scope.tasks["task"])
    others = [name for name in ledger.names if name != ledger.expert]
    by_others = givers.is_in(others).fill_null(False).to_numpy() & (task != UNKNOWN)
    if len(overtaken := ids.filter(by_others & ledger.reference.is_blind[task])):
        raise InputError(
            f"This table has other sources' labels for {counted(len(overtaken), 'task')} that {ledger.expert} have "
            f"answered: {listed(overtaken.head(3), total=len(overtaken))}. Is it from earlier in the job? Keep only "
            "the rows that you have changed, and only their task and label."
        )


def _correction(
    answers: pl.DataFrame, source: str, file: str | None, ledger: LedgerState, final: Callable[[], Codes]
) -> Change:
    """`answers` are coded, and `final` works out the job's labels as they stand."""
    latest = pl.Series(ledger.editions.latest[records.cells(answers, ledger.names)])
    if stale := int((answers["edition"] != latest).sum()):
        raise InputError(f"{counted(stale, 'row is', 'rows are')} from a sheet of before their tasks were asked again.")
    answers = answers.with_columns(edition=latest)
    if answers.is_empty():
        return Change(["Nothing to correct: no row has a label."])
    # A first answer must come the usual way. Only then is it paid for, and known to be blind.
    is_awaited = (ledger.of_experts(ledger.open) > 0) & (ledger.reference.answer == UNKNOWN) & (source == ledger.expert)
    awaited = pl.Series(is_awaited[answers["task"].to_numpy()])
    left_out = [
        f"It leaves out {counted(int(awaited.sum()), 'task')} that {source} have yet to answer. Put those answers in "
        f"{INBOX}/{source}, or tell them."
    ] * bool(awaited.any())
    answers = answers.filter(~awaited)
    rows = _of_experts(answers, ledger, final) if source == ledger.expert else _of_workers(answers, source, ledger)
    if rows.is_empty():
        return Change(
            [
                "Nothing to correct: no label differs from the job's." if len(answers) else "Nothing to correct.",
                *left_out,
            ]
        )
    rows = rows.with_columns(role=pl.lit(records.CORRECTED), cost=0.0, confidence=None)
    ids = ledger.scope.tasks["task"].gather(rows["task"])
    sentences = [f"This corrects {counted(len(rows), 'answer')} from {source}: {listed(ids.head(3), total=len(ids))}."]
    if source == ledger.expert:
        task = rows["task"].to_numpy()
        if unseen := int((ledger.reference.answer[task] == UNKNOWN).sum()):
            sentences.append(f"For {unseen:,} of those, {source} never answered. Your label becomes their answer.")
        if checks := int(ledger.is_spot_check[task].sum()):
            sentences.append(
                f"{checks:,} of them are spot checks. Such a check counts as an error if any of its answers says so, "
                "and the job may then need more answers."
            )
    return Change([*sentences, *left_out], [AnswerOrigin(source=source, file=file).event(rows)])


def _of_experts(answers: pl.DataFrame, ledger: LedgerState, final: Callable[[], Codes]) -> pl.DataFrame:
    """A row that repeats a label which the experts never saw is no answer of theirs: it may be a whole `labels.csv`."""
    expert = ledger.expert
    own, others = ledger.log.rows.filter(source=expert), ledger.log.rows.filter(pl.col("source") != expert)
    strangers = answers.join(others, on="worker", how="semi").join(own, on="worker", how="anti")["worker"].unique()
    if len(strangers):
        raise InputError(f"{listed(strangers.sort(), 3)} did not answer for {expert}. Name their source with --source.")
    answers = _one_each(answers, ["task"], ledger)
    task, given = answers["task"].to_numpy(), answers.select(ANSWER).to_series().to_numpy()
    now = ledger.reference.answer[task]
    if (is_unseen := now == UNKNOWN).any():
        now[is_unseen] = final()[task[is_unseen]]
    is_disputed = answers["task"].is_in(ledger.log.disputes(expert)["task"].implode())
    workers = deciding(ledger.log.current(expert)).select("task", "worker")
    return (
        answers.filter(pl.Series(given != now) | is_disputed)
        .drop("worker")
        .join(workers, on="task", how="left", maintain_order="left")
    )


def _of_workers(answers: pl.DataFrame, source: str, ledger: LedgerState) -> pl.DataFrame:
    answers = _one_each(answers, ["task", "worker"], ledger).with_row_index("row")
    bought = as_corrected(ledger.log.current(source))
    earlier = same_workers(answers, bought).unique("row", keep="last").select("row", "worker", was=ANSWER)
    if len(unknown := answers.join(earlier, on="row", how="anti")):
        ids = ledger.scope.tasks["task"].gather(unknown["task"])
        raise InputError(
            f"{source} has no such answer to correct, by that worker, for {listed(ids.head(5), total=len(ids))}."
        )
    if ledger.settings.sources[ledger.names.index(source)].is_pool and answers["worker"].has_nulls():
        raise InputError(f"{source} is a pool of workers, so each correction needs a worker.")
    return answers.drop("worker").join(earlier, on="row", maintain_order="left").filter(pl.col("was") != ANSWER)


def _one_each(answers: pl.DataFrame, key: list[str], ledger: LedgerState) -> pl.DataFrame:
    if len(torn := answers.filter(pl.col("label").fill_null(DECLINED).n_unique().over(key) > 1)):
        raise InputError(f"The task {shown(ledger.scope.tasks['task'][torn['task'][0]])} is given more than one label.")
    return answers.unique(key, maintain_order=True)
