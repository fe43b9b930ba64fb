"""The browser's number formats against Python's."""

from importlib.resources import files

import numpy as np
import pytest

from crowdcost.core import phrases
from crowdcost.report.text.targets import figures

SCRIPT = (files("crowdcost.report.pages") / "scripts" / "variables.js").read_text(encoding="utf-8")
TIES = [0.0, 0.5, 1.0, 1.5, 2.5, 0.125, 1.005, 1.015, 1.125, 1.375, 112.5, 113.5, 0.0625, 0.00125, 0.12345, 0.99995]
NUMBERS = [
    *TIES,
    999999.5,
    1e15,
    1e16,
    1e30,
    1e-4,
    1e-5,
    *(10 ** np.random.default_rng(1).uniform(-9, 12, 200)).tolist(),
]


@pytest.fixture
def tab(browse, tmp_path):
    (tmp_path / "empty.html").write_text('<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">')
    return browse(tmp_path / "empty.html")


@pytest.mark.parametrize("currency", ["$", "Kč"])
def test_a_readers_figures_are_written_as_in_python(tab, currency):
    each = "numbers.map(number => figureVariables({price: number, target_error: number}))"
    model = {"currency_signs": phrases.currency_signs(currency), "in_percent": True, "with_fee": 1}
    found = tab.evaluate(f"([model, numbers]) => {{ {SCRIPT}; return {each}; }}", [model, NUMBERS])
    assert [
        [variables[name] for name in ("price", "target", "exact_target", "given_price")] for variables in found
    ] == [
        [phrases.money(number, currency), *[phrases.as_given(number)] * 2, phrases.plain_number(number)]
        for number in NUMBERS
    ]


@pytest.mark.parametrize("measure", ["error", "cost"])
def test_errors_are_written_as_in_python(tab, measure):
    rates = [0, 1e-7, *(np.arange(1, 4_001) / 4_000).tolist()]
    intervals = [(rate, rate, rate) for rate in rates] + [(rate, rate / 2, 1) for rate in rates]
    program = f"([model, rows]) => {{ {SCRIPT}; return rows.map(row => estimate(...row)); }}"
    found = tab.evaluate(program, [{"in_percent": measure == "error"}, intervals])
    assert found == [figures(measure, *interval) for interval in intervals]


def test_a_risk_is_looked_up_by_experts_and_target(tab):
    model = {"rare_classes": [{"rare": "both"}, {"rare": "one"}]}
    risks = [[10, [[0.2, 0, "a"], [0.1, 1, "b"]]], [20, [[0, 1, "c"]]], [30, []]]
    cases = [[9, 0.3], [10, 0.2], [19, 0.19], [19, 0.09], [20, 0], [30, 0.3]]
    each = "cases.map(([experts, target_error]) => riskVariables({purchase: {risks}, experts}, {target_error}))"
    found = tab.evaluate(f"([model, risks, cases]) => {{ {SCRIPT}; return {each}; }}", [model, risks, cases])
    assert [" ".join(variables.values()) for variables in found] == ["", "both a", "one b", "", "one c", ""]
