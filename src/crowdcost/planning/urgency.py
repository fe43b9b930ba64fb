"""Which task should get its next label first."""

import numpy as np

from crowdcost.aggregation.methods import combine
from crowdcost.labels import UNKNOWN, Floats, Votes

_UNLABELLED = 3.0  # Above any other score.
_POOL_WEIGHT = 8.0  # In labels: how far a worker's error rate leans on the pool's.
_FIRST_ERROR = 0.3


def urgency(votes: Votes) -> Floats:
    """Higher for a task that should get a label sooner; 0 for a task whose class is known.

    A task with several labels scores its doubt under `auto`, less a little for each label that has failed to settle
    it. A task with one label scores its worker's error rate on checked tasks, plus more the fewer those are, so that
    a worker whom nobody has checked comes first. What that one label says plays no part: buying second labels for
    one class before another would skew every worker's record.
    """
    decisions, overlap, task = combine(votes, "auto"), votes.overlap, votes.task
    doubt, is_open = 1 - decisions.confidence, votes.pinned == UNKNOWN
    is_lone = is_open & (overlap == 1)

    checked = ~is_lone[task]
    wrong = np.where(votes.label == decisions.label[task], doubt[task], np.maximum(doubt, 1 - doubt)[task]) * checked
    record = np.bincount(votes.worker, checked, votes.workers)
    pool = (wrong.sum() + _POOL_WEIGHT * _FIRST_ERROR) / (record.sum() + _POOL_WEIGHT)
    error = (np.bincount(votes.worker, wrong, votes.workers) + _POOL_WEIGHT * pool) / (record + _POOL_WEIGHT)

    score: Floats = doubt / np.sqrt(np.sqrt(np.maximum(overlap, 1)))
    score[is_lone] = (error + 1 / np.sqrt(1 + record))[votes.worker[votes.starts[:-1][is_lone]]]
    score[is_open & (overlap == 0)] = _UNLABELLED
    return score
