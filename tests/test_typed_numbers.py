"""No flag reads a number in a way that its user may not have meant."""

import typing

import pytest

from crowdcost import InputError
from crowdcost.cli import _COMMANDS, _app
from crowdcost.core.typed_numbers import amount, as_typed, count, unit_price

NEITHER_MONEY_NOR_COUNT = {"--seed", "--port", "--poll", "--log-hypotheses", "--beta"}
REQUIRED = {
    "plan": {"--tasks": "10"},
    "init": {"--tasks-file": "tasks.csv"},
    "train": {"--price": "1"},
    "bounds": {"--target-error": "5%"},
}


def takes_a_number(hint):
    return hint in (int, float) or any(map(takes_a_number, typing.get_args(hint)))


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_flag_for_money_or_a_count_refuses_two_readings(command, name):
    arguments = _app(name)[name].assemble_argument_collection()
    flags = {one.name for one in arguments if takes_a_number(one.hint)} - NEITHER_MONEY_NOR_COUNT
    assert flags or name in ("run", "status", "export", "verify")
    for flag in flags:
        others = [word for other, value in REQUIRED.get(name, {}).items() if other != flag for word in (other, value)]
        run = command(name, "missing.csv", *others, flag, "2.000")
        assert run.status == 2 and flag in run.err and "2.000" in run.err, run.err


@pytest.mark.parametrize(
    ("text", "number"),
    [("2,000", 2000), ("1,234,567.50", 1234567.5), ("7.50", 7.5), ("0.125", 0.125), (".005", 0.005), ("2e3", 2000)],
)
def test_an_amount_with_one_reading_is_read(text, number):
    assert amount("It", text) == number


@pytest.mark.parametrize("read", [count, amount, unit_price])
@pytest.mark.parametrize("text", ["2.000", " +250.000", "0,005", "2,5", "20,00", "2.000,50", "2.000.000", "inf", ""])
def test_any_other_is_refused(read, text):
    with pytest.raises(InputError):
        read("It", text)


def test_a_count_is_not_rounded():
    with pytest.raises(InputError, match="whole number"):
        count("It", "2.5")


@pytest.mark.parametrize("text", ["1.125", "1,125"])
def test_a_price_that_could_be_thousands_is_told_both_spellings(text):
    with pytest.raises(InputError, match=r"could mean 1125 or 1\.1250\."):
        unit_price("It", text)


@pytest.mark.parametrize("number", [0.005, 0.125, 1.125, 250.001, 2000.125, 2000])
def test_what_the_product_fills_in_is_read_back(number):
    assert unit_price("It", as_typed(number)) == number


def test_a_budget_can_have_a_comma(command):
    run = command(
        "plan",
        *["--accuracy", "80%", "--classes", "2", "--tasks", "1,000", "--price", "0.125", "--budget", "2,000", "--json"],
    )
    assert '"budget": 2000' in run.out and '"price": 0.125' in run.out
