"""`init` with models, and the guideline that people and models share."""

import tomllib
from pathlib import Path

import polars as pl
import pytest
from jobs.provider import KEY, MODEL
from jobs.studio import folder_with, project_of, table
from jobs.world import CLASSES, edit, run

import crowdcost as cc
from crowdcost.formats.class_lists import read_classes

GUIDELINE = 'instructions = "Mind <b>irony</b>."\ndefinitions.Bad = "Regrets it."\n'
TEXT = "Mind <b>irony</b>.\n\nWhat the labels mean:\n- bad: Regrets it."


@pytest.fixture
def init(command, tmp_path, monkeypatch):
    """Returns what it printed, and the sources in `job.toml`."""
    monkeypatch.chdir(tmp_path)
    for name in ("AZURE_OPENAI_ENDPOINT", "OLLAMA_HOST"):
        monkeypatch.delenv(name, raising=False)
    pl.DataFrame({"title": ["One", "Two"], "text": ["t0000", "t0001"], "label": ["good", "bad"]}).write_csv("texts.csv")

    def init(*flags, classes="bad,good", tasks="texts.csv"):
        done = command("init", "job", "--tasks", tasks, "--classes", classes, "--target-error", "5%", *flags)
        sources = tomllib.loads((tmp_path / "job/job.toml").read_text())["sources"] if done.status == 0 else None
        return " ".join((done.out + done.err).split()), sources

    return init


@pytest.mark.parametrize(
    ("model", "variable", "said"),
    [
        ("openai:gpt-4o-mini", "OPENAI_API_KEY", "costs $0.15 for a million tokens in and $0.60 out"),
        ("Anthropic:claude-haiku-4-5", "ANTHROPIC_API_KEY", "for a million tokens in"),
        ("gemini:gemini-2.5-flash", "GEMINI_API_KEY", "for a million tokens in"),
        ("azure:gpt-4o", "AZURE_OPENAI_API_KEY", "for a million tokens in"),
        ("openrouter:openai/gpt-4o-mini", "OPENROUTER_API_KEY", "for a million tokens in"),
        ("deepseek:deepseek-chat", "DEEPSEEK_API_KEY", "for a million tokens in"),
        ("ollama:llama3.2:1b", None, "costs nothing"),
        ("http://localhost:8081/v1:llama3.2:1b", None, "costs nothing"),
        ("https://api.groq.com/openai/v1:llama-3.3-70b-versatile", "LLM_KEY_API_GROQ_COM", "for a million tokens in"),
    ],
)
def test_one_flag_makes_a_job_that_can_be_quoted(init, monkeypatch, model, variable, said):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://team.openai.azure.com/")
    printed, sources = init("--model", model, "--expert-price", 1)
    source, experts = sources.values()
    assert said in printed and "Fill in" not in printed and experts["expert"]
    assert model.endswith(f":{source['model']}") and source.get("api_key_env") == variable
    assert run("job", confirm=lambda _: False)[0].state == "new"


def test_what_cannot_be_known_is_left_to_fill_in(init):
    printed, _ = init("--model", "azure:ours", "--model", "https://llm.example.com/v1:ours", "--expert-price", 1)
    assert "Fill in there: the prices of ours, the prices of ours-2, the base_url of ours." in printed
    assert "The price list does not know the name ours." in printed
    with pytest.raises(cc.InputError, match=r"(?s)Fill in base_url.*no model 'ours'"):
        cc.Job.open("job")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--model", "gpt-4o"], "PROVIDER:NAME"),
        (["--model", "http://localhost:8081"], "PROVIDER:NAME"),
        (["--model", f"http://me:{KEY}@localhost/v1:name"], "PROVIDER:NAME"),
        (["--model", f"http://localhost/v1?key={KEY}:name"], "cannot hold a password or a query"),
        (["--model", "ollama:a", "--expert-model", "ollama:a"], "each model once"),
        (["--expert-model", "ollama:a", "--expert-price", 1], "a model is the expert"),
        (["--instructions", "guide.md"], "Cannot read guide.md"),
        (["--instructions", "docs/my guide.txt"], "There is no file docs/my guide.txt"),
        (["--model", "ollama:a,ollama:b"], "repeat --model"),
    ],
)
def test_faulty_flags(init, tmp_path, flags, message):
    printed, _ = init(*flags)
    assert message in printed and KEY not in printed and not (tmp_path / "job").exists()


