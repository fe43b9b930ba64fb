"""All that a new strategy needs, beside its line in the table of strategies."""

from dataclasses import dataclass

import numpy as np

from crowdcost.policy.strategies.base import CrowdPolicy, Instruction


@dataclass(frozen=True)
class Tiebreak(CrowdPolicy):
    most_labels = 3
    summary = "2 labels per task, and a third where they differ"
    steps = (Instruction("Buy 2 labels per task."), Instruction("Buy a third for each task on which they differ."))

    def order(self, state):
        votes = state.votes
        differs = votes.label != votes.label[votes.starts[votes.task]]
        return state.topping_up(2 + (np.bincount(votes.task, differs, votes.tasks) > 0))


def candidates(context):
    return [Tiebreak(overlap=2.5)] if context.max_overlap >= 3 else []
