import io
import re
import subprocess
import sys
from importlib.resources import files

import pytest
from matplotlib.figure import Figure

import crowdcost as cc
from crowdcost.report.charts.chart import amount_axis, rate_axis
from crowdcost.report.charts.style import PALETTE

QUICK = {"tasks": 50_000, "price": 0.05, "expert_price": 0.6, "max_overlap": 3, "method": "majority"}


def drawn(figure):
    """The panel, the points of each line, and all the words."""
    assert isinstance(figure, Figure)
    figure.savefig(io.BytesIO(), format="png")
    [panel] = figure.axes
    words = [text.get_text() for text in (*panel.texts, *figure.legends[0].get_texts())]
    return panel, [[tuple(point) for point in line.get_xydata()] for line in panel.lines], words


def test_a_plans_plot_marks_each_option_and_no_line_beats_the_recommendation(plan):
    panel, lines, words = drawn(plan.plot())
    assert {"Target 12%", "Recommended", "Experts only"} <= set(words)
    assert "Cost" in panel.get_xlabel()
    for option in plan.options:
        assert [(option.cost, option.high)] in lines
    reaching = [cost for line in lines for cost, high in line if high <= 0.12 and cost > 1]
    assert min(reaching) == pytest.approx(plan.best.cost)


def test_with_a_quote_the_plot_recommends_the_job(example):
    plan = cc.plan(example, tasks=2000, target_error=0.12, price=0.05, expert_price=0.6, max_overlap=2)
    (panel, lines, words), quote = drawn(plan.plot()), plan.quote
    assert [text.xy for text in panel.texts if text.get_text() == "Recommended"] == [(quote.cost, 0.12)]
    assert "Job with proof" in words and [(quote.low, 0.12), (quote.high, 0.12)] in lines


def test_under_a_budget_the_plot_has_the_expected_error(example):
    plan = cc.plan(example, budget=9000, strategies=["fixed", "escalate"], **QUICK)
    _, lines, words = drawn(plan.plot())
    assert "Budget $9,000" in words
    assert min(error for line in lines for cost, error in line if 1 < cost < 9000) >= plan.best.error
    assert [(plan.best.cost, plan.best.error)] in lines


def test_a_best_case_can_be_plotted_at_no_cost():
    _, _, words = drawn(cc.plan(tasks=10, price=0, target_error=0, accuracy=1, classes=2).plot())
    assert "Best case" in words


@pytest.mark.parametrize("overlaps", [[1, 3, 5], [3]])
def test_a_forecasts_plot_has_its_table(example, overlaps):
    forecast = cc.forecast(example, overlaps=overlaps, method="majority")
    panel, lines, words = drawn(forecast.plot())
    assert forecast.table.select("overlap", "error").rows() in lines
    assert {"Textbook formula", "Majority vote measured in the pilot"} <= set(words)
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("Labels per task", "Error of the crowd alone")


@pytest.mark.parametrize("values", [[0], [0, 1e-7], [1, 31], [0.05, 0.6], [3, 5e4], [1e-5, 1e30], [2500, 37_500]])
def test_an_axis_holds_its_values_with_a_few_distinct_ticks(values):
    for axis, held in ((amount_axis("", values), values), (rate_axis("", [min(1, *values)]), [min(1, *values)])):
        assert all(0 <= axis.place(value) <= 100 for value in held)
        assert 2 <= len({text for _, text in axis.ticks}) == len(axis.ticks) <= 8


def test_pages_use_the_colours_of_the_plots():
    styles = (files("crowdcost.report.pages") / "templates" / "page.css").read_text(encoding="utf-8")
    assert re.findall(r"\.look-\d \{ color: (#\w+)", styles) == [colour.lower() for colour in PALETTE]


def test_a_plan_in_the_terminal_does_not_load_matplotlib():
    plan = "cc.plan(tasks=9, price=1, budget=30, accuracy=0.8, classes=2)"
    script = f"import sys, crowdcost as cc; repr({plan}); print('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
