"""Labels that are no random pilot."""

import numpy as np
import polars as pl
import pytest
from pilots import crowd

import crowdcost as cc
from crowdcost.planning.forecasting.uniformity import unevenness

QUICK = {
    "tasks": 1000,
    "price": 0.05,
    "expert_price": 0.6,
    "target_error": 0.08,
    "max_overlap": 3,
    "method": "majority",
}
TURN, IS_LATER = pl.int_range(pl.len()).over("task"), pl.col("task") >= 150


def test_agreement_is_the_share_of_pairs():
    frame = pl.DataFrame({"task": [0, 0, 0, 0, 1, 2, 2], "worker": range(7), "label": [*"aabcaaa"]})
    assert cc.read(frame)._votes.agreement == pytest.approx([1 / 6, np.nan, 1], nan_ok=True)


def test_tasks_that_were_bought_in_rounds_leave_the_plan_as_it_was():
    labels, truth = crowd(1000, 5, [0.8] * 40)
    is_split = pl.col("label").head(2).n_unique().over("task") > 1
    alone = cc.plan(cc.read(labels.filter(~IS_LATER), gold=truth.head(150)), **QUICK)
    both = cc.plan(cc.read(labels.filter(~IS_LATER | (TURN < 2) | is_split), gold=truth.head(150)), **QUICK)
    assert both.best == alone.best
    assert both.warnings[0].startswith("Left out the 850 tasks without gold")


def test_a_crowd_that_went_bad_after_the_gold_is_warned_of():
    labels, truth = crowd(600, 3, [0.9] * 40)
    soured = labels.with_columns(label=pl.when(IS_LATER & (pl.col("worker") < 16)).then(TURN % 2).otherwise("label"))
    found = cc.forecast(cc.read(soured, gold=truth.head(150)), overlaps=[3], method="majority")
    assert found.warnings[0].startswith("Do not rely on this forecast")


@pytest.mark.parametrize("seed", range(10))
def test_an_overlap_that_is_left_to_chance_is_no_fault(seed):
    labels, truth = crowd(600, 6, np.linspace(0.55, 0.95, 30), classes=3, seed=seed)
    ragged = labels.filter(~IS_LATER | (2 + pl.col("task") % 3 > TURN))
    assert unevenness(cc.read(ragged, gold=truth.head(150))._votes) is None


def test_steps_never_write_over_a_file_of_the_pilot(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(("job.csv", "job-2.csv"), crowd(60, 3, [0.8] * 10), strict=True):
        frame.write_csv(name)
    flags = "--tasks 50,000 --price 0.05 --target-error 30% --max-overlap 3 --strategies fixed --method majority --json"
    out = command("plan", "job.csv", "--gold", "job-2.csv", *flags.split()).out
    assert "export them as job-3.csv" in out and "aggregate job.csv job-3.csv" in out and '"tasks": 50000' in out
    assert "whole number" in command("plan", "job.csv", "--tasks", "50,00").err
    assert "whole number" in command("plan", "job.csv", "--tasks", "50.000").err
    (tmp_path / "job.csv").rename("labels.csv")
    out = command("plan", "labels.csv", *flags.replace("50,000", "5e4").split()).out
    assert "-o labels-2.csv" in out and "audit labels-2.csv" in out and '"tasks": 50000' in out
