"""Buy a whole job's labels, and prove their error."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import polars as pl

from crowdcost.api.job_status import JobResult, JobStatus, Voice, status_of
from crowdcost.api.revision import Revising
from crowdcost.connectors.connector import Connector, Setup
from crowdcost.connectors.display import Display
from crowdcost.connectors.functions import FUNCTION, Function, Labeller
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.sources import Source
from crowdcost.formats.faults import listed
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.output.writing import PathLike, check_output
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_files.job_tasks import read_job_tasks
from crowdcost.jobs.folder.job_file import JOB_FILE, JobFile, check_content, read_job_file, recorded_ids
from crowdcost.jobs.intake.coding import answer_frame
from crowdcost.jobs.labels_file import LABELS
from crowdcost.jobs.ledger import events
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.results.answer_tables import answer_history, bought_answers, dispute_sheet
from crowdcost.jobs.results.final_labels import FinalLabels, deliver, final_labels
from crowdcost.jobs.results.progress import quote_of, state_of
from crowdcost.jobs.running.inbox import take_at_hand
from crowdcost.jobs.running.run import Rest, Run
from crowdcost.jobs.running.waiting import POLL, Watch
from crowdcost.jobs.settings import Scope, Settings, checked_aims
from crowdcost.jobs.state.content import Content
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore
from crowdcost.policy.defaults import USUAL_RISK, USUAL_ROUNDS
from crowdcost.policy.history import Quote
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Rates

_OVER = ("done", "stopped")


class Job:
    """A purchase that learns as it buys, and ends with labels and a certificate of their error.

    Args:
        tasks: Ids; or a path or a frame with a row per task. Rows that have no ids are numbered from 1.
        header: Whether the first row of that file names its columns, where the file leaves it in doubt.
        classes: The labels that a task can have. For several questions, bought together, a list for each by its name.
            A target then holds for every question, unless it too is given by name.
        tags: A label is a list of any of the `classes`. Each is a yes-or-no question, and a recall is that of a tag.
        instructions: How to label. With the `definitions`, it is the guideline that the certificate is about.
        definitions: By class, what it means. With several questions, by question first.
        sources: Who sells labels. Without one that is the `expert`, nothing can be proven.
        target_error: The share of final labels that may differ from the expert's. With `costs`, the mean cost per task.
        target_recall: By class, the share of its tasks that must get its label.
        target_precision: By class, the share of the tasks with its label that must belong to it.
        tolerance: A label at most so many grades off is no error. The grades are `classes`, in the order given.
        costs: What each (true, given) mistake costs, or a table of that. Any other costs 1.
        risk: The chance that the certificate is wrong about any target.
        budget: A hard cap on the money spent.
        folder: Where the job keeps its ledger. One that holds this job already is carried on, perhaps with another
            budget or other prices. Without a folder, the job lives in memory.
        show: The columns that people are shown. By default, all that hold no answers.
        seed: The same answers and seed give the same orders. Whoever knows it can foresee the spot checks, so without
            one they are drawn in secret.
        currency: The sign or code that amounts are shown with.
        rounds: Aim to need at most so many orders. Fewer take less of your time, and cost a little more.
    """

    def __init__(
        self,
        tasks: Readable,
        *,
        classes: Iterable[object] | Mapping[str, Iterable[object]],
        tags: bool = False,
        instructions: str | None = None,
        definitions: Mapping[Any, Any] | None = None,
        sources: Iterable[Source],
        target_error: float | str | Mapping[str, float | str] | None = None,
        target_recall: Rates | None = None,
        target_precision: Rates | None = None,
        tolerance: int | Mapping[str, int] | None = None,
        costs: Mapping[tuple[Any, Any], float] | Readable | None = None,
        risk: float | str = USUAL_RISK,
        budget: float | None = None,
        folder: PathLike | None = None,
        show: Sequence[str] | None = None,
        header: bool | None = None,
        seed: int | None = None,
        currency: str = "$",
        rounds: int = USUAL_ROUNDS,
    ) -> None:
        asked = Questionnaire.checked(classes, tags)
        settings = Settings.checked(sources, checked_aims(asked, locals()), risk, budget, seed, currency, rounds)
        settings = replace(settings, guideline=Guideline.checked(instructions, definitions, asked))
        folder = None if folder is None else _path(folder)
        options = Options(header=None if header is None else checks.flag("header", header))
        listing = read_job_tasks(tasks, options, known_ids=lambda: recorded_ids(folder)).listing
        display = Display.of(listing, asked, show)
        scope = Scope.checked(display.tasks["task"], asked)
        if folder is not None:
            if folder.is_file():
                raise InputError(f"{folder} is a file. A job needs a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        self._attach(JobStore(folder), display)
        # Bare ids say nothing of the content, and so cannot contradict the ledger.
        self._store.set_up(scope, settings, Content.of(display) if display.stored else None)

    @classmethod
    def open(cls, folder: PathLike, *, as_last_run: bool = False) -> Self:
        """The job in a folder, with the settings and connectors of its `job.toml`, if it has one.

        With `as_last_run`, only the ledger is read. That is quicker, and lets you `revise` a job whose tasks or classes
        have changed. Open it again to run it.
        """
        folder, job = job_folder(folder), cls.__new__(cls)
        if as_last_run and (folder / LEDGER).exists() and (store := JobStore(folder)).has_job():
            job._attach(store, None)
            return job
        file = read_job_file(folder) if (folder / JOB_FILE).exists() else None
        job._attach(JobStore(folder, keeps=not as_last_run), None)
        if file and job._store.can_wait_to_migrate(file.scope, file.settings, file.content):
            job._file, job._display = file, file.content.display
        elif file:
            job._follow(file)
        return job

    def _attach(self, store: JobStore, display: Display | None) -> None:
        self._store, self._display = store, display
        self._file: JobFile | None = None
        self._is_followed = False  # Whether the ledger has taken that file in.
        self._final: FinalLabels | None = None

    def _follow(self, file: JobFile) -> None:
        self._store.set_up(file.scope, file.settings, file.content)
        for name, delivery in file.at_hand.items():
            take_at_hand(self._store, name, delivery)
        self._file, self._display, self._is_followed = file, file.content.display, True

    def _follow_changes(self) -> None:
        """Perhaps for a smaller budget, or to refuse tasks that have changed."""
        if self._file and self._store.folder and self._file.has_changed():
            self._follow(read_job_file(self._store.folder))
        elif self._file and not self._is_followed:
            self._follow(self._file)

    def ask(self) -> pl.DataFrame | None:
        """A row of `task` and `source` for each label that is still wanted, or None when the job is over."""
        self._follow_changes()
        self._store.write(lambda ledger: [] if ledger.editions.is_announced else [events.Announced()])
        if len(wanted := wanted_labels(ledger := self._store.advance())):
            return wanted
        if ledger.delivered is None:
            deliver(self._store, self._final_labels(), None, None)
        return None

    def tell(self, answers: Readable) -> tuple[str, ...]:
        """Record answers: a frame of `task`, `source`, `worker` and `label`, and any of `confidence`, `cost`, `reason`.

        With several questions, a column for each stands for `label`. Tags are a list, or text such as `spam|violence`.
        A null label says that the source looked at the task, and has no label for it. From the experts, that is their
        answer: the task is delivered with none. Answers that the job has already are passed over, and the notices that
        are returned say if any of those had another label.
        """
        return self._store.tell(answer_frame(answers)).notices

    def give_up(self, source: str) -> None:
        """Stop waiting for what `ask` wants of a source. A task that the experts leave so counts as wrong."""
        self._check_sources([source])
        self._store.close(source)

    def revise(
        self,
        *,
        correct: Readable | None = None,
        withdraw: Readable | None = None,
        book: PathLike | None = None,
        cancel: str | None = None,
        settle: float | None = None,
        unanswered: bool = False,
        changed_tasks: Readable | bool = False,
        reworded: bool = False,
        add_class: object = None,
        guideline: str | None = None,
        ask_again: Readable | None = None,
        ask_class: object = None,
        source: str | Sequence[str] | None = None,
        confirm: Callable[[Sequence[str]], bool] | None = None,
    ) -> tuple[str, ...]:
        """Mend a mistake, or take a change in. It orders nothing, and returns sentences on what it did.

        Args:
            correct: A table of `task` and the right `label`, and `worker` for a pool. `skip` declines a task, and a
                blank changes nothing. This also settles the tasks in `disputes`.
            withdraw: A file that was never its source's answer, or a frame of such answers: `task`, `source` and
                perhaps `worker`. They come off the bill, and their orders are open again.
            book: A file in the inbox, or a source, whose answers nobody ordered. They are used, and count as paid.
            cancel: A source whose open order is no longer wanted.
            settle: What the calls that are `unconfirmed` have really cost, by the provider's bill. That becomes spent,
                and the rest of the money is free again.
            unanswered: Order again what the job gave up waiting for.
            changed_tasks: Ask again the tasks whose content has changed: True for those of `job.toml`, or the tasks.
            reworded: They still mean the same, so their answers are not void, but stay as evidence.
            add_class: A class to add, or a list of them. With several questions, a dict by question.
            guideline: A note on how the guideline has changed.
            ask_again: The tasks that a new class or guideline touches. Without this or `ask_class`, it may touch any.
            ask_class: A class, or a list of them: it touches the tasks that were answered so.
            source: Whose answers are corrected, if not the experts', or whose calls are settled. In asking again,
                further sources to ask.
            confirm: Gets the sentences first. Nothing changes if it returns False.
        """
        if self._file and self._store.folder and not (self._store.folder / LEDGER).exists():
            self._store = JobStore(self._store.folder)  # It was only being looked at, and has no ledger yet.
            self._follow(self._file)
        sources = [] if source is None else [source] if isinstance(source, str) else list(source)
        self._check_sources([*sources, *([cancel] if cancel else [])])
        revising = Revising(self._store, self._file, self._display, sources, lambda: self._final_labels().label)
        done = revising.make(
            correct=correct,
            withdraw=withdraw,
            book=book,
            cancel=cancel,
            settle=settle,
            unanswered=unanswered,
            changed_tasks=changed_tasks,
            reworded=reworded,
            add_class=add_class,
            guideline=guideline,
            ask_again=ask_again,
            ask_class=ask_class,
            confirm=confirm,
        )
        self._display = revising.display
        return done

    def answers(self, *, history: bool = False) -> pl.DataFrame:
        """Every answer that was bought, as last corrected. Their costs add up to what the job has spent.

        The columns are `task`, `source`, `worker`, `label`, `confidence`, `cost`, `round`, `file`, `status` and any
        `reason`. The status is `current`, `declined`, `failed` for a call that was billed and gave no usable reply,
        `superseded` by a new guideline or class, or `outdated` by new content. An amount that was `settled` has a row
        with no task.

        With `history`, it is all that the job has heard, in order: also each correction, and what was withdrawn or
        never booked. `outcome`, `role` and `validity` then take the place of `status`.
        """
        return (answer_history if checks.flag("history", history) else bought_answers)(self._store.ledger)

    def disputes(self) -> pl.DataFrame:
        """The tasks on which the experts differ, with what they `said`. Fill in `label`, and pass it to `revise`."""
        return dispute_sheet(self._store.ledger, self._display)

    @property
    def blocked(self) -> pl.DataFrame:
        """The `source` and `worker` of those to keep out, in sources that `can_block`."""
        ledger = self._store.ledger
        rows = [(name, worker) for name in ledger.names for worker in ledger.blocked(name)]
        return pl.DataFrame(rows, schema={"source": pl.String, "worker": pl.String}, orient="row")

    @property
    def guideline(self) -> str:
        """The instructions and the definitions as one text, for your own code to show to those who label."""
        return self._store.ledger.settings.guideline.text

    def quote(self) -> Quote | None:
        """The `cost`, `low` and `high` of the whole job, money spent included. None until the pilot is in."""
        store = self._store
        ledger = store.advance(lambda _: False)
        if (proposal := store.proposal()) and isinstance(order := proposal[-1], events.Ordered):
            return quote_of(order, ledger)
        return self.status().quote

    def status(self) -> JobStatus:
        """Money, open orders and what is proven. Unlike `result`, it fits no model, so it is quick."""
        return status_of(self._store)

    def result(self) -> JobResult:
        """The labels and the certificate as they stand, at the end or before."""
        if self._file and self._file.has_changed():
            check_content(self._store)
        return self._result()

    def _result(self) -> JobResult:
        tasks = self._display.tasks if self._display else None
        return JobResult(**vars(self.status()), tasks=self._final_labels().table(tasks))

    def _final_labels(self) -> FinalLabels:
        """They take a fit of the models, so they are kept until the job changes."""
        store = self._store
        if self._final is None or self._final.version != store.version:
            self._final = final_labels(store)
        return self._final

    def run(
        self,
        *,
        confirm: Callable[[JobStatus], bool] | None = None,
        notify: Callable[[str], None] | None = None,
        give_up: Iterable[str] = (),
        functions: Mapping[str, Labeller] | None = None,
        wait: bool = False,
        poll: float = POLL,
    ) -> JobStatus:
        """Buy through the connectors of `job.toml`, or from `functions`, until the job is over or must wait.

        The end writes `labels.csv`, if the job has a folder.

        Args:
            confirm: Asked before the pilot, before the rest, and if the cost will pass the quote's top. The run stops
                if it returns False. Without it, the job spends what it needs, up to its budget.
            notify: Gets a sentence about each step.
            give_up: Sources whose open orders will never be answered.
            functions: By source, a function from a dict of one task's columns to its label. It may also return None
                to decline the task, or a dict with `label` and any of `confidence`, `cost`, `worker` and `reason`.
                If it cannot answer now, it must raise: from the experts, a decline means that the task has no label.
            wait: Keep looking for answers, every `poll` seconds, until the job is over or `confirm` refuses.
        """
        store, names = self._store, (give_up,) if isinstance(give_up, str) else tuple(give_up)
        given = {} if functions is None else functions
        if not isinstance(given, Mapping) or not all(map(callable, given.values())):
            raise InputError("functions must be a dict from a source's name to a function.")
        if self._file is None and not given:
            raise InputError(
                f"This job's sources have no connectors, which {JOB_FILE} sets up. Use ask and tell, or functions."
            )
        notify = notify or (lambda _: None)
        watch = Watch(store, min(checks.amount("poll", poll, zero=False), 86_400), notify)
        voice = Voice(store, confirm, watch.notify if checks.flag("wait", wait) else notify)
        called, results = set[tuple[int, str]](), list[JobResult]()

        def once() -> Rest | None:
            nonlocal names
            self._follow_changes()
            self._check_sources([*names, *given])
            display = self._display or Display.of_ids(store.ledger.scope.tasks["task"], store.ledger.scope.asked)
            connectors = self._connectors(given, display)
            run = Run(store, connectors, display, voice.is_approved, voice.notify, voice.placed, called=called)
            inputs = self._file.inputs if self._file else ()
            if output := store.folder and store.folder / LABELS:
                check_output(output, inputs=inputs)
            with store.only_run():
                giving_up, names = names, ()  # Only what is open now, and no later order.
                run.go_on(giving_up)
                if (state := state_of(store.ledger)) not in _OVER:
                    goes_on = state == "waiting" and not voice.has_refused and run.is_worth_waiting()
                    return run.rest if goes_on else None
                deliver(store, self._final_labels(), display.tasks, output)
                results.append(self._result())
            return None

        for connector in self._file.connectors.values() if self._file else ():
            connector.begin_run()
        if wait:
            watch.keep(once)
        else:
            once()
        return results[0] if results else self.status()

    def _check_sources(self, names: Sequence[str]) -> None:
        known = self._store.ledger.names
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The job has no source {listed(unknown)}. It has {listed(known, 20)}.")

    def _connectors(self, functions: Mapping[str, Labeller], display: Display) -> dict[str, Connector]:
        ledger, connectors = self._store.ledger, dict(self._file.connectors) if self._file else {}
        settings, asked = ledger.settings, ledger.scope.asked
        for source in settings.sources:
            if (kind := settings.connectors.get(source.name, FUNCTION)) != FUNCTION:
                if source.name in functions:
                    raise InputError(f'{source.name!r} is of the kind {kind}. A function needs kind = "{FUNCTION}".')
                continue
            setup = Setup(self._store.folder or Path(), source, display, asked, {}, DEFAULTS, settings.seed or 0)
            connectors[source.name] = Function(setup, functions.get(source.name))
        return connectors

    def __repr__(self) -> str:
        return repr(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()


def wanted_labels(ledger: LedgerState) -> pl.DataFrame:
    source, task = ledger.wanted()
    return pl.DataFrame(
        {"task": ledger.scope.tasks["task"].gather(task), "source": pl.Series(ledger.names).gather(source)}
    )


def _path(folder: object) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"folder must be a path, not {folder!r}.")
    return Path(folder).expanduser()


def job_folder(folder: PathLike) -> Path:
    path = _path(folder)
    if not (path / JOB_FILE).is_file() and not (path / LEDGER).is_file():
        raise InputError(f"{folder} is not a job's folder: it has no {JOB_FILE}. Make one with crowdcost init.")
    return path
