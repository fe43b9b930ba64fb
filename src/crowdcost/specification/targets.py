"""What must hold of the final labels: `Aims` as the user states it, and a `Target` for each part of it."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import polars as pl

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Floats
from crowdcost.core.phrases import as_given, plain_number
from crowdcost.formats.cleaning.rules import as_text, class_key
from crowdcost.formats.costs import as_rows, class_name, read_costs
from crowdcost.formats.faults import listed, shown

Measure: TypeAlias = Literal["error", "cost", "recall", "precision"]
Classes: TypeAlias = pl.Series | Sequence[object]
Rates: TypeAlias = Mapping[Any, float | str]

_MOST_CLASSES = 1_000  # A target is two tables over all pairs of classes.
# In choosing a label, one at the edge of the tolerance weighs as a mistake, or this part of one beside users' costs.
_NEARNESS_WITH_COSTS = 0.1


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


@dataclass(frozen=True)
class Aims:
    """What the user asked for, with classes as text. Made by `checked`. All the targets must hold together.

    `error` bounds the mean cost of a task's label. A mistake costs 1, or 0 if it is at most `tolerance` grades off,
    unless `costs` (true, given, cost) prices it. `order` has the classes from lowest to highest, if the user gave it.
    """

    error: float | None = None
    tolerance: int = 0
    recall: tuple[tuple[str, float], ...] = ()
    precision: tuple[tuple[str, float], ...] = ()
    costs: tuple[tuple[str, str, float], ...] = ()
    order: tuple[str, ...] = ()

    @classmethod
    def checked(
        cls,
        *,
        target_error: object = None,
        tolerance: object = None,
        target_recall: object = None,
        target_precision: object = None,
        costs: object = None,
        order: Classes | None = None,
    ) -> Self:
        """The checks that need no classes; `targets` makes the others. `costs` is a mapping, a path or a frame."""
        priced = () if costs is None else read_costs(costs)
        aims = cls(
            error=None if target_error is None else _error(target_error, bool(priced)),
            tolerance=0 if tolerance is None else checks.count("tolerance", tolerance, least=0),
            recall=_rates("target_recall", target_recall),
            precision=_rates("target_precision", target_precision),
            costs=priced,
            order=() if order is None else tuple(texts_of(order)),
        )
        if aims.tolerance and aims.by_class and aims.error is None:
            raise InputError(
                "A tolerance applies to the overall error only: recall and precision count exact matches. "
                "Add a target error (--target-error), or leave the tolerance out."
            )
        return aims

    def to_dict(self) -> dict[str, Any]:
        """Only what was asked, as JSON. `Aims.checked(**aims.to_dict())` equals `aims`."""
        stated = {
            "tolerance": self.tolerance,
            "target_recall": dict(self.recall),
            "target_precision": dict(self.precision),
            "costs": as_rows(self.costs),
            "order": list(self.order),
        }
        error = {} if self.error is None else {"target_error": self.error}
        return error | {name: value for name, value in stated.items() if value}

    def options(self) -> dict[str, Any]:
        """The arguments of a public function that were given, beside `target_error`."""
        return {name: value for name, value in self.to_dict().items() if name not in ("target_error", "order")}

    @property
    def by_class(self) -> bool:
        return bool(self.recall or self.precision)

    @property
    def has_target(self) -> bool:
        return self.error is not None or self.by_class

    @property
    def is_plain(self) -> bool:
        """Whether only the share of wrong labels matters."""
        return not (self.tolerance or self.costs or self.by_class)

    def targets(self, classes: Classes, *, to_buy: bool = True) -> tuple[Target, ...]:
        """The overall target if there is one, then recalls, then precisions. The tables follow `classes`.

        With `to_buy`, targets that one label for every task would meet are refused.
        """
        names, overall = texts_of(classes), self.overall(classes)
        found = [] if self.error is None else [overall]
        stated: dict[Measure, tuple[tuple[str, float], ...]] = {"recall": self.recall, "precision": self.precision}
        for measure, rates in stated.items():
            place = _finder(names, f"target_{measure}")
            _refuse_repeats([names[place(label)] for label, _ in rates], f"target_{measure} names the class")
            found += [class_target(measure, names, place(label), rate) for label, rate in rates]
        if to_buy and self.error is None and found:
            _refuse_empty_wins(found, names)
        return tuple(found)

    def overall(self, classes: Classes) -> Target:
        """The error or the mean cost. It has a limit of 1 if none was asked for."""
        names = texts_of(classes)
        if self.is_plain:
            return Target.error(len(names), 1.0 if self.error is None else self.error)
        if len(names) > _MOST_CLASSES:
            raise InputError(
                f"Recall, precision, tolerance and costs take at most {_MOST_CLASSES:,} classes, not {len(names):,}."
            )
        table = self._mistakes(names)
        unit = float(table.max()) or 1.0
        if self.costs and self.error is not None and self.error >= unit:
            raise InputError(
                f"With costs, target_error is the mean cost per task. Any labels meet {plain_number(self.error)}, "
                f"since the dearest mistake costs {plain_number(unit)}."
            )
        limit = 1.0 if self.error is None else self.error / unit
        measure: Measure = "cost" if self.costs else "error"
        nearness = self._nearness(names, table) / unit if self.tolerance else None
        return Target(table / unit, np.ones_like(table), limit, measure, unit=unit, nearness=nearness)

    def grades(self, classes: Classes) -> Floats:
        """Each class's place on its scale, in grades from the lowest."""
        if (grades := grades_of(classes, self.order)) is None:
            raise InputError(
                f"A tolerance needs ordered classes, and {listed(texts_of(classes))} are not all numbers. "
                "State the classes from lowest to highest (--classes), or price each mistake (--costs)."
            )
        return grades

    def _distance(self, names: list[str]) -> Floats:
        """[true, given], in tolerances."""
        grades = self.grades(names)
        distance: Floats = np.abs(grades[:, None] - grades) / self.tolerance
        return distance

    def _nearness(self, names: list[str], mistakes: Floats) -> Floats:
        """By a tolerance alone, a sure 5 would be labelled 4, which also covers 3. So distance counts too."""
        return self._distance(names) * (_NEARNESS_WITH_COSTS * (mistakes == 0) if self.costs else 1)

    def _mistakes(self, names: list[str]) -> Floats:
        table = 1 - np.eye(len(names))
        if self.tolerance:
            table[self._distance(names) <= 1 + 1e-9] = 0
        place = _finder(names, "costs")
        cells = [(place(true), place(given)) for true, given, _ in self.costs]
        _refuse_repeats([f"{names[true]} given as {names[given]}" for true, given in cells], "costs has the mistake")
        for (true, given), (_, _, cost) in zip(cells, self.costs, strict=True):
            if true == given and cost:
                raise InputError(f"costs prices the right label for {shown(names[true])}. Only mistakes can cost.")
            table[true, given] = cost
        if len(names) > 1 and not table.any():
            cause = "these costs" if self.costs else f"a tolerance of {self.tolerance}"
            raise InputError(f"With {cause}, no label among {listed(names)} can be a mistake.")
        return table


