"""Jobs whose labels answer several questions, or list tags."""

import json
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from jobs.provider import completion
from jobs.studio import folder_with, project_of, table
from jobs.world import SOURCES, edit, run

import crowdcost as cc
from crowdcost.connectors.llm.completions import read_completion
from crowdcost.specification.questionnaire import Questionnaire

QUESTIONS = {"tone": ["rude", "kind"], "stars": [1, 2, 3]}
TAGS = ["spam", "violence"]
IN_TOML = 'classes = {tone = ["rude", "kind"], stars = [1, 2, 3]}'
EXPERTS = '[sources.experts]\nkind = "files"\nprice = 1\nexpert = true\n'


def simulated(classes, accuracy, size=400, workers=7):
    """The truth, and what each worker says."""
    rng = np.random.default_rng(0)
    truth = pl.DataFrame({"task": np.arange(size), **{name: rng.choice(own, size) for name, own in classes.items()}})
    crowd = truth.join(pl.DataFrame({"worker": [f"w{number}" for number in range(workers)]}), how="cross")
    return truth, crowd.with_columns(
        crowd[name].zip_with(pl.Series(rng.random(len(crowd)) < rate), pl.Series(rng.choice(own, len(crowd))))
        for (name, own), rate in zip(classes.items(), accuracy, strict=True)
    )


def finish(job, truth, crowd):
    while (order := job.ask()) is not None:
        wanted = order.filter(source="crowd").group_by("task").len()
        sold = crowd.join(wanted, on="task").filter(pl.int_range(pl.len()).over("task") < pl.col("len")).drop("len")
        crowd = crowd.join(sold, on=["task", "worker"], how="anti")
        job.tell(sold.with_columns(source=pl.lit("crowd")))
        job.tell(order.filter(source="experts").join(truth, on="task"))
    return job.result()


def as_tags(frame):
    return frame.with_columns(label=pl.concat_list(TAGS).list.filter(pl.element() != "")).drop(TAGS)


def small(classes=QUESTIONS, **settings):
    return cc.Job(range(3), classes=classes, sources=SOURCES[1:], **{"target_error": 0.1, **settings})


def test_each_question_gets_its_own_proof_for_one_price(tmp_path):
    truth, crowd = simulated(QUESTIONS, [0.95, 0.6])
    aims = {"target_error": {"tone": 0.08, "stars": 0.15}, "rounds": 5}
    job = cc.Job(truth["task"], classes=QUESTIONS, sources=SOURCES, folder=tmp_path / "job", **aims)
    result = finish(job, truth, crowd)
    assert result.certified and result.certificate.accepted
    assert result.tasks.columns == ["task", "tone", "stars", "confidence", "source"]
    assert result.spent == pytest.approx(result.sources["labels"].dot(pl.Series([0.02, 1])))
    for name, target in aims["target_error"].items():
        assert (result.tasks[name] != truth[name]).mean() <= result.bounds[name]["error"] <= target
    assert sum(count.rule_risk for count in result.certificate.counts) == pytest.approx(0.05)
    assert "wrong on 'tone' and at most" in " ".join(repr(result).split())
    assert cc.Job.open(tmp_path / "job").result().to_dict() == result.to_dict()
    result.report(tmp_path / "page.html")
    assert "Share of labels wrong on &#x27;stars&#x27;" in (tmp_path / "page.html").read_text()

    with pytest.raises(cc.InputError, match=r"For 'stars': target_error cannot change now.* 15%"):
        cc.Job(truth["task"], classes=QUESTIONS, sources=SOURCES, folder=tmp_path / "job", target_error=0.08)
    turned = {name: own[::-1] for name, own in reversed(QUESTIONS.items())}
    again = cc.Job(truth["task"], classes=turned, sources=SOURCES, folder=tmp_path / "job", **aims)
    assert again.result().tasks.equals(result.tasks)


def test_a_tags_recall_is_proven():
    truth, crowd = map(as_tags, simulated({tag: [tag, "", ""] for tag in TAGS}, [0.9, 0.9]))
    aims = {"target_error": 0.12, "target_recall": {"spam": 0.7}, "rounds": 5}
    result = finish(cc.Job(truth["task"], classes=TAGS, tags=True, sources=SOURCES, **aims), truth, crowd)
    assert result.certified
    assert set(result.tasks["label"]) == {"none", "spam", "violence", "spam|violence"}
    found = result.tasks["label"].filter(truth["label"].list.contains("spam")).str.contains("spam").mean()
    assert found >= result.bounds["spam"]["recall"]["yes"] >= 0.7
    assert "for 'spam'" in " ".join(repr(result).split())


def test_many_questions_share_a_clause_and_get_a_row_each_on_the_page(tmp_path):
    classes = {f"q{number}": ["a", "b"] for number in range(6)}
    truth, crowd = simulated(classes, [1] * 6, 150)
    result = finish(cc.Job(truth["task"], classes=classes, sources=SOURCES, target_error=0.2, rounds=4), truth, crowd)
    assert "at most 20% wrong on each of the 6 questions." in " ".join(repr(result).split())
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert (page.count("Check the arithmetic"), page.count("=BINOM.DIST")) == (1, 6)


