"""The manual's examples run and print what it shows, and its links lead somewhere."""

import ast
import re
import shlex
import shutil
from pathlib import Path

import pytest
from reuse import reusing

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ crowdcost (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text(encoding="utf-8"))], ids=name_of)
@reusing()
def test_examples_run(page, command, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for kind, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line, shown in COMMAND.findall(code.replace("\\\n", " ")):
            run = command(*shlex.split(line))
            assert run.status == 0, f"{line}: {run.err}"
            assert not_printed(shown, run.err + run.out) == [], f"{line}\n{run.err}{run.out}"


def not_printed(shown, printed):
    """Each shown line must be in the output, however that is wrapped. `...` stands for what is left out."""
    parts = (" ".join(part.split()) for line in shown.splitlines() for part in line.split("..."))
    return [part for part in parts if part not in " ".join(printed.split())]


def test_a_stale_figure_is_noticed():
    assert not_printed("It costs $12. ...\nDone:  3", "It costs\n$12. Really.\nDone: 4") == ["Done: 3"]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_maps_of_the_source_name_only_files_that_exist():
    source = ROOT / "src" / "crowdcost"
    named = {
        (path.parent, name)
        for path in source.rglob("__init__.py")
        for line in (ast.get_docstring(ast.parse(path.read_text())) or "").splitlines()
        for name in re.findall(r"`([\w/]+(?:\.py|/))`", line) + re.findall(r"^- `(\w+)`[:,]", line)
    }
    for page in ("architecture.md", "contributing.md"):
        named |= {(source, name) for name in re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", (ROOT / "docs" / page).read_text())}

    def exists(folder, name):
        return any((base / name).exists() or (base / f"{name}.py").exists() for base in (folder, source, ROOT))

    assert len(named) > 200
    assert [name for folder, name in named if not exists(folder, name)] == []
