"""Every guarantee lies above the exact or simulated error, and every lower bound below it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import betaln
from scipy.stats import binom
from theory.enumeration import errors_by_class, one_coin, pool_errors_by_class, vote

from crowdcost import theory
from crowdcost.theory import NoGuarantee

seeds = st.integers(0, 10**6)
targets = st.floats(0.001, 0.4)


def mean_accuracy(matrix):
    return np.diag(matrix).mean()


# A rule as the package takes it, and its scores for one confusion matrix.
RULES = [
    ("majority", lambda m: vote(1, len(m))),
    ("weighted", lambda m: vote(mean_accuracy(m), len(m))),
    ("linear", lambda m: vote(len(m) * mean_accuracy(m) - 1, len(m))),
    ("one-coin", lambda m: vote(math.log((len(m) - 1) * mean_accuracy(m) / (1 - mean_accuracy(m))), len(m))),
    ("dawid-skene", np.log),
    (theory.WeightedVote(lambda accuracies, classes: accuracies**3), lambda m: vote(mean_accuracy(m) ** 3, len(m))),
    (theory.ScoreRule(np.sqrt), np.sqrt),
]


def random_workers(seed, count, classes):
    """Confusion matrices, one-coin for an even seed, and the same workers as the package takes them."""
    random = np.random.default_rng(seed)
    skills = random.uniform(0.01, 0.99, count) ** 0.3
    if seed % 2 == 0:
        return [one_coin(w, classes) for w in skills], skills
    matrices = [w * np.eye(classes) + (1 - w) * random.dirichlet(np.ones(classes), classes) for w in skills]
    return matrices, matrices


def or_one(bound):
    return 1.0 if isinstance(bound, NoGuarantee) else bound


@pytest.mark.parametrize(("rule", "scores"), RULES)
@given(seed=seeds, classes=st.integers(2, 3), overlap=st.integers(1, 4))
def test_bounds_for_a_pool(rule, scores, seed, classes, overlap):
    matrices, pool = random_workers(seed, 2, classes)
    worst = pool_errors_by_class(matrices, [scores(m) for m in matrices], [0.5, 0.5], overlap).max()
    chernoff, hoeffding = (
        or_one(bound(pool, overlap, rule=rule, classes=classes))
        for bound in (theory.chernoff_error, theory.hoeffding_error)
    )
    assert theory.error_lower_bound(pool, overlap, classes=classes) <= worst + 1e-12
    assert worst <= chernoff <= hoeffding + 1e-12


@pytest.mark.parametrize(("rule", "scores"), RULES)
@given(seed=seeds, classes=st.integers(2, 3), size=st.integers(1, 7))
def test_bounds_for_a_crew(rule, scores, seed, classes, size):
    matrices, crew = random_workers(seed, size, classes)
    worst = errors_by_class(matrices, [scores(m) for m in matrices]).max()
    chernoff = or_one(theory.crew_chernoff_bound(crew, rule=rule, classes=classes))
    assert worst <= chernoff <= or_one(theory.crew_error_bound(crew, rule=rule, classes=classes)) + 1e-12


@given(seeds, st.integers(2, 3), st.integers(1, 7))
def test_information_bounds_the_best_rule(seed, classes, size):
    matrices, crew = random_workers(seed, size, classes)
    information = theory.chernoff_information(crew, classes=classes, fixed_crew=True)
    half_way = theory.bhattacharyya_exponent(crew, classes=classes, fixed_crew=True)
    assert half_way - 1e-12 <= information <= 2 * half_way + 1e-12
    assert errors_by_class(matrices, np.log(matrices)).max() <= (classes - 1) * math.exp(-size * information)


@given(st.floats(0.25, 0.99), st.integers(2, 6), targets)
def test_overlaps_come_in_order(skill, classes, target):
    pool = theory.Accuracies(skill + (1 - skill) / classes, classes=classes)
    needs = (theory.overlap_lower_bound, theory.least_overlap, theory.chernoff_overlap, theory.hoeffding_overlap)
    overlaps = [need(pool, target) for need in needs]
    assert overlaps == sorted(overlaps)
    assert theory.sequential_lower_bound(pool, target) <= overlaps[1]
    assert theory.hoeffding_error(pool, overlaps[3]) <= target * (1 + 1e-9)


@pytest.mark.parametrize("rule", ["majority", "weighted", "linear", "one-coin"])
def test_bounds_for_a_beta_pool(rule):
    random, pool, overlap = np.random.default_rng(0), theory.BetaPool(3, 1.5), 9
    accuracy = random.beta(3, 1.5, (100_000, overlap))
    weights = {"majority": 1, "weighted": accuracy, "linear": 2 * accuracy - 1}.get(
        rule, np.log(1 / (1 / accuracy - 1))
    )
    error = np.mean((np.where(random.random(accuracy.shape) < accuracy, 1, -1) * weights).sum(axis=1) < 0)
    chernoff = theory.chernoff_error(pool, overlap, rule=rule)
    assert theory.error_lower_bound(pool, overlap) < error < chernoff
    assert chernoff <= or_one(theory.hoeffding_error(pool, overlap, rule=rule))


@pytest.mark.parametrize(("a", "b"), [(4, 2), (0.5, 0.5), (30, 0.3), (5000, 2000)])
def test_beta_quadrature_matches_the_closed_form(a, b):
    affinity = 2 * math.exp(betaln(a + 0.5, b + 0.5) - betaln(a, b))
    assert theory.bhattacharyya_exponent(theory.BetaPool(a, b)) == pytest.approx(-math.log(affinity), rel=1e-6)


def test_a_beta_pool_agrees_with_a_fine_list_of_accuracies():
    grid = (np.arange(20_000) + 0.5) / 20_000
    listed = theory.Accuracies(grid, shares=grid**3 * (1 - grid) ** 2, classes=3)
    pool = theory.BetaPool(4, 3, classes=3)
    assert theory.sequential_lower_bound(pool, 0.01) == pytest.approx(theory.sequential_lower_bound(listed, 0.01))
    clipped = theory.WeightedVote(lambda w, classes: np.clip(np.log((classes - 1) * w / (1 - w)), -2, 2))
    assert theory.hoeffding_overlap(pool, 0.01, rule=clipped) == theory.hoeffding_overlap(listed, 0.01, rule=clipped)


@given(seeds, st.integers(2, 3))
def test_linear_vote_with_weights_from_one_gold_task(seed, classes):
    random = np.random.default_rng(seed)
    crew = random.uniform(0.6, 0.95, 40)
    labels = np.where(random.random((500, 40)) < crew, 0, random.integers(1, classes, (500, 40)))
    for estimated, accuracy in ((True, random.random((500, 40)) < crew), (False, crew)):
        totals = [((classes * accuracy - 1) * (labels == k)).sum(axis=1) for k in range(classes)]
        error = np.mean(np.max(totals[1:], axis=0) >= totals[0])
        assert error <= theory.linear_vote_bound(crew, classes=classes, estimated=estimated) + 0.01


@pytest.mark.parametrize("delta", [0.01, 0.3])
def test_few_fixed_crews_miss_the_target(delta):
    size = theory.fixed_crew_overlap(theory.Accuracies([0.1, 0.9], shares=[1, 3]), 0.05, delta=delta)
    missing = [k for k in range(size + 1) if theory.crew_majority_error([0.9] * k + [0.1] * (size - k)) > 0.05]
    assert 0 < binom.pmf(missing, size, 0.75).sum() <= delta


@given(st.floats(0.52, 0.99), targets)
def test_no_stopping_rule_beats_the_lower_bound(accuracy, target):
    outcome = theory.stop_at_lead(accuracy, theory.least_lead(accuracy, target))
    assert outcome.error <= target * (1 + 1e-9)
    assert theory.sequential_lower_bound(accuracy, target) <= outcome.labels * (1 + 1e-9)
    assert theory.sequential_lower_bound(accuracy, outcome.error) == pytest.approx(outcome.labels)


def test_choosing_workers_lowers_the_limit_to_that_of_the_best():
    best = theory.sequential_lower_bound(0.9, 0.01)
    assert theory.sequential_lower_bound([0.6, 0.9], 0.01, choose_workers=True) == pytest.approx(best)
    assert theory.sequential_lower_bound([0.6, 0.9], 0.01) > best


@pytest.mark.parametrize(("accuracy", "classes", "lead"), [(0.5, 3, 2), (0.4, 5, 3), (0.7, 4, 1)])
def test_a_lead_over_many_classes(accuracy, classes, lead):
    labels = np.random.default_rng(0).choice(classes, (3000, 80), p=one_coin(accuracy, classes)[0])
    counts = np.cumsum(labels[..., np.newaxis] == np.arange(classes), axis=1)
    ranked = np.sort(counts, axis=2)
    stops = np.argmax(ranked[..., -1] - ranked[..., -2] >= lead, axis=1)
    error = np.mean(counts[np.arange(3000), stops].argmax(axis=1) != 0)
    bound = theory.lead_error_bound(accuracy, lead, classes=classes)
    assert error <= bound + 0.02
    assert theory.least_lead(accuracy, bound, classes=classes) == lead
    assert theory.sequential_lower_bound(accuracy, error, classes=classes) <= np.mean(stops + 1)


def test_stopping_on_the_posterior_keeps_the_target():
    random, wrong = np.random.default_rng(0), 0
    for _ in range(600):
        crew = random.uniform(0.4, 0.9, 40)
        labels = np.where(random.random(40) < crew, 0, random.integers(1, 3, 40))
        posteriors = (theory.class_posterior(crew[:n], labels[:n], classes=3) for n in range(1, 41))
        wrong += next(chances for chances in posteriors if chances.max() >= 0.9).argmax() != 0
    assert 0 < wrong / 600 <= 0.1
    biased = theory.Confusions([[0.9, 0.1], [0.4, 0.6]], prior=[0.2, 0.8])
    assert theory.class_posterior(biased, [0]) == pytest.approx([0.36, 0.64])


def share_of_bad_fits(tasks, label_error, epsilon):
    """Learn a threshold on 100 points by fewest mistakes, ties going to the worst, 300 times."""
    random, points, bad = np.random.default_rng(0), np.arange(100), 0
    truth = points >= 50
    predictions = points >= np.arange(101)[:, np.newaxis]
    for _ in range(300):
        seen = random.multinomial(tasks, np.full(100, 0.01))
        ones = random.binomial(seen, np.where(truth, 1 - label_error, label_error))
        mistakes = predictions @ (seen - ones) + ~predictions @ ones
        bad += (predictions[mistakes == mistakes.min()] != truth).mean(axis=1).max() >= epsilon
    return bad / 300


def test_sample_sizes_suffice_for_learning():
    pac = {"epsilon": 0.1, "delta": 0.05, "hypotheses": 101}
    plans = [(theory.clean_sample_size(**pac), 0)]
    plans += [(theory.noisy_sample_size(0.3, sharp=sharp, **pac), 0.3) for sharp in (False, True)]
    budgets = [theory.total_budget(0.7, **pac), theory.cheapest_budget(0.7, **pac)]
    budgets.append(theory.cheapest_budget(0.7, task_price=5, max_tasks=2000, **pac))
    plans += [(budget.tasks, budget.label_error) for budget in budgets]
    assert all(share_of_bad_fits(tasks, noise, 0.1) <= 0.05 for tasks, noise in plans)
    assert share_of_bad_fits(20, 0.3, 0.1) > 0.05
    assert budgets[2].tasks <= 2000
    assert budgets[0].labels / budgets[1].labels == pytest.approx(2 * theory.BUDGET_CONSTANT, rel=0.01)


def test_weights_learned_on_gold_keep_their_bound_and_pass_majority():
    random, crew = np.random.default_rng(0), np.array([0.9, 0.6, 0.6])
    grid = np.array(np.meshgrid(*[[1, 3, 9]] * 3)).reshape(3, -1).T
    errors = np.array([theory.weighted_vote_error(crew, weights) for weights in grid])
    majority = theory.crew_majority_error(crew)
    tasks = theory.crossover_tasks(majority, errors.min(), hypotheses=len(grid))
    bound = theory.learned_error_bound(errors.min(), tasks, hypotheses=len(grid))
    assert bound < majority <= theory.learned_error_bound(errors.min(), tasks - 1, hypotheses=len(grid))
    for _ in range(50):
        signs = np.where(random.random((tasks, 3)) < crew, 1, -1)
        assert errors[(signs @ grid.T < 0).sum(axis=0).argmin()] <= bound


@given(seeds, st.integers(2, 4))
def test_the_error_of_a_disagreeing_rule(seed, classes):
    joint = np.random.default_rng(seed).dirichlet(np.full(classes**2, 0.3)).reshape(classes, classes)
    low, high = theory.learned_error_range(joint[1:].sum(), 1 - np.trace(joint))
    assert low - 1e-12 <= joint[:, 1:].sum() <= high + 1e-12


def test_cost_complexity_promises_what_calibration_can_keep():
    pool = theory.Accuracies([0.6, 0.9], classes=4)
    cost = theory.cost_complexity(pool, 0.05, rule="one-coin", bound="chernoff", epsilon=0.1, log_hypotheses=40)
    known = theory.chernoff_error(pool, cost.overlap, rule="one-coin")
    assert theory.learned_error_bound(known, cost.calibration_tasks, log_hypotheses=40) <= cost.error
    assert (cost.labels, cost.error) == (cost.overlap * cost.calibration_tasks, pytest.approx(0.15))
