"""Vectors that a job makes with a local model, or buys from an endpoint."""

import shutil
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
from jobs.embeddings import MODEL, PRICE, SIZE, Embeddings, experts, finish, new_job, tasks_of, truth_of, vectors_of
from jobs.provider import KEY, error
from loopback import CUT

import crowdcost as cc
from crowdcost.connectors.embeddings import local_model
from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.jobs.ledger.vector_cache import CACHE

TASKS = tasks_of()
INIT = ("--classes", "0,1", "--target-error", "10%", "--expert-price", "1", "--seed", "0")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("LLM_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("crowdcost.connectors.llm.live_calls.FIRST_WAIT", 0.005)
    with Embeddings() as server:
        yield server


def learnt_vectors(job):
    return job._job.store.snapshot()[2].features._load()["crowdcost_vector"]


def is_bought_once(job, server, tasks=TASKS):
    """Each task has its own vector, and the ledger has the server's bill."""
    vectors = vectors_of(tasks)
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    np.testing.assert_allclose(learnt_vectors(job).to_numpy(), units, atol=1e-3)
    status = job.status()
    return set(server.billed.values()) == {1} and (status.spent, status.unconfirmed) == (pytest.approx(server.bill), 0)


def test_vectors_are_agreed_to_bought_and_counted(server):
    job, asked = new_job(TASKS, learn=server.keys()), []

    def confirm(status):
        asked.append((status.vectors_price, server.bill))
        return True

    result = job.run(functions={"experts": experts}, confirm=confirm)
    (price, billed_before), *later = asked
    assert (price.model, price.texts, billed_before) == (MODEL, SIZE, 0) and server.bill <= price.cost < price.most
    assert later and not any(price for price, _ in later)
    labels = result.sources.filter(source="experts")["labels"].item()
    assert result.certified and labels < SIZE / 2 and server.billed.total() == SIZE
    assert result.spent == pytest.approx(labels + server.bill)
    assert result.sources["spent"].sum() == pytest.approx(result.spent) == job.answers()["cost"].sum()


def test_nothing_but_run_and_embed_spends(server, tmp_path):
    job = new_job(TASKS, learn=server.keys(), folder=tmp_path)
    assert job.quote() is None and job.status().spent == job.result().spent == 0
    with pytest.raises(cc.InputError, match="call embed first"):
        job.ask()
    assert not job.embed(confirm=lambda _: False)
    assert job.run(functions={"experts": experts}, confirm=lambda _: False).rounds == 0
    assert f"Embedding 400 texts with {MODEL} costs about $0.203" in repr(cc.Job.open(tmp_path))
    assert not server.requests
    assert job.embed() and is_bought_once(job, server)
    assert finish(job, TASKS).spent < SIZE / 2
    (tmp_path / CACHE).unlink()
    assert cc.Job.open(tmp_path).run(functions={"experts": experts}).certified and server.billed.total() == SIZE


def test_a_look_before_the_vectors_does_not_fix_the_next_order(server):
    def orders(looks):
        job = new_job(TASKS, learn=server.keys())
        job.tell(truth_of(TASKS).head(150).with_columns(source=pl.lit("experts")))
        if looks:
            job.quote()
        job.embed()
        return finish(job, TASKS).sources["labels"].sum()

    assert orders(looks=True) == orders(looks=False) < SIZE * 0.6


def test_only_new_texts_are_bought_and_a_deleted_cache_asks_again(server, tmp_path):
    twice = TASKS.with_columns(pl.col("text").replace("Picture number 1", "Picture number 0"))
    new_job(twice, learn=server.keys(), folder=tmp_path).embed()
    assert server.billed.total() == SIZE - 1
    job = new_job(TASKS, learn=server.keys(concurrency=2), folder=tmp_path)
    assert job.embed() and is_bought_once(job, server)
    (tmp_path / CACHE).unlink()
    said = []
    assert not job.embed(confirm=lambda status: said.append(repr(status)))
    assert "has paid $0.12 for vectors before" in " ".join(said[0].split()) and server.billed.total() == SIZE


def test_another_model_is_never_mixed_in(server, tmp_path):
    new_job(TASKS, learn=server.keys(), folder=tmp_path).embed()
    new_job(TASKS, learn=server.keys(options={"dimensions": 24}), folder=tmp_path).embed()
    assert set(server.billed.values()) == {2} and server.requests[-1]["dimensions"] == 24
    server.dressed = lambda reply: {**reply, "data": [{"embedding": [1, 2]}]}
    with pytest.raises(cc.InputError, match="another length than before"):
        new_job(tasks_of(SIZE + 1), learn=server.keys(), folder=tmp_path).embed()


def test_a_killed_run_keeps_what_arrived_and_holds_the_money_for_the_rest(server, tmp_path):
    new_job(TASKS, learn=server.keys(concurrency=1), folder=tmp_path)
    killed = threading.Event()
    with subprocess.Popen(
        [sys.executable, "-c", f"import crowdcost; crowdcost.Job.open({str(tmp_path)!r}).embed()"]
    ) as run:
        server.mishap = lambda number, texts: (run.kill(), killed.set(), CUT)[-1] if number == 3 else None
    job = cc.Job.open(tmp_path)
    status = job.status()
    assert killed.is_set() and status.spent < server.bill <= status.spent + status.unconfirmed
    assert job.embed() and server.billed.total() == SIZE + 100
    assert "--source '(embeddings)' --settle" in job.status().notices[0]
    job.revise(settle=server.bill - job.status().spent, source="(embeddings)")
    status = job.status()
    assert (status.spent, status.unconfirmed) == (pytest.approx(server.bill), 0)
    assert job.answers()["cost"].sum() == pytest.approx(server.bill)


def test_the_budget_holds(server, tmp_path):
    with pytest.raises(cc.InputError, match="would pass the budget"):
        new_job(TASKS, learn=server.keys(), budget=0.1, folder=tmp_path).embed()
    assert not server.requests
    server.tokens_in = len  # As many as there can be.
    with pytest.raises(cc.InputError, match="budget does not cover the rest"):
        new_job(TASKS, learn=server.keys(), budget=0.3, folder=tmp_path).embed()
    assert 0.29 < server.bill <= 0.3
    job = new_job(TASKS, learn=server.keys(), budget=30, folder=tmp_path)
    assert job.embed() and is_bought_once(job, server)
    result = finish(job, TASKS)
    assert result.state == "stopped" and result.spent <= 30


def test_requests_keep_to_the_limits_of_openai_and_gemini(server):
    server.tokens_in, server.most_texts = lambda text: len(text.encode()), 100
    long = tasks_of(150).with_columns(**{name: pl.col("text") + "語" * 3_000 for name in "ab"})
    assert new_job(pl.concat([long, tasks_of(250, first=150)], how="diagonal"), learn=server.keys()).embed()
    assert sum(len(body["input"]) for body in server.requests) == server.billed.total() == SIZE


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "This model's maximum context length is 512 tokens."),
        error(413, "`inputs` must have less than 512 tokens."),
        error(500, "input (992 tokens) is too large to process. increase the physical batch size"),
    ],
)
def test_a_server_that_takes_less_gets_fewer_and_shorter_texts(refusal, server):
    server.most_texts = 32
    server.mishap = lambda number, texts: refusal if max(map(len, texts)) > 512 else None
    job = new_job(TASKS.with_columns(pl.col("text").replace("Picture number 5", "word " * 400)), learn=server.keys())
    assert job.embed() and not learnt_vectors(job).has_nulls()
    assert server.billed.total() == SIZE and job.status().spent == pytest.approx(server.bill)


