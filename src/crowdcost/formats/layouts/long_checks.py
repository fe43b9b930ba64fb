"""Whether the columns of a long table that were taken for their names are the ones meant.

Three things are checked, on a sample of whole tasks. Each ends in a message that names the other column and the flag.

1. A worker's repeats are really different tasks, which a column such as `turn` tells apart.
2. Another column of ids groups the rows differently.
3. The label is really the truth, and the workers' answers are in another column.
"""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.cleaning.spellings import likely_key
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import could_be, name_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.wide_checks import agreement
from crowdcost.formats.options import Options
from crowdcost.formats.rows import RowNumbers

SAMPLE_ROWS = 20_000
MOST_SAMPLE_ROWS = 5 * SAMPLE_ROWS  # Where the sampled tasks have far more rows than the rest.
# Some workers answer twice in any job. More repeats than this share need explaining.
_FEW_REPEATS = 0.1
_FEW_REPEATS_IF_NAMED = 0.4  # The same, where the user has named the tasks' column.
_LEAST_OVERLAP = 1.5  # Workers per task, on average, for a column to pass for the tasks.
_ENOUGH_TASKS = 3  # With several workers, to say that they never differ.
_ENOUGH_TASKS_FOR_AGREEMENT = 5
_MOST_CLASSES = 200
_LEAST_USES = 3  # Of a class, on average.
_LEAST_AGREEMENT = 0.1  # Above chance.
# Columns that tell a second answer to the same task from the first.
_ROUND = re.compile(
    r"(epoch|round|run|seed|trial|attempt|repeat|repetition|rep|batch|version|session|wave|status)(id)?"
)
_PART_OF_TASK = re.compile(r"(model|system|response|candidate|turn|criterion|aspect|dimension)(a|b|1|2|id|name)?")
_MODEL_OUTPUT = re.compile(
    r"(pred|prediction|predicted|output|completion|guess)(label|answer|class)?"
    r"|(model|llm|judge|extracted|parsed)(label|answer|class|pred|prediction|output|response|verdict)"
)
_BY_A_MODEL = re.compile(r"pred(ict.*)?|.*(prediction|predicted)|(llm|gpt|claude|gemini).*|ypred")
_GRADE = re.compile(r".*(grade|score|rating|value|result|decision|correct|sentiment)")


@dataclass(frozen=True, eq=False)
class _Sample:
    """Rows of text, and the part that each column plays. `name` is the table's."""

    name: str
    rows: pl.DataFrame
    task: str
    worker: str
    label: str
    rounds: list[str]
    spare: list[str]


