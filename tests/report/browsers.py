"""One tab in Chromium or in Firefox, offline. Tests read a page through its DOM, so they run in either."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count

import pytest


def flags_in(path):
    """The flags and commands in a page's text, shown or not, apart from its lines for a shell."""
    prose = re.sub(r"(?s)<(pre|script|style)\b.*?</\1>|<[^>]*>", " ", path.read_text(encoding="utf-8"))
    return re.findall(r"--[a-z].*|crowdcost\s+(?!on \d).*", prose)


def installed(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{names[0]} is not installed")


class Tab:
    """`problems` has all that pages logged, asked the reader or requested, and the flags in their text."""

    def __init__(self):
        self.problems, self.address = [], None

    def open(self, path, width):
        self.address = path.as_uri()
        self.resize(width)
        self.load(self.address)
        self.problems += flags_in(path)
        return self

    def requested(self, address):
        if address != self.address and not address.startswith("data:"):
            self.problems.append(address)

    def each(self, selector, function):
        return self.evaluate(f"selector => [...document.querySelectorAll(selector)].map({function})", selector)

    def count(self, selector):
        return len(self.each(selector, "one => 1"))

    def texts(self, selector):
        """What a reader sees of each match, with its spaces evened out."""
        seen = self.each(selector, "one => one.checkVisibility() ? one.innerText : null")
        return [" ".join(text.split()) for text in seen if text is not None]

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def headline(self):
        """Of a plan, the sentences on buying once."""
        return self.texts("#answer > p, #once p:not(.bill)")

    def overflows(self):
        """Is anything cut off, or only reached by scrolling sideways?"""
        return any(self.each("html, .scrolls, th, td:not(.bar)", "one => one.scrollWidth > one.clientWidth + 1"))


class Chromium(Tab):
    def __init__(self, browser):
        super().__init__()
        self.page = browser.new_context(offline=True).new_page()
        self.page.on("console", lambda message: self.problems.append(message.text))
        self.page.on("pageerror", lambda error: self.problems.append(str(error)))
        self.page.on("dialog", lambda dialog: (self.problems.append(dialog.message), dialog.dismiss()))
        self.page.on("request", lambda request: self.requested(request.url))

    def load(self, address):
        self.page.goto(address)

    def resize(self, width, height=800):
        self.page.set_viewport_size({"width": width, "height": height})

    def evaluate(self, function, argument=None):
        # As JSON text, which Playwright passes far more quickly than a large value.
        program = f"text => JSON.stringify(({function})(JSON.parse(text)) ?? null)"
        return json.loads(self.page.evaluate(program, json.dumps(argument)))


class Firefox(Tab):
    """Over WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        super().__init__()
        self.socket, self.numbers = socket, count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        events = ["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"]
        self.send("session.subscribe", events=events, contexts=[self.context])

    def send(self, method, **params):
        self.socket.send(json.dumps({"id": next(self.numbers), "method": method, "params": params}))
        while (message := json.loads(self.socket.recv(timeout=60)))["type"] == "event":
            if "request" in (event := message["params"]):
                self.requested(event["request"]["url"])
            else:
                self.problems.append(event)
        assert message["type"] == "success", message
        return message["result"]

    def load(self, address):
        self.send("browsingContext.navigate", context=self.context, url=address, wait="complete")

    def resize(self, width, height=800):
        self.send("browsingContext.setViewport", context=self.context, viewport={"width": width, "height": height})

    def press(self, *keys):
        """All at once, as for Ctrl+Z."""
        actions = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp") for key in keys]
        keyboard = {"type": "key", "id": "keyboard", "actions": actions}
        self.send("input.performActions", context=self.context, actions=[keyboard])

    def evaluate(self, function, argument=None):
        call = f"JSON.stringify(({function})({json.dumps(argument)}) ?? null)"
        found = self.send("script.evaluate", expression=call, target={"context": self.context}, awaitPromise=False)
        assert found["type"] == "success", found
        return json.loads(found["result"]["value"])


@contextmanager
def firefox(program, profile, connect):
    (profile / "user.js").write_text('user_pref("network.dns.disabled", true);\n')
    words = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://\S+", line)))
            with connect(f"{address}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
