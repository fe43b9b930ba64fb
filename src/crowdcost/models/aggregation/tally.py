"""The E-step of every method in which a vote adds a weight to its own class and nothing to the others."""

import math

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Grouped, Votes
from crowdcost.models.aggregation.em import informative


def tally_record(votes: Votes, weight: Floats, *, winner_takes_all: bool = False) -> Floats:
    """The expected number of right labels, and the number of labels, each in the shape of `weight`.

    `weight` has a row per worker, and one column or else a column per label.
    """
    record, scratch = np.zeros((2, *weight.shape)), np.zeros(votes.classes)
    _record(votes.grouped, informative(votes), weight, winner_takes_all, scratch, record)
    return record


def tally_probabilities(votes: Votes, weight: Floats) -> Floats:
    out = np.zeros((votes.tasks, votes.classes))
    _probabilities(votes.grouped, weight, out)
    return out


@kernel
def _record(
    rows: Grouped, pinned: Codes, weight: Floats, winner_takes_all: bool, score: Floats, record: Floats
) -> None:
    """Only classes with a vote are visited, so the time does not grow with the number of classes."""
    starts, worker, label = rows
    by_label = 1 if weight.shape[1] > 1 else 0
    voted, last_task = np.empty(len(score), np.int64), np.empty(len(score), np.int64)
    for k in range(len(score)):
        last_task[k] = UNKNOWN
    for task in range(len(pinned)):
        first, last = starts[task], starts[task + 1]
        if last - first < 2 and pinned[task] == UNKNOWN:
            continue  # A lone label would only confirm itself.
        found = 0
        for row in range(first, last):
            k = label[row]
            if last_task[k] != task:
                last_task[k], voted[found], score[k] = task, k, 0.0
                found += 1
            score[k] += weight[worker[row], k * by_label]
        unvoted = len(score) - found
        top = 0.0 if unvoted else -math.inf
        for j in range(found):
            top = score[voted[j]] if score[voted[j]] > top else top
        total = 0.0
        if unvoted:
            total = unvoted * (1.0 * (top < 1e-9) if winner_takes_all else math.exp(-top))
        for j in range(found):
            gap = score[voted[j]] - top
            score[voted[j]] = 1.0 * (gap > -1e-9) if winner_takes_all else math.exp(gap)
            total += score[voted[j]]
        for row in range(first, last):
            k = label[row]
            right = score[k] / total if pinned[task] == UNKNOWN else 1.0 * (k == pinned[task])
            record[0, worker[row], k * by_label] += right
            record[1, worker[row], k * by_label] += 1


@kernel
def _probabilities(rows: Grouped, weight: Floats, out: Floats) -> None:
    starts, worker, label = rows
    by_label = 1 if weight.shape[1] > 1 else 0
    for task in range(len(out)):
        for row in range(starts[task], starts[task + 1]):
            out[task, label[row]] += weight[worker[row], label[row] * by_label]
        top = -math.inf
        for k in range(out.shape[1]):
            top = out[task, k] if out[task, k] > top else top
        unvoted, total = math.exp(-top), 0.0
        for k in range(out.shape[1]):
            out[task, k] = math.exp(out[task, k] - top) if out[task, k] != 0 else unvoted
            total += out[task, k]
        for k in range(out.shape[1]):
            out[task, k] /= total
