"""After the pilot: the figures, what can be changed, and the money."""

import tomllib

import polars as pl
import pytest
from jobs.provider import error
from jobs.world import edit, prose
from web.office import CLASSES, TRUTH, Tab, make, served, texts

import crowdcost as cc
from crowdcost.jobs.revising import make_change
from crowdcost.jobs.revising.sharpening import sharpen
from crowdcost.specification.guideline import Guideline

LARGE = TRUTH[400]
PRICES = "input_price = 1\noutput_price = 4"


@pytest.fixture
def folder(tmp_path, model):
    """With a model that is paid by the token, and a pilot of one step."""
    folder = make(tmp_path / "job", "--model", model.flag, "--seed", "0", "--rounds", "9", size=400)
    edit(folder, "price = 0\n", f"{PRICES}\n")
    return folder


def after_pilot(page, truth=LARGE):
    tab = Tab(page.links["owner"]).ready()
    tab.agree().work(truth)
    return tab


def status(folder):
    return cc.Job.open(folder, as_last_run=True).status()


def stated(folder):
    return tomllib.loads((folder / "job.toml").read_text())


def test_no_call_is_made_before_the_user_agrees_to_its_price(folder, model):
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready()
        assert "The pilot costs $0.0" in tab.text and not model.requests
        assert "price has changed" in tab.refusal("agree", question="another")
        pilot = tab.agree().work(LARGE)
        assert "more answers" in tab.text and "from you, and cost" in tab.text
        assert sorted(model.billed) == sorted(pilot) and status(folder).spent <= 0.02
        tab.finish(LARGE)
    done = status(folder)
    assert done.certified and done.spent <= done.approved and done.sources["spent"][-1] == 0
    asks_why = ['"reason"' in request["messages"][0]["content"] for request in model.requests]
    assert asks_why == [True] * len(pilot) + [False] * (len(asks_why) - len(pilot)) and not all(asks_why)


def test_the_review_status_and_its_page_have_the_same_figures(folder, model, command, tmp_path):
    with served(folder) as page:
        tab = after_pilot(page)
    (one,) = status(folder).agreement
    model._percent = 70
    wrong = [task for task in model.billed if model.opinion(task)[0] != LARGE[task]]
    assert (one.tasks, one.agreed) == (40, 1 - len(wrong) / 40) and one.low < 0.7 < one.high
    figures = f"{one.agreed:.1%} ({100 * one.low:.1f}-{100 * one.high:.1f}%)"
    out = command("status", folder, "--report", tmp_path / "page.html").out
    for text in (tab.text, prose(out), prose((tmp_path / "page.html").read_text())):
        assert f"small-1 40 {figures} $0." in text and "small-1 product billing" in text
    assert f"{len(wrong)} tasks of the pilot" in tab.text
    assert all(f"It is not bad or good, but {task}." in tab.text for task in wrong)


def test_the_user_corrects_a_slip_of_their_own(folder, model):
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready().agree().until('id="task"')
        model._percent = 70
        while model.opinion(tab.task)[0] != LARGE[tab.task]:
            tab.answer(LARGE[tab.task])
        slip, code = tab.task, tab.field("task")
        tab.answer(CLASSES[CLASSES.index(LARGE[slip]) - 1]).work(LARGE)
        before = status(folder).agreement[0].agreed
        assert slip in tab.text and tab.post("change", task=code).task == slip
        assert "small-1" not in tab.text
        assert slip not in tab.answer(LARGE[slip], "correct").ready().text
        assert tab.undo().task == slip and tab.answer(LARGE[slip], "correct").said == ""
    assert status(folder).agreement[0].agreed == pytest.approx(before + 1 / 40)


