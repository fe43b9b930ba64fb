"""Errors found by listing every combination of labels, with nothing shared with the code under test."""

from itertools import product

import numpy as np


def one_coin(accuracy, classes):
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


def vote(weight, classes):
    return weight * np.eye(classes)


def errors_by_class(matrices, scores):
    """Worker i answers by `matrices[i][truth, label]` and adds `scores[i][class, label]`. Ties are split evenly."""
    classes = len(matrices[0])
    labels = np.array(list(product(range(classes), repeat=len(matrices))))
    chances = np.prod([matrix[:, column] for matrix, column in zip(matrices, labels.T, strict=True)], axis=0)
    totals = np.sum([score[:, column] for score, column in zip(scores, labels.T, strict=True)], axis=0)
    winners = totals >= totals.max(axis=0) - 1e-9
    return (chances * (1 - winners / winners.sum(axis=0))).sum(axis=1)


def pool_errors_by_class(matrices, scores, shares, overlap):
    """The average over every crew that can be drawn."""
    return sum(
        np.prod([shares[i] for i in crew]) * errors_by_class([matrices[i] for i in crew], [scores[i] for i in crew])
        for crew in product(range(len(matrices)), repeat=overlap)
    )
