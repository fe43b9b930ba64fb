"""What theory guarantees for a pool of workers, in one table."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from crowdcost import theory
from crowdcost.api.result import Result, require_labels
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.planning.bounds import PilotPool, Pool, Problem, bounds_table, fit_pool
from crowdcost.planning.forecasting.measured import Dependence
from crowdcost.report.text import bounds as text
from crowdcost.report.view import View


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bounds(Result):
    """`table` has a row per rule and basis. A row with no number gives the `reason`."""

    table: pl.DataFrame
    pool: Pool
    dependence: Dependence | None
    _problem: Problem
    _pilot: PilotPool | None

    def _view(self) -> View:
        return text.view(self.table, self._problem, self._pilot)


def bounds(
    labels: Labels | None = None,
    *,
    target_error: float,
    accuracy: Sequence[float] = (),
    beta: tuple[float, float] | None = None,
    classes: int | None = None,
    tasks: int = 10_000,
    price: float | None = None,
    expert_price: float | None = None,
    epsilon: float | None = None,
    delta: float = 0.05,
) -> Bounds:
    """Compare the guarantees for workers given by a pilot's `labels`, by `accuracy`, or by a `beta` distribution."""
    if (labels is not None) + bool(accuracy) + (beta is not None) != 1:
        raise InputError("Describe the workers in one way: with a pilot's files, with --accuracy, or with --beta.")
    if expert_price is not None and price is None:
        raise InputError("--expert-price needs --price, to compare with.")
    pool: Pool
    pilot = None if labels is None else _from_pilot(require_labels(labels), classes)
    if pilot is not None:
        pool = pilot.pool
    elif beta is not None:
        pool = theory.BetaPool(*beta, classes=2 if classes is None else classes)
    else:
        pool = theory.Accuracies(accuracy, classes=2 if classes is None else classes)
    problem = Problem(
        pool=pool,
        target_error=checks.rate("target_error", target_error, zero=False, one=False),
        tasks=checks.count("tasks", tasks),
        price=None if price is None else checks.amount("price", price),
        expert_price=None if expert_price is None else checks.amount("expert_price", expert_price),
        epsilon=None if epsilon is None else checks.rate("epsilon", epsilon, zero=False, one=False),
        delta=checks.rate("delta", delta, zero=False, one=False),
    )
    return Bounds(
        settings={name: value for name, value in vars(problem).items() if name != "pool"},
        table=bounds_table(problem),
        pool=pool,
        dependence=pilot.dependence if pilot else None,
        _problem=problem,
        _pilot=pilot,
    )


def _from_pilot(labels: Labels, classes: int | None) -> PilotPool:
    votes = labels._votes
    if votes.classes < 2:
        raise InputError("Every label in the pilot is the same, so it shows nothing of how workers tell classes apart.")
    classes = votes.classes if classes is None else checks.count("classes", classes, least=votes.classes)
    return fit_pool(votes, classes)
