"""Python functions as sources."""

import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from jobs.world import CLASSES, edit

import crowdcost as cc


def functions_of(world):
    def crowd(task):
        worker, label = next(pair for pair in world.stock[task["task"]] if pair[0] not in task["not_by"])
        world.sold["crowd"] += 1
        return {"worker": worker, "label": label}

    def experts(task):
        world.sold["experts"] += 1
        return world.truth[task["task"]].upper()

    return {"crowd": crowd, "experts": experts}


def alone(tasks=range(20), classes=CLASSES, **settings):
    sources = [cc.Source("judge", price=0.1, expert=True)]
    return cc.Job(tasks, classes=classes, sources=sources, target_error=0.05, **settings)


@pytest.mark.parametrize("budget", [None, 30])
def test_functions_buy_what_ask_and_tell_would(world, budget):
    result = world.job(budget=budget).run(functions=functions_of(world))
    assert result.spent == pytest.approx(world.bill) and result.certified == (budget is None)
    by_hand = world.finish(world.job(budget=budget))
    assert (result.spent, replace(result.certificate, job=by_hand.job)) == (by_hand.spent, by_hand.certificate)
    assert result.tasks["label"].equals(by_hand.tasks["label"])


def test_a_function_sees_the_tasks_columns_and_labels_keep_their_type():
    seen = []

    def judge(task):
        seen.append(task)
        return {"label": np.int64(10 if task["stars"] > 2 else 9), "confidence": np.float32(0.5), "cost": 0.05}

    job = alone(pl.DataFrame({"task": [2, 1], "text": ["b", "a"], "stars": [5, 1]}), classes=[9, 10])
    result = job.run(functions={"judge": judge})
    assert seen == [{"task": 1, "text": "a", "stars": 1}, {"task": 2, "text": "b", "stars": 5}]
    assert result.tasks["task", "label"].rows() == [(2, 10), (1, 9)] and result.spent == 0.1


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_a_function_that_raises_loses_no_answer(tmp_path, fault):
    calls = []

    def judge(task):
        calls.append(task["task"])
        if len(calls) == 8:
            raise fault
        return "good"

    with pytest.raises(fault):
        alone(folder=tmp_path).run(functions={"judge": judge})
    assert cc.Job.open(tmp_path).status().spent == 0.7
    assert cc.Job.open(tmp_path).run(functions={"judge": judge}).state == "done"
    assert (len(calls), len(set(calls))) == (21, 20) and (tmp_path / "labels.csv").exists()


def test_a_slow_functions_answer_is_in_the_ledger_before_the_next_call(tmp_path):
    spent = []

    def judge(task):
        spent.append(cc.Job.open(tmp_path).status().spent)
        time.sleep(0.06)
        return "good"

    alone(range(3), folder=tmp_path).run(functions={"judge": judge})
    assert spent == [0, 0.1, 0.2]


def test_no_answer_is_free_and_is_not_asked_for_again():
    result = alone().run(functions={"judge": lambda task: "good" if task["task"] else None})
    assert (result.unlabelled, result.spent) == (1, 1.9)


def test_costs_above_the_price_stop_at_the_budget():
    result = alone(budget=2.1).run(functions={"judge": lambda task: {"label": "good", "cost": 0.5}})
    assert (result.state, result.spent) == ("stopped", 2.0)


def test_nothing_is_called_before_the_user_agrees():
    status = alone().run(functions={"judge": lambda task: pytest.fail("called")}, confirm=lambda status: False)
    assert (status.spent, status.quote.cost) == (0, pytest.approx(2))


def test_a_source_with_no_function_is_left_to_ask_and_tell(world):
    job, said = world.job(), []
    status = job.run(functions={"crowd": functions_of(world)["crowd"]}, notify=said.append)
    assert status.state == "waiting" and set(job.ask()["source"]) == {"experts"}
    assert "Waiting for 'experts'" in said[-1]


def test_a_function_beside_files(world, tmp_path, command):
    folder = world.folder(tmp_path / "job")
    edit(folder, 'kind = "files"', 'kind = "function"')
    done = command("run", folder, "--yes")
    assert done.status == 0 and "pass functions={'crowd': ...}" in done.err
    with pytest.raises(cc.InputError, match="'experts' is of the kind files"):
        cc.Job.open(folder).run(functions=functions_of(world))
    status = cc.Job.open(folder).run(functions={"crowd": functions_of(world)["crowd"]})
    assert status.sources["open"].to_list() == [0, 40] and len(status.steps) == 1


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ("fine", "'fine' is not among the job's classes"),
        (("good", 0.9), "not among the job's classes"),
        ({"label": "good", "score": 1}, "not of 'label', 'score'"),
        ({"label": "good", "confidence": float("nan")}, "confidence must be a number"),
        ({"label": "good", "cost": -1}, "cost must be a number"),
    ],
)
def test_a_faulty_answer_is_named_and_the_others_are_kept(answer, message):
    job = alone()
    with pytest.raises(cc.InputError, match=f"'judge', on task '1': .*{message}"):
        job.run(functions={"judge": lambda task: answer if task["task"] else "good"})
    assert job.status().spent == 0.1


@pytest.mark.parametrize("answer", ["good", {"label": "good", "worker": "ann"}])
def test_a_pool_needs_a_new_worker_for_each_label(world, answer):
    with pytest.raises(cc.InputError, match="needs a worker"):
        world.job().run(functions={"crowd": lambda task: answer})


@pytest.mark.parametrize(
    ("functions", "message"), [({"jugde": str}, "no source 'jugde'"), ({"judge": "good"}, "a dict"), (str, "a dict")]
)
def test_faulty_functions(functions, message):
    with pytest.raises(cc.InputError, match=message):
        alone().run(functions=functions)


def test_a_function_declines_with_the_word_that_people_use():
    result = alone(range(2)).run(functions={"judge": lambda task: "Skip" if task["task"] else CLASSES[0]})
    assert result.tasks["label"].to_list() == [CLASSES[0], None] and result.spent == 0.1
    assert "There is no label for 1 task: judge declined it." in " ".join(repr(result).split())


def test_a_function_gets_the_ids_from_the_column_that_is_named():
    tasks = pl.DataFrame({"Ticket No.": ["007", "012"], "text": ["a", "b"]})
    truth = dict(zip(tasks["Ticket No."], CLASSES, strict=False))
    result = alone(tasks, task="Ticket No.").run(functions={"judge": lambda task: truth[task["task"]]})
    assert dict(result.tasks["task", "label"].rows()) == truth
