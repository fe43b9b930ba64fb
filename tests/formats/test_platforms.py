"""Exports: the public samples, and small ones for what those lack."""

import json

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats.task_data import task_data

SAMPLES = [
    ("mturk/classifier.csv", {}, (180, 90, 31, 6), None),
    ("mturk/one_hot.csv", {"label": "isGoodPoem"}, (180, 60, 38, 2), {"yes": 141, "no": 39}),
    ("mturk/many_per_hit.csv", {"label": "adj_*"}, (900, 300, 45, 3), {"No": 789, "Yes": 94, "Naa": 17}),
    ("label_studio/json_min.json", {}, (60, 20, 3, 2), {"Truck": 24, "No Truck": 36}),
    ("label_studio/rater?.csv", {}, (60, 20, 3, 2), {"truck": 24, "not_truck": 36}),
    ("toloka/assignments.tsv", {}, (600, 106, 87, 2), {"true": 303, "false": 297}),
    ("crowdflower/full_report.csv", {"label": "selected_answer"}, (400, 20, 47, 2), {"yes": 278, "No": 122}),
    ("prodigy/choice.jsonl", {}, (303, 102, 3, 2), {"no distorsión": 188, "distorsión": 115}),
    ("zooniverse/classifications.csv", {"label": "T2"}, (832, 392, 26, 4), None),
    ("wide/three_raters.csv", {"wide": True}, (558, 186, 3, 4), {"P": 311, "S": 130, "E": 116, "N": 1}),
    ("wide/mace_layout.csv", {"wide": True}, (4620, 462, 76, 2), {"before": 2178, "after": 2442}),
]


@pytest.mark.parametrize(("files", "options", "counts", "classes"), SAMPLES, ids=[sample[0] for sample in SAMPLES])
def test_a_public_sample(shared, files, options, counts, classes):
    labels = cc.read((shared / "data" / "exports").glob(files), **options)
    read = labels.to_dict()
    assert (read["labels"], read["tasks"], read["workers"], read["classes"]) == counts
    assert classes in (None, dict(labels.table["label"].value_counts().rows()))
    known = {"toloka": (0, 20, 20), "zooniverse": (21, 0, 0)}.get(files.partition("/")[0], (0, 0, 0))
    assert (read["gold"], read["expert"], read["test_questions"]) == known


def csv(**columns):
    return pl.DataFrame(columns).write_csv()


def choice(label, question="mood"):
    return {"from_name": question, "type": "choices", "value": {"choices": label.split()}}


def note(worker, *results, **flags):
    return {"completed_by": worker, "result": list(results), **flags}


def studio_task(number, *annotations, **data):
    return {"id": number, "data": data, "annotations": list(annotations)}


def flat(number, worker, second, **fields):
    stamp = f"2025-01-01T00:00:{second:02}.000001Z"
    return {"id": number, "annotator": worker, "annotation_id": number, "updated_at": stamp, **fields}


def test_label_studio_json(save):
    first = studio_task(
        1,
        note(1, choice("a")),
        note({"id": 2, "email": "x@example.com"}, choice("b")),
        note(3, choice("a"), was_cancelled=True),
        note(4, choice("b"), ground_truth=True),
        text="hi",
        boxes=[{"x": 1}],
    )
    guesses = {"drafts": [note(5, choice("a"))], "predictions": [note(6, choice("a"))]}
    labels = cc.read(save([first | guesses, studio_task(2, text="yo")]))
    assert labels.table.rows() == [("1", "1", "a"), ("1", "2", "b")]
    assert (labels._votes.gold.tolist(), labels.to_dict()["left_out"]) == ([1, -1], {"skipped": 1})
    assert task_data(labels, pl.Series(["2", "1"])) == [{"text": "yo"}, first["data"]]


