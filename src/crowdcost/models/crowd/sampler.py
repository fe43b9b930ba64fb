"""A sweep of the Markov chain that fits a crowd, and its moves on the workers and on what all tasks share."""

import math

from numpy.random import Generator

from crowdcost.core.kernels import kernel, routine
from crowdcost.core.labels import Floats
from crowdcost.models.crowd.categorical import pick
from crowdcost.models.crowd.chain import ChainState, Counts, Priors, Scratch
from crowdcost.models.crowd.likelihood import TINY, LabelModel, Observed, Way, by_way, label_chance
from crowdcost.models.crowd.task_moves import count_classes, move_levels, move_pairs

_ROWS_PER_SWEEP = 10
_LABELS_PER_TURN = 25  # For each class. A turn's cost follows the classes, and a sweep's the labels.
_MOST_TURNS = 4


@kernel
def advance(
    observed: Observed, state: ChainState, priors: Priors, counts: Counts, scratch: Scratch, sweeps: int, rng: Generator
) -> None:
    """Run the chain for `sweeps` sweeps."""
    classes = len(state.leaning)
    for _ in range(sweeps):
        move_pairs(observed, state, priors.ambiguity, scratch, rng)
        # Levels and their shares hold each other back, and these moves visit no label, so they take several turns.
        for turn in range(_MOST_TURNS):
            if turn * classes * _LABELS_PER_TURN < len(observed.label):
                move_levels(observed.gold, state, scratch, counts, rng)
                _move_misled(counts.gold, state, priors, scratch.logits, rng)
                _move_prior(counts.level, state.level_prior, priors.level_shape, priors.rate, scratch.tables, rng)
                for lean in range(classes):
                    _draw_shares(counts.level[lean], state.level_prior, state.level[lean], rng)
        # With many classes the square tables would cost more than the labels, so they sit most sweeps out.
        with_tables = rng.random() * classes < _ROWS_PER_SWEEP
        count_classes(observed.gold, state, counts, with_tables, rng)
        _move_favourites(observed, state, priors.ambiguity, scratch, rng)
        _count_ways(observed, state, priors.ambiguity, counts, with_tables, rng)
        _move_prior(counts.ways, state.way_prior, priors.way_shape, priors.rate, scratch.tables, rng)
        for who in range(len(state.ways)):
            _draw_shares(counts.ways[who], state.way_prior, state.ways[who], rng)
        _draw_shares(counts.leaning, priors.leaning, state.leaning, rng)
        _draw_shares(counts.rival_is_true, priors.rival_is_true, state.rival_is_true, rng)
        for lean in range(classes * with_tables):
            _draw_shares(counts.confused[lean], priors.confused[lean], state.confused[lean], rng)
            _draw_shares(counts.hidden[lean], priors.confused[lean], state.hidden[lean], rng)


@routine
def _move_favourites(
    observed: Observed, state: ChainState, ambiguity: Floats, scratch: Scratch, rng: Generator
) -> None:
    """Update each worker's favourite class by Metropolis."""
    (starts, worker, label, _), tasks, proposed, odds = observed, state.tasks, scratch.favourite, scratch.odds
    for who in range(len(proposed)):
        proposed[who], odds[who] = rng.random() * len(state.leaning) // 1, 1.0
    model = LabelModel(state.ways, state.favourite, state.confused, state.leaning)
    proposal = LabelModel(state.ways, proposed, state.confused, state.leaning)
    for task in range(len(tasks)):
        lean, rival, swayed = tasks[task, 0], tasks[task, 1], ambiguity[tasks[task, 2]]
        for row in range(starts[task], starts[task + 1]):
            who, given = worker[row], label[row]
            ratio = odds[who] * label_chance(proposal, who, given, lean, rival, swayed)
            ratio /= label_chance(model, who, given, lean, rival, swayed)
            odds[who] = 1e-250 if ratio < 1e-250 else 1e250 if ratio > 1e250 else ratio
    for who in range(len(proposed)):
        if rng.random() < odds[who]:
            state.favourite[who] = proposed[who]


