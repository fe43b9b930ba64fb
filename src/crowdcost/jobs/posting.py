"""Keep a platform's queue in step with the job's open orders."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdcost.connectors.platforms import Link, Platform
from crowdcost.core.labels import Offsets
from crowdcost.jobs.answer_log import IS_LABEL, WITHDRAWN
from crowdcost.jobs.events import Linked
from crowdcost.jobs.intake import AnswerOrigin
from crowdcost.jobs.ledger_state import LedgerState
from crowdcost.jobs.records import CORRECTED
from crowdcost.jobs.requests import request_for, take
from crowdcost.jobs.store import JobStore


def link_of(store: JobStore, name: str) -> Link:
    def keep(facts: Mapping[str, Any]) -> None:
        store.write(lambda _: [Linked(source=name, link=dict(facts))])

    ledger = store.ledger
    edition = ledger.editions.latest[ledger.names.index(name)]
    editions = pl.DataFrame({"task": ledger.scope.tasks["task"], "edition": edition}).filter(edition > 0)
    return Link(
        ledger.links.get(name, {}),
        keep,
        lambda: _heard(store.ledger, name),
        lambda: _taken(store.ledger, name),
        editions,
    )


def synchronise(store: JobStore, name: str, platform: Platform, notify: Callable[[str], None]) -> None:
    """Take what people have answered, and then offer them what is still wanted."""
    if name not in store.ledger.links and not len(_posted(store.ledger, name)):
        return
    for notice in _collect(store, name, platform, notify, is_last=False):
        notify(notice)
    for notice in platform.offer(request_for(store.ledger, name, _posted(store.ledger, name))):
        notify(notice)


def withdraw(store: JobStore, name: str, platform: Platform, notify: Callable[[str], None]) -> None:
    """Close every task that is out, and take every answer, also those given while the tasks were being closed."""
    ledger = store.ledger
    if ledger.ordered.out[ledger.names.index(name)].any():
        _collect(store, name, platform, notify, is_last=True)
        for notice in platform.offer(request_for(ledger, name, np.empty(0, np.int64))):
            notify(notice)
        _collect(store, name, platform, notify, is_last=True)


def _collect(
    store: JobStore, name: str, platform: Platform, notify: Callable[[str], None], *, is_last: bool
) -> Sequence[str]:
    """Returns the platform's own remarks."""
    waiting = request_for(store.ledger, name, _posted(store.ledger, name))
    delivery = platform.collect(waiting, link_of(store, name), is_last=is_last)
    told = take(store, name, delivery, AnswerOrigin(source=name, books_unordered=False, can_edit=True))
    if told.new or told.corrections:
        left = store.ledger.open[store.ledger.names.index(name)].sum()
        notify(told.summary(name) + f" {left:,} to go." * bool(left and not is_last))
    return (*told.notices, *delivery.notices)


def _heard(ledger: LedgerState, name: str) -> pl.DataFrame:
    return _last_labels(ledger.log.current(name), ledger, name).drop("edition")


def _taken(ledger: LedgerState, name: str) -> pl.DataFrame:
    rows = ledger.log.rows.filter(pl.col("file").is_null(), pl.col("validity") != WITHDRAWN, source=name)
    return _last_labels(rows, ledger, name)


def _last_labels(rows: pl.DataFrame, ledger: LedgerState, name: str) -> pl.DataFrame:
    """Each worker's last label for each edition of a task, as they gave it."""
    rows = rows.filter(IS_LABEL, pl.col("role") != CORRECTED)
    rows = rows.unique(["task", "edition", "worker"], keep="last", maintain_order=True)
    task, label = ledger.scope.tasks["task"].gather(rows["task"]), ledger.scope.asked.texts_of(rows["label"])
    worker = rows["worker"].fill_null(name)
    return pl.DataFrame({"task": task, "worker": worker, "label": label, "edition": rows["edition"]})


def _posted(ledger: LedgerState, name: str) -> Offsets:
    """The task of each label that is out there. If the budget no longer covers all that is out, some are withdrawn."""
    source, task = ledger.affordable(ledger.ordered.out)
    return np.compress(source == ledger.names.index(name), task)
