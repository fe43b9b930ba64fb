"""A job's answers as tables, with the user's own ids and classes."""

import numpy as np
import polars as pl

from crowdcost.connectors.display import Display, name_beside
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.output.sheets import answer_sheet
from crowdcost.jobs.ledger.records import LABELLED
from crowdcost.jobs.state.answer_log import (
    CURRENT,
    IDENTITY,
    IS_ANSWER,
    IS_BOUGHT,
    IS_CHANGE,
    IS_INHERITED,
    IS_LABEL,
    WITHDRAWN,
    as_corrected,
    deciding,
)
from crowdcost.jobs.state.ledger_state import EMBEDDER, LedgerState, rounded


def bought_answers(ledger: LedgerState) -> pl.DataFrame:
    """A row for each answer that was bought, as last corrected, and for each that the user gave by hand."""
    rows = ledger.log.rows.filter(pl.col("validity") != WITHDRAWN, ~IS_INHERITED, IS_ANSWER | (pl.col("cost") > 0))
    by_hand = rows.filter(IS_CHANGE).unique(IDENTITY, keep="last", maintain_order=True)
    by_hand = by_hand.join(rows.filter(IS_BOUGHT), on=IDENTITY, how="anti", nulls_equal=True, maintain_order="left")
    status = (
        pl.when(validity=CURRENT).then(pl.col("outcome").cast(pl.String)).otherwise(pl.col("validity").cast(pl.String))
    )
    counting = pl.concat([as_corrected(rows), by_hand])
    answers = _spelled(counting, ledger, status=status.replace(LABELLED, CURRENT), reason=pl.col("reason"))
    return _with_settled(answers, ledger, "status")


def answer_history(ledger: LedgerState) -> pl.DataFrame:
    """Every row of the ledger's answers, in order. What was withdrawn costs nothing."""
    rows = ledger.log.rows.with_columns(cost=pl.col("cost") * (pl.col("validity") != WITHDRAWN))
    standing = {name: pl.col(name).cast(pl.String) for name in ("outcome", "role", "validity")}
    return _with_settled(_spelled(rows, ledger, **standing, reason=pl.col("reason")), ledger, "outcome")


def _with_settled(answers: pl.DataFrame, ledger: LedgerState, column: str) -> pl.DataFrame:
    """A row with no task for each amount that the user has settled, and one for vectors, so that the costs add up."""
    column = name_beside(column, ledger.scope.asked.fields, ())
    rows = [{"source": one.source, "cost": one.amount, column: "settled"} for one in ledger.settled if one.amount]
    settled = sum(one.amount for one in ledger.settled if one.source == EMBEDDER)
    if vectors := rounded(ledger.accounts.vectors) - rounded(settled):
        rows.append({"source": EMBEDDER, "cost": vectors, column: "vectors"})
    return pl.concat([answers, pl.DataFrame(rows)], how="diagonal") if rows else answers


def dispute_sheet(ledger: LedgerState, display: Display | None) -> pl.DataFrame:
    """A row for each task on which the experts differ: a blank to fill in, what they `said`, and what they saw."""
    asked = ledger.scope.asked
    rows = ledger.log.disputes(ledger.expert)
    who = pl.coalesce("worker", pl.col("file").cast(pl.String), pl.col("source").cast(pl.String))
    said = rows.with_columns(said=who + ": " + asked.texts_of(rows["label"]))
    said = said.group_by("task", maintain_order=True).agg(pl.col("said").str.join("; "))
    ids = ledger.scope.tasks["task"].gather(said["task"])
    sheet = answer_sheet(ids, asked.fields).with_columns(said["said"])
    if display is None:
        return sheet
    place = pl.Series(find_ids(ids, display.tasks["task"])).replace(UNKNOWN, None)
    names = {name: name_beside(name, sheet.columns, display.shown) for name in display.shown_data}
    return sheet.hstack([display.cells[name].gather(place).alias(names[name]) for name in names])


def as_labels(ledger: LedgerState) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame, int]:
    """Tables for `read`: the other sources' labels, the experts' answers for random tasks, and their other answers.

    Last comes the number of answers that are left out, since the learner picked them for labels that looked wrong.
    """
    labels = ledger.log.labels(but=ledger.expert).filter(~IS_INHERITED).with_columns(pl.col("source").cast(pl.String))
    if labels.is_empty():
        raise InputError("This job has no labels yet, other than the experts'. To get those, use crowdcost export.")
    # Two sources may each have a worker of one name.
    worker = pl.col("worker").fill_null(pl.col("source"))
    is_shared = pl.col("source").n_unique().over(worker) > 1
    labels = labels.with_columns(
        worker=pl.when(is_shared).then(pl.col("source") + "/" + worker).otherwise(worker),
        price=pl.col("cost").mean().over("source").round_sig_figs(6),
    )
    answers = deciding(ledger.log.current(ledger.expert)).filter(IS_LABEL, ~IS_INHERITED)
    answers = answers.join(labels, on="task", how="semi")
    # Only the pilot's first step is drawn without a look at the labels.
    first_pilot = [1] if ledger.rounds and ledger.rounds[0].event.stage == "pilot" else []
    is_random = pl.Series(np.isin(answers["round"].to_numpy(), [0, *first_pilot]))
    with_learner = [number for number, order in enumerate(ledger.orders, 1) if order.learnt]
    is_picked = pl.Series(np.isin(answers["round"].to_numpy(), with_learner)) & ~is_random
    fields = list(ledger.scope.asked.fields)
    scores = ["confidence"] if labels["confidence"].count() else []
    table = _spelled(labels, ledger, price=pl.col("price")).select(
        "task", "worker", *fields, *scores, "source", "price"
    )
    known = _spelled(answers, ledger).select("task", *fields)
    return table, known.filter(is_random), known.filter(~is_random & ~is_picked), int(is_picked.sum())


def _spelled(rows: pl.DataFrame, ledger: LedgerState, **more: pl.Expr) -> pl.DataFrame:
    scope = ledger.scope
    first = rows.select(scope.tasks["task"].gather(rows["task"]), pl.col("source").cast(pl.String), "worker")
    last = rows.select("confidence", "cost", "round", pl.col("file").cast(pl.String), **more)
    label = scope.asked.frame(rows["label"].fill_null(UNKNOWN).to_numpy())
    return first.hstack(label).hstack([one.alias(name_beside(one.name, label.columns, ())) for one in last])


def wanted_labels(ledger: LedgerState) -> pl.DataFrame:
    """The `task` and the `source` of each open label that the budget covers."""
    source, task = ledger.wanted()
    return pl.DataFrame(
        {"task": ledger.scope.tasks["task"].gather(task), "source": pl.Series(ledger.names).gather(source)}
    )
