import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import crowdcost as cc
from crowdcost.quality.gauge import Gauge
from crowdcost.quality.top_ups import GROWTH, level_at


def job(tasks, error):
    """Final labels, and the truth."""
    truth = pl.DataFrame({"task": range(tasks), "label": np.arange(tasks) % 2})
    wrong = np.random.default_rng(0).permutation(tasks) < round(error * tasks)
    return truth.with_columns(label=truth["label"].to_numpy() ^ wrong), truth


def filled(sheet, truth):
    return sheet.select("task").join(truth, on="task", maintain_order="left")


def chances(gauge, size, target, differing, looks=4):
    """Of ever being told "met", and "missed", by someone who takes every look until they hear it. Exact."""
    spare, found = gauge.spare(size, target), []
    for end in (1, 0):
        going, seen = np.ones(1), 0
        for step in range(looks):
            now, levels = size * GROWTH**step, tuple(level_at(step, one) for one in spare) if step else None
            going = np.convolve(going, stats.binom.pmf(range(now - seen + 1), now - seen, differing))
            for wrong in np.flatnonzero(going > 1e-12):
                low, high = gauge.interval(wrong, now, levels=levels)
                going[wrong] *= not (high <= target if end else low > target)
            seen = now
        found.append(1 - going.sum())
    return found


@pytest.mark.parametrize("size", [30, 61, 100])
@pytest.mark.parametrize("expert_error", [0, 0.03])
def test_all_looks_together_keep_the_risk(size, expert_error):
    gauge, target = Gauge(None, 0.9, expert_error), 0.2
    with_two_classes, with_many = (expert_error + target * (1 - kind * expert_error) for kind in (2, 1))
    assert 0.03 < chances(gauge, size, target, with_two_classes)[0] <= 0.05
    assert 0.03 < chances(gauge, size, target, with_many)[1] <= 0.05


@pytest.mark.parametrize(("tasks", "size"), [(60, 17), (300, 40)])
def test_the_risk_left_to_top_ups_is_what_the_first_look_did_not_use(tasks, size):
    gauge, allowed = Gauge(tasks, 0.9), tasks // 5
    low, high = np.array([gauge.interval(wrong, size) for wrong in range(size + 1)]).T
    good, bad = (stats.hypergeom(tasks, wrong, size).pmf(range(size + 1)) for wrong in (allowed, allowed + 1))
    assert gauge.spare(size, 0.2) == pytest.approx((0.05 - good[low > 0.2].sum(), 0.05 - bad[high <= 0.2].sum()))


def test_top_ups_repeat_no_task_and_end_in_a_verdict():
    final, truth = job(1000, 0.19)
    sheets = [filled(cc.audit(final, size=50).tasks, truth)]
    while len((report := cc.audit(final, answers=sheets, target_error=0.2, seed=len(sheets))).top_up):
        assert report.verdict == "undecided"
        sheets.append(filled(report.top_up, truth))
    assert [len(sheet) for sheet in sheets] == [50, 100, 300, 550]
    assert pl.concat(sheets)["task"].is_unique().all()
    assert (report.verdict, report.low, report.high) == ("met", 0.19, 0.19)


def test_experts_mistakes_are_not_held_against_a_good_job():
    final, truth = job(5000, 0.04)
    slips = np.random.default_rng(1).random(5000) < 0.03
    experts = truth.with_columns(label=truth["label"].to_numpy() ^ slips)
    answers = filled(cc.audit(final, target_error=0.06, expert_error="3%").tasks, experts)
    report = cc.audit(final, answers=answers, target_error=0.06, expert_error="3%")
    assert report.verdict == "met" and report.low < 0.04 < report.high
    assert cc.audit(final, answers=answers, target_error=0.06).verdict != "met"
    flattered = cc.audit(final, answers=answers, target_error=0.06, expert_error="20%")
    assert flattered.verdict == "undecided" and "Lower --expert-error" in flattered.warnings[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"expert_error": 0.97}, "below 50%"),
        ({"expert_error": 0.03, "target_recall": {1: 0.9}}, "which mistakes"),
        ({"answers": []}, "empty list"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.audit(job(100, 0.1)[0], target_error=0.2, **options)


def test_the_command_tops_up(command, tmp_path):
    final, truth = job(2000, 0.12)
    path, first, more, spare = (tmp_path / f"{name}.csv" for name in ("final", "first", "more", "spare"))
    final.write_csv(path)
    audit = ("audit", path, "--target-error", "20%")
    command(*audit, "--size", 100, "--seed", 2, "-o", first)
    filled(pl.read_csv(first), truth).write_csv(first)
    assert "200 more tasks" in command(*audit, "--answers", first, "-o", more).out
    filled(pl.read_csv(more), truth).write_csv(more)
    assert command(*audit, "--answers", first, "--answers", more, "-o", more).status == 2
    report = json.loads(command(*audit, "--answers", first, "--answers", more, "-o", spare, "--json").out)
    assert (report["verdict"], report["size"], spare.exists()) == ("met", 300, False)
