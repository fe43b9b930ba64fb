"""The papers' figures by name, and the experiment that draws each."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from crowdcost.core.progress import Progress
from crowdcost.formats.features.matrices import require_train_extra
from crowdcost.papers import curves, splitting, trees
from crowdcost.papers.data import load_crowd, load_examples
from crowdcost.papers.figure import Reproduced

FIGURES = ("wang-1", "wang-2", "wang-3", "wang-4", "fang-2", "fang-3", "fang-4")
_CURVES = {
    "wang-1": curves.error_by_overlap,
    "wang-2": curves.budget_by_label_error,
    "wang-3": curves.overlap_by_target,
    "fang-2": curves.bound_by_calibration,
}
_CROWDS = {"fang-3": "dog", "fang-4": "temp"}


def experiment_for(name: str, source: Path | None, repeats: int, seed: int) -> Callable[[Progress], Reproduced]:
    """Its data is loaded now, from the folder `source` or by a download. It runs when it is called."""
    if name in _CURVES:
        return lambda _progress: _CURVES[name]()
    if name in _CROWDS:
        run = partial(splitting.error_by_cap, _CROWDS[name], load_crowd(_CROWDS[name], source))
    else:
        require_train_extra("The figure wang-4")
        run = partial(
            trees.accuracy_by_overlap, {data: load_examples(data, source) for data in ("mushrooms", "splice")}
        )
    return lambda progress: run(repeats=repeats, seed=seed, progress=progress)
