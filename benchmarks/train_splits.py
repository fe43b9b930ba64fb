"""How far the recommended split is from the best one on Mushrooms and Splice, judged on fresh draws.

    python benchmarks/train_splits.py DATA    # DATA holds features/mushrooms.txt and features/splice.txt

The fresh draws share no code with the planner: plain NumPy votes, and 30% of the rows held out, as in Wang & Zhou.
"""

import sys
import time
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import crowdcost as cc

BUDGET, DRAWS, SMALL_SAMPLE = 1800, 50, 400
ACCURACIES = (0.6, 0.65, 0.7, 0.9)
OVERLAPS = (1, 2, 3, 5, 7, 9, 11, 15)
MODELS = {
    "pruned tree": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2, ccp_alpha=0.004, random_state=0),
    "unpruned tree": DecisionTreeClassifier(random_state=0),
    "logistic": LogisticRegression(),
}


def fresh_scores(features: np.ndarray, truth: np.ndarray, model: Any, accuracy: float) -> np.ndarray:
    """[draw, overlap]: the test accuracy of one purchase."""
    rng, scores = np.random.default_rng(2016), np.empty((DRAWS, len(OVERLAPS)))
    for draw in range(DRAWS):
        test, pool = np.split(rng.permutation(len(truth)), [round(0.3 * len(truth))])
        for column, overlap in enumerate(OVERLAPS):
            rows = pool[: BUDGET // overlap]
            flipped = rng.binomial(overlap, accuracy, len(rows)) + rng.uniform(-0.1, 0.1, len(rows)) < overlap / 2
            scores[draw, column] = model.fit(features[rows], truth[rows] ^ flipped).score(features[test], truth[test])
    return scores


def judge(plan: cc.TrainingPlan, scores: np.ndarray) -> dict[str, Any]:
    assert plan.best is not None
    means, chosen = scores.mean(axis=0), OVERLAPS.index(plan.best.overlap)
    accuracy, low, high, beyond = (plan.table[name].to_numpy() for name in ("accuracy", "low", "high", "extrapolated"))
    covered = ((low <= scores) & (scores <= high)).mean(axis=0)
    return {
        "chosen": OVERLAPS[chosen],
        "best": OVERLAPS[means.argmax()],
        "loss": 100 * (means.max() - means[chosen]),
        "best_is_named": float(chosen == means.argmax() or plan.table["tied"][int(means.argmax())]),
        "miss": 100 * np.abs(accuracy - means).mean(),
        "width": 100 * (high - low).mean(),
        "covered": covered[~beyond].mean(),
        "covered_beyond": covered[beyond].mean() if beyond.any() else None,
    }


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")
    rows = []
    for name in ("mushrooms", "splice"):
        matrix, labels = load_svmlight_file(folder / "features" / f"{name}.txt")
        features, truth = matrix.toarray().astype(np.float32), labels == labels.max()
        for seed, ((kind, model), accuracy) in enumerate(product(MODELS.items(), ACCURACIES)):
            scores = fresh_scores(features, truth, model, accuracy)
            few = np.random.default_rng(seed).choice(len(truth), SMALL_SAMPLE, replace=False)
            for sample, kept in (("all rows", slice(None)), (f"{SMALL_SAMPLE} rows", few)):
                start = time.process_time()
                options: dict[str, Any] = {"accuracy": accuracy, "budget": BUDGET, "price": 1, "seed": seed}
                plan = cc.plan_training(features=features[kept], truth=truth[kept], estimator=model, **options)
                case = {"sample": sample, "data": name, "model": kind, "crowd": accuracy}
                rows.append({**case, **judge(plan, scores), "cpu_seconds": time.process_time() - start})
                print(
                    *(f"{cell:.2f}" if isinstance(cell, float) else cell for cell in rows[-1].values()), file=sys.stderr
                )
    table = pl.DataFrame(rows)
    figures = pl.exclude("data", "model", "crowd", "chosen", "best").mean()
    with pl.Config(tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=2):
        print(table.sort("sample", descending=True, maintain_order=True))
        print(table.group_by("sample", maintain_order=True).agg(figures, worst_loss=pl.col("loss").max()))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
