"""More answers for an audit that could not tell, within the risk that its first sample had.

The sizes are fixed by the first sample, and each has its own part of the risk which that sample left. So the answers
decide only whether to go on, and the risks add up to no more than was stated, however many top-ups there are.
"""

import numpy as np

from crowdcost.buying.audit import draw
from crowdcost.labels import Flags, Offsets

GROWTH = 3
_KEPT_BACK = 0.2


def step_of(first: Flags, asked: Flags, stratum: Offsets) -> int:
    """How many top-ups it takes to get from the `first` sample to all that were `asked`. Part of one counts as one."""
    start, now, step = _counts(first, stratum), _counts(asked, stratum), 0
    while (np.maximum(start, step > 0) * GROWTH**step < now).any():
        step += 1
    return step


def level_at(step: int, spare: float) -> float:
    """`spare` is the risk left at one end. Top-ups take 1/2, 1/6, 1/12 and so on of it."""
    return 1 - 2 * spare / (step * (step + 1))


def stratified_level(level: float, step: int) -> float:
    """What such a sample leaves unspent is not known, so it keeps some risk back."""
    return level_at(step, _KEPT_BACK * (1 - level) / 2) if step else 1 - (1 - _KEPT_BACK) * (1 - level)


def top_up(first: Flags, asked: Flags, stratum: Offsets, seed: int) -> Offsets:
    """The further tasks of the next step, in random order."""
    wanted = np.maximum(_counts(first, stratum), 1) * GROWTH ** (step_of(first, asked, stratum) + 1)
    queue = draw(len(asked), len(asked), seed)
    queue = queue[~asked[queue]]
    taken, turn = np.zeros(len(queue), bool), np.zeros(len(queue))
    for number, more in enumerate(wanted - _counts(asked, stratum)):
        own = np.flatnonzero(stratum[queue] == number)[:more]
        taken[own], turn[own] = True, np.linspace(0, 1, len(own))
    return queue[taken][np.argsort(turn[taken], kind="stable")]


def _counts(flags: Flags, stratum: Offsets) -> Offsets:
    return np.bincount(stratum[flags], minlength=stratum.max() + 1)
