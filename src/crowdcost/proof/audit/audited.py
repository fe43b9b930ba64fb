"""What an audit works on: one question's final labels, beside experts' answers that had no part in making them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Offsets
from crowdcost.specification.targets import Targets


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    """One question's. A sample that serves other questions too `is_shared`, and so favours no class."""

    targets: Targets
    expected_error: float | None
    expert_error: float
    level: float
    seed: int
    is_shared: bool

    @property
    def is_exact(self) -> bool:
        """Whether each label is just right or wrong. Costs, recall and precision need the stratified interval."""
        return not (self.targets.costs or self.targets.by_class)


@dataclass(frozen=True, eq=False)
class SamplingFrame:
    """The job's `tasks`, in the order of the ids. It `is_raw` if its final labels are made here, as a pilot's are.

    A task whose answer is `known` is never listed. If it is also `settled`, its label counts as the experts'. A pilot's
    gold is only known: the job that it stands for has none, and the rest is as random a sample as all of it.
    """

    tasks: pl.Series
    known: Flags
    settled: Flags
    is_raw: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditedLabels:
    """An entry for each of the frame's tasks."""

    frame: SamplingFrame
    classes: pl.Series
    label: Codes
    confidence: Floats | None
    answer: Codes  # The experts', or `UNKNOWN`.
    sheets: tuple[Flags, ...] = ()  # The tasks of the first sample, then those of each top-up.
    group: Offsets | None = None  # If rates are compared between groups.

    @property
    def answered(self) -> Flags:
        return np.asarray(self.answer != UNKNOWN)

    @property
    def asked(self) -> Flags:
        return np.asarray(np.any(self.sheets, axis=0))

    @property
    def blank(self) -> Flags:
        """On a sheet, but with no answer."""
        return self.asked & ~self.answered

    @property
    def truth(self) -> Codes:
        """The answers, with the labels that experts made."""
        return np.where(self.frame.settled, self.label, self.answer)

    def look(self, sample: Flags) -> Self:
        """As if only this had been asked. If it holds settled tasks, it was drawn from the whole job."""
        frame = self.frame
        if (sample & frame.settled).any():
            frame = replace(frame, settled=np.zeros_like(frame.settled))
        return replace(self, frame=frame, answer=np.where(sample, self.answer, np.int32(UNKNOWN)), sheets=(sample,))
