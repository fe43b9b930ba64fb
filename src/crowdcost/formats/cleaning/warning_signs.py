"""Signs that an input, though it can be read, is not what the user meant."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.labels import Ids, Votes
from crowdcost.formats.faults import FREE_TEXT, listed
from crowdcost.formats.rows import LabelRows

# More ids than this were not typed by anyone, and checking them would slow a large input.
_MOST_IDS_CHECKED = 50_000
_MOST_LABELS_CHECKED = 200_000
_ENOUGH_SHARED = 5
# What a spreadsheet or a data frame leaves in place of an id that it lost, or rounded.
_DAMAGED_ID = r"^(?:nan|NaN|n/a|N/A|null|NULL|None|<NA>|#N/A|#[A-Z/0]+[!?]|\d[.,]\d+E\+\d\d)$"
_NO_TASK = r"(?i)^(?:(?:grand |sub)?totals?|sum|average|mean|count|:?[-=]{3,}:?|```\w*):?$"


def warning_signs(given: NDArray[np.int64] | None, ids: Ids) -> Iterator[str]:
    """`given` counts the labels of each class, unless those are lists of tags."""
    if given is not None and ids.order is None:
        yield from _about_classes(given, ids.classes)
    elif given is not None and len(unused := ids.classes.filter(given == 0)):
        yield f"No worker gave {listed(unused)}."
    for role, own in (("task", ids.tasks), ("worker", ids.workers)):
        yield from about_ids(role, own)


def about_workers(votes: Votes, ids: Ids, parts: Sequence[LabelRows]) -> Iterator[str]:
    """Workers who never meet, never differ or never agree were probably misread."""
    if votes.workers < 2:
        return
    overlap = votes.overlap
    if overlap.max() == 1:
        yield from (part.if_unshared for part in parts if part.if_unshared)
    elif len(votes.label) <= _MOST_LABELS_CHECKED:
        task = np.repeat(np.arange(len(overlap)), overlap)
        if (votes.label != votes.label[votes.starts[task]]).any():
            yield from _own_vocabulary(votes, task, ids)
        elif np.count_nonzero(overlap > 1) >= _ENOUGH_SHARED:
            yield from (part.if_unanimous for part in parts if part.if_unanimous)


def _own_vocabulary(votes: Votes, task: NDArray[np.intp], ids: Ids) -> Iterator[str]:
    """The classes of the first worker, of all who share one with them, and so on, should be all that are in use."""
    inside = votes.worker == votes.worker[0]
    while (
        grown := np.isin(votes.worker, votes.worker[np.isin(votes.label, votes.label[inside])])
    ).sum() > inside.sum():
        inside = grown
    do_meet = len(np.intersect1d(task[inside], task[~inside])) >= _ENOUGH_SHARED
    if do_meet and all(len(np.unique(votes.label[side])) > 1 for side in (inside, ~inside)):
        one, other = (
            f"{listed(ids.classes.gather(np.unique(votes.label[side])), 3)} "
            f"(from {listed(ids.workers.gather(np.unique(votes.worker[side])), 2)})"
            for side in (inside, ~inside)
        )
        yield (
            f"Some workers have no class in common with the others, and will be rated as always wrong: {one} against "
            f"{other}. If these are the same classes, name them with --classes, or spell them alike."
        )


def _about_classes(given: NDArray[np.int64], classes: pl.Series) -> Iterator[str]:
    if not given.all():
        yield f"No worker gave {listed(classes.filter(given == 0))}, which the known answers have."
    once = classes.filter(given == 1)
    if len(given) >= 50 and len(once) > given.sum() / 2:
        yield f"Most labels occur only once. {FREE_TEXT}"
    elif len(once) and given.sum() >= 20 * len(given):
        yield f"Given only once, and kept as a class: {listed(once, 5)}. --classes or --missing leaves out a slip."


def about_ids(role: str, ids: pl.Series) -> Iterator[str]:
    if ids.dtype != pl.String or len(ids) > _MOST_IDS_CHECKED:
        return
    if (damaged := ids.str.contains(_DAMAGED_ID)).any():
        yield f"Took {listed(ids.filter(damaged), 3)} for a {role} id. If the real ids were lost, several are now one."
    if role == "task" and (totals := ids.str.contains(_NO_TASK)).any():
        yield f"Took {listed(ids.filter(totals), 3)} for a task. If it is a row of totals or a rule, delete it."
    alike = ids.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".0").str.strip_suffix(".")
    if alike.n_unique() < len(alike):
        twins = ids.filter(alike == alike.filter(alike.is_duplicated())[0])
        yield f"Ids are compared exactly, so these are different {role}s: {listed(twins)}."
