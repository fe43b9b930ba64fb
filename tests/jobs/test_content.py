"""An answer is an answer to what was shown, and to nothing else."""

import json

import polars as pl
import pytest
from jobs.world import CLASSES, SOURCES, World, edit, entries, filled, finish_by_sheets, mturk, prose, run

import crowdcost as cc


def change_tasks(folder, change):
    change(pl.read_csv(folder / "tasks.csv")).write_csv(folder / "tasks.csv")


def texts(world, **more):
    return pl.DataFrame({"task": world.ids, "text": [f"Review {task}" for task in world.ids], **more})


@pytest.mark.parametrize("text", [pl.col("text").reverse(), pl.col("text") + "!"], ids=["reordered", "replaced"])
def test_other_texts_under_the_same_ids_are_refused(finished, command, text):
    before, job = entries(finished), cc.Job.open(finished)
    change_tasks(finished, lambda tasks: tasks.with_columns(text=text))
    for words in (["run"], ["status"], ["status", "--report", finished / "page.html"]):
        done = command(words[0], finished, *words[1:])
        assert done.status == 2 and "400 tasks has changed since they were ordered, in 'text': 't0000'" in done.err
        assert f"crowdcost revise {finished} --changed-tasks" in done.err
    for step in (job.run, job.ask, job.result):
        with pytest.raises(cc.InputError, match="has changed"):
            step()
    assert entries(finished) == before and not (finished / "page.html").exists()


def test_a_job_made_in_python_refuses_them_too_and_can_take_them_in(world, tmp_path):
    def job(tasks):
        return cc.Job(tasks, classes=CLASSES, sources=SOURCES, target_error=0.08, folder=tmp_path, seed=0)

    world.finish(job(texts(world)))
    assert job(world.ids).status().certified
    changed = texts(world).with_columns(text=pl.when(task="t0007").then(pl.lit("New")).otherwise("text"))
    with pytest.raises(cc.InputError, match=r"1 task has changed.*'t0007'"):
        job(changed)
    cc.Job.open(tmp_path).revise(changed_tasks=changed)
    result = world.finish(job(changed))
    assert result.certified and result.tasks.filter(task="t0007")["text"].item() == "New"


