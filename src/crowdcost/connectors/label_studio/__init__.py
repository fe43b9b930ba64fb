"""`label-studio`: people answer in a project of Label Studio's Community edition.

- `projects` makes the source's project or finds it again, and `form` writes and reads what that shows and asks.
- `queue` reads the project's tasks, adds to them, and sets how many people each is offered to.
- `answers` turns their annotations into a job's answers.
- `client` speaks HTTP, and `keys` has the source's settings.
- `reopening` serves `next --label-studio`, outside any job.
"""

import hashlib
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from functools import cached_property, partial
from itertools import chain
from typing import Any

import polars as pl

from crowdcost.connectors.connector import (
    EDITION,
    IS_UNANSWERED,
    QUIET,
    Account,
    Connector,
    Delivery,
    Gone,
    Link,
    Paused,
    Request,
    Setup,
    task_records,
)
from crowdcost.connectors.display import image_url
from crowdcost.connectors.label_studio.answers import (
    AnswerRow,
    has_deleted_author,
    latest_labels,
    new_answers,
    with_authors,
)
from crowdcost.connectors.label_studio.form import Form, field_of
from crowdcost.connectors.label_studio.keys import StudioConfig, StudioKeys
from crowdcost.connectors.label_studio.projects import (
    BY_FILES,
    Project,
    check_is_community,
    linked_project,
    show_guideline,
)
from crowdcost.connectors.label_studio.queue import Annotation, Queue, Task
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted, printable
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import options_of
from crowdcost.formats.output.sheets import SOURCE_KEY
from crowdcost.formats.platforms.label_studio import TASK_KEY
from crowdcost.formats.task_data import cell_text

STUDIO = "label-studio"
_MARK = "crowdcost_mark"
GRACE = timedelta(minutes=2)  # For a person to mend a slip: in a spot check, even a corrected one counts as an error.
_ANSWERS = pl.Schema({"task": pl.String(), "worker": pl.String(), "label": pl.String(), EDITION: pl.Int16()})
_Asking = tuple[str, int]  # A task's id, and its edition.


