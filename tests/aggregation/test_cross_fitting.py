"""The fits that a job's posterior rests on, on labels that were bought by what the earlier ones showed."""

import polars as pl
import pytest

import crowdcost as cc
from crowdcost.models.aggregation.methods import cross_fitted, fitted


def test_shared_errors_are_seen_when_only_split_tasks_get_more_labels():
    world = cc.simulate(tasks=8000, overlap=5, accuracy=0.68, classes=4, workers=40, spread=0.12, hard=0.4, seed=1)
    gold = world.truth.head(300)
    first_two_differ = pl.col("label").head(2).n_unique().over("task") > 1
    is_bought = (
        (pl.int_range(pl.len()).over("task") < 2) | first_two_differ | pl.col("task").is_in(gold["task"].implode())
    )
    votes = cc.read(world.labels.filter(is_bought), gold=gold)._votes

    from_everything = fitted(cc.read(world.labels, gold=world.truth)._votes, "auto").dependence
    assert from_everything > 0.1
    assert cross_fitted(votes)[0].dependence == pytest.approx(from_everything, rel=0.25)
