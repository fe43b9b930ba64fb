"""The estimator and its intervals, against other implementations, enumeration and simulation."""

from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, hypergeom

from crowdcost.core.joint import Joint
from crowdcost.core.labels import UNKNOWN
from crowdcost.proof.rates.design import Design, Guess
from crowdcost.proof.rates.estimator import Rows
from crowdcost.proof.rates.groups import Groups
from crowdcost.proof.rates.tables import Measurement, quantile
from crowdcost.proof.reference import DECLINED, Reference
from crowdcost.specification.questionnaire import Questionnaire

TWO, Z = Joint((2,)), quantile(0.05)


def guess_of(chance):
    guess = Guess.none(len(chance), TWO)
    guess.set(0, np.arange(len(chance)), np.column_stack([1 - chance, chance]))
    return guess


def answered(truth, is_drawn):
    return Reference.unrevised(np.where(is_drawn, truth, UNKNOWN).astype(np.int32), np.zeros(len(truth), bool))


def rows_of(truth, design, joint=TWO, reference=None):
    return Rows.of(np.arange(len(truth)), design, reference or answered(truth, design.is_drawn), joint)


def rate(truth, design):
    """That of the second class, and its ends."""
    return np.array(rows_of(truth, design).rate_intervals(Z))[:, 1]


def first(size, tasks, guess=None, joint=TWO):
    chance = np.full(tasks, size / tasks)
    return Design.without_frame(chance, np.arange(tasks) < size, guess or Guess.none(tasks, joint))


# From ppi-python 0.2.3: `ppi_mean_pointestimate` and `ppi_mean_ci` with `lam=1`, and the whole frame as unlabelled.
PPI = [
    ((0.1, 0.8), [0.39637, 0.37345014, 0.41928986]),
    ((0.02, 0.4), [0.191516, 0.16929685, 0.21373515]),
    ((0.5, 0.95), [0.714115, 0.68942576, 0.73880424]),
]


@pytest.mark.parametrize("seed", range(len(PPI)))
def test_it_agrees_with_ppi_python_on_a_frame_of_a_large_population(seed):
    (low_guess, high_guess), (value, low, high) = PPI[seed]
    size, framed, tasks = 1_000, 20_000, 400_000
    luck = np.random.default_rng(seed).random((2, framed))
    guess = np.where(luck[0] < 0.4, high_guess, low_guess)
    guess, truth = (np.pad(one, (0, tasks - framed)) for one in (guess, luck[1] < guess + 0.03))
    design = Design(
        chance=np.full(tasks, size / tasks),
        is_drawn=np.arange(tasks) < size,
        frame_chance=np.where(np.arange(tasks) < framed, framed / tasks, 0),
        guess=guess_of(guess),
    )
    found = rate(truth, design)
    assert found[0] == pytest.approx(value, abs=1e-8)
    assert found[1:] == pytest.approx([low, high], abs=0.0015)  # Ours leans away from 0 and 1.
    assert found[2] - found[1] == pytest.approx(high - low, rel=0.02)


@pytest.mark.parametrize("found", [0, 1, 3, 15, 29, 30])
def test_with_no_guess_it_holds_wilsons_interval_and_little_more(found):
    truth = np.arange(50_000) < found
    _, low, high = rate(truth, first(30, len(truth)))
    wilson = binomtest(found, 30).proportion_ci(method="wilson")
    assert -1e-4 < wilson.low - low < 0.02 and -1e-4 < high - wilson.high < 0.02


def test_a_biased_guess_leaves_the_mean_of_all_samples_at_the_truth():
    truth, guess = np.array([1, 1, 0, 0, 0, 1, 0, 1, 0, 0]), guess_of(np.array([9, 9, 9, 9, 6, 9, 2, 7, 9, 9]) / 10)
    designs = (
        Design.without_frame(np.full(10, 0.3), np.isin(np.arange(10), drawn), guess)
        for drawn in combinations(range(10), 3)
    )
    assert np.mean([rows_of(truth, design).rates()._mean[1] for design in designs]) == pytest.approx(0.4)


def test_a_census_is_exact_and_no_sample_says_nothing():
    truth = np.arange(20) < 7
    assert rate(truth, first(20, 20)).tolist() == [0.35] * 3
    value, low, high = rate(truth, first(0, 20))
    assert np.isnan(value) and (low, high) == (0, 1)


