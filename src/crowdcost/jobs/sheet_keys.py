"""The key on each row of an order sheet. It names the job, the task and which asking of it this is.

A spreadsheet leaves it as it is, unlike an id that looks like a number. It ends in the job's id, so that a key that
is cut short, or counted up by dragging, is no other row's.
"""

import polars as pl

from crowdcost.core.labels import Offsets
from crowdcost.jobs.ledger_state import LedgerState

_KEY = r"(?i)^t(?<task>[0-9]{1,9})-v(?<edition>[0-9]{1,4})-j(?<job>[0-9a-f]+)$"


def sheet_keys(ledger: LedgerState, source: int, task: Offsets) -> pl.Series:
    parts = pl.DataFrame({"task": task, "edition": ledger.editions.latest[source, task]})
    return parts.select(pl.format("t{}-v{}-j{}", "task", "edition", pl.lit(ledger.started.id))).to_series()


def parsed_keys(keys: pl.Series) -> pl.DataFrame:
    """The `task`, `edition` and `job` of each, or nulls for a text that is no key."""
    parts = keys.str.extract_groups(_KEY).struct.unnest()
    return parts.cast({"task": pl.Int32, "edition": pl.Int16}).with_columns(pl.col("job").str.to_lowercase())
