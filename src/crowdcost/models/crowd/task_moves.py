"""The chain's moves on what is hidden of each task.

Two readings explain a split vote about equally well: the leaning with little ambiguity, or the rival with much. A chain
that must propose the swap seldom crosses between them, so here it is summed over, and then drawn.
"""

import math

from numpy.random import Generator

from crowdcost.core.kernels import helper, routine
from crowdcost.core.labels import Codes, Floats
from crowdcost.models.crowd.categorical import pick
from crowdcost.models.crowd.chain import ChainState, Counts, Scratch
from crowdcost.models.crowd.likelihood import LabelModel, Observed, label_chance, truth_chance

_FROM_VOTES = 0.85  # How often a proposed class is one of the task's own labels.
_LABELS_PER_SCALING = 16  # So many chances can be multiplied without underflow.


@routine
def move_pairs(observed: Observed, state: ChainState, ambiguity: Floats, scratch: Scratch, rng: Generator) -> None:
    """Update the two classes of each task by Metropolis, and fill `scratch.fit`."""
    starts, worker, label, gold = observed
    tasks, leaning, confused, (fit, proposed) = state.tasks, state.leaning, state.confused, scratch[:2]
    model, classes, levels = LabelModel(state.ways, state.favourite, confused, leaning), len(leaning), len(ambiguity)
    for task in range(len(gold)):
        first, labels = starts[task], starts[task + 1] - starts[task]
        lean = label[first + int(rng.random() * labels)] if rng.random() < _FROM_VOTES else int(rng.random() * classes)
        rival = label[first + int(rng.random() * labels)] if rng.random() < _FROM_VOTES else lean
        if rival == lean:
            rival = (lean + 1 + int(rng.random() * (classes - 1))) % classes
        one, other, odds = tasks[task, 0], tasks[task, 1], 0.0
        is_new = (lean + rival != one + other) | (lean * rival != one * other)
        for option in range(1 + is_new):
            one, other, chances = (lean, rival, proposed) if option else (one, other, fit[task])
            for level in range(levels):
                chances[level] = leaning[one] * confused[one, other]
                chances[levels + level] = leaning[other] * confused[other, one]
            for_one, for_other, log_scale = 0, 0, 0.0
            for turn in range(labels):
                who, given = worker[first + turn], label[first + turn]
                for_one, for_other = for_one + (given == one), for_other + (given == other)
                # The chance is linear in the ambiguity, and a swap turns its slope round.
                straight = label_chance(model, who, given, one, other, 0.0)
                swapped = label_chance(model, who, given, other, one, 0.0)
                slope = label_chance(model, who, given, one, other, 1.0) - straight
                for level in range(levels):
                    chances[level] *= straight + slope * ambiguity[level]
                    chances[levels + level] *= swapped - slope * ambiguity[level]
                if turn % _LABELS_PER_SCALING == _LABELS_PER_SCALING - 1:
                    scale = 0.0
                    for chance in chances:
                        scale += chance
                    for side in range(2 * levels):
                        chances[side] /= scale
                    log_scale += math.log(scale)
            if is_new:
                total = 0.0
                for level in range(levels):
                    total += chances[level] * _level_chance(state, gold[task], one, other, level)
                    total += chances[levels + level] * _level_chance(state, gold[task], other, one, level)
                shares = for_one / labels, for_other / labels
                proposal = _proposal(shares[0], shares[1], classes) + _proposal(shares[1], shares[0], classes)
                odds = log_scale + math.log(total / proposal) - odds
        if is_new and math.log(rng.random()) < odds:
            tasks[task, 0], tasks[task, 1] = lean, rival
            for side in range(2 * levels):
                fit[task, side] = proposed[side]


@routine
def move_levels(gold: Codes, state: ChainState, scratch: Scratch, counts: Counts, rng: Generator) -> None:
    """Draw which of each task's two classes is its leaning, and its level, and count the levels."""
    tasks, (fit, weights), levels = state.tasks, scratch[:2], state.level.shape[1]
    for task in range(len(gold)):
        lean, rival, truth = tasks[task, 0], tasks[task, 1], gold[task]
        for level in range(levels):
            weights[level] = fit[task, level] * _level_chance(state, truth, lean, rival, level)
            weights[levels + level] = fit[task, levels + level] * _level_chance(state, truth, rival, lean, level)
        level = pick(weights, rng)
        if level >= levels:
            lean, rival, level = rival, lean, level - levels
            for side in range(levels):
                fit[task, side], fit[task, levels + side] = fit[task, levels + side], fit[task, side]
        tasks[task, 0], tasks[task, 1], tasks[task, 2] = lean, rival, level
        counts.level[lean, level] += 1
        counts.gold[lean, level, 0 if truth == lean else 1] += truth >= 0


@routine
def count_classes(gold: Codes, state: ChainState, counts: Counts, with_tables: bool, rng: Generator) -> None:
    """Count the leanings and the rivals. Where gold shows a task to mislead, draw whether the rival did it."""
    for task in range(len(gold)):
        lean, rival, truth = state.tasks[task, 0], state.tasks[task, 1], gold[task]
        counts.leaning[lean] += 1
        counts.confused[lean, rival] += with_tables
        if truth >= 0 and truth != lean:
            by_rival, otherwise = state.rival_is_true[0], state.rival_is_true[1] * state.hidden[lean, truth]
            is_rival = truth == rival and rng.random() * (by_rival + otherwise) < by_rival
            counts.rival_is_true[0 if is_rival else 1] += 1
            counts.hidden[lean, truth] += with_tables and not is_rival


@helper
def _proposal(lean_share: float, rival_share: float, classes: int) -> float:
    """The chance of proposing a leaning and a rival that have these shares of the task's labels."""
    of_lean = _FROM_VOTES * lean_share + (1 - _FROM_VOTES) / classes
    return of_lean * (_FROM_VOTES * rival_share + (1 - _FROM_VOTES * (1 - lean_share)) / (classes - 1))


@helper
def _level_chance(state: ChainState, truth: int, lean: int, rival: int, level: int) -> float:
    """The chance of a level, and of the gold if there is any."""
    chance: float = state.level[lean, level]
    if truth < 0:
        return chance
    hidden, misled = state.hidden[lean, truth], state.misled[lean, level]
    return chance * truth_chance(truth == lean, truth == rival, hidden, misled, state.rival_is_true[0])
