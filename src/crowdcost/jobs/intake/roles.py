"""Sort out arriving answers: which are new and to be paid, which change an earlier one, and which are repeats."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.records import BOUGHT, CORRECTED, EDITED, HELD
from crowdcost.jobs.state.answer_log import (
    ANSWER,
    ASKING,
    IDENTITY,
    IS_ANSWER,
    IS_BOUGHT,
    IS_CURRENT,
    IS_LABEL,
    WITHDRAWN,
    same_workers,
)
from crowdcost.jobs.state.ledger_state import LedgerState


@dataclass(frozen=True, kw_only=True)
class AnswerOrigin:
    """Where answers come from. By default that is the user's own code, which is taken at its word."""

    source: str | None = None
    file: str | None = None
    digest: str | None = None
    faults: tuple[str, ...] = ()
    calls: events.Calls | None = None
    books_unordered: bool = True  # Or else answers that nobody ordered are held, unused and unpaid.
    can_edit: bool = False  # It shows its answers as they stand now, so one that differs has been changed there.

    def event(self, rows: pl.DataFrame) -> events.Answered:
        return events.Answered(
            source=self.source,
            file=self.file,
            digest=self.digest,
            faults=self.faults,
            calls=self.calls,
            corrections=int(rows["role"].is_in([EDITED, CORRECTED]).sum()),
            rows=records.packed(rows, records.ANSWERS),
        )


BY_CODE = AnswerOrigin()


def sorted_out(answers: pl.DataFrame, ledger: LedgerState, origin: AnswerOrigin) -> pl.DataFrame:
    """From coded answers to the ledger's rows, without the repeats. Each also says if it `differs` or `is_stale`."""
    earlier = ledger.log.rows.filter(pl.col("task").is_in(answers["task"].implode()))
    earlier = earlier.filter(IS_ANSWER, pl.col("validity") != WITHDRAWN)
    answers = answers.cast({"source": earlier.schema["source"]})
    answers = answers.with_columns(is_in_doubt=False)
    if ledger.editions.has_ended_any:
        answers = _dated(answers, earlier, ledger, origin) if origin.file else _dated_as_told(answers, earlier, ledger)
    else:
        answers = answers.with_columns(pl.col("edition").fill_null(0))
    answers = answers.unique([*IDENTITY, "label", "outcome"], keep="first", maintain_order=True).with_row_index("row")
    cells = records.cells(answers, ledger.names)
    answers = _with_history(answers, earlier, origin).with_columns(
        *ledger.agreed_terms(answers),
        is_stale=pl.col("edition") != pl.Series(ledger.editions.latest[cells]),
        is_open=ledger.open[cells] > 0,
        # A worker who gives two labels at once has bought nothing by the second.
        is_first=IS_LABEL & pl.struct(*IDENTITY, "outcome").is_first_distinct() & ~pl.col("has_label"),
    )
    return (
        answers.with_columns(role=_role(origin).cast(records.ANSWERS["role"]))
        .drop_nulls("role")
        .with_columns(
            worker=pl.when(role=EDITED).then("known_worker").otherwise("worker"),
            cost=pl.when(IS_BOUGHT).then(pl.col("cost").fill_null(pl.col("price") * IS_LABEL)).otherwise(0.0),
            differs=(pl.col("role") == HELD) & ~pl.col("is_first"),
        )
        .select(*records.ANSWERS, "differs", "is_stale")
    )


def _role(origin: AnswerOrigin) -> pl.Expr:
    """Null for a repeat."""
    is_first, is_stale, is_repeat = pl.col("is_first"), pl.col("is_stale"), pl.col("is_repeat")
    is_wanted = pl.lit(True) if origin.books_unordered else is_first.cum_sum().over(ASKING) <= pl.col("owed")
    is_edit = IS_ANSWER & pl.col("is_editable") & ~is_repeat & ~is_stale
    # "No answer" may have been said before the task was ordered, and must still close the order.
    closes_order = pl.col("is_open") & ~is_stale & (~is_repeat | pl.col("worker").is_null())
    is_new_decline = IS_ANSWER & ~is_repeat & ~pl.col("has_label") & ((pl.col("owed") > 0) | origin.books_unordered)
    was_billed = ~IS_ANSWER & (pl.col("cost") > 0)
    return (
        pl.when(is_first & is_wanted & ~pl.col("is_in_doubt"))
        .then(pl.lit(BOUGHT))
        .when(is_edit)
        .then(pl.lit(EDITED))
        .when(IS_LABEL & ~is_repeat)
        .then(pl.lit(HELD))
        .when(~IS_LABEL & (closes_order | is_new_decline | was_billed))
        .then(pl.lit(BOUGHT))
    )


