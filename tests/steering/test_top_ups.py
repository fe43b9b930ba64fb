import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import crowdcost as cc
from crowdcost.proof.audit.design import AuditDesign
from crowdcost.proof.audit.top_ups import GROWTH, level_at


def job(tasks, error):
    """Final labels, and the truth."""
    truth = pl.DataFrame({"task": range(tasks), "label": np.arange(tasks) % 2})
    wrong = np.random.default_rng(0).permutation(tasks) < round(error * tasks)
    return truth.with_columns(label=truth["label"].to_numpy() ^ wrong), truth


def filled(sheet, truth):
    return sheet.select("task").join(truth, on="task", maintain_order="left")


def chances(design, size, target, differing, looks=4):
    """Of ever being told "met", and "missed", by someone who takes every look until they hear it. Exact."""
    spare, found = design.spare(size, target), []
    for end in (1, 0):
        going, seen = np.ones(1), 0
        for step in range(looks):
            now, levels = size * GROWTH**step, tuple(level_at(step, one) for one in spare) if step else None
            going = np.convolve(going, stats.binom.pmf(range(now - seen + 1), now - seen, differing))
            for wrong in np.flatnonzero(going > 1e-12):
                low, high = design.interval(wrong, now, levels=levels)
                going[wrong] *= not (high <= target if end else low > target)
            seen = now
        found.append(1 - going.sum())
    return found


@pytest.mark.parametrize("size", [30, 61, 100])
@pytest.mark.parametrize("expert_error", [0, 0.03])
def test_all_looks_together_keep_the_risk(size, expert_error):
    design, target = AuditDesign(1000, 0.9, expert_error, endless=True), 0.2
    with_two_classes, with_many = (expert_error + target * (1 - kind * expert_error) for kind in (2, 1))
    assert 0.03 < chances(design, size, target, with_two_classes)[0] <= 0.05
    assert 0.03 < chances(design, size, target, with_many)[1] <= 0.05


@pytest.mark.parametrize(("tasks", "size"), [(60, 17), (300, 40)])
def test_the_risk_left_to_top_ups_is_what_the_first_look_did_not_use(tasks, size):
    design, allowed = AuditDesign(tasks, 0.9), tasks // 5
    low, high = np.array([design.interval(wrong, size) for wrong in range(size + 1)]).T
    good, bad = (stats.hypergeom(tasks, wrong, size).pmf(range(size + 1)) for wrong in (allowed, allowed + 1))
    assert design.spare(size, 0.2) == pytest.approx((0.05 - good[low > 0.2].sum(), 0.05 - bad[high <= 0.2].sum()))


def test_top_ups_repeat_no_task_and_end_in_a_verdict():
    final, truth = job(1000, 0.19)
    sheets = [filled(cc.audit(final, size=50).tasks, truth)]
    while len((report := cc.audit(final, answers=sheets, target_error=0.2, seed=len(sheets))).top_up):
        assert report.verdict == "undecided"
        sheets.append(filled(report.top_up, truth))
    assert [len(sheet) for sheet in sheets] == [50, 100, 300, 550]
    assert pl.concat(sheets)["task"].is_unique().all()
    assert (report.verdict, report.low, report.high) == ("met", 0.19, 0.19)


def test_a_top_up_counts_once_it_is_whole_however_it_comes_in():
    final, truth = job(5000, 0.12)
    first = filled(cc.audit(final, size=100, seed=1).tasks, truth)
    before = cc.audit(final, answers=first, target_error=0.15)
    more = filled(before.top_up, truth)
    part = cc.audit(final, answers=[first, more[:150]], target_error=0.15)
    assert (part.verdict, part.size, part.high) == ("undecided", 100, before.high)
    assert part.top_up["task"].equals(more["task"][150:]) and "150 later answers" in part.notes[0]
    ways = ([more], [more[:150], more[150:]], [pl.concat([first, more])])
    whole = [cc.audit(final, answers=[first, *later], target_error=0.15) for later in ways]
    assert {(one.size, one.low, one.high) for one in whole} == {(300, whole[0].low, whole[0].high)}
    merged = cc.audit(final, answers=pl.concat([first, more]), target_error=0.15)
    assert whole[0].low < merged.low < merged.high < whole[0].high


