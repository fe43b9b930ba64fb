"""Ids, classes, repeats and known answers, on frames."""

import json
import pickle
import subprocess
import sys
import uuid
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats import coding
from crowdcost.formats.cleaning import repeats
from crowdcost.formats.tables import table


def words(text):
    """A word is a task and a position is a worker; `.` is no row, and `_` a row with an empty label."""
    rows = [
        (f"t{task}", f"w{worker}", "" if label == "_" else label)
        for task, word in enumerate(text.split())
        for worker, label in enumerate(word)
        if label != "."
    ]
    return frame(*rows)


def frame(*rows):
    return pl.DataFrame(rows, schema=["task", "worker", "label", "time"][: len(rows[0])], orient="row")


def one_task(*labels):
    return frame(*[("t", f"w{worker}", label) for worker, label in enumerate(labels)])


def answers(*rows):
    return pl.DataFrame(rows, schema=["task", "label"], orient="row")


def final(labels):
    return cc.aggregate(labels, method="majority").tasks


def test_an_empty_label_is_none_and_its_task_stays():
    labels = cc.read(words("aaa bbb aab bba __a ___"))
    assert final(labels)["label"].to_list() == ["a", "b", "a", "b", "a", None]
    assert labels.notices == ("Left out 5 rows with no label.",)


def test_a_worker_with_only_empty_labels_has_no_record():
    labels = cc.read(words("aa_ bb_"))
    assert final(labels)["label"].to_list() == ["a", "b"]
    assert labels.to_dict()["workers"] == 2


def test_a_repeated_label_counts_once():
    labels = cc.read(frame(*[("t", "x", "b")] * 3, ("t", "y", "a"), ("t", "z", "a")))
    assert final(labels).select("label", "overlap").row(0) == ("a", 3)
    assert "2 labels that a worker had already given" in labels.notices[0]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (1_700_000_000, 1_700_000_001),
        ("24-03-28", "24-04-28"),
        ("3/28/24 10:00", "4/2/24 9:00"),
        (date(2024, 1, 2), date(2024, 2, 1)),
        ("2024-01-02T10:00:00Z", "2024-01-02T10:00:00.5Z"),
        ("2024-01-02 12:00+03:00", "2024-01-02 10:00 UTC"),
        ("9/30/2018 9:08 AM", "10/1/2018 8:00 AM"),
        ("30.09.2018", "01.10.2018"),
        ("1/2/2024 9:00", "1/2/2024 10:00"),
        ("Sun Nov 01 01:50:00 PDT 2020", "Sun Nov 01 01:10:00 PST 2020"),
    ],
)
@pytest.mark.parametrize("labels", ["ab", "ba"])
def test_the_latest_of_differing_repeats_counts(earlier, later, labels):
    read = cc.read(frame(("t", "x", labels[1], later), ("t", "x", labels[0], earlier)))
    assert read.table["label"].to_list() == [labels[1]]
    assert read.to_dict()["left_out"] == {"replaced by a later label": 1}


@pytest.mark.parametrize("times", [(None, None), ("5", "5"), ("5", None), ("soon", "later"), ("1/2/2024", "2/1/2024")])
def test_differing_repeats_in_no_clear_order_do_not_count(times):
    labels = cc.read(frame(("t", "x", "a", times[0]), ("t", "x", "b", times[1]), ("t", "y", "c", "")))
    assert labels.table.rows() == [("t", "y", "c")]
    assert labels.to_dict()["classes"] == 1
    assert "contradicted" in labels.notices[0]


def test_ids_are_trimmed_text():
    labels = cc.read(frame(("007", "x", "a"), ("7", "x", "a"), (" 7\u00a0", " y", "a")))
    assert labels.table.select("task", "worker").rows() == [("007", "x"), ("7", "x"), ("7", "y")]


@pytest.mark.parametrize(
    ("usual", "other"), [("cat", "CAT"), ("cat", " cat "), ("caf\u00e9", "cafe\u0301"), ("1", "1.0"), ("1.0", "1")]
)
def test_spellings_merge_into_the_commonest(usual, other):
    labels = cc.read(one_task(other, usual, usual), gold=answers(("t", other)))
    assert labels._ids.classes.to_list() == [usual]
    assert labels._votes.gold.tolist() == [0]
    assert "--exact-labels" in labels.notices[0]
    assert cc.read(one_task(other, usual), exact_labels=True).to_dict()["classes"] == 2


@pytest.mark.parametrize(
    ("rows", "doubt"),
    [
        (frame(("7", "x", "a"), ("7.0", "y", "a")), "different tasks: '7', '7.0'"),
        (frame(("7", "Bob", "a"), ("8", "bob", "a")), "different workers: 'Bob', 'bob'"),
        (frame(("1.23457E+17", "x", "a")), "real ids were lost"),
        (one_task(*["yes"] * 50, "yse"), "only once, and kept as a class: 'yse'"),
        (one_task(*map(str, range(50))), "free text"),
    ],
)
def test_a_likely_slip_gets_a_notice(rows, doubt):
    assert doubt in cc.read(rows).notices[0]


