"""Files that can be read in a wrong way without any error. Each must be read rightly, refused, or pointed out."""

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.cli.inputs import Reading
from crowdcost.formats.task_lists import read_tasks

TRUTH = {f"t{number}": ["yes", "no"][number % 2] for number in range(12)}


def table(header, row):
    """A line per task, in which `{t}` is the task, `{y}` its class and `{n}` a small number."""
    rows = [row.format(t=task, y=label, n=n % 3) for n, (task, label) in enumerate(TRUTH.items())]
    return "\n".join([header, *rows]) + "\n"


LONG = table("task,worker,label", "{t},ann,{y}\n{t},bob,{y}")
WIDE = table("tweet,ann,bob", "{t},{y},{y}")
ROWS = sorted((task, worker, label) for task, label in TRUTH.items() for worker in ("ann", "bob"))

WIDE_FILES = {
    "semicolons, and commas in the text": table("id;text, as shown;ann;bob", "{t};Well, {t}, then;{y};{y}"),
    "tabs, and commas in a name": table("id\tsource, year\tann\tbob", "{t}\tweb\t{y}\t{y}"),
    "a title of two cells": "Pilot,March 2024\n" + WIDE,
    "joined files": WIDE.replace("t6,", "Tweet,Ann,Bob\nt6,"),
    "final labels": table("id,label,ann,bob,Majority label", "{t},{y},{y},{y},{y}"),
}


@pytest.mark.parametrize("content", WIDE_FILES.values(), ids=WIDE_FILES)
def test_only_workers_labels_come_from_a_wide_file(save, content):
    assert cc.read(save(content), wide=True).table.rows() == ROWS


def test_wide_columns_of_two_kinds_are_not_all_workers(save):
    path = save(table("id,ann,ann sure,bob,bob sure", "{t},{y},{n},{y},{n}"))
    with pytest.raises(cc.InputError, match=r"'ann', 'bob' have no value in common with 'ann sure'.*--label"):
        cc.read(path, wide=True)
    assert cc.read(path, wide=True, label="ann,bob").table.rows() == ROWS


def test_the_workers_of_a_wide_file_are_named(save):
    labels = cc.read(save(table("id,label,label 2,batch", "{t},{n},{n},1")), wide=True)
    assert "Took 'label', 'label 2', 'batch' for the workers" in labels.notices[0]


@pytest.mark.parametrize("gap", ["NA", "skip"])
def test_gaps_do_not_decide_who_is_a_worker(save, gap):
    content = table("id,ann,bob,cy", "{t},{y},{y}," + gap).replace(f"t0,yes,yes,{gap}", "t0,yes,yes,no")
    assert ("t0", "cy", "no") in cc.read(save(content), wide=True, missing=gap).table.rows()


def test_a_row_of_classes_named_like_columns_is_no_header(save):
    labels = cc.read(save(table("tweet,ann,bob", "{t},question,answer") + "u,answer,question\n"), wide=True)
    assert (labels.to_dict()["labels"], labels._ids.workers.to_list()) == (26, ["ann", "bob"])


def test_a_named_index_holds_the_tasks():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"ann": [1, 2, 3]}, index=pd.Index([3, 1, 2], name="essay"))
    assert cc.read(frame, wide=True).table.rows() == [(1, "ann", 2), (2, "ann", 3), (3, "ann", 1)]


def test_a_joined_files_header_in_another_case_or_order(save):
    assert cc.read(save(LONG.replace("t6,ann", "Task,Worker,Label\nt6,ann"))).table.rows() == ROWS
    with pytest.raises(cc.InputError, match="line 26: the header comes again with its columns in another order"):
        cc.read(save(LONG + "worker,task,label\ncy,t0,yes\n"))
    with pytest.raises(cc.InputError, match="more cells"):
        cc.read(save(LONG + "task,worker,label,note\nt0,cy,yes,hard\n"))


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        ("id,file,rater,label\n1,a.jpg,ann,yes\n2,a.jpg,bob,no\n", "choose among 'file' with --task"),
        (table("task,file,rater,label", "sentiment,{t},ann,yes"), "check --task and --worker"),
        (LONG + "Total,2,24\n", "Took 'Total' for a task"),
    ],
)
def test_a_doubtful_task_is_pointed_out(save, content, notice):
    assert notice in " ".join(cc.read(save(content)).notices)


def test_lists_as_pandas_saves_them(save):
    assert cc.read(save(LONG.replace("yes", "['yes']"))).table.rows() == ROWS
    with pytest.raises(cc.InputError, match="single-choice"):
        cc.read(save(LONG.replace("yes", "\"['yes', 'no']\"")))


@pytest.mark.parametrize("gold", [table("file,truth", "{t},{y}"), table("task,label,correct label", "{t},no,{y}")])
def test_gold_under_other_headers(save, gold):
    labels = cc.read(save(LONG), gold=save(gold, "gold.csv"))
    assert labels._ids.classes.gather(labels._votes.gold).to_list() == [TRUTH[task] for task in sorted(TRUTH)]


@pytest.mark.parametrize(
    ("kind", "answers"),
    [
        ("gold", table("task,label", "{t},{n}")),
        ("gold", table("task,label,gold", "{t},{y},TRUE")),
        ("expert", table("task,label,expert", "{t},{y},Kim")),
    ],
)
def test_answers_that_share_no_class_with_the_labels(save, kind, answers):
    files = {"source": save(LONG), kind: save(answers, "answers.csv")}
    with pytest.raises(cc.InputError, match="the workers' labels are 'no', 'yes'"):
        cc.read(**files)
    assert cc.read(**files, exact_labels=True).to_dict()[kind] == 12


@pytest.mark.parametrize(
    ("earlier", "later", "counts"),
    [
        ("Tue Jan 02 2024 10:00:00 GMT+0200 (Eastern European Time)", "Tue Jan 02 2024 09:00:00 GMT+0000", True),
        ("2024-01-02 09:00 CET", "2024-01-02 10:00 CET", True),
        ("1704067200000", "1704067300", True),
        ("1704067200000", "2024-01-02", True),
        ("2024-01-02 10:00 CET", "2024-01-02 09:00 EST", False),
        ("2024-01-01", "45293.5", False),
        ("2024-01-01 09:00", "10:00", False),
    ],
)
def test_times_in_different_spellings(save, earlier, later, counts):
    labels = cc.read(save(f"task,worker,label,time\n1,x,old,{earlier}\n1,x,new,{later}\n2,x,other,\n"))
    assert labels.table.filter(pl.col("task") == "1")["label"].to_list() == ["new"] * counts


def test_the_encoding_applies_to_a_list_of_tasks(save):
    path = save("task\nдом\n".encode("cp1251"))
    assert read_tasks(path, Reading(encoding="cp1251").options())["task"].to_list() == ["дом"]
