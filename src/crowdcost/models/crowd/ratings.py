"""Each worker's accuracy, with an interval, and whether to keep them."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, ndtri

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.models.aggregation.crosscheck import CrossCheck, cross_check

KEEP, DROP, UNSURE = "keep", "drop", "too few labels to tell"
LEAST_LEAD = 0.1  # A lead over chance is a share of the way from chance to perfect.

LEAST_WEAK = 0.5  # Of a job's questions: on so many a worker must be weak, to be dropped from all.
_USUAL_LEVEL = 0.9
_ROUNDS = 12
_GRID = 32
_PRIOR_WEIGHT = 3.0  # A worker starts from this many imagined labels at the pool's accuracy.
_BAR = 0.5  # Of the typical worker's lead over chance. Half the lead is about a quarter of the information.
_LEEWAY = 0.1  # Either advice will do this close to the bar, so that enough labels always settle it.
_SURE = 0.9
_LEAST_EVIDENCE = 8.0
_SHARED_ERROR_SPREAD = 0.3  # How much error, before any gold is seen, a crowd's agreement may hide.


@dataclass(frozen=True, eq=False)
class Ratings:
    """Arrays by worker. Where no label could be checked, `accuracy` is NaN and the interval runs from 0 to 1."""

    labels: Offsets
    accuracy: Floats
    low: Floats
    high: Floats
    advice: NDArray[np.str_]
    chance: Floats  # The accuracy of the same labels, dealt to tasks at random.
    evidence: Floats  # The number of gold answers that would say as much.
    right: Floats  # How many of those would be right.
    typical_lead: float
    shared_error: float  # The share of tasks on which, by the gold, the crowd's agreement misleads.
    check: CrossCheck


def rate_workers(votes: Votes, level: float = _USUAL_LEVEL) -> Ratings:
    return _rated(votes, level, *_shared_error(votes))


def should_drop(votes: Votes) -> Flags:
    """[worker]: the advice of `rate_workers`, in half the time, since the crowd's shared error has no part in it."""
    is_weak: Flags = _rated(votes, _USUAL_LEVEL, 0.0, 0.0).advice == DROP
    return is_weak


def _rated(votes: Votes, level: float, shared_error: float, spread: float) -> Ratings:
    check = cross_check(votes, _ROUNDS)
    labels = np.bincount(votes.worker, minlength=votes.workers)
    share = check.prior[votes.label]
    chance = np.bincount(votes.worker, share, votes.workers) / np.maximum(labels, 1)
    pool = (check.right[check.checked].sum() + 0.75) / (check.checked.sum() + 1)
    hits = _PRIOR_WEIGHT * min(max(pool, 0.1), 0.9)
    rows = np.flatnonzero(check.checked)
    # NumPy sorts codes of up to 16 bits in linear time.
    rows = rows[np.argsort(votes.worker[rows].astype(np.min_scalar_type(votes.workers)), kind="stable")]
    checked = np.bincount(votes.worker[rows], minlength=votes.workers)
    accuracy, variance, low, high = _posteriors(
        np.concatenate(([0], np.cumsum(checked))),
        (check.source_model / (1 - check.source_model))[rows],
        (check.support / share)[rows],
        ((1 - check.support) / (1 - share))[rows],
        hits,
        _PRIOR_WEIGHT - hits,
        (1 - level) / 2,
    )
    size = accuracy * (1 - accuracy) / variance - 1  # Of the Beta distribution with this mean and variance.
    evidence = np.clip(np.nan_to_num(size) - _PRIOR_WEIGHT, 0, checked)
    lead = np.nan_to_num((accuracy - chance) / (1 - chance))
    weight = evidence / (evidence + 10)  # A busy worker is better known, but is still one worker.
    typical_lead = float(weight @ lead / weight.sum()) if weight.any() else 0.0
    advice, known = np.full(votes.workers, UNSURE), (evidence >= _LEAST_EVIDENCE) & (votes.classes > 1)
    advice[known] = _advise(accuracy[known], size[known], chance[known], max(typical_lead, LEAST_LEAD))

    # Gold shows how far agreement flatters the whole crowd. That moves all workers alike, so it changes no advice.
    unverified = np.bincount(votes.worker[rows], (votes.pinned[votes.task] == UNKNOWN)[rows], votes.workers)
    exposed = unverified / np.maximum(checked, 1) * np.nan_to_num(accuracy - chance)
    margin = ndtri((1 + level) / 2) * np.hypot(spread, shared_error / 2) * exposed  # Some are flattered more.
    centre = accuracy - shared_error * exposed
    hidden = margin if spread else ndtri((1 + level) / 2) * _SHARED_ERROR_SPREAD / 2 * exposed  # Unmeasured.
    low = np.where(checked > 0, centre - np.hypot(accuracy - low, hidden), 0)
    high = np.where(checked > 0, centre + np.hypot(high - accuracy, margin), 1)
    centre, low, high = np.clip((centre, low, high), 0, 1)
    right = np.clip(np.nan_to_num(centre) * (evidence + _PRIOR_WEIGHT) - hits, 0, evidence)
    return Ratings(labels, centre, low, high, advice, chance, evidence, right, typical_lead, shared_error, check)


def without_guessers(ratings: Ratings, classes: int) -> Ratings:
    """Keep nobody who is right no more often than a guess among the classes.

    Someone who gives a rare class far too often would be rarely right by chance, and so can lead that by a lot.
    """
    guess = 1 / max(classes, 2)
    right, wrong = ratings.right + 1, ratings.evidence - ratings.right + 1
    is_sure = betainc(right, wrong, guess + LEAST_LEAD * (1 - guess)) >= _SURE
    is_guessing = (ratings.advice == KEEP) & (ratings.accuracy <= guess)
    return replace(ratings, advice=np.where(is_guessing, np.where(is_sure, DROP, UNSURE), ratings.advice))


