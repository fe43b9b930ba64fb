"""What theory guarantees, in words and one table."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import polars as pl

from crowdcost import theory
from crowdcost.core.phrases import as_given, counted, money, percent, share
from crowdcost.planning.bounds import WEIGHT_GRID, PilotPool, Pool, Problem
from crowdcost.planning.forecasting.measured import Dependence
from crowdcost.report.view import Bullets, Table, View

_Row: TypeAlias = dict[str, Any]

_RULES = {"majority": "majority (MV)", "weighted": "weighted (WMV)", "one-coin": "one-coin (HDS)"}
_BASES = {"hoeffding": "Hoeffding", "chernoff": "Chernoff"}


def view(table: pl.DataFrame, problem: Problem, pilot: PilotPool | None) -> View:
    rows = table.to_dicts()
    guarantees = [row for row in rows if row["basis"] in _BASES and row["labels"]]
    meeting = [row for row in guarantees if row["error"] <= problem.target_error]
    best = min(meeting, key=lambda row: row["labels"], default=None)
    numeric = ["if known", "overlap", "calibration tasks", "error", "labels" if problem.price is None else "cost"]
    blocks = (
        Table(["rule", "basis", *numeric], [_cells(row) for row in rows], numeric, rows.index(best) if best else None),
        Bullets("Rows with no number", _gaps(rows)),
        Bullets("Assumptions", list(_assumptions(problem, pilot))),
    )
    return View([*_headline(table, best, problem, pilot), *_exact_need(table, problem)], blocks)


def _headline(table: pl.DataFrame, best: _Row | None, problem: Problem, pilot: PilotPool | None) -> Iterator[str]:
    target = as_given(problem.target_error)
    if pilot and pilot.dependence and pilot.dependence.significant:
        yield (
            "Do not buy on these figures: the pilot contradicts their premise of independent labels. "
            f"{_on_dependence(pilot.dependence)} Use `crowdcost plan`."
        )
    if best is None:
        yield f"No guarantee of {target} error, because {table['reason'].drop_nulls()[0]}."
        return
    after = f", after {counted(best['calibration_tasks'], 'calibration task')}" if best["calibration_tasks"] else ""
    total = f"{_total(best)} labels" if best["cost"] is None else _total(best)
    yield (
        f"If labels are independent, an overlap of {best['overlap']:,.0f} guarantees at most {target} "
        f"error by {best['rule']} vote{after}: {total} for {counted(problem.tasks, 'task')}."
    )
    if problem.pool.mean < 1 / problem.pool.classes:
        yield "These workers are worse than chance on average, so that relies on counting labels in reverse."


def _exact_need(table: pl.DataFrame, problem: Problem) -> Iterator[str]:
    exact = table.filter(rule="majority", basis="exact")["overlap"].item()
    if exact is None:
        return
    floor = table.filter(rule="any, fixed")["overlap"].item()
    limit = f", and no fixed overlap below {floor:,.0f} can do" if floor and floor > 1 else ""
    yield f"Majority vote's exact need is {counted(exact, 'label')} per task{limit}."
    price, expert_price = problem.price, problem.expert_price
    if price is not None and expert_price is not None:
        cheaper = theory.crowd_is_cheaper(problem.pool, problem.target_error, price=price, expert_price=expert_price)
        yield (
            f"At {money(exact * price)} a task, that is {'cheaper' if cheaper else 'no cheaper'} than an expert "
            f"who errs as often for {money(expert_price)}."
        )


def _assumptions(problem: Problem, pilot: PilotPool | None) -> Iterator[str]:
    workers = f"{_described(problem.pool)}. Mistakes fall evenly among {problem.pool.classes:,} classes."
    if pilot:
        by_agreement = "agreement, for lack of gold; shared mistakes flatter the workers"
        source = "the pilot's gold" if pilot.is_from_gold else by_agreement
        workers += f" This was fitted to {source}. The bounds take the fit as exact, however small the pilot."
    yield workers
    yield (
        "Labels are independent and tasks are equally hard. Real crowds break this, and their error levels off: "
        "`crowdcost plan` forecasts that from a pilot."
    )
    if pilot and pilot.dependence and not pilot.dependence.significant:
        yield f"{_on_dependence(pilot.dependence)} The gap is not significant, but a small pilot can hide dependence."
    yield (
        'WMV and HDS weigh workers by accuracy, and "if known" is their overlap when that is free. Otherwise one '
        "crew first labels calibration tasks, whose gold is not in the total. This takes each true weight to be "
        f"among {WEIGHT_GRID} set values, and holds with probability {share(1 - problem.delta)}. "
        "Errors are averages over the crews that might be drawn."
    )


def _on_dependence(dependence: Dependence) -> str:
    return (
        f"A label on a gold task is wrong {percent(dependence.wrong)} of the time, and "
        f"{percent(dependence.wrong_together)} when another label on that task is wrong."
    )


def _cells(row: _Row) -> list[str]:
    rule, basis = str(row["rule"]), str(row["basis"])
    counts = [_number(row[name]) for name in ("known_overlap", "overlap", "calibration_tasks")]
    error = "-" if row["error"] is None else f"{100 * row['error']:.3g}%"
    return [_RULES.get(rule, rule), _BASES.get(basis, basis), *counts, error, _total(row)]


def _total(row: _Row) -> str:
    if row["labels"] is None:
        return "-"
    return _number(round(row["labels"])) if row["cost"] is None else money(row["cost"])


def _described(pool: Pool) -> str:
    if isinstance(pool, theory.BetaPool):
        return f"Accuracies follow Beta({pool.a:.3g}, {pool.b:.3g}), with mean {percent(pool.mean)}"
    if len(pool.accuracies) == 1:
        return f"Every worker has accuracy {share(pool.mean)}"
    return f"Workers are drawn evenly from {len(pool.accuracies):,} accuracies, with mean {percent(pool.mean)}"


def _gaps(rows: Sequence[_Row]) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for row in rows:
        if row["reason"]:
            by_reason.setdefault(row["reason"], []).append(f"{row['rule']} ({_BASES.get(row['basis'], row['basis'])})")
    return [f"{'; '.join(names)}: no guarantee, because {reason}." for reason, names in by_reason.items()]


def _number(count: float | None) -> str:
    if count is None:
        return "-"
    return f"{count:.3g}" if count >= 10**15 else f"{count:,.{0 if count == round(count) else 1}f}"
