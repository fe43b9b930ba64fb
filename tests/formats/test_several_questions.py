"""Reading several questions per task, and lists of tags."""

import json
import re

import polars as pl
import pytest

import crowdcost as cc

COLUMNS = "task,worker,tone,stars\n1,a,rude,1\n1,b,Rude,2\n2,a,kind,5\n2,b,kind,\n3,c,rude,1\n"
ROWS = (
    "task,worker,question,label\n1,a,tone,rude\n1,b,tone,Rude\n2,a,tone,kind\n2,b,tone,kind\n3,c,tone,rude\n\n"
    "1,a,stars,1\n1,b,stars,2\n2,a,stars,5\n3,c,stars,1\n"
)
ANSWERS = [
    ("1", "a", "rude", "1"),
    ("1", "b", "rude", "2"),
    ("2", "a", "kind", "5"),
    ("2", "b", "kind", None),
    ("3", "c", "rude", "1"),
]
LISTS = [["spam", "violence"], ["spam"], [], ["violence"], ["violence", "spam"], []]
SPELLED = ["spam|violence", "spam", "none", "violence", "spam|violence", "none"]


@pytest.fixture
def file(tmp_path):
    def write(text, name="labels.csv"):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


def tagged(cells):
    return pl.DataFrame({"task": [1, 1, 2, 2, 3, 3], "worker": [*"ababab"], "label": cells})


def gold_of(labels):
    return {
        name: dict(cc.aggregate(own).tasks.filter(own._votes.gold >= 0)["task", "label"].rows())
        for name, own in labels.questions.items()
    }


@pytest.mark.parametrize(
    ("text", "questions"),
    [(COLUMNS, "tone,stars"), (COLUMNS, ["tone", "stars"]), (COLUMNS, "TONE, st*"), (ROWS, "question")],
)
def test_each_question_has_its_own_classes_and_all_share_the_tasks(file, text, questions):
    labels = cc.read(file(text), questions=questions)
    assert labels.table["task", "worker", "tone", "stars"].rows() == ANSWERS
    assert labels.questions["tone"].classes.to_list() == ["kind", "rude"]
    assert labels.questions["stars"].classes.to_list() == ["1", "2", "5"]
    assert "5 labels, 3 tasks, 3 workers, 2 questions" in repr(labels)
    assert any(notice.startswith("tone: Read 'Rude' as 'rude'") for notice in labels.notices)


@pytest.mark.parametrize(
    "names", [["a, b", "c"], ["ok?", "Rate [tone]"], ["1", "2"], ["label", "subject"], ["👍", "👎"]]
)
def test_any_name_is_a_question_and_has_its_own_gold(names):
    decoys = {"oks": "z", "12": "z"}
    frame = pl.DataFrame({"id": 1, "worker": ["a", "b"], names[0]: ["x", "y"], names[1]: ["y", "x"], **decoys})
    labels = cc.read(frame, questions=names, gold=pl.DataFrame({"id": 1, names[1]: "y"}))
    assert gold_of(labels) == {names[0]: {}, names[1]: {1: "y"}}
    assert any(f"no gold answers to {names[0]!r}" in notice for notice in labels.notices)
    assert list(cc.read(frame, questions=names[:1]).questions) == names[:1]


def test_questions_are_matched_across_files_by_more_than_their_letters(file):
    files = [file(f"task,worker,{names}\n1,{n},x,y\n", f"{n}.csv") for n, names in enumerate(["Q1_1,Q_a", "q11,qA"])]
    labels = cc.read(files, questions="q*", gold=file("task,q11\n1,x\n"))
    assert gold_of(labels) == {"Q1_1": {}, "Q_a": {}, "q11": {"1": "x"}}
    assert len(labels.questions["Q_a"].table) == 2


def test_a_wide_table_can_name_each_rows_question(file):
    path = file("task,question,a,b\n1,tone,rude,kind\n1,*,1,2\n2,tone,rude,\n")
    labels = cc.read(path, questions="question", format="wide")
    assert labels.table.rows() == [("1", "a", "1", "rude"), ("1", "b", "2", "kind"), ("2", "a", None, "rude")]


def test_a_question_in_rows_may_be_spelled_in_several_ways(file):
    labels = cc.read(file(ROWS.replace("3,c,tone", "3,c,Tone").replace("stars", "label")), questions="question")
    assert labels.table["task", "worker", "tone", "label"].rows() == ANSWERS


