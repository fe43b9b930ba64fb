import json

import numpy as np
import polars as pl
import pytest
from pilots import crowd, pilot

import crowdcost as cc

MIXED = np.r_[np.full(4, 0.5), np.linspace(0.75, 0.95, 16)]


def test_plans_hold_where_the_textbook_fails():
    finished = pilot(1200, 7, MIXED, fooling=0.12)
    result = cc.backtest(finished, price=0.05, expert_price=0.6, target_error="14%", trials=3, job_trials=1)
    rows = {row["strategy"]: row for row in result.table.to_dicts()}
    assert rows["best"]["met"] >= 2
    assert {"escalate", "adaptive", "screen", "expert"} <= set(rows)
    assert rows["adaptive"]["real_cost"] == pytest.approx(rows["adaptive"]["cost"])
    deepest = result.forecasts.filter(method="majority", overlap=7).mean().row(0, named=True)
    assert abs(deepest["error"] - deepest["real_error"]) < deepest["real_error"] - deepest["textbook_error"]
    (job,) = result.jobs.to_dicts()
    assert job["certified"] and job["met"] and 0 < job["real_error"] <= job["target_error"] == 0.14
    assert job["real_cost"] == pytest.approx(1000 * (0.05 * job["real_overlap"] + 0.6 * job["real_expert_share"]))
    assert job["low"] <= job["real_cost"] <= job["high"]
    said = " ".join(repr(result).split())
    assert said.startswith("The recommended job, with proof, met its target in 1 of 1 replay.")
    assert "The best plan to buy once met" in said


def test_the_command_needs_truth_and_prints_json(command, tmp_path):
    labels, truth = crowd(100, 3, MIXED)
    labels.write_csv(tmp_path / "job.csv")
    truth.write_csv(tmp_path / "truth.csv")
    words = ["backtest", tmp_path / "job.csv", "--price", 1, "--trials", 1, "--target-error", "0.1%"]
    assert "--gold" in command(*words).err
    result = json.loads(command(*words, "--gold", tmp_path / "truth.csv", "--json").out)
    assert pl.DataFrame(result["forecasts"])["overlap"].max() == 3
    assert [plan for plan in result["plans"] if plan["best"]] == result["jobs"] == []
    assert "job_trials" in command(*words, "--gold", tmp_path / "truth.csv", "--job-trials", 2).err


def test_advice_not_to_buy_is_judged_too():
    labels, truth = crowd(400, 3, [0.8] * 20, fooling=0.2)
    quick = {"trials": 2, "max_overlap": 3, "method": "majority", "strategies": ["fixed"]}
    text = " ".join(repr(cc.backtest(cc.read(labels, gold=truth), price=1, target_error=0.05, **quick)).split())
    assert "The advice was not to buy in 2 of 2 cases. That was right in 2" in text
    assert "That needs a price for experts and a free choice of strategy and method." in text
