"""Each provider's simulated server, with default settings."""

from contextlib import ExitStack

import polars as pl
import pytest
from jobs.provider import KEY, SIZE, completion, error
from jobs.providers import Anthropic, Azure, DeepSeek, Gemini, Ollama, OpenAI, OpenRouter
from jobs.test_batches import to_the_end
from jobs.world import edit, run

import crowdcost as cc


@pytest.fixture
def serve(provider, world, monkeypatch):
    monkeypatch.setattr("crowdcost.connectors.llm.batch_api.FILE_POLL", 0)
    with ExitStack() as stack:
        yield lambda kind: stack.enter_context(kind(world.truth))


def is_right(status, server, size=SIZE):
    labels = [server.opinion(task)[0] for task in list(server.truth)[:size]]
    is_done = status.state == "done" and status.tasks["label"].to_list() == labels
    return is_done and status.spent == pytest.approx(server.bill) and status.unconfirmed == 0


@pytest.mark.parametrize("kind", [OpenAI, Anthropic, Gemini, Azure, OpenRouter, DeepSeek, Ollama])
def test_every_task_gets_the_models_answer_at_the_providers_price(serve, tmp_path, kind):
    server = serve(kind)
    folder = server.folder(tmp_path / "job", size=SIZE, expert=True, cached_price=DeepSeek.CACHED_PRICE)
    assert is_right(run(folder)[0], server)
    assert server.billed.total() <= 1.2 * SIZE
    assert cc.Job.open(folder).answers()["cost"].sum() == pytest.approx(server.bill)


def test_what_was_learnt_of_a_model_is_not_paid_for_again(serve, world, tmp_path):
    server = serve(OpenAI)
    run(folder := server.folder(tmp_path / "job", "seed = 0"))
    before = len(server.requests), server.billed.total()
    world.answer_sheets(folder)
    run(folder)
    later = server.requests[before[0] :]
    assert later and len(later) == server.billed.total() - before[1]
    assert min(body["max_completion_tokens"] for body in later) > 4_000


@pytest.mark.parametrize(
    ("kind", "keys", "lacking"), [(Anthropic, {"provider": "anthropic"}, 0), (Anthropic, {}, 1), (Gemini, {}, 0)]
)
def test_a_model_with_no_log_probabilities_states_its_confidence(serve, tmp_path, kind, keys, lacking):
    server = serve(kind)
    _, said = run(folder := server.folder(tmp_path / "job", **keys))
    answers = cc.Job.open(folder).answers().filter(source="small", status="current")
    stated = answers.drop_nulls("confidence")
    assert said.count("small gives no log-probabilities, so it is asked to state its confidence") == 1
    assert len(answers) - len(stated) == lacking
    assert stated["confidence"].to_list() == [server.opinion(task)[1] for task in stated["task"]]


@pytest.mark.parametrize(
    ("details", "message", "outcome"),
    [
        ([{"retryDelay": "500s"}], "You exceeded your current quota.", "a wait of 500 s"),
        (
            [{"quotaId": "RequestsPerDay"}, {"retryDelay": "3s"}],
            "You exceeded your current quota.",
            "a wait of 3,600 s",
        ),
        ([{"retryDelay": "3s"}], "Quota exceeded for metric: free_tier_requests, limit: 0, model: small-1", "no quota"),
    ],
)
def test_geminis_limits_are_in_the_body(provider, alone, command, details, message, outcome):
    provider.mishap = lambda *_: Gemini.error(429, message, *details)
    assert outcome in " ".join(command("run", alone(), "--yes").err.split()) and len(provider.requests) <= 3


@pytest.mark.parametrize("keys", [{}, {"price": 0, "input_price": None, "output_price": None}])
def test_a_task_that_ollama_cuts_short_gets_no_label(serve, tmp_path, keys):
    server = serve(Ollama)
    texts = [f"t{number:04} " + "wordy " * size for number, size in enumerate([5, 1_200, 1_400, 9_000])]
    folder = server.folder(tmp_path / "job", size=4, columns={"text": texts}, expert=True, **keys)
    status, said = run(folder)
    assert (status.state, status.sources["labels", "open"].rows()) == ("waiting", [(2, 2)])
    assert "'t0002', 't0003'" in said and "cut the task to 2,048 tokens" in said and "OLLAMA_CONTEXT_LENGTH" in said
    server.window = 32_000
    assert run(folder)[0].sources["labels"].to_list() == [4]


