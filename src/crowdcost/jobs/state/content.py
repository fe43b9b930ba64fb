"""An answer is an answer to what was shown. The ledger holds a digest of that for each task.

It is a digest of the values and not of their layout, so that anyone can work it out from the table of labels.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.events import ContentSeen, Event
from crowdcost.jobs.settings import Settings
from crowdcost.jobs.state.grouped import grouped_events
from crowdcost.jobs.state.kept_content import kept_events
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.task_vectors import check_meaning

_DIGEST_DIGITS = 16  # Hexadecimal ones.
_BETWEEN_FIELDS, _BETWEEN_RECORDS = "\x1f", "\x1e"


@dataclass(frozen=True, eq=False)
class Content:
    """`columns` are those that people are shown, and any others that the experts' own keys name."""

    display: Display
    columns: tuple[str, ...]
    groups: pl.DataFrame | None = None  # The table of a `Grouping`.

    @classmethod
    def of(cls, display: Display, named: Sequence[str] = ()) -> "Content":
        return cls(display, tuple(sorted({*display.shown, *named} & display.stored.keys())))

    @cached_property
    def digests(self) -> pl.Series:
        return task_digests(self.display.stored, self.columns, len(self.display.tasks))

    def events(self, ids: pl.Series, settings: Settings, ledger: LedgerState | None = None) -> list[Event]:
        """What the `ledger` lacks. `ids` are the job's tasks, in the order of their codes."""
        rows = pl.DataFrame({"task": find_ids(self.display.tasks["task"], ids), "digest": self.digests})
        check_meaning(settings.options.learn, self.display)
        kept = kept_events(self.display, rows, ledger) if settings.learns else []
        return [*self._seen(rows, ledger), *kept, *grouped_events(self.groups, ids, ledger)]

    def _seen(self, rows: pl.DataFrame, ledger: LedgerState | None) -> list[ContentSeen]:
        earlier = recorded_columns(ledger) if ledger else ()
        if not self.columns and not earlier:
            return []
        if ledger:
            rows = rows.filter(pl.col("digest").ne_missing(recorded_digests(ledger).gather(rows["task"])))
        if rows.is_empty() and self.columns == earlier:
            return []
        event = ContentSeen(
            columns=self.columns,
            column_digests=tuple(map(self._column_digest, self.columns)),
            rows=records.packed(rows.sort("task"), records.CONTENT),
        )
        return [event]

    def _column_digest(self, name: str) -> str:
        tasks, cells = self.display.tasks, self.display.stored
        return table_digest(as_text(tasks["task"]), _plain(cells[name]))[:_DIGEST_DIGITS] if name in cells else ""

    def changed_tasks(self, ledger: LedgerState) -> Offsets:
        """Those that have been ordered or answered, and now differ in a column that was shown."""
        if not (columns := recorded_columns(ledger)):
            return np.empty(0, np.int64)
        display = self.display
        now = self.digests if columns == self.columns else task_digests(display.stored, columns, len(display.tasks))
        task = find_ids(display.tasks["task"], ledger.scope.tasks["task"]).astype(np.int64)
        differs = recorded_digests(ledger).gather(task).ne_missing(now).to_numpy()
        return np.sort(task[differs & ledger.is_used[:, task].any(axis=0)])

    def shows_other_columns(self, ledger: LedgerState) -> bool:
        """Than those on which there are orders or answers."""
        return recorded_columns(ledger) not in ((), self.columns) and bool(ledger.is_used.any())

    def check(self, ledger: LedgerState, revise: str) -> None:
        """`revise` is how the user starts that command."""
        remedy = (
            f"have them asked again: {revise} --changed-tasks. In Python, that is "
            "Job.open(folder, as_last_run=True).revise(changed_tasks=...)."
        )
        if len(changed := self.changed_tasks(ledger)):
            ids = ledger.scope.tasks["task"].gather(changed[:5])
            then = zip(ledger.content[-1].columns, ledger.content[-1].column_digests, strict=True)
            columns = [name for name, digest in then if digest != self._column_digest(name)]
            raise InputError(
                f"What is shown of {counted(len(changed), 'task')} has changed since they were ordered, in "
                f"{listed(columns)}: {listed(ids, total=len(changed))}. The job's answers and certificate are about "
                f"what was there then. Put that back, or {remedy} Add --reworded if they still mean the same."
            )
        if self.shows_other_columns(ledger):
            raise InputError(
                f"The job's answers are about the columns {listed(recorded_columns(ledger))}, but people would now be "
                f"shown {listed(self.columns) or 'none'}. Name the earlier ones in show, or {remedy}"
            )


def recorded_columns(ledger: LedgerState) -> tuple[str, ...]:
    return ledger.content[-1].columns if ledger.content else ()


def recorded_digests(ledger: LedgerState) -> pl.Series:
    """By task, or null."""
    rows = records.unpacked(ledger.content, records.CONTENT).unique("task", keep="last")
    return pl.repeat(None, len(ledger.offered), dtype=pl.String, eager=True).scatter(rows["task"], rows["digest"])


def task_digests(cells: Mapping[str, pl.Series], columns: Sequence[str], size: int) -> pl.Series:
    """An absent column is an empty one."""
    texts = pl.repeat("", size, eager=True)
    for name in columns:
        if name in cells:
            texts += (name + _BETWEEN_FIELDS + _plain(cells[name]) + _BETWEEN_RECORDS).fill_null("")
    return pl.Series(
        "digest", [hashlib.sha256(text.encode()).hexdigest()[:_DIGEST_DIGITS] for text in texts], pl.String
    )


def _plain(cells: pl.Series) -> pl.Series:
    """Outer spaces, line endings and a whole number's `.0` make no difference."""
    text = cells.str.replace_all(r"\r\n?", "\n").str.strip_chars().replace("", None)
    return text.str.replace(r"^(-?\d+)\.0$", "$1")


def table_digest(ids: pl.Series, values: pl.Series) -> str:
    """Of a text for each task, whatever the order of the rows."""
    rows = pl.DataFrame({"id": ids, "value": values.fill_null("")}).sort("id")
    lines = rows["id"] + _BETWEEN_FIELDS + rows["value"] + _BETWEEN_RECORDS
    return hashlib.sha256(lines.str.join().item().encode()).hexdigest()
