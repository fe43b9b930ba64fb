"""Panels of judges: near-copies, and their own confidence."""

import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from aggregation.crowds import accuracy, drawn, final, mixed, one_coin, scored, with_copies
from polars.testing import assert_frame_equal
from scipy.stats import rankdata

import crowdcost as cc
from crowdcost.core.sources import Source
from crowdcost.models import blocks
from crowdcost.models.aggregation.copies import search
from crowdcost.models.aggregation.copies.panel import panel_counts
from crowdcost.models.aggregation.methods import METHODS, combine, fitted, held_out
from crowdcost.models.posterior import scales
from crowdcost.models.posterior.logit import log_probabilities
from crowdcost.models.posterior.posterior import Posterior
from crowdcost.models.posterior.scales import confidence_ranks
from crowdcost.policy.orders import State


def panel(accuracies=(0.85, 0.8, 0.75, 0.7, 0.65), classes=3, tasks=1500, **options):
    return drawn(one_coin(accuracies, classes), tasks, len(accuracies), **options)


def said(labels, method="auto", **known):
    return " ".join(cc.aggregate(cc.read(labels, **known), method=method).notes)


@pytest.mark.parametrize("gold", [0, 100])
@pytest.mark.parametrize("worker", [0, 4])
@pytest.mark.parametrize(("copies", "changed", "most"), [(1, 0, 0.01), (4, 0, 0.015), (1, 0.03, 0.02), (3, 0.03, 0.02)])
def test_copies_of_a_judge_hardly_change_labels_or_confidence(gold, worker, copies, changed, most):
    labels, truth = panel(difficulty=0.5)
    before = final(labels, gold=truth[:gold])
    after = cc.aggregate(cc.read(with_copies(labels, worker, copies, changed), gold=truth[:gold]))
    assert (before["label"] != after.tasks["label"]).mean() <= most
    assert (before["confidence"] - after.tasks["confidence"]).abs().mean() <= most
    (note,) = [note for note in after.notes if "count as one" in note]
    assert note.count(",") == copies + 2


@pytest.mark.parametrize("name", ["ferplus", "mmlu", "trec_dl22"])
def test_near_copies_of_a_real_judge_hardly_change_the_labels(shared, name):
    labels = pl.read_csv(shared / "data" / "judges" / name / "labels.csv").with_columns(pl.col("worker").rank("dense"))
    assert "count as one" not in said(labels)
    assert accuracy(final(with_copies(labels, 1, 3, 0.02)), final(labels).select("task", "label")) > 0.98


@pytest.mark.parametrize("gold", [0, 100])
@pytest.mark.parametrize(
    "accuracies", [(0.97, 0.97, 0.6), (0.97, 0.97, 0.7, 0.7, 0.7), (0.99, 0.99, 0.99, 0.55, 0.55), (0.98,) * 6]
)
def test_good_judges_are_not_taken_for_copies(accuracies, gold):
    for seed in range(3):
        labels, truth = panel(accuracies, 2, seed=seed)
        assert "count as one" not in said(labels, gold=truth[:gold])


def test_judges_asked_only_about_disputes_do_not_make_copies_of_the_others():
    labels, _ = panel((0.96, 0.96, 0.8, 0.8), 2, 4000)
    is_first = pl.col("worker") < 2
    assert "count as one" not in said(
        labels.filter(is_first | (pl.col("label").filter(is_first).n_unique() > 1).over("task"))
    )


def test_tasks_that_fool_a_whole_panel_make_no_copies():
    labels, truth = panel((0.99,) * 6 + (0.95,) * 2, 2)
    fooled = truth.with_columns(label=pl.col("label") ^ (pl.col("task") % 8 == 0).cast(int))
    assert "count as one" not in said(labels, gold=fooled[:300])


def test_gold_shows_copies_where_no_other_judges_can():
    labels, truth = panel((0.9, 0.65), 2)
    labels = with_copies(labels, 1, 1, 0.03)
    assert "count as one" not in said(labels)
    assert "count as one" in said(labels, gold=truth[:100])


def test_a_copy_has_a_full_voice_where_its_twin_is_silent_and_so_has_each_stranger():
    labels, _ = panel()
    result = cc.aggregate(cc.read(with_copies(labels, 0, 1, 0)))

    def confidence(*workers):
        return result.predict(cc.read(pl.DataFrame({"task": 0, "worker": workers, "label": 1}))).tasks["confidence"][0]

    assert confidence(0) == pytest.approx(confidence(0, 100))
    assert confidence(777, 888) > confidence(777) + 0.05


def test_pair_counts_add_up_and_match_a_table():
    labels, truth = mixed()
    votes = cc.read(labels, gold=truth[:50])._votes
    whole, halves = panel_counts(votes, 12), (votes.keep_tasks(np.arange(300) % 2 == half) for half in (0, 1))
    np.testing.assert_array_equal(whole, sum(panel_counts(half, 12) for half in halves))
    pairs = labels.join(labels, on="task").filter(worker=3, worker_right=7)
    assert whole[:288].reshape(2, 12, 12)[:, 3, 7].tolist() == [
        len(pairs),
        (pairs["label"] != pairs["label_right"]).sum(),
    ]