def test_a_wide_pandas_frame_takes_its_ids_from_the_index():
    labels = cc.read(pd.DataFrame({"ann": ["a", "b"], "bob": ["a", None]}), wide=True)
    assert labels.table.rows() == [(0, "ann", "a"), (0, "bob", "a"), (1, "ann", "b")]


def test_numbers_that_may_be_codes_stay_apart():
    assert cc.read(one_task("1.1", "1.10", "01", "1", "1,000")).to_dict()["classes"] == 5


def test_na_is_a_class_unless_named_missing():
    assert "--missing" in cc.read(one_task("a", "NA")).notices[0]
    assert cc.read(one_task("a", "NA", "na", "None"), missing=["NA", "none"]).table["label"].to_list() == ["a"]
    assert cc.read(one_task(1, -1), missing=-1).table["label"].to_list() == [1]


def test_gold_pins_its_task():
    tasks = final(cc.read(words("aab"), gold=answers(("t0", "b"))))
    assert tasks.select("label", "confidence").row(0) == ("b", 1)


def test_gold_can_be_a_class_that_nobody_gave():
    labels = cc.read(words("aaa bbb aab bba"), gold=answers(("t0", "c")))
    assert final(labels)["label"].to_list() == ["c", "b", "a", "b"]
    assert "No worker gave 'c'" in labels.notices[0]


def test_gold_that_matches_no_task_shows_an_id_from_each_side():
    with pytest.raises(cc.InputError, match=r"'img0'.*'t0'"):
        cc.read(words("ab"), gold=answers(("img0", "a")))


def test_gold_for_other_tasks_is_counted_and_adds_no_class():
    labels = cc.read(words("ab"), gold=answers(("t0", "a"), ("t9", "z")))
    assert labels.to_dict()["classes"] == 2
    assert "1 gold answer for tasks that are not among the labels: 't9'" in labels.notices[0]


@pytest.mark.parametrize("gold", [answers(("t1", "a"), ("t1", "b")), [answers(("t1", "a")), answers(("t1", "b"))]])
def test_gold_with_two_classes_names_the_task(gold):
    with pytest.raises(cc.InputError, match="task 't1' give more than one class"):
        cc.read(words("ab ab"), gold=gold)


@pytest.mark.parametrize("empty", [pl.DataFrame(), answers(("t", "a")).clear(), pd.DataFrame(), []])
def test_known_answers_may_be_empty(empty):
    read = cc.read(words("ab"), gold=empty, expert=empty).to_dict()
    assert (read["gold"], read["expert"], read["notices"]) == (0, 0, [])


def test_known_answers_come_from_columns():
    rows = words("ab ab").with_columns(
        Truth=pl.Series(["a", None, None, None]), check=pl.Series([None, None, "b", "b"])
    )
    votes = cc.read(rows, expert="check")._votes
    assert (votes.gold.tolist(), votes.expert.tolist()) == ([0, -1], [-1, 1])
    votes = cc.read(rows, expert="truth")._votes
    assert (votes.gold.tolist(), votes.expert.tolist()) == ([-1, -1], [0, -1])
    assert cc.read(rows, gold=answers(("t1", "b")))._votes.gold.tolist() == [-1, 1]
    with pytest.raises(cc.InputError, match="neither a file nor a spare column"):
        cc.read(rows, gold="verdict")


def test_a_column_that_flags_gold_rows_is_not_gold():
    labels = cc.read(words("ab ab").with_columns(gold=pl.col("task") == "t0"))
    assert (labels.to_dict()["gold"], labels.to_dict()["classes"]) == (0, 2)
    assert "flags" in labels.notices[0]


@pytest.mark.parametrize(
    "column",
    [
        pl.Series([10, 2], dtype=pl.UInt8),
        pl.Series([True, False]),
        pl.Series([1.5, 1.0]),
        pl.Series(["worker", "task"]),
        pl.Series(["b", "a"], dtype=pl.Categorical),
        pl.Series(["b", "a"], dtype=pl.Enum(["b", "unused", "a"])),
        pl.Series([date(2024, 2, 1), date(2024, 1, 2)]),
    ],
)
def test_ids_and_labels_keep_their_type(column):
    rows = pl.DataFrame({"task": column, "worker": column, "label": column})
    labels = cc.read(rows, gold=rows.select("task", "label").head(1).cast(pl.String))
    assert labels.table.schema == rows.schema
    assert labels.table.rows() == rows.reverse().rows()
    assert final(labels)["label"].to_list() == column.reverse().to_list()
    assert labels._votes.gold.tolist() == [-1, 1]


