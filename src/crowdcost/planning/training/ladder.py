"""The sizes that a search for a target tries, and the order in which it tries them."""

import math
from dataclasses import dataclass

from crowdcost.planning.training.estimates import STEPS

FEWEST = 2


def ladder(largest: int, farthest: int) -> list[int]:
    """Sizes up to `farthest`, in equal ratios. They include `largest` and its halvings, which are measured anyway."""
    steps = range(-math.ceil(STEPS * math.log2(largest)), math.ceil(STEPS * math.log2(farthest / largest)))
    sizes = {math.floor(largest * 2 ** (step / STEPS)) for step in steps}
    return sorted(size for size in {*sizes, farthest} if size >= FEWEST)


@dataclass
class Climb:
    """A search of `sizes` for the fewest that reach a target: it doubles or halves from `start`, and then bisects."""

    sizes: list[int]
    start: int
    short: int | None = None  # The most that fell short.
    enough: int | None = None  # The fewest that reached the target.

    @property
    def has_reached(self) -> bool:
        return self.enough is not None

    @property
    def instances(self) -> int:
        """The fewest that reach the target, or else the most that were tried."""
        return self.enough or self.short or self.start

    def next_size(self) -> int | None:
        """None when the search is over."""
        untried = [size for size in self.sizes if (self.short or 0) < size < (self.enough or math.inf)]
        if not untried:
            return None
        if self.short and self.enough:
            return untried[len(untried) // 2]
        aim = 2 * self.short if self.short else self.enough // 2 if self.enough else self.start
        return min(untried, key=lambda size: abs(size - aim))

    def record(self, size: int, *, reaches: bool) -> None:
        if reaches:
            self.enough = size
        else:
            self.short = size