def rows_to_check(
    columns: Mapping[str, Coded], spare: Sequence[str], roles: Mapping[str, str], options: Options
) -> RowNumbers:
    """The rows of the first tasks; only the first rows if just names raise a doubt; or none if nothing does."""
    task, worker, label = (columns[roles[role]].codes for role in ("task", "worker", "label"))
    tasks = max(1, len(columns[roles["task"]].values) * SAMPLE_ROWS // len(task))
    rows = np.flatnonzero(task < tasks)[:MOST_SAMPLE_ROWS]
    codes = pl.DataFrame({"task": task[rows], "worker": worker[rows], "label": label[rows]})
    if _repeats(codes, "task", "worker") > _FEW_REPEATS or not _varies(codes, ["task"], "label"):
        return rows
    has_rivals = _task_rivals(spare, roles["task"], options) or (options.label is None and _label_rivals(spare))
    return np.arange(min(len(task), SAMPLE_ROWS) if has_rivals else 0)


def _task_rivals(spare: Sequence[str], task: str, options: Options) -> list[str]:
    is_sure = options.task is not None or name_key(task) in ("task", "taskid")
    return [] if is_sure else [name for name in spare if could_be(name, "task")]


def checked_task(sample: pl.DataFrame, roles: Mapping[str, str], options: Options, name: str) -> str:
    """The column of tasks, which is another only if the one in `roles` plainly numbers the rows. `sample` is text."""
    task, worker, label = roles["task"], roles["worker"], roles["label"]
    rows = pl.DataFrame([tidy(column) for column in sample]).drop_nulls([task, worker, label])
    if rows.is_empty():
        return task
    unused = [column for column in rows.columns if column not in roles.values() and rows[column].count()]
    rounds = [column for column in unused if _ROUND.fullmatch(name_key(column))]
    spare = [column for column in unused if column not in rounds]
    checked = _Sample(name, rows.with_columns(_keys(rows[label])), task, worker, label, rounds, spare)

    _check_repeats(checked, options)
    task = _chosen_task(checked, options)
    if options.label is None:
        _check_label(replace(checked, task=task, spare=[column for column in spare if column != task]))
    return task


def _check_repeats(sample: _Sample, options: Options) -> None:
    rows, task, worker = sample.rows, sample.task, sample.worker
    one_answer = [task, worker, *sample.rounds]
    repeats = _repeats(rows, *one_answer)
    are_few = repeats <= (_FEW_REPEATS_IF_NAMED if options.task else _FEW_REPEATS)
    if options.time or are_few or not _varies(rows, one_answer, sample.label):
        return

    def tells_apart(column: str) -> bool:
        if could_be(column, "time") or not _varies(rows, one_answer, column):
            return False
        is_shared = _overlap(rows, [task, column], worker) >= _LEAST_OVERLAP
        values_recur = rows.n_unique(column) <= len(rows) / 2
        if _PART_OF_TASK.fullmatch(name_key(column)) or could_be(column, "task") or could_be(column, "worker"):
            return is_shared or values_recur
        # Without a telling name, it must also be more than another spelling of the label.
        has_one_worker = rows.n_unique(worker) == 1
        return (is_shared or (values_recur and has_one_worker)) and _varies(rows, [column], sample.label)

    parts = [column for column in sample.spare if tells_apart(column)]
    if parts and _repeats(rows, *one_answer, *parts) <= _FEW_REPEATS * repeats:
        raise InputError(
            f"{sample.name}: one {shown(worker)} gives one {shown(task)} different labels, in rows that differ in "
            f"{listed(parts)}. If these are different tasks, pass --task {shlex.quote(','.join([task, *parts]))}. "
            "If they are by different workers, name those columns with --worker. If they are corrections, name the "
            "column that orders them with --time."
        )


def _chosen_task(sample: _Sample, options: Options) -> str:
    rows, task = sample.rows, sample.task

    def could_be_task(column: str) -> bool:
        is_shared = _overlap(rows, [column], sample.worker) >= _LEAST_OVERLAP
        has_few_repeats = _repeats(rows, column, sample.worker, *sample.rounds) <= _FEW_REPEATS
        return is_shared and has_few_repeats and not rows[column].has_nulls()

    def groups_differently(column: str) -> bool:
        # An image that several questions are about is no rival of theirs.
        return _varies(rows, [task], column) or (name_key(column) == "id" and _varies(rows, [column], task))

    rivals = [column for column in _task_rivals(sample.spare, task, options) if could_be_task(column)]
    if not rows[task].is_unique().all():
        rivals = [column for column in rivals if groups_differently(column)]
    elif [name_key(column) for column in rivals] == ["id"]:
        return rivals[0]
    if rivals:
        raise InputError(f"{sample.name}: the task could be in any of {listed([task, *rivals])}. Choose with --task.")
    return task


def _check_label(sample: _Sample) -> None:
    """An evaluation's `label` is often the truth, and what the model said is in another column."""
    rows, task, label = sample.rows, sample.task, sample.label
    has_overlap = rows.filter(pl.col(sample.worker).n_unique().over(task) > 1).n_unique(task) >= _ENOUGH_TASKS
    is_unanimous = has_overlap and not _varies(rows, [task], label)
    by_name = _label_rivals(sample.spare)

    def is_rival(column: str) -> bool:
        if column not in by_name and not (is_unanimous and rows.n_unique(column) <= _MOST_CLASSES):
            return False
        filled = rows.with_columns(_keys(rows[column])).drop_nulls(column)
        belongs_to_task = has_overlap and not _varies(filled, [task], column)
        if len(filled) <= len(rows) / 2 or belongs_to_task:
            return False
        if is_unanimous and _MODEL_OUTPUT.fullmatch(name_key(column)):
            return True
        if is_unanimous and rows.n_unique(task) >= _ENOUGH_TASKS_FOR_AGREEMENT and _holds_votes(filled, task, column):
            return True
        is_class = filled[column].is_in(rows[label].unique().implode())
        return bool(is_class.sum() > len(filled) / 2 and (is_class & (filled[column] != filled[label])).any())

    if rivals := [column for column in sample.spare if is_rival(column)]:
        raise InputError(
            f"{sample.name}: the label could be in any of {listed([label, *rivals])}. Choose with --label. "
            "If one of them holds the true labels, name it with --gold."
        )


def _holds_votes(rows: pl.DataFrame, task: str, column: str) -> bool:
    """Its few values agree on a task more than they would by chance."""
    is_named = bool(_label_rivals([column]) or _GRADE.fullmatch(name_key(column)))
    is_number = rows[column].cast(pl.Float64, strict=False).count() == len(rows)
    if could_be(column, "time") or (is_number and not is_named) or len(rows) < _LEAST_USES * rows.n_unique(column):
        return False
    # A share's standard error is at most half the inverse root of its count. Without a telling name, ask for three.
    standard_error = 0.5 / (len(rows) - rows.n_unique(task)) ** 0.5
    margin = _LEAST_AGREEMENT if is_named else max(_LEAST_AGREEMENT, 3 * standard_error)
    votes = rows.select(task=task, label=column, all=0)
    return agreement(votes, "task") > agreement(votes, "all") + margin


def _label_rivals(spare: Sequence[str]) -> list[str]:
    return [
        name
        for name in spare
        if could_be(name, "label") or _MODEL_OUTPUT.fullmatch(name_key(name)) or _BY_A_MODEL.fullmatch(name_key(name))
    ]


def _keys(cells: pl.Series) -> pl.Series:
    column = Coded.of(cells)
    return pl.Series(cells.name, [text and likely_key(text) for text in column.values], pl.String).gather(column.codes)


def _overlap(sample: pl.DataFrame, task: Sequence[str], worker: str) -> float:
    """The mean number of workers on a task, if these columns made the task."""
    return sample.n_unique([*task, worker]) / sample.n_unique(task)


def _repeats(sample: pl.DataFrame, *columns: str) -> float:
    """The share of rows that repeat an earlier one in these columns."""
    return 1 - sample.n_unique(columns) / len(sample)


def _varies(sample: pl.DataFrame, within: Sequence[str], column: str) -> bool:
    return sample.n_unique([*within, column]) > sample.n_unique(within)
