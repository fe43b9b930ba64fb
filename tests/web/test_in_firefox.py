"""A whole job on the labelling page in Firefox, by keyboard."""

import re
import time

import polars as pl
import pytest
from web.office import CLASSES, TRUTH, make, served
from web.test_in_a_browser import DEAF

import crowdcost as cc

CONTROL, ENTER = "\ue009", "\ue007"  # WebDriver's codes.


def screen_after(tab, before):
    """The key of the next screen on which there is something to do."""
    deadline, has_waited = time.monotonic() + 120, False
    while True:
        key = tab.each("#screen", "one => one.dataset.key")[0]
        if key != before and (tab.count('#task, [data-action="agree"]') or key.startswith("end")):
            break
        assert time.monotonic() < deadline, tab.text()
        has_waited |= key != before
        time.sleep(0.01)
    if has_waited or not key.startswith(("task", "correct")) or before is None:
        time.sleep(DEAF / 1000)
    return key


@pytest.mark.firefox
def test_a_whole_job_with_a_slip_that_is_taken_back(firefox_tab, tmp_path):
    tab, folder = firefox_tab, make(tmp_path / "job", "--target-error", "30%", "--seed", "0", size=400)
    tab.problems.clear()
    with served(folder) as server:
        tab.load(link := server.links["owner"])
        key = screen_after(tab, None)

        def press(*keys):
            tab.press(*keys)
            return screen_after(tab, key)

        def right_place():
            return CLASSES.index(TRUTH[400][re.search(r"t\d{4}", tab.text("#task"))[0]])

        key = press(str(1 + (right_place() + 1) % len(CLASSES)))
        key = press(CONTROL, "z")
        while not key.startswith("end"):
            key = press(str(1 + right_place())) if tab.count("#task") else press(CONTROL, ENTER)
        assert "differ from those that you would give" in tab.text() and not tab.overflows()
        tab.load("about:blank")
    assert [problem for problem in tab.problems if not str(problem).startswith(link)] == []
    own = cc.Job.open(folder).result().tasks.filter(pl.col("source") != "learner")
    assert all(label == TRUTH[400][re.search(r"t\d{4}", text)[0]] for text, label in own["text", "label"].rows())
    assert 0 < len(own) < 300