@pytest.mark.parametrize(
    ("text", "notice"),
    [
        ("task,worker,a,b\n1,v,x,\n1,w,,x\n", "'a', 'b' are all the same or blank"),
        ("task,worker,a,b,gold\n1,v,x,y,x\n", "'gold' was not read.*'a_gold'"),
    ],
)
def test_what_may_be_misread_is_said(file, text, notice):
    assert re.search(notice, " ".join(cc.read(file(text), questions="a,b").notices))


def test_a_task_that_lacks_a_question_is_still_one_of_its_tasks(file):
    labels = cc.read(file(ROWS + "0,a,tone,kind\n"), questions="question")
    assert cc.aggregate(labels.questions["stars"]).tasks["task", "overlap"].row(0) == ("0", 0)


def test_a_frames_types_are_kept():
    frame = pl.DataFrame({"task": [1, 1], "worker": [7, 8], "q1": [True, False], "q2": [3, 4]})
    assert cc.read(frame, questions="q*").table.equals(frame)


@pytest.mark.parametrize(
    ("text", "questions", "gold"),
    [
        (COLUMNS, "tone,stars", "task,Tone,stars,text\n1,rude,2,x\n2,kind,,y\n"),
        (COLUMNS, "tone,stars", "task,tone_gold,stars_gold\n1,rude,2\n2,kind,\n"),
        (COLUMNS, "tone,stars", "task,question,label\n1,tone,rude\n2,Tone,kind\n1,stars,2\n1,size,3\n"),
        (ROWS, "question", "task,tone,stars\n1,rude,2\n2,kind,\n"),
        (ROWS, "question", "task,question,gold\n1,tone,rude\n2,tone,kind\n1,stars,2\n"),
    ],
)
def test_gold_comes_in_either_layout(file, text, questions, gold):
    labels = cc.read(file(text), questions=questions, gold=file(gold, "gold.csv"))
    assert gold_of(labels) == {"tone": {"1": "rude", "2": "kind"}, "stars": {"1": "2"}}


def test_a_question_can_have_its_own_gold_and_confidence_columns(file):
    text = "task,worker,q1,q1_gold,q1_confidence,q2,gold\n1,a,x,y,0.5,x,y\n1,b,y,y,0.9,y,y\n"
    labels = cc.read(file(text), questions="q*")
    assert gold_of(labels) == {"q1": {"1": "y"}, "q2": {}}
    assert labels.questions["q1"].confidence.to_list() == [0.5, 0.9]
    assert labels.questions["q2"].confidence is None


def test_classes_can_be_stated_by_question(file):
    labels = cc.read(file(COLUMNS), questions="tone,stars", classes={"Stars": [5, 4, 3, 2, 1]})
    assert labels.questions["stars"].classes.to_list() == [*"54321"]
    assert labels.questions["tone"].classes.to_list() == ["kind", "rude"]


