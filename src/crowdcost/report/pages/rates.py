"""Rates and their differences on a page."""

from collections.abc import Iterator
from typing import Any

from crowdcost.proof.rates.findings import Measured
from crowdcost.report.charts.chart import Chart, Series, named_axis, range_axis, rate_axis
from crowdcost.report.pages.result import Section
from crowdcost.report.text import rates as words
from crowdcost.report.view import Table

_MOST_DRAWN, _MOST_ROWS = 30, 600  # Rows of a chart, and of a table.
_LONGEST_NAME = 44  # Characters that fit a phone's width.


def rate_sections(found: Measured) -> Iterator[Section]:
    if found.basis is None:
        return
    table, note = _cut(words.rates_table(found))
    yield Section("Rates", " ".join([*words.meaning(found.basis), *note]), list(_charts(found)), table)
    if leads := words.leads(found):
        table, note = _cut(words.differences_table(found))
        yield Section("Differences", " ".join([*leads, *note]), table=table)


def _charts(found: Measured) -> Iterator[Chart]:
    """One for each main topic, with a row for each group. With no groups, one with a row for each class."""
    if words.is_grouped(found):
        for topic in words.main_topics(found):
            table = topic.figures.drop_nulls("value").sort("value", descending=True, maintain_order=True)
            rows = [(words.group_name(group), *rest) for group, *rest in table["group", "value", "low", "high"].rows()]
            title = "Mean grade" if topic.label is None else "Share of the group's tasks"
            yield from _chart(topic.name[0].upper() + topic.name[1:], title, rows, are_rates=topic.label is not None)
        return
    classes = [one for one in words.topics(found) if one.label is not None and one.figures["value"].count()]
    rows = [(one.heading, *one.figures["value", "low", "high"].row(0)) for one in classes]
    yield from _chart("The rate of each class", "Share of the tasks", rows, are_rates=True)


def _chart(title: str, measure: str, rows: list[tuple[Any, ...]], *, are_rates: bool) -> Iterator[Chart]:
    """Each row is a name, a value and its ends. The first is on top."""
    if not 0 < len(rows) <= _MOST_DRAWN:
        return
    names, values, lows, highs = zip(*reversed(rows), strict=True)
    places, ends = range(len(rows)), [*lows, *highs]
    series = Series(
        f"{title}, with its interval",
        0,
        dots=list(zip(values, places, strict=True)),
        spans=list(zip(places, lows, highs, strict=True)),
    )
    x = rate_axis(measure, ends, from_zero=False) if are_rates else range_axis(measure, ends)
    names = tuple(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…" for name in names)
    yield Chart(title, x, named_axis("", names), [series], is_by_row=True)


def _cut(table: Table) -> tuple[Table, list[str]]:
    note = [f"The table has the first {_MOST_ROWS} of {len(table.rows):,} rows."] * (len(table.rows) > _MOST_ROWS)
    return Table(table.columns, table.rows[:_MOST_ROWS], table.numeric), note
