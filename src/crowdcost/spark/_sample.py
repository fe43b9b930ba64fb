"""A pilot from a cluster's table."""

from collections.abc import Iterable
from dataclasses import replace

import polars as pl
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql

from crowdcost.api.read import read
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.rules import as_text, class_key
from crowdcost.formats.faults import listed
from crowdcost.formats.options import Options, checked_classes, missing_words
from crowdcost.formats.rows import KINDS
from crowdcost.formats.tables.opening import Readable
from crowdcost.spark._frames import Frames, collect, open_frames, task_key
from crowdcost.spark._survey import Classes, survey_classes

_MOST_TASKS, MOST_ROWS = 1_000_000, 20_000_000


def sample(
    frame: DataFrame,
    *,
    tasks: int = 2_000,
    gold: Readable | None = None,
    expert: Readable | None = None,
    seed: int = 0,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    time: str | None = None,
    classes: Iterable[object] | None = None,
    exact_labels: bool = False,
    missing: str | Iterable[object] = (),
) -> Labels:
    """Bring random whole tasks to this machine, as a pilot for `crowdcost.plan`.

    Gold tasks are drawn first: they are a random sample already, and a plain draw from a large table would miss them.
    The same table and seed give the same pilot, however it is partitioned.

    Args:
        frame: A row per label, with a task, a worker and a label.
        tasks: How many tasks to draw. A smaller table comes whole.
        seed: Picks the tasks.

    The other arguments are those of `crowdcost.spark.aggregate`.
    """
    tasks, seed = checks.count("tasks", tasks, most=_MOST_TASKS), checks.count("seed", seed, least=0)
    words = missing_words(missing)
    options = Options(task=task, worker=worker, label=label, time=time, exact_labels=bool(exact_labels), missing=words)
    options = replace(options, classes=checked_classes(classes, options))
    frames = open_frames(frame, {"gold": gold, "expert": expert}, options)
    frames, surveyed = survey_classes(frames)
    drawn = collect(_draw(frames, surveyed, tasks, seed))
    keys = sql.broadcast(frame.sparkSession.createDataFrame(drawn.select("key").to_arrow(), "key long"))

    def rows_of(source: DataFrame) -> pl.DataFrame:
        rows = collect(source.join(keys, task_key(source) == keys["key"], "left_semi").limit(MOST_ROWS + 1))
        if len(rows) > MOST_ROWS:
            raise InputError(f"{tasks:,} tasks have more than {MOST_ROWS:,} rows, which is the limit. Draw fewer.")
        return rows.sort(pl.all())

    known: dict[str, list[Readable]] = {kind: [kind] if kind in frames.labels.columns else [] for kind in KINDS}
    for kind, answers in frames.answers.items():
        known[kind].append(rows_of(answers))
    if "gold" in frames.answers and not drawn["gold"].any():
        # No gold matches a task. Shown one answer, `read` says so, with the ids of both sides.
        known["gold"].append(
            collect(frames.answers["gold"].filter(_names_class(surveyed, "gold_label", "label")).limit(1))
        )
    rows = rows_of(frames.labels)
    if frames.clock and frames.clock not in rows.columns:
        rows = rows.rename({"time": frames.clock})
    pilot = read(
        rows,
        gold=known["gold"],
        expert=known["expert"],
        time=time and frames.clock,
        classes=options.classes or None,
        exact_labels=exact_labels,
        missing=words,
    )
    return replace(pilot, notices=(*frames.notices, *pilot.notices, *_missed_classes(pilot, surveyed, exact_labels)))


def _draw(frames: Frames, classes: Classes, tasks: int, seed: int) -> DataFrame:
    """The keys of the drawn tasks, and whether each has gold."""
    is_gold = sql.lit(False)
    for column in ("gold", "gold_label"):
        if column in classes.codes:
            is_gold |= sql.coalesce(_names_class(classes, column, column), sql.lit(False))
    rows = frames.stacked().select("key", _names_class(classes, "label", "label").alias("used"), is_gold.alias("gold"))
    found = rows.groupBy("key").agg(sql.max("used").alias("used"), sql.max("gold").alias("gold")).filter("used")
    return found.orderBy(sql.desc("gold"), sql.xxhash64("key", sql.lit(seed).cast("long")), "key").limit(tasks)


def _names_class(classes: Classes, surveyed: str, column: str) -> Column:
    return sql.col(column).isin(classes.codes[surveyed].filter(pl.col("code") != UNKNOWN)["value"].to_list())


def _missed_classes(pilot: Labels, classes: Classes, exact: bool) -> list[str]:
    seen = {class_key(name, exact) for name in as_text(pilot._ids.classes)}
    given = classes.names.gather(classes.codes["label"]["code"].replace(UNKNOWN, None).drop_nulls().unique().sort())
    if not (missed := [name for name in as_text(given) if class_key(name, exact) not in seen]):
        return []
    return [
        f"The sample lacks {counted(len(missed), 'class', 'classes')} of the table: {listed(missed)}. "
        f"Draw more tasks, or pass classes={len(seen) + len(missed)} to plan."
    ]
