"""What a plan's page opens with: the quote, the warnings, and why a target is out of reach."""

import re
from dataclasses import replace

import polars as pl
import pytest
from pilots import crowd

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.planning.advice import advise
from crowdcost.planning.forecasting.curve import Estimate
from crowdcost.planning.options import without_experts
from crowdcost.report.pages.hints import without_hints
from crowdcost.report.text.plan import headline

pytestmark = pytest.mark.usefixtures("remembering")
TERMS = {"tasks": 2000, "price": 0.05, "fee": 0.1, "expert_price": 0.6, "max_overlap": 2}


def test_the_page_leads_with_the_quote_while_it_holds_and_ends_with_the_command(example, browse, tmp_path):
    plan = cc.plan(example, target_error=0.12, **TERMS)
    plan.report(tmp_path / "plan.html")
    tab, screen = browse(tmp_path / "plan.html"), repr(plan)
    first = tab.texts(".verdict")[0]
    assert "proof included" in first and " ".join(screen.split()).startswith(first)
    assert f"an audit of {plan.audit.tasks:,} tasks" in tab.text("#answer")
    assert tab.text().endswith(screen.splitlines()[-1].strip())

    tab.type(target_error="7.5", price="0.07", expert_price="1.25")
    assert tab.text("#answer").startswith("There is no quote with proof for these figures.")
    assert "proof included" not in tab.text() and "an audit of" not in tab.text("#answer")
    assert "Buying once proves nothing" in tab.text("#answer")
    again = cc.plan(example, target_error=0.075, **TERMS | {"price": 0.07, "expert_price": 1.25})
    assert tab.text().endswith(repr(again).splitlines()[-1].strip())

    tab.type(expert_price="")
    assert "crowdcost init" not in tab.text() and "needs a price for experts" in tab.text()
    tab.restore()
    assert tab.texts(".verdict")[0] == first


def test_each_target_gets_the_commands_warning_about_rare_classes(browse, tmp_path):
    labels, gold = crowd(300, 2, [0.97] * 20, classes=3, priors=[0.84, 0.11, 0.05])
    is_missed = pl.col("task").is_in(gold.filter(pl.col("label") > 0, pl.col("task") % 4 > 0)["task"].implode())
    labels = labels.with_columns(label=pl.when(is_missed).then(0).otherwise("label"))
    pilot, terms = cc.read(labels, gold=gold), TERMS | {"method": "majority", "strategies": ["escalate", "expert"]}
    cc.plan(pilot, target_error=0, **terms).report(tmp_path / "plan.html")
    tab, counts = browse(tmp_path / "plan.html", width=360), set()
    for target in (0, 3, 5, 7, 10, 14, 30):
        tab.type(target_error=str(target))
        warnings = cc.plan(pilot, target_error=f"{target}%", **terms).warnings
        # Only the command can price a purchase again with other intervals.
        expected = [without_hints(warning) for warning in warnings if not warning.startswith("Borderline")]
        assert tab.texts(".warnings li") == expected, target
        assert ("rare class" in tab.text("#brief")) == ("mostly missed" in "".join(warnings))
        counts.add(sum("".join(warnings).count(words) for words in ("mostly missed", "So could")))
    assert counts >= {0, 2}

    # Where a class is too large to hide in the forecast, it can still hide in a looser target.
    loose = cc.plan(pilot, target_error=0.3, **terms)
    errors, narrow = loose._facts.class_errors, replace(loose._facts.advice.nearest, high=0.001)
    halves = (loose.by_class["share"][1:] / 2).to_list()
    assert [(risk.least_target, risk.others) for risk in errors.risks(narrow)] == [(halves[0], 1), (halves[1], 0)]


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
    plan = cc.plan(cc.read(example.table), target_error=0.9, **terms)
    plan.report(tmp_path / "plan.html")
    tab = browse(tmp_path / "plan.html")
    tab.type(target_error=f"{100 * plan.best.error:.1f}")
    assert tab.headline()[0].startswith("Do not buy yet: without gold, the pilot cannot tell whether")
    assert "too small" not in tab.text("#answer") and "Get the true labels of a random sample" in tab.text()
