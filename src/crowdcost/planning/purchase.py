"""One way to buy crowd labels, before any go to experts, with its forecast."""

from dataclasses import dataclass

from crowdcost.planning.forecasting.curve import Curve
from crowdcost.planning.forecasting.projection import Projection
from crowdcost.policy.strategies.base import CrowdPolicy


@dataclass(frozen=True, eq=False, kw_only=True)
class Purchase:
    strategy: str
    method: str
    policy: CrowdPolicy
    projection: Projection
    note: str | None = None
    mean_price: float = 1.0  # Of its labels, where each source has a price of its own.

    @property
    def overlap(self) -> float:
        return self.projection.usage.overlap

    @property
    def curve(self) -> Curve:
        return self.projection.curve

    @property
    def summary(self) -> str:
        return self.policy.summary

    def labels(self, tasks: int) -> float:
        """The crowd labels paid for, test answers included."""
        return self.projection.usage.labels(tasks)

    def units(self, tasks: int) -> float:
        """What `Terms.label_price` multiplies: the labels, or with a price for each source, their bill."""
        return self.labels(tasks) * self.mean_price
