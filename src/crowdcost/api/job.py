"""Buy a whole job's labels, and prove their error."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from crowdcost import checks
from crowdcost.api.result import Result
from crowdcost.buying.defaults import USUAL_RISK, USUAL_ROUNDS
from crowdcost.buying.history import Quote
from crowdcost.connectors import AnyConnector
from crowdcost.connectors.base import Setup
from crowdcost.connectors.functions import FUNCTION, Function, Labeller
from crowdcost.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.output.writing import PathLike, check_output, write_table
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_tasks
from crowdcost.jobs.book import Book
from crowdcost.jobs.job_file import JOB_FILE, JobFile, read_job_file
from crowdcost.jobs.ledger import LEDGER
from crowdcost.jobs.office import Office
from crowdcost.jobs.progress import Progress, progress, quote_of
from crowdcost.jobs.records import stored_drifts
from crowdcost.jobs.requests import take
from crowdcost.jobs.running import Rest, Run
from crowdcost.jobs.settings import Scope, Settings, checked_aims
from crowdcost.jobs.waiting import POLL, Watch
from crowdcost.questionnaire import Questionnaire
from crowdcost.report.text.job import decline_sentence, job_view, round_sentence
from crowdcost.report.view import View
from crowdcost.sources import Source
from crowdcost.targets import Rates

LABELS = "labels.csv"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobStatus(Progress, Result):
    """Where a job stands.

    Attributes:
        state: `new`; `waiting` for answers; `ready` to order more; `done`; or `stopped` short of its target.
        size: The number of tasks.
        unlabelled: The number of tasks that no source has labelled.
        rounds: The number of orders so far.
        spent: What all answers so far have cost.
        unconfirmed: The most that calls whose replies never came may have cost besides. The budget counts it.
        pilot_price: What the pilot costs, once `run` has worked it out and until it is ordered.
        quote: The latest `cost`, `low` and `high` of reaching the target, money spent included.
        experts_alone: What all tasks would cost from the expert source.
        approved: The total up to which `run` may spend without asking again.
        sources: A row per `source`, with its `labels`, money `spent`, `open` labels and `blocked` workers.
        steps: What you must do for the open orders.
        drift: Each `source` whose labels have become worse, since which `round`, and the `workers` at fault.
        certified: Whether every target is proven.
        targets: Each one's `measure` and class `label`, the value `wanted`, the one `proven`, and whether it is `met`.
        bounds: What is proven so far: the `error` or mean `cost`, and by class the `recall` and `precision`. It is
            empty with no expert source, and by question if there are several.
        certificate: The figures of that proof.
        updated: When the ledger last grew.
    """

    def report(self, path: PathLike) -> None:
        """Write one web page that works offline: the result, its proof and its cost. `path` ends in `.html`."""
        from crowdcost.report.pages.job import job_page
        from crowdcost.report.pages.page import check_page, write_page

        check_page(path)
        write_page(path, job_page(self, self.settings))

    def _view(self) -> View:
        return job_view(self, self.settings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JobResult(JobStatus):
    """A job's status, and its `tasks`: each `task`, its `label` so far, a forecast `confidence`, and the `source`."""

    tasks: pl.DataFrame


