"""What gold says of a running job's error, and of what more labels can do about it."""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Votes
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.crosscheck import cross_check
from crowdcost.models.aggregation.methods import Method, held_out
from crowdcost.proof.audit.random_sample import error_interval, least_size
from crowdcost.proof.audit.stratified_interval import Stratum, stratified_interval
from crowdcost.specification.loss import Loss
from crowdcost.specification.target import Assessment, Target
from crowdcost.specification.targets import Targets

_SETTLED = 0.2  # The highest chance of error on a task that the crowd has settled.
_LEAST_SETTLING_LABELS = 2
_ENDLESS = 10**9  # Tasks.
_MOST_GOLD = 10**15
_VERDICTS = MET, NOT_YET_SHOWN, MISSED = ("met", "not yet shown", "missed")


@dataclass(frozen=True)
class GoldCheck:
    """Where one question stands on its `gold` tasks. Its `assessments` are for the job's other tasks."""

    gold: int
    assessments: tuple[Assessment, ...] = ()  # Of each measured target, the overall one first. None without gold.
    least_gold: int = 0  # For a plain error: the fewest gold tasks that could show it met.
    stop: str | None = None  # "target" or "cannot".
    lasting_error: float = 0.0  # Why it cannot.


def check_on_gold(
    votes: Votes, method: Method, targets: Targets, loss: Loss, *, expert_share: float, level: float, seed: int
) -> GoldCheck:
    """The method's errors on gold that it did not see, once perfect experts have redone the least safe share."""
    is_gold = votes.gold != UNKNOWN
    if not is_gold.any():
        return GoldCheck(gold=0)
    decisions = held_out(like_the_job(votes, seed), method, seed=seed, loss=loss)
    sent = np.argsort(decisions.safety, kind="stable")[: round(expert_share * votes.tasks)]
    label = decisions.label
    label[sent] = np.where(is_gold, votes.gold, label)[sent]
    if targets.is_plain and targets.error is not None:
        exact = _assess_error(label != votes.gold, is_gold, targets.error, level)
        return GoldCheck(int(is_gold.sum()), (exact,), least_size(0, None, targets.error, level, _MOST_GOLD))
    return GoldCheck(int(is_gold.sum()), _assess_targets(label, votes, targets, level))


def with_stop(check: GoldCheck, votes: Votes, targets: Targets, level: float, *, has_unlabelled: bool) -> GoldCheck:
    """The same check, with the reason to buy no more crowd labels if there is one."""
    if not check.assessments:
        return check
    if all(one.verdict in (None, MET) for one in check.assessments) and not has_unlabelled:
        return replace(check, stop="target")
    if targets.is_plain and targets.error is not None and check.assessments[0].verdict == MISSED:
        lasting = lasting_error(votes, level)
        if lasting > targets.error:
            return replace(check, stop="cannot", lasting_error=lasting)
    return check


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


def lasting_error(votes: Votes, level: float) -> float:
    """A lower limit for the share of tasks that more labels would leave wrong, since workers err on them together.

    It counts the gold tasks that the crowd has settled wrongly, less those that independent slips would explain.
    """
    check = cross_check(without_gold(votes), rounds=4)
    task, is_gold = votes.task, votes.gold != UNKNOWN
    settled = (check.error < _SETTLED) & (votes.overlap >= _LEAST_SETTLING_LABELS)
    wrong_winner = np.bincount(task, (check.right > 0.5) & (votes.label != votes.gold[task]), votes.tasks) > 0
    low, _ = _interval_beyond_gold(settled & wrong_winner, is_gold, level)
    return low - float((check.error * settled)[is_gold].mean())


def _assess_error(is_wrong: Flags, is_gold: Flags, limit: float, level: float) -> Assessment:
    """Labels that are just right or wrong have an exact interval, and need no table over the classes."""
    low, high = _interval_beyond_gold(is_wrong, is_gold, level)
    verdict = _VERDICTS[(high > limit) + (low > limit)]
    error = int(is_wrong[is_gold].sum()) / int(is_gold.sum())
    return Assessment(measure="error", label=None, wanted=limit, value=error, low=low, high=high, verdict=verdict)


def _assess_targets(label: Codes, votes: Votes, targets: Targets, level: float) -> tuple[Assessment, ...]:
    # Any label may yet be given, and gold on every task stands for an endless job.
    every_class = np.arange(votes.classes, dtype=np.int32)
    truth = np.concatenate([votes.gold, np.full_like(every_class, UNKNOWN)])
    given = np.concatenate([label, every_class])
    unseen = int((votes.gold == UNKNOWN).sum()) or _ENDLESS

    def rates(target: Target) -> tuple[float, ...]:
        gold = Stratum.of(target, truth, given)._replace(unseen=unseen)
        return stratified_interval([gold], targets.level_for_each(level), with_seen=False)

    return targets.assessments([rates(target) for target in targets.measured], _VERDICTS)


def _interval_beyond_gold(is_wrong: Flags, is_gold: Flags, level: float) -> tuple[float, float]:
    """The exact interval for the error of the job's other tasks."""
    wrong, gold, tasks = int(is_wrong[is_gold].sum()), int(is_gold.sum()), len(is_gold)
    if gold == tasks:
        return error_interval(wrong, gold, None, level)
    # The fewer the other tasks, the more their own luck widens the interval.
    low, high = ((round(end * tasks) - wrong) / (tasks - gold) for end in error_interval(wrong, gold, tasks, level))
    return low, high
