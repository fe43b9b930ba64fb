"""Policies, markets and the loop between them."""

import dataclasses
import json
import shlex

import numpy as np
import pytest
import tiebreak
from pilots import pilot

import crowdcost as cc
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import UNPRICED, Source
from crowdcost.models.aggregation.methods import combine
from crowdcost.planning.forecasting.forecaster import Forecaster
from crowdcost.planning.forecasting.scenario import fit_scenario
from crowdcost.planning.trials import Trial, cut
from crowdcost.policy.loop import buy
from crowdcost.policy.markets.recorded import RecordedMarket
from crowdcost.policy.orders import Qualification, State
from crowdcost.policy.strategies import STRATEGIES
from crowdcost.policy.strategies.adaptive import Adaptive
from crowdcost.policy.strategies.dropping import DropWeak
from crowdcost.policy.strategies.experts import Escalate, ExpertsAlone
from crowdcost.policy.strategies.fixed import Fixed
from crowdcost.policy.strategies.qualify import Qualify
from crowdcost.specification.targets import Targets

MIXED = np.r_[np.full(4, 0.5), np.linspace(0.75, 0.95, 16)]
PRICED = (Source("crowd", price=0.05, max_overlap=7), Source("expert", price=0.6, expert=True))
TEST = Qualification(20, 15)
POLICIES = [Fixed(3), Adaptive(2.5, 5), DropWeak(3, (0, 1), 0.1, True), Qualify(3, TEST, 0.7)]


@pytest.fixture(scope="module")
def finished():
    return pilot(600, 7, MIXED)


@pytest.fixture(scope="module")
def split(finished):
    return cut(finished._votes, 100, 3, 40, np.random.default_rng(0))


@pytest.fixture(scope="module")
def scenarios(finished):
    sizes = {"open": "open", "closed": 20}
    return {
        name: fit_scenario(finished._votes, pool_size=size, labels_per_worker=None, seed=0)
        for name, size in sizes.items()
    }


def bought(split, *policies):
    market = RecordedMarket(split.stock, split.truth, UNPRICED, np.random.default_rng(0))
    state = State.of(split.pilot, UNPRICED, split.stock.overlap > 0)
    for policy in policies:
        state = buy(policy, market, state)
    return state


def test_the_job_keeps_no_truth_and_shares_no_task_with_the_pilot(split):
    in_pilot, in_job = split.pilot.overlap > 0, split.stock.overlap > 0
    assert (in_pilot.sum(), in_job.sum(), (in_pilot & in_job).sum(), len(split.pilot.label)) == (100, 500, 0, 300)
    assert [np.count_nonzero(split.pilot.pinned[part] >= 0) for part in (in_pilot, in_job)] == [40, 0]


def test_a_replay_matches_a_plain_count(split):
    wrong = (split.stock.label.reshape(500, 7)[:, :5].sum(axis=1) > 2) != split.truth[split.stock.overlap > 0]
    trial = Trial({ONLY: split}, {ONLY: Targets().for_classes([0, 1])})
    real = trial.replay(Fixed(5), {}, "majority", PRICED, np.random.default_rng(0))
    assert (real.error, real.cost) == pytest.approx((wrong.mean(), 125))
    real = trial.replay(None, {ONLY: ExpertsAlone()}, "majority", PRICED, np.random.default_rng(0))
    assert (real.error, real.cost) == (0, 300)


def test_rounds_buy_the_mean_that_was_priced_and_can_be_continued(split):
    short, long = Adaptive(2.25, 5), Adaptive(3, 5)
    state = bought(split, long)
    assert [bought(split, short).paid[0], state.paid[0]] == [1125, 1500]
    assert (state.votes.overlap[state.offered].min(), state.votes.overlap.max()) == (2, 5)
    assert long.continues(short)
    assert np.array_equal(bought(split, short, long).asked, state.asked)


def test_a_test_spends_its_answers_and_keeps_better_workers(split):
    state = bought(split, Qualify(7, TEST, 0.7))
    job = state.votes.keep_tasks(state.offered)
    admitted = np.unique(job.worker)
    assert state.paid[0] - len(job.label) == 20 * 20
    assert admitted.min() >= 4
    assert len(job.label) == np.isin(split.stock.worker, admitted).sum() - 20 * len(admitted)


def test_dropping_blocks_the_pilots_weak_workers_at_once_and_the_others_as_they_show(split):
    def labels_by_worker(newcomers):
        state = bought(split, DropWeak(3, (0, 1), 0.1, newcomers))
        return np.bincount(state.votes.keep_tasks(state.offered).worker, minlength=20)

    once, again = labels_by_worker(False), labels_by_worker(True)
    assert once[:2].sum() == again[:2].sum() == 0
    assert 0 < again[2:4].sum() < 0.7 * once[2:4].sum()


def test_next_lists_what_the_policy_would_order(finished, split):
    votes = bought(split, Fixed(2)).votes
    state = State.of(votes, UNPRICED, split.stock.overlap > 0)
    labels, excluded = dataclasses.replace(finished, _votes=votes), np.flatnonzero(~state.offered).tolist()
    listed = cc.next_batch(labels, size=125, max_overlap=5, exclude=excluded).tasks["task"]
    assert listed.to_list() == Adaptive(3, 5).order(state).task.tolist()
    listed = cc.next_batch(labels, expert_share=0.1, exclude=excluded).tasks["task"]
    assert listed.to_list() == Escalate(0.1, "auto").order(state).task.tolist()


