"""A new signal is one small class, and a line in the table."""

import numpy as np
import polars as pl
import pytest

import crowdcost as cc
from crowdcost.models.posterior.logit import Prior, TaskFeature
from crowdcost.models.posterior.signals import SIGNALS, Signal

TASKS = 3000


class Disagreement(Signal):
    """Whether a task's labels differ. No sum of votes can tell that this means one class."""

    def features(self, seen):
        differ = (seen.counts > 0).sum(axis=1, keepdims=True) > 1
        return {"labels differ": TaskFeature(Prior(0.0, 3.0), 1.0 * differ, seen.votes.classes)}


@pytest.fixture
def answers():
    """Two judges toss coins, but differ exactly on the tasks of class 1."""
    truth, first = np.random.default_rng(0).integers(2, size=(2, TASKS))
    return {"a": first, "b": first ^ truth, "experts": truth}


def spent(answers):
    sources = [cc.Source("a", price=0), cc.Source("b", price=0), cc.Source("experts", price=1, expert=True)]
    job = cc.Job(range(TASKS), classes=[0, 1], sources=sources, target_error=0.05, seed=0)
    while (order := job.ask()) is not None:
        labels = [answers[source][task] for task, source in order["task", "source"].rows()]
        job.tell(order.select("task", "source", label=pl.Series(labels)))
    result = job.result()
    assert result.certified
    return result.spent


def test_a_job_buys_less_with_a_signal_that_it_has_never_seen(answers, monkeypatch):
    without = spent(answers)
    monkeypatch.setattr("crowdcost.models.posterior.posterior.SIGNALS", [*SIGNALS, Disagreement])
    assert spent(answers) < without / 3
