"""One set of votes in many layouts. Each gives the same labels, or a message that names the way out."""

import json
import re
import shlex

import polars as pl
import pytest

import crowdcost as cc

WORKERS = ["ann", "bob", "cy"]
VOTES = {
    f"k{number}": dict(zip(WORKERS, ({"y": "yes", "n": "no"}[letter] for letter in word), strict=True))
    for number, word in enumerate(["yyy", "nnn", "nyy", "nnn", "yyn", "nyn", "yyy", "nnn"])
}
ROWS = [(task, worker, label) for task, votes in VOTES.items() for worker, label in votes.items()]
OF = {worker: {task: votes[worker] for task, votes in VOTES.items()} for worker in WORKERS}
OTHER = {"yes": "no", "no": "yes"}


def long(header, *lines):
    """Lines for each vote: `{t}`, `{w}` and `{y}` are its parts, `{o}` the other class, `{g}` the truth."""
    rows = [
        line.format(
            t=task, w=worker, y=label, o=OTHER[label], g=OF["bob"][task], n=number, i=task[1:], half=int(task[1:]) // 4
        )
        for number, (task, worker, label) in enumerate(ROWS)
        for line in lines
    ]
    return "\n".join([header, *rows]) + "\n"


def per_task(record):
    return [{"id": task, **record(votes)} for task, votes in VOTES.items()]


def entries(votes, worker="annotator", label="label", **more):
    return [{worker: name, label: vote, **more} for name, vote in votes.items()]


def as_csv(records, spell=json.dumps):
    return pl.DataFrame(
        [{k: v if isinstance(v, str) else spell(v) for k, v in one.items()} for one in records]
    ).write_csv()


def form(header, line):
    return (
        "\n".join([header, *(line.format(n=n, w=w, votes=",".join(OF[w].values())) for n, w in enumerate(WORKERS))])
        + "\n"
    )


