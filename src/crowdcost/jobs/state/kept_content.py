"""The learner's copy of what the tasks say. It is in the ledger, so that a job needs nothing else to carry on."""

from io import BytesIO

import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.task_data import shown_column
from crowdcost.formats.task_files.vectors import VECTOR
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.events import ContentKept
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.jobs.state.task_vectors import VECTOR_KEY, check_alignment, own_keys

_EACH_END = 1_000  # Characters of a long cell. A chat has its question at one end, and its reply at the other.
_TASKS_PER_ENTRY = 100_000  # An entry can hold a gigabyte.
_CELL = "cell "  # Before a column's name, since the tasks may have a `task` or a `digest` of their own.
VECTOR_CELL = _CELL + VECTOR_KEY


def has_content(display: Display) -> bool:
    """Whether there is anything to learn from."""
    return bool(_read_columns(display)) or VECTOR in display.tasks.columns


def _read_columns(display: Display) -> list[str]:
    unread = [*display.pictures(), *display.vector_columns]
    return [name for name in display.shown if name not in unread]


def kept_events(display: Display, rows: pl.DataFrame, ledger: LedgerState | None) -> list[ContentKept]:
    """What the `ledger` lacks. `rows` has the `task` code and the `digest` of each task of the `display`."""
    if not has_content(display):
        return []
    if (keys := own_keys(display)) is not None:
        rows = rows.with_columns(keys.alias(VECTOR_CELL))
    rows = _unkept(rows.with_row_index(), ledger) if ledger and ledger.kept else rows.with_row_index()
    if rows.is_empty():
        return []
    names, columns = _read_columns(display), {**display.stored, "task": as_text(display.tasks["task"])}
    cells = {_CELL + name: _shortened(shown_column(columns[name].gather(rows["index"]))) for name in names}
    return events_keeping(rows.drop("index").with_columns(**cells))


def _unkept(rows: pl.DataFrame, ledger: LedgerState) -> pl.DataFrame:
    """Those whose content or own vector is not the one that the ledger has."""
    compared, key = rows.drop("index").columns, VECTOR_CELL
    kept = pl.concat([rows.select(compared).clear(), latest_kept(ledger, compared)], how="diagonal_relaxed")
    if key in compared:
        check_alignment(ledger, rows.select("task", key=key), kept.select("task", key=key))
    return rows.join(kept, on=compared, how="anti", nulls_equal=True)


def events_keeping(rows: pl.DataFrame) -> list[ContentKept]:
    parts = rows.cast({"task": pl.Int32}).sort("task").iter_slices(_TASKS_PER_ENTRY)
    return [ContentKept(rows=records.as_parquet(part)) for part in parts]


def kept_content(ledger: LedgerState) -> pl.DataFrame:
    """A row for each task that the job knows, by its code. One of which nothing is kept has nulls."""
    if not ledger.kept:
        return pl.DataFrame()
    tasks = pl.int_range(ledger.known_tasks, dtype=pl.Int32, eager=True).to_frame("task")
    content = tasks.join(latest_kept(ledger), on="task", how="left", maintain_order="left").drop("task", "digest")
    return content.rename(lambda name: name.removeprefix(_CELL))


def latest_kept(ledger: LedgerState, columns: list[str] | None = None) -> pl.DataFrame:
    chosen = pl.all() if columns is None else pl.selectors.by_name(columns, require_all=False)
    parts = [pl.scan_parquet(BytesIO(event.rows)).select(chosen).collect() for event in ledger.kept]
    return pl.concat(parts, how="diagonal").unique("task", keep="last")


def _shortened(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars().replace("", None)
    ends = cells.str.head(_EACH_END) + " " + cells.str.tail(_EACH_END)
    return ends.zip_with((cells.str.len_chars() > 2 * _EACH_END).fill_null(False), cells)
