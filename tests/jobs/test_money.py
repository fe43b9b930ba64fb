"""The budget is a hard cap, and nothing is ordered unasked."""

import numpy as np
import polars as pl
import pytest
from jobs.provider import INPUT_PRICE
from jobs.world import CLASSES, RECORDED, SOURCES, World, edit, entries, finish_by_sheets, run

import crowdcost as cc


@pytest.mark.parametrize("budget", [0.01, 3, 30, 90])
def test_a_budget_is_never_passed_and_its_bound_holds(world, budget):
    result = world.finish(world.job(budget=budget, rounds=4, target_error=0.02))
    assert result.spent == pytest.approx(world.bill)
    assert result.spent <= budget
    assert (result.state, result.certified) == ("stopped", False)
    assert result.unlabelled == result.tasks["label"].null_count()
    assert (result.unlabelled == 0) == (budget >= 400 * 0.02)
    assert world.wrong(result.tasks) <= result.bounds["error"] * result.size + 1e-9
    assert "Raise the budget" in " ".join(repr(result).split())


def test_a_job_with_no_expert_says_that_its_budget_fell_short(world):
    result = world.finish(world.job(sources=SOURCES[:1], budget=5))
    assert result.state == "stopped"
    assert f"no label for {result.tasks['label'].null_count()} tasks" in repr(result)


def test_answers_that_cost_more_than_their_price_shrink_the_order(world):
    job = world.job(budget=40)
    while (order := job.ask()) is not None and job.status().rounds == 1:
        job.tell(world.sell(order.head(2)).with_columns(cost=4.0))
    assert job.status().spent <= 40
    assert job.status().state == "stopped"


def test_a_larger_budget_is_asked_about_and_carries_on(world, tmp_path):
    folder = world.folder(tmp_path / "job", RECORDED, "budget = 30")
    stopped = cc.Job.open(folder).run()
    assert (stopped.state, stopped.spent <= 30) == ("stopped", True)
    assert len(pl.read_csv(folder / "labels.csv").drop_nulls("label")) == 400
    edit(folder, "budget = 30", "budget = 500")
    refused = cc.Job.open(folder).run(confirm=lambda status: False)
    assert (refused.spent, refused.rounds) == (stopped.spent, stopped.rounds)
    assert "will pass the $30 that you agreed to" in repr(refused)
    done = cc.Job.open(folder).run()
    assert done.certified
    assert world.wrong(pl.read_csv(folder / "labels.csv")) <= 32


def test_a_budget_set_after_opening_is_kept(rehearsal):
    job = cc.Job.open(rehearsal)
    edit(rehearsal, "rounds", "budget = 10\nrounds")
    assert job.run().spent <= 10


def test_an_order_cut_by_the_budget_is_completed_on_a_second_sheet(world, tmp_path):
    folder = world.folder(tmp_path / "job")
    order = cc.Job.open(folder).ask()
    edit(folder, "rounds", "budget = 10\nrounds")
    cc.Job.open(folder).run()
    world.answer_sheets(folder)
    assert world.bill <= 10
    edit(folder, "budget = 10", "budget = 1000")
    cc.Job.open(folder).run()
    world.answer_sheets(folder)
    assert (folder / "orders/01.2-experts.csv").exists()
    assert world.sold == dict(order["source"].value_counts().rows())


@pytest.mark.parametrize("rounds", [5, 12])
def test_nothing_is_ordered_beyond_what_was_shown(rehearsal, rounds):
    edit(rehearsal, "rounds = 5", f"rounds = {rounds}")
    shown = [0.0]

    def confirm(status):
        assert status.spent <= shown[-1] + 1e-9
        shown.append(status.spent + status.pilot_price if status.pilot_price else status.quote.high)
        return True

    refused = cc.Job.open(rehearsal).run(confirm=lambda status: False)
    assert (refused.state, refused.spent, entries(rehearsal, "order")) == ("new", 0, [])
    done = cc.Job.open(rehearsal).run(confirm=confirm)
    assert shown[1] == refused.pilot_price
    assert done.spent <= shown[-1] + 1e-9
    approvals = [facts for _, facts, _ in entries(rehearsal, "approval")]
    assert [facts["up_to"] for facts in approvals] == pytest.approx(shown[1:])
    assert approvals[-1]["stage"] == "job"


