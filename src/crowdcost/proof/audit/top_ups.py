"""More answers for an audit that could not tell, within the risk that its first sample had.

The sizes are fixed by the first sample, and each has its own part of the risk which that sample left. So the answers
decide only whether to go on, and the risks add up to no more than was stated, however many top-ups there are.
"""

from collections.abc import Sequence

import numpy as np

from crowdcost.core.labels import Flags, Offsets
from crowdcost.proof.audit.random_sample import draw

GROWTH = 3
_KEPT_BACK = 0.2


def level_at(step: int, spare: float) -> float:
    """`spare` is the risk left at one end. Top-ups take 1/2, 1/6, 1/12 and so on of it."""
    return 1 - 2 * spare / (step * (step + 1))


def stratified_level(level: float, step: int) -> float:
    """What such a sample leaves unspent is not known, so it keeps some risk back."""
    return level_at(step, _KEPT_BACK * (1 - level) / 2) if step else 1 - (1 - _KEPT_BACK) * (1 - level)


def top_ups(sheets: Sequence[Flags], pool: Flags, stratum: Offsets, seed: int) -> tuple[list[Flags], Offsets]:
    """The sample after each top-up that is whole, and the tasks that the next one lacks. All are from the `pool`.

    Only the first sheet sets a size. To score whatever has come in since would be a further look each time.
    """
    sheet = np.select(sheets, range(len(sheets)), len(sheets))
    asked, queue = sheet < len(sheets), draw(len(pool), len(pool), seed)
    queue = queue[np.argsort(sheet[queue], kind="stable")]
    queue = queue[pool[queue]]
    turn = np.zeros(len(queue))  # In units of the stratum's part of the first sample.
    for number in np.unique(stratum[queue]):
        own = stratum[queue] == number
        turn[own] = np.arange(1, own.sum() + 1) / max(1, sheets[0][queue[own]].sum())
    order = np.argsort(turn, kind="stable")
    queue, turn, samples, taken = queue[order], turn[order], list[Flags](), sheets[0]
    while not taken[queue].all():
        wanted = queue[turn <= GROWTH ** (len(samples) + 1)]
        if not asked[wanted].all():
            return samples, wanted[~asked[wanted]]
        samples.append(taken := np.isin(np.arange(len(pool)), wanted))
    return samples, queue[:0]
