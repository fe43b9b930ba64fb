"""Fit the correction that widens a forecast's interval, and judge it on each crowd while it is fitted to the others.

    python benchmarks/intervals.py FOLDER... [--seeds 8]

Each folder has labels.csv and truth.csv.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize

import crowdcost as cc
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.aggregation.methods import combine
from crowdcost.planning.forecasting.curve import SHARES, Misfit, beta_quantile
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.scenario import fit_scenario
from crowdcost.specification.targets import Targets

PILOTS = (200, 0), (200, 50), (200, 200), (1000, 1000)  # Tasks, and how many of them have gold.
METHODS, EXPERT_PERCENTS = ("majority", "auto"), (0, 10, 25, 50)
MOST_TASKS, TAIL = 12_000, 0.05


def finished_job(folder: Path) -> tuple[Votes, int]:
    """The tasks that have a true label and the overlap that most of them reach, and that overlap."""
    labels, truth = (pl.read_csv(folder / f"{name}.csv", infer_schema=False) for name in ("labels", "truth"))
    votes = cc.read(labels.select("task", "worker", "label"), gold=truth.select("task", "label"))._votes
    known = (votes.gold != UNKNOWN) & (votes.overlap > 0)
    depth = next(labels for labels in (15, 9, 5, 3, 2, 1) if np.mean(votes.overlap[known] >= labels) >= 0.6)
    usable = known & (votes.overlap >= depth)
    return votes.keep_tasks(usable & (usable.cumsum() <= MOST_TASKS)), depth


def replays(job: Votes, depth: int, tasks: int, gold: int, seed: int) -> Iterator[dict]:
    """Forecasts from one pilot, before the correction, beside the real error of the tasks that the crowd keeps."""
    rng = np.random.default_rng(seed)
    rank, overlaps = rng.permutation(job.tasks), sorted({min(depth, one) for one in (1, 2, 3, 5, 15)})
    in_pilot = rank < min(tasks, job.tasks // 2)
    arrived = job.take_rows(np.argsort(job.task + rng.random(len(job.label))), job.starts)
    arrived = replace(arrived, gold=np.where(in_pilot & (rank < gold), job.gold, UNKNOWN).astype(np.int32))
    piloted = arrived.turn < (5 if depth > 5 else min(3, depth))
    pilot = arrived.keep_rows(piloted).keep_tasks(in_pilot)
    scenario, size = fit_scenario(pilot, pool_size=None, labels_per_worker=None, seed=seed), int((~in_pilot).sum())
    forecaster = Forecaster(scenario, size, overlaps, Targets().for_classes(range(scenario.crowd.classes)))
    for method, overlap in product(METHODS, overlaps):
        found = combine(arrived.keep_rows(np.where(in_pilot[job.task], piloted, arrived.turn < overlap)), method)
        order = np.lexsort((rank[~in_pilot], -found.confidence[~in_pilot]))
        wrong, curve = (found.label != job.gold)[~in_pilot][order], forecaster.fixed(overlap, method).curve
        for percent in EXPERT_PERCENTS:
            kept = round(size * (1 - SHARES[percent]))
            yield {
                "method": method,
                "overlap": overlap,
                "experts": percent,
                "fitted gold": scenario.fitted_gold,
                "tasks": kept,
                "mean": curve.mean[percent],
                "variance": curve.pilot_variance[percent],
                "real": wrong[:kept].mean(),
            }


def ends(cases: pl.DataFrame, misfit: Misfit) -> list[np.ndarray]:
    mean, variance, tasks, gold = cases.select("mean", "variance", "tasks", "fitted gold").to_numpy().T
    return [
        beta_quantile(mean, variance + mean * (1 - mean) * (1 / tasks + added), chance)
        for added, chance in zip(misfit.added(gold), (TAIL, 1 - TAIL), strict=True)
    ]


def fitted(cases: pl.DataFrame) -> Misfit:
    """By the pinball loss, which is least for the true quantiles. Each pilot's own doubt is its unit."""
    mean, real, gold = cases.select("mean", "real", "fitted gold").to_numpy().T
    unit = np.sqrt(mean * (1 - mean) * (1 / (gold + 20) + 1 / cases["tasks"].to_numpy()))

    def loss(logs: np.ndarray) -> float:
        low, high = ends(cases, Misfit(*np.exp(logs)))
        return np.mean((TAIL * (high - low) + np.maximum(low - real, 0) + np.maximum(real - high, 0)) / unit)

    found = minimize(loss, np.log([100, 1000, 30]), method="Nelder-Mead", options={"xatol": 0.03, "fatol": 1e-5})
    return Misfit(*np.exp(found.x))


def judged(cases: pl.DataFrame, misfit: Misfit, name: str) -> pl.DataFrame:
    low, high = ends(cases, misfit)
    centre = beta_quantile(cases["mean"].to_numpy(), cases["variance"].to_numpy(), 0.5)
    return cases.with_columns(correction=pl.lit(name), low=low, high=high, centre=centre)


def report(cases: pl.DataFrame) -> None:
    parts = [judged(cases, Misfit(np.inf, np.inf, 1e12), "none")]
    for (crowd,), own in cases.group_by("crowd", maintain_order=True):
        parts.append(judged(own, fitted(cases.filter(pl.col("crowd") != crowd)), "left out"))
    real, kept = pl.col("real"), 1 - pl.col("experts") / 100
    figures = {
        "miss": (pl.col("centre") - real).abs() * kept,
        "holds": real.is_between("low", "high"),
        "above": real > pl.col("high"),
        "width": (pl.col("high") - pl.col("low")) * kept,
    }
    means = {name: 100 * figure.mean() for name, figure in figures.items()}
    with pl.Config(tbl_rows=-1, float_precision=1, tbl_formatting="ASCII_MARKDOWN"):
        print(pl.concat(parts).group_by("correction", "gold", maintain_order=True).agg(**means))
        print(pl.concat(parts[1:]).group_by("crowd", maintain_order=True).agg(**means))
    print("Fitted to all:", fitted(cases))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, default=6)
    arguments, rows = parser.parse_args(), []
    for folder in arguments.folders:
        job, depth = finished_job(folder)
        for (tasks, gold), seed in product(PILOTS, range(arguments.seeds)):
            if tasks == PILOTS[0][0] or job.tasks >= 2 * tasks:
                rows += [row | {"crowd": folder.name, "gold": gold} for row in replays(job, depth, tasks, gold, seed)]
    report(pl.DataFrame(rows))


if __name__ == "__main__":
    main()
