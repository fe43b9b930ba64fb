"""Simulated crowds for tests of forecasts and plans, made without the product's own simulator."""

import numpy as np
import polars as pl

import crowdcost as cc


def crowd(tasks, overlap, accuracies, *, classes=2, fooling=0.0, priors=None, seed=0):
    """Labels and truth. Workers are independent, except that on a share `fooling` they aim at a wrong class."""
    rng, accuracies = np.random.default_rng(seed), np.asarray(accuracies)
    truth = rng.choice(classes, tasks, p=priors)
    aim = np.where(rng.permutation(tasks) < fooling * tasks, (truth + 1) % classes, truth)
    worker = np.argsort(rng.random((tasks, len(accuracies))), axis=1)[:, :overlap]
    slip = (rng.random(worker.shape) >= accuracies[worker]) * rng.integers(1, classes, worker.shape)
    label = (aim[:, None] + slip) % classes
    labels = pl.DataFrame(
        {"task": np.repeat(np.arange(tasks), overlap), "worker": worker.ravel(), "label": label.ravel()}
    )
    return labels, pl.DataFrame({"task": np.arange(tasks), "label": truth})


def pilot(tasks=200, overlap=5, accuracies=(0.8,) * 40, *, gold=None, **options):
    labels, truth = crowd(tasks, overlap, accuracies, **options)
    return cc.read(labels, gold=truth.head(tasks if gold is None else gold))