class Job:
    """A purchase that learns as it buys, and ends with labels and a certificate of their error.

    Args:
        tasks: Ids; or a path or a frame with `task` and what workers are shown.
        classes: The labels that a task can have. For several questions, bought together, a list for each by its name.
            A target then holds for every question, unless it too is given by name.
        tags: A label is a list of any of the `classes`. Each is a yes-or-no question, and a recall is that of a tag.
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
        seed: The same answers and seed give the same orders.
        currency: The sign or code that amounts are shown with.
        rounds: Aim to need at most so many orders. Fewer take less of your time, and cost a little more.
    """

    def __init__(
        self,
        tasks: Readable,
        *,
        classes: Iterable[object] | Mapping[str, Iterable[object]],
        tags: bool = False,
        sources: Iterable[Source],
        target_error: float | str | Mapping[str, float | str] | None = None,
        target_recall: Rates | None = None,
        target_precision: Rates | None = None,
        tolerance: int | Mapping[str, int] | None = None,
        costs: Mapping[tuple[Any, Any], float] | Readable | None = None,
        risk: float | str = USUAL_RISK,
        budget: float | None = None,
        folder: PathLike | None = None,
        seed: int = 0,
        currency: str = "$",
        rounds: int = USUAL_ROUNDS,
    ) -> None:
        asked = Questionnaire.checked(classes, tags)
        settings = Settings.checked(sources, checked_aims(asked, locals()), risk, budget, seed, currency, rounds)
        self._tasks: pl.DataFrame | None = read_tasks(tasks)
        scope = Scope.checked(self._tasks["task"], asked)
        if folder is not None:
            if (folder := _path(folder)).is_file():
                raise InputError(f"{folder} is a file. A job needs a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        self._office = Office(folder)
        self._file: JobFile | None = None
        self._office.set_up(scope, settings)

    @classmethod
    def open(cls, folder: PathLike) -> Self:
        """The job in a folder, with the settings and connectors of its `job.toml`, if it has one."""
        folder = _job_folder(folder)
        file = read_job_file(folder) if (folder / JOB_FILE).exists() else None
        return cls._of(Office(folder), file)

    @classmethod
    def _of(cls, office: Office, file: JobFile | None) -> Self:
        job = cls.__new__(cls)
        job._office, job._file, job._tasks = office, None, None
        if file:
            job._follow(file)
        return job

    def _follow(self, file: JobFile) -> None:
        self._office.set_up(file.scope, file.settings)
        for name, delivery in file.at_hand.items():
            take(self._office, name, delivery)
        self._file, self._tasks = file, file.tasks

    def ask(self) -> pl.DataFrame | None:
        """A row of `task` and `source` for each label that is still wanted, or None when the job is over."""
        return wanted if len(wanted := wanted_labels(self._office.advance())) else None

    def tell(self, answers: Readable) -> tuple[str, ...]:
        """Record answers: a frame of `task`, `source`, `worker` and `label`, and perhaps `confidence` and `cost`.

        With several questions, a column for each stands for `label`. Tags are a list, or text such as `spam|violence`.
        A null label says that the source has no further answer for the task. Answers that the job has already are
        passed over, and the notices that are returned say if any of those had another label.
        """
        return tuple(self._office.tell(answers).notices)

    @property
    def blocked(self) -> pl.DataFrame:
        """The `source` and `worker` of those to keep out, in sources that `can_block`."""
        book = self._office.book
        rows = [(name, worker) for name in book.names for worker in book.blocked(name)]
        return pl.DataFrame(rows, schema={"source": pl.String, "worker": pl.String}, orient="row")

    def quote(self) -> Quote | None:
        """The `cost`, `low` and `high` of the whole job, money spent included. None until the pilot is in."""
        office = self._office
        book = office.advance(lambda _: False)
        if (proposal := office.proposal()) and proposal[-1].kind == "order":
            return quote_of(proposal[-1].facts, book)
        return progress(book).quote

    def status(self) -> JobStatus:
        """Money, open orders and what is proven. Unlike `result`, it fits no model, so it is quick."""
        return _status(self._office)

    def result(self) -> JobResult:
        """The labels and the certificate as they stand, at the end or before."""
        from crowdcost.jobs.final_labels import final_labels

        return JobResult(**vars(self.status()), tasks=final_labels(self._office))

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
                for no answer, or a dict with `label` and any of `confidence`, `cost` and `worker`.
            wait: Keep looking for answers, every `poll` seconds, until the job is over or `confirm` refuses.
        """
        office, names = self._office, (give_up,) if isinstance(give_up, str) else tuple(give_up)
        given = {} if functions is None else functions
        if not isinstance(given, Mapping) or not all(map(callable, given.values())):
            raise InputError("functions must be a dict from a source's name to a function.")
        if self._file is None and not given:
            raise InputError(
                f"This job's sources have no connectors, which {JOB_FILE} sets up. Use ask and tell, or functions."
            )
        notify = notify or (lambda _: None)
        watch = Watch(office, min(checks.amount("poll", poll, zero=False), 86_400), notify)
        voice = _Voice(office, confirm, watch.notify if checks.flag("wait", wait) else notify)
        called, results = set[tuple[int, str]](), list[JobResult]()

        def once() -> Rest | None:
            nonlocal names
            if self._file and office.folder and (office.folder / JOB_FILE).read_bytes() != self._file.content:
                self._follow(read_job_file(office.folder))  # Perhaps for a smaller budget.
            if unknown := [name for name in (*names, *given) if name not in office.book.names]:
                raise InputError(f"The job has no source {listed(unknown)}. It has {listed(office.book.names, 20)}.")
            run = Run(office, self._connectors(given), voice.is_approved, voice.notify, voice.placed, called=called)
            inputs = self._file.inputs if self._file else ()
            output = office.folder and check_output(office.folder / LABELS, inputs=inputs)
            with office.only_run():
                giving_up, names = names, ()  # Only what is open now, and no later order.
                run.go_on(giving_up)
                if (state := self.status().state) not in ("done", "stopped"):
                    return run.rest if state == "waiting" and not voice.has_refused else None
                results.append(self.result())
                if output:
                    write_table(results[0].tasks, output)
            return None

        if wait:
            watch.keep(once)
        else:
            once()
        return results[0] if results else self.status()

    def _connectors(self, functions: Mapping[str, Labeller]) -> dict[str, AnyConnector]:
        book, connectors = self._office.book, dict(self._file.connectors) if self._file else {}
        settings, asked = book.settings, book.scope.asked
        for source in settings.sources:
            if (kind := settings.connectors.get(source.name, FUNCTION)) != FUNCTION:
                if source.name in functions:
                    raise InputError(f'{source.name!r} is of the kind {kind}. A function needs kind = "{FUNCTION}".')
                continue
            # A ledger keeps only the tasks' ids.
            tasks = book.scope.tasks.select("task", data=pl.lit("{}")) if self._tasks is None else self._tasks
            setup = Setup(self._office.folder or Path(), source, tasks, asked, {}, DEFAULTS, settings.seed)
            connectors[source.name] = Function(setup, functions.get(source.name))
        return connectors

    def __repr__(self) -> str:
        return repr(self.status())

    def _repr_html_(self) -> str:
        return self.status()._repr_html_()


def as_last_run(folder: PathLike) -> Job:
    """From the ledger alone, if there is one: a long list of tasks need not be read."""
    folder = _job_folder(folder)
    if (folder / LEDGER).exists() and (office := Office(folder)).has_job():
        return Job._of(office, None)
    return Job._of(Office(folder, keeps=False), read_job_file(folder))


def wanted_labels(book: Book) -> pl.DataFrame:
    task, source = book.wanted()
    return pl.DataFrame({"task": book.scope.tasks["task"].gather(task), "source": pl.Series(book.names).gather(source)})


class _Voice:
    """What a run asks and says. It warns of each drift once, as soon as it is seen."""

    def __init__(
        self, office: Office, confirm: Callable[[JobStatus], bool] | None, notify: Callable[[str], None]
    ) -> None:
        self._office, self._confirm, self.notify = office, confirm, notify
        self.has_refused = False
        self._drifted = {source for source, *_ in stored_drifts(office.book.outlook)}

    def is_approved(self) -> bool:
        if self._confirm is None:
            return True
        status = _status(self._office)
        self._drifted |= {decline.source for decline in status.drift}
        self.has_refused = not self._confirm(status)
        return not self.has_refused

    def placed(self, ordered: dict[str, int]) -> None:
        status = _status(self._office)
        for decline in status.drift:
            if decline.source not in self._drifted:
                self._drifted.add(decline.source)
                self.notify(decline_sentence(decline))
        self.notify(round_sentence(status, status.settings, ordered))


def _status(office: Office) -> JobStatus:
    book = office.book
    settings: Mapping[str, Any] = {
        **book.settings.to_dict(),
        "classes": book.scope.asked.stated(),
        "tags": book.scope.asked.are_tags,
        "folder": office.folder and str(office.folder),
    }
    return JobStatus(**vars(progress(book)), settings=settings)


def _path(folder: object) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"folder must be a path, not {folder!r}.")
    return Path(folder).expanduser()


def _job_folder(folder: PathLike) -> Path:
    path = _path(folder)
    if not (path / JOB_FILE).is_file() and not (path / LEDGER).is_file():
        raise InputError(f"{folder} is not a job's folder: it has no {JOB_FILE}. Make one with crowdcost init.")
    return path
