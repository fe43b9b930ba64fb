import numpy as np
import polars as pl
import pytest
from texts import messages

from crowdcost.models.learner.features import Features
from crowdcost.models.learner.guessing import Guesses, Lesson

SIZE = 2_000


@pytest.fixture(scope="module")
def data():
    table = messages(SIZE, stray=0.3)
    return Features(lambda: table.select("text")), np.unique(table["label"], return_inverse=True)[1].astype(np.int32)


def learnt(features, label, turn=None, classes=3, seed=0):
    turn = np.zeros(len(label), np.int64) if turn is None else turn
    lesson = Lesson(np.arange(len(label)), label, np.ones(len(label)), turn, classes)
    return Guesses.learnt(features, lesson, np.random.default_rng(seed))


def test_its_chances_are_near_the_truth_for_tasks_in_its_lesson_and_outside(data):
    features, label = data
    chances = learnt(features, label[:800]).chances(np.arange(SIZE))
    for part in (slice(800), slice(800, None)):
        wrong = (chances[part].argmax(axis=1) != label[part]).mean()
        assert 0.08 < wrong < 0.25 and 1 - chances[part].max(axis=1).mean() == pytest.approx(wrong, abs=0.04)


@pytest.mark.parametrize("turn", [np.zeros(600, np.int64), np.arange(600) // 200])
def test_a_tasks_own_label_cannot_change_which_class_leads_for_it(data, turn):
    features, label = data
    for task in (5, 250, 599):
        other = label[:600].copy()
        other[task] = (other[task] + 1) % 3
        ranks = [
            learnt(features, own, turn).chances(np.array([task])).argsort().tolist() for own in (label[:600], other)
        ]
        assert ranks[0] == ranks[1]


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.95, 0.05], [0.05] * 20])
def test_labels_that_have_nothing_to_do_with_the_content_teach_nothing(data, shares):
    draws = [np.random.default_rng(seed).choice(len(shares), 150, p=shares).astype(np.int32) for seed in range(1, 21)]
    assert sum(learnt(data[0], label, classes=len(shares)) is not None for label in draws) <= 2


def test_with_many_classes_the_chances_still_add_up():
    label = np.arange(400, dtype=np.int32) % 40
    content = pl.DataFrame({"text": [f"kind{code} number {number}" for number, code in enumerate(label)]})
    chances = learnt(Features(lambda: content), label[:300], classes=40).chances(np.arange(300, 400))
    assert chances.sum(axis=1) == pytest.approx(1) and (chances.argmax(axis=1) == label[300:]).all()
