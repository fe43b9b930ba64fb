"""Checks that every function makes before it fits a crowd to a pilot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from crowdcost.api.questions import for_each_question
from crowdcost.api.targets import targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels, Votes
from crowdcost.formats.faults import listed
from crowdcost.models.aggregation.methods import Method
from crowdcost.planning.forecasting.scenario import Scenario
from crowdcost.planning.pilots import with_class_shares
from crowdcost.specification.targets import Targets

MOST_CLASSES = 1_000
_MOST_CLASSES_IN_FULL = 100  # Every simulated task keeps a probability for each.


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


def pilot_questions(
    labels: Labels, targets: Mapping[str, Targets], classes: int | None, method: Method | None
) -> tuple[dict[str, Votes], dict[str, Targets]]:
    """Each question's `pilot_votes`, and its targets for the classes that those have."""
    questions = labels._by_question
    if classes is not None and labels.questions:
        raise InputError("--classes takes one question at a time. Name each question's classes when they are read.")
    votes = for_each_question(questions, lambda name: pilot_votes(questions[name], classes))
    return votes, for_each_question(
        questions, lambda name: _for_classes(targets[name], questions[name], votes[name], method)
    )


def _for_classes(targets: Targets, labels: Labels, votes: Votes, method: Method | None) -> Targets:
    if targets.is_plain:
        return targets.for_classes(class_names(labels, votes.classes))
    targets = targets_for(targets, labels._ids, method)
    if votes.classes > labels._votes.classes:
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


def require_gold_for_all(votes: Mapping[str, Votes], purpose: str) -> None:
    """Where only complete gold counts, a question with none would void that of the others."""
    bare = [name for name, own in votes.items() if (own.gold == UNKNOWN).all()]
    if 0 < len(bare) < len(votes):
        raise InputError(f"{purpose} needs gold for every question. Add it for {listed(bare)}, or leave those out.")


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


def crowd_settings(scenario: Scenario) -> dict[str, Any]:
    """The options that describe the crowd, as the fit settled them."""
    pool = scenario.pool
    return {
        "labels_per_worker": None if pool.size else pool.labels_per_worker,
        "pool_size": pool.size or "open",
        "classes": scenario.pilot.classes,
    }
