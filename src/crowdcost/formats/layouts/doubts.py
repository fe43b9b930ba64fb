"""Whether the columns that were taken for their names are the ones meant. Judged on a sample of whole tasks."""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.cleaning.spellings import likely_key
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import could_be, plain
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.wide_checks import agreement
from crowdcost.formats.options import Options
from crowdcost.formats.rows import RowNumbers

SAMPLE_ROWS = 20_000
# Some workers answer twice in any job. More repeats than this share need explaining.
FEW_REPEATS = 0.1
_ENOUGH_TASKS, _ENOUGH_STEADY = 3, 5
_MOST_CLASSES = 200
# Columns that tell a second answer to the same task from the first.
_AGAIN = re.compile(
    r"(epoch|round|run|seed|trial|attempt|repeat|repetition|rep|batch|version|session|wave|status)(id)?"
)
_PART_OF_TASK = re.compile(r"(model|system|response|candidate|turn|criterion|aspect|dimension)(a|b|1|2|id|name)?")
_MODEL_OUTPUT = re.compile(
    r"(pred|prediction|predicted|output|completion|guess)(label|answer|class)?"
    r"|(model|llm|judge|extracted|parsed)(label|answer|class|pred|prediction|output|response|verdict)"
)
_BY_A_MODEL = re.compile(r"pred(ict.*)?|.*(prediction|predicted)|(llm|gpt|claude|gemini).*|ypred")
_GRADE = re.compile(r".*(grade|score|rating|value|result|decision|correct|sentiment)")


