"""The figures on `next` and `workers` in docs/evidence.md, from replays of finished jobs.

FOLDER holds a folder per crowd, each with labels.csv (task, worker, label) and truth.csv (task, label).
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import crowdcost as cc

MOST_TASKS = 2000


@dataclass(frozen=True)
class Replay:
    """Labels that arrive in a random order within each task."""

    labels: pl.DataFrame
    truth: pl.DataFrame

    @classmethod
    def of(cls, labels: pl.DataFrame, truth: pl.DataFrame, seed: int) -> "Replay":
        truth = truth.join(labels, on="task", how="semi", maintain_order="left")
        truth = truth.sample(min(len(truth), MOST_TASKS), shuffle=True, seed=seed)
        labels = labels.join(truth, on="task", how="semi", maintain_order="left")
        labels = labels.sample(fraction=1, shuffle=True, seed=seed)
        return cls(labels.with_columns(turn=pl.int_range(pl.len()).over("task")), truth)

    def fixed(self, overlap: int) -> cc.Labels:
        return cc.read(self.labels.filter(pl.col("turn") < overlap).drop("turn"))

    def follow(self, mean: float, gold: int = 0, target: float | None = None) -> tuple[cc.Labels, cc.Batch]:
        """Buy what `next_batch` lists, from one label per task, until it stops."""
        labels = self.labels.with_columns(bought=pl.col("turn") < 1)
        while True:
            have = cc.read(labels.filter("bought").select("task", "worker", "label"), gold=self.truth.head(gold))
            used_up = labels.filter(pl.col("bought").all().over("task"))["task"].unique()
            size, budget = len(self.truth) // 4, mean * len(self.truth)
            batch = cc.next_batch(have, size=size, exclude=used_up, target_error=target, budget=budget, price=1)
            if batch.stop:
                return have, batch
            is_next = pl.col("turn") == pl.col("bought").sum().over("task")
            labels = labels.with_columns(
                bought=pl.col("bought") | is_next & pl.col("task").is_in(batch.tasks["task"].implode())
            )

    def error(self, labels: cc.Labels, method: str = "auto", gold: int = 0) -> float:
        truth = self.truth[gold:]
        return 1 - len(truth.join(cc.aggregate(labels, method=method).tasks, on=["task", "label"])) / len(truth)


def deep(labels: pl.DataFrame, truth: pl.DataFrame, seed: int) -> Replay | None:
    """The tasks with five labels or more, if those are most."""
    labels = labels.join(truth, on="task", how="semi", maintain_order="left").filter(pl.len().over("task") >= 5)
    return Replay.of(labels, truth, seed) if labels["task"].n_unique() >= 0.6 * len(truth) else None


def adaptive(labels: pl.DataFrame, truth: pl.DataFrame, seed: int) -> Iterator[dict[str, float]]:
    if job := deep(labels, truth, seed):
        yield {
            "majority 5": job.error(job.fixed(5), "majority"),
            **{f"fixed {overlap}": job.error(job.fixed(overlap)) for overlap in (2, 3, 5)},
            **{f"adaptive {mean}": job.error(job.follow(mean)[0]) for mean in (2, 2.5, 3)},
        }


def stopping(labels: pl.DataFrame, truth: pl.DataFrame, seed: int) -> Iterator[dict[str, float]]:
    """Targets around the error of three labels per task, with 150 gold tasks and a budget of five labels."""
    if (job := deep(labels, truth, seed)) and len(job.truth) >= 400:
        for factor in (0.4, 0.7, 1.0, 1.3):
            target = factor * job.error(job.fixed(3))
            have, last = job.follow(5, 150, target)
            missed = job.error(have, gold=150) > target
            yield {
                "said met": last.stop == "target",
                "but missed": last.stop == "target" and missed,
                "said cannot": last.stop == "cannot",
                "but all labels meet it": last.stop == "cannot" and job.error(job.fixed(99)) <= target,
            }


def workers(labels: pl.DataFrame, truth: pl.DataFrame, seed: int) -> Iterator[dict[str, float]]:
    """Against the true accuracy of each worker with 20 labels or more."""
    job = Replay.of(labels, truth, seed)
    marked = job.labels.join(job.truth, on="task").with_columns(real=pl.col("label") == pl.col("label_right"))
    row = {}
    for gold in (0, 50, 200):
        table = cc.workers(cc.read(job.labels.drop("turn"), gold=job.truth.head(gold))).table
        busy = table.filter(pl.col("labels") >= 20).join(marked.group_by("worker").agg(pl.mean("real")), on="worker")
        real, accuracy, low, high = busy.select("real", "accuracy", "low", "high").drop_nulls().to_numpy().T
        row[f"bias {gold}"] = float(np.mean(accuracy - real))
        row[f"cover {gold}"] = float(np.mean((low <= real) & (real <= high)))
    yield row


def main() -> None:
    parts = {part.__name__: part for part in (adaptive, stopping, workers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    options = parser.parse_args()
    rows = []
    for crowd in sorted(path.parent for path in options.folder.glob("*/labels.csv")):
        labels, truth = (pl.read_csv(crowd / f"{name}.csv") for name in ("labels", "truth"))
        for seed in range(options.seeds):
            rows += [{"crowd": crowd.name, **row} for row in parts[options.part](labels, truth, seed)]
    table = pl.DataFrame(rows).group_by("crowd", maintain_order=True).mean()
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=160, float_precision=3):
        print(table, table.drop("crowd").mean(), f"{len(rows)} replays", sep="\n")


if __name__ == "__main__":
    main()
