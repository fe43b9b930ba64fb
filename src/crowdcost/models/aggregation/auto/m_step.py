"""Each worker's confusion matrix, shrunk in three stages whose strengths are learned from the pool.

Skill is shrunk to the pool's; recall on each class to what that skill implies; and the mix of mistakes to the pool's.
A strength is a number of imagined labels. It comes from how much more workers differ than chance would make them.
"""

import math

import numpy as np

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import Floats
from crowdcost.models.aggregation.auto.e_step import Arrays
from crowdcost.models.aggregation.em import USUAL_SKILL

# What each stage's strength is taken to be until the pool shows otherwise, and how firmly.
_USUAL_FOR_SKILL, _USUAL_FOR_RECALL, _USUAL_FOR_MISTAKES = 6.0, 6.0, 20.0
_FIRMNESS = 0.2
_WEAKEST, _STRONGEST = 2.0, 300.0
# The pool stands for a typical worker, so nobody weighs in it as more than this many labels.
_MOST_IN_POOL = 30.0
# Imagined labels that pull the pool's recall on a class towards its accuracy, and its mistakes towards common classes.
_POOL_RECALL_PRIOR, _POOL_MISTAKES_PRIOR = 50.0, 10.0
_PRIOR_TASKS_PER_CLASS = 3.0
# The crowd's view of the class shares may be biased, so against gold it counts as only so many tasks per class.
_MOST_CROWD_TASKS_PER_CLASS = 40.0


@kernel
def maximise(statistics: Arrays, before: Arrays, model: Arrays, strengths: Floats) -> float:
    """Fill `model` and `strengths`, and return how far recall or the class shares have moved since `before`."""
    counts, by_worker, by_class, _ = statistics
    _, log_chance, log_miss, _, log_shares = model
    classes = len(log_shares)
    shares, recall, mistakes = _class_shares(by_class[0], by_class[1]), np.zeros(classes), np.zeros((classes, classes))
    accuracy = _fit_pool(counts, by_worker[0], by_worker[1], shares, recall, mistakes)
    _learn_strengths(statistics, accuracy, recall, mistakes, strengths)
    moved, shifted = _fit_workers(statistics, accuracy, recall, mistakes, strengths, before[0], model), 0.0
    for k in range(classes):
        log_shares[k] = math.log(shares[k])
        shifted += abs(shares[k] - math.exp(before[4][k])) / 2
        for given in range(classes if len(log_miss) else 0):
            log_chance[0, given, k] = math.log(mistakes[given, k])
    return moved if moved > shifted else shifted


@kernel
def _class_shares(believed: Floats, gold: Floats) -> Floats:
    """Expert answers have no part in this, as they are no sample of the job."""
    shares, crowd, total = np.zeros(len(gold)), 0.0, 0.0
    for tasks in believed:
        crowd += tasks + _PRIOR_TASKS_PER_CLASS
    most = _MOST_CROWD_TASKS_PER_CLASS * len(gold)
    for k in range(len(gold)):
        shares[k] = (believed[k] + _PRIOR_TASKS_PER_CLASS) * (most / crowd if crowd > most else 1.0) + gold[k]
        total += shares[k]
    for k in range(len(gold)):
        shares[k] /= total
    return shares


