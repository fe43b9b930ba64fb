import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from crowdcost.proof.audit.random_sample import POWER, error_interval, lean, pass_chance, passing_errors, sample_size


@pytest.mark.parametrize(("tasks", "size"), [(1, 1), (20, 7), (60, 59), (300, 40)])
def test_each_side_covers_every_possible_job(tasks, size):
    low, high = np.array([error_interval(wrong, size, tasks, 0.9) for wrong in range(size + 1)]).T
    for bad in range(tasks + 1):
        chances = stats.hypergeom(tasks, bad, size).pmf(range(size + 1))
        assert max(chances[low > bad / tasks].sum(), chances[high < bad / tasks].sum()) <= 0.05 + 1e-9


def test_the_interval_is_no_wider_than_the_tests_demand():
    low, high = (round(limit * 5000) for limit in error_interval(30, 350, 5000, 0.9))
    assert stats.hypergeom(5000, high, 350).cdf(30) > 0.05 >= stats.hypergeom(5000, high + 1, 350).cdf(30)
    assert stats.hypergeom(5000, low, 350).sf(29) > 0.05 >= stats.hypergeom(5000, low - 1, 350).sf(29)


@pytest.mark.parametrize("wrong", [0, 4, 30])
def test_an_endless_job_gets_the_clopper_pearson_interval(wrong):
    exact = stats.binomtest(wrong, 30).proportion_ci(0.95)
    assert error_interval(wrong, 30, None, 0.95) == pytest.approx(exact)
    assert error_interval(wrong, 30, 10**7, 0.95) == pytest.approx(exact, abs=1e-5)


def test_a_census_leaves_no_doubt():
    assert error_interval(13, 100, 100, 0.9) == (0.13, 0.13)


@given(st.integers(1, 400), st.sampled_from([None, 400, 5000]), st.integers(1, 60))
def test_the_pass_mark_agrees_with_the_interval(size, tasks, percent):
    mark = passing_errors(size, tasks, percent / 100, 0.9)
    assert mark < 0 or error_interval(mark, size, tasks, 0.9)[1] <= percent / 100
    assert mark == size or error_interval(mark + 1, size, tasks, 0.9)[1] > percent / 100


@pytest.mark.parametrize(("tasks", "target", "error"), [(50_000, 0.12, 0.08), (None, 0.2, 0.1), (200, 0.12, 0.08)])
def test_the_sample_is_the_smallest_with_enough_power(tasks, target, error):
    size = sample_size(tasks, target, error, 0.9, tasks or 10**6)
    chances = [pass_chance(n, tasks, target, error, 0.9) for n in range(1, size + 1)]
    assert max(chances[:-1]) < POWER <= chances[-1]


def test_lean_is_the_rank_sum_statistic():
    random = np.random.default_rng(0)
    confidence, sampled = random.integers(5, size=200) / 4, random.random(200) < 0.3
    test = stats.mannwhitneyu(confidence[sampled], confidence[~sampled], use_continuity=False, alternative="greater")
    assert stats.norm.sf(lean(confidence, sampled)) == pytest.approx(test.pvalue)
