"""What a job costs by each theorem, beside the exact need and the lower bounds."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache

import numpy as np
import polars as pl

from crowdcost import theory
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Votes
from crowdcost.models.crowd.ratings import rate_workers
from crowdcost.planning.forecasting.measured import Dependence, dependence
from crowdcost.theory import NoGuarantee

Pool = theory.Accuracies | theory.BetaPool

WEIGHT_GRID = 100
_LOG_GRID = math.log(WEIGHT_GRID)
_ENOUGH_GOLD = 20
_SCHEMA = {
    "rule": pl.String,
    "basis": pl.String,
    "known_overlap": pl.Float64,
    "overlap": pl.Float64,
    "calibration_tasks": pl.Float64,
    "error": pl.Float64,
    "reason": pl.String,
}
_BOUNDS = {
    "hoeffding": (theory.hoeffding_overlap, theory.hoeffding_error),
    "chernoff": (theory.chernoff_overlap, theory.chernoff_error),
}


@dataclass(frozen=True)
class Need:
    """One way to reach the target, or the `reason` that there is none.

    `known_overlap` would do if the workers' accuracies were known, and so needed no calibration.
    """

    rule: str
    basis: str
    known_overlap: float | None = None
    overlap: float | None = None
    calibration_tasks: int | None = None
    error: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Problem:
    """Without `epsilon`, a learned rule must meet the target with its calibration error included."""

    pool: Pool
    target_error: float
    tasks: int
    delta: float
    epsilon: float | None
    price: float | None
    expert_price: float | None


@dataclass(frozen=True)
class PilotPool:
    """A Beta pool fitted to a pilot, and what its gold says of the theorems' premise of independent labels."""

    pool: theory.BetaPool
    is_from_gold: bool
    dependence: Dependence | None


def fit_pool(votes: Votes, classes: int) -> PilotPool:
    """With too little gold, agreement between workers has to help."""
    task = votes.task
    truth = votes.gold[task]
    scored = truth != UNKNOWN
    is_from_gold = bool(len(np.unique(task[scored])) >= _ENOUGH_GOLD or (scored.size and scored.all()))
    if is_from_gold:
        right = np.bincount(votes.worker, votes.label == truth, votes.workers)
        pool = theory.fit_beta_pool(right, np.bincount(votes.worker, scored, votes.workers), classes=classes)
    else:
        ratings = rate_workers(votes)
        if not ratings.evidence.any():
            raise InputError(
                "Nothing in this pilot shows how accurate its workers are. Add gold, or more labels per task."
            )
        expected_right = np.nan_to_num(ratings.accuracy) * ratings.evidence
        pool = theory.fit_beta_pool(expected_right, ratings.evidence, classes=classes)
    return PilotPool(pool, is_from_gold, dependence(votes))


def bounds_table(problem: Problem) -> pl.DataFrame:
    """A row for each `Need`, with its total of `labels` and their `cost`."""
    labels = pl.col("overlap") * (pl.col("calibration_tasks").fill_null(0) + problem.tasks)
    table = pl.DataFrame([asdict(need) for need in _needs(problem)], schema=_SCHEMA)
    return table.with_columns(labels=labels, cost=labels * pl.lit(problem.price, pl.Float64))


def _needs(problem: Problem) -> Iterator[Need]:
    for basis in _BOUNDS:
        for rule in ("majority", "weighted", "one-coin"):
            yield _guarantee(problem, rule, basis)
    yield _exact_majority(problem)
    if problem.pool.classes == 2:
        yield _exact_stopping(problem)
    yield _limit("any, fixed", theory.overlap_lower_bound(problem.pool, problem.target_error))
    yield _limit("any, adaptive", theory.sequential_lower_bound(problem.pool, problem.target_error))


def _guarantee(problem: Problem, rule: str, basis: str) -> Need:
    overlap_for, error_at = _BOUNDS[basis]
    known = overlap_for(problem.pool, problem.target_error, rule=rule)
    if isinstance(known, NoGuarantee):
        return Need(rule, basis, reason=known.reason)
    if rule == "majority":
        return Need(rule, basis, known, known, 0, problem.target_error)
    if problem.epsilon is not None:
        return _as_defined(problem, rule, basis, known)

    @cache
    def calibration(overlap: int) -> int | NoGuarantee:
        error = error_at(problem.pool, overlap, rule=rule)
        assert not isinstance(error, NoGuarantee)
        return theory.crossover_tasks(
            problem.target_error, error, delta=problem.delta, log_hypotheses=overlap * _LOG_GRID
        )

    def labels(overlap: int) -> float:
        tasks = calibration(overlap)
        return math.inf if isinstance(tasks, NoGuarantee) else overlap * (problem.tasks + tasks)

    # More workers leave more of the target for calibration, but there are more weights to learn.
    overlaps = range(known, min(4 * known + 4, 10**15 - 1))
    if not overlaps:
        return Need(rule, basis, reason="it would take over 10^15 labels per task")
    best = known + bisect_left(overlaps, True, key=lambda overlap: labels(overlap + 1) >= labels(overlap))
    tasks = calibration(best)
    if isinstance(tasks, NoGuarantee):
        return Need(rule, basis, known, reason=tasks.reason)
    return Need(rule, basis, known, best, tasks, problem.target_error)


def _as_defined(problem: Problem, rule: str, basis: str, known: int) -> Need:
    """Fang et al.'s cost complexity, in which calibration adds `epsilon` to the target."""
    found = theory.cost_complexity(
        problem.pool,
        problem.target_error,
        rule=rule,
        bound=basis,
        epsilon=problem.epsilon,
        delta=problem.delta,
        log_hypotheses=known * _LOG_GRID,
    )
    if isinstance(found, NoGuarantee):
        return Need(rule, basis, known, reason=found.reason)
    return Need(rule, basis, known, found.overlap, found.calibration_tasks, found.error)


def _exact_majority(problem: Problem) -> Need:
    overlap = theory.least_overlap(problem.pool, problem.target_error)
    if overlap is not None:
        return Need("majority", "exact", overlap, overlap, 0, theory.majority_error(problem.pool, overlap))
    guarantee = theory.chernoff_overlap(problem.pool, problem.target_error)
    too_many = "the overlap is too large to compute exactly"
    return Need("majority", "exact", reason=guarantee.reason if isinstance(guarantee, NoGuarantee) else too_many)


def _exact_stopping(problem: Problem) -> Need:
    lead = theory.least_lead(problem.pool.mean, problem.target_error)
    if isinstance(lead, NoGuarantee):
        return Need("stop at a lead", "exact", reason=lead.reason)
    outcome = theory.stop_at_lead(problem.pool.mean, lead)
    return Need(f"stop at a lead of {lead}", "exact", outcome.labels, outcome.labels, 0, outcome.error)


def _limit(rule: str, overlap: float | NoGuarantee) -> Need:
    if isinstance(overlap, NoGuarantee):
        return Need(rule, "lower bound", reason=overlap.reason)
    return Need(rule, "lower bound", overlap, overlap)
