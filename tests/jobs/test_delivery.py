"""What a job hands over: `labels.csv`, the answers, the page, and a client's check of them."""

import json
import re
import shutil
from copy import deepcopy

import numpy as np
import polars as pl
import pytest
from jobs.provider import MODEL, completion
from jobs.test_targets import RARE, Spam
from jobs.world import RECORDED, edit, entries, prose, run
from report.browsers import flags_in

import crowdcost as cc


def page_of(status, path):
    status.report(path)
    assert flags_in(path) == []
    return prose(path.read_text())


def worked_out(page):
    """The value of each formula under How the proven figures follow."""
    formulas = re.findall(r"=([-+*/(). \d]+\d\)?) [\d.]+%?", page.partition("How the proven figures follow")[2])
    return [eval(formula) for formula in formulas]


def test_labels_are_gone_once_a_stopped_job_goes_on_by_ask_and_tell(world, tmp_path):
    folder = world.folder(tmp_path / "job", RECORDED, "budget = 30")
    assert run(folder)[0].state == "stopped" and (folder / "labels.csv").exists()
    edit(folder, "budget = 30", "budget = 1000")
    world.stock = {task: [(f"new-{who}", label) for who, label in stock] for task, stock in world.stock.items()}
    result = world.finish(cc.Job.open(folder))
    assert result.state == "done" and not list(folder.glob("labels*"))
    run(folder)
    assert pl.read_csv(folder / "labels.csv")["label"].equals(result.tasks["label"])


def test_edits_to_the_labels_are_kept_and_can_be_made_to_count(finished, command):
    labels = pl.read_csv(path := finished / "labels.csv")
    row = labels["source"].index_of("crowd")
    edited = labels.with_columns(
        labels["label"].clone().scatter(row, "bad" if labels["label"][row] == "good" else "good")
    )
    edited.write_csv(path)
    assert "labels.csv is not as the job delivered it" in prose(command("status", finished).out)
    said = prose(command("run", finished).out)
    assert f"--correct {finished / 'labels-kept.csv'} --source experts" in said
    assert pl.read_csv(finished / "labels-kept.csv").equals(edited) and pl.read_csv(path).equals(labels)
    command("revise", finished, "--correct", finished / "labels-kept.csv", "--source", "experts", "--yes")
    command("run", finished)
    assert pl.read_csv(path)["label"].equals(edited["label"]) and len(list(finished.glob("labels*"))) == 2


def test_a_finished_job_that_is_run_again_writes_nothing_new(finished):
    before = entries(finished)
    run(finished)
    assert entries(finished) == before and [path.name for path in finished.glob("labels*")] == ["labels.csv"]


def test_the_tasks_own_columns_stand_beside_the_labels(tmp_path):
    tasks = pl.DataFrame({"task": [2, 1], "text": ["=1+1", "a\r\nb"], "label": ["x", "y"], "size": [0.5, 7.0]})
    sources = [cc.Source("me", price=1, expert=True)]
    job = cc.Job(tasks, classes=["x", "y"], sources=sources, target_error=0.1, folder=tmp_path)
    result = job.run(functions={"me": lambda task: "y"})
    assert result.tasks.drop("confidence", "source").equals(
        tasks.rename({"label": "label_data"}).insert_column(1, pl.Series("label", ["y", "y"]))
    )
    result.report(tmp_path / "page.html")
    for labels in (tmp_path / "labels.csv", result.tasks):
        assert cc.verify(tmp_path / "page.html", labels).content_checked == ("size", "text")


def test_every_answer_can_be_exported_and_their_costs_add_up(finished, command, tmp_path):
    job = cc.Job.open(finished)
    assert command("export", finished, "-o", tmp_path / "answers.csv", "--labels", tmp_path / "final.csv").status == 0
    answers, status = pl.read_csv(tmp_path / "answers.csv"), job.status()
    assert " ".join(answers.columns) == "task source worker label confidence cost round file status reason"
    assert answers["cost"].sum() == pytest.approx(status.spent) and len(answers) == status.sources["labels"].sum()
    sold = pl.read_csv(finished / "crowd.csv")
    assert answers.filter(source="crowd").join(sold, on=["task", "worker", "label"], how="anti").is_empty()
    assert (tmp_path / "final.csv").read_text() == (finished / "labels.csv").read_text()
    again = [("-o", "answers.csv", "--history"), ("-o", "answers.csv"), ("--labels", "final.csv")]
    assert all(command("export", finished, flag, tmp_path / name, *more).status == 0 for flag, name, *more in again)
    assert command("export", finished, "-o", finished / "tasks.csv").status == command("export", finished).status == 2


