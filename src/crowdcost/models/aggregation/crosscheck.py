"""Check every label against the other evidence, so that no label vouches for itself.

A worker's record holds, for each class, how often they give it when it is true and when it is not. It is shrunk towards
what their overall skill implies, and that towards the pool's. A label is weighed by its worker's record on *other*
tasks, and a label that stands alone on its task enters no record. Time and memory follow the labels, not the classes.
"""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Grouped, Offsets, Votes
from crowdcost.models.aggregation.copies.search import copies_in

# Each label's code for its worker and class, and its habit; then the numbers of workers and of those codes.
_Records: TypeAlias = tuple[Offsets, Floats, int, int]

# Skill runs from 0 (chance) to 1 (never wrong). A weight is the strength of a prior in labels; the last two, per class.
_FIRST_SKILL = 0.6
_SKILL_WEIGHT = 8.0
_CLASS_WEIGHT = 8.0
_HABIT_WEIGHT = 5.0


@dataclass(frozen=True, eq=False)
class CrossCheck:
    """Chances per label, per task and per class."""

    checked: Flags  # Per label: its task has another voice or a known class.
    source_model: Floats  # Per label: that it is right, from its worker's record on other tasks.
    support: Floats  # Per label: that it is right, from the rest of its task.
    right: Floats  # Per label: that it is right, from both.
    error: Floats  # Per task: that its likeliest class is wrong.
    prior: Floats  # Per class: that a task belongs to it.


def cross_check(votes: Votes, rounds: int) -> CrossCheck:
    """A copy is no other evidence. So a group of copies is checked as one worker, and its labels share the result."""
    if not (copies := copies_in(votes)):
        return _cross_check(votes, votes.overlap > 1, rounds)
    renamed, task = copies.renamed(votes), votes.task.astype(np.int64)
    pair, pairs = worker_class_pairs(renamed)
    _, first, same_as = np.unique(task * pairs + pair, return_index=True, return_inverse=True)
    distinct = renamed.take_rows(first, np.searchsorted(task[first], np.arange(votes.tasks + 1)))
    check = _cross_check(distinct, np.bincount(task, copies.voices(votes), votes.tasks) > 1.5, rounds)
    return replace(
        check,
        checked=check.checked[same_as],
        source_model=check.source_model[same_as],
        support=check.support[same_as],
        right=check.right[same_as],
    )


def _cross_check(votes: Votes, has_other_voices: Flags, rounds: int) -> CrossCheck:
    classes, pinned = max(votes.classes, 2), votes.pinned
    checked = np.repeat(has_other_voices | (pinned != UNKNOWN), votes.overlap)
    pair, pairs = worker_class_pairs(votes)
    worker, label = votes.worker.astype(np.intp), votes.label.astype(np.intp)
    given, alike = np.bincount(worker)[worker], np.bincount(pair)[pair] - 1
    # A worker whose labels never vary says nothing about how common the classes are.
    variety = 1 - np.bincount(worker, alike / given)[worker] / given
    prior = (np.bincount(label, variety, classes) + 1) / (variety.sum() + classes)
    weight = _HABIT_WEIGHT * classes
    habit = (alike + weight * prior[label]) / (given - 1 + weight)
    source_model, support, right = np.empty(len(label)), np.empty(len(label)), np.zeros(len(label))
    error, records = np.empty(votes.tasks), (pair, habit, votes.workers, pairs)
    prior = _alternate(votes.grouped, pinned, records, checked, prior, rounds, (source_model, support, right, error))
    return CrossCheck(checked, source_model, support, right, error, prior)


def worker_class_pairs(votes: Votes) -> tuple[Offsets, int]:
    """A code for each label's worker and class, and a bound on the codes that follows the number of labels."""
    key = votes.worker.astype(np.int64) * votes.classes + votes.label
    if votes.workers * votes.classes <= 4 * len(key):
        return key, votes.workers * votes.classes
    distinct, pair = np.unique(key, return_inverse=True)
    return pair, len(distinct)


@kernel
def _alternate(
    rows: Grouped, pinned: Codes, records: _Records, checked: Flags, prior: Floats, rounds: int, out: tuple[Floats, ...]
) -> Floats:
    """Fill `out`, and return the prior that it rests on. One kernel, as threads would queue for the GIL between two."""
    source_model, support, right, error = out
    next_prior, in_record = prior, np.zeros(len(checked), np.bool_)
    for _ in range(rounds):
        prior = next_prior
        _trust(rows, records, in_record, right, prior, source_model)
        next_prior, in_record = _weigh(rows, pinned, source_model, prior, support, right, error), checked
    return prior


