"""Labels as validated integer arrays, with the tables that turn codes back into ids."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.core.phrases import counted
from crowdcost.core.questions import ONLY

Codes: TypeAlias = NDArray[np.int32]
Offsets: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]
Grouped: TypeAlias = tuple[Offsets, Codes, Codes]

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Votes:
    """What kernels see. Task `t` owns rows `starts[t]:starts[t + 1]`, perhaps none, and no worker twice.

    `gold` and `expert` hold a class per task, or `UNKNOWN`. `confidence` holds each label's own score, on its worker's
    scale: NaN where a label has none, and None where no label has one.
    """

    starts: Offsets
    worker: Codes
    label: Codes
    gold: Codes
    expert: Codes
    workers: int
    classes: int
    confidence: Floats | None = None

    @property
    def tasks(self) -> int:
        return len(self.starts) - 1

    @property
    def grouped(self) -> Grouped:
        """As one argument for a kernel. numba takes a plain tuple much faster than a named one."""
        return self.starts, self.worker, self.label

    @property
    def overlap(self) -> Offsets:
        return self.starts[1:] - self.starts[:-1]

    @property
    def task(self) -> Codes:
        """The task of each row."""
        return np.repeat(np.arange(self.tasks, dtype=np.int32), self.overlap)

    @property
    def turn(self) -> Offsets:
        """The place of each row among its task's."""
        return np.arange(len(self.label)) - np.repeat(self.starts[:-1], self.overlap)

    @property
    def agreement(self) -> Floats:
        """The share of each task's pairs of labels that agree, or NaN if it has no pair."""
        cell, count = np.unique(self.task.astype(np.int64) * self.classes + self.label, return_counts=True)
        pairs = self.overlap * (self.overlap - 1)
        return np.bincount(cell // self.classes, count * (count - 1), self.tasks) / np.where(pairs, pairs, np.nan)

    def turn_in(self, group: Offsets) -> Offsets:
        """The place of each row among its task's from the same `group` of workers."""
        key = self.task * (group.max(initial=0) + 1) + group[self.worker]
        order = np.argsort(key, kind="stable")
        turn, place = np.empty(len(key), np.int64), np.arange(len(key))
        opens_run = np.diff(key[order], prepend=-1) != 0
        turn[order] = place - np.maximum.accumulate(place * opens_run)
        return turn

    @property
    def pinned(self) -> Codes:
        """Each task's known class: its gold, else its expert answer, else `UNKNOWN`."""
        return np.where(self.gold == UNKNOWN, self.expert, self.gold)

    def keep_rows(self, keep: Flags) -> Self:
        """The same tasks, with only the flagged labels."""
        kept_before = np.concatenate(([0], np.cumsum(keep, dtype=np.int64)))
        return self.take_rows(keep, kept_before[self.starts])

    def keep_tasks(self, keep: Flags) -> Self:
        """Only the flagged tasks, renumbered. Workers and classes keep their codes."""
        return self.take_tasks(np.flatnonzero(keep))

    def take_tasks(self, task: Offsets) -> Self:
        """These tasks, renumbered in this order. One may come several times."""
        first = self.starts[task]
        taken = self.take_rows(*runs(first, self.starts[task + 1] - first))
        return replace(taken, gold=self.gold[task], expert=self.expert[task])

    def with_labels(self, task: Offsets | Codes, worker: Codes, label: Codes, confidence: Floats | None = None) -> Self:
        """These rows too, each after those that its task has."""
        scores = None
        if self.confidence is not None or confidence is not None:
            parts = ((self.confidence, self.label), (confidence, label))
            scores = np.concatenate([np.full(len(rows), np.nan) if part is None else part for part, rows in parts])
        joined = replace(
            self,
            worker=np.concatenate((self.worker, worker)),
            label=np.concatenate((self.label, label)),
            workers=max(self.workers, int(worker.max(initial=UNKNOWN)) + 1),
            confidence=scores,
        )
        starts = self.starts + np.concatenate(([0], np.bincount(task, minlength=self.tasks).cumsum()))
        return joined.take_rows(np.argsort(np.concatenate((self.task, task)), kind="stable"), starts)

    def take_rows(self, rows: Flags | Offsets, starts: Offsets) -> Self:
        """These rows, dealt to tasks by `starts`."""
        confidence = None if self.confidence is None else self.confidence[rows]
        return replace(self, starts=starts, worker=self.worker[rows], label=self.label[rows], confidence=confidence)


def runs(first: Offsets, count: Offsets) -> tuple[Offsets, Offsets]:
    """The arguments of `take_rows` that give each task `count` rows, from its `first` on."""
    starts = np.concatenate(([0], count.cumsum()))
    return np.arange(starts[-1]) + np.repeat(first - starts[:-1], count), starts


@dataclass(frozen=True, eq=False)
class Ids:
    """The user's id for each code, sorted so that the order of rows cannot matter.

    `order` has the classes' codes in the order that the user stated them, and is None if they stated none.
    """

    tasks: pl.Series
    workers: pl.Series
    classes: pl.Series
    order: Codes | None = field(default=None, kw_only=True)


@dataclass(frozen=True, eq=False)
class Origin:
    """Where labels came from.

    `left_out` counts rows by reason. `test_questions` is how many of the expert answers are a platform's test
    questions. Each of `data` loads a frame of `task` (as text) and `data` (a JSON object: what the workers saw).
    Each of `selling` loads a table's `task` and `worker` as text, with its `source`, its `price` or both.
    `task_column` is the column of task ids, if the user named it.
    """

    format: str = "a table"
    left_out: Mapping[str, int] = field(default_factory=dict)
    test_questions: int = 0
    data: tuple[Callable[[], pl.DataFrame], ...] = ()
    selling: tuple[Callable[[], pl.DataFrame], ...] = ()
    task_column: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Labels:
    """Crowd labels with their gold and expert answers. Made by `crowdcost.read`.

    `notices` says what was left out or merged while reading.
    """

    # Several questions have the same tasks, and `Labels` each. These votes then say only who answered which task,
    # and for tags with what list.
    _votes: Votes
    _ids: Ids
    notices: tuple[str, ...] = ()
    _origin: Origin = field(default_factory=Origin)
    _questions: Mapping[str, "Labels"] = field(default_factory=dict, kw_only=True)
    _are_tags: bool = field(default=False, kw_only=True)

    @property
    def table(self) -> pl.DataFrame:
        """The labels that count, as `task`, `worker` and `label`, sorted by task and worker.

        Several questions have a column each, in place of `label`. For tags, `label` lists them.
        """
        if self._has_columns:
            first, *others = (own.table.rename({"label": name}) for name, own in self._questions.items())
            for other in others:
                first = first.join(other, ["task", "worker"], "full", coalesce=True)
            return first.sort("task", "worker")
        votes, ids = self._votes, self._ids
        return pl.DataFrame(
            {
                "task": ids.tasks.gather(votes.task),
                "worker": ids.workers.gather(votes.worker),
                "label": ids.classes.gather(votes.label),
            }
        )

    @property
    def classes(self) -> pl.Series:
        """In the order that `read` was given them, or else sorted. With several questions or tags, their names."""
        if self._questions:
            return pl.Series("label", list(self._questions))
        return self._ids.classes if self._ids.order is None else self._ids.classes.gather(self._ids.order)

    @property
    def confidence(self) -> pl.Series | None:
        """The confidence of each row of `table`, on its worker's scale, or null. None if no label has one."""
        scores = self._votes.confidence
        return None if scores is None else pl.Series("confidence", scores, nan_to_null=True)

    @property
    def questions(self) -> Mapping[str, "Labels"]:
        """Each question's or tag's own labels, if `read` was told of several."""
        return MappingProxyType(self._questions)

    @property
    def _by_question(self) -> Mapping[str, "Labels"]:
        """One question or more, to loop over. A lone one has the name `ONLY`."""
        return self._questions or {ONLY: self}

    def to_dict(self) -> dict[str, Any]:
        """What was read, as counts."""
        votes = self._votes
        counts: dict[str, Any] = {
            "format": self._origin.format,
            "labels": len(votes.label),
            "tasks": votes.tasks,
            "workers": votes.workers,
            "classes": votes.classes,
            "gold": int(np.count_nonzero(votes.gold != UNKNOWN)),
            "expert": int(np.count_nonzero(votes.expert != UNKNOWN)),
            "confidence": 0 if votes.confidence is None else int(np.count_nonzero(~np.isnan(votes.confidence))),
            "test_questions": self._origin.test_questions,
            "left_out": dict(self._origin.left_out),
            "notices": list(self.notices),
        }
        if self._questions:
            each = {name: own.to_dict() for name, own in self._questions.items()}
            for key in ("gold", "expert", "test_questions"):
                counts[key] = max(own[key] for own in each.values())
            counts.update(classes=len(each), questions=each)
        return counts

    def _summary(self) -> str:
        """One line that holds none of the user's text."""
        read = self.to_dict()
        parts = [
            counted(read["labels"], "label"),
            counted(read["tasks"], "task"),
            counted(read["workers"], "worker"),
            self._variety(),
            f"{read['gold']:,} gold" if read["gold"] else "no gold",
        ]
        if experts := read["expert"] - read["test_questions"]:
            parts.append(counted(experts, "expert answer"))
        if read["test_questions"]:
            parts.append(counted(read["test_questions"], "test question"))
        left_out = ", ".join(_rows(count, reason) for reason, count in read["left_out"].items())
        return f"{read['format']}: {', '.join(parts)}{f'; left out {left_out}' if left_out else ''}"

    @property
    def _has_columns(self) -> bool:
        """Whether an answer takes a column for each question, in place of `label`."""
        return bool(self._questions) and not self._are_tags

    @property
    def _answer_columns(self) -> list[str]:
        return list(self._questions) if self._has_columns else ["label"]

    def _variety(self) -> str:
        if self._questions:
            return counted(len(self._questions), "tag" if self._are_tags else "question")
        return counted(self._votes.classes, "class", "classes")

    def _details(self) -> list[str]:
        """The notices that say more than the summary does."""
        summarised = {left_out_notice(count, reason) for reason, count in self._origin.left_out.items()}
        return [notice for notice in self.notices if notice not in summarised]

    def __repr__(self) -> str:
        return "\n".join([f"Labels from {self._summary()}.", *self._details()])


def left_out_notice(count: int, reason: str) -> str:
    return f"Left out {_rows(count, reason)}."


def _rows(count: int, reason: str) -> str:
    """A reason is an adjective, such as `rejected`, or a phrase, such as `with no label`."""
    return f"{counted(count, 'row')} {reason}" if " " in reason else counted(count, f"{reason} row")
