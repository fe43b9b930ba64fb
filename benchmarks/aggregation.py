"""Every method's speed and accuracy, beside crowd-kit's (`pip install crowd-kit`).

python benchmarks/aggregation.py speed --labels 1000000 --methods dawid-skene auto
python benchmarks/aggregation.py classes
python benchmarks/aggregation.py {accuracy,peers,small} --data DIR

DIR has a folder per data set, with labels.csv (task, worker, label) and truth.csv (task, label).
"""

import argparse
import resource
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

import crowdcost as cc
from crowdcost.models.aggregation.methods import METHODS

Row = dict[str, Any]

PEERS = {
    "majority": "MajorityVote",
    "one-coin": "OneCoinDawidSkene",
    "dawid-skene": "DawidSkene",
    "mace": "MACE",
    "glad": "GLAD",
}


def simulated(size: int, workers: int, classes: int, overlap: int = 5) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Shuffled labels with text ids, from workers whose accuracies are Beta(6, 3); and the truth."""
    random, tasks = np.random.default_rng(1), size // overlap
    truth = random.integers(classes, size=tasks)
    task, turn = np.divmod(random.permutation(tasks * overlap), overlap)
    worker = random.integers(workers // overlap, size=len(task)) * overlap + turn
    right = random.random(len(task)) < random.beta(6, 3, workers)[worker]
    label = np.where(right, truth[task], (truth[task] + random.integers(1, classes, len(task))) % classes)
    frames = {"task": task, "worker": worker, "label": label}, {"task": np.arange(tasks), "label": truth}
    labels, answers = (
        pl.DataFrame(f).select((name + "-" + pl.col(name).cast(str)).alias(name) for name in f) for f in frames
    )
    return labels, answers


def real_crowds(folder: Path) -> Iterator[tuple[str, pl.DataFrame, pl.DataFrame]]:
    for path in sorted(folder.glob("*/labels.csv")):
        labels, truth = (pl.read_csv(file, infer_schema=False) for file in (path, path.with_name("truth.csv")))
        yield path.parent.name, labels, truth


def by_peer(labels: pl.DataFrame, method: str, **options: int) -> tuple[pl.DataFrame, NDArray[np.float64]]:
    """crowd-kit's final labels, and the clocks from a pandas frame to them."""
    import pandas as pd
    from crowdkit import aggregation

    frame = pd.DataFrame(labels.to_dict(as_series=False))
    start = clocks()
    final = getattr(aggregation, PEERS[method])(**options).fit_predict(frame)
    seconds = clocks() - start
    return pl.DataFrame({"task": final.index.tolist(), "label": final.tolist()}), seconds


def agreement(final: pl.DataFrame, other: pl.DataFrame) -> float:
    return 100 * len(other.join(final, on=["task", "label"])) / len(other)


