"""The pages as a reader meets them."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.report.pages.hints import without_hints
from crowdcost.report.pages.result import Section, result_page
from crowdcost.report.view import Table, View

BEST_CASE = ["plan", "--tasks", 1000, "--price", 0.05, "--target-error", "10%", "--accuracy", "80%", "--classes", 2]


def test_the_page_has_everything_and_no_script(plan, report, browse, example):
    tab = browse(report)
    text = tab.text()
    assert tab.headline() == plan._details().headline
    assert tab.count("script, input") == 0
    assert re.search(r"on \d{4}-\d\d-\d\d\.", tab.text("footer"))
    for sentence in (*plan.assumptions, *(step.action for step in plan.best.steps)):
        assert without_hints(sentence) in text
    for words in ("Target 12%", "Levels off near", "Textbook formula", "measured in the pilot", "Labels per task"):
        assert words in text
    busiest = cc.workers(example).table.sort("labels", descending=True, maintain_order=True).row(0, named=True)
    assert f"{busiest['worker']} {busiest['labels']} {busiest['accuracy']:.1%} ({100 * busiest['low']:.1f}-" in text


def test_the_commonest_confusion_is_counted_on_the_gold(report, browse, example_files):
    labels, gold = pl.read_csv(example_files[0]), pl.read_csv(example_files[2]).rename({"label": "truth"})
    pairs = labels.join(gold, on="task").group_by("truth", "label").len()
    pairs = pairs.with_columns(total=pl.col("len").sum().over("truth")).filter(pl.col("truth") != pl.col("label"))
    truth, label, count, total = pairs.sort("len").row(-1)
    assert f"{truth} {label} {count / total:.1%} {count} of {total}" in browse(report).text()


def test_users_text_stays_text(command, browse, example_files, tmp_path):
    names = {
        "class-1": "<script>",
        "class-2": "</script><img src=x onerror=alert(1)>",
        "class-3": "a\u202eb" + "c" * 200,
    }
    pilot, gold, path = tmp_path / "<b>{batch}.csv", tmp_path / "gold.csv", tmp_path / "plan.html"
    labels = pl.read_csv(example_files[0]).with_columns(worker="<i>{{ 7 }}" + pl.col("worker"))
    labels.with_columns(pl.col("label").replace(names)).write_csv(pilot)
    pl.read_csv(example_files[2]).with_columns(pl.col("label").replace(names)).write_csv(gold)
    terms = "--tasks 900 --target-error 12% --price 0.05 --expert-price 0.6 --max-overlap 1 --method majority"
    done = command("plan", pilot, "--gold", gold, *terms.split(), "--currency", "</script>", "--report", path)
    assert done.status == 0, done.err
    tab = browse(path, width=375)
    for shown in ("<script>", names["class-2"], "a\\u202eb", "<i>{{ 7 }}worker", "<b>{batch}.csv"):
        assert shown in tab.text()
    assert "</script>0.05" in tab.text()
    assert tab.count("main :is(script, img, i)") == 0
    assert not tab.overflows()


def test_the_same_plan_writes_the_same_bytes(plan, report, tmp_path):
    done = []
    plan.report(tmp_path / "again.html", progress=done.append)
    assert (tmp_path / "again.html").read_bytes() == report.read_bytes()
    assert done == [1]
    assert report.stat().st_size < 100_000


def test_json_stays_alone_on_stdout(command, tmp_path):
    done = command(*BEST_CASE, "--json", "--report", tmp_path / "plan.HTML")
    assert json.loads(done.out)["verdict"] == "reaches"
    assert "Wrote" in done.err
    assert "Best case" in (tmp_path / "plan.HTML").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "words",
    [["plan", "--tasks", 10, "--target-error", 0.1], ["backtest"], ["train", "--budget", 10]],
    ids=lambda words: words[0],
)
def test_a_bad_path_is_refused_before_any_work(command, tmp_path, words):
    pilot = tmp_path / "pilot.html"
    pilot.write_text("task,worker,label\n")
    for name, reason in [("pilot.html", "is an input"), ("plan.pdf", "must end in .html"), ("no/a.html", "no folder")]:
        done = command(words[0], pilot, *words[1:], "--price", 1, "--report", tmp_path / name)
        assert (done.status, done.out) == (2, "")
        assert reason in done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["task,worker,label\n"]


def test_python_cannot_write_over_a_table(plan, tmp_path):
    (tmp_path / "pilot.csv").write_text("kept")
    (tmp_path / "link.html").symlink_to("pilot.csv")
    for path in (tmp_path / "pilot.csv", tmp_path / "link.html", None):
        with pytest.raises(cc.InputError, match="html"):
            plan.report(path)
    assert (tmp_path / "pilot.csv").read_text() == "kept"


def test_an_interrupted_report_leaves_the_old_one(plan, tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    (tmp_path / "plan.html").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        plan.report(tmp_path / "plan.html", progress=interrupt)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(("experts", "charts"), [(["--expert-price", 0.6], 3), ([], 1)])
def test_backtest_page(command, browse, example_files, tmp_path, experts, charts):
    terms = "--price 0.05 --trials 2 --method majority --max-overlap 3 --strategies fixed,escalate"
    done = command("backtest", *example_files, *terms.split(), *experts, "--report", tmp_path / "backtest.html")
    tab = browse(tmp_path / "backtest.html", width=320)
    assert " ".join(done.out.split()).startswith(" ".join(tab.headline()))
    assert tab.count(".chart") == charts
    assert "Real error" in tab.text()
    assert ("The advice was not to buy" in tab.text(), "could be carried out" in tab.text()) == (not experts, False)
    assert "formula's met" not in tab.text()
    assert not tab.overflows()


@pytest.mark.parametrize(
    ("terms", "y_axis"),
    [
        ("--accuracy 70% --epsilon 5% --hypotheses 1e9", "Cost of the whole job"),
        ("--accuracy 70% --budget 900 --hypotheses 1e9", "The model's error, at most"),
        ("--accuracy 40% --epsilon 5% --hypotheses 1e9", None),
        ("--accuracy 70% --budget 20 --overlaps 1,3", "The model's accuracy"),
        ("--accuracy 90% --target-accuracy 55% --overlaps 3", "Cost of the whole job"),
    ],
)
def test_train_page(command, browse, example_files, tmp_path, terms, y_axis):
    words = [*terms.split(), "--price", 0.05, "--expert-price", 0.6, "--report", tmp_path / "train.html"]
    if "--overlaps" in terms:
        pytest.importorskip("sklearn")
        gold = Path(example_files[2])
        words += ["--features", gold.with_name("features.csv"), "--truth", gold, "--estimator", "tree", "--trials", 10]
    done = command("train", *words)
    assert done.status == 0, done.err
    tab = browse(tmp_path / "train.html", width=320)
    assert " ".join(tab.headline()) == without_hints(" ".join(done.out.split("\n\n")[0].split()))
    assert tab.count("tbody tr") == len(done.out.split("\n\n")[1].splitlines()) - 1
    assert tab.text(".title-y").startswith(y_axis) if y_axis else tab.count(".chart") == 0
    assert not tab.overflows()


@pytest.mark.core
def test_a_wide_table_names_each_figure_on_a_phone(browse, tmp_path):
    table = Table(["source", *(f"column {number}" for number in range(6))], [["crowd", *["$1,234,567"] * 6]])
    page = result_page("Title", "", View(["Answer."]), [Section("Table", "", table=table)], tone=None, glossary="")
    (tmp_path / "page.html").write_text(page, encoding="utf-8")
    for width, name in [(320, '"column 5"'), (720, '"column 5"'), (1100, "none")]:
        tab = browse(tmp_path / "page.html", width)
        [shown] = tab.each("td:last-child", "cell => getComputedStyle(cell, '::before').content")
        assert shown.replace("attr(data-column)", '"column 5"') == name  # Firefox leaves it unresolved.
        assert not tab.overflows()
