"""How good one question's workers are, each and as a pool, and what each priced source adds to the cheaper ones."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost import theory
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Floats, Labels, Votes
from crowdcost.core.phrases import counted
from crowdcost.core.sources import PriceList
from crowdcost.formats.faults import shown
from crowdcost.models.aggregation.copies.search import copies_in
from crowdcost.models.aggregation.crosscheck import CrossCheck, worker_class_pairs
from crowdcost.models.crowd.agreement import MOST_CONFUSION_CELLS, confusions, krippendorff_alpha, ordinal_alpha
from crowdcost.models.crowd.ratings import DROP, KEEP, UNSURE, rate_workers, without_guessers
from crowdcost.planning.source_gains import source_gains
from crowdcost.policy.source_model import LEAST_GOLD, gold_sample

_LEAST_TASKS = 1e-4  # An expected count below this is left out of a confusion matrix.
# A mistake is named if it takes this share of a true class, and this many tasks. Every worker makes rarer ones.
HABIT_SHARE, _HABIT_TASKS = 0.2, 3


@dataclass(frozen=True, eq=False, kw_only=True)
class RatedPool:
    """The tables and the alphas are as in `crowdcost.Workers`."""

    table: pl.DataFrame
    beta: tuple[float, float] | None  # None if no label can be checked.
    alpha: float | None
    ordinal_alpha: float | None
    confusion: pl.DataFrame | None
    copies: pl.DataFrame | None
    classes: int
    gold: int
    typical_lead: float
    shared_error: float
    sources: pl.DataFrame | None
    gold_for_sources: int | None  # None without prices.


def rate_pool(
    labels: Labels, prices: PriceList | None, grades: Floats | None, *, level: float, confusion: bool
) -> RatedPool:
    votes = labels._votes
    if confusion:
        _check_confusion_size(votes)
    sources = gold_for_sources = None
    if prices is not None:
        gold = gold_sample(votes)
        gold_for_sources = gold.tasks
        sources = source_gains(gold, prices) if gold.tasks >= LEAST_GOLD else None

    ratings = without_guessers(rate_workers(votes, level), votes.classes)
    beta = None
    if ratings.evidence.any():
        pool = theory.fit_beta_pool(ratings.right, ratings.evidence)
        beta = pool.a, pool.b
    table = pl.DataFrame(
        {
            "worker": labels._ids.workers,
            "labels": ratings.labels,
            "accuracy": pl.Series(ratings.accuracy, nan_to_null=True),
            "low": ratings.low,
            "high": ratings.high,
            "advice": ratings.advice,
            "by_chance": ratings.chance,
        }
    )
    matrices = _confusion(labels, ratings.check) if confusion else None
    if matrices is not None:
        table = table.join(_commonest_mistakes(matrices), on="worker", how="left", maintain_order="left")
    # Those to drop, the busiest first; those to keep, the least accurate first; then the rest, the busiest first.
    if_kept = np.where(ratings.advice == KEEP, ratings.accuracy, 0)
    order = np.lexsort((-ratings.labels, if_kept, ratings.advice == UNSURE, ratings.advice != DROP))
    return RatedPool(
        table=table[order],
        beta=beta,
        alpha=krippendorff_alpha(votes),
        ordinal_alpha=None if grades is None else ordinal_alpha(votes, grades),
        confusion=matrices,
        copies=_copies(labels),
        classes=votes.classes,
        gold=int(np.count_nonzero(votes.gold != UNKNOWN)),
        typical_lead=ratings.typical_lead,
        shared_error=ratings.shared_error,
        sources=sources,
        gold_for_sources=gold_for_sources,
    )


def _copies(labels: Labels) -> pl.DataFrame | None:
    if not (copies := copies_in(labels._votes)):
        return None
    groups = sorted(copies.groups, key=len, reverse=True)
    number = np.repeat(np.arange(1, len(groups) + 1), [len(group) for group in groups])
    return pl.DataFrame({"group": number, "worker": labels._ids.workers.gather(np.concatenate(groups))})


def _check_confusion_size(votes: Votes) -> None:
    if (cells := len(np.unique(worker_class_pairs(votes)[0])) * votes.classes) > MOST_CONFUSION_CELLS:
        raise InputError(
            f"Confusion matrices for {counted(votes.workers, 'worker')} and {votes.classes:,} classes need {cells:,} "
            f"cells, and the limit is {MOST_CONFUSION_CELLS:,}. Leave out --confusion, or merge some classes."
        )


def _commonest_mistakes(confusion: pl.DataFrame) -> pl.DataFrame:
    is_habit = (pl.col("share") >= HABIT_SHARE) & (pl.col("tasks") >= _HABIT_TASKS)
    mistakes = confusion.filter(pl.col("truth") != pl.col("label"), is_habit)
    commonest = mistakes.sort("tasks", maintain_order=True).unique("worker", keep="last")
    words = [
        f"says {shown(label)} for {part:.0%} of true {shown(truth)}" for _, truth, label, _, part in commonest.rows()
    ]
    return commonest.select("worker").with_columns(pl.Series("commonest_mistake", words, pl.String))


def _confusion(labels: Labels, check: CrossCheck) -> pl.DataFrame:
    worker, label, counts = confusions(labels._votes, check)
    pair, truth = np.nonzero(counts >= _LEAST_TASKS)
    cells = pl.DataFrame({"worker": worker[pair], "truth": truth, "label": label[pair], "tasks": counts[pair, truth]})
    cells = cells.sort("worker", "truth", "label")
    return cells.with_columns(
        worker=labels._ids.workers.gather(cells["worker"]),
        truth=labels._ids.classes.gather(cells["truth"]),
        label=labels._ids.classes.gather(cells["label"]),
        share=pl.col("tasks") / pl.col("tasks").sum().over("worker", "truth"),
    )
