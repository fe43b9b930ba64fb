"""What the experts would answer, given a task's labels so far.

`auto` learns the workers from all labels, and judges each task by their records on other tasks. A conditional logit
then learns from the experts' answers how far to trust that, the plain votes, each source and its confidence.
Experts get their tasks by what the labels show, so their answers are a fair test of what the labels mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.auto.model import Auto
from crowdcost.models.aggregation.decisions import tasks_per_block
from crowdcost.models.aggregation.em import Model, fit, total_in_memory
from crowdcost.models.aggregation.logit import Design, examples_of
from crowdcost.models.aggregation.methods import start
from crowdcost.models.aggregation.scales import Scales
from crowdcost.specification.loss import expected, least_loss

_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Verdicts:
    """From the labels alone, even where the experts have answered."""

    label: Codes  # [task]: `UNKNOWN` for a task with no labels.
    doubt: Floats  # [task]: its expected loss, such as the chance that it is wrong, or infinity.
    confidence: Floats  # [task]: the chance that it is exactly right.
    support: Floats  # [row]: the chance that each label is right.


@dataclass(frozen=True, eq=False)
class Beliefs:
    records: list[Model]  # For each fold of the tasks, `auto` without that fold.
    source: Offsets  # [worker]
    weights: Floats

    def of(self, votes: Votes, task: Offsets) -> Floats:
        """[task, class]. `task` says which of the job's tasks each of `votes` stands for."""
        return np.exp(Design(self.records, self.source, votes, task).log_belief(self.weights))

    def for_order(self, votes: Votes, place: Floats, rng: Generator) -> "Beliefs":
        """Fitted afresh for tasks that ask the sources by their `place`: 0 for always, and infinity for never."""
        examples = examples_of(votes, place[self.source], rng)
        return replace(self, weights=_weights(self.records, self.source, *examples))

    def in_blocks(self, votes: Votes) -> Iterator[tuple[Offsets, Votes, Floats]]:
        """Some tasks, their labels and the beliefs about them, until all are through."""
        size = tasks_per_block(votes.classes)
        for first in range(0, votes.tasks, size):
            task = np.arange(first, min(first + size, votes.tasks))
            yield task, (block := votes.take_tasks(task)), self.of(block, task)

    def verdicts(
        self, votes: Votes, frozen: Codes, loss: Floats, barred: Flags | None = None, choice: Floats | None = None
    ) -> Verdicts:
        """A task keeps its `frozen` label, if it has one. The rest get the `least_loss`, by `choice` if given."""
        label, doubt, support = np.empty(votes.tasks, np.int32), np.empty(votes.tasks), np.empty(len(votes.label))
        confidence, choice = np.empty(votes.tasks), loss if choice is None else choice
        for task, block, belief in self.in_blocks(votes):
            label[task] = np.where(frozen[task] == UNKNOWN, least_loss(belief, choice, barred), frozen[task])
            doubt[task] = expected(loss, belief, label[task])
            confidence[task] = belief[task - task[0], label[task]]
            support[votes.starts[task[0]] : votes.starts[task[-1] + 1]] = belief[block.task, block.label]
        label[votes.overlap == 0], doubt[votes.overlap == 0] = UNKNOWN, np.inf
        return Verdicts(label, doubt, confidence * (votes.overlap > 0), support)


def confidence_ranks(confidence: Floats, source: Offsets) -> Floats:
    """Each label's rank among its source's, from -1 to 1, or 0 if it has no confidence. So any scale will do."""
    return Scales.of(confidence, source).ranks(confidence, source)


def fit_beliefs(votes: Votes, source: Offsets, rng: Generator) -> Beliefs:
    """`source` is each worker's, and the confidence in `votes` is from `confidence_ranks`."""
    model = start("auto", votes)
    model = fit(replace(model, is_adaptive=True) if isinstance(model, Auto) else model, total_in_memory(votes))
    parts = [model.statistics(votes.take_tasks(np.arange(fold, votes.tasks, _FOLDS))) for fold in range(_FOLDS)]
    total = np.sum(parts, axis=0)
    records = [model.updated(np.maximum(total - part, 0)) for part in parts]
    return Beliefs(records, source, _weights(records, source, *examples_of(votes, None, rng)))


def _weights(records: list[Model], source: Offsets, examples: Votes, task: Offsets, weight: Floats) -> Floats:
    return Design(records, source, examples, task).fitted(examples.expert, weight)