@pytest.mark.parametrize("pool", ["open", "closed"])
@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: type(policy).__name__)
def test_a_simulated_market_fills_every_order_with_workers_new_to_the_task(scenarios, pool, policy):
    forecaster, gains = Forecaster(scenarios[pool], 1000, [3], Targets().for_classes([0, 1])), []
    for version in range(8):
        market = forecaster.market(version, policy.most_labels)
        state = buy(policy, market, market.start(0))
        votes = state.votes
        assert np.array_equal(votes.overlap, state.asked[0])
        assert len(set(zip(votes.task, votes.worker, strict=True))) == len(votes.label)
        if pool == "closed" and isinstance(policy, DropWeak):
            assert not np.isin(state.pilot_code[votes.worker], policy.weak).any()
        gains.append(market.gain(votes.worker))
    assert (np.mean(gains) > 0.01) == (policy.effect is not None)


@pytest.mark.parametrize(
    "aims",
    [{}, {"costs": {(1, 0): 5}}, {"target_recall": {1: 0.95}, "target_precision": {1: 0.8}}],
    ids=["error", "costs", "recall and precision"],
)
def test_a_curve_gives_what_escalating_delivers_on_any_target(scenarios, aims, monkeypatch):
    # The jobs below have no gold to correct their beliefs with, and a rare miss takes many tasks to count.
    monkeypatch.setattr("crowdcost.planning.forecasting.readings.LEAST_GOLD_TO_CORRECT", np.inf)
    monkeypatch.setattr("crowdcost.planning.forecasting.forecaster._JUDGED_TASKS", 80_000)
    targets = Targets.checked(**aims).for_classes([0, 1])
    loss = targets.loss()
    # At the pilot's volume a simulated job has five workers, and who they are would decide both sides.
    forecaster = Forecaster(scenarios["open"].with_labels_per_worker(20), 10**6, [2], targets)
    projection, gold, truths, labels = forecaster.fixed(2, "auto"), forecaster.scale.gold, [], []
    for version in range(100, 160):
        market = forecaster.market(version, 2)
        state = buy(
            Escalate(0.2, "auto"), market, buy(Fixed(2), market, dataclasses.replace(market.start(0), loss=loss))
        )
        truths.append(market._truth[gold:])
        labels.append(combine(state.votes, "auto", loss=loss).label[gold:])
    truth, label = np.concatenate(truths), np.concatenate(labels)
    for target, curve in zip(targets.measured, projection.curves, strict=True):
        forecast = curve.interval(np.array([0.2]), 10**6, 0.9)
        assert forecast.error[0] == pytest.approx(target.rate(truth, label), rel=0.15)
    by_class = np.bincount(truth, label != truth) / np.bincount(truth)
    assert projection.by_class.at(0.2)[1] == pytest.approx(by_class, rel=0.2)


@pytest.mark.parametrize("policy", [*POLICIES, Escalate(0.1, "auto")], ids=lambda policy: type(policy).__name__)
def test_a_policy_is_frozen_and_plain(policy):
    assert json.loads(json.dumps(dataclasses.asdict(policy))).keys() == vars(policy).keys()
    assert hash(policy) == hash(dataclasses.replace(policy))


def test_confidence_travels_with_its_label(split):
    stock = dataclasses.replace(split.stock, confidence=split.stock.worker + 0.5)
    state = bought(dataclasses.replace(split, stock=stock), Adaptive(2.5, 5), Escalate(0.1, "auto"))
    votes, in_job = state.votes, state.offered[state.votes.task]
    assert np.array_equal(votes.confidence[in_job], votes.worker[in_job] + 0.5)
    assert np.isnan(votes.confidence[~in_job]).all()


def test_a_new_policy_gets_its_forecast_backtest_and_steps(monkeypatch, finished, tmp_path):
    monkeypatch.setitem(STRATEGIES, "tiebreak", [tiebreak.candidates])
    terms = {"price": 0.05, "expert_price": 0.6, "max_overlap": 3, "method": "majority", "target_error": 0.1}
    plan = cc.plan(finished, tasks=10_000, strategies=["fixed", "escalate", "tiebreak"], **terms)

    # It decides each task as three labels would, and needs the third only when two workers differ.
    three, best = plan.options[0], plan.best
    mean = MIXED.mean()
    assert (best.strategy, best.overlap) == ("tiebreak", pytest.approx(2 + 2 * mean * (1 - mean), abs=0.03))
    assert best.cost == pytest.approx(10_000 * (0.05 * best.overlap + 0.6 * best.expert_share))
    alone = cc.plan(finished, tasks=10_000, strategies=["tiebreak"], **terms).options[0]
    assert alone.error == pytest.approx(three.error, abs=0.01)
    assert repr(plan).startswith("Buy 2 labels per task, and a third where they differ")
    assert [step.action for step in best.steps[:2]] == [step.action for step in tiebreak.Tiebreak(2.5).steps]
    assert "--expert-share" in shlex.split(best.steps[2].command)
    plan.report(tmp_path / "plan.html")
    assert "a third where they differ" in (tmp_path / "plan.html").read_text(encoding="utf-8")

    [row] = (
        cc.backtest(finished, trials=1, strategies=["escalate", "tiebreak"], **terms)
        .table.filter(strategy="tiebreak")
        .to_dicts()
    )
    assert row["real_cost"] == pytest.approx(row["cost"], rel=0.05)
    assert row["real_error"] == pytest.approx(row["error"], abs=0.03)
