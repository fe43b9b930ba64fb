"""The learner's copy of what the tasks say. It is in the ledger, so that a job needs nothing else to carry on."""

from io import BytesIO

import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.task_data import shown_column
from crowdcost.jobs.ledger import records
from crowdcost.jobs.ledger.events import ContentKept
from crowdcost.jobs.state.ledger_state import LedgerState

_EACH_END = 1_000  # Characters of a long cell. A chat has its question at one end, and its reply at the other.
_TASKS_PER_ENTRY = 100_000  # An entry can hold a gigabyte.
_CELL = "cell "  # Before a column's name, since the tasks may have a `task` or a `digest` of their own.


def kept_events(display: Display, rows: pl.DataFrame, ledger: LedgerState | None) -> list[ContentKept]:
    """What the `ledger` lacks. `rows` has the `task` code and the `digest` of each task of the `display`."""
    pictures = display.pictures()
    columns = {**display.stored, "task": as_text(display.tasks["task"])}
    if not (names := [name for name in display.shown if name not in pictures]):
        return []
    rows = rows.with_row_index()
    if ledger and ledger.kept:
        rows = rows.join(latest_kept(ledger, ["task", "digest"]), on=["task", "digest"], how="anti")
    if rows.is_empty():
        return []
    cells = {_CELL + name: _shortened(shown_column(columns[name].gather(rows["index"]))) for name in names}
    return events_keeping(rows.drop("index").with_columns(**cells))


def events_keeping(rows: pl.DataFrame) -> list[ContentKept]:
    parts = rows.cast({"task": pl.Int32}).sort("task").iter_slices(_TASKS_PER_ENTRY)
    return [ContentKept(rows=records.as_parquet(part)) for part in parts]


def kept_content(ledger: LedgerState) -> pl.DataFrame:
    """A row for each task that the job knows, by its code. One of which nothing is kept has nulls."""
    tasks = pl.int_range(ledger.known_tasks, dtype=pl.Int32, eager=True).to_frame("task")
    content = tasks.join(latest_kept(ledger), on="task", how="left", maintain_order="left").drop("task", "digest")
    return content.rename(lambda name: name.removeprefix(_CELL))


def latest_kept(ledger: LedgerState, columns: list[str] | None = None) -> pl.DataFrame:
    parts = [pl.read_parquet(BytesIO(event.rows), columns=columns) for event in ledger.kept]
    return pl.concat(parts, how="diagonal").unique("task", keep="last")


def _shortened(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars().replace("", None)
    ends = cells.str.head(_EACH_END) + " " + cells.str.tail(_EACH_END)
    return ends.zip_with((cells.str.len_chars() > 2 * _EACH_END).fill_null(False), cells)