def test_another_prompt_is_tried_on_the_same_tasks_and_moves_the_quote(folder, model):
    with served(folder) as page:
        tab = after_pilot(page)
        pilot, before = set(model.billed), status(folder)
        assert "is asked already" in tab.refusal("try", model="small-1", words=" ")
        assert "PROVIDER:NAME" in tab.refusal("try", model="small", words="")
        assert "no column 'title'" in tab.refusal("try", model="small-1", words="Go by {title}")
        assert "The pilot costs" in tab.post("try", model="small-1", words="Please be 99% right.").ready().text
        assert model.billed.total() == len(pilot)
        assert "Before your change, it was to take about" in tab.agree().ready().text
        after = status(folder)
        assert model.billed == dict.fromkeys(pilot, 2) and after.effort.more < before.effort.more
        assert [(one.source, one.is_worse) for one in after.agreement] == [("small-1-2", False), ("small-1", True)]
        tab.post("retire", source="small-1", retired="yes").ready().finish(LARGE)
    assert status(folder).sources["labels"][0] == len(pilot)
    assert stated(folder)["sources"]["small-1-2"]["system"] == "Please be 99% right."


def sharpened(tab, meaning, answers):
    fields = {"question": [""] * 3, "class": CLASSES, "meaning": ["", "", meaning]}
    return tab.post("sharpen", instructions="", answers=answers, **fields).ready()


def test_a_sharper_definition_asks_the_model_again_and_shows_what_it_gained(folder, model):
    with served(folder) as page:
        tab = after_pilot(page)
        assert "after the revision costs" in sharpened(tab, 'A "fault":\r\nbe 99% right', "stand").text
        assert tab.agree().work(LARGE) == []
        assert "small-1 (earlier guideline) 40" in tab.text and set(model.billed.values()) == {2}
        now, earlier = status(folder).agreement
        assert now.agreed > 0.9 and earlier.is_earlier and earlier.is_worse
        tab.finish(LARGE)
        certificate = prose(tab.client.get("download/certificate.html").text)
    assert stated(folder)["definitions"] == {"product": 'A "fault":\nbe 99% right'}
    assert "no longer the reference" not in certificate
    assert "Reworded what 'product' means. The experts' earlier answers stand" in certificate


def test_after_a_class_has_widened_no_earlier_answer_is_the_reference(tmp_path):
    folder = make(tmp_path / "job", "--rounds", "9", "--target-error", "10%", "--seed", "0", size=400)
    widened = {task: "billing" if label == "delivery" else label for task, label in LARGE.items()}
    with served(folder) as page:
        tab = Tab(page.links["owner"])
        pilot = tab.work(LARGE)
        assert "same as before" in tab.refusal("sharpen", instructions="")
        assert "Reworded the instructions" in tab.post("sharpen", instructions="Which team?", answers="stand").said
        assert tab.post("resume").work(LARGE) == []
        tab.finish(LARGE)
        fields = {"question": [""], "class": ["billing"], "meaning": ["Parcels too."]}
        tab.post("sharpen", instructions="Which team?", answers="again", **fields).post("resume")
        assert "Parcels too." in tab.ready().text and sorted(tab.work(widened)) == sorted(pilot)
        tab.finish(widened)
    labels = pl.read_csv(folder / "labels.csv")
    assert all(label == widened[task] for task, label in labels.filter(source="experts")["task", "label"].rows())


def test_an_answer_that_can_be_undone_is_not_in_the_review(folder, model):
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready().agree().until('id="task"')
        while page.runner.is_behind:
            tab.post("look")
        task = tab.task
        assert task not in tab.answer(None).post("review").text and "agrees with you" not in tab.text
        assert tab.undo().task == task and tab.kind == "task"


def test_vectors_that_could_not_be_had_are_tried_again(tmp_path, monkeypatch):
    folder, outcomes = make(tmp_path / "job"), iter([False])
    monkeypatch.setattr("crowdcost.jobs.embedding.Embedder.prepare", lambda *_: next(outcomes, True))
    monkeypatch.setattr("crowdcost.web.runner.USUAL_POLL", 0.01)
    with served(folder) as page:
        assert Tab(page.links["owner"]).until("Look again now").ready().kind == "task"


