"""Between the ledger's codes and what a connector is asked, and delivers."""

from functools import partial

import numpy as np
import polars as pl

from crowdcost.connectors.base import Delivery, Request
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Offsets
from crowdcost.jobs.answer_log import IS_LABEL
from crowdcost.jobs.intake import AnswerOrigin
from crowdcost.jobs.ledger_state import LedgerState
from crowdcost.jobs.sheet_keys import sheet_keys
from crowdcost.jobs.store import JobStore, Told


def request_for(ledger: LedgerState, name: str, rows: Offsets) -> Request:
    """`rows` has the task of each label."""
    task, labels = np.unique(rows, return_counts=True)
    return Request(
        tasks=pl.DataFrame({"task": ledger.scope.tasks["task"].gather(task), "labels": labels}),
        codes=task,
        heard=partial(_workers, ledger, name, task),
        keys=partial(sheet_keys, ledger, ledger.names.index(name), task),
        blocked=ledger.blocked(name),
    )


def take(store: JobStore, name: str, delivery: Delivery, origin: AnswerOrigin) -> Told:
    try:
        return store.tell(delivery.answers.with_columns(source=pl.lit(name)), origin)
    except InputError as error:
        raise InputError(f"Took nothing from {delivery.name}. {error}") from None


def _workers(ledger: LedgerState, name: str, task: Offsets) -> pl.DataFrame:
    is_among = pl.col("task").is_in(pl.Series(task, dtype=pl.Int32).implode())
    rows = ledger.log.current(name).filter(IS_LABEL, is_among).unique(["task", "worker"], maintain_order=True)
    return pl.DataFrame(
        {"task": ledger.scope.tasks["task"].gather(rows["task"]), "worker": rows["worker"].fill_null(name)}
    )
