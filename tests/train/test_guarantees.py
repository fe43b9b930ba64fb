import json
import math

import numpy as np
import pytest

import crowdcost as cc
from crowdcost import theory

GOAL = {"epsilon": 0.05, "hypotheses": 10**6}


def rows(plan):
    return {row["strategy"]: row for row in plan.table.to_dicts()}


def test_each_plan_follows_its_formula():
    found = rows(cc.plan_training(accuracy=0.7, price=0.05, expert_price=0.6, **GOAL))
    scale = 2 * math.log(2e6 / 0.05) / 0.05**2
    assert found["paper"]["overlap"] == math.ceil(2 * math.log(1 / 0.0839682) / 0.4**2)
    assert found["paper"]["instances"] == math.ceil(scale / (1 - 2 * 0.0839682) ** 2)
    assert (found["exact"]["overlap"], found["exact"]["instances"]) == (1, math.ceil(scale / 0.4**2))
    assert found["sharp"]["instances"] == math.ceil(math.log(1e6 / 0.05) / (0.05 * (1 - 2 * math.sqrt(0.21))))
    assert found["expert"]["instances"] == math.ceil(math.log(1e6 / 0.05) / 0.05)
    assert found["expert"]["cost"] == pytest.approx(0.6 * found["expert"]["instances"])


@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("supply", [None, 16_000])
def test_the_best_overlaps_match_a_full_scan(classes, supply):
    options = {"accuracy": 0.6, "price": 1, "instance_price": 10, "classes": classes, "max_instances": supply}
    found, overlaps = rows(cc.plan_training(**options, **GOAL)), np.arange(1, 120)
    error = np.array([theory.majority_error(0.6, int(overlap), classes=classes) for overlap in overlaps])
    right, rival = 1 - error, error / (classes - 1)
    sizes = {
        "exact": np.ceil(2 * math.log(2e6 / 0.05) / (0.05 * (right - rival)) ** 2),
        "sharp": np.ceil(math.log(1e6 / 0.05) / (0.05 * (np.sqrt(right) - np.sqrt(rival)) ** 2)),
    }
    for name, size in sizes.items():
        cost = np.where(size <= (supply or np.inf), size * (10 + overlaps), np.inf)
        assert (found[name]["overlap"], found[name]["cost"]) == (overlaps[cost.argmin()], cost.min())


def test_the_sharp_size_keeps_its_promise_with_three_classes():
    """A hypothesis with error epsilon may match the target on the sample with chance delta / |H|."""
    best = cc.plan_training(accuracy=0.5, classes=3, price=1, epsilon=0.2, delta=0.2, hypotheses=2).best
    error = theory.majority_error(0.5, best.overlap, classes=3)
    chances = [0.2 * (1 - error), 0.2 * error / 2]
    counts = np.random.default_rng(0).multinomial(best.instances, [*chances, 1 - sum(chances)], 20_000)
    assert 0.005 < np.mean(counts[:, 1] >= counts[:, 0]) < 0.1


@pytest.mark.parametrize(("expert_price", "verdict"), [(0.2, "saves no money"), (5, "The crowd saves $")])
def test_it_says_whether_the_crowd_saves_money(expert_price, verdict):
    plan = cc.plan_training(accuracy=0.7, price=0.05, expert_price=expert_price, **GOAL)
    assert verdict in str(plan)
    assert plan.best.cost == plan.table["cost"].min()


def test_a_budget_buys_back_the_error_that_it_was_priced_for():
    cost = cc.plan_training(accuracy=0.8, price=0.05, fee="20%", **GOAL).best.cost
    best = cc.plan_training(accuracy=0.8, price=0.06, budget=cost, hypotheses=10**6).best
    assert best.accuracy == pytest.approx(0.95, abs=1e-4)
    assert best.cost <= cost


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"accuracy": 0.5, "epsilon": 0.1}, "no better than chance"),
        ({"accuracy": 0.25, "classes": 4, "budget": 100}, "no better than chance"),
        ({"accuracy": 0.9, "epsilon": 0.1, "max_instances": 20}, "20 instances that exist"),
        ({"accuracy": 0.9, "epsilon": 1e-200}, "needs more than 1,000,000,000,000,000"),
        ({"accuracy": 0.9, "budget": 3}, "too small"),
    ],
)
def test_no_guarantee_gives_its_reason(options, reason):
    plan = cc.plan_training(price=1, log_hypotheses=10, **options)
    assert plan.best is None
    assert reason in " ".join(str(plan).split())


def test_a_pilot_gives_the_accuracy_and_may_contradict_the_premises():
    crowd = cc.simulate(tasks=300, accuracy=0.7, hard=0.6, seed=1)
    plan = cc.plan_training(cc.read(crowd.labels, gold=crowd.truth), price=1, **GOAL)
    assert plan.crowd_accuracy == pytest.approx(crowd.accuracy, abs=0.02)
    assert str(plan).startswith("Do not buy")


def test_the_command_agrees_with_python(command):
    done = command(
        "train", "--accuracy", "70%", "--target-accuracy", "95%", "--hypotheses", 1e6, "--price", 1, "--json"
    )
    assert json.loads(done.out)["table"] == cc.plan_training(accuracy=0.7, price=1, **GOAL).table.to_dicts()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": None}, "Describe the crowd once"),
        ({"budget": 5}, "one goal"),
        ({"epsilon": None}, "one goal"),
        ({"hypotheses": None}, "--features"),
        ({"log_hypotheses": 3}, "once"),
        ({"hypotheses": 0}, "1 or more"),
        ({"price": 0}, "above 0"),
        ({"estimator": "tree"}, "needs features"),
        ({"features": np.eye(3)}, "plan from theory"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(cc.InputError, match=message):
        cc.plan_training(**{"accuracy": 0.7, "price": 1, **GOAL, **options})
