"""What each of the page's forms does. Every one is answered with the screen that follows."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Lock
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising import Change, trying
from crowdcost.jobs.revising.sharpening import sharpen
from crowdcost.specification.guideline import Guideline
from crowdcost.web.desk import Desk, Visitor
from crowdcost.web.layout import label_of
from crowdcost.web.runner import Runner
from crowdcost.web.screens import REVIEW, WORKING, Place, Screens

_LONGEST_WAIT = 1.0  # Seconds for which a tab is kept waiting for the next round, before it asks again.


class Post(BaseModel):
    """From a `tab` that shows the screen of this `key`. A form's `fields` may each have several values."""

    tab: Annotated[str, Field(max_length=100)]
    key: str = ""
    place: Place = Place()
    fields: dict[str, list[str]] = {}

    def text(self, name: str) -> str:
        return next(iter(self.fields.get(name, ())), "")

    def number(self, name: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text := self.text(name)):
            raise InputError(f"The form lacks its {name}. Load the page again.")
        return int(text)


class Reply(BaseModel):
    """The `html` is left out if the tab has that screen already. `said` is a remark on what was done."""

    key: str
    place: Place
    html: str | None
    said: str
    is_working: bool


class Outcome(NamedTuple):
    place: Place
    said: str = ""


class Actions:
    def __init__(self, runner: Runner, desk: Desk, screens: Screens) -> None:
        self._runner, self._desk, self._screens = runner, desk, screens
        self.lock = Lock()  # For the desk and the screens. It is never held while waiting for the runner.
        Action = Callable[[Visitor, Post], Outcome]
        self.for_all: dict[str, Action] = {
            "look": self._look,
            "resume": lambda *_: Outcome(Place()),
            "answer": self._answer,
            "undo": self._undo,
            "correct": self._correct,
            "keep": lambda _, post: Outcome(replace(post.place, correcting=None)),
        }
        self.for_owner: dict[str, Action] = {
            **self.for_all,
            "review": lambda *_: Outcome(Place(in_review=True)),
            "change": lambda _, post: Outcome(Place(in_review=True, correcting=post.number("task"))),
            "agree": self._agree,
            "retry": self._retry,
            "sharpen": self._sharpen,
            "try": self._try,
            "retire": self._retire,
            "terms": self._terms,
        }

    def reply(self, action: Callable[[Visitor, Post], Outcome], member: str, post: Post) -> Reply:
        visitor = Visitor(member, post.tab)
        place, said = action(visitor, post)
        with self.lock:
            screen = self._screens.choose(visitor, place)
            is_known = action == self._look and screen.key == post.key
            html = None if is_known else self._screens.html(screen, visitor, place)
        return Reply(key=screen.key, place=place, html=html, said=said, is_working=screen.key == WORKING)

    def leave(self, member: str, post: Post) -> None:
        with self.lock:
            self._desk.leave(Visitor(member, post.tab))

    def _look(self, visitor: Visitor, post: Post) -> Outcome:
        """A tab that waits for the next round is answered as soon as that is there."""
        news = self._runner.news
        if post.key == WORKING:
            with self.lock:
                is_still_so = self._screens.choose(visitor, post.place).key == WORKING
            if is_still_so:
                self._runner.wait_for_news(news, _LONGEST_WAIT)
        return Outcome(post.place)

    # At the desk.

    def _answer(self, visitor: Visitor, post: Post) -> Outcome:
        with self.lock:
            said = self._desk.answer(visitor, post.number("task"), post.number("edition"), self._label(post))
            if not self._desk.wanted().any():
                self._runner.wake()
        return Outcome(Place(), said)

    def _undo(self, visitor: Visitor, post: Post) -> Outcome:
        with self.lock:
            task = post.number("task")
            return Outcome(Place()) if self._desk.undo(visitor, task) else Outcome(replace(post.place, correcting=task))

    def _correct(self, visitor: Visitor, post: Post) -> Outcome:
        with self.lock:
            has_changed = self._desk.correct(visitor.member, post.number("task"), self._label(post))
            self._runner.wake()
        in_review = post.place.in_review or post.key.startswith(REVIEW)
        return Outcome(Place(in_review=in_review), "Your answer is changed." if has_changed else "")

    def _label(self, post: Post) -> str | None:
        """A whole `label` that is empty declines the task."""
        if "label" in post.fields:
            return post.text("label") or None
        layout = self._screens.layout
        chosen = [post.fields.get(f"choice-{number}", []) for number in range(len(layout.fields()))]
        return label_of(chosen, layout.asked)

    # At the runner.

    def _agree(self, visitor: Visitor, post: Post) -> Outcome:
        """The price of a trial is agreed to in order to see its figures, so that stays in the review."""
        question = self._runner.agree(post.text("question"))
        is_trial = question.is_about == "pilot" and question.status.quote is None
        return Outcome(Place(in_review=is_trial and post.place.in_review))

    def _retry(self, visitor: Visitor, post: Post) -> Outcome:
        self._runner.retry(give_up=post.fields.get("source", []))
        return Outcome(post.place)

    def _sharpen(self, visitor: Visitor, post: Post) -> Outcome:
        columns = (post.fields.get(name, []) for name in ("question", "class", "meaning"))
        by_question: dict[str, dict[str, str]] = {}
        for question, name, meaning in zip(*columns, strict=False):
            by_question.setdefault(question, {})[name] = meaning

        def plan(job: LoadedJob) -> Change:
            asked = job.file.asked if job.file else job.store.ledger.scope.asked
            new = Guideline.checked(post.text("instructions"), by_question.get(ONLY, by_question), asked)
            return sharpen(job, new, answers_stand=post.text("answers") == "stand")

        return self._changed(self._runner.change(plan))

    def _try(self, visitor: Visitor, post: Post) -> Outcome:
        model, words = post.text("model"), post.text("words")
        return self._changed(self._runner.change(lambda job: trying.add_model(job, model, words)))

    def _retire(self, visitor: Visitor, post: Post) -> Outcome:
        source, is_retired = post.text("source"), post.text("retired") == "yes"
        return self._changed(self._runner.change(lambda job: trying.set_retired(job, source, is_retired=is_retired)))

    def _terms(self, visitor: Visitor, post: Post) -> Outcome:
        target = post.text("target") if "target" in post.fields else None
        return self._changed(self._runner.change(lambda job: trying.set_terms(job, target, post.text("budget"))))

    def _changed(self, sentences: Sequence[str]) -> Outcome:
        return Outcome(Place(in_review=True), " ".join(sentences))
