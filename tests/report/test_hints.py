"""Flags stay out of the pages' sentences. `browse` checks each page that a test opens, and these the sources."""

import ast
import re
from importlib.resources import files

import pytest

from crowdcost.report.pages.hints import without_hints
from crowdcost.report.text.plan_flags import recall_example

PACKAGE = files("crowdcost")
ONLY_IN_A_TERMINAL = {"audit.py", "new_job.py", "next_batch.py", "plan_screen.py", "workers.py"}
COMMANDS = {"plan_files.py", "plan_flags.py", "plan_steps.py"}
WORDING = [
    *(path for path in (PACKAGE / "report" / "text").glob("*.py") if path.name not in ONLY_IN_A_TERMINAL | COMMANDS),
    *(PACKAGE / name for name in ("models/aggregation/notes.py", "api/pricing.py")),
]


def sentences(node):
    """Each string that could reach a page, with its fields left empty."""
    if isinstance(node, ast.JoinedStr):
        yield "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in node.values)
    elif isinstance(node, ast.Constant):
        yield str(node.value)
    elif not isinstance(node, ast.Raise):
        for child in ast.iter_child_nodes(node):
            yield from sentences(child)


def test_a_sentence_names_a_flag_only_as_a_hint():
    said = [text for path in WORDING for text in sentences(ast.parse(path.read_text(encoding="utf-8")))]
    assert sum("--" in text for text in said) > 10
    assert [text for text in said if re.search(r"--[a-z]", without_hints(text))] == []


@pytest.mark.parametrize("label", ["spam", "-a b", "it's (not).", "a)."])
def test_a_hint_goes_whole_whatever_class_it_names(label):
    assert without_hints(f"Set a target ({recall_example(label)}). Then go (on).") == "Set a target. Then go (on)."


def test_other_brackets_stay():
    text = "The class 'poor (--)' has 9.8% (7.6-12.0%). So has 'a (--b)', of 3 (or 4)."
    assert without_hints(text) == text