def test_a_dearer_job_is_asked_about_again(world, waiting):
    world.answer_sheets(waiting)
    agreed = cc.Job.open(waiting).run()
    world.answer_sheets(waiting)
    edit(waiting, "price = 1.0", "price = 1000.0")
    status = cc.Job.open(waiting).run(confirm=lambda status: False)
    assert (status.state, status.rounds) == ("ready", agreed.rounds)
    assert status.quote.cost > status.approved == agreed.quote.high
    assert repr(status).startswith("The cost will pass the")


def test_drift_is_announced_once_with_its_workers_and_a_new_quote(tmp_path, command):
    world, rng = World(size=3_000, accuracy=0.85), np.random.default_rng(0)
    folder, careless, said = world.folder(tmp_path / "job"), {f"w{number}" for number in range(7)}, []
    edit(folder, 'target_error = "8%"\nrounds = 5', 'target_error = "3%"\nrounds = 8')
    edit(folder, "max_overlap", "can_block = true\nmax_overlap")
    cc.Job.open(folder).run()
    world.answer_sheets(folder)
    first = cc.Job.open(folder).run()
    for task, answers in world.stock.items():
        world.stock[task] = [(who, CLASSES[rng.integers(2)] if who in careless else label) for who, label in answers]
    for _ in range(3):
        world.answer_sheets(folder)
        status = cc.Job.open(folder).run(notify=said.append)
    (drift,) = status.drift
    assert set() < set(drift.workers) <= careless
    assert status.quote.cost > first.quote.cost
    (place,) = [place for place, text in enumerate(said) if text.startswith("Warning: labels from crowd became worse")]
    assert "Quote: " in said[place + 1]
    assert f"Most at fault: '{drift.workers[0]}'" in " ".join(command("status", folder).out.split())
    blocked = pl.read_csv(folder / "orders/blocked-crowd.csv")["worker"]
    assert set() < set(blocked) <= set(cc.Job.open(folder).blocked["worker"])


def test_an_order_keeps_its_price(world, tmp_path):
    folder = world.folder(tmp_path / "job", top="budget = 100")
    ordered = cc.Job.open(folder).run()
    edit(folder, "price = 1.0", "price = 5.0")
    world.answer_sheets(folder)
    status = cc.Job.open(folder).run(confirm=lambda status: False)
    assert status.spent == pytest.approx(world.bill) == pytest.approx(ordered.sources["open"].dot(pl.Series([0.02, 1])))
    assert finish_by_sheets(world, folder).spent <= 100
    assert set(cc.Job.open(folder).answers().filter(pl.col("round") > 1, source="experts")["cost"]) == {5.0}


def test_so_does_one_that_the_users_code_placed(world, tmp_path):
    order = world.job(folder=tmp_path).ask()
    job = world.job(folder=tmp_path, sources=[SOURCES[0], cc.Source("experts", price=9, expert=True)])
    job.tell(world.sell(order))
    assert job.status().spent == pytest.approx(world.bill)


def test_a_batch_keeps_its_price(provider, alone):
    run(folder := alone(batch=True))
    edit(folder, f"input_price = {INPUT_PRICE}", f"input_price = {10 * INPUT_PRICE}")
    provider.finish()
    assert run(folder)[0].spent == pytest.approx(provider.bill)


@pytest.mark.parametrize(("budget", "is_cut"), [(15, True), (1_000, False), (None, False)])
def test_the_offer_says_when_the_budget_cuts_the_pilot(world, budget, is_cut):
    offers = []
    world.job(budget=budget, rounds=6).run(confirm=offers.append, functions={"crowd": print})
    assert offers[0].pilot_is_cut == is_cut == ("cuts the pilot short" in " ".join(repr(offers[0]).split()))
    uncut = world.job(rounds=6).ask()
    assert (len(world.job(budget=budget, rounds=6).ask()) < len(uncut)) == is_cut
