"""Experts who decline tasks, and experts who never answer."""

import numpy as np
import polars as pl
import pytest
from jobs.provider import completion
from jobs.world import World, edit, filled, finish_by_sheets, prose, run

import crowdcost as cc


def skipping(size, share):
    world = World(size=size, accuracy=0.9)
    is_skipped = np.random.default_rng(1).random(size) < share
    world.truth |= dict.fromkeys(np.compress(is_skipped, world.ids).tolist())
    return world


def test_more_skips_than_the_target_allows_still_end_certified_near_the_quote():
    world = skipping(3_000, 0.03)
    job = world.job(target_error=0.02)
    while job.status().rounds < 2:
        job.tell(world.sell(job.ask()))
    quote, result = job.quote(), world.finish(job)
    assert result.certified and world.wrong(result.tasks) <= result.bounds["error"] * 3_000 + 1e-9
    assert quote.low <= result.spent <= quote.high and result.spent < result.experts_alone
    assert result.certificate.declined == result.unlabelled == result.tasks["label"].null_count() > 0
    assert f"no label for {result.unlabelled} tasks: experts declined them." in prose(repr(result))


def test_a_sheet_declines_with_a_word_and_the_page_counts_those(command, tmp_path):
    world = World()
    world.truth |= dict.fromkeys(world.ids[::40], "Skip")
    folder = world.folder(tmp_path / "job")
    assert "they write skip" in run(folder)[0].steps[-1]
    result = finish_by_sheets(world, folder)
    declined = result.certificate.declined
    assert result.certified and declined > 0 and result.spent == pytest.approx(world.bill - declined)
    result.report(page := tmp_path / "page.html")
    assert f"There is no label for {declined} tasks: experts declined them." in prose(page.read_text())
    assert command("verify", page, folder / "labels.csv").status == 0


def test_a_class_named_skip_is_a_class(world, tmp_path):
    edit(folder := world.folder(tmp_path / "job"), '"bad"', '"skip"')
    assert "they write cannot label" in run(folder)[0].steps[-1]
    work = world.work(folder / "orders/01-experts.csv").head(2)
    filled(work.with_columns(answer=pl.Series(["skip", "Cannot label"])), folder / "inbox/experts/a.csv")
    run(folder)
    assert cc.Job.open(folder).answers()["label", "status"].rows() == [("skip", "current"), (None, "declined")]


@pytest.mark.parametrize(
    ("classes", "tags", "blanks"), [('["a", "b"]', "true", ["label"]), ("{p = [1, 2], q = [1, 2]}", "false", ["p"])]
)
def test_tags_and_questions_are_declined_with_the_same_word(world, tmp_path, classes, tags, blanks):
    edit(folder := world.folder(tmp_path / "job"), '["bad", "good"]', f"{classes}\ntags = {tags}")
    run(folder)
    sheet = pl.read_csv(folder / "orders/01-experts.csv").head(1)
    sheet.with_columns(**dict.fromkeys(blanks, pl.lit("skip"))).write_csv(folder / "inbox/experts/a.csv")
    assert run(folder)[0].certificate.declined == 1


def test_a_target_that_is_out_of_reach_is_neither_quoted_nor_bought_towards(world, waiting, command):
    filled(world.work(waiting / "orders/01-crowd.csv"), waiting / "inbox/crowd/01-crowd.csv")
    stopped, _ = run(waiting, give_up="experts")
    assert (stopped.state, stopped.rounds, stopped.quote, cc.Job.open(waiting).quote()) == ("stopped", 1, None, None)
    assert stopped.certificate.unanswered == 40 and "puts the target out of reach" in prose(repr(stopped))
    command("revise", waiting, "--unanswered", "--yes")
    (waiting / "orders/01-experts.csv").unlink()
    assert finish_by_sheets(world, waiting).certified


def test_a_rare_class_is_given_up_by_its_forecast(world):
    world.truth = dict.fromkeys(world.ids, "good") | dict.fromkeys(world.ids[::10], "bad")
    world.stock = {task: [(f"w{n}", label) for n in range(7)] for task, label in world.truth.items()}
    job = world.job(target_error=None, target_recall={"bad": 0.9}, target_precision={"bad": 0.9}, rounds=5)
    job.tell(world.sell(job.ask()[:-20]))
    job.give_up("experts")
    assert job.ask() is None and (job.status().state, job.quote()) == ("stopped", None)


def test_a_few_unanswered_tasks_count_as_wrong_and_are_made_up_for(world):
    job = world.job()
    job.tell(world.sell(job.ask()[:-3]))
    job.give_up("experts")
    result = world.finish(job)
    assert result.certified and (result.certificate.unanswered, result.certificate.declined) == (3, 0)


def test_a_models_refusal_is_a_decline_but_a_cut_off_reply_is_none(provider, alone):
    refusal, cut = completion("", reason="content_filter"), completion("go", reason="length")
    provider.mishap = lambda number, task, body: {"t0005": refusal, "t0006": cut}.get(task)
    folder = alone()
    assert run(folder)[0].sources["open"].to_list() == [1]
    proof = run(folder, give_up="small")[0].certificate
    assert (proof.declined, proof.unanswered) == (1, 1)
