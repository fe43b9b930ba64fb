"""What fitting on a sample saves and loses. It needs no Spark, as a pass gives the same sums there as here.

python benchmarks/sampled_fits.py DIR

DIR has a folder per data set, with labels.csv (task, worker, label).
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

import crowdcost as cc
from crowdcost.core.labels import Votes
from crowdcost.models.aggregation import methods
from crowdcost.models.aggregation.correction import Whole
from crowdcost.models.aggregation.decisions import keys_of, lottery
from crowdcost.models.aggregation.em import Model, fit, total_in_memory
from crowdcost.spark._aggregate import MOST_GOLD_LABELS

# Starting from a sample must not use up the passes, nor put off what `auto` learns only from its third.
_PASSES_CREDITED = 2


def labels_by(model: Model, votes: Votes) -> np.ndarray:
    return methods.apply(model, None, votes, 0, None).decisions.label


def warm_start(crowds: list[Votes], method: str) -> str:
    """Start from a fit on a tenth of the tasks."""
    cold, warm, changed = [], [], []
    for votes in crowds:
        usual = methods.fitted(votes, method)
        sampled = methods.fitted(votes.keep_tasks(np.arange(votes.tasks) % 10 == 0), method)
        warmed = fit(replace(sampled, passes=_PASSES_CREDITED, converged=False), total_in_memory(votes))
        cold.append(usual.passes)
        warm.append(warmed.passes - _PASSES_CREDITED)
        changed.append(np.mean(labels_by(usual, votes) != labels_by(warmed, votes)))
    return (
        f"{method}: median {np.median(cold):g} passes (most {max(cold)}); from a sample {np.median(warm):g} "
        f"(most {max(warm)}), which changes up to {max(changed):.1%} of a set's labels"
    )


def sampled_gold() -> str:
    """Twice as much gold as Spark gathers, on a simulated job with as many tasks again."""
    tasks = 4 * MOST_GOLD_LABELS // 5
    crowd = cc.simulate(tasks=tasks, overlap=5, classes=5, workers=500)
    labels = cc.read(crowd.labels, gold=crowd.truth[::2])
    votes, total = labels._votes, total_in_memory(labels._votes)
    outcomes = []
    for gathered in (votes, votes.keep_tasks(lottery(keys_of(labels._ids.tasks), 0.5))):
        model = fit(methods.start("auto", gathered), total)
        finished = methods.finished(model, total, gathered, "auto", 0, lambda: Whole(5, None), refit=False)
        outcomes.append(methods.apply(*finished, votes, 0, None))
    whole, sampled = (outcome.decisions for outcome in outcomes)
    return (
        f"half of the gold: {np.count_nonzero(whole.label != sampled.label):,} of {tasks:,} labels change, "
        f"and confidence by at most {np.abs(whole.confidence - sampled.confidence).max():.4f}"
    )


def main() -> None:
    crowds = [cc.read(path)._votes for path in sorted(Path(sys.argv[1]).glob("*/labels.csv"))]
    print(f"{len(crowds)} data sets")
    for method in ("auto", "weighted", "one-coin", "dawid-skene"):
        print(warm_start(crowds, method), flush=True)
    print(sampled_gold())


if __name__ == "__main__":
    main()
