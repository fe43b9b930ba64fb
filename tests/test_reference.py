"""The generated pages of the reference are as the source has them, and nothing in them lacks a description."""

import importlib.util
import tomllib
from pathlib import Path

import pytest

import crowdcost as cc
from crowdcost.cli import verify
from crowdcost.connectors.recorded import RecordedKeys

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def generate():
    spec = importlib.util.spec_from_file_location("generate", ROOT / "docs/generate.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.mark.parametrize("page", ["commands.md", "python.md", "settings.md"])
def test_the_page_is_up_to_date(generate, page, monkeypatch):
    if page == "python.md":
        pytest.importorskip("pyspark", reason="the spark extra is not installed")
    monkeypatch.setenv("COLUMNS", "37")  # The terminal must not matter.
    assert (generate.FOLDER / page).read_text(encoding="utf-8") == generate.text_of(page), "Run `make reference`."


def test_a_flag_with_no_description_is_noticed(generate, monkeypatch):
    def run(*, loudly: bool = False):
        """Verify it."""

    monkeypatch.setattr(verify, "run", run)
    with pytest.raises(generate.Undescribed, match="--loudly of verify"):
        generate.text_of("commands.md")


def test_a_name_with_no_description_is_noticed(generate, monkeypatch):
    monkeypatch.setattr(cc, "__all__", ["__dir__"])
    with pytest.raises(generate.Undescribed, match="__dir__"):
        generate.text_of("python.md")


def test_a_result_field_with_no_description_is_noticed(generate, monkeypatch):
    monkeypatch.setattr(cc.Simulation, "__doc__", "The `labels` and their `truth`.")
    with pytest.raises(generate.Undescribed, match=r"Simulation\.accuracy"):
        generate.text_of("python.md")


def test_a_key_with_no_description_is_noticed(generate, monkeypatch):
    monkeypatch.setattr(RecordedKeys.model_fields["labels"], "description", None)
    with pytest.raises(generate.Undescribed, match="The key labels"):
        generate.text_of("settings.md")


def test_the_glossary_lists_the_extras_that_exist():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["optional-dependencies"]
    table = (ROOT / "docs/reference/glossary.md").read_text(encoding="utf-8").split("## Extras")[1]
    assert {row.split("`")[1] for row in table.splitlines() if row.startswith("| `")} == extras.keys()
