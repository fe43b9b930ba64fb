"""A Beta pool fitted to a pilot."""

import numpy as np

from crowdcost import theory
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.crowd.ratings import rate_workers

_ENOUGH_GOLD = 20


def fit_pool(votes: Votes, classes: int) -> tuple[theory.BetaPool, bool]:
    """The pool, and whether gold alone gave it. With too little gold, agreement between workers has to help."""
    truth = votes.gold[votes.task]
    scored = truth != UNKNOWN
    if len(np.unique(votes.task[scored])) >= _ENOUGH_GOLD or (scored.size and scored.all()):
        right, total = (np.bincount(votes.worker, flags, votes.workers) for flags in (votes.label == truth, scored))
        return theory.fit_beta_pool(right, total, classes=classes), True
    ratings = rate_workers(votes)
    if not ratings.evidence.any():
        raise InputError("Nothing in this pilot shows how accurate its workers are. Add gold, or more labels per task.")
    return theory.fit_beta_pool(
        np.nan_to_num(ratings.accuracy) * ratings.evidence, ratings.evidence, classes=classes
    ), False
