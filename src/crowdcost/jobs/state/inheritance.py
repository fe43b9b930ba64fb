"""What a job has from the one that it follows.

The earlier tasks get codes after its own, and exist only for the policy: no id, order or certificate can name one.
"""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from crowdcost.jobs.ledger import records
from crowdcost.jobs.state.content import recorded_digests
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.policy.history import Inherited


def evidence_of(ledger: LedgerState) -> pl.DataFrame:
    """The inherited answers that are not in the log. Those of a source that has changed since are set aside too."""
    if (inheritance := ledger.inheritance) is None:
        return pl.DataFrame(schema=records.INHERITED)
    rows = inheritance.rows.filter(~pl.col("is_reused"))
    own = pl.Series(range(len(ledger.offered)), dtype=pl.Int32)
    now = rows["task"].replace_strict(own, recorded_digests(ledger), default=rows["digest"])
    rows = rows.filter(now.eq_missing(rows["digest"]))  # One of the job's own tasks may have changed.
    return rows.with_columns(
        label=ledger.scope.asked.recoded(rows["label"], inheritance.asked),
        is_set_aside=pl.col("is_set_aside") | pl.col("source").is_in(inheritance.changed(ledger.settings)),
    )


def for_policy(ledger: LedgerState) -> Inherited | None:
    if ledger.inheritance is None:
        return None
    rows = ledger.inheritance.rows.filter("by_expert", ~pl.col("is_set_aside"))

    def by_task(values: pl.Series) -> NDArray[Any]:
        table = np.zeros(ledger.known_tasks, values.to_numpy().dtype)
        table[rows["task"].to_numpy()] = values.to_numpy()
        return table

    return Inherited(
        own_tasks=len(ledger.offered),
        turn=by_task(rows["turn"]),
        is_chosen=by_task(~rows["is_gold"]),
        is_picked=by_task(rows["is_picked"]),
    )
