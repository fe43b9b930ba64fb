import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from jobs.world import edit
from web.office import TRUTH, Tab, texts

import crowdcost as cc

CLASSES = ["--classes", "billing,delivery,product"]


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts(12).drop("label").write_csv("reviews.csv")


@pytest.fixture
def label(command, monkeypatch):
    """The command, up to the moment at which it would wait for answers."""
    monkeypatch.setattr("crowdcost.web.runner.Runner.keep", lambda _: None)
    return lambda *words: command("label", *words)


@contextmanager
def started():
    words = [sys.executable, "-m", "crowdcost", "label", "reviews.csv", *CLASSES]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, Tab(process.stdout.readline().split()[-1])
        finally:
            process.kill()


def test_the_same_command_carries_on_after_a_kill():
    asked = []
    with started() as (process, tab):
        for _ in range(5):
            asked.append(tab.ready().task)
            tab.answer(TRUTH[12][tab.task])
    with started() as (process, tab):
        asked += tab.finish(TRUTH[12])
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    assert sorted(asked) == sorted(TRUTH[12]) and process.returncode == 130
    assert "Carrying on the job in reviews-job." in said and "Every label came from experts." in said
    assert "Traceback" not in said


def test_it_states_its_defaults(label):
    run = label("reviews.csv", *CLASSES)
    assert run.out.startswith("Answer at http://127.0.0.1:") and "your time as $0.10 an answer" in run.err
    settings = cc.Job.open("reviews-job").status().settings
    assert (settings["target_error"], settings["rounds"], settings["sources"][0]["time_price"]) == (0.05, 100, 0.1)


def test_other_flags_or_tasks_never_carry_a_job_on_unnoticed(label):
    assert label("reviews.csv", *CLASSES).status == 0
    for flags in (["--target-error", "1%"], ["--time-price", "1"], ["--model", "ollama:llama3.2"]):
        assert "was not made from these tasks and flags" in label("reviews.csv", *CLASSES, *flags).err
        assert "leave those flags out" in label("reviews-job", *flags).err
    texts(13).drop("label").write_csv("reviews.csv")
    assert label("reviews.csv", *CLASSES).status == 2
    assert label("reviews.csv", *CLASSES, "--folder", "other").status == label("reviews-job").status == 0


def test_a_job_that_follows_keeps_the_price_of_time_and_the_keys(label):
    assert label("reviews.csv", "--classes", "product,billing", "--time-price", "0.5").status == 0
    assert label("reviews.csv", "--after", "reviews-job", "--folder", "next").status == 0
    assert cc.Job.open("next").status().settings["sources"][0]["time_price"] == 0.5
    assert 'classes = ["product", "billing"]' in Path("next/job.toml").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "Name the classes"),
        ([*CLASSES, "--host", "labels.test"], "--host goes with --team"),
        ([*CLASSES, "--team", "ann", "--host", "*"], "a machine's name"),
        ([*CLASSES, "--team", "ann,Ann"], "a name of their own"),
        ([*CLASSES, "--team", "owner"], "a name of their own"),
        ([*CLASSES, "--team", "007"], "starts with a letter"),
        ([*CLASSES, "--port", "70000"], "--port"),
        ([*CLASSES, "--time-price", "-1"], "--time-price"),
    ],
)
def test_bad_flags_make_no_folder(label, tmp_path, flags, words):
    run = label("reviews.csv", *flags)
    assert run.status == 2 and words in run.err and not (tmp_path / "reviews-job").exists()


def test_a_port_in_use_is_named(label):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in label("reviews.csv", *CLASSES, "--port", taken.getsockname()[1]).err


def test_experts_can_move_from_sheets_to_the_page(label, command, tmp_path):
    command("init", "job", "--tasks", "reviews.csv", *CLASSES, "--target-error", "5%", "--expert-price", "0")
    assert "orders/01-experts.csv" in command("run", "job", "--yes").out
    assert 'set kind = "page"' in label("job").err
    edit(tmp_path / "job", 'kind = "files"', 'kind = "page"')
    assert label("job").status == 0 and "orders" not in command("status", "job").out