def test_no_tags_is_an_answer_and_a_null_is_not():
    job = small(TAGS, tags=True)
    job.tell(job.ask().with_columns(label=pl.Series(["", "Violence, spam", None])))
    assert job.result().tasks["label"].to_list() == ["none", "spam|violence", None]


@pytest.mark.parametrize(("tone", "stars"), [("rude", None), ("rude", 4), (None, 1)])
def test_an_answer_must_cover_every_question(tone, stars):
    job = small()
    with pytest.raises(cc.InputError, match=r"(?s)a class for every question.*'stars' \('1', '2', '3'\).*'0', '1'"):
        job.tell(job.ask().with_columns(tone=pl.lit(tone), stars=pl.lit(stars)))
    assert job.status().spent == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_error": {"size": 0.1}}, "no question or tag 'size'"),
        ({"target_error": "tone=5%,Tone=6%"}, "twice"),
        ({"target_recall": {"rude": 0.9}}, "as in 'tone:rude'"),
        ({"target_recall": {"tone": {"mean": 0.9}}}, "For 'tone'.*no class 'mean'"),
        ({"target_error": {"stars": 0.1}, "target_recall": {"tone:rude": 0.9}}, "For 'tone': Labelling every task"),
        ({"classes": {"tone": ["rude"]}}, "For 'tone': A job needs from 2"),
        ({"classes": {"a b": [1, 2], "A_B": [1, 2]}}, "a name of its own"),
        ({"classes": {"worker": [1, 2]}}, "cannot be called 'worker'"),
        ({"classes": ["spam", "None"], "tags": True}, "'None' cannot be a tag"),
        ({"classes": [f"t{number}" for number in range(31)], "tags": True}, "from 1 to 30 tags, not 31"),
    ],
)
def test_what_makes_no_sense_is_refused(settings, message):
    with pytest.raises(cc.InputError, match=message):
        small(**settings)


@pytest.mark.parametrize(
    ("classes", "answer", "row"),
    [
        (QUESTIONS, {"tone": "Kind", "stars": 2, "cost": 2}, ("kind", 2)),
        (QUESTIONS, {"label": {"tone": "kind", "stars": 2}, "cost": 2}, ("kind", 2)),
        (TAGS, {"label": ["violence", "spam"], "cost": 2}, ("spam|violence",)),
        (TAGS, {"spam": False, "violence": False, "cost": 2}, ("none",)),
    ],
)
def test_a_function_answers_them_all(classes, answer, row):
    result = small(classes, tags=classes is TAGS).run(functions={"experts": lambda _: answer})
    assert result.tasks.drop("task", "confidence", "source").rows() == [row] * 3
    assert result.spent == 6


def test_a_rehearsal_starts_from_a_pilot_and_ends_in_a_column_for_each(tmp_path, command):
    truth, crowd = simulated(QUESTIONS, [0.95, 0.7], 200)
    crowd = crowd.with_columns(stars=pl.when(pl.int_range(pl.len()) % 280 > 0).then("stars"))
    pilot = crowd.filter(pl.col("task") < 40)
    files = {"tasks": truth.select("task"), "truth": truth, "crowd": crowd, "pilot": pilot, "gold": truth.head(40)}
    for name, frame in files.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    flags = {"--tasks-file": "tasks", "--from": "pilot", "--gold": "gold", "--recorded": "crowd"}
    made = command(
        *("init", tmp_path / "job", "--recorded-expert", tmp_path / "truth.csv"),
        *(word for flag, name in flags.items() for word in (flag, tmp_path / f"{name}.csv")),
        *("--questions", "tone,stars", "--target-error", "tone=10%,stars=20%", "--tolerance", "stars=1"),
        *("--price", 0.02, "--expert-price", 1, "--max-overlap", 7, "--rounds", 4),
    )
    assert "Left out 1 label of the pilot" in made.out, made.err
    done = command("run", tmp_path / "job", "--yes")
    assert "off by more than 1 grade on 'stars'" in " ".join(done.out.split()), done.err
    assert (pl.read_csv(tmp_path / "job/labels.csv")["tone"] != truth["tone"]).mean() <= 0.1


def test_a_sheet_has_a_column_for_each_question_and_hides_the_tasks_own(tmp_path):
    folder = folder_with(tmp_path / "job", EXPERTS, 3, {"Tone": ["kind"] * 3})
    edit(folder, 'classes = ["bad", "good"]', IN_TOML)
    assert "answers all of 'tone', 'stars'" in run(folder)[0].steps[0]
    sheet = pl.read_csv(path := next((folder / "orders").iterdir()))
    assert sheet.columns == ["task", "tone", "stars", "crowdcost_task", "crowdcost_source", "crowdcost_key", "text"]
    inbox = folder / "inbox/experts" / path.name
    sheet.with_columns(tone=pl.Series(["Rude", "kind", None]), stars=pl.Series([3, None, None])).write_csv(inbox)
    assert "line 3: 'stars' has no answer" in run(folder)[1]
    sheet.with_columns(tone=pl.Series(["Rude", "kind", None]), stars=pl.Series([3, 1, None])).write_csv(inbox)
    assert run(folder)[0].state == "waiting"
    assert cc.Job.open(folder).result().tasks["tone", "stars"].rows() == [("rude", 3), ("kind", 1), (None, None)]


