"""`cc.Job` driven by `ask` and `tell`."""

import json
import pickle

import numpy as np
import polars as pl
import pytest
from jobs.world import CLASSES, SOURCES, World, entries
from polars.testing import assert_frame_equal

import crowdcost as cc


def answer(**changes):
    return pl.DataFrame([{"task": "t0001", "source": "crowd", "worker": "ann", "label": "good", **changes}])


def test_a_job_ends_with_labels_and_a_certificate(world):
    job = world.job()
    pilot = job.ask()
    assert pilot.columns == ["task", "source"]
    assert job.quote() is None
    job.tell(world.sell(pilot))
    quote = job.quote()
    assert world.bill < quote.low <= quote.cost <= quote.high
    result = world.finish(job)
    assert result.tasks.columns == ["task", "label", "confidence", "source"]
    assert result.tasks["task"].to_list() == world.ids
    assert (result.state, result.certified, result.unlabelled) == ("done", True, 0)
    assert world.wrong(result.tasks) / 400 <= result.bounds["error"] <= 0.08
    assert world.wrong(result.tasks.filter(source="experts")) == 0
    assert result.spent == job.quote().cost == pytest.approx(world.bill)
    assert result.spent < result.experts_alone == 400
    assert json.loads(json.dumps(pickle.loads(pickle.dumps(result)).to_dict()))["certified"]


def test_parts_repeats_and_reopening_change_nothing(tmp_path):
    steady, world = World(), World()
    expected = steady.finish(steady.job(rounds=4))
    world.job(folder=tmp_path, rounds=4)
    while (order := cc.Job.open(tmp_path).ask()) is not None:
        answers = world.sell(order).sample(fraction=1, shuffle=True, seed=0)
        cc.Job.open(tmp_path).tell(answers[1:])
        job = world.job(folder=tmp_path, rounds=4)
        assert_frame_equal(job.ask(), answers.head(1)["task", "source"])
        job.tell(pl.concat([answers, answers]))
    assert_frame_equal(job.result().tasks, expected.tasks)
    assert job.result().spent == expected.spent


def test_ids_and_classes_keep_their_types():
    pandas = pytest.importorskip("pandas")
    job = cc.Job(pandas.DataFrame({"task": [10, 2, 7], "text": "hi"}), classes=[0, 1], sources=SOURCES, target_error=0)
    while (order := job.ask()) is not None:
        job.tell(
            pandas.DataFrame({**order.to_dict(as_series=False), "worker": "ann", "label": order["task"].to_numpy() % 2})
        )
    assert job.result().tasks["task", "label"].rows() == [(10, 0), (2, 0), (7, 1)]


def test_no_answer_is_free_and_closes_the_order(world):
    job = world.job()
    task = job.ask().filter(source="experts")["task"][0]
    job.tell(answer(task=task, worker=None, label=None))
    assert job.ask().filter(task=task)["source"].to_list() == ["experts"]
    assert job.status().spent == 0
    job.tell(answer(task=task, source="experts", label=None, cost=0.25))
    job.tell(answer(cost=0.5, confidence=-3.0))
    assert job.status().spent == 0.75


def test_labels_at_hand_count_as_paid_and_are_not_bought_again(world):
    first = world.sell(world.job().ask())
    job = world.job()
    job.tell(first)
    assert job.status().spent == pytest.approx(world.bill)
    assert job.quote() is not None
    assert job.ask().filter(source="experts").join(first, on=["task", "source"]).is_empty()


def test_without_an_expert_nothing_is_proven(world):
    result = world.finish(world.job(sources=SOURCES[:1]))
    assert (result.state, result.certified, result.bounds, result.unlabelled) == ("done", False, {}, 0)
    assert "nothing is proven" in repr(result)


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        (answer(task="t9999"), "tasks are not in the job: 't9999'"),
        (answer(source="mob"), "sources are not in the job: 'mob'"),
        (answer(label="fine"), "not among the job's classes: 'fine'"),
        (answer(worker=None), "need a worker"),
        (answer(cost=-1), "cost must be 0 or more"),
        (answer(confidence="high"), "confidence must be a number"),
        (answer().drop("label"), "no column 'label'"),
    ],
)
def test_bad_answers_change_nothing(world, tmp_path, answers, message):
    job = world.job(folder=tmp_path)
    before, good = entries(tmp_path), answer(task="t0002").select(set(answers.columns) & set(answer().columns))
    with pytest.raises(cc.InputError, match=message):
        job.tell(pl.concat([good, answers], how="diagonal_relaxed"))
    assert entries(tmp_path) == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"classes": ["good"]}, "from 2 to 1,000 classes"),
        ({"classes": range(1_001)}, "from 2 to 1,000 classes, not 1,001"),
        ({"classes": ["good", "Good"]}, "cannot be told apart"),
        ({"classes": "good,bad"}, "must be a list"),
        ({"target_error": None}, "needs a target_error"),
        ({"target_error": 5}, "rate from 0 to 1"),
        ({"risk": 0.95}, "chance that the certificate is wrong"),
        ({"budget": -1}, "budget must be a number above 0"),
        ({"sources": []}, "at least one"),
        ({"sources": SOURCES * 2}, "a name of its own"),
        ({"sources": [*SOURCES, cc.Source("boss", price=2, expert=True)]}, "Only one source"),
    ],
)
def test_bad_settings_leave_no_folder(world, tmp_path, settings, message):
    with pytest.raises(cc.InputError, match=message):
        world.job(folder=tmp_path / "job", **settings)
    assert not (tmp_path / "job").exists()


def test_numbers_may_come_from_numpy(world):
    settings = world.job(rounds=np.int64(5), seed=3.0, budget=np.float32(40)).status().to_dict()["settings"]
    assert json.dumps([settings["rounds"], settings["seed"], settings["budget"]]) == "[5, 3, 40.0]"


def test_a_job_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("crowdcost.jobs.settings.MOST_JOB_TASKS", 10)
    with pytest.raises(cc.InputError, match="can have 10 tasks, not 11"):
        cc.Job(range(11), classes=CLASSES, sources=SOURCES, target_error=0.1)


def test_run_needs_connectors(world):
    with pytest.raises(cc.InputError, match="Use ask and tell"):
        world.job().run()
