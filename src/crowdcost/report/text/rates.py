"""Rates, and the differences between groups, in words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.core.phrases import as_given, counted, estimate, joined, plain_number
from crowdcost.formats.faults import listed, shown
from crowdcost.proof.rates.findings import Basis, Measured
from crowdcost.proof.rates.tables import MOST_COMPARED
from crowdcost.report.view import Block, Bullets, Table

_MOST_COLUMNS, _MOST_ROWS = 5, 30  # Of measures side by side, and of rows on a screen.
_MOST_LEADS = 6  # Measures that get a sentence or a chart.
_LEADS = "yes"
NO_CERTIFICATE = "This is a measurement, and no certificate. It is about these tasks, and not about others like them."


@dataclass(frozen=True, eq=False)
class Topic:
    """A class's rate or a question's mean grade: each `group`'s `value`, `low` and `high`, and their `differences`."""

    question: str | None
    label: Any  # None for a mean grade.
    figures: pl.DataFrame
    differences: pl.DataFrame

    @property
    def heading(self) -> str:
        name = "mean grade" if self.label is None else str(self.label)
        return f"{self.question}: {name}" if self.question else name

    @property
    def name(self) -> str:
        """In a sentence."""
        name = "the mean grade" if self.label is None else f"the rate of {shown(self.label)}"
        return f"{name} on {shown(self.question)}" if self.question else name

    def figure(self, row: dict[str, Any]) -> str:
        if row["value"] is None:
            return "unknown"
        if self.label is not None:
            return estimate(row["value"], row["low"], row["high"])
        ends = f" ({row['low']:.2f} to {row['high']:.2f})" if row["low"] < row["high"] else ""
        return f"{row['value']:.2f}{ends}"

    def gap(self, row: dict[str, Any]) -> str:
        """`4.0 points (1.2 to 6.8)`"""
        if row["difference"] is None:
            return "unknown"
        scale, digits, unit = (1, 2, "") if self.label is None else (100, 1, " points")
        value, low, high = (f"{scale * row[name]:z.{digits}f}" for name in ("difference", "low", "high"))
        return f"{value}{unit}" + f" ({low} to {high})" * (low != high)

    def seen_from_above(self) -> pl.DataFrame:
        """The differences, each with the higher group first."""
        table = self.differences
        turned = table.with_columns(
            group="other", other="group", difference=-pl.col("difference"), low=-pl.col("high"), high=-pl.col("low")
        )
        is_lower = (table["difference"] < 0).fill_null(False)
        return pl.concat([table.filter(~is_lower), turned.filter(is_lower)])


def topics(found: Measured) -> list[Topic]:
    """Mean grades come first."""
    if found.rates is None or found.grades is None or found.differences is None:
        return []
    grades = found.grades.rename({"mean": "value"}).with_columns(label=pl.lit(None, found.rates["label"].dtype))
    figures = pl.concat([grades, found.rates.rename({"rate": "value"})], how="diagonal")
    keys = [name for name in ("question", "label") if name in figures]
    differences, none = found.differences.partition_by(keys, as_dict=True), found.differences.clear()
    return [
        Topic(key[0] if len(key) > 1 else None, key[-1], own, differences.get(key, none))
        for key, own in figures.partition_by(keys, as_dict=True).items()
    ]


def main_topics(found: Measured) -> list[Topic]:
    """A mean grade stands for its classes, and the last of two classes for both. Of too many, the commonest stay."""
    by_question: dict[str | None, list[Topic]] = {}
    for topic in topics(found):
        by_question.setdefault(topic.question, []).append(topic)
    chosen = []
    for own in by_question.values():
        is_mirrored = len(own) == 2 and (own[0].figures["value"] + own[1].figures["value"]).round(9).eq(1).all()
        chosen += own[:1] if own[0].label is None else own[-1:] if is_mirrored else own
    kept = _commonest(chosen, _MOST_LEADS)
    return [topic for topic in chosen if topic in kept]


def is_ready(found: Measured) -> bool:
    """Whether a sample says anything yet."""
    return found.basis is not None and found.basis.answers > 0 and found.basis.margin < 0.5


def is_grouped(found: Measured) -> bool:
    return found.rates is not None and found.rates["group"].count() > 0


def group_name(group: object) -> str:
    return "(blank)" if group is None else str(group)


def blocks(found: Measured) -> list[Block]:
    """For a screen."""
    if found.basis is None:
        return []
    differences = Bullets("Differences:", leads(found))
    return [" ".join(meaning(found.basis)), *_cut(rates_table(found)), differences, *_clear_pairs(found)]


def _cut(table: Table) -> list[Block]:
    more = [f"And {len(table.rows) - _MOST_ROWS:,} more rows (--json)."] * (len(table.rows) > _MOST_ROWS)
    return [Table(table.columns, table.rows[:_MOST_ROWS], table.numeric), *more]


def _clear_pairs(found: Measured) -> list[Block]:
    """Of two groups, the sentence says it all."""
    if len(topics(found)[0].figures) <= 2:
        return []
    table = differences_table(found)
    rows = [row[:-1] for row in table.rows if row[-1] == _LEADS]
    return ["The pairs that clearly differ:", *_cut(Table(table.columns[:-1], rows, table.numeric))] if rows else []


