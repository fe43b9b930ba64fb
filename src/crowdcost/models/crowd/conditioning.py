"""Draw what is hidden of real tasks, given their labels and any known truth, for the crowd to label them again."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import UNKNOWN, Codes, Floats, Votes
from crowdcost.models.crowd.categorical import pick
from crowdcost.models.crowd.drawing import Tasks
from crowdcost.models.crowd.likelihood import TINY, LabelModel, Observed, label_chance, truth_chance
from crowdcost.models.crowd.model import AMBIGUITY, Crowd


class _Version(NamedTuple):
    labels: LabelModel
    prior: Floats  # [leaning, level]
    misled: Floats
    hidden: Floats
    ambiguity: Floats
    rival_is_true: float


def condition_tasks(crowd: Crowd, version: int, votes: Votes, truth: Codes, rng: Generator) -> Tasks:
    """Draw each task's leaning, rival and level, given its labels and its `truth`."""
    drawn = np.empty((3, votes.tasks), np.int32)
    _draw(*_inputs(crowd, version, votes, truth), drawn, rng)
    return Tasks(crowd, version, drawn[0], drawn[1], drawn[2], truth)


def truth_chances(crowd: Crowd, version: int, votes: Votes) -> Floats:
    """[task, class]: the chance of each truth, given the task's labels alone."""
    parts = np.zeros((3, votes.tasks, crowd.classes))
    _sum_truths(*_inputs(crowd, version, votes, np.full(votes.tasks, UNKNOWN, np.int32)), parts)
    chances: Floats = parts[0] + parts[1] @ crowd.confused + parts[2] @ crowd.hidden
    return chances


def _inputs(crowd: Crowd, version: int, votes: Votes, truth: Codes) -> tuple[Observed, _Version]:
    # One more worker, the pool's average, stands for those whom the fit did not see.
    ways = np.vstack([crowd.ways[version], crowd.share @ crowd.ways[version]])
    favourite = np.append(crowd.favourite[version], UNKNOWN).astype(np.int32)
    labels = LabelModel(ways, favourite, crowd.confused, crowd.leaning[version])
    prior, rival_is_true = crowd.leaning[version, :, None] * crowd.level[version], float(crowd.rival_is_true[version])
    chances = _Version(labels, prior, crowd.misled[version], crowd.hidden, AMBIGUITY, rival_is_true)
    models = np.full(max(votes.workers, crowd.code.max() + 1), len(crowd.code), np.int32)
    models[crowd.code] = np.arange(len(crowd.code))
    return Observed(votes.starts, models[votes.worker], votes.label, truth), chances


@kernel
def _weigh_labels(observed: Observed, crowd: _Version, task: int, lean: int, step: int, gain: Floats) -> float:
    """The labels' log-chance if nobody gave the rival. Adds to `gain` what each class would gain by being the rival."""
    model, ambiguity, weight = crowd.labels, crowd.ambiguity[step], 0.0
    for row in range(observed.starts[task], observed.starts[task + 1]):
        who, given = observed.worker[row], observed.label[row]
        chance = label_chance(model, who, given, lean, UNKNOWN, ambiguity)
        if given != lean:
            gain[given] += math.log(label_chance(model, who, given, lean, given, ambiguity) / chance)
        weight += math.log(chance)
    return weight


@kernel
def _weigh_truth(crowd: _Version, truth: int, lean: int, step: int, is_rival: float) -> float:
    if truth == UNKNOWN:
        return 1.0
    hidden, misled = crowd.hidden[lean, truth], crowd.misled[lean, step]
    return truth_chance(truth == lean, is_rival, hidden, misled, crowd.rival_is_true) + TINY**2