def test_the_history_keeps_what_was_corrected_and_withdrawn(world):
    job = world.job()
    job.tell(answers := world.sell(job.ask()).filter(source="experts").head(2))
    job.revise(correct=answers.head(1).with_columns(label=pl.lit("skip")))
    job.revise(withdraw=answers.tail(1))
    assert job.answers()["label", "cost", "status"].rows() == [(None, 1.0, "declined")]
    assert job.answers(history=True)["role", "validity", "cost"].rows() == [
        ("bought", "current", 1.0),
        ("bought", "withdrawn", 0.0),
        ("corrected", "current", 0.0),
    ]


def test_workers_and_aggregate_read_a_jobs_folder(finished, command, tmp_path, world):
    labels, status = cc.read(finished), cc.Job.open(finished).status()
    assert len(labels.table) == status.sources["labels"][0]
    assert (
        (labels._votes.gold >= 0).sum() == 40 < (labels._votes.expert >= 0).sum() + 40 == status.certificate.by_expert
    )
    assert len(json.loads(command("workers", finished, "--json").out)["table"]) == 12
    assert command("aggregate", finished, "-o", tmp_path / "final.csv").status == 0
    assert world.wrong(pl.read_csv(tmp_path / "final.csv")) < 40
    assert command("aggregate", finished, "-o", finished / "labels.csv").status == 2
    assert "says itself how it is read" in command("workers", finished, "--worker", "source").err


def test_a_page_names_its_job_and_labels_and_a_client_can_check_them(finished, command, tmp_path):
    status = cc.Job.open(finished).status()
    text = page_of(status, page := tmp_path / "page.html")
    assert f"Job 'finished' ({status.job})" in text and status.certificate.labels_digest in text.replace(" ", "")
    assert "drawn from a seed that the user gave" in text and str(tmp_path) not in page.read_text()
    labels, path = pl.read_csv(finished / "labels.csv"), tmp_path / "theirs.csv"
    labels.reverse().with_columns(pl.col("label").str.to_uppercase()).write_csv(path, separator=";")
    done = command("verify", page, path)
    assert done.status == 0 and "With 95% confidence, at most" in prose(done.out)
    for changed, fault in [
        (labels.with_columns(pl.col("label").shift(1, fill_value="bad")), "label or id differs"),
        (labels[1:], "399 rows"),
        (labels.with_columns(pl.col("label").replace("bad", "poor")), "'poor'"),
        (labels.with_columns(pl.col("text").reverse()), "what the tasks hold in 'text' is not"),
    ]:
        changed.write_csv(path)
        done = command("verify", page, path)
        assert done.status == 1 and fault in prose(done.out)
    assert "Only ids and labels were compared" in repr(cc.verify(page, labels["task", "label"]))
    assert command("verify", path, path).status == 2


@pytest.mark.parametrize(
    ("key", "value"), [("proven", 0.001), ("missed", 0), ("stop_at", 30), ("risk", 0.001), ("wanted", 0.001)]
)
def test_a_page_whose_figures_were_changed_fails_the_check(finished, tmp_path, key, value):
    cc.Job.open(finished).status().report(page := tmp_path / "page.html")
    page.write_text(re.sub(rf'"{key}":[\d.]+', f'"{key}":{value}', page.read_text()))
    assert not cc.verify(page, finished / "labels.csv").holds


def test_coins_are_secret_unless_a_seed_is_given(world, tmp_path, monkeypatch):
    monkeypatch.undo()  # Real secrets.
    pilots = [set(world.job(seed=None).ask().filter(source="experts")["task"]) for _ in range(2)]
    assert pilots[0] != pilots[1]
    job = world.job(seed=None, folder=tmp_path, rounds=4)
    job.tell(world.sell(job.ask()))
    coins = []
    for _ in range(2):
        copy, twin = cc.Job.open(shutil.copytree(tmp_path, tmp_path.with_name(f"copy-{len(coins)}"))), deepcopy(world)
        result = twin.finish(copy)
        coins.append(next(order.frozen.coin.tolist() for order in copy._job.store.ledger.orders if order.frozen))
    assert coins[0] != coins[1] and not result.certificate.seeded and result.settings["seed"] is None
    assert "drawn in secret" in page_of(result, page := tmp_path / "page.html")
    secret = str(entries(tmp_path, "job")[0][1]["seed"])
    assert secret not in page.read_text() + json.dumps(result.to_dict())


