"""`next` and `workers` with a price for each source."""

import numpy as np
import polars as pl
import pytest
from judges import PRICES, judges

import crowdcost as cc

LABELS, TRUTH = judges(700)
GOLD, IN_PILOT = TRUTH.head(300), pl.col("task") < 300
BEGUN = LABELS.filter(IN_PILOT | (pl.col("worker") == "mini"))
PRICE = pl.col("worker").replace_strict(PRICES).alias("price")


def test_next_starts_with_the_cheapest_source_that_adds_something():
    batch = cc.next_batch(cc.read(LABELS.filter(IN_PILOT), gold=GOLD), prices=PRICES, tasks_file=range(700))
    assert batch.tasks["source"].to_list() == ["mini"] * 400
    assert (batch.cost, batch.spent) == pytest.approx((400 * PRICES["mini"], 300 * sum(PRICES.values())))
    assert "Ask mini about 400 tasks." in repr(batch)
    assert "'mini-copy', 'tiny'" in batch.notes[0]


def test_then_it_asks_the_dear_one_where_the_first_is_unsure():
    batch = cc.next_batch(cc.read(BEGUN.with_columns(PRICE), gold=GOLD), size=80)
    assert batch.tasks["source"].to_list() == ["large"] * 80
    scores = BEGUN.filter(~IN_PILOT)
    assert scores.join(batch.tasks, on="task")["confidence"].mean() < scores["confidence"].quantile(0.25)


def test_tasks_at_their_most_labels_leave_the_share_to_others_or_end_it():
    some_have_two = pl.concat([BEGUN, LABELS.filter(pl.col("task").is_between(300, 499), worker="tiny")])
    step = {"prices": PRICES, "source": "large", "share": 0.25, "exclude": range(300)}
    listed = cc.next_batch(cc.read(some_have_two, gold=GOLD), max_overlap=2, **step).tasks["task"]
    assert (len(listed), listed.min() >= 500) == (100, True)
    assert cc.next_batch(cc.read(some_have_two, gold=GOLD), max_overlap=1, **step).stop == "done"


def test_a_share_counts_the_answers_so_far():
    step = {"prices": PRICES, "source": "large", "share": 0.25, "exclude": range(300)}
    first = cc.next_batch(cc.read(BEGUN, gold=GOLD), **step).tasks
    assert len(first) == 100
    for answered, stop in ((60, None), (100, "done")):
        more = LABELS.filter(worker="large").join(first.head(answered), on="task", how="semi")
        batch = cc.next_batch(cc.read(pl.concat([BEGUN, more]), gold=GOLD), **step)
        assert (len(batch.tasks), batch.stop) == (100 - answered, stop)


def test_a_budget_is_never_passed():
    labels, spent = cc.read(BEGUN, gold=GOLD), 1.1 * BEGUN.select(PRICE)["price"].sum()
    assert len(cc.next_batch(labels, prices=PRICES, fee=0.1, budget=spent + 7 * 0.022).tasks) == 7
    stopped = cc.next_batch(labels, prices=PRICES, fee=0.1, budget=spent + 0.02)
    assert (stopped.stop, stopped.cost, stopped.tasks.columns[-1]) == ("budget", 0, "source")


def test_without_gold_the_cheapest_unasked_source_is_next():
    batch = cc.next_batch(cc.read(BEGUN), prices=PRICES, size=5)
    assert batch.tasks["source"].to_list() == ["tiny"] * 5
    assert "cannot be trusted yet" in batch.notes[0]


def test_a_price_of_the_task_is_not_taken_for_that_of_a_label():
    plain, batch = (cc.next_batch(cc.read(rows), size=9) for rows in (BEGUN, BEGUN.with_columns(price="task")))
    assert batch.tasks.equals(plain.tasks)
    assert "price column was not used" in batch.notes[0]


def test_a_sheet_keeps_the_tasks_own_source_column(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (
        BEGUN.with_columns(PRICE).write_csv("labels.csv"),
        TRUTH.select("task", source=pl.lit("Hola")).write_csv("tasks.csv"),
    )
    assert command("next", "labels.csv", "--tasks-file=tasks.csv", "--source=large", "-o", "round.csv").status == 0
    assert pl.read_csv("round.csv").select("source", "crowdcost_source").unique().rows() == [("Hola", "large")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "huge"}, "No labels are from 'huge'"),
        ({"share": 0.5}, "need --source"),
        ({"source": "mini", "turn": 2}, "is for a pool"),
        ({"source": "mini", "prices": None}, "needs a price for each source"),
        ({"expert_share": 0.1}, "Leave it out with --expert-share"),
        ({"target_error": 0.1}, "crowdcost plan"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.next_batch(cc.read(BEGUN), **{"prices": PRICES, **options})


def test_workers_shows_what_each_source_adds():
    result = cc.workers(cc.read(LABELS, gold=TRUTH), prices=PRICES)
    rows = {row["source"]: row for row in result.sources.to_dicts()}
    assert [(name, row["advice"]) for name, row in rows.items()] == [
        ("tiny", "leave out"),
        ("mini", "ask"),
        ("mini-copy", "leave out"),
        ("large", "ask"),
    ]
    assert rows["mini"]["error"] == pytest.approx(1 - rows["mini"]["accuracy"], abs=0.01)
    assert rows["large"]["adds"] == pytest.approx(rows["mini"]["error"] - rows["large"]["error"])
    assert rows["large"]["price_per_fix"] == pytest.approx(0.02 / rows["large"]["adds"])
    assert repr(result).startswith("The sources to ask: mini and large.")


def test_without_gold_workers_says_what_is_missing():
    result = cc.workers(cc.read(LABELS), prices=PRICES)
    assert result.sources is None
    assert "takes gold" in result.notes[0]


def test_a_judge_who_is_no_better_than_a_coin_is_not_kept():
    """Each finds every task of the rare class, and also calls a share of the others rare."""
    rng = np.random.default_rng(0)
    truth = rng.random(3_000) < 0.27
    said = {name: truth | (rng.random(3_000) < rate) for name, rate in {"a": 0.73, "b": 0.55, "c": 0.55}.items()}
    labels = pl.concat(pl.DataFrame({"task": range(3_000), "worker": name, "label": own}) for name, own in said.items())
    table = cc.workers(cc.read(labels, gold=pl.DataFrame({"task": range(3_000), "label": truth}))).table.sort("worker")
    assert table["accuracy"][0] == pytest.approx(0.47, abs=0.02)
    assert table["advice"].to_list() == ["drop", "keep", "keep"]
