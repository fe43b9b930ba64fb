"""What the `label-studio` connector survives: no answer is lost, and no task or project is made twice."""

import subprocess
import sys
import threading
from datetime import timedelta

import pytest
from jobs.studio import Studio, folder_with, project_of, refusal, table, tasks_of
from jobs.world import edit, run
from loopback import CUT

import crowdcost as cc
from crowdcost.connectors.label_studio import queue
from crowdcost.connectors.label_studio.form import new_config
from crowdcost.specification.questionnaire import Questionnaire

SIZE = 10
FAULTS = {
    "429": lambda act: refusal(429, Retry_After=0),
    "503": lambda act: (503, b"<html>Down</html>", {}),
    "500 after acting": lambda act: act() and refusal(500),
    "cut": lambda act: CUT,
    "cut after acting": lambda act: act() and CUT,
}


@pytest.fixture
def folder(simulated, tmp_path, monkeypatch):
    monkeypatch.setattr(queue, "_MOST_TASKS", 4)
    return folder_with(tmp_path / "job", table(simulated, expert=True, retries=2), SIZE)


def finish(studio, folder):
    studio.mishap = lambda method, path, act: act()
    run(folder)
    answered = [len(person.work(project_of(folder), lambda _: "good")) for person in studio.people[:2]]
    status, _ = run(folder)
    assert (answered, status.state, status.spent, len(studio.projects)) == ([SIZE, 0], "done", SIZE, 1)


def failing(studio, fault, when):
    studio.mishap = lambda method, path, act: fault(act) if when(method, path) else act()


@pytest.mark.parametrize("fault", ["429", "503", "500 after acting", "cut after acting"])
@pytest.mark.parametrize(
    ("request_", "number"),
    [("POST refresh", 1), ("POST projects", 1), ("POST import", 2), ("GET tasks", 4)],
)
def test_one_failed_request_changes_nothing(simulated, folder, fault, request_, number):
    seen = []

    def is_due(method, path):
        seen.append(name := f"{method} {path.rpartition('/')[2]}")
        return name == request_ and seen.count(name) == number

    failing(simulated, FAULTS[fault], is_due)
    status, said = run(folder)
    is_in_doubt = fault != "429" and request_ in ("POST projects", "POST import")
    assert seen.count(request_) >= number and status.state == "waiting" and ("Paused team" in said) == is_in_doubt
    finish(simulated, folder)
    assert len(simulated.tasks) == SIZE


@pytest.mark.parametrize("fault", ["429", "503", "cut"])
def test_an_outage_pauses_the_job_with_its_answers_safe(simulated, folder, command, fault):
    run(folder)
    simulated.people[0].work(project_of(folder), lambda _: "good")
    failing(simulated, FAULTS[fault], lambda method, path: path == "tasks")
    simulated.requests.clear()
    done = command("run", folder, "--yes")
    assert done.status == 0 and "Paused team" in done.err and "Nothing is lost" in done.err
    assert simulated.requests.count(("GET", "tasks")) == 3
    simulated.mishap = lambda method, path, act: act()
    assert run(folder)[0].spent == SIZE


def test_an_import_that_ends_after_its_timeout_is_labelled_once(simulated, folder):
    late, arrived, release = [], threading.Event(), threading.Event()

    def hang(act):
        late.append(act)
        arrived.set()
        release.wait()
        return CUT

    # Only the import gets a short timeout, so that a slow machine fails no other request.
    job = cc.Job.open(folder)
    http = job._job.file.connectors["team"]._config.client._http
    short = dict.fromkeys(["connect", "write", "pool"], 60) | {"read": 0.05}
    http.event_hooks["request"] = [lambda sent: "import" in sent.url.path and sent.extensions.update(timeout=short)]
    failing(simulated, hang, lambda method, path: path.endswith("import"))
    said = []
    job.run(notify=said.append)
    assert arrived.wait(60) and "no reply came within the timeout" in "".join(said)
    simulated.mishap = lambda method, path, act: act()
    run(folder)
    late[0]()
    release.set()
    finish(simulated, folder)
    assert len(simulated.tasks) == SIZE + 4


