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
_TRUSTS = np.linspace(0, 0.98, 50)


class _Seen(NamedTuple):
    starts: Offsets
    model: Codes
    label: Codes
    truth: Codes
    hint: Codes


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


def condition_tasks(crowd: Crowd, version: int, votes: Votes, rng: Generator, hint: Codes | None = None) -> Tasks:
    """Draw each task from its posterior. A pinned class is the task's truth.

    `hint` is a guess at each task from outside its own labels, such as a classifier's. It is trusted as far as the
    labels bear it out.
    """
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
    guess = np.zeros(votes.tasks, np.int32) if hint is None else hint
    seen = _Seen(votes.starts, models[votes.worker], votes.label, votes.pinned, guess)
    drawn, support = np.empty((4, votes.tasks), np.int32), np.empty(votes.tasks)
    _draw(seen, chances, np.ones(crowd.classes), drawn, support, rng)
    if hint is not None:
        _draw(seen, chances, _hint_odds(hint, support, chances.leaning), drawn, support, rng)
    return Tasks(crowd, version, *drawn)


def _hint_odds(hint: Codes, support: Floats, leaning: Floats) -> Floats:
    """By how much a hint for each class multiplies that leaning's odds, at the trust that fits the labels best.

    A hint is the leaning with chance `trust`, and otherwise a draw from the classes' shares.
    """
    lift = support / leaning[hint]
    trust = max(_TRUSTS, key=lambda trust: np.log(1 - trust + trust * lift).sum())
    odds: Floats = 1 + trust / ((1 - trust) * leaning)
    return odds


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
def _draw(seen: _Seen, crowd: _Version, hint_odds: Floats, drawn: Codes, support: Floats, rng: Generator) -> None:
    """Fill `drawn` with leanings, rivals, levels and truths, and `support` with the chance that the hint is right."""
    classes, levels = crowd.level.shape
    weights, gain = np.empty(classes * levels), np.zeros(classes)
    for task in range(len(support)):
        top = -math.inf
        for state in range(len(weights)):
            weights[state] = _weigh(seen, crowd, task, state // levels, state % levels, gain)
            top = weights[state] if weights[state] > top else top
        total = hinted = 0.0
        for state in range(len(weights)):
            weights[state] = math.exp(weights[state] - top)
            if state // levels == seen.hint[task]:
                weights[state] *= hint_odds[seen.hint[task]]
                hinted += weights[state]
            total += weights[state]
        support[task] = hinted / total
        lean, step = divmod(_pick(weights, rng), levels)
        rival, truth = _draw_rival(seen, crowd, task, lean, step, rng), int(seen.truth[task])
        if truth < 0:
            truth = lean
            if rng.random() < crowd.misled[lean, step]:
                truth = rival if rng.random() < crowd.rival_is_true else _pick(crowd.hidden[lean], rng)
        drawn[0, task], drawn[1, task], drawn[2, task], drawn[3, task] = lean, rival, step, truth
