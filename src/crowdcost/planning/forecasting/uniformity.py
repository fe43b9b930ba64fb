"""Whether the tasks without gold were bought as those with gold were. Only then does the gold speak for them."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Votes

_LEAST_TASKS = 30
_LEAST_Z = 3.5  # A uniform pilot goes past it about once in 2,000.


@dataclass(frozen=True)
class Unevenness:
    """Of the `tasks` without gold. If they are `steered`, those with split labels got more.

    Two labels on a task agree with a chance of `with_gold`, or `without`.
    """

    tasks: int
    is_steered: bool
    with_gold: float
    without: float


def unevenness(votes: Votes) -> Unevenness | None:
    """If chance sets a task's overlap, the share of its pairs of labels that agree has the same mean at any overlap."""
    several = votes.keep_tasks(votes.overlap > 1)
    agrees, overlap, has_gold = several.agreement, several.overlap.astype(float), several.gold != UNKNOWN
    if min(has_gold.sum(), (~has_gold).sum()) < _LEAST_TASKS:
        return None
    is_steered = abs(_z(overlap, has_gold)) > _LEAST_Z and _z(agrees[~has_gold], overlap[~has_gold]) < -_LEAST_Z
    if not is_steered and abs(_z(agrees, has_gold)) <= _LEAST_Z:
        return None
    others = int(np.count_nonzero((votes.gold == UNKNOWN) & (votes.overlap > 0)))
    return Unevenness(others, is_steered, float(agrees[has_gold].mean()), float(agrees[~has_gold].mean()))


def _z(values: Floats, others: Floats | Flags) -> float:
    """Their correlation, in standard deviations of what shuffling would give."""
    spread = values.std() * others.std()
    return (
        float(np.mean((values - values.mean()) * others) / spread * np.sqrt(len(values) - 1)) if spread > 1e-12 else 0.0
    )
