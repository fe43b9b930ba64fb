"""Whom to keep, and which sources to ask, in words and tables."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from crowdcost.core.phrases import counted, estimate, joined, money, percent, share
from crowdcost.core.questions import ONLY, merged_notices
from crowdcost.models.aggregation.notes import named_copies
from crowdcost.models.crowd.ratings import DROP, KEEP, LEAST_LEAD, LEAST_WEAK, UNSURE
from crowdcost.planning.source_gains import ASK
from crowdcost.planning.workers import HABIT_SHARE, RatedPool
from crowdcost.policy.source_model import LEAST_GOLD
from crowdcost.report.view import Block, Bullets, Table, View, rows_left_out, stacked_tables

_ROWS_SHOWN = 20
_NOTABLE_CUT = 0.05  # Of the workers' lead over chance.


def view(pools: Mapping[str, RatedPool], notes: Sequence[str], currency: str) -> View:
    advice, table, workers = _of_one_question(pools[ONLY]) if ONLY in pools else _across_questions(pools)
    sources = {name: pool.sources for name, pool in pools.items() if pool.sources is not None}
    headline = [
        *merged_notices({name: [_source_advice(sources[name])] if name in sources else [] for name in pools}),
        advice,
        *merged_notices({name: _on_copies(pool) for name, pool in pools.items()}),
        *merged_notices({name: _average_worker(pool) for name, pool in pools.items()}),
    ]
    blocks: list[Block] = [table, *rows_left_out(workers - _ROWS_SHOWN, "worker", "table")]
    if sources:
        blocks.insert(0, stacked_tables({name: _source_table(own, currency) for name, own in sources.items()}))
    return View(headline, [*blocks, Bullets("Notes", notes)])


def pool_notes(pool: RatedPool, level: float) -> Iterator[str]:
    if pool.copies is not None:
        yield from named_copies([group["worker"] for group in pool.copies.partition_by("group")])
    if pool.gold_for_sources is not None:
        yield _on_sources(pool.gold_for_sources)
    if pool.beta is None:
        return
    if pool.typical_lead < LEAST_LEAD and (pool.table["advice"] != UNSURE).any():
        yield "The whole pool is close to chance. Look at the instructions and the classes before the workers."
    if pool.classes < 2:
        yield "Every label is the same, so nothing shows that any worker can tell classes apart."
    elif len(pool.table) == 2 and not pool.gold:
        yield "When two workers disagree, only gold or a third worker can tell which of them is wrong."
    if not pool.gold:
        yield (
            "With no gold, workers are checked against each other. Where they make the same mistakes, they are less "
            "accurate than shown. The intervals allow for a usual amount of that; only --gold can measure it."
        )
    elif pool.shared_error >= _NOTABLE_CUT:
        yield (
            f"On {counted(pool.gold, 'gold task')}, workers agree more often than they are right. Their lead over "
            f"chance on the other tasks has been cut by {pool.shared_error:.0%} to match."
        )
    if pool.confusion is not None:
        yield f"A worker's commonest mistake is named only if it takes {share(HABIT_SHARE)} of a true class or more."
    yield (
        "Drop means surely nearer to chance than to the typical worker, or no better than a guess. By chance is the "
        f"accuracy of the same labels dealt to tasks at random. Intervals are {share(level)}."
    )


def _on_copies(pool: RatedPool) -> list[str]:
    if pool.copies is None:
        return []
    groups = counted(pool.copies["group"].n_unique(), "group")
    return [f"{len(pool.copies):,} workers, in {groups}, seem to copy one another. The notes name them."]


def _average_worker(pool: RatedPool) -> list[str]:
    if pool.beta is None:
        return []
    a, b = pool.beta
    sentences = f"The average worker is right {percent(a / (a + b))} of the time."
    if pool.alpha is not None:
        sentences += f" Krippendorff's alpha is {pool.alpha:.2f}."
    if pool.ordinal_alpha is not None:
        sentences += f" If the classes are grades, ordinal alpha is {pool.ordinal_alpha:.2f}."
    return [sentences]


def _of_one_question(pool: RatedPool) -> tuple[str, Table, int]:
    """The advice, the table of the first workers, and how many there are in all."""
    columns = ["worker", "labels", "accuracy", "by chance", "advice"]
    rows = []
    for worker, labels, accuracy, low, high, advice, by_chance, *mistake in pool.table.head(_ROWS_SHOWN).rows():
        rate = "unknown" if accuracy is None else estimate(accuracy, low, high)
        rows.append([str(worker), f"{labels:,}", rate, percent(by_chance), advice, *(one or "" for one in mistake)])
    if pool.confusion is not None:
        columns.append("commonest mistake")
    return _advice(pool), Table(columns, rows, numeric=("labels", "by chance")), len(pool.table)


def _advice(pool: RatedPool) -> str:
    if pool.beta is None:
        return "No worker can be judged yet: give some tasks a second label, or add gold."
    dropped, kept, unsure = (pool.table.filter(advice=advice) for advice in (DROP, KEEP, UNSURE))
    if len(unsure) == len(pool.table):
        return "No worker has enough checked labels to tell whether to keep them."
    advice = "Drop nobody"
    if len(dropped):
        given = percent(float(dropped["labels"].sum()) / float(pool.table["labels"].sum()))
        advice = f"Drop {counted(len(dropped), 'worker')}, who gave {given} of the labels"
    advice += f", and keep {len(kept):,}." if len(kept) else "."
    if len(unsure):
        advice += f" {counted(len(unsure), 'has', 'have')} too few labels to tell."
    return advice


def _across_questions(pools: Mapping[str, RatedPool]) -> tuple[str, Table, int]:
    """As `_of_one_question`, with an accuracy for each. A worker answers all the questions, so is dropped from all."""
    tables = [pool.table.with_columns(question=pl.lit(name)) for name, pool in pools.items()]
    weak_on = pl.col("question").filter(pl.col("advice") == DROP).alias("weak_on")
    lowest_if_kept = pl.col("accuracy").filter(pl.col("advice") == KEEP).min().alias("lowest")
    by_worker = (
        pl.concat(tables, how="vertical_relaxed")
        .group_by("worker", maintain_order=True)
        .agg(pl.col("labels").max(), weak_on, "question", "accuracy", lowest_if_kept)
        .sort(
            pl.col("weak_on").list.len(),
            -pl.col("lowest"),
            "labels",
            descending=True,
            nulls_last=True,
            maintain_order=True,
        )
        .drop("lowest")
    )
    weak_to_drop = LEAST_WEAK * len(pools)
    rows = []
    for worker, labels, weak, asked, accuracies in by_worker.head(_ROWS_SHOWN).rows():
        rates = {name: percent(own) for name, own in zip(asked, accuracies, strict=True) if own is not None}
        weakness = f"weak on {', '.join(weak)}" if weak else ""
        advice = DROP if len(weak) >= weak_to_drop else weakness
        rows.append([str(worker), f"{labels:,}", *(rates.get(name, "unknown") for name in pools), advice])
    if dropped := int((by_worker["weak_on"].list.len() >= weak_to_drop).sum()):
        sentence = f"Drop {counted(dropped, 'worker, who is', 'workers, who are')} weak on half the questions or more."
    else:
        sentence = "Nobody is clearly weak on half the questions or more."
    return sentence, Table(["worker", "labels", *pools, "advice"], rows, ["labels", *pools]), len(by_worker)


def _on_sources(gold: int) -> str:
    if gold < LEAST_GOLD:
        return f"Showing what each source adds for its price takes gold for {LEAST_GOLD} labelled tasks."
    return (
        f"Each error is that of the source with the cheaper ones to ask, on {counted(gold, 'held-out gold task')}, "
        f"of which one is {100 / gold:.1f} points. A source that fixes no labels can still be worth asking, if "
        "it shows which are in doubt. `crowdcost plan` says how often to ask each."
    )


def _source_advice(sources: pl.DataFrame) -> str:
    asked = sources.filter(advice=ASK)["source"].to_list()
    if len(asked) == len(sources):
        return "Every source can be worth its price."
    others = counted(len(sources) - len(asked), "other source adds", "other sources add")
    return f"{'The source' if len(asked) == 1 else 'The sources'} to ask: {joined(asked)}. {others} too little."


def _source_table(sources: pl.DataFrame, currency: str) -> Table:
    rows = [
        [
            name,
            money(price, currency),
            "unknown" if accuracy is None else percent(accuracy),
            percent(error),
            f"{100 * adds:+.1f}",
            "" if per_fix is None else money(per_fix, currency),
            advice,
        ]
        for name, price, accuracy, error, adds, per_fix, advice in sources.rows()
    ]
    columns = ["source", "price", "right", "error", "adds", "per label fixed", "advice"]
    return Table(columns, rows, columns[1:-1])
