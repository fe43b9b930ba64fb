"""Vectors in a job that follows another, or cleans labels."""

import numpy as np
import polars as pl
import pytest
from jobs.embeddings import EXPERTS, Embeddings, finish, new_job, tasks_of, truth_of, vectors_of
from jobs.provider import KEY

import crowdcost as cc

SIZE = 60  # So few that the experts answer them all.
FIRST, NEXT = tasks_of(SIZE), tasks_of(SIZE, first=SIZE)
INIT = ("--classes", "0,1", "--target-error", "10%", "--expert-price", "1")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("LLM_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Embeddings() as server:
        yield server


def with_column(tasks, length=None):
    return tasks.with_columns(emb=pl.Series(vectors_of(tasks)[:, :length].tolist()))


def finished(tasks, **settings):
    job = new_job(tasks, **settings)
    job.embed()
    finish(job, FIRST)
    return job


def learnt_vectors(job):
    return job._job.store.snapshot()[2].features._load()["crowdcost_vector"]


def has_vectors_of(job, *tasks):
    return np.array_equal(learnt_vectors(job).to_numpy(), vectors_of(pl.concat(tasks)).astype(np.float32))


def test_a_column_is_inherited_and_the_earlier_tasks_keep_their_vectors(tmp_path):
    finished(with_column(FIRST), learn="emb", folder=tmp_path / "first")
    cc.Job(with_column(NEXT), after=tmp_path / "first", folder=tmp_path / "next")
    (tmp_path / "first").rename(tmp_path / "gone")
    assert has_vectors_of(cc.Job.open(tmp_path / "next"), NEXT, FIRST)


def test_inherited_vectors_save_answers():
    tasks = tasks_of(400, first=SIZE)
    alone = finish(new_job(with_column(tasks), learn="emb"), tasks)
    after = finish(cc.Job(with_column(tasks), after=finished(with_column(FIRST), learn="emb"), seed=0), tasks)
    assert after.certified and after.spent < alone.spent


def test_vectors_pass_through_a_job_that_learns_from_words():
    between = cc.Job(NEXT, after=finished(with_column(FIRST), learn="emb"), learn="words")
    last = tasks_of(SIZE, first=2 * SIZE)
    assert has_vectors_of(cc.Job(with_column(last), after=between, learn="emb"), last, FIRST)


def test_a_job_that_had_no_experts_hands_its_vectors_down():
    crowd = cc.Source("crowd", price=0.1)
    labels = {"crowd": truth_of(FIRST)}
    earlier = new_job(with_column(FIRST), learn="emb", sources=[crowd], at_hand=labels)
    assert has_vectors_of(cc.Job(with_column(NEXT), after=earlier, sources=[crowd, EXPERTS]), NEXT, FIRST)


def test_earlier_vectors_of_another_length_are_left_out():
    job = cc.Job(with_column(NEXT, length=8), after=finished(with_column(FIRST), learn="emb"))
    vectors = learnt_vectors(job)
    assert vectors.is_null().to_list() == [False] * SIZE + [True] * SIZE and len(vectors[0]) == 8
    assert finish(job, NEXT).certified


@pytest.mark.parametrize("is_file", [False, True])
def test_rows_of_vectors_are_never_inherited(tmp_path, is_file):
    np.save(tmp_path / "first.npy", vectors_of(FIRST))
    earlier = finished(FIRST, learn=tmp_path / "first.npy" if is_file else vectors_of(FIRST))
    with pytest.raises(cc.InputError, match="learn cannot be inherited"):
        cc.Job(NEXT, after=earlier)
    assert has_vectors_of(cc.Job(NEXT, after=earlier, learn=vectors_of(NEXT)), NEXT, FIRST)


def test_init_asks_for_the_new_file_of_vectors(command, tmp_path):
    np.save(tmp_path / "first.npy", vectors_of(FIRST))
    np.save(tmp_path / "next.npy", vectors_of(NEXT))
    NEXT.write_csv(tmp_path / "next.csv")
    finished(FIRST, learn=tmp_path / "first.npy", folder=tmp_path / "first")
    init = ("init", tmp_path / "next", "--tasks", tmp_path / "next.csv", "--after", tmp_path / "first")
    assert "learn cannot be inherited" in command(*init).err and not (tmp_path / "next").exists()
    command(*init, "--learn", tmp_path / "next.npy")
    assert has_vectors_of(cc.Job.open(tmp_path / "next"), NEXT, FIRST)


@pytest.mark.parametrize("learn", ["embeddings", "embeddings:model"])
def test_a_local_model_is_inherited_wherever_its_folder_is(tmp_path, learn):
    new_job(FIRST, learn=learn, folder=tmp_path)
    (tmp_path / "model").mkdir()
    inherited = cc.Job(NEXT, after=tmp_path)._job.store.ledger.settings.options.learn
    assert inherited == learn.replace("model", str(tmp_path / "model"))


def test_an_endpoint_is_inherited_and_paid_once_for_a_text(server):
    earlier, before = finished(FIRST, learn=server.keys()), server.bill
    job = cc.Job(pl.concat([NEXT, FIRST.head(10).with_columns(pl.col("task") + "-again")]), after=earlier)
    assert job.embed() and server.billed.total() == len(server.billed) == 2 * SIZE
    assert job.status().spent == pytest.approx(server.bill - before)
    assert learnt_vectors(job).count() == 2 * SIZE + 10


def test_another_model_embeds_the_earlier_tasks_too_and_asks_first(server):
    earlier, prices = finished(FIRST, learn=server.keys()), []
    job = cc.Job(NEXT, after=earlier, learn=server.keys(options={"dimensions": 24}))
    assert not job.embed(confirm=lambda status: prices.append(status.vectors_price.texts) or False)
    assert prices == [2 * SIZE] and server.billed.total() == SIZE and not learnt_vectors(job).count()


def test_labels_are_cleaned_with_a_column_of_vectors():
    tasks = tasks_of(400)
    truth = truth_of(tasks)["label"]
    labelled = with_column(tasks).with_columns(old=truth.to_numpy() ^ (np.arange(400) % 5 == 0))
    job = new_job(labelled, clean="old", learn="emb")
    assert has_vectors_of(job, tasks) and job._job.display.shown == ["text"]
    result = finish(job, tasks)
    assert result.certified and result.spent < 200 and (result.tasks["label"] != truth).mean() <= 0.1


@pytest.mark.parametrize(
    ("size", "columns", "flags", "learns"),
    [
        (201, ["task", "text"], (), True),
        (200, ["task", "text"], (), False),
        (201, ["task", "text"], ("--learn", "false"), False),
        (201, ["task"], (), False),
        (201, ["task", "emb"], ("--learn", "emb"), True),
    ],
)
def test_init_says_whether_the_experts_will_label_every_task(command, tmp_path, size, columns, flags, learns):
    with_column(tasks_of(size)).select(columns).write_parquet(tmp_path / "tasks.parquet")
    said = command("init", tmp_path / "job", "--tasks", tmp_path / "tasks.parquet", *INIT, *flags).out
    assert ("will learn from the experts" in said, "will label every task" in said) == (learns, not learns)
