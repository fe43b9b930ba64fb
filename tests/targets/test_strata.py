"""Audits of recall, precision and costs, against enumeration and simulation."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom
from targets.worlds import GRADES, in_words

import crowdcost as cc
from crowdcost.core.labels import UNKNOWN
from crowdcost.proof.audit.strata import draw_at, sampling_rates, strata_of
from crowdcost.proof.audit.stratified_interval import Stratum, stratified_interval
from crowdcost.specification.target import Target
from crowdcost.specification.targets import Targets

RARE = {"target_recall": {1: 0.7}, "target_precision": {1: 0.7}}


def job(*cells):
    """True classes and labels, from a row of counts by label for each true class."""
    return tuple(
        part.astype(np.int32) for part in np.divmod(np.arange(np.size(cells)).repeat(np.ravel(cells)), len(cells))
    )


def frame(label):
    return pl.DataFrame({"task": np.arange(len(label)), "label": label})


def answered(sample, truth):
    return frame(truth).join(sample.tasks, on="task", how="semi")


@pytest.mark.parametrize(("wrong", "size", "tasks"), [(0, 30, 200), (3, 40, 300), (12, 50, 120), (20, 20, 90)])
def test_one_stratum_gives_the_exact_hypergeometric_interval(wrong, size, tasks):
    truth = np.r_[np.ones(wrong), np.zeros(size - wrong), np.full(tasks - size, UNKNOWN)].astype(np.int32)
    _, low, high = stratified_interval([Stratum.of(Target.error(2), truth, np.zeros(tasks, np.int32))], 0.9)
    errors = np.arange(tasks + 1)
    kept = errors[
        np.minimum(hypergeom.cdf(wrong, tasks, errors, size), hypergeom.sf(wrong - 1, tasks, errors, size)) > 0.05
    ]
    assert [low * tasks, high * tasks] == pytest.approx([kept[0], kept[-1]], abs=1.01)


@pytest.mark.parametrize(
    ("cells", "aims", "size"),
    [
        ([[3700, 60], [60, 180]], RARE, 400),
        ([[3930, 2], [8, 60]], RARE, 150),
        ([[3000, 700], [12, 288]], {"costs": {(1, 0): 20}, "target_error": 0.5}, 200),
        ([[2000, 30, 90], [25, 100, 20], [100, 5, 900]], {"target_recall": {1: 0.6, 2: 0.8}, "target_error": 0.1}, 300),
    ],
    ids=["rare", "hardly a miss seen", "costs", "three classes"],
)
def test_intervals_hold_the_jobs_rates(cells, aims, size):
    (truth, label), targets = job(*cells), Targets.checked(**aims).for_classes(range(len(cells)))
    rates, stratum, runs = sampling_rates(targets, label, None, None, 0.9, False), strata_of(targets, label), 200
    for target in targets.limited:
        found = []
        for seed in range(runs):
            known = np.where(np.isin(np.arange(len(truth)), draw_at(rates, size, seed)), truth, UNKNOWN)
            strata = [Stratum.of(target, known[stratum == one], label[stratum == one]) for one in np.unique(stratum)]
            found.append(stratified_interval(strata, 0.8, draws=400))
        (_, low, high), real = np.transpose(found), target.rate(truth, label)
        # Each end may fail one time in ten. Two standard errors of these runs are allowed.
        assert max((real < low).mean(), (real > high).mean()) <= 0.1 + 2 * np.sqrt(0.09 / runs)


def test_a_sample_is_large_enough_to_show_a_good_job_met():
    truth, label = job([4400, 100], [100, 400])
    verdicts = []
    for seed in range(10):
        sample = cc.audit(frame(label), seed=seed, **RARE)
        report = cc.audit(frame(label), answers=answered(sample, truth), **RARE)
        verdicts += [one.verdict for one in report.targets[1:]]
        assert not report.warnings
    assert 0.65 <= verdicts.count("met") / len(verdicts) <= 0.97 and len(sample.tasks) < 1500


def test_a_rare_label_is_sampled_beyond_its_share_and_weighed_back():
    (truth, label), asked = job([19_300, 40], [460, 200]), {"target_precision": {1: 0.75}, "target_error": 0.1}
    sample = cc.audit(frame(label), **asked)
    assert label[sample.tasks["task"]].mean() > 10 * label.mean()
    assert cc.audit(frame(label), size=50, **asked).tasks.equals(sample.tasks.head(50))
    report = cc.audit(frame(label), answers=answered(sample, truth), **asked)
    assert report.low <= 0.025 <= report.high < report.wrong / report.size
    forgetful = cc.audit(frame(label), answers=answered(sample, truth), target_error=0.1)
    assert forgetful.verdict == "undecided" and "score it with the same targets" in forgetful.warnings[0]


def test_no_sample_is_drawn_for_a_class_that_no_task_was_given():
    with pytest.raises(cc.InputError, match="No task is labelled '2'"):
        cc.audit(frame([0, 1, 1]), classes=[0, 1, 2], target_recall={2: 0.8})


def test_a_full_audit_gives_each_classes_counts_and_points_out_the_one_that_is_missed():
    truth, label = job([880, 5], [50, 65])
    report = cc.audit(frame(label), answers=frame(truth), target_error=0.1)
    row = report.by_class.row(1, named=True)
    assert (row["tasks"], row["audited"]) == (70, 70)
    assert [row[f"recall{end}"] for end in ("", "_low", "_high")] == pytest.approx([65 / 115] * 3)
    assert [row[f"precision{end}"] for end in ("", "_low", "_high")] == pytest.approx([65 / 70] * 3)
    assert report.verdict == "met" and "--target-recall 1=90%" in " ".join(repr(report).split())
    assert cc.audit(frame(label), answers=frame(truth), **RARE).verdict == "missed"
    priced = cc.audit(frame(label), answers=frame(truth), costs={(1, 0): 20})
    assert (priced.error, priced.low, priced.high) == pytest.approx([1.005] * 3)


def test_a_tolerance_on_words_takes_their_order_from_the_command_line(command, tmp_path):
    truth, label = np.array([0, 1, 2, 3, 4, 4]), np.array([1, 1, 0, 4, 0, 3])
    for name, codes in (("final.csv", label), ("answers.csv", truth)):
        in_words(frame(codes)).write_csv(tmp_path / name)
    words = ["audit", tmp_path / "final.csv", "--answers", tmp_path / "answers.csv", "--tolerance", 1]
    assert (
        "2 of 6 audited tasks came out off by more than 1 grade" in command(*words, "--classes", ",".join(GRADES)).out
    )
    assert "needs ordered classes" in command(*words).err