@pytest.mark.parametrize("columns", [{}, {"worker": pl.lit("ann")}])
def test_a_blank_on_the_experts_sheet_of_tags_is_still_to_come(tmp_path, columns):
    folder = folder_with(tmp_path / "job", EXPERTS, 3, top="tags = true", classes=TAGS)
    run(folder)
    sheet = pl.read_csv(path := next((folder / "orders").iterdir()))
    filled = sheet.with_columns(label=pl.Series(["violence; spam", "spam", None]), **columns)
    filled.write_csv(folder / "inbox/experts" / path.name)
    assert run(folder)[0].sources["open"].to_list() == [1]
    assert cc.Job.open(folder).result().tasks["label"].to_list() == ["spam|violence", "spam", None]


def test_a_blank_on_a_judges_half_filled_sheet_is_not_paid_for(tmp_path):
    sources = '[sources.ann]\nkind = "files"\nprice = 1\n'
    folder = folder_with(tmp_path / "job", sources, 3, top="tags = true", classes=TAGS)
    run(folder)
    sheet = pl.read_csv(path := next((folder / "orders").iterdir())).with_columns(worker=pl.lit("ann"))
    sheet.with_columns(label=pl.Series(["spam", None, None])).write_csv(folder / "inbox/ann" / path.name)
    assert run(folder)[0].spent == 1


@pytest.mark.parametrize(
    ("classes", "controls", "answers", "rows"),
    [
        (
            IN_TOML,
            {"tone": "single-radio", "stars": "single-radio"},
            [{"tone": "rude", "stars": "2"}, {"tone": "kind", "stars": "1"}],
            [("rude", 2), ("kind", 1)],
        ),
        (
            f"classes = {json.dumps(TAGS)}\ntags = true",
            {"label": "multiple"},
            [["violence", "spam"], ["none"]],
            [("spam|violence",), ("none",)],
        ),
    ],
)
def test_people_answer_them_on_one_page_of_label_studio(studio, tmp_path, classes, controls, answers, rows):
    folder = folder_with(tmp_path / "job", table(studio, expert=True), 2)
    edit(folder, 'classes = ["bad", "good"]', classes)
    run(folder)
    config = ElementTree.fromstring(studio.owner.call(f"projects/{project_of(folder)}/")["label_config"])
    assert {one.get("name"): one.get("choice") for one in config.iter("Choices")} == controls
    studio.people[0].work(project_of(folder), lambda data: answers[int(data["crowdcost_task"][1:])])
    result, _ = run(folder)
    assert result.tasks.drop("task", "confidence", "source", "text").rows() == rows
    assert "correction" not in run(folder)[1]


def test_a_model_answers_them_in_one_call(provider, alone):
    folder = alone(size=3)
    edit(folder, 'classes = ["bad", "good"]', IN_TOML)
    provider.mishap = lambda *_: completion('{"tone": "kind", "stars": "3"}')
    assert run(folder)[0].tasks["tone", "stars"].rows() == [("kind", 3)] * 3
    schema = provider.requests[0]["response_format"]["json_schema"]["schema"]
    assert (len(provider.requests), schema["required"]) == (3, ["tone", "stars"])
    assert schema["properties"]["stars"]["enum"] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("classes", "text", "label"),
    [
        (QUESTIONS, '```json\n{"Stars": 2, "tone": "Rude."}\n```', '{"tone": "rude", "stars": "2"}'),
        (QUESTIONS, '{"tone": "rude"}', None),
        (QUESTIONS, "rude", None),
        (TAGS, '{"spam": "yes", "violence": false}', "spam"),
        (TAGS, '{"spam": "yes"}', None),
        (TAGS, "violence, spam", "spam|violence"),
        (TAGS, "None.", "none"),
        (TAGS, "I cannot help with that.", None),
        (TAGS, "{}", None),
        (TAGS, "...", None),
    ],
)
def test_a_models_answer_counts_only_if_it_is_whole(classes, text, label):
    asked = Questionnaire.checked(classes, classes is TAGS)
    assert read_completion(completion(text), asked).label == label


def test_the_confidence_is_the_chance_of_all_the_answers():
    tokens = [('{"spam": "', 0.1), ("yes", 0.8), ('", "violence": "', 0.1), ("yes", 0.5), ('"}', 0.1)]
    body = completion("".join(text for text, _ in tokens), tokens=tokens)
    found = read_completion(body, Questionnaire.checked(TAGS, tags=True))
    assert found.chance == pytest.approx(0.4)
