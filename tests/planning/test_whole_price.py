"""The quote for a certified job, and the one screen that leads with it."""

import re
import shlex
from dataclasses import replace

import polars as pl
import pytest
from pilots import crowd
from reuse import other_terms

import crowdcost as cc
from crowdcost.core.phrases import percent
from crowdcost.planning.quoting import JobQuote, job_pilot, job_quote, quote_needs
from crowdcost.report.charts.plan import target_rule
from crowdcost.report.text.plan import request
from crowdcost.report.text.plan_advice import gold_advice
from crowdcost.report.text.plan_figures import expert_part
from crowdcost.report.text.plan_steps import init_command

pytestmark = pytest.mark.xdist_group("whole price")
LABELS, TRUTH = crowd(2200, 3, [0.85] * 30)
PILOT, GOLD = LABELS.filter(pl.col("task") < 200), TRUTH.head(200)
TERMS = {"tasks": 2000, "target_error": 0.04, "price": 0.05, "fee": 0.2, "expert_price": 0.6, "max_overlap": 3}


@pytest.fixture(scope="module")
def plan():
    return cc.plan(cc.read(PILOT, gold=GOLD), **TERMS)


def test_the_last_line_starts_the_job_that_was_quoted(plan, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"pilot": PILOT, "gold": GOLD, "tasks": TRUTH.slice(200).select("task"), "crowd": LABELS, "truth": TRUTH}
    for name, frame in files.items():
        frame.write_csv(f"{name}.csv")
    words = shlex.split(repr(plan).splitlines()[-1])
    done = command(*words[1:], "--recorded", "crowd.csv", "--recorded-expert", "truth.csv")
    assert done.status == 0 and "the job includes 0 of the pilot's 200 tasks" in done.out
    job = cc.Job.open("job")
    before, result = job.status().spent, job.run()
    assert result.certified and result.settings["sources"][0]["price"] == 0.06
    assert plan.quote.low <= result.spent - before <= plan.quote.high < 2000 * 0.6 * 1.1
    assert plan.quote.cost == pytest.approx(2000 * (0.06 * plan.quote.overlap + 0.6 * plan.quote.expert_share))


def test_the_screen_leads_with_the_quote_and_keeps_the_formulas_for_the_details(plan):
    text = repr(plan)
    assert re.match(r"At most 4% wrong will cost about \$\d+ \(\$\d+-\$[\d,]+\), proof included", text)
    assert len(text.splitlines()) <= 25
    assert not re.search("Hoeffding|textbook|Beta", text) and "Hoeffding" in plan.details()


def test_remarks_give_way_before_a_warning(plan, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    texts = [repr(replace(plan, warnings=("Mind it.",) * count)) for count in range(1, 20)]
    assert max(len(text.splitlines()) for text in texts) == 25
    fullest = [text for count, text in enumerate(texts, 1) if text.count("Mind it.") == count][-1]
    assert "Based on" in texts[0] and "Based on" not in fullest
    assert "an audit of" in " ".join(plan.details().split())


def test_a_target_of_many_digits_is_printed_one_way(plan):
    terms = other_terms(plan, target_error=0.12345678)
    assert " 12.345678% " in request(terms)
    assert " --target-error 12.345678% " in init_command(terms, plan._files)
    assert target_rule(terms.targets.error, "error").text == "Target 12.345678%"
    assert percent(1) == expert_part(1) == "100%"


def test_the_audit_is_priced_at_the_size_that_it_will_draw(plan):
    sent = TRUTH.head(round(2000 * plan.best.expert_share))
    assert plan.audit.tasks == len(cc.audit(TRUTH.head(2000), target_error=0.04, expert=sent).tasks)
    assert plan.audit.cost == pytest.approx(0.6 * plan.audit.tasks)


@pytest.mark.parametrize(
    ("changed", "need"),
    [
        ({"target_error": None, "budget": 9}, "a target in place of a budget"),
        ({"target_error": 0}, "a target above zero"),
        ({"expert_price": 0}, "a price for experts"),
        ({"expert_error": 0.03}, "experts who are never wrong"),
        ({"max_expert_tasks": 1999}, "unlimited use of experts"),
        ({"method": "majority"}, "a free choice of strategy and method"),
        ({"strategies": ("fixed",)}, "a free choice of strategy and method"),
    ],
)
def test_what_keeps_a_plan_from_a_quote_is_named(plan, changed, need):
    assert quote_needs(plan._facts.basis.votes, other_terms(plan, **changed)) == [need]


def quote_for(plan, **changed):
    return job_quote(job_pilot(plan._facts.basis, 0), other_terms(plan, **changed))


def test_a_job_too_small_to_allow_an_error_is_quoted_as_the_experts_alone(plan):
    assert quote_for(plan, tasks=20) == JobQuote(cost=12, low=12, high=12, overlap=0, expert_share=1)


def test_the_pilot_and_checks_of_a_large_job_are_not_scaled_up_from_a_small_one(plan):
    small, large = (quote_for(plan, tasks=tasks, target_error=0.5) for tasks in (200_000, 600_000))
    assert large.expert_share < 0.95 * small.expert_share and large.cost < 3 * small.cost


def test_a_quote_starts_no_lower_than_one_label_for_each_task(plan):
    quote = quote_for(plan, tasks=50_000, target_error=0.5)
    assert 50_000 * 0.06 <= quote.low <= quote.cost


def test_without_gold_there_is_no_quote_and_gold_is_priced(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    plan = cc.plan(cc.read(PILOT.head(90)), **TERMS | {"max_overlap": 2})
    assert plan.quote is None and "A quote with proof needs 50 gold tasks." in repr(plan)
    assert plan.more_gold.cost == pytest.approx(plan.more_gold.tasks * (0.6 + 3 * 0.06))
    assert 0 < plan.more_gold.saving < plan.best.cost
    in_vain = replace(plan._facts.advice, more_gold=replace(plan.more_gold, saving=0.001))
    assert gold_advice(in_vain, plan._facts.terms).endswith(", but may save nothing.")
    dear = replace(in_vain, more_gold=replace(in_vain.more_gold, cost=9, saving=5))
    assert gold_advice(dear, plan._facts.terms).endswith(", but may save only $5 on buying once.")
    assert len(repr(plan).splitlines()) <= 25 and "the steps to buy once" in " ".join(repr(plan).split())


def test_an_audit_takes_no_word_of_experts_who_err():
    terms = TERMS | {"max_overlap": 2, "method": "majority", "strategies": ["escalate"]}
    sure, erring = (cc.plan(cc.read(PILOT, gold=GOLD), **terms, expert_error=rate) for rate in (0, 0.02))
    assert "--expert experts.csv" in sure.best.steps[-1].command
    assert "--expert" not in erring.best.steps[-1].command
    final = pl.DataFrame({"task": range(TERMS["tasks"]), "label": 0})
    assert erring.audit.tasks == len(cc.audit(final, target_error=TERMS["target_error"]).tasks) > sure.audit.tasks
