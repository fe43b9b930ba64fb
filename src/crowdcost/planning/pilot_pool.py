"""A Beta pool fitted to a pilot, and a check of the theorems' premises against that pilot."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import pdtrc

from crowdcost import theory
from crowdcost.aggregation.methods import combine
from crowdcost.errors import InputError
from crowdcost.labels import UNKNOWN, Votes
from crowdcost.planning.workers import rate_workers

_ENOUGH_GOLD = 20
_LARGEST_VOTE = 100


@dataclass(frozen=True)
class PremiseCheck:
    """Majority vote's `error` on these gold `tasks`, and what is `expected` of independent labels that good."""

    tasks: int
    error: float
    expected: float
    contradicted: bool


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


def check_premise(votes: Votes, classes: int) -> PremiseCheck | None:
    """None if too few gold tasks have the three labels that it takes for a majority to differ from one label."""
    known = votes.keep_tasks((votes.gold != UNKNOWN) & (votes.overlap >= 3))
    if known.tasks < _ENOUGH_GOLD:
        return None
    unknown = np.full_like(known.gold, UNKNOWN)
    wrong = int((combine(replace(known, gold=unknown, expert=unknown), "majority").label != known.gold).sum())
    accuracy = float(np.mean(known.label == known.gold[known.task]))
    # Counting a large vote as a smaller one expects more errors, so it cannot raise a false alarm.
    overlaps, tasks = np.unique(np.minimum(known.overlap, _LARGEST_VOTE), return_counts=True)
    expected = float(tasks @ [theory.majority_error(accuracy, int(overlap), classes=classes) for overlap in overlaps])
    contradicted = wrong > 0 and pdtrc(wrong - 1, expected) < 0.01
    return PremiseCheck(known.tasks, wrong / known.tasks, expected / known.tasks, bool(contradicted))
