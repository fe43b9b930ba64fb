import pandas as pd
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats.options import Options
from crowdcost.formats.task_data import task_data
from crowdcost.formats.task_lists import has_workers, read_answered, read_tasks, with_tasks


@pytest.mark.parametrize(
    "content", ["task\nb\na\nb\n", "b\n\na\n", "Batch 2\nID;text\nb;hi\n;\n a;yo\n", [{"id": "b"}, {"id": "a"}]]
)
def test_a_file_of_tasks(save, content):
    assert read_tasks(save(content))["task"].to_list() == ["b", "a"]


@pytest.mark.parametrize(
    "ids", [[2, 1], (2, 1, 2), pl.Series([2, 1]), pd.Series([2, 1]), pl.DataFrame({"task": [2, 1]})]
)
def test_ids_in_memory(ids):
    assert read_tasks(ids)["task"].to_list() == [2, 1]


def test_an_import_file_is_a_list_of_tasks(save):
    tasks = read_tasks(save([{"data": {"crowdcost_task": "007", "id": 5, "boxes": [1]}}]))
    assert tasks.rows() == [("007", '{"id": 5, "boxes": [1]}')]


def test_data_without_an_id_is_a_fault(save):
    with pytest.raises(cc.InputError, match="line 3: no task id"):
        read_tasks(save("task,text\n1,hi\n,yo\n"))


@pytest.mark.parametrize(("new", "tasks"), [("1", [1, 2, 10]), ("01", ["01", "10", "2"])])
def test_new_tasks_join_the_labelled_ones(save, new, tasks):
    frame = pl.DataFrame(
        {"task": [2, 2, 10], "worker": ["x", "y", "x"], "label": ["a", "b", "b"], "gold": ["a", "a", None]}
    )
    labels = with_tasks(cc.read(frame), read_tasks(save(f"task,text\n{new},hi\n2,yo\n")))
    assert labels._ids.tasks.to_list() == tasks
    assert sorted(labels.table.cast(pl.String).rows()) == [("10", "x", "b"), ("2", "x", "a"), ("2", "y", "b")]
    assert labels._ids.tasks.filter(labels._votes.gold == 0).cast(pl.String).to_list() == ["2"]
    assert task_data(labels, pl.Series([new, "10"])) == [{"text": "hi"}, {}]


def test_final_labels_meet_known_answers(save):
    final = save("task,label,confidence\n1,cat,0.9\n2,,0\n3,dog,0.7\n")
    answered = read_answered(final, pl.DataFrame({"task": [3, 1], "expert": ["CAT", None], "label": "dog"}))
    assert answered.classes.to_list() == ["cat", "dog"]
    assert (answered.label.tolist(), answered.known.tolist()) == ([0, -1, 1], [-1, -1, 0])
    assert not has_workers(final)
    assert has_workers(save("task,rater,label\n1,x,a\n"))


@pytest.mark.parametrize(
    "text", ["task,text\na,hi\nb,yo\n```\n", "```\na\nb\n```", "Sure:\n\n```csv\ntask\na\nb\n```\nDone.\n"]
)
def test_a_markdown_fence_is_no_task(save, text):
    assert read_tasks(save(text))["task"].to_list() == ["a", "b"]


def test_a_fence_among_the_tasks_is_refused(save):
    with pytest.raises(cc.InputError, match="line 3: a Markdown fence"):
        read_tasks(save("task\na\n```\nb\n"))


def test_a_listed_task_can_span_columns(save):
    assert read_tasks(save("q,turn\nx,1\nx,2\n"), Options(task="q,turn"))["task"].to_list() == ["x:1", "x:2"]


def test_a_separator_at_the_end_adds_no_field(save):
    assert read_tasks(save("task,text,\na,hi,\n"))["data"].to_list() == ['{"text":"hi"}']
