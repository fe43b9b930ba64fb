"""Batch files: submit, leave, and collect on a later run."""

import polars as pl
import pytest
from jobs.provider import CUT, SIZE, completion, error, is_whole
from jobs.world import edit, run

import crowdcost as cc
from crowdcost.jobs.ledger.database import LedgerFile


def to_the_end(folder, provider):
    for _ in range(20):
        if (status := run(folder)[0]).state != "waiting":
            return status
        if provider.batches and provider.batches[-1]["status"] == "in_progress":
            provider.finish()
    pytest.fail("The job does not end.")


def test_a_batch_is_left_and_collected_at_half_price(provider, alone, command):
    asked = []
    status, _ = run(folder := alone(batch=True), confirm=lambda status: not asked.append(status.quote.cost))
    assert (status.state, len(provider.requests), len(asked)) == ("waiting", 1, 1)
    done = command("run", folder)
    assert done.status == 0 and "Wait for the batch of 39 calls at small" in done.out and len(provider.batches) == 1
    provider.finish()
    assert provider.bill <= status.spent + status.unconfirmed
    assert status.experts_alone == pytest.approx(provider.bill, rel=0.05)  # The live call has not doubled the price.
    result, _ = run(folder)
    assert is_whole(result, provider) and result.unconfirmed == 0
    assert result.tasks["label"].to_list() == [provider.opinion(task)[0] for task in result.tasks["task"]]


def test_a_whole_job_with_batches_and_experts(provider, world, tmp_path):
    folder = provider.folder(tmp_path / "job", batch=True)
    while (status := run(folder)[0]).state == "waiting":
        world.answer_sheets(folder)
        if provider.batches[-1]["status"] == "in_progress":
            provider.finish()
    assert status.certified and status.spent == pytest.approx(world.bill + provider.bill)
    assert set(provider.billed.values()) == {1}


def test_a_batch_has_the_form_that_the_server_took_live(provider, alone):
    provider.mishap = lambda number, task, body: error(400, "No logprobs here.") if "logprobs" in body else None
    assert is_whole(to_the_end(alone(batch=True), provider), provider) and len(provider.batches) == 1


def test_only_calls_that_were_not_made_are_sent_again(provider, alone):
    odd = {3: error(500, "Oops"), 4: error(400, "The prompt is too long."), 5: completion(None, refusal="No.")}
    provider.mishap = lambda number, task, body: odd.get(number)
    run(folder := alone(batch=True))
    provider.finish("expired", calls=20)
    assert "Took 17 labels from the batch of 39 at small. 21 failed or were not made" in run(folder)[1]
    status = to_the_end(folder, provider)
    assert (status.unlabelled, status.spent) == (1, pytest.approx(provider.bill))
    assert set(provider.billed.values()) == {1}


def test_a_task_that_cannot_be_asked_holds_up_no_batch(provider, alone):
    provider.mishap = lambda number, task, body: error(400, "Cannot read this.") if task == "t0000" else None
    run(folder := alone(batch=True))
    provider.finish()
    with pytest.raises(cc.InputError, match=r"'t0000'.*--give-up small"):
        run(folder)
    assert run(folder, give_up="small")[0].unlabelled == 1


def test_a_failed_batch_says_why_and_holds_no_money(provider, alone):
    run(folder := alone(batch=True))
    provider.batches[0] |= {"status": "failed", "errors": {"data": [{"message": "The file is not valid."}]}}
    with pytest.raises(cc.InputError, match="The file is not valid"):
        run(folder)
    assert cc.Job.open(folder).status().unconfirmed == 0
    assert is_whole(to_the_end(folder, provider), provider)


@pytest.mark.parametrize("is_made", [False, True])
def test_a_cut_line_while_submitting_never_makes_two_batches(provider, alone, monkeypatch, is_made):
    usual = provider.answer

    def cut(method, path, content):
        if (method, path) != ("POST", "/v1/batches"):
            return usual(method, path, content)
        if is_made:
            usual(method, path, content)
        return CUT

    monkeypatch.setattr(provider, "answer", cut)
    folder = alone(batch=True)
    assert "could not start a batch" in run(folder)[1]
    monkeypatch.setattr(provider, "answer", usual)
    if is_made:
        provider.finish()
    provider.batches += [{"id": f"other-{n}", "input_file_id": "theirs", "status": "completed"} for n in range(5)]
    status = to_the_end(folder, provider)
    assert is_whole(status, provider) and status.unconfirmed == 0 and len(provider.batches) == 6


