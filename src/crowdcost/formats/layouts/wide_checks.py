"""Tables that have the shape of a wide one, and another meaning: counts of votes, a long table, or a row per worker.

A check never changes how a table is read. It refuses, and names the flag that settles the matter.
"""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Floats
from crowdcost.formats.cleaning.numbers import numbers_in, plain_text
from crowdcost.formats.columns import could_be, name_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options

SAMPLE_ROWS = 5_000
MOST_COUNTS = 100  # More columns than this are not one for each class.

_COUNT_NAME = re.compile(
    r"(n|num)?(yes|no|true|false|pos(itive)?|neg(ative)?|neutral)|(count|votes)\D+|\D+(count|votes)"
)
_TICKS = {"true": "1", "false": "0", "x": "1", "\u2713": "1"}
_FEWEST_ROWS = 5  # In fewer, workers' grades may add up evenly by chance.
_MANY_ROWS = 30
_MANY_VOTES = 5  # A count that a short scale of grades from 0 does not reach.

# A worker might be called `sample1` or `doc2`, but not `Q1`, `Is it rude?` or `cat.jpg`.
_TASK_NAME = re.compile(r"(q|question|item|task|img|image|doc|text|sample|example|sentence|case)\d+.*")
_QUESTION = re.compile(
    r"(q|question|item|task|img|image)[ _-]?\d+|.+\?( ?\[.+\])?|.+\.(jpe?g|png|wav|mp[34])", re.IGNORECASE
)
_WORKER_NAME = re.compile(r"(rater|annotator|worker|judge|coder|label+er|participant|respondent)\w{0,3}")
# The first column of a form's export.
_RESPONDENT = re.compile(r"timestamp|e?mail(address)?|responseid|prolific(p?id)|(participant|respondent)(id)?")
# These head a column of workers in a form's export, and a column of tasks where people or models are rated.
PERSON = re.compile(
    r"(your|full|user)?name|e?mail(address)?|responseid|(model|user|reviewer|participant|respondent)(id|name)?"
)
_FEWEST_VOTES = 12  # To compare agreement by.
_FEWEST_TASKS = 8  # Fewer rows are likelier a team than a pilot.


class NotWideError(InputError):
    """The message says what the table is instead."""


def check_counts(columns: Mapping[str, pl.Series], name: str, options: Options) -> None:
    """Refuse columns that hold each class's votes, as counts, shares or ticks."""
    numbers = {column: found for column, cells in columns.items() if (found := _amounts(cells)) is not None}
    if len(numbers) < 2 or (options.classes and not set(options.classes) <= numbers.keys()):
        return
    grid = np.column_stack(list(numbers.values()))
    are_named_so = all(_COUNT_NAME.fullmatch(name_key(column)) for column in numbers)
    are_ticks = len(numbers) == len(columns) and _has_one_tick_per_row(grid)
    if are_named_so or are_ticks or _has_steady_sums(grid):
        raise NotWideError(
            f"{name}: {listed(numbers, 5)} look like counts or shares of votes for each class, not like workers' "
            "labels. Counts do not say who voted, so export a row per label. If these are labels, list the grades "
            "with --classes."
        )


def _amounts(cells: pl.Series) -> Floats | None:
    """A column of numbers that are not negative, with NaN for a blank. None for any other."""
    text = plain_text(cells.head(SAMPLE_ROWS)).str.strip_suffix("%").replace(_TICKS)
    numbers = numbers_in(text)
    are_all_read = numbers.count() == text.count() > 0
    return numbers.to_numpy() if are_all_read and (numbers >= 0).all() else None


def _has_one_tick_per_row(grid: Floats) -> bool:
    return bool(len(grid) >= _FEWEST_ROWS and np.nanmin(grid) == 1 == np.nansum(grid, axis=1).max())


def _has_steady_sums(grid: Floats) -> bool:
    """Workers' grades rise and fall together. What one class gets of a task's votes, the others lack."""
    counts = np.nan_to_num(grid)
    sums, column_variance = counts.sum(axis=1), counts.var(axis=0).sum()
    if np.nanmin(grid) == np.nanmax(grid) or column_variance == 0:
        return False
    if np.ptp(sums) == 0:
        has_unanimous_row = counts.max() == sums[0] > 1
        return len(grid) >= _FEWEST_ROWS or (len(grid) > 2 and bool(has_unanimous_row))
    # Among sparse labels, a fixed overlap would make the sums steady too. Grades from 1 up are never 0.
    is_sparse = np.isnan(grid).mean() >= 0.1
    if is_sparse or len(grid) < _FEWEST_ROWS or counts.min() >= 1:
        return False

    # The ratio is 1 for unrelated columns, and more for workers who agree. The weaker the other signs, the lower
    # it must be.
    ratio = sums.var() / column_variance
    if counts.max() >= _MANY_VOTES and (counts == 0).mean() >= 0.25:
        return bool(ratio < 0.8)
    return bool(ratio < (0.5 if len(grid) >= _MANY_ROWS else 0.25))


