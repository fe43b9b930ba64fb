"""What reading found in some partitions, in a form that adds up; and the faults and notices that follow from it."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags, Ids, Offsets
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.assembly import (
    ENOUGH_ANSWERS,
    check_classes,
    confidence_notices,
    left_out_notices,
    none_match,
    strays_notice,
)
from crowdcost.formats.cleaning.warning_signs import warning_signs
from crowdcost.formats.coding import Coded
from crowdcost.formats.faults import Faults
from crowdcost.formats.rows import Kind, KnownAnswers
from crowdcost.spark._scores import Scores

_FAULTS_SHOWN = 5


@dataclass(frozen=True)
class Strays:
    """Of a frame of answers: the rows that match a task, the number of ids that do not, and the first of those."""

    SHOWN: ClassVar[int] = 3

    matched: int = 0
    count: int = 0
    first: list[Any] = field(default_factory=list)

    def __add__(self, other: "Strays") -> "Strays":
        first = sorted(self.first + other.first)[: self.SHOWN]
        return Strays(self.matched + other.matched, self.count + other.count, first)


@dataclass(eq=False)
class ReadSummary:
    """`workers` flags those with a label that counts. `given` counts labels by class."""

    workers: Flags
    given: Offsets
    tasks: int = 0
    gold_labels: int = 0
    known_labels: int = 0
    scored: int = 0
    scores: Scores | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    repeats: Counter[str] = field(default_factory=Counter)
    # Rows with no id, by frame and role.
    nameless: Counter[tuple[str, str]] = field(default_factory=Counter)
    strays: dict[str, Strays] = field(default_factory=dict)
    # Tasks with a known class, by frame, kind and class.
    answered: Counter[tuple[str, Kind, int]] = field(default_factory=Counter)
    # The next three hold the first few in sorted order, so that any partitioning shows the same examples.
    faults: list[str] = field(default_factory=list)
    first_task: list[Any] = field(default_factory=list)
    # Whether the labels agree, the task, and the worker.
    repeated: list[tuple[bool, Any, Any]] = field(default_factory=list)
    # The user stated the classes, so those that nobody gave stay.
    keeps_classes: bool = False
    clock: str = ""

    def __add__(self, other: "ReadSummary") -> "ReadSummary":
        kinds = sorted({*self.strays, *other.strays})
        return ReadSummary(
            self.workers | other.workers,
            self.given + other.given,
            self.tasks + other.tasks,
            self.gold_labels + other.gold_labels,
            self.known_labels + other.known_labels,
            self.scored + other.scored,
            self.scores + other.scores if self.scores and other.scores else self.scores or other.scores,
            self.left_out + other.left_out,
            self.repeats + other.repeats,
            self.nameless + other.nameless,
            {kind: self.strays.get(kind, Strays()) + other.strays.get(kind, Strays()) for kind in kinds},
            self.answered + other.answered,
            sorted({*self.faults, *other.faults})[:_FAULTS_SHOWN],
            sorted(self.first_task + other.first_task)[:1],
            sorted(self.repeated + other.repeated)[:1],
        )

    @property
    def labels(self) -> int:
        return int(self.given.sum())

    @property
    def classes(self) -> Flags:
        used = (self.given > 0) | self.keeps_classes
        used[[code for *_, code in self.answered]] = True
        return used

    def raise_faults(self, classes: pl.Series, exact_labels: bool) -> None:
        faults = Faults()
        for (frame, role), rows in sorted(self.nameless.items()):
            faults.add(f"{frame} has {counted(rows, 'row')} with no {role} id.")
        for fault in self.faults:
            faults.add(fault)
        for kind, strays in self.strays.items():
            if strays.count and not strays.matched and self.tasks and not self.faults:
                faults.add(none_match(kind, strays.first[0], self.first_task[0]))
        for frame, kind in sorted({key[:2] for key in self.answered if not exact_labels}):
            with faults.collecting():
                self._check_answers(frame, kind, classes)
        faults.raise_any()
        if not self.labels:
            raise InputError(" ".join(["There are no labels to read.", *self._left_out()]))

    def has_confidence(self, workers: pl.Series) -> bool:
        """`workers` are all that the table names, here and in `notices`."""
        return self.scores is not None and self.scored > 0 and self.scores.fault(workers) is None

    def notices(self, ids: Ids, workers: pl.Series) -> list[str]:
        notices = [strays_notice(kind, own.first, own.count) for kind, own in self.strays.items() if own.count]
        if self.scores:
            fault = self.scores.fault(workers)
            notices += [fault] if fault else confidence_notices(self.scored, has_repeats=bool(self.repeated))
        return [*notices, *self._left_out(), *warning_signs(self.given[self.classes], ids)]

    def _check_answers(self, frame: str, kind: Kind, classes: pl.Series) -> None:
        """The check of `read`, on a few stand-in rows for each class."""
        counts = [min(self.answered[frame, kind, code], ENOUGH_ANSWERS) for code in range(len(classes))]
        label = np.repeat(np.arange(len(classes), dtype=np.int32), counts)
        answers = KnownAnswers(kind, Coded(label, classes), Coded(label, classes), lambda _: frame)
        given = np.flatnonzero(self.given).astype(np.int32)
        check_classes(answers, np.arange(len(label), dtype=np.int32), label, [given], classes)

    def _left_out(self) -> list[str]:
        example = self.repeated[0][1:] if self.repeated else None
        return list(left_out_notices(self.left_out, self.repeats, example, self.labels, [self.clock]))
