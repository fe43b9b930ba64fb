"""What passes between a job and a source that it calls itself, and so pays as it goes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import polars as pl

LONGEST_REASON = 2_000  # Characters. The ledger keeps one for each answer.

# A source gives a label, or looks and has none. A call that `failed` leaves its order open, while one that is
# `unanswered` is no longer waited for.
Outcome: TypeAlias = Literal["labelled", "declined", "unanswered", "failed"]


@dataclass(frozen=True)
class ModelTerms:
    """What a model's source is asked: with another `identity`, it is another source.

    A source that is paid by the token has an `estimate` in the place of a price. Its `prices` are a sentence for
    the user to see before they agree to anything. A call in the pilot costs `pilot_factor` times as much.
    """

    identity: Mapping[str, Any]
    estimate: float | None = None
    prices: str = ""
    pilot_factor: float = 1.0


@dataclass(frozen=True)
class SpendingLimits:
    """Calls must never cost more than the `budget`. They stop when, at about `price` each, they reach `approved`."""

    budget: float
    approved: float
    price: float


@dataclass(frozen=True)
class CallHistory:
    """What a source has done for this job so far.

    `answers` loads its labels and declines since the guideline or the tasks last changed: each one's `task`, `label`,
    `confidence` and `reason`. `failures` counts its calls that failed, by the task's code. `id_of` gives the id
    for a code.
    """

    has_labelled: bool
    has_given_confidence: bool
    profile: Mapping[str, Any]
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
    `profile` is what the caller has found out about its model and wants to know in later runs, if that has changed.
    """

    replies: Sequence[Reply] = ()
    unconfirmed: float = 0.0
    is_out_of_money: bool = False
    notices: Sequence[str] = ()
    estimated: float = 0.0
    receipt: Mapping[str, Any] | None = None
    profile: Mapping[str, Any] | None = None
