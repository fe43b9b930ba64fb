"""Rates and their differences on a page."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from crowdcost.proof.rates.findings import Measured
from crowdcost.report.charts.chart import Axis, Chart, Rule, Series, named_axis, range_axis, rate_axis
from crowdcost.report.pages.result import Section
from crowdcost.report.text import rates as words
from crowdcost.report.view import Table

_MOST_DRAWN, _MOST_ROWS = 30, 600  # Rows of a chart, and of a table.
_LONGEST_NAME = 44  # Characters that fit a phone's width.


def rate_sections(found: Measured) -> Iterator[Section]:
    if found.basis is None:
        return
    table, note = _cut(words.rates_table(found))
    yield Section("Rates", " ".join([*words.meaning(found.basis), *note]), list(_rate_charts(found)), table)
    if leads := words.leads(found):
        table, note = _cut(words.differences_table(found))
        yield Section("Differences", " ".join([*leads, *note]), list(_difference_charts(found)), table)


def _rate_charts(found: Measured) -> Iterator[Chart]:
    """One for each main topic, with a row for each group. With no groups, one with a row for each class."""
    if not words.is_grouped(found):
        classes = [one for one in words.topics(found) if one.label is not None and one.figures["value"].count()]
        rows = [(one.heading, *one.figures["value", "low", "high"].row(0)) for one in classes]
        yield from _chart("The rate of each class", rows, partial(rate_axis, "Share of the tasks", from_zero=False))
        return
    for topic in words.main_topics(found):
        table = topic.figures.drop_nulls("value").sort("value", descending=True, maintain_order=True)
        rows = [(words.group_name(group), *rest) for group, *rest in table["group", "value", "low", "high"].rows()]
        shares = partial(rate_axis, "Share of the group's tasks", from_zero=False)
        axis = partial(range_axis, "Mean grade") if topic.label is None else shares
        yield from _chart(topic.name[0].upper() + topic.name[1:], rows, axis)


def _difference_charts(found: Measured) -> Iterator[Chart]:
    """Where the pairs are too many, only the highest group's."""
    for topic in words.main_topics(found):
        table = topic.seen_from_above().drop_nulls("difference").sort("difference", descending=True)
        if len(table) > _MOST_DRAWN:
            table = table.filter(pl.col("group").eq_missing(table["group"][0]))
        scale, unit = (1, "grades") if topic.label is None else (100, "points")
        rows = [
            (f"{words.group_name(group)} less {words.group_name(other)}", *(scale * one for one in figures))
            for group, other, *figures in table["group", "other", "difference", "low", "high"].rows()
        ]
        axis = partial(range_axis, f"Difference, in {unit}", with_zero=True)
        for chart in _chart(f"The difference in {topic.name}", rows, axis):
            yield replace(chart, rules=[Rule("", 0, upright=True)])


def _chart(title: str, rows: list[tuple[Any, ...]], axis: Callable[[list[float]], Axis]) -> Iterator[Chart]:
    """Each row is a name, a value and its ends. The first is on top."""
    if not 0 < len(rows) <= _MOST_DRAWN:
        return
    names, values, lows, highs = zip(*reversed(rows), strict=True)
    places = range(len(rows))
    series = Series(
        f"{title}, with its interval",
        0,
        dots=list(zip(values, places, strict=True)),
        spans=list(zip(places, lows, highs, strict=True)),
    )
    names = tuple(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in names)
    yield Chart(title, axis([*lows, *highs]), named_axis("", names), [series], is_by_row=True)


def _cut(table: Table) -> tuple[Table, list[str]]:
    note = [f"The table has the first {_MOST_ROWS} of {len(table.rows):,} rows."] * (len(table.rows) > _MOST_ROWS)
    return Table(table.columns, table.rows[:_MOST_ROWS], table.numeric), note
