"""Labelbox's exports, in the shape that its documentation gives. All are invented."""

import json

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jobs.world import World

import crowdcost as cc


def radio(answer, question="mood", nested=()):
    option = {"name": answer, "value": answer.lower().replace(" ", "_"), "classifications": list(nested)}
    return {"name": question, "radio_answer": option}


def label(worker, *classifications, day=1, objects=(), **performance):
    return {
        "id": f"{worker}-{day}",
        "label_details": {"created_by": worker, "updated_at": f"2025-03-{day:02}T10:00:00.000+00:00"},
        "performance_details": {"skipped": False, **performance},
        "annotations": {"objects": list(objects), "classifications": list(classifications)},
    }


def data_row(name, *labels, metadata=(("batch", "1"),), **ids):
    return {
        "data_row": {"id": name, "row_data": f"https://example.com/{name}.jpg", **ids},
        "metadata_fields": [{"schema_name": key, "value": value} for key, value in dict(metadata).items()],
        "projects": {"p1": {"name": "Pilot", "labels": list(labels)}},
    }


@pytest.fixture
def read(save):
    return lambda *rows, **options: cc.read(save("\n".join(map(json.dumps, rows)), "export.ndjson"), **options)


def test_each_labeller_of_a_consensus_is_a_worker(read):
    labels = read(
        data_row("a", label("ann", radio("Very glad")), label("bob", radio("Sad")), label("cy", skipped=True)),
        data_row("b"),
    )
    assert labels.table.rows() == [("a", "ann", "Very glad"), ("a", "bob", "Sad")]
    assert (labels.to_dict()["tasks"], labels.to_dict()["left_out"]) == (2, {"skipped": 1})


def test_the_task_is_the_global_key_or_else_the_id(read):
    rows = [
        data_row("a", label("ann", radio("x")), global_key="first", external_id="1.jpg"),
        data_row("b", label("ann", radio("y")), external_id="2.jpg"),
    ]
    assert read(*rows).table["task"].to_list() == ["b", "first"]
    assert read(*rows, task="external_id").table["task"].to_list() == ["1.jpg", "2.jpg"]


def test_the_latest_repeat_counts(read):
    labels = read(data_row("a", label("ann", radio("new"), day=9), label("ann", radio("old"), day=2)))
    assert labels.table["label"].to_list() == ["new"]


def test_a_benchmark_is_a_test_question(read):
    scored = [label(worker, radio("sad"), benchmark_reference_label="lead-1") for worker in ("ann", "bob")]
    labels = read(
        data_row("a", label("lead", radio("glad")), *scored), data_row("b", label("ann", radio("sad"), day=2))
    )
    assert labels.to_dict()["test_questions"] == 1
    assert cc.aggregate(labels, method="majority").tasks["label"].to_list() == ["glad", "sad"]


def test_every_kind_of_question_is_listed(read):
    note = {"name": "note", "text_answer": {"content": "blurred"}}
    row = data_row("a", label("ann", radio("dog", "animal", [radio("pug", "breed")]), note, objects=[{"name": "box"}]))
    with pytest.raises(cc.InputError, match=r"'box' \(not a single choice\), 'animal', 'animal > dog > breed', 'note'"):
        read(row)
    for question, answer in {"animal": "dog", "animal > dog > breed": "pug", "note": "blurred"}.items():
        assert read(row, label=question).table["label"].to_list() == [answer]


def test_a_checklist_is_a_list_of_tags(read):
    def ticked(*tags):
        return {"name": "faults", "checklist_answers": [{"name": tag} for tag in tags]}

    row = data_row("a", label("ann", ticked("dark", "blurred")), label("bob", ticked("dark")))
    with pytest.raises(cc.InputError, match="--tags"):
        read(row)
    plain = pl.DataFrame({"task": "a", "worker": ["ann", "bob"], "label": ["dark|blurred", "dark"]})
    assert read(row, tags=True).table.rows() == cc.read(plain, tags=True).table.rows()


def test_projects_are_taken_together_unless_one_is_named(read):
    row = data_row("a", label("ann", radio("glad")))
    row["projects"]["p2"] = {"name": "Check", "labels": [label("bob", radio("sad"))]}
    assert read(row).table["worker"].to_list() == ["ann", "bob"]
    assert "--label 'Check:mood' reads one project" in read(row).notices[0]
    assert read(row, label="Check:mood").table.rows() == [("a", "bob", "sad")]


def test_an_export_without_its_labellers_is_refused(read):
    with pytest.raises(cc.InputError, match="with the label details"):
        read(data_row("a", label("ann", radio("glad")) | {"label_details": None}))


KEYS = ["id", "name", "labels", "label_details", "created_by", "annotations", "classifications", "radio_answer"]
ANY = st.recursive(
    st.none() | st.integers(0, 2) | st.just("a"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=3),
)


@given(stray=ANY)
def test_a_malformed_label_never_changes_a_whole_one(tmp_path_factory, stray):
    path = tmp_path_factory.getbasetemp() / "export.ndjson"
    odd = label("bob", stray, {"name": "other", "radio_answer": stray}, {"name": "more", "checklist_answers": stray})
    path.write_text(json.dumps(data_row("a", label("ann", radio("glad")), odd)))
    assert cc.read(path, label="mood").table.rows() == [("a", "ann", "glad")]


@pytest.mark.parametrize("by_global_key", [False, True])
def test_a_jobs_inbox_finds_the_tasks(tmp_path, by_global_key):
    world = World()
    kinds = {"crowd": 'kind = "files"' + '\nread.task = "global_key"' * by_global_key, "experts": 'kind = "files"'}
    folder = world.folder(tmp_path / "job", kinds)

    def export(work, path):
        rows = []
        for number, part in enumerate(work.partition_by("crowdcost_task")):
            labels = [label(worker, radio(answer)) for worker, answer in part["worker", "answer"].rows()]
            if by_global_key and "wanted" in part:
                rows.append(data_row(f"cl{number}", *labels, global_key=part["crowdcost_task"][0]))
            else:
                rows.append(data_row(f"cl{number}", *labels, metadata=part.drop("worker", "answer").row(0, named=True)))
        path.with_suffix(".ndjson").write_text("\n".join(map(json.dumps, rows)))

    cc.Job.open(folder).run()
    world.answer_sheets(folder, export)
    status = cc.Job.open(folder).run()
    assert world.sold["crowd"] > 0
    assert dict(status.sources["source", "labels"].rows()) == world.sold
