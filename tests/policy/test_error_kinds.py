"""Certificates for recall, precision, tolerance and costs, against counting and against sources made to fool them."""

from itertools import product

import numpy as np
import pytest
from rules import one_stage, rate_of, rule_for
from scipy.stats import binom

from crowdcost.core.labels import UNKNOWN
from crowdcost.proof.certificate import Acceptance, accept, sample
from crowdcost.proof.error_kinds import ErrorKinds
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.proof.standing import standing
from crowdcost.specification.targets import Targets

RARE = {"target_recall": {1: 0.8}, "target_precision": {1: 0.8}}
AIMS = [
    RARE,
    {"target_error": 0.2, "target_recall": {0: 0.5, 2: 0.7}},
    {"target_error": 0.2, "tolerance": 1},
    {"target_error": 0.5, "costs": {(1, 0): 20, (2, 0): 0}},
]


def claims_of(classes=3, **aims):
    return ErrorKinds.of(Targets.checked(**aims).for_classes(range(classes)).limited)


def stand(acceptances, drawn, error_kinds, expert):
    nobody = np.zeros(len(expert), bool)
    return standing(acceptances, drawn, error_kinds, Reference.unrevised(expert, nobody), ~nobody)


def counts(error_kinds, truth, label):
    return np.array([kind.errors[truth, label].sum() for kind in error_kinds.kinds])


def true_rates(error_kinds, truth, label):
    return np.array([one.target.rate(truth, label) for one in error_kinds.targets])


@pytest.mark.parametrize("aims", AIMS)
def test_exact_counts_give_exact_rates_and_looser_ones_give_higher(aims):
    error_kinds, rng = claims_of(**aims), np.random.default_rng(0)
    for _ in range(200):
        truth, label = rng.integers(3, size=(2, 12))
        rates = true_rates(error_kinds, truth, label)
        assert error_kinds.rates(
            counts(error_kinds, truth, label), np.bincount(label, minlength=3), 0, 12
        ) == pytest.approx(rates)
        known = rng.integers(13)
        most = counts(error_kinds, truth[:known], label[:known]) + rng.integers(3, size=len(error_kinds.kinds))
        assert (error_kinds.rates(most, np.bincount(label[:known], minlength=3), 12 - known, 12) >= rates - 1e-12).all()


def test_two_classes_need_only_two_kinds():
    error_kinds = claims_of(2, target_recall={0: 0.9, 1: 0.9}, target_precision={0: 0.9, 1: 0.9})
    assert (len(error_kinds.targets), len(error_kinds.kinds)) == (4, 2)


def test_many_costs_are_rounded_up_to_four():
    costs = {(0, 1): 2, (0, 2): 10, (1, 0): 11, (1, 2): 50, (2, 0): 2.1}
    error_kinds = claims_of(target_error=0.5, costs=costs)
    assert [kind.cost for kind in error_kinds.kinds] == [50, 11, 2.1, 1]
    (one,) = error_kinds.targets
    assert (np.tensordot(one.charge, [kind.errors for kind in error_kinds.kinds], 1) >= one.target.loss).all()


def test_by_enumeration_each_kind_keeps_to_its_own_risk():
    """Every label is an error of two kinds, whose rules have different rates and share its coin."""
    error_kinds = claims_of(target_error=0.1, target_precision={1: 0.9})
    rules = rule_for(2, 1, 0.1), rule_for(1, 3, 0.1)
    low, high = (rate_of(rule) for rule in rules)
    task, label, false = np.arange(6), np.ones(6, int), np.zeros(2)
    for faces in map(np.array, product(range(3), repeat=6)):
        coin, checked = np.array([0, round(low * 1e6), round(high * 1e6)])[faces], faces < 2
        expert = np.where(checked, 0, UNKNOWN)
        part = Acceptance(task, label, checked, coin, rules)
        proof = stand([part], None, error_kinds, expert)
        false += ((proof.accepted & ~checked).sum() > proof.most) * np.array([low, high - low, 1 - high])[faces].prod()
    assert (false > 0).any() and (false <= 0.1).all()


