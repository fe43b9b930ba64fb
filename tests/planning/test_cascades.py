"""Plans and backtests with a price for each source."""

import json
import pickle
import re
import shlex

import numpy as np
import polars as pl
import pytest
from judges import PRICES, judges
from pilots import crowd
from reuse import other_terms
from scipy import stats

import crowdcost as cc
from crowdcost.core.sources import PriceList
from crowdcost.planning.forecasting.counted import counted_curve
from crowdcost.planning.quoting import job_quote, quote_needs
from crowdcost.policy.strategies.cascade import Ask, Cascade

LABELS, TRUTH = judges(4_300)
PILOT, GOLD = LABELS.filter(pl.col("task") < 300), TRUTH.head(300)
JOB = {"tasks": 4_000, "target_error": 0.08, "expert_price": 0.5}


@pytest.fixture(scope="module")
def pilot():
    return cc.read(PILOT, gold=GOLD)


@pytest.fixture(scope="module")
def plan(pilot):
    return cc.plan(pilot, prices=PRICES, **JOB)


def test_the_cheap_judge_is_asked_first_and_the_useless_ones_never(plan):
    first, second = plan.best.asks
    assert (first.source, first.share, second.source) == ("mini", 1, "large")
    assert 0.1 < second.share < 0.9
    each = PRICES["mini"] + second.share * PRICES["large"] + plan.best.expert_share * 0.5
    assert plan.best.cost == pytest.approx(4_000 * each)
    assert [option.strategy for option in plan.options] == ["expert", "cascade"]
    assert json.loads(json.dumps(plan.to_dict()))["settings"]["prices"] == PRICES
    assert repr(pickle.loads(pickle.dumps(plan))) == repr(plan)
    assert plan.details().startswith(f"Ask mini about everything, and large about the {second.share:.0%} ")


