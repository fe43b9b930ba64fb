"""The interface between a job and a source. The job calls a `Connector`, which acts through the source's `Account`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import polars as pl

from crowdcost.connectors.base import Delivery, Request, Setup
from crowdcost.connectors.callers import ModelTerms, Past, SpendingLimits, Step


@dataclass(frozen=True)
class Link:
    """`facts` are what a platform last asked the ledger to `keep`. Their `page` is where people work.

    `heard` loads each `task`, `worker` and `label` that the job has from this source. `editions` has each `task` that
    was asked again, and its `edition`: earlier answers to it no longer count. `taken` loads the labels that came from
    the platform itself, whether they still count or not, each with its `edition` too.
    """

    facts: Mapping[str, Any]
    keep: Callable[[Mapping[str, Any]], None]
    heard: Callable[[], pl.DataFrame]
    taken: Callable[[], pl.DataFrame]
    editions: pl.DataFrame


class Account(Protocol):
    """One source's part of the job. Whatever a connector tells it is in the ledger before the call returns."""

    @property
    def is_closing(self) -> bool:
        """Whether the job is about to stop waiting for the source."""

    def notify(self, notice: str) -> None:
        """Tell the user, once in a run."""

    # For orders that are handed over, and answered later.

    @property
    def order_key(self) -> str:
        """Names the next order. After a crash, that order comes again under the same key."""

    def mark_sent(self, request: Request, note: str = "") -> None:
        """The source has this order now. The `note` says what the user must do for it."""

    def waiting(self, *, within_budget: bool = False) -> Request:
        """The labels that were sent, and have not come."""

    def take(self, delivery: Delivery) -> None:
        """Book its answers. Those that the job has already are passed over."""

    def is_known(self, file: str, digest: str) -> bool:
        """Whether this version of a file has been taken."""

    def reading_file(self) -> AbstractContextManager[None]:
        """A fault in there holds up no other file. It stops the run once all are read."""

    def link(self) -> Link:
        """For a platform that keeps state of its own."""

    # For calls, which are paid as they are made.

    def limits(self) -> SpendingLimits:
        """What calls may cost from now on."""

    def past(self) -> Past:
        """What earlier calls have given."""

    def record(self, steps: Generator[Step, None, None]) -> None:
        """Write each step before the next is begun."""

    @property
    def receipt(self) -> Mapping[str, Any] | None:
        """The one that the last step left."""


class Connector(ABC):
    """A way to reach a source. Any method may raise `Paused`, and the run then goes on with the other sources."""

    keys: ClassVar[Sequence[str]] = ()  # Its own in `job.toml`.
    # It answers within `order`, and the job waits for that. So it gets its turn once the other orders are out.
    makes_calls: ClassVar[bool] = False
    named_columns: Sequence[str] = ()  # Of the tasks: those that its own keys show to the source.
    terms: ModelTerms | None = None

    @abstractmethod
    def __init__(self, setup: Setup) -> None:
        """Check the values of its keys. Nothing is sent yet."""

    @abstractmethod
    def order(self, request: Request, account: Account) -> None:
        """Get these labels under way: either `mark_sent` the request, or `record` calls within the `limits`."""

    def collect(self, account: Account) -> None:  # noqa: B027
        """Take in what has arrived since the last look."""

    def withdraw(self, account: Account) -> None:  # noqa: B027
        """The job is about to stop waiting. Call off what is out, and take any last answers."""

    def restore(self, request: Request, key: str) -> str | None:
        """Put back what the user needs for an order that is still out, if that is gone. Returns a notice."""
        return None

    def begin_run(self) -> None:  # noqa: B027
        """The user has started a run, in which tasks that have failed get new tries."""