def test_the_target_and_the_budget_can_change_before_the_job_goes_on(tmp_path):
    folder = make(tmp_path / "job", "--rounds", "9", size=400)
    with served(folder) as page:
        tab = Tab(page.links["owner"])
        tab.work(LARGE)
        before, text = status(folder).effort.more, (folder / "job.toml").read_text()
        assert "must be a rate" in tab.refusal("terms", target="20", budget="")
        assert "could mean 2000 or 2." in tab.refusal("terms", target="20%", budget="2.000")
        for budget in ("2,5", "-1", "nan"):
            assert "in digits" in tab.refusal("terms", target="20%", budget=budget)
        assert (folder / "job.toml").read_text() == text
        assert "at most 20% wrong" in tab.post("terms", target="20%", budget="7.50").ready().text
    assert status(folder).effort.more < before and stated(folder)["budget"] == 7.5


def test_when_the_budget_is_spent_the_user_finishes_the_job(folder, model):
    edit(folder, "# budget = 1000", "budget = 0.02")
    edit(folder, 'reason = "pilot"', 'system = "be 99% right"')
    with served(folder) as page:
        tab = after_pilot(page)
        assert "goes on without paid labels" in tab.text and status(folder).quote.high == pytest.approx(0.02)
        tab.finish(LARGE)
    done = status(folder)
    assert done.state == "done" and done.certified and 0.015 < done.spent <= 0.02


def test_a_model_that_cannot_be_reached_stops_no_answer_and_can_be_dropped(folder, model):
    model.mishap = lambda *_: error(401, "Incorrect API key provided.", "invalid_api_key")
    with served(folder) as page:
        tab = Tab(page.links["owner"]).ready()
        assert len(tab.agree().work(LARGE)) == 40 and "The job cannot go on" in tab.text
        tab.post("retire", source="small-1", retired="yes").until('data-action="agree"').finish(LARGE)
        assert "<h1>Done" in tab.html


def test_a_pilot_that_is_reviewed_is_all_random_and_large_enough_to_compare(tmp_path, model):
    tasks = texts(5_000)
    flags = "--model", model.flag, "--target-error", "1%", "--learn", "false", "--seed", "0"
    job = cc.Job.open(make(tmp_path / "job", *flags, tasks=tasks.drop("label")))
    asked = []
    for _ in range(2):
        order = job.ask().join(tasks, on="task")
        is_wrong = (pl.col("source") != "experts") & pl.col("task").str.contains("[123]$")
        job.tell(order.with_columns(label=pl.when(is_wrong).then(pl.lit("billing")).otherwise("label")))
        asked.append(order["task"].n_unique())
    job.ask()
    assert asked[0] == 100 and job.status().agreement[0].tasks == sum(asked) > 120


def test_a_model_is_not_blamed_for_a_class_that_it_never_heard_of(folder):
    with served(folder) as page:
        after_pilot(page)
    said = cc.Job.open(folder, as_last_run=True).revise(add_class="returns", ask_class="product")
    assert any("name it with --source" in sentence for sentence in said)
    assert [one.is_earlier for one in status(folder).agreement] == [True] and status(folder).confusions == ()


def test_under_a_margin_a_sharper_definition_sets_all_of_a_models_labels_aside(tmp_path, model):
    tasks = texts(3_000)
    flags = "--model", model.flag, "--target-margin", "3%", "--learn", "false", "--seed", "0"
    folder = make(tmp_path / "job", *flags, tasks=tasks.drop("label"))
    job = cc.Job.open(folder)
    while (order := job.ask()) is not None:
        job.tell(order.join(tasks, on="task"))
    assert job.answers().filter(source="small-1")["round"].n_unique() > 1
    make_change(job._job.store, lambda: sharpen(job._job, Guideline("Which team?"), answers_stand=True), None)
    assert set(job.answers()["source", "status"].rows()) == {("small-1", "superseded"), ("experts", "current")}