def _dated(answers: pl.DataFrame, earlier: pl.DataFrame, ledger: LedgerState, origin: AnswerOrigin) -> pl.DataFrame:
    """Give a file's rows their editions. One with no key may be old, however new its file looks.

    So it answers a task that was asked again only if the user books it. Otherwise it is of the edition that its file
    had answered, or of the first. While it might be meant for the open order, it `is_in_doubt`, and is not paid.
    """
    cells = records.cells(answers, ledger.names)
    latest, is_owed = pl.Series(ledger.editions.latest[cells]), pl.Series(ledger.ordered.owed[cells] > 0)
    own = earlier.filter(IS_BOUGHT, file=origin.file).group_by("source", "task").agg(own=pl.col("edition").max())
    rows = answers.join(own, on=["source", "task"], how="left", maintain_order="left")
    implied = pl.col("own").fill_null(0)
    if origin.books_unordered:
        implied = pl.when(is_owed | pl.col("own").is_null()).then(latest).otherwise(implied)
    is_in_doubt = pl.col("edition").is_null() & (implied != latest) & pl.Series(ledger.ordered.out[cells] > 0)
    return rows.with_columns(edition=pl.coalesce("edition", implied), is_in_doubt=is_in_doubt).drop("own")


def _dated_as_told(answers: pl.DataFrame, earlier: pl.DataFrame, ledger: LedgerState) -> pl.DataFrame:
    """What a program tells is for the latest edition, unless it has not asked since that began, or repeats itself."""
    cells = records.cells(answers, ledger.names)
    latest = ledger.editions.latest[cells].astype(np.int64)
    was_owed = ledger.editions.terms(*cells, latest - 1)["owed"].fill_null(0).to_numpy() > 0
    implied = latest - (was_owed & (not ledger.editions.is_announced))
    rows = answers.with_row_index().with_columns(
        is_owed=(ledger.ordered.owed[cells] > 0) & ledger.editions.is_announced
    )

    # Rows that match only an answer which no longer holds. They are repeats, unless all answer the new order.
    same = ["source", "task", "worker", "label", "outcome"]
    alike = rows.filter(pl.col("edition").is_null())
    alike = alike.join(earlier.filter(~IS_CURRENT), on=same, how="semi", nulls_equal=True)
    alike = alike.join(earlier.filter(IS_CURRENT), on=same, how="anti", nulls_equal=True)
    if alike["is_owed"].any() and not alike["is_owed"].all():
        raise InputError(
            "These answers include some from before their tasks were asked again, so the job cannot tell which of the "
            "others are new. Tell it only the answers to its latest order."
        )
    rows = rows.with_columns(pl.col("edition").fill_null(pl.Series(implied, dtype=pl.Int16)))
    repeats = alike.filter(~pl.col("is_owed"))
    return rows.join(repeats, on="index", how="anti", maintain_order="left").drop("index", "is_owed")


def _with_history(answers: pl.DataFrame, earlier: pl.DataFrame, origin: AnswerOrigin) -> pl.DataFrame:
    """What the same worker has said of the same task before."""
    is_paid = IS_BOUGHT & IS_LABEL
    is_from_here = pl.col("file").cast(pl.String).eq_missing(origin.file) & (pl.col("role") != CORRECTED)
    is_from_here &= origin.can_edit
    pairs = same_workers(answers, earlier)
    pairs = pairs.with_columns(is_same=answers.select(ANSWER).to_series().gather(pairs["row"]) == ANSWER)
    history = pairs.group_by("row").agg(
        has_label=is_paid.any(),
        known_worker=pl.col("worker").filter(is_paid & is_from_here).first(),
        is_editable=(is_paid & is_from_here).any(),
        # Where an answer can be edited, only its last form makes a repeat: an edit can be undone.
        is_repeat=pl.coalesce(pl.col("is_same").filter(is_from_here).last(), pl.col("is_same").any()),
    )
    joined = answers.join(history, on="row", how="left", maintain_order="left")
    return joined.with_columns(pl.col("has_label", "is_editable", "is_repeat").fill_null(False))
