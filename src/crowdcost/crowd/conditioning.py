"""Draw what is hidden of real tasks, given their labels and any known truth, so that the crowd can label them again.

The chances here are those by which `drawing.py` draws, read backwards.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from crowdcost.crowd.drawing import Tasks
from crowdcost.crowd.model import AMBIGUITY, Crowd
from crowdcost.kernels import kernel
from crowdcost.labels import UNKNOWN, Codes, Floats, Offsets, Votes

# Keeps a label or a truth that the crowd could never have from ruling out every state.
_TINY = 1e-12


class _Seen(NamedTuple):
    starts: Offsets
    model: Codes
    label: Codes
    truth: Codes


class _Version(NamedTuple):
    leaning: Floats
    level: Floats
    misled: Floats
    ways: Floats
    favourite: Codes
    confused: Floats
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


def _inputs(crowd: Crowd, version: int, votes: Votes, truth: Codes) -> tuple[_Seen, _Version]:
    # One more worker, the pool's average, stands for those whom the fit did not see.
    ways = np.vstack([crowd.ways[version], crowd.share @ crowd.ways[version]])
    chances = _Version(
        crowd.leaning[version],
        crowd.level[version],
        crowd.misled[version],
        ways,
        np.append(crowd.favourite[version], UNKNOWN).astype(np.int32),
        crowd.confused,
        crowd.hidden,
        AMBIGUITY,
        float(crowd.rival_is_true[version]),
    )
    models = np.full(max(votes.workers, crowd.code.max() + 1), len(crowd.code), np.int32)
    models[crowd.code] = np.arange(len(crowd.code))
    return _Seen(votes.starts, models[votes.worker], votes.label, truth), chances


@kernel
def _pick(weights: Floats, rng: Generator) -> int:
    total = 0.0
    for weight in weights:
        total += weight
    left = rng.random() * total
    for index in range(len(weights)):
        left -= weights[index]
        if left < 0:
            return index
    return len(weights) - 1


@kernel
def _weigh_labels(seen: _Seen, crowd: _Version, task: int, lean: int, step: int, gain: Floats) -> float:
    """The labels' log-chance if nobody gave the rival. Adds to `gain` what each class would gain by being the rival."""
    doubt, weight = crowd.ambiguity[step], 0.0
    for row in range(seen.starts[task], seen.starts[task + 1]):
        who, said = seen.model[row], seen.label[row]
        chance = crowd.ways[who, 2] * crowd.confused[lean, said] + crowd.ways[who, 4] * crowd.leaning[said] + _TINY
        chance += crowd.ways[who, 3] * (said == crowd.favourite[who])
        if said == lean:
            chance += crowd.ways[who, 0] + crowd.ways[who, 1] * (1 - doubt)
        else:
            gain[said] += math.log1p(crowd.ways[who, 1] * doubt / chance)
        weight += math.log(chance)
    return weight


@kernel
def _truth_chance(crowd: _Version, truth: int, lean: int, step: int, is_rival: float) -> float:
    if truth < 0:
        return 1.0
    if truth == lean:
        return float(1 - crowd.misled[lean, step])
    if_misled = crowd.rival_is_true * is_rival + (1 - crowd.rival_is_true) * crowd.hidden[lean, truth]
    return float(crowd.misled[lean, step] * if_misled + _TINY**2)


@kernel
def _weigh(seen: _Seen, crowd: _Version, task: int, lean: int, step: int, gain: Floats) -> float:
    """The log-weight of a leaning and a level, over all rivals. Only those with a vote need a visit."""
    first, last, truth = seen.starts[task], seen.starts[task + 1], seen.truth[task]
    weight = math.log(crowd.leaning[lean] * crowd.level[lean, step]) + _weigh_labels(
        seen, crowd, task, lean, step, gain
    )
    top = 0.0
    for row in range(first, last):
        top = gain[seen.label[row]] if gain[seen.label[row]] > top else top
    unvoted = math.exp(-top)
    total = unvoted * _truth_chance(crowd, truth, lean, step, crowd.confused[lean, truth])
    for row in range(first, last):
        rival = seen.label[row]
        if gain[rival] > 0:
            chance = crowd.confused[lean, rival] * _truth_chance(crowd, truth, lean, step, 1.0 * (rival == truth))
            total += chance * (math.exp(gain[rival] - top) - unvoted)
            gain[rival] = 0.0
    return weight + top + math.log(total)


@kernel
def _draw_rival(seen: _Seen, crowd: _Version, task: int, lean: int, step: int, rng: Generator) -> int:
    weights, truth, top = np.zeros(len(crowd.leaning)), seen.truth[task], 0.0
    _weigh_labels(seen, crowd, task, lean, step, weights)
    for gain in weights:
        top = gain if gain > top else top
    for rival in range(len(weights)):
        chance = crowd.confused[lean, rival] * _truth_chance(crowd, truth, lean, step, 1.0 * (rival == truth))
        weights[rival] = chance * math.exp(weights[rival] - top)
    return _pick(weights, rng)


@kernel
def _weigh_states(seen: _Seen, crowd: _Version, task: int, gain: Floats, weights: Floats) -> float:
    """Fill `weights` with the chance of each leaning and level, and return the log of what they summed to."""
    levels, top, total = len(crowd.ambiguity), -math.inf, 0.0
    for state in range(len(weights)):
        weights[state] = _weigh(seen, crowd, task, state // levels, state % levels, gain)
        top = weights[state] if weights[state] > top else top
    for state in range(len(weights)):
        weights[state] = math.exp(weights[state] - top)
        total += weights[state]
    for state in range(len(weights)):
        weights[state] /= total
    return top + math.log(total)


@kernel
def _draw(seen: _Seen, crowd: _Version, drawn: Codes, rng: Generator) -> None:
    classes, levels = crowd.level.shape
    weights, gain = np.empty(classes * levels), np.zeros(classes)
    for task in range(len(seen.truth)):
        _weigh_states(seen, crowd, task, gain, weights)
        lean, step = divmod(_pick(weights, rng), levels)
        drawn[0, task], drawn[1, task], drawn[2, task] = lean, _draw_rival(seen, crowd, task, lean, step, rng), step


@kernel
def _sum_truths(seen: _Seen, crowd: _Version, parts: Floats) -> None:
    """Three parts of each task's chances: on a class itself, and on a leaning's rows of `confused` and of `hidden`."""
    classes, levels = crowd.level.shape
    weights, gain = np.empty(classes * levels), np.zeros(classes)
    for task in range(len(seen.truth)):
        total = _weigh_states(seen, crowd, task, gain, weights)
        for state in range(len(weights)):
            lean, step = divmod(state, levels)
            misled = crowd.misled[lean, step]
            parts[0, task, lean] += weights[state] * (1 - misled)
            parts[2, task, lean] += weights[state] * misled * (1 - crowd.rival_is_true)
            unvoted = math.log(crowd.leaning[lean] * crowd.level[lean, step]) - total
            unvoted += _weigh_labels(seen, crowd, task, lean, step, gain)
            by_rival = misled * crowd.rival_is_true
            parts[1, task, lean] += by_rival * math.exp(unvoted)
            for row in range(seen.starts[task], seen.starts[task + 1]):
                rival = seen.label[row]
                extra = math.exp(unvoted + gain[rival]) - math.exp(unvoted)
                parts[0, task, rival] += by_rival * crowd.confused[lean, rival] * extra
                gain[rival] = 0.0