def test_someone_with_no_crowd_is_asked_for_no_crowds_price(init):
    printed, sources = init("--expert-price", 1)
    assert "Fill in" not in printed and list(sources) == ["experts"]
    assert run("job")[0].sources["open"].to_list() == [2]


def test_a_model_gets_the_guideline_and_the_columns_that_people_see(init, provider, tmp_path):
    provider.key = None
    (tmp_path / "classes.txt").write_text("bad: Regrets it.\ngood\n")
    (tmp_path / "guide.md").write_text("Mind <b>irony</b>.\r\n", encoding="utf-16")
    init("--expert-model", f"{provider.url}:{MODEL}", "--instructions", "guide.md", "--reasons", classes="classes.txt")
    assert run("job")[0].state == "done"
    system, user = (message["content"] for message in provider.requests[0]["messages"])
    assert system.startswith(f"{TEXT}\n\nChoose one") and user == "<title>\nOne\n</title>\n\n<text>\nt0000\n</text>"
    assert cc.Job.open("job").answers()["reason"].count() == 2


@pytest.mark.parametrize(
    ("name", "content", "flags", "sent"),
    [
        ("a.csv", "task,response\nSum two and two,Four\n", [], {"task": "Sum two and two", "response": "Four"}),
        ("a.csv", "task\nWrite a poem\n", [], {"task": "Write a poem"}),
        ("a.csv", "task,text\nspam/17,Hi\n", [], {"text": "Hi"}),
        ("a.csv", "task,text\nSay hi,Hi\n", ["--show", "text"], {"text": "Hi"}),
        ("a.csv", "id,task,text\n7,Say hi,Hi\n", ["--task", "id"], {"task_data": "Say hi", "text": "Hi"}),
        ("a.csv", "task,text\nSay hi,Hi\n", ["--task", "task,text"], {"task_data": "Say hi", "text": "Hi"}),
        ("a.txt", "apple\nbanana\n", [], {"task": "apple"}),
        ("a.csv", "product\nRTX4090\nPS5\n", ["--show", "task"], {"task": "RTX4090"}),
        ("a.json", '{"a1": "Nice one", "a2": "So so"}', [], {"text": "Nice one"}),
        ("a.csv", ",text\n0,So so\n", [], {"text": "So so"}),
        ("a.csv", "Unnamed: 0,id,text\n0,r1,So so\n", [], {"text": "So so"}),
        ("a.csv", "3,4\n", ["--no-header"], {"column 1": "3", "column 2": "4"}),
    ],
)
def test_what_a_model_is_shown(init, provider, name, content, flags, sent):
    provider.key = None
    Path(name).write_text(content)
    # The server answers for the task whose id it finds in the prompt.
    init("--expert-model", f"{provider.url}:{MODEL}", "--instructions", "t0000", *flags, tasks=name)
    assert run("job")[0].state == "done"
    expected = "\n\n".join(f"<{column}>\n{text}\n</{column}>" for column, text in sent.items())
    assert expected in [request["messages"][1]["content"] for request in provider.requests]


@pytest.mark.parametrize(
    ("content", "message"),
    [("product\nRTX4090\nPS5\n", "pass --show task"), ("id,left,right\n1,a.png,b.png\n", "only one for each task")],
)
def test_tasks_that_a_model_cannot_be_shown_as_they_are(init, content, message):
    Path("a.csv").write_text(content)
    printed, sources = init("--model", "ollama:a", tasks="a.csv")
    assert message in printed and sources is None


@pytest.mark.parametrize(
    ("content", "image"),
    [
        ("image_url\nimg/0.jpg\nimg/1.jpg\n", "image_url"),
        ("text,scan\nHi,https://example.com/a.PNG?size=2\n", "scan"),
        ("id,photo\n7,https://example.com/7\n", "photo"),
        ("a.jpg\nb.jpg\n", "task"),
        ("id,url\n7,https://example.com/7\n", None),
        ("text\nSee a.jpg\nSo so\n", None),
    ],
)
def test_a_column_of_pictures_is_sent_as_pictures(init, content, image):
    Path("a.csv").write_text(content)
    printed, sources = init("--model", "ollama:a", "--label-studio", "http://localhost:8081", tasks="a.csv")
    assert [source.get("image") for source in sources.values()] == [image, image]
    assert ("Paths are read from the job's folder" in printed) == bool(image)


