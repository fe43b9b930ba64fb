"""Draw tasks and labels from one version of a crowd."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import Codes, Floats
from crowdcost.models.crowd.categorical import pick_from_rows, quantile
from crowdcost.models.crowd.likelihood import LabelModel, Way, by_way
from crowdcost.models.crowd.model import AMBIGUITY, Crowd


@dataclass(frozen=True, eq=False)
class Tasks:
    """Simulated tasks, with what the crowd cannot see of them."""

    crowd: Crowd
    version: int
    leaning: Codes
    rival: Codes
    level: Codes
    truth: Codes

    def __len__(self) -> int:
        return len(self.truth)


def draw_tasks(crowd: Crowd, version: int, size: int, rng: Generator) -> Tasks:
    leaning = pick_from_rows(crowd.leaning, np.full(size, version, np.int32), rng)
    level = pick_from_rows(crowd.level[version], leaning, rng)
    rival, other = pick_from_rows(crowd.confused, leaning, rng), pick_from_rows(crowd.hidden, leaning, rng)
    if_misled = np.where(rng.random(size) < crowd.rival_is_true[version], rival, other)
    truth = np.where(rng.random(size) < crowd.misled[version, leaning, level], if_misled, leaning)
    return Tasks(crowd, version, leaning, rival, level, truth)


def draw_labels(tasks: Tasks, models: Codes, rng: Generator) -> Codes:
    """[task, turn]: labels from workers who behave like the crowd's workers `models[task, turn]`."""
    crowd, version = tasks.crowd, tasks.version
    model = LabelModel(crowd.ways[version], crowd.favourite[version], crowd.confused, crowd.leaning[version])
    workers, labels = np.ascontiguousarray(models, np.int32), np.empty(models.shape, np.int32)
    _answer(model, workers, tasks.leaning, tasks.rival, AMBIGUITY[tasks.level], labels, rng)
    return labels


@kernel
def _answer(
    model: LabelModel, workers: Codes, leaning: Codes, rival: Codes, ambiguity: Floats, labels: Codes, rng: Generator
) -> None:
    # Turn by turn, so that asking for more turns leaves the earlier ones as they were.
    for turn in range(workers.shape[1]):
        for task in range(workers.shape[0]):
            labels[task, turn] = _label(model, workers[task, turn], leaning[task], rival[task], ambiguity[task], rng)


@helper
def _label(model: LabelModel, worker: int, lean: int, rival: int, ambiguity: float, rng: Generator) -> int:
    """Draw the worker's way, then invert the distribution of labels over the classes that this way can give."""
    way_quantile, label_quantile = rng.random(), rng.random()
    way = quantile(model.ways[worker], way_quantile)
    mass = label_quantile * model.ways[worker, way]
    if way <= Way.READ:
        _, read, _, _, _ = by_way(model, worker, rival, lean, rival, ambiguity)
        return rival if mass < read * (way == Way.READ) else lean
    if way == Way.HABIT:
        return int(model.favourite[worker])
    for label in range(len(model.class_shares)):
        _, _, slip, _, guess = by_way(model, worker, label, lean, rival, ambiguity)
        mass -= slip if way == Way.SLIP else guess
        if mass < 0:
            break
    return label
