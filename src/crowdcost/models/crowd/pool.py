"""Who does a job: how many workers there are, how much each does, and who meets on a task."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from scipy.special import bdtrc

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import Codes, Floats, Votes

_NEARLY_ALL, _LARGE_PART = 0.8, 1 / 3
_GOLDEN_STEP = (5**0.5 - 1) / 2
_TASKS_PER_SHUFFLE = 16


@dataclass(frozen=True, eq=False)
class Pool:
    """The workers of a job, each modelled on a worker of a `Crowd`.

    An open pool (`size` None) hires as many as it needs, and each gives `volume` labels. In a closed pool the same
    `size` workers share the whole job.
    """

    share: Floats  # [worker]: the part of the job done by workers like this one.
    volume: Floats  # [worker]
    size: int | None = None

    @property
    def labels_per_worker(self) -> float:
        """The mean over the people of an open pool."""
        return float(1 / (self.share / self.volume).sum())

    def admitting(self, passes: Floats) -> tuple["Pool", float]:
        """The workers who pass, by the chances `passes[worker]`, and their share of the people."""
        people, share = self.share if self.size else self.share / self.volume, self.share * passes
        passing = float(people @ passes / people.sum())
        return replace(self, share=share / share.sum()), passing


def pass_chances(accuracy: Floats, questions: int, mark: int) -> Floats:
    """The chance of `mark` right answers or more."""
    chances: Floats = np.maximum(bdtrc(mark - 1, questions, np.clip(accuracy, 0, 1)), 1e-9)
    return chances


def looks_closed(votes: Votes) -> bool:
    """Did nearly every worker see a large part of the tasks, as a panel does and passers-by do not?"""
    seen = np.bincount(votes.worker)
    return bool(np.mean(seen[seen > 0] >= _LARGE_PART * np.count_nonzero(votes.overlap)) >= _NEARLY_ALL)


def seat_crew(share: Floats, size: int, tasks: int, overlap: int, rng: Generator) -> tuple[Codes, Codes]:
    """[task, turn]: the model and the name of each label's worker, when `size` workers share the tasks evenly."""
    models = np.searchsorted(share.cumsum() / share.sum(), (np.arange(size) + rng.random()) / size).astype(np.int32)
    names = distinct_seats(size, tasks, overlap, rng)
    return models[names], names


def seat_newcomers(share: Floats, volume: Floats, tasks: int, overlap: int, rng: Generator) -> tuple[Codes, Codes]:
    """[task, turn]: the model and the name of each label's worker, when each leaves after about `volume` labels."""
    wanted = share * tasks * overlap / volume
    # A model with less than one worker's load is hired in full or not at all, so that workers keep their volume.
    order = rng.permutation(len(share))
    hired = np.empty(len(share), np.int32)
    hired[order] = np.diff(np.floor(np.r_[0, wanted[order].cumsum()] + rng.random()))
    if not hired.any():
        hired[np.argmax(wanted)] = 1
    models = spread(np.where(wanted >= 1, wanted, hired) * volume, tasks, overlap, rng)
    return models, _name(models, np.maximum(hired, 1), rng)


def spread(weights: Floats, tasks: int, overlap: int, rng: Generator) -> Codes:
    """Draw models by weight, yet seldom one twice on a task: a busy worker cannot label it twice.

    Steps of the golden ratio around the shuffled weights spread any first few turns evenly.
    """
    return _step_around(weights / weights.sum(), rng.random(tasks), overlap, rng)


@kernel
def _step_around(weights: Floats, offsets: Floats, overlap: int, rng: Generator) -> Codes:
    models, points = np.zeros(len(offsets) * overlap, np.int32), np.empty(len(offsets) * overlap)
    order, limits = np.arange(len(weights)), np.empty(len(weights))
    tasks = max(_TASKS_PER_SHUFFLE, len(order) // _TASKS_PER_SHUFFLE)
    for first in range(0, len(offsets), tasks):
        total = 0.0
        for place in range(len(order)):
            other = place + int(rng.random() * (len(order) - place))
            order[place], order[other] = order[other], order[place]
            total += weights[order[place]]
            limits[place] = total
        found = models[first * overlap : (first + tasks) * overlap]
        for task in range(min(tasks, len(offsets) - first)):
            for turn in range(overlap):
                point = offsets[first + task] + turn * _GOLDEN_STEP
                points[task * overlap + turn] = (point - np.floor(point)) * total
        # Binary searches in lockstep and without branches, so that none waits for another.
        size = len(order)
        while size > 1:
            half = size // 2
            for seat in range(len(found)):
                found[seat] += half * (limits[np.uint32(found[seat] + half - 1)] <= points[seat])
            size -= half
        for seat in range(len(found)):
            found[seat] = order[found[seat]]
    return models.reshape(len(offsets), overlap)


@kernel
def _name(models: Codes, hired: Codes, rng: Generator) -> Codes:
    """Give each label to one of the `hired[model]` workers; a task that needs more gets extra ones."""
    tasks, overlap = models.shape
    names = np.empty((tasks, overlap), np.int32)
    first, taken = np.zeros(len(hired), np.int32), np.zeros(len(hired), np.int32)
    for task in range(tasks):
        for turn in range(overlap):
            model = models[task, turn]
            if taken[model] == 0:
                first[model] = int(rng.random() * hired[model])
            copy = (first[model] + taken[model]) % hired[model] if taken[model] < hired[model] else taken[model]
            names[task, turn] = copy
            taken[model] += 1
        for turn in range(overlap):
            taken[models[task, turn]] = 0
    copies = np.zeros(len(hired) + 1, np.int32)
    for task in range(tasks):
        for turn in range(overlap):
            copies[models[task, turn] + 1] = max(copies[models[task, turn] + 1], names[task, turn] + 1)
    for model in range(len(hired)):
        copies[model + 1] += copies[model]
    for task in range(tasks):
        for turn in range(overlap):
            names[task, turn] += copies[models[task, turn]]
    return names


@kernel
def distinct_seats(size: int, tasks: int, overlap: int, rng: Generator) -> Codes:
    """Shuffle the first turns of each task. Asking for more turns leaves the earlier ones as they were."""
    names, order = np.empty((tasks, overlap), np.int32), np.arange(size)
    for turn in range(overlap):
        for task in range(tasks):
            names[task, turn] = turn + int(rng.random() * (size - turn))
    for task in range(tasks):
        for turn in range(overlap):
            other = names[task, turn]
            order[turn], order[other] = order[other], order[turn]
        for turn in range(overlap - 1, -1, -1):
            other, names[task, turn] = names[task, turn], order[turn]
            order[turn], order[other] = order[other], order[turn]
    return names
