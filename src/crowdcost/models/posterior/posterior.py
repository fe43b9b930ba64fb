"""The chance that the experts would give a task each class: one logit over the features of every signal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets, Votes
from crowdcost.models.blocks import tasks_per_block
from crowdcost.models.posterior.examples import Examples, examples_of
from crowdcost.models.posterior.logit import Feature, Weights, fit_weights, log_probabilities
from crowdcost.models.posterior.signals import SIGNALS, ContentSignal, FittedMethod, Observations, Signal
from crowdcost.specification.pair_table import PairTable


@dataclass(frozen=True, eq=False)
class Predictions:
    """From the signals alone, even where the experts have answered."""

    label: Codes  # [task]: `UNKNOWN` for a task with no evidence.
    expected_loss: Floats  # [task]: such as the chance that the label is wrong. Infinity with no evidence.
    confidence: Floats  # [task]: the chance that it is exactly right.
    support: Floats  # [row]: the chance that each vote is right.


@dataclass(frozen=True, eq=False)
class Posterior:
    """It holds nothing of single labels, so it serves any labels from these workers.

    `methods` and `source` are as in `Observations`. In all `votes`, the confidence is a rank from `Scales`.
    """

    methods: Sequence[FittedMethod]
    source: Offsets
    signals: tuple[Signal, ...]
    weights: Weights = field(default_factory=dict)

    @classmethod
    def prior(cls, votes: Votes, methods: Sequence[FittedMethod], source: Offsets) -> Self:
        """Before any answer has shown how far to trust each signal."""
        return cls(methods, source, tuple(signal.learnt(votes) for signal in SIGNALS))

    def fitted(self, examples: Examples) -> Self:
        """With weights from these examples alone."""
        features = self._features(examples.votes, examples.task)
        return replace(self, weights=fit_weights(features, examples.answer, examples.count))

    def fitted_to_experts(self, votes: Votes, rng: Generator, place: Floats | None = None) -> Self:
        """`place` says when tasks will ask each source, as in `examples_of`."""
        by_worker = None if place is None else place[self.source]
        return self.fitted(examples_of(votes, self.has_evidence(votes), rng, by_worker, also_bare=self.reads_content))

    @property
    def reads_content(self) -> bool:
        return any(isinstance(signal, ContentSignal) for signal in self.signals)

    def has_evidence(self, votes: Votes) -> Flags:
        """[task]"""
        has_evidence: Flags = np.any([signal.speaks_of(votes) for signal in self.signals], axis=0)
        return has_evidence

    def probabilities(self, votes: Votes, task: Offsets | None = None) -> Floats:
        """[task, class]. `task` says which of the tasks that it learnt from each stands for, unless they are new."""
        return np.exp(log_probabilities(self._features(votes, task), self.weights))

    def in_blocks(self, votes: Votes) -> Iterator[tuple[Offsets, Votes, Floats]]:
        """Some of the tasks that it learnt from, their labels and their probabilities, until all are through."""
        size = tasks_per_block(votes.classes)
        for first in range(0, votes.tasks, size):
            task = np.arange(first, min(first + size, votes.tasks))
            block = votes.take_tasks(task)
            yield task, block, self.probabilities(block, task)

    def predictions(
        self, votes: Votes, frozen: Codes, loss: Floats, barred: Flags | None, choice: Floats
    ) -> Predictions:
        """A task keeps its `frozen` label, if it has one. The rest get the label of least expected `choice`."""
        label, support = np.empty(votes.tasks, np.int32), np.empty(len(votes.label))
        expected_loss, confidence = np.empty(votes.tasks), np.empty(votes.tasks)
        picks, losses = PairTable.of(choice), PairTable.of(loss)
        for task, block, belief in self.in_blocks(votes):
            label[task] = np.where(frozen[task] == UNKNOWN, picks.least(belief, barred), frozen[task])
            expected_loss[task] = losses.mean(belief, label[task])
            confidence[task] = belief[task - task[0], label[task]]
            support[votes.starts[task[0]] : votes.starts[task[-1] + 1]] = belief[block.task, block.label]
        is_bare = ~self.has_evidence(votes)
        label[is_bare], expected_loss[is_bare], confidence[is_bare] = UNKNOWN, np.inf, 0
        return Predictions(label, expected_loss, confidence, support)

    def _features(self, votes: Votes, task: Offsets | None) -> dict[str, Feature]:
        seen = Observations(votes, task, self.source, self.methods)
        return {name: feature for signal in self.signals for name, feature in signal.features(seen).items()}