def test_a_small_open_crowd_is_fitted_as_a_large_one_is(monkeypatch):
    labels, truth = mixed()
    usual = final(labels, gold=truth[:80])
    monkeypatch.setattr(search, "MOST_JUDGES", 0)
    assert_frame_equal(final(labels, gold=truth[:80]), usual, check_exact=True)


def test_gold_finds_the_good_judge_among_a_family_that_errs_together():
    (family, truth), random = panel((0.7,) * 5, 2, difficulty=2.0), np.random.default_rng(0)
    good = truth.select(
        "task", worker=pl.lit(9, pl.Int64), label=truth["label"].to_numpy() ^ (random.random(1500) < 0.08)
    )
    labels = pl.concat([family, good])
    assert accuracy(final(labels), truth) < 0.8
    assert accuracy(final(labels, gold=truth[:100]), truth[100:]) > 0.9


@pytest.fixture(scope="module")
def judges():
    """Only judges 0 and 1 give a confidence."""
    labels, truth = panel((0.7, 0.7, 0.7))
    return scored(labels, truth).with_columns(confidence=pl.when(pl.col("worker") < 2).then("confidence")), truth


def test_confidence_makes_labels_better_and_stays_calibrated(judges):
    labels, truth = judges
    plain, tasks = final(labels.drop("confidence"), gold=truth[:200]), final(labels, gold=truth[:200])
    assert accuracy(tasks, truth[200:]) > accuracy(plain, truth[200:]) + 0.05
    assert tasks["confidence"][200:].mean() == pytest.approx(accuracy(tasks, truth[200:]), abs=0.03)


def test_any_scale_will_do_and_one_may_run_backwards(judges):
    (labels, truth), score = judges, pl.col("confidence")
    usual = final(labels, gold=truth[:200])
    stretched = labels.with_columns(confidence=pl.when(worker=0).then(score.exp()).otherwise(1000 * score - 5))
    assert_frame_equal(final(stretched, gold=truth[:200]), usual, check_exact=True)
    backwards = labels.with_columns(confidence=pl.when(worker=0).then(-score).otherwise(score))
    assert_frame_equal(final(backwards, gold=truth[:200]), usual)
    notes = said(backwards, gold=truth[:200])
    assert "A higher confidence is right more often for '1'. A lower confidence is right more often for '0'." in notes


def test_meaningless_confidence_does_little_harm(judges):
    labels, truth = judges
    noise = labels.with_columns(confidence=np.random.default_rng(0).random(len(labels)))
    plain = final(labels.drop("confidence"), gold=truth[:200])
    assert accuracy(final(noise, gold=truth[:200]), truth) > accuracy(plain, truth) - 0.015
    assert "No worker's own confidence clearly tells" in said(noise, gold=truth[:200])


def test_one_judges_confidence_ranks_its_mistakes(judges):
    labels, truth = judges
    tasks = final(labels.filter(worker=0), gold=truth[:100]).join(truth[100:], on="task").sort("confidence")
    assert (tasks["label"] == tasks["label_right"])[-500:].mean() > 0.9


def test_an_open_crowd_shares_one_meaning_of_confidence():
    labels, truth = drawn(one_coin([0.7] * 150, 2), 1500, 3)
    result = cc.aggregate(cc.read(scored(labels, truth), gold=truth[:100]))
    assert accuracy(result.tasks, truth) > accuracy(final(labels, gold=truth[:100]), truth) + 0.05
    assert "taken together" in result.notes[-1]


@pytest.mark.parametrize("known", [{}, {"gold": 19}, {"expert": 300}])
def test_without_enough_gold_confidence_is_not_used(judges, known):
    labels, truth = judges
    known = {kind: truth[:size] for kind, size in known.items()}
    assert_frame_equal(final(labels, **known), final(labels.drop("confidence"), **known), check_exact=True)
    assert "cannot be trusted yet" in said(labels, **known)


def test_gold_that_has_no_confidence_says_nothing_of_it(judges):
    labels, truth = judges
    labels = labels.with_columns(confidence=pl.when(pl.col("task") >= 100).then("confidence"))
    assert "cannot be trusted yet" in said(labels, gold=truth[:100])


@pytest.mark.parametrize("method", METHODS[1:])
def test_other_methods_say_that_they_ignore_it(judges, method):
    labels, gold = judges[0], judges[1][:100]
    assert_frame_equal(final(labels, method, gold=gold), final(labels.drop("confidence"), method, gold=gold))
    assert "the workers' own confidence is ignored" in said(labels, method, gold=gold)


