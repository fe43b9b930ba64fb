"""The pages of plans and backtests for a recall, costs or a tolerance."""

import pytest
from report.test_plan_page import assert_says_what_the_plan_says
from targets.worlds import rare

import crowdcost as cc

TERMS = {"tasks": 20_000, "price": 0.05, "max_overlap": 2, "strategies": ["fixed", "escalate", "expert"]}
RECALL = {"target_recall": {"class-1": 0.9}, "target_precision": {"class-1": 0.8}}


@pytest.mark.parametrize(
    "aims", [RECALL, {"costs": {("class-1", "class-2"): 20}, "target_error": 0.3}], ids=["recall", "costs"]
)
def test_a_page_says_what_the_plan_says(example, browse, tmp_path, aims):
    plan = cc.plan(example, expert_price=0.6, **TERMS, **aims)
    plan.report(tmp_path / "plan.html")
    assert_says_what_the_plan_says(browse(tmp_path / "plan.html", width=400), plan)


def test_a_backtest_shows_each_target(browse, tmp_path):
    labels, truth = rare(1500)
    aims = {"target_recall": {1: 0.8}, "target_precision": {1: 0.7}, "strategies": ["escalate"], "max_overlap": 1}
    result = cc.backtest(cc.read(labels, gold=truth), price=0.05, expert_price=0.6, trials=1, pilot_overlap=3, **aims)
    assert result.targets.select("measure", "wanted", "met").rows() == [("recall", 0.8, True), ("precision", 0.7, True)]
    result.report(tmp_path / "backtest.html")
    assert "Recommended plans for a precision of 70%" in browse(tmp_path / "backtest.html").text()
