"""`init`, `run` and `status`, and the page."""

import html
import json
import os
import pty
import re
import sys
from pathlib import Path

import polars as pl
import pytest
from jobs.world import RECORDED, World, edit, entries
from report.browsers import flags_in
from scipy.stats import binom, hypergeom

import crowdcost as cc

TERMS = ["--target-error", "8%", "--price", "0.02", "--expert-price", "1"]


@pytest.fixture
def files(world, tmp_path, monkeypatch):
    monkeypatch.chdir(world.folder(tmp_path / "files", RECORDED))


@pytest.fixture
def typing(monkeypatch):
    """Type into a real terminal that is the command's standard input."""
    keyboard, terminal = pty.openpty()
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield lambda text: os.write(keyboard, text.encode())
    os.close(keyboard)


def page(command, folder):
    assert command("status", folder, "--report", folder / "page.html").status == 0
    assert flags_in(folder / "page.html") == []
    return (folder / "page.html").read_text()


def test_init_leaves_blanks_that_run_names_all_at_once(command, files):
    assert "Fill in there: classes, target_error" in command("init", "job", "--tasks", "tasks.csv").out
    run = command("run", "job")
    assert (run.status, run.err.count("Fill in")) == (2, 2)
    path = Path("job/job.toml")
    path.write_text(re.sub(r"(?m)^# (classes|target_error|price = 0.6)", r"\1", path.read_text()))
    assert command("status", "job").out.startswith("Nothing has been ordered for these 400 tasks")
    assert sorted(file.name for file in path.parent.iterdir()) == ["job.toml", "tasks.csv"]


def test_init_from_a_pilot_and_gold_goes_straight_to_the_quote(command, files):
    pl.read_csv("crowd.csv").head(12 * 60).filter(pl.int_range(pl.len()) % 12 < 7).write_csv("pilot.csv")
    pl.read_csv("experts.csv").head(60).write_csv("gold.csv")
    command("init", "job", "--tasks", "tasks.csv", "--from", "pilot.csv", "--gold", "gold.csv", *TERMS)
    for _ in range(2):
        status = json.loads(command("run", "job", "--json").out)
        assert (status["rounds"], status["spent"]) == (0, pytest.approx(60 * 7 * 0.02 + 60))
        assert status["quote"]["cost"] > status["spent"]


def test_init_remembers_how_to_read_the_tasks(command, files, tmp_path):
    (tmp_path / "t.csv").write_text("код,текст\n1,да\n2,нет\n", encoding="cp1251")
    command(
        "init",
        "job",
        "--tasks",
        tmp_path / "t.csv",
        "--task",
        "код",
        "--encoding",
        "cp1251",
        "--classes",
        "a,b",
        *TERMS,
    )
    assert command("run", "job", "--yes").status == 0
    assert pl.read_csv("job/orders/01-experts.csv")["текст"].sort().to_list() == ["да", "нет"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["job", "--tasks", "50000"], "not their number"),
        ([".", "--tasks", "tasks.csv"], "exists already"),
        (["job", "--tasks", "tasks.csv", "--price=-1"], "--price: The value must be"),
        (["job", "--tasks", "tasks.csv", "--gold", "experts.csv"], "--from FILE --gold FILE"),
        (["job", "--tasks", "tasks.csv", "--from", "crowd.csv", "--classes", "a,b"], "as not among the classes"),
    ],
)
def test_a_bad_init_makes_nothing(command, files, words, message):
    before = set(Path().iterdir())
    run = command("init", *words)
    assert (run.status, message in run.err, set(Path().iterdir())) == (2, True, before)


def test_a_rehearsal_from_init_to_the_labels(command, files, world):
    recorded = ["--recorded", "crowd.csv", "--recorded-expert", "experts.csv"]
    command("init", "job", "--tasks", "tasks.csv", "--classes", "bad,good", *TERMS, *recorded)
    run = command("run", "job", "--yes")
    assert re.search(r"(?s)The pilot costs.*Round 1: ordered.*8% wrong will cost.*Round 2: .*labels\.csv", run.err)
    assert run.out.startswith("Done: ")
    assert "This is a rehearsal" in run.out
    assert command("status", "job").out == command("run", "job").out == run.out
    status = json.loads(command("status", "job", "--json").out)
    assert sum(source["spent"] for source in status["sources"]) == pytest.approx(status["spent"])
    assert world.wrong(pl.read_csv("job/labels.csv")) <= status["bounds"]["error"] * status["size"] + 1e-9


def test_a_recorded_source_that_runs_out_has_no_answer(rehearsal):
    pl.read_csv(rehearsal / "crowd.csv").unique("task", maintain_order=True).head(300).write_csv(
        rehearsal / "crowd.csv"
    )
    status = cc.Job.open(rehearsal).run()
    assert status.certified
    assert 0 < status.sources["labels"][0] <= 300


