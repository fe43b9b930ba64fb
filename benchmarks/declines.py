"""What a job costs when the experts decline more tasks than its target allows errors: a figure in docs/evidence.md.

    python benchmarks/declines.py --seeds 20

A simulated crowd labels 5,000 tasks. The experts decline 3% of them, and the target is 2%.
"""

import argparse

import numpy as np
import polars as pl

import crowdcost as cc

TASKS, TARGET, DECLINED, HARD, OVERLAP = 5_000, 0.02, 0.03, 0.2, 7
SOURCES = [cc.Source("crowd", price=0.05, max_overlap=OVERLAP), cc.Source("experts", price=0.60, expert=True)]


def play(seed: int, *, only_hard: bool) -> dict[str, float]:
    """The crowd is right 95% of the time on easy tasks, and 60% on hard ones."""
    rng = np.random.default_rng(seed)
    truth, is_hard = rng.integers(2, size=TASKS), rng.random(TASKS) < HARD
    is_declined = rng.random(TASKS) < (DECLINED / HARD * is_hard if only_hard else DECLINED)
    reference = pl.Series(truth).set(pl.Series(is_declined), None)
    job, quote = cc.Job(range(TASKS), classes=[0, 1], sources=SOURCES, target_error=TARGET, seed=seed), None
    while (order := job.ask()) is not None:
        task, status = order["task"].to_numpy(), job.status()
        if quote is None and order["task"].n_unique() > TASKS / 10:  # The first order beyond the pilot.
            quote = status.quote
        guess = pl.Series(truth[task] ^ (rng.random(len(task)) > np.where(is_hard[task], 0.6, 0.95)))
        label = pl.when(source="crowd").then(guess).otherwise(reference.gather(task))
        turn = pl.int_range(pl.len()).over("task", "source") + OVERLAP * status.rounds
        job.tell(order.with_columns(label=label, worker=turn))
    result = job.result()
    return {
        "spent": result.spent,
        "quoted": quote.cost if quote else result.spent,
        "quote held": quote is None or quote.low <= result.spent <= quote.high,
        "certified": result.certified,
        "target kept": result.tasks["label"].ne_missing(reference).sum() <= TARGET * TASKS,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    for name, only_hard in (("at random", False), ("among the hard tasks", True)):
        means = pl.DataFrame([play(seed, only_hard=only_hard) for seed in seeds]).mean().row(0, named=True)
        print(f"Declines {name}:", ", ".join(f"{key} {value:,.2f}" for key, value in means.items()))


if __name__ == "__main__":
    main()
