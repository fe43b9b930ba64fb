"""Amounts that are shown with their total add up to it."""

import re
from decimal import Decimal

import numpy as np
import pytest
from report.conftest import EXAMPLES

import crowdcost as cc
from crowdcost.report.text.bills import itemised, unit_price


def amounts_in(text):
    return [Decimal(digits.replace(",", "")) for digits in re.findall(r"\$(\d[\d,]*(?:\.\d+)?)", text)]


def test_any_amounts_add_up_and_each_stays_near_its_own():
    random = np.random.default_rng(0)
    for _ in range(500):
        amounts = (10 ** random.uniform(-5, 7, random.integers(1, 8))).tolist()
        parts, total = itemised([*amounts, 0.0], "$")
        *shown, nothing = amounts_in(" ".join(parts))
        assert [sum(shown)] == amounts_in(total) and nothing == 0
        for one, amount in zip(shown, amounts, strict=True):
            assert abs(float(one) - amount) <= min(0.01, amount / 10)


@pytest.mark.parametrize(
    ("amounts", "parts", "total"),
    [
        ([7046.4, 5924.4], ["7,046.40", "5,924.40"], "12,970.80"),
        ([8750.0, 5400.000000000001], ["8,750", "5,400"], "14,150"),
        ([1.004, 1.003, 1.003], ["1.01", "1.00", "1.00"], "3.01"),
        ([0.00421, 439.2], ["0.0042", "439.20"], "439.2042"),
        ([0.0, 0.0], ["0", "0"], "0"),
    ],
)
def test_a_bill_has_the_digits_that_it_needs(amounts, parts, total):
    assert itemised(amounts, "EUR") == ([f"{part} EUR" for part in parts], f"{total} EUR")


@pytest.mark.parametrize(
    ("price", "shown"),
    [(0.05 * 1.2, "$0.06"), (0.6, "$0.60"), (1.125, "$1.125"), (120, "$120"), (0, "$0"), (1 / 2400, "about $0.000417")],
)
def test_a_unit_price_is_exact_or_says_that_it_is_not(price, shown):
    assert unit_price(price, "$") == shown


def test_a_plans_bill_has_prices_and_adds_up(example, tmp_path):
    terms = {"tasks": 50_003, "target_error": 0.12, "price": 0.047, "fee": 0.2, "expert_price": 0.61}
    plan = cc.plan(example, **terms, max_overlap=3, method="majority", strategies=["escalate"])
    plan.report(page := tmp_path / "plan.html")
    bill = re.search(r"That pays for.*", re.sub(r"<[^>]+>", "", page.read_text()))[0]
    price, crowd, expert_price, experts, total = amounts_in(bill)
    assert (price, expert_price) == (Decimal("0.0564"), Decimal("0.61"))
    assert crowd + experts == total and float(total) == pytest.approx(plan.best.cost, abs=0.005)


def test_the_sources_of_a_priced_plan_add_up_with_its_experts():
    pilot = cc.read(EXAMPLES / "judges.csv", gold=EXAMPLES / "judges-gold.csv")
    plan = cc.plan(pilot, prices=EXAMPLES / "prices.csv", fee=0.1, tasks=100_003, target_error=0.03, expert_price=0.5)
    rows = plan.details().partition("price with the fee")[2].partition("\n\n")[0].splitlines()[1:]
    *costs, total = (amounts_in(row)[-1] for row in rows if "left out" not in row)
    assert "experts" in rows[-2] and sum(costs) == total and float(total) == pytest.approx(plan.best.cost, abs=0.005)
