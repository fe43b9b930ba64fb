"""What gold says of a running job's error, and of what more labels can do about it."""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.crosscheck import cross_check
from crowdcost.models.aggregation.methods import Method, held_out
from crowdcost.proof.audit.random_sample import error_interval
from crowdcost.proof.audit.stratified_interval import Stratum, stratified_interval
from crowdcost.specification.loss import Loss
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

_SETTLED = 0.2  # The highest chance of error on a task that the crowd has settled.
_LEAST_SETTLING_LABELS = 2
_ENDLESS = 10**9


@dataclass(frozen=True)
class GoldScore:
    """`wrong` of `gold` tasks, with the exact interval for the error of the job's other tasks."""

    wrong: int
    gold: int
    low: float
    high: float

    @classmethod
    def of(cls, wrong: Flags, is_gold: Flags, level: float) -> "GoldScore":
        count, gold, tasks = int(wrong[is_gold].sum()), int(is_gold.sum()), len(is_gold)
        if gold == tasks:
            return cls(count, gold, *error_interval(count, gold, None, level))
        # The fewer the other tasks, the more their own luck widens the interval.
        low, high = (
            (round(limit * tasks) - count) / (tasks - gold) for limit in error_interval(count, gold, tasks, level)
        )
        return cls(count, gold, low, high)

    @property
    def error(self) -> float:
        return self.wrong / self.gold


def without_gold(votes: Votes) -> Votes:
    return replace(votes, gold=np.full_like(votes.gold, UNKNOWN))


def like_the_job(votes: Votes, seed: int) -> Votes:
    """Drop labels from gold tasks at random until, rank for rank, they have no more than the other tasks.

    A pilot's gold tasks often have more labels than the job has yet bought, and would make it look better than it is.
    """
    is_gold, overlap = votes.gold != UNKNOWN, votes.overlap
    if is_gold.all():
        return votes
    random, gold = Stream.THINNED_GOLD.rng(seed), np.flatnonzero(is_gold)
    by_overlap = gold[np.lexsort((random.random(len(gold)), overlap[gold]))]
    allowed = overlap.copy()
    allowed[by_overlap] = np.quantile(overlap[~is_gold], (np.arange(len(gold)) + 0.5) / len(gold), method="lower")
    task = votes.task
    rows = np.flatnonzero((allowed < overlap)[task])
    shuffled = rows[np.lexsort((random.random(len(rows)), task[rows]))]
    keep = np.ones(len(task), np.bool_)
    keep[shuffled] = rows - votes.starts[task[rows]] < allowed[task[rows]]
    return votes.keep_rows(keep)


def score_on_gold(votes: Votes, method: Method, *, expert_share: float = 0.0, level: float, seed: int) -> GoldScore:
    """The method's errors on gold that it did not see, once perfect experts have redone the least confident share."""
    is_gold = votes.gold != UNKNOWN
    decisions = held_out(like_the_job(votes, seed), method, seed=seed)
    wrong = decisions.label != votes.gold
    wrong[np.argsort(decisions.confidence, kind="stable")[: round(expert_share * votes.tasks)]] = False
    return GoldScore.of(wrong, is_gold, level)


def assessments_on_gold(
    votes: Votes, method: Method, targets: Targets, loss: Loss, *, expert_share: float, level: float, seed: int
) -> tuple[Assessment, ...]:
    """`score_on_gold` for every measured target. The verdicts are "met", "not yet shown" and "missed"."""
    is_gold = votes.gold != UNKNOWN
    decisions = held_out(like_the_job(votes, seed), method, seed=seed, loss=loss)
    sent = np.argsort(decisions.safety, kind="stable")[: round(expert_share * votes.tasks)]
    label, assessments = decisions.label, []
    label[sent] = np.where(is_gold, votes.gold, label)[sent]
    for index, target in enumerate(targets.measured):
        # Any label may yet be given, and gold on every task stands for an endless job.
        every = np.arange(votes.classes, dtype=np.int32)
        gold = Stratum.of(target, np.r_[votes.gold, np.full_like(every, UNKNOWN)], np.r_[label, every])
        gold = gold._replace(unseen=int((~is_gold).sum()) or _ENDLESS)
        rates = stratified_interval([gold], targets.level_for_each(level), with_seen=False)
        assessments.append(
            Assessment.of(
                target, rates, ("met", "not yet shown", "missed") if index >= targets.with_limit.start else None
            )
        )
    return tuple(assessments)


def lasting_error(votes: Votes, level: float) -> float:
    """A lower limit for the share of tasks that more labels would leave wrong, since workers err on them together.

    It counts the gold tasks that the crowd has settled wrongly, less those that independent slips would explain.
    """
    check, task, is_gold = cross_check(without_gold(votes), rounds=4), votes.task, votes.gold != UNKNOWN
    settled = (check.error < _SETTLED) & (votes.overlap >= _LEAST_SETTLING_LABELS)
    wrong_winner = np.bincount(task, (check.right > 0.5) & (votes.label != votes.gold[task]), votes.tasks) > 0
    return GoldScore.of(settled & wrong_winner, is_gold, level).low - float((check.error * settled)[is_gold].mean())
