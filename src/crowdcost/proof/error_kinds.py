"""The certificate bounds a count for each kind of error. The targets follow from the counts by arithmetic."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self, assert_never

import numpy as np

from crowdcost.core.joint import Joint
from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.proof.reference import DECLINED
from crowdcost.specification.pair_table import PairTable
from crowdcost.specification.target import Target

_MOST_COSTS = 4  # Each takes a part of the risk. The format of stored jobs depends on this number.


@dataclass(frozen=True, eq=False)
class ErrorKind:
    """Some mistakes: any `error`; those of a `cost`; or tasks of a class that are `missed`, or `false`ly given it."""

    measure: Literal["error", "cost", "missed", "false"]
    errors: Flags  # [true class, given class]
    if_declined: Flags  # [given class]: it is such an error on a task that the experts decline.
    label: str | None = None
    cost: float | None = None
    question: int = 0  # Whose classes those are.

    @cached_property
    def exposed(self) -> Flags:
        """[class]: a task with this label could be such an error."""
        return np.asarray(self.errors.any(axis=0))

    def chance(self, belief: Floats, label: Codes, decline_rate: float) -> Floats:
        """That each label is such an error, if the experts decline this share of all tasks."""
        return (1 - decline_rate) * self._table.mean(belief, label) + decline_rate * self.if_declined[label]

    @cached_property
    def _table(self) -> PairTable:
        return PairTable.of(self.errors)


@dataclass(frozen=True, eq=False)
class CountedTarget:
    """A target, and the kinds that bound it: at most `charge` is lost for each error of a kind."""

    target: Target
    charge: Floats  # [kind]
    false: int | None  # For a class: the kind that counts the tasks wrongly given it.
    question: int
    span: slice  # Of its question's classes.

    def ratio(self, most: Offsets, settled: Floats | Offsets, unproven: int, tasks: int) -> tuple[float, float]:
        """The loss and what it is divided by, at worst. `settled` counts by class the labels that `most` covers."""
        lost = float(self.charge @ most) + unproven
        if self.false is None:
            return lost, tasks
        right = max(float(settled[self.span][self.target.code] - most[self.false]), 0)
        return lost, right + lost


class CostPool(NamedTuple):
    """The `kinds` of one mean cost, by their codes. No label is an error of two of them."""

    kinds: list[int]
    costs: list[float]


@dataclass(frozen=True, eq=False)
class ErrorKinds:
    """The kinds of error that a job's certificate counts, and how its `targets` follow from those counts."""

    kinds: tuple[ErrorKind, ...]
    targets: tuple[CountedTarget, ...]
    joint: Joint

    @classmethod
    def of(cls, *by_question: Sequence[Target], joint: Joint | None = None) -> Self:
        """`joint` is needed if a question has no target."""
        joint = joint or Joint(tuple(len(own[0].loss) for own in by_question))
        targets = [(question, target) for question, own in enumerate(by_question) for target in own]
        kinds: list[ErrorKind] = []

        def place(kind: ErrorKind, question: int) -> int:
            """With two classes, to miss one is to give the other falsely."""
            for code, other in enumerate(kinds):
                if other.question == question and np.array_equal(other.errors, kind.errors):
                    kinds[code] = replace(other, if_declined=other.if_declined | kind.if_declined)
                    return code
            kinds.append(replace(kind, question=question))
            return len(kinds) - 1

        parts: list[tuple[dict[int, float], int | None]] = []
        for question, target in targets:
            if target.measure == "error" or target.measure == "cost":
                parts.append(({place(kind, question): charge for kind, charge in _by_cost(target)}, None))
            elif target.measure == "recall":
                parts.append(({place(_missed(target), question): 1.0}, place(_false(target), question)))
            elif target.measure == "precision":
                false = place(_false(target), question)
                parts.append(({false: 1.0}, false))
            else:
                assert_never(target.measure)  # A new measure needs a proof of its own.
        codes = range(len(kinds))
        counted = (
            CountedTarget(
                target, np.array([charge.get(code, 0.0) for code in codes]), false, question, joint.spans[question]
            )
            for (question, target), (charge, false) in zip(targets, parts, strict=True)
        )
        return cls(tuple(kinds), tuple(counted), joint)

    @cached_property
    def exposed(self) -> Flags:
        """[kind, class]"""
        exposed = np.zeros((len(self.kinds), self.joint.width), bool)
        for row, kind in zip(exposed, self.kinds, strict=True):
            row[self.joint.spans[kind.question]] = kind.exposed
        return exposed

    @cached_property
    def pools(self) -> tuple[CostPool, ...]:
        """Those whose rules can share their risk. A kind that a recall or a precision needs must be bounded alone."""
        by_class = [one for one in self.targets if one.false is not None]
        alone = {code for one in by_class for code in (one.false, int(one.charge.argmax()))}
        charged = (np.flatnonzero(one.charge).tolist() for one in self.targets if one.target.measure == "cost")
        return tuple(
            CostPool(codes, [self.kinds[code].cost or 1 for code in codes])
            for codes in charged
            if len(codes) > 1 and alone.isdisjoint(codes)
        )

    def exposes(self, kind: ErrorKind, label: Codes) -> Flags:
        """Whether each label could be an error of this kind."""
        return kind.exposed[self.joint.part(label, kind.question)]

    def is_error(self, kind: ErrorKind, answer: Codes, label: Codes) -> Flags:
        """Whether each label is an error of this kind, by the experts' `answer`."""
        true, given = (self.joint.part(one, kind.question) for one in (np.maximum(answer, 0), label))
        return np.where(answer == DECLINED, kind.if_declined[given], kind.errors[true, given])

    def covers_a_question(self, classes: Flags) -> bool:
        """Whether every label has one of these classes."""
        return any(classes[span].all() for span in self.joint.spans)

    def loss(self, weight: Floats, decline_rate: float = 0.0) -> tuple[Floats, ...]:
        """[question][true, given], with a weight for each kind."""
        tables = tuple(np.zeros((size, size)) for size in self.joint.sizes)
        for kind, own in zip(self.kinds, weight, strict=True):
            table = tables[kind.question]
            np.add(table, own * (1 - decline_rate), out=table, where=kind.errors)
            if decline_rate:
                table += own * decline_rate * kind.if_declined
        return tables

    @property
    def by_class(self) -> bool:
        return any(one.false is not None for one in self.targets)

    def rates(self, most: Offsets, settled: Floats | Offsets, unproven: int, tasks: int) -> Floats:
        """[target]: the worst that each can be. Every unproven task counts against all of them."""
        ratios = (one.ratio(most, settled, unproven, tasks) for one in self.targets)
        return np.array([min(lost / (counted or 1), 1) for lost, counted in ratios])

    def are_met(self, rates: Floats) -> Flags:
        return rates <= np.array([one.target.limit for one in self.targets])


