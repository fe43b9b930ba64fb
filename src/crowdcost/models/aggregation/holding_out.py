"""What a method would say of a task whose class is known, had it not been told."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Votes
from crowdcost.models.aggregation.decisions import Decisions, decide
from crowdcost.models.aggregation.em import Decider, Model
from crowdcost.specification.loss import ZERO_ONE, Loss

_FOLDS = 5


def folds(tasks: int) -> list[Flags]:
    """The tasks, dealt out in turn."""
    return [np.arange(tasks) % _FOLDS == fold for fold in range(min(_FOLDS, tasks))]


def decide_by_folds(
    known: Votes, seed: int, fit_without: Callable[[Flags], Decider], loss: Loss = ZERO_ONE
) -> Decisions:
    """Decide the `known` tasks a fifth at a time, each by a model that lacks the answers of the flagged ones."""
    found = Decisions.empty(known.tasks, loss)
    for inside in folds(known.tasks):
        untold = without_answers(known.keep_tasks(inside))
        found.overwrite(inside, decide(fit_without(inside), untold, seed, loss=loss))
    return found


def forgetting(model: Model, total: Floats, told: Votes) -> Model:
    """The model without the answers of some tasks. `total` is its statistics over all tasks, these included.

    As statistics add up, the tasks are taken out by subtraction, with no pass over the others. They are then put back
    without their answers, so that they sway their workers' records just as ordinary tasks do.
    """
    rest = model.statistics(told)
    np.subtract(total, rest, out=rest)
    rest += model.updated(rest).statistics(without_answers(told))
    return model.updated(rest)


def without_answers(votes: Votes, tasks: Flags | bool = True) -> Votes:
    unknown = np.int32(UNKNOWN)
    return replace(votes, gold=np.where(tasks, unknown, votes.gold), expert=np.where(tasks, unknown, votes.expert))
