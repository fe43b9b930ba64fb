"""The quotes for other targets, which a plan's page charts."""

from dataclasses import replace

import pytest
from pilots import pilot

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.planning import nearby_quotes as module
from crowdcost.planning.nearby_quotes import nearby_quotes
from crowdcost.specification.targets import Targets

TERMS = {"tasks": 2000, "price": 0.05, "expert_price": 0.6, "max_overlap": 2}


@pytest.fixture(scope="module")
def facts():
    return cc.plan(pilot(), target_error=0.1, **TERMS)._facts


def targets_quoted(facts, monkeypatch, **asked):
    """Every quote is the same here, so that none is out of order."""
    monkeypatch.setattr(module, "job_quote", lambda *_: facts.quote)
    terms = replace(facts.terms, questions={ONLY: Targets.checked(**asked).for_classes([0, 1])})
    return [one.terms.targets for one in nearby_quotes(replace(facts, terms=terms), lambda done: None)]


def test_the_targets_are_numbers_that_a_user_would_type(facts, monkeypatch):
    found = targets_quoted(facts, monkeypatch, target_error=0.1, target_recall={1: 0.9}, target_precision={1: 0.8})
    assert [one.error for one in found] == [0.05, 0.075, 0.1, 0.125, 0.15]
    assert [dict(one.recall)["1"] for one in found] == [0.95, 0.925, 0.9, 0.875, 0.85]
    assert [dict(one.precision)["1"] for one in found] == [0.9, 0.85, 0.8, 0.75, 0.7]


@pytest.mark.parametrize(
    ("asked", "errors"),
    [
        ({"target_error": 0.8}, [0.4, 0.6, 0.8]),
        ({"target_error": 4, "costs": {(0, 1): 6}}, [2, 3, 4, 5]),
        ({"target_error": 0.2, "target_recall": {1: 0.25}}, [0.1, 0.15, 0.2, 0.25]),
        ({"target_error": 0, "target_recall": {1: 1}}, [0]),
    ],
)
def test_a_target_is_left_out_if_any_labels_meet_it_or_it_cannot_move(facts, monkeypatch, asked, errors):
    assert [one.error for one in targets_quoted(facts, monkeypatch, **asked)] == errors


def test_a_quote_that_is_out_of_order_is_left_out(facts, monkeypatch):
    times_own = {0.05: 1.1, 0.075: 1.2, 0.125: 1.01, 0.15: 0.9}

    def noisy(_, terms):
        return replace(facts.quote, cost=times_own[terms.limit] * facts.quote.cost)

    monkeypatch.setattr(module, "job_quote", noisy)
    assert [one.terms.limit for one in nearby_quotes(facts, lambda done: None)] == [0.075, 0.1, 0.15]


def test_only_a_page_pays_for_them(monkeypatch, tmp_path):
    asked, done = [], []
    monkeypatch.setattr(module, "job_quote", lambda _, terms: asked.append(terms.limit))
    plan = cc.plan(pilot(), target_error=0.2, **TERMS)
    assert "proof included" in repr(plan) and asked == []
    plan.report(tmp_path / "plan.html", progress=done.append)
    assert sorted(asked) == [0.1, 0.15, 0.25, 0.3]
    assert done == sorted(done) and done[0] < done[-1] == 1
    # None of them gave a quote, and one point makes no chart.
    assert "another target" not in (tmp_path / "plan.html").read_text(encoding="utf-8")
