"""From targets to decisions: which label to give, and how much is at risk in giving it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats
from crowdcost.formats.costs import Cost
from crowdcost.specification.targets import Aims, Classes, Target, texts_of

# Without a target error, a mistake that no target counts still weighs this part of the lightest that one does.
_UNCOUNTED = 0.02
_TIE_BREAK = 1e-9
_LEAST_LIMIT, _LEAST_SHARE = 1e-3, 1e-4
_FIRST_STEP, _MOST_STEPS = 1.0, 24  # A step is in doublings of one target's weight.


@dataclass(frozen=True, eq=False)
class Stakes:
    """Tables over [true, given], from 0 to 1. The label is the one of least expected `choice`, and risks its `loss`.

    `unit` is what a loss of 1 costs, and `costs` are the priced mistakes that give these tables again.
    """

    choice: Floats
    loss: Floats
    unit: float
    costs: tuple[Cost, ...]
    grades: Floats | None  # [class], with a tolerance.

    @classmethod
    def of(cls, aims: Aims, classes: Classes) -> Self:
        """From the tolerance and the costs."""
        target = aims.overall(classes)
        choice = target.loss if target.nearness is None else target.loss + target.nearness
        grades = aims.grades(classes) if aims.tolerance else None
        return cls(choice / (choice.max() or 1), target.loss, target.unit, aims.costs, grades)

    def merit(self, belief: Floats) -> Floats:
        """[task, given], highest for the label to give. `belief` is [task, true]."""
        return np.maximum(1 - belief @ self.choice, 0)

    def risk(self, belief: Floats, label: Codes) -> Floats:
        return expected(self.loss, belief, label)

    def pick(self, belief: Floats) -> tuple[Codes, Floats]:
        """Labels and their risks, where it does not matter who wins a tie."""
        label = least_loss(belief, self.choice)
        return label, self.risk(belief, label)


def least_loss(belief: Floats, loss: Floats, barred: Flags | None = None) -> Codes:
    """The label with the least expected `loss` [true, given] that is not `barred`. Among equals, the likeliest."""
    scores = belief @ loss - _TIE_BREAK * belief
    label: Codes = (scores if barred is None else np.where(barred, np.inf, scores)).argmin(axis=-1).astype(np.int32)
    return label


def expected(table: Floats | Flags, belief: Floats, label: Codes) -> Floats:
    """[..., task]: the mean of a table over [true, given], for these labels."""
    mean: Floats = (belief * table.T[label]).sum(axis=-1)
    return mean


@dataclass(frozen=True, eq=False)
class Goals:
    """`Aims` for a list of classes. `targets` begins with the error or the mean cost, even if that has no limit.

    `shares` is a guess at each class's share of the job.
    """

    aims: Aims
    names: tuple[str, ...]
    targets: tuple[Target, ...]
    shares: Floats
    _stakes: dict[tuple[Cost, ...], Stakes] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, aims: Aims, classes: Classes, *, to_buy: bool = True) -> Self:
        by_class = [target for target in aims.targets(classes, to_buy=to_buy) if target.label is not None]
        names = tuple(texts_of(classes))
        return cls(aims, names, (aims.overall(classes), *by_class), np.full(len(names), 1 / len(names)))

    @property
    def overall(self) -> Target:
        return self.targets[0]

    @property
    def held(self) -> slice:
        """The `targets` that have a limit."""
        return slice(self.aims.error is None, None)

    def level_for_each(self, level: float) -> float:
        """The level of each target's interval, for all to hold together at `level`."""
        return level if (count := len(self.targets[self.held])) < 2 else 1 - (1 - level) / count

    def stakes(self, tilt: Sequence[float] | None = None) -> Stakes:
        """A mistake weighs the part of each target's allowance that it uses, doubled `tilt` times for that target.

        Equal tables give the same object.
        """
        aims = replace(self.aims, error=None, recall=(), precision=())
        if self.aims.by_class:
            aims = replace(aims, costs=self._weighed(tilt))
        if aims.costs not in self._stakes:
            self._stakes[aims.costs] = Stakes.of(aims, self.names)
        return self._stakes[aims.costs]

    def balanced(self, badness: Callable[[Stakes], Floats], finest: float) -> Stakes:
        """The stakes under which the worst of the held targets does best, by their `badness`.

        The worst target's weight rises a step at a time. The step halves, down to `finest`, when it has overshot.
        """
        if not self.aims.by_class:
            return self.stakes()
        tilt, step, raised = np.zeros(len(self.targets[self.held])), _FIRST_STEP, list[int]()
        best, least = self.stakes(), math.inf
        for _ in range(_MOST_STEPS):
            found = badness(stakes := self.stakes(tilt.tolist()))
            worst = int(np.argmax(found))
            if found[worst] < least:
                best, least = stakes, found[worst]
            if raised and worst != raised[-1] and len({*raised, worst}) <= max(2, len(set(raised))):
                step /= 2
            if step < finest or not found[worst] or raised[-8:] == [worst] * 8:
                break
            raised.append(worst)
            tilt[worst] += step
        return best

    def expected_rates(self, belief: Floats, label: Codes) -> Floats:
        """[loss or counted, target]: sums over these tasks, by their beliefs. A task with no label is left out."""
        classes = len(self.names)
        joint = np.zeros((classes + 1, classes))
        np.add.at(joint, np.where(label == UNKNOWN, classes, label), belief)
        return np.array(
            [[np.vdot(one.loss, joint[:-1].T), np.vdot(one.counted, joint[:-1].T)] for one in self.targets]
        ).T

    def strain(self, rates: Sequence[Floats] | Floats) -> Floats:
        """[held target, ...]: the rate over its limit, so 1 at most where it is met. `rates` has all the `targets`."""
        pairs = zip(rates, self.targets, strict=True)
        return np.array([1 + (rate - one.limit) / max(one.limit, _LEAST_LIMIT) for rate, one in pairs][self.held])

    def _weighed(self, tilt: Sequence[float] | None) -> tuple[Cost, ...]:
        held = self.targets[self.held]
        counted = np.maximum([self.shares @ one.counted.diagonal() for one in held], _LEAST_SHARE)
        allowed = np.maximum([one.limit for one in held], _LEAST_LIMIT) * counted
        weights = np.exp2(np.zeros(len(held)) if tilt is None else tilt) / allowed
        table = np.tensordot(weights, [one.loss for one in held], 1)
        if self.aims.error is None:
            table += _UNCOUNTED * weights.min() * self.overall.loss
        table /= table[table > 0].min(initial=math.inf)
        unpriced = replace(self.aims, error=None, costs=()).overall(self.names).loss
        # At least one, since it takes costs to ask for labels of least expected cost.
        cells = np.argwhere(np.abs(table - unpriced) > 1e-3).tolist() or np.argwhere(table)[:1].tolist()
        return tuple((self.names[true], self.names[given], float(f"{table[true, given]:.3g}")) for true, given in cells)
