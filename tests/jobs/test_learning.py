"""Whole jobs that learn from what their tasks say."""

import numpy as np
import polars as pl
import pytest
from texts import WORDS, messages

import crowdcost as cc
from crowdcost.jobs.state.kept_content import kept_content

SIZE, CLASSES = 1_500, list(WORDS)
EXPERTS = cc.Source("experts", price=1.0, expert=True)


@pytest.fixture(scope="module")
def table():
    """With a model that is wrong on a random 15%."""
    table, rng = messages(SIZE, stray=0.05), np.random.default_rng(1)
    slip = rng.integers(1, 3, SIZE) * (rng.random(SIZE) < 0.15)
    code = table["label"].replace_strict(CLASSES, range(3)).to_numpy()
    return table.with_columns(model=pl.Series(CLASSES).gather((code + slip) % 3))


def job_for(tasks, *cheap, **settings):
    settings = {"classes": CLASSES, "target_error": 0.05, "seed": 0, "rounds": 8, **settings}
    return cc.Job(tasks, sources=[*cheap, EXPERTS], **settings)


def answer(job, order, table):
    label = pl.when(source="experts").then("label").otherwise("model")
    job.tell(order.join(table, on="task").select("task", "source", label=label))


def finish(job, table):
    while (order := job.ask()) is not None:
        answer(job, order, table)
    return job.result()


def error_of(result, table):
    return (result.tasks["label"] != table["label"]).mean()


def test_with_experts_alone_they_answer_a_part_and_the_learner_the_rest(table):
    result = finish(job_for(table["task", "text"]), table)
    assert result.certified and error_of(result, table) <= 0.05 and result.spent < 0.35 * SIZE
    own = result.tasks.filter(source="learner")
    assert len(own) == result.learner.labels == SIZE - result.spent and own["confidence"].mean() > 0.9
    assert result.learner.error < 0.1 and result.learner.error_without == pytest.approx(0.5, abs=0.1)
    assert f"It gave {len(own):,} labels that nobody was paid for." in " ".join(repr(result).split())


def test_the_quote_allows_for_what_is_still_to_be_learnt(table, monkeypatch):
    def quote():
        job = job_for(table["task", "text"])
        answer(job, job.ask(), table)
        return job.quote()

    with_learning, spent = quote(), finish(job_for(table["task", "text"]), table).spent
    monkeypatch.setattr("crowdcost.policy.certify.cost_forecast.PACES", (0,))
    assert with_learning.low <= spent <= with_learning.high and with_learning.cost < 0.9 * quote().cost


def test_beside_a_model_it_saves_answers_and_does_not_blame_the_model_for_those_it_picked(table):
    model = cc.Source("model", price=0.01)
    seeing, blind = (finish(job_for(table["task", "text"], model, learn=learn), table) for learn in (True, False))
    assert seeing.certified and error_of(seeing, table) <= 0.05 and seeing.spent < 0.5 * blind.spent
    assert seeing.learner.error_without == pytest.approx(0.15, abs=0.08) and not seeing.drift and not blind.learner


def test_workers_rates_a_source_without_the_answers_that_the_learner_picked(table, tmp_path):
    finish(job_for(table["task", "text"], cc.Source("model", price=0), folder=tmp_path, target_error=0.01), table)
    labels = cc.read(tmp_path)
    assert cc.workers(labels).table["accuracy"].item() == pytest.approx(0.85, abs=0.08)
    assert any("The learner chose those tasks" in notice for notice in labels.notices)


def test_dear_labels_are_not_bought_where_the_learner_is_sure(table):
    result = finish(job_for(table["task", "text"], cc.Source("model", price=0.2)), table)
    assert result.certified and result.sources.filter(source="model")["labels"].item() < SIZE / 2


def test_texts_that_tell_nothing_cost_nothing(table):
    tasks, model = table.select("task", pl.col("text").shuffle(0)), cc.Source("model", price=0.01)
    seeing, blind = (finish(job_for(tasks, model, learn=learn, target_error=0.12), table) for learn in (True, False))
    assert seeing.spent == blind.spent and "has found nothing" in repr(seeing)
    alone = finish(job_for(tasks), table)
    assert alone.spent == SIZE and alone.rounds <= 4 and error_of(alone, table) == 0


def test_a_job_carries_on_from_its_ledger_alone(table, tmp_path):
    whole = finish(job_for(table["task", "text"], rounds=6), table)
    job_for(table["task", "text"], folder=tmp_path, rounds=6)
    while (order := (job := cc.Job.open(tmp_path)).ask()) is not None:
        answer(job, order, table)
    assert job.result().tasks.equals(whole.tasks.drop("text")) and job.status().spent == whole.spent


def test_the_ledger_keeps_only_what_is_shown_and_only_if_the_job_learns(table, tmp_path):
    def kept(**settings):
        ledger = job_for(tasks, folder=tmp_path, **settings)._job.store.ledger
        return len(ledger.kept), kept_content(ledger).columns if ledger.kept else []

    tasks = table.with_columns(private=pl.lit("x"), photo=pl.format("{}.png", "task"))
    show = ["text", "photo"]
    assert kept(show=show, learn=False) == (0, [])
    assert kept(show=show) == kept(show=show) == (1, ["text"])


def test_the_learner_sees_tasks_as_they_have_been_changed(table, tmp_path):
    job = job_for(table["task", "text"], folder=tmp_path)
    answer(job, job.ask(), table)
    job.revise(changed_tasks=table.select("task", text=pl.col("text").str.replace("parcel", "crate")))
    texts = kept_content(job._job.store.ledger)["text"]
    assert len(texts) == SIZE and texts.str.contains("crate").any() and not texts.str.starts_with("parcel").any()


