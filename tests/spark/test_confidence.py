"""Judges' confidence and near-copies give on Spark what they give locally."""

import polars as pl
import pytest
from aggregation.crowds import crowd_with_ring, drawn, one_coin, scored, with_copies
from polars.testing import assert_frame_equal
from spark.twins import assert_same, local

import crowdcost as cc
from crowdcost.models.aggregation import methods
from crowdcost.models.posterior import scales


@pytest.fixture(scope="module")
def judges():
    labels, truth = drawn(one_coin([0.85, 0.75, 0.7, 0.65], 3), 400, 4)
    labels = scored(labels, truth).with_columns(confidence=pl.when(pl.col("worker") < 3).then("confidence"))
    return with_copies(labels, 3, 1, 0.02), {"gold": truth[:60], "expert": truth[60:100]}


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.core
def test_confidence_and_copies(on_spark, judges, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr(methods, "MOST_LABELS_TO_REFIT", 0)
        monkeypatch.setattr(scales, "MOST_SCORES", 500)
    notes = " ".join(assert_same(on_spark, judges[0], partitions=3, **judges[1]).notes)
    assert "count as one" in notes
    assert "own confidence, given the others, was learnt from 60 gold tasks and 40 expert answers" in notes


def test_a_ring_in_a_large_crowd(on_spark):
    _, labels, truth = crowd_with_ring()
    assert "count as one" in " ".join(assert_same(on_spark, labels, partitions=3, gold=truth[:60]).notes)


def test_one_decimal_comma_anywhere_settles_all_partitions(on_spark, judges):
    text = ((pl.col("confidence") + 5) * 1000).cast(int).cast(str).str.replace(r"^\d", "$0,")
    labels = judges[0].with_columns(confidence=pl.when(task=7, worker=0).then(pl.lit("0,5")).otherwise(text))
    assert "A higher confidence" in assert_same(on_spark, labels, partitions=3, **judges[1]).notes[-1]


@pytest.mark.parametrize(("cell", "fault"), [("high", "is not a plain number"), ("85%", "some with a % and some")])
def test_one_faulty_confidence_leaves_all_unread(on_spark, judges, cell, fault):
    text = pl.when(task=7, worker=0).then(pl.lit(cell)).otherwise(pl.col("confidence").cast(str))
    labels = judges[0].with_columns(confidence=text)
    result = on_spark.aggregate(labels, partitions=3, **judges[1])
    assert_frame_equal(local(result.tasks), cc.aggregate(cc.read(labels, **judges[1])).tasks)
    assert fault in result.notices[0]
