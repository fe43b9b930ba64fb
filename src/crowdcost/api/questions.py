"""Work on each question of some labels, and put what comes out side by side.

A lone question is the case of one: nothing is named, and its table and settings come back as they are.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import polars as pl

from crowdcost.core.progress import Progress
from crowdcost.core.questions import ONLY
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.specification.per_question import naming

_Found = TypeVar("_Found")


def for_each_question(names: Collection[str], work: Callable[[str], _Found]) -> dict[str, _Found]:
    """What `work` gives for each name. An `InputError` says which question it is about."""
    found = {}
    for name in names:
        with naming(name):
            found[name] = work(name)
    return found


def progress_by_question(progress: Progress | None, names: Collection[str]) -> dict[str, Progress | None]:
    """Each question gets an equal part of the bar."""
    if progress is None:
        return dict.fromkeys(names)

    def part(place: int) -> Progress:
        return lambda done: progress((place + done) / len(names))

    return {name: part(place) for place, name in enumerate(names)}


def named_questions(found: Mapping[str, _Found]) -> dict[str, _Found]:
    """For a result's `questions`, which like `Labels.questions` is empty for a lone question."""
    return {} if ONLY in found else dict(found)


def merged_settings(settings: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """One value for a setting that the questions share, and else its value by question."""
    merged = {}
    for key in dict.fromkeys(key for own in settings.values() for key in own):
        values = {name: own.get(key) for name, own in settings.items()}
        first, *others = values.values()
        merged[key] = first if all(other == first for other in others) else values
    return merged


def stacked(tables: Mapping[str, pl.DataFrame], *class_columns: str) -> pl.DataFrame:
    """One table, with a first column `question`. The `class_columns` become text, as their types may differ."""
    if ONLY in tables:
        return tables[ONLY]
    parts = []
    for name, table in tables.items():
        with_text = table.with_columns(as_text(table[column]) for column in class_columns)
        parts.append(with_text.select(pl.lit(name).alias("question"), pl.all()))
    return pl.concat(parts, how="diagonal_relaxed")


def stacked_if_any(tables: Mapping[str, pl.DataFrame | None], *class_columns: str) -> pl.DataFrame | None:
    """The same, of the questions that have such a table."""
    present = {name: table for name, table in tables.items() if table is not None}
    return stacked(present, *class_columns) if present else None
