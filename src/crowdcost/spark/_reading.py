"""One partition's rows, through the rules of `read`. This runs on executors."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Votes
from crowdcost.formats.cleaning.assembly import assign_answers, nameless_rows
from crowdcost.formats.cleaning.matching import code_ids, find_ids
from crowdcost.formats.cleaning.repeats import REPEATED, sort_rows
from crowdcost.formats.cleaning.rules import as_text, is_empty, tidy
from crowdcost.formats.cleaning.times import possible_times
from crowdcost.formats.coding import Coded, recode, tally
from crowdcost.formats.rows import KINDS, Kind, KnownAnswers, RowNumbers
from crowdcost.spark._blocks import Block
from crowdcost.spark._findings import ReadSummary, Strays
from crowdcost.spark._frames import FRAME
from crowdcost.spark._scores import read_scores
from crowdcost.spark._survey import Classes

_CHANGED = (
    f"{FRAME} gave other rows when it was read a second time. "
    "Read a fixed version of the table, or write the frame out first."
)


@dataclass(frozen=True, eq=False)
class Reader:
    """What a partition must know of the whole table."""

    workers: pl.Series
    classes: Classes
    dates: pl.Series | None
    score_shapes: pl.Series | None
    # The user's name for the column of times, and whether they named it.
    clock: str
    is_clock_named: bool

    def read(self, rows: pl.DataFrame) -> tuple[Block | None, ReadSummary]:
        """Bad input is returned among the findings: if raised, Spark would retry it, and then bury the message."""
        found = ReadSummary(np.zeros(len(self.workers), np.bool_), np.zeros(len(self.classes.names), np.int64))
        try:
            block = self._read(rows, found)
        except InputError as error:
            found.faults.append(str(error))
            return None, found
        return (block if block.votes.tasks else None), found

    def _read(self, rows: pl.DataFrame, found: ReadSummary) -> Block:
        labels = rows.filter(pl.col("origin").is_null())
        (task,), task_ids = code_ids([Coded.of(labels["task"])], "task")
        worker, label = self._worker_codes(labels["worker"]), self._class_codes(labels["label"])
        nameless = nameless_rows(task, worker, label, found.left_out)
        found.nameless += Counter({(FRAME, role): len(own) for role, own in nameless.items()})
        pins = {kind: self._pins(rows, labels, kind, task_ids, found) for kind in KINDS}
        usable = (task != UNKNOWN) & (worker != UNKNOWN) & (label != UNKNOWN)

        def times(wanted: RowNumbers) -> list[pl.Series]:
            column = labels["time"] if "time" in labels.columns else pl.Series(dtype=pl.String).clear(len(labels))
            whole = column if self.dates is None else pl.concat([column, self.dates])
            return possible_times(whole.alias(self.clock), np.flatnonzero(usable)[wanted], is_named=self.is_clock_named)

        sizes = len(task_ids), len(self.workers), len(self.classes.names)
        confidence = None
        if "confidence" in labels.columns:
            scores, found.scores = read_scores(labels["confidence"], self.score_shapes, worker, len(self.workers))
            confidence = scores[usable]
        kept = sort_rows(task[usable], worker[usable], label[usable], sizes, times, confidence)
        votes = Votes(kept.starts, kept.worker, kept.label, pins["gold"], pins["expert"], *sizes[1:], kept.confidence)
        found.scored = 0 if kept.confidence is None else int(np.count_nonzero(~np.isnan(kept.confidence)))
        found.repeats += kept.left_out
        if kept.example:
            harmless = set(kept.left_out) == {REPEATED}
            found.repeated.append((harmless, task_ids[kept.example[0]], self.workers[kept.example[1]]))
        found.tasks, found.first_task = votes.tasks, task_ids.head(1).to_list()
        found.gold_labels = int(votes.overlap[votes.gold != UNKNOWN].sum())
        found.known_labels = int(votes.overlap[votes.pinned != UNKNOWN].sum())
        found.workers, found.given = tally(votes.worker, votes.workers) > 0, tally(votes.label, votes.classes)
        return Block(votes, task_ids)

    def _pins(
        self, rows: pl.DataFrame, labels: pl.DataFrame, kind: Kind, task_ids: pl.Series, found: ReadSummary
    ) -> Codes:
        """Each task's class by the answers of one kind, from a column of the labels and from a frame of their own."""
        pins = np.full(len(task_ids), UNKNOWN, np.int32)
        sources: Mapping[str, tuple[str, pl.DataFrame, str]] = {
            kind: (FRAME, labels, "task"),
            f"{kind}_label": (f"The {kind} frame", rows.filter(pl.col("origin") == kind), f"{kind}_task"),
        }
        for column, (name, own, id_column) in sources.items():
            if column not in own.columns:
                continue
            label = self._class_codes(own[column])
            wanted, label = Coded.of(own[id_column].filter(label != UNKNOWN)), label[label != UNKNOWN]
            ids = tidy(wanted.values)
            codes = find_ids(ids, task_ids)
            task = codes[wanted.codes]
            if name != FRAME:
                found.nameless += Counter({(name, "task"): int(is_empty(wanted).sum())})
                strays = ids.filter(codes == UNKNOWN).drop_nulls().unique().sort()
                found.strays[kind] = Strays(int(np.sum(task != UNKNOWN)), len(strays), list(strays[: Strays.SHOWN]))
            answers = KnownAnswers(kind, wanted, wanted, lambda _, name=name: name)  # type: ignore[misc]
            assign_answers(
                pins, task, np.where(task == UNKNOWN, np.int32(UNKNOWN), label), answers, task_ids, self.classes.names
            )
            answered = tally(pins[np.unique(task[task != UNKNOWN])], len(self.classes.names))
            found.answered += Counter({(name, kind, code): count for code, count in enumerate(answered.tolist())})
        return pins

    def _worker_codes(self, column: pl.Series) -> Codes:
        coded = Coded.of(column)
        codes = find_ids(coded.values, self.workers)
        if tidy(coded.values).filter(codes == UNKNOWN).is_not_null().any():
            raise InputError(_CHANGED)
        return recode([coded], codes)[0]

    def _class_codes(self, column: pl.Series) -> Codes:
        coded, table = Coded.of(column), self.classes.codes[column.name]
        code_of = dict(table.select("text", "code").rows())
        codes = [UNKNOWN if text is None else code_of.get(text) for text in as_text(coded.values)]
        if None in codes:
            raise InputError(_CHANGED)
        return recode([coded], np.array(codes, np.int32))[0]
