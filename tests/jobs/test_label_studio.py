"""The `label-studio` connector as people meet it. With LABEL_STUDIO set, most of these also run on a real server."""

import base64
from datetime import timedelta

import polars as pl
import pytest
from jobs.studio import folder_with, project_of, table, tasks_of
from jobs.world import edit, entries, run
from servers import result

import crowdcost as cc

CONFIG = """<View><Text name="text" value="$text"/>
<Choices name="label" toName="text">
<Choice value="Bad"/><Choice value="Good"/><Choice value="Unsure"/></Choices></View>"""
EXPERTS = '[sources.experts]\nkind = "files"\nprice = 50\nexpert = true\n'


def good(_):
    return "good"


def own_project(studio, **settings):
    return studio.owner.call("projects/", {"title": "Our own", "label_config": CONFIG, **settings})["id"]


def ids(tasks):
    return [task["data"]["crowdcost_task"] for task in tasks]


def counts(status, name="team"):
    return status.sources.filter(source=name).select("labels", "open").row(0)


@pytest.fixture
def experts(studio, tmp_path):
    """Makes a job whose only source is the experts, and orders its one round."""

    def make(size=10, columns=None, top="", **keys):
        folder = folder_with(tmp_path / "job", table(studio, expert=True, **keys), size, columns, top)
        run(folder)
        return folder, project_of(folder)

    return make


@pytest.fixture
def pool(studio, tmp_path):
    """A pilot that wants three labels from the team for each of four tasks."""
    folder = folder_with(tmp_path / "job", table(studio, max_overlap=3) + EXPERTS, 4)
    assert counts(run(folder)[0]) == (0, 12)
    return folder, project_of(folder)


def test_a_crowd_and_experts_go_to_a_certificate(simulated, world, tmp_path, command, monkeypatch):
    monkeypatch.setattr("crowdcost.connectors.label_studio.queue.PAGE", 150)
    tasks, folder = world.folder(tmp_path / "files") / "tasks.csv", tmp_path / "job"
    flags = ["--classes", "bad,good", "--target-error", "8%", "--price", 0.02, "--expert-price", 1]
    assert command("init", folder, "--tasks-file", tasks, *flags, "--label-studio", simulated.url).status == 0
    *crowd, expert = simulated.people

    def work(_):
        simulated.now += timedelta(hours=1)
        for number, person in enumerate(crowd):
            person.work(project_of(folder, "crowd"), lambda data, n=number: world.stock[data["crowdcost_task"]][n][1])
        expert.work(project_of(folder, "experts"), lambda data: world.truth[data["crowdcost_task"]])

    monkeypatch.setattr("crowdcost.jobs.running.waiting.sleep", work)
    done = command("run", folder, "--yes", "--wait")
    final = cc.Job.open(folder).result()
    assert done.status == 0 and final.certified and final.certificate.spot_checks and (folder / "labels.csv").exists()
    assert world.wrong(final.tasks.filter(source="experts")) == 0
    ordered = pl.concat(pl.read_csv(rows) for *_, rows in entries(folder, "order"))
    for name, labels in final.sources["source", "labels"].rows():
        there = tasks_of(simulated, project_of(folder, name))
        people = [[one["completed_by"] for one in task["annotations"]] for task in there]
        assert (
            sum(map(len, people)) == sum(len(set(own)) for own in people) == labels == len(ordered.filter(source=name))
        )
        assert len(set(ids(there))) == len(there) and all(task["is_labeled"] for task in there)
        assert {(*task["data"], *task["meta"]) for task in there} == {
            ("text", "crowdcost_task", "crowdcost_task", "crowdcost_source", "crowdcost_mark")
        }
    crowds = [set(pl.read_csv(rows).filter(source="crowd")["task"]) for *_, rows in entries(folder, "order")]
    assert sum(map(len, crowds)) > len(set.union(*crowds))  # Some tasks were reopened.
    assert len(simulated.passes) > 2
    written = done.out + done.err + "".join(path.read_text("latin-1") for path in folder.rglob("*.*"))
    assert not [key for key in (simulated.token, *simulated.passes) if key in written]


