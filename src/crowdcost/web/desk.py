"""Hands the open tasks out to tabs, and writes their answers into the ledger."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdcost.connectors.connector import EDITION, USUAL_SECONDS
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.streams import Stream
from crowdcost.jobs.intake.roles import AnswerOrigin
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.loaded_job import LoadedJob
from crowdcost.jobs.revising.corrections import correct
from crowdcost.jobs.revising.undoing import undo
from crowdcost.jobs.state.answer_log import ANSWER, IS_INHERITED, as_corrected, deciding
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.store import JobStore
from crowdcost.web.access import OWNER

# In seconds. A hidden tab is let ask for news only once a minute, so one that is silent for longer has gone.
_GONE = 150
_LONGEST_THOUGHT = 120  # After this, someone has taken a break, and the round need not wait for them.
_RECENT, _FEWEST_TIMED = 100, 5  # Answers, that show someone's pace.


class Visitor(NamedTuple):
    member: str
    tab: str


class Answer(NamedTuple):
    """A `task`, and the code of its label or of a decline."""

    task: int
    code: int


@dataclass
class _Lease:
    """A tab has been `shown` this task, and was last `seen` with it."""

    task: int
    shown: float
    seen: float


class Desk:
    """It keeps nothing that a kill could lose but who is looking at what. One thread may use it at a time."""

    def __init__(self, folder: Path) -> None:
        self.store = JobStore(folder)
        self._leases: dict[Visitor, _Lease] = {}
        self._seconds = defaultdict[str, deque[float]](lambda: deque(maxlen=_RECENT))
        self._corrected: dict[str, int] = {}  # By member: the task, if a correction is the last thing that they did.
        self._order: Offsets = np.empty(0, np.int64)

    @property
    def source(self) -> str:
        if (name := self.store.ledger.settings.page) is None:
            raise InputError('No source of this job has kind = "page" any longer.')
        return name

    @property
    def is_expert(self) -> bool:
        return self.source == self.store.ledger.expert

    def wanted(self) -> Offsets:
        """[task]: the answers that have been agreed to, and are still to come."""
        ledger = self.store.ledger
        source, task = ledger.affordable(ledger.ordered.out)
        return np.bincount(task[source == ledger.names.index(self.source)], minlength=len(ledger.offered))

    def edition(self, task: int) -> int:
        ledger = self.store.ledger
        return int(ledger.editions.latest[ledger.names.index(self.source), task])

    def was_ordered(self, task: int) -> bool:
        ledger = self.store.ledger
        return 0 <= task < len(ledger.offered) and bool(ledger.ordered.round[ledger.names.index(self.source), task])

    def task_for(self, visitor: Visitor) -> int | None:
        """The one that this tab has, or else the next that no other has."""
        now, wanted = time.monotonic(), self.wanted()
        if not self.is_expert:  # A pool's labels for one task must come from different people.
            wanted[self._answers_of(visitor.member)["task"].to_numpy()] = 0
        if (own := self._leases.get(visitor)) and wanted[own.task]:
            own.seen = now
            return own.task
        self._leases = {tab: one for tab, one in self._leases.items() if tab != visitor and now - one.seen < _GONE}
        task = self._first_free(wanted, visitor.member, self._leases)
        if task is None:  # The last ones must not wait for one's own other tab, or for someone who has left their seat.
            at_work = [tab for tab, one in self._leases.items() if now - one.shown < _LONGEST_THOUGHT]
            task = self._first_free(wanted, visitor.member, [tab for tab in at_work if tab.member != visitor.member])
        if task is not None:
            self._leases[visitor] = _Lease(task, now, now)
        return task

    def _first_free(self, wanted: Offsets, member: str, holders: Collection[Visitor]) -> int | None:
        """In a secret order, so that nothing tells a spot check from a hard task."""
        if len(self._order) != len(wanted):
            self._order = Stream.PAGE_ORDER.rng(self.store.ledger.started.seed).permutation(len(wanted))
        held = Counter(self._leases[tab].task for tab in holders)
        own = {self._leases[tab].task for tab in holders if tab.member == member}
        queue = map(int, self._order[wanted[self._order] > 0])
        return next((task for task in queue if held[task] < wanted[task] and task not in own), None)

    def leave(self, visitor: Visitor) -> None:
        self._leases.pop(visitor, None)

    def seconds_per_answer(self, member: str) -> int:
        own = self._seconds[member]
        return max(round(fmean(own)), 1) if len(own) >= _FEWEST_TIMED else USUAL_SECONDS

    def answer(self, visitor: Visitor, task: int, edition: int, label: str | None) -> str:
        """A `label` of None declines the task. Returns a remark, if the answer is not the one that counts."""
        if not self.was_ordered(task) or not 0 <= edition <= self.edition(task):
            raise InputError("The job has not asked for that task.")
        ledger, is_current = self.store.ledger, edition == self.edition(task)
        is_late = is_current and not ledger.open[ledger.names.index(self.source), task]
        if is_late and self.is_expert and label and ledger.reference.answer[task] == ledger.scope.asked.code(label):
            return ""
        frame = self._frame(visitor.member, task, label).with_columns(**{EDITION: edition})
        taken = self.store.tell(frame, AnswerOrigin(source=self.source, books_unordered=False))
        self._corrected.pop(visitor.member, None)
        if (lease := self._leases.pop(visitor, None)) and lease.task == task:
            self._seconds[visitor.member].append(min(time.monotonic() - lease.shown, _LONGEST_THOUGHT))
        if not is_current:
            return "That task or the guideline changed while you looked at it, so it may come again."
        if not taken.new and (is_late or taken.notices):
            return "That task had been answered meanwhile, in another tab or by a teammate. The first answer counts."
        return ""

    def last_answer(self, member: str) -> Answer | None:
        if member in self._corrected:
            return self.correctable(member, self._corrected[member])
        rows = self._answers_of(member).tail(1)
        return Answer(*rows.select("task", ANSWER).row(0)) if len(rows) else None

    def undo(self, visitor: Visitor, task: int) -> bool:
        """Whether the task is open again, and this tab's. If not, its answer can only be corrected."""
        found: list[Event] = []

        def change(ledger: LedgerState) -> list[Event]:
            found[:] = undo(ledger, self.source, visitor.member, task)
            return found

        self.store.write(change)
        if found:
            self._leases[visitor] = _Lease(task, now := time.monotonic(), now)
        return bool(found)

    def correctable(self, member: str, task: int) -> Answer | None:
        """The answer as it stands, if it is theirs to change. The owner may change any of the experts'."""
        is_theirs = member == OWNER and self.is_expert
        rows = deciding(self.store.ledger.log.current(self.source)) if is_theirs else self._answers_of(member)
        rows = rows.filter(task=task)
        return Answer(*rows.select("task", ANSWER).row(-1)) if len(rows) else None

    def correct(self, member: str, task: int, label: str | None) -> bool:
        """Whether that has changed the answer."""
        if (before := self.correctable(member, task)) is None:
            raise InputError("That task has no answer of yours to change.")
        frame = self._frame(member, task, label or self.store.ledger.scope.asked.decline_words[0])
        frame = frame.drop("worker") if self.is_expert else frame
        self.store.write(lambda _: correct(LoadedJob(self.store), frame, [self.source]).events)
        self._corrected[member] = task
        return self.correctable(member, task) != before

    def _frame(self, member: str, task: int, label: str | None) -> pl.DataFrame:
        ids = self.store.ledger.scope.tasks["task"].slice(task, 1).to_frame()
        return ids.with_columns(source=pl.lit(self.source), worker=pl.lit(member), label=pl.lit(label, pl.String))

    def _answers_of(self, member: str) -> pl.DataFrame:
        """In the order given, each as it was last corrected."""
        return as_corrected(self.store.ledger.log.current(self.source).filter(~IS_INHERITED, worker=member))