def _missed(target: Target) -> ErrorKind:
    is_class = np.arange(len(target.loss)) == target.code
    return ErrorKind("missed", np.outer(is_class, ~is_class), np.zeros_like(is_class), target.label)


def _false(target: Target) -> ErrorKind:
    is_class = np.arange(len(target.loss)) == target.code
    return ErrorKind("false", np.outer(~is_class, is_class), is_class, target.label)


def _by_cost(target: Target) -> list[tuple[ErrorKind, float]]:
    """A kind for each cost, dearest first. Of too many, the one nearest in ratio to the next is rounded up to it.

    On a task that the experts decline, a label is the dearest mistake that it can be.
    """
    if target.measure == "error":
        return [(ErrorKind("error", target.loss > 0, target.loss.max(axis=0) > 0), 1.0)]
    levels = np.unique(target.loss[target.loss > 0])
    while len(levels) > _MOST_COSTS:
        levels = np.delete(levels, np.argmin(levels[1:] / levels[:-1]))
    rounded = np.where(target.loss > 0, levels[np.searchsorted(levels, target.loss)], 0)
    return [
        (
            ErrorKind(
                "cost", rounded == level, rounded.max(axis=0) == level, cost=float(f"{level * target.unit:.12g}")
            ),
            level,
        )
        for level in levels[::-1].tolist()
    ]