def _advise(accuracy: Floats, size: Floats, chance: Floats, typical_lead: float) -> NDArray[np.str_]:
    """Drop a worker who is surely nearer to chance than to the typical worker."""
    span = typical_lead * (1 - chance)
    right, wrong, weak = accuracy * size, (1 - accuracy) * size, accuracy < chance + _BAR * span
    drop = weak & (betainc(right, wrong, chance + (_BAR + _LEEWAY) * span) >= _SURE)
    keep = ~weak & (betainc(right, wrong, chance + (_BAR - _LEEWAY) * span) <= 1 - _SURE)
    return np.where(drop, DROP, np.where(keep, KEEP, UNSURE))


def _shared_error(votes: Votes) -> tuple[float, float]:
    """The share of the crowd's apparent lead over chance that gold does not bear out, and its standard deviation."""
    has_gold = (votes.gold != UNKNOWN) & (votes.overlap > 1)
    if not has_gold.any() or (votes.pinned != UNKNOWN).all():
        return 0.0, 0.0
    blind = cross_check(replace(votes, gold=np.full_like(votes.gold, UNKNOWN)), _ROUNDS)
    has_gold &= np.bincount(votes.task, blind.checked, votes.tasks) > 0  # Copies alone are no agreement.
    if not has_gold.any():
        return 0.0, 0.0
    task, overlap = votes.task, votes.overlap[has_gold]
    lead = np.bincount(task, blind.right - blind.prior[votes.label], votes.tasks)[has_gold] / overlap
    excess = np.bincount(task, blind.right - (votes.label == votes.gold[task]), votes.tasks)[has_gold] / overlap
    scale = max(float(lead.mean()), LEAST_LEAD)
    # One imagined task with a full surprise keeps a few lucky gold tasks from looking like certainty.
    noise = (((excess - excess.mean()) ** 2).sum() / scale**2 + 1) / len(excess) ** 2
    belief = _SHARED_ERROR_SPREAD**2 / (_SHARED_ERROR_SPREAD**2 + noise)
    return float(belief * excess.mean() / scale), float(np.sqrt(belief * noise))


@kernel
def _posteriors(
    starts: Offsets, odds: Floats, if_right: Floats, if_wrong: Floats, hits: float, misses: float, tail: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """The mean, variance and two quantiles of each worker's accuracy, under a Beta(`hits`, `misses`) prior.

    `if_right` and `if_wrong` are the likelihoods of the other evidence on a label's task. One unknown factor scales
    the `odds` of all of a worker's labels; its logarithm runs over a grid that narrows in on the likely values.
    """
    workers = len(starts) - 1
    mean, variance, low, high = np.empty(workers), np.empty(workers), np.empty(workers), np.empty(workers)
    factor, accuracy = np.empty(_GRID), np.empty(_GRID)
    weight, product = np.empty(_GRID), np.empty(_GRID)
    for worker in range(workers):
        first, end = starts[worker], starts[worker + 1]
        if first == end:
            mean[worker] = variance[worker] = low[worker] = high[worker] = np.nan
            continue
        left, step, peak = -12.0, 24.0 / (_GRID - 1), 0.0
        for _ in range(6):
            ratio = np.exp(step)
            for point in range(_GRID):
                factor[point] = factor[point - 1] * ratio if point else np.exp(left)
                accuracy[point], weight[point], product[point] = 0.0, 0.0, 1.0
            for row in range(first, end):
                for point in range(_GRID):
                    wrong = 1 / (1 + factor[point] * odds[row])
                    accuracy[point] += 1 - wrong
                    product[point] *= wrong * (factor[point] * odds[row] * if_right[row] + if_wrong[row])
                if row % 16 == 15:  # Before the product can underflow.
                    for point in range(_GRID):
                        weight[point] += np.log(product[point])
                        product[point] = 1.0
            peak = -np.inf
            for point in range(_GRID):
                accuracy[point] /= end - first
                weight[point] += np.log(product[point])
                weight[point] += hits * np.log(accuracy[point]) + misses * np.log(1 - accuracy[point])
                peak = max(peak, weight[point])
            lowest, highest = _GRID, 0
            for point in range(_GRID):
                if weight[point] > peak - 8:
                    lowest, highest = min(lowest, point), point
            if highest - lowest > 0.6 * _GRID:
                break
            left, step = left + (lowest - 1) * step, (highest - lowest + 2) * step / (_GRID - 1)
        total = moment = square = 0.0
        for point in range(_GRID):
            weight[point] = np.exp(weight[point] - peak)
            total += weight[point]
            moment += weight[point] * accuracy[point]
            square += weight[point] * accuracy[point] ** 2
        mean[worker] = moment / total
        variance[worker] = max(square / total - mean[worker] ** 2, 1e-15)
        low[worker], high[worker], below = accuracy[0], accuracy[_GRID - 1], weight[0] / 2 / total
        for point in range(1, _GRID):
            mass, rise = (weight[point - 1] + weight[point]) / 2 / total, accuracy[point] - accuracy[point - 1]
            if below < tail <= below + mass:
                low[worker] = accuracy[point - 1] + rise * (tail - below) / mass
            if below < 1 - tail <= below + mass:
                high[worker] = accuracy[point - 1] + rise * (1 - tail - below) / mass
            below += mass
    return mean, variance, low, high
