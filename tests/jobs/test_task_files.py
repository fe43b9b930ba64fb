"""Files of tasks as people save them. `init`, `job.toml` and `Job` must read each alike."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.formats.output.writing import write_table
from crowdcost.formats.task_data import cell_text

CLASSES = ["bad", "good"]
EXPERTS = [cc.Source("experts", price=0.6, expert=True)]
FLAGS = ("--classes", "bad,good", "--target-error", "5%", "--price", 0.05, "--expert-price", 0.6)
JOB_FILE = """tasks = "{}"
{}
classes = ["bad", "good"]
target_error = "5%"
[sources.experts]
kind = "files"
price = 0.6
expert = true
"""
CHAT = [{"role": "user", "content": "Где посылка?"}, {"role": "assistant", "content": "Уже в пути."}]
TRANSCRIPT = "user: Где посылка?\n\nassistant: Уже в пути."


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def job_of(tasks, **settings):
    return cc.Job(tasks, classes=CLASSES, sources=EXPERTS, target_error=0.05, **settings)


def by_hand(name, keys=""):
    Path("job.toml").write_text(JOB_FILE.format(name, keys))
    return cc.Job.open(".")


def tasks_of(job):
    return {task: json.loads(data) for task, data in job._job.display.tasks.rows()}


def numbered(column, *values):
    return {str(number): {column: value} for number, value in enumerate(values, 1) if value is not None}


def headerless(*rows):
    return {str(number): {"column 1": first, "column 2": second} for number, (first, second) in enumerate(rows, 1)}


def ids(*names):
    return {name: {} for name in names}


FILES = [
    (
        "t.csv",
        'text\nfirst one\n"fine, thanks",\nlast one\n',
        numbered("text", "first one", "fine, thanks", "last one"),
    ),
    (
        "a.txt",
        'Fine\r\nWell, "so" so\r\n\r\n"Never again\r\n',
        numbered("text", "Fine", 'Well, "so" so', None, '"Never again'),
    ),
    ("a.txt", "\ufeffWell, it works\nYes, it does\n", numbered("text", "Well, it works", "Yes, it does")),
    ("a.txt", "Good question\nWhy; or not\n", numbered("text", "Good question", "Why; or not")),
    ("a.txt", "很好\n不好\n很好\n", numbered("text", "很好", "不好", "很好")),
    ("a.txt", "ok\nno\nok\n", numbered("text", "ok", "no", "ok")),
    ("a.txt", "text\nSo, so\n", numbered("text", "So, so")),
    ("a.txt", "id\ttext\nr1\tSo, so\n", {"r1": {"text": "So, so"}}),
    ("a.txt", "No\nID, please\nFine\n", numbered("text", "No", "ID, please", "Fine")),
    ("a.csv", ",text\n0,So so\n", {"1": {"column 1": "0", "text": "So so"}}),
    ("a.txt", "a7\nb8\n", ids("a7", "b8")),
    ("a.csv", "alpha\nbeta\n", ids("alpha", "beta")),
    ("a.csv", "sku\nA1\nB2\n", ids("A1", "B2")),
    ("a.csv", "year\n1999\n1999\n", numbered("year", "1999", "1999")),
    ("a.csv", "item\n7\n9\n", ids("7", "9")),
    ("a.csv", "image_url\nimg/0.jpg\nimg/1.jpg\n", numbered("image_url", "img/0.jpg", "img/1.jpg")),
    ("a.csv", "text\n很好\n不好\n很好\n", numbered("text", "很好", "不好", "很好")),
    ("a.csv", 'review\nSo, so\n"Two\nlines, too"\nNo, no\n', numbered("review", "So, so", "Two\nlines, too", "No, no")),
    ("a.csv", "Customer feedback\nIt broke.\nIt works.\n", numbered("Customer feedback", "It broke.", "It works.")),
    ("a.csv", "Meinung;Sterne\nGeht so;3\n", {"1": {"Meinung": "Geht so", "Sterne": "3"}}),
    ("a.csv", "question\nWhy?\nWhy?\n", numbered("question", "Why?", "Why?")),
    ("a.csv", "id,question\n7,Why?\n9,Why?\n", {"7": {"question": "Why?"}, "9": {"question": "Why?"}}),
    ("a.csv", "id,image\n7,cat1.jpg\n", {"7": {"image": "cat1.jpg"}}),
    ("a.csv", "id,question_id\n7,q1\n9,q1\n", {"7": {"question_id": "q1"}, "9": {"question_id": "q1"}}),
    ("a.csv", "item,price\nlamp,3\n", {"1": {"item": "lamp", "price": "3"}}),
    ("a.csv", "item,text\ni7,Hi\n", {"i7": {"text": "Hi"}}),
    ("a.jsonl", '{"text": "Hi"}\n{"text": "Hi"}\n', numbered("text", "Hi", "Hi")),
    ("a.jsonl", '{"text": "Hi", "topic": "None"}\n', {"1": {"text": "Hi", "topic": "None"}}),
    ("a.jsonl", '{"text": "Hi", "data": {"n": [1]}}\n', {"1": {"text": "Hi", "data": {"n": [1]}}}),
    ("a.jsonl", f"{json.dumps(CHAT)}\n" * 2, numbered("messages", CHAT, CHAT)),
    ("a.json", '["So so", "Fine"]', numbered("text", "So so", "Fine")),
    ("a.json", '{"text": {"0": "So so", "1": "Fine"}}', numbered("text", "So so", "Fine")),
    ("a.json", '[{"data": {"text": "Hi"}}]', numbered("text", "Hi")),
    ("a.json", '{"description": "My set", "data": [{"id": "a", "text": "Hi"}]}', {"a": {"text": "Hi"}}),
    ("a.json", '{"reviews": [{"text": "Hi"}, {"text": "Ho"}], "total": 2}', numbered("text", "Hi", "Ho")),
    ("a.json", '{"texts": ["So so", "Fine"], "lang": "en"}', numbered("text", "So so", "Fine")),
    ("a.json", '{"data": {"items": [{"text": "Hi"}, {"text": "Ho"}]}}', numbered("text", "Hi", "Ho")),
    ("a.json", '{"a1": "So so", "a2": "Fine"}', {"a1": {"text": "So so"}, "a2": {"text": "Fine"}}),
    ("a.json", '{"a1": {"text": "Hi"}, "a2": {"text": "Ho"}}', {"a1": {"text": "Hi"}, "a2": {"text": "Ho"}}),
    ("a.json", json.dumps({"messages": CHAT, "lang": "ru"}), {"1": {"messages": CHAT, "lang": "ru"}}),
    ("a.jsonl", '{"question": "Why?", "answers": ["So"]}', {"1": {"question": "Why?", "answers": ["So"]}}),
    ("a.csv", "sep=,\ntext\nSo, so\nFine\n", numbered("text", "So, so", "Fine")),
    ("a.csv", "sep=;\r\nid;text\r\n7;So, so\r\n", {"7": {"text": "So, so"}}),
    ("a.csv", "task,response\nSum two and two,Four\n", {"Sum two and two": {"response": "Four"}}),
    ("a.csv", "premise,hypothesis\nIt rains,It is wet\n", {"1": {"premise": "It rains", "hypothesis": "It is wet"}}),
    ("a.xlsx", {"text": ["Fine", "Fine"]}, numbered("text", "Fine", "Fine")),
    ("a.parquet", {"messages": [CHAT], "stars": [4]}, {"1": {"messages": CHAT, "stars": 4}}),
]
IN_DOUBT = [
    ("1,Misleading description\n2,Too slow\n", headerless(("1", "Misleading description"), ("2", "Too slow"))),
    ("1,Question\n2,Too slow\n", headerless(("1", "Question"), ("2", "Too slow"))),
    ("Great Video,positive\nToo slow,negative\n", headerless(("Great Video", "positive"), ("Too slow", "negative"))),
    ("sep=,\nIt broke.\nIt works.\n", numbered("text", "It broke.", "It works.")),
    ("It broke.\nIt works.\n", numbered("text", "It broke.", "It works.")),
    ("Good question\nIt broke.\n", numbered("text", "Good question", "It broke.")),
    ("Great\nWell, it works.\nNo, it broke.\n", numbered("text", "Great", "Well, it works.", "No, it broke.")),
    ("很好\n不好\n", numbered("text", "很好", "不好")),
    ("meinung\nGeht so.\nSehr gut.\n", numbered("text", "meinung", "Geht so.", "Sehr gut.")),
    ("r1,Fine\nr2,Poor\n", headerless(("r1", "Fine"), ("r2", "Poor"))),
]


@pytest.mark.parametrize(("name", "content", "tasks"), FILES)
def test_each_way_in_reads_a_file_alike(command, name, content, tasks):
    if isinstance(content, str):
        Path(name).write_bytes(content.encode())
    else:
        write_table(pl.DataFrame(content), name)
    assert f"for {len(tasks)} task" in command("init", "job", "--tasks", name, *FLAGS).out
    assert tasks_of(cc.Job.open("job")) == tasks_of(job_of(name)) == tasks_of(by_hand(name)) == tasks


@pytest.mark.parametrize(("content", "tasks"), IN_DOUBT)
def test_a_first_row_that_may_be_a_task_needs_a_flag(command, content, tasks):
    Path("a.csv").write_bytes(content.encode())
    refused = command("init", "job", "--tasks", "a.csv", *FLAGS)
    assert refused.status == 2
    assert "--no-header" in refused.err
    with pytest.raises(cc.InputError, match=r"read\.header = false.*read\.header = true"):
        by_hand("a.csv")
    command("init", "job", "--tasks", "a.csv", "--no-header", *FLAGS)
    assert tasks_of(cc.Job.open("job")) == tasks_of(job_of("a.csv", header=False)) == tasks
    assert tasks_of(by_hand("a.csv", "read.header = false")) == tasks
    assert len(tasks_of(job_of("a.csv", header=True))) == len(tasks) - 1


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.json", '{"train": [{"text": "Hi"}], "test": [{"text": "Ho"}]}', "a list under 'train', 'test'"),
        ("a.json", '{"question": "Why?", "answers": ["So", "No"]}', "put [ and ] around it"),
        ("a.json", '{"columns": ["text"], "index": [0], "data": [["Hi"]]}', "a list by itself"),
        ("a.json", '{"texts": ["So so", "Fine"], "lang": "en"}', "'texts' for the tasks, and left out 'lang'"),
        ("a.txt", 'id\ttext\nr1\t"Never again\n', "line 2: a quote opens and never closes"),
        ("a.csv", "Terrible,negative\nSo so,neutral\n", "If that row is a task, start again with --no-header"),
        ("a.csv", "order no,text\nA1,Hi\nB2,Ho\n", "start again with --task 'order no'"),
        ("a.csv", "Ticket No.;Tenant e-mail\n017;a@b.org\n020;c@d.org\n", "start again with --task 'Ticket No.'"),
        ("a.csv", "question_id,model\n81,gpt\n81,llama\n", "name the column of ids with --task"),
        ("a.csv", "task,response\nSum two and two,Four\n", "'Sum two and two', are shown"),
    ],
)
def test_init_says_what_is_in_doubt(command, name, content, said):
    Path(name).write_text(content)
    done = command("init", "job", "--tasks", name, *FLAGS)
    assert said in " ".join((done.out + done.err).split())


def test_a_sheet_has_an_id_that_is_content_once(command):
    Path("a.csv").write_text("task,response\nSum two and two,Four\nName a bird,Cod\n")
    by_hand("a.csv").run()
    sheet = pl.read_csv(next(Path("orders").iterdir())).with_columns(label=pl.lit("good"))
    assert [name for name in sheet.columns if not name.startswith("crowdcost")] == ["task", "label", "response"]
    sheet.write_csv("inbox/experts/done.csv")
    command("run", ".", "--yes")
    assert set(pl.read_csv("labels.csv")["task"]) == {"Sum two and two", "Name a bird"}


@pytest.mark.parametrize(
    ("content", "begun_with"),
    [
        ("id,question\n1,Why?\n2,How?\n", ["Why?", "How?"]),
        ("image_url\nimg/0.jpg\n", ["image_url", "img/0.jpg"]),
        ("很好\n不好\n", ["很好", "不好"]),
    ],
)
def test_a_job_that_has_begun_keeps_its_ids(content, begun_with):
    Path("a.csv").write_bytes(content.encode())
    job_of(begun_with, folder=".").ask()
    assert list(tasks_of(job_of("a.csv", folder="."))) == list(tasks_of(by_hand("a.csv"))) == begun_with


@pytest.mark.parametrize("named", [["7", "9"], ["Why?", "How?"]])
def test_a_pilot_says_which_column_has_the_ids(command, named):
    Path("a.csv").write_text("id,question\n7,Why?\n9,How?\n")
    pl.DataFrame({"task": named, "worker": "ann", "label": CLASSES}).write_csv("pilot.csv")
    assert "includes 2 of" in command("init", "job", "--tasks", "a.csv", "--from", "pilot.csv", *FLAGS).out
    assert list(tasks_of(cc.Job.open("job"))) == named


def test_rows_are_not_numbered_to_meet_a_pilot(command):
    Path("a.csv").write_text("text\nSo so\nFine\n")
    pl.DataFrame({"task": [1, 2], "worker": "ann", "label": CLASSES}).write_csv("pilot.csv")
    assert "needs a column of ids" in command("init", "job", "--tasks", "a.csv", "--from", "pilot.csv", *FLAGS).err


def chats_in(form):
    chats = [[CHAT[0], {"role": "assistant", "content": f"Уже в пути, номер {word}."}] for word in ("один", "два")]
    if form in ("polars", "pandas"):
        return (pl if form == "polars" else pd).DataFrame({"messages": chats}), chats
    spell = {"csv": json.dumps, "tsv": repr}.get(form, list)
    write_table(pl.DataFrame({"messages": [spell(chat) for chat in chats]}), f"a.{form}")
    return f"a.{form}", chats


@pytest.mark.parametrize("form", ["jsonl", "parquet", "polars", "pandas", "csv", "tsv"])
def test_a_chat_is_shown_as_a_transcript(form):
    job = job_of(chats_in(form)[0])
    assert job._job.display.cells["messages"][1] == "user: Где посылка?\n\nassistant: Уже в пути, номер два."


@pytest.mark.parametrize("form", ["parquet", "pandas"])
def test_a_function_gets_the_list_itself(form):
    (tasks, chats), seen = chats_in(form), []
    job_of(tasks).run(functions={"experts": lambda task: seen.append(task["messages"]) or "good"})
    assert sorted(seen, key=chats.index) == chats


@pytest.mark.parametrize("as_json", [False, True])
def test_a_sheet_shows_transcripts_and_is_taken_back(command, as_json):
    name, chats = chats_in("parquet")
    by_hand(name).run()
    sheet = pl.read_csv(next(Path("orders").iterdir())).sort("task").with_columns(label=pl.lit("good"))
    assert sheet["messages"].to_list() == [cell_text(chat) for chat in chats]
    if as_json:
        sheet = sheet.select("task", "label", messages=pl.Series(map(json.dumps, chats)))
    sheet.with_columns(pl.col("messages").reverse()).write_csv("inbox/experts/done.csv")
    assert "out of line" in command("run", ".", "--yes").err
    sheet.write_csv("inbox/experts/done.csv")
    command("run", ".", "--yes")
    assert [json.loads(cell) for cell in pl.read_csv("labels.csv")["messages"]] == chats
    command("status", ".", "--report", "page.html")
    assert command("verify", "page.html", "labels.csv").status == 0


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (CHAT, TRANSCRIPT),
        ([{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Yes?"}], "human: Hi\n\ngpt: Yes?"),
        (
            [{"role": "user", "name": None, "content": [{"type": "text", "text": "See"}, {"image_url": "a.png"}]}],
            'user: See\n{"image_url": "a.png"}',
        ),
        (
            [
                {
                    "role": "assistant",
                    "content": None,
                    "tool_calls": [{"name": "find", "arguments": '{"in": "\\u042f"}'}],
                }
            ],
            'assistant: [tool_calls: [{"name": "find", "arguments": {"in": "Я"}}]]',
        ),
        ([{"role": "tool", "tool_call_id": "c1", "content": '["\\u042f"]'}], 'tool: ["Я"]\n[tool_call_id: c1]'),
        ('{"city": "\\u042f"}', '{"city": "Я"}'),
        ([{"role": "cook", "age": 3}], '[{"role": "cook", "age": 3}]'),
        ("[sic] \\u042f", "[sic] \\u042f"),
        ([], "[]"),
    ],
)
def test_what_a_value_is_shown_as(value, text):
    assert cell_text(value) == text