@kernel
def _weigh(observed: Observed, crowd: _Version, task: int, lean: int, step: int, gain: Floats) -> float:
    """The log-weight of a leaning and a level, over all rivals. Only those with a vote need a visit."""
    first, last, truth = observed.starts[task], observed.starts[task + 1], observed.gold[task]
    weight = math.log(crowd.prior[lean, step]) + _weigh_labels(observed, crowd, task, lean, step, gain)
    top = 0.0
    for row in range(first, last):
        top = gain[observed.label[row]] if gain[observed.label[row]] > top else top
    unvoted = math.exp(-top)
    total = unvoted * _weigh_truth(crowd, truth, lean, step, crowd.labels.confused[lean, truth])
    for row in range(first, last):
        rival = observed.label[row]
        if gain[rival] > 0:
            chance = crowd.labels.confused[lean, rival] * _weigh_truth(crowd, truth, lean, step, 1.0 * (rival == truth))
            total += chance * (math.exp(gain[rival] - top) - unvoted)
            gain[rival] = 0.0
    return weight + top + math.log(total)


@kernel
def _draw_rival(observed: Observed, crowd: _Version, task: int, lean: int, step: int, rng: Generator) -> int:
    weights, truth, top = np.zeros(len(crowd.prior)), observed.gold[task], 0.0
    _weigh_labels(observed, crowd, task, lean, step, weights)
    for gain in weights:
        top = gain if gain > top else top
    for rival in range(len(weights)):
        chance = crowd.labels.confused[lean, rival] * _weigh_truth(crowd, truth, lean, step, 1.0 * (rival == truth))
        weights[rival] = chance * math.exp(weights[rival] - top)
    return pick(weights, rng)


@kernel
def _weigh_states(observed: Observed, crowd: _Version, task: int, gain: Floats, weights: Floats) -> float:
    """Fill `weights` with the chance of each leaning and level, and return the log of what they summed to."""
    levels, top, total = len(crowd.ambiguity), -math.inf, 0.0
    for state in range(len(weights)):
        weights[state] = _weigh(observed, crowd, task, state // levels, state % levels, gain)
        top = weights[state] if weights[state] > top else top
    for state in range(len(weights)):
        weights[state] = math.exp(weights[state] - top)
        total += weights[state]
    for state in range(len(weights)):
        weights[state] /= total
    return top + math.log(total)


@kernel
def _draw(observed: Observed, crowd: _Version, drawn: Codes, rng: Generator) -> None:
    classes, levels = crowd.prior.shape
    weights, gain = np.empty(classes * levels), np.zeros(classes)
    for task in range(len(observed.gold)):
        _weigh_states(observed, crowd, task, gain, weights)
        lean, step = divmod(pick(weights, rng), levels)
        drawn[0, task], drawn[1, task], drawn[2, task] = lean, _draw_rival(observed, crowd, task, lean, step, rng), step


@kernel
def _sum_truths(observed: Observed, crowd: _Version, parts: Floats) -> None:
    """Three parts of each task's chances: on a class itself, and on a leaning's rows of `confused` and of `hidden`."""
    classes, levels = crowd.prior.shape
    weights, gain = np.empty(classes * levels), np.zeros(classes)
    for task in range(len(observed.gold)):
        total = _weigh_states(observed, crowd, task, gain, weights)
        for state in range(len(weights)):
            lean, step = divmod(state, levels)
            misled = crowd.misled[lean, step]
            parts[0, task, lean] += weights[state] * (1 - misled)
            parts[2, task, lean] += weights[state] * misled * (1 - crowd.rival_is_true)
            unvoted = math.log(crowd.prior[lean, step]) - total
            unvoted += _weigh_labels(observed, crowd, task, lean, step, gain)
            by_rival = misled * crowd.rival_is_true
            parts[1, task, lean] += by_rival * math.exp(unvoted)
            for row in range(observed.starts[task], observed.starts[task + 1]):
                rival = observed.label[row]
                extra = math.exp(unvoted + gain[rival]) - math.exp(unvoted)
                parts[0, task, rival] += by_rival * crowd.labels.confused[lean, rival] * extra
                gain[rival] = 0.0
