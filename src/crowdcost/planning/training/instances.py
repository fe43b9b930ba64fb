"""Join features to a pilot's labels and to known true labels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Labels, Votes, runs
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import code_classes, find_ids
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.features.reading import Features, no_ids, numbered_rows
from crowdcost.formats.options import DEFAULTS

_FEWEST = 30


@dataclass(frozen=True, eq=False)
class Instances:
    """The rows that have a real label or a known class. `votes` has a task per row, and known classes as its gold.

    `pilot` is the whole pilot in the same class codes, and `task` each row's place in it, or `UNKNOWN`.
    `values` and `numbers` are as in `Features`.
    """

    values: Any
    numbers: Any
    votes: Votes
    classes: pl.Series
    pilot: Labels | None
    task: Codes
    notices: tuple[str, ...]


def join(features: Features, pilot: Labels | None) -> Instances:
    if pilot is None and features.truth is None:
        raise InputError("The features come with no labels. Give a pilot, or the true labels (--truth).")
    truth, classes, pilot, notices = _same_classes(features, pilot)
    task = np.full(len(features), UNKNOWN, np.int32)
    nothing = np.empty(0, np.int32)
    votes = Votes(np.zeros(len(task) + 1, np.int64), nothing, nothing, truth, task, 0, len(classes))
    if pilot is not None:
        task = _tasks_of_rows(features, pilot._ids.tasks, notices)
        pilot = _with_gold(pilot, task, truth)
        votes = _by_row(pilot._votes, task, truth)
    usable = (votes.overlap > 0) | (votes.pinned != UNKNOWN)
    if not usable.all():
        notices.append(
            f"The trials leave out {counted(int(np.sum(~usable)), 'row')} of the features, for lack of a label."
        )
    if usable.sum() < _FEWEST:
        raise InputError(f"It takes {_FEWEST} instances with features and a label, and there are {usable.sum()}.")
    if len(classes) < 2:
        raise InputError(f"Every label is {shown(classes[0])}. A model needs two classes or more.")
    features = features if usable.all() else features.take(np.flatnonzero(usable))
    if copies := len(features) - len(np.unique(features.fingerprint)):
        notices.append(
            f"{copies:,} of the instances repeat another's features. If they are copies, give them the same id: "
            "otherwise one may train the model that the other tests."
        )
    notices = [*features.notices, *notices]
    votes = votes.keep_tasks(usable)
    return Instances(features.values, features.numbers, votes, classes, pilot, task[usable], tuple(notices))


def _same_classes(features: Features, pilot: Labels | None) -> tuple[Codes, pl.Series, Labels | None, list[str]]:
    """Each row's true class, the classes, the pilot in their codes, and notices."""
    if pilot is not None and features.truth is None:
        return np.full(len(features), UNKNOWN, np.int32), pilot._ids.classes, pilot, []
    assert features.truth is not None
    known = Coded.of(features.truth)
    if pilot is None:
        (truth,), classes, merges = code_classes([known], [], DEFAULTS)
        if len(classes) > max(_FEWEST, len(truth) // 2):
            raise InputError(f"{len(truth):,} rows have {len(classes):,} different true labels. They must be classes.")
        return truth, classes, None, list(merges)
    old, votes = pilot._ids.classes, pilot._votes
    (new, truth), classes, merges = code_classes([Coded.of(old)], [known], DEFAULTS)
    strangers, unused = np.setdiff1d(truth, [*new, UNKNOWN]), np.setdiff1d(new, truth)
    if len(unused) and 4 * np.isin(truth, strangers).sum() > np.sum(truth != UNKNOWN):
        raise InputError(
            f"The true labels have {listed(classes.gather(strangers), 3)} where the pilot has "
            f"{listed(classes.gather(unused), 3)}. Spell the classes the same way in both."
        )
    notices = list(merges)
    if len(strangers):
        notices.append(f"No worker gave {listed(classes.gather(strangers))}, which the true labels have.")
    new = np.append(new, UNKNOWN).astype(np.int32)
    votes = replace(votes, label=new[votes.label], gold=new[votes.gold], expert=new[votes.expert], classes=len(classes))
    return truth, classes, replace(pilot, _votes=votes, _ids=replace(pilot._ids, classes=classes)), notices


def _tasks_of_rows(features: Features, tasks: pl.Series, notices: list[str]) -> Codes:
    """With true labels of their own, the rows need not be the pilot's tasks: the pilot then only shows the crowd."""
    ids, stands_alone = features.ids, features.truth is not None
    if ids is None and (not stands_alone or len(tasks) == len(features)):
        if numbered := numbered_rows(tasks, len(features)):
            ids = numbered[0]
            notices.append(numbered[1])
        elif not stands_alone:
            raise no_ids("the pilot", tasks)
    task = np.full(len(features), UNKNOWN, np.int32) if ids is None else find_ids(ids, tasks)
    matched = int(np.sum(task != UNKNOWN))
    if not matched and ids is not None and not stands_alone:
        raise InputError(
            f"No row of the features matches a task: the features have ids such as {shown(ids[0])}, "
            f"and the pilot has ids such as {shown(tasks[0])}."
        )
    if matched < len(tasks):
        notices.append(
            f"No features were found for {len(tasks) - matched:,} of the pilot's tasks, which only show the crowd."
        )
    return task


def _with_gold(pilot: Labels, task: Codes, truth: Codes) -> Labels:
    known = (task != UNKNOWN) & (truth != UNKNOWN)
    gold, task, truth = pilot._votes.gold.copy(), task[known], truth[known]
    if len(torn := task[(gold[task] != UNKNOWN) & (gold[task] != truth)]):
        raise InputError(
            f"The gold and the features' true labels differ for {listed(pilot._ids.tasks.gather(torn), 3)}."
        )
    gold[task] = truth
    return replace(pilot, _votes=replace(pilot._votes, gold=gold))


def _by_row(pilot: Votes, task: Codes, truth: Codes) -> Votes:
    return replace(
        pilot.take_rows(*runs(pilot.starts[task], np.where(task == UNKNOWN, 0, pilot.overlap[task]))),
        gold=np.where(task == UNKNOWN, truth, pilot.gold[task]),
        expert=np.where(task == UNKNOWN, np.int32(UNKNOWN), pilot.expert[task]),
    )
