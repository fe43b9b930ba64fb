"""Plans for several questions, beside what then happens. Every seed draws a new crowd, new judges and new tasks.

    python benchmarks/question_plans.py --seeds 20

Each plan is made from 200 gold tasks, for 5,000 others. Its single purchase is replayed on their labels, with one price
and with a price for each of three judges. The job that it quotes is rehearsed by the plan's own command. So is
one for the hardest question alone, to tell a fault of the quote from one of joining the questions.
"""

import argparse
import contextlib
import io
import runpy
import shlex
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

import crowdcost as cc
from crowdcost.cli import main as command

WORLD = runpy.run_path(str(Path(__file__).parents[1] / "tests/questions.py"))
PILOT, TASKS, OVERLAP, PILOT_OVERLAP = 200, 5_000, 7, 5
TARGETS = {"language": 0.02, "tone": 0.10, "stars": 0.05}
TERMS = {"target_error": TARGETS, "expert_price": 0.60}


def replayed(truth: pl.DataFrame, answers: pl.DataFrame, seed: int, **pricing: object) -> dict[str, float]:
    """How the recommended purchase did."""
    labels = cc.read(answers, questions=list(TARGETS), gold=truth)
    found = cc.backtest(labels, pilot_tasks=PILOT, trials=1, job_trials=0, seed=seed, **TERMS, **pricing)
    best, targets = found.plans.filter("best").row(0, named=True), found.targets.filter("best")
    return {
        "used the crowd": best["strategy"] != "expert",
        "met every target": best["met"],
        "errors above their interval": (targets["real"] > targets["high"]).mean(),
        "errors below their interval": (targets["real"] < targets["low"]).mean(),
        "worst error over its target": (targets["real"] / targets["wanted"]).max(),
        "real cost over planned": best["real_cost"] / best["cost"],
        "real cost": best["real_cost"],
    }


def rehearsed(truth: pl.DataFrame, crowd: pl.DataFrame, names: list[str], seed: int) -> dict[str, float]:
    """How the quoted job for these questions did."""
    truth, crowd = truth.select("task", *names), crowd.select("task", "worker", *names)
    in_pilot = pl.col("task") < PILOT
    pilot, gold = crowd.filter(in_pilot, pl.int_range(pl.len()).over("task") < PILOT_OVERLAP), truth.filter(in_pilot)
    labels = cc.read(pilot, questions=names, gold=gold)
    terms = TERMS | {"target_error": {name: TARGETS[name] for name in names}}
    plan = cc.plan(labels, tasks=TASKS, price=0.05, max_overlap=OVERLAP, seed=seed, **terms)
    new = truth.filter(~in_pilot)
    files = {"pilot": pilot, "gold": gold, "tasks": new.select("task"), "truth": new, "crowd": crowd.filter(~in_pilot)}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, frame in files.items():
            frame.write_csv(f"{name}.csv")
        rehearsal = ["--recorded", "crowd.csv", "--recorded-expert", "truth.csv", "--seed", str(seed)]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            command([*shlex.split(repr(plan).splitlines()[-1])[1:], *rehearsal])
        job = cc.Job.open("job")
        before = job.status().spent
        cost = job.run().spent - before
    return {
        "real cost over quoted": cost / plan.quote.cost,
        "off by": abs(cost / plan.quote.cost - 1),
        "within the quote's interval": plan.quote.low <= cost <= plan.quote.high,
        "real cost": cost,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    found = defaultdict(list)
    for seed in range(parser.parse_args().seeds):
        crowd = WORLD["simulated"](tasks=PILOT + TASKS, overlap=OVERLAP, seed=seed)
        judges = WORLD["judged"](tasks=PILOT + TASKS, seed=seed)
        found["Buying once"].append(replayed(*crowd, seed, price=0.05))
        found["Buying once from judges"].append(replayed(*judges, seed, prices=WORLD["JUDGE_PRICES"]))
        found["The quoted job"].append(rehearsed(*crowd, list(TARGETS), seed))
        found["The quoted job for tone alone"].append(rehearsed(*crowd, ["tone"], seed))
        print(seed, *(f"{value:.2f}" for rows in found.values() for value in rows[-1].values()), flush=True)
    for title, rows in found.items():
        print(f"{title}, on average:")
        for name in rows[0]:
            print(f"  {name}: {np.mean([row[name] for row in rows]):,.3f}")


if __name__ == "__main__":
    main()
