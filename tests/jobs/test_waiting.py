"""`run --wait`. The world acts in the place of each sleep, so no test takes any time."""

import pytest
from jobs.provider import error, is_whole
from jobs.world import edit, run
from loopback import CUT

import crowdcost as cc


@pytest.fixture
def between(monkeypatch):
    """Sets what happens between polls, given their number so far. Returns the list of delays."""

    def set_up(act):
        delays = []

        def sleep(seconds):
            delays.append(seconds)
            assert len(delays) < 40
            act(len(delays))

        monkeypatch.setattr("crowdcost.jobs.running.waiting.sleep", sleep)
        return delays

    return set_up


def interrupt(polls, after=3):
    if polls == after:
        raise KeyboardInterrupt


def test_it_waits_for_files_and_says_each_thing_once(world, tmp_path, between, command):
    folder = world.folder(tmp_path / "job")
    delays = between(lambda polls: polls % 3 or world.answer_sheets(folder))
    done = command("run", folder, "--yes", "--wait", "--poll", 5)
    status = cc.Job.open(folder).status()
    assert done.status == 0 and status.certified and status.spent == pytest.approx(world.bill)
    assert delays == [5] * 3 * status.rounds and done.err.count("a look every 5 s") == status.rounds
    assert done.err.count("in orders/01-experts.csv") == 1 and (folder / "labels.csv").exists()


def test_ctrl_c_ends_it_cleanly_and_the_next_run_goes_on(world, waiting, between, command):
    between(interrupt)
    done = command("run", waiting, "--yes", "--wait")
    assert done.status == 130 and "Traceback" not in done.err
    world.answer_sheets(waiting)
    assert run(waiting)[0].rounds == 2


def test_a_refusal_ends_it(world, waiting, between):
    delays = between(lambda _: world.answer_sheets(waiting))
    status, _ = run(waiting, wait=True, confirm=lambda _: False)
    assert (status.state, status.rounds, len(delays)) == ("ready", 1, 1)


def test_a_faulty_file_holds_it_up_until_it_is_mended(world, waiting, between):
    faulty = waiting / "inbox/experts/copying.csv"
    steps = {1: faulty.touch, 2: lambda: world.answer_sheets(waiting), 4: faulty.unlink}
    rounds = []
    between(
        lambda polls: (
            rounds.append(cc.Job.open(waiting).status().rounds),
            steps.get(polls, int)(),
            interrupt(polls, 5),
        )
    )
    said = []
    with pytest.raises(KeyboardInterrupt):
        cc.Job.open(waiting).run(wait=True, notify=said.append)
    assert rounds == [1, 1, 1, 1, 2] and "".join(said).count("copying.csv is empty") == 1


def test_other_runs_and_new_settings_get_in_between_polls(world, waiting, between):
    other = cc.Job.open(waiting)._job.store.only_run()
    steps = {
        1: other.__enter__,
        2: lambda: other.__exit__(None, None, None),
        3: lambda: edit(waiting, "rounds = 5", "rounds = 5\nbudget = 0.001"),
    }
    delays = between(lambda polls: steps[polls]())
    status, said = run(waiting, wait=True)
    assert (status.state, len(delays)) == ("stopped", 3) and "Another run" in said


def test_giving_up_is_for_the_open_order_alone(world, waiting, between):
    (waiting / "orders/01-crowd.csv").unlink()
    between(lambda _: world.answer_sheets(waiting))
    status, said = run(waiting, wait=True, give_up="crowd")
    assert status.state == "done" and said.count("Gave up") == 1 and "Nothing is open" not in said


def test_a_paused_model_is_asked_again_as_late_as_it_wants(provider, alone, between):
    provider.mishap = lambda number, task, body: error(429, "Later", Retry_After=600)
    delays = between(lambda polls: polls < 3 or setattr(provider, "mishap", lambda *_: None))
    status, said = run(alone(), wait=True)
    assert is_whole(status, provider) and delays == [600] * 3
    assert (said.count("Paused small"), said.count("ordered 40")) == (1, 1) and "Run again" not in said


def test_calls_that_may_be_billed_for_nothing_get_rarer(provider, alone, between):
    provider.mishap = lambda number, task, body: CUT
    delays = between(lambda polls: polls < 3 or setattr(provider, "mishap", lambda *_: None))
    assert run(alone(), wait=True, poll=10)[0].state == "done" and delays == [20, 40, 80]


def test_it_waits_for_a_batch(provider, alone, between):
    delays = between(lambda polls: polls == 3 and provider.finish())
    status, said = run(alone(batch=True), wait=True)
    assert is_whole(status, provider) and len(delays) == 3 and said.count("has done 0 of") == 1


def test_a_fault_that_waiting_cannot_mend_ends_it(provider, alone, between):
    provider.mishap = lambda number, task, body: error(503, "Down")
    between(lambda _: setattr(provider, "key", "another"))
    with pytest.raises(cc.InputError, match="another key"):
        run(alone(retries=0), wait=True)


@pytest.mark.parametrize("poll", [0, -1, "soon"])
def test_the_time_between_polls_is_checked(waiting, poll):
    with pytest.raises(cc.InputError, match="poll must be"):
        run(waiting, wait=True, poll=poll)
