"""What a plan's page opens with: the quote, the warnings, and why a target is out of reach."""

import re
from dataclasses import replace

import polars as pl
import pytest
from pilots import crowd
from report.test_plan_page import assert_says_what_the_plan_says

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.planning.advice import advise
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.options import without_experts
from crowdcost.report.text.plan_advice import headline

TERMS = {"tasks": 2000, "price": 0.05, "fee": 0.1, "expert_price": 0.6, "max_overlap": 2}


def test_the_page_leads_with_the_quote_and_ends_with_the_command(example, browse, tmp_path):
    plan = cc.plan(example, target_error=0.12, **TERMS)
    plan.report(tmp_path / "plan.html")
    tab, screen = browse(tmp_path / "plan.html"), repr(plan)
    first = tab.texts(".verdict")[0]
    assert "proof included" in first and " ".join(screen.split()).startswith(first)
    assert f"an audit of {plan.audit.tasks:,} tasks" in tab.text("#answer")
    assert tab.text().endswith(screen.splitlines()[-1].strip())


def test_the_page_has_the_commands_warning_about_rare_classes(browse, tmp_path):
    labels, gold = crowd(300, 2, [0.97] * 20, classes=3, priors=[0.84, 0.11, 0.05])
    is_missed = pl.col("task").is_in(gold.filter(pl.col("label") > 0, pl.col("task") % 4 > 0)["task"].implode())
    labels = labels.with_columns(label=pl.when(is_missed).then(0).otherwise("label"))
    pilot, terms = cc.read(labels, gold=gold), TERMS | {"method": "majority", "strategies": ["escalate", "expert"]}
    loose = cc.plan(pilot, target_error=0.3, **terms)
    loose.report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html", width=360)
    assert_says_what_the_plan_says(tab, loose)
    assert "mostly missed" in tab.text(".warnings") and "So could 1 other class" in tab.text(".warnings")

    # Where a class is too large to hide in the forecast, it can still hide in a looser target.
    facts, narrow = loose._facts, replace(loose._facts.advice.nearest, high=0.001)
    larger, smaller = loose.by_class["share"][1:] / 2
    too_tight, one, both = (
        replace(facts, terms=facts.terms.with_target_error(target)).class_errors.risk(narrow)
        for target in (0.99 * smaller, smaller, larger)
    )
    assert (too_tight, one.others, both.others) == (None, 0, 1)


def test_no_purchase_does_better_than_the_crowd_at_best(plan):
    """The deepest purchase gets a wide range, so that another is the nearest."""
    candidates, terms = plan._facts.candidates, plan._facts.terms
    *others, deepest = [one for one in candidates.purchases if one.strategy == "fixed"]
    wide = replace(deepest.curve, pilot_variance=0 * deepest.curve.mean + 0.04)
    purchases = [*others, replace(deepest, projections={ONLY: replace(deepest.projection, curve=wide)})]
    options = [without_experts(one, terms) for one in purchases]
    terms = terms.with_target_error(min(one.high for one in options) - 0.001)
    advice = advise(replace(candidates, purchases=purchases), terms, {ONLY: 200})
    best = Estimate(options[-1].error, options[-1].low, advice.crowd.high)
    assert best.error < advice.crowd.error and best.high < options[-1].high
    sentences = headline(replace(plan._facts, advice=advice, terms=terms))
    said = re.search(r"at best, (\S+)% \((\S+)-(\S+)%\)", " ".join(sentences)).groups()
    assert list(map(float, said)) == pytest.approx([100 * rate for rate in vars(best).values()], abs=0.05)


def test_without_gold_the_page_asks_for_gold_and_not_for_a_larger_pilot(example, browse, tmp_path):
    terms = {"tasks": 2000, "price": 0.05, "max_overlap": 1, "method": "majority"}
    labels = cc.read(example.table)
    forecast = cc.plan(labels, target_error=0.9, **terms).best.error
    cc.plan(labels, target_error=forecast, **terms).report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html")
    assert tab.headline()[0].startswith("Do not buy yet: without gold, the pilot cannot tell whether")
    assert "too small" not in tab.text("#answer") and "Get the true labels of a random sample" in tab.text()
