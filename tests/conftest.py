import random
from pathlib import Path
from types import SimpleNamespace

import pytest
import servers
from hypothesis import settings
from report.browsers import firefox, installed

from crowdcost.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In a parallel run, tests that share a fixture share a process: one file's, the pages', and Spark's."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(
            pytest.mark.xdist_group(folder if folder in ("spark", "report") else f"{folder}.{item.path.stem}")
        )
        if "spark" in item.fixturenames:
            item.add_marker(pytest.mark.cluster)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and reference values, which the project does not ship."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("the public data sets are not in ../shared")
    return folder


@pytest.fixture(scope="session")
def real_studio(tmp_path_factory):
    with servers.label_studio(tmp_path_factory.mktemp("studio")) as studio:
        yield studio


@pytest.fixture(scope="session")
def chromium():
    playwright, program = pytest.importorskip("playwright.sync_api"), installed("chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture(scope="session")
def firefox_tab(tmp_path_factory):
    connect, program = pytest.importorskip("websockets.sync.client").connect, installed("firefox", "firefox-esr")
    with firefox(program, tmp_path_factory.mktemp("firefox"), connect) as tab:
        yield tab


@pytest.fixture(autouse=True)
def _repeatable_secrets(monkeypatch):
    """Jobs with no seed draw their coins in secret. Here each test gets the same draws every time."""
    monkeypatch.setattr("secrets.randbits", random.Random(0).getrandbits)


@pytest.fixture
def command(capsys):
    """Run `crowdcost` in this process; the result has `status`, `out` and `err`."""

    def run(*arguments):
        status = 0
        try:
            main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
