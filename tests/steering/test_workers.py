import json
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy import stats

import crowdcost as cc
from crowdcost.models.crowd.ratings import _posteriors


def by_worker(labels, **options):
    return cc.workers(labels, **options).table.sort("worker")


@pytest.mark.parametrize(("right", "total"), [(0, 1), (3, 3), (7, 10), (50, 100), (200, 200), (90_000, 100_000)])
def test_on_gold_alone_the_posterior_is_the_beta_distribution(right, total):
    hit = (np.arange(total) < right).astype(float)
    mean, variance, low, high = _posteriors(np.array([0, total]), np.ones(total), hit, 1 - hit, 1.3, 0.7, 0.05)
    exact = stats.beta(1.3 + right, 0.7 + total - right)
    assert [mean[0], np.sqrt(variance[0])] == pytest.approx([exact.mean(), exact.std()], abs=0.02 * exact.std())
    assert [low[0], high[0]] == pytest.approx(exact.interval(0.9), abs=0.15 * exact.std())


@pytest.mark.parametrize("classes", [2, 5])
def test_intervals_cover_the_true_accuracy_without_gold(crowd, classes):
    below, above = [], []
    for seed in range(10):
        accuracy = np.random.default_rng(seed).beta(6, 2, 30)
        table = by_worker(cc.read(crowd(accuracy, tasks=500, classes=classes, seed=seed)[0]))
        below += list(accuracy < table["low"].to_numpy())
        above += list(accuracy > table["high"].to_numpy())
    assert np.mean(below) <= 0.05  # This side also allows for shared mistakes, which these workers do not make.
    assert 0.02 <= np.mean(above) <= 0.09


def test_nobody_is_credited_for_agreeing_with_themselves(spelled):
    result = cc.workers(cc.read(spelled("a. a. .b")), confusion=True)
    assert result.table["accuracy", "low", "high", "advice"].rows() == [(None, 0, 1, "too few labels to tell")] * 2
    assert (result.pool, result.alpha, len(result.confusion)) == (None, None, 0)
    assert str(result).startswith("No worker can be judged")


def test_one_class_shows_nothing_about_workers(spelled):
    assert set(cc.workers(cc.read(spelled("aaa " * 50))).table["advice"]) == {"too few labels to tell"}


def test_a_busy_guesser_is_dropped_and_one_wrong_label_is_not_enough(crowd):
    labels, truth = crowd([0.5] + [0.85] * 7, classes=2, overlap=4)
    unlucky = truth.head(1).select("task", worker=99, label=1 - pl.col("label"))
    result = cc.workers(cc.read(pl.concat([labels, unlucky], how="vertical_relaxed")))
    assert result.table.sort("worker")["advice"].to_list() == ["drop", *["keep"] * 7, "too few labels to tell"]
    assert result.table["worker"][0] == 0
    assert str(result).startswith("Drop 1 worker")


def test_always_giving_the_common_class_is_accurate_but_useless():
    random = np.random.default_rng(0)
    truth = random.random(1500) < 0.1
    answers = [np.zeros(1500, bool), *(truth ^ (random.random(1500) < 0.1) for _ in range(4))]
    labels = pl.concat(pl.DataFrame({"task": range(1500), "worker": w, "label": a}) for w, a in enumerate(answers))
    table = by_worker(cc.read(labels))
    assert table["accuracy"].to_list() == pytest.approx([0.9] * 5, abs=0.03)
    assert table["advice"].to_list() == ["drop", *["keep"] * 4]


def test_gold_corrects_a_crowd_that_is_wrong_together(crowd):
    labels, truth = crowd([0.95] * 6, tasks=3000, overlap=4, classes=2, fooled=0.25)
    assert by_worker(cc.read(labels))["accuracy"].min() > 0.9
    assert "With no gold" in str(cc.workers(cc.read(labels)))
    table = by_worker(cc.read(labels, gold=truth.head(150)))
    assert table["low"].max() < 0.725 < table["high"].min()
    assert table["accuracy"].mean() == pytest.approx(0.725, abs=0.07)


def test_the_pool_is_the_one_that_workers_were_drawn_from(crowd):
    accuracy = np.random.default_rng(0).beta(8, 3, 300)
    a, b = cc.workers(cc.read(crowd(accuracy, tasks=3000, overlap=5, classes=4)[0])).pool
    assert a / (a + b) == pytest.approx(accuracy.mean(), abs=0.015)
    assert stats.beta(a, b).std() == pytest.approx(accuracy.std(), abs=0.02)


