"""The pages of plans and backtests for a recall, costs or a tolerance."""

import pytest
from report.test_agreement import BOTH_PAGES
from targets.worlds import rare

import crowdcost as cc

TERMS = {"tasks": 20_000, "price": 0.05, "max_overlap": 2, "strategies": ["fixed", "escalate", "expert"]}
RECALL = {"target_recall": {"class-1": 0.9}, "target_precision": {"class-1": 0.8}}


@pytest.mark.parametrize(
    ("aims", "changed"),
    [
        (RECALL, {"expert_price": 0.11}),
        ({"costs": {("class-1", "class-2"): 20}, "target_error": 0.3}, {"target_error": 0.12}),
    ],
    ids=["recall", "costs"],
)
@pytest.mark.usefixtures("remembering")
def test_a_page_answers_other_figures_as_a_new_plan_would(example, browse, tmp_path, aims, changed):
    terms, path = TERMS | aims | {"expert_price": 0.6}, tmp_path / "plan.html"
    first = cc.plan(example, **terms)
    first.report(path)
    tab = browse(path, width=400)
    assert tab.state == "original" and not tab.overflows()
    tab.type(**{name: str(value) for name, value in changed.items()})
    (second := cc.plan(example, **terms | changed)).report(path)
    live, expected = tab.evaluate(BOTH_PAGES, path.read_text(encoding="utf-8"))
    assert live == expected and first.best.cost != second.best.cost


def test_a_backtest_shows_each_target(browse, tmp_path):
    labels, truth = rare(1500)
    aims = {"target_recall": {1: 0.8}, "target_precision": {1: 0.7}, "strategies": ["escalate"], "max_overlap": 1}
    result = cc.backtest(cc.read(labels, gold=truth), price=0.05, expert_price=0.6, trials=1, pilot_overlap=3, **aims)
    assert result.targets.select("measure", "wanted", "met").rows() == [("recall", 0.8, True), ("precision", 0.7, True)]
    result.report(tmp_path / "backtest.html")
    assert "Recommended plans for a precision of 70%" in browse(tmp_path / "backtest.html").text()