def test_a_refused_text_goes_without_a_vector_and_is_not_sent_again(server, tmp_path):
    server.mishap = lambda number, texts: error(400, "Input was flagged") if "Picture number 5" in texts else None
    job, said = new_job(TASKS, learn=server.keys(), folder=tmp_path), []
    assert job.embed(notify=said.append) and "refused 1 of the texts" in said[-1]
    assert learnt_vectors(job).is_null().arg_true().to_list() == [5]
    before = len(server.requests)
    assert cc.Job.open(tmp_path).embed() and len(server.requests) == before


def test_faults_that_pass_are_retried(server):
    mishaps = {
        1: error(503, "Overloaded"),
        3: error(429, "Slow down", retry_after_ms=20),
        4: (200, error(500, "Oh")[1], {}),
    }
    server.mishap = lambda number, texts: mishaps.get(number)
    job = new_job(TASKS, learn=server.keys())
    assert job.embed() and is_bought_once(job, server)


def test_an_outage_pauses_the_run_before_any_label_is_bought(server):
    server.mishap = lambda number, texts: error(503, "Overloaded") if number > 1 else None
    job, said = new_job(TASKS, learn=server.keys(retries=1)), []
    assert job.run(functions={"experts": experts}, notify=said.append).rounds == 0 and "Paused embed-1" in said[-1]
    server.mishap = lambda number, texts: None
    assert job.embed() and is_bought_once(job, server)


