"""Whom to keep."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost import theory
from crowdcost.api.pricing import find_pricing
from crowdcost.api.result import Result, require_labels
from crowdcost.api.several.each import takes_several
from crowdcost.api.source_gains import gains_advice, gains_frame, gains_table
from crowdcost.api.targets import stated_classes
from crowdcost.api.terms import check_currency
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.core.phrases import counted, estimate, percent, share
from crowdcost.formats.tables.opening import Readable
from crowdcost.models.aggregation.crosscheck import CrossCheck, worker_class_pairs
from crowdcost.models.crowd.agreement import MOST_CONFUSION_CELLS, confusions, krippendorff_alpha, ordinal_alpha
from crowdcost.models.crowd.ratings import DROP, KEEP, LEAST_LEAD, UNSURE, Ratings, rate_workers, without_guessers
from crowdcost.report.view import Block, Bullets, Table, View
from crowdcost.specification.classes import grades_of

ROWS_SHOWN = 20
_LEAST_SHARE = 1e-4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Workers(Result):
    """How good each worker is, and the pool as a whole.

    Attributes:
        table: worker, labels, accuracy, low, high, advice. Those to drop come first, then the busiest. `accuracy` is
            null if none of a worker's labels can be checked. `advice` is keep, drop or too few labels to tell.
        alpha: Krippendorff's alpha; None if the tasks with two labels or more hold fewer than two classes.
        ordinal_alpha: The same with near grades counting as near agreement; None unless there are three classes or
            more, and they are numbers or have a stated order.
        pool: The `a` and `b` of the Beta distribution of workers' accuracy; None if no label can be checked.
        confusion: On request: worker, truth, label, tasks (an expected count), share (of that worker's `truth` tasks).
        sources: With prices and gold, cheapest first: source, price, accuracy, error (with the cheaper sources that
            are worth asking), adds (the error that it removes), price_per_fix, advice (ask or leave out).
    """

    table: pl.DataFrame
    alpha: float | None
    ordinal_alpha: float | None
    pool: tuple[float, float] | None
    confusion: pl.DataFrame | None
    sources: pl.DataFrame | None
    notes: tuple[str, ...]
    _chance: pl.Series

    def _view(self) -> View:
        blocks: list[Block] = [self._table()]
        if (hidden := len(self.table) - ROWS_SHOWN) > 0:
            blocks.append(f"And {counted(hidden, 'more worker')}. The whole table is in .table, or in the -o file.")
        headline = [self._advice(), *self._pool()]
        if self.sources is not None:
            headline.insert(0, gains_advice(self.sources))
            blocks.insert(0, gains_table(self.sources, self.settings["currency"]))
        return View(headline, [*blocks, Bullets("Notes", self.notes)])

    def _advice(self) -> str:
        if self.pool is None:
            return "No worker can be judged yet: give some tasks a second label, or add gold."
        dropped, kept, unsure = (self.table.filter(pl.col("advice") == advice) for advice in (DROP, KEEP, UNSURE))
        if len(unsure) == len(self.table):
            return "No worker has enough checked labels to tell whether to keep them."
        given = percent(float(dropped["labels"].sum()) / float(self.table["labels"].sum()))
        drop = (
            f"Drop {counted(len(dropped), 'worker')}, who gave {given} of the labels" if len(dropped) else "Drop nobody"
        )
        others = (
            f" {len(unsure):,} {'has' if len(unsure) == 1 else 'have'} too few labels to tell." if len(unsure) else ""
        )
        return f"{drop}{f', and keep {len(kept):,}' if len(kept) else ''}.{others}"

    def _pool(self) -> Iterator[str]:
        if self.pool is not None:
            a, b = self.pool
            alpha = "" if self.alpha is None else f" Krippendorff's alpha is {self.alpha:.2f}."
            if self.ordinal_alpha is not None:
                alpha += f" If the classes are grades, ordinal alpha is {self.ordinal_alpha:.2f}."
            yield f"The average worker is right {percent(a / (a + b))} of the time: Beta({a:.1f}, {b:.1f}).{alpha}"

    def _table(self) -> Table:
        columns = ["worker", "labels", "accuracy", "by chance", "advice"]
        rows = [
            [
                str(worker),
                f"{labels:,}",
                "unknown" if rate is None else estimate(rate, low, high),
                percent(by_chance),
                advice,
            ]
            for (worker, labels, rate, low, high, advice), by_chance in zip(
                self.table.head(ROWS_SHOWN).rows(), self._chance, strict=False
            )
        ]
        if self.confusion is not None:
            slips = self.confusion.filter(pl.col("truth") != pl.col("label"), pl.col("tasks") >= 0.5)
            worst = slips.sort("tasks", maintain_order=True).unique("worker", keep="last")
            texts = {row[0]: f"{row[2]} for {row[1]}, {row[4]:.0%} of the time" for row in worst.rows()}
            columns.append("commonest mistake")
            for row, worker in zip(rows, self.table["worker"], strict=False):
                row.append(texts.get(worker, ""))
        return Table(columns, rows, numeric=("labels", "by chance"))


@takes_several
def workers(
    labels: Labels, *, prices: Readable | None = None, confusion: bool = False, level: float = 0.9, currency: str = "$"
) -> Workers:
    """Rate each worker against gold and the other workers, never against their own labels.

    Args:
        labels: From `crowdcost.read`. Gold corrects for a crowd that agrees more often than it is right.
        prices: A price for each source, as in `plan`. With gold, `sources` then shows what each adds for its price.
        confusion: Also give each worker's confusion matrix.
        level: The coverage of `low` to `high`. It does not change the advice.
        currency: The sign or code that amounts are shown with.
    """
    votes, ids = require_labels(labels)._votes, labels._ids
    level = checks.rate("level", level, zero=False, one=False)
    if confusion:
        _check_confusion_size(votes)
    pricing, currency = find_pricing(labels, None, prices, needed=False), check_currency(currency)
    sources, on_sources = gains_frame(votes, pricing.prices) if pricing.prices else (None, [])
    ratings = without_guessers(rate_workers(votes, level), votes.classes)
    order = np.lexsort((-ratings.labels, ratings.advice == UNSURE, ratings.advice != DROP))
    table = pl.DataFrame(
        {
            "worker": ids.workers,
            "labels": ratings.labels,
            "accuracy": pl.Series(ratings.accuracy, nan_to_null=True),
            "low": ratings.low,
            "high": ratings.high,
            "advice": ratings.advice,
        }
    )
    grades = grades_of(ids.classes, stated_classes(ids)) if votes.classes > 2 else None
    return Workers(
        settings={"confusion": bool(confusion), "level": level, "currency": currency}
        | {"prices": pricing.prices.by_name() if pricing.prices else None},
        sources=sources,
        table=table[order],
        alpha=krippendorff_alpha(votes),
        ordinal_alpha=None if grades is None else ordinal_alpha(votes, grades),
        pool=_fit_pool(ratings),
        confusion=_confusion(labels, ratings.check) if confusion else None,
        _chance=pl.Series(ratings.chance[order]),
        notes=(*pricing.notes, *on_sources, *_notes(votes, ratings, level)),
    )


def _fit_pool(ratings: Ratings) -> tuple[float, float] | None:
    if not ratings.evidence.any():
        return None
    pool = theory.fit_beta_pool(ratings.right, ratings.evidence)
    return pool.a, pool.b


def _check_confusion_size(votes: Votes) -> None:
    if (cells := len(np.unique(worker_class_pairs(votes)[0])) * votes.classes) > MOST_CONFUSION_CELLS:
        raise InputError(
            f"Confusion matrices for {counted(votes.workers, 'worker')} and {votes.classes:,} classes need {cells:,} "
            f"cells, and the limit is {MOST_CONFUSION_CELLS:,}. Leave out --confusion, or merge some classes."
        )


def _confusion(labels: Labels, check: CrossCheck) -> pl.DataFrame:
    worker, label, counts = confusions(labels._votes, check)
    pair, truth = np.nonzero(counts >= _LEAST_SHARE)
    cells = pl.DataFrame({"worker": worker[pair], "truth": truth, "label": label[pair], "tasks": counts[pair, truth]})
    cells = cells.sort("worker", "truth", "label")
    return cells.with_columns(
        worker=labels._ids.workers.gather(cells["worker"]),
        truth=labels._ids.classes.gather(cells["truth"]),
        label=labels._ids.classes.gather(cells["label"]),
        share=pl.col("tasks") / pl.col("tasks").sum().over("worker", "truth"),
    )


def _notes(votes: Votes, ratings: Ratings, level: float) -> Iterator[str]:
    if not ratings.evidence.any():
        return
    gold = int(np.count_nonzero(votes.gold != UNKNOWN))
    if ratings.typical_lead < LEAST_LEAD and (ratings.advice != UNSURE).any():
        yield "The whole pool is close to chance. Look at the instructions and the classes before the workers."
    if votes.classes < 2:
        yield "Every label is the same, so nothing shows that any worker can tell classes apart."
    elif votes.workers == 2 and not gold:
        yield "When two workers disagree, only gold or a third worker can tell which of them is wrong."
    if not gold:
        yield (
            "With no gold, workers are checked against each other. Where they make the same mistakes, they are less "
            "accurate than shown. The intervals allow for a usual amount of that; only --gold can measure it."
        )
    elif ratings.shared_error >= 0.05:
        yield (
            f"On {counted(gold, 'gold task')}, workers agree more often than they are right. Their lead over chance "
            f"on the other tasks has been cut by {ratings.shared_error:.0%} to match."
        )
    yield (
        "Drop means surely nearer to chance than to the typical worker, or no better than a guess. By chance is the "
        f"accuracy of the same labels dealt to tasks at random. Intervals are {share(level)}."
    )
