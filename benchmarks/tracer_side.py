"""The rival's half of `tracer.py`. It runs where `tracer-llm` is installed, and prints a row of JSON for each setting.

python -P tracer_side.py VECTORS.npy TRUTH.npy SEED
"""

import json
import sys
import tempfile
from pathlib import Path

import joblib
import numpy as np
from tracer.api import fit, load_router
from tracer.config import FitConfig
from tracer.fit import pipeline

AGREEMENTS = (0.80, 0.85, 0.90, 0.93, 0.95, 0.98)
SAMPLES = (250, 500, 1_000, 2_000, 4_000)
TREES = ("dt", "rf", "et", "gbt", "xgb")  # Its command leaves these out too, unless asked.


def remember_searches() -> None:
    """It repeats the same seeded search for each kind of pipeline and each agreement. Once gives the same result."""
    search, found = pipeline.search_best_surrogate, {}

    def remembered(*data: np.ndarray, **options: object) -> object:
        if (key := joblib.hash(data)) not in found:
            found[key] = search(*data, **options)
        return found[key]

    pipeline.search_best_surrogate = remembered


def routed(vectors: np.ndarray, truth: np.ndarray, known: np.ndarray, new: np.ndarray, agreement: float) -> np.ndarray:
    """The labels of the `new` tasks by a router that was fitted to the `known` ones, with -1 where it defers."""
    config = FitConfig(agreement, frontier_targets=(agreement,), verbose=False, skip_candidates=TREES)
    with tempfile.TemporaryDirectory() as folder:
        traces = Path(folder, "traces.jsonl")
        traces.write_text(
            "".join(json.dumps({"input": str(task), "teacher": str(truth[task])}) + "\n" for task in known)
        )
        if fit(traces, folder, vectors[known], config).manifest.selected_method is None:
            return np.full(len(new), -1)
        labels = load_router(folder).predict_batch(vectors[new])["labels"]
    return np.array([-1 if label is None else int(label) for label in labels])


def outcome(vectors: np.ndarray, truth: np.ndarray, ends: list[int], agreement: float) -> dict[str, float]:
    """The reference labels the tasks up to the first end. Before each further stretch, the router is fitted anew."""
    label = np.full(len(truth), -1)
    for start, end in zip(ends, [*ends[1:], len(truth)], strict=True):
        label[start:end] = routed(vectors, truth, np.flatnonzero(label[:start] < 0), np.arange(start, end), agreement)
    return {"asked": float((label < 0).mean()), "error": float(((label >= 0) & (label != truth)).mean())}


def main() -> None:
    vectors, truth = np.load(sys.argv[1]).astype(np.float32), np.load(sys.argv[2])
    order = np.random.default_rng(int(sys.argv[3])).permutation(len(truth))
    samples = [size for size in SAMPLES if size < len(truth)]
    schedules = {f"one fit, on {size:,}": [size] for size in samples} | {"refitted": samples}
    remember_searches()
    for name, ends in schedules.items():
        for agreement in AGREEMENTS:
            row = outcome(vectors[order], truth[order], ends, agreement)
            print(json.dumps({"schedule": name, "agreement": agreement, **row}), flush=True)


if __name__ == "__main__":
    main()