def meaning(basis: Basis) -> Iterator[str]:
    opening = f"The share of the tasks that {basis.reference} would give each class"
    if not basis.margin:
        yield f"{opening}. Every task has an answer, so these are exact."
    else:
        yield f"{opening}, each with a {as_given(1 - basis.risk)} interval, from {counted(basis.answers, 'answer')}."
        yield NO_CERTIFICATE
    if basis.declined:
        yield f"A task that is declined is in no class. That goes for {basis.declined:,} of the answers."
    if basis.unanswered:
        yield f"The intervals allow for any answer to the {counted(basis.unanswered, 'drawn task')} that got none."
    if basis.uncovered:
        yield f"They allow for any answer to the {counted(basis.uncovered, 'task')} for which no sample stands."


def rates_table(found: Measured) -> Table:
    """Groups have their measures side by side, if those are few."""
    every = topics(found)
    cells = [[topic.figure(row) for row in topic.figures.iter_rows(named=True)] for topic in every]
    groups = [group_name(group) for group in every[0].figures["group"]]
    if is_grouped(found) and len(every) <= _MOST_COLUMNS:
        headings = [topic.heading for topic in every]
        return Table(["group", *headings], list(zip(groups, *cells, strict=True)), headings)
    order = _commonest(every, len(every)) if len(every) * len(groups) > _MOST_ROWS else every
    figures = dict(zip(every, cells, strict=True))
    rows = [[group, one.heading, figure] for one in order for group, figure in zip(groups, figures[one], strict=True)]
    first = 0 if is_grouped(found) else 1
    return Table(["group", "class", "rate"][first:], [row[first:] for row in rows], ["rate"])


def differences_table(found: Measured) -> Table:
    rows = [
        [topic.heading, group_name(row["group"]), group_name(row["other"]), topic.gap(row), _verdict(row)]
        for topic in main_topics(found)
        for row in topic.seen_from_above().sort("low", descending=True, maintain_order=True).iter_rows(named=True)
    ]
    return Table(["of", "group", "against", "higher by", "leads"], rows, ["higher by"])


def leads(found: Measured) -> list[str]:
    """Who leads and by how much, or that the sample cannot tell."""
    if found.basis is None or found.differences is None or (groups := len(topics(found)[0].figures)) < 2:
        return []
    if found.differences.is_empty():
        return [
            f"There are too many groups and classes to compare each with each. Up to {MOST_COMPARED} groups are, "
            "where the classes are few. Two intervals that do not overlap are a sign of a difference, but no proof."
        ]
    sentences = [_lead_of_two(topic) if groups == 2 else _lead_of_many(topic) for topic in main_topics(found)]
    if len(items := found.differences["items"].drop_nulls().sort()):
        number = f"{items[0]:,}" if items[0] == items[-1] else f"{items[0]:,} to {items[-1]:,}"
        sentences.append(f"Each difference is about the {number} items that both groups have.")
    if found.basis.margin and (groups > 2 or len(sentences) > 2):
        level = as_given(1 - found.basis.risk)
        sentences.append(f"These allow for the many comparisons: with {level} confidence, all of them hold at once.")
    return sentences


def points(margin: float) -> str:
    """`2 points`. A margin is rounded up, so that it stays true."""
    size = plain_number(math.ceil(round(margin * 1e4, 6)) / 100)
    return f"{size} point{'s' * (size != '1')}"


def _lead_of_two(topic: Topic) -> str:
    row = topic.seen_from_above().row(0, named=True)
    group, other = shown(group_name(row["group"])), shown(group_name(row["other"]))
    if row["difference"] is None:
        return f"The sample has too few tasks to compare {group} and {other} in {topic.name}."
    if row["low"] > 0:
        return f"{group} leads {other} in {topic.name}, by {topic.gap(row)}."
    if row["low"] == row["high"]:
        return f"{group} and {other} are level in {topic.name}."
    return (
        f"The sample cannot yet tell which leads in {topic.name}. {group} is higher than {other} by {topic.gap(row)}."
    )


def _lead_of_many(topic: Topic) -> str:
    table = topic.seen_from_above().with_columns(pl.col("group", "other").cast(pl.String).fill_null(group_name(None)))
    clear = table.filter(pl.col("low") > 0)
    if clear.is_empty():
        return f"The sample cannot yet tell any two groups apart in {topic.name}."
    top = table["group"].value_counts().sort("count", "group", descending=[True, False])["group"][0]
    own = table.filter((pl.col("group") == top) | (pl.col("other") == top)).sort("difference")
    close = own.filter((pl.col("low") <= 0) | (pl.col("other") == top))
    pairs = f"Of the {len(table):,} pairs of groups, {len(clear):,} clearly differ."
    if close.is_empty():
        row = own.row(0, named=True)
        nearest = f"the next, {shown(row['other'])}, by {topic.gap(row)}"
        return f"{shown(top)} leads all the others in {topic.name}, and {nearest}. {pairs}"
    rivals = [one if one != top else other for one, other in close["group", "other"].rows()]
    named = joined([shown(rival) for rival in rivals]) if len(rivals) <= _MOST_COLUMNS else listed(rivals)
    return f"{shown(top)} is highest in {topic.name}, but the sample cannot yet tell that it leads {named}. {pairs}"


def _verdict(row: dict[str, Any]) -> str:
    return _LEADS if row["low"] > 0 else "level" if row["low"] == row["high"] else "cannot yet tell"


def _commonest(among: list[Topic], most: int) -> list[Topic]:
    return sorted(among, key=lambda one: (one.label is not None, -float(one.figures["value"].sum())))[:most]
