"""Choose which of several sources are worth asking. Jobs and plans differ only in what they count as the cost."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

Chosen: TypeAlias = tuple[int, ...]


def stepwise(
    start: Chosen, neighbours: Callable[[Chosen], Iterable[Chosen]], cost: Callable[[Chosen], float]
) -> Chosen:
    """Move to the cheapest of the `neighbours` for as long as that is cheaper. To choose nothing is never an answer."""
    chosen = start
    lowest = None  # A cost is slow to work out, so the start gets one only if it has a rival.
    while trials := {trial: cost(trial) for trial in neighbours(chosen)}:
        if lowest is None:
            lowest = cost(chosen) if chosen else math.inf
        best = min(trials, key=trials.__getitem__)
        if trials[best] >= lowest:
            break
        chosen, lowest = best, trials[best]
    return chosen