TASKS = ",".join(VOTES)
LISTED = per_task(lambda votes: {"label": "final", "annotations": entries(votes, id=7)})
BESIDE = per_task(lambda votes: {"annotators": list(votes), "labels": list(votes.values())})
KEYED = per_task(lambda votes: {"text": "hi", "votes": votes})
DEEP = [{"meta": {"id": t, "by": {"name": w}}, "out": [{"a b": y}]} for t, w, y in ROWS]
SAME = {
    "an id that numbers the rows": (long("id,item,rater,label", "{n},{t},{w},{y}"), {}),
    "a sample id that numbers the rows": (long("sample_id,id,model,answer", "u{n},{t},{w},{y}"), {}),
    "a group of tasks": (long("question_id,subject,model,answer", "{t},s{half},{w},{y}"), {}),
    "a task's text": (long("item_id,question,rater,label", "{t},Is {t} so?,{w},{y}"), {}),
    "a suggestion that workers saw": (long("task,rater,label,prediction", "{t},{w},{y},{g}"), {}),
    "the text behind the label": (long("task,model,label,response", "{t},{w},{y},Answer: {y}"), {}),
    "a prediction beside the truth": (long("id,model,truth,prediction", "{t},{w},{g},{y}"), {}),
    "a judged model for each task": (long("id,model,judge,verdict", "{t},m{half},{w},{y}"), {}),
    "a grader": (long("id,grader,verdict", "{t},{w},{y}"), {}),
    "a second round": (
        long("task,worker,label,round,date", "{t},{w},{o},1,2025-01-01", "{t},{w},{y},2,2025-01-02"),
        {},
    ),
    "a list of objects": (LISTED, {}),
    "a list of objects, by paths": (LISTED, {"label": "annotations.label", "worker": "annotations.annotator"}),
    "a list of objects, with odd names": (
        per_task(lambda v: {"x": entries(v, "who", "said")}),
        {"worker": "who", "label": "said"},
    ),
    "a list of objects, in CSV": (as_csv(LISTED), {}),
    "lists side by side": (BESIDE, {}),
    "lists side by side, named": (BESIDE, {"worker": "annotators", "label": "labels"}),
    "lists side by side, from pandas": (as_csv(BESIDE, repr), {}),
    "lists side by side, from NumPy": (as_csv(BESIDE, lambda items: repr(items).replace(",", "")), {}),
    "an object of lists": (per_task(lambda v: {"votes": {"label": list(v.values()), "rater": list(v)}}), {}),
    "Argilla's server's records": (
        per_task(lambda v: {"responses": [{"user_id": w, "values": {"ok": {"value": y}}} for w, y in v.items()]}),
        {},
    ),
    "records with votes, under a key": (json.dumps({"data": KEYED}), {}),
    "keyed by worker, under a key": (json.dumps({"annotations": OF}), {}),
    "a path with brackets": (DEEP, {"task": "meta.id", "worker": "meta.by.name", "label": "out[0].a b"}),
    "a worker's name": (long("id,judge_name,verdict", "{t},{w},{y}"), {}),
    "SurveyMonkey": (
        form(f"Respondent ID,Collector ID,{TASKS}\n," + ",Response" * 8, "{w},7,{votes}"),
        {"worker": "Respondent ID", "label": "k*"},
    ),
    "reasons and the truth beside judges": (
        "id,expected,ann,ann_reason,bob,bob_reason,cy\n"
        + "".join("{},{bob},{ann},so,{bob},so,{cy}\n".format(t, **v) for t, v in VOTES.items()),
        {"wide": True},
    ),
    "an object keyed by worker": (KEYED, {}),
    "an object of verdicts": (
        per_task(lambda v: {"judges": {w: {"verdict": y, "why": "so"} for w, y in v.items()}}),
        {"label": "judges"},
    ),
    "Argilla's responses": (
        per_task(lambda v: {"fields": {"text": "hi"}, "responses": {"ok": entries(v, "user_id", "value")}}),
        {},
    ),
    "a record per worker": ([{"annotator": w, "labels": own} for w, own in OF.items()], {}),
    "a record per worker, with a list": ([{"annotator": w, "items": entries(own, "id")} for w, own in OF.items()], {}),
    "dotted paths": (DEEP, {"task": "meta.id", "worker": "meta.by.name", "label": "out.0.a b"}),
    "one answer inside each record": ([{"id": t, "result": {"model": w, "label": y}} for t, w, y in ROWS], {}),
    "keyed by worker": (json.dumps(OF), {}),
    "keyed by task": (json.dumps(VOTES), {}),
    "keyed by task, named": (json.dumps(VOTES), {"task": "json_key"}),
    "keyed by worker, named": (json.dumps(OF), {"worker": "json_key"}),
    "keyed by task, with lists": (json.dumps({t: entries(votes) for t, votes in VOTES.items()}), {}),
    "keyed by task, with fields": (
        json.dumps({t: {"text": "hi", "annotators": entries(v)} for t, v in VOTES.items()}),
        {},
    ),
    "keyed by worker, with lists": (json.dumps({w: entries(own, "id") for w, own in OF.items()}), {}),
    "records under a key": (
        json.dumps({"version": 1, "results": [{"task": t, "worker": w, "label": y} for t, w, y in ROWS]}),
        {},
    ),
    "columns, from pandas": (
        json.dumps(
            {k: dict(enumerate(v)) for k, v in zip(["task", "worker", "label"], zip(*ROWS, strict=True), strict=True)}
        ),
        {},
    ),
    "columns, as lists": (json.dumps(dict(zip(["task", "worker", "label"], zip(*ROWS, strict=True), strict=True))), {}),
    "a row per rater": (form(f"rater,{TASKS}", "{w},{votes}"), {"wide": True, "worker": "rater"}),
    "a form with numbered replies": (form(f"ID,Email,{TASKS}", "{n},{w},{votes}"), {"worker": "Email", "label": "k*"}),
    "a form that was sent twice": (
        form(f"Timestamp,Name,{TASKS}", "2025/01/02 9:00:00,{w},{votes}") + "2025/01/01 9:00:00,ann" + ",no" * 8 + "\n",
        {"wide": True, "worker": "Name"},
    ),
    "Qualtrics, with two header rows": (
        form(f"ResponseId,{TASKS}\nResponse ID" + ",Polite?" * 8, "{w},{votes}"),
        {"worker": "ResponseId", "label": "k*"},
    ),
    "a fenced table": (
        "Here it is:\n```csv\n" + long("task,worker,label", "{t},{w},{y}") + "```\nAnything else?\n",
        {},
    ),
    "fenced JSON": ("```json\n" + json.dumps(KEYED) + "\n```", {}),
    "a fence inside a cell": (long("task,worker,label", '{t},{w},"```\n{y}\n```"'), {}),
    "wrapped answers, wide": (
        "id,ann,bob,cy\n" + "".join("{},{ann},**{bob}**,Verdict: {cy}.\n".format(t, **v) for t, v in VOTES.items()),
        {"wide": True},
    ),
}


