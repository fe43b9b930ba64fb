"""Divide the experts' share of the tasks among the questions.

Each question sends its own least certain tasks, and an expert answers all of a task's questions. A question's forecast
counts only the tasks that it sends itself, so it holds however the questions' errors are related. The price takes
their tasks to coincide no more than by chance. Then the shares that the crowd keeps multiply, and their logarithms add.
"""

from collections.abc import Mapping

import numpy as np

from crowdcost.core.labels import Floats
from crowdcost.planning.forecasting.curve import SHARES

_NEARLY_ALL = 1 - 1e-12  # Stands for a share of 1, whose logarithm is infinite.


def divide(totals: Floats, needs: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each question's share, for each total. The next task always goes to the question in most need.

    `needs` has a question's need once it has sent each of `SHARES`. One that rises again counts as its lowest yet.
    """
    falling = {name: np.minimum.accumulate(need) for name, need in needs.items()}
    levels = np.unique(np.concatenate(list(falling.values())))[::-1]
    # From nothing sent, what each question must send for its need to fall to each level.
    sent = {name: np.r_[0, np.interp(-levels, -need, _additive(SHARES))] for name, need in falling.items()}
    in_all = np.sum(list(sent.values()), axis=0)
    return {name: -np.expm1(-np.interp(_additive(totals), in_all, own)) for name, own in sent.items()}


def marginal_gain(errors: Floats) -> Floats:
    """A need for `divide` that gives the fewest errors in all: the best rate at which sending more lowers `errors`."""
    sent = _additive(SHARES)
    gain, further = errors[:, None] - errors, sent - sent[:, None]
    rates = np.divide(gain, further, out=np.full_like(gain, -np.inf), where=further > 0)
    best: Floats = rates.max(axis=1)
    best[-1] = best[-2]  # Nothing lies beyond all of the tasks.
    return best


def _additive(shares: Floats) -> Floats:
    sent: Floats = -np.log1p(-np.minimum(shares, _NEARLY_ALL))
    return sent
