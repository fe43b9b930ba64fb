"""The state of a purchase from sources that can be asked by name."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from crowdcost.core.labels import Flags, Floats, Votes
from crowdcost.core.sources import PriceList
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.decisions import decide
from crowdcost.policy.loop import Market, Policy
from crowdcost.policy.orders import State
from crowdcost.policy.source_model import SourceModel

_TIE_BREAK = 1e-12


@dataclass(frozen=True, eq=False, kw_only=True)
class PricedState(State):
    """Its sources are those of `prices`, and then the experts. `source_model` is None if there is too little gold.

    Where a task has several questions, each has a state. A policy sees the first, with the `other_questions` attached.
    """

    prices: PriceList
    source_model: SourceModel | None
    other_questions: tuple["PricedState", ...] = ()

    @classmethod
    def start(
        cls, votes: Votes, prices: PriceList, source_model: SourceModel | None, offered: Flags, seed: int
    ) -> "PricedState":
        state = State.of(votes, prices.with_experts(), offered, seed)
        cells = np.bincount(prices.source[votes.worker] * votes.tasks + votes.task, minlength=state.asked.size)
        state = replace(state, asked=cells.reshape(state.asked.shape))
        parts = {part.name: getattr(state, part.name) for part in fields(state) if part.init}
        return cls(**parts, prices=prices, source_model=source_model)

    def expected_loss(self) -> Floats:
        """For ranking tasks: the sum over their questions. Many tie, and ties do not follow the ids."""
        expected_loss = np.sum([question._own_expected_loss() for question in (self, *self.other_questions)], axis=0)
        ranking: Floats = expected_loss + _TIE_BREAK * Stream.TIES.rng(self.seed).random(self.votes.tasks)
        return ranking

    def _own_expected_loss(self) -> Floats:
        if self.source_model:
            return self.source_model.guesses(self.votes, self.loss).expected_loss
        return 1 - decide(self.fit("auto"), self.votes, 0, loss=self.loss).safety


def together(states: Sequence[PricedState]) -> PricedState:
    """What a policy sees of one state for each question."""
    first, *others = states
    return replace(first, other_questions=tuple(others))


def buy_together(
    policy: Policy[PricedState], markets: Sequence[Market], states: Sequence[PricedState]
) -> list[PricedState]:
    """`buy`, with a market and a state for each question. One answer covers them all, so all get the same orders."""
    while (order := policy.order(together(states))) is not None:
        states = [state.after(order, market.fill(order)) for state, market in zip(states, markets, strict=True)]
    return list(states)