def test_what_no_answer_rests_on_may_change(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    change_tasks(folder, lambda tasks: tasks.with_columns(gold=pl.lit("good")))
    run(folder)
    ordered = pl.read_csv(folder / "orders/01-crowd.csv")["task"].implode()
    respelled = pl.when(pl.col("task").is_in(ordered)).then(" " + pl.col("text")).otherwise(pl.lit("Other"))
    change_tasks(folder, lambda tasks: tasks.reverse().with_columns(text=respelled, gold=pl.lit("bad")))
    assert finish_by_sheets(world, folder).certified
    change_tasks(folder, lambda tasks: tasks.with_columns(pl.col("text").replace("Other", "Third")))
    with pytest.raises(cc.InputError, match="360 tasks has changed"):
        run(folder)


def test_another_column_is_another_question_and_keeps_the_answers_as_evidence(finished):
    change_tasks(finished, lambda tasks: tasks.with_columns(context=pl.lit("More")))
    with pytest.raises(
        cc.InputError, match="about the columns 'text', but people would now be shown 'context', 'text'"
    ):
        run(finished)
    edit(finished, "seed", 'show = ["text"]\nseed')
    assert run(finished)[0].certified
    edit(finished, 'show = ["text"]', "")
    cc.Job.open(finished, as_last_run=True).revise(changed_tasks=True)
    status = dict(cc.Job.open(finished).answers()["source", "status"].unique().rows())
    assert status == {"crowd": "current", "experts": "superseded"}


def test_tasks_whose_texts_changed_are_asked_again_and_the_labels_follow(world, waiting, command):
    before = finish_by_sheets(world, waiting)
    touched = world.ids[:200]
    change_tasks(waiting, lambda tasks: tasks.with_columns(pl.col("text").str.replace(r"(t0[01]..)", "not $1")))
    other = World(seed=1)
    for task in touched:
        world.truth[task], world.stock[task], world.given[task] = other.truth[task], other.stock[task], 0
    assert "200 tasks has changed, so their answers are void" in prose(
        command("revise", waiting, "--changed-tasks", "-y").err
    )
    assert not (waiting / "labels.csv").exists() and not cc.Job.open(waiting).status().certified
    asked = run(waiting, confirm=lambda status: False)[0]
    assert asked.spent == before.spent and asked.pilot_price > 0
    after = finish_by_sheets(world, waiting)
    assert after.certified and after.certificate.proof == 2
    assert world.wrong(pl.read_csv(waiting / "labels.csv")) <= after.bounds["error"] * 400 + 1e-9
    answers = cc.Job.open(waiting).answers()
    assert set(answers.filter(status="outdated")["task"]) == set(touched)
    assert answers["cost"].sum() == pytest.approx(world.bill) == after.spent


def test_a_sheet_for_the_old_text_is_paid_but_answers_nothing(world, waiting):
    old = world.work(waiting / "orders/01-experts.csv")
    change_tasks(waiting, lambda tasks: tasks.with_columns(text="Not " + pl.col("text")))
    said = cc.Job.open(waiting, as_last_run=True).revise(changed_tasks=True)
    assert any(sentence.startswith("Call off what is out: 160 labels") for sentence in said)
    filled(old, waiting / "inbox/experts/old.csv")
    status, said = run(waiting)
    assert "from before their tasks were asked again" in said
    assert status.sources.filter(source="experts")["labels", "open"].row(0) == (40, 40)
    assert status.certificate.by_expert == 0
    new = world.work(waiting / "orders/01.2-experts.csv")
    mturk(pl.concat([old, new]), waiting / "inbox/experts/both.csv")  # As a platform's export grows.
    status, _ = run(waiting)
    assert (status.sources["labels"][-1], status.certificate.by_expert) == (80, 40)


def test_a_column_of_classes_is_hidden_whatever_its_name(world, tmp_path, command):
    texts(world, llm_label=["Good.", '{"label": "bad"}', "oops", "good (0.93)"] * 100).write_csv(
        path := tmp_path / "texts.csv"
    )
    terms = ["--tasks", path, "--classes", "bad,good", "--target-error", "8%", "--price", 0.02, "--expert-price", 1]
    assert "Nobody is shown 'llm_label'" in command("init", tmp_path / "job", *terms).out
    assert "Nobody is shown 'llm_label'" in prose(command("run", tmp_path / "job", "-y").out)
    assert all("llm_label" not in sheet.read_text() for sheet in tmp_path.glob("job/orders/*"))
    assert json.loads(command("status", tmp_path / "job", "--json").out)["certificate"]["shown"] == ["text"]
    command("init", tmp_path / "open", *terms, "--show", "llm_label")
    command("run", tmp_path / "open", "-y")
    assert pl.read_csv(tmp_path / "open/orders/01-experts.csv").columns[-2:] == ["crowdcost_key", "llm_label"]
    assert "no column 'body'" in command("init", tmp_path / "third", *terms, "--show", "body").err


def test_a_function_that_is_the_expert_gets_a_hidden_column_only_by_name(world):
    seen = []

    def expert(task):
        seen.append(json.dumps(task))
        return task["truth"]

    tasks = texts(world, truth=list(world.truth.values())).head(3)
    job = cc.Job(tasks, classes=CLASSES, sources=SOURCES[1:], target_error=0.08)
    assert world.wrong(job.run(functions={"experts": expert}).tasks) == 0
    assert json.loads(seen[0]) == {"task": "t0000", "text": "Review t0000"}


def test_reworded_tasks_keep_their_answers_as_evidence(finished):
    change_tasks(finished, lambda tasks: tasks.with_columns(text=pl.col("text") + "."))
    cc.Job.open(finished, as_last_run=True).revise(changed_tasks=True, reworded=True)
    job = cc.Job.open(finished)
    assert dict(job.answers()["source", "status"].unique().rows()) == {"crowd": "current", "experts": "superseded"}
    assert len(job.ask()) == 40 and job.status().revisions[0].note == "400 tasks were reworded."