def test_each_label_is_from_a_new_person_and_no_more_are_asked_for(studio, pool):
    folder, project = pool
    assert [len(person.work(project, good)) for person in studio.people[:2]] == [4, 4]
    status, said = run(folder)
    assert counts(status) == (8, 4) and "Took 8 new answers from team. 4 to go." in said
    assert f"last 4 of the 12 labels ordered from team, at {studio.url}/projects/{project}/data" in str(status.steps)
    assert [len(person.work(project, good)) for person in studio.people] == [0, 0, 4, 0]
    assert counts(run(folder)[0]) == (12, 0)


def test_a_lower_budget_withdraws_tasks_and_a_higher_one_reopens_them(studio, experts):
    folder, project = experts(top="budget = 100")
    edit(folder, "budget = 100", "budget = 4")
    run(folder)
    assert len(studio.people[0].work(project, good)) == 4
    status, _ = run(folder)
    assert (status.state, status.spent) == ("stopped", 4)
    edit(folder, "budget = 4", "budget = 10")
    run(folder)
    assert len(studio.people[0].work(project, good)) == 6
    assert run(folder)[0].state == "done" and len(tasks_of(studio, project)) == 10


def test_two_annotations_by_one_person_are_one_label_and_leave_room_for_others(studio, pool):
    folder, project = pool
    ann, *others = studio.people
    (task,) = ann.work(project, good, most=1)
    ann.answer(task["id"], "bad")
    assert counts(run(folder)[0]) == (1, 11)
    assert sum(task["id"] in [one["id"] for one in person.work(project, good)] for person in others) == 2
    assert cc.Job.open(folder).answers()["worker", "label"].rows() == [(str(ann.id), "bad")]


def test_a_skip_is_free_and_uses_up_one_of_a_pools_turns(studio, pool):
    folder, project = pool
    ann, bob, eve, dan = studio.people
    ann.work(project, lambda _: None)
    bob.work(project, good)
    assert counts(run(folder)[0]) == (4, 8)
    eve.work(project, good)
    status, _ = run(folder)
    assert counts(status) == (8, 0) and status.spent == 8 and not dan.work(project, good)


def test_an_experts_skip_declines_the_task_until_someone_labels_it(studio, experts):
    folder, project = experts(4)
    ann, bob, *_ = studio.people
    skipped = ann.work(project, lambda _: None, most=3)
    ann.work(project, good)
    status, _ = run(folder)
    assert (status.certified, status.certificate.declined, status.spent) == (True, 3, 1)
    assert not bob.work(project, good)
    bob.answer(skipped[0]["id"], "bad")
    status, _ = run(folder)
    assert (status.certificate.declined, status.spent) == (2, 2)
    assert status.tasks.filter(label="bad")["task"].to_list() == ids(skipped[:1])


def test_an_edit_is_a_correction_and_can_be_undone(studio, experts):
    folder, project = experts(3)
    ann = studio.people[0]
    early, late, deleted = (ann.answer(task["id"], "good")["id"] for task in tasks_of(studio, project))
    first, second, _ = ids(tasks_of(studio, project))
    ann.call(f"annotations/{early}/", {"result": result("bad")}, "PATCH")
    assert run(folder)[0].revisions == ()
    ann.call(f"annotations/{late}/", {"result": result("bad")}, "PATCH")
    ann.call(f"annotations/{deleted}/", method="DELETE")
    final, said = run(folder)
    assert set(pl.read_csv(folder / "labels.csv").filter(label="bad")["task"]) == {first, second}
    assert "and 1 correction from team" in said and final.spent == 3 and not studio.people[1].work(project, good)
    assert "correction" not in run(folder)[1]
    ann.call(f"annotations/{late}/", {"result": result("good")}, "PATCH")
    final, _ = run(folder)
    assert final.tasks.filter(label="bad")["task"].to_list() == [first] and len(final.revisions) == 2


