import dataclasses
import json
import pickle
import shlex

import numpy as np
import polars as pl
import pytest
from pilots import crowd, pilot
from reuse import other_terms

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.planning.advice import advise
from crowdcost.planning.options import all_options
from crowdcost.report.text.plan_cautions import borderline_warnings

MIXED = np.r_[np.full(5, 0.5), np.linspace(0.75, 0.95, 15)]
JOB = {"tasks": 50_000, "price": 0.05}
QUICK = {"max_overlap": 5, "method": "majority", "strategies": ["fixed"]}


@pytest.fixture(scope="module")
def plan():
    return cc.plan(
        pilot(accuracies=MIXED, fooling=0.05), **JOB, target_error="8%", expert_price=0.6, fee=0.2, max_overlap=7
    )


def advised(plan, **changes):
    """The same simulations under other terms."""
    return advise(plan._facts.candidates, other_terms(plan, **changes), {ONLY: 200})


def test_every_strategy_is_priced_for_what_it_buys(plan):
    assert [option.strategy for option in plan.options] == ["fixed", "escalate", "adaptive", "screen", "expert"]
    for option in plan.options:
        bought = 50_000 * (option.overlap * 0.06 + option.expert_share * 0.6)
        assert option.cost >= bought - 1e-6 if option.strategy == "screen" else option.cost == pytest.approx(bought)
        assert option.low <= option.error <= option.high
        assert (option.verdict == "reaches") == (option.high <= 0.08)


def test_best_is_the_cheapest_by_enumeration(plan):
    costs, shares = [30_000], np.arange(1000) / 1000
    for purchase in plan._facts.candidates.purchases:
        reaches = purchase.curve.interval(shares, 50_000, 0.9).high <= 0.08
        costs += list(purchase.labels(50_000) * 0.06 + 50_000 * shares[reaches] * 0.6)
    assert min(costs) - 1e-6 <= plan.best.cost <= min(costs) + 0.025 * plan.best.expert_share * 30_000
    table = all_options(plan._facts.candidates.purchases, plan._facts.terms)
    assert plan.best.cost == min(option.cost for option in table if option.high <= 0.08)
    assert plan.best in plan.options


def test_a_cost_is_borderline_where_the_error_is_flat(plan):
    deep = min(purchase.curve.alone(50_000, 0.9).high for purchase in plan._facts.candidates.purchases)
    advice = advised(plan, target_error=deep + 1e-4, strategies=("fixed", "adaptive", "screen"))
    assert [(one.least <= advice.best.cost, one.most) for one in advice.borderline] == [(True, None)]
    assert borderline_warnings(advice.borderline, "$")[0].endswith("or miss the target (--seed).")
    assert not advised(plan, target_error=0.45).borderline


def test_more_budget_never_buys_more_error(plan):
    found = [advised(plan, target_error=None, budget=budget).best for budget in (3_000, 7_777, 15_000, 30_000)]
    assert [option.cost <= budget for option, budget in zip(found, (3_000, 7_777, 15_000, 30_000), strict=True)] == [
        True
    ] * 4
    assert [option.error for option in found] == sorted((option.error for option in found), reverse=True)
    assert found[-1].strategy == "expert"
    assert advised(plan, target_error=None, budget=2_999).best is None


def test_limits_on_experts_hold(plan):
    assert all(option.expert_share * 50_000 <= 1234.01 for option in advised(plan, max_expert_tasks=1234).options)
    fallible = advised(plan, expert_error=0.05)
    assert fallible.best.cost > plan.best.cost
    assert fallible.options[-1].error == pytest.approx(0.05)
    assert advised(plan, expert_error=0.3, target_error=0.001).best is None


def test_an_open_question_names_the_gold_that_would_narrow_it(plan):
    crowd_alone = advised(plan, expert_price=None).nearest
    advice = advised(plan, expert_price=None, target_error=crowd_alone.high - 0.005)
    assert (advice.best, advice.nearest.verdict) == (None, "undecided")
    assert advice.nearest.low < advice.more_gold.low < advice.more_gold.high < advice.nearest.high


