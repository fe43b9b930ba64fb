"""A plan's quote for a certified job, beside what that job then costs in a backtest.

    python benchmarks/quotes.py FOLDER [FOLDER ...] [--only SET ...] [--trials 4] [--seed 0]

Each FOLDER holds a folder per set, with labels.csv and truth.csv. One with a prices.csv is of priced judges, and any
other is a crowd with one price. Each trial cuts a pilot of 200 gold tasks, and runs the quoted job on up to 5,000
others, for both of backtest's usual targets: three quarters and half of majority vote's error at overlap 3.
"""

import argparse
from pathlib import Path

import polars as pl

import crowdcost as cc

PILOT, MOST_TASKS, LEAST_TASKS = 200, 5_000, 600
PILOT_OVERLAP, MOST_OVERLAP = 5, 9
CROWD_PRICES, JUDGES_EXPERT_PRICE = {"price": 0.05, "expert_price": 0.60}, 0.50

MISS = (pl.col("real_cost") / pl.col("cost")).log()
# How many times as wide, in logarithms, the interval had to be to hold the real cost.
WIDTH_NEEDED = (MISS / (pl.when(MISS > 0).then("high").otherwise("low") / pl.col("cost")).log()).abs().fill_nan(0)
FIGURES = {
    "jobs": pl.len(),
    "real over quoted": MISS.mean().exp(),
    "off by": MISS.abs().mean(),
    "inside": pl.col("real_cost").is_between("low", "high").mean(),
    "width to hold 90%": WIDTH_NEEDED.quantile(0.9),
    "certified": pl.col("certified").sum(),
    "met": pl.col("met").sum(),
}


def jobs_on(folder: Path, trials: int, seed: int) -> pl.DataFrame | None:
    """None if the set is too small."""
    labels, truth = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("labels", "truth"))
    labels = labels.unique(["task", "worker"], keep="first", maintain_order=True).join(truth, on="task", how="semi")
    if (prices := folder / "prices.csv").exists():
        kind, depth, terms = "judges", 1, {"prices": prices, "expert_price": JUDGES_EXPERT_PRICE}
    else:
        kind, depth = "crowds", min(MOST_OVERLAP, int(labels.group_by("task").len()["len"].median()))
        terms = CROWD_PRICES | {"max_overlap": depth, "pilot_overlap": min(PILOT_OVERLAP, depth)}
    truth = truth.join(labels.filter(pl.len().over("task") >= depth), on="task", how="semi").sort("task")
    if len(truth) < LEAST_TASKS:
        return None
    truth = truth.sample(min(len(truth), PILOT + MOST_TASKS), seed=seed)
    finished = cc.read(labels.join(truth, on="task", how="semi"), gold=truth)
    jobs = cc.backtest(finished, pilot_tasks=PILOT, trials=trials, seed=seed, **terms).jobs
    return jobs.with_columns(kind=pl.lit(kind), set=pl.lit(folder.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--trials", type=int, default=4)
    parser.add_argument("--seed", type=int, default=0)
    options, found = parser.parse_args(), []
    for folder in sorted(path.parent for parent in options.folders for path in parent.glob("*/truth.csv")):
        if options.only and folder.name not in options.only:
            continue
        if (jobs := jobs_on(folder, options.trials, options.seed)) is not None:
            found.append(jobs)
            print(folder.name, "real over quoted:", *jobs.select(MISS.exp().round(2)).to_series(), flush=True)
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=2, tbl_formatting="MARKDOWN"):
        for group in ("set", "kind"):
            print(pl.concat(found).group_by(group, maintain_order=True).agg(**FIGURES))


if __name__ == "__main__":
    main()
