"""Score final labels on simulated tasks against a target, as ever more of the least confident go to experts."""

from typing import NamedTuple

import numpy as np

from crowdcost.core.kernels import kernel
from crowdcost.core.labels import Codes, Flags, Floats, Offsets
from crowdcost.models.crowd.drawing import Tasks
from crowdcost.models.crowd.model import Crowd
from crowdcost.planning.forecasting.curve import KEPT, SHARES
from crowdcost.specification.target import Target

TINY = 1e-6
_LEAST_COUNTED = 0.1  # Tasks. A simulated job may lack a rare class.


class Ranked(NamedTuple):
    """The last axis runs over tasks, from most to least confident."""

    loss: Floats
    counted: Floats
    truth: Codes
    wrong: Flags

    def kept_rate(self) -> Floats:
        """For each of `SHARES`, the target's rate among the tasks that the crowd keeps."""
        return kept_mean(self.loss) / np.maximum(kept_mean(self.counted), TINY**2)


class JobSums(NamedTuple):
    """[..., expert share], per task of the job: a target's loss and its denominator, and `Curve.exposure` of it."""

    loss: Floats
    counted: Floats
    exposed: Floats

    @classmethod
    def of(cls, ranked: Ranked, target: Target) -> "JobSums":
        size = ranked.loss.shape[-1]
        kept = np.rint(size * (1 - SHARES)).astype(int)
        columns = np.array(
            [ranked.loss, ranked.counted, target.counted.diagonal()[ranked.truth], target.slip[ranked.truth]]
        )
        sums = np.where(kept > 0, columns.cumsum(axis=-1)[..., kept - 1], 0) / size
        by_experts, exposed = sums[2:, ..., :1] - sums[2:]
        return cls(sums[0], np.maximum(sums[1] + by_experts, _LEAST_COUNTED / size), exposed)

    def pooled(self) -> "JobSums":
        """The mean over the first axis."""
        return JobSums(*(column.mean(axis=0) for column in self))


def count_by_class(truth: Codes, wrong: Flags, classes: int) -> Offsets:
    """[all or wrong, true class, expert share]: the tasks that the crowd keeps. The arrays are as in `Ranked`."""
    size, steps = truth.shape[-1], len(SHARES)
    cell = (wrong * classes + truth) * steps + (np.arange(size) * (steps - 1) // size + 1)
    counts = np.bincount(cell.ravel(), minlength=2 * classes * steps).reshape(2, classes, steps)
    counts[0] += counts[1]
    return counts.cumsum(axis=2)[..., ::-1]


class Scorer:
    """Takes each task's loss over the truths that it may have, which is steadier than its one drawn truth."""

    def __init__(self, crowd: Crowd, target: Target) -> None:
        self.target = target
        tables = np.array([target.loss, target.counted], float)
        self._tables = np.array([tables, crowd.hidden @ tables])

    def ranked(self, tasks: Tasks, label: Codes, order: Offsets) -> Ranked:
        """`order` holds task numbers, surest first. `label` is [task], or [row, task] with `order` [row, ...]."""
        misled = tasks.crowd.misled[tasks.version, tasks.leaning, tasks.level]
        by_rival, label = misled * tasks.crowd.rival_is_true[tasks.version], np.atleast_2d(label)
        unseen = tasks.truth, tasks.leaning, tasks.rival, misled, by_rival
        columns = _score(order.reshape(len(label), -1), label, unseen, self._tables)
        return Ranked(*(column.reshape(order.shape) for column in columns))  # type: ignore[arg-type]

    def rate(self, ranked: Ranked) -> Floats:
        """For each of `SHARES`, the rate that a `Curve` holds."""
        if self.target.label is None:
            return ranked.kept_rate()
        sums = JobSums.of(ranked, self.target)
        return sums.loss / sums.counted


def kept_mean(ranked: Floats) -> Floats:
    """For each of `SHARES`, the mean over the tasks that the crowd keeps."""
    kept = np.maximum(np.rint(ranked.shape[-1] * KEPT).astype(int), 1)
    mean: Floats = ranked.cumsum(axis=-1)[..., kept - 1] / kept
    return mean


def surest_first(confidence: Floats | Codes) -> Offsets:
    return np.argsort(-confidence, axis=-1, kind="stable")


def stacked(runs: list[Ranked]) -> Ranked:
    return Ranked(*(np.array(column) for column in zip(*runs, strict=True)))


@kernel
def _score(
    order: Offsets, label: Codes, unseen: tuple[Codes, Codes, Codes, Floats, Floats], tables: Floats
) -> tuple[Floats, Floats, Codes, Flags]:
    """`tables` is [by truth or by the leaning that hides it, loss or counted, class, given]."""
    (rows, size), (truth, leaning, rival, misled, by_rival) = order.shape, unseen
    expected = np.empty((2, rows, size))
    true, wrong = np.empty((rows, size), np.int32), np.empty((rows, size), np.bool_)
    for row in range(rows):
        for place in range(size):
            task = order[row, place]
            given = label[row, task]
            true[row, place], wrong[row, place] = truth[task], tables[0, 0, truth[task], given] > 0
            for kind in range(2):
                expected[kind, row, place] = (
                    (1 - misled[task]) * tables[0, kind, leaning[task], given]
                    + by_rival[task] * tables[0, kind, rival[task], given]
                    + (misled[task] - by_rival[task]) * tables[1, kind, leaning[task], given]
                )
    return expected[0], expected[1], true, wrong