def test_several_questions_are_listed(save):
    span = {"from_name": "names", "type": "labels", "value": {"start": 0, "end": 2, "labels": ["x"]}}
    path = save([studio_task(1, note(1, choice("a"), choice("z", "topic"), span))])
    with pytest.raises(
        cc.InputError, match=r"'mood', 'topic', 'names' \(not a single choice\). Choose one with --label"
    ):
        cc.read(path)
    with pytest.raises(cc.InputError, match="no question 'tone'"):
        cc.read(path, label="tone")
    assert cc.read(path, label="Topic").table.rows() == [("1", "1", "z")]


@pytest.mark.parametrize(
    "content",
    [
        [studio_task(1, note(1, choice("a b")))],
        [studio_task(1, note(1, {"from_name": "box", "type": "rectanglelabels", "value": {"x": 1}}))],
        [studio_task(1, note(1, {**choice("a"), "value": {"start": 0, "choices": ["a"]}}))],
        [flat(1, 1, 0, mood={"choices": ["a", "b"]})],
        [flat(1, 1, 0, text="hi", names=[{"start": 0, "labels": ["x"]}])],
        [{"_input_hash": 1, "_session_id": "x", "answer": "accept", "spans": [{"start": 0}]}],
        [{"_input_hash": 1, "_session_id": "x", "answer": "accept", "options": [1], "accept": ["a", "b"]}],
        "HITId,WorkerId,Answer.x\n1,w,a|b\n",
        "HITId,WorkerId,Answer.x.a,Answer.x.b\n1,w,true,true\n2,w,true,true\n",
        '_unit_id,_worker_id,q\n1,w,"a\nb"\n',
    ],
)
def test_only_single_choices_are_read(save, content):
    with pytest.raises(cc.InputError, match="Only single-choice labels"):
        cc.read(save(content))


def test_label_studio_data_is_not_taken_for_the_label(save):
    records = [flat(task, worker, 0, source="web", mood="ab"[worker]) for task in (1, 2) for worker in (0, 1)]
    assert cc.read(save(records))._ids.classes.to_list() == ["a", "b"]
    with pytest.raises(cc.InputError, match="'source', 'mood'"):
        cc.read(save(records[::2]))


def test_separate_installs_of_label_studio(save):
    ann = save([flat(1, 1, 1, text="hi", label="a"), flat(2, 1, 2, text="yo", label="a")], "ann.json")
    bob = save([flat(1, 1, 3, text="yo", label="b"), flat(2, 1, 4, text="hi", label="b")], "bob.json")
    expected = [("hi", "ann", "a"), ("hi", "bob", "b"), ("yo", "ann", "a"), ("yo", "bob", "b")]
    assert cc.read([ann, bob]).table.rows() == expected
    later = save([flat(9, 7, 5, text="hi", crowdcost_task="hi", label="a")], "later.json")
    assert cc.read([later, ann, bob]).table.rows() == [("hi", "7", "a"), *expected]


def test_a_stray_comment_is_not_taken_for_the_label(save):
    records = [flat(task, worker, 0, mood="a") for task in (1, 2, 3) for worker in (0, 1)]
    assert cc.read(save([records[0] | {"comment": "hm"}, *records[1:]])).to_dict()["labels"] == 6
    with pytest.raises(cc.InputError, match="holds no answers"):
        cc.read(save([flat(task, 1, 0, text=f"text {task}") for task in range(9)]))


def test_experts_can_answer_in_label_studio(save):
    pilot = save("task,worker,label\n1,x,a\n2,x,a\n")
    for export in (
        [flat(1, 1, 0, crowdcost_task="2", label="b")],
        [studio_task(1, note(1, choice("b")), crowdcost_task="2")],
    ):
        assert cc.read(pilot, expert=save(export))._votes.expert.tolist() == [-1, 1]


def test_two_exports_of_one_label_studio_project(save):
    records = [flat(1, 1, 1, text="hi", label="a"), flat(2, 1, 2, text="yo", label="a")]
    labels = cc.read([save(records[:1], "monday.json"), save(records, "friday.json")])
    assert labels.table.rows() == [("1", "1", "a"), ("2", "1", "a")]


