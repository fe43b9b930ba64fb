"""What gives way on a screen that is too full."""

import pytest

from crowdcost.report.terminal import to_text
from crowdcost.report.text.several import screen
from crowdcost.report.view import Commands, Table


@pytest.mark.parametrize(("questions", "warnings"), [(2, 0), (12, 1), (100, 3), (100, 100)])
def test_a_plan_for_several_questions_fits_and_counts_what_it_leaves_out(questions, warnings):
    table, steps = Table(["question"], [["a tag"]] * questions), Commands("Steps", [("Do this.", "so")] * 4)
    text = to_text(screen(["Buy."], table, Table(["way"], [["fixed"]] * 3), ["Mind it."] * warnings, steps))
    assert len(text.splitlines()) <= 25
    text = " ".join(text.split())
    assert ("Do this." in text, "the steps" in text) == (questions == 2, questions > 2)
    for name, row, given in [("forecast", "a tag", questions), ("warning", "Mind it.", warnings)]:
        hidden = given - text.count(row)
        assert f" {hidden} more {name}" in text if hidden else f"more {name}" not in text
    assert "more warning" not in text or warnings == 100
