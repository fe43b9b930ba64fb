"""Every name that a release's manual shows is still offered. New ones are fine.

`released.json` holds the names by their owner. At a release, record it with `python tests/test_released.py`.
"""

import inspect
import io
import json
import re
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from crowdcost.cli import main

RECORD = Path(__file__).with_name("released.json")
ROOT = Path(__file__).resolve().parents[1]
EXAMPLES = ROOT / "examples"
MODULES = ["crowdcost", "crowdcost.theory", "crowdcost.spark"]
BUILT_BY_USERS = ("Job", "Source")  # Other classes are results.
PILOT = [EXAMPLES / "pilot.csv", "--gold", EXAMPLES / "gold.csv"]
# Small runs whose results leave few parts empty. Drawing a paper's figure takes too long, so it has only its flags. So
# have a job's commands, whose JSON holds the fields of `JobStatus`.
RUNS = {
    "plan": [*PILOT, "--tasks=500", "--target-error=20%", "--price=0.05", "--expert-price=0.6", "--max-overlap=3"],
    "aggregate": PILOT,
    "workers": PILOT,
    "next": [EXAMPLES / "pilot.csv", "--size=5"],
    "audit": [EXAMPLES / "gold.csv", "--target-error=20%"],
    "bounds": ["--accuracy=0.7", "--classes=2", "--target-error=5%"],
    "train": ["--accuracy=70%", "--epsilon=5%", "--hypotheses=1e9", "--price=0.05"],
    "backtest": [*PILOT, "--price=0.05", "--trials=1", "--target-error=40%", "--max-overlap=1", "--strategies=fixed"],
    "simulate": ["--tasks=5"],
    "reproduce": None,
    "init": None,
    "run": None,
    "status": None,
}


def parameters(function):
    """`name` for each, `name@0` if it can be given by position, and `name?` if it can be left out."""
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        yield parameter.name
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{parameter.name}@{position}"
        if parameter.default is not parameter.empty:
            yield f"{parameter.name}?"


def names_in_module(name):
    module = import_module(name)
    names = {"__all__": set(module.__all__)}
    for public in module.__all__:
        item = getattr(module, public)
        if inspect.isfunction(item):
            names[public] = set(parameters(item))
        elif inspect.isclass(item):
            members = {*dir(item), *getattr(item, "__dataclass_fields__", ())}.difference(dir(Exception), dir(tuple))
            names[public] = {member for member in members if not member.startswith("_")}
            if public in BUILT_BY_USERS:
                names[f"{public}()"] = set(parameters(item))
            for member in names[public]:
                if inspect.isfunction(method := getattr(item, member, None)):
                    names[f"{public}.{member}"] = set(parameters(method)) - {"self", "self@0"}
    return names


def add_keys(value, path, names):
    if isinstance(value, list):
        for item in value:
            add_keys(item, f"{path}[]", names)
    elif isinstance(value, dict):
        names.setdefault(path, set()).update(value)
        for key, item in value.items():
            add_keys(item, f"{path}.{key}", names)


def printed(*arguments):
    with TemporaryDirectory() as folder, chdir(folder), redirect_stdout(io.StringIO()) as out:
        main(list(map(str, arguments)))
    return out.getvalue()


def names_in_command(command):
    # Only where the help lists a flag, and not where an example or another flag's text mentions it.
    listed = " ".join(re.findall(r"^\W+?((?:--?[a-z][a-z-]* +)+)", printed(command, "--help").partition("╭")[2], re.M))
    names = {"flags": set(listed.split())}
    if RUNS[command] is not None:
        add_keys(json.loads(printed(command, *RUNS[command], "--json")), "json", names)
    return names


def lost(part, offered):
    released = json.loads(RECORD.read_text())[part]
    return [
        f"{owner}: {name}"
        for owner, names in released.items()
        for name in names.split()
        if name not in offered.get(owner, ())
    ]


@pytest.mark.parametrize("module", MODULES)
def test_python_names_are_still_offered(module):
    if module == "crowdcost.spark":
        pytest.importorskip("pyspark", reason="the spark extra is not installed")
    assert lost(module, names_in_module(module)) == []


@pytest.mark.parametrize("command", RUNS)
def test_flags_and_json_keys_are_still_offered(command):
    assert lost(command, names_in_command(command)) == []


def test_a_lost_name_is_noticed(monkeypatch):
    monkeypatch.setattr(
        "crowdcost.workers", lambda moved, labels, *, level, prices=None, currency=None: None, raising=False
    )
    monkeypatch.delattr("crowdcost.Labels.table")
    assert lost("crowdcost", names_in_module("crowdcost")) == [
        "Labels: table",
        *(f"workers: {name}" for name in ("confusion", "confusion?", "labels@0", "level?")),
    ]


def record():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    # Only as code: a name such as `tasks` is a word of every page.
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(page.read_text(encoding="utf-8") for page in pages), re.DOTALL)
    shown = set(re.findall(r"--?[a-z][a-z-]*|\w+", " ".join(code)))
    parts = {name: names_in_module(name) for name in MODULES} | {name: names_in_command(name) for name in RUNS}
    kept = {part: {} for part in parts}
    for part, owners in parts.items():
        for owner, names in owners.items():
            is_shown = owner in ("__all__", "flags") or all(
                word in {*shown, "json"} for word in re.findall(r"\w+", owner)
            )
            if is_shown and (own := sorted(name for name in names if re.split(r"[@?]", name)[0] in shown)):
                kept[part][owner] = " ".join(own)
    RECORD.write_text(json.dumps(kept, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    record()
