"""An interval for any target's rate, from a random sample of each stratum of a job.

Clopper and Pearson's upper limit is a quantile of what the unseen tasks would hold, were one more task seen and wrong.
Here each stratum gets one such task, of the worst kind that it can hold, and the strata are drawn together. With one
stratum of right and wrong tasks that is the exact hypergeometric limit. Otherwise it is not proven, and the tests
check its coverage by simulation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from crowdcost.core.labels import UNKNOWN, Codes, Floats
from crowdcost.core.streams import Stream
from crowdcost.specification.target import Target

DRAWS = 40_000


class Stratum(NamedTuple):
    """Outcomes are rows of loss and count: those `seen` on audited tasks, and the best and worst that are `possible`.

    `blank` tasks were drawn but not answered, so they may hide either. `unseen` ones were not drawn.
    """

    seen: Floats
    possible: Floats
    blank: int
    unseen: int

    @classmethod
    def of(cls, target: Target, truth: Codes, given: Codes, blank: int = 0) -> "Stratum":
        """From all its tasks. `truth` is `UNKNOWN` for those without an answer."""
        answered, (true, label) = (
            truth != UNKNOWN,
            np.meshgrid(np.arange(len(target.loss), dtype=np.int32), np.unique(given)),
        )
        possible = np.column_stack(target.outcomes(true.ravel(), label.ravel()))
        harm = possible @ [1, -0.5]
        seen = np.column_stack(target.outcomes(truth[answered], given[answered]))
        return cls(seen, possible[[harm.argmin(), harm.argmax()]], blank, int((~answered).sum()) - blank)


def stratified_interval(
    strata: Sequence[Stratum], level: float, *, with_seen: bool = True, draws: int = DRAWS
) -> tuple[float, ...]:
    """The rate, its low and its high: of all tasks, or else only of those not seen."""
    loss, counted = sum(
        (one.seen.mean(axis=0) if len(one.seen) else one.possible[0]) * (len(one.seen) + one.blank + one.unseen)
        for one in strata
    ) + np.zeros(2)
    rate, rng, ends = float(loss / counted) if counted else 0.0, Stream.STRATIFIED_INTERVAL.rng(0), []
    for side, chance in enumerate(((1 - level) / 2, (1 + level) / 2)):
        losses, counts = np.sum([_totals(one, side, with_seen, draws, rng) for one in strata], axis=0).T
        ends.append(float(np.quantile(losses / np.where(counts > 0, counts, 1), chance, method="inverted_cdf")))
    return rate, min(ends[0], rate), max(ends[1], rate)


def _totals(stratum: Stratum, side: int, with_seen: bool, draws: int, rng: Generator) -> Floats:
    """[draw, loss or count]"""
    kinds, seen = np.unique(stratum.seen, axis=0, return_counts=True)
    kinds, counts = np.vstack([kinds, stratum.possible[side]]), np.append(seen, stratum.blank)
    shares = rng.dirichlet(np.append(seen, stratum.blank + 1), draws)
    totals: Floats = (rng.multinomial(stratum.unseen, shares) + with_seen * counts) @ kinds
    return totals
