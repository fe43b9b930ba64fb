"""Rules of two stages, against exact arithmetic and against every way that the coins can fall."""

from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pytest

from crowdcost.core.labels import UNKNOWN
from crowdcost.policy.certify.checking import Checks, Queue, best_drafts, luck_of
from crowdcost.proof.certificate import Acceptance, accept
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.reference import Reference
from crowdcost.proof.standing import standing
from crowdcost.proof.stop_rule import SIDES, Stage, StopRule, chance_to_miss
from crowdcost.specification.target import Target

RIGHT, WRONG = 0, 1  # The experts would answer 0 for every task.
ERROR = ErrorKinds.of([Target.error(2)])


def exact_chance(allowed, stages):
    """One wrong label at a time, in fractions, with no distribution by name."""

    @cache
    def from_here(found, missed):
        if missed > allowed or found == stages[-1].stop_at:
            return Fraction(missed > allowed)
        rate = Fraction(f"{next(stage.rate for stage in stages if found < stage.stop_at):.6f}")
        return rate * from_here(found + 1, missed) + (1 - rate) * from_here(found, missed + 1)

    return float(from_here(0, 0))


@pytest.mark.parametrize(
    ("allowed", "stops", "multiples"),
    [(0, [1, 2], [1, 2]), (3, [1, 3], [1, 3]), (50, [3, 15], [1, 2]), (120, [2, 6, 14], [1, 2, 4])],
)
def test_the_cheapest_rule_keeps_to_its_risk_and_a_lower_rate_would_not(allowed, stops, multiples):
    rule = StopRule.cheapest(allowed, stops, multiples, 0.05)
    assert chance_to_miss(allowed, rule.stages) == pytest.approx(exact_chance(allowed, rule.stages), abs=1e-12)
    assert exact_chance(allowed, rule.stages) <= 0.05
    lower = [
        Stage(min(times * (rule.stages[0].rate - 1e-6), 1), stop) for times, stop in zip(multiples, stops, strict=True)
    ]
    assert exact_chance(allowed, lower) > 0.05 - 1e-9


def test_with_no_risk_every_task_is_checked():
    assert StopRule.cheapest(20, [1, 3], [1, 2], 0.0).stages[0].rate == 1


def looks(label, coin, rule, is_dropped):
    """The standing, and the tasks answered, before each order of checks and after the last."""
    task = np.arange(len(label))
    frozen = Acceptance(task, label, rule.stages[0].heads(coin), coin, (rule,))
    asked = np.zeros(len(task), bool)
    while True:
        answered = asked & ~is_dropped
        reference = Reference.unrevised(np.where(answered, RIGHT, UNKNOWN), asked & is_dropped)
        proof = standing([frozen], None, ERROR, reference, task >= 0)
        yield proof, answered
        if not len(proof.open_checks):
            return
        asked[proof.open_checks] = True


def chance_of_a_false_claim(label, rule, is_dropped):
    """At any look. A coin is heads in both stages, in the second alone, or in neither."""
    first, second = (stage.rate for stage in rule.stages)
    faces, chances = np.array([0, round(first * SIDES), SIDES - 1]), np.array([first, second - first, 1 - second])
    total = 0.0
    for way in map(list, product(range(3), repeat=len(label))):
        is_false = any(
            (proof.accepted & ~answered & (label == WRONG)).sum() > proof.by_rule[0].left
            for proof, answered in looks(label, faces[way], rule, is_dropped)
        )
        total += is_false * chances[way].prod()
    return total


@pytest.mark.parametrize(("allowed", "stops"), [(2, [1, 2]), (3, [1, 3]), (3, [2, 3])])
def test_by_enumeration_labels_that_are_all_wrong_use_up_exactly_the_risk(allowed, stops):
    rule, size = StopRule.cheapest(allowed, stops, [2, 3], 0.3), allowed + stops[-1]
    assert rule.stages[-1].rate < 1
    chance = chance_of_a_false_claim(np.full(size, WRONG), rule, np.zeros(size, bool))
    assert chance == pytest.approx(exact_chance(allowed, rule.stages))
    assert 0.2999 < chance <= 0.3


def test_by_enumeration_no_labels_and_no_dropped_checks_pass_the_risk():
    rule = StopRule.cheapest(1, [1, 2], [2, 3], 0.4)
    cases = product([(WRONG, False), (WRONG, True), (RIGHT, False), (RIGHT, True)], repeat=3)
    chances = [chance_of_a_false_claim(label, rule, is_dropped > 0) for label, is_dropped in map(np.transpose, cases)]
    assert 0.3999 < max(chances) <= 0.4


def test_the_second_stage_holds_tasks_back_until_its_checks_are_answered():
    rule = StopRule(3, (Stage(0.2, 1), Stage(0.5, 2)), 0.1)
    coin = np.array([3, 1, 9, 3, 1, 3, 3, 1]) * SIDES // 10
    label = np.array([WRONG, WRONG, RIGHT, RIGHT, RIGHT, WRONG, RIGHT, RIGHT])
    _, (after_first, _), (after_second, _) = looks(label, coin, rule, np.zeros(8, bool))
    assert (after_first.accepted.sum(), after_first.open_checks.tolist()) == (3, [3, 5, 6])
    assert (after_second.accepted.sum(), after_second.spot_checks, after_second.is_closed) == (6, 4, True)


def test_a_cap_on_checks_allows_for_the_second_stage():
    rule, task = StopRule(30, (Stage(0.1, 1), Stage(0.3, 9)), 0.1), np.arange(500)
    frozen = accept(task, np.zeros(500, np.int32), (rule,), [0], ERROR, 0, most_checks=12)
    assert frozen.checked.sum() < rule.stages[1].heads(frozen.coin).sum() == 12
    assert accept(task, np.zeros(500, np.int32), (rule,), [1], ERROR, 0, most_checks=12).checked.sum() == 12


CHANCE = np.repeat([0.02, 0.1, 0.4], [600, 300, 100])  # That each label is wrong.
QUEUE = Queue(np.array([[600.0, 300, 100]]), np.array([[12.0, 30, 40]]), np.ones((1, 1), bool), 0.0)


def test_the_forecast_of_a_rules_cost_agrees_with_simulation():
    (draft,) = best_drafts(QUEUE, np.array([60]), 0.05, 0.0, in_stages=True)
    rule, rng, costs = draft.exact(), np.random.default_rng(0), []
    assert Checks.of(rule, 0).rate == pytest.approx(draft.checks.rate, rel=0.02)
    for _ in range(400):
        label, coin = np.where(rng.random(1_000) < CHANCE, WRONG, RIGHT), rng.integers(SIDES, size=1_000)
        *_, (proof, answered) = looks(label, coin, rule, np.zeros(1_000, bool))
        costs.append((answered | ~proof.accepted).sum())
    forecast = QUEUE.for_experts(draft.checks.shares(QUEUE.errors[0], luck_of(0), 1.0)[None])
    assert forecast.mean() == pytest.approx(np.mean(costs), rel=0.05)


def test_two_stages_cost_less_than_one():
    def cost(in_stages):
        (draft,) = best_drafts(QUEUE, np.array([60]), 0.05, 0.0, in_stages=in_stages)
        return QUEUE.for_experts(draft.checks.shares(QUEUE.errors[0], luck_of(0), 1.0)[None]).mean()

    assert cost(True) < 0.98 * cost(False)