def test_the_result_is_frozen_and_travels(plan):
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.best = None
    assert json.loads(json.dumps(plan.to_dict(), allow_nan=False))["best"]["cost"] == plan.best.cost
    assert repr(pickle.loads(pickle.dumps(plan))) == repr(plan)
    assert plan.details().startswith("Buy ")
    assert "<table>" in plan._repr_html_()


def test_the_plan_says_when_learning_workers_pays(plan):
    assert plan.crossover.gain > 0.005
    assert plan.crossover.labels_per_worker <= 50


def test_a_misled_crowd_cannot_and_the_textbook_is_contradicted():
    plan = cc.plan(pilot(fooling=0.25), **JOB, target_error=0.05, method="majority", strategies=["fixed"])
    assert (plan.best, plan.verdict, plan.crowd_verdict) == (None, "cannot", "cannot")
    text = " ".join(plan.details().split())
    assert "The crowd alone cannot reach 5%: its error levels off near" in text
    assert "contradicts their premise of independent votes" in text
    assert plan.textbook.overlap < plan.guarantee.overlap


@pytest.mark.parametrize("gold", [200, 0])
def test_workers_at_chance_cannot(gold):
    plan = cc.plan(pilot(accuracies=[0.5] * 40, gold=gold), **JOB, target_error=0.1, max_overlap=9)
    assert (plan.best, plan.crowd_verdict) == (None, "cannot")
    assert ("not clearly better than chance" if gold else "no gold") in plan.warnings[0]


def test_a_closed_pool_limits_the_overlap_until_more_can_be_hired():
    judges, options = pilot(200, 6, [0.72] * 6), {"budget": 10**6, "method": "majority", "strategies": ["fixed"]}
    assert cc.plan(judges, **JOB, **options).best.overlap <= 6
    assert cc.plan(judges, **JOB, **options, pool_size=30).best.overlap > 6


def test_a_unanimous_pilot_never_promises_zero_error():
    labels = cc.read(pl.DataFrame({"task": [1, 1, 1, 2, 2, 2], "worker": [1, 2, 3] * 2, "label": ["a"] * 6}))
    with pytest.raises(cc.InputError, match="--classes"):
        cc.plan(labels, **JOB, target_error=0.05)
    assert cc.plan(labels, **JOB, target_error=0.05, classes=3).verdict != "reaches"


def test_a_rare_class_that_the_crowd_misses_is_named():
    labels, truth = crowd(300, 5, [0.95] * 30)
    truth = truth.with_columns(label=pl.when(pl.col("task") < 15).then(2).otherwise("label"))
    plan = cc.plan(cc.read(labels, gold=truth), **JOB, **QUICK, target_error=0.15)
    assert plan.best is not None
    assert plan.by_class.filter(label=2)["error"].item() > 0.8
    assert "'2'" in plan.warnings[-1]


def test_a_qualification_test_is_paid_for():
    options = {"strategies": ["screen"], "test_questions": 10, "pass_mark": "80%", "labels_per_worker": 100}
    plan = cc.plan(pilot(400, accuracies=[0.5, 0.9] * 10), **JOB, **options, target_error=0.5, max_overlap=1)
    # Of workers at 50% and 90%, 5.5% and 93% pass: 10 answers from each for 49 labels on average.
    assert plan.best.cost == pytest.approx(2_500 * (1 + 10 / 49), rel=0.03)
    assert plan.best.error == pytest.approx(0.12, abs=0.04)


def test_before_a_pilot_the_exact_formula_gives_a_best_case():
    plan = cc.plan(accuracy=0.65, classes=2, **JOB, target_error=0.05)
    assert (plan.best.overlap, plan.best.error) == (29, pytest.approx(0.04763672))
    assert repr(plan).startswith("Best case")
    assert plan.next_pilot.tasks >= 200
    assert cc.plan(accuracy=0.7, classes=2, **JOB, budget=10_000).best.overlap == 3
    assert cc.plan(accuracy=0.25, classes=4, **JOB, target_error=0.05).verdict == "cannot"
    assert cc.plan(accuracy=0.55, classes=2, **JOB, target_error=0.05, expert_price=1).best.strategy == "expert"


