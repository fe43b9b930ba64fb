"""The one loop that fits every method: an E-step whose statistics add up, and an M-step that sees only their sum."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from crowdcost.kernels import in_threads
from crowdcost.labels import Floats, Votes

# Below this many labels, a thread costs more than it saves.
_LABELS_PER_BLOCK = 50_000
_MOST_BLOCKS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A method's parameters after `passes` passes over the labels. With nothing per task, it labels any batch."""

    passes: int = 0
    converged: bool = False

    @property
    @abstractmethod
    def finished(self) -> bool: ...

    @abstractmethod
    def statistics(self, votes: Votes) -> Floats:
        """The E-step. The results for blocks of tasks add up to the result for all of them."""

    @abstractmethod
    def updated(self, statistics: Floats) -> Self:
        """The M-step."""

    @abstractmethod
    def probabilities(self, votes: Votes) -> Floats:
        """A row per task and a column per class, from the crowd's labels alone."""


AnyModel = TypeVar("AnyModel", bound=Model)


def fit(model: AnyModel, total: Callable[[Model], Floats]) -> AnyModel:
    """Run to the end. `total` sums a model's statistics over all tasks, wherever they are kept."""
    while not model.finished:
        model = model.updated(total(model))
    return model


def total_in_memory(votes: Votes) -> Callable[[Model], Floats]:
    """A `total` for `fit`. The blocks depend on the labels alone, so any number of threads gives the same sums."""
    count = min(_MOST_BLOCKS, len(votes.label) // _LABELS_PER_BLOCK)
    if count < 2:
        return lambda model: model.statistics(votes)
    parts = [block for _, block in blocks(votes, -(-votes.tasks // count))]

    def total(model: Model) -> Floats:
        first, *others = in_threads(model.statistics, parts)
        for other in others:
            np.add(first, other, out=first)
        return first

    return total


def blocks(votes: Votes, size: int) -> Iterator[tuple[slice, Votes]]:
    """Runs of `size` tasks, which share the labels' memory."""
    if votes.tasks <= size:
        yield slice(0, votes.tasks), votes
        return
    for first in range(0, votes.tasks, size):
        tasks = slice(first, min(first + size, votes.tasks))
        starts = votes.starts[first : tasks.stop + 1]
        rows = slice(starts[0], starts[-1])
        worker, label = votes.worker[rows], votes.label[rows]
        known = votes.gold[tasks], votes.expert[tasks]
        yield tasks, Votes(starts - starts[0], worker, label, *known, votes.workers, votes.classes)
