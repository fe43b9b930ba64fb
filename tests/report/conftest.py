from pathlib import Path

import pytest
from report import browsers
from reuse import reusing

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def reusing_plans(monkeypatch):
    """A test's own patches lie over these, so they are undone first."""
    with reusing():
        yield
        monkeypatch.undo()


@pytest.fixture(scope="session")
def chromium_tab(chromium):
    return browsers.Chromium(chromium)


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.firefox)])
def browse(request):
    """Open a file, in place of the last. The test fails if a page logs anything or makes a request."""
    tab = request.getfixturevalue(f"{request.param}_tab")
    tab.problems.clear()
    yield lambda path, width=1100: tab.open(path, width)
    tab.load("about:blank")
    assert tab.problems == []


@pytest.fixture(scope="session")
def example_files():
    return [str(EXAMPLES / "pilot.csv"), "--gold", str(EXAMPLES / "gold.csv")]


@pytest.fixture(scope="session")
def example():
    import crowdcost as cc

    return cc.read(EXAMPLES / "pilot.csv", gold=EXAMPLES / "gold.csv")


@pytest.fixture(scope="session")
def plan(example):
    import crowdcost as cc

    with reusing():
        return cc.plan(
            example, tasks=50_000, target_error=0.12, price=0.05, expert_price=0.6, max_overlap=3, method="majority"
        )


@pytest.fixture(scope="session")
def report(plan, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "plan.html"
    plan.report(path)
    return path
