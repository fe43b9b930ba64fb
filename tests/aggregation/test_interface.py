import json
import pickle

import numpy as np
import polars as pl
import pytest
from aggregation.crowds import accuracy, answers, final, mixed, typed

import crowdcost as cc
from crowdcost.models.aggregation import methods
from crowdcost.models.aggregation.methods import METHODS, combine, held_out


@pytest.mark.parametrize("gold", [0, 60])
@pytest.mark.parametrize("method", METHODS)
def test_probabilities_agree_with_the_final_labels(method, gold):
    labels, truth = mixed(difficulty=1.0)
    labels = labels.with_columns(pl.when(pl.col("task") < 299).then("label"))
    result = cc.aggregate(cc.read(labels, gold=truth[:gold]), method=method)
    chance = pl.col("probability")
    by_task = result.probabilities.group_by("task").agg(total=chance.sum(), top=chance.max()).sort("task")
    np.testing.assert_allclose(by_task["total"], 1, atol=1e-5)
    np.testing.assert_allclose(by_task["top"], result.tasks["confidence"][:299])
    chosen = result.tasks.join(result.probabilities, on=["task", "label"])
    assert chosen["probability"].to_list() == chosen["confidence"].to_list()
    assert len(chosen) == 299


def test_a_result_says_whether_it_is_calibrated():
    labels, truth = mixed()
    few, enough = (cc.aggregate(cc.read(labels, gold=truth[:gold])) for gold in (3, 50))
    assert (few.calibrated, enough.calibrated) == (False, True)
    assert "uncalibrated" in repr(few)
    assert "50 held-out gold tasks" in " ".join(repr(enough).split())


def test_a_result_says_when_the_fit_had_not_settled(monkeypatch):
    monkeypatch.setattr(methods.DawidSkene, "most_passes", 2)
    assert "limit of 2 passes" in cc.aggregate(cc.read(mixed()[0]), method="dawid-skene").notes[0]


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_fit_labels_a_batch_as_it_did_the_job(method):
    labels, truth = mixed()
    result = pickle.loads(pickle.dumps(cc.aggregate(cc.read(labels, gold=truth[:50]), method=method, seed=3)))
    batch = result.predict(cc.read(labels.filter(pl.col("task") >= 298)))
    assert batch.tasks.equals(result.tasks[298:])
    assert batch.calibrated


@pytest.mark.parametrize("method", ["auto", "weighted", "one-coin", "dawid-skene", "mace"])
def test_an_unseen_worker_gets_the_pools_prior(method):
    result = cc.aggregate(cc.read(mixed(1000, 5)[0]), method=method)
    worst, stranger, best = 0, 99, 11
    batch = pl.DataFrame({"task": [0, 0, 1, 1], "worker": [worst, stranger, stranger, best], "label": [0, 1, 1, 2]})
    labelled = result.predict(cc.read(batch))
    assert labelled.tasks["label"].to_list() == [1, 2]
    assert "1 worker is new" in labelled.notes[0]


def test_a_batch_may_respell_classes_but_not_add_one():
    result = cc.aggregate(cc.read(typed("aaa bbb aab")))
    assert result.predict(cc.read(typed("BBB ___ BBB"), gold=answers([2], ["A"]))).tasks["label"].to_list() == [
        "b",
        None,
        "a",
    ]
    with pytest.raises(cc.InputError, match="has not seen: 'z'"):
        result.predict(cc.read(typed("abz")))


class Own:
    def __init__(self, rule=lambda frame: frame.groupby("task")["label"].first()):
        pytest.importorskip("pandas")
        self.fit_predict = rule


def test_a_method_of_ones_own():
    result = cc.aggregate(cc.read(typed("baa bbb aab ___"), gold=answers([2], ["b"])), method=Own())
    assert result.tasks["label"].to_list() == ["b", "b", "b", None]
    assert result.tasks["confidence"][0] < 0.5 < result.tasks["confidence"][1] < result.tasks["confidence"][2] == 1
    assert result.settings["method"] == "Own"
    assert len(result.probabilities) == 3
    with pytest.raises(cc.InputError, match="Only built-in"):
        result.predict(cc.read(typed("a")))


def test_a_method_of_ones_own_is_calibrated_and_runs_on_codes():
    labels, truth = mixed(2000)
    read = cc.read(labels, gold=truth[:500])
    tasks = cc.aggregate(read, method=Own()).tasks
    assert tasks["confidence"][500:].mean() == pytest.approx(accuracy(tasks, truth[500:]), abs=0.04)
    np.testing.assert_array_equal(combine(read._votes, Own()).label, tasks["label"])
    np.testing.assert_array_equal(held_out(read._votes, Own()).label, final(labels, Own())["label"])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda frame: ["a"], "must return a pandas series"),
        (lambda frame: {0: "z"}, "not one of the classes: 'z'"),
        (lambda frame: {"x": "a"}, "index its labels by task"),
        (lambda frame: frame.set_index("task")["label"], "more than one label"),
    ],
)
def test_a_method_that_answers_wrongly_is_told_how(rule, message):
    with pytest.raises(cc.InputError, match=message):
        final(typed("aab bbb"), Own(rule))


@pytest.mark.parametrize(("options", "message"), [({"method": "best"}, "one of auto"), ({"seed": -1}, "seed")])
def test_bad_arguments(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.aggregate(cc.read(typed("a")), **options)


def test_a_method_too_large_for_memory_names_one_that_fits(monkeypatch):
    rows = np.arange(3000)
    labels = pl.DataFrame({"task": rows // 3, "worker": rows % 100, "label": rows // 3})
    with pytest.raises(cc.InputError, match=r"dawid-skene cannot fit 1,000 classes.*Use auto"):
        final(labels, "dawid-skene")
    assert final(labels)["label"].to_list() == list(range(1000))
    monkeypatch.setattr(methods, "_MOST_CELLS", 1000)
    assert "one-coin model was used" in cc.aggregate(cc.read(labels)).notes[0]


def test_the_command_writes_labels_and_probabilities(command, tmp_path):
    source, output, chances = (tmp_path / name for name in ("labels.csv", "final.csv", "chances.parquet"))
    typed("aaa bbb aab bba").write_csv(source)
    run = command("aggregate", source, "--method", "majority", "-o", output, "--probabilities", chances)
    assert run.out.startswith("Labelled 4 tasks with majority vote.")
    assert pl.read_csv(output)["label"].to_list() == ["a", "b", "a", "b"]
    assert pl.read_parquet(chances).columns == ["task", "label", "probability"]
    printed = json.loads(command("aggregate", source, "--json").out)
    assert printed["settings"] == {"method": "auto", "seed": 0}
    assert list(printed["tasks"][0]) == ["task", "label", "confidence", "tied", "overlap"]


@pytest.mark.parametrize(
    "flags", [["-o", "labels.csv"], ["-o", "x.csv", "--probabilities", "x.csv"], ["--method", "best"], ["-o", "x.doc"]]
)
def test_the_command_refuses_before_it_writes(command, tmp_path, monkeypatch, flags):
    monkeypatch.chdir(tmp_path)
    typed("aab").write_csv("labels.csv")
    assert command("aggregate", "labels.csv", *flags).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["labels.csv"]
    assert pl.read_csv("labels.csv").equals(typed("aab"))