def test_lost_replies_never_cost_more_than_was_agreed(server):
    server.mishap, server.tokens_in, prices = lambda number, texts: CUT, len, []
    job = new_job(tasks_of(50), learn=server.keys())
    assert not job.embed(confirm=lambda status: not prices.append(status.vectors_price))
    assert 0 < server.bill <= job.status().unconfirmed <= prices[0].most * (1 + 1e-9)


@pytest.mark.parametrize(
    "dressed",
    [
        lambda reply: {**reply, "data": reply["data"][::-1]},
        lambda reply: {**reply, "data": [{"embedding": item["embedding"]} for item in reply["data"]]},
        lambda reply: {**reply, "data": [{k: v for k, v in item.items() if v != 0} for item in reply["data"][::-1]]},
        lambda reply: {**reply, "usage": {"total_tokens": reply["usage"]["total_tokens"]}},
    ],
)
def test_replies_in_other_servers_forms_are_read(dressed, server):
    server.dressed = dressed
    job = new_job(TASKS, learn=server.keys())
    assert job.embed() and is_bought_once(job, server)


def test_with_no_count_of_tokens_the_cost_is_an_estimate(server):
    server.dressed, prices = lambda reply: {"data": reply["data"]}, []
    job = new_job(TASKS, learn=server.keys())
    assert job.embed(confirm=lambda status: not prices.append(status.vectors_price))
    status, (price,) = job.status(), prices
    assert (status.spent, status.spent + status.unconfirmed) == pytest.approx((price.cost, price.most))


@pytest.mark.parametrize(
    "data",
    [
        lambda items: items[1:],
        lambda items: [{**items[0], "embedding": [1.0]}, *items[1:]],
        lambda items: [{**item, "embedding": [None, 1]} for item in items],
        lambda items: [{**item, "index": 1} for item in items],
    ],
)
def test_a_faulty_reply_is_booked_and_not_kept(data, server):
    server.dressed = lambda reply: {**reply, "data": data(reply["data"])}
    job = new_job(TASKS, learn=server.keys())
    with pytest.raises(cc.InputError, match="no vector of finite numbers for each text"):
        job.embed()
    assert len(server.requests) == 1 and job.status().spent == pytest.approx(server.bill)
    assert not learnt_vectors(job).count()


