"""Plan from pilots of priced judges, replay the plans, and print the figures for docs/evidence.md.

    python benchmarks/priced_plans.py FOLDER [--only SET ...] [--trials 40] [--seed 0]

FOLDER holds a folder per set, with labels.csv, truth.csv and prices.csv. Each plan is for 100,000 tasks, and is carried
out with `next_batch` and `aggregate` on the set's other tasks. `backtest` then plans for just those tasks.
"""

import argparse
from pathlib import Path

import polars as pl

import crowdcost as cc

TASKS, PILOT_TASKS, MOST_REPLAYED, EXPERT_PRICE = 100_000, 300, 5_000, 0.50
TARGETS = {"overruling": 0.03}  # Its best judges are within the usual target by themselves.
USUAL_TARGET = 0.10


def carried_out(option: cc.Option, stock: pl.DataFrame, truth: pl.DataFrame, gold: pl.DataFrame, prices: Path) -> float:
    """The error that a user gets who follows the option's steps."""
    bought, job = stock.join(gold, on="task", how="semi"), truth.join(gold, on="task", how="anti")
    offer = {"tasks_file": job["task"], "exclude": gold["task"]}
    for ask in option.asks:
        batch = cc.next_batch(cc.read(bought, gold=gold), prices=prices, source=ask.source, share=ask.share, **offer)
        bought = pl.concat([bought, stock.filter(worker=ask.source).join(batch.tasks, on="task", how="semi")])
    sent = cc.next_batch(cc.read(bought, gold=gold), expert_share=option.expert_share, **offer).tasks
    answers = job.join(sent, on="task", how="semi")
    final = cc.aggregate(cc.read(bought, gold=gold, expert=answers)).tasks
    kept = job.join(answers, on="task", how="anti").join(final, on="task", how="left")
    return kept["label"].ne_missing(kept["label_right"]).sum() / len(job)


def measure(folder: Path, trials: int, seed: int) -> dict[str, object]:
    truth, prices = pl.read_csv(folder / "truth.csv"), folder / "prices.csv"
    truth = truth.sample(min(len(truth), PILOT_TASKS + MOST_REPLAYED), seed=seed)
    stock, rows = pl.read_csv(folder / "labels.csv").join(truth, on="task", how="semi"), []
    target = TARGETS.get(folder.name, USUAL_TARGET)
    terms = {"prices": prices, "target_error": target, "expert_price": EXPERT_PRICE}
    for trial in range(trials):
        gold = truth.sample(PILOT_TASKS, seed=1_000 * seed + trial)
        best = cc.plan(cc.read(stock.join(gold, on="task", how="semi"), gold=gold), tasks=TASKS, **terms).best
        real = carried_out(best, stock, truth, gold, prices)
        rows.append({"cost": best.cost, "asked": len(best.asks), "experts": best.expert_share, "real": real})
    plans = pl.DataFrame(rows)
    finished = cc.read(stock, gold=truth)
    tested = cc.backtest(finished, pilot_tasks=PILOT_TASKS, trials=trials, job_trials=0, seed=seed, **terms)
    return {
        "set": folder.name,
        "target": f"{target:.0%}",
        "mean cost": f"${plans['cost'].mean():,.0f}",
        "standard error": f"${plans['cost'].std() / trials**0.5:,.0f}",
        "sources asked": f"{plans['asked'].mean():.1f} of {stock['worker'].n_unique()}",
        "to experts": f"{plans['experts'].mean():.0%}",
        "real error": f"{plans['real'].mean():.1%}",
        "kept": f"{(plans['real'] <= target).sum()} of {trials}",
        "kept in backtest": f"{tested.plans.filter('best')['met'].sum()} of {trials}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", metavar="SET")
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = arguments.only or sorted(path.parent.name for path in arguments.folder.glob("*/prices.csv"))
    for name in names:
        row = measure(arguments.folder / name, arguments.trials, arguments.seed)
        if name == names[0]:
            print("|", " | ".join(row), "|")
        print("|", " | ".join(map(str, row.values())), "|", flush=True)


if __name__ == "__main__":
    main()
