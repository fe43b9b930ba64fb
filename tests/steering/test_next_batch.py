import json

import numpy as np
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.planning.stopping import like_the_job

POOL = np.linspace(0.6, 0.92, 20)


def ids(batch):
    return batch.tasks["task"].to_list()


def buy(supply, gold=None, **options):
    """Follow `next_batch` from one label per task until it stops."""
    supply = supply.with_columns(turn=pl.int_range(pl.len()).over("task"))
    bought = np.ones(supply["task"].n_unique(), int)
    while True:
        have = cc.read(supply.filter(supply["turn"].to_numpy() < bought[supply["task"]]).drop("turn"), gold=gold)
        batch = cc.next_batch(have, max_overlap=supply["turn"].max() + 1, **options)
        if batch.stop:
            return have, batch
        bought[ids(batch)] += 1


def error(labels, truth):
    return 1 - len(truth.join(cc.aggregate(labels).tasks, on=["task", "label"])) / len(truth)


def test_the_list_is_in_order_of_need_with_who_has_seen_each_task(spelled):
    labels = cc.read(spelled("aaa .ab ..b bbb aaa bbb"))
    batch = cc.next_batch(labels, size=3, tasks_file=["t1", "new"])
    assert batch.tasks.rows() == [("new", 0, []), ("t2", 1, ["w2"]), ("t1", 2, ["w1", "w2"])]
    assert batch.stop is None


def test_size_is_met_from_the_eligible_tasks_alone(crowd):
    labels, truth = crowd(POOL, tasks=100)
    labels = cc.read(
        labels.filter((pl.col("task") >= 50) | (pl.int_range(300) % 3 > 0)), gold=truth[:5], expert=truth[5:10]
    )
    assert len(set(ids(cc.next_batch(labels, size=60)))) == 60
    assert len(ids(cc.next_batch(labels))) == 25
    assert sorted(ids(cc.next_batch(labels, size=999, exclude=range(10, 20), max_overlap=3))) == list(range(20, 50))
    assert cc.next_batch(labels, max_overlap=2).stop == "done"
    assert "not in the job: 777" in str(cc.next_batch(labels, exclude=[777]))


def test_row_order_changes_nothing(crowd):
    labels, _ = crowd(POOL, overlap=1)
    shuffled = labels.sample(fraction=1, shuffle=True, seed=1)
    assert cc.next_batch(cc.read(labels), size=50).to_dict() == cc.next_batch(cc.read(shuffled), size=50).to_dict()


def test_buying_in_rounds_spends_the_budget_exactly_and_beats_a_fixed_overlap(crowd):
    supply, truth = crowd(POOL, tasks=1500, overlap=9)
    labels, last = buy(supply, budget=270, price=0.05, fee=0.2)
    assert (len(labels.table), last.stop, last.spent, ids(last)) == (4500, "budget", 270, [])
    fixed = cc.read(supply.filter(pl.int_range(pl.len()).over("task") < 3))
    assert error(labels, truth) < error(fixed, truth) - 0.02


def test_a_stop_on_the_target_is_borne_out(crowd):
    supply, truth = crowd(POOL, tasks=1200, overlap=9)
    labels, last = buy(supply, truth.head(250), target_error=0.1)
    assert last.stop == "target"
    assert last.low < last.error < last.high <= 0.1
    assert error(labels, truth[250:]) <= 0.1
    assert len(labels.table) < 4.5 * 1200


def test_a_well_labelled_pilot_does_not_flatter_a_thin_job(crowd):
    supply, truth = crowd(POOL, tasks=1200, overlap=9)
    labels = cc.read(supply.filter((pl.col("task") < 300) | (pl.int_range(pl.len()) % 9 == 0)), gold=truth.head(300))
    batch = cc.next_batch(labels, target_error=0.1)
    assert batch.stop is None
    assert batch.low < error(labels, truth[300:]) < batch.high
    assert set(like_the_job(labels._votes, 0).overlap) == {1}


def test_without_gold_confidence_stops_nothing(crowd):
    batch = cc.next_batch(cc.read(crowd([1.0] * 5, fooled=0.3)[0]), target_error=0.1)
    assert (batch.stop, batch.error, len(batch.tasks)) == (None, None, 75)
    assert "Without gold" in str(batch)


