"""Buy the same number of labels for every task."""

from dataclasses import dataclass

from crowdcost.core.phrases import labels_per_task
from crowdcost.policy.orders import Order, State
from crowdcost.policy.strategies.base import CrowdPolicy, Instruction, PlanningContext


@dataclass(frozen=True)
class Fixed(CrowdPolicy):
    overlap: int

    def order(self, state: State) -> Order | None:
        return state.topping_up(self.overlap)

    @property
    def summary(self) -> str:
        return labels_per_task(self.overlap)

    @property
    def steps(self) -> tuple[Instruction, ...]:
        return (
            Instruction(f"Buy {labels_per_task(self.overlap)}, from different workers, and export them as {{export}}."),
        )


def overlaps_up_to(most: int) -> list[int]:
    """Every overlap up to 10, and then wider steps, since each label more changes less."""
    overlaps = list(range(1, min(most, 10) + 1))
    while overlaps[-1] < most:
        overlaps.append(min(most, int(overlaps[-1] * 1.15) + 1 | 1))
    return overlaps


def candidates(context: PlanningContext) -> list[Fixed]:
    return [Fixed(overlap) for overlap in overlaps_up_to(context.max_overlap)]
