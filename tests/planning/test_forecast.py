from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from pilots import crowd, pilot

import crowdcost as cc
from crowdcost import theory
from crowdcost.planning.forecasting.baseline import _leaders
from crowdcost.planning.forecasting.curve import SHARES, Curve
from crowdcost.planning.forecasting.measured import dependence, majority_errors


def rows(labels, overlaps, method="majority", **options):
    return cc.forecast(labels, overlaps=overlaps, method=method, **options).table.to_dicts()


def width(row):
    return row["high"] - row["low"]


def test_independent_workers_get_the_exact_formula():
    for row in rows(pilot(1500, accuracies=[0.75] * 60), [1, 3, 5]):
        exact = theory.majority_error(0.75, row["overlap"], classes=2)
        assert row["error"] == pytest.approx(exact, abs=0.02)
        assert row["low"] < exact < row["high"]


def test_error_levels_off_at_the_share_of_fooling_tasks():
    forecast = cc.forecast(pilot(400, accuracies=[0.85] * 40, fooling=0.15), overlaps=[25], method="majority")
    assert forecast.floor.low < 0.15 < forecast.floor.high
    assert forecast.table["low"][0] > 0.08


def test_identical_judges_gain_nothing_from_overlap():
    (row,) = rows(pilot(200, 3, [1, 1, 1], fooling=0.2), [3])
    assert row["error"] == pytest.approx(0.2, abs=0.03)


def test_intervals_hold_the_error_of_fresh_jobs():
    accuracies, held = np.linspace(0.55, 0.95, 30), []
    for seed in range(8):
        # The share of fooling tasks varies from pilot to pilot as a random sample's would.
        fooling = np.random.default_rng(seed).binomial(120, 0.1) / 120
        (row,) = rows(pilot(120, 3, accuracies, fooling=fooling, seed=seed), [7], tasks=2000, seed=seed)
        labels, truth = crowd(2000, 7, accuracies, fooling=0.1, seed=100 + seed)
        right = cc.aggregate(cc.read(labels), method="majority").tasks.join(truth, on=["task", "label"])
        held.append(row["low"] <= 1 - len(right) / 2000 <= row["high"])
    assert sum(held) >= 6


def test_less_gold_and_smaller_jobs_widen_the_interval():
    full, some, none = (rows(pilot(fooling=0.1, gold=gold), [5])[0] for gold in (200, 40, 0))
    assert width(full) < width(some) < width(none)
    assert width(rows(pilot(fooling=0.1), [5], tasks=30)[0]) > 1.5 * width(full)


def test_better_known_workers_lower_a_learning_methods_error():
    labels = pilot(300, accuracies=[0.5, 0.95] * 20)
    few, many = (rows(labels, [5], "auto", labels_per_worker=n)[0]["error"] for n in (2, 200))
    assert many < few - 0.02


def test_expert_answers_do_not_move_a_forecast():
    labels, truth = crowd(200, 5, [0.8] * 40, fooling=0.2)
    voted = cc.aggregate(cc.read(labels), method="majority").tasks
    hardest = truth.tail(150).join(voted, on=["task", "label"], how="anti")
    with_experts = cc.forecast(cc.read(labels, gold=truth.head(50), expert=hardest), overlaps=[3])
    assert with_experts.table.equals(cc.forecast(cc.read(labels, gold=truth.head(50)), overlaps=[3]).table)
    assert "did not count as gold" in repr(with_experts)


def test_row_order_threads_and_other_overlaps_do_not_matter(monkeypatch):
    labels, truth = crowd(100, 4, np.linspace(0.6, 0.9, 20), classes=3)
    usual = rows(cc.read(labels, gold=truth), [3, 60], "auto")[0]
    monkeypatch.setenv("CROWDCOST_THREADS", "1")
    shuffled = labels.sample(fraction=1, shuffle=True, seed=0)
    assert rows(cc.read(shuffled, gold=truth.reverse()), [3], "auto")[0] == pytest.approx(usual)


def test_a_users_own_method_is_the_one_that_runs():
    class FirstLabel:
        def fit_predict(self, frame):
            return frame.groupby("task")["label"].first()

    (row,) = rows(pilot(accuracies=[0.7] * 40), [7], FirstLabel())
    assert row["error"] == pytest.approx(0.3, abs=0.06)


