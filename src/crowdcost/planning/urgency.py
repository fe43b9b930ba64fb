"""Which task should get its next label first."""

import numpy as np

from crowdcost.labels import UNKNOWN, Floats, Votes
from crowdcost.planning.crosscheck import cross_check

_ROUNDS = 4


def urgency(votes: Votes) -> Floats:
    """Higher for a task that should get a label sooner; 0 for a task whose class is known.

    Tasks with no label score above 2 and tasks with one above 1: a lone label checks neither itself nor its worker.
    The rest rank by doubt, discounted by the labels that have already failed to remove it.
    """
    overlap = votes.overlap
    doubt = cross_check(votes, _ROUNDS).doubt
    score = np.maximum(2 - overlap, 0) + doubt / np.sqrt(np.maximum(overlap, 1))
    return np.where(votes.pinned == UNKNOWN, score, 0.0)