def test_a_run_killed_between_an_import_and_its_reply_imports_nothing_twice(simulated, folder):
    started = threading.Event()

    def kill(act):
        act()
        started.wait()
        child.kill()
        child.wait()
        return CUT

    failing(simulated, kill, lambda method, path: path.endswith("import"))
    with subprocess.Popen([sys.executable, "-m", "crowdcost", "run", folder, "--yes"]) as child:
        started.set()
    assert child.returncode and len(simulated.tasks) == SIZE
    finish(simulated, folder)
    assert len(simulated.tasks) == SIZE


def test_a_pool_whose_overlaps_were_half_set_gets_the_rest(simulated, tmp_path):
    sources = table(simulated, max_overlap=3) + '[sources.experts]\nkind = "files"\nprice = 50\nexpert = true\n'
    folder = folder_with(tmp_path / "job", sources, 4)
    patches = lambda: sum(method == "PATCH" for method, _ in simulated.requests)  # noqa: E731
    failing(simulated, FAULTS["503"], lambda method, path: patches() > 2)
    assert "Paused team" in run(folder)[1]
    assert [task["overlap"] for task in simulated.tasks.values()] == [3, 3, 1, 1]
    simulated.mishap = lambda method, path, act: act()
    simulated.people[0].work(project_of(folder), lambda _: "good")
    run(folder)
    assert [len(person.work(project_of(folder), lambda _: "bad")) for person in simulated.people] == [0, 4, 4, 0]


def test_a_pass_is_renewed_when_it_has_run_out(simulated, folder):
    def slowly(method, path, act):
        simulated.now += timedelta(seconds=100)
        return act()

    simulated.mishap = slowly
    assert "Paused" not in run(folder)[1]
    assert len(simulated.tasks) == SIZE and 2 < len(simulated.passes) < len(simulated.requests) / 2


def test_a_legacy_token_is_used_as_it_is(simulated, folder, monkeypatch):
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "0123abcd")
    with pytest.raises(cc.InputError, match="personal access token"):
        run(folder)
    simulated.legacy = "0123abcd"
    finish(simulated, folder)
    assert not simulated.passes


def test_the_price_needs_no_key_and_a_wrong_one_is_never_shown(simulated, folder, monkeypatch, command):
    monkeypatch.delenv("LABEL_STUDIO_API_KEY")
    assert run(folder, confirm=lambda _: False)[0].quote.cost == SIZE and not simulated.requests
    assert "LABEL_STUDIO_API_KEY, for the key of team, is not set" in command("run", folder, "--yes").err
    monkeypatch.setenv("LABEL_STUDIO_API_KEY", "an.old-secret.token")
    done = command("run", folder, "--yes")
    assert done.status == 2 and "Token is invalid: [key]" in done.err and len(simulated.requests) == 1


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((200, b"<html>Welcome</html>", {}), "as Label Studio would"),
        ((404, b"Not here", {}), "as Label Studio would"),
        ((302, b"", {"Location": "/login?next=1"}), "leads on to '/login'"),
        ((200, {}, {}), "as Label Studio would"),
    ],
)
def test_another_kind_of_server_is_named(simulated, folder, reply, message):
    simulated.mishap = lambda method, path, act: reply
    with pytest.raises(cc.InputError, match=message):
        run(folder)


def test_another_servers_project_of_the_same_number_is_left_alone(simulated, folder):
    run(folder)
    with Studio() as other:
        other.projects = {number: {**one, "created_at": "then"} for number, one in simulated.projects.items()}
        edit(folder, simulated.url, other.url)
        with pytest.raises(cc.InputError, match="Check base_url"):
            run(folder)
        assert not other.tasks


def test_a_task_deleted_between_two_pages_hides_no_other(simulated, folder):
    run(folder)
    first = min(simulated.tasks)

    def delete(act):
        reply = act()
        simulated.tasks.pop(first, None)
        return reply

    failing(simulated, delete, lambda method, path: path == "tasks")
    run(folder)
    finish(simulated, folder)
    assert len(simulated.tasks) == SIZE