def test_label_studio_shows_an_id_that_is_content(init, studio):
    Path("a.csv").write_text("task,response\nSum two and two,Four\n")
    init("--label-studio", studio.url, "--expert-price", 1, tasks="a.csv")
    run("job")
    config = studio.owner.call(f"projects/{project_of('job', 'experts')}/")["label_config"]
    assert '"$task"' in config and '"$response"' in config


def test_people_get_the_guideline_with_their_sheet(provider, tmp_path):
    status, _ = run(folder := provider.folder(tmp_path / "job", GUIDELINE))
    assert "orders/guideline.txt" in status.steps[0] and (folder / "orders/guideline.txt").read_text() == f"{TEXT}\n"


def test_label_studio_shows_the_guideline_as_text(studio, tmp_path):
    run(folder := folder_with(tmp_path / "job", table(studio, expert=True), 2, None, GUIDELINE))
    shown = studio.owner.call(f"projects/{project_of(folder)}/")["expert_instruction"]
    assert shown.startswith("<p>Mind &lt;b&gt;irony&lt;/b&gt;.</p>") and "bad: Regrets it." in shown


@pytest.mark.parametrize("expert", [False, True])
def test_a_guideline_changes_through_revise_once_the_experts_are_asked(provider, tmp_path, expert):
    run(folder := provider.folder(tmp_path / "job", GUIDELINE, size=40, expert=expert), confirm=lambda _: False)
    edit(folder, "Regrets it.", "Sent it back.")
    run(folder)
    edit(folder, "Sent it back.", "Hates it.")
    with pytest.raises(cc.InputError, match=r"definitions have changed.*--guideline NOTE"):
        run(folder)
    cc.Job.open(folder, as_last_run=True).revise(guideline="Stricter.")
    run(folder)
    assert "Hates it." in cc.Job.open(folder).guideline
    assert ("Hates it." in provider.requests[-1]["messages"][0]["content"]) == expert
    edit(folder, "Hates it.", "Dislikes it.")
    with pytest.raises(cc.InputError, match="definitions have changed"):
        run(folder)


def test_a_guideline_in_python(tmp_path):
    def job(classes=(1, 2), **guideline):
        sources = [cc.Source("experts", price=1, expert=True)]
        return cc.Job(["a"], classes=classes, sources=sources, target_error=0, folder=tmp_path, **guideline)

    several = job({"tone": ["kind", "rude"], "spam": ["no", "yes"]}, definitions={"tone": {"rude": "Insults."}})
    assert several.guideline == "What the answers to tone mean:\n- rude: Insults."
    with pytest.raises(cc.InputError, match="definition for '3'"):
        job(definitions={3: "Best."})
    job(definitions={1: "Worst."}).ask()
    with pytest.raises(cc.InputError, match="definitions have changed"):
        job(definitions={1: "Best."})


