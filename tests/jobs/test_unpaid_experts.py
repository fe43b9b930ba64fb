"""Experts whose price is 0 are spared, and their time is never money."""

import polars as pl
import pytest
from jobs.world import RECORDED, World, edit, run

import crowdcost as cc


def sources(expert_price=0.0, time_price=0.0):
    crowd = cc.Source("crowd", price=0.02, max_overlap=7)
    return [crowd, cc.Source("experts", price=expert_price, time_price=time_price, expert=True)]


def test_a_price_for_time_buys_what_that_price_in_money_would():
    paid, unpaid = World(), World()
    paid.finish(paid.job(sources=sources(expert_price=1)))
    result = unpaid.finish(unpaid.job(sources=sources(time_price=1)))
    assert unpaid.sold == paid.sold and result.certified
    assert result.spent == pytest.approx(0.02 * unpaid.sold["crowd"])
    assert f"It took answers from experts for {unpaid.sold['experts']} of the 400 tasks." in repr(result)


def test_the_quote_is_the_same_forecast_in_money_and_answers():
    def after_pilot(**prices):
        world = World()
        job = world.job(sources=sources(**prices), rounds=6)
        job.tell(world.sell(job.ask()))
        job.ask()
        return job.status()

    paid, unpaid = after_pilot(expert_price=1), after_pilot(time_price=1)
    effort = unpaid.effort
    assert paid.effort == effort and effort.answered == 40 and effort.low < effort.more < effort.high
    assert unpaid.quote.cost + effort.answered + effort.more == pytest.approx(paid.quote.cost, abs=0.5)


@pytest.mark.parametrize("budget", [0.01, 1.0, 9.0])
def test_a_budget_ends_only_the_paid_labels(budget):
    world = World()
    result = world.finish(world.job(sources=sources(time_price=1), budget=budget))
    assert result.state == "done" and result.certified and result.spent <= budget
    assert world.sold["crowd"] == int(budget / 0.02)


def test_people_who_cost_nothing_are_spared_by_default(world, tmp_path):
    def labels_bought(expert_price):
        folder = world.folder(tmp_path / expert_price, RECORDED)
        edit(folder, "price = 1.0", f"price = {expert_price}")
        edit(folder, "price = 0.02", "price = 0.002")
        return run(folder)[0].sources["labels"].to_list()

    crowd, experts = labels_bought("0")
    assert [crowd, experts] == labels_bought("0.1") and crowd > 400 > experts


def test_a_function_that_costs_nothing_labels_every_task(world, tmp_path):
    folder = world.folder(tmp_path / "job", {"crowd": 'kind = "files"', "experts": 'kind = "function"'})
    edit(folder, "price = 1.0", "price = 0")
    status, _ = run(folder, functions={"experts": lambda task: world.truth[task["task"]]})
    assert status.sources.filter(pl.col("labels") > 0)["source", "labels"].rows() == [("experts", 400)]


@pytest.mark.parametrize("keys", [{"price": 1, "expert": True}, {"price": 0}])
def test_only_unpaid_experts_have_a_price_for_their_time(keys):
    with pytest.raises(cc.InputError, match="only for experts whose price is 0"):
        cc.Source("people", time_price=0.1, **keys)


def test_they_are_asked_again_if_the_job_needs_more_answers_than_it_said():
    world, asked = World(size=3_000), []
    job = cc.Job(
        world.ids,
        classes=["bad", "good"],
        sources=[cc.Source("judge", price=0), sources(0, 1)[1]],
        target_error=0.05,
        seed=0,
    )

    def confirm(status):
        asked.extend([status.effort] * (status.pilot_price is None))
        return True

    def judge(task):  # It is right in the pilot, and then guesses.
        return "bad" if asked else world.truth[task["task"]]

    job.run(confirm=confirm, functions={"judge": judge, "experts": lambda task: world.truth[task["task"]]})
    first, second, *_ = asked
    assert second.answered + second.more > first.answered + first.high
