"""Weigh recall, precision and error against each other, by what a fitted model believes of a job."""

from dataclasses import replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.em import Decider
from crowdcost.models.blocks import blocks, tasks_per_block
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets

_MOST_CELLS = 1_000_000


def tasks_to_balance(classes: int) -> int:
    """A larger job is balanced on a sample of so many."""
    return _MOST_CELLS // classes


def balanced_on(targets: Targets, model: Decider, votes: Votes, expert_share: float = 0.0) -> Loss:
    """The loss that brings the worst target nearest its limit, once experts have redone the riskiest share."""
    if not targets.by_class:
        return targets.loss()
    usable = np.flatnonzero((votes.overlap > 0) | (votes.pinned != UNKNOWN))
    sample = votes.take_tasks(
        np.sort(Stream.BALANCED_TASKS.rng(0).permutation(usable)[: tasks_to_balance(votes.classes)])
    )
    belief, pinned = _belief(model, sample), sample.pinned
    sent = round(expert_share * sample.tasks)

    def strain(loss: Loss) -> Floats:
        label, risk = loss.pick(belief)
        label, risk = np.where(pinned == UNKNOWN, label, pinned), risk * (pinned == UNKNOWN)
        to_experts = np.argsort(-risk, kind="stable")[:sent]
        label[to_experts] = UNKNOWN
        lost, counted = targets.expected_sums(belief, label)
        counted += [belief[to_experts].sum(axis=0) @ target.counted.diagonal() for target in targets.measured]
        return targets.strain(lost / np.maximum(counted, 1e-12))

    return replace(targets, class_shares=belief.mean(axis=0)).balanced_loss(strain)


def expected_sums(targets: Targets, model: Decider, votes: Votes, label: Codes) -> Floats:
    """`Targets.expected_sums` for any number of tasks. The sums for parts of a job add up."""
    sums = np.zeros((2, len(targets.measured)))
    for tasks, block in blocks(votes, tasks_per_block(votes.classes)):
        sums += targets.expected_sums(_belief(model, block), label[tasks])
    return sums


def _belief(model: Decider, votes: Votes) -> Floats:
    pinned = votes.pinned[:, None]
    return np.where(pinned == UNKNOWN, model.probabilities(votes), pinned == np.arange(votes.classes))
