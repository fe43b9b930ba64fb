import numpy as np
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.models.aggregation.crosscheck import cross_check


@pytest.mark.parametrize("classes", [2, 4, 40])
def test_the_kernel_matches_bayes_rule_on_dense_arrays(crowd, classes):
    labels, truth = crowd(np.linspace(0.4, 0.95, 12), tasks=150, overlap=4, classes=classes)
    votes = cc.read(labels.sample(fraction=0.7, seed=1), gold=truth.head(10))._votes
    check, rows = cross_check(votes, 3), np.arange(len(votes.label))
    share = check.prior[votes.label]
    ratio = check.source_model / (1 - check.source_model) * (1 - share) / share
    weight = np.tile(check.prior, (votes.tasks, 1))
    np.multiply.at(weight, (votes.task, votes.label), ratio)
    weight[votes.gold >= 0] = np.eye(votes.classes)[votes.gold[votes.gold >= 0]]
    others = weight[votes.task]
    others[rows, votes.label] /= ratio
    posterior = weight / weight.sum(1, keepdims=True)

    assert check.right == pytest.approx(posterior[votes.task, votes.label])
    assert check.support == pytest.approx(others[rows, votes.label] / others.sum(1))
    assert check.error == pytest.approx(1 - posterior.max(1), abs=1e-12)


def test_lone_labels_earn_their_worker_no_trust(crowd):
    labels, _ = crowd([0.8] * 5)
    alone = pl.DataFrame({"task": np.arange(1000, 1600), "worker": 99, "label": np.arange(600) % 3})
    votes = cc.read(pl.concat([labels, alone], how="vertical_relaxed"))._votes
    source_model = cross_check(votes, 12).source_model
    assert source_model[votes.worker == 5].mean() == pytest.approx(0.8, abs=0.04)


def test_workers_who_always_agree_on_one_class_do_not_define_the_truth(crowd):
    labels, _ = crowd([0.8] * 3, tasks=600, classes=2)
    stuck = [pl.DataFrame({"task": np.arange(600), "worker": worker, "label": 1}) for worker in (7, 8, 9)]
    votes = cc.read(pl.concat([labels, *stuck], how="vertical_relaxed"))._votes
    check = cross_check(votes, 12)
    assert check.right[votes.worker >= 3].mean() == pytest.approx(0.5, abs=0.08)


def test_thousands_of_labels_on_a_task_do_not_overflow(crowd):
    labels, _ = crowd([0.9] * 3000, tasks=6, overlap=3000)
    result = cc.workers(cc.read(labels))
    assert result.table["accuracy"].mean() == pytest.approx(0.9, abs=0.03)
