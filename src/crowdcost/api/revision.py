"""From the arguments of `Job.revise` to one change."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdcost.connectors.connector import Setup
from crowdcost.connectors.display import Display
from crowdcost.connectors.files import inbox_files, read_answer_file
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Offsets
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text, tidy
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.task_files.job_tasks import read_job_tasks
from crowdcost.formats.task_lists import read_tasks
from crowdcost.jobs.folder.job_file import JOB_FILE, JobFile, add_classes, read_job_file
from crowdcost.jobs.intake.coding import answer_frame, as_arriving, coded_answers, label_texts
from crowdcost.jobs.intake.matching import identified
from crowdcost.jobs.intake.provenance import Provenance
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.revising import Change, make_change
from crowdcost.jobs.revising.asking_again import NewReference, ask_again, ask_unanswered, with_classes
from crowdcost.jobs.revising.billing import book_unordered, cancel, file_named, settle, withdraw_answers, withdraw_file
from crowdcost.jobs.revising.corrections import check_not_overtaken, correct, source_corrected
from crowdcost.jobs.running.inbox import file_origin
from crowdcost.jobs.state.content import Content, recorded_columns
from crowdcost.jobs.store import JobStore
from crowdcost.specification.questionnaire import Questionnaire

# These describe one change of the reference, and so can be given together.
_REFERENCE_OPTIONS = ("changed_tasks", "reworded", "add_class", "guideline", "ask_again", "ask_class")
_LONGEST_NOTE = 1_000  # Characters. It stands on the certificate's page.


@dataclass(eq=False)
class Revising:
    """`file` and `display` are the job's, if it was opened with them. `final` works out its labels."""

    store: JobStore
    file: JobFile | None
    display: Display | None
    sources: Sequence[str]
    final: Callable[[], Codes]

    def make(self, *, confirm: Callable[[Sequence[str]], bool] | None, **options: Any) -> tuple[str, ...]:
        if confirm is not None and not callable(confirm):
            raise InputError("confirm must be a function that takes the sentences, and returns whether to go on.")
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        ways: dict[str, Callable[[Any], Change]] = {
            "correct": self._correct,
            "withdraw": self._withdraw,
            "book": self._book_unordered,
            "cancel": lambda source: cancel(source, self.store.ledger),
            "settle": lambda amount: settle(checks.price("settle", amount), self.sources, self.store.ledger),
            "unanswered": lambda _: ask_unanswered(self.sources, self.store.ledger),
        }
        if given and given.keys() <= {*_REFERENCE_OPTIONS}:
            plan = partial(self._ask_again, **given)
        elif len(given) == 1:
            ((name, value),) = given.items()
            plan = partial(ways[name], value)
        elif given:
            raise InputError(f"Revise one thing at a time, and not {listed(given, show=str)} together.")
        else:
            raise InputError(f"Say what to revise: one of {listed(options, len(options), str)}.")
        return tuple(make_change(self.store, plan, confirm))

    def _correct(self, table: Readable) -> Change:
        if len(self.sources) > 1:
            raise InputError("Correct the answers of one source at a time.")
        ledger, chosen, name = self.store.ledger, next(iter(self.sources), None), None
        if isinstance(table, str | os.PathLike):
            path, name = Path(table).expanduser(), Path(table).name
            frame = open_table(path, DEFAULTS).texts()
        else:
            frame = answer_frame(table, "task and label")
        column, ids = named(frame.columns, "source"), named(frame.columns, "task")
        givers = tidy(as_text(frame[column])) if column else None
        source = source_corrected(chosen, givers, ledger)
        if source == ledger.expert and givers is not None and ids:
            check_not_overtaken(frame[ids], givers, ledger)
        if name is None:
            frame = frame.filter(label_texts(frame, ledger.scope.asked).is_not_null())
        else:
            setup = replace(self._setup(source), folder=path.parent, reading=DEFAULTS)
            delivery = identified(read_answer_file(name, setup), ledger, source, setup.display)
            if delivery.faults:
                raise InputError(f"Nothing was corrected. {' '.join(delivery.faults)}")
            frame = delivery.answers
        answers = coded_answers(frame.with_columns(source=pl.lit(source)), ledger)
        return correct(answers, source, name, ledger, self.final)

    def _withdraw(self, what: Readable) -> Change:
        ledger = self.store.ledger
        if isinstance(what, str | os.PathLike):
            file = self._job_file()
            at_hand = [delivery.name for delivery in file.at_hand.values()] if file else []
            return withdraw_file(Path(what).expanduser(), ledger, self.store.folder, at_hand)
        frame = answer_frame(what, "task and source")
        status = as_text(frame["status"]) if "status" in frame.columns else None
        blank = frame.select(pl.col("^(task|source|worker)$"), label=None)
        return withdraw_answers(coded_answers(blank, ledger).select("task", "source", "worker", status=status), ledger)

    def _book_unordered(self, what: str | os.PathLike[str]) -> Change:
        ledger, folder = self.store.ledger, self.store.folder
        if what in ledger.names:
            held = ledger.log.unbooked().filter(pl.col("file").is_null(), source=what)
            return book_unordered(as_arriving(held), AnswerOrigin(source=str(what)), ledger)
        sources = {name: source for source in ledger.names for name in (inbox_files(folder, source) if folder else ())}
        if (name := file_named(Path(what).expanduser(), list(sources), folder)) is None:
            raise InputError(f"{shown(what)} is neither a source, nor a file in the inbox of one.")
        setup = self._setup(source := sources[name])
        delivery = identified(read_answer_file(name, setup), ledger, source, setup.display)
        doubt = Provenance(delivery, source, ledger, self.store.command("revise")).doubt_of_source()
        answers = coded_answers(delivery.answers.with_columns(source=pl.lit(source)), ledger)
        change = book_unordered(answers, file_origin(delivery, source, books_unordered=True), ledger)
        return replace(change, sentences=[f"Warning: {doubt}", *change.sentences]) if doubt else change

    def _ask_again(self, **given: Any) -> Change:
        ledger, folder, file = self.store.ledger, self.store.folder, self._job_file()
        asked = None
        if "add_class" in given:
            # The user may have put it in job.toml already, and in its place among the grades.
            asked = with_classes(file.asked if file else self._stated_classes(), given["add_class"])
            if not asked.extends(ledger.scope.asked):
                raise InputError(f"{JOB_FILE} lacks some of the job's classes. Put them back first.")
            if asked.choices() == ledger.scope.asked.choices():
                raise InputError("The job has those classes already.")
        content = self._content(given["changed_tasks"], file) if "changed_tasks" in given else None
        if "reworded" in given and content is None:
            raise InputError("--reworded says how the tasks have changed, and goes with --changed-tasks.")
        note = checks.text("guideline", given["guideline"]) if "guideline" in given else None
        if note and len(note) > _LONGEST_NOTE:
            raise InputError(f"The note on the guideline can have {_LONGEST_NOTE:,} characters, not {len(note):,}.")
        classes = given.get("ask_class", [])
        new = NewReference(
            content=content,
            is_reworded="reworded" in given,
            asked=asked,
            guideline=note,
            tasks=self._codes(given["ask_again"]) if "ask_again" in given else None,
            classes=[str(name) for name in (classes if isinstance(classes, list | tuple) else [classes])],
            sources=self.sources,
        )

        def prepare() -> None:
            if asked and folder and file:
                add_classes(folder, asked)
            self.display = content.display if content else self.display

        return ask_again(new, ledger, prepare)

    def _stated_classes(self) -> Questionnaire:
        """The ledger has them sorted. With a tolerance, their order is among the targets."""
        asked, aims = self.store.ledger.scope.asked, self.store.ledger.settings.aims
        order = {
            name: find_ids(pl.Series(aims[name].order), own) for name, own in asked.classes.items() if aims[name].order
        }
        return replace(
            asked,
            classes={name: own.gather(order[name]) if name in order else own for name, own in asked.classes.items()},
        )

    def _content(self, tasks: Readable | bool, file: JobFile | None) -> Content:
        ledger = self.store.ledger
        if tasks is not True:
            listing = read_job_tasks(tasks, known_ids=lambda: as_text(ledger.scope.tasks["task"])).listing
            display = Display.of(listing, ledger.scope.asked)
            if (earlier := recorded_columns(ledger)) and display.cells.keys() >= set(earlier):
                display = Display.of(listing, ledger.scope.asked, earlier)
            content = Content.of(display)
        elif file:
            content = file.content
        else:
            raise InputError(f"This job has no {JOB_FILE} that names its tasks. Pass the tasks as they are now.")
        ids = set(as_text(content.display.tasks["task"])) ^ set(
            as_text(ledger.scope.tasks["task"].filter(ledger.offered))
        )
        if ids:
            raise InputError(f"The list of tasks has changed, by {listed(sorted(ids), 3)}. Only their content can.")
        return content

    def _codes(self, tasks: Readable) -> Offsets:
        ids = read_tasks(tasks)["task"]
        codes = find_ids(ids, self.store.ledger.scope.tasks["task"])
        if len(unknown := ids.filter(codes == UNKNOWN)):
            raise InputError(f"These tasks are not in the job: {listed(unknown.head(5), total=len(unknown))}.")
        if not len(codes):
            raise InputError("The list of tasks to ask again is empty.")
        return codes.astype(np.int64)

    def _job_file(self) -> JobFile | None:
        """As it stands now, which the job may not have taken in."""
        folder = self.store.folder
        if self.file and not self.file.has_changed():
            return self.file
        return read_job_file(folder) if folder and (folder / JOB_FILE).exists() else None

    def _setup(self, name: str) -> Setup:
        if (file := self._job_file()) and name in file.setups:
            return file.setups[name]
        ledger = self.store.ledger
        display = self.display or Display.of_ids(ledger.scope.tasks["task"], ledger.scope.asked)
        source = ledger.settings.sources[ledger.names.index(name)]
        return Setup(self.store.folder or Path(), source, display, ledger.scope.asked, {}, DEFAULTS, 0)