def test_faults_of_the_settings_stop_it_at_once_and_the_key_stays_secret(server, monkeypatch, tmp_path):
    def fault(**keys):
        with pytest.raises(cc.InputError) as caught:
            new_job(TASKS, learn=server.keys(**keys), folder=tmp_path).embed()
        return str(caught.value)

    assert fault(model="other").endswith("Check model and base_url.")
    server.mishap = lambda number, texts: error(400, "This model does not support specifying dimensions.")
    assert "refused 5 texts in a row" in fault() and len(server.requests) < 20
    monkeypatch.setenv("LLM_KEY", "sk-wrong-0123456789")
    assert "Check the key in LLM_KEY" in fault() and "sk-wrong" not in fault()
    monkeypatch.delenv("LLM_KEY")
    assert "LLM_KEY, for the key of 'embed-1', is not set" in fault()
    assert not server.bill and not any(b"sk-" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize(
    ("learn", "more", "message"),
    [
        ("openai:no-such-model", {}, "Fill in learn.input_price"),
        ("openai:text-embedding-3-small", {"currency": "EUR"}, "in US dollars"),
        ("http://me:secret@127.0.0.1/v1:model", {}, "^learn: Name a model as PROVIDER:NAME"),
        ({"model": "m", "base_url": "http://me:secret@127.0.0.1/v1"}, {}, "cannot hold a password"),
        ({"model": "m", "provider": "openai", "price": 1}, {}, "Did you mean input_price"),
        ({"model": "m", "provider": "openai", "options": {"input": "x"}}, {}, "options.input cannot be set"),
        ({"model": "m"}, {}, "Fill in learn.provider or learn.base_url"),
    ],
)
def test_faulty_keys_are_refused_when_the_job_is_made(learn, more, message):
    with pytest.raises(cc.InputError, match=message) as caught:
        new_job(TASKS, learn=learn, **more)
    assert "secret" not in str(caught.value)


def test_a_named_model_has_its_providers_address_key_and_price():
    config = EndpointKeys.named("openai:text-embedding-3-small").config("$")
    assert (config.address.url, config.key_variable) == ("https://api.openai.com/v1", "OPENAI_API_KEY")
    assert 0 < config.tariff.input_per_million < 1
    elsewhere = EndpointKeys(model="m", provider="openai", base_url="http://127.0.0.1:1/v1/embeddings", input_price=1)
    assert (elsewhere.config("$").address.url, elsewhere.config("$").key_variable) == ("http://127.0.0.1:1/v1", "")


def test_the_command_asks_before_it_buys(server, command, tmp_path):
    TASKS.write_csv(tmp_path / "tasks.csv")
    folder, learn = tmp_path / "job", f"{server.url}:{MODEL}"
    assert "costs nothing" in command("init", folder, "--tasks", tmp_path / "tasks.csv", *INIT, "--learn", learn).out
    text = (folder / "job.toml").read_text()
    priced = text.replace("learn.input_price = 0.0", f'learn.input_price = {PRICE}\nlearn.api_key_env = "LLM_KEY"')
    (folder / "job.toml").write_text(priced)
    assert "Embedding 400 texts" in command("run", folder).out + command("status", folder).out
    assert not server.requests
    assert "(embeddings)" in command("run", folder, "--yes").out and server.billed.total() == SIZE


def test_pictures_have_no_text_to_embed():
    with pytest.raises(cc.InputError, match="no text to embed"):
        new_job(TASKS.select("task", image=pl.col("task") + ".png"), learn="embeddings").ask()


def test_a_missing_extra_is_named_before_any_order(monkeypatch):
    monkeypatch.setattr(local_model, "find_spec", lambda name: None)
    job = new_job(TASKS, learn="embeddings")
    with pytest.raises(cc.InputError, match=r"pip install 'crowdcost\[embeddings\]'"):
        job.run(functions={"experts": experts})
    assert job.result().rounds == 0


def test_a_failed_download_is_explained_before_any_order(monkeypatch):
    def fail(*_, **__):
        raise ConnectionError("No route\nand a long story")

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "snapshot_download", fail)
    job = new_job(TASKS, learn="embeddings:some/model")
    assert job.status().state == "new"
    with pytest.raises(cc.InputError, match=r"some/model is no folder, and cannot be downloaded .*: No route\. Check"):
        job.ask()


@pytest.fixture(scope="module")
def model_folder():
    pytest.importorskip("onnxruntime")
    try:
        return local_model._downloaded(local_model.USUAL_MODEL)
    except cc.InputError as fault:
        pytest.skip(f"needs the usual model: {fault}")


SENTENCES = ["My card was stolen", "A thief took my Visa", "What a lovely sunny day", None, "long " * 900]


def test_the_usual_model_puts_like_meanings_near_each_other(model_folder, tmp_path, monkeypatch):
    tasks, said = pl.DataFrame({"task": range(5), "text": SENTENCES}), []
    monkeypatch.setattr("crowdcost.jobs.embedding._TEXTS_AT_ONCE", 3)
    monkeypatch.setattr("crowdcost.jobs.embedding._PAUSE", 0)
    job = new_job(tasks, learn="embeddings", folder=tmp_path)
    assert job.embed(notify=said.append) and said[1:] == ["Embedded 3 of 4 texts."]
    stolen, taken, sunny, _ = learnt_vectors(job).drop_nulls().to_numpy().astype(float)
    assert stolen @ taken > 2 * abs(stolen @ sunny) and job.status().spent == 0
    monkeypatch.setattr(local_model, "find_spec", lambda name: None)
    assert len(cc.Job.open(tmp_path).ask())  # The cache is enough.


def test_a_model_can_be_a_folder(model_folder, tmp_path, monkeypatch):
    tasks = pl.DataFrame({"task": range(5), "text": SENTENCES})
    shutil.copytree(model_folder, tmp_path / "mine")
    monkeypatch.chdir(tmp_path)
    job, usual = new_job(tasks, learn="embeddings:mine", folder="job"), new_job(tasks, learn="embeddings")
    assert job.embed() and usual.embed() and learnt_vectors(job).equals(learnt_vectors(usual))
    (tmp_path / "mine" / "onnx" / "model_quantized.onnx").write_bytes(b"Not a model.")
    with pytest.raises(cc.InputError, match="Cannot load the model"):
        new_job(tasks, learn="embeddings:mine").ask()
    with pytest.raises(cc.InputError, match="no sentence model in ONNX"):
        new_job(tasks, learn="embeddings:job").ask()
