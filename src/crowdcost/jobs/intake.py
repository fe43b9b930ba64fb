"""Sort out arriving answers: which are new and to be paid, which change an earlier one, and which are repeats."""

from dataclasses import dataclass

import polars as pl

from crowdcost.jobs import events, records
from crowdcost.jobs.answer_log import (
    ANSWER,
    IDENTITY,
    IS_ANSWER,
    IS_BOUGHT,
    IS_LABEL,
    WITHDRAWN,
    same_workers,
)
from crowdcost.jobs.book import Book
from crowdcost.jobs.records import BOUGHT, CORRECTED, EDITED, HELD

_ASKING = ["source", "task", "edition"]


@dataclass(frozen=True, kw_only=True)
class Origin:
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


def sorted_out(answers: pl.DataFrame, book: Book, origin: Origin) -> pl.DataFrame:
    """From coded answers to the ledger's rows, without the repeats. Each also says if it `differs` or `is_stale`."""
    earlier = book.log.rows.filter(pl.col("task").is_in(answers["task"].implode()))
    earlier = earlier.filter(IS_ANSWER, pl.col("validity") != WITHDRAWN)
    answers = answers.cast({"source": earlier.schema["source"]})
    answers = _with_editions(answers, earlier, book, origin)
    answers = answers.unique([*IDENTITY, "label", "outcome"], keep="first", maintain_order=True).with_row_index("row")
    cells, orders = records.cells(answers, book.names), book.ordered
    answers = _with_history(answers, earlier, origin).with_columns(
        is_stale=pl.col("edition") != pl.Series(orders.edition[cells]),
        is_open=orders.open[cells] > 0,
        owed=orders.owed[cells],
        price=book.agreed_prices(*cells),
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


def _role(origin: Origin) -> pl.Expr:
    """Null for a repeat."""
    is_first, is_stale, is_repeat = pl.col("is_first"), pl.col("is_stale"), pl.col("is_repeat")
    if origin.books_unordered:
        is_wanted = pl.lit(True)
    else:
        is_wanted = is_stale | (is_first.cum_sum().over(_ASKING) <= pl.col("owed"))
    is_edit = IS_ANSWER & pl.col("is_editable") & ~is_repeat & ~is_stale
    # "No answer" may have been said before the task was ordered, and must still close the order.
    closes_order = pl.col("is_open") & ~is_stale & (~is_repeat | pl.col("worker").is_null())
    is_new_decline = IS_ANSWER & ~is_repeat & ~pl.col("has_label") & ((pl.col("owed") > 0) | origin.books_unordered)
    was_billed = ~IS_ANSWER & (pl.col("cost") > 0)
    return (
        pl.when(is_first & is_wanted)
        .then(pl.lit(BOUGHT))
        .when(is_edit)
        .then(pl.lit(EDITED))
        .when(IS_LABEL & ~is_repeat)
        .then(pl.lit(HELD))
        .when(~IS_LABEL & (closes_order | is_new_decline | was_billed))
        .then(pl.lit(BOUGHT))
    )


def _with_editions(answers: pl.DataFrame, earlier: pl.DataFrame, book: Book, origin: Origin) -> pl.DataFrame:
    """An answer that does not say which asking of its task it follows is for the latest.

    That is unless its file had it before: a file that is read again must not answer anew.
    """
    latest = pl.Series(book.ordered.edition[records.cells(answers, book.names)])
    if origin.file is None:
        return answers.with_columns(pl.col("edition").fill_null(latest))
    own = earlier.filter(file=origin.file).group_by("source", "task").agg(own_edition=pl.col("edition").max())
    answers = answers.join(own, on=["source", "task"], how="left", maintain_order="left")
    return answers.with_columns(pl.coalesce("edition", "own_edition", latest)).drop("own_edition")


def _with_history(answers: pl.DataFrame, earlier: pl.DataFrame, origin: Origin) -> pl.DataFrame:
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
