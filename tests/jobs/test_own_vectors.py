"""Vectors that the user brings, and the cache that keeps them."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import polars as pl
import pytest
from jobs.embeddings import LENGTH, SIZE, finish, new_job, tasks_of, truth_of, vectors_of

import crowdcost as cc
from crowdcost.jobs.ledger.vector_cache import CACHE, VectorCache
from crowdcost.models.learner.vectors import Vectors

TASKS = tasks_of()
VECTORS = vectors_of(TASKS)
WITH_LISTS = TASKS.with_columns(pl.Series("emb", VECTORS.tolist()))
INIT = ("--classes", "0,1", "--target-error", "10%", "--expert-price", "1", "--seed", "0")


def seen(job):
    """What the learner is given."""
    return job._job.store.snapshot()[2].features._load()


def learnt_vectors(job):
    return seen(job)["crowdcost_vector"].to_numpy()


def test_vectors_save_answers_where_the_words_tell_nothing():
    result = finish(new_job(WITH_LISTS, learn="emb"), TASKS)
    assert result.certified and result.spent < SIZE / 2 < finish(new_job(TASKS), TASKS).spent
    assert (result.tasks["label"] != truth_of(TASKS)["label"]).mean() <= 0.1
    assert "emb" not in result.tasks.columns


def test_bare_ids_learn_from_an_array_with_gaps():
    vectors = VECTORS.copy()
    vectors[::10] = np.nan
    result = finish(new_job(TASKS["task"].to_list(), learn=vectors), TASKS)
    assert result.certified and result.spent < SIZE / 2


def as_csv(spell):
    def write(path):
        TASKS.with_columns(emb=pl.Series([spell(row) for row in VECTORS])).write_csv(path / "tasks.csv")
        return path / "tasks.csv", "emb"

    return write


def written(write, name):
    return lambda path: (write(path / name), (path / name, "emb"))[1]


def npy(path):
    np.save(path / "given.npy", np.asfortranarray(VECTORS))
    return TASKS, path / "given.npy"


FORMS = {
    "lists": lambda path: (WITH_LISTS, "emb"),
    "arrays": lambda path: (TASKS.with_columns(pl.Series("words", VECTORS)), "column:words"),
    "pandas": lambda path: (pd.DataFrame({**TASKS.to_dict(as_series=False), "emb": list(VECTORS)}), "emb"),
    "parquet": written(WITH_LISTS.write_parquet, "tasks.parquet"),
    "jsonl": written(WITH_LISTS.write_ndjson, "tasks.jsonl"),
    "json in csv": as_csv(lambda row: json.dumps(row.tolist())),
    "numpy's print in csv": as_csv(str),
    "npy": npy,
    "array": lambda path: (TASKS, VECTORS),
    "list of lists": lambda path: (TASKS, VECTORS.tolist()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_each_task_its_vector(form, tmp_path):
    tasks, learn = FORMS[form](tmp_path)
    job = new_job(tasks, learn=learn)
    assert seen(job).columns == ["text", "crowdcost_vector"]
    np.testing.assert_allclose(learnt_vectors(job), VECTORS, atol=1e-5)


def test_vectors_follow_their_tasks_and_not_the_order_of_the_ids():
    order = np.random.default_rng(0).permutation(SIZE)
    for job in (new_job(WITH_LISTS[order], learn="emb"), new_job(TASKS[order], learn=VECTORS[order])):
        np.testing.assert_allclose(learnt_vectors(job), VECTORS, atol=1e-5)


def with_cell(cell):
    cells = [json.dumps(row) for row in VECTORS.tolist()]
    return TASKS.with_columns(emb=pl.Series([*cells[:7], cell, *cells[8:]]))


@pytest.mark.parametrize(
    ("tasks", "learn", "message"),
    [
        (with_cell("[1, 2]"), "emb", f"'t0007' has 2 numbers, and that of 't0000' has {LENGTH}"),
        (with_cell("[]"), "emb", "'t0007' is empty"),
        (with_cell("a cat"), "emb", "'t0007' is no list of numbers"),
        (with_cell("[[1, 2]]"), "emb", "'t0007' is no list of numbers"),
        (with_cell("[1. 2. 3. ... 7. 8. 9.]"), "emb", "shortened when it was printed"),
        (with_cell(json.dumps([None] + [1] * (LENGTH - 1))), "emb", "'t0007' has a gap"),
        (with_cell(json.dumps([1e300] * LENGTH)), "emb", "not finite"),
        (TASKS.with_columns(emb=pl.lit(None, pl.String)), "emb", "no vector for any task"),
        (TASKS.with_columns(emb=1.5), "emb", "no list of numbers"),
        (TASKS, "word", "no column 'word'. It can also be \"words\""),
        (TASKS, VECTORS[1:], "399 rows for 400 tasks"),
        (TASKS, VECTORS[:, 0], r"not the shape \(400,\)"),
        (TASKS, VECTORS[:, :0], "1 to 16,384 numbers, not 0"),
        (TASKS, VECTORS.astype(str), "plain numbers"),
        (TASKS, np.where(VECTORS > 8, np.inf, VECTORS), "not finite"),
        (TASKS, "nowhere.npy", "Cannot read nowhere.npy"),
        (TASKS, 3, "learn must be"),
        (WITH_LISTS.rename({"emb": "embeddings"}), "embeddings", 'say "column:embeddings"'),
    ],
)
def test_faulty_vectors_are_refused_with_the_cause(tasks, learn, message):
    with pytest.raises(cc.InputError, match=message):
        new_job(tasks, learn=learn)


def test_a_task_may_have_no_vector():
    assert seen(new_job(with_cell(None), learn="emb"))["crowdcost_vector"].is_null().arg_true().to_list() == [7]


def test_a_pickle_in_a_npy_file_is_not_loaded(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{"a": 1}] * SIZE))
    with pytest.raises(cc.InputError, match="no plain array"):
        new_job(TASKS, learn=tmp_path / "objects.npy")


@pytest.mark.parametrize("learn", ["emb", "words"])
def test_nobody_is_shown_a_column_of_vectors(learn, command, tmp_path):
    tasks, _ = FORMS["numpy's print in csv"](tmp_path)
    made = command("init", tmp_path / "job", "--tasks", tasks, *INIT, "--learn", learn)
    assert ('To learn from it, set learn = "emb"' if learn == "words" else "vectors of 24 numbers") in made.out
    (job := cc.Job.open(tmp_path / "job")).run()
    sheet = pl.read_csv(tmp_path / "job" / "orders" / "01-experts.csv")
    assert "text" in sheet.columns and "emb" not in sheet.columns and "emb" not in seen(job).columns


def test_vectors_that_are_shown_on_request_are_not_read_as_words():
    boxes = WITH_LISTS.with_columns(box=pl.col("emb").list.head(4))
    assert seen(new_job(boxes)).columns == ["text", "box"]
    assert seen(new_job(boxes, show=["text", "emb"])).columns == ["text"]


@pytest.fixture
def folder(command, tmp_path):
    """Of a rehearsal from a .npy file."""
    TASKS.write_csv(tmp_path / "tasks.csv")
    truth_of(TASKS).write_csv(tmp_path / "truth.csv")
    flags = ("--learn", npy(tmp_path)[1], "--recorded-expert", tmp_path / "truth.csv")
    assert command("init", tmp_path / "job", "--tasks", tmp_path / "tasks.csv", *INIT, *flags).status == 0
    (tmp_path / "given.npy").unlink()
    return tmp_path / "job"


def test_a_folder_has_its_own_copy_and_rebuilds_its_cache(folder):
    cc.Job.open(folder)
    (folder / CACHE).write_bytes(b"Not a database." * 100)
    assert cc.Job.open(folder).run().spent < SIZE / 2
    np.testing.assert_allclose(learnt_vectors(cc.Job.open(folder, as_last_run=True)), VECTORS, atol=1e-5)


def test_tasks_cannot_be_reordered_without_their_file_of_vectors(folder):
    cc.Job.open(folder).ask()
    TASKS.reverse().write_csv(folder / "tasks.csv")
    with pytest.raises(cc.InputError, match="in another order"):
        cc.Job.open(folder)
    np.save(folder / "vectors.npy", VECTORS[::-1])
    np.testing.assert_allclose(learnt_vectors(cc.Job.open(folder)), VECTORS, atol=1e-5)


def test_an_opened_job_finds_the_vectors_that_python_gave_it(tmp_path):
    first = new_job(TASKS, learn=VECTORS, folder=tmp_path)
    first.tell(first.ask().join(truth_of(TASKS), on="task"))
    (tmp_path / CACHE).unlink()
    with pytest.raises(cc.InputError, match="lacks 400 vectors that you gave"):
        cc.Job.open(tmp_path).ask()
    new_job(TASKS, learn=VECTORS, folder=tmp_path)
    assert finish(cc.Job.open(tmp_path), TASKS).spent == finish(new_job(TASKS, learn=VECTORS), TASKS).spent


def test_vectors_can_change_at_any_time(tmp_path):
    new_job(TASKS, folder=tmp_path).ask()
    for vectors in (VECTORS, VECTORS[:, :5]):
        np.testing.assert_allclose(learnt_vectors(new_job(TASKS, learn=vectors, folder=tmp_path)), vectors, atol=1e-5)
    assert seen(new_job(TASKS, folder=tmp_path)).columns == ["text"]


def test_revised_tasks_bring_their_column_of_vectors():
    job = new_job(WITH_LISTS, learn="emb")
    job.ask()
    job.revise(changed_tasks=TASKS.with_columns(pl.col("text") + "!", emb=pl.Series(-VECTORS)))
    np.testing.assert_allclose(learnt_vectors(job), -VECTORS, atol=1e-5)


def filled_cache(folder):
    cache = VectorCache(folder)
    cache.add("model", dict(zip(TASKS["task"], VECTORS, strict=True)))
    return cache


def test_a_changed_row_of_the_cache_counts_as_missing(tmp_path):
    cache = filled_cache(tmp_path)
    with closing(sqlite3.connect(tmp_path / CACHE)) as base, base:
        base.execute("UPDATE vector SET numbers = zeroblob(48) WHERE key = 't0003'")
    assert set(TASKS["task"]) - cache.keys("model") == {"t0003"}


@pytest.mark.parametrize("seed", range(12))
def test_any_damage_leaves_only_right_vectors_and_is_mended(seed, tmp_path):
    right = filled_cache(tmp_path).column("model", TASKS["task"])
    content, rng = bytearray((tmp_path / CACHE).read_bytes()), np.random.default_rng(seed)
    start = rng.integers(len(content) if seed > 2 else 100)
    content[start : start + 3_000] = rng.bytes(3_000)
    (tmp_path / CACHE).write_bytes(content[: len(content) // 2] if seed == 3 else content)
    cache = VectorCache(tmp_path)
    held = cache.keys("model")
    assert len(held) < SIZE or cache.column("model", TASKS["task"]).equals(right)
    cache.add("model", {key: row for key, row in zip(TASKS["task"], VECTORS, strict=True) if key not in held})
    assert VectorCache(tmp_path).column("model", TASKS["task"]).equals(right)


@pytest.mark.parametrize("is_in_folder", [True, False])
def test_a_cache_takes_over_an_earlier_one(is_in_folder, tmp_path):
    earlier, cache = filled_cache(tmp_path if is_in_folder else None), VectorCache(None)
    cache.take_over(earlier)
    units = VECTORS / np.linalg.norm(VECTORS, axis=1, keepdims=True)
    np.testing.assert_allclose(cache.column("model", TASKS["task"]).to_numpy(), units, atol=1e-3)


@pytest.mark.parametrize("length", [30, 600])
def test_features_keep_the_angles_between_centred_vectors(length):
    rng = np.random.default_rng(0)
    vectors = 1e30 * (5 + rng.normal(size=(300, 20)) @ rng.normal(size=(20, length)))
    column = pl.Series(vectors.astype(np.float32))
    rows = Vectors.of(pl.concat([column, column.clear(1)])).rows(np.arange(301)).toarray()
    centred = vectors - vectors.mean(axis=0)
    units = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    np.testing.assert_allclose(rows[:300] @ rows[:300].T, units @ units.T, atol=2e-3)
    assert rows.shape[1] == min(length, 256) and not rows[300].any()
