"""Everything that changes a job. Each change is worked out from the ledger, and counts only once it is in it."""

import secrets
import shlex
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from crowdcost.connectors.connector import IS_UNANSWERED
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.faults import listed
from crowdcost.jobs import labels_file
from crowdcost.jobs.claims import closing_quote, next_order
from crowdcost.jobs.intake.coding import coded_answers
from crowdcost.jobs.intake.roles import BY_CODE, AnswerOrigin, sorted_out
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.ledger.database import LedgerFile
from crowdcost.jobs.ledger.events import Event
from crowdcost.jobs.ledger.format_1 import JOB_ID_DIGITS
from crowdcost.jobs.ledger.vector_cache import VectorCache
from crowdcost.jobs.settings import Scope, Settings
from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_BOUGHT, IS_CHANGE, IS_LABEL
from crowdcost.jobs.state.builder import SETUP, LedgerStateBuilder
from crowdcost.jobs.state.content import Content
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.replay import Replay
from crowdcost.jobs.state.settings_changes import settings_events
from crowdcost.jobs.state.task_vectors import cache_own
from crowdcost.policy.history import JobState

_SEED_BITS = 63  # The most that every JSON and TOML reader takes as a whole number.


@dataclass(frozen=True, kw_only=True)
class IntakeSummary:
    """How many answers were new, and how many changed an earlier one."""

    new: int
    declines: int  # Among the new.
    corrections: int
    notices: tuple[str, ...]

    def sentence(self, origin: str) -> str:
        corrections = f" and {counted(self.corrections, 'correction')}" if self.corrections else ""
        declines = f" Of the new ones, {self.declines:,} declined the task." if self.declines else ""
        return f"Took {counted(self.new, 'new answer')}{corrections} from {origin}.{declines}"


