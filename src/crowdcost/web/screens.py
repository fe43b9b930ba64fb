"""Which screen a tab gets, and what goes into it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from pydantic import Field

from crowdcost.api.job_status import JobStatus, status_of
from crowdcost.core.phrases import counted
from crowdcost.core.sources import MOST_JOB_TASKS
from crowdcost.jobs.labels_file import delivered_files
from crowdcost.jobs.results.effort import effort_of
from crowdcost.jobs.results.progress import state_of
from crowdcost.report.markup import table_html, to_html
from crowdcost.report.text import agreement, labelling
from crowdcost.report.text import job as words
from crowdcost.report.view import View
from crowdcost.web import review
from crowdcost.web.access import OWNER
from crowdcost.web.desk import Answer, Desk, Visitor
from crowdcost.web.layout import Layout
from crowdcost.web.runner import Runner

WORKING, REVIEW = "working", "review"  # How the keys of those screens begin.


@dataclass(frozen=True)
class Place:
    """Where a tab has chosen to be: in the review, or changing its answer to a task. By default, at work."""

    in_review: bool = False
    correcting: Annotated[int, Field(ge=0, le=MOST_JOB_TASKS)] | None = None


@dataclass(frozen=True)
class Screen:
    """A tab that shows the same `key` needs no new one, so the template is filled only on demand."""

    key: str
    template: str
    context: Callable[[], Mapping[str, Any]] = dict


class Screens:
    def __init__(self, runner: Runner, desk: Desk, *, has_team: bool) -> None:
        self._runner, self._desk, self._who = runner, desk, "your team" if has_team else "you"
        self._layout: Layout | None = None

    @property
    def layout(self) -> Layout:
        file, ledger = self._runner.job.file, self._desk.store.ledger
        assert file is not None
        if self._layout is None or not self._layout.is_for(file, ledger):
            self._layout = Layout(file, ledger)
        return self._layout

    def choose(self, visitor: Visitor, place: Place) -> Screen:
        runner, desk, is_owner = self._runner, self._desk, visitor.member == OWNER
        # Read first: whatever the runner does next then gives another key.
        now, is_behind, question = f"{runner.news}-{desk.store.version}", runner.is_behind, runner.question
        if not self.layout.is_true:
            return Screen(f"fault-{now}", "waiting", lambda: self._waiting(is_owner)) if runner.fault else _WORKING
        if place.correcting is not None and (answer := desk.correctable(visitor.member, place.correcting)):
            return Screen(f"correct-{answer}", "task", lambda: self._task(visitor, answer.task, answer))
        if is_owner and place.in_review:
            desk.leave(visitor)
            return Screen(f"{REVIEW}-{now}", REVIEW, lambda: self._review(visitor))
        if (task := desk.task_for(visitor)) is not None:
            return Screen(f"task-{task}-{desk.edition(task)}", "task", lambda: self._task(visitor, task, None))
        ledger = desk.store.ledger
        is_on_its_way = ledger.ordered.unsent[ledger.names.index(desk.source)].any()
        if is_behind and (is_on_its_way or not ledger.open.any()):
            return _WORKING
        if is_owner and question:
            return Screen(f"{REVIEW}-{now}", REVIEW, lambda: self._review(visitor))
        if state_of(ledger) in ("done", "stopped") and not is_behind and not runner.fault:
            return Screen(f"end-{now}", "end", lambda: self._end(is_owner))
        return Screen(f"waiting-{now}", "waiting", lambda: self._waiting(is_owner))

    def html(self, screen: Screen, visitor: Visitor, place: Place) -> str:
        runner, is_owner = self._runner, visitor.member == OWNER
        last = self._desk.last_answer(visitor.member)
        assert runner.job.store.folder is not None
        return render(
            screen.template,
            name=runner.job.store.folder.resolve().name,
            member=visitor.member,
            is_owner=is_owner,
            place=place,
            needs_owner=is_owner and bool(runner.fault or runner.question),
            last=last and {"task": last.task, "words": self.layout.in_words(last.code)},
            **screen.context(),
        )

    def _task(self, visitor: Visitor, task: int, earlier: Answer | None) -> dict[str, Any]:
        desk, layout = self._desk, self.layout
        ledger, still_open = desk.store.ledger, int(desk.wanted().sum())
        effort = effort_of(ledger) if desk.is_expert else None
        pace, is_pilot = desk.seconds_per_answer(visitor.member), ledger.offer.stage == "pilot"
        if effort and is_pilot:  # A forecast from half a pilot is too rough to stand alone.
            effort = replace(effort, more=None)
        answered = effort.answered if effort else 0
        return {
            "task": task,
            "edition": desk.edition(task),
            "rows": layout.rows(task),
            "fields": layout.fields(earlier and earlier.code),
            "are_tags": layout.asked.are_tags,
            "earlier": earlier and layout.in_words(earlier.code),
            "instructions": ledger.settings.guideline.instructions,
            "left": labelling.left(effort, still_open, pace, is_first_round=len(ledger.rounds) == 1 and is_pilot),
            "answered": answered,
            "in_all": answered + ((effort and effort.more) or still_open),
        }

    def _review(self, visitor: Visitor) -> dict[str, Any]:
        runner, desk, layout, ledger = self._runner, self._desk, self.layout, self._desk.store.ledger
        question, before = None if runner.is_behind else runner.question, runner.before
        status = self._addressed(question.status if question else status_of(desk.store))
        settings, currency = status.settings, ledger.settings.options.currency
        pace = desk.seconds_per_answer(visitor.member) if desk.is_expert else None
        shows_quote = question or (status.quote and status.state in ("ready", "waiting") and not runner.is_behind)
        listed, differing = review.disagreements(ledger, layout)
        tables = agreement.agreement_table(status, currency), agreement.confusion_table(status)
        return {
            **self._trouble(status),
            "question": question,
            "offer": labelling.question(status, settings, pace, is_asked=bool(question)) if shows_quote else [],
            "is_behind": runner.is_behind,
            "still_open": int(desk.wanted().sum()),
            "open_elsewhere": self._open_elsewhere(),
            "before": labelling.before_change(self._addressed(before), settings)
            if before and question and status.quote
            else "",
            "who": self._who if desk.is_expert else ledger.expert,
            "agreement": tables[0] and Markup(table_html(tables[0])),
            "confusions": tables[1] and Markup(table_html(tables[1])),
            "variants": review.variants(ledger),
            "method": agreement.METHOD,
            "disagreements": listed,
            "differing": differing,
            "is_expert": desk.is_expert,
            "settings": review.Changeable.of(ledger, status, layout),
        }

    def _waiting(self, is_owner: bool) -> dict[str, Any]:
        ledger, runner = self._desk.store.ledger, self._runner
        context = {"with_others": int(self._desk.wanted().sum()), "open_elsewhere": self._open_elsewhere()}
        if not is_owner:
            return context
        status = status_of(self._desk.store)
        others = [name for name in self._open_elsewhere() if name != ledger.expert]
        return {
            **context,
            **self._trouble(status),
            "steps": status.steps,
            "is_idle": not runner.is_behind,
            "can_give_up": others,
        }

    def _end(self, is_owner: bool) -> dict[str, Any]:
        if not is_owner:
            return {}
        store = self._desk.store
        status = self._addressed(status_of(store))
        return {
            "is_done": status.state == "done",
            "is_certified": status.certified,
            "sentences": labelling.ending(status, status.settings),
            "files": delivered_files(cleans=status.cleaning is not None) if store.ledger.delivered else (),
            "folder": store.folder,
            "figures": Markup(to_html(View([], words.measured(status)))),
            **self._trouble(status),
        }

    def _open_elsewhere(self) -> dict[str, int]:
        """By source: the labels that it has been asked for, or is being called for."""
        ledger = self._desk.store.ledger
        counts = zip(ledger.names, ledger.open.sum(axis=1).tolist(), strict=True)
        return {name: count for name, count in counts if count and name != self._desk.source}

    def _trouble(self, status: JobStatus) -> dict[str, Any]:
        remarks = [*words.warnings(status).values(), *status.notices, *words.rehearsal(status.settings)]
        return {"fault": self._runner.fault, "remarks": [*remarks, *self._runner.notices[-_LAST_NOTICES:]]}

    def _addressed(self, status: JobStatus) -> JobStatus:
        return labelling.addressed(status, self._who) if self._desk.is_expert else status


_WORKING = Screen(WORKING, WORKING)
_LAST_NOTICES = 3


def render(template: str, **context: Any) -> str:
    return _environment().get_template(f"{template}.html").render(**context)


@cache
def _environment() -> Environment:
    """Unlike a report's, it keeps line breaks and marks of direction in users' text. Styles confine those."""
    environment = Environment(
        loader=PackageLoader("crowdcost.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["counted"] = counted
    return environment