@pytest.mark.parametrize(("content", "options"), SAME.values(), ids=SAME)
def test_a_layout_gives_the_same_labels(save, content, options):
    assert cc.read(save(content), **options).table.rows() == ROWS


@pytest.mark.parametrize("records", [LISTED, BESIDE, KEYED])
def test_nested_frames(records):
    assert cc.read(pl.DataFrame(records)).table.rows() == ROWS


COUNTS = [(5, 0, 0), (0, 1, 3), (4, 1, 1), (0, 5, 0), (1, 0, 4), (3, 1, 1)]
ASKED = {
    "a row number and an image": (
        long("sample_id,image,rater,label", "{n},{t},{w},{y}"),
        {},
        "'sample_id', 'image'.*--task",
    ),
    "a sample number within the task": (
        long("sample_id,id,model,answer", "0,{t},{w},{y}", "1,{t},{w},{y}"),
        {},
        "'sample_id'.*'id'",
    ),
    "the name of the whole job": (long("task,doc_id,model,answer", "tone,{t},{w},{y}"), {}, "--task task,doc_id"),
    "a truth named label": (long("id,model,label,output", "{t},{w},{g},Answer: {y}"), {}, "'label', 'output'.*--label"),
    "a truth named answer": (long("id,model,answer,guess", "{t},{w},{g},{y}"), {}, "'answer', 'guess'"),
    "a truth beside a row number": (
        long("sample_id,id,model,label,prediction", "u{n},{t},{w},{g},{y}"),
        {},
        "'label', 'prediction'",
    ),
    "a judged answer": (long("id,judge,answer,grade", "{t},{w},A{half},{y}"), {}, "'answer', 'grade'"),
    "a prediction under a longer name": (
        long("id,model,label,predicted_tone", "{n},m,{g},{y}"),
        {},
        "'label', 'predicted_tone'",
    ),
    "an author and a labeller": (long("id,user,labeled_by,label", "{t},u{t},{w},{y}"), {}, "'labeled_by'"),
    "a long table called wide": (long("id,rater,tone,facts", "{t},{w},{y},{g}"), {"wide": True}, "leave out --wide"),
    "more respondents than questions": (
        "subject,Q1,Q2\n" + "".join(f"s{n},{y},no\n" for n, (*_, y) in enumerate(ROWS)),
        {"wide": True},
        "--worker subject",
    ),
    "counts of few votes and many": (
        "id,spam,ham\na,5,0\nb,0,2\nc,9,1\nd,0,7\ne,3,0\nf,1,11\n",
        {"wide": True},
        "counts",
    ),
    "a tick under each class": (
        "id,cat,dog\n" + "".join(f"k{n},x,\nm{n},,x\n" for n in range(3)),
        {"wide": True},
        "counts",
    ),
    "a task's own label": ([{"doc_id": t, "doc": {"q": t, "label": y}, "model": w} for t, w, y in ROWS], {}, "--label"),
    "two answers": (long("id,model,label,prediction", "{t},{w},{y},{o}"), {}, "'label', 'prediction'"),
    "a model and its judge": (long("id,model,judge_model,verdict", "{t},m,{w},{y}"), {}, "'model', 'judge_model'"),
    "a criterion": (long("id,rater,facet,label", "{t},{w},tone,{y}", "{t},{w},facts,{g}"), {}, "--task id,facet"),
    "a turn, though the task is named": (
        long("q,turn,judge,vote", "{t},1,{w},{y}", "{t},2,{w},{o}"),
        {"task": "q"},
        "--task q,turn",
    ),
    "raters as rows": (form(f"rater,{TASKS}", "{w},{votes}"), {"wide": True}, "row per worker.*--worker rater"),
    "a form": (form(f"Timestamp,Name,{TASKS}", "2025/01/0{n},{w},{votes}"), {"wide": True}, "--worker Name"),
    "numbered raters as rows": (form(f",{TASKS}", "Rater {n},{votes}"), {"wide": True}, "row per worker"),
    "raters as rows, with no telling name": (form(f"id,{TASKS}", "{w},{votes}"), {"wide": True}, "row per worker"),
    "questions, and tasks under an odd name": (
        long("tweet,rater,q1,q2", "{t},{w},{y},{o}"),
        {"label": "q*"},
        "no task",
    ),
    "one model's answers beside the truth": (
        long("id,model,answer,model_answer", "{n},m,{g},{y}"),
        {},
        "'model_answer'",
    ),
    "questions as columns": (form("id," + TASKS.replace("k", "Q"), "{w},{votes}"), {"wide": True}, "row per worker"),
    "counts": (
        "id,cat,dog,owl,total\n" + "".join(f"k{n},{a},{b},{c},{a + b + c}\n" for n, (a, b, c) in enumerate(COUNTS)),
        {"wide": True},
        "counts",
    ),
    "counts, by name": ("id,n_yes,n_no\na,3,1\nb,9,2\n", {"wide": True}, "counts"),
    "counts with gaps": (
        "id,cat,dog,owl\n"
        + "".join(f"k{n},{a or ''},{b or ''},{5 - a - b or ''}\n" for n, (a, b, _) in enumerate(COUNTS)),
        {"wide": True},
        "counts",
    ),
    "shares": (
        "id,cat,dog\n" + "".join(f"k{n},{n / 10},{1 - n / 10:.1f}\n" for n in range(8)),
        {"wide": True},
        "shares",
    ),
    "counts in an object": (
        [{"id": n, "votes": dict(zip("abc", own, strict=True))} for n, own in enumerate(COUNTS)],
        {},
        "counts",
    ),
    "tags": ([{"id": 1, "labels": ["a", "b"]}, {"id": 2, "labels": ["b"]}], {}, "no worker"),
    "uneven lists": (
        [*BESIDE, {"id": "z", "annotators": ["ann"], "labels": ["no", "no"]}],
        {},
        "one worker for each label",
    ),
    "two questions": (
        per_task(lambda v: {"responses": {"a": entries(v), "b": entries(v)}}),
        {},
        "'responses.a', 'responses.b'",
    ),
    "as many workers as tasks": (json.dumps(dict(list(VOTES.items())[:3])), {}, "--worker json_key or --task json_key"),
    "ids that would collide": ("a,b,worker,label\nx:y,z,w,no\nx,y:z,w,no\n", {"task": "a,b"}, "same id"),
    "a path that leads nowhere": (DEEP, {"task": "meta.id", "worker": "meta.who", "label": "out.0.a b"}, "'meta.who'"),
}