def test_mechanical_turk_forms(save):
    ticks = [(True, False), (False, True), (False, False), (True, True), (True, False)]
    common = {"HITId": "h", "WorkerId": list("vwxyz"), "AssignmentStatus": ["Approved", *["Submitted"] * 3, "Rejected"]}
    forms = [
        {"Answer.taskAnswers": [json.dumps([{"q": {"yes": yes, "no": no}}]) for yes, no in ticks]},
        {"Answer.q.yes": [yes for yes, _ in ticks], "Answer.q.no": [no for _, no in ticks]},
    ]
    for form in forms:
        labels = cc.read(save(csv(**common, **form)), label="Answer.q")
        assert labels.table.rows() == [("h", "v", "yes"), ("h", "w", "no")]
        assert labels.to_dict()["left_out"] == {"rejected": 1, "with no label": 1, "with several choices": 1}


def test_a_last_hit_with_spare_slots(save):
    labels = cc.read(save("HITId,WorkerId,Answer.q1,Answer.q2\ng,w,a,b\nh,w,a,\n"), label="q*")
    assert labels._ids.tasks.to_list() == ["g:q1", "g:q2", "h:q1"]


def test_toloka_without_task_ids(save):
    header = "INPUT:a\tINPUT:b\tOUTPUT:r\tGOLDEN:r\tASSIGNMENT:worker_id\tASSIGNMENT:status\n"
    path = save(
        header + "p\tq r\tyes\tno\tw\tAPPROVED\n\t\t\t\t\t\np q\tr\tno\t\tw\tSUBMITTED\np q\tr\tno\t\tx\tREJECTED\n"
    )
    read = cc.read(path).to_dict()
    assert (read["labels"], read["tasks"], read["gold"], read["test_questions"]) == (2, 2, 0, 1)
    read = cc.read(path, gold="GOLDEN:r").to_dict()
    assert (read["gold"], read["expert"]) == (1, 0)


def test_crowdflower(save):
    labels = cc.read(
        save('_unit_id,_worker_id,_tainted,q,q_gold,text\n1,w,false,a,b,hi\n1,x,true,a,b,hi\n2,w,false,a,"a\nb",yo\n')
    )
    assert labels.table.rows() == [("1", "w", "a"), ("2", "w", "a")]
    assert (labels._votes.expert.tolist(), labels.to_dict()["left_out"]) == ([1, -1], {"tainted": 1})
    with pytest.raises(cc.InputError, match="aggregated report"):
        cc.read(save("_unit_id,_unit_state,q,q:confidence\n1,finalized,a,0.9\n"))


def test_prodigy_without_options(save):
    decisions = [("SPAM", "x", "accept"), ("SPAM", "y", "reject"), ("SPAM", "z", "ignore"), ("RUDE", "x", "reject")]
    lines = [{"_input_hash": -5, "label": asked, "_session_id": who, "answer": said} for asked, who, said in decisions]
    assert cc.read(save(lines[:3], "a.jsonl")).table.rows() == [("-5", "x", "accept"), ("-5", "y", "reject")]
    with pytest.raises(cc.InputError, match="'SPAM', 'RUDE'"):
        cc.read(save(lines, "b.jsonl"))


def test_zooniverse_workflows_are_not_mixed(save):
    steps = [json.dumps([{"task": "T0", "value": value}]) for value in ("cat", "red")]
    path = save(csv(subject_ids=[1, 2], user_name="w", workflow_id=[7, 8], annotations=steps))
    with pytest.raises(cc.InputError, match="'7:T0', '8:T0'"):
        cc.read(path, label="T0")
    labels = cc.read(path, label="8:T0")
    assert (labels.table.rows(), labels.to_dict()["tasks"]) == ([("2", "w", "red")], 1)


def test_the_format_can_be_forced(save):
    path = save("HITId,WorkerId,AssignmentStatus,label\nh,w,Rejected,a\n")
    assert cc.read(path, format="long").table.rows() == [("h", "w", "a")]
    with pytest.raises(cc.InputError, match="no column 'annotations'"):
        cc.read(path, format="zooniverse")
