"""The one correction to a simulated forecast: real crowds stray from the model by more than its posterior allows."""

from typing import NamedTuple

from crowdcost.core.labels import Floats


class Misfit(NamedTuple):
    """Each end of an interval takes the added variance of a count on so many tasks.

    benchmarks/intervals.py fits the three numbers, and judges them on crowds that they were not fitted to.
    """

    below: float = 200
    above: float = 2800
    unchecked: float = 16.6  # Above too, for errors that the whole crowd shares. Gold soon rules those out.

    def added(self, gold: float | Floats) -> tuple[float, float | Floats]:
        """To the low end's variance and to the high end's, in units of one task's variance."""
        return 1 / self.below, 1 / self.above + self.unchecked / (self.unchecked**2 + gold**2)
