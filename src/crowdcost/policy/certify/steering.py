"""What to do with each undecided task, at a place on the frontier."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import Flags, Floats, Offsets
from crowdcost.policy.certify.fitted_model import FittedModel, random_keys
from crowdcost.policy.certify.frontier import Frontier, Situations
from crowdcost.policy.history import JobOrder

# A task gets several labels at once where few such tasks would not have needed all: this share, over the rounds left.
_WASTE = 0.5
_LEAST_SAVING = 0.004  # Of the job's cost. A round of labels takes someone's time, so it must save that much.


@dataclass(frozen=True, eq=False)
class Choice:
    """What each undecided task would do, were the job at one place on the frontier."""

    index: Offsets  # Of the price of an error.
    gain: Floats  # From its next label.
    goes_on: Flags
    is_good: Flags  # With no further label, it would be accepted rather than sent to the experts.


class Steering:
    def __init__(self, fitted: FittedModel, frontier: Frontier, task: Offsets) -> None:
        self.task, self.expected_loss = task, fitted.predictions.expected_loss[task]
        self.random_key = random_keys(fitted.state)[task]
        self._frontier, self._route = frontier, fitted.route
        self._tasks = Situations.of(frontier.error_budget, fitted.predictions.label[task], self.expected_loss)
        self._waste = _WASTE / max(fitted.rounds_of_labels, 1)
        self._is_late = fitted.rounds_of_labels <= 0
        self._wanted = self._route.wanted(fitted.state, task)
        self._position = self._route.position(self._wanted)

    def at(self, place: float) -> Choice:
        """Between two prices, random keys deal the tasks to both. That is how only a part of a job can get labels."""
        frontier = self._frontier
        index = np.minimum((place + 1 - self.random_key).astype(np.int64), len(frontier.expected_loss) - 1)
        gain = np.zeros(len(self.task))
        for price, step, group in self._groups(index, self._position < len(self._wanted)):
            gain[group] = frontier.gain(price, step, self._tasks[group])
        # Once the rounds for labels are used up, only tasks that have none get any.
        goes_on = (gain > 0) & (np.isinf(self.expected_loss) | (not self._is_late))
        return Choice(
            index, gain, goes_on, frontier.closing.accepting(index, self._tasks) < frontier.closing.expert_price
        )

    def is_worthwhile(self, choice: Choice, cost: float) -> bool:
        """Would a round of labels save enough, in a job of this `cost`?"""
        return bool(choice.gain[choice.goes_on].sum() > _LEAST_SAVING * cost)

    def labels(self, choice: Choice, goes_on: Flags, *, singly: bool = False) -> JobOrder:
        """The next labels of these tasks, most useful first."""
        reach = self._position.copy()
        for price, step, group in self._groups(choice.index, goes_on):
            reach[group] = step + 1 if singly else self._frontier.reach(price, step, self._tasks[group], self._waste)
        step_of, place = np.nonzero(self._wanted & (np.arange(len(self._wanted))[:, None] < reach))
        order = np.lexsort((self.random_key[place], -choice.gain[place], step_of))
        return JobOrder(self.task[place[order]], self._route.source[step_of[order]], stage="labels")

    def _groups(self, index: Offsets, among: Flags) -> list[tuple[int, int, Flags]]:
        return [
            (price, step, group)
            for price in np.unique(index)
            for step in range(len(self._wanted))
            if (group := among & (index == price) & (self._position == step)).any()
        ]