def test_the_printed_steps_run_and_meet_the_target(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, truth = crowd(3200, 5, MIXED, fooling=0.02)
    in_pilot = pl.col("task") < 200
    labels.filter(in_pilot).write_csv("my pilot.csv")
    truth.head(120).write_csv("gold.csv")
    flags = "--gold gold.csv --tasks 3000 --target-error 8% --price 0.05 --expert-price 0.3 --max-overlap 5 --json"
    best = json.loads(command("plan", "my pilot.csv", *flags.split(), "--strategies", "escalate").out)["best"]
    labels.filter(~in_pilot, pl.int_range(pl.len()).over("task") < best["overlap"]).write_csv("job.csv")
    for step in best["steps"]:
        if step["command"]:
            assert command(*shlex.split(step["command"])[1:]).status == 0
        if "--expert-share" in (step["command"] or ""):
            listed = pl.read_csv("for-experts.csv")
            assert len(listed.filter(~in_pilot)) == len(listed) == round(best["expert_share"] * 3000)
            truth.join(listed, on="task", how="semi").write_csv("experts.csv")
    wrong = truth.filter(~in_pilot).join(pl.read_csv("labels.csv"), on=["task", "label"], how="anti")
    assert len(wrong) / 3000 <= 0.08
    assert pl.read_csv("sample.csv")["task"].min() >= 120


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--price 1 --target-error 12", "rate from 0 to 1"),
        ("--price -1 --target-error 12%", "price"),
        ("--price nan --target-error 12%", "price"),
        ("--price 1 --target-error 12% --budget 5", "not both"),
        ("--price 1", "--target-error"),
        ("--target-error 12%", "--price"),
        ("--price 1 --budget 5 --strategies escalate", "--expert-price"),
        ("--price 1 --budget 5 --strategies fixed,magic", "magic"),
        ("--price 1 --budget 5 --gold gold.csv", "no pilot"),
        ("--price 1 --budget 5 nowhere.csv", "nowhere.csv"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(command, flags, cause):
    run = command("plan", "--tasks", 100, "--accuracy", 0.7, "--classes", 2, *flags.split())
    assert (run.status, run.out, run.err.count("Error")) == (2, "", 1)
    assert cause in run.err


def test_on_dog_the_crowd_cannot_reach_6_percent_and_a_mix_beats_experts(shared):
    labels, truth = (pl.read_csv(shared / "data/crowds/dog" / f"{name}.csv") for name in ("labels", "truth"))
    gold = truth.sample(200, seed=0)
    labels = labels.join(gold, on="task", how="semi").filter(pl.int_range(pl.len()).shuffle(0).over("task") < 5)
    plan = cc.plan(cc.read(labels, gold=gold), **JOB, target_error=0.06, expert_price=0.6)
    assert plan.crowd_verdict == "cannot"
    mix = advised(plan, target_error=0.12).best
    assert 0 < mix.expert_share < 1
    assert mix.cost < 30_000


def test_a_small_panel_is_not_said_to_level_off_where_it_runs_out():
    judges = pilot(300, 3, [0.8] * 3)
    plan = cc.plan(judges, **JOB, **QUICK, target_error=0.02)
    assert plan.floor.error < 0.06 < plan.options[0].error
    assert "with up to 3 labels per task" in " ".join(repr(plan).split())
    assert "give their price (--expert-price)" in " ".join(repr(plan).split())
    assert cc.plan(judges, **JOB, **QUICK, budget=10**6, labels_per_worker=1000).best.overlap <= 3


def test_a_test_that_nobody_passes_is_refused():
    with pytest.raises(cc.InputError, match="Hardly any worker"):
        cc.plan(pilot(100), **JOB, target_error=0.3, max_overlap=1, test_questions=100, pass_mark=1)


def test_gold_without_crowd_labels_is_no_evidence():
    labels, truth = crowd(200, 3, [0.8] * 20)
    emptied = labels.with_columns(label=pl.when(pl.col("task") < 100).then("label"))
    plan = cc.plan(cc.read(emptied, gold=truth.tail(100)), **JOB, **QUICK, target_error=0.3)
    assert plan.by_class is None
    assert "Based on 100 tasks, 300 labels, 20 workers, no gold." in repr(plan)


def test_a_job_of_one_task_keeps_a_sensible_centre(plan):
    assert advised(plan, tasks=1).crowd.error > 0.02
