"""What a page answers for other figures, against a new plan for them."""

import re
import shlex

import numpy as np
import polars as pl
import pytest
import tiebreak
from judges import PRICES, judges
from questions import QUESTIONS, simulated
from report.browsers import flags_in

import crowdcost as cc
from crowdcost.planning import planner
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.charts.plan import cost_chart
from crowdcost.report.pages import plan as plan_page
from crowdcost.report.pages.hints import without_hints
from crowdcost.report.pages.plan_rerun import rerun
from crowdcost.report.text.phrasebook import phrase
from crowdcost.report.text.plan import gold_advice
from crowdcost.report.text.plan_variables import plan_variables

# What the script writes in the open page, and the same parts of another page's source: tags, attributes and texts.
BOTH_PAGES = """source => [document, new DOMParser().parseFromString(source, "text/html")].map(page => {
  const flat = node => node.nodeType === Node.TEXT_NODE ? [node.data.trim()] : [
    `<${node.localName}>`,
    ...[...node.attributes].map(({name, value}) => `@${name}=${value}`).sort(),
    ...[...node.childNodes].flatMap(flat),
  ];
  return [...page.querySelectorAll("[data-says], #options, #steps")].flatMap(flat).filter(Boolean);
})"""
MARKS = """() => Object.fromEntries([...document.querySelectorAll(".when-drawn .mark:not(.off)")].map(mark => [
  mark.dataset.mark,
  [parseFloat(mark.getAttribute("x")), 100 - parseFloat(mark.getAttribute("y")), mark.textContent.trim(),
   mark.querySelector("use")?.getAttribute("href")],
]))"""
SET_FIGURES = """figures => {
  for (const [name, text] of Object.entries(figures)) document.forms[0].elements[name].value = text;
  document.forms[0].dispatchEvent(new Event("input"));
}"""
ROUNDS = 5


def some_figures(rng, tasks, goal, needs_experts):
    figures = {
        "price": float(rng.choice([0, 0.00004, 0.0125, 0.05, 0.05, 0.125, 2.5])),
        "expert_price": [0.0, 0.125, 0.6, 0.6, 40.0, None, None, None][rng.integers(5 if needs_experts else 8)],
    }
    if goal == "budget":
        return figures | {"budget": round(tasks * (figures["price"] or 1) * rng.uniform(0, 9) % 1e15, 2)}
    return figures | {"target_error": f"{rng.choice([0, 0.5, 2, 5, 7, 10.25, 12, 15, 18, 22, 30, 45, 70])}%"}


def typed(value):
    return "" if value is None else value if isinstance(value, str) else np.format_float_positional(value, trim="-")


def pilot_of(kind, example):
    if kind == "no gold":
        return cc.read(example.table)
    if kind == "judges":
        rng = np.random.default_rng(3)
        truth = rng.integers(2, size=80)
        right = rng.random((80, 5)) < np.array([0.9, 0.85, 0.8, 0.8, 0.5]) - 0.5 * (rng.random((80, 1)) < 0.15)
        task, worker = np.indices(right.shape).reshape(2, -1)
        labels = pl.DataFrame({"task": task, "worker": worker, "label": (truth[:, None] ^ ~right).ravel()})
        return cc.read(labels, gold=pl.DataFrame({"task": range(60), "label": truth[:60]}))
    return example if kind == "example" else None


def each_verdict(labels, first, settings, needs_experts):
    if "budget" in first:
        return [first, first | {"budget": 0.01}]
    crowd = first if needs_experts else first | {"expert_price": None}
    nearest = cc.plan(labels, **crowd | {"target_error": 0}, **settings)._facts.advice.nearest
    return [crowd | {"target_error": f"{target:.2%}"} for target in (0, nearest.error, 0.9)]


