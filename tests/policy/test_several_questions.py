"""The job's policy and its certificate where one answer covers several questions."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pytest
from rules import rule_for

from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN
from crowdcost.core.sources import Source
from crowdcost.policy.certify.error_budget import ErrorBudget
from crowdcost.policy.certify.policy import Certify
from crowdcost.policy.history import JobState
from crowdcost.policy.loop import buy
from crowdcost.policy.orders import Answers
from crowdcost.proof.certificate import accept
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.reference import Reference
from crowdcost.proof.standing import standing
from crowdcost.specification.target import Target
from crowdcost.specification.targets import Targets

SOURCES = (Source("crowd", price=0.04, max_overlap=7), Source("expert", price=1.0, expert=True))
BY_CLASS = {"target_recall": {1: 0.85}, "target_precision": {1: 0.85}}


@dataclass
class Market:
    joint: Joint
    truth: np.ndarray  # [question, task]
    accuracy: tuple
    rng: np.random.Generator

    def __post_init__(self):
        self.turn = self.rng.integers(40, size=self.truth.shape[1])

    def fill(self, order):
        worker = np.empty(len(order.task), np.int32)
        for row, task in enumerate(order.task):
            self.turn[task] += 1
            worker[row] = self.turn[task] % 40
        parts = []
        for truth, size, accuracy in zip(self.truth, self.joint.sizes, self.accuracy, strict=True):
            is_wrong = (self.rng.random(len(worker)) > accuracy) & (order.source == 0)
            parts.append((truth[order.task] + is_wrong * self.rng.integers(1, size, len(worker))) % size)
        return Answers(order.task, order.source, np.where(order.source, -1, worker), self.joint.whole(parts))


def run(questions, tasks=2000, seed=0, budget=None):
    """Each question is its classes' shares, the crowd's accuracy and its targets."""
    shares, accuracy, aims = zip(*questions, strict=True)
    rng, joint = np.random.default_rng(seed), Joint(tuple(map(len, shares)))
    truth = np.array([rng.choice(len(own), tasks, p=own) for own in shares])
    targets = [
        Targets.checked(**own).for_classes(range(size)).limited for own, size in zip(aims, joint.sizes, strict=True)
    ]
    state = JobState.empty(np.ones(tasks, bool), ErrorKinds.of(*targets, joint=joint), SOURCES, seed)
    state = buy(Certify(0.05, budget, rounds=6), Market(joint, truth, accuracy, rng), state)
    final = joint.parts(np.where(state.votes.expert == UNKNOWN, state.standing.label, state.votes.expert))
    rates = [one.target.rate(truth[one.question], final[one.question]) for one in state.error_kinds.targets]
    return state, np.array(rates)


def test_every_combination_has_one_label_that_gives_its_parts_back():
    joint = Joint((3, 2, 4))
    parts = np.array(list(product(*map(range, joint.sizes)))).T
    label = joint.whole(parts)
    assert sorted(label) == list(range(24))
    assert np.array_equal(joint.parts(label), parts)
    assert joint.counts(label).tolist() == [8, 8, 8, 12, 12, 6, 6, 6, 6]
    assert joint.whole([[1], [UNKNOWN], [0]]).tolist() == [UNKNOWN]
    assert np.array_equal(joint.parts(np.array([UNKNOWN])), [[UNKNOWN]] * 3)


def test_thirty_tags_fit():
    joint = Joint((2,) * 30)
    assert np.array_equal(joint.parts(joint.whole(np.ones((30, 1), int))), np.ones((30, 1)))


def test_each_question_reaches_its_own_target_at_one_price():
    state, rates = run(
        [
            ([0.5, 0.5], 0.99, {"target_error": 0.02}),
            ([0.4, 0.3, 0.3], 0.7, {"target_error": 0.1}),
            ([0.8, 0.2], 0.9, BY_CLASS),
            ([0.5, 0.5], 0.55, {}),
        ]
    )
    assert state.standing.is_certified
    assert (rates <= state.standing.rates).all()
    assert state.spent < 0.8 * 2000


def test_an_easy_question_adds_little_to_a_hard_one():
    hard, easy = ([0.5, 0.5], 0.75, {"target_error": 0.05}), ([0.5, 0.5], 0.98, {"target_error": 0.05})
    assert run([hard, easy])[0].spent < 1.25 * run([hard])[0].spent


def test_a_budget_stops_the_job_with_a_true_bound_for_each_question():
    questions = [([0.5, 0.5], 0.7, {"target_error": 0.01}), ([0.5, 0.5], 0.9, {"target_error": 0.01})]
    state, rates = run(questions, budget=400)
    assert state.spent <= 400
    assert not state.standing.is_certified
    assert (rates <= state.standing.rates).all()
    assert state.standing.rates[1] < state.standing.rates[0] < 0.4


@pytest.mark.parametrize("questions", [2, 3, 5])
def test_a_label_is_planned_for_with_every_error_that_it_could_be(questions):
    error_kinds = ErrorKinds.of(*[Targets.checked(**BY_CLASS).for_classes(range(2)).limited] * questions)
    error_budget, label = ErrorBudget.of(error_kinds, 0), np.arange(2**questions, dtype=np.int32)
    planned = error_budget.exposed[:, error_budget.group(label)]
    real = np.array([error_kinds.exposes(kind, label) for kind in error_kinds.kinds])
    assert np.array_equal(planned, real) if questions <= 3 else (planned >= real).all()
    assert error_budget.exposed.shape[1] <= 8


def test_the_bounds_hold_together_where_the_questions_errors_never_meet():
    tasks, allowed, risk = 300, 20, 0.2
    error_kinds = ErrorKinds.of([Target.error(2)], [Target.error(3)])
    rule = rule_for(allowed, 5, risk / 2)
    task, truth, nobody = np.arange(tasks), np.zeros(tasks, np.int32), np.zeros(tasks, bool)
    given, failures = error_kinds.joint.whole([task % 2, 2 * (1 - task % 2)]), 0
    for seed in range(1500):
        frozen = accept(task, given, (rule, replace(rule)), [0, 0], error_kinds, seed)
        expert = np.where(frozen.checked, truth, UNKNOWN)
        found = standing([frozen], None, error_kinds, Reference.unrevised(expert, nobody), ~nobody)
        left = [np.count_nonzero(part[found.accepted & ~frozen.checked]) for part in error_kinds.joint.parts(given)]
        failures += (left > found.most).any()
    assert 0 < failures / 1500 <= risk