def test_alpha_follows_its_definition(crowd):
    labels = crowd([0.7] * 8, tasks=40, overlap=5)[0].sample(fraction=0.5, seed=0)
    units = [unit for unit in labels.group_by("task").agg("label")["label"].to_list() if len(unit) > 1]
    values = [value for unit in units for value in unit]
    observed = sum(sum(a != b for a, b in permutations(unit, 2)) / (len(unit) - 1) for unit in units) / len(values)
    expected = np.mean([a != b for a, b in permutations(values, 2)])
    assert cc.workers(cc.read(labels)).alpha == pytest.approx(1 - observed / expected)


def test_confusion_counts_gold_exactly_and_comes_close_without(crowd):
    labels, truth = crowd([0.85] * 6, tasks=900, overlap=5)
    labels = labels.with_columns(
        label=pl.when(worker=0, label=2).then(1).otherwise("label"),
    )
    real = labels.join(truth.rename({"label": "truth"}), on="task").group_by("worker", "truth", "label").len()
    for gold, tolerance in ((truth, 1e-9), (None, 12)):
        found = cc.workers(cc.read(labels, gold=gold), confusion=True).confusion
        both = real.join(found, on=["worker", "truth", "label"])
        assert len(both) == len(real)
        assert both["tasks"].to_list() == pytest.approx(both["len"].to_list(), abs=tolerance)
        assert found["tasks"].sum() == pytest.approx(len(labels))
        assert found.filter(worker=0, truth=2, label=1)["share"].item() > 0.85


def test_confusion_that_cannot_fit_is_refused():
    rows = np.arange(30_000)
    labels = cc.read(pl.DataFrame({"task": rows // 2, "worker": rows, "label": rows // 2 % 1000}))
    with pytest.raises(cc.InputError, match="limit"):
        cc.workers(labels, confusion=True)


def test_row_order_changes_nothing(crowd):
    labels, _ = crowd(np.linspace(0.4, 0.9, 10))
    shuffled = labels.sample(fraction=1, shuffle=True, seed=3)
    assert cc.workers(cc.read(labels)).to_dict() == cc.workers(cc.read(shuffled)).to_dict()


def test_an_rte_pilot_singles_out_the_busy_workers_near_chance(shared):
    labels, truth = (pl.read_csv(shared / f"data/crowds/rte/{name}.csv") for name in ("labels", "truth"))
    real = labels.join(truth, on="task").group_by("worker").agg(real=(pl.col("label") == pl.col("label_right")).mean())
    for seed in range(5):
        pilot = labels.join(truth.sample(200, seed=seed), on="task", how="semi")
        table = cc.workers(cc.read(pilot)).table.join(real, on="worker")
        dropped = table.filter(advice="drop")
        assert len(dropped.filter(pl.col("labels") > 100)) >= 3
        assert dropped["labels"].min() >= 5
        assert dropped.filter(pl.col("labels") > 10)["real"].max() < 0.7


def test_the_command_writes_both_tables(command, crowd, tmp_path):
    crowd([0.35] + [0.9] * 5)[0].write_csv(source := tmp_path / "labels.csv")
    run = command("workers", source, "-o", tmp_path / "w.csv", "--confusion", tmp_path / "c.csv", "--json")
    assert [row["advice"] for row in json.loads(run.out)["table"]] == ["drop", *["keep"] * 5]
    assert pl.read_csv(tmp_path / "w.csv").columns == [
        *("worker", "labels", "accuracy", "low", "high", "advice", "by_chance", "commonest_mistake")
    ]
    assert pl.read_csv(tmp_path / "c.csv").shape == (6 * 9, 5)
    assert "commonest mistake" in command("workers", source, "--confusion", tmp_path / "c.csv").out
    assert command("workers", source, "-o", source).status == 2
    assert command("workers", source, "-o", tmp_path / "c.csv", "--confusion", tmp_path / "c.csv").status == 2


def test_the_worst_worker_kept_is_shown_first_with_the_classes_that_they_swap(crowd):
    labels, truth = crowd([0.95] * 25, tasks=1_500, classes=5)
    swapped = pl.when(worker=7).then(pl.col("label").replace({0: 1})).otherwise("label")
    result = cc.workers(cc.read(labels.with_columns(label=swapped), gold=truth), confusion=True)
    worst, *others = result.table.rows(named=True)
    assert (worst["worker"], worst["advice"]) == (7, "keep")
    assert worst["commonest_mistake"] == "says '1' for 100% of true '0'"
    assert worst["commonest_mistake"] in str(result)
    assert not any(row["commonest_mistake"] for row in others)
