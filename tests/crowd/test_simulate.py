import polars as pl
import pytest
from pilots import pilot

import crowdcost as cc
from crowdcost import theory


def majority_error(simulated):
    tasks = cc.aggregate(cc.read(simulated.labels), method="majority").tasks
    return 1 - len(tasks.join(simulated.truth, on=["task", "label"])) / len(tasks)


def test_hard_tasks_keep_the_accuracy_and_break_the_textbook_formula():
    plain, hard = (cc.simulate(tasks=20_000, overlap=9, accuracy=0.7, classes=3, spread=0, hard=h) for h in (0, 0.4))
    assert [plain.accuracy, hard.accuracy] == pytest.approx([0.7, 0.7], abs=0.01)
    exact = theory.majority_error(0.7, 9, classes=3)
    assert majority_error(plain) == pytest.approx(exact, abs=0.005)
    assert majority_error(hard) > 2 * exact


def test_a_pilot_is_imitated_with_its_own_classes():
    simulated = cc.simulate(pilot(500, fooling=0.2), tasks=5000, overlap=15)
    assert simulated.labels["label"].dtype == pl.Int64
    assert majority_error(simulated) == pytest.approx(0.2, abs=0.07)


@pytest.mark.parametrize("accuracy", [0, 0.1, 0.5, 0.99, 1])
def test_any_accuracy_can_be_described(accuracy):
    assert cc.simulate(tasks=4000, accuracy=accuracy, classes=4).accuracy == pytest.approx(accuracy, abs=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"accuracy": 0.99, "hard": 0.5}, "hard tasks"), ({"workers": 2}, "workers"), ({"tasks": 10**9}, "At most")],
)
def test_impossible_crowds_are_refused(options, cause):
    with pytest.raises(cc.InputError, match=cause):
        cc.simulate(**options)


def test_the_command_writes_labels_and_truth(command, tmp_path):
    labels, truth = tmp_path / "labels.csv", tmp_path / "truth.csv"
    assert (
        "Simulated 30 labels" in command("simulate", "--tasks", 10, "--overlap", 3, "-o", labels, "--truth", truth).out
    )
    assert cc.read(labels, gold=truth).to_dict()["gold"] == 10
    assert command("simulate", "-o", labels, "--truth", labels).status == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.csv", "truth.csv"]
