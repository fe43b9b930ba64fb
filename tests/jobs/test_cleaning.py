"""A job that cleans labels that exist: only the experts change one, and nobody is shown them."""

import numpy as np
import polars as pl
import pytest
from jobs.weeks import CLASSES, CROWD, EXPERTS, Week
from jobs.world import edit, prose

import crowdcost as cc

SETTINGS = {"sources": [EXPERTS], "target_error": 0.05, "rounds": 6, "seed": 0}


def noisy(week, wrong=0.15, blank=0.0):
    """The week's tasks, with labels in a column whose name gives nothing away."""
    luck, code = week.rng.random(len(week.truth)), week.truth["label"].cast(pl.Enum(CLASSES)).to_physical().to_numpy()
    label = pl.Series(CLASSES).gather((code + (luck < wrong) * week.rng.integers(1, 3, len(code))) % 3)
    return week.tasks.with_columns(old=label.set(pl.Series(luck > 1 - blank), None))


@pytest.mark.parametrize("sources", [[EXPERTS], [CROWD, EXPERTS]], ids=["alone", "crowd"])
def test_experts_mend_the_likely_errors_and_nobody_else_changes_a_label(sources):
    week = Week(0, 800)
    tasks = noisy(week, blank=0.05)
    result = week.finish(cc.Job(tasks, clean="old", **SETTINGS | {"sources": sources}))
    assert result.certified and week.error(result) <= 0.05 and result.spent < 300
    assert result.settings["classes"] == CLASSES and "existing" not in week.sold["source"]
    both = tasks.select("task", before="old", after=result.tasks["label"])
    assert result.changes.drop("by").equals(both.filter(pl.col("before").ne_missing(pl.col("after"))))
    mended, filled = result.changes.drop_nulls("before"), result.changes.filter(pl.col("before").is_null())
    assert set(mended["by"]) == {"experts"} and set(mended["task"]) <= week.answered()
    assert "learner" in filled["by"] or "crowd" in filled["by"]
    assert (result.cleaning.changed, result.cleaning.blank) == (len(mended), tasks["old"].null_count())
    assert f"changed {len(mended)}." in prose(repr(result))
    assert "to find the labels that look wrong" in prose(repr(result)) and "would be wrong" not in prose(repr(result))


@pytest.mark.parametrize(
    "settings",
    [{"budget": 60}, {"target_error": None, "target_recall": {"a": 0.95}, "target_precision": {"a": 0.95, "b": 0.9}}],
    ids=["stopped", "by class"],
)
def test_no_way_of_ending_changes_a_label_without_an_expert(settings):
    week = Week(1, misleading=0.05)
    result = week.finish(cc.Job(noisy(week), clean="old", **SETTINGS | settings))
    assert result.certified == ("budget" not in settings) and result.rounds <= 12
    assert len(result.changes) and set(result.changes["task"]) <= week.answered()


def test_good_labels_are_certified_by_checks_with_no_content():
    week = Week(0, 1500)
    labels = noisy(week, wrong=0.005).select("task", label="old")
    result = week.finish(cc.Job(week.tasks["task"], clean=labels, **SETTINGS))
    assert result.certified and result.spent < 400


def test_the_column_reaches_no_function_and_cannot_be_shown():
    week, seen = Week(0, 60), []
    tasks, truth = noisy(week), dict(week.truth.rows())

    def answer(task):
        seen.append(task.get("old"))
        return truth[task["task"]]

    job = cc.Job(tasks, clean="old", **SETTINGS | {"sources": [cc.Source("model", price=0.01), EXPERTS]})
    assert job.run(functions={"model": answer, "experts": answer}).certificate.shown == ("text",)
    assert set(seen) == {None}
    with pytest.raises(cc.InputError, match="Nobody can be shown 'old'"):
        cc.Job(tasks, clean="old", show=["text", "old"], **SETTINGS)


def existing(labels, **settings):
    tasks = pl.DataFrame({"text": [f"Text number {number}" for number in range(len(labels))], "old": labels})
    return cc.Job(tasks, clean="old", learn=False, **SETTINGS | settings).result().tasks["label"].to_list()


def test_how_labels_are_read():
    assert existing(["Good", " good", "good", "bad", "", None]) == ["good", "good", "good", "bad", None, None]
    assert existing([2, 10, None]) == [2, 10, None]
    assert existing([True, False, None]) == [True, False, None]
    assert existing([1.0, 0.0, np.nan], classes=[0, 1]) == [1, 0, None]
    assert existing(["a", "b", "NA"], classes=["a", "b"]) == ["a", "b", None]
    assert existing(["a", "b", "none"], classes=["a", "b", "none"]) == ["a", "b", "none"]
    assert existing(["x|y", "none", "", "y"], classes=["x", "y"], tags=True) == ["x|y", "none", None, "y"]