def scores(labels: pl.DataFrame, truth: pl.DataFrame, method: str, gold: pl.DataFrame | None = None) -> Row:
    """On the tasks outside `gold`. Ranking is the chance that a wrong label is less confident than a right one.

    Left is the error after experts redo the least confident quarter.
    """
    tasks = cc.aggregate(cc.read(labels, gold=gold), method=method).tasks
    judged = tasks.join(truth if gold is None else truth.join(gold, on="task", how="anti"), on="task")
    right, confidence = (judged["label"] == judged["label_right"]).to_numpy(), judged["confidence"]
    ranking = (confidence.rank().to_numpy()[right].mean() - (right.sum() + 1) / 2) / max(1, (~right).sum())
    gap = abs(confidence.to_numpy().mean() - right.mean())
    left = (~right[np.argsort(confidence, kind="stable")[len(right) // 4 :]]).sum() / len(right)
    return {"accuracy": 100 * right.mean(), "ranking": 100 * ranking, "gap": 100 * gap, "left": 100 * left}


def clocks() -> NDArray[np.float64]:
    """Elapsed seconds, and seconds of CPU over all threads."""
    return np.array([time.perf_counter(), time.process_time()])


def speed(options: argparse.Namespace) -> list[Row]:
    """From a frame to final labels, at each library's defaults. Ours is the median of five runs after a first."""
    labels, truth = simulated(options.labels, options.labels // 400, 5)
    rows = []
    for method in options.methods:
        times = []
        for _ in range(6):
            start = clocks()
            read = cc.read(labels)
            middle = clocks()
            final = cc.aggregate(read, method=method).tasks
            times.append([*(clocks() - start), *(middle - start)])
        spent = dict(zip(("ms", "CPU ms", "reading ms", "reading CPU ms"), 1000 * np.median(times[1:], 0), strict=True))
        rows.append({"method": method, **spent, "right": agreement(final, truth)})
    for row in rows:
        if row["method"] in PEERS:
            theirs, (elapsed, cpu) = by_peer(labels, row["method"])
            row |= {"peer s": elapsed, "peer CPU s": cpu, "peer right": agreement(theirs, truth)}
    return rows


def classes(options: argparse.Namespace) -> list[Row]:
    """1,000 classes and 10,000 workers, with 200 gold tasks. Memory is the peak of this process so far."""
    labels, truth = simulated(options.labels, 10_000, 1_000)
    read, rows = cc.read(labels, gold=truth.head(200)), []
    for method in options.methods:
        start = clocks()
        try:
            row: Row = {"right": agreement(cc.aggregate(read, method=method).tasks, truth)}
        except cc.InputError:
            row = {"refused": True}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        elapsed, cpu = clocks() - start
        rows.append({"method": method, "s": elapsed, "CPU s": cpu, "GiB": peak, **row})
    return rows


def accuracy(options: argparse.Namespace) -> list[Row]:
    """Each set with no gold; then means over the sets, with the confidence gap also for ten draws of 50 gold tasks."""
    results = []
    for name, labels, truth in real_crowds(options.data):
        for method in options.methods:
            gaps = [scores(labels, truth, method, truth.sample(50, seed=seed))["gap"] for seed in range(10)]
            results.append({"set": name, "method": method, **scores(labels, truth, method), "gold gap": np.mean(gaps)})
    table = pl.DataFrame(results)
    means = table.drop("set").group_by("method", maintain_order=True).mean()
    means = means.transpose(include_header=True, header_name="set", column_names="method")
    return [*table.pivot("method", index="set", values="accuracy").to_dicts(), *means.to_dicts()]


def peers(options: argparse.Namespace) -> list[Row]:
    """Mean accuracy of crowd-kit's methods, and on what share of tasks ours give the same label.

    crowd-kit 1.4.2's MACE numbers workers and classes by first appearance in one place and in sorted order in another.
    It is given ids for which the two agree.
    """
    results = []
    for _, labels, truth in real_crowds(options.data):
        if len(labels) > options.labels:
            continue
        for column in ("worker", "label"):
            names = labels[column].unique(maintain_order=True)
            renamed = pl.col(column).replace(names, [f"{index:06}" for index in range(len(names))])
            labels, truth = labels.with_columns(renamed), truth.with_columns(renamed) if column == "label" else truth
        for method in (method for method in options.methods if method in PEERS):
            ours = cc.aggregate(cc.read(labels), method=method).tasks
            theirs, _ = by_peer(labels, method, **({"n_restarts": 1} if method == "mace" else {}))
            right = {"ours": agreement(ours, truth), "crowd-kit": agreement(theirs, truth)}
            results.append({"method": method, **right, "same": agreement(ours, theirs)})
    by_method = pl.DataFrame(results).group_by("method", maintain_order=True)
    return by_method.agg(pl.all().mean(), least_same=pl.col("same").min()).to_dicts()


def lopsided(truth: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Up to 400 tasks, 85% of them from the commonest class."""
    is_common = truth["label"] == truth["label"].mode().min()
    size = min(400, int(is_common.sum() / 0.85))
    parts = ((is_common, int(0.85 * size)), (~is_common, int(0.15 * size)))
    return pl.concat(truth.filter(part).sample(count, seed=seed) for part, count in parts)


def small(options: argparse.Namespace) -> list[Row]:
    """`auto` against majority on ten random jobs of up to 400 tasks from each set, at each overlap."""
    results = []
    for name, labels, truth in real_crowds(options.data):
        for seed in range(10):
            job = lopsided(truth, seed) if options.lopsided else truth.sample(min(400, len(truth)), seed=seed)
            queue = labels.filter(pl.col("task").is_in(job["task"].to_list())).sample(
                fraction=1, shuffle=True, seed=seed
            )
            for overlap in (1, 2, 3, 5):
                bought = queue.filter(pl.int_range(pl.len()).over("task") < overlap)
                both = {f"{m} {key}": x for m in ("auto", "majority") for key, x in scores(bought, job, m).items()}
                results.append({"overlap": overlap, "set": name, **both})
    by_set = pl.DataFrame(results).group_by("overlap", "set").mean().drop("set", "auto gap", "majority gap")
    worst = (pl.col("auto accuracy") - pl.col("majority accuracy")).min()
    return by_set.group_by("overlap").agg(pl.all().mean(), worst=worst).sort("overlap").to_dicts()


def main() -> None:
    parts = {part.__name__: part for part in (speed, classes, accuracy, peers, small)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--labels", type=int, default=1_000_000, help="to simulate; for peers, the largest set to use")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--lopsided", action="store_true", help="for small: give one class 85%% of each job")
    options = parser.parse_args()
    if options.part not in ("speed", "classes") and options.data is None:
        parser.error(f"{options.part} needs --data")
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=2, tbl_formatting="ASCII_MARKDOWN"):
        print(pl.DataFrame(parts[options.part](options), infer_schema_length=None))


if __name__ == "__main__":
    main()
