"""How the sources compare with the experts in the pilot."""

import numpy as np
import polars as pl
import pytest
from jobs.world import World
from scipy.stats import binomtest

import crowdcost as cc


def compared(is_right):
    """The status of a job that starts from gold, and from judges who are right on these of its tasks."""
    size = len(next(iter(is_right.values())))
    gold = pl.DataFrame({"task": range(size), "label": np.arange(size) % 2})
    at_hand = {name: gold.with_columns(pl.col("label") ^ (1 - own.astype(int))) for name, own in is_right.items()}
    sources = [*(cc.Source(name, price=0.001) for name in is_right), cc.Source("experts", price=1, expert=True)]
    return cc.Job(range(size), classes=[0, 1], sources=sources, target_error=0.05, at_hand=at_hand | {"experts": gold})


def test_three_prompts_are_told_apart():
    luck = np.random.default_rng(0).permutation(100)
    status = compared({f"prompt-{percent}": luck < percent for percent in (70, 79, 87)}).status()
    assert [(one.agreed, one.is_worse) for one in status.agreement] == [(0.87, False), (0.79, True), (0.7, True)]
    for one in status.agreement:
        exact = binomtest(round(100 * one.agreed), 100).proportion_ci(0.9)
        assert (one.low, one.high) == pytest.approx((exact.low, exact.high))
    assert "prompt-87 100 87.0% (80.1-92.1%) $1 best" in " ".join(repr(status).split())
    worst = status.confusions[0]
    assert worst.source == "prompt-70" and worst.times == np.bincount(np.arange(100)[luck >= 70] % 2).max()
    assert status.to_dict()["agreement"][0]["source"] == "prompt-87"


def test_a_source_is_worse_by_a_sign_test_that_allows_for_its_rivals():
    rng = np.random.default_rng(0)
    is_right = {f"judge-{number}": rng.random(80) < 0.6 + number / 30 for number in range(10)}

    def loses(own, rival):
        wins, losses = int((own & ~rival).sum()), int((~own & rival).sum())
        return losses and binomtest(wins, wins + losses, alternative="less").pvalue < 0.05 / 9

    expected = {name: any(loses(own, rival) for rival in is_right.values()) for name, own in is_right.items()}
    assert {one.source: one.is_worse for one in compared(is_right).status().agreement} == expected
    assert 0 < sum(expected.values()) < 9


def test_tasks_that_were_chosen_for_their_doubts_are_no_test_of_a_source():
    world = World(size=5_000, accuracy=0.85)
    job, asked = world.job(target_error=0.02), []
    for _ in range(3):
        job.tell(answers := world.sell(job.ask()))
        asked.append(len(answers.filter(source="experts")))
    (crowd,) = job.status().agreement
    assert asked[1] > asked[0] == crowd.tasks and crowd.low < 0.85 < crowd.high
    assert sum(one.times for one in job.status().confusions) <= 3 * (1 - crowd.agreed) * crowd.tasks + 1e-9
