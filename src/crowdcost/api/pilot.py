"""Checks that every function makes before it fits a crowd to a pilot."""

from dataclasses import replace

import numpy as np

from crowdcost.api.targets import targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.models.aggregation.methods import Method
from crowdcost.specification.targets import Targets

MOST_CLASSES = 1_000
MOST_OVERLAP = 300
_MOST_CLASSES_IN_FULL = 100  # Every simulated task keeps a probability for each.
_LABELS_AS_GOLD = 10


def pilot_votes(labels: Labels, classes: int | None) -> Votes:
    """The pilot's votes, with room for `classes` classes, if a crowd can be fitted to them."""
    votes = labels._votes
    has_gold = bool(np.any((votes.gold != UNKNOWN) & (votes.overlap > 0)))
    if classes is not None and checks.count("classes", classes, least=2, most=MOST_CLASSES) < votes.classes:
        raise InputError(f"classes is {classes}, but the pilot has {votes.classes:,} classes.")
    if votes.classes > MOST_CLASSES:
        raise InputError(f"A forecast takes at most {MOST_CLASSES:,} classes, and the pilot has {votes.classes:,}.")
    if np.ptp(votes.label) == 0 and classes is None and labels._ids.order is None and not has_gold:
        raise InputError(
            "Every label in the pilot is the same class, so it shows nothing of the crowd's mistakes. "
            "Give gold (--gold), or the number of classes (--classes)."
        )
    if votes.overlap.max() < 2 and not has_gold:
        raise InputError(
            "With one label per task and no gold, the workers' accuracy and the task difficulty are unknown. "
            "Buy 3 to 5 labels for each pilot task, or give gold (--gold)."
        )
    return replace(votes, classes=max(2, votes.classes, int(classes or 0)))


def pilot_targets(targets: Targets, labels: Labels, classes: int | None, method: Method | None) -> Targets:
    """For the pilot's classes, and any that `classes` says it lacks."""
    votes, count = labels._votes, pilot_votes(labels, classes).classes
    if targets.is_plain:
        return targets.for_classes(class_names(labels, count))
    targets = targets_for(targets, labels._ids, method)
    if count > votes.classes:
        raise InputError(
            "Recall, precision, tolerance and costs need the name of every class, and the pilot lacks some. "
            "List them (--classes), in place of their number."
        )
    if votes.classes > _MOST_CLASSES_IN_FULL:
        raise InputError(
            f"A forecast of recall, precision, tolerance or costs takes at most {_MOST_CLASSES_IN_FULL} classes, "
            f"and the pilot has {votes.classes:,}."
        )
    return with_class_shares(targets, votes)


def with_class_shares(targets: Targets, votes: Votes) -> Targets:
    """As the gold shows them, or where there is little, the labels."""
    used = np.bincount(votes.label, minlength=votes.classes) + 1
    seen = np.bincount(votes.gold[votes.gold != UNKNOWN], minlength=votes.classes) + _LABELS_AS_GOLD * used / used.sum()
    return replace(targets, class_shares=seen / seen.sum())


def class_names(labels: Labels, classes: int) -> list[str]:
    """The classes as text, with a stand-in for each that the pilot lacks."""
    names = [str(name) for name in labels._ids.classes]
    return names + [f"(unseen {number})" for number in range(1, classes - len(names) + 1)]


def check_pool(pool_size: int | str | None, labels_per_worker: float | None) -> tuple[int | str | None, float | None]:
    if pool_size is not None and pool_size != "open":
        if isinstance(pool_size, str):
            raise InputError(f"pool_size must be a number of workers or 'open', not {pool_size!r}.")
        pool_size = checks.count("pool_size", pool_size)
        if labels_per_worker is not None:
            raise InputError("Give pool_size or labels_per_worker, not both: in a closed pool, one sets the other.")
    if labels_per_worker is not None and checks.amount("labels_per_worker", labels_per_worker) < 1:
        raise InputError(f"labels_per_worker must be 1 or more, not {labels_per_worker!r}.")
    return pool_size, labels_per_worker