def test_gold_of_another_type_is_refused():
    with pytest.raises(cc.InputError, match="known answers include 'cat'"):
        cc.read(one_task(0, 1), gold=answers(("t", "cat")))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (pd.Categorical(["b", None, "a"], categories=["z", "b", "a"]), ["b", "a"]),
        (pd.Categorical([2, None, 1]), [2, 1]),
        (pd.array([2, None, 1], dtype="Int64"), [2, 1]),
        (pd.array([True, None, False], dtype="boolean"), [True, False]),
        ([2, np.nan, 1], [2.0, 1.0]),
        (["b", np.nan, 1], ["b", "1"]),
        ([["b"], [], ["a"]], ["b", "a"]),
    ],
)
def test_pandas_columns(labels, expected):
    rows = pd.DataFrame({"task": [1, 2, 3], "worker": "x", "label": labels}).set_index("task")
    read = cc.read(rows, gold=pd.Series(expected[:1], index=pd.Index([1], name="task")))
    assert read.table.select("task", "label").rows() == list(zip([1, 3], expected, strict=True))
    assert (read.to_dict()["gold"], read.to_dict()["classes"]) == (1, 2)


def test_uuids_in_pandas_are_text():
    task = uuid.UUID(int=7)
    assert cc.read(pd.DataFrame({"task": [task], "worker": "x", "label": "a"})).table["task"][0] == str(task)


def test_pandas_needs_no_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import crowdcost, pandas
frame = pandas.DataFrame({"task": ["t"], "worker": ["w"], "label": pandas.Categorical(["a"])})
print(crowdcost.read(frame).table.rows())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[('t', 'w', 'a')]\n"


def test_all_faults_are_reported_together():
    with pytest.raises(cc.InputError) as caught:
        cc.read(frame(("t", "", "a"), (None, "x", "a"), ("t", "y", "a"), ("u", " ", "a")), gold=answers(("q", "a")))
    for fault in ("rows 1, 4: no worker id", "row 2: no task id", "No gold answer matches"):
        assert fault in str(caught.value)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {}, "at least one file"),
        (3, {}, "Expected a path"),
        (words("a").clear(), {}, "no rows"),
        (words("__"), {}, "no labels"),
        (words("a"), {"format": "excel"}, "format must be one of"),
        (words("a"), {"wide": True, "format": "long"}, "disagree"),
        (words("a"), {"task": 3}, "task must be text"),
        (words("a"), {"task": "label", "label": "label"}, "as well"),
        (words("a"), {"separator": "ab"}, "one plain character"),
        (words("a"), {"encoding": "klingon"}, "encoding must be"),
        (one_task(["a", "b"]), {}, "single-choice"),
        (one_task("x" * 1_001), {}, "free text"),
        (one_task(*range(10_001)), {}, "free text"),
    ],
)
def test_bad_input(source, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(source, **options)


def test_labels_show_and_pickle_themselves():
    labels = pickle.loads(
        pickle.dumps(cc.read(words("ab_").with_columns(text=pl.lit("hi")), gold=answers(("t0", "a"))))
    )
    assert (
        repr(labels)
        == "Labels from a frame: 2 labels, 1 task, 2 workers, 2 classes, 1 gold; left out 1 row with no label."
    )
    assert json.loads(json.dumps(labels.to_dict()))["left_out"] == {"with no label": 1}


def test_a_large_input_agrees_with_a_plain_twin(monkeypatch):
    monkeypatch.setattr(table, "BATCH_ROWS", 7_000)
    monkeypatch.setattr(table, "_LEAST_FOR_THREADS", 1)
    monkeypatch.setattr(repeats, "_BLOCK", 100)
    monkeypatch.setattr(coding, "_PADDED_AT_ONCE", 999)
    rng = np.random.default_rng(0)
    stems = ["id-", "id-é", "id-a-long-shared-stem-", " id-"]
    rows = [
        (f"{stems[stem]}{task}", f"w{worker}", "abc"[label], time)
        for stem, task, worker, label, time in rng.integers([4, 3_000, 4, 3, 3], size=(40_000, 5)).tolist()
    ]
    given = {}
    for task, worker, label, time in rows:
        given.setdefault((task.strip(), worker), {}).setdefault(time, set()).add(label)
    latest = {pair: by_time[max(by_time)] for pair, by_time in given.items()}
    expected = sorted((*pair, *labels) for pair, labels in latest.items() if len(labels) == 1)
    labels = cc.read(frame(*rows, (None, None, None, None)), time="time")
    assert labels.table.rows() == expected
    assert sum(labels.to_dict()["left_out"].values()) == len(rows) + 1 - len(expected)
