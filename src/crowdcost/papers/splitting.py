"""Fang et al.'s Figures 3 and 4: the same labels, credited to ever more workers who each gave fewer.

The paper does not say how it estimated accuracies. Here WMV weighs a worker by their agreement with the majority, and
HDS is the method `one-coin`. Gold scores the methods, and none of them sees it. A band is a standard error over
shuffles and tie-breaks, and leaves out the sampling of tasks.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.core.phrases import percent
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.models.aggregation.methods import combine
from crowdcost.papers.figure import Reproduced, mean_and_error
from crowdcost.report.charts import style

_CAPS = 30
_NAMES = {
    "majority": "majority (MV)",
    "accuracy-weighted": "weight w (WMV)",
    "one-coin": "one-coin (HDS)",
    "weighted": "weight Kw - 1",
}


def split_workers(worker: Codes, cap: int, random: np.random.Generator) -> Codes:
    """New worker codes: each worker's labels are shuffled, then dealt out `cap` at a time."""
    order = np.lexsort((random.random(len(worker)), worker))
    place = np.arange(len(worker)) - np.searchsorted(worker[order], worker[order])
    split = np.empty_like(worker)
    split[order] = np.cumsum(place % cap == 0) - 1
    return split


def error_by_cap(name: str, votes: Votes, *, repeats: int, seed: int, progress: Progress) -> Reproduced:
    """The gold only scores the methods: none of them sees it."""
    busiest = int(np.bincount(votes.worker).max())
    caps = np.unique(np.geomspace(1, busiest, _CAPS).round().astype(int)).tolist()
    blind, scored = without_answers(votes), votes.gold != UNKNOWN
    trials = []
    for repeat in range(repeats):
        random = np.random.default_rng([seed, repeat])
        tie_seed = int(random.integers(2**32))
        for cap in caps:
            worker = split_workers(votes.worker, cap, random)
            for method, labels in _decisions(replace(blind, worker=worker, workers=int(worker.max()) + 1), tie_seed):
                trials.append((cap, method, float(np.mean((labels != votes.gold)[scored]))))
        progress((repeat + 1) / repeats)
    table = mean_and_error(pl.DataFrame(trials, schema=["labels_per_worker", "method", "error"], orient="row"), "error")

    picture, (panel,) = style.new_figure(size=(6.4, 3.8))
    changes = []
    for index, (method, label) in enumerate(_NAMES.items()):
        line = table.filter(method=method)
        errors, spread = line["error"], line["standard_error"].fill_null(0)
        panel.semilogx(caps, errors, **style.series(index), label=label)
        panel.fill_between(caps, errors - spread, errors + spread, color=style.PALETTE[index], alpha=0.15, linewidth=0)
        changes.append(f"{label} {percent(errors[0])} to {percent(errors[-1])}")
    panel.xaxis.set_major_formatter("{x:g}")
    panel.yaxis.set_major_formatter(style.percent_ticks())
    style.caption(panel, title=f"Splitting the workers of {name}", x="most labels per worker", y="error")
    style.legend(picture, panel, columns=4)
    return Reproduced(table, picture, f"From 1 label per worker to {busiest}: {', '.join(changes)}.")


def _decisions(votes: Votes, seed: int) -> Iterator[tuple[str, Codes]]:
    majority = combine(votes, "majority", seed=seed).label
    yield "majority", majority
    yield "accuracy-weighted", _accuracy_weighted(votes, majority)
    for method in ("one-coin", "weighted"):
        yield method, combine(votes, method, seed=seed).label


def _accuracy_weighted(votes: Votes, majority: Codes) -> Codes:
    """The paper's WMV, which the project's `weighted` is not: a label weighs its worker's agreement with majorities."""
    task = votes.task
    agreement = np.bincount(votes.worker, votes.label == majority[task]) / np.bincount(votes.worker)
    scores: Floats = np.zeros((votes.tasks, votes.classes))
    np.add.at(scores, (task, votes.label), agreement[votes.worker])
    scores[np.arange(votes.tasks), majority] += 1e-9  # A tie goes the way that the majority's did.
    return np.asarray(scores.argmax(axis=1), np.int32)
