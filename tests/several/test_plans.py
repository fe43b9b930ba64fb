"""`plan` and `backtest` with several questions."""

import itertools
import json
import re
import shlex
import subprocess

import polars as pl
import pytest
from questions import QUESTIONS, TAGS, as_tags, simulated
from report.browsers import flags_in

import crowdcost as cc
from crowdcost.planning.options import alone

pytestmark = pytest.mark.xdist_group("several")
TWO = {name: QUESTIONS[name] for name in ("tone", "stars")}
PRICES = {"price": 0.05, "expert_price": 0.6, "max_overlap": 3}


@pytest.fixture(scope="module")
def pilot():
    truth, crowd = simulated(TWO, 150, 3)
    return cc.read(crowd, questions=list(TWO), gold=truth)


def test_one_price_buys_all_and_experts_are_paid_once_for_a_task(pilot, tmp_path):
    plan = cc.plan(pilot, tasks=10_000, target_error={"tone": 0.1, "stars": 0.05}, **PRICES)
    best, (tone, stars) = plan.best, plan.best.questions.values()
    assert tone.high <= 0.1 and stars.high <= 0.05
    assert best.expert_share == pytest.approx(tone.expert_share + (1 - tone.expert_share) * stars.expert_share)
    assert best.cost == pytest.approx(10_000 * (0.05 * best.overlap + 0.6 * best.expert_share), abs=0.6)
    costs = [one.best.cost for one in plan.questions.values()]
    assert max(costs) <= best.cost < sum(costs)
    (borderline,) = [warning for warning in plan.warnings if "Borderline" in warning]
    least, most = (int(cost.replace(",", "")) for cost in re.findall(r"\$([\d,]+)", borderline))
    assert borderline.startswith("Borderline") and least < best.cost < most
    assert plan.to_dict()["best"]["questions"]["tone"]["high"] == tone.high
    assert (plan.settings["level"], plan.questions["tone"].settings["level"]) == (0.9, pytest.approx(0.95))
    plan.report(tmp_path / "plan.html")
    assert "Every target is reached" in (tmp_path / "plan.html").read_text()
    assert flags_in(tmp_path / "plan.html") == []


def test_a_budget_buys_about_the_least_error_of_any_split(pilot):
    plan, least = cc.plan(pilot, tasks=1000, budget=300, **PRICES), 2
    assert plan.best.cost <= 300
    for overlap, *shares in itertools.product((1, 2, 3), *[[step / 25 for step in range(12)]] * 2):
        if 50 * overlap + 600 * (1 - (1 - shares[0]) * (1 - shares[1])) <= 300:
            pairs = zip(plan.questions.values(), shares, strict=True)
            errors = (alone(one._evidence.study.purchases[overlap - 1], one._terms, part).error for one, part in pairs)
            least = min(least, sum(errors))
    assert sum(one.error for one in plan.best.questions.values()) <= 1.02 * least


def test_a_target_out_of_reach_is_named(pilot):
    plan = cc.plan(pilot, tasks=1000, target_error={"tone": 0.01}, price=0.05, max_overlap=2)
    assert (plan.best, plan.verdict) == (None, "cannot")
    assert "Nothing can reach the target on 'tone'" in repr(plan)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prices": {"w1": 1}}, "--prices takes one question at a time. A job"),
        ({"strategies": ["adaptive"]}, "not adaptive"),
        ({"budget": 10}, "either targets"),
        ({"target_error": None}, "either targets"),
        ({"target_error": "tone=5%,10%"}, "as in q1=5%,q2=10%"),
    ],
)
def test_what_does_not_apply_is_refused(pilot, options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.plan(pilot, tasks=100, **{"target_error": 0.1, **PRICES, **options})


@pytest.mark.parametrize(
    ("questions", "shape", "flags"),
    [
        (TWO, lambda frame: frame, "--questions tone,stars --target-error 8% --tolerance stars=1"),
        (TAGS, as_tags, "--tags --target-error 4% --target-recall adult=80%"),
    ],
)
def test_the_steps_can_be_followed_to_the_targets(questions, shape, flags, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, crowd = map(shape, simulated(questions, 1700, 3))
    crowd.filter(pl.col("task") < 200).write_csv("pilot.csv")
    truth.head(200).write_csv("gold.csv")
    fixed = "plan pilot.csv --gold gold.csv --tasks 1500 --price 0.05 --expert-price 0.6 --max-overlap 3 --json"
    best = json.loads(command(*shlex.split(f"{fixed} {flags}")).out)["best"]
    assert best["strategy"] == "escalate"
    crowd.filter(pl.col("task") >= 200, pl.int_range(pl.len()).over("task") < best["overlap"]).write_csv("job.csv")
    for line in filter(None, (step["command"] for step in best["steps"])):
        program, *words = shlex.split(line)
        if program != "crowdcost":
            subprocess.run(line, shell=True, check=True)
            continue
        assert (done := command(*words)).status == 0, done.err
        if words[-1] in ("for-experts.csv", "sample.csv"):
            sheet = pl.read_csv(words[-1])
            assert sheet.columns == truth.columns
            truth[sheet["task"]].write_csv("experts.csv" if words[0] == "next" else "answers.csv")
    assert len(pl.read_csv("experts.csv")) <= 1.1 * best["expert_share"] * 1500
    truth.write_csv("answers.csv")
    assert json.loads(command(*words[:-2], "--answers", "answers.csv", "--json").out)["verdict"] == "met"


def test_a_backtest_replays_one_purchase_for_all(tmp_path):
    truth, crowd = simulated(TWO, 1200, 3)
    crowd = crowd.with_columns(tone=pl.when(pl.int_range(pl.len()) > 0).then("tone"))
    labels = cc.read(crowd, questions=list(TWO), gold=truth)
    found = cc.backtest(labels, target_error=["tone=10%", "stars=6%"], trials=2, **PRICES)
    best = found.plans.filter("best")
    assert best["met"].to_list() == [True, True]
    assert (best["real_cost"] / best["cost"]).is_between(0.85, 1.05).all()
    assert found.targets.filter("best")["wanted"].to_list() == [0.1, 0.06] * 2
    assert "met every target in 2 of 2" in repr(found) and "Left out: 1 task" in repr(found)
    found.report(tmp_path / "backtest.html")
    assert "Each target" in (tmp_path / "backtest.html").read_text()