@pytest.mark.parametrize(("content", "options", "message"), ASKED.values(), ids=ASKED)
def test_a_doubt_is_named(save, content, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.read(save(content), **options)


def test_two_ids_that_group_the_rows_differently(save):
    rows = [f"{(int(t[1:]) + WORKERS.index(w)) % 8},{t},{w},{y}\n" for t, w, y in ROWS]
    with pytest.raises(cc.InputError, match="any of 'sample_id', 'id'"):
        cc.read(save("sample_id,id,model,answer\n" + "".join(rows)))


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("id,ann,bob\n" + "".join("{},{ann},{bob}\n".format(t, **v) for t, v in VOTES.items()), "pass --wide."),
        (ASKED["raters as rows"][0].replace("rater", "Name"), "--wide --worker Name"),
        (ASKED["raters as rows"][0], "--wide --worker rater"),
        (ASKED["counts"][0], None),
        (long("id,who,said", "{t},{w},{y}"), None),
        (long("id,model,target,output", "{t},{w},{g},{y}"), None),
        (long("id,label,prediction", "{n},{g},{y}"), None),
    ],
)
def test_wide_is_suggested_only_where_it_fits(save, content, advice):
    with pytest.raises(cc.InputError) as caught:
        cc.read(save(content))
    assert advice in str(caught.value) if advice else "--wide" not in str(caught.value)


