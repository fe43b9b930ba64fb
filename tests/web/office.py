"""A job behind its page, simulated people at it, and a simulated model."""

import html
import re
import time
import zlib
from contextlib import contextmanager
from threading import Thread

import httpx2
import polars as pl
from jobs.provider import MODEL, Provider
from jobs.world import prose
from texts import WORDS, messages

from crowdcost.cli import main
from crowdcost.web.server import serving

CLASSES = list(WORDS)


def texts(size):
    """Each ends in its id, so that whoever is shown it can look the truth up."""
    table = messages(size, stray=0.03).with_columns(task=pl.format("t{}", pl.col("task").cast(pl.String).str.zfill(4)))
    return table.with_columns(text=pl.format("{} {}", "text", "task"))


TRUTH = {size: dict(texts(size)["task", "label"].rows()) for size in (12, 400)}


def make(folder, *flags, size=12, tasks=None, classes="billing,delivery,product"):
    path = folder.with_suffix(".csv")
    (texts(size).drop("label") if tasks is None else tasks).write_csv(path)
    main(["init", str(folder), "--tasks", str(path), "--page", *(["--classes", classes] if classes else []), *flags])
    return folder


@contextmanager
def served(folder, **options):
    said = []
    with serving(folder, said.append, **options) as page:
        thread = Thread(target=page.runner.keep)
        thread.start()
        try:
            yield page
        finally:
            page.runner.stop()
            thread.join()


def on_loopback(link):
    return re.sub(r"//[^:]+:", "//127.0.0.1:", link)


class Tab:
    """What the page's script does, with no browser."""

    def __init__(self, link, name="tab"):
        self.client, self._name = httpx2.Client(base_url=on_loopback(link), trust_env=False, timeout=60), name
        self.key, self.place, self.html, self.said = "", {}, "", ""

    def request(self, action, fields):
        fields = {name: value if isinstance(value, list) else [str(value)] for name, value in fields.items()}
        body = {"tab": self._name, "key": self.key, "place": self.place, "fields": fields}
        return self.client.post(f"do/{action}", json=body)

    def post(self, action, **fields):
        response = self.request(action, fields)
        assert response.status_code == 200, response.text
        reply = response.json()
        self.key, self.place, self.html = reply["key"], reply["place"], reply["html"] or self.html
        self.said = self.said if action == "look" else reply["said"]
        return self

    def refusal(self, action, **fields):
        response = self.request(action, fields)
        assert response.status_code == 422
        return response.text

    def until(self, *words):
        """Look for news until the screen has any of these."""
        deadline = time.monotonic() + 120
        self.post("look")
        while not any(word in self.html for word in words):
            assert time.monotonic() < deadline, self.text
            time.sleep(0.02)
            self.post("look")
        return self

    def ready(self):
        """Until there is something to do, or the end."""
        return self.until('id="task"', 'data-action="agree"', "<h1>Done", "<h1>Stopped", 'class="fault"')

    @property
    def kind(self):
        return self.key.partition("-")[0]

    @property
    def text(self):
        return prose(self.html)

    @property
    def task(self):
        return re.search(r"t\d{4}", self.html)[0]

    def field(self, name):
        return html.unescape(re.search(f'name="{name}" value="([^"]*)"', self.html)[1])

    def answer(self, label, action="answer"):
        given = {"label": ""} if label is None else {"choice-0": label}
        return self.post(action, task=self.field("task"), edition=self.field("edition"), **given)

    def undo(self):
        return self.post("undo", task=re.search(r'"undo">\s*<input [^>]*value="(\d+)"', self.html)[1])

    def agree(self):
        return self.post("agree", question=re.search(r'"agree">\s*<input [^>]*value="(\w+)"', self.html)[1])

    def work(self, truth):
        """Answer until the page asks something else. Returns the tasks."""
        asked = []
        while self.kind == "task" or self.ready().kind == "task":
            asked.append(self.task)
            self.answer(truth[self.task])
        return asked

    def finish(self, truth):
        asked = self.work(truth)
        while self.kind == "review":
            asked += self.agree().post("resume").work(truth)
        return asked


class Model(Provider):
    """It is 70% right, unless it is told something like `be 87% right`."""

    def __init__(self, truth):
        super().__init__(truth)
        self.key, self.flag = None, f"{self.url}:{MODEL}"

    def _answer(self, task, body, read):
        told = re.search(r"be (\d+)% right", str(body["messages"]))
        with self.lock:
            self._percent = int(told[1]) if told else 70
            return super()._answer(task, body, read)

    def opinion(self, task):
        is_right = zlib.crc32(task.encode()) % 100 < self._percent
        return self.truth[task] if is_right else CLASSES[CLASSES.index(self.truth[task]) - 1], 0.9
