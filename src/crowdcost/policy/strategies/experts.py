"""Send tasks to experts: the least certain once the crowd is done, or all."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.labels import UNKNOWN, Offsets
from crowdcost.models.aggregation.methods import Method, combine
from crowdcost.policy.orders import Order, State
from crowdcost.policy.strategies.base import Instruction


@dataclass(frozen=True)
class Escalate:
    """Experts get the `share` of the tasks on offer of which `method` is least sure. Their earlier answers count.

    Under a loss matrix, those are the tasks whose labels have the highest expected loss.
    """

    share: float
    method: Method

    def order(self, state: State) -> Order | None:
        room = self.quota(state) - max(self.answered(state), int(state.asked_of_experts.sum()))
        if room <= 0:
            return None
        least_sure = self.least_sure([state])
        is_due = (state.votes.pinned == UNKNOWN) & (state.asked_of_experts == 0)
        return state.from_experts(least_sure[is_due[least_sure]][:room])

    def least_sure(self, questions: Sequence[State]) -> Offsets:
        """The whole quota, by the sum of a task's expected losses over its questions."""
        # Calibration takes time and keeps one question's order, so only a sum needs it.
        calibrate = len(questions) > 1
        safety, is_known = [], []
        for state in questions:
            votes = state.votes
            # Ranking without the experts' answers keeps the list the same while they work through it.
            before = votes if state.test_questions else replace(votes, expert=np.full_like(votes.expert, UNKNOWN))
            safety.append(combine(before, self.method, seed=state.seed, calibrate=calibrate, loss=state.loss).safety)
            is_known.append(before.pinned != UNKNOWN)
        ranked = np.lexsort((np.all(is_known, axis=0), np.sum(safety, axis=0), ~questions[0].offered))
        return ranked[: self.quota(questions[0])]

    def quota(self, state: State) -> int:
        return round(self.share * int(state.offered.sum()))

    def answered(self, state: State) -> int:
        return max(0, int(np.count_nonzero(state.votes.expert[state.offered] != UNKNOWN)) - state.test_questions)

    @property
    def steps(self) -> tuple[Instruction, ...]:
        command = (
            f"crowdcost next {{job}} --method {self.method}{{loss_flags}} {{expert_share_flag}} -o for-experts.csv"
        )
        action = "Send the {experts} {neediest} tasks to experts, and save their answers as experts.csv."
        # A user's own method has no name on the command line.
        return (Instruction(action, command if isinstance(self.method, str) else None),)


@dataclass(frozen=True)
class ExpertsAlone:
    def order(self, state: State) -> Order | None:
        return state.from_experts(np.flatnonzero(state.offered & (state.asked_of_experts == 0)))

    @property
    def steps(self) -> tuple[Instruction, ...]:
        return (Instruction("Send every task to experts."),)
