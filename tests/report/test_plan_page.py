"""A plan's page against the plan itself, for each kind of plan."""

import shlex
from dataclasses import replace

import polars as pl
import pytest
import tiebreak
from judges import PRICES, judges
from pilots import crowd
from questions import QUESTIONS, simulated

import crowdcost as cc
from crowdcost.core.phrases import money, printable
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.pages.hints import without_hints
from crowdcost.report.pages.plan_rerun import rerun

TERMS = {"tasks": 2000, "price": 0.05, "expert_price": 0.6, "max_overlap": 2}


def as_shown(sentences):
    return [printable(without_hints(sentence)) for sentence in sentences]


def assert_says_what_the_plan_says(tab, plan):
    assert tab.texts(".verdict") == as_shown(plan._view().headline[:1])
    assert tab.headline() == as_shown(plan._details().headline)
    assert tab.texts(".warnings li") == as_shown(plan.warnings)
    assert tab.count(".warnings") == bool(plan.warnings)
    recommended = plan.quote or plan.best
    costs = [money(round(recommended.cost, 2), plan.settings["currency"])] if recommended else []
    assert tab.each("#options .marked .number", "cell => cell.firstChild.data") == costs
    assert tab.texts("#nearby .marked [data-column=cost]") == (costs if plan.quote else [])
    assert not tab.overflows()


@pytest.mark.parametrize(
    "aim",
    [
        {"budget": 300, "fee": 0.2, "currency": "EUR"},
        {"budget": 1},
        {"target_error": 0.01, "expert_price": None},
    ],
    ids=["budget", "over budget", "out of reach"],
)
def test_a_plan_from_a_pilot(aim, example, browse, tmp_path):
    plan = cc.plan(example, **TERMS | aim)
    plan.report(tmp_path / "plan.html")
    assert_says_what_the_plan_says(browse(tmp_path / "plan.html", width=320), plan)


@pytest.mark.core
def test_another_target_has_the_quote_that_a_plan_for_it_leads_with(example, browse, tmp_path):
    plan = cc.plan(example, target_error=0.12, **TERMS)
    plan.report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html", width=320)
    assert_says_what_the_plan_says(tab, plan)
    rows = tab.each("#nearby tbody tr", "row => [...row.cells].map(cell => cell.textContent)")
    assert [f"at most {tick} wrong" for tick in tab.each("#nearby .tick-x", "tick => tick.textContent")] == [
        target for target, _, _ in rows
    ]
    target, cost, ends = rows[-1]
    looser = cc.plan(example, target_error=target.split()[2], **TERMS)
    assert looser.settings["target_error"] > 0.12
    assert repr(looser).startswith(f"{target.capitalize()} will cost about {cost} ({ends.replace(' to ', '-')})")


def test_a_best_case_ends_with_the_command_for_its_pilot(browse, tmp_path):
    plan = cc.plan(tasks=1000, price=0.05, target_error=0.3, accuracy=0.45, classes=3)
    plan.report(tmp_path / "plan.html")
    tab, figures = browse(tmp_path / "plan.html"), "--tasks 1000 --target-error 0.3 --price 0.05"
    assert_says_what_the_plan_says(tab, plan)
    assert tab.text("#rerun") == f"crowdcost plan {figures} --accuracy 0.45 --classes 3"
    assert tab.text("#after_pilot") == f"crowdcost plan pilot.csv --gold gold.csv {figures} --classes 3"


def test_a_plan_for_priced_sources(browse, tmp_path):
    name, (rows, gold) = "<b>{mini}</b> \u202e$0", judges(200)
    labels = cc.read(rows.with_columns(pl.col("worker").replace("mini", name)), gold=gold)
    plan = cc.plan(labels, tasks=2000, target_error=0.06, prices=PRICES | {name: 4e-4}, expert_price=0.5, fee=0.1)
    plan.report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html", width=390)
    assert_says_what_the_plan_says(tab, plan)
    assert "<b>{mini}</b>" in tab.text()


def test_a_plan_for_several_questions(browse, tmp_path):
    name = "<i>{tone}</i>"
    truth, answers = simulated({name: QUESTIONS["tone"], "stars": QUESTIONS["stars"]}, 100, 3)
    labels = cc.read(answers, questions=[name, "stars"], gold=truth)
    plan = cc.plan(labels, target_error={name: 0.15, "stars": 0.1}, **TERMS)
    plan.report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html", width=390)
    assert_says_what_the_plan_says(tab, plan)
    assert all(f"15% wrong on '{name}'" in tab.text(part) for part in ("#quote", "#nearby", "#options"))


def test_a_plan_without_warnings_has_no_box_for_them(plan, browse, tmp_path):
    steady = replace(plan._facts, advice=replace(plan._facts.advice, borderline=()))
    plan._of(steady, plan._files).report(tmp_path / "plan.html")
    assert browse(tmp_path / "plan.html").count(".warnings") == 0


def test_the_command_on_the_page_makes_the_same_plan(example_files, command, browse, tmp_path):
    terms = "--tasks 5000 --target-error 25% --price 0.05 --fee 10% --max-overlap 2 --pool-size 30 --test-questions 10"
    first = command("plan", *example_files, *terms.split(), "--seed", 4, "--json", "--report", tmp_path / "plan.html")
    again = command(*shlex.split(browse(tmp_path / "plan.html").text("#rerun"))[1:], "--json")
    assert (again.status, again.out) == (0, first.out)


def test_the_python_call_on_the_page_makes_the_same_plan(plan, report, browse, example):
    again = eval(browse(report).text("#rerun"), {"crowdcost": cc, "labels": example})
    assert again.to_dict() == plan.to_dict()


@pytest.mark.parametrize(
    "pool", [{}, {"pool_size": 8}, {"labels_per_worker": 20, "pool_size": "open"}, {"labels_per_worker": 20}]
)
def test_the_call_repeats_what_was_said_of_the_pool(pool):
    labels, gold = crowd(80, 5, [0.9, 0.85, 0.8, 0.8, 0.5])
    terms = {"tasks": 500, "target_error": 0.2, "price": 1, "method": "majority"}
    terms |= {"max_overlap": 1, "strategies": ["fixed"]}
    plan = cc.plan(cc.read(labels, gold=gold), **terms, **pool)
    call = rerun(plan._facts, plan._files)
    assert eval(call.replace("crowdcost.plan(labels,", "dict(")) == terms | pool


def test_a_new_policy_needs_no_change_to_the_page(monkeypatch, example, browse, tmp_path):
    monkeypatch.setitem(STRATEGIES, "unused", [])  # The next one has no look of its own.
    monkeypatch.setitem(STRATEGIES, "tiebreak", [tiebreak.candidates])
    terms = TERMS | {"max_overlap": 3, "method": "majority", "strategies": ["escalate", "tiebreak"]}
    cc.plan(example, target_error=0.12, **terms).report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html")
    markers = tab.each("use", "marker => marker.getAttribute('href')")
    assert markers and all(map(tab.count, set(markers)))
    assert "a third where they differ" in tab.text("#options")


def test_a_page_simulates_no_purchase(example, monkeypatch, tmp_path):
    """No other test has these terms, so no page has yet been written from these simulations."""
    plan = cc.plan(example, target_error=0.12, **TERMS | {"tasks": 1999})
    monkeypatch.delattr(Forecaster, "simulate")
    plan.report(tmp_path / "plan.html")
    assert "proof included" in (tmp_path / "plan.html").read_text(encoding="utf-8")
