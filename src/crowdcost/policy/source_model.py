"""What priced sources' labels and confidence mean, learnt from the gold tasks alone.

Labels bought later change nothing in it. So a plan can test on the pilot the very model that will steer the job.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Offsets, Votes
from crowdcost.core.sources import PriceList
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.holding_out import without_answers
from crowdcost.models.aggregation.methods import cross_fitted
from crowdcost.models.blocks import tasks_per_block
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.scales import Scales
from crowdcost.specification.loss import ZERO_ONE, Loss

DEEPEST = 9  # The most labels of one pool that count on a task.
LEAST_GOLD = 30
_FOLDS, _MOST_GOLD = 10, 2_000
_SEED = 0  # Not the user's: a plan and each later round must learn the same model.


class Guesses(NamedTuple):
    """From the labels alone. A task with none has the label `UNKNOWN` and an expected loss of 1."""

    label: Codes
    expected_loss: Floats

    @classmethod
    def of(cls, belief: Floats, loss: Loss) -> "Guesses":
        label, expected_loss = loss.pick(belief)
        is_bare = ~belief.any(axis=1)
        return cls(np.where(is_bare, UNKNOWN, label).astype(np.int32), np.where(is_bare, 1, expected_loss))


class Records(NamedTuple):
    """[source]: the share of the gold tasks that it answered, and of its labels there that are right, or NaN."""

    answered: Floats
    accuracy: Floats


def records_on(gold: Votes, prices: PriceList) -> Records:
    source, sources = prices.source[gold.worker], len(prices.names)
    rows = gold.turn_in(prices.source) == 0, gold.label == gold.gold[gold.task], None
    tasks, right, labels = (np.bincount(source, flags, sources) for flags in rows)
    return Records(tasks / gold.tasks, right / np.where(labels > 0, labels, np.nan))


def gold_sample(votes: Votes) -> Votes:
    """The labelled gold tasks, in a random order, as are each one's labels. No other task changes the result."""
    rng = Stream.TRUSTED_GOLD.rng(_SEED)
    gold = votes.take_tasks(rng.permutation(np.flatnonzero((votes.gold != UNKNOWN) & (votes.overlap > 0)))[:_MOST_GOLD])
    return gold.take_rows(np.argsort(gold.task + rng.random(len(gold.label))), gold.starts)


@dataclass(frozen=True, eq=False)
class Seats:
    """A seat is a source's first label on a task, or its second, and so on.

    A pool's workers count only by their seats, since the job's will not be the pilot's.
    """

    prices: PriceList
    depth: Offsets  # [source]
    scales: Scales | None

    @classmethod
    def of(cls, gold: Votes, prices: PriceList) -> "Seats":
        source, depth = prices.source[gold.worker], np.ones(len(prices.names), np.int64)
        np.maximum.at(depth, source, np.minimum(gold.turn_in(prices.source) + 1, DEEPEST))
        return cls(prices, depth, None if gold.confidence is None else Scales.of(gold.confidence, source))

    @property
    def source(self) -> Offsets:
        """[seat]"""
        return np.repeat(np.arange(len(self.depth)), self.depth)

    @property
    def turn(self) -> Offsets:
        """[seat]"""
        return np.concatenate([np.arange(depth) for depth in self.depth])

    def taken_by(self, votes: Votes) -> Votes:
        """With seats for workers, and ranks for confidence. Those are among the gold's: a job's tasks are no sample."""
        source, turn = self.prices.source[votes.worker], votes.turn_in(self.prices.source)
        ranks = None if votes.confidence is None or not self.scales else self.scales.ranks(votes.confidence, source)
        seat = ((self.depth.cumsum() - self.depth)[source] + turn).astype(np.int32)
        seated = replace(votes, worker=seat, workers=int(self.depth.sum()), confidence=ranks)
        return without_answers(seated.keep_rows(turn < self.depth[source]))


@dataclass(frozen=True, eq=False)
class SourceModel:
    seats: Seats
    posterior: Posterior

    @classmethod
    def learnt(cls, gold: Votes, prices: PriceList) -> "SourceModel":
        """`gold` is from `gold_sample`."""
        seats = Seats.of(gold, prices)
        known = replace(seats.taken_by(gold), gold=gold.gold, expert=gold.gold)
        prior = Posterior.prior(known, cross_fitted(known), seats.source)
        return cls(seats, prior.fitted_to_experts(known, Stream.TRUSTED_PARTS.rng(_SEED)))

    def belief(self, votes: Votes) -> Floats:
        """[task, class], all zero for a task with no label that counts."""
        seated = self.seats.taken_by(votes)
        belief: Floats = self.posterior.probabilities(seated) * self.posterior.has_evidence(seated)[:, None]
        return belief

    def guesses(self, votes: Votes, loss: Loss = ZERO_ONE) -> Guesses:
        label, expected_loss, size = (
            np.empty(votes.tasks, np.int32),
            np.empty(votes.tasks),
            tasks_per_block(votes.classes),
        )
        for first in range(0, votes.tasks, size):
            task = np.arange(first, min(first + size, votes.tasks))
            label[task], expected_loss[task] = Guesses.of(self.belief(votes.take_tasks(task)), loss)
        return Guesses(label, expected_loss)


@dataclass(frozen=True, eq=False)
class Fold:
    """A part of the gold, and what the `rest` teaches."""

    task: Offsets
    rest: Votes
    source_model: SourceModel


def folds_of(gold: Votes, prices: PriceList) -> list[Fold]:
    fold = np.arange(gold.tasks) % _FOLDS
    parts = [(np.flatnonzero(fold == number), gold.keep_tasks(fold != number)) for number in range(_FOLDS)]
    return [Fold(task, rest, SourceModel.learnt(rest, prices)) for task, rest in parts]
