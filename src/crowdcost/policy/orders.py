"""What passes between a policy and a market, and the state that it leaves."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crowdcost.core.labels import Codes, Flags, Floats, Offsets, Votes
from crowdcost.core.sources import Source
from crowdcost.models.aggregation.decisions import Decisions, decide
from crowdcost.models.aggregation.em import Decider
from crowdcost.models.aggregation.methods import Method, combine, learnt
from crowdcost.specification.loss import ZERO_ONE, Loss


def _nobody() -> Codes:
    return np.empty(0, np.int32)


@dataclass(frozen=True)
class Qualification:
    """A test that admits the workers who get `mark` of its `questions` right."""

    questions: int
    mark: int


@dataclass(frozen=True, eq=False)
class Order:
    """A row per label wanted, most useful first. Workers who are `blocked`, or fail the `test`, stay out for good."""

    task: Offsets
    source: Offsets
    blocked: Codes = field(default_factory=_nobody)
    test: Qualification | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """A row per label delivered. `test_answers` are paid for like the first source's labels, but label nothing."""

    task: Offsets
    source: Offsets
    worker: Codes
    label: Codes
    confidence: Floats | None = None
    test_answers: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class State:
    """All that a policy can see."""

    votes: Votes  # Experts' answers are in `votes.expert`.
    sources: tuple[Source, ...]  # The crowd is the first.
    offered: Flags  # [task]: may be ordered. The others, such as a pilot's, only inform.
    asked: Offsets  # [source, task]: labels at hand or ordered, delivered or not.
    paid: Floats  # [source]: labels bought in this purchase.
    pilot_code: Codes  # [worker], for those there at the start: their code in the pilot, or `UNKNOWN`.
    test_questions: int = 0  # How many of the expert answers at the start are a platform's test questions.
    seed: int = 0
    loss: Loss = ZERO_ONE  # What each mistake costs.
    _fits: dict[str, Decider] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, votes: Votes, sources: tuple[Source, ...], offered: Flags, seed: int = 0) -> "State":
        """Before any order. The workers have the pilot's codes."""
        asked = np.zeros((len(sources), votes.tasks), np.int64)
        asked[0] = votes.overlap
        return cls(
            votes=votes,
            sources=sources,
            offered=offered,
            asked=asked,
            paid=np.zeros(len(sources)),
            pilot_code=np.arange(votes.workers, dtype=np.int32),
            seed=seed,
        )

    def decisions(self, method: Method, seed: int = 0) -> Decisions:
        """What `combine` gives. A policy and whoever judges this state share one fit."""
        if not isinstance(method, str):
            return combine(self.votes, method, seed=seed)
        return decide(self.fit(method), self.votes, seed)

    def fit(self, method: str) -> Decider:
        if method not in self._fits:
            self._fits[method] = learnt(self.votes, method, self.loss)
        return self._fits[method]

    @property
    def expert(self) -> int | None:
        """The code of the experts' source, if there is one."""
        return next((code for code, source in enumerate(self.sources) if source.expert), None)

    @property
    def expert_price(self) -> float:
        """With no experts, no money buys their answer."""
        return math.inf if self.expert is None else self.sources[self.expert].price

    @property
    def asked_of_experts(self) -> Offsets:
        """[task]"""
        return np.zeros(self.votes.tasks, np.int64) if self.expert is None else self.asked[self.expert]

    def expert_codes(self, tasks: Offsets) -> Offsets:
        """The `source` of an order that sends the experts these tasks. With no experts, there can be no such tasks."""
        if not len(tasks):
            return np.zeros_like(tasks)
        return np.full_like(tasks, self.expert)

    def from_crowd(self, tasks: Offsets) -> Order | None:
        return Order(tasks, np.zeros_like(tasks)) if len(tasks) else None

    def from_experts(self, tasks: Offsets) -> Order | None:
        return Order(tasks, self.expert_codes(tasks)) if len(tasks) else None

    def topping_up(self, overlap: int | Offsets) -> Order | None:
        """The order that brings each task on offer to `overlap` crowd labels."""
        missing = np.maximum(overlap - self.asked[0], 0) * self.offered
        return self.from_crowd(np.repeat(np.arange(self.votes.tasks), missing))

    def after(self, order: Order, answers: Answers) -> Self:
        asked = np.bincount(order.source * self.votes.tasks + order.task, minlength=self.asked.size)
        paid = self.paid + np.bincount(answers.source, minlength=len(self.sources))
        paid[0] += answers.test_answers
        by_expert = np.array([source.expert for source in self.sources])[answers.source]
        expert, rows = self.votes.expert.copy(), ~by_expert
        expert[answers.task[by_expert]] = answers.label[by_expert]
        confidence = None if answers.confidence is None else answers.confidence[rows]
        votes = self.votes.with_labels(answers.task[rows], answers.worker[rows], answers.label[rows], confidence)
        return replace(
            self, votes=replace(votes, expert=expert), asked=self.asked + asked.reshape(self.asked.shape), paid=paid
        )
