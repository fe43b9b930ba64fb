"""One job for several questions, beside a job for each. The crowd is simulated.

python benchmarks/questions.py --seeds 10
"""

import argparse
import runpy
import time
from pathlib import Path

import numpy as np
import polars as pl

import crowdcost as cc

WORLD = runpy.run_path(str(Path(__file__).parents[1] / "tests/questions.py"))
TASKS, OVERLAP, PRICE, EXPERT_PRICE = 5_000, 7, 0.05, 0.60
SOURCES = [cc.Source("crowd", price=PRICE, max_overlap=OVERLAP), cc.Source("experts", price=EXPERT_PRICE, expert=True)]
TARGETS = {"language": 0.02, "tone": 0.10, "stars": 0.05}


def bought(names: list[str], truth: pl.DataFrame, crowd: pl.DataFrame, seed: int) -> tuple[float, bool]:
    """What a job for these questions cost, and whether its labels met every target."""
    classes, targets = {name: WORLD["QUESTIONS"][name][0] for name in names}, {name: TARGETS[name] for name in names}
    job = cc.Job(truth["task"], classes=classes, sources=SOURCES, target_error=targets, seed=seed)
    while (order := job.ask()) is not None:
        wanted = order.filter(source="crowd").group_by("task", "source").len()
        sold = crowd.join(wanted, on="task", maintain_order="left")
        sold = sold.filter(pl.int_range(pl.len()).over("task") < pl.col("len"))
        crowd = crowd.join(sold, on=["task", "worker"], how="anti", maintain_order="left")
        job.tell(pl.concat([sold, order.filter(source="experts").join(truth, on="task")], how="diagonal"))
    result = job.result()
    return result.spent, all((result.tasks[name] != truth[name]).mean() <= targets[name] for name in names)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds, rows = parser.parse_args().seeds, []
    for seed in range(seeds):
        world, start = WORLD["simulated"](tasks=TASKS, overlap=OVERLAP, seed=seed), time.process_time()
        together, kept = bought(list(TARGETS), *world, seed)
        seconds, apart = time.process_time() - start, [bought([name], *world, seed)[0] for name in TARGETS]
        rows.append((together, sum(apart), max(apart), kept, seconds))
    together, apart, dearest, kept, seconds = np.mean(rows, axis=0)
    print(f"One job: ${together:,.0f} in {seconds:.0f} CPU-s, and it kept every target in {kept:.0%} of {seeds}.")
    print(
        f"A job for each: ${apart:,.0f}, of which the dearest ${dearest:,.0f}. Experts: ${TASKS * EXPERT_PRICE:,.0f}."
    )


if __name__ == "__main__":
    main()
