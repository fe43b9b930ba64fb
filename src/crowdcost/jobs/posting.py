"""Keep a platform's queue in step with the job's open orders."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdcost.connectors.platforms import Link, Platform
from crowdcost.jobs.answer_log import IS_LABEL, WITHDRAWN
from crowdcost.jobs.book import Book
from crowdcost.jobs.events import Linked
from crowdcost.jobs.intake import Origin
from crowdcost.jobs.office import Office
from crowdcost.jobs.records import CORRECTED
from crowdcost.jobs.requests import request_for, take
from crowdcost.labels import Offsets


def link_of(office: Office, name: str) -> Link:
    def keep(facts: Mapping[str, Any]) -> None:
        office.write(lambda _: [Linked(source=name, link=dict(facts))])

    book = office.book
    edition = book.editions.latest[book.names.index(name)]
    editions = pl.DataFrame({"task": book.scope.tasks["task"], "edition": edition}).filter(edition > 0)
    return Link(
        book.links.get(name, {}), keep, lambda: _heard(office.book, name), lambda: _taken(office.book, name), editions
    )


def synchronise(office: Office, name: str, platform: Platform, notify: Callable[[str], None]) -> None:
    """Take what people have answered, and then offer them what is still wanted."""
    if name not in office.book.links and not len(_posted(office.book, name)):
        return
    for notice in _collect(office, name, platform, notify, is_last=False):
        notify(notice)
    for notice in platform.offer(request_for(office.book, name, _posted(office.book, name))):
        notify(notice)


def withdraw(office: Office, name: str, platform: Platform, notify: Callable[[str], None]) -> None:
    """Close every task that is out, and take every answer, also those given while the tasks were being closed."""
    book = office.book
    if book.ordered.out[book.names.index(name)].any():
        _collect(office, name, platform, notify, is_last=True)
        for notice in platform.offer(request_for(book, name, np.empty(0, np.int64))):
            notify(notice)
        _collect(office, name, platform, notify, is_last=True)


def _collect(
    office: Office, name: str, platform: Platform, notify: Callable[[str], None], *, is_last: bool
) -> Sequence[str]:
    """Returns the platform's own remarks."""
    waiting = request_for(office.book, name, _posted(office.book, name))
    delivery = platform.collect(waiting, link_of(office, name), is_last=is_last)
    told = take(office, name, delivery, Origin(source=name, books_unordered=False, can_edit=True))
    if told.new or told.corrections:
        left = office.book.open[office.book.names.index(name)].sum()
        notify(told.summary(name) + f" {left:,} to go." * bool(left and not is_last))
    return (*told.notices, *delivery.notices)


def _heard(book: Book, name: str) -> pl.DataFrame:
    return _last_labels(book.log.current(name), book, name).drop("edition")


def _taken(book: Book, name: str) -> pl.DataFrame:
    rows = book.log.rows.filter(pl.col("file").is_null(), pl.col("validity") != WITHDRAWN, source=name)
    return _last_labels(rows, book, name)


def _last_labels(rows: pl.DataFrame, book: Book, name: str) -> pl.DataFrame:
    """Each worker's last label for each edition of a task, as they gave it."""
    rows = rows.filter(IS_LABEL, pl.col("role") != CORRECTED)
    rows = rows.unique(["task", "edition", "worker"], keep="last", maintain_order=True)
    task, label = book.scope.tasks["task"].gather(rows["task"]), book.scope.asked.texts_of(rows["label"])
    worker = rows["worker"].fill_null(name)
    return pl.DataFrame({"task": task, "worker": worker, "label": label, "edition": rows["edition"]})


def _posted(book: Book, name: str) -> Offsets:
    """The task of each label that is out there. If the budget no longer covers all that is out, some are withdrawn."""
    source, task = book.affordable(book.ordered.out)
    return np.compress(source == book.names.index(name), task)