def test_a_correction_by_hand_is_not_undone_by_the_annotation_that_it_corrects(studio, experts):
    folder, project = experts(2)
    first, _ = ids(studio.people[0].work(project, good))
    run(folder)
    cc.Job.open(folder).revise(correct=pl.DataFrame({"task": [first], "label": ["bad"]}))
    assert run(folder)[0].tasks.filter(label="bad")["task"].to_list() == [first]


def test_a_second_expert_who_differs_is_shown_and_not_paid_unasked(studio, experts):
    folder, project = experts(2)
    ann, bob, *_ = studio.people
    task, _ = ann.work(project, good)
    bob.answer(task["id"], "bad")
    status, _ = run(folder)
    assert (status.disputed, status.spent, set(status.tasks["label"])) == (1, 2, {"good"})
    cc.Job.open(folder).revise(book="team")
    assert run(folder)[0].spent == 3


def test_the_same_person_is_asked_again_about_a_text_that_has_changed(studio, experts):
    folder, project = experts(3)
    ann = studio.people[0]
    ann.work(project, good)
    run(folder)
    (folder / "tasks.csv").write_text((folder / "tasks.csv").read_text().replace("Review t0001", "Awful"))
    cc.Job.open(folder, as_last_run=True).revise(changed_tasks=True)
    assert counts(run(folder)[0]) == (3, 1)
    assert [task["data"]["text"] for task in ann.work(project, lambda _: "bad")] == ["Awful"]
    final, _ = run(folder)
    assert (final.tasks["label"].to_list(), final.spent, final.certified) == (["good", "bad", "good"], 4, True)


def test_people_see_no_answers_and_no_order(studio, experts):
    columns = {"label": ["bad"] * 30, "guess": ["Good", "bad"] * 15, "confidence": [0.5] * 30, "by": ["x"] * 30}
    folder, project = experts(30, columns)
    there = tasks_of(studio, project)
    assert {key for task in there for key in task["data"]} == {"text", "by", "crowdcost_task"}
    assert ids(there) != sorted(ids(there)) and not any(task.get("predictions") for task in there)
    assert "Nobody is shown 'label', 'guess', 'confidence'" in cc.Job.open(folder).status().steps[0]


def test_a_column_that_few_tasks_have_is_shown(simulated, tmp_path):
    run(folder_with(tmp_path / "job", table(simulated, expert=True), 3, {"note": [None, "Rare", None]}))
    assert sorted(task["data"]["note"] for task in simulated.tasks.values()) == ["", "", "Rare"]


def test_text_stays_text(studio, tmp_path):
    texts, classes = ['<b onclick="x">$text</b> &amp;', None, "nul\0 \u65e5"], ["<$5 & up>", 'say "no"']
    keys = table(studio, expert=True, question="Over $text? </View>", show=["a b.c", "task"])
    folder = folder_with(tmp_path / "job", keys, 3, classes=classes)
    pl.DataFrame({"task": ["007", "7", "<i>"], "a b.c": texts}).write_ndjson(folder / "tasks.jsonl")
    edit(folder, "tasks.csv", "tasks.jsonl")
    run(folder)
    project = project_of(folder)
    config = studio.owner.call(f"projects/{project}/")["label_config"]
    assert "$text" not in config and config.count("</View>") == 1 and 'alias="&lt;$5 &amp; up&gt;"' in config
    seen = studio.people[0].work(project, lambda _: classes[0])
    shown = {
        task["data"]["task"]: task["data"][min(task["data"], key=lambda key: key[:6] != "field_")] for task in seen
    }
    assert shown == {"007": texts[0], "7": "", "<i>": "nul\ufffd \u65e5"}
    assert run(folder)[0].tasks["label"].to_list() == [classes[0]] * 3