@pytest.mark.parametrize("nth", range(1, 5))
def test_a_death_at_each_write_of_a_batch(provider, alone, monkeypatch, nth):
    usual, seen = LedgerFile.append, []

    def dying(ledger, new, after):
        if new[0].kind == "answers" and (provider.files or nth == 4):
            seen.append(after)
            if len(seen) == (1 if nth == 4 else nth):
                raise SystemExit
        return usual(ledger, new, after)

    monkeypatch.setattr(LedgerFile, "append", dying)
    with pytest.raises(SystemExit):
        to_the_end(folder := alone(batch=True), provider)
    assert is_whole(to_the_end(folder, provider), provider) and len(provider.batches) == 1


def test_an_output_file_that_is_short_is_not_taken_for_the_whole(provider, alone):
    run(folder := alone(batch=True))
    provider.finish()
    last = (rows := provider.files[provider.batches[0]["output_file_id"]]).pop()
    assert "more answers than its file shows" in run(folder)[1]
    rows += [last, last]
    assert is_whole(run(folder)[0], provider)


def test_the_budget_covers_every_ceiling_in_a_batch(provider, alone):
    run(folder := alone("budget = 0.3", batch=True, max_tokens=1000))
    provider.written = 10**6
    assert to_the_end(folder, provider).state == "stopped"
    assert 0.2 < provider.bill <= 0.3


def test_a_large_round_goes_in_several_batches(provider, alone, monkeypatch):
    monkeypatch.setattr("crowdcost.connectors.llm.batches.MOST_CALLS", 15)
    assert is_whole(to_the_end(alone(batch=True), provider), provider)
    assert [batch["request_counts"]["total"] for batch in provider.batches] == [15, 15, 7]


def test_a_cancelled_batch_is_finished_live(provider, alone):
    run(folder := alone(batch=True))
    edit(folder, "batch = true", "batch = false")
    assert run(folder)[0].state == "waiting" and len(provider.requests) == 1
    provider.finish("cancelled", calls=10)
    assert is_whole(run(folder)[0], provider) and len(provider.batches) == 1


def test_a_label_that_was_told_meanwhile_counts_once(provider, alone):
    run(folder := alone(batch=True))
    cc.Job.open(folder).tell(pl.DataFrame({"task": ["t0007"], "source": ["small"], "label": ["good"]}))
    provider.finish()
    assert run(folder)[0].sources["labels"].to_list() == [SIZE]


def test_a_batch_is_not_given_up_unseen_for_want_of_a_key(provider, alone, monkeypatch):
    run(folder := alone(batch=True))
    provider.finish()
    with monkeypatch.context() as shell, pytest.raises(cc.InputError, match=r"LLM_KEY.*is not set"):
        shell.delenv("LLM_KEY")
        run(folder, give_up="small")
    assert run(folder, give_up="small")[0].sources["labels"].to_list() == [SIZE]


def test_a_batch_that_is_gone_can_be_given_up(provider, alone):
    status, _ = run(folder := alone(batch=True))
    provider.batches.clear()
    with pytest.raises(cc.InputError, match="--give-up small"):
        run(folder)
    after, _ = run(folder, give_up="small")
    assert (after.state, after.unconfirmed) == ("stopped", status.unconfirmed)


def test_a_server_with_no_batches_says_so(provider, alone, monkeypatch):
    usual = provider.answer
    monkeypatch.setattr(provider, "answer", lambda *call: usual(*call) if "chat" in call[1] else error(404, "No."))
    with pytest.raises(cc.InputError, match="set batch = false"):
        run(folder := alone(batch=True))
    edit(folder, "batch = true", "batch = false")
    assert is_whole(run(folder)[0], provider)
