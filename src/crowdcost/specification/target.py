"""One thing that must hold of the final labels, as a limit on a ratio of two sums."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Floats
from crowdcost.formats.faults import shown

Measure: TypeAlias = Literal["error", "cost", "recall", "precision"]


@dataclass(frozen=True, eq=False)
class Target:
    """Over a job's tasks, the sum of `loss` divided by the sum of `counted` must be at most `limit`.

    Both tables are [true class, given class], and no task loses more than it counts. Overall error counts every task.
    A class's recall counts only its row, and its precision only its column; their `limit` is 1 less the rate asked
    for. Costs are divided by the largest, which is `unit`. `value` turns a rate back into the user's terms.
    """

    loss: Floats
    counted: Floats
    limit: float = 1.0
    measure: Measure = "error"
    label: str | None = None  # The class of a recall or a precision, as text,
    code: int = UNKNOWN  # and its place among the classes.
    unit: float = 1.0
    nearness: Floats | None = None  # With a tolerance: what to add to `loss` in choosing a label.

    @classmethod
    def error(cls, classes: int, limit: float = 1.0) -> "Target":
        return cls(1 - np.eye(classes), np.ones((classes, classes)), limit)

    @property
    def name(self) -> str:
        """`error`, `mean cost`, `recall of 'spam'`."""
        return measure_name(self.measure, self.label)

    @property
    def wanted(self) -> float:
        """The limit as the user stated it."""
        return float(f"{self.value(self.limit):.12g}")

    @property
    def excess(self) -> Floats:
        """[true, given]. The target holds exactly when this sums to 0 or less over the job."""
        return self.loss - self.limit * self.counted

    def value(self, rate: float) -> float:
        """The error, mean cost, recall or precision that a rate stands for. The last two fall as the rate rises."""
        return rate * self.unit if self.label is None else 1 - rate

    def is_missed(self, rate: float) -> bool:
        """A rate that equals the limit but for rounding is within it."""
        return rate > self.limit * (1 + 1e-12)

    @property
    def slip(self) -> Floats:
        """[true class]: the mean loss of a wrong label that is drawn at random."""
        mean: Floats = self.loss.sum(axis=1) / max(1, len(self.loss) - 1)
        return mean

    def outcomes(self, truth: Codes, given: Codes) -> tuple[Floats, Floats]:
        """Each task's loss and count. One with no label does as badly as its true class allows, but in no precision."""
        is_bare = given == UNKNOWN
        given = np.where(is_bare, self.loss.argmax(axis=1)[truth], given)
        is_in = ~is_bare | (self.measure != "precision")
        return self.loss[truth, given] * is_in, self.counted[truth, given] * is_in

    def rate(self, truth: Codes, given: Codes) -> float:
        loss, counted = self.outcomes(truth, given)
        return float(loss.sum() / (counted.sum() or 1))


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """Where labels stand on one `measure`: "error", "cost" (per task), or the "recall" or "precision" of a `label`.

    `value` lies between `low` and `high`. `wanted` and `verdict` are None if no target was set.
    """

    measure: Measure
    label: str | None
    wanted: float | None
    value: float
    low: float
    high: float
    verdict: str | None

    @property
    def name(self) -> str:
        return measure_name(self.measure, self.label)

    @classmethod
    def of(cls, target: Target, rates: Sequence[float], verdicts: Sequence[str] | None) -> Self:
        """From a rate, its low and its high. `verdicts` are the words for within the limit, undecided and beyond it."""
        rate, low, high = map(float, rates)
        ends = sorted((target.value(low), target.value(high)))
        return cls(
            measure=target.measure,
            label=target.label,
            wanted=target.wanted if verdicts else None,
            value=target.value(rate),
            low=ends[0],
            high=ends[1],
            verdict=verdicts[target.is_missed(high) + target.is_missed(low)] if verdicts else None,
        )


def class_target(measure: Measure, names: Sequence[str], code: int, at_least: float = 0.0) -> Target:
    """The recall or the precision of one class."""
    counted = np.zeros((len(names), len(names)))
    (counted if measure == "recall" else counted.T)[code] = 1
    # Rounded, since 1 - 0.9 falls short of 0.1, and would allow one mistake too few.
    return Target(counted * (1 - np.eye(len(names))), counted, round(1 - at_least, 15), measure, names[code], code)


def measure_name(measure: Measure, label: str | None) -> str:
    if label is None:
        return "mean cost" if measure == "cost" else "error"
    return f"{measure} of {shown(label)}"
