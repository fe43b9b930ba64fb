"""Ways to split a budget between more instances and more labels for each."""

import math
from dataclasses import dataclass

# An overlap of 0 stands for an expert's label.
EXPERT = 0
# Rounding error must not cost an instance: 90 / 0.05 may be a hair below 1,800.
_SLACK = 1 + 1e-12


@dataclass(frozen=True)
class Prices:
    """What things cost, and how many instances exist (None for no limit)."""

    label: float
    instance: float = 0.0
    expert: float | None = None
    supply: int | None = None

    def each(self, overlap: int) -> float:
        """One labelled instance."""
        return self.instance + ((self.expert or 0.0) if overlap == EXPERT else overlap * self.label)

    def cost(self, overlap: int, instances: int) -> float:
        return float(f"{instances * self.each(overlap):.12g}")

    def affordable(self, overlap: int, budget: float) -> int:
        return math.floor(min(budget / self.each(overlap) * _SLACK, self.supply or 10**15))


@dataclass(frozen=True)
class TrainTest:
    """Label `instances` instances `overlap` times each, or have an expert label them (overlap 0).

    `accuracy` is the trained model's. A forecast has an interval from `low` to `high`; a guarantee has none. `tied`
    marks a split that cannot be told apart from the best one. `note` says why one has no figure or does not qualify.
    """

    strategy: str
    overlap: int | None = None
    instances: int | None = None
    cost: float | None = None
    accuracy: float | None = None
    low: float | None = None
    high: float | None = None
    extrapolated: bool = False
    tied: bool = False
    note: str | None = None
