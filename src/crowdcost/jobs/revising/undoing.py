"""Take a slip back on the labelling page, so that it is as if it had never been made."""

import polars as pl

from crowdcost.jobs.ledger import events, records
from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_BOUGHT, IS_CURRENT, IS_INHERITED
from crowdcost.jobs.state.ledger_state import LedgerState


def undo(ledger: LedgerState, source: str, worker: str, task: int) -> list[events.Event]:
    """Nothing, if that answer can now only be corrected.

    Until the job has used it, the page shows nothing that follows from it. So the answer that takes its place is just
    as blind, and the proof need not count both.
    """
    rows = ledger.log.rows.with_row_index("answer").filter(IS_CURRENT, IS_ANSWER, source=source, task=task)
    own = rows.filter(IS_BOUGHT, ~IS_INHERITED, pl.col("answer") >= ledger.answers_used, worker=worker)
    is_contested = rows.select((~IS_BOUGHT).any()).item()
    if is_contested or own.is_empty():
        return []
    return [events.Undone(rows=records.packed(own, records.WITHDRAWN))]
