"""What the methods achieve on crowds of known shape, and on real ones."""

import numpy as np
import polars as pl
import pytest
from aggregation.crowds import accuracy, drawn, final, mixed, one_coin

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation import methods
from crowdcost.models.aggregation.methods import METHODS, combine, fitted, held_out


def gain(labels, truth, method="auto"):
    return accuracy(final(labels, method), truth) - accuracy(final(labels, "majority"), truth)


def marked(tasks, truth):
    return tasks.join(truth, on="task").with_columns(right=pl.col("label") == pl.col("label_right"))


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"majority"}))
def test_learning_workers_beats_counting_votes(method):
    assert gain(*drawn(one_coin([0.34] * 6 + [0.9] * 6, 3), 1000, 5), method) > 0.08


def test_auto_reads_workers_who_swap_classes():
    matrices = one_coin([0.85] * 10, 4)
    matrices[:2], matrices[2:4] = matrices[0][:, [1, 0, 2, 3]], matrices[0][:, [0, 1, 3, 2]]
    labels, truth = drawn(matrices, 2000, 5)
    assert gain(labels, truth) > gain(labels, truth, "one-coin") + 0.01


@pytest.mark.parametrize(("classes", "tasks", "overlap"), [(200, 600, 5), (2, 300, 3), (4, 300, 5), (3, 500, 1)])
def test_auto_keeps_up_with_majority_where_that_is_best(classes, tasks, overlap):
    crowds = [drawn(one_coin([0.7] * 20, classes), tasks, overlap, seed=seed) for seed in range(10)]
    assert np.mean([gain(*crowd) for crowd in crowds]) > (-0.02 if classes == 2 else -0.01)


def test_auto_learns_that_a_class_is_rare():
    assert gain(*drawn(one_coin([0.8] * 30, 2), 2000, 5, shares=[0.97, 0.03])) > 0.02


def test_auto_measures_dependence():
    independent, dependent = (cc.aggregate(cc.read(mixed(1500, 8, difficulty=d)[0])) for d in (0.0, 1.2))
    assert (
        independent._by_question[ONLY].fit.model.dependence
        < 0.01
        < 0.05
        < dependent._by_question[ONLY].fit.model.dependence
    )
    assert "almost independently" in independent.notes[0]
    assert "err together" in dependent.notes[0]


@pytest.mark.parametrize("method", ["auto", "weighted", "one-coin", "dawid-skene", "glad"])
def test_gold_exposes_a_majority_of_liars(method):
    labels, truth = drawn(one_coin([0.05, 0.1, 0.9], 2), 300, 3)
    assert accuracy(final(labels, method), truth) < 0.1
    assert accuracy(final(labels, method, gold=truth[:20]), truth) > 0.9


def test_expert_answers_tell_which_worker_to_believe():
    labels, truth = drawn(one_coin([0.95, 0.5], 3), 400, 2)
    assert accuracy(final(labels, expert=truth[:100]), truth[100:]) > 0.9


@pytest.mark.parametrize("method", METHODS)
def test_corrections_of_lone_labels_leave_the_other_labels_alone(method):
    labels, truth = mixed(500, 1, 2)
    corrections = truth.join(labels, on=["task", "label"], how="anti")[:60]
    tasks = final(labels, method, expert=corrections).join(corrections, on="task", how="anti")
    assert accuracy(labels, tasks) == 1


def test_expert_answers_move_neither_class_shares_nor_calibration():
    labels, truth = mixed(classes=2)
    extra = pl.DataFrame({"task": range(1000, 1500), "worker": 0, "label": None}, schema=labels.schema)
    read = cc.read(pl.concat([labels, extra]), expert=extra.select("task", label=1))
    np.testing.assert_allclose(
        fitted(read._votes, "auto").log_shares, fitted(cc.read(labels)._votes, "auto").log_shares
    )
    assert not cc.aggregate(cc.read(labels, expert=truth[:100])).calibrated


