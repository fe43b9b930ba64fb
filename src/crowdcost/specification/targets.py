"""All that must hold of the final labels, and the loss that picks labels to that end."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self, TypeAlias

import numpy as np

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats
from crowdcost.core.phrases import as_given, plain_number
from crowdcost.formats.costs import Cost, as_rows, class_name, read_costs
from crowdcost.formats.faults import listed, shown
from crowdcost.specification.balancing import balanced
from crowdcost.specification.classes import Classes, class_finder, grades_of, texts_of
from crowdcost.specification.loss import ZERO_ONE, Loss, LossMatrix
from crowdcost.specification.target import Assessment, Measure, Target, class_target

Rates: TypeAlias = Mapping[Any, float | str]

_MOST_CLASSES = 1_000  # A target is two tables over all pairs of classes.
# In choosing a label, one at the edge of the tolerance weighs as a mistake, or this part of one beside users' costs.
_NEARNESS_WITH_COSTS = 0.1
# Without a target error, a mistake that no target counts still weighs this part of the lightest that one does.
_UNCOUNTED = 0.02
_LEAST_LIMIT, _LEAST_SHARE = 1e-3, 1e-4  # Floors, so that a limit of 0 or an unseen class has a finite weight.


@dataclass(frozen=True)
class Targets:
    """What the user asked for. All of it must hold together. If it is nothing, wrong labels are still counted.

    `error` bounds the mean cost of a task's label. A mistake costs 1, or 0 if it is at most `tolerance` grades off,
    unless `costs` (true, given, cost) prices it. `order` has the classes from lowest to highest, if the user gave it.

    Targets are stated before the labels are read, so `checked` knows classes only by name. `for_classes` adds the
    list of `classes`, which every table follows.
    """

    error: float | None = None
    tolerance: int = 0
    recall: tuple[tuple[str, float], ...] = ()
    precision: tuple[tuple[str, float], ...] = ()
    costs: tuple[Cost, ...] = ()
    order: tuple[str, ...] = ()
    classes: tuple[str, ...] = field(default=(), compare=False)
    class_shares: Floats | None = field(default=None, compare=False)  # A guess at each one's share of the job.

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
        """The checks that need no classes; `for_classes` makes the others. `costs` is a mapping, a path or a frame."""
        priced = () if costs is None else read_costs(costs)
        targets = cls(
            error=None if target_error is None else _error(target_error, bool(priced)),
            tolerance=0 if tolerance is None else checks.count("tolerance", tolerance, least=0),
            recall=_rates("target_recall", target_recall),
            precision=_rates("target_precision", target_precision),
            costs=priced,
            order=() if order is None else tuple(texts_of(order)),
        )
        if targets.tolerance and targets.by_class and targets.error is None:
            raise InputError(
                "A tolerance applies to the overall error only: recall and precision count exact matches. "
                "Add a target error (--target-error), or leave the tolerance out."
            )
        return targets

    def for_classes(self, classes: Classes, *, to_buy: bool = True) -> Self:
        """With `to_buy`, targets that one label for every task would meet are refused."""
        targets = replace(self, classes=tuple(texts_of(classes)), class_shares=None)
        if self.is_plain:
            return targets
        if len(targets.classes) > _MOST_CLASSES:
            raise InputError(
                f"Recall, precision, tolerance and costs take at most {_MOST_CLASSES:,} classes, "
                f"not {len(targets.classes):,}."
            )
        limited = targets.limited  # Building the tables finds any class that is not in the list.
        if to_buy and self.error is None and limited:
            _refuse_empty_wins(limited, targets.classes)
        return targets

    def to_dict(self) -> dict[str, Any]:
        """Only what was asked, as JSON. `Targets.checked(**targets.to_dict())` equals `targets`."""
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

    @property
    def measure(self) -> Measure:
        """Of the `overall` target."""
        return "cost" if self.costs else "error"

    @property
    def unit(self) -> float:
        """The error or the mean cost that an overall rate of 1 stands for."""
        return self.overall.unit if self.costs else 1.0

    @cached_property
    def overall(self) -> Target:
        """The error or the mean cost. It has a limit of 1 if none was asked for."""
        table = self._mistakes()
        unit = float(table.max(initial=0)) or 1.0
        if self.costs and self.error is not None and self.error >= unit:
            raise InputError(
                f"With costs, target_error is the mean cost per task. Any labels meet {plain_number(self.error)}, "
                f"since the dearest mistake costs {plain_number(unit)}."
            )
        limit = 1.0 if self.error is None else self.error / unit
        nearness = self._nearness(table) / unit if self.tolerance else None
        return Target(table / unit, np.ones_like(table), limit, self.measure, unit=unit, nearness=nearness)

    @cached_property
    def of_classes(self) -> tuple[Target, ...]:
        """The recalls, and then the precisions."""
        stated: dict[Measure, tuple[tuple[str, float], ...]] = {"recall": self.recall, "precision": self.precision}
        found = []
        for measure, rates in stated.items():
            place = class_finder(self.classes if rates else (), f"target_{measure}")
            _refuse_repeats([self.classes[place(label)] for label, _ in rates], f"target_{measure} names the class")
            found += [class_target(measure, self.classes, place(label), rate) for label, rate in rates]
        return tuple(found)

    @property
    def measured(self) -> tuple[Target, ...]:
        """What is forecast and reported. The overall target comes first, even if it has no limit."""
        return self.overall, *self.of_classes

    @property
    def with_limit(self) -> slice:
        """The places in `measured` of the `limited` targets."""
        return slice(1 if self.error is None else 0, None)

    @property
    def limited(self) -> tuple[Target, ...]:
        """Those that must hold."""
        return self.measured[self.with_limit]

    @property
    def shares(self) -> Floats:
        """Each class's share of the job. With no guess, all are equally common."""
        count = len(self.classes)
        return np.full(count, 1 / count) if self.class_shares is None else self.class_shares

    def level_for_each(self, level: float) -> float:
        """The level of each target's interval, for all to hold together at `level`."""
        count = (self.error is not None) + len(self.recall) + len(self.precision)
        return level if count < 2 else 1 - (1 - level) / count

    def assessments(self, rates: Sequence[Sequence[float]], verdicts: Sequence[str]) -> tuple[Assessment, ...]:
        """From each `measured` target's rate, low and high. Only one with a limit gets one of the `verdicts`."""
        return tuple(
            Assessment.of(target, own, verdicts if place >= self.with_limit.start else None)
            for place, (target, own) in enumerate(zip(self.measured, rates, strict=True))
        )

    def is_mistake(self, truth: Codes, given: Codes) -> Flags:
        """Whether the overall target counts each label against it."""
        is_mistake: Flags = truth != given if self.is_plain else self.overall.outcomes(truth, given)[0] > 0
        return is_mistake

    def expected_sums(self, belief: Floats, label: Codes) -> Floats:
        """[loss or counted, measured target]: over these tasks, by their beliefs. A task with no label is left out."""
        classes = len(self.classes)
        joint = np.zeros((classes + 1, classes))
        np.add.at(joint, np.where(label == UNKNOWN, classes, label), belief)
        return np.array(
            [[np.vdot(one.loss, joint[:-1].T), np.vdot(one.counted, joint[:-1].T)] for one in self.measured]
        ).T

    def strain(self, rates: Sequence[Floats] | Floats) -> Floats:
        """[limited target, ...]: the rate over its limit, so 1 at most where it is met. `rates` has all `measured`."""
        pairs = zip(rates[self.with_limit], self.limited, strict=True)
        return np.array([1 + (rate - one.limit) / max(one.limit, _LEAST_LIMIT) for rate, one in pairs])

    def loss(self, weights: Floats | float = 1.0) -> Loss:
        """A mistake weighs the part of each target's allowance that it uses, times that target's weight."""
        if self.is_plain:
            return ZERO_ONE
        costs = self._weighed_costs(weights) if self.by_class else self.costs
        target = replace(self, error=None, recall=(), precision=(), costs=costs).overall
        choice = target.loss if target.nearness is None else target.loss + target.nearness
        return LossMatrix(
            costs=costs,
            unit=target.unit,
            grades=self._grades() if self.tolerance else None,
            table=target.loss,
            choice=choice / (choice.max() or 1),
        )

    def balanced_loss(self, strain: Callable[[Loss], Floats], *, per_doubling: int = 32) -> Loss:
        """The loss under which the worst of the limited targets has the least `strain`.

        Weights are rounded to so many values `per_doubling`. With few, a slow `strain` can reuse its results.
        """
        if not self.by_class:
            return self.loss()

        def attempt(weights: Floats) -> tuple[Loss, Floats]:
            doublings = np.round(np.log2(weights / weights.max()) * per_doubling) / per_doubling
            loss = self.loss(np.exp2(doublings))
            return loss, strain(loss)

        return balanced(np.ones(len(self.limited)), attempt)

    def _weighed_costs(self, weights: Floats | float) -> tuple[Cost, ...]:
        """As a user could state them, with the lightest mistake at 1."""
        limited = self.limited
        counted = np.maximum([self.shares @ one.counted.diagonal() for one in limited], _LEAST_SHARE)
        allowed = np.maximum([one.limit for one in limited], _LEAST_LIMIT) * counted
        price = weights / allowed
        table = np.tensordot(price, [one.loss for one in limited], 1)
        if self.error is None:
            table += _UNCOUNTED * price.min() * self.overall.loss
        table /= table[table > 0].min(initial=math.inf)
        unpriced = replace(self, error=None, costs=()).overall.loss
        # At least one, since it takes costs to ask for labels of least expected cost.
        cells = np.argwhere(np.abs(table - unpriced) > 1e-3).tolist() or np.argwhere(table)[:1].tolist()
        return tuple(
            (self.classes[true], self.classes[given], float(f"{table[true, given]:.3g}")) for true, given in cells
        )

    def _grades(self) -> Floats:
        """Each class's place on its scale, in grades from the lowest."""
        if (grades := grades_of(self.classes, self.order)) is None:
            raise InputError(
                f"A tolerance needs ordered classes, and {listed(self.classes)} are not all numbers. "
                "State the classes from lowest to highest (--classes), or price each mistake (--costs)."
            )
        return grades

    def _distance(self) -> Floats:
        """[true, given], in tolerances."""
        grades = self._grades()
        distance: Floats = np.abs(grades[:, None] - grades) / self.tolerance
        return distance

    def _nearness(self, mistakes: Floats) -> Floats:
        """By a tolerance alone, a sure 5 would be labelled 4, which also covers 3. So distance counts too."""
        return self._distance() * (_NEARNESS_WITH_COSTS * (mistakes == 0) if self.costs else 1)

    def _mistakes(self) -> Floats:
        """[true, given]: what each costs."""
        names = self.classes
        table = 1 - np.eye(len(names))
        if self.tolerance:
            table[self._distance() <= 1 + 1e-9] = 0
        place = class_finder(names, "costs")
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


NO_TARGETS = Targets()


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


def _refuse_empty_wins(targets: Sequence[Target], names: Sequence[str]) -> None:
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