def test_a_top_up_for_a_rare_class_keeps_each_stratum_s_share():
    final, truth = job(6000, 0.1)
    aims = {"target_precision": {1: 0.89}, "target_error": 0.3}
    first = filled(cc.audit(final, size=200, **aims).tasks, truth)
    more = cc.audit(final, answers=first, **aims).top_up
    counts = [filled(sheet, final)["label"].value_counts().sort("label")["count"] for sheet in (first, more)]
    assert counts[0][1] > 3 * counts[0][0] and counts[1].equals(2 * counts[0])
    assert not cc.audit(final, answers=[first, filled(more, truth)], **aims).warnings


def test_one_top_up_serves_every_question():
    (one, truth), (other, _) = job(3000, 0.19), job(3000, 0.02)
    final = pl.DataFrame({"task": one["task"], "a": one["label"], "b": other["label"]})
    truth = truth.select("task", a="label", b="label")
    made = final.head(300)
    aims = {"questions": "a,b", "target_error": 0.2, "expert": made.join(truth, on=["task", "a", "b"])}
    sheets = [filled(cc.audit(final, size=100, **aims).tasks, truth)]
    while len((report := cc.audit(final, answers=sheets, **aims)).top_up):
        assert report.top_up.columns == ["task", "a", "b"] and report.questions["b"].verdict == "met"
        sheets.append(filled(report.top_up, truth))
    assert report.verdict == "met" and len(sheets) > 2
    assert pl.concat([aims["expert"], *sheets])["task"].is_unique().all()


@pytest.mark.parametrize("aims", [{"target_error": 0.12}, {"target_precision": {1: 0.88}}])
def test_what_experts_labelled_is_not_asked_again_and_still_counts(aims):
    final, truth = job(1000, 0.2)
    made = truth.head(400)
    final = pl.concat([made, final[400:]])
    assert len(cc.audit(final, expert=made, **aims).tasks) < len(cc.audit(final, **aims).tasks)
    sheets = [filled(cc.audit(final, expert=made, size=40, **aims).tasks, truth)]
    while len((report := cc.audit(final, expert=made, answers=sheets, **aims)).top_up):
        sheets.append(filled(report.top_up, truth))
    assert pl.concat(sheets)["task"].min() >= 400 and len(sheets) > 1
    census, whole = (cc.audit(final, answers=truth[400:], expert=made, **aims), cc.audit(final, answers=truth, **aims))
    assert (census.low, census.high) == pytest.approx((whole.error, whole.error)) and census.verdict == whole.verdict
    for column in ("precision", "precision_low", "recall", "recall_high"):
        assert census.by_class[column].to_list() == pytest.approx(whole.by_class[column].to_list())


def test_labels_and_aggregations_know_their_own_answers(crowd):
    labels, truth = crowd([0.75] * 12, tasks=600)
    read = cc.read(labels, gold=truth[:100], expert=truth[100:300])
    for source in (read, cc.aggregate(read)):
        assert set(cc.audit(source, size=600).tasks["task"]) == set(truth["task"][300:])
    final = cc.aggregate(read)
    real = 1 - len(truth.join(final.tasks, on=["task", "label"])) / 600
    assert cc.audit(final, answers=truth[300:]).high == pytest.approx(real)
    assert not len(cc.audit(cc.read(labels, gold=truth), target_error=0.1).tasks)
    with pytest.raises(cc.InputError, match="to `read`"):
        cc.audit(read, size=5, expert=truth)


def test_a_sample_of_the_whole_job_is_topped_up_without_the_known_tasks():
    final, truth = job(1000, 0.2)
    final, made = pl.concat([truth[:400], final[400:]]), truth[:400]
    first = filled(cc.audit(final, size=60).tasks, truth)
    plain, told = (cc.audit(final, answers=first, target_error=0.12, expert=known) for known in (None, made))
    assert (told.size, told.high) == (60, plain.high) and told.top_up["task"].min() >= 400


def test_experts_own_labels_bound_the_error():
    final = job(1000, 0)[1]
    assert "No sample is needed" in str(cc.audit(final, expert=final[:950], target_error=0.05))
    with pytest.raises(cc.InputError, match=r"at 5\.0% or more"):
        cc.audit(final, expert=final[:500], expert_error=0.1, target_error=0.04)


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
