"""Small crowds for the tests of aggregation."""

import numpy as np
import polars as pl

import crowdcost as cc


def typed(words):
    """A word is a task and a position in it a worker; `.` is no row, and `_` a row with an empty label."""
    rows = [
        (task, worker, None if letter == "_" else letter)
        for task, word in enumerate(words.split())
        for worker, letter in enumerate(word)
        if letter != "."
    ]
    return pl.DataFrame(rows, schema=["task", "worker", "label"], orient="row")


def answers(tasks, labels):
    return pl.DataFrame({"task": tasks, "label": labels})


def one_coin(accuracies, classes):
    accuracy = np.asarray(accuracies)[:, None, None]
    return np.where(np.eye(classes, dtype=bool), accuracy, (1 - accuracy) / (classes - 1))


def drawn(matrices, tasks, overlap, *, shares=None, difficulty=0.0, seed=0):
    """Labels from workers with `matrices[worker, class, label]`, and the truth. `difficulty` makes votes dependent."""
    random, (workers, classes, _) = np.random.default_rng(seed), matrices.shape
    truth, task = random.choice(classes, tasks, p=shares), np.repeat(np.arange(tasks), overlap)
    worker = np.argsort(random.random((tasks, workers)))[:, :overlap].ravel()
    pull = np.log(matrices[worker, truth[task]]) + difficulty * random.normal(size=(tasks, classes))[task]
    label = (pull + random.gumbel(size=pull.shape)).argmax(axis=1)
    return pl.DataFrame({"task": task, "worker": worker, "label": label}), answers(np.arange(tasks), truth)


def mixed(tasks=300, overlap=4, classes=3, **options):
    return drawn(one_coin(np.linspace(0.4, 0.95, 12), classes), tasks, overlap, **options)


def final(labels, method="auto", *, seed=0, **known):
    return cc.aggregate(cc.read(labels, **known), method=method, seed=seed).tasks


def accuracy(tasks, truth):
    return len(truth.join(tasks, on=["task", "label"])) / len(truth)


def scored(labels, truth, seed=0):
    """With a confidence that is higher, on average, for right labels."""
    right = (labels["label"] == truth["label"].gather(labels["task"])).to_numpy()
    return labels.with_columns(confidence=1.5 * right + np.random.default_rng([seed, 1]).normal(size=len(labels)))


def with_copies(labels, worker, copies, changed):
    """Workers 100 and up repeat `worker`, but for a share of `changed` labels."""
    random, own, classes = np.random.default_rng(5), labels.filter(worker=worker), labels["label"].max() + 1
    shifts = random.integers(1, classes, (copies, len(own))) * (random.random((copies, len(own))) < changed)
    others = [own.with_columns(worker=100 + n, label=(own["label"] + shifts[n]) % classes) for n in range(copies)]
    return pl.concat([labels, *others], how="vertical_relaxed")


def crowd_with_ring():
    """100 workers, of whom worker 0 is poor; the same with three more accounts that paste those answers; the truth."""
    labels, truth = drawn(one_coin([0.55] + [0.8] * 99, 3), 2000, 3)
    labels = labels.with_columns(pl.col("worker") * 1000)
    return labels, with_copies(labels, 0, 3, 0), truth