def class_target(measure: Measure, names: Sequence[str], code: int, at_least: float = 0.0) -> Target:
    """The recall or the precision of one class."""
    counted = np.zeros((len(names), len(names)))
    (counted if measure == "recall" else counted.T)[code] = 1
    # Rounded, since 1 - 0.9 falls short of 0.1, and would allow one mistake too few.
    return Target(counted * (1 - np.eye(len(names))), counted, round(1 - at_least, 15), measure, names[code], code)


def grades_of(classes: Classes, order: Sequence[str] = ()) -> Floats | None:
    """Numbers are a grade apart at their smallest gap, so a grade that nobody gave still counts.

    A stated `order` lists every grade. Numbers in it keep their own order.
    """
    names = texts_of(classes)
    values = _numbers(order or names)
    if order:
        ranks = np.arange(len(order)) if values is None else np.unique(values, return_inverse=True)[1]
        return ranks[list(map(_finder(order, "The labels"), names))].astype(float)
    if values is None:
        return None
    gaps = np.diff(np.unique(values))
    grades: Floats = np.round((values - values.min(initial=math.inf)) / (gaps.min() if len(gaps) else 1), 9)
    return grades


def measure_name(measure: Measure, label: str | None) -> str:
    if label is None:
        return "mean cost" if measure == "cost" else "error"
    return f"{measure} of {shown(label)}"


def _numbers(names: Iterable[str]) -> Floats | None:
    texts = [class_key(name).replace("\N{MINUS SIGN}", "-").replace(",", ".") for name in names]
    values = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    return values if np.isfinite(values).all() else None


def texts_of(classes: Classes) -> list[str]:
    return as_text(classes).to_list() if isinstance(classes, pl.Series) else [class_name(name) for name in classes]


def _finder(names: Sequence[str], owner: str) -> Callable[[str], int]:
    """Finds a class as it is spelled, or else as the reader would merge it: `Spam` with `spam`, `1.0` with `1`."""
    exact, keys = {name: code for code, name in enumerate(names)}, [class_key(name) for name in names]

    def place(label: str) -> int:
        if label in exact:
            return exact[label]
        if keys.count(key := class_key(label)) != 1:
            raise InputError(f"{owner}: there is no class {shown(label)}. The classes are {listed(names, 20)}.")
        return keys.index(key)

    return place


def _error(value: object, has_costs: bool) -> float:
    if not has_costs or (isinstance(value, str) and value.strip().endswith("%")):
        return checks.rate("target_error", value, one=has_costs)
    return checks.amount("With costs, target_error", checks.number(value))


def _rates(name: str, given: object) -> tuple[tuple[str, float], ...]:
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise InputError(f'{name} must give a rate for each class that matters, as in {{"spam": 0.9}}, not {given!r}.')
    rates = [(class_name(label), rate) for label, rate in given.items()]
    _refuse_repeats([label for label, _ in rates], f"{name} names the class")
    return tuple(sorted((label, checks.rate(f"{name} of {shown(label)}", rate, zero=False)) for label, rate in rates))


def _refuse_repeats(names: list[str], complaint: str) -> None:
    if len(set(names)) < len(names):
        ranked = sorted(names)
        repeated = next(name for name, following in pairwise(ranked) if name == following)
        raise InputError(f"{complaint} {shown(repeated)} twice.")


def _refuse_empty_wins(targets: list[Target], names: list[str]) -> None:
    """Recall and precision alone may be met by one label for every task, whatever the truth."""
    for code, name in enumerate(names):
        if any(target.loss[:, code].any() for target in targets):
            continue
        first = targets[0]
        partner = "precision" if first.measure == "recall" else "recall"
        met = f"a {first.measure} of {as_given(first.wanted)} for {shown(first.label)}"
        raise InputError(
            f"Labelling every task {shown(name)} would meet {met}"
            f"{'' if first.measure == 'recall' else ', by never giving that class'}. Add a {partner} for "
            f"it (--target-{partner}), or a target error (--target-error)."
        )
