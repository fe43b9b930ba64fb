"""What a plan is asked for, and at what prices."""

import math
from dataclasses import dataclass
from typing import Any

from crowdcost.core.sources import PriceList, Source
from crowdcost.models.aggregation.methods import Method
from crowdcost.policy.strategies import usual_strategies
from crowdcost.specification.targets import Targets

NO_OPTIONS = ("targets", "more_gold")  # Fields that `plan` has no argument for.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """There are targets or a `budget`, never both. One of `price` and `prices` is set.

    `method` None leaves the choice to the plan.
    """

    tasks: int
    targets: Targets
    budget: float | None
    price: float | None
    prices: PriceList | None = None
    fee: float
    expert_price: float | None
    expert_error: float
    max_expert_tasks: int | None
    max_overlap: int
    strategies: tuple[str, ...]
    method: Method | None
    test_questions: int | None
    pass_mark: float | None
    level: float
    more_gold: int = 0  # To preview a larger pilot.

    @property
    def bar(self) -> float | None:
        """What an option's `judged` interval must not exceed. None under a budget."""
        return 1.0 if self.targets.by_class else self.targets.error

    @property
    def digits(self) -> int:
        """The decimals of an option's `error`. A page holds every one, and more would only make it larger."""
        return 8 - math.ceil(math.log10(self.targets.unit))

    @property
    def level_for_each(self) -> float:
        return self.targets.level_for_each(self.level)

    def options(self) -> dict[str, Any]:
        """As the arguments of `plan`."""
        given = {name: value for name, value in vars(self).items() if name not in NO_OPTIONS}
        return given | {"target_error": self.targets.error} | self.targets.options()

    @property
    def has_every_strategy(self) -> bool:
        usual = usual_strategies(by_source=self.prices is not None, has_experts=self.expert_price is not None)
        return self.strategies == usual

    @property
    def label_price(self) -> float:
        """What one of `Purchase.units` costs."""
        return (1.0 if self.price is None else self.price) * (1 + self.fee)

    @property
    def sources(self) -> tuple[Source, ...]:
        """Last come the experts, whom `most_expert_tasks` keeps out if they have no price."""
        if self.prices:
            return self.prices.with_experts(self.expert_price or 0, self.fee)
        crowd = Source("crowd", price=self.label_price, max_overlap=self.max_overlap)
        return crowd, Source("expert", price=self.expert_price or 0, expert=True)

    @property
    def most_expert_tasks(self) -> int:
        if self.expert_price is None:
            return 0
        return self.tasks if self.max_expert_tasks is None else min(self.tasks, self.max_expert_tasks)
