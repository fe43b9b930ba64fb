"""Keep the tasks' groups in the ledger, so that a job's status needs no other file."""

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.state.ledger_state import LedgerState


def grouped_events(table: pl.DataFrame | None, ids: pl.Series, ledger: LedgerState | None) -> list[events.Grouped]:
    """What the `ledger` lacks. `table` is a `Grouping`'s, and `ids` are the job's tasks in the order of their codes."""
    if table is None:
        return []
    place = pl.Series(find_ids(ids, table["task"])).replace(UNKNOWN, None)
    rows = table.select(pl.exclude("task").gather(place))
    if "item" in rows:  # An item may be a long text, and only its sameness matters.
        rows = rows.with_columns(pl.col("item").rank("dense"))
    if ledger and ledger.grouped and pl.read_parquet(ledger.grouped.rows).equals(rows):
        return []
    if ledger:
        check_unpaired(ledger)
    return [events.Grouped(rows=records.as_parquet(rows))]


def check_unpaired(ledger: LedgerState) -> None:
    """Under other groups, tasks that were drawn together could fall in one, whose interval would be too narrow."""
    if ledger.draws and ledger.draws[0].paired:
        options = ledger.settings.options
        raise InputError(
            "The groups and their pairs cannot change now: the sample was drawn item by item. Put back the columns "
            f"{options.group!r} and {options.pair!r} as they were, or start a new job after this one."
        )
