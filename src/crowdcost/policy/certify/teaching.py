"""Buy in growing batches what teaches the learner, since each batch makes a part of the next ones needless."""

import math

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets
from crowdcost.core.streams import Stream
from crowdcost.policy.certify.fitted_model import FittedModel

_LEAST_GROWTH = 0.2  # Of the answers so far. A smaller batch teaches too little to be worth a round.
_LEAST_LEFT = 0.1  # With fewer tasks than this part of them bound for the experts, teaching is over.
_BLIND_GROWTH = 2  # While the content has told nothing yet.
_POOL = 2  # A batch is a random part of so many times its size. The very most doubtful are alike, and often odd.


def lesson_size(fitted: FittedModel, escalated: int) -> int:
    """How many answers to buy now, of so many that the job needs unless it learns more. 0 if teaching is over."""
    state, rounds = fitted.state, fitted.rounds_of_labels
    if state.features is None or rounds <= 0:
        return 0
    known = max(int((state.votes.expert != UNKNOWN).sum()), 1)
    if not fitted.posterior.reads_content:
        return _BLIND_GROWTH * known if escalated > 2 * _BLIND_GROWTH * known else 0
    if escalated < _LEAST_LEFT * known:
        return 0
    # The answers grow by the same factor in each round, with one more for those who get what is left.
    growth = (1 + escalated / known) ** (1 / (rounds + 1)) - 1
    return min(math.ceil(max(growth, _LEAST_GROWTH) * known), escalated)


def most_telling(fitted: FittedModel, task: Offsets, among: Flags, size: int) -> Flags:
    """So many of the tasks `among` these. Those with the same content have the same loss, so twins come last."""
    expected_loss: Floats = fitted.predictions.expected_loss[task]
    luck = Stream.JOB_LESSONS.rng(fitted.state.seed, len(fitted.state.orders)).random(len(task))
    places = np.flatnonzero(among)
    pool = places[np.lexsort((luck[places], -expected_loss[places]))][: int(_POOL * size)]
    is_twin = np.concatenate(([False], expected_loss[pool][1:] == expected_loss[pool][:-1]))
    is_chosen = np.zeros(len(task), bool)
    is_chosen[pool[np.lexsort((luck[pool], is_twin))][:size]] = True
    return is_chosen