def test_a_model_as_the_reference_is_named_and_unconfirmed_money_is_shown(provider, alone, tmp_path):
    provider.mishap = lambda number, task, body: completion("good", usage=None) if number == 2 else None
    status, _ = run(alone(size=5, name="experts"))
    text = page_of(status, tmp_path / "page.html")
    assert f"Every label came from the model {MODEL}." in text and "Experts alone" not in text + repr(status)
    assert status.unconfirmed > 0 and "may be billed up to" in text


def test_a_waiting_jobs_page_certifies_nothing_and_says_what_is_next(waiting, tmp_path):
    text = page_of(cc.Job.open(waiting).status(), page := tmp_path / "page.html")
    assert "Labelling job under way" in text and "Next For each of the 40 tasks in orders/01-crowd.csv" in text
    assert "100%" not in text and "counted as wrong" not in text
    with pytest.raises(cc.InputError, match="is no certificate"):
        cc.verify(page, waiting / "tasks.csv")


def test_a_job_that_stopped_with_no_expert_answer_claims_no_sample(world, tmp_path):
    result = world.finish(world.job(budget=8))
    assert (result.certificate.by_expert, result.certificate.sampled, result.certificate.unproven) == (0, 0, 400)
    text = page_of(result, tmp_path / "page.html")
    assert "random sample" not in text and "counted as wrong 400 400" in text


def test_unanswered_checks_are_not_shown_as_errors_found(world, tmp_path):
    job = world.job(rounds=4)
    while (order := job.ask()) is not None:
        checks = np.concatenate([past.spot_checks for past in job._job.store.ledger.orders])
        job.tell(world.sell(order.filter(~pl.col("task").is_in([world.ids[code] for code in checks[:2]]))))
        job.give_up("experts")
    (count,) = (result := job.result()).certificate.counts
    text = page_of(result, tmp_path / "page.html")
    assert f"Errors found {count.errors_found - 2} Checks with no answer, which count as errors found 2" in text
    assert worked_out(text) == pytest.approx([result.bounds["error"]])


@pytest.mark.parametrize("aims", [RARE, {"target_error": 0.25, "costs": {("spam", "ham"): 20}}, {"target_error": 0.02}])
def test_the_printed_arithmetic_reaches_the_headline_at_every_stop(aims, tmp_path):
    spam, corrected = Spam(1_500), 0
    for budget in (150, 170, None):
        result, _ = spam.finish(**aims, budget=budget, folder=tmp_path, rounds=5)
        text = page_of(result, page := tmp_path / "page.html")
        assert worked_out(text) == pytest.approx([target.proven for target in result.targets])
        assert cc.verify(page, result.tasks).holds
        for count in result.certificate.counts:
            assert count.sample_missed == min(count.sample_most - count.sample_corrected, count.sample_unseen)
            corrected += count.sample_corrected - count.sample_errors
        if budget:
            lowered = " ".join(f"{count.sample_corrected:,}" for count in result.certificate.counts)
            assert f"Minus those that expert corrected {lowered} " in text
    assert corrected > 0


def test_revisions_are_on_the_page(finished, tmp_path):
    job = cc.Job.open(finished)
    job.revise(correct=job.answers().filter(source="experts").head(1).with_columns(label=pl.lit("skip")))
    job.revise(guideline="<b>Stricter</b>", ask_again=["t0001"])
    text = page_of(job.run(), page := tmp_path / "page.html")
    assert "Corrected 1 answer from experts." in text and "Note: <b>Stricter</b>" in text and "proof number 2" in text
    assert "<b>Stricter" not in page.read_text()


def test_an_audit_takes_none_of_the_tasks_own_columns_for_workers_or_gold(finished, command, tmp_path):
    labels = pl.read_csv(finished / "labels.csv").with_columns(model=pl.Series(["a", "b"] * 200), gold="label")
    labels.write_csv(path := tmp_path / "labels.csv")
    own, plain = (
        command("audit", one, "--target-error", "20%", "--json").out for one in (path, finished / "labels.csv")
    )
    assert json.loads(own)["tasks"] == json.loads(plain)["tasks"]


def test_the_price_of_asking_again_is_shown_before_it_is_spent(finished, command):
    command("revise", finished, "--guideline", "Stricter.", "--yes")
    assert "What is open after the revision costs $40." in prose(command("run", finished).out)
    assert cc.Job.open(finished).status().sources["open"][-1] == 40
