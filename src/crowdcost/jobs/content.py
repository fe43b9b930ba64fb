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
from crowdcost.errors import InputError
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.jobs import records
from crowdcost.jobs.book import Book
from crowdcost.jobs.events import ContentSeen
from crowdcost.labels import Offsets
from crowdcost.phrases import counted

_DIGEST_DIGITS = 16  # Hexadecimal ones.
_BETWEEN_FIELDS, _BETWEEN_RECORDS = "\x1f", "\x1e"


@dataclass(frozen=True, eq=False)
class Content:
    """`columns` are those that people are shown, and any others that the experts' own keys name."""

    display: Display
    columns: tuple[str, ...]

    @classmethod
    def of(cls, display: Display, named: Sequence[str] = ()) -> "Content":
        return cls(display, tuple(sorted({*display.shown, *named} & display.stored.keys())))

    @cached_property
    def digests(self) -> pl.Series:
        return task_digests(self.display.stored, self.columns, len(self.display.tasks))

    def events(self, ids: pl.Series, book: Book | None = None) -> list[ContentSeen]:
        """What the `book` lacks. `ids` are the job's tasks, in the order of their codes."""
        earlier = recorded_columns(book) if book else ()
        if not self.columns and not earlier:
            return []
        rows = pl.DataFrame({"task": find_ids(self.display.tasks["task"], ids), "digest": self.digests})
        if book:
            rows = rows.filter(pl.col("digest").ne_missing(recorded_digests(book).gather(rows["task"])))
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

    def changed_tasks(self, book: Book) -> Offsets:
        """Those that have been ordered or answered, and now differ in a column that was shown."""
        if not (columns := recorded_columns(book)):
            return np.empty(0, np.int64)
        display = self.display
        now = self.digests if columns == self.columns else task_digests(display.stored, columns, len(display.tasks))
        task = find_ids(display.tasks["task"], book.scope.tasks["task"]).astype(np.int64)
        differs = recorded_digests(book).gather(task).ne_missing(now).to_numpy()
        return np.sort(task[differs & book.is_used[:, task].any(axis=0)])

    def shows_other_columns(self, book: Book) -> bool:
        """Than those on which there are orders or answers."""
        return recorded_columns(book) not in ((), self.columns) and bool(book.is_used.any())

    def check(self, book: Book, revise: str) -> None:
        """`revise` is how the user starts that command."""
        remedy = (
            f"have them asked again: {revise} --changed-tasks. In Python, that is "
            "Job.open(folder, as_last_run=True).revise(changed_tasks=...)."
        )
        if len(changed := self.changed_tasks(book)):
            ids = book.scope.tasks["task"].gather(changed[:5])
            then = zip(book.content[-1].columns, book.content[-1].column_digests, strict=True)
            columns = [name for name, digest in then if digest != self._column_digest(name)]
            raise InputError(
                f"What is shown of {counted(len(changed), 'task')} has changed since they were ordered, in "
                f"{listed(columns)}: {listed(ids, total=len(changed))}. The job's answers and certificate are about "
                f"what was there then. Put that back, or {remedy} Add --reworded if they still mean the same."
            )
        if self.shows_other_columns(book):
            raise InputError(
                f"The job's answers are about the columns {listed(recorded_columns(book))}, but people would now be "
                f"shown {listed(self.columns) or 'none'}. Name the earlier ones in show, or {remedy}"
            )


def recorded_columns(book: Book) -> tuple[str, ...]:
    return book.content[-1].columns if book.content else ()


def recorded_digests(book: Book) -> pl.Series:
    """By task, or null."""
    rows = records.unpacked(book.content, records.CONTENT).unique("task", keep="last")
    return pl.repeat(None, len(book.offered), dtype=pl.String, eager=True).scatter(rows["task"], rows["digest"])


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
