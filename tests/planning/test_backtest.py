import json

import numpy as np
import polars as pl
import pytest
from pilots import crowd, pilot

import crowdcost as cc
from crowdcost.planning.replay import _after_test, cut, first, replay_fixed
from crowdcost.planning.strategies.adaptive import buy_in_rounds

MIXED = np.r_[np.full(4, 0.5), np.linspace(0.75, 0.95, 16)]


@pytest.fixture(scope="module")
def trial():
    return cut(pilot(600, 7, MIXED)._votes, 100, 3, 40, np.random.default_rng(0))


def test_the_job_keeps_no_truth_and_shares_no_task_with_the_pilot(trial):
    assert (trial.pilot.tasks, trial.job.tasks, len(trial.pilot.label)) == (100, 500, 300)
    assert (np.count_nonzero(trial.pilot.gold >= 0), np.count_nonzero(trial.job.pinned >= 0)) == (40, 0)


def test_a_replay_matches_a_plain_count(trial):
    votes = trial.job.label.reshape(500, 7)[:, :5]
    assert replay_fixed(trial, "majority", 5) == pytest.approx(np.mean((votes.sum(axis=1) > 2) != trial.truth))


def test_rounds_buy_the_mean_that_was_priced(trial):
    bought = list(buy_in_rounds(lambda counts: first(trial.job, counts), np.full(500, 5), [2.25, 3]))
    assert [len(votes.label) for votes in bought] == [1125, 1500]
    assert (bought[-1].overlap.min(), bought[-1].overlap.max()) == (2, 5)


def test_a_test_spends_its_answers_and_keeps_better_workers(trial):
    job, answers = _after_test(trial, 20, 15, np.random.default_rng(0))
    assert answers == 20 * 20
    admitted = np.unique(job.worker)
    assert admitted.min() >= 4
    assert len(job.label) == np.isin(trial.job.worker, admitted).sum() - 20 * len(admitted)


def test_plans_hold_where_the_textbook_fails():
    finished = pilot(1200, 7, MIXED, fooling=0.12)
    result = cc.backtest(finished, price=0.05, expert_price=0.6, target_error="14%", trials=3)
    rows = {row["strategy"]: row for row in result.table.to_dicts()}
    assert rows["best"]["met"] >= 2
    assert {"escalate", "adaptive", "screen", "expert"} <= set(rows)
    assert rows["adaptive"]["real_cost"] == pytest.approx(rows["adaptive"]["cost"])
    deepest = result.forecasts.filter(method="majority", overlap=7).mean().row(0, named=True)
    assert abs(deepest["error"] - deepest["real_error"]) < deepest["real_error"] - deepest["textbook_error"]
    assert repr(result).startswith("The recommended plan met")


def test_the_command_needs_truth_and_prints_json(command, tmp_path):
    labels, truth = crowd(100, 3, MIXED)
    labels.write_csv(tmp_path / "job.csv")
    truth.write_csv(tmp_path / "truth.csv")
    words = ["backtest", tmp_path / "job.csv", "--price", 1, "--trials", 1, "--target-error", "0.1%"]
    assert "--gold" in command(*words).err
    result = json.loads(command(*words, "--gold", tmp_path / "truth.csv", "--json").out)
    assert pl.DataFrame(result["forecasts"])["overlap"].max() == 3
    assert [plan for plan in result["plans"] if plan["best"]] == []
