"""Wang & Zhou's Figure 4: with a fixed number of labels, repeat them or spread them over more training tasks?"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from matplotlib.figure import Figure
from numpy.typing import NDArray

from crowdcost.core.kernels import in_threads
from crowdcost.core.progress import Progress
from crowdcost.papers.figure import Reproduced, mean_and_error
from crowdcost.report.charts import style

# Features by row, and whether each row is of the second class.
Examples: TypeAlias = tuple[NDArray[np.float32], NDArray[np.bool_]]

BUDGET = 1800
OVERLAPS = (1, 5, 9, 15)
ACCURACIES = (0.6, 0.65, 0.7, 0.8, 0.9)
TEST_SHARE = 0.3
_TREES: dict[str, dict[str, Any]] = {
    "unpruned": {},
    "pruned": {"criterion": "entropy", "min_samples_leaf": 2, "ccp_alpha": 0.004},
}


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Training `rows`, and the majority of `overlap` simulated labels for each."""

    accuracy: float
    overlap: int
    rows: NDArray[np.int64]
    labels: NDArray[np.bool_]


def one_split(truth: NDArray[np.bool_], seed: int, repeat: int) -> tuple[NDArray[np.int64], list[TrainingSet]]:
    """The held-out rows, and every way of spending the budget on the others."""
    random = np.random.default_rng([seed, repeat])
    test, pool = np.split(random.permutation(len(truth)), [round(TEST_SHARE * len(truth))])

    def training_sets() -> Iterator[TrainingSet]:
        for accuracy in ACCURACIES:
            for overlap in OVERLAPS:
                rows = random.choice(pool, BUDGET // overlap, replace=False)
                flipped = 2 * random.binomial(overlap, accuracy, len(rows)) < overlap
                yield TrainingSet(accuracy, overlap, rows, truth[rows] ^ flipped)

    return test, list(training_sets())


def accuracy_by_overlap(data: Mapping[str, Examples], *, repeats: int, seed: int, progress: Progress) -> Reproduced:
    trials = []
    for done, (name, repeat) in enumerate((name, repeat) for name in data for repeat in range(repeats)):
        trials += [(name, *trial) for trial in _trials(data[name], seed, repeat)]
        progress((done + 1) / (len(data) * repeats))
    columns = ["data", "tree", "accuracy", "overlap", "tasks", "test_accuracy"]
    table = mean_and_error(pl.DataFrame(trials, schema=columns, orient="row"), "test_accuracy")
    return Reproduced(table, draw(table), best_overlaps(table))


def draw(table: pl.DataFrame) -> Figure:
    cases = table.partition_by("data", "tree", as_dict=True)
    kinds = table["tree"].n_unique()
    picture, panels = style.new_figure(len(cases) // kinds, kinds, size=(8, 6), share_y=True)
    for panel, ((name, tree), case) in zip(panels, cases.items(), strict=True):
        for index, accuracy in enumerate(ACCURACIES):
            line, look = case.filter(accuracy=accuracy), style.series(index, markers=True)
            errors = line["standard_error"].fill_null(0)
            panel.errorbar(OVERLAPS, line["test_accuracy"], errors, **look, label=f"accuracy {accuracy:.0%}")
        panel.set_xticks(OVERLAPS)
        panel.yaxis.set_major_formatter(style.percent_ticks())
        style.caption(panel, title=f"{name.capitalize()}, {tree} tree", x="overlap", y="test accuracy")
    style.legend(picture, panels[0])
    return picture


def best_overlaps(table: pl.DataFrame) -> str:
    best = table.group_by("data", "tree", "accuracy", maintain_order=True).agg(
        pl.col("overlap").get(pl.col("test_accuracy").arg_max())
    )
    cases = [
        f"{', '.join(map(str, case['overlap']))} ({name}, {tree})"
        for (name, tree), case in best.partition_by("data", "tree", as_dict=True).items()
    ]
    return f"The best overlap at accuracy {', '.join(f'{w:.0%}' for w in ACCURACIES)} is {'; '.join(cases)}."


def _trials(examples: Examples, seed: int, repeat: int) -> list[tuple[str, float, int, int, float]]:
    from sklearn.tree import DecisionTreeClassifier

    features, truth = examples
    test, training_sets = one_split(truth, seed, repeat)
    held_out = features[test]

    def trial(case: tuple[str, TrainingSet]) -> tuple[str, float, int, int, float]:
        tree, bought = case
        model = DecisionTreeClassifier(random_state=repeat, **_TREES[tree]).fit(features[bought.rows], bought.labels)
        right = model.predict(held_out) == truth[test]
        return tree, bought.accuracy, bought.overlap, len(bought.rows), float(right.mean())

    return in_threads(trial, [(tree, bought) for tree in _TREES for bought in training_sets])
