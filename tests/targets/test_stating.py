"""What the user asks for, as tables."""

import json

import numpy as np
import polars as pl
import pytest

from crowdcost import InputError
from crowdcost.cli.flags import class_rates
from crowdcost.formats.costs import read_costs
from crowdcost.specification.classes import grades_of
from crowdcost.specification.targets import Targets

MAIL = ["ham", "scam", "spam"]


def test_each_target_measures_what_its_name_says():
    truth, given = np.random.default_rng(0).integers(3, size=(2, 500))
    aims = Targets.checked(
        target_error="1.5", target_recall={"Spam": "90%"}, target_precision={"scam": 0.8}, costs={("spam", "ham"): 20}
    )
    cost, recall, precision = aims.for_classes(MAIL).limited
    lost = np.where((truth == 2) & (given == 0), 20, truth != given)
    expected = [lost.mean(), (given[truth == 2] == 2).mean(), (truth[given == 1] == 1).mean()]
    for target, value, asked in zip((cost, recall, precision), expected, (1.5, 0.9, 0.8), strict=True):
        assert target.value(target.rate(truth, given)) == pytest.approx(value)
        assert target.value(target.limit) == pytest.approx(asked)
        assert (target.loss <= target.counted).all()
    assert [cost.name, recall.name, precision.name] == ["mean cost", "recall of 'spam'", "precision of 'scam'"]
    assert recall.limit == 0.1
    assert Targets.checked(**json.loads(json.dumps(aims.to_dict()))) == aims


def test_a_tolerance_forgives_near_grades_unless_they_are_priced():
    aims = Targets.checked(target_error=0.1, tolerance=1, costs={(1, 2.0): 0.5})
    assert aims.for_classes(pl.Series([1, 2, 4])).overall.loss.tolist() == [[0, 0.5, 1], [0, 0, 1], [1, 1, 0]]


@pytest.mark.parametrize(
    ("classes", "order", "grades"),
    [
        (["1", "10", "2"], (), [0, 9, 1]),
        (["0.1", "0.2", "0.3"], (), [0, 1, 2]),
        ([-50, 0, 100], (), [0, 1, 3]),
        (["bad", "good"], ("Bad", "fair", "good"), [0, 2]),
        (["2", "8"], ("8", "1", "2", "5"), [1, 3]),
        (["1", "2", "nan"], (), None),
    ],
)
def test_grades(classes, order, grades):
    found = grades_of(classes, order)
    assert (found if found is None else found.tolist()) == grades


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"target_recall": {"spam": 0.9}}, "every task 'spam' would meet.*--target-precision"),
        ({"target_precision": {"spam": 0.9, "ham": 0.9}}, "every task 'scam' would meet.*--target-recall"),
        ({"target_recall": {"spam": 0.9}, "target_precision": {"ham": 0.9}}, "every task 'spam'"),
        ({"target_recall": {"spma": 0.9}, "target_error": 0.1}, "no class 'spma'.*'ham', 'scam', 'spam'"),
        ({"target_recall": {"spam": 0.9, "SPAM": 0.8}}, "'spam' twice"),
        ({"target_recall": 0.9}, "a rate for each class"),
        ({"target_recall": {"spam": 90}}, "rate from 0 to 1"),
        ({"target_recall": {None: 0.9}}, "cannot be the name"),
        ({"tolerance": 1}, "needs ordered classes"),
        ({"tolerance": 0.5}, "whole number"),
        ({"tolerance": 2, "order": MAIL}, "no label .* can be a mistake"),
        ({"tolerance": 1, "target_recall": {"spam": 0.9}}, "overall error only"),
        ({"costs": {("spam", "spam"): 1}}, "right label"),
        ({"costs": {("spam", "ham"): -1}}, "0 or more"),
        ({"costs": {("spam", "ham"): 1, ("Spam", "ham"): 2}}, "twice"),
        ({"costs": {"spam": 20}}, "pair of classes"),
        ({"costs": {("spam", "ham"): 20}, "target_error": 20}, "Any labels meet"),
        ({"target_error": 1.5}, "rate from 0 to 1"),
    ],
)
def test_targets_that_make_no_sense_are_refused(asked, message):
    with pytest.raises(InputError, match=message):
        Targets.checked(**asked).for_classes(MAIL)


def test_recall_needs_no_partner_to_be_measured_or_beside_another_recall():
    assert len(Targets.checked(target_recall={"spam": 0.9}).for_classes(MAIL, to_buy=False).limited) == 1
    assert (
        len(Targets.checked(target_recall={True: 0.9, False: 0.8}).for_classes(pl.Series([False, True])).limited) == 2
    )


@pytest.mark.parametrize(
    "text",
    [
        "true,given,cost\nspam,ham,20\nham,spam,0.5\n",
        "\ufeffCost;Predicted label;Actual\r\n20;ham; spam\r\n;;\r\n€0,5;spam;ham\r\n",
        "true \\ given,ham,spam\nham,-,0.5\nspam,20,\n",
    ],
)
def test_a_file_of_costs_is_a_list_or_a_grid(tmp_path, text):
    (path := tmp_path / "costs.csv").write_text(text)
    assert read_costs(path) == (("ham", "spam", 0.5), ("spam", "ham", 20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",ham,spam\nham,0,1\nspam,20,0\n", "first column named true"),
        ("true,given,cost\nspam,ham,dear\n", "line 2: 'dear' is not a cost"),
        ("true,given,cost\nspam,,2\n", "needs a true class and a given one"),
        ("true,given,cost\nspam,ham,2\nspam,ham,3\n", "lines 2, 3.*several costs"),
        ("true,given,cost\n", "no costs"),
    ],
)
def test_a_bad_file_of_costs_is_refused(tmp_path, text, message):
    (path := tmp_path / "costs.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_costs(path)


def test_flags_name_a_class_and_its_rate():
    assert class_rates(["a=b=90%", "c, d=0.8"], "--target-recall") == {"a=b": 0.9, "c, d": 0.8}
    for words in (["90%"], ["a=90%,b=80%"], ["a=90%", "a=80%"]):
        with pytest.raises(InputError, match="--target-recall"):
            class_rates(words, "--target-recall")
