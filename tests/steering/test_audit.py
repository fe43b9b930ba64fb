import io
import json
import sys

import polars as pl
import pytest

import crowdcost as cc


@pytest.fixture
def job(crowd):
    """Raw labels, the truth, and the final labels."""
    labels, truth = crowd([0.75] * 12, tasks=2000)
    return labels, truth, cc.aggregate(cc.read(labels))


def filled(sample, truth):
    return truth.join(sample.tasks, on="task", how="semi")


def test_the_sheet_is_blind_and_a_larger_one_extends_it(job):
    small, large, other = (cc.audit(job[2], size=size, seed=seed).tasks for size, seed in ((50, 0), (80, 0), (50, 1)))
    assert small.columns == ["task", "label"]
    assert small["label"].null_count() == small["task"].n_unique() == 50
    assert large.head(50).equals(small)
    assert not other.equals(small)
    assert cc.audit(job[2].tasks.reverse(), size=50).tasks.equals(small)


def test_a_target_is_printed_as_it_was_given(job):
    sample = cc.audit(job[2], target_error=0.12345)
    report = cc.audit(job[2], answers=filled(sample, job[1]), target_error=0.12345)
    assert "12.345%" in repr(sample) and "12.345%" in repr(report)


def test_the_sheet_shows_the_tasks_but_no_answer(job):
    tasks = job[2].tasks.with_columns(text=pl.format("text {}", "task"), Truth=1).drop("overlap")
    sheet = cc.audit(job[2], size=5, tasks_file=tasks).tasks
    assert sheet.columns == ["task", "label", "text"]
    assert sheet["text"].to_list() == [f"text {task}" for task in sheet["task"]]
    assert sheet["label"].null_count() == 5


def test_the_interval_holds_the_delivered_error_and_the_verdict_follows_it(job):
    _, truth, final = job
    real = 1 - len(truth.join(final.tasks, on=["task", "label"])) / len(truth)
    answers = filled(cc.audit(final, size=400), truth)
    report = cc.audit(final, answers=answers)
    assert report.wrong == len(answers.join(final.tasks, on=["task", "label"], how="anti"))
    assert report.low < real < report.high
    targets = (report.high, report.error, report.low - 0.001)
    verdicts = [cc.audit(final, answers=answers, target_error=target).verdict for target in targets]
    assert [report.verdict, *verdicts] == [None, "met", "undecided", "missed"]
    census = cc.audit(final, answers=truth)
    assert census.low == census.high == pytest.approx(real)


@pytest.mark.parametrize("role", ["gold", "expert"])
def test_answers_never_help_to_make_the_labels_that_they_judge(job, role):
    labels, truth, final = job
    answers = filled(cc.audit(final, size=300), truth)
    honest = cc.audit(cc.read(labels), answers=answers)
    assert cc.audit(cc.read(labels, **{role: answers}), answers=answers).wrong == honest.wrong > 20
    with pytest.raises(cc.InputError, match="made the labels"):
        cc.audit(cc.aggregate(cc.read(labels, **{role: answers})), answers=answers)


def test_experts_who_were_part_of_the_job_count(job):
    labels, truth, final = job
    hard = filled(cc.next_batch(cc.read(labels), expert_share=0.3), truth)
    answers = filled(cc.audit(final, size=300), truth)
    delivered = cc.read(labels, expert=hard)
    assert cc.audit(delivered, answers=answers).wrong == cc.audit(cc.aggregate(delivered), answers=answers).wrong
    assert cc.audit(delivered, answers=answers).wrong < cc.audit(final, answers=answers).wrong


def test_the_hardest_tasks_are_no_audit(job):
    labels, truth, final = job
    report = cc.audit(final, answers=filled(cc.next_batch(cc.read(labels), expert_share=0.1), truth), target_error=0.2)
    assert report.verdict == "undecided"
    assert str(report).startswith("Do not rely on this audit")


def test_skipped_rows_widen_the_interval_both_ways(job):
    _, truth, final = job
    answers = filled(cc.audit(final, size=200), truth)
    skipped = answers.with_columns(label=pl.when(pl.int_range(200) >= 20).then("label"))
    whole, part = cc.audit(final, answers=answers), cc.audit(final, answers=skipped)
    assert part.size == 180
    assert part.low <= whole.low
    assert part.high > whole.high + 0.05


