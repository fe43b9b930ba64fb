"""Buy in growing batches what teaches the learner, since each batch makes a part of the next ones needless."""

import math

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.policy.certify.fitted_model import FittedModel

_LEAST_GROWTH = 0.2  # Of the answers so far. A smaller batch teaches too little to be worth a round.
_GROWTH_FOR_ROUNDS = 5  # But a job that aims for very many makes do with this over their number.
_LEAST_BATCH = 20  # Minutes of a person's work, beside which the seconds of a fit do not count.
_FAST_GROWTH = 2  # Where rounds are scarce, or may well be wasted.
_POOL = 2  # A batch is a random part of so many times its size. The very most doubtful are alike, and often odd.
_WORTH_BATCHES = 0.1  # Of the job's cost: what first labels must come to.
_ROUNDS_FOR_FURTHER_LABELS = 3


def answers_now(fitted: FittedModel, wanted: float) -> int:
    """How many of the experts' answers to buy in this round, of so many in all. 0 if batches would gain nothing."""
    state, rounds = fitted.state, fitted.rounds_of_labels
    if state.features is None or rounds <= 0:
        return 0
    known = max(int((state.votes.expert != UNKNOWN).sum()), 1)
    if not fitted.posterior.reads_content:
        # Where most tasks have labels, and even those have taught nothing, more answers would not either.
        is_hopeless = (state.votes.overlap[state.offered] > 0).mean() > 0.5
        tries = max(known, int((~state.is_unasked).sum()))  # Declined tasks were tries too.
        return 0 if is_hopeless else _fast_batch(tries, wanted)
    if wanted < _LEAST_GROWTH * known:
        return 0
    growth = (1 + wanted / known) ** (1 / rounds) - 1  # The same in each round.
    least_growth = min(_LEAST_GROWTH, _GROWTH_FOR_ROUNDS / fitted.rounds.aim)
    least = max(least_growth * known, min(_LEAST_BATCH, _LEAST_GROWTH * known))
    return math.floor(min(max(growth * known, least) + 1, wanted))


def labels_now(fitted: FittedModel, task: Offsets, wants_label: Flags, quote: float) -> Flags:
    """Where first labels are dear, only a batch of tasks gets one. The learner may then be sure of the others."""
    state, has_labels = fitted.state, fitted.state.votes.overlap > 0
    is_first = wants_label & ~has_labels[task]
    if not fitted.posterior.reads_content or not is_first.any():
        return wants_label
    size = _fast_batch(int(has_labels.sum()), int(is_first.sum()))
    is_dear = state.prices[fitted.route.source[0]] * is_first.sum() > _WORTH_BATCHES * quote
    if not size or not is_dear or fitted.rounds_of_labels <= _ROUNDS_FOR_FURTHER_LABELS:
        return wants_label
    return (wants_label & ~is_first) | most_telling(fitted, task, is_first, size)


def _fast_batch(so_far: int, wanted: float) -> int:
    """0 unless it leaves at least as much again for later."""
    return _FAST_GROWTH * so_far if wanted > 2 * _FAST_GROWTH * so_far else 0


def most_telling(fitted: FittedModel, task: Offsets, among: Flags, size: int) -> Flags:
    """So many of the tasks `among` these. Those with the same content have the same loss, so twins come last."""
    expected_loss: Floats = fitted.predictions.expected_loss[task]
    luck = Stream.JOB_LESSONS.rng(fitted.state.seed, len(fitted.state.orders)).random(len(task))
    places = np.flatnonzero(among)
    pool = places[np.lexsort((luck[places], -expected_loss[places]))][: int(_POOL * size)]
    is_twin = expected_loss[pool] == np.roll(expected_loss[pool], 1)
    is_chosen = np.zeros(len(task), bool)
    is_chosen[pool[np.lexsort((luck[pool], is_twin))][:size]] = True
    return is_chosen