def rows_to_check(
    columns: Mapping[str, Coded], spare: Sequence[str], roles: Mapping[str, str], options: Options
) -> RowNumbers:
    """The rows of the first tasks; only the first rows if just names raise a doubt; or none if nothing does."""
    task, worker, label = (columns[roles[role]].codes for role in ("task", "worker", "label"))
    tasks = max(1, len(columns[roles["task"]].values) * SAMPLE_ROWS // len(task))
    rows = np.flatnonzero(task < tasks)[: 5 * SAMPLE_ROWS]
    codes = pl.DataFrame({"task": task[rows], "worker": worker[rows], "label": label[rows]})
    if _repeats(codes, "task", "worker") > FEW_REPEATS or not _varies(codes, ["task"], "label"):
        return rows
    has_rivals = _task_rivals(spare, roles["task"], options) or (options.label is None and _label_rivals(spare))
    return np.arange(min(len(task), SAMPLE_ROWS) if has_rivals else 0)


def _task_rivals(spare: Sequence[str], task: str, options: Options) -> list[str]:
    is_sure = options.task is not None or plain(task) in ("task", "taskid")
    return [] if is_sure else [name for name in spare if could_be(name, "task")]


def checked_task(sample: pl.DataFrame, roles: Mapping[str, str], options: Options, name: str) -> str:
    """The column of tasks, which is another only if the one in `roles` plainly numbers the rows. `sample` is text."""
    task, worker, label = roles["task"], roles["worker"], roles["label"]
    sample = pl.DataFrame([tidy(column) for column in sample]).drop_nulls([task, worker, label])
    if sample.is_empty():
        return task
    spare = [column for column in sample.columns if column not in roles.values() and sample[column].count()]
    again = [column for column in spare if _AGAIN.fullmatch(plain(column))]
    sample = sample.with_columns(_keys(sample[label]))
    _check_span(sample, task, worker, label, spare, again, options, name)

    def is_plausible(rival: str) -> bool:
        is_shared = sample.n_unique([rival, worker]) >= 1.5 * sample.n_unique(rival)
        return is_shared and not sample[rival].has_nulls() and _repeats(sample, rival, worker, *again) <= FEW_REPEATS

    rivals = list(filter(is_plausible, _task_rivals(spare, task, options)))
    if not sample[task].is_unique().all():
        # An image that several questions are about is no rival of theirs.
        rivals = [
            one
            for one in rivals
            if _varies(sample, [task], one) or (plain(one) == "id" and _varies(sample, [one], task))
        ]
    elif list(map(plain, rivals)) == ["id"]:
        task = rivals.pop()
    if rivals:
        raise InputError(f"{name}: the task could be in any of {listed([task, *rivals])}. Choose with --task.")
    if options.label is None:
        _check_label(sample, task, worker, label, [column for column in spare if column != task], name)
    return task


def _check_span(
    sample: pl.DataFrame,
    task: str,
    worker: str,
    label: str,
    spare: list[str],
    again: list[str],
    options: Options,
    name: str,
) -> None:
    """A worker's repeats are none if another column says that they are about different things."""
    pair = [task, worker, *again]
    repeats = _repeats(sample, *pair)
    if options.time or repeats <= (0.4 if options.task else FEW_REPEATS) or not _varies(sample, pair, label):
        return

    def tells_apart(column: str) -> bool:
        if could_be(column, "time") or not _varies(sample, pair, column):
            return False
        is_named = _PART_OF_TASK.fullmatch(plain(column)) or could_be(column, "task") or could_be(column, "worker")
        is_shared = sample.n_unique([task, column, worker]) >= 1.5 * sample.n_unique([task, column])
        is_few = 2 * sample.n_unique(column) <= len(sample) and bool(is_named or sample.n_unique(worker) == 1)
        return (is_shared or is_few) and bool(is_named or _varies(sample, [column], label))

    parts = [column for column in spare if column not in again and tells_apart(column)]
    if parts and _repeats(sample, *pair, *parts) <= FEW_REPEATS * repeats:
        raise InputError(
            f"{name}: one {shown(worker)} gives one {shown(task)} different labels, in rows that differ in "
            f"{listed(parts)}. If these are different tasks, pass --task {shlex.quote(','.join([task, *parts]))}. "
            "If they are by different workers, name those columns with --worker. If they are corrections, name the "
            "column that orders them with --time."
        )


def _check_label(sample: pl.DataFrame, task: str, worker: str, label: str, spare: list[str], name: str) -> None:
    """An evaluation's `label` is often the truth, and what the model said is in another column."""
    shared = sample.select(pl.col(worker).n_unique().over(task) > 1).to_series()
    has_overlap = sample[task].filter(shared).n_unique() >= _ENOUGH_TASKS
    is_steady = has_overlap and not _varies(sample, [task], label)
    by_name = _label_rivals(spare)

    def has_votes(filled: pl.DataFrame, column: str) -> bool:
        """Its few values differ between workers, and yet agree on a task more than they would by chance."""
        is_named = column in by_name or _GRADE.fullmatch(plain(column))
        is_number = filled[column].cast(pl.Float64, strict=False).count() == len(filled)
        if could_be(column, "time") or (is_number and not is_named):
            return False
        votes = filled.select(task=task, label=column, all=0)
        is_few = 3 * filled.n_unique(column) <= len(filled) and sample[task].n_unique() >= _ENOUGH_STEADY
        # Without a telling name, by three standard errors.
        margin = 0.1 if is_named else max(0.1, 1.5 / (len(filled) - filled.n_unique(task)) ** 0.5)
        return is_few and agreement(votes, "task") > agreement(votes, "all") + margin

    def is_rival(column: str) -> bool:
        if column not in by_name and not (is_steady and sample.n_unique(column) <= _MOST_CLASSES):
            return False
        filled = sample.with_columns(_keys(sample[column])).drop_nulls(column)
        if 2 * len(filled) <= len(sample) or (has_overlap and not _varies(filled, [task], column)):
            return False
        is_class, differs = filled[column].is_in(sample[label].unique().implode()), filled[column] != filled[label]
        if is_steady and (_MODEL_OUTPUT.fullmatch(plain(column)) or has_votes(filled, column)):
            return True
        return bool(2 * is_class.sum() > len(filled) and (is_class & differs).any())

    rivals = [column for column in spare if not _AGAIN.fullmatch(plain(column)) and is_rival(column)]
    if rivals:
        raise InputError(
            f"{name}: the label could be in any of {listed([label, *rivals])}. Choose with --label. "
            "If one of them holds the true labels, name it with --gold."
        )


def _label_rivals(spare: Sequence[str]) -> list[str]:
    return [
        name
        for name in spare
        if could_be(name, "label") or _MODEL_OUTPUT.fullmatch(plain(name)) or _BY_A_MODEL.fullmatch(plain(name))
    ]


def _keys(cells: pl.Series) -> pl.Series:
    column = Coded.of(cells)
    return pl.Series(cells.name, [text and likely_key(text) for text in column.values], pl.String).gather(column.codes)


def _repeats(sample: pl.DataFrame, *columns: str) -> float:
    return 1 - sample.n_unique(columns) / len(sample)


def _varies(sample: pl.DataFrame, within: Sequence[str], column: str) -> bool:
    return sample.n_unique([*within, column]) > sample.n_unique(within)