def test_pictures_are_sent_and_other_files_are_not(studio, tmp_path):
    picture, address = b"\x89PNG\r\n\x1a\nsimulated", f"{studio.url}/cat.png"
    keys = table(studio, expert=True, image="photo")
    folder = folder_with(tmp_path / "job", keys, 3, {"photo": ["a.png", address, "job.toml"]})
    (folder / "a.png").write_bytes(picture)
    with pytest.raises(cc.InputError, match=r"1 task. For 't0002'.*not a PNG"):
        run(folder)
    sent = {task["data"]["photo"] for task in studio.people[0].work(project_of(folder), good)}
    assert sent == {address, f"data:image/png;base64,{base64.b64encode(picture).decode()}"}
    assert counts(run(folder, give_up="team")[0]) == (2, 0)


def test_a_project_of_ones_own_is_used_as_it_is(studio, experts):
    number = own_project(studio, maximum_annotations=3)
    studio.owner.call(f"projects/{number}/import", [{"data": {"text": "Not ours", "crowdcost_task": "t0000"}}])
    folder, project = experts(3, {"other": ["x"] * 3}, project=number)
    ann, bob, *_ = studio.people
    seen = ann.work(project, lambda data: {"Not ours": "Bad", "Review t0001": "Unsure"}.get(data["text"], "Good"))
    status, said = run(folder)
    assert project == number and len(seen) == 4 and all("other" not in task["data"] for task in seen)
    assert counts(status) == (2, 0) and "1 open task besides the job's" in said
    assert [task["data"]["text"] for task in bob.work(project, lambda _: "Good")] == ["Not ours"]
    assert status.tasks["label"].to_list() == ["good", None, "good"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"label_config": CONFIG.replace("Bad", "Poor")}, "no Choices with all of the classes"),
        ({"label_config": CONFIG.replace("$text", "$body")}, "shows 'body', but the tasks' columns are"),
        ({"label_config": CONFIG.replace("$text", "$guess")}, "which nobody is to see"),
        ({"evaluate_predictions_automatically": True}, "would see a model's label"),
        ({"skip_queue": "IGNORE_SKIPPED"}, "REQUEUE_FOR_OTHERS"),
        ({"maximum_annotations": 2, "overlap_cohort_percentage": 50}, "overlap_cohort_percentage"),
    ],
)
def test_an_unfit_project_gets_no_task_and_can_be_replaced(studio, tmp_path, settings, message):
    number = own_project(studio, **settings)
    folder = folder_with(tmp_path / "job", table(studio, expert=True, project=number), 2, {"guess": ["bad"] * 2})
    with pytest.raises(cc.InputError, match=message):
        run(folder)
    edit(folder, f"project = {number}\n", "")
    run(folder)
    assert not tasks_of(studio, number) and len(tasks_of(studio, project_of(folder))) == 2


def test_two_sources_cannot_share_a_project(studio, tmp_path):
    number = own_project(studio)
    sources = table(studio, project=number) + table(studio, "experts", project=number, expert=True, price=50)
    with pytest.raises(cc.InputError, match=r"experts cannot work in .* that of 'team'"):
        run(folder_with(tmp_path / "job", sources, 4))


def test_two_jobs_of_one_name_keep_apart(studio, tmp_path):
    for parent in "ab":
        (tmp_path / parent).mkdir()
        run(folder_with(tmp_path / parent / "job", table(studio, expert=True), 2))
    studio.people[0].work(project_of(tmp_path / "a/job"), good)
    assert [run(tmp_path / parent / "job")[0].state for parent in "ab"] == ["done", "waiting"]


