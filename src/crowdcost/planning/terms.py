"""What a plan is asked for, and at what prices."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, Self

from crowdcost.core.questions import ONLY
from crowdcost.core.sources import PriceList, Source
from crowdcost.models.aggregation.methods import Method
from crowdcost.policy.strategies import usual_strategies
from crowdcost.specification.per_question import level_per_question
from crowdcost.specification.target import Measure
from crowdcost.specification.targets import Targets

USUAL_OVERLAP, MOST_OVERLAP = 15, 300  # Of `max_overlap`: its default with a pilot, and its limit.
_SIGNIFICANT_DIGITS = 8  # Of an option's error, so that one which is its target on paper meets it.


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The checked options of `plan`. There are targets or a `budget`, never both. One of `price` and `prices` is set.

    `questions` has each question's targets; a lone question is named `ONLY`. One label, at one price, answers them
    all. `method` None leaves the choice to the plan.
    """

    tasks: int
    questions: Mapping[str, Targets]
    budget: float | None = None
    price: float | None
    prices: PriceList | None = None
    price_notes: tuple[str, ...] = ()  # From reading the prices, such as which were left out.
    fee: float = 0.0
    expert_price: float | None = None
    expert_error: float = 0.0
    max_expert_tasks: int | None = None
    max_overlap: int
    strategies: tuple[str, ...]
    method: Method | None = None
    test_questions: int | None = None
    pass_mark: float | None = None
    level: float
    labels_per_worker: float | None = None
    pool_size: int | str | None = None
    currency: str = "$"
    seed: int = 0
    more_gold: int = 0  # No option of `plan`: it previews a larger pilot.

    @property
    def has_named_questions(self) -> bool:
        """Whether the labels were read with questions or tags, which every figure and flag must then name."""
        return ONLY not in self.questions

    def about(self, question: str) -> Self:
        """As if that were the only question, with its part of the chance that `level` leaves."""
        if question == ONLY:
            return self
        level = level_per_question(self.level, self.questions)
        return replace(self, questions={ONLY: self.questions[question]}, level=level)

    @property
    def targets(self) -> Targets:
        """Of a lone question. With named ones, take the terms `about` one of them first."""
        return self.questions[ONLY]

    def with_target_error(self, error: float | None) -> Self:
        return replace(self, questions={ONLY: replace(self.targets, error=error)})

    def with_overlap_up_to(self, most: int | None) -> Self:
        return self if most is None else replace(self, max_overlap=min(self.max_overlap, most))

    @property
    def measure(self) -> Measure | Literal["several"]:
        """What options are compared by. With named questions, a recall or a precision, no one figure says it all."""
        return "several" if self.has_named_questions or self.targets.by_class else self.targets.measure

    @property
    def overall_measure(self) -> Measure:
        """Of an option's `error`. Beside a question with costs, another's error is a mean cost with costs of 1."""
        return "cost" if any(targets.costs for targets in self.questions.values()) else "error"

    @property
    def limit(self) -> float | None:
        """What the high end of an option's `Score` must not exceed. None where there is no target."""
        if self.measure != "several":
            return self.targets.error
        return 1.0 if any(targets.has_target for targets in self.questions.values()) else None

    @property
    def judged_questions(self) -> list[str]:
        """Those that decide the choice: the ones with a target, or under a budget all."""
        return [name for name, targets in self.questions.items() if targets.has_target or self.limit is None]

    @property
    def has_several_targets(self) -> bool:
        """Then an option is judged by the one that is furthest from being met."""
        return self.measure == "several" and self.limit is not None

    @property
    def is_plain(self) -> bool:
        """Whether every question counts each wrong label alike."""
        return all(targets.is_plain for targets in self.questions.values())

    @property
    def digits(self) -> int:
        """The decimals of an option's `error`."""
        unit = max(targets.unit for targets in self.questions.values())
        return _SIGNIFICANT_DIGITS - math.ceil(math.log10(unit))

    @property
    def level_for_each(self) -> float:
        """Of a lone question's targets."""
        return self.targets.level_for_each(self.level)

    def usual_strategies(self, *, has_experts: bool) -> tuple[str, ...]:
        by_source = self.prices is not None
        return usual_strategies(by_source=by_source, has_experts=has_experts, by_question=self.has_named_questions)

    @property
    def has_every_strategy(self) -> bool:
        return self.strategies == self.usual_strategies(has_experts=self.expert_price is not None)

    @property
    def label_price(self) -> float:
        """What one of `Purchase.units` costs."""
        return (1.0 if self.price is None else self.price) * (1 + self.fee)

    @property
    def sources(self) -> tuple[Source, ...]:
        """Last come the experts, whom `most_expert_tasks` keeps out if they have no price.

        The crowd cannot block workers: a quote does not count on what a job may save by that.
        """
        if self.prices:
            return self.prices.with_experts(self.expert_price or 0, self.fee)
        crowd = Source("crowd", price=self.label_price, max_overlap=self.max_overlap)
        return crowd, Source("expert", price=self.expert_price or 0, expert=True)

    @property
    def most_expert_tasks(self) -> int:
        if self.expert_price is None:
            return 0
        return self.tasks if self.max_expert_tasks is None else min(self.tasks, self.max_expert_tasks)
