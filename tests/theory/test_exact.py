"""Exact errors against enumeration and simulation."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from theory.enumeration import errors_by_class, one_coin, vote

from crowdcost import InputError, theory

accuracies = st.integers(0, 100).map(lambda percent: percent / 100)
seeds = st.integers(0, 10**6)


def test_the_papers_headline_values():
    assert theory.least_overlap(0.65, 0.05) == 29
    assert theory.least_overlap(0.55, 0.05) == 269
    assert round(theory.BUDGET_CONSTANT, 4) == 3.5782
    assert round(theory.ETA_STAR, 3) == 0.084
    assert min(map(theory.budget_factor, np.linspace(0.001, 0.499, 499))) >= theory.BUDGET_CONSTANT


@given(seeds, st.integers(2, 5), st.integers(1, 6))
def test_majority_on_any_confusion_matrix(seed, classes, overlap):
    random = np.random.default_rng(seed)
    # Small whole counts give zeros, and rivals that are equal.
    counts = random.integers(0, 3, (classes, classes)) + np.eye(classes)[random.permutation(classes)]
    matrix, prior = counts / counts.sum(axis=1, keepdims=True), random.dirichlet(np.ones(classes))
    expected = prior @ errors_by_class([matrix] * overlap, [vote(1, classes)] * overlap)
    assert theory.majority_error(theory.Confusions(matrix, prior=prior), overlap) == pytest.approx(expected, abs=1e-12)


def test_majority_of_300_labels_over_100_classes():
    counts = np.random.default_rng(0).multinomial(300, one_coin(0.03, 100)[0], 20_000)
    winners = counts == counts.max(axis=1, keepdims=True)
    simulated = 1 - np.mean(winners[:, 0] / winners.sum(axis=1))
    assert theory.majority_error(0.03, 300, classes=100) == pytest.approx(simulated, abs=0.012)


@pytest.mark.parametrize(("classes", "overlap"), [(3, 40), (100, 60), (1000, 15), (10_000, 150)])
def test_guessers_are_right_by_chance(classes, overlap):
    assert theory.majority_error(1 / classes, overlap, classes=classes) == pytest.approx(1 - 1 / classes, rel=1e-11)


@pytest.mark.parametrize(("accuracy", "classes", "overlap"), [(0.8, 3, 150), (0.4, 100, 120), (0.95, 1000, 15)])
def test_two_routes_agree_on_tiny_errors(accuracy, classes, overlap):
    error = theory.majority_error(accuracy, overlap, classes=classes)
    assert 0 < error < 1e-15
    assert theory.crew_majority_error([accuracy] * overlap, classes=classes) == pytest.approx(error, rel=1e-9, abs=0)


@given(st.lists(accuracies, min_size=1, max_size=6), st.integers(2, 4))
def test_majority_of_unequal_workers(crew, classes):
    expected = errors_by_class([one_coin(w, classes) for w in crew], [vote(1, classes)] * len(crew))[0]
    assert theory.crew_majority_error(crew, classes=classes) == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.tuples(accuracies, st.integers(-3, 9)), min_size=1, max_size=6), st.integers(2, 4), st.booleans())
def test_weighted_votes(workers, classes, whole):
    crew, weights = [w for w, _ in workers], [v if whole else v / 10 for _, v in workers]
    expected = errors_by_class([one_coin(w, classes) for w in crew], [vote(v, classes) for v in weights])[0]
    assert theory.weighted_vote_error(crew, weights, classes=classes) == pytest.approx(expected, abs=1e-12)
    low, high = theory.weighted_vote_bracket(crew, weights, classes=classes)
    assert low - 1e-12 <= expected <= high + 1e-12


def test_a_large_weighted_crew_is_bracketed_closely():
    crew = np.random.default_rng(0).uniform(0.5, 0.7, 50)
    weights = np.log(crew / (1 - crew))
    low, high = theory.weighted_vote_bracket(crew[:30], weights[:30])
    assert low <= theory.weighted_vote_error(crew[:30], weights[:30]) <= high < low * 1.01
    with pytest.raises(InputError, match="weighted_vote_bracket"):
        theory.weighted_vote_error(crew, weights)


@given(seeds, st.integers(2, 4), st.floats(0.05, 0.6))
def test_least_overlap_is_the_first_that_reaches_the_target(seed, classes, target):
    random = np.random.default_rng(seed)
    matrix = 0.7 * random.dirichlet(np.ones(classes), classes) + 0.3 * np.eye(classes)
    for pool in (theory.Confusions(matrix), theory.Accuracies(matrix[0, 0], classes=classes)):
        first = next((n for n in range(1, 10) if theory.majority_error(pool, n) <= target), None)
        assert theory.least_overlap(pool, target, max_overlap=9) == first


def test_rounding_error_buys_no_label():
    assert theory.least_overlap(0.95, 0.05) == 1
    assert not theory.crowd_is_cheaper(0.8, 0.11, price=0.7, expert_price=2.1)


@given(accuracies, st.integers(1, 5), st.integers(1, 8))
def test_stopping_under_a_cap(accuracy, lead, cap):
    error = labels = 0
    for steps in product([1, -1], repeat=cap):
        chance, walk = math.prod(accuracy if step > 0 else 1 - accuracy for step in steps), np.cumsum(steps)
        stop = next((i for i, position in enumerate(walk) if abs(position) == lead), cap - 1)
        error, labels = error + chance * (1 - np.sign(walk[stop])) / 2, labels + chance * (stop + 1)
    outcome = theory.stop_at_lead(accuracy, lead, max_overlap=cap)
    assert (outcome.error, outcome.labels) == pytest.approx((error, labels))


@pytest.mark.parametrize("accuracy", [0, 0.3, 0.5, 0.65, 1])
def test_a_distant_cap_changes_nothing(accuracy):
    free, capped = theory.stop_at_lead(accuracy, 4), theory.stop_at_lead(accuracy, 4, max_overlap=1000)
    assert (free.error, free.labels) == pytest.approx((capped.error, capped.labels))


@given(st.floats(0.55, 1), st.floats(0, 100))
def test_best_repeats_is_the_cheapest(accuracy, price):
    best = theory.repeat_cost(accuracy, theory.best_repeats(accuracy, task_price=price), task_price=price)
    assert all(best <= theory.repeat_cost(accuracy, n, task_price=price) * (1 + 1e-12) for n in range(1, 300, 2))
    assert all(theory.repeat_cost(accuracy, 1) <= theory.repeat_cost(accuracy, n) for n in range(2, 20))


def test_break_even_is_the_first_cheaper_job():
    first = next(n for n in range(1, 999) if theory.job_labels(n, 5, calibration_tasks=200) < theory.job_labels(n, 9))
    assert theory.break_even_tasks(9, 5, 200) == first
    assert theory.break_even_tasks(5, 5, 200) is None
    assert theory.job_labels(100, 5, calibration_tasks=200, reuse=True) == 1000