@pytest.mark.parametrize("tasks", [60, 1_000])
def test_intervals_hold_at_every_rate_when_the_sample_stops_as_soon_as_they_are_narrow(tasks):
    """Every path of counts is followed, so these chances are exact."""
    ends = cache(lambda size, found: rate(np.arange(tasks) < found, first(size, tasks))[1:])

    def held(true):
        chances, size, total = np.ones(1), 0, 0.0
        while chances.any():
            step = min(max(5, size // 4) if size else 20, tasks - size)
            so_far, more = np.arange(len(chances))[:, None], np.arange(step + 1)
            ahead = np.nan_to_num(hypergeom.pmf(more, tasks - size, true - so_far, step)) * chances[:, None]
            chances, size = np.bincount((so_far + more).ravel(), ahead.ravel()), size + step
            chances[chances < 1e-5] = 0
            for found in np.flatnonzero(chances):
                low, high = ends(size, found)
                if high - low <= 0.2:
                    total += chances[found] * (low - 1e-9 <= true / tasks <= high + 1e-9)
                    chances[found] = 0
        return total

    coverage = [held(round(share * tasks)) for share in (0.002, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.9, 0.98)]
    assert np.mean(coverage) > 0.95 and min(coverage) > 0.92


@pytest.mark.parametrize(
    ("tasks", "chances", "guesses", "rates"),
    [
        (2_000, (0.03, 0.4), (0.02, 0.5), (0.02, 0.5)),  # Most answers go to the doubtful tasks.
        (2_000, (0.03, 0.4), (0.0, 0.5), (0.03, 0.5)),  # The sure guesses are wrong now and then, and seldom drawn.
        (2_000, (0.05, 0.05), (0.0, 1.0), (0.002, 0.02)),  # A rare class, which the judge sees everywhere.
        (40, (0.3, 0.3), (0.1, 0.9), (0.1, 0.7)),  # A small group.
    ],
)
def test_intervals_hold_with_unequal_chances_and_wrong_guesses(tasks, chances, guesses, rates):
    rng, is_doubtful = np.random.default_rng(0), (np.arange(tasks) % 5 == 0).astype(int)
    chance, guess = np.take(chances, is_doubtful), guess_of(np.take(guesses, is_doubtful))
    found = []
    for _ in range(250):
        truth = rng.random(tasks) < np.take(rates, is_doubtful)
        found.append(rate(truth, Design.without_frame(chance, rng.random(tasks) < chance, guess)) - truth.mean())
    error, low, high = np.array(found).T
    assert np.mean((low < 1e-9) & (high > -1e-9)) > 0.93
    assert abs(np.median(error)) < 0.3 * error.std()
    assert np.mean(high - low) < 7 * error.std()


def test_a_drawn_task_with_no_answer_may_be_anything():
    truth, design = np.arange(1_000) % 2, first(100, 1_000)
    has_answer = design.is_drawn & (np.arange(1_000) >= 10)
    _, low, high = np.array(rows_of(truth, design, reference=answered(truth, has_answer)).rate_intervals(Z))[:, 1]
    assert low == pytest.approx(rate(truth * has_answer, design)[1], abs=0.006)
    assert high == pytest.approx(rate(truth | ~has_answer, design)[2], abs=0.006)


def test_a_mean_grade_leaves_declined_tasks_out_and_its_interval_holds():
    rng, five, held = np.random.default_rng(0), Joint((5,)), []
    for _ in range(150):
        truth = rng.choice([DECLINED, 0, 1, 2, 3, 4], 600, p=[0.2, 0.02, 0.03, 0.1, 0.25, 0.4])
        guess = Guess.of_labels(
            np.clip(np.where(truth < 0, 3, truth) + rng.integers(2, size=600), 0, 4).astype(np.int32), five
        )
        _, low, high = rows_of(truth, first(60, 600, guess), five).mean_grade(0, np.arange(1.0, 6)).interval(Z)
        held.append(low[0] <= truth[truth >= 0].mean() + 1 <= high[0] < low[0] + 0.7)
    assert np.mean(held) > 0.93


def compared(rng, shifts, *, is_coupled, is_paired=True, items=400):
    """Systems that answer the same items, and mostly fail on the same ones. Also the true differences."""
    group, item = np.divmod(np.arange(len(shifts) * items), items)
    truth = rng.random(items)[item] + 0.1 * rng.random(len(item)) < 0.6 + np.take(shifts, group)
    coin = rng.random(items)[item] if is_coupled else rng.random(len(item))
    chance = 0.25 + 0.1 * (group % 2)
    guess = Guess.none(len(item), TWO)
    design = Design(chance=chance, is_drawn=coin < chance, frame_chance=np.ones(len(item)), guess=guess, coin=coin)
    found = Measurement(
        design=design,
        reference=answered(truth, design.is_drawn),
        groups=Groups.of(np.ones(len(item), bool), pl.Series(group), pl.Series(item) if is_paired else None),
        asked=Questionnaire.checked([0, 1]),
        grades={},
        risk=0.05,
    )
    table, rates = found.differences().filter(label=1), truth.reshape(-1, items).mean(axis=1)
    return table.with_columns(true=rates[table["group"]] - rates[table["other"]])


def test_pairing_narrows_a_difference_only_if_the_items_were_drawn_together():
    rng, widths = np.random.default_rng(0), {}
    for is_coupled in (True, False):
        found = pl.concat(compared(rng, [0, 0.03], is_coupled=is_coupled) for _ in range(250))
        assert found.select(pl.col("true").is_between("low", "high").mean()).item() > 0.92
        widths[is_coupled] = (found["high"] - found["low"]).mean()
    assert widths[True] < 0.65 * widths[False]


def test_equal_groups_seldom_get_a_leader_however_many_they_are():
    rng = np.random.default_rng(0)
    found = [compared(rng, [0] * 8, is_coupled=False, is_paired=False) for _ in range(40)]
    assert np.mean([one.select(pl.col("true").is_between("low", "high").all()).item() for one in found]) >= 0.925
    clear = compared(rng, [0, 0, 0.35], is_coupled=False)
    assert clear["leader"].to_list() == [None, 2, 2]


def test_paired_groups_are_compared_on_the_items_that_both_have():
    """The first has only the easy items, on which the two are level."""
    group, item = pl.Series(["a"] * 4 + ["b"] * 8), pl.Series([*range(4), *range(8)])
    truth = (item < 4).to_numpy()
    found = Measurement(
        design=first(12, 12),
        reference=answered(truth, np.ones(12, bool)),
        groups=Groups.of(np.ones(12, bool), group, item),
        asked=Questionnaire.checked([0, 1]),
        grades={},
        risk=0.05,
    )
    assert found.rates().filter(label=1)["rate"].to_list() == [1, 0.5]
    assert found.differences().filter(label=1).select("difference", "leader", "items").row(0) == (0, None, 4)
