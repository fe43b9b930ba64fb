"""What passes between a job and a source that it calls itself, and so pays as it goes."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

from crowdcost.connectors.base import Request
from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.matching import find_ids

RUN_AGAIN = " Run again to carry on."
LONGEST_REASON = 2_000  # Characters. The ledger keeps one for each answer.

# A source gives a label, or looks and has none. A call that `failed` leaves its order open, while one that is
# `unanswered` is no longer waited for.
Outcome: TypeAlias = Literal["labelled", "declined", "unanswered", "failed"]


class Paused(Exception):
    """The source cannot answer now. Nothing is lost, and a later run carries on, perhaps after a `wait` in seconds."""

    wait = 0.0

    @classmethod
    def after(cls, fault: str, wait: float = 0.0) -> "Paused":
        pause = cls(f"{fault}. Nothing is lost.{RUN_AGAIN}")
        pause.wait = wait
        return pause


class Stuck(Paused):
    """Some tasks have had all their tries for this run. Waiting does not help them, and more tries would cost money."""


class Gone(InputError):
    """The server will not hand over what was ordered there, so no answer is lost by giving up on it."""


@dataclass(frozen=True)
class ModelTerms:
    """What a model's source is asked: with another `identity`, it is another source.

    A source that is paid by the token has an `estimate` in the place of a price. Its `prices` are a sentence for
    the user to see before they agree to anything.
    """

    identity: Mapping[str, Any]
    estimate: float | None = None
    prices: str = ""


@dataclass(frozen=True)
class SpendingLimits:
    """Calls must never cost more than the `budget`. They stop when, at about `price` each, they reach `approved`."""

    budget: float
    approved: float
    price: float


@dataclass(frozen=True)
class Past:
    """What a source has done for this job so far.

    `answers` loads its labels and declines since the guideline or the tasks last changed: each one's `task`, `label`,
    `confidence` and `reason`. `failures` counts its calls that failed, by the task's code. `id_of` gives the id
    for a code.
    """

    has_labelled: bool
    has_given_confidence: bool
    lessons: Mapping[str, Any]
    answers: Callable[[], pl.DataFrame]
    failures: Mapping[int, int]
    id_of: Callable[[int], object]


class Reply(NamedTuple):
    """`task` is the request's `code` for it, and `label` is spelled as in the job's classes."""

    task: int
    outcome: Outcome
    cost: float = 0.0
    label: str | None = None
    confidence: float | None = None
    worker: str | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Step:
    """It is in the ledger before the caller goes on.

    `unconfirmed` is the most that calls with no reply may be billed, beyond the figure before the first step. That
    includes those about to be made, so that a killed run leaves them on record. `estimated` is what the replies were
    expected to cost. A `receipt` stands for work that the source does while we are away, until a step has none.
    `lessons` are what the caller wants to know in later runs, if that has changed.
    """

    replies: Sequence[Reply] = ()
    unconfirmed: float = 0.0
    is_out_of_money: bool = False
    notices: Sequence[str] = ()
    estimated: float = 0.0
    receipt: Mapping[str, Any] | None = None
    lessons: Mapping[str, Any] | None = None


def task_records(request: Request, tasks: pl.DataFrame) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each requested task's code, and its record."""
    return zip(request.codes.tolist(), records_of(request.tasks["task"], tasks), strict=True)


def records_of(ids: pl.Series, tasks: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """These tasks' columns from a list of `read_tasks`, with the id as `task`."""
    data = tasks["data"].gather(find_ids(ids, tasks["task"]))
    for task, text in zip(ids, data, strict=True):
        yield {**json.loads(text or "{}"), "task": task}
