"""What the Markov chain that fits a crowd keeps. Its kernels change these arrays in place, and make none."""

from typing import NamedTuple

import numpy as np

from crowdcost.core.labels import Codes, Floats


class Priors(NamedTuple):
    ambiguity: Floats
    level_shape: Floats  # Gamma shapes of the Dirichlet that leanings share.
    way_shape: Floats  # Gamma shapes of the Dirichlet that workers share.
    rate: float  # The rate of both.
    leaning: Floats  # Pseudo-counts.
    confused: Floats  # [leaning, class]: pseudo-counts, for `hidden` too.
    rival_is_true: Floats  # Pseudo-counts for yes and no.
    logit_centre: Floats
    logit_spread: Floats


class ChainState(NamedTuple):
    """One version of `model.Crowd`, and what only the chain needs."""

    tasks: Codes  # [task]: leaning, rival, level.
    leaning: Floats
    level: Floats
    misled: Floats
    rival_is_true: Floats  # Yes and no.
    ways: Floats
    favourite: Codes
    confused: Floats
    hidden: Floats
    level_prior: Floats
    way_prior: Floats
    logits: Floats


class Counts(NamedTuple):
    """Tallies of one sweep. Whatever draws from one empties it."""

    leaning: Floats
    level: Floats
    ways: Floats
    confused: Floats
    hidden: Floats
    rival_is_true: Floats
    gold: Floats  # [leaning, level]: gold that is the leaning, and gold that is not.


class Scratch(NamedTuple):
    # [task]: the chance of its two classes and its labels, by level, and then by level with the two swapped.
    fit: Floats
    weights: Floats  # As a row of `fit`.
    favourite: Codes  # [worker]
    odds: Floats  # [worker]
    logits: Floats  # [2, logit]
    tables: Floats  # [way or level]


def workspace(state: ChainState) -> tuple[Counts, Scratch]:
    tallied = state.leaning, state.level, state.ways, state.confused, state.hidden, state.rival_is_true
    levels, (workers, ways) = state.level.shape[1], state.ways.shape
    counts = Counts._make([*map(np.zeros_like, tallied), np.zeros((*state.level.shape, 2))])
    return counts, Scratch(
        fit=np.empty((len(state.tasks), 2 * levels)),
        weights=np.empty(2 * levels),
        favourite=np.empty_like(state.favourite),
        odds=np.empty(workers),
        logits=np.empty((2, len(state.logits))),
        tables=np.empty(max(ways, levels)),
    )