JUDGES = {"max_overlap": 4, "method": "majority", "expert_error": 0.03, "max_expert_tasks": 700, "currency": "€"}
BUDGET = {"max_overlap": 2, "fee": 0.2, "currency": "EUR", "method": "weighted"}
NO_GOLD = {"max_overlap": 2, "strategies": ["fixed", "escalate"], "level": 0.8}
BEST_CASE = {"accuracy": 0.7, "classes": 3, "max_overlap": 25, "expert_error": 0.01}
CASES = {
    "example": ("example", "target_error", [50_000, 2049, 10**15], {"max_overlap": 3}),
    "budget": ("example", "budget", [50_000, 1_234_567, 8192], BUDGET),
    "no gold": ("no gold", "target_error", [50_000, 99, 1], NO_GOLD),
    "judges": ("judges", "target_error", [1234, 7, 150], JUDGES),
    "best case": (None, "target_error", [50_000, 100, 513], BEST_CASE),
    "best case for a budget": (None, "budget", [50_000, 1, 10**15], {"accuracy": 0.8, "classes": 2, "currency": ""}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("remembering")
def test_every_part_is_what_a_new_plan_would_write(case, example, browse, tmp_path, monkeypatch):
    kind, goal, sizes, options = CASES[case]
    labels, rng, path = pilot_of(kind, example), np.random.default_rng(len(case)), tmp_path / "plan.html"
    needs_experts, verdicts = "max_expert_tasks" in options, set()
    for tasks in sizes:
        settings = options | {"tasks": tasks}
        # The last page starts without experts, so that a reader adds them.
        first = {"price": 0.05, "expert_price": 0.6 if needs_experts or tasks != sizes[-1] else None}
        first[goal] = round(0.18 * tasks, 2) if goal == "budget" else 0.12
        written = cc.plan(labels, **first, **settings)
        written.report(path)
        tab, chart = browse(path), cost_chart(written._facts)
        assert tab.state == "original"
        drawn = [some_figures(rng, tasks, goal, needs_experts) for _ in range(ROUNDS)]
        if tasks == sizes[0]:
            drawn += each_verdict(labels, first, settings, needs_experts)
        with monkeypatch.context() as quick:
            quick.setattr(plan_page, "plan_model", lambda _: {})
            quick.setattr(plan_page, "cost_chart", lambda _, chart=chart: chart)
            for figures in drawn:
                tab.evaluate(SET_FIGURES, {name: typed(value) for name, value in figures.items()})
                plan = cc.plan(labels, **figures, **settings)
                unsaid = gold_advice(plan._facts.advice, plan._facts.terms) if tab.state != "original" else None
                assert tab.headline() == [without_hints(one) for one in plan._details().headline if one != unsaid]
                plan.report(path)
                live, expected = tab.evaluate(BOTH_PAGES, path.read_text(encoding="utf-8"))
                assert len(live) > 50 and flags_in(path) == []
                assert live == expected, figures
                verdicts.add(plan.verdict)
    assert verdicts >= {"reaches", "cannot"}
    assert "undecided" in verdicts or goal == "budget" or labels is None


@pytest.mark.parametrize(("goal", "values"), [("target_error", ["12%", "4%", "27%"]), ("budget", [9000, 4000, 20_000])])
@pytest.mark.usefixtures("remembering")
def test_a_new_goal_moves_the_marks_to_the_new_options(goal, values, example, browse, tmp_path):
    terms = {"tasks": 50_000, "price": 0.05, "expert_price": 0.6, "max_overlap": 3, "method": "majority"}
    plans = [cc.plan(example, **terms, **{goal: value}) for value in values]
    plans[0].report(tmp_path / "plan.html")
    tab, charts = browse(tmp_path / "plan.html"), [cost_chart(plan._facts) for plan in plans]

    def mark(x, y, text="", look=None):
        places = 0 if x is None else charts[0].x.place(x), 100 if y is None else charts[0].y.place(y)
        return [
            *(pytest.approx(place, abs=0.011) for place in places),
            text,
            None if look is None else f"#marker-{look}",
        ]

    for value, chart in zip(values, charts, strict=True):
        tab.type(**{goal: typed(value)})
        [rule], ring = chart.rules, chart.callout
        line = (
            {"budget": mark(rule.value, None, rule.text)}
            if rule.upright
            else {"target": mark(None, rule.value, rule.text)}
        )
        dots = {series.name: mark(*series.dots[0], look=series.look) for series in chart.series}
        assert tab.evaluate(MARKS) == line | dots | {"nearest": mark(ring.x, ring.y, ring.text, ring.look)}


@pytest.mark.parametrize(
    "pool", [{}, {"pool_size": 8}, {"labels_per_worker": 20, "pool_size": "open"}, {"labels_per_worker": 20}]
)
def test_the_call_on_the_page_repeats_what_was_said_of_the_pool(pool):
    labels, terms = pilot_of("judges", None), {"tasks": 500, "target_error": 0.2, "price": 1, "method": "majority"}
    terms |= {"max_overlap": 1, "strategies": ["fixed"]}
    plan = cc.plan(labels, **terms, **pool)
    book, variables = rerun(plan._facts, plan._files)
    call = phrase("rerun", book, {**plan_variables(plan._facts), **variables})
    given = eval(call.replace("crowdcost.plan(labels,", "dict("))
    assert given == terms | pool


def assert_command_agrees(tab, command):
    """Run the command that the page shows."""
    printed = command(*shlex.split(tab.text("#rerun"))[1:], "--details")
    assert printed.status == 0, printed.err
    headline, table, *_ = printed.out.split("\n\n")
    said = " ".join(re.sub(r"(?s)\nAbout \S+ more gold.*", "", headline).split())
    assert " ".join(tab.headline()) == without_hints(said)
    rows = tab.texts("#options tr")
    for row, line in zip(rows, table.splitlines()[1:], strict=True):
        error, cost = re.search(r"(\S+(?: \(\S+\))?) +(\$\S+)", line).groups()
        assert error in row
        assert row.endswith(cost)
    for step in tab.texts("#steps li"):
        assert " ".join(step.split()) in " ".join(printed.out.split())
    return headline


def test_moving_the_control_gives_the_commands_answer(example_files, command, browse, tmp_path):
    path = tmp_path / "plan.html"
    terms = (
        "--tasks 50000 --target-error 12% --price 0.05 --expert-price 0.60 --max-overlap 3 --method majority --fee 10%"
    )
    printed = command("plan", *example_files, *terms.split(), "--labels-per-worker", 40, "--seed", 4, "--report", path)
    tab = browse(path)
    first = tab.headline()
    assert " ".join(printed.out.split()).startswith(" ".join(first))
    assert "A quote with proof needs a free choice of strategy and method." in tab.text("#answer")

    tab.each("[name=slider]", "slider => slider.focus()")
    for _ in range(6):
        tab.press("ArrowRight")
    assert tab.each("[name=target_error]", "field => field.value") == ["15"]
    assert tab.headline() != first
    assert "--target-error 0.15" in tab.text("#rerun")
    assert_command_agrees(tab, command)

    tab.type(price="0.11", expert_price="2")
    assert_command_agrees(tab, command)
    tab.type(target_error="3", expert_price="")
    assert assert_command_agrees(tab, command).startswith("Do not buy")

    tab.restore()
    assert (tab.state, tab.headline()) == ("original", first)


def test_another_job_size_gets_the_command_and_no_answer(example_files, command, browse, tmp_path):
    path = tmp_path / "plan.html"
    terms = "--tasks 5000 --target-error 25% --price 0.05 --max-overlap 2 --pool-size 30 --test-questions 10"
    command("plan", *example_files, *terms.split(), "--method", "majority", "--report", path)
    tab = browse(path)
    tab.type(tasks="6000")
    assert tab.state == "unanswered"
    assert "a job of exactly 5,000 tasks" in tab.text("#answer")
    assert "--tasks 6000" in tab.text("#answer code")
    assert "Buy" not in tab.text()
    tab.type(tasks="5000", target_error="35")
    assert_command_agrees(tab, command)


def test_a_best_case_beyond_the_pages_table_gets_the_command(browse, tmp_path):
    cc.plan(tasks=1000, price=0.05, target_error=0.3, accuracy=0.45, classes=3).report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html")
    tab.type(target_error="1")
    assert tab.state == "unanswered"
    assert "--target-error 0.01 --price 0.05 --accuracy 0.45 --classes 3" in tab.text("#answer code")


def test_the_controls_stay_hidden_if_the_script_disagrees_with_the_plan(browse, tmp_path):
    path = tmp_path / "plan.html"
    plan = cc.plan(tasks=1000, price=0.05, target_error=0.1, accuracy=0.8, classes=2)
    plan.report(path)
    path.write_text(
        path.read_text(encoding="utf-8").replace(plan._details().headline[0], "Other words."), encoding="utf-8"
    )
    tab = browse(path)
    assert tab.headline()[0] == "Other words."
    assert not tab.texts("form")
    assert "cannot try other figures" in tab.text()


def test_a_new_policy_needs_no_change_to_the_page(monkeypatch, example_files, command, browse, tmp_path):
    monkeypatch.setitem(STRATEGIES, "unused", [])  # The next one has no look of its own.
    monkeypatch.setitem(STRATEGIES, "tiebreak", [tiebreak.candidates])
    terms = "--tasks 5000 --target-error 12% --price 0.05 --expert-price 0.6 --max-overlap 3 --method majority"
    path = tmp_path / "plan.html"
    command("plan", *example_files, *terms.split(), "--strategies", "escalate,tiebreak", "--report", path)
    tab = browse(path)
    assert all(tab.count(mark[3]) for mark in tab.evaluate(MARKS).values() if mark[3])
    tab.type(target_error="15", price="0.02")
    assert "a third where they differ" in assert_command_agrees(tab, command)


def test_a_page_runs_no_simulation(example, monkeypatch, tmp_path):
    """No other test has these terms, so no page has yet been written from these simulations."""
    terms = {"price": 0.05, "expert_price": 0.6, "max_overlap": 3, "method": "majority"}
    plan = cc.plan(example, tasks=49_999, target_error=0.12, **terms)
    monkeypatch.delattr(Forecaster, "simulate")
    plan.report(tmp_path / "plan.html")


@pytest.mark.parametrize(("goal", "values"), [("target_error", [0.06, 0.3, 0.12, 0]), ("budget", [900, 5, 60, 9_000])])
def test_a_cascade_is_what_a_new_plan_would_write(goal, values, browse, tmp_path, monkeypatch):
    name, path = "<b>{mini}</b> \u202e$0", tmp_path / "plan.html"
    rows, gold = judges(200)
    labels = cc.read(rows.with_columns(pl.col("worker").replace("mini", name)), gold=gold)
    settings = {"tasks": 20_000, "prices": PRICES | {name: 4e-4}, "fee": 0.1}
    first = cc.plan(labels, **{goal: values[0]}, **settings)
    monkeypatch.setattr(planner, "measure_cascades", lambda *_: first._facts.candidates)
    first.report(path)
    tab = browse(path, width=390)
    assert (tab.state, tab.overflows(), tab.count("[name=price]")) == ("original", False, 0)
    assert "<b>{mini}</b>" in tab.text()
    assert all("for priced sources has no quote with proof" in text for text in (tab.text("#answer"), repr(first)))
    for value, expert_price in zip(values, [0.5, None, 0.03, 2.0], strict=True):
        tab.type(**{goal: str(value if goal == "budget" else round(100 * value))}, expert_price=typed(expert_price))
        cc.plan(labels, **{goal: value}, expert_price=expert_price, **settings).report(path)
        live, expected = tab.evaluate(BOTH_PAGES, path.read_text(encoding="utf-8"))
        assert live == expected, value


def test_several_questions_get_what_a_new_plan_would_write(browse, tmp_path, monkeypatch):
    name, path = "<i>{tone}</i>", tmp_path / "plan.html"
    truth, crowd = simulated({name: QUESTIONS["tone"], "stars": QUESTIONS["stars"]}, 100, 3)
    labels = cc.read(crowd, questions=[name, "stars"], gold=truth)
    settings = {"tasks": 2000, "target_error": {name: 0.15, "stars": 0.1}, "max_overlap": 2}
    first = cc.plan(labels, price=0.05, expert_price=0.6, **settings)
    monkeypatch.setattr(planner, "simulate_purchases", lambda *_: first._facts.candidates)
    monkeypatch.setattr(planner, "job_quote", lambda *_: first.quote)
    first.report(path)
    tab = browse(path, width=390)
    assert (tab.state, tab.overflows(), tab.count("[name=target_error]")) == ("original", False, 0)
    assert f"15% wrong on '{name}'" in tab.text("#quote") and tab.count(".chart") == 2 and flags_in(path) == []
    for price, expert_price in [(0.5, 2.0), (0.05, None)]:
        tab.type(price=typed(price), expert_price=typed(expert_price))
        cc.plan(labels, price=price, expert_price=expert_price, **settings).report(path)
        live, expected = tab.evaluate(BOTH_PAGES, path.read_text(encoding="utf-8"))
        assert live == expected, price
