"""The labels that a purchase would bring: the real ones as far as they go, and then the crowd model's."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Votes
from crowdcost.models.aggregation.methods import Method, combine
from crowdcost.models.crowd.drawing import Tasks, draw_labels
from crowdcost.models.crowd.pool import spread
from crowdcost.models.crowd.stock import grid_votes
from crowdcost.planning.training.splits import EXPERT


@dataclass(frozen=True, eq=False)
class LabelSupply:
    """[instance, turn]: labels in the order in which they would be bought, and each instance's truth."""

    worker: Codes
    label: Codes
    truth: Codes
    classes: int

    def final_labels(self, overlap: int, instances: np.ndarray, method: Method, seed: int) -> Codes:
        """No gold helps here: the instances still to be bought will have none."""
        if overlap == EXPERT:
            return self.truth.take(instances)
        votes = grid_votes(self.worker[instances, :overlap], self.label[instances, :overlap], self.classes)
        return combine(votes, method, seed=seed).label


def draw_supply(tasks: Tasks, real: Votes, depth: int, rng: Generator) -> LabelSupply:
    """Each task's real labels come first, in random order. The pilot's own workers give the rest."""
    task, turn = real.task, real.turn
    # The shuffle comes first, so that a greater depth leaves the earlier turns as they were.
    rows = np.argsort(task + rng.random(len(task)) / 2)[turn < depth]
    models = spread(tasks.crowd.share, len(tasks), depth, rng)
    worker, label = tasks.crowd.code[models].astype(np.int32), draw_labels(tasks, models, rng)
    places = task[turn < depth], turn[turn < depth]
    worker[places], label[places] = real.worker[rows], real.label[rows]
    return LabelSupply(_with_stand_ins(worker), label, tasks.truth, real.classes)


def _with_stand_ins(worker: Codes) -> Codes:
    """Nobody labels a task twice, so a worker's second turn on it goes to a new worker just like them."""
    order = np.argsort(worker, axis=1, kind="stable")
    ordered, turns = np.take_along_axis(worker, order, axis=1), np.arange(worker.shape[1])
    first = np.maximum.accumulate(np.where(np.diff(ordered, prepend=UNKNOWN) != 0, turns, 0), axis=1)
    named = np.empty_like(worker)
    np.put_along_axis(named, order, ordered + (turns - first) * (worker.max() + 1), axis=1)
    return named