def check_not_long(task: pl.Series, worker_columns: Mapping[str, pl.Series], name: str) -> None:
    """A long table has about two rows or more for a task, and a column of workers that tells nearly all apart."""
    rows = task.head(SAMPLE_ROWS).to_frame("task")
    if rows.n_unique() > 0.6 * len(rows):
        return
    for column, cells in worker_columns.items():
        if rows.with_columns(worker=cells.head(SAMPLE_ROWS)).n_unique() > 0.9 * len(rows):
            raise InputError(
                f"{name} has several rows for a task, which differ in {shown(column)}. If that is who labelled, leave "
                "out --wide and choose with --label. If it is part of the task, name both columns with --task."
            )


def check_orientation(
    others: Mapping[str, pl.Series], labelled: Sequence[str], votes: pl.DataFrame, name: str, *, has_tasks: bool
) -> list[str]:
    """Refuse a table whose rows are plainly workers, and return a notice if they only may be.

    `others` are the columns that hold no labels, with that of the ids first. `votes` has row, column and label.
    `has_tasks` says that the ids' column has a usual name for tasks.
    """
    are_questions = len(labelled) > 1 and all(map(_QUESTION.fullmatch, labelled))
    if (has_tasks and not are_questions) or any(_WORKER_NAME.fullmatch(name_key(column)) for column in labelled):
        return []

    rows = votes["row"].n_unique()
    first = next(iter(others), "")
    is_form = bool(_RESPONDENT.fullmatch(name_key(first)))
    has_more_columns = 1 < rows < len(labelled)
    are_named_as_tasks = all(_TASK_NAME.fullmatch(name_key(column)) for column in labelled)
    # Labels agree more on a task than within a worker. Not every real crowd's do, so this needs a second sign.
    is_mostly_filled = len(votes) >= max(_FEWEST_VOTES, 0.8 * rows * len(labelled))
    agree_down = (has_more_columns or is_form) and is_mostly_filled
    agree_down = agree_down and agreement(votes, "column") > agreement(votes, "row")

    ids = _id_columns(others)
    for column in ids:
        if PERSON.fullmatch(name_key(column)) and (are_named_as_tasks or agree_down):
            raise _rows_are_workers(name, column)
    if first in ids and (are_questions or (is_form and agree_down)):
        raise _rows_are_workers(name, first)
    if first in ids and not PERSON.fullmatch(name_key(first)):
        names_workers = could_be(first, "worker") or all(_WORKER_NAME.fullmatch(name_key(one)) for one in ids[first])
        if names_workers or (are_named_as_tasks and has_more_columns) or (agree_down and rows < _FEWEST_TASKS):
            raise _rows_are_workers(name, first)
    if agree_down and has_more_columns:
        return ["There are more workers than tasks. If the rows are the workers, name their column with --worker."]
    return []


def _id_columns(columns: Mapping[str, pl.Series]) -> dict[str, pl.Series]:
    """Those in which most values differ."""
    filled = {column: cells.head(SAMPLE_ROWS).drop_nulls().cast(pl.String) for column, cells in columns.items()}
    return {column: cells for column, cells in filled.items() if cells.n_unique() > len(cells) / 2}


def _rows_are_workers(name: str, column: str) -> NotWideError:
    return NotWideError(
        f"{name} seems to have a row per worker ({shown(column)}) and a column per task: the raters are rows. "
        f"If so, pass --wide --worker {shlex.quote(column)}. If its rows are tasks, name their column with --task."
    )


def agreement(votes: pl.DataFrame, within: str) -> float:
    """The share of the pairs of votes in one group that have the same `label`."""
    return _pairs(votes, within, "label") / max(_pairs(votes, within), 1)


def _pairs(votes: pl.DataFrame, *alike_in: str) -> float:
    sizes = votes.group_by(alike_in).agg(pl.len().cast(float))[:, -1]
    return float((sizes * (sizes - 1)).sum())
