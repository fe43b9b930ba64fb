import polars as pl
import pytest
from aggregation.crowds import answers, final, typed

import crowdcost as cc
from crowdcost.models.aggregation.methods import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("aaa bbb aab bba", ["a", "b", "a", "b"]),
        ("aaa bbb aab bba __a ___", ["a", "b", "a", "b", "a", None]),
        ("a. a. .b", ["a", "a", "b"]),
        ("aaa aaa", ["a", "a"]),
        ("aa_ bb_", ["a", "b"]),
        ("a", ["a"]),
        ("a. " * 99 + ".b", ["a"] * 99 + ["b"]),
        ("a " * 98 + "b c", ["a"] * 98 + ["b", "c"]),
    ],
)
def test_plain_cases(method, words, expected):
    tasks = final(typed(words), method)
    assert tasks["label"].to_list() == expected
    assert tasks["confidence"].is_between(0, 1).all()
    assert not tasks["tied"].any()


@every_method
def test_a_task_without_labels_is_kept(method):
    assert final(typed("aaa bbb ___"), method).row(2) == (2, None, 0.0, False, 0)


@every_method
@pytest.mark.parametrize("kind", ["gold", "expert"])
def test_known_answers_pin_their_tasks(method, kind):
    assert final(typed("aab"), method, **{kind: answers([0], ["b"])}).row(0) == (0, "b", 1.0, False, 3)
    tasks = final(typed("aaa bbb aab bba ___"), method, **{kind: answers([0, 4], ["c", "a"])})
    assert tasks["label"].gather([0, 4]).to_list() == ["c", "a"]
    assert tasks["label"].null_count() == 0


@every_method
def test_a_perfect_tie_is_flagged(method):
    tasks = final(typed("ab ba"), method)
    assert tasks["tied"].all()
    assert tasks["confidence"].to_list() == pytest.approx([0.5, 0.5])


def test_ties_follow_the_seed_and_favour_no_class():
    labels = typed("ab ba " * 1000)
    first = final(labels, "majority")
    assert 0.46 < (first["label"] == "a").mean() < 0.54
    assert first.equals(final(labels.sample(fraction=1, shuffle=True, seed=1), "majority"))
    assert 0.46 < (first["label"] == final(labels, "majority", seed=1)["label"]).mean() < 0.54


def test_a_tie_goes_the_same_way_in_any_part_of_the_job():
    labels = typed("abc bca cab " * 30)
    part = pl.col("task") % 7 == 3
    assert final(labels, "majority").filter(part)["label"].equals(final(labels.filter(part), "majority")["label"])


def test_a_repeated_label_counts_once():
    labels = pl.DataFrame({"task": [1] * 5, "worker": list("xxxyz"), "label": list("bbbaa")})
    assert final(labels).select("label", "overlap").row(0) == ("a", 3)


@pytest.mark.parametrize(("one", "other"), [("task", "worker"), (True, False), (7, -1), (0.5, 2.5)])
def test_labels_come_back_as_they_went_in(one, other):
    labels = typed("aaa bbb aab").with_columns(pl.col("label").replace_strict({"a": one, "b": other}))
    result = cc.aggregate(cc.read(labels))
    assert result.tasks["label"].to_list() == [one, other, one]
    assert result.tasks["label"].dtype == result.probabilities["label"].dtype == labels["label"].dtype


def test_pandas_categoricals():
    pd = pytest.importorskip("pandas")
    labels = pd.DataFrame(typed("aaa bbb aab").to_dict(as_series=False)).astype("category")
    assert final(labels)["label"].to_list() == ["a", "b", "a"]


@every_method
def test_thousands_of_labels_on_one_task(method):
    tasks = final(typed(f"{'aab' * 1500} {'bbb' * 1500} {'aaa' * 1500} {'abb' * 1500}"), method)
    assert tasks["label"].gather([1, 2]).to_list() == ["b", "a"]
    assert tasks["confidence"].is_between(0.5, 1).all()
