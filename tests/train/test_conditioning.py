"""Conditioning must undo exactly what `drawing.py` does, so these compare it with tasks that were drawn forwards."""

from dataclasses import replace

import numpy as np
import pytest

from crowdcost.core.labels import UNKNOWN
from crowdcost.models.crowd.conditioning import condition_tasks, truth_chances
from crowdcost.models.crowd.described import describe_crowd
from crowdcost.models.crowd.drawing import draw_labels, draw_tasks
from crowdcost.models.crowd.stock import Stock
from crowdcost.planning.training.purchases import draw_supply

SIZE = 60_000


@pytest.fixture(scope="module")
def job():
    """Two workers of a lopsided crowd label every task."""
    rng = np.random.default_rng(0)
    plain = describe_crowd(accuracy=0.6, classes=3, workers=2, spread=0, hard=0.5, rng=rng)
    crowd = replace(
        plain,
        leaning=np.array([[0.5, 0.3, 0.2]]),
        misled=plain.misled + 0.1,
        rival_is_true=np.array([0.6]),
        ways=np.array([[[0.1, 0.6, 0.1, 0.1, 0.1], [0.2, 0.4, 0.2, 0.15, 0.05]]]),
        favourite=np.array([[2, 1]], np.int32),
        confused=np.array([[0, 0.8, 0.2], [0.3, 0, 0.7], [0.5, 0.5, 0]]),
        hidden=np.array([[0, 0.1, 0.9], [0.9, 0, 0.1], [0.2, 0.8, 0]]),
    )
    tasks, workers = draw_tasks(crowd, 0, SIZE, rng), np.tile(np.arange(2, dtype=np.int32), (SIZE, 1))
    return Stock(tasks, workers, workers, draw_labels(tasks, workers, rng), 0)


def test_truth_chances_match_the_frequencies_of_each_pattern_of_labels(job):
    chances, pattern = truth_chances(job.tasks.crowd, 0, job.votes()), job.label @ [1, 3]
    assert chances.sum(axis=1) == pytest.approx(1)
    for code in range(9):
        truths = job.tasks.truth[pattern == code]
        seen = np.bincount(truths, minlength=3) / len(truths)
        assert chances[pattern == code][0] == pytest.approx(seen, abs=2 / np.sqrt(len(truths)))


def test_conditioned_tasks_have_the_same_joint_distribution_as_the_real_ones(job):
    redrawn = condition_tasks(job.tasks.crowd, 0, job.votes(), job.tasks.truth, np.random.default_rng(1))

    def counts(tasks):
        cells = (*job.label.T, tasks.truth, tasks.leaning, tasks.rival, tasks.level)
        return np.bincount(np.ravel_multi_index(cells, (3, 3, 3, 3, 3, 5)), minlength=3**5 * 5)

    real, ours = counts(job.tasks), counts(redrawn)
    filled = real + ours > 20
    assert np.mean((real - ours)[filled] ** 2 / (real + ours)[filled]) < 1.2
    assert np.mean(redrawn.leaning == job.tasks.leaning) < 0.99


def test_a_worker_whom_the_fit_did_not_see_still_counts(job):
    votes = job.votes()
    chances = truth_chances(job.tasks.crowd, 0, replace(votes, worker=votes.worker + 2, workers=4))
    assert np.all(chances[(job.label == 2).all(axis=1)].argmax(axis=1) == 2)


def test_a_purchase_starts_with_the_real_labels_and_has_no_worker_twice(job):
    votes = job.votes(np.arange(SIZE) % 3)
    supply = draw_supply(job.tasks, votes, 5, np.random.default_rng(2))
    assert np.array_equal(supply.label[1::3, 0], job.label[1::3, 0])
    both = np.take_along_axis(job.label[2::3], supply.worker[2::3, :2], axis=1)
    assert np.array_equal(supply.label[2::3, :2], both)
    assert supply.worker[2::3, 0].mean() == pytest.approx(0.5, abs=0.02)
    assert np.all(np.diff(np.sort(supply.worker, axis=1), axis=1) > 0)
    assert supply.worker.min() > UNKNOWN


def test_a_deeper_supply_starts_with_the_same_labels(job):
    votes = job.votes(np.arange(SIZE) % 3)
    shallow, deep = (draw_supply(job.tasks, votes, depth, np.random.default_rng(2)) for depth in (2, 5))
    assert np.array_equal(shallow.label, deep.label[:, :2])
