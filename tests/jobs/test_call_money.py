"""Calls that need not be paid for, and money that is held for calls with no reply."""

import polars as pl
import pytest
from jobs.provider import CUT, SIZE, completion
from jobs.test_batches import to_the_end
from jobs.world import edit, run

import crowdcost as cc
from crowdcost.jobs.ledger.database import LedgerFile


def repeated(size, distinct):
    return {"text": [f"Review t{number % distinct:04}" for number in range(size)]}


@pytest.mark.parametrize("batch", [False, True])
def test_identical_requests_are_sent_once(provider, alone, batch):
    status = to_the_end(alone(columns=repeated(SIZE, 7), batch=batch), provider)
    assert len(provider.requests) == 7 and status.spent == pytest.approx(provider.bill)
    assert status.tasks["label"].to_list() == [provider.opinion(text[-5:])[0] for text in status.tasks["text"]]


def test_a_request_is_not_sent_again_in_a_later_round_or_run(provider, world, tmp_path):
    folder = provider.folder(tmp_path / "job", "seed = 0", columns=repeated(len(world.ids), 150))
    world.truth = {task: world.truth[f"t{number % 150:04}"] for number, task in enumerate(world.truth)}
    while run(folder)[0].state == "waiting":
        world.answer_sheets(folder)
    answers = cc.Job.open(folder).answers().filter(source="small")
    assert answers["round"].n_unique() > 1 and len(answers) > 150 and set(provider.billed.values()) == {1}
    assert answers["confidence"].to_list() == pytest.approx(
        [provider.opinion(f"t{int(task[1:]) % 150:04}")[1] for task in answers["task"]]
    )


def test_a_task_that_is_asked_again_does_not_get_its_twins_old_answer(provider, alone):
    run(folder := alone(size=4, columns=repeated(4, 1)))
    for calls, tasks in ((2, ["t0001", "t0002"]), (3, ["t0003"])):
        cc.Job.open(folder).revise(guideline="Sharper.", ask_again=tasks)
        assert run(folder)[0].state == "done" and len(provider.requests) == calls


@pytest.mark.parametrize("prompt", [None, "{task}: {text}"])
def test_an_empty_text_is_not_sent(provider, alone, prompt):
    status, said = run(alone(size=3, columns={"text": ["t0000", " \n", None], "label": ["good"] * 3}, prompt=prompt))
    assert (status.state, status.unlabelled, len(provider.requests)) == ("done", 2, 1)
    assert "no text, such as 't0001'" in said


def test_a_kill_holds_little_of_the_budget_and_the_user_can_settle_it(provider, alone, command, monkeypatch):
    usual, writes = LedgerFile.append, []

    def dying(ledger, new, after):
        writes.extend(entry for entry in new if entry.kind == "answers")
        if len(writes) == 4:
            raise SystemExit
        return usual(ledger, new, after)

    with monkeypatch.context() as killed, pytest.raises(SystemExit):
        killed.setattr(LedgerFile, "append", dying)
        run(folder := alone("budget = 6", max_tokens=4_000, concurrency=32))
    before = cc.Job.open(folder).status()
    assert 0.3 < before.unconfirmed <= 0.6 and "--source small --settle AMOUNT" in " ".join(str(before).split())
    assert command("revise", folder, "--settle", "0.02", "--yes").status == 0
    job = cc.Job.open(folder)
    assert (job.status().unconfirmed, job.status().spent) == (0, pytest.approx(before.spent + 0.02))
    assert job.answers().filter(status="settled")["task", "cost"].rows() == [(None, 0.02)]
    assert job.run().spent == pytest.approx(job.answers()["cost"].sum())
    assert job.revise(settle=1)[0].startswith("Nothing is left to settle")


def test_settling_lets_a_job_go_on_that_unconfirmed_calls_had_stopped(provider, alone):
    provider.mishap = lambda number, task, body: CUT if 1 < number < 30 and number % 2 else None
    folder = alone("budget = 0.5", max_tokens=1_000)
    assert run(folder)[0].state == "stopped"
    provider.mishap, job = lambda *_: None, cc.Job.open(folder)
    job.revise(settle=provider.bill - job.status().spent)
    status = job.run()
    assert (status.state, status.spent) == ("done", pytest.approx(provider.bill))


def test_settling_waits_for_a_batch_and_leaves_a_finished_job_finished(provider, alone):
    provider.mishap = lambda number, task, body: CUT if number == 1 else None
    run(folder := alone(batch=True))
    job = cc.Job.open(folder)
    with pytest.raises(cc.InputError, match="has a batch under way"):
        job.revise(settle=0)
    provider.mishap = lambda number, task, body: completion("good", usage=None) if task == "t0005" else None
    assert to_the_end(folder, provider).unconfirmed > 0
    job.revise(settle=0.001)
    assert (job.status().state, job.status().unconfirmed) == ("done", 0) and (folder / "labels.csv").exists()


def test_listed_prices_are_shown_before_the_first_question(provider, alone):
    listed = {"provider": "openai", "model": "gpt-4o-mini", "input_price": None, "output_price": None}
    said = []
    cc.Job.open(folder := alone(**listed)).run(confirm=lambda _: said.append("asked"), notify=said.append)
    assert said[:2] == [
        "small costs $0.15 for a million tokens in and $0.60 out, as genai-prices lists gpt-4o-mini.",
        "asked",
    ]
    assert not provider.headers
    edit(folder, "rounds = 5", 'rounds = 5\ncurrency = "EUR"')
    with pytest.raises(cc.InputError, match="Listed prices are in US dollars"):
        cc.Job.open(folder)


def test_a_reason_is_kept(provider, alone):
    run(folder := alone(size=2, reason=True, confidence=True))
    answers = cc.Job.open(folder).answers().sort("task")
    assert answers["reason"].to_list() == [f"It is not bad or good, but t000{number}." for number in range(2)]
    assert answers["confidence"].to_list() == pytest.approx([provider.opinion(task)[1] for task in answers["task"]])
    assert list(provider.requests[0]["response_format"]["json_schema"]["schema"]["properties"]) == ["label", "reason"]


def test_a_function_and_a_program_can_give_a_reason():
    job = cc.Job(["a", "b"], classes=["x", "y"], sources=[cc.Source("judge", price=1, expert=True)], target_error=0)
    job.ask()
    job.tell(pl.DataFrame({"task": ["a"], "source": ["judge"], "label": ["x"], "reason": ['One,\n"two"']}))
    assert job.answers()["reason"].to_list() == ['One,\n"two"']
    other = cc.Job(["a"], classes=["x", "y"], sources=[cc.Source("judge", price=1, expert=True)], target_error=0)
    other.run(functions={"judge": lambda task: {"label": "y", "reason": "Why not"}})
    assert other.answers()["reason"].to_list() == ["Why not"]


def test_a_task_whose_id_is_its_text_is_not_empty(provider, alone):
    columns = {"task": ["Is t0000 any good?", "What about t0001 then?"], "text": ["Yes.", None]}
    assert run(alone(size=2, columns=columns, prompt=None))[0].unlabelled == 0
    assert "What about t0001 then?" in str(provider.requests)
