"""A user's own method: any object with crowd-kit's `fit_predict(frame)`."""

from threading import Lock
from typing import Any, Protocol

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Ids, Votes
from crowdcost.formats.faults import listed
from crowdcost.models.aggregation.decisions import Decisions
from crowdcost.models.aggregation.em import Model
from crowdcost.models.blocks import blocks, tasks_per_block

# Such objects keep their fit on themselves, and a plan calls from several threads.
_ONE_AT_A_TIME = Lock()


class Aggregator(Protocol):
    def fit_predict(self, data: Any, /) -> Any:
        """From a pandas frame of task, worker and label, a pandas series of labels indexed by task."""


def decide_custom(method: Aggregator, majority: Model, votes: Votes, ids: Ids | None) -> Decisions:
    """The method's labels, with the probability that `majority` gives each. No known answer is used or pinned.

    The method sees the user's `ids`, or else the codes.
    """
    label, confidence = _predict(method, votes, ids), np.zeros(votes.tasks)
    for tasks, block in blocks(votes, tasks_per_block(votes.classes)):
        confidence[tasks] = majority.probabilities(block)[np.arange(block.tasks), label[tasks]]
    return Decisions(label, np.where(label == UNKNOWN, 0.0, confidence), np.zeros(votes.tasks, np.bool_))


def _predict(method: Aggregator, votes: Votes, ids: Ids | None) -> Codes:
    name = f"{type(method).__name__}.fit_predict"
    try:
        import pandas as pd
    except ImportError:
        raise InputError(f"{name} takes a pandas frame, and pandas is not installed: pip install pandas.") from None

    ids = ids or Ids(*(pl.Series(np.arange(size)) for size in (votes.tasks, votes.workers, votes.classes)))
    tasks, workers, classes = (pd.Index(names.to_list()) for names in (ids.tasks, ids.workers, ids.classes))
    frame = pd.DataFrame({"task": tasks[votes.task], "worker": workers[votes.worker], "label": classes[votes.label]})
    with _ONE_AT_A_TIME:
        answer = method.fit_predict(frame)
    if not isinstance(answer, pd.Series | dict):
        raise InputError(
            f"{name} must return a pandas series of labels indexed by task, not a {type(answer).__name__}."
        )
    answer = pd.Series(answer).dropna()
    if not answer.index.is_unique:
        raise InputError(
            f"{name} gave more than one label for task {listed(answer.index[answer.index.duplicated()], 1)}."
        )
    task, given = tasks.get_indexer(answer.index), classes.get_indexer(answer)
    if (task < 0).any():
        raise InputError(
            f"{name} must index its labels by task, but gave the index {listed(answer.index[task < 0], 1)}."
        )
    if (given < 0).any():
        raise InputError(f"{name} gave a label that is not one of the classes: {listed(answer[given < 0], 1)}.")
    label = np.full(votes.tasks, UNKNOWN, np.int32)
    label[task] = given
    return label
