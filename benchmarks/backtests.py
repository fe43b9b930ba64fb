"""Backtest forecasts and plans on public crowds, and print the figures for docs/evidence.md.

    python benchmarks/backtests.py FOLDER [--gold 200 50 0] [--trials 10]

FOLDER holds a folder per crowd, with labels.csv and truth.csv.
"""

import argparse
from pathlib import Path

import polars as pl

import crowdcost as cc

LEAST_TASKS, LEAST_OVERLAP, PILOT_TASKS = 250, 5, 200
MISS = (pl.col("error") - pl.col("real_error")).abs().mean() * 100
INSIDE = pl.col("real_error").is_between("low", "high").mean() * 100


def deep_crowds(folder: Path) -> dict[str, tuple[cc.Labels, int]]:
    """The crowds in which most tasks with a true label have five labels, with the number of such tasks."""
    crowds = {}
    for path in sorted(folder.glob("*/labels.csv")):
        truth = pl.read_csv(path.with_name("truth.csv"))
        labels = pl.read_csv(path).join(truth, on="task", how="semi")
        deep = int((labels["task"].unique_counts() >= LEAST_OVERLAP).sum())
        if deep >= max(LEAST_TASKS, 0.6 * len(truth)):
            crowds[path.parent.name] = cc.read(labels, gold=truth.join(labels, on="task", how="semi")), deep
    return crowds


def show(title: str, table: pl.DataFrame) -> None:
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=1, tbl_formatting="MARKDOWN"):
        print(title, table, sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gold", type=int, nargs="+", default=[200, 50, 0])
    parser.add_argument("--trials", type=int, default=10)
    arguments = parser.parse_args()
    crowds = deep_crowds(arguments.folder)
    for gold in arguments.gold:
        results = {
            name: cc.backtest(
                labels,
                price=0.05,
                expert_price=0.60,
                pilot_gold=None if gold >= min(PILOT_TASKS, tasks // 2) else gold,
                trials=arguments.trials,
                job_trials=0,
            )
            for name, (labels, tasks) in crowds.items()
        }
        forecasts = pl.concat(result.forecasts.with_columns(crowd=pl.lit(name)) for name, result in results.items())
        plans = pl.concat(result.plans.with_columns(crowd=pl.lit(name)) for name, result in results.items())
        plans = pl.concat([plans.filter("best").with_columns(strategy=pl.lit("best")), plans])
        by_crowd = (
            forecasts.filter(pl.col("overlap") >= 3)
            .group_by("crowd", "method", maintain_order=True)
            .agg(
                real=pl.col("real_error").mean() * 100,
                miss=MISS,
                textbook_miss=(pl.col("textbook_error") - pl.col("real_error")).abs().mean() * 100,
                inside=INSIDE,
                width=(pl.col("high") - pl.col("low")).mean() * 100,
            )
        )
        show(f"{gold} gold: forecasts from overlap 3", by_crowd)
        show("Mean over crowds", by_crowd.drop("crowd").group_by("method", maintain_order=True).mean())
        kept = (
            pl.len().alias("plans"),
            pl.col("met").count().alias("replayed"),
            pl.col("met").sum(),
            (pl.col("error", "real_error").filter(pl.col("met").is_not_null()) * 100).mean(),
        )
        show("Plans by strategy", plans.group_by("strategy", maintain_order=True).agg(*kept))
        headline = plans.filter(pl.col("strategy").is_in(["best", "textbook"]))
        show("Plans by crowd", headline.group_by("crowd", "strategy", maintain_order=True).agg(*kept))


if __name__ == "__main__":
    main()
