"""The rivals' side of rates.py. It runs in a Python that has ppi-python and glide-py.

The methods for one judge get the one that agrees best with the truth on all of the group's tasks, which no user knows.
"""

import json
import sys
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from glide.estimators import MultiPPIMeanEstimator, PTDMeanEstimator
from ppi_py import ppi_mean_ci

LEVEL, BOOTSTRAPS = 0.95, 500


def ends(result: object) -> tuple[float, float]:
    return result.confidence_interval.lower_bound, result.confidence_interval.upper_bound


def methods(truth: np.ndarray, drawn: np.ndarray, said: np.ndarray) -> dict[str, Callable[[], tuple[float, float]]]:
    best, known = said[:, (said == truth[:, None]).sum(axis=0).argmax()], np.where(drawn, truth, np.nan)
    return {
        "ppi-python": lambda: ppi_mean_ci(truth[drawn], best[drawn], best[~drawn], alpha=1 - LEVEL),
        "glide-py, PTD": lambda: ends(PTDMeanEstimator().estimate(known, best, n_bootstrap=BOOTSTRAPS, random_seed=0)),
        "glide-py, all judges": lambda: ends(MultiPPIMeanEstimator().estimate(known, said)),
    }


def main(given: str, found: str) -> None:
    warnings.simplefilter("ignore")
    with Path(given).open() as cases, Path(found).open("w") as file:
        for case in map(json.loads, cases):
            truth, drawn = np.array(case["truth"], float), np.array(case["drawn"], bool)
            for method, interval in methods(truth, drawn, np.array(case["said"], float)).items():
                try:
                    low, high = np.clip(np.ravel(interval()), 0, 1).tolist()
                except (ValueError, np.linalg.LinAlgError):
                    low = high = np.nan
                # A method may refuse a judge that never varies, or give no number. A user would then go without it.
                if np.isnan(low):
                    spread = 1.96 * truth[drawn].std() / np.sqrt(drawn.sum())
                    low, high = np.clip(truth[drawn].mean() + np.array([-spread, spread]), 0, 1).tolist()
                row = {"method": method, "group": case["group"], "label": case["label"], "low": low, "high": high}
                print(json.dumps(row), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
