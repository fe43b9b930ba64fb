"""The one loop that fits every method: an E-step whose statistics add up, and an M-step that sees only their sum."""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar, Protocol, Self, TypeAlias, TypeVar

import numpy as np

from crowdcost.core.kernels import in_threads
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.core.progress import Progress
from crowdcost.models.blocks import blocks

# Below this many labels, a thread costs more than it saves.
_LABELS_PER_BLOCK = 50_000
_MOST_BLOCKS = 8
_BYTES_PER_LABEL = 16  # Each block has sums of its own, which must not dwarf its labels.
# Before anything is known, a worker is taken to be this far along the way from chance to perfect.
USUAL_SKILL = 0.6

Sum = TypeVar("Sum")


class SumOverTasks(Protocol):
    def __call__(self, compute: Callable[[Votes], Sum], size: int) -> Sum:
        """What `compute` gives for blocks of tasks, added up wherever those are kept. One takes about `size` bytes."""


class Decider(Protocol):
    def probabilities(self, votes: Votes) -> Floats:
        """A row per task and a column per class, from the crowd's labels alone."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A method's parameters after `passes` passes over the labels. With nothing per task, it labels any batch."""

    most_passes: ClassVar[int] = 100

    classes: int
    passes: int = 0
    converged: bool = False
    grades: Floats | None = None  # [class], if they are ordered. A method may use that in its probabilities.

    @classmethod
    @abstractmethod
    def start(cls, accuracy: Floats, classes: int) -> Self:
        """The model before its first pass, from a guess at each worker's accuracy."""

    @classmethod
    def cells(cls, workers: int, classes: int) -> int:
        """About how many numbers the statistics hold."""
        return workers

    def prepared(self, total: SumOverTasks) -> Self:
        """With what it must know of the whole job before its first pass."""
        return self

    @abstractmethod
    def statistics(self, votes: Votes) -> Floats:
        """The E-step. The results for blocks of tasks add up to the result for all of them."""

    @abstractmethod
    def updated(self, statistics: Floats) -> Self:
        """The M-step."""

    @abstractmethod
    def probabilities(self, votes: Votes) -> Floats:
        """A row per task and a column per class, from the crowd's labels alone."""

    def voices(self, votes: Votes) -> Floats:
        """What each label counts for. Empty if all count in full."""
        return np.empty(0)

    def findings(self) -> tuple[str, ...]:
        """What the fit found out about the crowd, in sentences for the user."""
        return ()


Total: TypeAlias = Callable[[Model], Floats]


def fit(model: Model, total: Total, progress: Progress | None = None) -> Model:
    """Run to the end. `total` sums a model's statistics over all tasks, wherever they are kept."""
    while not model.converged and model.passes < model.most_passes:
        model = model.updated(total(model))
        if progress:
            progress(1 - 0.85**model.passes)
    return model


def sum_in_memory(votes: Votes) -> SumOverTasks:
    """The blocks depend on the input alone, so any number of threads gives the same sums."""

    def total(compute: Callable[[Votes], Sum], size: int) -> Sum:
        least = max(_LABELS_PER_BLOCK, size // _BYTES_PER_LABEL)
        count = min(_MOST_BLOCKS, len(votes.label) // least)
        if count < 2:
            return compute(votes)
        parts = in_threads(lambda part: compute(part[1]), blocks(votes, -(-votes.tasks // count)))
        return reduce(operator.iadd, parts)

    return total


def total_in_memory(votes: Votes) -> Total:
    """A `total` for `fit`."""
    total = sum_in_memory(votes)
    return lambda model: total(model.statistics, 8 * model.cells(votes.workers, votes.classes))


def informative(votes: Votes) -> Codes:
    """The known classes that may count in workers' records.

    A lone label with no known class would only confirm itself, so it does not count. Nor then may a lone label that an
    expert checked: the record would hold just the labels that looked wrong, and the worker would look like a liar.
    """
    if votes.expert.max(initial=UNKNOWN) == UNKNOWN:
        return votes.gold
    return np.where(votes.overlap > 1, votes.pinned, votes.gold)


def log_odds(accuracy: Floats, classes: int) -> Floats:
    """What a vote adds to its class if the worker's mistakes fall evenly on the other classes."""
    return np.log((classes - 1) * accuracy / (1 - accuracy))


def usual_accuracy(classes: int) -> float:
    return USUAL_SKILL + (1 - USUAL_SKILL) / classes
