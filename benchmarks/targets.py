"""Measure recall, precision, costs and tolerance on public crowds, and print the figures for docs/evidence.md.

    python benchmarks/targets.py {costs,ratings,buying,tolerance,recall} FOLDER [--seeds 10] [--only NAME ...]

FOLDER holds a folder per crowd, with labels.csv and truth.csv. Tasks with gold are never scored.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import crowdcost as cc

Rows = Iterator[dict[str, Any]]
PRICES: dict[str, Any] = {"price": 0.05, "expert_price": 0.60}
GOLD = 200
# A class, its recall, and the target that goes with it.
RECALLS: dict[str, tuple[int, float, dict[str, Any]]] = {
    "product": (1, 0.8, {"target_precision": {1: 0.7}}),
    "llm_relevance": (3, 0.7, {"target_precision": {3: 0.5}}),
    "web": (0, 0.85, {"target_precision": {0: 0.8}}),
    "rte": (1, 0.95, {"target_precision": {1: 0.85}}),
    "zencrowd": (1, 0.8, {"target_error": 0.15}),
    "polarity": (1, 0.95, {"target_error": 0.15}),
    "trec": (0, 0.8, {"target_error": 0.25}),
    "dog": (0, 0.9, {"target_error": 0.15}),
}
# The class whose misses cost 10.
COSTLY = {"rte": 1, "zencrowd": 1, "polarity": 1, "polarity_amt": 0, "temp": 1, "dog": 0, "web": 0}


def crowd(folder: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    labels = pl.read_csv(folder / "labels.csv")
    return labels, pl.read_csv(folder / "truth.csv").join(labels, on="task", how="semi", maintain_order="left")


def in_turns(labels: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Each task's labels get a random `turn`, from 0."""
    return labels.sample(fraction=1, shuffle=True, seed=seed).with_columns(turn=pl.int_range(pl.len()).over("task"))


def scored(result: cc.Aggregation, truth: pl.DataFrame, gold: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """True classes and final labels."""
    both = truth.join(gold, on="task", how="anti").join(result.tasks, on="task")
    return both["label"].to_numpy(), both["label_right"].to_numpy()


def costs(folder: Path, seeds: int) -> Rows:
    labels, truth = crowd(folder)
    for size in (GOLD, 50, 0):
        for seed in range(seeds):
            job = cc.read(labels, gold=(gold := truth.sample(size, seed=seed)))
            for name, priced in (("likeliest", None), ("least cost", {(1, 0): 20})):
                true, given = scored(cc.aggregate(job, costs=priced), truth, gold)
                lost = 20 * np.sum(given < true) + np.sum(given > true)
                yield {"gold": str(size), "labels": name, "of flagging all": lost / np.sum(true == 0)}


def ratings(folder: Path, seeds: int) -> Rows:
    labels, truth = crowd(folder)
    for overlap, most in (("all", len(labels)), ("3", 3)):
        for size in (0, GOLD):
            for seed in range(seeds):
                bought = in_turns(labels, seed).filter(pl.col("turn") < most).drop("turn")
                job, row = cc.read(bought, gold=(gold := truth.sample(size, seed=seed))), {}
                for name, tolerance in (("plain", None), ("ordered", 1)):
                    off = np.abs(np.subtract(*scored(cc.aggregate(job, tolerance=tolerance), truth, gold)))
                    row |= {f"{name} distance": off.mean(), f"{name} beyond 1": np.mean(off > 1)}
                    row[f"{name} inexact"] = np.mean(off > 0)
                yield {"overlap": overlap, "gold": str(size), **row}


def buying(folder: Path, seeds: int) -> Rows:
    """The mean cost of mistakes at three labels per task: for every task, or on average by `next`."""
    labels, truth = crowd(folder)
    costly = COSTLY[folder.name]
    priced = {(costly, other): 10 for other in truth["label"].unique() if other != costly}
    truth = truth.join(labels.filter(pl.len().over("task") >= 5), on="task", how="semi", maintain_order="left")[:1500]
    for seed in range(seeds):
        stock, gold = in_turns(labels.join(truth, on="task", how="semi"), seed), truth.sample(GOLD, seed=seed)
        is_gold, depth, row = pl.col("task").is_in(gold["task"].implode()), pl.len().over("task"), {}
        for name, told in (("fixed", None), ("next", None), ("next with costs", priced)):
            held = stock.with_columns(depth=depth, held=pl.when(is_gold | (name == "fixed")).then(3).otherwise(2))
            for done in range(4 * (name != "fixed") + 1):
                job = cc.read(held.filter(pl.col("turn") < pl.col("held"))["task", "worker", "label"], gold=gold)
                if done < 4 and name != "fixed":
                    full = held.filter(pl.col("held") == pl.col("depth"))["task"].unique().to_list()
                    batch = cc.next_batch(job, size=(len(truth) - GOLD) // 4, exclude=full, costs=told, seed=seed)
                    held = held.with_columns(pl.col("held") + pl.col("task").is_in(batch.tasks["task"].implode()))
            true, given = scored(cc.aggregate(job, costs=priced), truth, gold)
            row[name] = np.mean((true != given) * np.where(true == costly, 10, 1))
        yield row


def tolerance(folder: Path, seeds: int) -> Rows:
    labels, truth = crowd(folder)
    job = cc.read(labels, gold=truth)
    for grades in (0, 1):
        result = cc.backtest(job, target_error=0.1, tolerance=grades, trials=seeds, job_trials=0, **PRICES)
        inside = result.forecasts.select(pl.col("real_error").is_between("low", "high").mean()).item()
        for plan in result.plans.filter("best").select("cost", "error", "real_error", "met").to_dicts():
            yield {"tolerance": str(grades), **plan, "forecasts inside": inside}


def recall(folder: Path, seeds: int) -> Rows:
    (labels, truth), (label, least, partner) = crowd(folder), RECALLS[folder.name]
    asked = {"target_recall": {label: least}, "strategies": ["fixed", "escalate"], **partner}
    result = cc.backtest(cc.read(labels, gold=truth), max_overlap=3, trials=seeds, job_trials=0, **asked, **PRICES)
    assert result.targets is not None
    for plan in result.plans.filter("best", pl.col("met").is_not_null()).to_dicts():
        each = result.targets.filter("best", trial=plan["trial"]).select("measure", "met", "value", "real").rows()
        yield {
            "met": plan["met"],
            "of experts alone": plan["cost"] / (PRICES["expert_price"] * result.settings["tasks"]),
            **{
                f"{name} {measure}": value
                for measure, *own in each
                for name, value in zip(("met", "forecast", "real"), own, strict=True)
            },
        }


PARTS = {
    "costs": (costs, ["product"]),
    "ratings": (ratings, ["web", "llm_relevance"]),
    "buying": (buying, list(COSTLY)),
    "tolerance": (tolerance, ["web"]),
    "recall": (recall, list(RECALLS)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    measure, names = PARTS[arguments.part]
    for name in arguments.only or names:
        rows = pl.DataFrame({"crowd": name, **row} for row in measure(arguments.folder / name, arguments.seeds))
        cases = rows.group_by(pl.col(pl.String), maintain_order=True)
        worst = [pl.col("of flagging all").max().alias("worst")] * (arguments.part == "costs")
        with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3, tbl_formatting="MARKDOWN"):
            print(cases.agg(pl.all().mean(), *worst, runs=pl.len()), flush=True)


if __name__ == "__main__":
    main()
