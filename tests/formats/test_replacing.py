import json

import polars as pl
import pytest

from crowdcost.cli.output import save as write_output
from crowdcost.formats.output.writing import write_table

ROWS = range(6)
LABELS = pl.DataFrame(
    [(f"t{task}", worker, "ab"[task % 2], "ab"[task // 3]) for task in ROWS for worker in "xyz"],
    schema=["task", "worker", "answer", "other"],
    orient="row",
)
SHEET = pl.DataFrame({"task": [f"t{task}" for task in ROWS], "label": None, "text": [f"Text {task}" for task in ROWS]})
ONE_ANSWER = pl.Series([None] * 5 + ["a"])
WITH_ANSWERS = {
    "one answer": SHEET.with_columns(label=ONE_ANSWER),
    "in a column of the experts' own": SHEET.with_columns(decision=ONE_ANSWER),
    "to the second question": SHEET.select("task", q1=None, q2=ONE_ANSWER),
    "under other names": SHEET.select(case="task", decision=ONE_ANSWER),
    "in a round": SHEET.select("task", overlap=1, workers=pl.lit("x"), label=ONE_ANSWER),
    "beside final labels": SHEET.select(
        "task", label=pl.lit("a"), mine=ONE_ANSWER, confidence=1, tied=False, overlap=1
    ),
    "in words": SHEET.with_columns(notes=pl.format("a, because of {}", "text")),
    "raw labels": LABELS,
}


@pytest.fixture
def labels(tmp_path):
    LABELS.write_csv(path := tmp_path / "labels.csv")
    return path


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("new", [SHEET, SHEET.clear(), SHEET.select("task", q1=None, q2=None)])
def test_a_table_with_answers_is_kept(tmp_path, ending, new):
    for number, old in enumerate(WITH_ANSWERS.values()):
        write_table(old, path := tmp_path / f"{number}.{ending}")
        before = path.read_bytes()
        write_output(new, path)
        assert (tmp_path / f"{number}-kept.{ending}").read_bytes() == before != path.read_bytes()


def test_a_sheet_that_cannot_be_read_is_kept_and_no_copy_is_replaced(tmp_path):
    texts = ['task,label\nt1,"a\nt2,b\n', "task,label\nt1,b\n"]
    for text in texts:
        (path := tmp_path / "a.csv").write_text(text)
        write_output(SHEET, path)
    assert [(tmp_path / name).read_text() for name in ("a-kept.csv", "a-kept-2.csv")] == texts


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("sheet", [SHEET, SHEET.drop("text"), SHEET.select("task", q1=None, q2=None)])
def test_an_unfilled_sheet_is_replaced(tmp_path, ending, sheet):
    for rows in (sheet, sheet.reverse().head(3)):
        write_output(rows, tmp_path / f"sheet.{ending}")
    assert len(list(tmp_path.iterdir())) == 1


def commands(labels):
    """Each ends in a flag that takes an output."""
    return [
        ("audit", labels, "--size", 3, "-o"),
        ("next", labels, "-o"),
        ("next", labels, "--expert-share", "50%", "-o"),
        ("aggregate", labels, "-o"),
        ("aggregate", labels, "--questions", "answer,other", "-o"),
        ("aggregate", labels, "--probabilities"),
        ("workers", labels, "-o"),
        ("workers", labels, "--confusion"),
        ("simulate", "--tasks", 12, "-o"),
    ]


@pytest.mark.parametrize(
    "old", [WITH_ANSWERS["one answer"].drop("text"), LABELS.select("task", "worker", label="answer")]
)
def test_every_command_keeps_the_answers_that_it_would_replace(command, labels, tmp_path, old):
    for number, words in enumerate(commands(labels)):
        old.write_csv(path := tmp_path / f"{number}.csv")
        run, kept = command(*words, path), tmp_path / f"{number}-kept.csv"
        assert run.status == 0 and f"it is kept as {kept}" in run.err and kept.read_text() == old.write_csv()


def test_a_command_that_is_run_again_leaves_no_copy(command, labels, tmp_path):
    for number, words in enumerate(commands(labels)):
        assert [command(*words, tmp_path / f"{number}.csv").status for _ in range(2)] == [0, 0]
    assert not list(tmp_path.glob("*kept*"))


def test_a_list_for_label_studio_replaces_a_list_but_keeps_an_export(command, labels, tmp_path):
    words = ("next", labels, "-o", path := tmp_path / "round.json")
    assert command(*words).status == command(*words).status == 0 and not list(tmp_path.glob("*kept*"))
    path.write_text(json.dumps([{"id": 1, "data": {"text": "a"}, "annotations": [{"result": []}]}]))
    assert command(*words).status == 0 and "annotations" in (tmp_path / "round-kept.json").read_text()