def test_a_stopped_rule_bars_only_the_labels_that_it_covers():
    error_kinds, label = claims_of(**RARE), np.array([1, 1, 0, 1, 2, 0])
    checked = np.array([False, True, False, False, False, False])
    part = Acceptance(np.arange(6), label, checked, np.where(checked, 0, 999_999), (one_stage(1, 0.5, 1, 0.1),) * 2)
    proof = stand([part], None, error_kinds, np.where(checked, 0, UNKNOWN))
    assert proof.accepted.tolist() == [True, True, True, False, True, True]
    assert proof.barred.tolist() == [False, True, False]
    assert (proof.settled.tolist(), proof.unproven) == ([3, 1, 1], 1)


@pytest.mark.parametrize("is_sample", [False, True])
@pytest.mark.parametrize("aims", AIMS)
def test_labels_far_too_wrong_get_a_false_bound_no_more_often_than_the_risk(aims, is_sample):
    error_kinds, task, trials, false = claims_of(**aims), np.arange(300), 500, 0
    rules = tuple(rule_for(8, 2 + kind, 0.2 / len(error_kinds.kinds)) for kind in range(len(error_kinds.kinds)))
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        truth, label = rng.integers(3, size=(2, 300))
        part = (
            sample(task, label, 90, 0.2, seed)
            if is_sample
            else accept(task, label, rules, [0] * len(rules), error_kinds, seed)
        )
        parts = ([], part) if is_sample else ([part], None)
        first = stand(*parts, error_kinds, np.where(part.checked, truth, UNKNOWN))
        by_expert = part.checked | (first.label == UNKNOWN)
        proof = stand(*parts, error_kinds, np.where(by_expert, truth, UNKNOWN))
        final = np.where(by_expert, truth, proof.label)
        is_false = (counts(error_kinds, truth, final) > proof.most).any()
        assert is_false or (true_rates(error_kinds, truth, final) <= proof.rates + 1e-12).all()
        false += is_false
    assert 0.03 * trials < false <= binom.ppf(0.999, trials, 0.2)


@pytest.mark.parametrize("aims", AIMS)
def test_with_declined_tasks_the_bounds_are_those_of_plain_counting(aims):
    """A label on a declined task is the worst mistake that it can be, but misses no class."""
    error_kinds, rng = claims_of(**aims), np.random.default_rng(0)
    for _ in range(200):
        answer, label = rng.choice([0, 1, 2, DECLINED], 12), rng.integers(3, size=12)
        is_declined, expected = answer == DECLINED, []
        for target in (one.target for one in error_kinds.targets):
            loss, counted = (part.sum() for part in target.outcomes(answer[~is_declined], label[~is_declined]))
            if target.measure != "recall":
                loss += target.loss.max(axis=0)[label[is_declined]].sum()
                counted += target.counted.max(axis=0)[label[is_declined]].sum()
            expected.append(loss / (counted or 1))
        most = np.array([error_kinds.is_error(kind, answer, label).sum() for kind in error_kinds.kinds])
        assert error_kinds.rates(most, np.bincount(label, minlength=3), 0, 12) == pytest.approx(expected)


def test_a_task_that_was_accepted_twice_keeps_the_label_that_is_vouched_for():
    error_kinds, rules = claims_of(**RARE), (one_stage(1, 0.5, 3, 0.1),) * 2
    parts = [
        Acceptance(
            np.array([0]), np.array([label]), np.array([is_heads]), np.array([0 if is_heads else 999_999]), rules
        )
        for label, is_heads in ((1, False), (0, True))
    ]
    left = Reference.unrevised(np.array([UNKNOWN]), np.array([True]))
    assert standing(parts, None, error_kinds, left, np.array([True])).label.tolist() == [1]
