"""One question's final labels, the fit behind them, and the errors to expect of them."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Floats, Ids, Labels, Votes
from crowdcost.core.progress import Progress
from crowdcost.models.aggregation.balancing import expected_sums
from crowdcost.models.aggregation.batches import recoded
from crowdcost.models.aggregation.calibration import discounted
from crowdcost.models.aggregation.methods import Method, MethodRun, apply, is_discounted, method_name, run
from crowdcost.models.aggregation.probabilities import probability_rows
from crowdcost.specification.target import Assessment
from crowdcost.specification.targets import Targets

_Z_90 = 1.645  # Standard deviations to either end of a 90% interval.
_VERDICTS = ("likely met", "in doubt", "likely missed")


@dataclass(frozen=True, eq=False)
class AggregatedQuestion:
    votes: Votes
    ids: Ids
    method: str
    seed: int
    targets: Targets
    fit: MethodRun
    gold_counts: Floats  # [class]: the gold tasks that the fit had.
    new_workers: int | None = None  # For a batch that an earlier fit labelled: the workers that it had not seen.

    @classmethod
    def of(cls, labels: Labels, method: Method, seed: int, targets: Targets, progress: Progress | None = None) -> Self:
        votes, ids = labels._votes, labels._ids
        fit = run(votes, method, seed=seed, ids=ids, progress=progress, targets=targets)
        return cls(votes, ids, method_name(method), seed, targets, fit, gold_by_class(votes))

    def predict(self, batch: Labels) -> Self:
        if self.fit.model is None:
            raise InputError(f"Only built-in methods can label a new batch. Call {self.method} yourself.")
        votes, new_workers = recoded(batch._votes, batch._ids, self.ids)
        ids = replace(self.ids, tasks=batch._ids.tasks)
        fit = apply(self.fit.model, self.fit.calibration, votes, self.seed, ids, self.fit.loss)
        return replace(self, votes=votes, ids=ids, fit=fit, new_workers=new_workers)

    @cached_property
    def table(self) -> pl.DataFrame:
        return task_table(self.fit, self.votes, self.ids, self.targets)

    @cached_property
    def expected(self) -> tuple[Assessment, ...]:
        """Of each measured target. There are none without a calibration, or if only the plain error matters."""
        if self.targets.is_plain or self.fit.model is None or self.fit.calibration is None:
            return ()
        sums = expected_sums(self.targets, self.fit.model, self.votes, self.fit.decisions.label)
        return expected_assessments(self.targets, sums, self.gold_counts)

    def probabilities(self) -> pl.DataFrame:
        task, label, probability = probability_rows(self.fit.model, self.votes, self.fit.reported(self.votes))
        return pl.DataFrame(
            {"task": self.ids.tasks.gather(task), "label": self.ids.classes.gather(label), "probability": probability}
        )

    @property
    def decided_by_crowd(self) -> Flags:
        return np.asarray((self.votes.pinned == UNKNOWN) & (self.fit.decisions.label != UNKNOWN))

    @property
    def is_discounted(self) -> bool:
        return is_discounted(self.fit.model, self.fit.calibration, self.fit.loss)


def task_table(fit: MethodRun, votes: Votes, ids: Ids, targets: Targets) -> pl.DataFrame:
    decisions = fit.reported(votes)
    table = pl.DataFrame(
        {
            "task": ids.tasks,
            "label": ids.classes.gather(pl.Series(decisions.label).replace(UNKNOWN, None)),
            "confidence": decisions.confidence,
            "tied": decisions.tied,
            "overlap": votes.overlap,
        }
    )
    if targets.by_class or decisions.risk is None:
        return table
    return table.with_columns(expected_cost=decisions.risk * fit.loss.unit)


def confidence_in_all(questions: Collection[AggregatedQuestion]) -> Floats:
    """[task]: the product of the questions' confidence.

    The task is discounted once. A discount for each of twenty tags would leave no confidence in any task.
    """
    as_reported = np.prod([one.table["confidence"] for one in questions if not one.is_discounted], axis=0)
    to_discount = [one for one in questions if one.is_discounted]
    if not to_discount:
        return np.asarray(as_reported)
    product = np.prod([one.fit.decisions.confidence for one in to_discount], axis=0)
    is_open = np.any([one.votes.pinned == UNKNOWN for one in to_discount], axis=0)
    by_chance = math.prod(1 / one.votes.classes for one in to_discount)
    return np.asarray(as_reported * np.where(is_open, discounted(product, by_chance), product))


def gold_by_class(votes: Votes) -> Floats:
    usable = (votes.gold != UNKNOWN) & (votes.overlap > 0)
    return np.bincount(votes.gold[usable], minlength=votes.classes).astype(float)


def expected_assessments(targets: Targets, sums: Floats, gold: Floats) -> tuple[Assessment, ...]:
    """From `expected_sums`. Each rate is taken to be known as well as the gold tasks that it counts could show it."""
    losses, counts = sums.tolist()
    tasks = max(counts[0], 1)  # The overall target counts every task.
    rates = []
    for target, loss, count in zip(targets.measured, losses, counts, strict=True):
        rate = loss / count if count else 0.0
        trials = gold[target.code] if target.measure == "recall" else gold.sum() * count / tasks
        rates.append((rate, *wilson_interval(rate, max(trials, 1))))
    return targets.assessments(rates, _VERDICTS)


def wilson_interval(rate: float, trials: float) -> tuple[float, float]:
    """A 90% interval for a rate that rests on so many trials."""
    spread = _Z_90**2 / trials
    centre = rate + spread / 2
    reach = (spread * (rate * (1 - rate) + spread / 4)) ** 0.5
    return max(0.0, (centre - reach) / (1 + spread)), min(1.0, (centre + reach) / (1 + spread))