def test_changes_in_the_project_are_put_right_while_a_job_is_open(studio, experts):
    folder, project = experts(9)
    job, (ann, bob, *_) = cc.Job.open(folder), studio.people
    job.run()
    studio.owner.call(f"tasks/{tasks_of(studio, project)[0]['id']}/", method="DELETE")
    job.run()
    studio.owner.call(f"projects/{project}/", {"maximum_annotations": 3}, "PATCH")
    job.run()
    assert [len(person.work(project, good)) for person in (ann, bob)] == [9, 0]
    assert job.run().state == "done"


def test_a_job_moves_only_when_its_project_is_gone_and_it_is_told_to(studio, experts):
    folder, project = experts(5, project="Reviews")
    studio.people[0].work(project, good, most=2)
    edit(folder, '"Reviews"', str(other := own_project(studio)))
    with pytest.raises(cc.InputError, match="would be labelled twice"):
        run(folder)
    edit(folder, f"project = {other}", 'project = "Reviews"')
    run(folder)
    studio.owner.call(f"projects/{project}/", method="DELETE")
    with pytest.raises(cc.InputError, match=f"Project {project}, where team works, is not at"):
        run(folder)
    edit(folder, '"Reviews"', '"Reviews again"')
    status, _ = run(folder)
    assert f"/projects/{project_of(folder)}/data" in status.steps[0]
    assert len(studio.people[0].work(project_of(folder), good)) == 3 and run(folder)[0].spent == 5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"base_url": ""}, "Fill in base_url"),
        ({"base_url": "localhost:8080"}, "must be an address"),
        ({"base_url": "http://127.0.0.1:1/projects/3/data?tab=1"}, "project = 7"),
        ({"api_key_env": "head.personal-0123456789.signature"}, "and not the key"),
        ({"can_block": True}, "cannot keep one person out"),
        ({"show": ["body"]}, "no column 'body'"),
        ({"show": []}, "nothing to look at"),
        ({"show": 3}, "list of columns"),
        ({"project": "x"}, "3 to 50 characters"),
        ({"project": 1.5}, "whole number"),
        ({"project": 99}, "no project 99"),
    ],
)
def test_faulty_keys_are_named(simulated, tmp_path, command, keys, message):
    done = command("run", folder_with(tmp_path / "job", table(simulated, expert=True, **keys)), "--yes")
    assert done.status == 2 and message in done.err and simulated.token not in done.err and not simulated.tasks


def test_init_writes_experts_alone_unless_the_crowd_has_a_price(simulated, world, tmp_path, command):
    flags = ["--classes", "bad,good", "--target-error", "8%", "--expert-price", 1, "--label-studio", simulated.url]
    done = command("init", tmp_path / "job", "--tasks", world.folder(tmp_path / "files") / "tasks.csv", *flags)
    assert "uncomment a crowd or a model" in done.out and "Fill in" not in done.out
    assert cc.Job.open(tmp_path / "job").status().settings["connectors"] == {"experts": "label-studio"}
    assert not simulated.requests


def delete(studio, *people):
    for person in people:
        studio.owner.call(f"users/{person.id}/", method="DELETE")


def test_answers_are_booked_once_when_their_authors_are_deleted_or_removed(studio, pool):
    folder, project = pool
    ann, bob = studio.newcomer(), studio.newcomer()
    ann.answer(ann.work(project, good)[0]["id"], "bad")  # One of hers has two annotations.
    bob.work(project, lambda _: "bad")
    assert counts(run(folder)[0]) == (8, 4)
    history = cc.Job.open(folder).answers(history=True)

    organization = studio.owner.call("current-user/whoami")["active_organization"]
    studio.owner.call(f"organizations/{organization}/memberships/{bob.id}/", method="DELETE")
    delete(studio, ann)
    authors = {one["completed_by"] for task in tasks_of(studio, project) for one in task["annotations"]}
    assert authors == {None, bob.id}
    assert counts(run(folder)[0]) == (8, 4) and cc.Job.open(folder).answers(history=True).equals(history)
    assert [len(person.work(project, good)) for person in studio.people[:2]] == [4, 0]
    assert counts(run(folder)[0]) == (12, 0)


