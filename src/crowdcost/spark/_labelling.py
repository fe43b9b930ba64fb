"""A fitted model at work on one block: its rows of the final table, and its part of the summary."""

from dataclasses import astuple, dataclass

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Floats, Ids, Offsets
from crowdcost.models.aggregation.aggregated import gold_by_class, task_table
from crowdcost.models.aggregation.balancing import expected_sums
from crowdcost.models.aggregation.calibration import Calibration
from crowdcost.models.aggregation.methods import Learnt, MethodRun, apply
from crowdcost.spark._blocks import Block
from crowdcost.specification.loss import Loss
from crowdcost.specification.targets import Targets


@dataclass(frozen=True, eq=False)
class Summary:
    """Counts of tasks, the summed `confidence` of those that the crowd decided, and counts of labels by worker."""

    tasks: int
    known: int
    unlabelled: int
    tied: int
    confidence: float
    expected: Floats  # From `expected_sums`, unless the targets are plain.
    gold: Floats  # By class.
    labels: Offsets
    compared: Offsets
    agreed: Offsets
    on_gold: Offsets
    right_on_gold: Offsets

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(*(own + theirs for own, theirs in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True, eq=False)
class Labeller:
    model: Learnt
    calibration: Calibration | None
    seed: int
    classes: pl.Series
    targets: Targets
    loss: Loss

    def table(self, block: Block) -> pl.DataFrame:
        return task_table(self._run(block), block.votes, self._ids(block), self.targets)

    def summary(self, block: Block) -> Summary:
        votes, decisions = block.votes, self._run(block).decisions
        known, unlabelled = votes.pinned != UNKNOWN, decisions.label == UNKNOWN
        agrees = votes.label == np.repeat(decisions.label, votes.overlap)
        # A lone label with no gold would only agree with itself, or be there because someone had it checked.
        compared = np.repeat((votes.overlap > 1) | (votes.gold != UNKNOWN), votes.overlap)
        on_gold = np.repeat(votes.gold != UNKNOWN, votes.overlap)
        rows = slice(None), compared, compared & agrees, on_gold, on_gold & agrees
        return Summary(
            votes.tasks,
            int(known.sum()),
            int(unlabelled.sum()),
            int(decisions.tied.sum()),
            float(decisions.confidence[~known & ~unlabelled].sum()),
            np.empty(0) if self.targets.is_plain else expected_sums(self.targets, self.model, votes, decisions.label),
            gold_by_class(votes),
            *(np.bincount(votes.worker[own], minlength=votes.workers) for own in rows),
        )

    def _run(self, block: Block) -> MethodRun:
        return apply(self.model, self.calibration, block.votes, self.seed, self._ids(block), self.loss)

    def _ids(self, block: Block) -> Ids:
        """Deciding needs no worker's id, so those stay on the driver."""
        return Ids(block.tasks, pl.Series(), self.classes)
