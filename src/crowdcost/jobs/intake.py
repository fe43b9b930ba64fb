"""Sort out arriving answers: which are new and to be paid, which change an earlier one, and which are repeats."""

from dataclasses import dataclass

import polars as pl

from crowdcost.errors import InputError
from crowdcost.jobs import events, records
from crowdcost.jobs.answer_log import (
    ANSWER,
    IDENTITY,
    IS_ANSWER,
    IS_BOUGHT,
    IS_CURRENT,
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


BY_CODE = Origin()


def sorted_out(answers: pl.DataFrame, book: Book, origin: Origin) -> pl.DataFrame:
    """From coded answers to the ledger's rows, without the repeats. Each also says if it `differs` or `is_stale`."""
    earlier = book.log.rows.filter(pl.col("task").is_in(answers["task"].implode()))
    earlier = earlier.filter(IS_ANSWER, pl.col("validity") != WITHDRAWN)
    answers = answers.cast({"source": earlier.schema["source"]})
    if book.editions.changes and origin == BY_CODE:
        answers = _without_stale_repeats(answers, earlier, book)
    answers = answers.with_columns(editions_of(answers, origin.file, book))
    answers = answers.unique([*IDENTITY, "label", "outcome"], keep="first", maintain_order=True).with_row_index("row")
    cells = records.cells(answers, book.names)
    answers = _with_history(answers, earlier, origin).with_columns(
        *book.agreed_terms(answers),
        is_stale=pl.col("edition") != pl.Series(book.editions.latest[cells]),
        is_open=book.open[cells] > 0,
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
    is_wanted = pl.lit(True) if origin.books_unordered else is_first.cum_sum().over(_ASKING) <= pl.col("owed")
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


def editions_of(answers: pl.DataFrame, file: str | None, book: Book) -> pl.Series:
    """An answer that does not say which asking of its task it follows is for the one at which its file first came.

    So a file that is read again cannot answer anew.
    """
    changes = book.files.began.get(file or "", book.editions.changes)
    implied = book.editions.as_of(changes, *records.cells(answers, book.names))
    return answers["edition"].fill_null(pl.Series(implied, dtype=answers["edition"].dtype))


def _without_stale_repeats(answers: pl.DataFrame, earlier: pl.DataFrame, book: Book) -> pl.DataFrame:
    """What a program tells has no file to date it. Unless it is owed, an answer like a superseded one is that one."""
    same = ["source", "task", "worker", "label", "outcome"]
    numbered = answers.with_columns(is_owed=book.ordered.owed[records.cells(answers, book.names)] > 0).with_row_index()
    alike = numbered.join(earlier.filter(~IS_CURRENT), on=same, how="semi", nulls_equal=True)
    alike = alike.join(earlier.filter(IS_CURRENT), on=same, how="anti", nulls_equal=True)
    if alike["is_owed"].any() and not alike["is_owed"].all():
        raise InputError(
            "These answers include some from before their tasks were asked again, so the job cannot tell which of the "
            "others are new. Tell it only the answers to its latest order."
        )
    return numbered.join(alike.filter(~pl.col("is_owed")), on="index", how="anti", maintain_order="left").drop(
        "index", "is_owed"
    )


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
