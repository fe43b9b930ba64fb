import numpy as np
import polars as pl

import crowdcost as cc
from crowdcost.core.sources import UNPRICED
from crowdcost.policy.orders import State
from crowdcost.policy.urgency import urgency


def scores_of(labels):
    return urgency(State.of(labels._votes, UNPRICED, np.ones(labels._votes.tasks, bool)))


def with_lone(labels, workers, answers):
    lone = pl.DataFrame({"task": 10_000 + np.arange(len(workers)), "worker": workers, "label": answers})
    return scores_of(cc.read(pl.concat([labels, lone])))


def test_lone_labels_come_before_splits_and_splits_before_agreement(spelled):
    gold = pl.DataFrame({"task": ["t3"], "label": ["a"]})
    lone, split, agreed, known, *_ = scores_of(cc.read(spelled("a.. ab. aa. ab. aaa bbb bbb"), gold=gold))
    assert lone > split > agreed > known == 0


def test_a_busy_worker_whom_nobody_has_checked_comes_first(crowd):
    scores = with_lone(crowd([0.7] * 6)[0], [99] * 2000, np.arange(2000) % 3)
    assert scores[300:].min() > scores[:300].max()


def test_a_lone_label_ranks_by_its_worker_and_not_by_what_it_says(crowd):
    weak_a, weak_b, strong_a, strong_b = with_lone(crowd([0.5] + [0.95] * 5)[0], [0, 0, 1, 1], [0, 1, 0, 1])[300:]
    assert weak_a == weak_b > strong_a == strong_b


def test_with_very_many_classes_splits_still_come_before_agreement(crowd):
    labels, _ = crowd([0.8] * 10, tasks=40_000, classes=1000)
    distinct = labels.group_by("task").agg(pl.col("label").n_unique()).sort("task")["label"].to_numpy()
    scores = scores_of(cc.read(labels))
    assert scores[distinct == 3].min() > scores[distinct == 1].max()
