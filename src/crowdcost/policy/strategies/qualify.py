"""Admit only the workers who pass a test."""

from dataclasses import dataclass, replace

import numpy as np

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.models.crowd.pool import pass_chances
from crowdcost.policy.orders import Order, Qualification, State
from crowdcost.policy.strategies.base import Instruction, PlanningContext
from crowdcost.policy.strategies.fixed import Fixed

LEAST_GAIN = 0.005  # In the share of true labels: screening is not tried for less.
_OVERLAPS = (1, 2, 3, 4, 5, 7, 9)
_TEST_LENGTHS = (5, 10, 20)
_LEAST_PASSING, _LEAST_PASSING_IF_SET = 0.2, 0.02


@dataclass(frozen=True)
class Qualify(Fixed):
    test: Qualification
    passing: float  # The share of workers expected to pass.

    def order(self, state: State) -> Order | None:
        order = super().order(state)
        return order and replace(order, test=self.test)

    @property
    def summary(self) -> str:
        return f"{super().summary} from workers who pass a test"

    @property
    def steps(self) -> tuple[Instruction, ...]:
        questions, mark = self.test.questions, self.test.mark
        test = Instruction(
            f"Ask each worker {questions} questions with known answers, and admit those who get {mark} right."
        )
        return (test, *super().steps)

    @property
    def effect(self) -> str:
        mark = f"{self.test.mark} in {self.test.questions}"
        return f"A test with a pass mark of {mark} admits {self.passing:.0%} of workers."


def screened_overlaps(context: PlanningContext, left: float) -> list[int]:
    """Those that can be had from the share of the workers that is `left`."""
    size = context.pool.size and max(1, round(context.pool.size * left))
    return [overlap for overlap in _OVERLAPS if overlap <= min(context.max_overlap, size or overlap)]


def candidates(context: PlanningContext) -> list[Qualify]:
    """The test that buys the most evidence per label paid for. Its questions are the pilot's known answers."""
    pool, accuracy, found = context.pool, context.accuracy, []
    least = _LEAST_PASSING if context.pass_mark is None else _LEAST_PASSING_IF_SET
    for test in _tests(context):
        passes = pass_chances(accuracy, test.questions, test.mark)
        admitted, passing = pool.admitting(passes.mean(axis=0))
        if passing >= least and passing * (pool.size or np.inf) >= 1:
            sitters = pool.size / context.tasks if pool.size else 1 / (passing * admitted.labels_per_worker)
            right = float(np.average(accuracy, weights=pool.share * passes))
            found.append(
                (_evidence(right, context.crowd.classes) / (1 + test.questions * sitters), test, passing, right)
            )
    if not found:
        if context.pass_mark is not None:
            raise InputError("Hardly any worker would pass that test. Lower --pass-mark, or ask fewer questions.")
        return []
    _, test, passing, right = max(found, key=lambda row: row[0])
    gain = right - accuracy.mean(axis=0) @ pool.share
    if gain < LEAST_GAIN and context.test_questions is None and context.pass_mark is None:
        return []
    return [Qualify(overlap, test, passing) for overlap in screened_overlaps(context, passing)]


def _tests(context: PlanningContext) -> list[Qualification]:
    lengths = [context.test_questions] if context.test_questions else list(_TEST_LENGTHS)
    if context.test_questions is None and context.pass_mark is None:
        # A closed pool has sat its test: the pilot.
        known = np.count_nonzero(context.pilot.pinned != UNKNOWN) if context.pool.size is None else 0
        lengths = [length for length in lengths if length <= known]
    shares = np.arange(3, 11) / 10 if context.pass_mark is None else np.array([context.pass_mark])
    return [
        Qualification(length, int(mark))
        for length in lengths
        for mark in np.unique(np.ceil(np.round(length * shares, 9)))
    ]


def _evidence(accuracy: float, classes: int) -> float:
    """How fast independent labels of this accuracy shrink the error: their Bhattacharyya exponent."""
    wrong = max(1 - accuracy, 1e-9) / (classes - 1)
    return -float(np.log(2 * np.sqrt(accuracy * wrong) + (classes - 2) * wrong)) if accuracy > wrong else 0.0
