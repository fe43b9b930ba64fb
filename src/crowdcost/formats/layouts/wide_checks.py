"""Tables that have the shape of a wide one, and another meaning."""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.numbers import numbers_in, plain_text
from crowdcost.formats.columns import could_be, plain
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.options import Options

_COUNT_NAME = re.compile(
    r"(n|num)?(yes|no|true|false|pos(itive)?|neg(ative)?|neutral)|(count|votes)\D+|\D+(count|votes)"
)
_TASK_NAME = re.compile(r"(q|question|item|task|img|image|doc|text|sample|example|sentence|case)\d+.*")
# No worker is called so.
_QUESTION = re.compile(
    r"(q|question|item|task|img|image)[ _-]?\d+|.+\?( ?\[.+\])?|.+\.(jpe?g|png|wav|mp[34])", re.IGNORECASE
)
_RESPONDENT = re.compile(r"timestamp|e?mail(address)?|responseid|prolific(p?id)|(participant|respondent)(id)?")
_TICKS = {"true": "1", "false": "0", "x": "1", "\u2713": "1"}
_WORKER_NAME = re.compile(r"(rater|annotator|worker|judge|coder|label+er|participant|respondent)\w{0,3}")
# These head a column of workers in a form's export, and a column of tasks where people or models are rated.
PERSON = re.compile(
    r"(your|full|user)?name|e?mail(address)?|responseid|(model|user|reviewer|participant|respondent)(id|name)?"
)
_ENOUGH_VOTES = 12
_FEWEST_TASKS = 8
_LOOKED_AT = 5_000
MOST_COUNTS = 100


class NotWideError(InputError):
    """The message says what the table is instead."""


def check_counts(columns: Mapping[str, pl.Series], name: str, options: Options) -> None:
    """Workers' grades rise and fall together. The counts of a task's classes add up to about the same in every row."""
    numbers = {}
    for column, cells in columns.items():
        text = plain_text(cells.head(_LOOKED_AT)).str.strip_suffix("%").replace(_TICKS)
        if (found := numbers_in(text)).null_count() == text.null_count() < len(text) and (found >= 0).all():
            numbers[column] = found.to_numpy()
    if len(numbers) < 2 or (options.classes and not set(options.classes) <= numbers.keys()):
        return
    grid = np.array(list(numbers.values()))
    counts, rows = np.nan_to_num(grid), grid.shape[1]
    sums = counts.sum(axis=0)
    # Among sparse labels, a fixed overlap would make the sums steady too.
    is_full = np.isnan(grid).mean() < 0.1
    is_steady = is_full and rows >= 5 and sums.var() < (0.25 if rows < 30 else 0.5) * counts.var(axis=1).sum()
    is_exact = np.ptp(sums) == 0 < counts.var(axis=1).sum() and (
        rows >= 5 or (rows >= 3 and counts.max() == sums[0] > 1)
    )
    # Where tasks have more votes and fewer, what one class gets is still what the others lack.
    is_shared_out = is_full and rows >= 5 and counts.max() >= 5 and (counts == 0).mean() >= 0.25
    is_shared_out = is_shared_out and sums.var() < 0.8 * counts.var(axis=1).sum()
    is_ticked = np.nanmin(grid) == 1 == sums.max() and rows >= 5 and len(numbers) == len(columns)
    are_counts = ((is_steady and counts.min() < 1) or is_exact or is_shared_out) and np.nanmin(grid) < np.nanmax(grid)
    are_counts = are_counts or is_ticked
    if are_counts or all(_COUNT_NAME.fullmatch(plain(column)) for column in numbers):
        raise NotWideError(
            f"{name}: {listed(numbers, 5)} look like counts or shares of votes for each class, not like workers' "
            "labels. Counts do not say who voted, so export a row per label. If these are labels, list the grades "
            "with --classes."
        )


def check_repeats(task: pl.Series, others: Mapping[str, pl.Series], name: str) -> None:
    """A long table has several rows for a task, and a column that tells them apart."""
    head = task.head(_LOOKED_AT).alias("task").to_frame()
    for column, cells in others.items() if head.n_unique() <= 0.6 * len(head) else ():
        if could_be(column, "worker") and head.with_columns(by=cells.head(_LOOKED_AT)).n_unique() > 0.9 * len(head):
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
    if (has_tasks and not are_questions) or any(_WORKER_NAME.fullmatch(plain(column)) for column in labelled):
        return []
    rows = votes["row"].n_unique()
    is_flat, are_tasks = 1 < rows < len(labelled), all(_TASK_NAME.fullmatch(plain(column)) for column in labelled)
    # Labels agree more on a task than within a worker, though not in every real crowd.
    is_full = len(votes) >= max(_ENOUGH_VOTES, 0.8 * rows * len(labelled))
    has_respondents = any(_RESPONDENT.fullmatch(plain(column)) for column in list(others)[:1])
    agrees_down = (is_flat or has_respondents) and is_full and agreement(votes, "column") > agreement(votes, "row")
    ids = {column: cells.head(_LOOKED_AT).drop_nulls().cast(pl.String) for column, cells in others.items()}
    ids = {column: cells for column, cells in ids.items() if 2 * cells.n_unique() > len(cells)}
    found = [column for column in ids if PERSON.fullmatch(plain(column)) and (are_tasks or agrees_down)]
    if (first := next(iter(others), "")) in ids and not PERSON.fullmatch(plain(first)):
        is_named = could_be(first, "worker") or all(_WORKER_NAME.fullmatch(plain(one)) for one in ids[first])
        found += [first] * (is_named or (are_tasks and is_flat) or (agrees_down and rows < _FEWEST_TASKS))
    found += [first] * (first in ids and (are_questions or (has_respondents and agrees_down)))
    if found:
        raise NotWideError(
            f"{name} seems to have a row per worker ({shown(found[0])}) and a column per task: the raters are rows. "
            f"If so, pass --wide --worker {shlex.quote(found[0])}. If its rows are tasks, name their column "
            "with --task."
        )
    return ["There are more workers than tasks. If the rows are the workers, name their column with --worker."] * (
        agrees_down and is_flat
    )


def agreement(votes: pl.DataFrame, within: str) -> float:
    """The share of the pairs of votes in one group that have the same `label`."""
    alike, pairs = (votes.group_by(by).agg(pl.len().cast(float))[:, -1] for by in ([within, "label"], [within]))
    return float((alike * (alike - 1)).sum()) / max(float((pairs * (pairs - 1)).sum()), 1)
