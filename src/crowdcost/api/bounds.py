"""What theory guarantees for a pool of workers, in one table."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from crowdcost import theory
from crowdcost.api.result import Result, require_labels
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import as_given, counted, money, percent, share
from crowdcost.planning.bounds import WEIGHT_GRID, Pool, Problem, needs
from crowdcost.planning.forecasting.measured import Dependence, dependence
from crowdcost.planning.pilot_pool import fit_pool
from crowdcost.report.view import Bullets, Table, View

_RULES = {"majority": "majority (MV)", "weighted": "weighted (WMV)", "one-coin": "one-coin (HDS)"}
_BASES = {"hoeffding": "Hoeffding", "chernoff": "Chernoff"}
_SCHEMA = {
    "rule": pl.String,
    "basis": pl.String,
    "known_overlap": pl.Float64,
    "overlap": pl.Float64,
    "calibration_tasks": pl.Float64,
    "error": pl.Float64,
    "reason": pl.String,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bounds(Result):
    """`table` has a row per rule and basis. A row with no number gives the `reason`."""

    table: pl.DataFrame
    pool: Pool
    dependence: Dependence | None
    _origin: str

    def _view(self) -> View:
        rows = self.table.to_dicts()
        priced = self.settings["price"] is not None
        columns = ["rule", "basis", "if known", "overlap", "calibration tasks", "error", "cost" if priced else "labels"]
        sure = [row for row in rows if row["basis"] in _BASES and row["labels"] and self._meets_target(row)]
        best = min(sure, key=lambda row: row["labels"], default=None)
        table = Table(columns, [self._cells(row) for row in rows], columns[2:], rows.index(best) if best else None)
        notes = Bullets("Rows with no number", _gaps(rows)), Bullets("Assumptions", list(self._assumptions()))
        return View(list(self._headline(best)), (table, *notes))

    def _meets_target(self, row: dict[str, Any]) -> bool:
        return bool(row["error"] <= self.settings["target_error"])

    def _headline(self, best: dict[str, Any] | None) -> Iterator[str]:
        target, tasks = as_given(self.settings["target_error"]), counted(self.settings["tasks"], "task")
        if self.dependence and self.dependence.significant:
            yield (
                f"Do not buy on these figures: the pilot contradicts their premise of independent labels. "
                f"{self._check()} Use `crowdcost plan`."
            )
        if best is None:
            yield f"No guarantee of {target} error, because {self.table['reason'].drop_nulls()[0]}."
        else:
            gold = best["calibration_tasks"]
            after = f", after {counted(gold, 'calibration task')}" if gold else ""
            total = self._total(best) + ("" if best["cost"] is not None else " labels")
            yield (
                f"If labels are independent, an overlap of {best['overlap']:,.0f} guarantees at most {target} "
                f"error by {best['rule']} vote{after}: {total} for {tasks}."
            )
            if self.pool.mean < 1 / self.pool.classes:
                yield "These workers are worse than chance on average, so that relies on counting labels in reverse."
        exact = self.table.filter(rule="majority", basis="exact")["overlap"].item()
        floor = self.table.filter(rule="any, fixed")["overlap"].item()
        if exact is not None:
            limit = f", and no fixed overlap below {floor:,.0f} can do" if floor and floor > 1 else ""
            yield f"Majority vote's exact need is {counted(exact, 'label')} per task{limit}."
            if self.settings["expert_price"] is not None:
                yield self._against_expert(exact)

    def _against_expert(self, overlap: float) -> str:
        price, expert_price, target = (self.settings[name] for name in ("price", "expert_price", "target_error"))
        cheaper = theory.crowd_is_cheaper(self.pool, target, price=price, expert_price=expert_price)
        return (
            f"At {money(overlap * price)} a task, that is {'cheaper' if cheaper else 'no cheaper'} than an expert "
            f"who errs as often for {money(expert_price)}."
        )

    def _cells(self, row: dict[str, Any]) -> list[str]:
        names = [_RULES.get(row["rule"], row["rule"]), _BASES.get(row["basis"], row["basis"])]
        counts = [_number(row[name]) for name in ("known_overlap", "overlap", "calibration_tasks")]
        return [*names, *counts, "-" if row["error"] is None else f"{100 * row['error']:.3g}%", self._total(row)]

    def _total(self, row: dict[str, Any]) -> str:
        if row["labels"] is None:
            return "-"
        return _number(round(row["labels"])) if row["cost"] is None else money(row["cost"])

    def _check(self) -> str:
        assert self.dependence
        return (
            f"A label on a gold task is wrong {percent(self.dependence.wrong)} of the time, and "
            f"{percent(self.dependence.wrong_together)} when another label on that task is wrong."
        )

    def _assumptions(self) -> Iterator[str]:
        yield f"{_described(self.pool)}. Mistakes fall evenly among {self.pool.classes:,} classes.{self._origin}"
        yield (
            "Labels are independent and tasks are equally hard. Real crowds break this, and their error levels off: "
            "`crowdcost plan` forecasts that from a pilot."
        )
        if self.dependence and not self.dependence.significant:
            yield f"{self._check()} The gap is not significant, but a small pilot can hide dependence."
        yield (
            f'WMV and HDS weigh workers by accuracy, and "if known" is their overlap when that is free. Otherwise one '
            f"crew first labels calibration tasks, whose gold is not in the total. This takes each true weight to be "
            f"among {WEIGHT_GRID} set values, and holds with probability {share(1 - self.settings['delta'])}. "
            "Errors are averages over the crews that might be drawn."
        )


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
    settings: dict[str, Any] = {
        "target_error": checks.rate("target_error", target_error, zero=False, one=False),
        "tasks": checks.count("tasks", tasks),
        "price": None if price is None else checks.amount("price", price),
        "expert_price": None if expert_price is None else checks.amount("expert_price", expert_price),
        "epsilon": None if epsilon is None else checks.rate("epsilon", epsilon, zero=False, one=False),
        "delta": checks.rate("delta", delta, zero=False, one=False),
    }
    pool: Pool
    premise, origin = None, ""
    if labels is not None:
        pool, premise, origin = _from_pilot(require_labels(labels), classes)
    elif beta is not None:
        pool = theory.BetaPool(*beta, classes=2 if classes is None else classes)
    else:
        pool = theory.Accuracies(accuracy, classes=2 if classes is None else classes)
    problem = Problem(pool, settings["target_error"], settings["tasks"], settings["delta"], settings["epsilon"])
    total = pl.col("overlap") * (pl.col("calibration_tasks").fill_null(0) + problem.tasks)
    table = pl.DataFrame([asdict(need) for need in needs(problem)], schema=_SCHEMA).with_columns(
        labels=total, cost=total * pl.lit(settings["price"], pl.Float64)
    )
    return Bounds(settings=settings, table=table, pool=pool, dependence=premise, _origin=origin)


def _from_pilot(labels: Labels, classes: int | None) -> tuple[theory.BetaPool, Dependence | None, str]:
    votes = labels._votes
    if votes.classes < 2:
        raise InputError("Every label in the pilot is the same, so it shows nothing of how workers tell classes apart.")
    classes = votes.classes if classes is None else checks.count("classes", classes, least=votes.classes)
    pool, from_gold = fit_pool(votes, classes)
    source = "the pilot's gold" if from_gold else "agreement, for lack of gold; shared mistakes flatter the workers"
    origin = f" This was fitted to {source}. The bounds take the fit as exact, however small the pilot."
    return pool, dependence(votes), origin


def _described(pool: Pool) -> str:
    if isinstance(pool, theory.BetaPool):
        return f"Accuracies follow Beta({pool.a:.3g}, {pool.b:.3g}), with mean {percent(pool.mean)}"
    if len(pool.accuracies) == 1:
        return f"Every worker has accuracy {share(pool.mean)}"
    return f"Workers are drawn evenly from {len(pool.accuracies):,} accuracies, with mean {percent(pool.mean)}"


def _gaps(rows: list[dict[str, Any]]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for row in rows:
        if row["reason"]:
            by_reason.setdefault(row["reason"], []).append(f"{row['rule']} ({_BASES.get(row['basis'], row['basis'])})")
    return [f"{'; '.join(names)}: no guarantee, because {reason}." for reason, names in by_reason.items()]


def _number(count: float | None) -> str:
    if count is None:
        return "-"
    return f"{count:.3g}" if count >= 10**15 else f"{count:,.{0 if count == round(count) else 1}f}"
