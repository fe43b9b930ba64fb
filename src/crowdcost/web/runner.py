"""Carries the job on behind the page. Where `crowdcost run` would ask in the terminal, it leaves a `Question`."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Condition, Lock
from typing import Literal

from crowdcost.api.job_status import JobStatus, status_of
from crowdcost.connectors.connector import RUN_AGAIN
from crowdcost.core.errors import InputError
from crowdcost.jobs.ledger.database import Busy
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.results.progress import state_of
from crowdcost.jobs.revising import Change, make_change
from crowdcost.jobs.running.run import PausedSources, Run, UnreadableFile
from crowdcost.jobs.running.waiting import Backoff
from crowdcost.policy.defaults import USUAL_POLL

_GLANCE = 1.0  # Seconds between looks for what the user has done outside the page.
_PATIENCE = 15.0  # Seconds that a change waits for its turn. A fit takes less, and calls can take hours.


@dataclass(frozen=True, eq=False)
class Question:
    """The job goes on only if the owner agrees to the price in this `status`."""

    status: JobStatus

    @property
    def is_about(self) -> Literal["vectors", "pilot", "job"]:
        """A source's trial, and what is asked again after a revision, count as a pilot."""
        if self.status.vectors_price:
            return "vectors"
        return "job" if self.status.pilot_price is None else "pilot"

    @property
    def is_needless(self) -> bool:
        """If a start is free. The rest of a job is asked about even then, as it takes time."""
        status = self.status
        if self.is_about == "job":
            return not status.rounds and status.quote is not None and status.quote.high == 0
        return self.is_about == "pilot" and status.pilot_price == 0

    @property
    def key(self) -> str:
        """A consent names it, and so cannot pass for one to another price."""
        status = self.status
        terms = status.pilot_price, status.vectors_price, status.quote, status.effort, status.spent
        return hashlib.sha256(repr(terms).encode()).hexdigest()


class Runner:
    """The `User` of the job's `Run`. `keep` belongs in the main thread, so that Ctrl-C waits for calls under way.

    The page's threads read the public attributes. `before` is the status with the last quote before a change.
    """

    def __init__(self, job: LoadedJob, say: Callable[[str], None], *, agrees_to_all: bool) -> None:
        self.job, self._say, self._agrees_to_all = job, say, agrees_to_all
        self.question: Question | None = None
        self.before: JobStatus | None = None
        self.fault: str | None = None
        self.notices: list[str] = []
        self.news = 0  # It grows whenever any of those may have changed.

        self._turn = Lock()  # Whoever holds it may use the `job`.
        self._changed = Condition()
        self._wakes, self._wakes_served, self._is_stopping = 1, 0, False
        self._run, self._backoff = Run(job, self, {}, ()), Backoff(job.store, USUAL_POLL)
        self._asked: Question | None = None  # In the look under way.
        self._agreed: str | None = None
        self._said: set[str] = set()

    def keep(self) -> None:
        """Look at the job whenever there is cause, until `stop`."""
        while not self._is_stopping:
            wakes = self._wakes
            with self._turn:
                delay, version = self._look(), self.job.store.version
            with self._changed:
                self._wakes_served = wakes
                self._tell_news()
            self._rest(time.monotonic() + delay, version)

    def _look(self) -> float:
        """Returns the seconds after which another is due, with no further cause."""
        paused: PausedSources | None = None
        self._asked, self.notices, fault = None, [], None
        try:
            paused = self._run.look()
            if paused is None and not self._asked and state_of(self.job.store.ledger) in ("new", "ready"):
                paused = PausedSources()  # The vectors for the next round could not be had.
        except (Busy, UnreadableFile) as error:  # These pass by themselves.
            paused, fault = PausedSources(), str(error)
        except (InputError, OSError) as error:
            fault = str(error)
        if fault and fault != self.fault:
            self._say(f"Error: {fault}")
        self.question, self.fault, self._agreed = self._asked, fault, None
        return math.inf if paused is None else self._backoff.after_look(paused)

    def _rest(self, until: float, version: int) -> None:
        while time.monotonic() < until:
            with self._changed:
                if self._changed.wait_for(lambda: self.is_behind or self._is_stopping, _GLANCE):
                    return
            with self._turn:
                if self._has_changed_outside(version):
                    self.wake()

    def _has_changed_outside(self, version: int) -> bool:
        """While tasks are out on the page, their answers are no cause. After a fault, the user says when to retry."""
        job, ledger = self.job, self.job.store.ledger
        if job.file and job.file.has_changed():
            return not self.fault
        on_page = ledger.settings.page
        return job.store.version != version and not (on_page and ledger.ordered.out[ledger.names.index(on_page)].any())

    # For the page's threads.

    @property
    def is_behind(self) -> bool:
        """Whether something has happened that it has not dealt with yet."""
        return self._wakes_served < self._wakes

    def wake(self) -> None:
        with self._changed:
            self._wakes += 1
            self._tell_news()

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._tell_news()

    def wait_for_news(self, known: int, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.news != known, seconds)

    def agree(self, key: str) -> Question:
        with self.taking_turn():
            if (question := self.question) is None or question.key != key:
                raise InputError("The price has changed meanwhile. Look at the new one.")
            self._agreed = key
            if question.is_about == "job":
                self.before = None
            self._start_again()
        return question

    def retry(self, give_up: Sequence[str] = ()) -> None:
        """Tasks that have failed get new tries."""
        with self.taking_turn():
            self.job.check_sources(give_up)
            self._start_again(give_up)

    def change(self, plan: Callable[[LoadedJob], Change]) -> Sequence[str]:
        """Returns what was done."""
        with self.taking_turn():
            self.job.apply_changes()
            sentences = make_change(self.job.store, lambda: plan(self.job), None)
            if self.question and self.question.status.quote:
                self.before = self.question.status
            self.job.apply_changes()
            self._start_again()
        return sentences

    @contextmanager
    def taking_turn(self) -> Iterator[None]:
        if not self._turn.acquire(timeout=_PATIENCE):
            raise InputError("The job is busy, so nothing was changed. Try again once its calls are in.")
        try:
            yield
        finally:
            self._turn.release()

    def _start_again(self, give_up: Sequence[str] = ()) -> None:
        self._run, self.question = Run(self.job, self, {}, give_up), None
        self.wake()

    def _tell_news(self) -> None:
        with self._changed:
            self.news += 1
            self._changed.notify_all()

    # For the `Run`.

    def agrees(self) -> bool:
        question = Question(status_of(self.job.store))
        agreed, self._agreed = self._agreed, None
        if self._agrees_to_all or question.key == agreed or question.is_needless:
            return True
        self._asked = question
        return False

    def notify(self, notice: str) -> None:
        notice = notice.removesuffix(RUN_AGAIN)
        self.notices = [*self.notices, notice]
        if notice not in self._said:
            self._said.add(notice)
            self._say(notice)
        self._tell_news()

    def on_order(self, labels: dict[str, int]) -> None:
        self.question = self.fault = None
        self._tell_news()

    def on_end(self) -> None:
        self.notify(repr(status_of(self.job.store)))
        self.notices = []