def test_without_a_terminal_run_stops_at_the_price(command, rehearsal):
    run = command("run", rehearsal)
    assert (run.status, run.out.startswith("The pilot costs"), "Pass --yes" in run.err) == (0, True, True)
    assert not entries(rehearsal, "order")


@pytest.mark.parametrize(("keys", "rounds"), [("n\n", 0), ("\n", 0), ("\x04", 0), ("y\nno\n", 1)])
def test_on_a_terminal_only_yes_spends(command, rehearsal, typing, keys, rounds):
    typing(keys)
    run = command("run", rehearsal)
    assert run.err.count("Go on? [y/N]") == rounds + 1
    assert "Nothing more was ordered" in run.err
    assert len(entries(rehearsal, "order")) == rounds


def test_status_lists_what_is_open_and_changes_nothing(command, waiting, tmp_path):
    before = entries(waiting)
    run = command("status", waiting, "-o", tmp_path / "open.csv")
    assert "orders/01-crowd.csv" in run.out
    assert pl.read_csv(tmp_path / "open.csv").equals(cc.Job.open(waiting).ask())
    assert command("status", waiting, "-o", waiting / "tasks.csv").status == 2
    assert "not yet" in page(command, waiting)
    assert entries(waiting) == before


def test_a_folder_or_source_that_is_not_there(command, waiting, tmp_path):
    assert "not a job's folder" in command("status", tmp_path / "none").err
    assert "has no source 'mob'" in command("run", waiting, "--give-up", "mob").err


def test_the_pages_arithmetic_is_right(command, world, tmp_path):
    world.finish(world.job(folder=tmp_path, rounds=4))
    found, coins, rate = re.search(r"=BINOM\.DIST\((\d+), (\d+), ([\d.]+), TRUE\)", page(command, tmp_path)).groups()
    assert int(coins) - int(found) - 1 == 0.08 * 400
    assert 0.04 < binom.cdf(int(found), int(coins), float(rate)) <= 0.05


def test_a_stopped_pages_arithmetic_is_right(command, world, tmp_path):
    proof = world.finish(world.job(folder=tmp_path, budget=60, target_error=0.01, rounds=4)).certificate
    formula = re.search(r"=HYPGEOM\.DIST\((\d+), (\d+), (\d+), (\d+), TRUE\)", page(command, tmp_path))
    found, size, errors, tasks = map(int, formula.groups())
    chances = hypergeom.cdf(found, tasks, [errors, errors - 1], size)
    assert chances[0] <= proof.counts[0].sample_risk < chances[1]


def test_users_text_stays_text(command, tmp_path):
    nasty = "<img src=x onerror=alert(1)>\x1b[2J"
    sources = [cc.Source(nasty, price=1, expert=True)]
    job = cc.Job(
        ["=1+1"], classes=[f"{nasty}a", "b"], sources=sources, target_error=0.1, folder=tmp_path, currency=nasty
    )
    job.tell(job.ask().with_columns(label=pl.lit("b")))
    assert job.ask() is None
    for text in (page(command, tmp_path), job._repr_html_()):
        assert "<img" not in text
        assert "\x1b" not in text
        assert "<img src=x onerror=alert(1)>" in html.unescape(text)
    assert "\x1b" not in command("status", tmp_path).out


def test_ids_that_look_like_formulas_come_back(command, tmp_path):
    folder = World(size=3).folder(tmp_path / "job")
    (folder / "tasks.csv").write_text("task\n=1+1\n@SUM(A1)\n")
    edit(folder, '"8%"', "0")
    command("run", folder, "--yes")
    sheet = (folder / "orders/01-experts.csv").read_text()
    (folder / "inbox/experts/done.csv").write_text(sheet.replace(",,", ",good,"))
    command("run", folder, "--yes")
    assert pl.read_csv(folder / "labels.csv")["task", "label"].rows() == [("'=1+1", "good"), ("'@SUM(A1)", "good")]


@pytest.mark.parametrize(
    ("content", "tasks"),
    [
        ('text\n"Great, really"\n=1 + 1\n', {"1": {"text": "Great, really"}, "2": {"text": "=1 + 1"}}),
        ("text;stars\nSame;5\nSame;5\n", {number: {"text": "Same", "stars": "5"} for number in "12"}),
        (
            "text,stars\nSo so,3\n  \n,\nFine,\n",
            {"1": {"text": "So so", "stars": "3"}, "4": {"text": "Fine", "stars": None}},
        ),
        ("a7\nb8\n", {"a7": {}, "b8": {}}),
    ],
)
def test_init_numbers_texts_that_have_no_ids(command, files, content, tasks):
    Path("texts.csv").write_text(content)
    done = command("init", "job", "--tasks", "texts.csv", "--classes", "bad,good", *TERMS)
    assert ("numbers the rows" in done.out) == ("1" in tasks)
    assert {task: json.loads(data or "{}") for task, data in cc.Job.open("job")._job.display.tasks.rows()} == tasks
