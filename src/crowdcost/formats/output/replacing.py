"""Which files an output may replace: an earlier result, or a sheet that nobody has filled in.

Answers can stand under any name, so a table that is not known as one of those is taken to hold some.
"""

import re
from pathlib import Path

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.table import RawTable, filled_rows

_FINAL = r"task(,label|(,(?!label,|worker,)[^,]+)+),confidence"  # One column of labels, or one for each question.
# The header of each result. A column that someone has added makes it another table.
_RESULTS = {
    "aggregate": rf"{_FINAL},tied,overlap(,expected_cost)?",
    "aggregate --probabilities": r"(question,)?task,label,probability",
    "workers": r"(question,)?worker,labels,accuracy,low,high,advice(,by_chance(,commonest_mistake)?)?",
    "workers --confusion": r"(question,)?worker,truth,label,tasks,share",
    "export": r"task,source,worker,.+,round\w*,file\w*,(status\w*|outcome\w*,role\w*,validity\w*),reason\w*",
    "export --labels": rf"{_FINAL},source(,.+)?",  # The tasks' own columns follow.
    "status": r"task,source",
}
_ROUND = ["task", "overlap", "workers"]  # How a list from `next` starts.


def check_replaceable(path: Path, new: pl.DataFrame | None = None, *, simulated: bool = False) -> None:
    """`new` is what would take its place, once that is known. With `simulated`, a simulated crowd's labels may go."""
    target = path.expanduser()
    if not target.is_file() or not target.stat().st_size:
        return
    try:
        table = open_table(target, DEFAULTS)
        is_spare = _is_result(table, new) or (simulated and _is_simulated(table)) or _is_unfilled(table, new)
    except InputError:
        is_spare = False  # A sheet that a slip has made unreadable still has its answers.
    if not is_spare:
        raise InputError(
            f"{path} is there already and may hold answers, which writing to it would lose. Choose another name for "
            "the output, or move that file away."
        )


def _is_result(table: RawTable, new: pl.DataFrame | None) -> bool:
    columns = list(table.columns)
    if columns == ["data"]:  # An import file for Label Studio. Its exports have annotations too.
        return True
    if new is not None and columns == new.columns and "task" not in columns:
        return True
    header = ",".join(name.replace(",", " ") for name in columns)
    return any(re.fullmatch(pattern, header) for pattern in _RESULTS.values())


def _is_unfilled(table: RawTable, new: pl.DataFrame | None) -> bool:
    old = table.texts()
    filled = _filled_columns(old) - {"task"}
    if not filled:
        return True
    to_fill = "label" if "label" in old else old.columns[min(1, old.width - 1)]  # Or the first question.
    is_round = old.columns[:3] == _ROUND and "label" not in old
    if "task" not in old or (to_fill in filled and not is_round):
        return False
    if new is None:
        return True
    # People also answer in a column of their own, or only a later question. Answers repeat, unlike the tasks' texts.
    lost = filled - {*_ROUND, "source"} - _filled_columns(new)
    return all(name not in new and 2 * old[name].drop_nulls().n_unique() > len(old) for name in lost)


def _filled_columns(frame: pl.DataFrame) -> set[str]:
    return {column.name for column in frame if filled_rows(column.to_frame()).any()}


def _is_simulated(table: RawTable) -> bool:
    """Its tasks are task-1, task-2 and so on, in that order, and its workers are named alike."""
    if list(table.columns) not in (["task", "worker", "label"], ["task", "label"]):
        return False
    frame = table.texts()
    numbers = frame["task"].unique(maintain_order=True).str.extract(r"^task-(\d{1,9})$").cast(pl.Int64)
    are_workers_numbered = "worker" not in frame or frame["worker"].str.contains(r"^worker-\d+$").all()
    return are_workers_numbered and numbers.to_list() == list(range(1, len(numbers) + 1))
