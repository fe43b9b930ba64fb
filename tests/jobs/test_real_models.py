"""The `llm` connector on a real Ollama and a real llama.cpp, set up by `init`. `make real` runs it."""

import polars as pl
import pytest
from jobs.world import edit, run
from servers import llama_server, needs, ollama

import crowdcost as cc

pytestmark = needs("OLLAMA", "LLAMA_SERVER", "LLAMA_MODEL")

# The third fits in a window of 1,280 tokens, and the last two do not.
TEXTS = ["I love it.", "I love it.", "It broke at once. " * 210, "It broke at once. " * 300, "Good. " * 3_000]


@pytest.fixture
def start(command, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start(model, texts, *flags):
        pl.DataFrame({"text": texts}).write_csv(tmp_path / "texts.csv")
        flags = "--classes", "bad,good", "--target-error", "5%", "--instructions", "Is this review good or bad?", *flags
        done = command(
            "init", tmp_path / "job", "--tasks-file", tmp_path / "texts.csv", "--expert-model", model, *flags
        )
        assert done.status == 0, done.err
        return tmp_path / "job"

    return start


def test_ollama_labels_only_the_tasks_that_it_read_whole(start, tmp_path, monkeypatch):
    with ollama(tmp_path, 1_280) as url:
        monkeypatch.setenv("OLLAMA_HOST", url.removeprefix("http://"))
        status, said = run(folder := start("ollama:local", TEXTS))
    assert status.sources["labels", "open"].rows() == [(3, 2)], said
    assert "'4', '5'" in said and "cut the task to 1,280 tokens" in said
    assert cc.Job.open(folder).answers()["confidence"].count() == 3


def test_llama_cpp_gives_a_reason_and_a_confidence_and_refuses_a_long_task(start, tmp_path):
    with llama_server(tmp_path) as url:
        folder = start(f"{url}/v1:local", [TEXTS[0], TEXTS[-1]], "--reasons")
        edit(folder, "reason = true", "reason = true\nlogprobs = false\nconfidence = true")
        status, said = run(folder)
    assert status.sources["labels", "open"].rows() == [(1, 1)], said
    assert "'2'" in said and "context size" in said
    (reason, confidence) = cc.Job.open(folder).answers().filter(status="current")["reason", "confidence"].row(0)
    assert reason and 0 <= confidence <= 1