@pytest.mark.parametrize(("kind", "is_for_batches"), [(OpenAI, False), (Azure, False), (Azure, True)])
def test_batches_come_to_fit_the_queue_and_the_model(serve, tmp_path, kind, is_for_batches):
    server = serve(kind)
    server.queue, server.is_for_batches = 1_000, is_for_batches
    assert is_right(to_the_end(server.folder(tmp_path / "job", size=SIZE, expert=True, batch=True), server), server)
    assert sum(batch["status"] == "failed" for batch in server.batches) <= 1 and server.billed.total() <= 1.4 * SIZE


def test_a_queue_that_is_full_of_other_work_is_waited_for(serve, tmp_path, monkeypatch):
    server = serve(OpenAI)
    folder = server.folder(tmp_path / "job", size=SIZE, expert=True, batch=True)
    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(server, "is_too_large", lambda _: True)
        status, said = run(folder)
    assert "has no place for a batch now" in said and status.unconfirmed == 0 and len(server.batches) == 1
    run(folder)
    assert len(server.files[server.batches[-1]["input_file_id"]]) >= SIZE - 2


def test_a_deployment_for_batches_says_so(serve, tmp_path):
    server = serve(Azure)
    server.is_for_batches = True
    with pytest.raises(cc.InputError, match="set batch = true"):
        run(server.folder(tmp_path / "job", size=SIZE, expert=True))


def test_azures_filter_declines_a_task_at_no_cost(serve, tmp_path):
    server = serve(Azure)
    filtered = error(400, "The response was filtered due to the prompt.", "content_filter")
    server.mishap = lambda number, task, body: filtered if task == "t0003" else None
    status, _ = run(server.folder(tmp_path / "job", size=SIZE, expert=True))
    assert status.state == "done" and status.spent == pytest.approx(server.bill)
    assert status.tasks.filter(pl.col("label").is_null())["task"].to_list() == ["t0003"]


def test_a_bare_azure_address_leads_to_its_current_interface(provider, alone, monkeypatch):
    usual = provider.answer
    monkeypatch.setattr(
        provider, "answer", lambda method, path, content: usual(method, path.split("/openai")[1], content)
    )
    assert run(alone(size=2, provider="azure", base_url=provider.url.removesuffix("v1")))[0].state == "done"
    assert provider.headers[0]["Authorization"] == f"Bearer {KEY}"


def test_a_model_that_was_taken_to_be_free_keeps_to_the_budget(serve, tmp_path):
    server = serve(OpenRouter)
    free = {"price": 0, "input_price": None, "output_price": None}
    folder = server.folder(tmp_path / "job", "budget = 0.01", size=SIZE, expert=True, **free)
    status, _ = run(folder)
    assert status.state == "stopped" and status.spent == pytest.approx(server.bill) and server.bill <= 0.01
    edit(folder, "budget = 0.01", "budget = 1")
    assert is_right(run(folder)[0], server)


def test_confidences_that_go_missing_are_reported(provider, tmp_path):
    provider.mishap = lambda number, task, body: completion(provider.opinion(task)[0]) if number > 1 else None
    assert "With logprobs = false, it is asked to state one" in run(provider.folder(tmp_path / "job"))[1]


def test_a_passing_rejection_does_not_change_a_form_that_has_worked(provider, world, tmp_path):
    run(folder := provider.folder(tmp_path / "job", "seed = 0"))
    world.answer_sheets(folder)
    first = len(provider.requests) + 1
    provider.mishap = lambda number, task, body: error(400, "Bad request") if number == first else None
    with pytest.raises(cc.InputError, match="Bad request"):
        run(folder)
    assert all("logprobs" in body for body in provider.requests)


def test_the_last_of_a_budget_is_not_kept_for_spare_room(serve, tmp_path):
    unbounded, server = serve(OpenAI), serve(OpenAI)
    run(unbounded.folder(tmp_path / "first", size=SIZE, expert=True))
    folder = server.folder(tmp_path / "job", f"budget = {1.25 * unbounded.bill}", size=SIZE, expert=True)
    assert is_right(run(folder)[0], server)
