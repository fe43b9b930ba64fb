"""A linear support vector machine for several classes (Weston and Watkins, 1999), with the squared hinge loss.

It minimises half the sum of the squared weights, plus for each example its `weight` times the sum over the wrong
classes of max(0, 1 - the right class's lead over it)². It is solved by coordinate descent in the dual (Hsieh and
others, 2008), whose time is linear in the examples. Rows of length 1 need no other constant.
"""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.sparse import csr_array

from crowdcost.core.kernels import helper, kernel
from crowdcost.core.labels import Codes, Floats, Offsets

Singles: TypeAlias = NDArray[np.float32]
Rows: TypeAlias = tuple[Offsets, Codes, Singles]  # Where each starts, and the feature and the value of each cell.

_PASSES = 5  # More change hardly any label.
_RIVALS = 3  # At each visit, an example is moved away from so many wrong classes, the worst first.
_MOST_WEIGHTS = 25_000_000  # 100 MB. With many classes, the rarest features are left out.


@dataclass(frozen=True, eq=False)
class Examples:
    """Only the features that they have get weights. `slot` is each one's row there, and 0 for the others."""

    rows: Rows
    label: Codes
    weight: Floats
    classes: int
    slot: Codes  # [feature]

    @classmethod
    def of(cls, rows: csr_array, label: Codes, weight: Floats, classes: int) -> Self:
        count = np.bincount(rows.indices, minlength=rows.shape[1])
        kept = np.argsort(-count, kind="stable")[: min(np.count_nonzero(count), _MOST_WEIGHTS // classes)]
        slot = np.zeros(len(count), np.int32)
        slot[kept] = 1 + np.arange(len(kept))
        return cls(_in_slots(rows, slot), label, weight, classes, slot)

    def fitted(self, among: Offsets, rng: Generator, passes: int = _PASSES) -> Singles:
        """[slot, class]: the weights that these of the examples teach."""
        weights = np.zeros((self.slot.max(initial=0) + 1, self.classes), np.float32)
        visits = np.concatenate([rng.permutation(among) for _ in range(passes)])
        _descend(self.rows, self.label, self.weight, visits, weights)
        return weights

    def scores(self, weights: Singles, among: Offsets) -> Singles:
        """[example, class]"""
        return _scores(self.rows, among, weights)

    def scores_of(self, weights: Singles, rows: csr_array) -> Singles:
        """[row, class], for any tasks."""
        return _scores(_in_slots(rows, self.slot), np.arange(rows.shape[0]), weights)


def _in_slots(rows: csr_array, slot: Codes) -> Rows:
    own = slot[rows.indices]
    return rows.indptr.astype(np.int64), own, np.where(own > 0, rows.data, 0).astype(np.float32, copy=False)


@helper
def _add_scores(rows: Rows, row: int, weights: Singles, scores: Singles) -> None:
    starts, slot, value = rows
    for cell in range(starts[row], starts[row + 1]):
        own, amount = weights[slot[cell]], value[cell]
        for code in range(len(scores)):
            scores[code] += amount * own[code]


@kernel
def _scores(rows: Rows, among: Offsets, weights: Singles) -> Singles:
    scores = np.zeros((len(among), weights.shape[1]), np.float32)
    for place in range(len(among)):
        _add_scores(rows, among[place], weights, scores[place])
    return scores


@kernel
def _descend(rows: Rows, label: Codes, weight: Floats, visits: Offsets, weights: Singles) -> None:
    starts, slot, value = rows
    classes = weights.shape[1]
    duals, scores = np.zeros((len(label), classes), np.float32), np.zeros(classes, np.float32)
    for row in visits:
        scores[:] = 0
        _add_scores(rows, row, weights, scores)
        right, dual, slack = label[row], duals[row], 1 / (2 * weight[row])
        square = 0.0
        for cell in range(starts[row], starts[row + 1]):
            square += value[cell] ** 2
        for _ in range(min(_RIVALS, classes - 1)):
            rival, step = 0, 0.0
            for code in range(classes):
                shortfall = 1 - (scores[right] - scores[code]) - slack * dual[code]
                own = max(shortfall / (2 * square + slack), -dual[code])
                if code != right and abs(own) > abs(step):
                    rival, step = code, own
            if step == 0:
                break
            dual[rival] += step
            scores[right] += step * square
            scores[rival] -= step * square
            for cell in range(starts[row], starts[row + 1]):
                weights[slot[cell], right] += step * value[cell]
                weights[slot[cell], rival] -= step * value[cell]
