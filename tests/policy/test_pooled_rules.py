"""Rules that bound a mean cost together, against exact arithmetic and against the worst source that there can be."""

from fractions import Fraction
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from policy.test_error_kinds import claims_of, stand
from rules import one_stage, rule_for

from crowdcost.core.labels import UNKNOWN
from crowdcost.proof.certificate import Acceptance
from crowdcost.proof.pooled_rules import chance_to_lose, cheapest_pool
from crowdcost.proof.stop_rule import SIDES, Stage, StopRule

COSTS = [2, 1]
KINDS = claims_of(target_error=0.5, costs={(1, 0): 2})
# A true class and a label. The first two share a label, and so the checks of both rules.
DEAR, CHEAP, ONLY_CHEAP, RIGHT = (1, 0), (2, 0), (0, 1), (0, 0)


def staged(allowed, rates, stops, risk):
    return StopRule(allowed, tuple(map(Stage, rates, stops)), risk)


def exact_chance(costs, rules):
    """One wrong label at a time, and one kind after another, with no distribution by name."""
    costs = [Fraction(str(cost)) for cost in costs]

    @cache
    def from_here(kind, found, left):
        if left < 0 or kind == len(rules):
            return float(left < 0)
        if found == rules[kind].stop_at:
            return from_here(kind + 1, 0, left)
        rate = rules[kind].stage(found).rate
        return rate * from_here(kind, found + 1, left) + (1 - rate) * from_here(kind, found, left - costs[kind])

    return from_here(0, 0, sum(cost * rule.allowed for cost, rule in zip(costs, rules, strict=True)))


@pytest.mark.parametrize(
    ("costs", "allowed", "rounded_by"),
    [
        ([5, 1], [4, 20], 0),
        ([0.4, 0.3, 0.2, 0.1], [2, 3, 5, 9], 0),
        ([20, 1], [0, 0], 0),
        ([3.7, 1.3, 1], [5, 8, 13], 0.002),
        ([1e5, 1.5e3, 1e3], [1, 20, 40], 0.002),
    ],
)
def test_the_cheapest_pool_keeps_to_its_risk_and_wastes_little(costs, allowed, rounded_by):
    drafts = [staged(most, [0.2, 0.4], [1, 2 + most // 4], 0.05 / len(costs)) for most in allowed]
    rules = cheapest_pool(costs, drafts)
    exact = exact_chance(costs, rules)
    assert exact - 1e-12 <= chance_to_lose(costs, rules) <= min(exact + rounded_by + 1e-12, 0.05)
    assert exact > 0.045 and all(rule.is_pooled for rule in rules)


def test_large_counts_agree_with_a_simulation():
    costs, rng = [7.3, 1], np.random.default_rng(0)
    rules = cheapest_pool(costs, [staged(most, [0.002, 0.004], [5, 20], 0.025) for most in (9_000, 60_000)])
    lost = sum(
        cost * rng.negative_binomial(count, stage.rate, 200_000)
        for cost, rule in zip(costs, rules, strict=True)
        for count, stage in zip((5, 15), rule.stages, strict=True)
    )
    assert 0.046 < np.mean(lost > 7.3 * 9_000 + 60_000) < 0.051


def test_together_they_check_less_and_with_no_risk_everything():
    apart = [rule_for(40, 6, 0.025), rule_for(200, 6, 0.025)]
    for own, pooled in zip(apart, cheapest_pool([5, 1], apart), strict=True):
        assert pooled.stages[0].rate < 0.85 * own.stages[0].rate
    assert [rule.stages[0].rate for rule in cheapest_pool([5, 1], [one_stage(3, 1e-6, 1, 0.0)] * 2)] == [1, 1]


def look(entries, rules, corrected=()):
    """The standing once the experts have answered every check, and the tasks that they have seen."""
    truth, label, coin = np.array(entries).T
    frozen, seen = Acceptance(np.arange(len(coin)), label, coin < 0, coin, tuple(rules)), np.zeros(len(coin), bool)
    seen[list(corrected)] = True
    while len((proof := stand([frozen], None, KINDS, np.where(seen, truth, UNKNOWN))).open_checks):
        seen[proof.open_checks] = True
    return proof, seen


def worst_chance(rules):
    """Of a false or refuted bound, if the source sees every coin so far before it picks its next mistake."""
    edges = sorted({0, SIDES, *(round(stage.rate * SIDES) for rule in rules for stage in rule.stages)})
    faces, known = [(low, (high - low) / SIDES) for low, high in pairwise(edges)], {}
    padding = [(*RIGHT, SIDES - 1)] * 4  # So that the count of unseen labels is not what keeps the bound true.

    def after(entries):
        proof, seen = look(padding + entries, rules)
        if not proof.accepted[-1]:
            return 0.0
        truth, label, _ = np.array(padding + entries).T
        left = np.array([kind.errors[truth, label][~seen].sum() for kind in KINDS.kinds])
        if left @ COSTS > proof.charged @ COSTS or proof.by_rule[0].is_refuted:
            return 1.0
        assert (left <= proof.most).all()
        state = (*left, *((tally.found, tally.corrected) for tally in proof.by_rule))
        if state not in known:
            known[state] = best_move(entries)
        return known[state]

    def best_move(entries):
        moves = (DEAR, CHEAP, ONLY_CHEAP)
        return max(sum(chance * after([*entries, (*move, coin)]) for coin, chance in faces) for move in moves)

    return best_move([])


@pytest.mark.parametrize(
    "drafts",
    [
        [one_stage(1, 0.7, 2, 0.1), staged(2, [0.3, 0.5], [1, 2], 0.1)],
        [staged(2, [0.3, 0.6], [1, 2], 0.1), one_stage(0, 0.5, 1, 0.1)],
    ],
)
def test_by_enumeration_no_source_beats_the_chance_that_is_worked_out(drafts):
    rules = cheapest_pool(COSTS, drafts)
    assert worst_chance(rules) == pytest.approx(chance_to_lose(COSTS, rules), abs=1e-12)
    assert 0.19 < chance_to_lose(COSTS, rules) <= 0.2


def test_one_kind_may_pass_its_share_until_the_cost_of_all_is_refuted():
    apart = [one_stage(1, 0.5, 1, 0.1), one_stage(4, 0.5, 1, 0.1)]
    pooled, entries = cheapest_pool(COSTS, apart), [(*DEAR, SIDES - 1)] * 4 + [(*RIGHT, SIDES - 1)] * 20
    proof, _ = look(entries, pooled, corrected=[0, 1])
    assert (proof.charged.tolist(), proof.most.tolist()) == ([-1, 4], [1, 2])
    assert look(entries, pooled, corrected=[0, 1, 2, 3])[0].charged.tolist() == [20, 20]
    assert look(entries, apart, corrected=[0, 1])[0].charged.tolist() == [22, 4]


def test_a_cost_that_a_recall_also_counts_is_not_pooled():
    costs = {"target_error": 0.5, "costs": {(1, 0): 5}}
    assert claims_of(2, **costs).pools == claims_of(3, **costs, target_recall={2: 0.9}).pools == (([0, 1], [5, 1]),)
    assert claims_of(2, **costs, target_recall={1: 0.9}).pools == claims_of(target_error=0.1).pools == ()
