"""Ordered classes: the graded reading of `auto`, and ordinal alpha."""

from itertools import permutations

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from targets.worlds import GRADES, in_words, ratings

import crowdcost as cc
from crowdcost.models.aggregation.auto import model as auto
from crowdcost.models.aggregation.methods import fitted
from crowdcost.specification.targets import Targets


def distance(result, truth):
    return (result.tasks["label"] - truth["label"]).abs()


@pytest.mark.parametrize("own_sheets", [True, False])
def test_the_graded_reading_is_bayes_rule_for_normal_errors(monkeypatch, own_sheets):
    monkeypatch.setattr(auto, "_has_own_sheets", lambda *_: own_sheets)
    votes, values = cc.read(ratings(150, 3)[0])._votes, [0, 1, 2, 3, 6]
    model, grades = fitted(votes, "auto", loss=Targets(tolerance=1).for_classes(values).loss()), np.array(values)
    shares, plain = np.exp(model.log_shares), fitted(votes, "auto").probabilities(votes)
    found, off, source_model = model.probabilities(votes), grades[:, None] - grades, 1 / (1 + 2 * model.dependence)
    for task in range(0, 150, 10):
        axis, density = np.linspace(-15, 20, 3501), 1.0
        for row in range(votes.starts[task], votes.starts[task + 1]):
            who = votes.worker[row]
            sheet = np.exp(model.log_chance[who] if own_sheets else model.log_chance[0] + model.log_miss[who])
            np.fill_diagonal(sheet, model.recall[who])
            bias = np.average(off, weights=sheet * shares)
            noise = np.sqrt(np.average((off - bias) ** 2, weights=sheet * shares))
            density *= norm.pdf(grades[votes.label[row]], axis + bias, noise) ** source_model
        curve = shares * (norm.pdf(axis, grades[:, None], 12**-0.5) @ density)
        assert found[task] == pytest.approx(
            0.75 * source_model * plain[task] + (1 - 0.75 * source_model) * curve / curve.sum()
        )


@pytest.mark.parametrize("gold", [0, 100])
def test_knowing_the_order_brings_labels_nearer(gold):
    labels, truth = ratings()
    job = cc.read(labels, gold=truth.head(gold))
    plain, ordered = (distance(cc.aggregate(job, tolerance=grades), truth) for grades in (None, 1))
    assert ordered.mean() < 0.95 * plain.mean() and (ordered > 1).mean() < 0.7 * (plain > 1).mean()


def test_the_ends_of_the_scale_are_still_given():
    labels, _ = ratings()
    final = cc.aggregate(cc.read(labels), tolerance=1).tasks
    agreed = labels.filter(pl.col("label").n_unique().over("task") == 1, pl.col("label").is_in([0, 4]))
    assert len(agreed) > 100 and agreed.join(final, on=["task", "label"], how="anti").is_empty()


def test_words_in_a_stated_order_are_graded_as_numbers_are():
    labels, _ = ratings(400)
    numbers, words = cc.read(labels), cc.read(in_words(labels), classes=GRADES)
    by_number, by_word = (cc.aggregate(job, tolerance=1).tasks for job in (numbers, words))
    assert in_words(by_number)["label"].equals(by_word["label"])
    assert cc.workers(words).ordinal_alpha == pytest.approx(cc.workers(numbers).ordinal_alpha)
    assert cc.workers(cc.read(in_words(labels))).ordinal_alpha is None
    with pytest.raises(cc.InputError, match="needs ordered classes"):
        cc.aggregate(cc.read(in_words(labels)), tolerance=1)


def test_ordinal_alpha_follows_from_the_matrix_of_coincidences():
    labels = ratings(120, 5)[0].sample(fraction=0.6, seed=0).filter(pl.col("label") != 3)
    pairs = np.zeros((5, 5))
    for own in labels.group_by("task").agg("label")["label"].to_list():
        for first, second in permutations(own, 2):
            pairs[first, second] += 1 / (len(own) - 1)
    counts = pairs.sum(axis=0)
    between = [[counts[min(a, b) : max(a, b) + 1].sum() for a in range(5)] for b in range(5)]
    apart = (between - (counts[:, None] + counts) / 2) ** 2
    expected = 1 - (counts.sum() - 1) * (pairs * apart).sum() / (np.outer(counts, counts) * apart).sum()
    assert cc.workers(cc.read(labels)).ordinal_alpha == pytest.approx(expected)