@kernel
def _trust(
    rows: Grouped, records: _Records, in_record: Flags, right: Floats, prior: Floats, source_model: Floats
) -> None:
    (_, worker, label), (pair, habit, workers, pairs) = rows, records
    room = 1.0  # How far a perfect worker's accuracy lies above chance.
    for share in prior:
        room -= share * share
    gain, total, slips = np.zeros(workers), np.zeros(workers), np.zeros(workers)
    hits, tries = np.zeros(pairs), np.zeros(pairs)
    pool_gain, pool_total = _SKILL_WEIGHT * _FIRST_SKILL, _SKILL_WEIGHT
    for row in range(len(label)):
        if in_record[row]:
            above_chance = (right[row] - prior[label[row]]) / room
            gain[worker[row]] += above_chance
            total[worker[row]] += 1
            slips[worker[row]] += (1 - right[row]) / (1 - prior[label[row]])
            hits[pair[row]] += right[row]
            tries[pair[row]] += 1
            pool_gain += above_chance
            pool_total += 1
    pool_skill, rivals_weight = pool_gain / pool_total, _CLASS_WEIGHT * (len(prior) - 1)
    for row in range(len(label)):
        own, share = 1.0 if in_record[row] else 0.0, prior[label[row]]
        others_gain = gain[worker[row]] - own * (right[row] - share) / room
        skill = (others_gain + _SKILL_WEIGHT * pool_skill) / (total[worker[row]] - own + _SKILL_WEIGHT)
        # Whoever nearly always gives one class cannot be recognising the others.
        skill = min(max(min(skill, (1 - habit[row]) / (1 - share)), 0.01), 0.99)
        # A worker who knows the class with chance `skill`, and else guesses, gives this one by guessing so often:
        guessed = max(habit[row] - skill * share, 0.3 * (1 - skill) * habit[row])
        alarms = tries[pair[row]] - hits[pair[row]]
        # A wrong label is taken to hide each other class in proportion to its prior, which is exact for two classes.
        misses = share * (slips[worker[row]] - alarms / (1 - share))
        rejections = total[worker[row]] - tries[pair[row]] - misses
        found, alarms = hits[pair[row]] - own * right[row], alarms - own * (1 - right[row])
        when_true = (found + _CLASS_WEIGHT * min(skill + guessed, 1.0)) / (found + misses + _CLASS_WEIGHT)
        when_false = (alarms + rivals_weight * guessed) / (alarms + max(rejections, 0.0) + rivals_weight)
        source_model[row] = min(share * when_true / (share * when_true + (1 - share) * when_false), 1 - 1e-9)


@kernel
def _weigh(
    rows: Grouped, pinned: Codes, source_model: Floats, prior: Floats, support: Floats, right: Floats, error: Floats
) -> Floats:
    """Fill `support`, `right` and `error`, and return the next prior, from the expected tasks in each class."""
    (starts, _, label), classes = rows, len(prior)
    mass, score = np.zeros(classes), np.zeros(classes)
    voted, last_task = np.zeros(classes), np.zeros(classes)
    given, log_prior = np.empty(classes, np.int64), np.log(prior)
    unvoted_mass, likeliest = 0.0, 0.0
    for share in prior:
        likeliest = max(likeliest, share)
    for task in range(len(starts) - 1):
        first, end = starts[task], starts[task + 1]
        if pinned[task] != UNKNOWN:
            for row in range(first, end):
                support[row] = right[row] = 1.0 if label[row] == pinned[task] else 0.0
            error[task] = 0.0
            mass[pinned[task]] += 1
            continue
        if first == end:
            error[task] = 1 - likeliest
            continue
        distinct, unvoted = 0, 1.0
        for row in range(first, end):
            k = label[row]
            if last_task[k] != task + 1:
                last_task[k], score[k], given[distinct] = task + 1, log_prior[k], k
                distinct += 1
                unvoted -= prior[k]
            # Until the last loop, `support` holds the label's likelihood ratio.
            support[row] = source_model[row] / (1 - source_model[row]) * (1 - prior[k]) / prior[k]
            score[k] += np.log(support[row])
        best = given[0]
        for index in range(distinct):
            if score[given[index]] > score[best]:
                best = given[index]
        top = max(score[best], -600.0)
        unit = np.exp(-top) if distinct < classes else 0.0  # Times its prior, the weight of a class that nobody gave.
        rivals = unvoted * unit
        for index in range(distinct):
            k = given[index]
            score[k] = 1.0 if k == best else np.exp(score[k] - top)
            if k != best:
                rivals += score[k]
        error[task] = rivals / (1 + rivals)
        unvoted_mass += unit / (1 + rivals)
        for index in range(distinct):
            k = given[index]
            mass[k] += score[k] / (1 + rivals)
            voted[k] += unit / (1 + rivals)
        for row in range(first, end):
            weight = score[label[row]]
            against = rivals if label[row] == best else 1 + rivals - weight
            right[row] = weight / (1 + rivals)
            support[row] = weight / (weight + against * support[row])
    for k in range(classes):
        mass[k] += prior[k] * max(unvoted_mass - voted[k], 0.0)
    next_prior: Floats = (mass + 1) / (mass.sum() + classes)
    return next_prior