@kernel
def _fit_pool(counts: Floats, right: Floats, seen: Floats, shares: Floats, recall: Floats, mistakes: Floats) -> float:
    """Fill the pool's `recall[class]` and `mistakes[label, class]`, and return its accuracy.

    With a sheet of `counts` per worker, `right` and `seen` are filled from them first.
    """
    workers, classes = seen.shape
    own_sheets = len(counts) == workers
    pool_seen, all_parts = np.zeros(classes), 0.0
    # The prior is a worker who knows, or else guesses by the classes' shares. It never overrules a lone label.
    by_chance = 0.0
    for k in range(classes):
        by_chance += shares[k] * shares[k]
    all_right, all_seen = 2 * (USUAL_SKILL + (1 - USUAL_SKILL) * by_chance), 2.0
    for who in range(workers):
        labels = 0.0
        for k in range(classes):
            if own_sheets:
                right[who, k], seen[who, k] = counts[who, k, k], 0.0
                for given in range(classes):
                    seen[who, k] += counts[who, given, k]
            labels += seen[who, k]
        part = 1 / (1 + labels / _MOST_IN_POOL)
        for k in range(classes):
            recall[k] += part * right[who, k]
            pool_seen[k] += part * seen[who, k]
            all_right += part * right[who, k]
        all_seen += part * labels
        all_parts += part * part * labels
        if who < len(counts):
            for given in range(classes):
                for k in range(classes):
                    mistakes[given, k] += counts[who, given, k] * (part if own_sheets else 1.0)

    accuracy = all_right / all_seen
    prior = _pool_mistakes_prior(mistakes, shares, all_parts / all_seen if own_sheets else 1.0)
    for k in range(classes):
        recall[k] = (recall[k] + _POOL_RECALL_PRIOR * accuracy) / (pool_seen[k] + _POOL_RECALL_PRIOR)
        total = 0.0
        for given in range(classes):
            mistakes[given, k] += prior * shares[given] / (1 - shares[k])
            total += mistakes[given, k] if given != k else 0.0
        for given in range(classes):
            mistakes[given, k] = mistakes[given, k] / total if given != k else 1.0
    return accuracy


@helper
def _pool_mistakes_prior(mistakes: Floats, shares: Floats, noise: float) -> float:
    """Large when mistakes fall much as guesses would. Among many classes, chance alone makes pairs look confused."""
    excess, unit = _FIRMNESS * _POOL_MISTAKES_PRIOR, _FIRMNESS * _POOL_MISTAKES_PRIOR**2
    for k in range(len(shares)):
        wrong = -mistakes[k, k]
        for given in range(len(shares)):
            wrong += mistakes[given, k]
        for given in range(len(shares)):
            if given != k:
                chance = shares[given] / (1 - shares[k])
                gap = mistakes[given, k] - wrong * chance
                excess += gap * gap - noise * wrong * chance * (1 - chance)
                unit += wrong * wrong * chance * (1 - chance)
    most = _STRONGEST * len(shares)
    return unit / excess if excess * most > unit else most


