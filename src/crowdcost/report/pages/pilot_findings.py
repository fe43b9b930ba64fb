"""What a pilot shows of its workers and its classes, whatever the plan. templates/pilot.html draws it."""

from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.models.aggregation.methods import combine
from crowdcost.models.crowd.ratings import DROP, UNSURE

_MOST_WORKERS = 200
_MOST_MIX_UPS = 6
_ENOUGH_GOLD = 30


def worker_findings(table: pl.DataFrame) -> dict[str, Any]:
    """From the table of `crowdcost.workers`. `rows` has those to drop first, then the busiest."""
    is_weak = pl.col("advice") == DROP
    listed = table.sort(is_weak, "labels", descending=True, maintain_order=True).head(_MOST_WORKERS)
    weak = table.filter(is_weak)
    return {
        "rows": listed.to_dicts(),
        "total": len(table),
        "weak": len(weak),
        "weak_share": float(weak["labels"].sum()) / float(table["labels"].sum()),
        "unsure": len(table.filter(advice=UNSURE)),
    }


def class_findings(labels: Labels, seed: int) -> dict[str, Any]:
    """The commonest mistakes. Without enough gold, the crowd's combined answer stands in for the truth."""
    votes, names = labels._votes, labels._ids.classes
    by_gold = bool(np.count_nonzero((votes.gold != UNKNOWN) & (votes.overlap > 0)) >= _ENOUGH_GOLD)
    truth = (votes.gold if by_gold else combine(votes, "auto", seed=seed).label)[votes.task]
    pairs = pl.DataFrame({"truth": truth, "label": votes.label}).filter(truth != UNKNOWN)
    counts = pairs.group_by("truth", "label").len("count").with_columns(labels=pl.sum("count").over("truth"))
    mistakes = counts.filter(pl.col("truth") != pl.col("label")).sort("truth", "label")
    commonest = mistakes.sort("count", descending=True, maintain_order=True).head(_MOST_MIX_UPS)
    mix_ups = commonest.with_columns(
        truth=names.gather(commonest["truth"]),
        label=names.gather(commonest["label"]),
        rate=pl.col("count") / pl.col("labels"),
    )
    return {"mix_ups": mix_ups.sort("rate", descending=True, maintain_order=True).to_dicts(), "by_gold": by_gold}
