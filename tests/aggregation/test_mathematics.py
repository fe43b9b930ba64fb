"""Kernels against plain NumPy, and the promises that threads and clusters rest on."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from aggregation.crowds import final, mixed
from scipy.special import expit, softmax

import crowdcost as cc
from crowdcost.models.aggregation import em, glad
from crowdcost.models.aggregation.auto import model as auto
from crowdcost.models.aggregation.decisions import keys_of
from crowdcost.models.aggregation.methods import METHODS, combine, fitted


def ragged(classes=4):
    """Tasks with no label, one or several; some gold and some expert answers."""
    labels, truth = mixed(200, 6, classes, difficulty=1.0)
    votes = cc.read(labels, gold=truth[:20], expert=truth[20:40])._votes
    return votes.keep_rows(np.random.default_rng(0).random(len(votes.label)) < 0.5)


def summed_by_task(votes, rows):
    sums = np.zeros((votes.tasks, *rows.shape[1:]))
    np.add.at(sums, votes.task, rows)
    return sums


def is_label(votes):
    return votes.label[:, None] == np.arange(votes.classes)


def test_one_coin_is_bayes_rule_at_a_fixed_point():
    votes = ragged()
    model = fitted(votes, "one-coin")
    accuracy = model.accuracy[votes.worker, None]
    belief = softmax(summed_by_task(votes, np.log(np.where(is_label(votes), accuracy, (1 - accuracy) / 3))), axis=1)
    np.testing.assert_allclose(model.probabilities(votes), belief)

    belief = np.where(votes.pinned[:, None] < 0, belief, np.eye(4)[votes.pinned])
    counted = ((votes.overlap > 1) | (votes.gold >= 0))[votes.task]
    right = np.bincount(votes.worker, belief[votes.task, votes.label] * counted, votes.workers + 1)
    np.testing.assert_allclose(model.statistics(votes)[0, :, 0], right)
    np.testing.assert_allclose(model.updated(model.statistics(votes)).accuracy, model.accuracy, atol=2e-3)


def test_dawid_skene_is_bayes_rule_and_counts_beliefs():
    votes = ragged()
    model = fitted(votes, "dawid-skene")
    np.testing.assert_allclose(model.chance.sum(axis=1), 1)
    evidence = summed_by_task(votes, np.log(model.chance[votes.worker, votes.label]))
    belief = softmax(evidence + np.log(model.shares), axis=1)
    np.testing.assert_allclose(model.probabilities(votes), belief)

    belief = np.where(votes.pinned[:, None] < 0, belief, np.eye(4)[votes.pinned])
    belief[(votes.overlap < 2) & (votes.gold < 0)] = 0
    counts = np.zeros(model.chance.shape)
    np.add.at(counts, (votes.worker, votes.label), belief[votes.task])
    np.testing.assert_allclose(model.statistics(votes)[:-1], counts)


def test_glad_sums_out_easiness():
    votes = ragged()
    model = fitted(votes, "glad")
    right = expit(model.ability[votes.worker, None, None] * glad._EASINESS)
    chances = np.where(is_label(votes)[:, :, None], right, (1 - right) / 3)
    joint = np.exp(summed_by_task(votes, np.log(chances + 1e-300)) + glad._LOG_SHARE).sum(axis=2)
    np.testing.assert_allclose(model.probabilities(votes), joint / joint.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize("classes", [4, 40])
def test_auto_blends_its_two_readings(classes):
    votes = ragged(classes)
    votes = votes.keep_tasks(votes.overlap > 0)
    model = replace(fitted(votes, "auto"), dependence=0.05)
    if len(model.log_miss):
        recall = model.recall[:, None, :]
        chance = np.where(np.eye(votes.classes, dtype=bool), recall, (1 - recall) * np.exp(model.log_chance))
    else:
        chance = np.exp(model.log_chance)
    np.testing.assert_allclose(chance.sum(axis=1), 1)

    weight = model.weight[votes.worker, None]
    evidence = summed_by_task(votes, np.log(chance[votes.worker, votes.label]))
    face_value, say = (summed_by_task(votes, is_label(votes) * w) for w in (weight, np.maximum(weight, 0.01)))
    source_model = 1 / (1 + 0.05 * (votes.overlap[:, None] - 1))
    belief = softmax(
        source_model * (face_value + 0.85 * source_model * (evidence - face_value)) + model.log_shares, axis=1
    )
    np.testing.assert_allclose(model.probabilities(votes), 0.8 * belief + 0.2 * say / say.sum(axis=1, keepdims=True))


def test_auto_loses_little_by_sharing_a_sheet_of_mistakes(monkeypatch):
    votes = ragged()
    own = fitted(votes, "auto")
    monkeypatch.setattr(auto, "_MOST_CELLS_FOR_OWN_SHEETS", 0)
    shared = fitted(votes, "auto")
    assert len(shared.log_chance) == 1 < len(own.log_chance)
    np.testing.assert_allclose(shared.recall, own.recall, atol=0.02)


@pytest.mark.parametrize("classes", [4, 40])
@pytest.mark.parametrize("method", METHODS)
def test_statistics_add_up_over_blocks(method, classes):
    votes = ragged(classes)
    model = fitted(votes, method)
    parts = sum(model.statistics(block) for _, block in em.blocks(votes, 17))
    np.testing.assert_allclose(parts, model.statistics(votes), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_neither_threads_nor_row_order_matter(method, monkeypatch):
    labels, truth = mixed()
    monkeypatch.setattr(em, "_LABELS_PER_BLOCK", 200)
    monkeypatch.setenv("CROWDCOST_THREADS", "1")
    alone = final(labels, method, gold=truth[:30])
    monkeypatch.setenv("CROWDCOST_THREADS", "3")
    assert final(labels.sample(fraction=1, shuffle=True, seed=0), method, gold=truth[:30].reverse()).equals(alone)


@pytest.mark.parametrize("method", METHODS)
def test_combine_gives_what_aggregate_gives(method):
    labels, truth = mixed()
    read = cc.read(labels, gold=truth[:40])
    tasks, decisions = cc.aggregate(read, method=method).tasks, combine(read._votes, method)
    assert ((tasks["label"].to_numpy() == decisions.label) | decisions.tied).all()
    assert (np.diff(tasks["confidence"].to_numpy()[np.argsort(decisions.confidence)]) >= 0).all()
    np.testing.assert_array_equal(tasks["confidence"], combine(read._votes, method, calibrate=True).confidence)


def test_ids_hash_to_the_published_fnv1a_values():
    keys = keys_of(pl.Series(["", "a", "foobar"]))
    assert keys.tolist() == [0xCBF29CE484222325, 0xAF63DC4C8601EC8C, 0x85944171F73967E8]
