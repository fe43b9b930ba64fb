"""The curve that lowers `auto`'s confidence without gold, and how it does on a crowd that it was not fitted to.

    python benchmarks/unchecked.py FOLDER...

Each folder has labels.csv and truth.csv. A crowd counts half as it is, and half as small jobs drawn from it.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.optimize import minimize

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation.calibration import discounted

_SMALL_TASKS, _OVERLAPS, _MOST_SCORED = 400, (3, 5, 6, 10), 2_000


class Job(NamedTuple):
    confidence: np.ndarray
    right: np.ndarray
    chance: float


def scored(labels: pl.DataFrame, truth: pl.DataFrame) -> Job:
    result = cc.aggregate(cc.read(labels))
    tasks = result.tasks.with_columns(confidence=result._by_question[ONLY].fit.decisions.confidence)
    tasks = tasks.join(truth, on="task", maintain_order="left")
    tasks = tasks.sample(min(len(tasks), _MOST_SCORED), seed=0)
    right = tasks["label"] == tasks["label_right"]
    return Job(tasks["confidence"].to_numpy(), right.to_numpy(), 1 / labels["label"].n_unique())


def jobs(folder: Path) -> Iterator[Job]:
    """The whole crowd, and then a small job at each overlap."""
    labels, truth = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("labels", "truth"))
    labels = labels.select("task", "worker", "label")
    yield scored(labels, truth)
    for overlap in _OVERLAPS:
        tasks = truth.sample(min(_SMALL_TASKS, len(truth)), seed=overlap)
        queue = labels.filter(pl.col("task").is_in(tasks["task"].to_list()))
        queue = queue.sample(fraction=1, shuffle=True, seed=overlap)
        yield scored(queue.filter(pl.int_range(pl.len()).over("task") < overlap), tasks)


def fitted_line(crowds: Sequence[list[Job]]) -> tuple[float, float]:
    def loss(job: Job, line: tuple[float, float]) -> float:
        chance = discounted(job.confidence, job.chance, line)
        return -np.log(np.where(job.right, chance, 1 - chance)).mean()

    def total(line: tuple[float, float]) -> float:
        return sum(loss(whole, line) + np.mean([loss(job, line) for job in small]) for whole, *small in crowds)

    return tuple(minimize(total, [0.0, 0.5], method="Nelder-Mead", options={"xatol": 1e-3}).x)


def main() -> None:
    crowds = {Path(folder).name: list(jobs(Path(folder))) for folder in sys.argv[1:]}
    rows = []
    for name, own in crowds.items():
        line = fitted_line([others for other, others in crowds.items() if other != name])
        for place, job in enumerate(own):
            for curve, chance in (("none", job.confidence), ("left out", discounted(job.confidence, job.chance, line))):
                excess, brier = 100 * (chance - job.right).mean(), ((chance - job.right) ** 2).mean()
                rows.append(("small" if place else "whole", curve, excess, abs(excess), brier))
    table = pl.DataFrame(rows, ["jobs", "curve", "too high", "gap", "Brier"], orient="row")
    ends = {"least": pl.col("too high").min(), "most": pl.col("too high").max()}
    with pl.Config(float_precision=3, tbl_formatting="ASCII_MARKDOWN"):
        print(table.group_by("jobs", "curve", maintain_order=True).agg(pl.all().mean(), **ends))
    print("Fitted to all: intercept {:.2f}, slope {:.2f}".format(*fitted_line(list(crowds.values()))))


if __name__ == "__main__":
    main()
