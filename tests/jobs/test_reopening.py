"""`next --label-studio`: another label for a task, from someone who is new to it."""

import json

import polars as pl
import pytest
from jobs.studio import refusal, tasks_of

CONFIG = """<View><Text name="text" value="$text"/>
<Choices name="label" toName="text"><Choice value="bad"/><Choice value="good"/></Choices></View>"""


def project_with(studio, texts):
    project = studio.owner.call("projects/", {"title": "Round one", "label_config": CONFIG})["id"]
    studio.owner.call(f"projects/{project}/import", [{"data": {"text": text}} for text in texts])
    return project, f"{studio.url}/projects/{project}/data?tab=3"


def export(studio, project, path):
    path.write_text(json.dumps(studio.owner.call(f"projects/{project}/export?exportType=JSON&download_all_tasks=true")))
    return path


@pytest.fixture
def labelled(studio, tmp_path):
    """A project of four tasks, two of them alike, that one person has labelled. Also its page and its export."""
    project, page = project_with(studio, ["same", "same", "third", "fourth"])
    studio.people[0].work(project, lambda data: "good" if data["text"] == "same" else "bad")
    return project, page, export(studio, project, tmp_path / "one.json")


def test_listed_tasks_go_to_one_new_person_however_often_it_is_run(studio, labelled, command, tmp_path):
    project, page, file = labelled
    for _ in range(2):
        done = command("next", file, "--size", 3, "--label-studio", page, "--json")
        assert done.status == 0 and "reopened 3 tasks" in done.err and "may offer" not in done.err
    seen = [[str(task["id"]) for task in person.work(project, lambda _: "good")] for person in studio.people[:3]]
    assert seen == [[], sorted((row["task"] for row in json.loads(done.out)["tasks"]), key=int), []]
    assert "Left 3 tasks" in command("next", file, "--size", 3, "--label-studio", page).err
    assert not studio.people[2].work(project, lambda _: "good")
    assert command("aggregate", export(studio, project, file), "-o", tmp_path / "final.csv").status == 0
    assert sorted(pl.read_csv(tmp_path / "final.csv")["overlap"]) == [1, 2, 2, 2]


def test_tasks_that_the_project_lacks_are_added_once(studio, labelled, command, tmp_path):
    project, page, file = labelled
    (tmp_path / "all.csv").write_text("task,text\nnew-1,fifth\n")
    for added in (1, 0):
        done = command("next", file, "--size", 1, "--tasks-file", tmp_path / "all.csv", "--label-studio", page)
        assert f"added {added}." in done.err
    (task,) = studio.people[0].work(project, lambda _: "good")
    assert task["data"] == {"text": "fifth", "crowdcost_task": "new-1"}


def test_another_project_is_refused(studio, labelled, command):
    other, page = project_with(studio, ["something else"])
    done = command("next", labelled[2], "--label-studio", page)
    assert done.status == 2 and "project that the labels came from" in done.err and len(tasks_of(studio, other)) == 1


def test_an_import_file_does_not_promise_a_new_worker(studio, labelled, command, tmp_path):
    project, _, file = labelled
    done = command("next", file, "--size", 2, "-o", tmp_path / "two.json")
    assert "concerns 2 tasks" in done.err and "--label-studio" in done.err
    studio.owner.call(f"projects/{project}/import", json.loads((tmp_path / "two.json").read_text()))
    assert len(studio.people[0].work(project, lambda _: "good")) == 2  # As the warning says.


def test_faults_are_named(simulated, command, tmp_path):
    (file := tmp_path / "labels.csv").write_text("task,worker,label\na,x,bad\nb,x,good\n")
    _, page = project_with(simulated, ["first"])
    for flags, message in [
        ([simulated.url], "address of a project"),
        ([page, "--expert-share", "50%"], "Leave out --expert-share"),
        ([page], "Add --tasks-file"),
    ]:
        done = command("next", file, "--label-studio", *flags)
        assert done.status == 2 and message in done.err
    simulated.mishap = lambda method, path, act: refusal(503)
    done = command("next", file, "--label-studio", page)
    assert done.status == 1 and "Run again" in done.err and len(simulated.tasks) == 1


def test_an_answer_by_a_deleted_account_holds_no_task_back(studio, command, tmp_path):
    project, page = project_with(studio, ["first", "second"])
    (ann := studio.newcomer()).work(project, lambda data: "good" if data["text"] == "first" else "bad")
    file = export(studio, project, tmp_path / "one.json")
    studio.owner.call(f"users/{ann.id}/", method="DELETE")
    done = command("next", file, "--size", 2, "--label-studio", page)
    assert "reopened 2 tasks" in done.err and "may offer" not in done.err
    assert len(studio.people[0].work(project, lambda _: "good")) == 2


def test_enterprise_is_refused_before_any_task_is_touched(simulated, command, tmp_path):
    project, page = project_with(simulated, ["first", "second"])
    simulated.people[0].work(project, lambda data: "good" if data["text"] == "first" else "bad")
    simulated.versions = {"edition": "Enterprise"}
    done = command("next", export(simulated, project, tmp_path / "one.json"), "--label-studio", page)
    assert done.status == 2 and "-o tasks.json" in done.err
    assert not simulated.people[1].work(project, lambda _: "good")
