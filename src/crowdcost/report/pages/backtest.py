"""A backtest as a page."""

import polars as pl

from crowdcost.core.phrases import chosen, counted
from crowdcost.core.questions import ONLY
from crowdcost.models.aggregation.names import method_words
from crowdcost.planning.backtest import BacktestFacts
from crowdcost.report.charts.chart import Axis, Chart, Series, amount_axis, cost_title, round_values
from crowdcost.report.charts.plan import measure_axis, target_rule
from crowdcost.report.pages.result import Section, result_page, tables_of
from crowdcost.report.text.backtest import best_name
from crowdcost.report.text.plan_figures import capitalised, meaning, on_question
from crowdcost.report.view import Table, View
from crowdcost.specification.target import Measure, measure_name

_PREMISE = " The textbook formula assumes that workers make their mistakes independently."


def backtest_page(facts: BacktestFacts, view: View) -> str:
    *jobs_tables, plans_table, forecasts_table = tables_of(view)
    summary = (
        f"Would the advice have held? {counted(facts.trials, 'pilot')} of {counted(facts.pilot_size.tasks, 'task')}, "
        "drawn from a finished job whose true labels are known."
    )
    glossary = (
        "Error is the share of final labels that are wrong. A pilot is a small sample of tasks, from which a plan is "
        "made. A replay carries out that plan with the job's real labels."
    )
    if facts.terms.is_plain and not facts.terms.prices and not facts.terms.has_named_questions:
        glossary += " The textbook formula is the usual way to work out how many labels a majority vote needs."
    sections = [_jobs_section(facts, table) for table in jobs_tables]
    sections += [_plans_section(facts, plans_table), _forecasts_section(facts, forecasts_table)]
    return result_page(
        "Backtest", summary, view, sections, tone=None, glossary=" ".join([glossary, *meaning(facts.terms)])
    )


def _jobs_section(facts: BacktestFacts, table: Table) -> Section:
    text = (
        "Each pilot gave a quote for a job that buys in rounds until spot checks prove its target, and that job was "
        "then run. The table has averages. Its last column tells how often the cost was within the quote's range."
    )
    charts = [_quote_chart(rows, facts) for rows in facts.jobs.partition_by("target_error")]
    return Section("Did the jobs cost what was quoted?", text, charts, table)


def _plans_section(facts: BacktestFacts, table: Table) -> Section:
    terms, each = facts.terms, facts.targets
    if each is None:
        each = facts.plans.rename({"target_error": "wanted", "error": "value", "real_error": "real"})
        each = each.with_columns(measure=pl.lit(terms.overall_measure), label=pl.lit(None, pl.String))
    if "question" not in each:
        each = each.with_columns(question=pl.lit(ONLY))
    replays = each.filter(pl.col("best"), pl.col("real").is_not_null())
    charts = [_replay_chart(rows, facts) for rows in replays.partition_by("question", "measure", "label", "wanted")]
    if charts:
        rule = (
            "its real error is on or below the line"
            if terms.is_plain
            else "the real error or cost is on or below the line"
        )
        if any(targets.by_class for targets in terms.questions.values()):
            rule += ", and each recall and precision on or above it"
        text = (
            f"Each trial planned from a new pilot. A plan met its target if {rule}. "
            "The table also has the best plan for each way to buy. Its errors and costs are averages."
        )
    elif facts.plans["best"].any():
        text = f"No {best_name(facts)} could be carried out with the labels that this job has."
    else:
        text = "No pilot led to a recommendation, so there was none to carry out."
    return Section("Did the plans meet their target?", text, charts, table)


def _forecasts_section(facts: BacktestFacts, table: Table) -> Section:
    terms, title = facts.terms, "Did the forecasts hold?"
    if terms.has_several_targets:
        text = f"Averages for the {best_name(facts)}. The last column tells how often the real value was in range."
        return Section(title, text, table=table)
    text = (
        "Averages over the trials. The shaded band is the range of the forecast, and the table tells how often "
        "the real error was in that range."
    )
    if terms.is_plain and not terms.prices:
        text += _PREMISE
    charts = [_forecast_chart(rows, terms.overall_measure) for rows in facts.forecasts.partition_by("method")]
    return Section(title, text, charts, table)


def _trial_axis(trials: int) -> Axis:
    ticks = [(trial, f"{trial:g}") for trial in round_values(0.5, trials + 0.5, 10, whole=True)]
    return Axis("Trial", 0.5, trials + 0.5, ticks)


def _quote_chart(rows: pl.DataFrame, facts: BacktestFacts) -> Chart:
    terms, title = facts.terms, "Jobs with proof"
    if not terms.has_several_targets:
        title += f" for a target of {chosen(terms.overall_measure, rows['target_error'][0])}"
    quotes, ranges = rows.select("trial", "cost").rows(), rows.select("trial", "low", "high").rows()
    return Chart(
        title,
        _trial_axis(facts.trials),
        amount_axis(cost_title(terms.currency), [*rows["low"], *rows["high"], *rows["real_cost"]]),
        [
            Series("Quote, with its range", 0, dots=quotes, whiskers=ranges),
            Series("Real cost", 1, dots=rows.select("trial", "real_cost").rows()),
        ],
    )


def _replay_chart(rows: pl.DataFrame, facts: BacktestFacts) -> Chart:
    question, measure, label, target = rows.select("question", "measure", "label", "wanted").row(0)
    name = measure_name(measure, label)
    plans = "Best plans to buy once" if len(facts.jobs) else "Recommended plans"
    return Chart(
        on_question(f"{plans} for a {measure if label else 'target'} of {chosen(measure, target)}", question),
        _trial_axis(facts.trials),
        measure_axis(capitalised(name), [target if label else 1.15 * target, *rows["high"], *rows["real"]], measure),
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