def test_a_task_can_span_columns(save):
    path = save(long("q,turn,judge,vote", "{t},1,{w},{y}", "{t},2,{w},{o}"))
    with pytest.raises(cc.InputError) as caught:
        cc.read(path, task="q")
    (task,) = shlex.split(re.search(r"pass --task (\S+)\.", str(caught.value))[1])
    labels = cc.read(path, task=task, gold=save("turn,q,label\n2,k0,no\n", "gold.csv"))
    assert labels.table.rows()[2:4] == [("k0:1", "cy", "yes"), ("k0:2", "ann", "no")]
    assert labels._votes.gold.tolist()[:3] == [-1, 0, -1]
    assert cc.read(path, task="q", worker="judge,turn").to_dict()["workers"] == 6
    wide = cc.read(save("q,turn,ann,bob\nx,1,1,2\nx,2,2,2\n"), wide=True, task="q,turn")
    assert wide.table.rows()[1:3] == [("x:1", "bob", "2"), ("x:2", "ann", "2")]


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("{}.csv", lambda own: "id,text,label\n" + "".join(f"{t},hi,{y}\n" for t, y in own.items())),
        ("{}.jsonl", lambda own: [{"id": t, "text": "hi", "label": [y], "Comments": []} for t, y in own.items()]),
        (
            "{}.csv",
            lambda own: (
                "".join(f"id,label\n{t},{y}\n,\n" for t, y in own.items() if t < "k4")
                + "".join(f"{t},{y}\n" for t, y in own.items() if t >= "k4")
            ),
        ),
        ("{}.json", json.dumps),
        ("{}.json", lambda own: json.dumps({t: {"label": y, "why": "so"} for t, y in own.items()})),
        ("{}.json", lambda own: json.dumps({"results": entries(own, "id", "prediction")})),
        (
            "{}/out.jsonl",
            lambda own: [{"id": t, "answer": json.dumps({"verdict": y, "why": t})} for t, y in own.items()],
        ),
    ],
)
def test_a_file_can_be_a_worker(save, tmp_path, name, write):
    for worker in WORKERS:
        (tmp_path / worker).mkdir()
    labels = cc.read([save(write(own), name.format(worker)) for worker, own in OF.items()])
    assert labels.table.rows() == ROWS
    assert "its worker is 'ann'" in labels.notices[0]


def test_a_file_is_a_worker_only_if_that_is_plain_or_asked_for(save):
    pilot, answers = save(long("task,worker,label", "{t},{w},{y}")), "task,label\nk0,yes\n"
    for files in ([save(answers, "owl.csv")], [pilot, save(answers, "gold_v2.csv")]):
        with pytest.raises(cc.InputError, match=r"no worker column.*--worker :file"):
            cc.read(files)
    assert cc.read(save(answers, "owl.csv"), worker=":file").table.rows() == [("k0", "owl", "yes")]
    assert cc.read(pilot, worker=":file,worker").table.row(0) == ("k0", "labels:ann", "yes")


