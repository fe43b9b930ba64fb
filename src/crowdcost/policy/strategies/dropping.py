"""Keep out the workers whom their own labels show to be weak."""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.phrases import counted
from crowdcost.models.crowd.ratings import should_drop
from crowdcost.policy.orders import Order, State
from crowdcost.policy.strategies.base import Instruction, PlanningContext
from crowdcost.policy.strategies.fixed import Fixed
from crowdcost.policy.strategies.qualify import LEAST_GAIN, screened_overlaps

_LEAST_PART = 100  # Tasks.
_FIRST_LOOK = 10  # Labels of a worker: fewer give no rating.
_LEAST_LEFT = 0.2


@dataclass(frozen=True)
class DropWeak(Fixed):
    """Block the `weak` workers of the pilot, who gave `weak_share` of it.

    If `newcomers` keep arriving, buy in parts that double the workers' records, and rate them again after each.
    """

    weak: tuple[int, ...]
    weak_share: float
    newcomers: bool

    def order(self, state: State) -> Order | None:
        done, end = int(np.count_nonzero(state.offered & (state.asked[0] >= self.overlap))), int(state.offered.sum())
        while self.newcomers and end // 2 >= max(done + 1, _LEAST_PART):
            end //= 2
        if (order := state.topping_up(self.overlap * (state.offered.cumsum() <= end))) is None:
            return None
        is_weak = should_drop(state.votes) if done else np.isin(state.pilot_code, self.weak)
        return replace(order, blocked=np.flatnonzero(is_weak).astype(np.int32))

    @property
    def summary(self) -> str:
        return f"{super().summary} without the weakest workers"

    @property
    def steps(self) -> tuple[Instruction, ...]:
        first = Instruction(f"Block the {counted(len(self.weak), 'worker')} marked drop.", "crowdcost workers {pilot}")
        again = Instruction(
            f"While the job runs, block newcomers marked drop. Look once they have given about {_FIRST_LOOK} labels "
            "each, and again whenever that has doubled.",
            "crowdcost workers {files}",
        )
        return (first, *super().steps, again) if self.newcomers else (first, *super().steps)

    @property
    def effect(self) -> str:
        more = ", and newcomers like them once their labels expose them" if self.newcomers else ""
        blocked = f"{counted(len(self.weak), 'worker')} who gave {self.weak_share:.0%} of the pilot's labels"
        return f"Screening blocks {blocked}{more}."


def candidates(context: PlanningContext) -> list[DropWeak]:
    if context.test_questions is not None or context.pass_mark is not None:
        return []
    crowd, pool = context.crowd, context.pool
    weak, share = should_drop(context.pilot)[crowd.code], pool.share
    left, accuracy = float(share[~weak].sum()), context.accuracy.mean(axis=0)
    # Newcomers are paid until they are rated, so those who leave early are not worth a simulation.
    after = share * np.where(weak, 0 if pool.size else np.minimum(2 * _FIRST_LOOK / pool.volume, 1), 1)
    if left < _LEAST_LEFT or np.average(accuracy, weights=after) - share @ accuracy < LEAST_GAIN:
        return []
    return [
        DropWeak(overlap, tuple(crowd.code[weak].tolist()), 1 - left, pool.size is None)
        for overlap in screened_overlaps(context, left)
    ]