@pytest.mark.parametrize("method", METHODS)
def test_the_least_confident_tasks_hold_the_errors(method):
    labels, truth = mixed(1500)
    wrong = ~marked(final(labels, method), truth).sort("confidence")["right"]
    assert wrong[:500].sum() > 0.7 * wrong.sum()


def test_majority_ranks_tasks_with_equal_votes():
    labels, truth = mixed(2000, 3, 2)
    split = labels.filter(pl.col("label").n_unique().over("task") == 2)
    right = marked(final(labels, "majority"), truth).join(split, on="task", how="semi").sort("confidence")["right"]
    assert right[-300:].mean() > right[:300].mean() + 0.3


@pytest.mark.parametrize("refit", [0, 10**6])
@pytest.mark.parametrize("method", METHODS)
def test_gold_calibrates_an_overconfident_method(method, refit, monkeypatch):
    monkeypatch.setattr(methods, "MOST_LABELS_TO_REFIT", refit)
    labels, truth = mixed(4000, 6, difficulty=2.0)
    helped, own = marked(final(labels, method, gold=truth[:600]), truth[600:]), combine(cc.read(labels)._votes, method)
    assert own.confidence.mean() > (own.label == truth["label"].to_numpy()).mean() + 0.07
    assert helped["confidence"].mean() == pytest.approx(helped["right"].mean(), abs=0.04)


def test_without_gold_auto_allows_for_shared_mistakes_and_keeps_its_labels_and_order():
    labels, truth = mixed(2000, 6, difficulty=1.0)
    read = cc.read(labels, expert=truth[:5])
    result, own = cc.aggregate(read), combine(read._votes, "auto")
    reported, right = result.tasks["confidence"].to_numpy(), accuracy(result.tasks, truth)
    assert abs(reported.mean() - right) < own.confidence.mean() - right - 0.02
    assert result.tasks["label"].to_list() == own.label.tolist()
    assert (np.diff(reported[np.argsort(own.confidence)]) >= 0).all() and (reported[:5] == 1).all()
    assert result.predict(read).tasks.equals(result.tasks)
    assert not result.calibrated and "nothing checks its level" in " ".join(repr(result).split())


def test_auto_does_not_take_a_common_classes_slips_for_a_rare_class():
    crowds = [drawn(one_coin([0.75] * 20, 5), 300, 3, shares=[0.88] + [0.03] * 4, seed=seed) for seed in range(5)]
    assert np.mean([gain(*crowd) for crowd in crowds]) > 0.06


def test_held_out_gold_does_not_vouch_for_itself():
    """Labels are noise, and so many workers each give so few that a fit could memorise the gold."""
    labels, truth = drawn(one_coin([0.5] * 600, 2), 600, 4)
    votes = cc.read(labels, gold=truth)._votes
    assert (fitted(votes, "dawid-skene").probabilities(votes).argmax(axis=1) == votes.gold).mean() > 0.8
    assert (held_out(votes, "dawid-skene").label == votes.gold).mean() == pytest.approx(0.5, abs=0.06)


def real(shared, name):
    folder = shared / "data" / "crowds" / name
    return [pl.read_csv(folder / f"{part}.csv", infer_schema=False) for part in ("labels", "truth")]


def test_auto_beats_majority_on_real_crowds(shared):
    gains = [gain(*real(shared, path.parent.name)) for path in shared.glob("data/crowds/*/labels.csv")]
    assert np.mean(gains) > 0.03
    assert min(gains) > -0.025


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("method", "peer", "options"),
    [("dawid-skene", "DawidSkene", {}), ("mace", "MACE", {"n_restarts": 1}), ("glad", "GLAD", {})],
)
def test_methods_agree_with_crowd_kit(shared, method, peer, options):
    theirs = getattr(pytest.importorskip("crowdkit.aggregation"), peer)(**options)
    # Its MACE mixes up workers and classes unless they first appear in sorted order.
    first_row = pl.col("index").min()
    labels = real(shared, "temp")[0].with_row_index()
    labels = labels.select("task", worker=first_row.over("worker"), label=first_row.over("label"))
    assert accuracy(final(labels, method), final(labels, theirs)) > 0.98
