"""Check that a file's answers are its source's, and were ordered. A crowd's labels must not become the reference."""

import shlex
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from crowdcost.connectors.connector import EDITION, Delivery
from crowdcost.connectors.files import INBOX
from crowdcost.core.errors import InputError
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed
from crowdcost.formats.output.sheets import ROW_KEY, SOURCE_KEY
from crowdcost.jobs.state.answer_log import IS_BOUGHT, IS_LABEL, WITHDRAWN
from crowdcost.jobs.state.content import recorded_columns
from crowdcost.jobs.state.ledger_state import LedgerState

_FEWEST_ALIKE = 5  # With fewer rows, two files are often alike by chance.


@dataclass(frozen=True, eq=False)
class Provenance:
    """Of a `delivery` whose tasks are identified. `revise` is how the user starts that command."""

    delivery: Delivery
    source: str
    ledger: LedgerState
    revise: str

    def doubt_of_source(self) -> str | None:
        """A sentence if it seems to be the job's own output, or what the job has taken from another source."""
        if self.delivery.is_marked or self.delivery.answers.is_empty():
            return None
        if named_sources := (self._sources_named() & set(self.ledger.names)) - {self.source}:
            return f"Its column source says that it has labels from {listed(sorted(named_sources))}."
        if (original := self._original()) is None:
            return None
        first, file = original.select("source", "file").row(0)
        return f"The job has these very answers already, from {first}{f' in {file}' if file else ''}."

    def check(self) -> None:
        """Refuse a file whose source is in doubt, or that is mostly about tasks that were never ordered from it."""
        ledger = self.ledger
        if doubt := self.doubt_of_source():
            raise InputError(
                f"{doubt} If this is a copy, remove it; if the other was in the wrong inbox, withdraw that. If they do "
                f"come from {self.source}, say so in a column named {SOURCE_KEY}, or run: {self._to_book}"
            )
        task = self._rows.filter(pl.col(EDITION).is_null())["task"].to_numpy()
        unordered = task[~ledger.is_used[ledger.names.index(self.source), task]] if len(task) else task
        if 2 * len(unordered) <= len(self._rows):
            return
        elsewhere = (ledger.open[:, unordered] > 0).sum(axis=1)
        other = ledger.names[int(elsewhere.argmax())]
        is_misplaced = 2 * elsewhere.max() > len(unordered)
        remedy = f"Most were ordered from {other}: move it to {INBOX}/{other}." if is_misplaced else "Remove it."
        raise InputError(
            f"It has {counted(len(unordered), 'answer')} that nobody ordered from {self.source}. {remedy} Or use "
            f"them as answers from {self.source}, and count them as paid: {self._to_book}"
        )

    def undated_rows(self) -> tuple[str, ...]:
        """A sentence if some rows may answer an open order, or else one from before their tasks were asked again."""
        ledger, code = self.ledger, self.ledger.names.index(self.source)
        task = self._rows.filter(pl.col(EDITION).is_null())["task"].to_numpy()
        if not (count := int(((ledger.editions.latest[code, task] > 0) & (ledger.ordered.out[code, task] > 0)).sum())):
            return ()
        return (
            f"The tasks of {counted(count, 'row')} were asked again, and with no {ROW_KEY} those rows may be old "
            f"answers. If they answer the new order, run: {self._to_book}",
        )

    @property
    def _to_book(self) -> str:
        return f"{self.revise} --book {shlex.quote(self.delivery.name)}"

    @cached_property
    def _rows(self) -> pl.DataFrame:
        answers, scope = self.delivery.answers, self.ledger.scope
        if answers.is_empty():
            return pl.DataFrame(schema={"task": pl.Int32, "worker": pl.String, "label": pl.Int32, EDITION: pl.Int16})
        task = find_ids(answers["task"], scope.tasks["task"])
        return answers.select("worker", EDITION, task=task, label=scope.asked.codes_of(answers["label"]))

    def _sources_named(self) -> set[str]:
        """In a column that is not the tasks' own."""
        raw_rows = self.delivery.raw_rows()
        columns = raw_rows.columns if raw_rows else {}
        is_tasks_own = named(recorded_columns(self.ledger), "source") and not named(list(columns), "source_data")
        column = None if is_tasks_own else named(list(columns), "source")
        return set(columns[column].drop_nulls().unique()) if column else set()

    def _original(self) -> pl.DataFrame | None:
        """The rows of other sources that this file copies.

        Named workers give a copy away. Without them, the experts may simply agree with a judge on part of its file.
        """
        rows, same = self._rows.drop_nulls("label"), ["task", "worker"]
        if len(rows) < _FEWEST_ALIKE:
            return None
        others = self.ledger.log.rows.filter(IS_BOUGHT, IS_LABEL, pl.col("validity") != WITHDRAWN)
        others = others.filter(pl.col("source") != self.source)
        by_same_workers = rows.join(others, on=same, how="semi")
        if (
            2 * len(by_same_workers) > len(rows)
            and by_same_workers.join(others, on=[*same, "label"], how="anti").is_empty()
        ):
            return others.join(rows, on=same, how="semi")
        of_its_size = others.drop_nulls("file").filter(pl.len().over("file") < 2 * len(rows))
        alike = of_its_size.join(rows, on=[*same, "label"], how="semi", nulls_equal=True)
        whole = alike.filter(pl.len().over("file") >= len(rows))
        return whole if len(whole) else None