@pytest.mark.parametrize("retires", [False, True])
@pytest.mark.parametrize("fault", ["is not set", "refuses the key", "GET", "PATCH"])
def test_giving_up_needs_a_last_look_and_closed_tasks(simulated, tmp_path, monkeypatch, fault, retires):
    sources = table(simulated, retries=0) + '[sources.experts]\nkind = "files"\nprice = 50\nexpert = true\n'
    run(folder := folder_with(tmp_path / "job", sources, 4))
    simulated.people[0].work(project_of(folder), lambda _: "good", most=2)
    edit(folder, "price = 1.0", "price = 1.0" + "\nretired = true" * retires)
    give_up, keys = ["team"] * (not retires), {"is not set": "", "refuses the key": "a.b.c"}
    failing(simulated, FAULTS["503"], lambda method, path: method == fault)
    with monkeypatch.context() as shell, pytest.raises(cc.InputError, match=fault if fault in keys else "not given up"):
        shell.setenv("LABEL_STUDIO_API_KEY", keys.get(fault, simulated.token))
        run(folder, give_up=give_up)
    simulated.mishap = lambda method, path, act: act()
    assert run(folder, give_up=give_up)[0].sources["labels", "open"].row(0) == (2, 0)
    assert not simulated.people[1].work(project_of(folder), lambda _: "good")


def test_an_answer_given_while_tasks_are_being_closed_is_taken(simulated, folder):
    run(folder)
    late = [max(simulated.tasks)]

    def answer_first(act):
        while late:
            simulated.people[0].answer(late.pop(), "good")
        return act()

    failing(simulated, answer_first, lambda method, path: method == "PATCH")
    assert run(folder, give_up="team")[0].sources["labels", "open"].row(0) == (1, 0)


@pytest.mark.parametrize("gone", ["project", "server"])
def test_what_is_gone_can_be_given_up(simulated, folder, gone):
    run(folder)
    if gone == "project":
        simulated.projects.clear()
    else:
        edit(folder, table(simulated, expert=True, retries=2), '[sources.team]\nkind="files"\nprice=1\nexpert=true\n')
    assert run(folder, give_up="team")[0].state == "stopped"


def test_a_crash_leaves_few_tasks_with_a_projects_own_overlap(simulated, tmp_path):
    settings = {
        "title": "Ours",
        "label_config": new_config("", ["text"], "", Questionnaire.checked(["bad", "good"])),
        "maximum_annotations": 3,
    }
    project = simulated.owner.call("projects/", settings)["id"]
    failing(simulated, FAULTS["503"], lambda method, path: method == "PATCH")
    run(folder_with(tmp_path / "job", table(simulated, expert=True, project=project, retries=0), 25))
    assert len(simulated.tasks) == 10


def test_a_poll_reads_only_what_has_changed(simulated, folder):
    job = cc.Job.open(folder)
    job.run()
    simulated.now += timedelta(minutes=10)
    job.run()
    simulated.people[0].work(project_of(folder), lambda _: "good", most=2)
    simulated.listed = 0
    assert job.run().spent == simulated.listed == 2
    assert len(tasks_of(simulated, project_of(folder))) == SIZE


def test_a_retired_team_is_paid_for_its_work_and_offered_no_more(simulated, tmp_path):
    sources = table(simulated) + '[sources.experts]\nkind = "files"\nprice = 50\nexpert = true\n'
    folder = folder_with(tmp_path / "job", sources, 4)
    run(folder)
    simulated.people[0].work(project_of(folder), lambda _: "good", most=1)
    edit(folder, "price = 1.0", "price = 1.0\nretired = true")
    assert run(folder)[0].sources["labels", "open"].row(0) == (1, 0)
    simulated.requests.clear()
    run(folder)
    assert not simulated.requests and not simulated.people[1].work(project_of(folder), lambda _: "good")