def test_one_label_per_task_leaves_difficulty_unknown():
    assert "task difficulty is unknown" in cc.forecast(pilot(overlap=1), overlaps=[3]).warnings[0]
    with pytest.raises(cc.InputError, match="task difficulty are unknown"):
        cc.forecast(pilot(overlap=1, gold=0))


@pytest.mark.parametrize(
    "options",
    [
        {"overlaps": []},
        {"overlaps": [0]},
        {"overlaps": 3},
        {"overlaps": [10**6]},
        {"method": "best"},
        {"level": 1},
        {"pool_size": "big"},
        {"pool_size": 5, "labels_per_worker": 5},
        {"classes": 2},
    ],
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(cc.InputError):
        cc.forecast(pilot(20, classes=3), **options)


def test_a_curves_interval_matches_simulated_jobs():
    rng, mean, variance, kept, sent = np.random.default_rng(0), 0.1, 0.02**2, 700, 300
    strength = mean * (1 - mean) / variance - 1
    wrong = rng.binomial(kept, rng.beta(mean * strength, (1 - mean) * strength, 200_000)) + rng.binomial(
        sent, 0.05, 200_000
    )
    curve = Curve(*(np.full_like(SHARES, value) for value in (mean, variance)))
    interval = curve.interval(np.array([0.3]), 1000, 0.9, expert_error=0.05)
    assert np.ravel(interval) == pytest.approx(np.quantile(wrong / 1000, [0.5, 0.05, 0.95]), abs=0.0015)


def test_the_correction_widens_each_end_and_gold_narrows_the_top():
    plain, shares = Curve(np.full_like(SHARES, 0.2), np.full_like(SHARES, 0.02**2)), np.zeros(1)
    counted, none, some = (replace(plain, fitted_gold=gold).alone(1e6, 0.9) for gold in (None, 0, 200))
    assert counted.error == none.error == some.error
    assert none.low == some.low < counted.low < counted.high < some.high < none.high
    assert replace(plain, fitted_gold=0).interval(shares, 1e6, 0.9, more_gold=200).high[0] < some.high


def lone_judge(wrong_by_label):
    label = np.arange(200) % 2
    truth = label ^ (np.arange(200) // 2 < np.array(wrong_by_label)[label])
    frame = pl.DataFrame({"task": range(200), "worker": "judge", "label": label})
    return cc.read(frame, gold=pl.DataFrame({"task": range(200), "label": truth}))


@pytest.mark.parametrize("price", [{"price": 0.01}, {"prices": {"judge": 0.01}}], ids=["simulated", "counted"])
def test_experts_gain_on_a_lone_judge_only_what_the_gold_shows(price):
    def kept_over_all(labels):
        plan = cc.plan(labels, tasks=5000, target_error=0.1, expert_price=0.6, **price)
        assert "levels off" not in repr(plan)
        return plan.best.error / (1 - plan.best.expert_share) / plan.floor.error

    assert kept_over_all(lone_judge([19, 21])) > 0.97
    assert kept_over_all(lone_judge([3, 37])) < 0.7


def test_running_leaders_match_counting():
    labels = np.random.default_rng(0).integers(4, size=(300, 9), dtype=np.int32)
    leaders, leads = _leaders(labels, 4)
    counts = np.eye(4, dtype=int)[labels].cumsum(axis=1)
    ranked = np.sort(counts, axis=2)
    assert (np.take_along_axis(counts, leaders.T[:, :, None], 2)[..., 0] == ranked[..., -1]).all()
    assert (ranked[..., -1] - ranked[..., -2] == leads.T).all()


def test_measured_errors_count_a_tie_as_half():
    labels = pl.DataFrame({"task": [1, 1, 2, 2], "worker": [1, 2, 1, 2], "label": list("abaa")})
    gold = pl.DataFrame({"task": [1, 2], "label": ["a", "a"]})
    assert majority_errors(cc.read(labels, gold=gold)._votes, 5, 0)[-1] == pytest.approx((2, 0.25, 2))


def test_dependence_is_found_where_it_is_and_seldom_elsewhere():
    assert dependence(pilot(fooling=0.15)._votes).significant
    assert sum(dependence(pilot(seed=seed)._votes).significant for seed in range(50)) <= 2
