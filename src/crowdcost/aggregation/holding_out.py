"""What a method would say of a task whose class is known, had it not been told."""

from dataclasses import replace

import numpy as np

from crowdcost.aggregation.decisions import Decisions, decide
from crowdcost.aggregation.em import Model
from crowdcost.labels import UNKNOWN, Flags, Floats, Votes

_FOLDS = 5


def decide_held_out(model: Model, total: Floats, known: Votes, seed: int) -> Decisions:
    """Decide the `known` tasks a fifth at a time. `total` is the model's statistics over all tasks, these included.

    As statistics add up, a fold is taken out by subtraction, with no further pass over the other tasks. It is then put
    back without its answers, so that it sways its workers' records just as an ordinary task does.
    """
    label, confidence, tied = np.empty(known.tasks, np.int32), np.empty(known.tasks), np.empty(known.tasks, np.bool_)
    for fold in range(min(_FOLDS, known.tasks)):
        inside: Flags = np.arange(known.tasks) % _FOLDS == fold
        told = known.keep_tasks(inside)
        untold = without_answers(told)
        rest = np.subtract(total, statistics := model.statistics(told), out=statistics)
        rest += model.updated(rest).statistics(untold)
        decisions = decide(model.updated(rest), untold, seed)
        label[inside], confidence[inside], tied[inside] = decisions.label, decisions.confidence, decisions.tied
    return Decisions(label, confidence, tied)


def without_answers(votes: Votes) -> Votes:
    nothing = np.full(votes.tasks, UNKNOWN, np.int32)
    return replace(votes, gold=nothing, expert=nothing)