def test_a_task_with_no_final_label_is_an_error_and_spelling_is_not():
    final = pl.DataFrame({"task": ["a", "b", "c"], "label": ["Cat", "Dog", None]})
    report = cc.audit(final, answers=pl.DataFrame({"Task": ["a", "b ", "c"], "Label": ["cat", " DOG", "cat"]}))
    assert (report.wrong, report.size) == (1, 3)
    assert any("count as errors: 'c'" in note for note in report.notes)
    with pytest.raises(cc.InputError, match="Spell the classes"):
        cc.audit(final, answers=pl.DataFrame({"task": ["a", "b"], "label": ["0", "1"]}))


def test_answers_may_be_a_label_studio_export(tmp_path):
    def task(number, name, label):
        result = [{"type": "choices", "from_name": "animal", "value": {"choices": [label]}}]
        return {"id": number, "data": {"crowdcost_task": name}, "annotations": [{"completed_by": 1, "result": result}]}

    (tmp_path / "export.json").write_text(json.dumps([task(1, "b", "dog"), task(2, "c", "dog")]))
    final = pl.DataFrame({"task": ["a", "b", "c"], "label": ["cat", "dog", "cat"]})
    report = cc.audit(final, answers=tmp_path / "export.json")
    assert (report.wrong, report.size) == (1, 2)


def test_a_small_pilot_is_sized_for_the_job_that_it_stands_for(crowd):
    pilot = cc.read(crowd([0.8] * 5, tasks=200)[0])
    assert len(cc.audit(pilot, target_error=0.12).tasks) == 200
    assert len(cc.audit(cc.aggregate(pilot), target_error=0.12).tasks) < 150
    assert cc.audit(pilot, target_error=0.12, size=10).max_errors is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "--target-error"),
        ({"size": 0}, "size"),
        ({"target_error": 12}, "rate"),
        ({"target_error": 0.1, "expected_error": 0.1}, "below the target"),
        ({"size": 5, "answers": pl.DataFrame({"task": [1], "label": [1]})}, "Leave them out"),
        ({"answers": pl.DataFrame({"task": [1], "label": [None]})}, "no labels"),
        ({"answers": pl.DataFrame({"task": [-1], "label": [1]})}, "matches a task"),
    ],
)
def test_bad_arguments_are_named(job, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.audit(job[2], **options)


def test_the_command_draws_and_then_reports(command, job, tmp_path, monkeypatch):
    labels, truth, final = job
    labels.write_csv(raw := tmp_path / "raw.csv")
    final.tasks.write_csv(path := tmp_path / "final.csv")
    sheet = tmp_path / "sample.csv"
    assert command("audit", path, "--target-error", "25%", "-o", sheet).status == 0
    assert "Fill in" in command("audit", path, "--answers", sheet).err
    truth.join(pl.read_csv(sheet), on="task", how="semi").write_csv(sheet)
    assert command("audit", path, "--answers", sheet, "--target-error", "25%").out.startswith("The job met its target")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    reports = [json.loads(command("audit", "--answers", sheet, "--json", "--", file).out) for file in (path, "-", raw)]
    assert reports[0] == reports[1]
    assert reports[2]["wrong"] == pytest.approx(reports[0]["wrong"], abs=2)
    assert command("audit", path, "--size", 5, "-o", path).status == 2
    assert command("audit", path, "--gold", sheet, "--size", 5).status == 2


def test_an_answer_that_is_no_label_is_named_first_and_gets_no_target():
    final = pl.DataFrame({"task": range(400), "label": ["a", "b"] * 200})
    answers = final.with_columns(label=pl.when(pl.col("task") < 12).then(pl.lit("unsure")).otherwise("label"))
    report = cc.audit(final, answers=answers, target_error=0.02)
    assert report.wrong == 12 and str(report).startswith("The experts answered 'unsure' on 12 tasks")
    assert str(report).count("experts answered") == 1 and "--target-recall" not in str(report)


def test_a_column_named_model_is_the_worker_only_with_a_notice_and_never_if_it_is_the_group(command, tmp_path):
    table = pl.DataFrame({"task": range(40), "model": ["old", "new"] * 20, "label": ["a"] * 20 + ["b"] * 20})
    table.write_csv(path := tmp_path / "judged.csv")
    assert "Took the column 'model' for the worker" in command("audit", path, "--size", 5).err
    grouped = command("audit", path, "--size", 5, "--tasks-file", path, "--group", "model")
    assert grouped.status == 0 and "worker" not in grouped.err
