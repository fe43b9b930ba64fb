"""From probabilities to decisions: which label to give, and how much is at risk in giving it."""

from dataclasses import dataclass, field

import numpy as np

from crowdcost.core.labels import Codes, Flags, Floats
from crowdcost.formats.costs import Cost

TIE_BREAK = 1e-9


@dataclass(frozen=True, kw_only=True)
class Loss:
    """The zero-one loss: every wrong label loses 1. It needs no table, so it serves any number of classes.

    In every method, `belief` is [task, true class].
    """

    costs: tuple[Cost, ...] = ()  # The mistakes that cost other than 1.
    unit: float = 1.0  # What a loss of 1 costs.
    grades: Floats | None = field(default=None, compare=False)  # [class], with a tolerance.

    @property
    def is_zero_one(self) -> bool:
        """If not, a label rests on the probability of every class, and not only on which is the likeliest."""
        return True

    def merit(self, belief: Floats) -> Floats:
        """[task, given], highest for the label to give."""
        return belief

    def pick(self, belief: Floats) -> tuple[Codes, Floats]:
        """Labels and their expected losses, where it does not matter who wins a tie."""
        return belief.argmax(axis=1).astype(np.int32), 1 - belief.max(axis=1)

    def risk(self, belief: Floats, label: Codes) -> Floats:
        """Each label's expected loss."""
        risk: Floats = 1 - belief[np.arange(len(label)), label]
        return risk


ZERO_ONE = Loss()


@dataclass(frozen=True, kw_only=True)
class LossMatrix(Loss):
    """Tables over [true, given], from 0 to 1. The label is the one of least expected `choice`, and risks its `table`.

    Among the matrices of one `Targets`, equal `costs` mean equal tables.
    """

    table: Floats = field(compare=False)
    choice: Floats = field(compare=False)

    @property
    def is_zero_one(self) -> bool:
        return False

    def merit(self, belief: Floats) -> Floats:
        return np.maximum(1 - belief @ self.choice, 0)

    def pick(self, belief: Floats) -> tuple[Codes, Floats]:
        label = least_loss(belief, self.choice)
        return label, self.risk(belief, label)

    def risk(self, belief: Floats, label: Codes) -> Floats:
        return expected(self.table, belief, label)


def least_loss(belief: Floats, loss: Floats | Flags, barred: Flags | None = None) -> Codes:
    """The label with the least expected `loss` [true, given] that is not `barred`. Among equals, the likeliest."""
    scores = belief @ loss - TIE_BREAK * belief
    label: Codes = (scores if barred is None else np.where(barred, np.inf, scores)).argmin(axis=-1).astype(np.int32)
    return label


def expected(table: Floats | Flags, belief: Floats, label: Codes) -> Floats:
    """[..., task]: the mean of a table over [true, given], for these labels."""
    mean: Floats = (belief * table.T[label]).sum(axis=-1)
    return mean
