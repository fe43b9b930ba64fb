"""Which task should get its next label first."""

from collections.abc import Sequence

import numpy as np

from crowdcost.core.labels import UNKNOWN, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.crosscheck import cross_check
from crowdcost.models.aggregation.decisions import decide
from crowdcost.policy.orders import State

_UNLABELLED = 3.0  # Above any other score.
_MOST_RISK = 2.0
_POOL_WEIGHT = 8.0  # In labels: how far a worker's error rate leans on the pool's.
_FIRST_ERROR = 0.3
_MOST_CELLS_FOR_AUTO = 100_000_000  # Its time follows labels times classes; that of the cross-check, labels alone.


def most_urgent_first(tasks: Offsets, questions: Sequence[State]) -> Offsets:
    """A label answers all of a task's questions, so their urgencies add up."""
    score = np.sum([urgency(state) for state in questions], axis=0)
    shuffled = Stream.TIES.rng(questions[0].seed).permutation(tasks)  # Ties do not follow the ids.
    return shuffled[np.argsort(-score[shuffled], kind="stable")]


def urgency(state: State) -> Floats:
    """Higher for a task that should get a label sooner; 0 for a task whose class is known.

    A task with several labels scores its chance of error under `auto`, less a little for each label that has failed to
    settle it. A task with one label scores its worker's error rate on checked tasks, plus more the fewer those are, so
    that a worker whom nobody has checked comes first. What that one label says plays no part: buying second labels for
    one class before another would skew every worker's record.

    Under a loss matrix, the expected loss of a task's label stands in for its chance of error, at the same scale.
    """
    votes, (risk, wrong) = state.votes, _error_chances(state)
    overlap, is_open = votes.overlap, votes.pinned == UNKNOWN
    is_lone = is_open & (overlap == 1)
    if not state.loss.is_zero_one and (ranked := is_open & (overlap > 1)).any():
        at_risk = 1 - decide(state.fit("auto"), votes, 0, loss=state.loss).safety
        risk = np.minimum(at_risk * risk[ranked].sum() / (at_risk[ranked].sum() or 1), _MOST_RISK)

    checked = np.repeat(~is_lone, overlap)
    wrong *= checked
    record = np.bincount(votes.worker, checked, votes.workers)
    pool = (wrong.sum() + _POOL_WEIGHT * _FIRST_ERROR) / (record.sum() + _POOL_WEIGHT)
    error = (np.bincount(votes.worker, wrong, votes.workers) + _POOL_WEIGHT * pool) / (record + _POOL_WEIGHT)

    score: Floats = risk / np.sqrt(np.sqrt(np.maximum(overlap, 1)))
    score[is_lone] = (error + 1 / np.sqrt(1 + record))[votes.worker[votes.starts[:-1][is_lone]]]
    score[is_open & (overlap == 0)] = _UNLABELLED
    return score


def _error_chances(state: State) -> tuple[Floats, Floats]:
    """The chance that each task's likeliest class is wrong, and that each label is."""
    votes = state.votes
    if len(votes.label) * votes.classes > _MOST_CELLS_FOR_AUTO:
        check = cross_check(votes, rounds=4)
        return check.error, 1 - check.right
    decisions, task = state.decisions("auto"), votes.task
    risk = 1 - decisions.confidence
    return risk, np.where(votes.label == decisions.label[task], risk[task], np.maximum(risk, 1 - risk)[task])