def test_files_that_share_no_task_are_pointed_out(save):
    files = [save(f"sample_id,id,label\n{w}1,k1,yes\n{w}2,k2,no\n", f"{w}.csv") for w in WORKERS]
    assert "choose among 'id' with --task" in " ".join(cc.read(files).notices)


def test_files_that_never_differ_are_pointed_out(save):
    rows = {w: "".join(f"{t},{OF['bob'][t]},{y}\n" for t, y in own.items()) for w, own in OF.items()}
    labels = cc.read([save("id,label,said\n" + own, f"{w}.csv") for w, own in rows.items()])
    assert "choose among 'said' with --label" in labels.notices[-1]


def test_votes_without_names_say_so_and_a_task_without_any_stays(save):
    labels = cc.read(save([*per_task(lambda votes: {"votes": list(votes.values())}), {"id": "z", "votes": []}]))
    assert (labels.table["label"].to_list(), labels.to_dict()["tasks"]) == ([y for *_, y in ROWS], 9)
    assert "does not say who voted" in labels.notices[0]


def test_gold_can_be_an_object(save):
    labels = cc.read(save(KEYED), gold=save(json.dumps(OF["bob"]), "gold.json"))
    assert labels.classes.gather(labels._votes.gold).to_list() == list(OF["bob"].values())


@pytest.mark.parametrize(("names", "own"), [("ann,bob,cy", 6), ("rater1,rater2,rater3", 8)])
def test_a_worker_who_favours_a_class_of_their_own_stays(save, names, own):
    lines = [
        f"{t},{v['ann']},{v['bob']},{'unsure' if n < own else v['cy']}\n" for n, (t, v) in enumerate(VOTES.items())
    ]
    assert cc.read(save(f"id,{names}\n" + "".join(lines)), wide=True).to_dict()["labels"] == 24


def test_grades_are_not_taken_for_counts(save):
    lines = [t + "".join(f",{int(y == 'yes')}" for y in votes.values()) + "\n" for t, votes in VOTES.items()]
    assert cc.read(save("id,ann,bob,cy\n" + "".join(lines)), wide=True).to_dict()["labels"] == 24
    assert cc.read(save(ASKED["counts"][0]), wide=True, classes=range(6)).to_dict()["labels"] == 18


@pytest.mark.parametrize(
    ("column", "earlier", "later", "counts"),
    [
        ("time", "3.1", "45.2", False),
        ("time", "40100", "45200", False),
        ("time", "3s", "45s", False),
        ("time", "1 min", "2 min", False),
        ("time", "0:00:03", "0:00:45", False),
        ("time", "00:45", "01:12", False),
        ("time", "09:30", "14:05", False),
        ("timestamp", "12.5", "80", False),
        ("timestamp", "45293.5", "45294.1", True),
        ("date", "20240328", "20240402", True),
        ("date", "24-03-28", "24-04-02", True),
        ("date", "28/03/24", "02/04/24", True),
        ("date", "28-Mar-24", "02-Apr-24", True),
        ("date", "23-04-24", "24-03-23", False),
        ("date", "24-Mar-28", "24-Apr-02", True),
        ("date", "Dec-23", "Jan-24", False),
    ],
)
def test_only_plain_times_settle_a_repeat(save, column, earlier, later, counts):
    labels = cc.read(save(f"task,worker,label,{column}\n1,x,old,{earlier}\n1,x,new,{later}\n2,x,other,\n"))
    assert labels.table.filter(task="1")["label"].to_list() == ["new"] * counts
    assert repr(column) in labels.notices[0]


