import json

import polars as pl
import pytest

import crowdcost as cc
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
    "raw labels": LABELS,
}


@pytest.fixture
def labels(tmp_path):
    LABELS.write_csv(path := tmp_path / "labels.csv")
    return path


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_a_table_with_answers_is_never_replaced(tmp_path, ending):
    for number, old in enumerate(WITH_ANSWERS.values()):
        write_table(old, path := tmp_path / f"{number}.{ending}")
        before = path.read_bytes()
        with pytest.raises(cc.InputError, match="may hold answers"):
            write_table(SHEET, path)
        assert path.read_bytes() == before


def test_a_sheet_that_cannot_be_read_is_kept(save):
    with pytest.raises(cc.InputError, match="may hold answers"):
        write_table(SHEET, save('task,label\nt1,"a\nt2,b\n'))


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet", "jsonl"])
def test_an_unfilled_sheet_is_replaced(tmp_path, ending):
    with_data = SHEET.with_columns(category=pl.lit("news"))
    for sheet in (SHEET, SHEET.select("task", q1=None, q2=None), SHEET.clear(), with_data, with_data.reverse()):
        write_table(sheet, tmp_path / f"sheet.{ending}")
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


def test_no_command_writes_over_a_filled_sheet(command, labels, tmp_path):
    WITH_ANSWERS["one answer"].write_csv(sheet := tmp_path / "sheet.csv")
    before = sheet.read_bytes()
    for words in commands(labels):
        run = command(*words, sheet)
        assert (run.status, sheet.read_bytes()) == (2, before) and "may hold answers" in run.err


def test_each_command_replaces_what_the_one_before_wrote(command, labels, tmp_path):
    for words in commands(labels):
        assert command(*words, tmp_path / "out.csv").status == 0, words
    for seed in range(2):
        assert (
            command("simulate", "--seed", seed, "-o", tmp_path / "out.csv", "--truth", tmp_path / "t.csv").status == 0
        )


def test_a_list_for_label_studio_replaces_a_list_but_no_export(command, labels, tmp_path):
    words = ("next", labels, "-o", path := tmp_path / "round.json")
    assert command(*words).status == command(*words).status == 0
    path.write_text(json.dumps([{"id": 1, "data": {"text": "a"}, "annotations": [{"result": []}]}]))
    assert command(*words).status == 2 and "annotations" in path.read_text()
