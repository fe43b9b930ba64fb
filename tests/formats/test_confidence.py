"""A long table's `confidence` column stays with its labels, and never stops a file from being read."""

from datetime import date
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import crowdcost as cc
from crowdcost.formats.task_data import task_data
from crowdcost.formats.task_lists import read_tasks, with_tasks

BARE = pl.DataFrame({"task": ["1", "2", "3"], "worker": "w", "label": ["a", "b", "a"]})


def scored(labels):
    return labels.table.with_columns(labels.confidence).rows()


def with_cells(save, cells):
    rows = "".join(f"{task};w;{label};{cell}\n" for task, label, cell in zip("123", "aba", cells, strict=True))
    return cc.read(save(f"task;worker;label;CONFIDENCE\n{rows}"))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["0.85", "", " 1e-3 "], [0.85, None, 0.001]),
        (["85", "NA", "3"], [85, None, 3]),
        (["85%", "12,5\xa0%", "0,5"], [0.85, 0.125, 0.5]),
        (["0,850", "1,000", "-"], [0.85, 1, None]),
        (["-1", "\N{MINUS SIGN}0.25", "nan"], [-1, -0.25, None]),
    ],
)
def test_numbers_as_people_save_them(save, cells, numbers):
    labels = with_cells(save, cells)
    assert_frame_equal(labels.table, BARE)
    assert labels.confidence.to_list() == numbers
    assert labels.to_dict()["confidence"] == 3 - numbers.count(None)


@pytest.mark.parametrize(
    ("cells", "fault"),
    [
        (["high", "low", ""], "line 2: 'high' is not a plain number"),
        (["0.5", "0.7", "unsure"], "line 4: 'unsure' is not a plain number"),
        (["900", "1,234", "5"], "line 3: '1,234' is not a plain number"),
        (["1.234", "0,5", "5"], "line 3: '0,5' is not a plain number"),
        (["1", "inf", "5"], "line 3: 'inf' is not a plain number"),
        (["85%", "80", ""], "line 3: '80' has no %"),
    ],
)
def test_what_is_not_plainly_a_number_gives_a_notice(save, cells, fault):
    labels = with_cells(save, cells)
    assert_frame_equal(labels.table, BARE)
    assert (labels.confidence, labels.to_dict()["confidence"]) == (None, 0)
    (notice,) = labels.notices
    assert notice.startswith("The confidence was not read") and fault in notice


def test_each_worker_has_a_scale_of_their_own(save):
    labels = cc.read(save("task,worker,label,confidence\n1,x,a,85%\n1,y,a,4\n"))
    assert labels.confidence.to_list() == [0.85, 4]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([0.5, float("nan"), None], [0.5, None, None]),
        ([5, None, 1], [5, None, 1]),
        ([Decimal("0.5"), Decimal("1.5"), None], [0.5, 1.5, None]),
        (pl.Series(["5%", None, "1%"], dtype=pl.Categorical), [0.05, None, 0.01]),
        ([True, False, True], None),
        ([date(2025, 1, 1)] * 3, None),
        ([[0.1, 0.9]] * 3, None),
        ([b"\xff"] * 3, None),
    ],
)
def test_any_type_of_column_in_a_frame_or_parquet(tmp_path, cells, numbers):
    frame = BARE.with_columns(confidence=pl.Series(cells))
    frame.write_parquet(tmp_path / "labels.parquet")
    for labels in (cc.read(frame), cc.read(tmp_path / "labels.parquet")):
        assert_frame_equal(labels.table, BARE)
        assert (labels.confidence if numbers is None else labels.confidence.to_list()) == numbers
        assert ("was not read" in labels.notices[0]) == (numbers is None)


def test_a_pandas_frame():
    frame = pd.DataFrame({**BARE.to_dict(as_series=False), "Confidence": [0.5, None, 1]})
    assert cc.read(frame).confidence.to_list() == [0.5, None, 1]


@pytest.mark.parametrize("name", ["label:confidence", "_trust", "confidence_interval"])
def test_other_columns_are_not_taken_for_it(name):
    labels = cc.read(BARE.with_columns(pl.lit(0.5).alias(name)))
    assert (labels.confidence, labels.notices) == (None, ())


def test_an_empty_column_and_one_that_has_another_role_are_no_confidence():
    empty = cc.read(BARE.with_columns(confidence=None))
    assert (empty.confidence, empty.notices) == (None, ())
    assert cc.read(BARE.with_columns(confidence=1), label="confidence").confidence is None


@pytest.mark.parametrize(
    ("header", "options", "cause"),
    [
        ("task,worker,label,confidence,confidence", {}, "could be in any of"),
        ("task,worker,q1,q2,confidence", {"label": "q*"}, "a row has several labels"),
    ],
)
def test_it_is_not_guessed_which_label_has_which(save, header, options, cause):
    labels = cc.read(save(f"{header}\n1,x,1,1,0.5\n"), **options)
    assert labels.confidence is None and cause in labels.notices[0]


def test_files_with_and_without_it_and_rows_that_are_left_out(save):
    header = "task,worker,label,confidence\n"
    first = save(f"{header}2,y,b,0.2\n,,,\n1,z,,0.3\n{header}1,y,a,0.4\n1,v,NA,0.5\n", "first.csv")
    second = save("task,worker,label\n1,x,b\n2,y,b\n", "second.csv")
    for files in ([first, second], [second, first]):
        assert scored(cc.read(files, missing="NA")) == [
            ("1", "x", "b", None),
            ("1", "y", "a", 0.4),
            ("2", "y", "b", 0.2),
        ]


ROWS = st.tuples(*map(st.sampled_from, ([1, 2], "xy", ["a", "a", "b", None], [-1.0, 0.5, 0.9, None], [1, 2, 3])))


@given(st.lists(ROWS, max_size=12), st.booleans())
def test_the_kept_repeat_keeps_its_own(rows, has_times):
    rows = [*rows, (3, "x", "a", 0.1, 1)]
    expected = []
    for pair in sorted({row[:2] for row in rows if row[2]}):
        own = [row for row in rows if row[:2] == pair and row[2]]
        latest = [row for row in own if not has_times or row[4] == max(row[4] for row in own)]
        scores = {row[3] for row in latest} - {None}
        if len({row[2] for row in latest}) == 1:
            expected.append((*latest[0][:3], scores.pop() if len(scores) == 1 else None))
    frame = pl.DataFrame(rows, ["task", "worker", "label", "confidence", "time" if has_times else "x"], orient="row")
    time = "time" if has_times else None
    assert scored(cc.read(frame, time=time)) == scored(cc.read(frame.reverse(), time=time)) == expected


def test_it_follows_its_label_when_new_tasks_change_the_order():
    labels = cc.read(pl.DataFrame({"task": [2, 10], "worker": "w", "label": "a", "confidence": [0.2, 0.1]}))
    assert scored(with_tasks(labels, read_tasks(["new"]))) == [("10", "w", "a", 0.1), ("2", "w", "a", 0.2)]


def test_it_is_not_shown_to_the_next_workers():
    labels = cc.read(BARE.with_columns(confidence=0.5, text=pl.lit("Hello")))
    assert task_data(labels, BARE["task"][:1]) == [{"text": "Hello"}]


def test_the_command_says_how_many_labels_have_one(command, save):
    run = command("aggregate", save("task,worker,label,confidence\n1,x,a,0.9\n1,y,a,\n"), "--method", "majority")
    assert run.err.splitlines()[1] == "Read the confidence of 1 label."
