"""The quick ways to the workers' advice and turns, against the full ones."""

import numpy as np

from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.crowd.ratings import DROP, rate_workers, should_drop


def crowd(tasks=600, workers=12, overlap=4):
    """The first three workers guess, and one task in five is gold."""
    rng = np.random.default_rng(0)
    truth = rng.integers(3, size=tasks, dtype=np.int32)
    worker = rng.random((tasks, workers)).argsort(axis=1)[:, :overlap].ravel().astype(np.int32)
    knows = (worker >= 3) & (rng.random(len(worker)) < 0.8)
    label = np.where(knows, truth.repeat(overlap), rng.integers(3, size=len(worker))).astype(np.int32)
    gold = np.where(np.arange(tasks) % 5, UNKNOWN, truth).astype(np.int32)
    return Votes(overlap * np.arange(tasks + 1), worker, label, gold, np.full_like(gold, UNKNOWN), workers, 3)


def test_those_to_drop_are_those_of_the_full_ratings():
    ratings = rate_workers(votes := crowd())
    assert ratings.shared_error
    assert np.flatnonzero(should_drop(votes)).tolist() == np.flatnonzero(ratings.advice == DROP).tolist() == [0, 1, 2]


def test_turns_are_counted_within_each_group():
    votes, group = crowd(), np.arange(12) % 3
    by_task = group[votes.worker].reshape(votes.tasks, -1).tolist()
    assert votes.turn_in(group).tolist() == [own[:at].count(one) for own in by_task for at, one in enumerate(own)]