def test_a_time_of_day_counts_only_if_its_column_is_named(save):
    path = save("task,worker,label,time\n1,x,new,1:00 pm\n1,x,old,9:05 am\n2,x,other,\n")
    labels = cc.read(path)
    assert labels.table["label"].to_list() == ["other"]
    assert "--time" in labels.notices[0]
    assert cc.read(path, time="time").table["label"].to_list() == ["new", "other"]


def test_a_date_and_a_time_can_be_two_columns(save):
    path = save("task,worker,label,date,time\n1,x,new,1/13/2025,11:00\n1,x,old,1/13/2025,9:00\n")
    assert cc.read(path, time="date,time").table["label"].to_list() == ["new"]


def test_a_named_column_orders_repeats_whatever_it_holds(save):
    assert cc.read(save("task,worker,label,try\n1,x,new,10\n1,x,old,9\n"), time="try").table.rows() == [
        ("1", "x", "new")
    ]


def chat(task, text, model="m", **more):
    choice = {"message": {"content": text, **more}, "finish_reason": "length" if text == "y" else "stop"}
    return {
        "custom_id": task,
        "response": {"status_code": 200, "body": {"model": model, "choices": [choice]}},
        "error": None,
    }


def response(task, text, model):
    output = [
        {"type": "reasoning", "summary": []},
        {"type": "message", "content": [{"type": "output_text", "text": text}]},
    ]
    return {"custom_id": task, "response": {"body": {"model": model, "output": output}}, "error": None}


def message(task, text, model):
    content = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
    return {"custom_id": task, "result": {"type": "succeeded", "message": {"model": model, "content": content}}}


def tool_call(task, text, model):
    line = chat(task, None, model, tool_calls=[{"function": {"arguments": json.dumps({"label": text})}}])
    return {key: value for key, value in line.items() if key != "error"}


@pytest.mark.parametrize("line", [chat, response, message, tool_call])
def test_a_batchs_worker_is_its_model_or_else_its_file(save, line):
    assert cc.read(save([line(t, f"Answer: {y}", w) for t, w, y in ROWS], "all.jsonl")).table.rows() == ROWS
    files = [save([line(t, y, "m") for t, y in own.items()], f"{w}.jsonl") for w, own in OF.items()]
    assert cc.read(files).table.rows() == ROWS


def test_a_batchs_failures_are_counted(save):
    answered = save([chat("a", "yes"), chat("b", "y"), chat("c", None, refusal="No.")], "out.jsonl")
    failed = [{"custom_id": "d", "response": None, "error": {"code": "batch_expired"}}]
    read = cc.read([answered, save(failed, "errors.jsonl")]).to_dict()
    assert (read["labels"], read["tasks"]) == (1, 4)
    assert read["left_out"] == {"cut off at the token limit": 1, "failed": 1, "refused": 1}


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        (chat, {"choices": [{"message": {"content": "no"}, "finish_reason": "error"}]}),
        (chat, {"choices": [{"message": {"content": "no"}, "finish_reason": "insufficient_system_resource"}]}),
        (response, {"status": "incomplete", "incomplete_details": None}),
        (response, {"status": "failed"}),
        (message, {"stop_reason": "something_new"}),
        (message, {"stop_reason": "pause_turn"}),
    ],
)
def test_a_reply_that_did_not_finish_is_no_label(save, line, ending):
    whole, broken = line("a", "yes", "m"), line("b", "no", "m")
    (broken["result"]["message"] if line is message else broken["response"]["body"]).update(ending)
    labels = cc.read(save([whole, broken], "out.jsonl"))
    assert (labels.table["label"].to_list(), labels.to_dict()["left_out"]) == (["yes"], {"unfinished": 1})


def test_blank_gold_is_pointed_out(save):
    path = save(long("task,worker,label,check", "{t},{w},{y},"))
    assert "every label is blank" in cc.read(path, gold=save("task,label\nk0,\n", "gold.csv")).notices[0]
    assert "'check' is blank" in cc.read(path, gold="check").notices[0]
