"""Weigh recall, precision and error against each other, by what a fitted model believes of a job."""

from dataclasses import replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.decisions import tasks_per_block
from crowdcost.models.aggregation.em import Decider, blocks
from crowdcost.specification.stakes import Goals, Stakes

_MOST_CELLS = 1_000_000
_FINEST = 1 / 32


def tasks_to_balance(classes: int) -> int:
    """A larger job is balanced on a sample of so many."""
    return _MOST_CELLS // classes


def balanced_on(goals: Goals, model: Decider, votes: Votes, expert_share: float = 0.0) -> Stakes:
    """The stakes that bring the worst target nearest its limit, once experts have redone the riskiest share."""
    if not goals.aims.by_class:
        return goals.stakes()
    usable = np.flatnonzero((votes.overlap > 0) | (votes.pinned != UNKNOWN))
    sample = votes.take_tasks(
        np.sort(Stream.BALANCED_TASKS.rng(0).permutation(usable)[: tasks_to_balance(votes.classes)])
    )
    belief, pinned = _belief(model, sample), sample.pinned
    sent = round(expert_share * sample.tasks)

    def strain(stakes: Stakes) -> Floats:
        label, risk = stakes.pick(belief)
        label, risk = np.where(pinned == UNKNOWN, label, pinned), risk * (pinned == UNKNOWN)
        to_experts = np.argsort(-risk, kind="stable")[:sent]
        label[to_experts] = UNKNOWN
        loss, counted = goals.expected_rates(belief, label)
        counted += [belief[to_experts].sum(axis=0) @ target.counted.diagonal() for target in goals.targets]
        return goals.strain(loss / np.maximum(counted, 1e-12))

    return replace(goals, shares=belief.mean(axis=0)).balanced(strain, _FINEST)


def expected_sums(goals: Goals, model: Decider, votes: Votes, label: Codes) -> Floats:
    """`Goals.expected_rates` for any number of tasks. The sums for parts of a job add up."""
    sums = np.zeros((2, len(goals.targets)))
    for tasks, block in blocks(votes, tasks_per_block(votes.classes)):
        sums += goals.expected_rates(_belief(model, block), label[tasks])
    return sums


def _belief(model: Decider, votes: Votes) -> Floats:
    pinned = votes.pinned[:, None]
    return np.where(pinned == UNKNOWN, model.probabilities(votes), pinned == np.arange(votes.classes))
