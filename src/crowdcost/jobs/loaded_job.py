"""A job in hand: its store, with the tasks and the `job.toml` that the ledger does not keep."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import polars as pl

from crowdcost.connectors.connector import Connector, Delivery, Setup
from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.task_files.vectors import VECTOR
from crowdcost.jobs.embedding import Embedder
from crowdcost.jobs.folder.job_file import JOB_FILE, Connected, JobFile, read_job_file
from crowdcost.jobs.following.inheriting import Following
from crowdcost.jobs.inbox import take_at_hand
from crowdcost.jobs.ledger import events
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.results.answer_tables import wanted_labels
from crowdcost.jobs.results.final_labels import FinalLabels, deliver, final_labels
from crowdcost.jobs.results.progress import progress, quote_of
from crowdcost.jobs.settings import Scope
from crowdcost.jobs.store import JobStore
from crowdcost.policy.history import Quote


class LoadedJob:
    """It has a `display` if its tasks were read, and a `file` if it was opened from a `job.toml`."""

    def __init__(self, store: JobStore, display: Display | None = None) -> None:
        self.store, self.display = store, display
        self.embedder = Embedder(store)
        self.file: JobFile | None = None
        self.connectors: Mapping[str, Connector] = {}
        self._is_file_applied = False  # Whether the ledger has taken it in.
        self._final: FinalLabels | None = None

    @classmethod
    def start(cls, folder: Path | None, scope: Scope, connected: Connected, following: Following | None) -> Self:
        """A folder that holds this job already is carried on. With none, the job lives in memory."""
        if folder is not None:
            if folder.is_file():
                raise InputError(f"{folder} is a file. A job needs a folder.")
            folder.mkdir(parents=True, exist_ok=True)
        display = connected.content.display
        job = cls(JobStore(folder), display)
        # Bare ids say nothing of the content, and so cannot contradict the ledger.
        is_bare = not display.stored and (not display.shown or (job.store.has_job() and job.store.ledger.content))
        has_more = VECTOR in display.tasks.columns or connected.content.groups is not None
        with job._inheriting(following, display):
            job.store.set_up(scope, connected.settings, None if is_bare and not has_more else connected.content)
        job._take_at_hand(connected.at_hand)
        job.connectors = connected.connectors
        return job

    @classmethod
    def open(cls, name: object, *, as_last_run: bool = False) -> Self:
        """The job in the folder of this name. `as_last_run` reads only the ledger, and changes nothing."""
        folder = folder_path(name)
        if not (folder / JOB_FILE).is_file() and not (folder / LEDGER).is_file():
            raise InputError(f"{name} is not a job's folder: it has no {JOB_FILE}. Make one with crowdcost init.")
        if as_last_run and (folder / LEDGER).exists() and (store := JobStore(folder)).has_job():
            return cls(store)
        file = _file_in(folder)
        job = cls(JobStore(folder, keeps=not as_last_run))
        if file and job.store.can_wait_to_migrate(file.scope, file.settings, file.content):
            job.file, job.display, job.connectors = file, file.content.display, file.connectors
        elif file:
            job._apply(file)
        return job

    # A round by the user's own code: `ask`, and then `store.tell`.

    def ask(self) -> pl.DataFrame | None:
        """The open labels, after ordering the next round if there are none. None when the job is over."""
        self.apply_changes()
        self.store.write(lambda ledger: [] if ledger.editions.is_announced else [events.Announced()])
        self.embedder.prepare()
        ledger = self.store.advance()
        if len(wanted := wanted_labels(ledger)):
            return wanted
        if ledger.delivered is None:
            deliver(self.store, self.final_labels(), None, None)
        return None

    def quote(self) -> Quote | None:
        """That of the next order, which is worked out but not placed."""
        self.embedder.prepare_without_calls()
        ledger = self.store.advance(approve=lambda _: False)
        proposal = self.store.proposal()
        if proposal and isinstance(order := proposal[-1], events.Ordered):
            return quote_of(order, ledger)
        return progress(self.store).quote

    def final_labels(self) -> FinalLabels:
        """They take a fit of the models, so they are kept until the job changes."""
        if self._final is None or self._final.version != self.store.version:
            self._final = final_labels(self.store)
        return self._final

    # The user's files, which may change at any time.

    def apply_changes(self) -> None:
        """Take `job.toml` and the tasks in as they are now: perhaps a smaller budget, or tasks that are refused."""
        if self.file and self.store.folder and self.file.has_changed():
            self._apply(read_job_file(self.store.folder))
        elif self.file and not self._is_file_applied:
            self._apply(self.file)

    def _apply(self, file: JobFile) -> None:
        following = Following(earlier=file.folder / folder_path(file.after), name=file.after) if file.after else None
        with self._inheriting(following, file.content.display):
            self.store.set_up(file.scope, file.settings, file.content)
        self._take_at_hand(file.at_hand)
        self.file, self.display, self.connectors = file, file.content.display, file.connectors
        self._is_file_applied = True

    @contextmanager
    def _inheriting(self, following: Following | None, display: Display) -> Iterator[None]:
        """Around the job's set-up. A job that cannot follow is refused before that changes it."""
        if following:
            following.check(self.store)
        yield
        if following:
            following.apply(self.store, display)

    def _take_at_hand(self, at_hand: Mapping[str, Delivery]) -> None:
        """After what is inherited, so that a label which repeats that is not paid for."""
        for name, delivery in at_hand.items():
            take_at_hand(self.store, name, delivery)

    def ensure_ledger(self) -> None:
        """A job that has never run, and was only being looked at, has none in its folder yet."""
        folder = self.store.folder
        if self.file and folder and not (folder / LEDGER).exists():
            self.store, self._final = JobStore(folder), None
            self.embedder = Embedder(self.store)
            self._apply(self.file)

    def current_file(self) -> JobFile | None:
        """`job.toml` as it stands now, which the job may not have taken in."""
        if self.file and not self.file.has_changed():
            return self.file
        return _file_in(self.store.folder)

    def check_content(self) -> None:
        """Refuse to speak for tasks that have changed. A job with no `display` gets one from this look at them.

        Any other fault of `job.toml` is left for `run` to explain.
        """
        try:
            file = self.current_file()
        except InputError:
            return
        ledger = self.store.ledger
        if file and not ledger.scope.changed_tasks(file.scope):
            file.content.check(ledger, self.store.command("revise"))
            self.display = self.display or file.content.display

    # The sources.

    def check_sources(self, names: Iterable[str]) -> None:
        known = self.store.ledger.names
        if unknown := [name for name in names if name not in known]:
            raise InputError(f"The job has no source {listed(unknown)}. It has {listed(known, 20)}.")

    def display_or_ids(self) -> Display:
        scope = self.store.ledger.scope
        return self.display or Display.of_ids(scope.tasks["task"], scope.asked)

    def plain_setup(self, name: str) -> Setup:
        """For a source that has no table in `job.toml`."""
        ledger = self.store.ledger
        source = ledger.settings.sources[ledger.names.index(name)]
        return ledger.settings.setup_for(source, self.store.folder or Path(), self.display_or_ids(), ledger.scope.asked)

    def current_setup(self, name: str) -> Setup:
        file = self.current_file()
        return file.setups[name] if file and name in file.setups else self.plain_setup(name)


def folder_path(folder: object, name: str = "folder") -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {folder!r}.")
    return Path(folder).expanduser()


def _file_in(folder: Path | None) -> JobFile | None:
    return read_job_file(folder) if folder and (folder / JOB_FILE).exists() else None
