"""How far a weighted sum of errors may be from its mean: Wilson's score interval, for any weights and errors.

An end of the interval lies `z` standard deviations from the estimate, by the variance that the sample would have if
that end were the truth. That variance is of the likeliest distribution with that mean, which makes large errors in
that direction more common. It may also hold errors that the sample has not shown, so an interval never shrinks to
nothing for want of them. With equal weights it is never narrower than Wilson's for a share.

All tables are by [row, measure]. The distances are upwards: for the other end, negate the tables.
"""

import numpy as np

from crowdcost.core.labels import Floats

_STEPS = 16  # Of bisection, each of which halves the doubt about a distance.
# After a few errors, Wilson's interval is too sure that there are more. With this part of its tilt, that end is the
# mid-p one to the second order: (z^2 / 3 + 1 / 6) / (z^2 / 2), at z = 2.
_LESS_TILT = 0.75


def distance(error: Floats, count: Floats, give: Floats, least: Floats, z: float) -> Floats:
    """[measure]. Each row stands for `count` weighted and centred errors, which fall by `give` of the distance."""
    count, give = count[:, None], give[:, None]
    spread = z * np.sqrt((count * error**2).sum(axis=0))
    low = np.maximum(least, 0)
    high: Floats = np.maximum(low, spread + z**2 * error.max(axis=0, initial=0))
    if not high.any():
        return high
    with np.errstate(divide="ignore", invalid="ignore"):
        for _ in range(_STEPS):
            middle = (low + high) / 2
            shifted, limit = error - give * middle, middle / z**2
            squares, tilt = count * shifted**2, shifted / limit
            variance = np.maximum((squares / (1 - tilt)).sum(axis=0), (squares / (1 - _LESS_TILT * tilt)).sum(axis=0))
            is_inside = (shifted.max(axis=0, initial=0) >= limit) | (middle**2 < z**2 * variance)
            low, high = np.where(is_inside, middle, low), np.where(is_inside, high, middle)
    return high


def unseen(room: Floats, count: Floats, weight: Floats, give: Floats, z: float) -> Floats:
    """[measure]: how much a sample may have missed altogether.

    Each row is `count` tasks that were not drawn, and that may each lie `room` above their guess. The errors that are
    hardest to see are large ones on tasks with a large `weight`, but those tasks can hold only so much.
    """
    hidden = z**2 * weight[:, None] * room / (1 + z**2 * give[:, None])
    order = np.argsort(-hidden, axis=0)
    held = np.take_along_axis(count[:, None] * room, order, axis=0).cumsum(axis=0)
    most: Floats = np.minimum(np.take_along_axis(hidden, order, axis=0), held).max(axis=0, initial=0)
    return most
