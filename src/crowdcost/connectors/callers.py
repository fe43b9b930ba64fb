"""What a job needs of a source that it calls itself, and so pays as it goes."""

import json
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from crowdcost.connectors.base import Request
from crowdcost.errors import InputError
from crowdcost.formats.cleaning.matching import find_ids

RUN_AGAIN = " Run again to carry on."


class Paused(Exception):
    """The source cannot answer now. Nothing is lost, and a later run carries on, perhaps after a `wait` in seconds."""

    wait = 0.0

    @classmethod
    def after(cls, fault: str, wait: float = 0.0) -> "Paused":
        pause = cls(f"{fault}. Nothing is lost.{RUN_AGAIN}")
        pause.wait = wait
        return pause


class Gone(InputError):
    """The server will not hand over what was ordered there, so no answer is lost by giving up on it."""


@dataclass(frozen=True)
class Terms:
    """What a model's source is asked: with another `identity`, it is another source.

    A source that is paid by the token has an `estimate` in the place of a price.
    """

    identity: Mapping[str, Any]
    estimate: float | None = None


@dataclass(frozen=True)
class Purse:
    """Calls must never cost more than the `budget`. They stop when, at about `price` each, they reach `approved`."""

    budget: float
    approved: float
    price: float
    has_answered: bool  # The source has given this job a label before.


class Reply(NamedTuple):
    """`task` is the request's `code` for it, and `label` is spelled as in the job's classes.

    With no label, the source either `declines` the task, or gave no usable reply.
    """

    task: int
    label: str | None
    cost: float
    confidence: float | None = None
    worker: str | None = None
    declines: bool = False


@dataclass(frozen=True)
class Step:
    """It is in the ledger before the caller goes on.

    `unconfirmed` is the most that calls with no reply may be billed, beyond the figure before the first step. That
    includes those about to be made, so that a killed run leaves them on record. `estimated` is what the replies were
    expected to cost. A `receipt` stands for work that the source does while we are away, until a step has none.
    """

    replies: Sequence[Reply] = ()
    unconfirmed: float = 0.0
    is_out_of_money: bool = False
    notices: Sequence[str] = ()
    estimated: float = 0.0
    receipt: Mapping[str, Any] | None = None


class Caller(ABC):
    terms: Terms | None = None
    named_columns: Sequence[str] = ()  # Of the tasks: those that its own keys show to the source.

    @abstractmethod
    def call(self, request: Request, purse: Purse) -> Generator[Step, None, None]:
        """Answer as much of the request as the purse allows. It is not asked while it has a receipt open."""

    def collect(self, receipt: Mapping[str, Any]) -> Generator[Step, None, None]:
        """What has become of the work that an earlier step left a receipt for."""
        raise InputError("A source has a batch under way, which only its earlier kind can collect. Put that back.")


def task_records(request: Request, tasks: pl.DataFrame) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each requested task's code, and its columns from a list of `read_tasks`, with the id as `task`."""
    data = tasks["data"].gather(find_ids(request.tasks["task"], tasks["task"]))
    for code, task, text in zip(request.codes.tolist(), request.tasks["task"], data, strict=True):
        yield code, {**json.loads(text or "{}"), "task": task}
