"""The state of a purchase from sources that can be asked by name."""

from dataclasses import dataclass, fields, replace

import numpy as np

from crowdcost.core.labels import Flags, Floats, Votes
from crowdcost.core.sources import PriceList
from crowdcost.core.streams import Stream
from crowdcost.models.aggregation.decisions import decide
from crowdcost.policy.orders import State
from crowdcost.policy.trust import Trust

_LOT_WEIGHT = 1e-12


@dataclass(frozen=True, eq=False, kw_only=True)
class PricedState(State):
    """Its sources are those of `prices`, and then the experts. `trust` is None if there is too little gold."""

    prices: PriceList
    trust: Trust | None

    @classmethod
    def start(cls, votes: Votes, prices: PriceList, trust: Trust | None, offered: Flags, seed: int) -> "PricedState":
        state = State.of(votes, prices.with_experts(), offered, seed)
        cells = np.bincount(prices.source[votes.worker] * votes.tasks + votes.task, minlength=state.asked.size)
        state = replace(state, asked=cells.reshape(state.asked.shape))
        parts = {part.name: getattr(state, part.name) for part in fields(state) if part.init}
        return cls(**parts, prices=prices, trust=trust)

    def doubt(self) -> Floats:
        """For ranking tasks. Many have the same labels, and those ties do not follow the ids."""
        if self.trust:
            doubt = self.trust.guesses(self.votes, self.loss).doubt
        else:
            doubt = 1 - decide(self.fit("auto"), self.votes, 0, loss=self.loss).safety
        return doubt + _LOT_WEIGHT * Stream.TIES.rng(self.seed).random(self.votes.tasks)
