"""The figures that need no data: Wang & Zhou's Figures 1-3 and Fang et al.'s Figure 2."""

import math

import numpy as np
import polars as pl

from crowdcost import theory
from crowdcost.core.phrases import percent
from crowdcost.papers.figure import Reproduced
from crowdcost.report.charts import style

RULE_NAMES = {"majority": "majority (MV)", "weighted": "weighted (WMV)", "one-coin": "one-coin (HDS)"}

# The paper gives no parameters. The first pool was chosen to give the order that it reports.
_MIXED = theory.Accuracies([0.1, 0.85, 0.99], shares=[0.3, 0.6, 0.1])
_BOUND_PANELS = {
    "Hoeffding; accuracies 10%, 85%, 99%": (_MIXED, theory.hoeffding_error),
    "Chernoff; the same pool": (_MIXED, theory.chernoff_error),
    "Hoeffding; accuracies 60%, 90%": (theory.Accuracies([0.6, 0.9]), theory.hoeffding_error),
}
_CREW = 15
_WEIGHT_GRID = 100


def error_by_overlap() -> Reproduced:
    """Wang & Zhou's Figure 1, with the exact error beside their normal approximation."""
    accuracies, overlaps = np.arange(50, 91) / 100, range(1, 61)
    table = pl.DataFrame(
        [(w, n, theory.normal_error(w, n), theory.majority_error(w, n)) for w in accuracies.tolist() for n in overlaps],
        schema=["accuracy", "overlap", "normal_error", "exact_error"],
        orient="row",
    )
    picture, (surface, slices) = style.new_figure(1, 2, size=(9, 3.8))
    errors = table["normal_error"].to_numpy().reshape(len(accuracies), -1)
    bands = surface.contourf(overlaps, accuracies, errors, np.linspace(0, 0.5, 11), cmap="cividis")
    picture.colorbar(bands, ax=surface, format=style.percent_ticks()).ax.tick_params(labelsize=9)
    style.caption(surface, title="Error by the normal approximation", x="overlap", y="worker accuracy")
    for index, accuracy in enumerate((0.5, 0.55, 0.6, 0.7, 0.9)):
        line = table.filter(accuracy=accuracy)
        odd = line.filter(pl.col("overlap") % 2 == 1)
        slices.plot(
            line["overlap"],
            line["normal_error"],
            color=style.PALETTE[index],
            linewidth=1,
            label=f"accuracy {accuracy:.0%}",
        )
        slices.plot(odd["overlap"], odd["exact_error"], ".", color=style.PALETTE[index], markersize=4)
    style.caption(slices, title="Approximate (lines) and exact (dots)", x="overlap", y="majority error")
    for panel in (surface, slices):
        panel.yaxis.set_major_formatter(style.percent_ticks())
    style.legend(picture, slices)
    shortfall = theory.majority_error(0.9, 9) / theory.normal_error(0.9, 9)
    return Reproduced(
        table,
        picture,
        f"Error falls with accuracy and overlap. At 90% and 9 labels the exact error is {shortfall:.0f} times the "
        "approximation.",
    )


def budget_by_label_error() -> Reproduced:
    """Wang & Zhou's Figure 2."""
    errors = np.arange(1, 500) / 1000
    factors = np.array([theory.budget_factor(error) for error in errors])
    table = pl.DataFrame({"label_error": errors, "factor": factors, "ln_ln_factor": np.log(np.log(factors))})
    picture, (panel,) = style.new_figure(size=(5.6, 3.4))
    panel.plot(errors, table["ln_ln_factor"], **style.series(0))
    lowest = theory.ETA_STAR, math.log(math.log(theory.BUDGET_CONSTANT))
    panel.plot(*lowest, **style.series(1, markers=True))
    note = f"C = {theory.BUDGET_CONSTANT:.4f}\nat x = {theory.ETA_STAR:.3f}"
    panel.annotate(note, lowest, (0, 14), textcoords="offset points", ha="center", fontsize=9, color=style.INK)
    style.caption(
        panel, title="The factor in Theorem 1", x="error x of the aggregated label", y="ln ln [ln(1/x) / (1 - 2x)²]"
    )
    return Reproduced(table, picture, f"The factor is least at an error of {theory.ETA_STAR:.3f}, as printed.")


def overlap_by_target() -> Reproduced:
    """Wang & Zhou's Figure 3, from the corrected sum."""
    accuracies, targets = (0.55, 0.6, 0.65, 0.7, 0.8), (np.arange(10, 201) / 1000).tolist()
    table = pl.DataFrame(
        [(accuracy, target, theory.least_overlap(accuracy, target)) for accuracy in accuracies for target in targets],
        schema=["accuracy", "target_error", "overlap"],
        orient="row",
    )
    picture, (panel,) = style.new_figure(size=(8, 3.8))
    for index, accuracy in enumerate(accuracies):
        overlaps = table.filter(accuracy=accuracy)["overlap"]
        panel.step(targets, overlaps, where="post", **style.series(index), label=f"accuracy {accuracy:.0%}")
    panel.set_yscale("log")
    panel.yaxis.set_major_formatter("{x:g}")
    panel.xaxis.set_major_formatter(style.percent_ticks())
    style.caption(panel, title="The least overlap that reaches a target", x="target error", y="overlap")
    style.legend(picture, panel)
    good, poor = theory.least_overlap(0.65, 0.05), theory.least_overlap(0.55, 0.05)
    return Reproduced(table, picture, f"An error of 5% takes {good} labels at 65% accuracy, and {poor} at 55%.")


def bound_by_calibration() -> Reproduced:
    """Fang et al.'s Figure 2: on a pool that gives its order of the rules, and two cases that do not."""
    tasks = np.unique(np.geomspace(100, 10**6, 81).round().astype(int)).tolist()
    picture, panels = style.new_figure(1, 3, size=(10, 3.6), share_y=True)
    rows, findings = [], []
    for panel, (case, (pool, bound)) in zip(panels, _BOUND_PANELS.items(), strict=True):
        known = {}
        for index, (rule, name) in enumerate(RULE_NAMES.items()):
            error = bound(pool, _CREW, rule=rule)
            assert isinstance(error, float)
            known[rule] = error
            curve = [error if rule == "majority" else _learned(error, count) for count in tasks]
            rows += [(case, rule, count, value) for count, value in zip(tasks, curve, strict=True)]
            panel.semilogx(tasks, curve, **style.series(index), label=name)
        best = min(known, key=known.__getitem__)
        findings.append(f"{best} at {percent(known[best])} ({case})")
        panel.yaxis.set_major_formatter(style.percent_ticks())
        style.caption(panel, title=case, x="calibration tasks", y="error bound" if panel is panels[0] else "")
    style.legend(picture, panels[0])
    table = pl.DataFrame(rows, schema=["case", "rule", "calibration_tasks", "error_bound"], orient="row")
    return Reproduced(table, picture, f"With enough calibration the lowest bound is {', '.join(findings)}.")


def _learned(error: float, tasks: int) -> float:
    return theory.learned_error_bound(error, tasks, log_hypotheses=_CREW * math.log(_WEIGHT_GRID))
