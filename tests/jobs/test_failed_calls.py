"""A call ends in a label, a decline or a failure. A failure stays open, and is tried again within bounds."""

from contextlib import suppress

import polars as pl
import pytest
from jobs.provider import CUT, MODEL, OUTPUT_PRICE, SIZE, completion, error, room_in
from jobs.world import edit, run

import crowdcost as cc

TOO_LONG = error(400, "This model's maximum context length is 8192 tokens.", "context_length_exceeded")
TOO_LARGE = error(429, "Request too large for small-1 on tokens per min (TPM): Limit 30000, Requested 30601.")
DRAFT = completion('<think>Perhaps {"label": "bad"}', reason="length")


def calls_for(provider, task):
    return [body for body in provider.requests if task in body["messages"][-1]["content"]]


@pytest.mark.parametrize(
    "reply",
    [
        DRAFT,
        completion('{"label": "bad"}', reason="error"),
        completion("good or bad"),
        completion(""),
        error(504, "The request took too long."),
        error(408, "The request took too long."),
        error(500, "Context size has been exceeded."),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_a_failure_is_tried_again(provider, alone, reply):
    provider.mishap = lambda number, task, body: (
        reply if task[-1] in "03" and len(calls_for(provider, task)) == 1 else None
    )
    status, _ = run(alone())
    assert status.state == "done" and len(provider.requests) == SIZE + 8
    assert status.tasks["label"].to_list() == [provider.opinion(task)[0] for task in status.tasks["task"]]
    assert provider.bill <= status.spent + status.unconfirmed + 1e-9


def never_clear_on_its_second_task(provider):
    def mishap(number, task, body):
        is_stubborn = number > 1 and body["messages"][-1] == provider.requests[1]["messages"][-1]
        return completion("Hard to say.") if is_stubborn else None

    provider.mishap = mishap


@pytest.mark.parametrize("expert", [False, True])
def test_tries_are_bounded_in_a_run_and_a_later_run_has_new_ones(provider, tmp_path, expert):
    never_clear_on_its_second_task(provider)
    job = cc.Job.open(provider.folder(tmp_path / "job", size=200, expert=expert))
    said = []
    status = job.run(notify=said.append)
    ((task, tries),) = provider.billed.most_common(1)
    assert (status.state, tries, status.sources.filter(source="small")["open"].item()) == ("waiting", 3, 1)
    assert f"For '{task}', its reply gives no one class: 'Hard to say.'" in said[-1] and "--give-up small" in said[-1]
    assert ["exactly one answer" in body["messages"][0]["content"] for body in calls_for(provider, task)] == [
        False,
        True,
        True,
    ]
    job.run()
    failed = job.answers().filter(status="failed")
    assert failed["task"].to_list() == [task] * 6 and "Hard to say" in failed["reason"][0]
    provider.mishap = lambda *_: None
    status = job.run()
    assert status.sources.filter(source="small")["open"].item() == 0 and status.spent == pytest.approx(provider.bill)


def test_waiting_does_not_pay_for_the_same_failure_again_and_again(provider, world, tmp_path, monkeypatch):
    never_clear_on_its_second_task(provider)
    polls, folder = [], provider.folder(tmp_path / "job")

    def sleep(seconds):
        polls.append(seconds)
        if len(polls) == 3:
            world.answer_sheets(folder)

    monkeypatch.setattr("crowdcost.jobs.running.waiting.sleep", sleep)
    assert cc.Job.open(folder).run(wait=True).state == "waiting"
    assert len(polls) == 3 and max(provider.billed.values()) == 3


def test_the_users_own_limit_is_kept_and_raising_it_makes_new_calls(provider, alone):
    provider.mishap = lambda number, task, body: DRAFT if task[-1] == "3" and room_in(body) < 500 else None
    status, said = run(folder := alone(max_tokens=50))
    assert status.sources["labels", "open"].rows() == [(SIZE - 4, 4)] and "Raise max_tokens" in said
    assert set(map(room_in, provider.requests)) == {50}
    edit(folder, "max_tokens = 50", "max_tokens = 500")
    assert run(folder)[0].sources["labels"].to_list() == [SIZE]


def test_one_reply_that_never_ends_does_not_raise_the_limit_for_all(provider, alone):
    provider.mishap = lambda number, task, body: DRAFT if task == "t0005" else None
    run(alone())
    assert list(map(room_in, calls_for(provider, "t0005"))) == [100, 4_000, 32_000]
    assert sum(room_in(body) > 100 for body in provider.requests) == 2


def test_a_model_that_never_gives_a_label_is_stopped_and_can_be_changed(provider, alone):
    provider.mishap = lambda *_: completion("What a lovely review!")
    with pytest.raises(cc.InputError, match=r"no label for 5 tasks.*lovely review"):
        run(folder := alone())
    assert len(provider.requests) == 5
    provider.mishap = lambda *_: None
    edit(folder, "Good or bad?", "Be brief.")
    assert run(folder)[0].sources["labels"].to_list() == [SIZE]


@pytest.mark.parametrize(
    "reply",
    [
        TOO_LARGE,
        error(400, "This model's maximum context length is 4096 tokens. However, you requested 50100 tokens."),
        error(400, "max_tokens is too large: 50000. This model supports at most 4096 completion tokens."),
        error(400, "'max_tokens' or 'max_completion_tokens' is too large: 50000."),
        error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]"),
    ],
)
def test_a_limit_that_the_server_refuses_is_lowered(provider, alone, reply):
    provider.mishap = lambda number, task, body: reply if room_in(body) > 4_000 else None
    assert run(alone(max_tokens=50_000))[0].sources["labels"].to_list() == [SIZE]
    assert len(provider.requests) == SIZE + 4 and "max_tokens" in provider.requests[-1]


@pytest.mark.parametrize("reply", [TOO_LONG, TOO_LARGE])
def test_a_task_that_is_too_large_goes_on_to_other_sources(provider, tmp_path, reply):
    provider.mishap = lambda number, task, body: reply if number in (1, 9) else None
    status, said = run(provider.folder(tmp_path / "job"))
    task = provider.requests[0]["messages"][-1]["content"][-5:]
    assert status.sources.filter(source="small")["open"].item() == 0 and status.spent == pytest.approx(provider.bill)
    assert f"small cannot take 2 tasks: '{task}'" in said


@pytest.mark.parametrize(
    "reply",
    [TOO_LONG, TOO_LARGE, error(429, "No."), error(429, "Please retry after 86400 seconds.", Retry_After=86400)],
)
def test_a_task_that_the_expert_cannot_take_is_named_and_holds_up_no_other(provider, alone, reply):
    provider.mishap = lambda number, task, body: reply if task == "t0000" else None
    status, said = run(folder := alone(retries=1))
    assert status.sources["labels", "open"].rows() == [(SIZE - 1, 1)]
    assert "'t0000'" in said and "--give-up small" in said
    assert run(folder, give_up="small")[0].state == "done"


def test_a_refusal_is_paid_for_and_not_asked_again(provider, alone):
    provider.mishap = lambda number, task, body: completion(None, refusal="No.") if task == "t0001" else None
    status, said = run(folder := alone())
    assert (status.state, status.unlabelled, status.spent) == ("done", 1, pytest.approx(provider.bill))
    assert "small refused 1 task" in said
    run(folder)
    assert len(provider.requests) == SIZE


def test_failures_in_batches_end_with_their_names(provider, alone):
    provider.mishap = lambda number, task, body: completion("Hmm.") if task == "t0009" else None
    run(folder := alone(batch=True))
    provider.finish()
    run(folder)  # Its live call is for the one task that is left.
    provider.finish()
    status, said = run(folder)
    assert (status.state, len(provider.batches), status.unconfirmed) == ("waiting", 2, 0)
    assert "no answer for 1 task: 't0009'" in said and status.spent == pytest.approx(provider.bill)


def test_a_failed_call_does_not_fix_the_model(provider, alone):
    provider.mishap = lambda *_: completion("Hmm.")
    folder = alone(size=1)
    assert run(folder)[0].state == "waiting"
    edit(folder, MODEL, "small-2")
    assert cc.Job.open(folder).answers().filter(pl.col("status") != "failed").is_empty()


@pytest.mark.parametrize(
    "reply", [error(504, "Took too long."), error(429, "Tomorrow.", Retry_After=86400), completion("?")]
)
def test_tasks_that_always_fail_go_last_in_the_next_run(provider, alone, reply):
    provider.mishap = lambda number, task, body: reply if task < "t0005" else None
    folder = alone()
    for _ in range(3):
        with suppress(cc.InputError):
            status, said = run(folder)
    assert status.sources["labels", "open"].rows() == [(SIZE - 5, 5)]
    assert "For 't000" in said and "--give-up small" in said


def test_a_long_row_of_tasks_that_are_too_large_stops_nothing(provider, alone):
    provider.mishap = lambda number, task, body: TOO_LONG if "t0001" <= task < "t0070" else None
    assert run(alone(size=80))[0].sources["labels", "open"].rows() == [(11, 69)]


def test_replies_that_never_end_are_paid_for_only_as_far_as_agreed(provider, alone):
    def endless(number, task, body):
        return completion("", reason="length", usage=(50, room_in(body))) if number > 1 else None

    def agree(status):
        asked.append((status.spent, status.approved or 0))
        return True

    provider.mishap, asked = endless, []
    with pytest.raises(cc.InputError, match="no label for 50 tasks in a row"):
        run(alone(size=200), confirm=agree)
    one_call = 32_100 * OUTPUT_PRICE / 1e6
    assert all(spent <= approved + one_call for spent, approved in asked)
    assert sum(room_in(body) == 32_000 for body in provider.requests) < 20


def test_waiting_ends_for_a_task_that_never_gets_a_reply(provider, alone, monkeypatch):
    provider.mishap = lambda number, task, body: CUT if task == "t0001" else None
    monkeypatch.setattr("crowdcost.jobs.running.waiting.sleep", lambda _: None)
    assert cc.Job.open(alone(size=2)).run(wait=True).state == "waiting"
    assert provider.billed["t0001"] == 9


def test_a_line_of_a_batch_with_an_error_under_200_holds_up_no_other(provider, alone):
    provider.mishap = lambda number, task, body: (200, {"error": {"message": "Oops"}}, {}) if number == 5 else None
    run(folder := alone(batch=True))
    provider.finish()
    assert run(folder)[0].state == "done"


def test_a_reply_that_never_ends_does_not_take_the_budget_of_the_others(provider, alone):
    def endless(number, task, body):
        return completion("", reason="length", usage=(50, room_in(body))) if task == "t0002" else None

    provider.mishap = endless
    status, _ = run(alone("budget = 1"))
    assert status.sources["labels", "open"].rows() == [(SIZE - 1, 1)] and provider.bill <= 1