def test_deleted_authors_keep_their_own_answers_and_edits(studio, pool):
    folder, project = pool
    ann, bob = studio.newcomer(), studio.newcomer()
    edited, *_ = (ann.answer(task["id"], "good")["id"] for task in tasks_of(studio, project))
    bob.work(project, lambda _: "bad")
    run(folder)
    ann.call(f"annotations/{edited}/", {"result": result("bad")}, "PATCH")
    delete(studio, ann, bob)
    assert counts(run(folder)[0]) == counts(run(folder)[0]) == (8, 4)
    given = cc.Job.open(folder).answers().group_by("worker", "label").len().rows()
    assert set(given) == {(str(ann.id), "good", 3), (str(ann.id), "bad", 1), (str(bob.id), "bad", 4)}


def test_answers_whose_author_was_deleted_before_any_run_are_booked_once(studio, pool):
    folder, project = pool
    (ann := studio.newcomer()).work(project, good)
    delete(studio, ann)
    assert counts(run(folder)[0]) == counts(run(folder)[0]) == (4, 8)
    assert set(cc.Job.open(folder).answers()["worker"]) == {"deleted account"}


def test_a_deleted_authors_answers_from_before_a_new_guideline_are_not_paid_again(studio, pool):
    folder, project = pool
    (ann := studio.newcomer()).work(project, good)
    spent = run(folder)[0].spent
    cc.Job.open(folder).revise(guideline="Sarcasm is bad.", ask_again=ids(tasks_of(studio, project)), source="team")
    delete(studio, ann)
    assert run(folder)[0].spent == spent == 4


@pytest.mark.parametrize("versions", [{"edition": "Enterprise"}, {"label-studio-enterprise-backend": {}}])
@pytest.mark.parametrize("has_project", [False, True])
def test_enterprise_is_refused_before_anything_is_made(simulated, tmp_path, command, versions, has_project):
    simulated.versions = versions
    source = table(simulated, expert=True, **({"project": own_project(simulated)} if has_project else {}))
    folder = folder_with(tmp_path / "job", source)
    done = command("run", folder, "--yes")
    assert done.status == 2 and "Enterprise" in done.err and 'kind = "files"' in done.err
    assert len(simulated.projects) == has_project and not simulated.tasks
    edit(folder, source, EXPERTS.replace("experts", "team"))
    assert command("run", folder, "--yes").status == 0 and len(pl.read_csv(folder / "orders/01-team.csv")) == 10


def test_a_server_that_becomes_enterprise_gives_its_answers_and_gets_no_tasks(simulated, tmp_path, command):
    folder = folder_with(tmp_path / "job", table(simulated, expert=True), top="budget = 4")
    run(folder)
    simulated.people[0].work(project_of(folder), good)
    simulated.versions = {"edition": "Enterprise"}
    edit(folder, "budget = 4", "budget = 10")
    assert "Enterprise" in command("run", folder, "--yes").err
    assert len(cc.Job.open(folder).answers()) == len(simulated.tasks) == 1


def test_the_community_edition_says_so(studio):
    assert studio.owner.call("version/")["edition"] == "Community"


def test_a_server_that_hides_its_version_is_used(simulated, tmp_path):
    simulated.mishap = lambda method, path, act: (403, b"Forbidden", {}) if path == "version" else act()
    run(folder_with(tmp_path / "job", table(simulated, expert=True)))
    assert len(simulated.tasks) == 10


def test_people_are_shown_a_chat_as_a_transcript(studio, experts):
    folder, project = experts(
        1, {"text": ['[{"role": "user", "content": "\\u042f"}, {"role": "bot", "content": "Hi"}]']}
    )
    assert studio.people[0].work(project, good)[0]["data"]["text"] == "user: Я\n\nbot: Hi"
    assert run(folder)[0].state == "done"
