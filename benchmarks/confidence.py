"""What a model's confidence saves a job, on recorded answers: the same job with it, and without.

python benchmarks/confidence.py FOLDER [MODEL] [SEEDS]

FOLDER has labels.csv (task, worker, label, confidence) and truth.csv. MODEL is a worker in it, by default the one that
is most often right. A call costs 0.002, and an expert's answer 0.60.
"""

import sys
from pathlib import Path
from statistics import fmean

import polars as pl

import crowdcost as cc

MODEL_PRICE, EXPERT_PRICE = 0.002, 0.60
SHARES_OF_ITS_ERROR = (0.9, 0.5)  # The targets.


def job_cost(answers: pl.DataFrame, target: float, seed: int) -> float:
    sources = [cc.Source("model", price=MODEL_PRICE), cc.Source("experts", price=EXPERT_PRICE, expert=True)]
    classes = answers["truth"].unique().sort().to_list()
    job = cc.Job(answers["task"], classes=classes, sources=sources, target_error=target, seed=seed)
    by_model = answers.select("task", "label", "confidence", source=pl.lit("model"))
    stock = pl.concat([by_model, answers.select("task", label="truth", source=pl.lit("experts"))], how="diagonal")
    while (order := job.ask()) is not None:
        job.tell(order.join(stock, on=["task", "source"]))
    return job.status().spent


def main() -> None:
    folder, seeds = Path(sys.argv[1]), int(sys.argv[3]) if sys.argv[3:] else 10
    truth = pl.read_csv(folder / "truth.csv").rename({"label": "truth"})
    labels = pl.read_csv(folder / "labels.csv").join(truth, on="task")
    errors = labels.group_by("worker").agg(error=(pl.col("label") != pl.col("truth")).mean()).sort("error")
    model, error = errors.filter(worker=sys.argv[2]).row(0) if sys.argv[2:] else errors.row(0)
    answers = labels.filter(worker=model)
    blind = answers.with_columns(confidence=pl.lit(None, pl.Float64))
    print(f"{folder.name}: {model} on {len(answers):,} tasks, {error:.1%} wrong; {seeds} seeds")
    for share in SHARES_OF_ITS_ERROR:
        target = share * error
        without, with_it = (fmean(job_cost(one, target, seed) for seed in range(seeds)) for one in (blind, answers))
        print(f"  target {target:.1%}: {without:,.0f} without, {with_it:,.0f} with: {1 - with_it / without:.0%} saved")


if __name__ == "__main__":
    main()