def test_tasks_with_no_label_keep_the_job_open(crowd):
    labels, truth = crowd([0.99] * 5)
    labels = cc.read(labels, gold=truth.head(100))
    assert cc.next_batch(labels, target_error=0.1).stop == "target"
    assert ids(cc.next_batch(labels, target_error=0.1, tasks_file=[1000], size=1)) == [1000]


def test_only_a_crowd_that_errs_together_is_given_up_on(crowd):
    together, truth = crowd([0.97] * 8, tasks=600, fooled=0.2)
    assert cc.next_batch(cc.read(together, gold=truth.head(200)), target_error=0.1).stop == "cannot"
    apart, truth = crowd([0.6] * 8, tasks=600, classes=2)
    assert cc.next_batch(cc.read(apart, gold=truth.head(200)), target_error=0.02).stop is None


@pytest.mark.parametrize("method", ["auto", "majority", "dawid-skene"])
def test_experts_get_the_least_confident_share_and_no_more(crowd, method):
    labels, truth = crowd(POOL)

    def listed(answered, **options):
        known = cc.read(labels, gold=truth.head(30), expert=truth.filter(pl.col("task").is_in(answered)))
        return cc.next_batch(known, expert_share=0.2, method=method, **options)

    final = cc.aggregate(cc.read(labels, gold=truth.head(30)), method=method).tasks
    hardest = final.sort("confidence", "task")["task"].head(60).to_list()
    assert ids(listed([])) == hardest
    assert ids(listed(hardest[::2])) == hardest[1::2]
    rest = final.filter(pl.col("task") >= 100).sort("confidence", "task")["task"]
    assert ids(listed([], exclude=range(100))) == rest.head(40).to_list()
    assert (ids(listed(hardest)), listed(hardest).stop) == ([], "done")


def test_gold_forecasts_the_error_that_experts_leave(crowd):
    labels, truth = crowd(POOL, tasks=2000)
    batch = cc.next_batch(cc.read(labels, gold=truth.head(400)), expert_share=0.15, target_error=0.1)
    done = cc.read(labels, gold=truth.head(400), expert=truth.join(batch.tasks, on="task", how="semi"))
    assert batch.low < error(done, truth[400:]) < batch.high


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": 10}, "--price"),
        ({"size": -1}, "size"),
        ({"expert_share": 20}, "rate"),
        ({"expert_share": 0.2, "budget": 10, "price": 1}, "crowd labels"),
        ({"method": "best"}, "method"),
        ({"exclude": 5}, "path"),
    ],
)
def test_bad_arguments_are_named(spelled, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.next_batch(cc.read(spelled("aab")), **options)


def test_the_command_writes_lists_to_upload(command, spelled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spelled("aaa .ab ..b bbb aaa bbb").write_csv("labels.csv")
    pl.DataFrame({"task": ["t1", "t2", "t9"], "text": ["one", "two", "nine"]}).write_csv("tasks.csv")
    common = ("next", "labels.csv", "--tasks-file", "tasks.csv")

    assert command(*common, "--size", 3, "-o", "round.csv").status == 0
    rows = pl.read_csv("round.csv").select("task", "overlap", pl.col("workers").fill_null(""), "text").rows()
    assert rows == [("t9", 0, "", "nine"), ("t2", 1, "w2", "two"), ("t1", 2, "w1|w2", "one")]

    assert command(*common, "--size", 1, "--exclude", "t9", "-o", "round.json").status == 0
    assert json.loads((tmp_path / "round.json").read_text())[0]["data"]["text"] == "two"

    later = json.loads(command(*common, "--size", 9, "--exclude", "round.csv", "--json").out)
    assert {row["task"] for row in later["tasks"]} == {"t0", "t3", "t4", "t5"}
    assert "Cannot read typo.csv" in command(*common, "--exclude", "typo.csv").err
    assert command(*common, "-o", "tasks.csv").status == 2

    assert command("next", "labels.csv", "--expert-share", "17%", "--method", "majority", "-o", "hard.csv").status == 0
    assert pl.read_csv("hard.csv").rows() == [("t1", None)]


def test_too_little_gold_is_named(crowd):
    labels, truth = crowd([0.99] * 5, tasks=5000)
    assert "at least 29 gold tasks" in str(cc.next_batch(cc.read(labels, gold=truth.head(28)), target_error=0.1))
    assert cc.next_batch(cc.read(labels, gold=truth.head(29)), target_error=0.1).stop == "target"
