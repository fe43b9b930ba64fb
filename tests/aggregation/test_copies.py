"""Workers who never disagree count as one, in a crowd of any size."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from aggregation.crowds import crowd_with_ring, drawn, final, mixed, one_coin, with_copies
from polars.testing import assert_frame_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import crowdcost as cc
from crowdcost.core.labels import Votes
from crowdcost.models.aggregation import em
from crowdcost.models.aggregation.copies.groups import leaders
from crowdcost.models.aggregation.copies.pairs import compare_partners, draw_partners
from crowdcost.models.aggregation.copies.records import honest_disagreement, records
from crowdcost.models.aggregation.copies.search import copies_in


def lone(tasks=100):
    return drawn(one_coin([0.75], 2), tasks, 1)


def groups(labels, **known):
    read = cc.read(labels, **known)
    copies = copies_in(read._votes)
    return [read._ids.workers.gather(group).to_list() for group in copies.groups] if copies else []


def assert_as_if_absent(without, with_them, gold, within=1e-3):
    before, after = (final(labels, gold=gold).select("label", "confidence") for labels in (without, with_them))
    assert_frame_equal(before, after, abs_tol=within)


@pytest.mark.parametrize("gold", [0, 50])
@pytest.mark.parametrize("names", [2, 3, 5])
def test_one_worker_under_several_names_is_one_worker(names, gold):
    labels, truth = lone()
    assert_as_if_absent(labels, with_copies(labels, 0, names - 1, 0), truth[:gold])


def test_a_model_that_nearly_repeats_itself_is_no_surer_for_three_runs():
    labels, _ = lone(1000)
    runs = with_copies(labels, 0, 2, 0.003)
    assert runs.n_unique(["task", "label"]) > 1000
    assert final(runs)["confidence"].mean() == pytest.approx(final(labels)["confidence"].mean(), abs=0.005)


@pytest.mark.parametrize("gold", [0, 50])
def test_copies_do_not_outvote_a_small_panel(gold):
    labels, truth = drawn(one_coin([0.6, 0.8, 0.8], 2), 150, 3)
    assert_as_if_absent(labels, with_copies(labels, 0, 2, 0), truth[:gold], within=0.05 if gold else 1e-3)


@pytest.mark.parametrize("gold", [0, 50])
def test_a_ring_in_a_large_crowd_has_one_voice(gold):
    labels, with_ring, truth = crowd_with_ring()
    assert groups(with_ring, gold=truth[:gold]) == [[0, 100, 101, 102]]
    assert_as_if_absent(labels, with_ring, truth[:gold])


def test_a_ring_whose_accounts_each_skip_tasks_has_one_voice():
    labels, _ = drawn(one_coin([0.55] + [0.8] * 79, 3), 4000, 3)
    with_ring = with_copies(labels.with_columns(pl.col("worker") * 1000), 0, 4, 0)
    is_kept = (pl.col("worker") >= 1000) | pl.Series(np.random.default_rng(0).random(len(with_ring)) < 0.6)
    assert groups(with_ring.filter(is_kept)) == [[0, 100, 101, 102, 103]]


@pytest.mark.parametrize("gold", [0, 50])
def test_one_label_copied_to_each_worker_of_a_sparse_crowd_is_one_label(gold):
    labels, truth = drawn(one_coin([0.75] * 200, 2), 300, 3)
    copied = labels.with_columns(pl.col("label").first().over("task"))
    assert_as_if_absent(copied.unique("task").with_columns(worker=0), copied, truth[:gold])


@pytest.mark.parametrize(
    ("accuracies", "tasks", "overlap"),
    [((1.0,) * 10, 30, 10), ((0.95,) * 3, 50, 3), ((0.99,) * 20, 3000, 3), (np.linspace(0.6, 0.99, 100), 10_000, 5)],
)
def test_honest_workers_stay_apart(accuracies, tasks, overlap):
    for seed in range(3):
        assert groups(drawn(one_coin(np.minimum(accuracies, 1 - 1e-9), 2), tasks, overlap, seed=seed)[0]) == []


def test_gold_tells_flawless_workers_from_copies():
    _, truth = lone()
    flawless = with_copies(truth.with_columns(worker=0), 0, 2, 0)
    assert groups(flawless) == [[0, 100, 101]]
    assert groups(flawless, gold=truth[:50]) == []


def test_agreement_that_chance_explains_makes_no_copies():
    rare = pl.DataFrame({"task": range(200), "worker": 0, "label": [1] * 3 + [0] * 197})
    assert groups(with_copies(rare, 0, 2, 0)) == []
    labels, _ = drawn(one_coin([0.8] * 5, 2), 300, 5)
    assert groups(labels.with_columns(label=pl.when(pl.col("worker") < 2).then(0).otherwise("label"))) == []


@pytest.mark.parametrize("gold", [0, 50])
def test_copies_do_not_vouch_for_each_other_in_the_ratings(gold):
    labels, with_ring, truth = crowd_with_ring()
    before, after = (cc.workers(cc.read(own, gold=truth[:gold])).table for own in (labels, with_ring))
    ring = after.filter(pl.col("worker") < 1000)
    assert ring["accuracy"].to_list() == pytest.approx([before.filter(worker=0)["accuracy"].item()] * 4, abs=0.01)
    assert ring["accuracy"].max() < 0.65


def test_copies_alone_cannot_be_rated():
    assert cc.workers(cc.read(with_copies(lone()[0], 0, 2, 0))).table["accuracy"].null_count() == 3


def test_a_forecast_is_as_if_the_copies_were_absent():
    labels, truth = drawn(one_coin([0.6, 0.8, 0.8], 2), 150, 3)
    before, after = (
        cc.forecast(cc.read(own, gold=truth[:30]), overlaps=[1, 3], method="majority")
        for own in (labels, with_copies(labels, 0, 2, 0))
    )
    assert_frame_equal(before.table, after.table)
    (warning,) = set(after.warnings) - set(before.warnings)
    assert warning.startswith("3 workers, in 1 group, give nearly the same labels")


def test_a_forecast_without_gold_does_not_take_copies_alone_for_right():
    found = cc.forecast(cc.read(with_copies(lone()[0], 0, 2, 0)), method="majority")
    assert found.table["overlap"].to_list() == [1]
    assert found.table["error"].item() > 0.15


def test_only_methods_that_count_copies_in_full_warn_of_them():
    labels, with_ring, _ = crowd_with_ring()
    assert cc.aggregate(cc.read(with_ring)).warnings == cc.aggregate(cc.read(labels), method="majority").warnings == ()
    assert (
        "With majority vote, that passes for agreement"
        in cc.aggregate(cc.read(with_ring), method="majority").warnings[0]
    )


def test_a_job_with_no_experts_is_no_surer_for_copies_and_stops_buying_them():
    labels, truth = lone(600)

    def finished(runs):
        sources = [cc.Source(f"run {run}", price=0.01) for run in range(runs)]
        job = cc.Job(truth["task"], classes=[0, 1], sources=sources, target_error=0.05, seed=0, budget=50)
        bought = 0
        while (order := job.ask()) is not None:
            job.tell(order.select("task", "source").join(labels.drop("worker"), on="task"))
            bought += len(order)
        return job.result().tasks["confidence"].mean(), bought

    confidence, bought = finished(3)
    assert confidence == pytest.approx(finished(1)[0], abs=0.03)
    assert bought < 1.5 * 600


def test_a_ring_is_found_among_100_000_workers():
    random, tasks, workers = np.random.default_rng(0), 50_000, 100_000
    truth = random.integers(3, size=tasks)
    worker = 3 + (random.integers(workers - 3, size=(tasks, 1)) + 7 * np.arange(5)) % (workers - 3)
    label = (truth[:, None] + (random.random((tasks, 5)) < 0.25) * random.integers(1, 3, (tasks, 5))) % 3
    worker[:100, :3], label[:100, :3] = np.arange(3), label[:100, :1]
    unknown, rows = np.full(tasks, -1, np.int32), (part.ravel().astype(np.int32) for part in (worker, label))
    votes = Votes(5 * np.arange(tasks + 1), *rows, unknown, unknown, workers, 3)
    assert [group.tolist() for group in copies_in(votes).groups] == [[0, 1, 2]]


def test_pairs_match_a_join_however_the_tasks_are_split(monkeypatch):
    labels, _ = mixed()
    total = em.sum_in_memory(cc.read(labels)._votes)
    pairs = compare_partners(total, draw_partners(total, 13), 1)
    assert len(pairs.first) > 50
    joined = labels.join(labels, on="task")
    for first, second, shared, differing in zip(*pairs, strict=True):
        both = joined.filter(worker=first, worker_right=second)
        assert (shared, differing) == (len(both), (both["label"] != both["label_right"]).sum())
    monkeypatch.setattr(em, "_LABELS_PER_BLOCK", 200)
    np.testing.assert_array_equal(compare_partners(total, draw_partners(total, 13), 1), pairs)


def test_records_match_plain_loops():
    labels, truth = mixed(100, 7)
    votes = cc.read(labels.sample(fraction=0.6, seed=0), gold=truth[:20])._votes
    suspects, leader = np.array([0, 1, 2, 5, 6]), np.array([0, 0, 0, 3, 4, 5, 5, 7, 8, 9, 10, 11, 12], np.int32)
    expected = np.zeros((13, 10))
    for row, (task, who, label) in enumerate(zip(votes.task, votes.worker, votes.label, strict=True)):
        others = np.setdiff1d(np.flatnonzero(votes.task == task), row)
        is_fellow = leader[votes.worker[others]] == leader[who]
        fellows, outsiders = votes.label[others[is_fellow]], votes.label[others[~is_fellow]]
        witnesses = np.full(2, votes.gold[task]) if votes.gold[task] >= 0 else outsiders
        expected[who, 7 + label] += 1
        if len(fellows):
            expected[who, :2] += 1, np.mean(fellows != label)
        if len(outsiders):
            expected[who, 2:4] += 1, np.mean(outsiders != label)
        if len(witnesses) > 1:
            among = np.mean([one != other for one, other in combinations(witnesses, 2)])
            expected[who, 4:7] += 1, np.mean(witnesses != label), among
    np.testing.assert_allclose(records(suspects, leader, votes), expected[suspects])


def test_outsiders_foretell_how_often_honest_workers_differ():
    labels, _ = drawn(one_coin([0.9, 0.85, 0.7, 0.7, 0.7], 3), 20_000, 5)
    record = records(np.arange(2), np.array([0, 0, 2, 3, 4, 5], np.int32), cc.read(labels)._votes)
    assert honest_disagreement(record[:1], record[1:]) == pytest.approx(1 - 0.9 * 0.85 - 0.1 * 0.15 / 2, abs=0.015)


def test_leaders_are_the_lowest_of_each_component():
    first, second = np.random.default_rng(0).integers(200, size=(2, 120), dtype=np.int32)
    _, component = connected_components(coo_array((np.ones(120), (first, second)), (200, 200)), directed=False)
    assert leaders(first, second, 200).tolist() == [np.argmax(component == own) for own in component]


def test_workers_names_each_group_with_the_largest_first():
    labels, _ = drawn(one_coin([0.7] * 6, 3), 300, 4)
    twins = [(1, 11), (4, 14), (4, 24)]
    copied = pl.concat(
        [labels, *(labels.filter(worker=one).with_columns(worker=pl.lit(name, pl.Int64)) for one, name in twins)],
        how="vertical_relaxed",
    )
    assert cc.workers(cc.read(labels)).copies is None
    rated = cc.workers(cc.read(copied))
    assert rated.copies.rows() == [(1, 4), (1, 14), (1, 24), (2, 1), (2, 11)]
    said = " ".join(str(rated).split())
    assert "5 workers, in 2 groups, seem to copy one another" in said
    assert "4, 14, 24 give nearly the same labels" in said.replace("'", "")


def test_twins_in_a_crowd_that_labels_each_task_once_make_no_copies_of_the_others():
    labels, _ = drawn(one_coin([0.75] * 20, 3), 2000, 1)
    twins = labels.filter(pl.col("worker").is_in([3, 7])).with_columns(pl.col("worker") + 100)
    assert groups(pl.concat([labels, twins])) == [[3, 103], [7, 107]]