def test_several_questions_come_from_a_table():
    tasks = Week(0, 3).tasks
    labels = pl.DataFrame({"task": [1, 2, 3], "q": ["a", "b", None], "r": ["no", "no", None]})
    job = cc.Job(tasks, clean=labels, classes={"q": CLASSES, "r": ["no", "yes"]}, **SETTINGS)
    while (order := job.ask()) is not None:
        job.tell(order.with_columns(q=pl.lit("a"), r=pl.lit("no")))
    changes = job.result().changes
    assert changes.columns == ["task", "q before", "q after", "r before", "r after", "by"]
    assert changes.rows() == [(2, "b", "a", "no", "no", "experts"), (3, None, "a", None, "no", "experts")]


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"clean": "older"}, "no file older to clean, and the tasks have no such column"),
        ({"clean": 3}, "must be a column"),
        ({"classes": ["a", "b"]}, "'c' is no class"),
        ({"tolerance": 1}, "needs the classes in order"),
        ({"sources": [CROWD]}, "needs a source that is the expert"),
        ({"sources": [cc.Source("Existing", price=1), EXPERTS]}, "another name"),
        ({"clean": pl.DataFrame({"task": [1, 2, 3], "label": ["a", "b", "N/A"]})}, "may be a class or may mean no"),
        ({"clean": pl.DataFrame({"task": [1, 1], "label": ["a", "b"]})}, "more than one label"),
        ({"clean": pl.DataFrame({"task": [0, 1], "label": ["a", "b"]})}, "1 task that the job has not"),
        ({"clean": pl.DataFrame({"task": [1, 2], "label": "a"})}, "fewer than two"),
    ],
)
def test_what_is_refused(settings, fault):
    with pytest.raises(cc.InputError, match=fault):
        cc.Job(noisy(Week(0, 30)), **SETTINGS | {"clean": "old"} | settings)


@pytest.mark.parametrize("from_file", [False, True])
def test_the_command_writes_the_changes_beside_the_labels(tmp_path, command, monkeypatch, from_file):
    monkeypatch.chdir(tmp_path)
    week, folder = Week(0, 200), tmp_path / "job"
    tasks = noisy(week, blank=0.05)
    tasks.drop(["old"] * from_file).write_csv("tasks.csv")
    tasks.select(id="task", label="old").write_csv("old.csv")
    week.truth.write_csv("truth.csv")
    flags = ["--target-error=8%", "--expert-price=1", "--recorded-expert=truth.csv", "--seed=0"]
    made = command("init", "job", "--tasks=tasks.csv", "--clean", "old.csv" if from_file else "old", *flags)
    assert f"It cleans {tasks['old'].count()} labels" in made.out, made.err
    assert "changes.csv" in command("run", "job", "--yes").err
    changes = pl.read_csv(folder / "changes.csv")
    assert len(changes) and changes.equals(cc.Job.open(folder).result().changes.cast({"task": pl.Int64}))

    (folder / "changes.csv").write_text("My notes")
    cc.Job.open(folder).revise(correct=pl.DataFrame({"task": changes["task"].head(1), "label": "skip"}))
    assert not (folder / "changes.csv").exists() and (folder / "changes-kept.csv").read_text() == "My notes"
    edit(folder, "clean = ", "# clean = ")
    assert "Put clean back" in command("run", "job", "--yes").err


def test_the_next_job_learns_from_a_cleaning_and_cleans_its_own_labels():
    week = Week(0, 200)
    week.finish(earlier := cc.Job(noisy(week), clean="old", **SETTINGS))
    plain = Week(1).job(after=earlier).status()
    assert plain.cleaning is None and plain.sources["source"].to_list() == ["experts"] and plain.after.tasks == 200
    again = noisy(week, blank=0.5)
    result = cc.Job(again, clean="old", after=earlier).result()
    assert result.cleaning.labels == again["old"].count() and result.certificate.by_expert == len(week.answered())


def test_all_misspelt_labels_are_named_at_once():
    tasks = pl.DataFrame({"text": list("abcde"), "old": ["bad", "god", "baad", "good", "baad"]})
    with pytest.raises(cc.InputError, match=r"(?s)and 1 more: 'baad' is no class.*'god' is no class.*blank them"):
        cc.Job(
            tasks,
            clean="old",
            classes=["bad", "good"],
            sources=[cc.Source("me", price=1, expert=True)],
            target_error=0.1,
        )
