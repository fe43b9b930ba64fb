import itertools
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from texts import messages

from crowdcost.models.learner.features import Features
from crowdcost.models.learner.tokens import Text


def rows_of(**columns):
    content = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return Features(lambda: content).rows(np.arange(len(content))).toarray()


def likeness(*texts):
    rows = Text.of(pl.Series(texts)).rows(np.arange(len(texts))).toarray()
    return rows @ rows.T


def test_texts_are_as_alike_as_a_plain_count_of_their_words_and_pieces_says():
    texts = messages(30)["text"].str.to_lowercase().to_list()

    def whole(words):
        return Counter({*words, *itertools.pairwise(words)})

    def pieces(words):
        padded = [f" {word} " for word in set(words)]
        own = ({one[at : at + n] for n in range(2, 6) for at in range(len(one) - n + 1)} for one in padded)
        return Counter(piece for of_word in own for piece in of_word)

    expected = np.zeros((30, 30))
    for part in (whole, pieces):
        counts = [part(text.split()) for text in texts]
        totals = {name: total for name, total in sum(counts, Counter()).items() if total > 1}
        rarity = [1 + math.log(30 / min(total, 30)) for total in totals.values()]
        rows = np.array([[own[name] for name in totals] for own in counts]) * rarity
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        expected += rows @ rows.T / 2
    assert likeness(*texts) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    "texts",
    [
        ("我的包裹还没到", "包裹在哪里", "请退款给我", "什么时候退款"),
        ("พัสดุยังไม่มา", "พัสดุอยู่ไหน", "ขอคืนเงิน", "คืนเงินเมื่อใด"),
        ("Посылка не пришла", "где посылку искать", "Верните деньги", "денег и возврата нет, верни"),
        ("पार्सल नहीं आया", "पार्सल कहाँ", "पैसे वापस दो", "वापस करो पैसे"),
        ("📦🐌", "📦❓", "💸😡", "💸💸"),
    ],
)
def test_texts_on_one_topic_are_nearest_in_any_script(texts):
    assert (likeness(*texts) - 2 * np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]


def test_case_and_the_form_of_letters_make_no_difference():
    assert likeness("Café ＡＢＣ", "cafe\u0301 abc", "other")[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    "cells",
    [
        [None] * 5,
        ["a", "b", "c", "d", "e"],
        ["x" * 5_000, "x" * 5_000, "\x00", None, " "],
        ["1", "1", None, None, None],
        ["1e308", "-1e308", "nan", "inf", "3"],
        ["0", "1", "2", "1e90", None],
        ["0"] * 97 + ["1", "2", "3"],
    ],
)
def test_odd_columns_give_finite_rows(cells):
    rows = rows_of(odd=cells)
    assert len(rows) == len(cells) and np.isfinite(rows).all() and np.linalg.norm(rows, axis=1).max() < 1.1


def test_a_number_can_have_an_effect_that_bends():
    values = np.linspace(-1, 1, 200)
    rows, is_middle = rows_of(size=[str(1e6 * value) for value in values]), np.abs(values) < 0.5
    assert ((rows @ np.linalg.lstsq(rows, 2.0 * is_middle - 1)[0] > 0) == is_middle).mean() > 0.85


def test_rows_are_the_same_when_they_are_worked_out_in_batches(monkeypatch):
    columns = {"text": messages(50)["text"], "size": list(map(str, range(50))), "kind": ["a", "b"] * 25}
    at_once = rows_of(**columns)
    monkeypatch.setattr("crowdcost.models.learner.features.ROWS_AT_ONCE", 7)
    assert rows_of(**columns) == pytest.approx(at_once)


def test_numbers_too_small_to_square_give_finite_rows():
    assert np.isfinite(rows_of(size=["1e-320", "2e-320", "3e-320"] * 5)).all()
