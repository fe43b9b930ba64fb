"""Whole jobs in Chromium, by keyboard alone and by touch at a phone's width."""

import json
import re
from contextlib import contextmanager
from itertools import cycle

import polars as pl
import pytest
from web.office import CLASSES, TRUTH, make, served
from web.test_access import png

import crowdcost as cc

PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;"'
DEAF = 450  # Milliseconds, for which the page ignores keys after a screen has come by itself.


class Screen:
    def __init__(self, page):
        self.page, self.keys = page, page.keyboard

    @property
    def key(self):
        return self.page.get_attribute("#screen", "data-key")

    @property
    def task(self):
        return re.search(r"t\d{4}", self.page.inner_text("#task"))[0]

    def ready(self, waited=False):
        """Returns the kind of screen, once there is something to do."""
        something = self.page.locator('#task, [data-action="agree"], h1:text("Done")')
        if waited or not something.count():
            something.wait_for(timeout=120_000)
            self.page.wait_for_timeout(DEAF)
        return self.key.partition("-")[0]

    @contextmanager
    def moving_on(self):
        before = self.key
        yield
        self.page.wait_for_selector(f'#screen:not([data-key="{before}"])')
        self.ready(waited=not self.key.startswith(("task", "correct")))

    def press(self, *keys):
        with self.moving_on():
            for key in keys:
                self.keys.press(key)

    def fits(self):
        return self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]


@pytest.fixture
def browse(chromium):
    """The test fails if the page logs anything, or asks another server for anything."""

    @contextmanager
    def opened(folder, **device):
        with served(folder) as server, chromium.new_context(**device) as context:
            link, page, problems = server.links["owner"], context.new_page(), []
            page.on("console", lambda message: problems.append(message.text))
            page.on("pageerror", problems.append)
            page.on("request", lambda request: request.url.startswith(link) or problems.append(request.url))
            page.goto(link)
            (screen := Screen(page)).ready(waited=True)
            yield screen
            assert problems == [] and page.title() == "job - crowdcost"

    return opened


def delivered(folder, *columns):
    return pl.read_csv(folder / "labels.csv", infer_schema=False).select(columns or "label").rows()


def test_a_whole_job_with_a_model_by_keyboard_alone(browse, tmp_path, model, command):
    folder = make(tmp_path / "job", "--model", model.flag, "--target-error", "15%", "--seed", "0", size=400)
    with browse(folder) as screen:
        page, asked, reviews = screen.page, [], 0
        while (kind := screen.ready()) != "end":
            if kind == "task":
                asked.append(screen.task)
                screen.press(str(1 + CLASSES.index(TRUTH[400][screen.task])))
                continue
            if (reviews := reviews + 1) == 1:
                for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Tab"):  # Past Go on and the guideline, to the prompt.
                    screen.keys.press(key)
                screen.keys.type("Do be 99% right.")
                screen.press("Tab", "Enter")
                assert "small-1-2" in page.inner_text("#agreement") and "Before your change" in page.inner_text("main")
            screen.press("Control+Enter")
        assert "differ from those that you would give" in page.inner_text("main")
        for tabs, name in ((1, "labels.csv"), (2, "certificate.html")):
            with page.expect_download() as download:
                for key in (*["Tab"] * tabs, "Enter"):
                    screen.keys.press(key)
            assert download.value.suggested_filename == name
            download.value.save_as(tmp_path / name)
    assert len(asked) == len(set(asked)) < 150
    assert "arithmetic is right" in command("verify", tmp_path / "certificate.html", tmp_path / "labels.csv").out


def test_a_whole_job_alone_at_a_phones_width(browse, tmp_path):
    folder = make(tmp_path / "job", "--target-error", "30%", "--seed", "0", "--instructions", "Which team?", size=400)
    with browse(folder, **PHONE) as screen:
        kinds, places = set(), cycle([5, 70])  # Quick taps on one spot would be a double one.
        while (kind := screen.ready()) != "end":
            assert kind in kinds or screen.fits()
            kinds.add(kind)
            name = TRUTH[400][screen.task] if kind == "task" else "Go on"
            with screen.moving_on():
                screen.page.get_by_role("button", name=name).tap(position={"x": next(places), "y": 20})
        assert kinds == {"task", "review"} and screen.fits()
    status = cc.Job.open(folder).status()
    assert status.certified and status.effort.answered < 300