@pytest.mark.parametrize(
    ("name", "text", "classes"),
    [
        ("c.txt", "\ufeffbad\r\n\r\n good \r\n", {"bad": "", "good": ""}),
        ("c.txt", "- bad: Poor, or worse: broken\n- good\n", {"bad": "Poor, or worse: broken", "good": ""}),
        ("c.txt", "bad\tPoor\ngood\tFine\n", {"bad": "Poor", "good": "Fine"}),
        ("c.txt", "yes, but\nno\n", {"yes, but": "", "no": ""}),
        ("c.txt", "bad:\u00a0Poor\nother:\n", {"bad": "Poor", "other": ""}),
        ("c.txt", "Classes:\nbad\ngood\n", {"bad": "", "good": ""}),
        ("c.md", "# Classes\n\n- bad: Poor\n- good: Fine\n", {"bad": "Poor", "good": "Fine"}),
        ("c.csv", "class\nname\nphone\n", {"name": "", "phone": ""}),
        ("c.txt", "bad, good\n", {"bad": "", "good": ""}),
        ("c.csv", "Label\nbad\ngood\n", {"bad": "", "good": ""}),
        ("c.csv", 'id;Description;Name\n1;"Poor; worse";bad\n2;;good\n', {"bad": "Poor; worse", "good": ""}),
        ("c.csv", "sentiment,meaning\nbad,Poor\ngood,Fine\n", {"bad": "Poor", "good": "Fine"}),
        ("c.csv", "class,explanation\nbad,Poor\n", {"bad": "Poor"}),
        ("c.csv", "Sentiment,Explanation\nbad,Poor\n", {"bad": "Poor"}),
        ("c.csv", "Class name,Notes\nbad,Poor\n", {"bad": "Poor"}),
        ("c.csv", "sep=;\nclass;definition\nbad;Poor\n", {"bad": "Poor"}),
        ("c.csv", "Our classes,\n\nclass,definition\nbad,Poor\n", {"bad": "Poor"}),
        ("c.csv", "id,name\n0,bad\n1,good\n", {"bad": "", "good": ""}),
        ("c.json", '[{"name": "bad", "description": "Poor"}, {"name": "good"}]', {"bad": "Poor", "good": ""}),
        ("c.json", '["card: lost", "card: late"]', {"card: lost": "", "card: late": ""}),
        ("c.json", '["bad", "good"]', {"bad": "", "good": ""}),
        ("c.json", '{"bad": "Poor", "good": null}', {"bad": "Poor", "good": ""}),
    ],
)
def test_a_file_of_classes(tmp_path, name, text, classes):
    (tmp_path / name).write_bytes(text.encode())
    assert list(read_classes(tmp_path / name).items()) == list(classes.items())


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", "\n", "a class on each line"),
        ("c.txt", "bad\ngood\nbad\n", "'bad' more than once"),
        ("c.csv", "", "has no classes"),
        ("c.csv", "1,bad,x\n2,good,y\n", "Give it a header"),
        ("c.csv", "Mood,What it means\nbad,Regrets it\n", "Give it a header"),
        ("c.csv", "class,when\nbad,Regrets it\n", "Give it a header"),
        ("c.csv", "bad\nyes, but\n", "Give it a header"),
        ("c.csv", "class,definition\nbad,Regrets it, or warns\ngood,Likes it\n", "row of 'bad' has more cells"),
        ("c.csv", "name\naddress\nphone\n", "If it is a class, put a line"),
        ("c.txt", "bad: Regrets it,\nor warns\ngood: Likes it\n", "'or warns' could be a class, a heading or"),
        ("c.txt", "bad: Regrets it.\n  Example: It broke\n", "'Example: It broke' could be"),
        ("c.txt", "bad:\n  Regrets it\n", "'bad:' could be"),
        ("c.txt", "My moods\nbad: Regrets it\n", "'My moods' could be"),
        ("c.txt", "# Moods\nbad\n", "'# Moods' seems to be more"),
        ("c.txt", "1. bad: Regrets it\n", "'1. bad' seems to be more"),
        ("c.txt", "**bad**: Regrets it\n", "more than a class's name"),
        ("c.txt", "bad - Regrets it\ngood - Likes it\n", "more than a class's name"),
        ("c.txt", "bad:Regrets\ngood:Likes\n", "more than a class's name"),
        ("c.txt", "bad: Regrets\ngood: Likes\nbad: Warns\n", "'bad' more than once"),
        ("c.json", '{"a": {"b": 1}}', "a list of the classes"),
    ],
)
def test_a_faulty_file_of_classes(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(cc.InputError, match=message):
        read_classes(tmp_path / name)


def test_init_names_the_columns_that_leave_the_machine(init):
    assert "Whoever labels is shown 'title', 'text'. To keep any from them" in init("--expert-price", 1)[0]


def test_a_free_expert_model_leaves_tasks_to_a_smaller_one(init, provider, world):
    provider.key = None
    pl.DataFrame({"text": world.ids}).write_csv("many.csv")
    models = ("--model", f"{provider.url}:{MODEL}", "--expert-model", f"{provider.url}:large")
    init(*models, tasks="many.csv", classes=",".join(CLASSES))
    edit(Path("job"), 'model = "large"', f'model = "{MODEL}"\nsystem = "Take care."')  # The server has one model.
    status = run("job")[0]
    assert status.certified and status.spent == 0
    assert dict(status.sources["source", "labels"].rows())["large"] < len(world.ids) / 2


@pytest.mark.parametrize("paid", [("--price", 0.05), ("--model", "openai:gpt-5-mini")])
def test_no_money_goes_to_spare_a_free_model(init, paid):
    init("--model", "ollama:small", "--expert-model", "ollama:large", *paid)
    assert set(cc.Job.open("job").ask()["source"]) == {"large"}
    assert not any(source["time_price"] for source in cc.Job.open("job").status().settings["sources"])
