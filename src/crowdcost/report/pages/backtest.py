"""A backtest as a page."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from crowdcost.core.phrases import chosen, counted
from crowdcost.report.charts.chart import Axis, Chart, Series, amount_axis, round_values
from crowdcost.report.charts.plan import measure_axis, method_words, strategy_name, target_rule
from crowdcost.report.pages.result import Section, result_page, tables_of
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import View
from crowdcost.specification.target import Measure, measure_name
from crowdcost.specification.targets import Targets

_PREMISE = " The textbook formula assumes that workers make their mistakes independently."
_ROW_NAMES = {"best": "Recommended plan", "textbook": "Textbook formula"}


def backtest_page(
    view: View,
    plans: pl.DataFrame,
    forecasts: pl.DataFrame,
    settings: Mapping[str, Any],
    by_class: pl.DataFrame | None,
    targets: Targets,
) -> str:
    plans_table, forecasts_table = tables_of(view)
    named = [[_ROW_NAMES.get(name) or strategy_name(name), *cells] for name, *cells in plans_table.rows]
    replays = plans.filter(pl.col("best"), pl.col("real_error").is_not_null())
    measure: Measure = targets.measure
    each = replays.rename({"target_error": "wanted", "error": "value", "real_error": "real"})
    each = each.with_columns(measure=pl.lit(measure), label=pl.lit(None, pl.String))
    each = each if by_class is None else by_class.filter(pl.col("best"), pl.col("real").is_not_null())
    by_target = each.partition_by("measure", "label", "wanted")
    rule = "its real error is on or below the line"
    if not targets.is_plain:
        rule = "the real error or cost is on or below the line" + ", and each recall and precision on or above it" * (
            by_class is not None
        )
    sections = [
        Section(
            "Did the plans meet their target?",
            f"Each trial planned from a new pilot. A plan met its target if {rule}. "
            "The table also has the best plan of every other strategy; its errors and costs are averages."
            if by_target
            else "No recommended plan could be carried out with the labels that this job has."
            if plans["best"].any()
            else "No pilot led to a recommendation, so there was none to carry out.",
            [_replay_chart(rows, settings["trials"]) for rows in by_target],
            replace(plans_table, rows=named),
        ),
        Section(
            "Did the forecasts hold?",
            "Averages over the trials. The shaded band is the range of the forecast, and the column Inside tells how "
            "often the real error fell within it." + ("" if settings["prices"] or not targets.is_plain else _PREMISE)
            if by_class is None
            else "Averages over the recommended plans. Inside tells how often the real value fell within the range.",
            [_forecast_chart(rows, measure) for rows in forecasts.partition_by("method") if by_class is None],
            forecasts_table,
        ),
    ]
    summary = (
        f"Would the advice have held? {counted(settings['trials'], 'pilot')} of "
        f"{counted(settings['pilot_tasks'], 'task')}, cut from a finished job whose true labels are known."
    )
    glossary = (
        "Error is the share of final labels that are wrong, and overlap is the number of labels per task. A replay "
        "carries out a plan with the job's real labels."
    )
    glossary = " ".join([glossary, *(targets_text.meaning(targets))])
    return result_page("Backtest", summary, view, sections, tone=None, glossary=glossary)


def _replay_chart(rows: pl.DataFrame, trials: int) -> Chart:
    measure, label, target = rows.select("measure", "label", "wanted").row(0)
    name = measure_name(measure, label)
    ticks = [(trial, f"{trial:g}") for trial in round_values(0.5, trials + 0.5, 10, whole=True)]
    return Chart(
        f"Recommended plans for a {measure if label else 'target'} of {chosen(measure, target)}",
        Axis("Trial", 0.5, trials + 0.5, ticks),
        measure_axis(
            name[0].upper() + name[1:], [target if label else 1.15 * target, *rows["high"], *rows["real"]], measure
        ),
        [
            Series(
                "Forecast, with its range",
                0,
                dots=rows.select("trial", "value").rows(),
                whiskers=rows.select("trial", "low", "high").rows(),
            ),
            Series(f"Real {name}", 1, dots=rows.select("trial", "real").rows()),
        ],
        [target_rule(target, measure)],
    )


def _forecast_chart(rows: pl.DataFrame, measure: Measure) -> Chart:
    errors = ("error", "low", "high", "real_error", "textbook_error")
    means = rows.group_by("overlap").agg(pl.col(errors).mean()).sort("overlap")
    line, band = means.select("overlap", "error").rows(), means.select("overlap", "low", "high").rows()
    textbook = means.select("overlap", "textbook_error").drop_nulls().rows()
    return Chart(
        f"With {method_words(rows['method'][0])}",
        amount_axis("Labels per task", means["overlap"].to_list(), whole=True),
        measure_axis(
            measure_name(measure, None).capitalize(),
            [error for name in errors for error in means[name].drop_nulls()],
            measure,
        ),
        [
            Series.through("Forecast", 0, line, band),
            Series(f"Real {measure_name(measure, None)}", 1, dots=means.select("overlap", "real_error").rows()),
            *([Series.through("Textbook formula", 3, textbook)] if textbook else []),
        ],
    )
