"""Check that a file's answers are its source's, and were ordered. A crowd's labels must not become the reference."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from crowdcost.connectors.base import EDITION, Delivery
from crowdcost.connectors.files import INBOX
from crowdcost.errors import InputError
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed
from crowdcost.formats.output.sheets import ROW_KEY, SOURCE_KEY
from crowdcost.jobs.answer_log import CURRENT, IS_BOUGHT, IS_LABEL, WITHDRAWN
from crowdcost.jobs.book import Book
from crowdcost.jobs.intake import editions_of
from crowdcost.phrases import counted

_FEWEST_ALIKE = 5  # With fewer rows, two files are often alike by chance.


@dataclass(frozen=True, eq=False)
class Provenance:
    """Of a `delivery` whose tasks are identified. `revise` is how the user starts that command."""

    delivery: Delivery
    source: str
    book: Book
    revise: str

    def check_source(self) -> None:
        """Refuse the job's own output, and what it has taken from another source."""
        if self.delivery.is_marked or self.delivery.answers.is_empty():
            return
        others = self._bought.filter(pl.col("source") != self.source)
        say_so = f"If they do come from {self.source}, say so in a column named {SOURCE_KEY}."
        if named_sources := self._sources_named() & set(self.book.names) - {self.source}:
            raise InputError(
                f"Its column source says that it has labels from {listed(sorted(named_sources))}. {say_so}"
            )
        by_same_workers = others.join(self._rows, on=["task", "worker"], how="semi")
        is_theirs = 2 * by_same_workers.n_unique(["task", "worker"]) > len(self._rows)
        if (original := by_same_workers if is_theirs else self._original_among(others)) is None:
            return
        first, file = original.select("source", "file").row(0)
        withdraw = f" If that one was in the wrong inbox: {self.revise} --withdraw {shlex.quote(file)}" if file else ""
        raise InputError(
            f"The job has these answers already, from {first}{f' in {file}' if file else ''}. Remove this copy. "
            f"{say_so}{withdraw}"
        )

    def check_ordered(self) -> None:
        """Refuse a file that is mostly about tasks that were never ordered, or that repeats a superseded one."""
        rows, book = self._rows.filter(pl.col(EDITION).is_null()), self.book
        if rows.is_empty():
            return
        to_book = f"and count them as paid: {self.revise} --book {shlex.quote(self.delivery.name)}"
        stale = self._bought.filter(pl.col("validity") != CURRENT, source=self.source)
        is_new = self.delivery.name not in book.files.began
        if is_new and self._is_open(rows).any() and (original := self._original_among(stale)) is not None:
            raise InputError(
                f"It repeats {original['file'][0]}, from before those tasks were asked again. If it is a copy, remove "
                f"it. If {self.source} gave the same answers anew, use them, {to_book}"
            )
        task = rows["task"].to_numpy()
        unordered = task[~book.is_used[book.names.index(self.source), task]]
        if 2 * len(unordered) <= len(self._rows):
            return
        elsewhere = (book.open[:, unordered] > 0).sum(axis=1)
        other = book.names[int(elsewhere.argmax())]
        is_misplaced = 2 * elsewhere.max() > len(unordered)
        remedy = f"Most were ordered from {other}: move it to {INBOX}/{other}." if is_misplaced else "Remove it."
        raise InputError(
            f"It has {counted(len(unordered), 'answer')} that nobody ordered from {self.source}. {remedy} Or use "
            f"them as answers from {self.source}, {to_book}"
        )

    def stale_rows(self) -> tuple[str, ...]:
        """A sentence if the file is older than the asking of some of its tasks, and cannot say otherwise."""
        rows = self._rows.filter(pl.col(EDITION).is_null())
        rows = rows.with_columns(source=pl.lit(self.source), edition=pl.col(EDITION))
        latest = self.book.editions.latest[self.book.names.index(self.source), rows["task"].to_numpy()]
        is_stale = editions_of(rows, self.delivery.name, self.book) != pl.Series(latest)
        if not (count := int((is_stale & self._is_open(rows)).sum())):
            return ()
        return (
            f"For {counted(count, 'row')}, this file was there before the task was asked again, and it has no "
            f"{ROW_KEY} to tell the two apart. If they are new answers, put them in a file of another name.",
        )

    @cached_property
    def _rows(self) -> pl.DataFrame:
        answers, scope = self.delivery.answers, self.book.scope
        if answers.is_empty():
            return pl.DataFrame(schema={"task": pl.Int32, "worker": pl.String, "label": pl.Int32, EDITION: pl.Int16})
        task = find_ids(answers["task"], scope.tasks["task"])
        return answers.select("worker", EDITION, task=task, label=scope.asked.codes_of(answers["label"]))

    @property
    def _bought(self) -> pl.DataFrame:
        return self.book.log.rows.filter(IS_BOUGHT, IS_LABEL, pl.col("validity") != WITHDRAWN)

    def _is_open(self, rows: pl.DataFrame) -> pl.Series:
        return pl.Series(self.book.open[self.book.names.index(self.source), rows["task"].to_numpy()] > 0)

    def _sources_named(self) -> set[str]:
        echo = self.delivery.echo()
        column = named(list(echo.columns), "source") if echo else None
        return set(echo.columns[column].drop_nulls().unique()) if echo and column else set()

    def _original_among(self, earlier: pl.DataFrame) -> pl.DataFrame | None:
        """The rows of the file that this one copies: that had every one of its labels, and not twice as many."""
        rows, key = self._rows.drop_nulls("label"), ["task", "worker", "label"]
        if len(rows) < _FEWEST_ALIKE:
            return None
        earlier = earlier.drop_nulls("file").filter(pl.len().over("file") < 2 * len(rows))
        same = earlier.join(rows, on=key, how="semi", nulls_equal=True).filter(pl.len().over("file") >= len(rows))
        return same if len(same) else None