def test_a_long_text_keeps_both_its_ends():
    job = job_for(pl.DataFrame({"task": [1, 2], "text": ["start " + "x " * 5_000 + "end", None]}))
    long, empty = kept_content(job._job.store.ledger)["text"]
    assert long.startswith("start") and long.endswith("end") and len(long) < 2_100 and empty is None


def test_a_small_budget_teaches_in_batches_and_labels_every_task(table):
    result = finish(job_for(table["task", "text"], target_error=0.005, budget=200), table)
    assert result.state == "stopped" and result.spent <= 200 and result.rounds > 3 and not result.unlabelled
    assert error_of(result, table) <= result.bounds["error"] < 0.2


def test_it_serves_recall_and_precision(table):
    targets = {"target_error": None, "target_recall": {"product": 0.85}, "target_precision": {"product": 0.85}}
    result = finish(job_for(table["task", "text"], **targets), table)
    given, true = result.tasks["label"] == "product", table["label"] == "product"
    assert result.certified and result.spent < 0.5 * SIZE
    assert (given & true).sum() >= 0.85 * max(given.sum(), true.sum())


def test_it_serves_several_questions_and_reads_numbers_and_categories(table):
    rng = np.random.default_rng(0)
    tasks = table.select("task", "text", days=rng.exponential(5, SIZE), plan=rng.choice(["free", "pro"], SIZE))
    is_urgent = (pl.col("days") > 6) | (pl.col("plan") == "pro")
    truth = tasks.select(
        "task", topic=table["label"], urgent=pl.when(is_urgent).then(pl.lit("y")).otherwise(pl.lit("n"))
    )
    job = job_for(tasks, classes={"topic": CLASSES, "urgent": ["n", "y"]})
    while (order := job.ask()) is not None:
        job.tell(order.join(truth, on="task"))
    result = job.result()
    assert result.certified and result.spent < 0.5 * SIZE
    assert all((result.tasks[name] != truth[name]).mean() <= 0.05 for name in ("topic", "urgent"))


def test_a_list_of_texts_is_content_too(table):
    table = table.unique("text", maintain_order=True).with_columns(task="text")
    assert finish(job_for(table["text"].to_list(), rounds=6), table).spent < 0.5 * SIZE


def test_a_very_small_job_and_one_with_no_experts_do_not_wait_for_a_learner(table):
    assert len(job_for(table["task", "text"].head(200)).ask()) == 200
    job = cc.Job(table["task", "text"], classes=CLASSES, sources=[cc.Source("model", price=0.01)], target_error=0.2)
    assert finish(job, table).learner is None


def test_learn_is_checked(table):
    with pytest.raises(cc.InputError, match="learn"):
        job_for(table["task", "text"], learn=3)


def test_experts_who_cost_nothing_answer_everything(table, tmp_path):
    tasks, free = table["task", "text"], cc.Source("experts", price=0, expert=True)
    settings = {"classes": CLASSES, "target_error": 0.05, "seed": 0, "sources": [free]}
    result = finish(cc.Job(tasks, **settings), table)
    assert result.rounds == 1 and error_of(result, table) == 0 and "learner" not in repr(result)
    assert finish(job_for(tasks, folder=tmp_path, budget=30, rounds=4), table).state == "stopped"
    assert finish(cc.Job(tasks, folder=tmp_path, budget=30, **settings), table).certified


def test_a_source_that_goes_bad_is_named_although_the_learner_sees_through_it(table):
    job = job_for(table["task", "text"], cc.Source("model", price=0.01))
    answer(job, job.ask(), table)
    result = finish(job, table.with_columns(pl.col("model").shuffle(0)))
    assert [(one.source, one.round, one.against) for one in result.drift] == [("model", 2, "learner")]
    assert "agreed with the learner" in " ".join(repr(result).split())


def test_declined_tasks_count_as_tries_so_that_batches_still_grow(table):
    job = job_for(table["task", "text"])
    answer(job, pilot := job.ask(), table.with_columns(label=pl.when(pl.col("task") % 20 == 0).then("label")))
    assert len(job.ask()) >= len(pilot)


def test_status_counts_the_learners_labels_for_tasks_that_the_experts_left(table):
    job = job_for(table["task", "text"])
    answer(job, job.ask().slice(5), table)
    job.give_up("experts")
    result = finish(job, table)
    assert result.unlabelled == result.tasks["label"].null_count() == 0


def test_after_a_new_guideline_its_worth_is_judged_on_all_tasks(table):
    finish(job := job_for(table["task", "text"], rounds=6), table)
    job.revise(guideline="Clearer.")
    result = finish(job, table)
    assert result.learner.error_without > 0.3
    assert result.learner.labels == SIZE - job.answers()["task"].n_unique()


def test_its_labels_keep_their_source_once_it_is_turned_off(table, tmp_path):
    before = finish(job_for(table["task", "text"], folder=tmp_path, rounds=6), table)
    after = finish(job_for(table["task", "text"], folder=tmp_path, rounds=6, learn=False), table)
    assert after.tasks["label", "source"].equals(before.tasks["label", "source"])


def test_a_following_job_notices_that_two_classes_have_changed_places():
    """A fit that has seen the pilot's errors is unsure, and so would expect them."""
    first, later = (messages(800, seed, stray=0.05).with_columns(model=None) for seed in (0, 3))
    finish(earlier := job_for(first["task", "text"], rounds=6), first)
    swapped = later.with_columns(pl.col("label").replace({"billing": "product", "product": "billing"}))
    for seed in range(4):
        job = cc.Job(later["task", "text"], after=earlier, seed=seed)
        answer(job, job.ask(), swapped)
        job.ask()
        assert job.status().after.tasks_differ
