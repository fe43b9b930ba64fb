import numpy as np
import polars as pl
import pytest


@pytest.fixture
def crowd():
    """Simulate one-coin workers. `fooled` is the share of tasks on which they all take another class for the truth."""

    def simulate(accuracy, tasks=300, overlap=3, classes=3, seed=0, fooled=0.0):
        random, accuracy = np.random.default_rng(seed), np.asarray(accuracy)
        truth = random.integers(classes, size=tasks)
        apparent = (truth + (random.random(tasks) < fooled)) % classes
        worker = np.argsort(random.random((tasks, len(accuracy))))[:, :overlap].ravel()
        task = np.repeat(np.arange(tasks), overlap)
        slip = (random.random(len(task)) > accuracy[worker]) * random.integers(1, classes, len(task))
        labels = pl.DataFrame({"task": task, "worker": worker, "label": (apparent[task] + slip) % classes})
        return labels, pl.DataFrame({"task": np.arange(tasks), "label": truth})

    return simulate


@pytest.fixture
def spelled():
    """Labels from words: a word is a task, a position in it a worker, and `.` no label."""

    def spell(words):
        rows = [(f"t{t}", f"w{w}", c) for t, word in enumerate(words.split()) for w, c in enumerate(word) if c != "."]
        return pl.DataFrame(rows, schema=["task", "worker", "label"], orient="row")

    return spell
