"""Compare forecasts of a model's accuracy on LabelMe with a replay of its real labels.

    python benchmarks/train_labelme.py DATA    # DATA holds crowds/labelme/ and features/labelme_*

The replay buys real labels only, and tests on LabelMe's separate test images, which no plan sees.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdcost as cc

BUDGET, OVERLAPS, REPLAYS = 600, (1, 2, 3), 30
EXPERT_PRICE = 4


def replay(folder: Path, labels: pl.DataFrame, truth: pl.DataFrame, overlap: int) -> tuple[np.ndarray, np.ndarray]:
    """Each replay's accuracy on the test images, and on the crowd's images left unbought. Overlap 0 buys truth."""
    features, test = (np.load(folder / "features" / f"labelme_{part}.npy") for part in ("train", "test"))
    test_truth = np.loadtxt(folder / "features" / "labelme_test_labels.txt", dtype=int)
    model, scores = make_pipeline(StandardScaler(), LogisticRegression(max_iter=200)), []
    for seed in range(REPLAYS):
        if overlap:
            deep = labels.filter(pl.len().over("task") >= overlap).sample(fraction=1, shuffle=True, seed=seed)
            tasks = deep["task"].unique().sort().sample(BUDGET // overlap, seed=seed)
            bought = (
                deep.join(tasks.to_frame(), on="task", how="semi", maintain_order="left").group_by("task").head(overlap)
            )
            final = cc.aggregate(cc.read(bought), seed=seed).tasks
        else:
            final = truth.sample(BUDGET // EXPERT_PRICE, seed=seed)
        model.fit(features[final["task"]], final["label"])
        rest = truth.join(final, on="task", how="anti")
        scores.append((model.score(test, test_truth), model.score(features[rest["task"]], rest["label"])))
    on_test, on_rest = np.array(scores).T
    return on_test, on_rest


def main(folder: Path) -> None:
    labels, truth = (pl.read_csv(folder / "crowds" / "labelme" / f"{name}.csv") for name in ("labels", "truth"))
    features = np.load(folder / "features" / "labelme_train.npy")
    shuffled, few = labels.sample(fraction=1, shuffle=True, seed=0), truth.sample(200, seed=0)
    pilots = {
        "all labels, all gold": cc.read(labels, gold=truth),
        "all labels, 100 gold": cc.read(labels, gold=truth.sample(100, seed=0)),
        "all labels, no gold": cc.read(labels),
        "1 label per task, all gold": cc.read(shuffled.unique("task", keep="first"), gold=truth),
        "200 tasks, all gold": cc.read(labels.join(few, on="task", how="semi"), gold=few),
    }
    replays = [replay(folder, labels, truth, overlap) for overlap in (*OVERLAPS, 0)]
    print(f"Overlaps {OVERLAPS}, then experts")
    for place, name in enumerate(("test images", "unbought images")):
        print(f"Replay, {name}:", *(f"{100 * scores[place].mean():.1f}" for scores in replays), sep="  ")
    options: dict[str, Any] = {"budget": BUDGET, "price": 1, "expert_price": EXPERT_PRICE, "overlaps": OVERLAPS}
    for name, pilot in pilots.items():
        table = cc.plan_training(pilot, features=features, ids=np.arange(len(features)), **options).table
        rows = table.select("accuracy", "low", "high").drop_nulls().to_numpy()
        cells = ["{:.1f} ({:.1f}-{:.1f})".format(*100 * row) for row in rows]
        covered = np.mean(
            [(low <= scores) & (scores <= high) for (_, low, high), (scores, _) in zip(rows, replays, strict=False)]
        )
        print(f"{name}:", *cells, f"covers {covered:.0%} of the replays on test images", sep="  ", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
