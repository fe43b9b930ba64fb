"""An output that would replace someone's answers keeps a copy of them first.

Answers can stand under any name, so only a table that looks like an earlier run of the same output goes without one.
"""

import shutil
from collections.abc import Collection, Sequence
from itertools import chain, count
from pathlib import Path

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.table import RawTable, filled_rows

KEPT = "-kept"  # Ends the name of a copy.
_PLAIN_LABELS = (["task", "worker", "label"], ["task", "label"])


def unused_path(path: Path) -> Path:
    """This one, or the first that a number in its name leaves free."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(one for one in chain([path], numbered) if not one.exists())


def kept_path(path: Path) -> Path:
    """Where this file can be kept."""
    return unused_path(path.with_stem(path.stem + KEPT))


def keep_answers(path: Path, columns: Sequence[str], blank: Collection[str] = ()) -> Path | None:
    """Before a table with these `columns`, some of them `blank`, is written there. Returns the copy, if it made one."""
    path = path.expanduser()
    if not path.is_file() or not path.stat().st_size or _is_earlier_run(path, columns, blank):
        return None
    shutil.copy2(path, kept := kept_path(path))
    return kept


def _is_earlier_run(path: Path, columns: Sequence[str], blank: Collection[str]) -> bool:
    try:
        old = open_table(path, DEFAULTS)
        if list(old.columns) != list(columns):
            return False
        if blank:
            return not any(filled_rows(old.column(name).to_frame()).any() for name in blank)
        return list(columns) not in _PLAIN_LABELS or _is_simulated(old)
    except InputError:
        return False  # A sheet that a slip has made unreadable still has its answers.


def _is_simulated(table: RawTable) -> bool:
    """Bought labels have the same columns. These have the tasks task-1, task-2 and so on, and workers named alike."""
    frame = table.texts()
    numbers = frame["task"].unique(maintain_order=True).str.extract(r"^task-(\d{1,9})$").cast(pl.Int64)
    are_workers_numbered = "worker" not in frame or frame["worker"].str.contains(r"^worker-\d+$").all()
    return are_workers_numbered and numbers.to_list() == list(range(1, len(numbers) + 1))