@kernel
def _learn_strengths(statistics: Arrays, accuracy: float, recall: Floats, mistakes: Floats, strengths: Floats) -> None:
    """At each stage, the squared deviations beyond their sampling noise, over what a unit of spread would give."""
    counts, right, seen, by_class = statistics[0], statistics[1][0], statistics[1][1], statistics[2]
    workers, classes = seen.shape
    # Beliefs are fractions, so their sums vary less than counts would. These are the variances per unit of belief.
    noise, mistake_noise, spread = np.zeros(classes), np.zeros(classes), np.zeros(classes)
    for k in range(classes):
        labels, wrong = 1e-9, 1e-9
        for who in range(workers):
            labels += seen[who, k]
            wrong += seen[who, k] - right[who, k]
        squares_right, squares_wrong = by_class[3, k], by_class[2, k] - by_class[3, k]
        noise[k] = (squares_right * (1 - recall[k]) / recall[k] + squares_wrong * recall[k] / (1 - recall[k])) / labels
        mistake_noise[k] = squares_wrong / wrong
        for given in range(classes):
            spread[k] += mistakes[given, k] * (1 - mistakes[given, k])

    excess, unit = np.zeros(3), np.zeros(3)
    for who in range(workers):
        labels, hits, expected, variance = 0.0, 0.0, 0.0, 0.0
        for k in range(classes):
            labels += seen[who, k]
            hits += right[who, k]
            expected += seen[who, k] * recall[k]
            variance += seen[who, k] * noise[k] * recall[k] * (1 - recall[k])
        precision = 1 / ((labels + _USUAL_FOR_SKILL) * (labels + _USUAL_FOR_SKILL))
        excess[0] += precision * ((hits - expected) * (hits - expected) - variance)
        unit[0] += precision * labels * labels * accuracy * (1 - accuracy)
        skill = _odds_ratio(hits, expected, labels, accuracy, 1.0)
        for k in range(classes):
            count, wrong = seen[who, k], seen[who, k] - right[who, k]
            if count < 1e-9:
                continue
            implied = _scaled(recall[k], skill)
            free = 1 - count / (labels + 1)  # The part of this class's noise that the fitted skill has not absorbed.
            variance = count * free * implied * (1 - implied)
            gap = right[who, k] - count * implied
            precision = 1 / ((count + _USUAL_FOR_RECALL) * (count + _USUAL_FOR_RECALL))
            excess[1] += precision * (gap * gap - variance * noise[k])
            unit[1] += precision * count * free * variance
            if len(counts) == workers:
                precision = 1 / ((wrong + _USUAL_FOR_MISTAKES) * (wrong + _USUAL_FOR_MISTAKES))
                for given in range(classes):
                    gap = counts[who, given, k] - wrong * mistakes[given, k] if given != k else 0.0
                    excess[2] += precision * gap * gap
                excess[2] -= precision * wrong * mistake_noise[k] * spread[k]
                unit[2] += precision * wrong * wrong * spread[k]

    strengths[0], strengths[1], strengths[2] = _USUAL_FOR_SKILL, _USUAL_FOR_RECALL, _USUAL_FOR_MISTAKES
    for stage in range(3):
        correlation = (excess[stage] + _FIRMNESS / (strengths[stage] + 1)) / (unit[stage] + _FIRMNESS)
        strength = 1 / correlation - 1 if correlation > 1 / (_STRONGEST + 1) else _STRONGEST
        strengths[stage] = strength if strength > _WEAKEST else _WEAKEST


@kernel
def _fit_workers(
    statistics: Arrays, accuracy: float, pool: Floats, mistakes: Floats, strengths: Floats, before: Floats, out: Arrays
) -> float:
    """Fill the workers' arrays of `out`, and return how far recall has moved from `before` on the average label."""
    counts, right, seen = statistics[0], statistics[1][0], statistics[1][1]
    recall, log_chance, log_miss, weight, _ = out
    workers, classes = seen.shape
    moved, all_labels = 0.0, 1.0
    for who in range(workers):
        labels, hits, expected, balanced = 0.0, 0.0, 0.0, 0.0
        for k in range(classes):
            labels += seen[who, k]
            hits += right[who, k]
            expected += seen[who, k] * pool[k]
        skill = _odds_ratio(hits, expected, labels, accuracy, strengths[0])
        for k in range(classes):
            own = (right[who, k] + strengths[1] * _scaled(pool[k], skill)) / (seen[who, k] + strengths[1])
            own = own if own < 1 - 1e-9 else 1 - 1e-9
            recall[who, k] = own
            balanced += own / classes
            moved += seen[who, k] * abs(own - before[who, k])
            if len(log_miss):
                log_miss[who, k] = math.log(1 - own)
                continue
            per_mistake = (1 - own) / (seen[who, k] - right[who, k] + strengths[2])
            for given in range(classes):
                chance = per_mistake * (counts[who, given, k] + strengths[2] * mistakes[given, k])
                log_chance[who, given, k] = math.log(own if given == k else chance)
        # The mean over classes is at chance for a worker who always gives the same label, however often that is right.
        weight[who] = math.log((classes - 1) * balanced / (1 - balanced))
        all_labels += labels
    return moved / all_labels


@helper
def _odds_ratio(hits: float, expected: float, labels: float, accuracy: float, strength: float) -> float:
    """A worker's odds of being right, over the pool's odds on the same mix of classes."""
    right, wrong = strength * accuracy, strength * (1 - accuracy)
    return (hits + right) / (labels - hits + wrong) * (labels - expected + wrong) / (expected + right)


@helper
def _scaled(chance: float, odds_ratio: float) -> float:
    return odds_ratio * chance / (odds_ratio * chance + 1 - chance)
