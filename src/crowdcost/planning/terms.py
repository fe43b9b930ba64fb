"""What a plan is asked for, and at what prices."""

import math
from dataclasses import dataclass
from typing import Any

from crowdcost.core.sources import PriceList, Source
from crowdcost.models.aggregation.methods import Method
from crowdcost.policy.strategies import usual_strategies
from crowdcost.specification.stakes import Goals

NO_OPTIONS = ("goals", "more_gold")  # Fields that `plan` has no argument for.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """There are targets or a `budget`, never both. One of `price` and `prices` is set.

    `method` None leaves the choice to the plan. `goals` is None if only the share of wrong labels matters.
    """

    tasks: int
    target_error: float | None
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
    goals: Goals | None = None
    more_gold: int = 0  # To preview a larger pilot.

    @property
    def several(self) -> Goals | None:
        """The goals, if there is a recall or a precision among them."""
        return self.goals if self.goals and self.goals.aims.by_class else None

    @property
    def bar(self) -> float | None:
        """What an option's `judged` interval must not exceed. None under a budget."""
        return 1.0 if self.several else self.target_error

    @property
    def measure(self) -> str:
        """Of an option's `error`."""
        return self.goals.overall.measure if self.goals else "error"

    @property
    def tolerance(self) -> int:
        return self.goals.aims.tolerance if self.goals else 0

    @property
    def unit(self) -> float:
        """An option's `error` for a rate of 1."""
        return self.goals.overall.unit if self.goals else 1.0

    @property
    def digits(self) -> int:
        """The decimals of an option's `error`. A page holds every one, and more would only make it larger."""
        return 8 - math.ceil(math.log10(self.unit))

    @property
    def level_for_each(self) -> float:
        return self.goals.level_for_each(self.level) if self.goals else self.level

    def options(self) -> dict[str, Any]:
        """As the arguments of `plan`."""
        given = {name: value for name, value in vars(self).items() if name not in NO_OPTIONS}
        return given | (self.goals.aims.options() if self.goals else {})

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