def test_the_last_line_starts_the_job_that_was_quoted(plan, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices = pl.DataFrame({"worker": list(PRICES), "price": list(PRICES.values())})
    files = {"pilot": PILOT, "gold": GOLD, "prices": prices, "tasks": TRUTH.slice(300).select("task")}
    for name, frame in (files | {"judges": LABELS, "truth": TRUTH}).items():
        frame.write_csv(f"{name}.csv")
    assert re.match(r"At most 8% wrong will cost about \$[\d.]+ \(.*\), proof included", repr(plan))
    words = shlex.split(repr(plan).splitlines()[-1])[1:]
    assert command(*words, "--recorded", "judges.csv", "--recorded-expert", "truth.csv", "--seed", 0).status == 0
    job = cc.Job.open("job")
    before, result = job.status().spent, job.run()
    assert {source["name"]: source["price"] for source in result.settings["sources"]} == PRICES | {"experts": 0.5}
    assert before == pytest.approx(300 * (sum(PRICES.values()) + 0.5))
    assert result.certified and plan.quote.low <= result.spent - before <= plan.quote.high
    assert 1 <= plan.quote.overlap <= len(PRICES)


def test_a_job_takes_fewer_sources_than_a_plan(plan):
    many = PriceList(tuple(map(str, range(20))), np.ones(20), np.arange(20))
    assert quote_needs(plan._facts.basis.votes, other_terms(plan, prices=many)) == ["at most 19 priced sources"]


def test_a_job_leaves_all_to_experts_who_cost_no_more_than_any_source(plan):
    quote = job_quote(plan._facts.basis.votes, other_terms(plan, expert_price=PRICES["tiny"]))
    assert (quote.low, quote.high, quote.overlap, quote.expert_share) == (0.4, 0.4, 0, 1)


def test_the_seed_does_not_move_the_cost(pilot, plan):
    assert cc.plan(pilot, prices=PRICES, **JOB, seed=3).best.cost == pytest.approx(plan.best.cost, rel=0.05)


def test_experts_get_what_is_left_in_doubt(pilot):
    plan = cc.plan(pilot, prices=PRICES, **JOB | {"target_error": 0.02})
    words = r"Ask mini .*about everything, (large about the \d+% where mini is unsure, )?and experts about [\d.]+%: \$"
    assert re.match(words, plan._details().headline[0])
    (borderline,) = [warning for warning in plan.warnings if warning.startswith("Borderline")]
    assert "this gold" in borderline and not re.search("simulation|--seed", borderline)
    assert plan.best.high <= 0.02 < plan.floor.high


@pytest.mark.parametrize(
    ("asks", "words"),
    [
        ([("a", 1)], "a about everything"),
        ([("a", 1), ("b", 1), ("c", 0.2)], "a and b about everything, and c about the 20% still in doubt"),
        (
            [("a", 1), ("a", 1, 2), ("a", 0.3, 3)],
            "a 2 times about everything, and a again about the 30% still in doubt",
        ),
    ],
)
def test_a_cascade_says_what_it_asks(asks, words):
    assert Cascade.of([Ask(*ask) for ask in asks]).summary == words


@pytest.mark.parametrize("target", [0.08, 0.02])
def test_following_the_steps_costs_the_price_and_keeps_the_target(target, pilot, command, tmp_path, monkeypatch):
    plan = cc.plan(pilot, prices=PRICES, **JOB | {"target_error": target})
    monkeypatch.chdir(tmp_path)
    PILOT.write_csv("pilot.csv"), GOLD.write_csv("gold.csv"), TRUTH.tail(4_000).select("task").write_csv("tasks.csv")
    pl.DataFrame({"worker": list(PRICES), "price": list(PRICES.values())}).write_csv("prices.csv")
    job, spent = LABELS.clear(), 0.0
    for step in plan.best.steps[1:]:
        assert command(*shlex.split(step.command)[1:]).status == 0
        if "round.csv" in step.command:
            order = pl.read_csv("round.csv").select("task", worker="source")
            (job := pl.concat([job, LABELS.join(order, on=["task", "worker"])])).write_csv("job.csv")
            spent += order["worker"].replace_strict(PRICES).sum()
        elif "for-experts.csv" in step.command:
            (answers := TRUTH.join(pl.read_csv("for-experts.csv"), on="task", how="semi")).write_csv("experts.csv")
            spent += 0.5 * len(answers)
    assert spent == pytest.approx(plan.best.cost)
    final = pl.read_csv("labels.csv").join(TRUTH.tail(4_000), on="task")
    assert len(final) == 4_000
    assert plan.best.low <= (final["label"] != final["label_right"]).mean() <= target


def test_confidence_makes_the_plan_cheaper_on_any_scale():
    def cost(labels):
        return cc.plan(cc.read(labels.filter(worker="mini"), gold=GOLD), prices=PRICES, **JOB).best.cost

    assert cost(PILOT) < 0.7 * cost(PILOT.drop("confidence"))
    assert cost(PILOT.with_columns(pl.col("confidence").log() * 7)) == cost(PILOT)


def test_a_price_column_and_any_order_of_rows_give_the_same_plan(plan):
    priced = PILOT.with_columns(price=pl.col("worker").replace_strict(PRICES)).sample(fraction=1, shuffle=True, seed=1)
    again = cc.plan(cc.read(priced, gold=GOLD), **JOB)
    assert (again.best.asks, again.best.cost, again.best.high) == (plan.best.asks, plan.best.cost, plan.best.high)
    assert "--prices" not in again.best.steps[1].command


def test_one_price_wins_over_a_column_and_the_plan_says_so():
    labels, quick = cc.read(PILOT.with_columns(price=0.25), gold=GOLD), {"max_overlap": 1, "method": "majority"}
    assert cc.plan(labels, **JOB, **quick).settings["price"] == 0.25
    assert "price column was not used" in " ".join(cc.plan(labels, price=0.1, **JOB, **quick).assumptions)


def test_a_budget_and_a_fee(pilot):
    best = cc.plan(pilot, tasks=4_000, budget=20, prices=PRICES, fee=0.5).best
    assert best.cost == pytest.approx(1.5 * 4_000 * sum(ask.share * PRICES[ask.source] for ask in best.asks))
    assert best.cost <= 20
    assert cc.plan(pilot, tasks=4_000, budget=200, prices=PRICES).best.error < best.error


def test_a_dear_model_as_the_expert():
    dear, others = PILOT.filter(worker="large").select("task", "label"), PILOT.filter(pl.col("worker") != "large")
    plan = cc.plan(cc.read(others, gold=dear), tasks=4_000, target_error=0.1, prices=PRICES, expert_price=0.02)
    assert plan.best.asks[0].source == "mini"
    assert plan.best.cost < 0.6 * 4_000 * 0.02
    assert "Left out, with a price but no labels: 'large'." in plan.assumptions


def test_pools_are_asked_again_and_hold_in_a_backtest():
    labels, truth = crowd(1_500, 5, [0.8] * 30)
    careful = crowd(1_500, 2, [0.95] * 6)[0].with_columns(pl.col("worker") + 100)
    both = pl.concat([labels.with_columns(source=pl.lit("open")), careful.with_columns(source=pl.lit("careful"))])
    terms = {"prices": {"open": 0.01, "careful": 0.2}, "target_error": 0.1, "expert_price": 5}
    asks = cc.plan(cc.read(both.filter(pl.col("task") < 300), gold=truth.head(300)), tasks=1_200, **terms).best.asks
    assert [(ask.source, ask.turn) for ask in asks[:3]] == [("open", 1), ("open", 2), ("open", 3)]
    tested = cc.backtest(cc.read(both, gold=truth), pilot_tasks=300, trials=2, job_trials=1, **terms)
    assert tested.jobs["certified"].item() and tested.jobs["real_overlap"].item() > len(terms["prices"])
    replays = tested.plans.filter("best")
    assert replays["met"].to_list() == [True, True]
    assert replays["real_cost"].to_list() == pytest.approx(replays["cost"].to_list())


def test_a_backtest_shows_no_textbook_and_declined_tasks_are_free(tmp_path):
    stock = LABELS.filter(pl.col("task") < 1_000, (pl.col("task") % 20 > 0) | (pl.col("worker") != "mini"))
    labels = cc.read(stock, gold=TRUTH.head(1_000))
    result = cc.backtest(labels, prices=PRICES, target_error=0.08, expert_price=0.5, trials=1)
    best = result.plans.filter("best").row(0, named=True)
    assert (best["strategy"], best["met"], result.settings["tasks"]) == ("cascade", True, 800)
    assert 0.9 * best["cost"] < best["real_cost"] < best["cost"]
    result.report(tmp_path / "backtest.html")
    page = (tmp_path / "backtest.html").read_text(encoding="utf-8")
    assert "extbook formula" not in repr(result) + page
    assert result.jobs["met"].to_list() == [True] and "Jobs with proof for a target of 8%" in page


@pytest.mark.parametrize("overconfidence", [1, 0.5])
def test_intervals_hold_the_error_of_the_tasks_kept(overconfidence):
    """A task's chance of error is uniform up to 0.4, so the surest `1 - share` leave 0.2 * (1 - share)^2 wrong."""
    rng, shares, held = np.random.default_rng(0), np.array([0, 0.2, 0.5]), []
    for _ in range(300):
        chance = 0.4 * rng.random(300)
        found = counted_curve(overconfidence * chance, 1.0 * (rng.random(300) < chance)).interval(shares, 1e9, 0.9)
        held.append([found.low <= 0.2 * (1 - shares) ** 2, found.high >= 0.2 * (1 - shares) ** 2])
    assert np.mean(held, axis=0) == pytest.approx(np.full((2, 3), 0.95), abs=0.045)


@pytest.mark.parametrize(("tasks", "wrong"), [(40, 0), (100, 3), (300, 30)])
def test_one_judge_without_confidence_gets_the_interval_of_a_count(tasks, wrong):
    gold = pl.DataFrame({"task": range(tasks), "label": np.arange(tasks) % 2 > 0})
    labels = gold.with_columns(pl.col("label") ^ (pl.col("task") < wrong), worker=pl.lit("a"))
    best = cc.plan(cc.read(labels, gold=gold), prices={"a": 1}, tasks=10**6, target_error=0.5).best
    assert best.high == pytest.approx(stats.beta.ppf(0.95, wrong + 0.5, tasks - wrong + 0.5), rel=0.1)


@pytest.mark.parametrize("case", ["always right", "always wrong", "free", "one class"])
def test_extreme_pilots_get_an_honest_plan(case):
    gold = GOLD.head(40).with_columns(label=pl.lit("bug")) if case == "one class" else GOLD.head(40)
    label = pl.col("label").replace({"bug": "other", "other": "billing", "billing": "bug"})
    labels = gold.with_columns(label if case == "always wrong" else "label", worker=pl.lit("a"))
    best = cc.plan(cc.read(labels, gold=gold), prices={"a": 0 if case == "free" else 0.01}, **JOB).best
    assert best.high <= 0.08
    assert best.high > 0.01 or best.strategy == "expert"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prices": None}, "Give what a label costs"),
        ({"price": 0.1}, "not both"),
        ({"pool_size": 9}, "--pool-size does not go"),
        ({"method": "majority"}, "--method does not go"),
        ({"strategies": ["fixed"]}, "needs one --price"),
        ({"strategies": ["cascade"], "prices": None, "price": 0.1}, "needs a price for each source"),
        ({"labels": None}, "needs a pilot"),
        ({"labels": cc.read(PILOT, gold=GOLD.head(29))}, "at least 30 labelled tasks, not 29"),
    ],
)
def test_bad_requests_name_their_cause(pilot, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.plan(**{"labels": pilot, "prices": PRICES, **JOB, **options})
