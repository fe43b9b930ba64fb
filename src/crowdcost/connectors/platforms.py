"""What a job needs of a platform whose queue of tasks it keeps in step with its open orders."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdcost.connectors.base import Delivery, Request


@dataclass(frozen=True)
class Link:
    """`facts` are what the platform last asked the ledger to `keep`. Their `page` is where people work.

    `heard` loads each `task`, `worker` and `label` that the job has from this source. `editions` has each `task` that
    was asked again, and its `edition`: earlier answers to it no longer count. `taken` loads the labels that came from
    the platform itself, whether they still count or not, each with its `edition` too.
    """

    facts: Mapping[str, Any]
    keep: Callable[[Mapping[str, Any]], None]
    heard: Callable[[], pl.DataFrame]
    taken: Callable[[], pl.DataFrame]
    editions: pl.DataFrame


class Platform(ABC):
    """An order is recorded first, and then offered. Whatever cuts that short, the next `offer` completes it."""

    named_columns: Sequence[str] = ()  # Of the tasks: those that its own keys show to the source.

    @abstractmethod
    def prepare(self, request: Request, link: Link) -> str:
        """Make ready for an order, and say what the user must do. Nobody is asked for a label yet."""

    @abstractmethod
    def collect(self, waiting: Request, link: Link, *, is_last: bool) -> Delivery:
        """The answers that are new or changed. Fresh ones may be left for later, unless this look `is_last`."""

    @abstractmethod
    def offer(self, waiting: Request) -> Iterator[str]:
        """Offer people these labels and no others, once the job has taken what `collect` found. Yields notices."""
