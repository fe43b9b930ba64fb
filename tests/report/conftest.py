import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


class Tab:
    """A report open in the browser, with everything that it logged or asked for."""

    def __init__(self, context, path):
        self.page, self.problems = context.new_page(), []
        self.page.on("console", lambda message: self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        self.page.on("request", lambda request: request.url == path.as_uri() or self.problems.append(request.url))
        self.page.goto(path.as_uri())

    @property
    def state(self):
        return self.page.get_attribute("body", "data-state")

    def type(self, **figures):
        for name, text in figures.items():
            self.page.fill(f"[name={name}]", text)

    def text(self, selector="main"):
        """What a reader sees, with its spaces evened out."""
        return " ".join(self.page.inner_text(selector).split())

    def headline(self):
        return self.page.locator("#answer p:not(.bill)").all_inner_texts()

    def overflows(self):
        return self.page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def browse(browser):
    """Open a file, offline. The test fails if the page logs anything or makes a request."""
    tabs = []

    def open_file(path, *, width=1100, script=True):
        viewport = {"width": width, "height": 800}
        tabs.append(Tab(browser.new_context(viewport=viewport, java_script_enabled=script, offline=True), path))
        return tabs[-1]

    yield open_file
    for tab in tabs:
        tab.page.context.close()
    assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture(scope="session")
def example_files():
    return [str(EXAMPLES / "pilot.csv"), "--gold", str(EXAMPLES / "gold.csv")]


@pytest.fixture(scope="session")
def example():
    import crowdcost as cc

    return cc.read(EXAMPLES / "pilot.csv", gold=EXAMPLES / "gold.csv")