def test_expert_answers_add_to_what_little_gold_shows():
    gains = []
    for seed in range(4):
        labels, truth = panel((0.7, 0.7, 0.7), seed=seed)
        labels = scored(labels, truth)
        hard = final(labels[3 * 20 : 3 * 800]).sort("confidence")[:300]
        answers = ({}, {"expert": truth.join(hard, on="task", how="semi")})
        gains.append(np.diff([accuracy(final(labels, gold=truth[:20], **known), truth[800:]) for known in answers]))
    assert np.mean(gains) > 0.01


@pytest.mark.parametrize("workers", [1, 3])
def test_corrections_do_not_teach_that_labels_are_wrong(judges, workers):
    labels, truth = judges[0].filter(pl.col("worker") < workers), judges[1]
    before = final(labels, gold=truth[:100])
    after = final(labels, gold=truth[:100], expert=truth[100:900].join(before, on=["task", "label"], how="anti"))
    assert accuracy(after, truth[900:]) > accuracy(before, truth[900:]) - 0.02
    assert after["confidence"][900:].mean() == pytest.approx(accuracy(after, truth[900:]), abs=0.06)


def test_gold_from_a_whole_panel_calibrates_tasks_that_one_judge_saw():
    labels, truth = panel(tasks=3000)
    labels = scored(labels, truth).filter((pl.col("task") < 300) | (pl.col("worker") == 3))
    tasks = final(labels, gold=truth[:300])[300:]
    assert tasks["confidence"].mean() == pytest.approx(accuracy(tasks, truth[300:]), abs=0.04)


def test_held_out_gold_does_not_vouch_for_a_panel_of_noise():
    labels, truth = panel((0.5,) * 40, 2, 400)
    read = cc.read(labels.with_columns(confidence=np.random.default_rng(0).random(len(labels))), gold=truth[:200])
    right = np.count_nonzero(held_out(read._votes, "auto").label == read._votes.gold)
    assert right == pytest.approx(100, abs=18)
    assert f"missed {200 - right}." in cc.aggregate(read)._view().headline[1]


def test_every_way_to_decide_agrees(judges, monkeypatch):
    labels, truth = judges
    known = {"gold": truth[:100], "expert": truth[100:150]}
    read = cc.read(labels, **known)
    result = cc.aggregate(read)
    state = State.of(read._votes, (Source("crowd", price=1),), np.ones(1500, bool), 0)
    for way in (combine(read._votes, "auto"), state.decisions("auto"), held_out(read._votes, "auto")):
        np.testing.assert_allclose(way.confidence[150:], result.tasks["confidence"][150:])
    batch = pickle.loads(pickle.dumps(result)).predict(cc.read(labels[-300:]))
    assert_frame_equal(batch.tasks, result.tasks[-100:])
    assert "no confidence of their own" in result.predict(cc.read(labels[-300:].drop("confidence"))).notes[-1]
    assert_frame_equal(
        result.probabilities.group_by("task").max().sort("task")["probability"].to_frame("confidence"),
        result.tasks.select("confidence"),
    )
    monkeypatch.setattr(blocks, "_CELLS_PER_BLOCK", 500)
    monkeypatch.setenv("CROWDCOST_THREADS", "3")
    assert_frame_equal(final(labels.sample(fraction=1, shuffle=True, seed=0), **known), result.tasks)


def test_scales_from_a_sample_change_little(judges, monkeypatch):
    labels, truth = judges
    exact = final(labels, gold=truth[:100])["confidence"]
    monkeypatch.setattr(scales, "MOST_SCORES", 1000)
    assert 0 < (final(labels, gold=truth[:100])["confidence"] - exact).abs().mean() < 0.01


def test_ranks_are_midranks_within_a_source():
    random = np.random.default_rng(0)
    score, source = random.choice([1, 2, 3.5, 9, np.nan], 200), random.choice([0, 2, 5], 200)
    ranks = confidence_ranks(score, source)
    assert not ranks[np.isnan(score)].any()
    for own in (~np.isnan(score) & (source == code) for code in (0, 2, 5)):
        np.testing.assert_allclose(ranks[own], (2 * rankdata(score[own]) - 1) / own.sum() - 1, atol=1e-12)


def test_the_logits_gradient_matches_finite_differences(judges):
    votes = cc.read(with_copies(judges[0], 0, 1, 0.02))._votes
    votes, random = (
        replace(votes, confidence=confidence_ranks(votes.confidence, votes.worker)),
        np.random.default_rng(0),
    )
    features = Posterior.prior(votes, [fitted(votes, "auto")], np.arange(5))._features(votes, None)
    weights = {name: random.normal(size=feature.size) for name, feature in features.items()}
    by_score = np.eye(3)[0] - np.exp(log_probabilities(features, weights))
    assert len(features) == 8
    for name, feature in features.items():
        step = random.normal(size=feature.size)
        moved = (weights | {name: weights[name] + way * step} for way in (-1e-6, 1e-6))
        lower, upper = (log_probabilities(features, own)[:, 0].sum() for own in moved)
        assert feature.gradient(by_score) @ step == pytest.approx((upper - lower) / 2e-6, rel=1e-5)
