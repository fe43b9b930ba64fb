import itertools
from dataclasses import replace

import numpy as np
import pytest
from pilots import pilot

import crowdcost as cc
from crowdcost.core.kernels import kernel
from crowdcost.core.labels import Votes
from crowdcost.models.crowd import fitting, mixing
from crowdcost.models.crowd.chain import workspace
from crowdcost.models.crowd.drawing import draw_labels, draw_tasks
from crowdcost.models.crowd.fitting import _priors, _start, fit_crowd, fitted_part
from crowdcost.models.crowd.likelihood import Observed
from crowdcost.models.crowd.model import AMBIGUITY, Crowd
from crowdcost.models.crowd.pool import Pool, looks_closed, spread
from crowdcost.models.crowd.stock import draw_stock
from crowdcost.models.crowd.task_moves import move_levels, move_pairs
from crowdcost.planning.forecasting.scoring import Scorer
from crowdcost.specification.target import Target


def random_crowd(rng, classes=3, workers=6):
    def off_diagonal():
        table = rng.random((classes, classes)) * (1 - np.eye(classes))
        return table / table.sum(axis=1, keepdims=True)

    return Crowd(
        leaning=rng.dirichlet(np.full(classes, 5), 1),
        level=rng.dirichlet(np.ones(5), (1, classes)),
        misled=rng.random((1, classes, 5)) / 2,
        rival_is_true=np.array([0.6]),
        ways=rng.dirichlet([3, 3, 1, 1, 1], (1, workers)),
        favourite=rng.integers(classes, size=(1, workers), dtype=np.int32),
        confused=off_diagonal(),
        hidden=off_diagonal(),
        share=np.full(workers, 1 / workers),
        volume=np.full(workers, 20.0),
        code=np.arange(workers, dtype=np.int32),
    )


def test_accuracy_and_risk_agree_with_drawn_labels():
    rng = np.random.default_rng(0)
    crowd = random_crowd(rng)
    tasks = draw_tasks(crowd, 0, 200_000, rng)
    labels = draw_labels(tasks, np.tile(np.arange(6), (len(tasks), 1)), rng)
    right = (labels == tasks.truth[:, None]).mean(axis=0)
    assert crowd.accuracy()[0] == pytest.approx(right, abs=0.004)
    order = np.tile(np.arange(len(tasks)), (6, 1))
    risk = Scorer(crowd, Target.error(crowd.classes)).ranked(tasks, labels.T.copy(), order).loss
    assert 1 - risk.mean(axis=1) == pytest.approx(right, abs=0.004)


@kernel
def move_tasks(observed, state, counts, scratch, rng):
    move_pairs(observed, state, AMBIGUITY, scratch, rng)
    for _ in range(2):
        move_levels(observed.gold, state, scratch, counts, rng)


@pytest.mark.parametrize(("gold", "said"), [(-1, [0, 1, 0, 2]), (2, [0, 1, 0, 2]), (-1, [0, 1, 2] * 6)])
def test_task_moves_sample_the_enumerated_posterior(gold, said):
    rng = np.random.default_rng(1)
    crowd, copies = random_crowd(rng, workers=len(said)), 20_000
    votes = Votes(
        np.arange(copies + 1) * len(said),
        np.tile(np.arange(len(said), dtype=np.int32), copies),
        np.tile(np.array(said, np.int32), copies),
        np.full(copies, gold, np.int32),
        np.full(copies, -1, np.int32),
        len(said),
        3,
    )
    fixed = {name: getattr(crowd, name)[0] for name in ("leaning", "level", "misled", "ways", "favourite")}
    state = _start(votes, _priors(3), rng)._replace(
        **fixed, rival_is_true=np.array([0.6, 0.4]), confused=crowd.confused, hidden=crowd.hidden
    )
    for _ in range(40):
        move_tasks(Observed(votes.starts, votes.worker, votes.label, votes.gold), state, *workspace(state), rng)

    exact, one_hot = np.zeros((3, 3, 5)), np.eye(3)
    for lean, rival, level in itertools.product(range(3), range(3), range(5)):
        chance = state.leaning[lean] * crowd.confused[lean, rival] * state.level[lean, level]
        read = (1 - AMBIGUITY[level]) * one_hot[lean] + AMBIGUITY[level] * one_hot[rival]
        for worker, label in enumerate(said):
            answers = [one_hot[lean], read, crowd.confused[lean], one_hot[state.favourite[worker]], state.leaning]
            chance *= state.ways[worker] @ np.array(answers)[:, label]
        misled = state.misled[lean, level]
        truth = (1 - misled) * one_hot[lean] + misled * (0.6 * one_hot[rival] + 0.4 * crowd.hidden[lean])
        exact[lean, rival, level] = chance * (truth[gold] if gold >= 0 else 1)
    sampled = np.zeros_like(exact)
    np.add.at(sampled, tuple(state.tasks.T), 1 / copies)
    assert sampled == pytest.approx(exact / exact.sum(), abs=0.008)


