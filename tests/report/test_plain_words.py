"""What a client reads has no keys in it, explains its words, adds up and keeps one clock."""

import re
import time
from datetime import UTC, datetime

import pytest
from jobs.world import prose
from report.conftest import EXAMPLES
from report.test_bills import amounts_in

import crowdcost as cc
from crowdcost.models.aggregation.methods import METHODS
from crowdcost.models.aggregation.names import method_words
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.report.text.plan_option import strategy_name

KEYS = re.compile(r"\b(escalate|adaptive|cascade|auto|dawid-skene|mace|glad|false|None|majority(?! vote))\b")


def for_people(text):
    """Without commands, formulas and hints at flags, which have to be typed as they are."""
    text = re.sub(r"<(pre|script|style)\b.*?</\1>", "", text, flags=re.DOTALL)
    return prose(re.sub(r"(?m)^ +crowdcost .*|\(--[^)]*\)", "", text))


def page_of(result, tmp_path):
    result.report(path := tmp_path / "page.html")
    return for_people(path.read_text())


def finished(expert, **targets):
    """A job on the example tasks, in which every source is right."""
    truth = dict(line.split(",") for line in (EXAMPLES / "gold.csv").read_text().splitlines()[1:])
    sources = [cc.Source("judge", price=0.0417), expert]
    job = cc.Job(list(truth), classes=sorted(set(truth.values())), sources=sources, seed=0, **targets)
    while (order := job.ask()) is not None:
        job.tell(order.with_columns(label=order["task"].cast(str).replace_strict(truth)))
    return job.status()


@pytest.fixture(scope="module")
def job():
    targets = {"target_recall": {"class-1": 0.7}, "target_precision": {"class-1": 0.7}}
    return finished(cc.Source("Ada", price=1.615, expert=True), **targets)


def test_every_method_and_strategy_has_a_name_of_its_own():
    names = [*map(method_words, METHODS), *map(strategy_name, STRATEGIES)]
    assert len(set(names)) == len(names) and not set(names) & {*METHODS, *STRATEGIES}


def test_a_plan_shows_no_keys(plan, tmp_path):
    for text in (for_people(repr(plan)), for_people(plan.details()), page_of(plan, tmp_path)):
        assert KEYS.findall(text) == [], text
    assert "Crowd, then experts" in plan.details() and "escalate" in [one.strategy for one in plan.options]


def test_a_backtest_shows_no_keys(example, tmp_path):
    terms = {"price": 0.05, "expert_price": 0.6, "target_error": 0.2, "strategies": ["fixed", "escalate"]}
    result = cc.backtest(example, **terms, method="dawid-skene", trials=1, job_trials=0, max_overlap=3)
    for text in (for_people(repr(result)), page_of(result, tmp_path)):
        assert KEYS.findall(text) == [] and "the Dawid-Skene model" in text


@pytest.mark.parametrize("method", METHODS)
def test_final_labels_name_their_method_in_words(example, method):
    assert KEYS.findall(for_people(repr(cc.aggregate(example, method=method)))) == []


def test_a_certificate_explains_its_words_before_it_uses_them(job, tmp_path):
    text = page_of(job, tmp_path)
    opening = text.partition("The chance that any of the proven figures")[0]
    for meaning in ("Answers from Ada are the reference", "A spot check is", "The recall of", "The precision of"):
        assert meaning in opening
    assert "Whose answers count as right Ada" in text and KEYS.findall(text) == []
    assert not re.search(r"DIST\(|\bbounds?\b|[Dd]igest", text)


def test_a_jobs_costs_have_prices_and_add_up(job, tmp_path):
    for text in (prose(repr(job)), page_of(job, tmp_path)):
        price, judge, expert_price, expert, total = amounts_in(text.partition("price each")[2])[:5]
        assert (float(price), float(expert_price)) == (0.0417, 1.615)
        assert judge + expert == total and float(total) == pytest.approx(job.spent, abs=0.005)
    assert f"has spent ${total} " in text


def test_an_unpaid_experts_time_is_not_shown_as_money():
    status = finished(cc.Source("Ada", price=0, time_price=0.7, expert=True), target_error=0.2)
    assert re.search(r"Ada +\d+ +\$0 +\$0(\.00)?\n", repr(status))


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The time zone cannot be set here.")
@pytest.mark.parametrize("zone", ["EAST-14", "WEST+12"])  # At any hour, one of them is on another day than UTC.
def test_a_page_has_one_clock(job, tmp_path, monkeypatch, zone):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        before, text, after = datetime.now(UTC), page_of(job, tmp_path), datetime.now(UTC)
    time.tzset()
    made = re.search(r"Made by crowdcost on (\S+)\. Dates are in UTC\.", text)[1]
    assert made in (f"{before:%F}", f"{after:%F}") and f"As of {job.updated[:10]}" in text
