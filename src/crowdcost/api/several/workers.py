"""Whom to keep, where a worker answers all the questions or none."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.api.questions import stacked_if_any
from crowdcost.api.several.each import each, like, refuse
from crowdcost.api.workers import ROWS_SHOWN, Workers, workers
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted, percent
from crowdcost.core.questions import merged_notices
from crowdcost.models.crowd.ratings import DROP, LEAST_WEAK
from crowdcost.report.view import Bullets, Table, View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralWorkers(Workers):
    """`table` and `confusion` also have a `question`. Alpha and the pool are in each of `questions`."""

    questions: Mapping[str, Workers]

    def _view(self) -> View:
        names, is_weak = list(self.questions), pl.col("advice") == DROP
        by_worker = self.table.group_by("worker", maintain_order=True).agg(
            pl.col("labels").max(), pl.col("question").filter(is_weak).alias("weak"), "question", "accuracy"
        )
        by_worker = by_worker.sort(pl.col("weak").list.len(), "labels", descending=True, maintain_order=True)
        dropped = int((by_worker["weak"].list.len() >= LEAST_WEAK * len(names)).sum())
        rows = []
        for worker, labels, weak, asked, rates in by_worker.head(ROWS_SHOWN).rows():
            rate = {name: percent(own) for name, own in zip(asked, rates, strict=True) if own is not None}
            advice = DROP if len(weak) >= LEAST_WEAK * len(names) else f"weak on {', '.join(weak)}" if weak else ""
            rows.append([str(worker), f"{labels:,}", *(rate.get(name, "unknown") for name in names), advice])
        hidden = len(by_worker) - len(rows)
        more = f"And {counted(hidden, 'more worker')}. The whole table is in .table, or in the -o file."
        first = f"Drop {counted(dropped, 'worker')}, who are weak on half the questions or more."
        return View(
            [
                first if dropped else "Nobody is clearly weak on half the questions or more.",
                *merged_notices({name: list(one._pool()) for name, one in self.questions.items()}),
            ],
            [
                Table(["worker", "labels", *names, "advice"], rows, ["labels", *names]),
                *[more] * bool(hidden),
                Bullets("Notes", self.notes),
            ],
        )


def together(labels: Labels, options: Mapping[str, Any]) -> Workers:
    refuse(options, "prices", instead="A job (crowdcost init) learns which sources are worth asking about all of them.")
    found = each(labels, options, lambda own, its: workers(own, **its))
    return like(
        SeveralWorkers,
        found,
        options,
        table=stacked_if_any({name: one.table for name, one in found.items()}),
        confusion=stacked_if_any({name: one.confusion for name, one in found.items()}, "truth", "label"),
        notes=merged_notices({name: one.notes for name, one in found.items()}),
        **dict.fromkeys(("alpha", "ordinal_alpha", "pool", "sources")),
    )