def test_r_hat_is_1_for_chains_that_agree_and_tells_those_that_differ_or_drift():
    draws = np.random.default_rng(0).normal(size=(4, 4000))
    assert mixing.split_r_hat(draws) == pytest.approx(1, abs=0.002)
    # Eight half chains, of which four lie 1 higher: their means have a variance of 2/7.
    assert mixing.split_r_hat(draws + np.array([[0], [0], [1], [1]])) == pytest.approx((9 / 7) ** 0.5, abs=0.02)
    assert mixing.split_r_hat(draws + np.repeat([0, 1], 2000)) == pytest.approx((9 / 7) ** 0.5, abs=0.02)
    assert mixing.split_r_hat(draws + np.repeat([0, 1], 2000), negligible=10) < 1.002


def test_chains_run_on_until_they_agree_and_a_forecast_says_if_they_never_do(monkeypatch):
    labels, verdicts = pilot(40, 3), iter([1.5, 1.5, 1.0])
    monkeypatch.setattr(fitting, "r_hat", lambda crowd, chains: next(verdicts, 1.4))
    settled = fit_crowd(labels._votes, 0)
    assert (settled.r_hat, settled.versions) == (1.0, 128)
    assert any("did not come to agree (R-hat 1.40)" in line for line in cc.forecast(labels, overlaps=[1]).warnings)


def test_chains_agree_on_a_real_crowd_of_weak_workers(shared):
    web = cc.read(shared / "data/crowds/web/labels.csv", gold=shared / "data/crowds/web/truth.csv")._votes
    votes = web.take_tasks(np.flatnonzero((web.overlap >= 5) & (web.gold >= 0))[:200])
    assert fit_crowd(votes.keep_rows(votes.turn < 3), 0).r_hat < mixing.UNSETTLED


def test_a_pooled_crowd_is_as_accurate_as_its_versions():
    crowd = fit_crowd(pilot(100, 3, np.linspace(0.5, 0.9, 10), classes=3, fooling=0.2)._votes, 0)
    pooled = crowd.pooled(crowd.versions)
    by_worker = pooled.accuracy().reshape(-1, 10).mean(axis=0)
    assert by_worker == pytest.approx(crowd.accuracy().mean(axis=0), abs=0.01)
    assert pooled.share.sum() == pytest.approx(1)


def test_fit_recovers_each_workers_accuracy():
    accuracies = np.linspace(0.4, 0.95, 10)
    crowd = fit_crowd(pilot(600, 5, accuracies, classes=3)._votes, 0)
    assert crowd.accuracy().mean(axis=0) == pytest.approx(accuracies, abs=0.07)


def test_tasks_without_gold_do_not_outvote_it():
    crowd = fit_crowd(pilot(2000, 3, [0.97] * 20, fooling=0.3, gold=100)._votes, 0)
    assert (crowd.accuracy() @ crowd.share).mean() == pytest.approx(0.69, abs=0.08)


def test_a_large_pilot_is_sampled_with_its_gold():
    part = fitted_part(pilot(10_000, 5, gold=300)._votes, 0)
    assert (part.tasks, np.count_nonzero(part.gold >= 0)) == (4000, 300)


def test_busy_workers_keep_their_share_and_do_not_meet_themselves():
    weights = np.r_[0.12, 0.12, np.full(76, 0.01)]
    models = spread(weights, 20_000, 5, np.random.default_rng(0))
    assert np.bincount(models.ravel()) / models.size == pytest.approx(weights, abs=0.003)
    assert (models == 0).sum(axis=1).max() == 1


@pytest.mark.parametrize(("size", "workers"), [(None, 250), (6, 6)])
def test_jobs_have_distinct_workers_of_the_assumed_volume(size, workers):
    rng = np.random.default_rng(0)
    crowd = random_crowd(rng)
    pool = replace(Pool(crowd.share, crowd.volume), size=size)
    job = draw_stock(draw_tasks(crowd, 0, 1000, rng), pool, 5, rng)
    assert (np.diff(np.sort(job.worker, axis=1), axis=1) > 0).all()
    assert job.votes().workers == workers


def test_a_pool_is_closed_when_nearly_all_saw_a_third():
    assert looks_closed(pilot(50, 6, [0.8] * 6)._votes)
    assert looks_closed(pilot(50, 3, [0.8] * 6)._votes)
    assert not looks_closed(pilot(50, 3, [0.8] * 12)._votes)