@routine
def _count_ways(
    observed: Observed, state: ChainState, ambiguity: Floats, counts: Counts, with_tables: bool, rng: Generator
) -> None:
    """Draw the way behind every label, and count it."""
    (starts, worker, label, _), tasks = observed, state.tasks
    model = LabelModel(state.ways, state.favourite, state.confused, state.leaning)
    for task in range(len(tasks)):
        lean, rival, swayed = tasks[task, 0], tasks[task, 1], ambiguity[tasks[task, 2]]
        for row in range(starts[task], starts[task + 1]):
            way = pick(by_way(model, worker[row], label[row], lean, rival, swayed), rng)
            counts.ways[worker[row], way] += 1
            counts.confused[lean, label[row]] += with_tables & (way == Way.SLIP)
            counts.leaning[label[row]] += way == Way.GUESS


@routine
def _draw_shares(counts: Floats, prior: Floats, shares: Floats, rng: Generator) -> None:
    """Draw from Dirichlet(prior + counts). A prior of zero gives a share of zero."""
    total = 0.0
    for index in range(len(prior)):
        shares[index] = rng.standard_gamma(prior[index] + counts[index]) + TINY if prior[index] > 0 else 0.0
        total, counts[index] = total + shares[index], 0.0
    for index in range(len(prior)):
        shares[index] /= total


@routine
def _move_prior(counts: Floats, prior: Floats, shape: Floats, rate: float, tables: Floats, rng: Generator) -> None:
    """Update the Dirichlet `prior` that the rows of `counts` share, itself Gamma(shape, rate).

    Table counts and one Beta variable per row make this conjugate (Teh et al. 2006).
    """
    strength = 0.0
    for column in range(len(prior)):
        strength, tables[column] = strength + prior[column], 0.0
    for row in range(len(counts)):
        total = 0.0
        for column in range(len(prior)):
            total += counts[row, column]
            for seated in range(int(counts[row, column])):
                tables[column] += rng.random() * (prior[column] + seated) < prior[column]
        if total > 0:
            rate += math.log1p(rng.standard_gamma(total) / (rng.standard_gamma(strength) + TINY))
    for column in range(len(prior)):
        prior[column] = rng.standard_gamma(shape[column] + tables[column]) / rate + TINY


@routine
def _move_misled(gold: Floats, state: ChainState, priors: Priors, ends: Floats, rng: Generator) -> None:
    """Update the log-odds of misleading: on clear tasks, on the most ambiguous, then an offset for each leaning.

    Elliptical slice sampling (Murray et al. 2010) needs no step size, and draws from the prior when there is no gold.
    """
    logits, misled, ambiguity, centre = state.logits, state.misled, priors.ambiguity, priors.logit_centre
    classes, levels = misled.shape
    for index in range(len(logits)):
        ends[0, index] = logits[index] - centre[index]
        ends[1, index] = priors.logit_spread[index] * rng.standard_normal()
    angle, low, high, threshold = 0.0, 0.0, 0.0, math.inf
    while True:
        for index in range(len(logits)):
            logits[index] = centre[index] + ends[0, index] * math.cos(angle) + ends[1, index] * math.sin(angle)
        fit = 0.0
        for lean in range(classes):
            for level in range(levels):
                along = ambiguity[level] / ambiguity[levels - 1]
                logit = logits[0] * (1 - along) + logits[1] * along + logits[2 + lean]
                misled[lean, level] = 1 / (1 + math.exp(-logit))
                seen = gold[lean, level, 0] + gold[lean, level, 1]
                if seen > 0:
                    fit += seen * math.log(misled[lean, level]) - gold[lean, level, 0] * logit
        if fit >= threshold:
            break
        if threshold == math.inf:
            threshold = fit + math.log(rng.random())
            angle = 2 * math.pi * rng.random()
            low, high = angle - 2 * math.pi, angle
        else:
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = low + (high - low) * rng.random()
    for lean in range(classes):
        for level in range(levels):
            gold[lean, level, 0] = gold[lean, level, 1] = 0.0