def label_studio(results):
    return json.dumps(
        [
            {
                "id": task,
                "data": {"text": "t"},
                "annotations": [
                    {
                        "completed_by": worker,
                        "result": [
                            {"from_name": name, "type": "choices", "value": {"choices": chosen}}
                            for name, chosen in own.items()
                            if chosen
                        ],
                    }
                    for worker, own in enumerate(results[2 * task : 2 * task + 2])
                ],
            }
            for task in range(len(results) // 2)
        ]
    )


def test_an_export_has_questions_too(file):
    export = file(label_studio([{"tone": ["rude"], "stars": ["1"]}, {"tone": ["kind"], "stars": ["5"]}]), "x.json")
    assert cc.read(export, questions="*").table["tone", "stars"].rows() == [("rude", "1"), ("kind", "5")]
    with pytest.raises(cc.InputError, match="several with --questions"):
        cc.read(export)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (COLUMNS, {"questions": "tone,size"}, "no questions 'tone,size'.*'stars'"),
        (COLUMNS, {"questions": "tone"}, "says? what each row answers.*--questions q1,q2"),
        (COLUMNS, {"questions": "*"}, "cannot be called 'task', 'worker'"),
        (COLUMNS, {"questions": "tone,stars", "gold": "truth"}, "'tone_gold'"),
        (COLUMNS, {"questions": "tone,stars", "classes": {"size": "ab"}}, "classes must list"),
        (COLUMNS, {"questions": "tone,stars", "classes": {"size": [1, 2]}}, "no question 'size'"),
        (COLUMNS, {"label": "tone", "classes": {"tone": [1, 2]}}, "need --questions"),
        (COLUMNS, {"questions": "tone,stars", "tags": True}, "not both"),
        (COLUMNS, {"tags": "|"}, "True or False"),
        (ROWS, {"questions": "question", "gold": pl.DataFrame({"task": 1, "question": "x", "label": 1})}, "none of"),
        (ROWS + "4,a,,kind\n", {"questions": "question"}, "line 12: no question"),
        (ROWS + ",a,stars,3\n", {"questions": "question"}, "stars: .*line 12: no task id"),
        (ROWS + "".join(f"1,a,q{n},x\n" for n in range(99)), {"questions": "question"}, "limit is 100"),
    ],
)
def test_what_cannot_be_read_is_named(file, text, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(file(text), **options)


def test_pooled_questions_take_gold_in_the_same_columns_and_name_the_other_way(file):
    labels = cc.read(file(COLUMNS), label="tone,stars", gold=file("task,tone,stars\n1,rude,2\n", "gold.csv"))
    assert labels.to_dict()["gold"] == 2
    assert any("--questions" in notice for notice in labels.notices)


@pytest.mark.parametrize(
    "cells",
    [
        LISTS,
        SPELLED,
        [json.dumps(own) for own in LISTS],
        [repr(own) for own in LISTS],
        [json.dumps({"tags": own, "why": "because"}) for own in LISTS],
        [f"```json\n{json.dumps(own)}\n```" for own in LISTS],
        [json.dumps({tag: tag in own for tag in ("spam", "violence")}) for own in LISTS],
        *([separator.join(own) for own in LISTS] for separator in ("|", " | ", ";", ", ", "\n")),
        ["{" + ",".join(own) + "}" for own in LISTS],
        [f"Tags: [{', '.join(own)}]" for own in LISTS],
        ["spam|violence", "Spam", "None.", "**violence**", "violence, spam", "no tags"],
    ],
)
def test_a_list_of_tags_is_a_question_for_each(cells):
    labels = cc.read(tagged(cells), tags=True)
    assert labels.table["label"].str.to_lowercase().to_list() == SPELLED
    answers = [own.table["label"].to_list() for own in labels.questions.values()]
    assert answers == [["yes" if tag in own else "no" for own in LISTS] for tag in ("spam", "violence")]


def test_a_tag_may_hold_a_comma():
    cells = ["hate, abuse|spam", "hate, abuse", "spam", "spam", "none", "none"]
    assert list(cc.read(tagged(cells), tags=True).questions) == ["hate, abuse", "spam"]
    stated = cc.read(tagged(["spam", *cells[1:]]), tags=True, classes=["spam", "hate, abuse"])
    assert stated.table["label"][1] == "hate, abuse"


@pytest.mark.parametrize("tags", [["(a) x", "y (b)"], ["tag:a", "tag:b"], ["[1] x", "size [1]"], ["a", "a, b", "b"]])
def test_a_tag_is_kept_whole(tags):
    cells = ["|".join(tags), *tags, "none", "none", "none"][:6]
    assert cc.read(tagged(cells), tags=True, classes=tags).table["label"].to_list() == cells
    assert cc.read(tagged([json.dumps(tags), *cells[1:]]), tags=True, classes=tags).table["label"][0] == cells[0]


def test_a_row_for_each_tag_makes_one_list(file):
    rows = "".join(f"{n // 2},{n % 2},{tag}\n" for n, own in enumerate(LISTS) for tag in own or [""])
    gold = pl.DataFrame({"task": [0, 0, 1], "label": ["spam", "violence", "spam"]})
    labels = cc.read(file("task,worker,label\n" + rows), tags=True, gold=gold)
    assert labels.table["label"].to_list() == SPELLED
    assert gold_of(labels)["violence"] == {"0": "yes", "1": "no"}
    assert not any("Left out" in notice for notice in labels.notices)


def test_one_none_does_not_void_many_blanks():
    frame = tagged(["spam", None, None, None, "None", "spam"])
    with pytest.raises(cc.InputError, match=r"rows 2, 3, 4: these labels are blank.*--missing ''"):
        cc.read(frame, tags=True)
    assert len(cc.read(frame, tags=True, missing=[""]).table) == 3


def test_gold_with_other_tags_than_the_workers_is_noticed():
    crowd = pl.DataFrame({"task": range(6), "worker": "a", "label": SPELLED})
    with pytest.raises(cc.InputError, match="tags '1', '2', and the workers' labels 'spam'"):
        cc.read(crowd, tags=True, gold=pl.DataFrame({"task": range(6), "label": "1|2"}))
    labels = cc.read(crowd.with_columns(gold=pl.Series(["spam|gore", *[None] * 5])), tags=True)
    assert re.search("5 blank gold answers for no answer.*No worker gave 'gore'", " ".join(labels.notices))


def test_a_blank_is_no_answer_where_no_tags_is_spelled_out():
    labels = cc.read(tagged(["spam", None, "none", "I'm sorry, but I can't help with that.", "a|spam", "a"]), tags=True)
    assert labels.table["label"].to_list() == ["spam", "none", "a|spam", "a"]


def test_a_blank_on_an_experts_sheet_is_no_answer_but_in_gold_it_is_no_tags():
    sheet = pl.DataFrame({"task": [1, 2], "label": ["spam", None]})
    assert cc.read(tagged(SPELLED), tags=True, expert=sheet).to_dict()["expert"] == 1
    assert gold_of(cc.read(tagged(SPELLED), tags=True, gold=sheet))["spam"] == {1: "yes", 2: "no"}


def test_only_stated_tags_are_asked_about():
    labels = cc.read(tagged(SPELLED), tags=True, classes=["Spam", "gore"])
    assert labels.table["label"].to_list() == ["Spam", "Spam", "none", "none", "Spam", "none"]
    assert list(labels.questions) == ["Spam", "gore"]
    assert any("Passed over 'violence'" in notice for notice in labels.notices)


def test_platforms_several_choices_are_tags(file):
    turk = "HITId,WorkerId,AssignmentStatus,{}\n".format
    rows = [f"{place // 2},{place % 2},Approved," for place in range(6)]
    boxes = [",".join(str(tag in own).lower() for tag in ("spam", "violence")) for own in LISTS]
    exports = [
        file(label_studio([{"topic": own} for own in LISTS]), "studio.json"),
        file(turk("Answer.topic") + "".join(f"{a}{'|'.join(b)}\n" for a, b in zip(rows, LISTS, strict=True)), "a.csv"),
        file(turk("Answer.t.spam,Answer.t.violence") + "".join(map("{}{}\n".format, rows, boxes)), "b.csv"),
    ]
    for export in exports:
        assert cc.read(export, tags=True).table["label"].to_list() == SPELLED
        with pytest.raises(cc.InputError, match="--tags"):
            cc.read(export)


@pytest.mark.parametrize(
    "cells",
    [
        LISTS,
        SPELLED,
        [", ".join(own) for own in LISTS],
        ["a;b", "a;c", "b;c", "a;b;c", "b;a", "c;a"],
    ],
)
def test_lists_of_tags_never_become_classes(cells):
    with pytest.raises(cc.InputError, match="--tags"):
        cc.read(tagged(cells))


def test_more_lists_than_there_can_be_classes_name_the_flag_too():
    cells = ["|".join(f"t{tag}" for tag in range(15) if number >> tag & 1) for number in range(1, 21_000)]
    with pytest.raises(cc.InputError, match="--tags"):
        cc.read(pl.DataFrame({"task": range(len(cells)), "worker": "a", "label": cells}))


@pytest.mark.parametrize(
    "cells",
    [
        ["1", "5", "1,5", "2", "2,5", "1"],
        ["yes, surely", "no, surely", "yes, maybe", "no, maybe", "yes", "no"],
        ["Sport|golf", "Sport|tennis", "News|world", "Sport", "News", "News|local"],
    ],
)
def test_classes_that_hold_a_separator_stay(cells):
    assert len(cc.read(tagged(cells)).classes) == len(set(cells))


@pytest.mark.parametrize(
    "counts",
    [
        {"cat": 900, "dog": 900, "fox": 900, "cat, dog": 1, "dog, fox": 1, "cat, fox": 1},
        {"Yes": 9, "No": 9, "Not relevant": 9, "No, not relevant": 9},
        {f"{a}, {b}{c}": 9 for a in ("Yes", "No") for b in ("minor", "major") for c in ("", ", unsure")},
    ],
)
def test_a_few_odd_answers_and_names_in_parts_are_no_lists(counts):
    cells = [text for text, count in counts.items() for _ in range(count)]
    assert len(cc.read(pl.DataFrame({"task": range(len(cells)), "worker": "a", "label": cells})).classes) == len(counts)


@pytest.mark.parametrize("options", [{"exact_labels": True}, {"classes": sorted(set(SPELLED))}])
def test_a_list_can_be_declared_a_class(options):
    assert len(cc.read(tagged(SPELLED), **options).classes) == 4