class LabelStudio(Connector):
    """An order is recorded first, and then offered. Whatever cuts that short, the next look completes it."""

    keys = StudioKeys

    def __init__(self, setup: Setup, keys: StudioKeys) -> None:
        self._setup, self._config, self._name = setup, StudioConfig.of(setup, keys), setup.source.name
        self._names = {printable(name): name for name in setup.classes}  # As the project spells them.
        self.named_columns = self._config.show
        self._queue: Queue | None = None
        self._facts: Mapping[str, Any] = {}
        self._questions: dict[str, str] = {}  # By the job's field.
        self._columns: dict[str, str] = {}  # By the field that shows it.
        self._copies: dict[str, list[Task]] = {}  # By the job's id.
        self._editions: dict[str, int] = {}  # By the job's id, for tasks that were asked again.
        self._stale: list[Task] = []  # The copies from before that. Nobody is offered a task that they have answered.
        self._held: dict[str, int] = {}  # Labels that are in, but may still be mended.

    def order(self, request: Request, account: Account) -> None:
        account.mark_sent(request, self._prepare(request, account.link()))
        self.collect(account)

    def collect(self, account: Account) -> None:
        """Take what people have answered, and then offer them what is still wanted."""
        has_begun = account.link().facts or len(account.waiting(within_budget=True).tasks)
        if has_begun and not account.is_closing:  # One that is closing gets its last look in `withdraw`.
            self._take_answers(account)
            for notice in self._offer(account.waiting(within_budget=True)):
                account.notify_once(notice)

    def withdraw(self, account: Account) -> None:
        """Or else people would work on, and their answers would be bought again."""
        if (waiting := account.waiting()).tasks.is_empty():
            return
        try:
            self._take_answers(account)
            for notice in self._offer(replace(waiting, tasks=waiting.tasks.clear(), codes=waiting.codes[:0])):
                account.notify_once(notice)
            self._take_answers(account)  # Those that were given while the tasks were being closed.
        except Gone:
            pass
        except Paused as pause:
            account.notify_once(str(pause))
            raise InputError(
                f"The job has not given up on {self._name}, since answers may be waiting there. Try again when its "
                'server is back. If that is gone for good, first replace its keys with kind = "files".'
            ) from None

    def _take_answers(self, account: Account) -> None:
        waiting = account.waiting(within_budget=True)
        account.take(self._answers(waiting, account.link(), is_last=account.is_closing))

    def _prepare(self, request: Request, link: Link) -> str:
        """Make ready for an order, and say what the user must do. Nobody is asked for a label yet."""
        self._open(link)
        show_guideline(self._config, self._facts["project"], self._setup.guideline.text)
        tasks, labels = counted(len(request.tasks), "task"), request.tasks["labels"]
        note = f"Have {self._name} press Label All Tasks at {self._facts['page']}, for {tasks}."
        if self._setup.source.is_pool:
            note += f" They want {counted(int(labels.sum()), 'label')}, each from a person new to the task."
        return f"{note} {self._setup.display.hidden_notice(beside=self._config.show)}".rstrip()

    def _answers(self, waiting: Request, link: Link, *, is_last: bool) -> Delivery:
        """Those that are new or changed. Fresh ones are left for later, unless this look `is_last`."""
        queue, heard = self._open(link), defaultdict[str, dict[str, str]](dict)
        for task, worker, label in link.heard().select(pl.all().map_batches(as_text)).rows():
            heard[task][worker] = label
        attributed = self._attributed(link)
        copies = {task: attributed[task, self._editions.get(task, 0)] for task in self._copies}
        read = partial(new_answers, copies, _wanted(waiting), heard, self._editions, self._label, self._setup.source)
        found = everything = read()
        if not is_last and any(found.left.values()) and (now := self._config.client.now):
            found = read(now - GRACE)
        self._held = {task: left - everything.left[task] for task, left in found.left.items()}
        answers = pl.DataFrame([*found.rows, *self._stale_answers(attributed)], _ANSWERS, orient="row")
        answers = answers.with_columns(pl.col("worker").is_null().alias(IS_UNANSWERED))
        return Delivery(answers, self._facts["page"], is_live=True, notices=tuple(self._remarks(queue)))

    def _offer(self, waiting: Request) -> Iterator[str]:
        """Offer people these labels and no others. Yields notices.

        A second copy of a task, from an import that ended after we had given up on it, is closed.
        """
        queue, told = self._queue, time.monotonic()
        assert queue is not None
        wanted = {task: max(labels - self._held.get(task, 0), 0) for task, labels in _wanted(waiting).items()}
        faults, changed = list[str](), 0

        def changes() -> Iterator[bool]:
            yield from (queue.offer(task, 0) for task in self._stale)
            for task, (first, *others) in self._copies.items():
                yield queue.offer(first, wanted.get(task, 0))
                yield from (queue.offer(other, 0) for other in others)
            for new in queue.add(self._records(waiting, faults)):
                self._copies[task := new.meta[TASK_KEY]] = [new]
                queue.offer(new, wanted[task])
                yield True

        for is_change in changes():
            changed += is_change
            if is_change and time.monotonic() - told >= QUIET:
                yield f"Set up {counted(changed, 'task')} for {self._name} so far. People can start on those."
                told = time.monotonic()
        if faults:
            raise InputError(
                f"{self._name} cannot be shown {counted(len(faults), 'task')}. For {faults[0]}. Mend that, or go on "
                f"without them once the others are answered: --give-up {shlex.quote(self._name)}."
            )

    def _open(self, link: Link) -> Queue:
        """Read the project, and link to it if it is fit."""
        project, facts = linked_project(self._config, link, self._setup.asked)
        is_known = self._facts.get("created_at") == facts["created_at"]
        self._queue = queue = self._queue if self._queue and is_known else Queue(self._config.client, project["id"])
        self._facts, self._copies, self._stale = facts, {}, []
        self._editions = dict(zip(as_text(link.editions["task"]), link.editions["edition"], strict=True))
        queue.read(project)
        for _, task in sorted(queue.tasks.items()):
            if task.meta.get(_MARK) != facts["mark"] or (own := task.meta.get(TASK_KEY)) not in self._ids:
                continue
            if task.meta.get(EDITION, 0) == self._editions.get(own, 0):
                self._copies.setdefault(own, []).append(task)
            else:
                self._stale.append(task)
        try:
            self._check(project, queue)
        except InputError as error:
            raise InputError(f"{self._name} cannot work in the project at {facts['page']}: {error}.") from None
        if facts != link.facts:
            link.keep(facts)
        return queue

    def _check(self, project: Project, queue: Queue) -> None:
        if project.get("evaluate_predictions_automatically") or (
            project.get("show_collab_predictions") and project.get("model_version")
        ):
            raise InputError("people would see a model's label. Turn off prelabeling in its settings, under Annotation")
        if others := {str(task.meta.get(SOURCE_KEY, self._name)) for task in queue.tasks.values()} - {self._name}:
            raise InputError(f"it is that of {listed(sorted(others))}, whose people would get both sources' tasks")
        form, config = Form.of(project["label_config"]), self._config
        self._questions = form.questions_for(self._setup.asked, self._setup.reading.label)
        columns = {field_of(column): column for column in config.columns} | {TASK_KEY: "task"}
        if unknown := [name for name in form.fields if name not in columns]:
            raise InputError(f"it shows {listed(unknown)}, but the tasks' columns are {listed(config.columns, 20)}")
        self._columns = {name: columns[name] for name in form.fields}
        if hidden := [column for column in self._columns.values() if column in config.hidden]:
            raise InputError(f"it shows {listed(hidden)}, which nobody is to see. If they are, name it in show")

    @cached_property
    def _ids(self) -> set[str]:
        return set(as_text(self._setup.tasks["task"]))

    def _label(self, annotation: Annotation) -> str | None:
        asked = self._setup.asked
        chosen = {
            field: [self._names.get(one, one) for one in options_of(annotation.answers.get(question))]
            for field, question in self._questions.items()
        }
        if asked.are_tags:
            return asked.spelled(chosen["label"]) if annotation.answers else None
        answers = {field: own[0] for field, own in chosen.items() if len(own) == 1}
        return asked.spelled(answers if asked.has_columns else answers.get("label"))

    def _records(self, waiting: Request, faults: list[str]) -> Iterator[dict[str, Any]]:
        """The tasks that the project lacks. Neither their order nor their fields depend on why they were ordered."""
        mark, ids = self._facts["mark"], as_text(waiting.tasks["task"]).to_list()
        places = [place for place, task in enumerate(ids) if task not in self._copies]
        places.sort(key=lambda place: hashlib.sha256(f"{mark}{ids[place]}".encode()).digest())
        if not places:
            return
        check_is_community(self._config.client, BY_FILES)  # A server can change its edition in the course of a job.
        missing = replace(waiting, tasks=waiting.tasks[places], codes=waiting.codes[places])
        for place, (_, record) in zip(places, task_records(missing, self._setup.tasks), strict=True):
            try:
                data = {name: self._cell(column, record.get(column)) for name, column in self._columns.items()}
            except InputError as error:
                faults.append(f"{shown(ids[place])}, {error}")
                continue
            meta = {TASK_KEY: ids[place], SOURCE_KEY: self._name, _MARK: mark}
            meta |= {EDITION: self._editions[ids[place]]} if ids[place] in self._editions else {}
            yield {"data": {**data, TASK_KEY: ids[place]}, "meta": meta}

    def _cell(self, column: str, value: object) -> str:
        text = cell_text(value).replace("\0", "\N{REPLACEMENT CHARACTER}")  # PostgreSQL cannot store it.
        return image_url(text.strip(), self._setup.picture_folder) if column == self._config.keys.image else text

    def _attributed(self, link: Link) -> dict[_Asking, Sequence[Task]]:
        """The project's tasks, as they are to be read where an author's account has been deleted."""
        copies = defaultdict[_Asking, list[Task]](list)
        for task in chain(*self._copies.values(), self._stale):
            copies[task.meta[TASK_KEY], task.meta.get(EDITION, 0)].append(task)
        orphaned = [asking for asking, own in copies.items() if any(map(has_deleted_author, own))]
        known = defaultdict[_Asking, dict[str, str]](dict)
        if orphaned:
            for id, worker, label, edition in link.taken().select(pl.all().map_batches(as_text)).rows():
                known[id, int(edition)][worker] = label
        return {**copies, **{asking: with_authors(copies[asking], known[asking], self._label) for asking in orphaned}}

    def _stale_answers(self, copies: Mapping[_Asking, Sequence[Task]]) -> Iterator[AnswerRow]:
        """They no longer count, but people are paid for them."""
        for (task, edition), own in copies.items():
            if edition != self._editions.get(task, 0):
                labels = latest_labels(own, self._label, lambda _: True)
                yield from (AnswerRow(task, worker, label, edition) for worker, label in labels.items() if label)

    def _remarks(self, queue: Queue) -> Iterator[str]:
        name, page = self._name, self._facts["page"]
        if any(self._held.values()):
            yield f"The latest answers from {name} are taken when two minutes old, so that slips can be mended."
        own = {task.id for copies in self._copies.values() for task in copies} | {task.id for task in self._stale}
        if others := sum(not task.is_labeled and task.id not in own for task in queue.tasks.values()):
            yield f"{page} has {counted(others, 'open task')} besides the job's. People are offered those too."


def _wanted(waiting: Request) -> dict[str, int]:
    return dict(zip(as_text(waiting.tasks["task"]), waiting.tasks["labels"], strict=True))
