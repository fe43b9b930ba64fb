"""Buy in rounds, each for the tasks that need a label most."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN, Offsets
from crowdcost.policy.orders import Order, State
from crowdcost.policy.strategies.base import CrowdPolicy, Instruction, PlanningContext
from crowdcost.policy.strategies.fixed import Fixed
from crowdcost.policy.urgency import most_urgent_first

ROUND = 0.25  # Labels in a round, per task of the job.
OPENING = Fixed(2)
_MEANS = (2.25, 2.5, 2.75, 3.0, 3.5, 4.0, 5.0, 6.0)
_DEEPEST = 15


@dataclass(frozen=True)
class Round:
    """One more label for the `size` most urgent tasks that have fewer than `depth`: what `next` lists."""

    size: int
    depth: float

    def order(self, state: State) -> Order | None:
        if not self.size or not len(eligible := self.eligible(state)):
            return None
        return state.from_crowd(most_urgent_first(eligible, [state])[: self.size])

    def eligible(self, state: State) -> Offsets:
        return np.flatnonzero(state.offered & (state.votes.pinned == UNKNOWN) & (state.asked[0] < self.depth))


@dataclass(frozen=True)
class Adaptive(CrowdPolicy):
    """Two labels each, then rounds until the tasks without gold have `overlap` on average."""

    depth: int

    def order(self, state: State) -> Order | None:
        asked = state.asked[0, state.offered & (state.votes.gold == UNKNOWN)]
        room = max(0, round(self.overlap * len(asked)) - int(asked.sum()))
        return OPENING.order(state) or Round(min(room, max(1, round(ROUND * len(asked)))), self.depth).order(state)

    @property
    def summary(self) -> str:
        return f"{self.overlap:g} labels per task on average, in rounds"

    @property
    def steps(self) -> tuple[Instruction, ...]:
        rounds = round((self.overlap - OPENING.overlap) / ROUND)
        again = Instruction(
            "Buy one more label for each task that this lists, and export {export} again. "
            + ("One round is enough." if rounds == 1 else f"Do {rounds} such rounds."),
            f"crowdcost next {{job}}{{loss_flags}} --size {{batch}} --max-overlap {self.depth} -o round.csv",
        )
        return (*OPENING.steps, again)

    @property
    def most_labels(self) -> int:
        return self.depth

    def continues(self, other: CrowdPolicy) -> bool:
        return isinstance(other, Adaptive) and other.depth == self.depth and other.overlap <= self.overlap


def candidates(context: PlanningContext) -> list[Adaptive]:
    depth = min(context.max_overlap, _DEEPEST)
    return [Adaptive(mean, depth) for mean in _MEANS if mean <= (OPENING.overlap + depth) / 2]
