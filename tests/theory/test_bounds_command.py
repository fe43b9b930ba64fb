import json
import math

import numpy as np
import polars as pl
import pytest

from crowdcost import theory


def rows_of(done):
    assert done.status == 0, done.err
    return {(row["rule"], row["basis"]): row for row in json.loads(done.out)["table"]}


def words(done):
    return " ".join(done.out.split())


def pilot(folder, *, hard_share, overlap=7):
    """400 tasks of two classes. Workers are right 75% of the time on average, but only 25% on a hard task."""
    random = np.random.default_rng(0)
    truth, hard = random.integers(0, 2, 400), random.random(400) < hard_share
    task = np.repeat(np.arange(400), overlap)
    worker = np.concatenate([random.choice(30, overlap, replace=False) for _ in truth])
    right = random.random(len(task)) < np.where(hard[task], 0.25, (0.75 - 0.25 * hard_share) / (1 - hard_share))
    pl.DataFrame({"task": task, "worker": worker, "label": truth[task] ^ ~right}).write_csv(folder / "pilot.csv")
    pl.DataFrame({"task": np.arange(400), "label": truth}).write_csv(folder / "gold.csv")
    return folder / "pilot.csv", "--gold", folder / "gold.csv"


def test_the_table_for_one_accuracy(command):
    flags = ["bounds", "--accuracy", "65%", "--target-error", "5%", "--tasks", 1000, "--price", 0.1]
    rows = rows_of(command(*flags, "--json"))
    overlaps = [rows["majority", basis]["overlap"] for basis in ("hoeffding", "chernoff", "exact")]
    assert overlaps == [67, 64, 29]
    assert rows["any, fixed", "lower bound"]["overlap"] == 18
    assert rows["majority", "exact"]["cost"] == pytest.approx(2900)
    text = words(command(*flags, "--expert-price", 3))
    assert text.startswith("If labels are independent, an overlap of 64 guarantees at most 5% error")
    assert "At $2.90 a task, that is cheaper than an expert" in text


def test_a_learned_rule_meets_the_same_target_at_least_cost(command):
    pool, tasks = [0.5, 0.5, 0.95], 50_000_000
    done = command("bounds", "--accuracy", "0.5,0.5,0.95", "--target-error", 0.05, "--tasks", tasks, "--json")
    rows = rows_of(done)

    def labels(overlap):
        known = theory.chernoff_error(pool, overlap, rule="weighted")
        gold = theory.crossover_tasks(0.05, known, log_hypotheses=overlap * math.log(100))
        return overlap * (tasks + gold) if gold else math.inf

    assert rows["weighted", "chernoff"]["labels"] == min(map(labels, range(1, 80)))
    assert rows["one-coin", "chernoff"]["labels"] < rows["majority", "chernoff"]["labels"]


def test_epsilon_gives_the_papers_definition(command):
    flags = ["--beta", 4, 2, "--classes", 4, "--target-error", 0.05, "--epsilon", 0.1, "--json"]
    rows = rows_of(command("bounds", *flags))
    learned = rows["weighted", "hoeffding"]
    assert (learned["overlap"], learned["error"]) == (learned["known_overlap"], pytest.approx(0.15))
    assert rows["one-coin", "hoeffding"]["overlap"] is None
    assert "no limit" in rows["one-coin", "hoeffding"]["reason"]


def test_workers_at_chance_get_no_number(command):
    flags = ["bounds", "--accuracy", 0.25, "--classes", 4, "--target-error", 0.05]
    assert command(*flags).out.startswith("No guarantee of 5% error, because")
    assert all(row["labels"] is None and row["reason"] for row in rows_of(command(*flags, "--json")).values())


def test_a_pool_is_fitted_to_a_pilot(command, tmp_path):
    files = pilot(tmp_path, hard_share=0)
    for given, source in ((files, "the pilot's gold"), (files[:1], "for lack of gold")):
        pool = json.loads(command("bounds", *given, "--target-error", "5%", "--json").out)["pool"]
        assert pool["a"] / (pool["a"] + pool["b"]) == pytest.approx(0.75, abs=0.03)
        text = words(command("bounds", *given, "--target-error", "5%"))
        assert source in text
        assert "contradicts" not in text


def test_hard_tasks_contradict_the_premise(command, tmp_path):
    done = command("bounds", *pilot(tmp_path, hard_share=0.2), "--target-error", "5%")
    assert words(done).startswith("Do not buy on these figures: the pilot contradicts")


def test_single_labels_without_gold_say_nothing(command, tmp_path):
    done = command("bounds", pilot(tmp_path, hard_share=0, overlap=1)[0], "--target-error", "5%")
    assert done.status == 2
    assert "Add gold" in done.err


def test_a_pilot_of_one_class_says_nothing(command, tmp_path):
    (tmp_path / "pilot.csv").write_text("task,worker,label\n1,a,x\n1,b,x\n2,a,x\n2,b,x\n")
    done = command("bounds", tmp_path / "pilot.csv", "--target-error", "5%")
    assert done.status == 2
    assert "is the same" in done.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "in one way"),
        (["--accuracy", 0.7, "--beta", 2, 1], "in one way"),
        (["--accuracy", 70], "--accuracy must be a rate"),
        (["--accuracy", "0,7"], "--accuracy must be a rate"),
        (["--beta", 0, 1], "above 0"),
        (["--accuracy", 0.7, "--expert-price", 1], "needs --price"),
        (["--accuracy", 0.7, "--gold", "gold.csv"], "--gold needs a pilot"),
    ],
)
def test_bad_flags(command, flags, message):
    done = command("bounds", "--target-error", "5%", *flags)
    assert (done.status, done.out) == (2, "")
    assert message in done.err