class JobStore:
    def __init__(self, folder: Path | None, *, keeps: bool = True) -> None:
        """Unless it `keeps` its ledger in the folder, it leaves no trace there."""
        self.folder, self._file = folder, LedgerFile(folder if keeps else None)
        self.vectors = VectorCache(folder if keeps else None)
        self._entries = 0  # Of the file, that the state holds.
        self._version = 0
        self._builder: LedgerStateBuilder | None = None
        self._proposal: list[Event] | None = None

    @property
    def ledger(self) -> LedgerState:
        """With whatever other processes have added."""
        if not self.has_job():
            raise InputError(f"{self._file.path} holds no job yet.")
        assert self._builder is not None
        return self._builder.ledger

    @property
    def version(self) -> int:
        """It grows with every change to the job. A note of what was delivered is none."""
        self._catch_up()
        return self._version

    def has_job(self) -> bool:
        self._catch_up()
        return self._builder is not None

    def _catch_up(self) -> None:
        """Add what has been written since the last look, by this process or another."""
        entries = self._file.since(self._entries)
        found = records.events_of(entries)
        if any(isinstance(event, SETUP) for event in found):
            if self._builder:
                found = records.events_of(entries := self._file.since(0))
            self._builder = LedgerStateBuilder(found)
            self._replay, self._proposal = Replay(self._builder.ledger, self.vectors), None
        elif self._builder and found:
            self._builder.add(found)
            if any(event.changes_labels or isinstance(event, events.Ended) for event in found):
                self._proposal = None
        self._version += not all(isinstance(event, events.Delivered) for event in found)
        self._entries = entries[-1].number if entries else self._entries

    def command(self, name: str) -> str:
        """How the user starts a command on this job."""
        return command_line(name, self.folder)

    def only_run(self) -> AbstractContextManager[None]:
        return self._file.only_one("run")

    def only_page(self) -> AbstractContextManager[None]:
        """Two would hand out the same tasks."""
        return self._file.only_one("labelling")

    def can_wait_to_migrate(self, scope: Scope, settings: Settings, content: Content) -> bool:
        """Whether its ledger has these settings, but is of an earlier format or from before jobs kept their content.

        To look at it must not change it.
        """
        if not self.has_job():
            return False
        ledger = self.ledger
        if not self._file.is_older:
            if ledger.kept or not settings.learns:
                return False
            found = settings_events(ledger, scope, settings, content, self.command("revise"))
            return {type(event) for event in found} == {events.ContentKept}
        seed = settings.options.seed or 0  # What no seed meant in format 1.
        as_then = replace(settings, options=settings.options.model_copy(update={"seed": seed}))
        found = settings_events(ledger, scope, as_then, content, self.command("revise"))
        return all(isinstance(event, events.ContentSeen | events.ContentKept) for event in found)

    def set_up(self, scope: Scope, settings: Settings, content: Content | None) -> None:
        """Begin the job, or carry it on under these settings if its certificate allows."""
        if content and settings.learns:
            cache_own(content.display, self.vectors)  # First, so that the ledger names none that is not there.
        if not self.has_job():
            started = events.Started(id=secrets.token_hex(JOB_ID_DIGITS // 2), seed=secrets.randbits(_SEED_BITS))
            shown = content.events(scope.tasks["task"], settings) if content else []
            if self._append([started, *scope.events(), settings.event(), *shown], 0):
                return

        def change(ledger: LedgerState) -> list[Event]:
            return settings_events(ledger, scope, settings, content, self.command("revise"))

        if change(self.ledger):
            with self.only_run():  # A run under way has asked about, and connected to, the settings that it began with.
                self.write(change)

    def write(self, change: Callable[[LedgerState], Sequence[Event]]) -> None:
        """`change` is worked out again if another process writes first."""
        while True:
            ledger, after = self.ledger, self._entries
            if not (found := change(ledger)) or self._append(found, after):
                return

    def write_after(self, version: int, found: Sequence[Event]) -> bool:
        """False, and nothing is written, if the job has changed since that `version`."""
        return self.version == version and (not found or self._append(found, self._entries))

    def _append(self, found: Sequence[Event], after: int) -> bool:
        """The final labels go first, so that no kill can leave them beside a job that has moved on."""
        ledger = self._builder.ledger if self._builder else None
        if self.folder and ledger and ledger.has_ever_ended and any(event.changes_labels for event in found):
            names = labels_file.delivered_files(cleans=bool(ledger.settings.cleaned))
            labels_file.clear(self.folder, ledger.written, names)
        return self._file.append(list(map(records.entry_of, found)), after)

    def tell(self, answers: pl.DataFrame, origin: AnswerOrigin = BY_CODE) -> IntakeSummary:
        """`answers` have the user's ids and classes."""
        return self._keep(lambda ledger: coded_answers(answers, ledger), origin)

    def keep(self, coded: pl.DataFrame, origin: AnswerOrigin) -> IntakeSummary:
        return self._keep(lambda _: coded, origin)

    def _keep(self, coded: Callable[[LedgerState], pl.DataFrame], origin: AnswerOrigin) -> IntakeSummary:
        taken: list[IntakeSummary] = []

        def change(ledger: LedgerState) -> list[Event]:
            rows = sorted_out(coded(ledger), ledger, origin)
            taken.append(_summary_of(rows, ledger))
            return [origin.event(rows)] if len(rows) or origin.digest or origin.calls else []

        self.write(change)
        return taken[-1]

    def close(self, source: str) -> int:
        """Stop waiting for a source. Returns the number of tasks that were open there."""
        ledger = self.ledger
        task = ledger.scope.tasks["task"].filter(ledger.open[ledger.names.index(source)] > 0)
        self.tell(task.to_frame().with_columns(pl.lit(True).alias(IS_UNANSWERED), source=pl.lit(source), label=None))
        return len(task)

    def recorder(self, *, are_open: bool) -> Callable[[pl.DataFrame, AnswerOrigin], None]:
        """A quick `keep` for many small answers, which have their costs and editions.

        Those to labels that `are_open` hold no repeats until someone else writes, so the state need not follow along.
        """
        self._catch_up()
        after = self._entries if are_open else None

        def record(answers: pl.DataFrame, origin: AnswerOrigin) -> None:
            nonlocal after
            bought = answers.with_columns(role=pl.lit(records.BOUGHT))
            if after is not None and self._append([origin.event(bought)], after):
                after += 1
            else:
                after = None
                self.keep(answers, origin)

        return record

    def forget_features(self) -> None:
        """Once the cache may have other vectors than the learner has seen."""
        self._catch_up()
        self._replay.forget_features()
        self._proposal, self._version = None, self._version + 1

    def snapshot(self) -> tuple[LedgerState, int, JobState]:
        """The ledger's state, its version, and the state that the policy sees."""
        return self.ledger, self._version, self._replay.state()[0]

    def proposal(self) -> list[Event]:
        """The events of the next order, or of the end, not yet written. There are none while an order is open."""
        return self._proposed(self.ledger)

    def advance(self, approve: Callable[[list[Event]], bool] | None = None) -> LedgerState:
        """Write orders until one wants a label, or the job ends, or `approve` refuses one. Returns the state then.

        Without `approve`, the orders are for the user's own code to place.
        """
        while proposal := self._proposed(ledger := self.ledger):
            *frozen, last = proposal
            if isinstance(last, events.Ordered):
                if approve and not approve(proposal):
                    break
                last = last.model_copy(update={"by_ask": approve is None})
            # If an order or answers have come meanwhile, the proposal is gone, and nobody has seen its coins.
            self._write_if_current(proposal, [*frozen, last])
        return ledger

    def _write_if_current(self, proposal: list[Event], found: list[Event]) -> None:
        self.write(lambda _: found if self._proposal is proposal else [])

    def _proposed(self, ledger: LedgerState) -> list[Event]:
        """It must not read the ledger again: another process may have ordered since."""
        if ledger.open.any() or ledger.has_ended:
            return []
        if self._proposal is None:
            state, workers = self._replay.state()
            if order := next_order(ledger, state):
                names = [source.name for source in state.sources]
                self._proposal = records.order_events(order, ledger.error_kinds, names, workers)
            else:
                self._proposal = records.ending_events(ledger.offer, closing_quote(ledger, state))
        return self._proposal


def command_line(name: str, folder: Path | None) -> str:
    return f"crowdcost {name} {shlex.quote(str(folder or 'FOLDER'))}"


def _summary_of(rows: pl.DataFrame, ledger: LedgerState) -> IntakeSummary:
    def tasks(among: str) -> str:
        ids = ledger.scope.tasks["task"].gather(rows.filter(among)["task"].unique(maintain_order=True))
        return f"{counted(len(ids), 'task')}: {listed(ids.head(3), total=len(ids))}"

    notices = []
    if rows["differs"].any():
        notices.append(
            f"Kept the first label where another came for the same task ({tasks('differs')}). If the later ones are "
            "right, give them to revise as corrections."
        )
    if rows["is_stale"].any():
        notices.append(
            f"Some answers are from before their tasks were asked again ({tasks('is_stale')}). They do not answer "
            "the new order. Those that were ordered count as paid."
        )
    new = rows.filter(IS_BOUGHT, IS_ANSWER)
    return IntakeSummary(
        new=len(new),
        declines=len(new.filter(~IS_LABEL)),
        corrections=len(rows.filter(IS_CHANGE)),
        notices=tuple(notices),
    )