def test_search_undo_and_cannot_be_labelled(browse, tmp_path):
    names = ["card_arrival", "lost card", "card", "Café", *(f"other {number}" for number in range(30))]
    (tmp_path / "classes.json").write_text(json.dumps(dict.fromkeys(names) | {"other 7": "About a mortgage."}))
    tasks = pl.DataFrame({"text": [f"t{number:04} text" for number in range(6)]})
    folder = make(tmp_path / "job", tasks=tasks, classes=str(tmp_path / "classes.json"))
    typed = [("card", "card"), ("card ar", "card_arrival"), ("CAFE", "Café"), ("mortg", "other 7"), ("lo", "lost card")]
    with browse(folder) as screen:
        first, expected = screen.task, {}
        screen.keys.press("Enter")
        screen.keys.type("zzz")
        screen.keys.press("Enter")
        assert screen.page.is_visible(".no-match") and screen.task == first
        screen.page.fill("[type=search]", "card")
        screen.press("ArrowDown", "Enter")
        assert "card_arrival" in screen.page.inner_text("footer")
        screen.press("Control+z")
        assert screen.task == first
        screen.press("/")
        for text, name in typed:
            expected[screen.task] = name
            screen.keys.type(text)
            screen.press("Enter")
    assert {text[:5]: label for text, label in delivered(folder, "text", "label")} == {first: None, **expected}


def test_a_double_click_or_a_key_that_is_held_down_answers_one_task(browse, small):
    with browse(small) as screen:
        for name in ("billing", "Cannot be labelled"):
            screen.page.get_by_role("button", name=name).dblclick(delay=100)
        with screen.moving_on():
            screen.keys.down("1")
        screen.keys.down("1")
        screen.keys.up("1")
        screen.page.wait_for_timeout(200)
    assert len(cc.Job.open(small).answers()) == 3


def test_news_keeps_what_is_being_written_in_the_review(browse, small):
    with browse(small) as screen:
        page = screen.page
        page.get_by_role("button", name="Review").click()
        page.click("#guideline summary")
        page.locator('[name="meaning"]').last.fill("Half a sen")
        cc.Job.open(small).tell(pl.DataFrame({"task": ["t0001"], "source": ["experts"], "label": ["billing"]}))
        page.wait_for_selector("text=11 tasks left")
        screen.keys.type("tence")
        assert page.locator('[name="meaning"]').last.input_value() == "Half a sentence"


def test_several_questions_about_a_pair_of_chats(browse, tmp_path):
    chat = json.dumps([{"role": "user", "content": "Where is it?"}, {"role": "assistant", "content": "One\ntwo"}])
    tasks = pl.DataFrame({"id": [1], "chat": [chat], "response_a": ["Left " * 80], "response_b": ["x" * 300]})
    flags = "--questions", "better,grade", "--classes", "better=A,B,tie", "--classes", "grade=0,1,2"
    folder = make(tmp_path / "job", *flags, tasks=tasks, classes=None)
    with browse(folder) as screen:
        page = screen.page
        assert page.locator(".turn .text").all_inner_texts() == ["Where is it?", "One\ntwo"]
        left, right = (cell.bounding_box() for cell in page.locator(".pair .cell").all())
        assert left["y"] == right["y"] and left["x"] + left["width"] <= right["x"]
        page.set_viewport_size(PHONE["viewport"])
        assert screen.fits()
        screen.press("2", "0")
    assert delivered(folder, "better", "grade") == [("B", "0")]


def test_tags_on_pictures(browse, tmp_path):
    for name in "ab":
        png(tmp_path / f"{name} 1.png")
    tasks = pl.DataFrame({"id": [1, 2], "photo": ["a 1.png", "b 1.png"]})
    folder = make(tmp_path / "job", "--tags", tasks=tasks, classes="cat,dog,bird")
    with browse(folder) as screen:
        assert screen.page.locator("#task img").evaluate("async one => { await one.decode(); return one.naturalWidth }")
        screen.press("1", "2", "3", "2", "Enter")
        screen.press("Enter")
    assert sorted(label for (label,) in delivered(folder)) == ["cat|bird", "none"]


def test_users_text_stays_text(browse, tmp_path):
    (tmp_path / "classes.json").write_text(json.dumps({MARKUP: MARKUP, "</textarea>": "</textarea>" + MARKUP}))
    tasks = pl.DataFrame({"id": [1, 2], MARKUP: [MARKUP] * 2, "text": ["‮" + MARKUP] * 2})
    flags = "--instructions", MARKUP, "--show", "text"
    folder = make(tmp_path / "job", *flags, tasks=tasks, classes=str(tmp_path / "classes.json"))
    with browse(folder) as screen:
        assert screen.page.inner_text("main").count(MARKUP) == 5
        screen.press("1")
        screen.page.get_by_role("button", name="Review").click()
        assert screen.page.locator('[name="meaning"]').last.input_value() == "</textarea>" + MARKUP
        assert screen.page.locator("#screen img, #screen script").count() == 0
    assert cc.Job.open(folder).answers()["label"].to_list() == [MARKUP]


def test_a_page_whose_server_is_gone_confirms_nothing(chromium, small):
    with chromium.new_context() as context:
        with served(small) as server:
            (page := context.new_page()).goto(server.links["owner"])
            (screen := Screen(page)).ready(waited=True)
            task = screen.task
        screen.keys.press("1")
        page.wait_for_selector("#offline")
        assert screen.task == task and "Saved" not in page.inner_text("footer")
        assert not page.locator('[aria-pressed="true"]').count()
