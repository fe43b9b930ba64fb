"""Outside a premise there is a reason and no number; bad input is refused; fits recover the pool."""

import math
import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import betabinom

from crowdcost import InputError
from crowdcost import theory as t

PAC = {"epsilon": 0.1, "hypotheses": 1000}
ONE_CLASS_LOST = [[0.9, 0.1], [0.6, 0.4]]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda: t.hoeffding_error(0.2, 25), "favour a wrong class"),
        (lambda: t.hoeffding_overlap(1 / 3, 0.05, classes=3), "favour a wrong class"),
        (lambda: t.hoeffding_overlap(ONE_CLASS_LOST, 0.05), "favour a wrong class"),
        (lambda: t.hoeffding_overlap(0.7, 0), "error of 0"),
        (lambda: t.hoeffding_overlap(t.BetaPool(4, 2), 0.05, rule="one-coin"), "no limit"),
        (lambda: t.crew_error_bound([1, 0.7], rule="one-coin"), "no limit"),
        (lambda: t.chernoff_error(0.5, 25), "favour a wrong class"),
        (lambda: t.chernoff_overlap(0.5, 0.05, rule="linear"), "favour a wrong class"),
        (lambda: t.chernoff_error(0.9, 5, rule=t.WeightedVote(lambda w, k: np.inf)), "rule out the true class"),
        (lambda: t.crew_chernoff_bound([0.9, 0.2, 0.2]), "favour a wrong class"),
        (lambda: t.fixed_crew_overlap([0.1, 0.8], 0.05), "favour a wrong class"),
        (lambda: t.linear_vote_bound([0.5, 0.5]), "at chance"),
        (lambda: t.noisy_sample_size(0.5, **PAC), "chance"),
        (lambda: t.total_budget(0.4, **PAC), "chance"),
        (lambda: t.best_repeats(0.5), "chance"),
        (lambda: t.cheapest_budget(0.7, max_tasks=100, **PAC), "more than 100 tasks"),
        (lambda: t.noisy_sample_size(0.1, epsilon=1e-200, hypotheses=2), "too large"),
        (lambda: t.calibration_tasks(0.1, classes=3, **PAC), "two classes"),
        (lambda: t.cost_complexity(0.7, 0.6, rule="weighted", **PAC), "below 50%"),
        (lambda: t.crossover_tasks(0.1, 0.1, hypotheses=10), "no better"),
        (lambda: t.overlap_lower_bound(0.25, 0.05, classes=4), "alike"),
        (lambda: t.sequential_lower_bound(0.7, 0.5), "below 50%"),
        (lambda: t.least_lead(0.25, 0.05, classes=4), "chance"),
    ],
)
def test_no_guarantee_says_why(answer, reason):
    found = answer()
    assert isinstance(found, t.NoGuarantee)
    assert not found
    assert reason in found.reason
    assert str(found).startswith("No guarantee, because ")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: t.majority_error(70, 3), "from 0 to 1"),
        (lambda: t.majority_error(math.nan, 3), "finite"),
        (lambda: t.majority_error([], 3), "one or more"),
        (lambda: t.majority_error(0.7, 2.5), "whole number"),
        (lambda: t.majority_error(0.7, 1001, classes=3), "at most 1,000"),
        (lambda: t.majority_error(0.7, 3, classes=1), "2 or more"),
        (lambda: t.majority_error(t.BetaPool(2, 1), 3, classes=4), "has 2 classes"),
        (lambda: t.majority_error([[0.9, 0.4], [0.1, 0.6]], 3), "sum to 1"),
        (lambda: t.majority_error([[0.9, 0.1], [1]], 3), "equal length"),
        (lambda: t.Accuracies([0.6, 0.9], shares=[1]), "2 numbers"),
        (lambda: t.hoeffding_error(0.7, 3, rule="glad"), "one of majority"),
        (lambda: t.hoeffding_error(0.7, 3, rule=np.log), "ScoreRule"),
        (lambda: t.hoeffding_error(0.7, 3, rule=t.ScoreRule(np.diag)), "shape"),
        (lambda: t.hoeffding_error(0.7, 3, rule=t.ScoreRule(np.log), classes=1000), "at most"),
        (lambda: t.crew_error_bound(t.BetaPool(2, 1)), "one by one"),
        (lambda: t.crew_majority_error(ONE_CLASS_LOST), "one-coin"),
        (lambda: t.weighted_vote_error([0.6, 0.7], [1]), "each of the 2"),
        (lambda: t.clean_sample_size(epsilon=0.1), "hypothesis class"),
        (lambda: t.clean_sample_size(log_hypotheses=3, **PAC), "once"),
        (lambda: t.cost_complexity(0.7, 0.05, rule="weighted"), "epsilon"),
        (lambda: t.class_posterior([1, 1], [0, 1]), "could not"),
        (lambda: t.fit_beta_pool([3], [2]), "from 0 to their total"),
        (lambda: t.fit_beta_pool([0, 0], 0), "nothing to fit"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_class_too_large_for_a_float():
    by_logarithm = t.noisy_sample_size(0.2, epsilon=0.1, log_hypotheses=5000 * math.log(2))
    assert t.noisy_sample_size(0.2, epsilon=0.1, hypotheses=2**5000) == by_logarithm


@pytest.mark.parametrize("rule", ["majority", "weighted", "linear", "one-coin", "dawid-skene"])
def test_perfect_workers_need_one_label(rule):
    assert t.chernoff_overlap(1, 1e-6, rule=rule, classes=3) == t.chernoff_overlap(np.eye(3), 1e-6, rule=rule) == 1
    assert t.overlap_lower_bound(np.eye(3), 1e-6) == 1


def test_a_fit_separates_luck_from_differences():
    random = np.random.default_rng(0)
    total = random.integers(0, 30, 3000)
    right = random.binomial(total, random.beta(8, 3, 3000))
    pool = t.fit_beta_pool(right, total, classes=4)
    likeliest = minimize(lambda shape: -betabinom.logpmf(right, total, *shape).sum(), [8, 3], method="Nelder-Mead").x
    assert (pool.a, pool.b, pool.classes) == pytest.approx((*likeliest, 4), rel=0.01)
    assert pool.mean == pytest.approx(8 / 11, abs=0.01)
    assert t.fit_beta_pool(right[::-1], total[::-1], classes=4) == pool
    alike = t.fit_beta_pool(random.binomial(10, 0.7, 3000), 10)
    assert alike.a + alike.b > 100


@pytest.mark.parametrize(("right", "total"), [([5] * 50, 5), ([0], [9]), ([2.5, 0], [3.2, 0])])
def test_extreme_scores_give_a_usable_pool(right, total):
    pool = t.fit_beta_pool(right, total)
    assert 0 < pool.mean < 1
    assert 0 < t.chernoff_error(pool, 3, rule="one-coin") < 1


def test_importing_theory_is_light():
    heavy = "{'scipy.stats', 'scipy.optimize', 'numba', 'polars'}"
    program = f"import sys, crowdcost.theory; print({heavy} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"
