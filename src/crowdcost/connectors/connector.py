"""The interface between a job and a source. The job calls a `Connector`, which acts through the source's `Account`."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Protocol, Self

import polars as pl
from pydantic import Field, model_validator

from crowdcost.connectors.calls import CallHistory, ModelTerms, SpendingLimits, Step
from crowdcost.connectors.display import ORDER_COLUMNS, Display
from crowdcost.connectors.reading_keys import ReadKeys
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Keys, Price, Text, Whole
from crowdcost.core.labels import Offsets
from crowdcost.core.sources import Source
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.options import Options
from crowdcost.formats.rows import Place
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

RUN_AGAIN = " Run again to carry on."
QUIET = 30  # Seconds between reports of progress.
# Further columns of a delivery: which asking of its task an answer follows, and whether a row with no label stands for
# no reply at all, rather than for the source's word that the task has no label.
EDITION, IS_UNANSWERED = "crowdcost_edition", "crowdcost_unanswered"
ImageColumn = Annotated[
    str, Field(description="The column of pictures. Paths start in the job's folder, or picture_folder.")
]
USUAL_SECONDS = 10  # For a person's answer, until their own pace is known.
USUAL_TIME_PRICE = 0.1  # What those are worth at 36 an hour.


def _usual_time_price(keys: Mapping[str, Any]) -> float:
    """People who are not paid would otherwise be sent every task."""
    return USUAL_TIME_PRICE if keys.get("expert") and keys.get("price") == 0 else 0.0


class SourceKeys(Keys):
    """What the table of any source in `job.toml` can hold. A connector's `keys` add their own to these."""

    kind: str
    "How the source is reached. Each kind has a section below."
    price: Price = Field(description="What one label costs, fees included.")
    max_overlap: Whole = Field(
        default=Source.max_overlap, ge=1, description="The most labels for one task. Each is from another worker."
    )
    "Above 1, the source is a pool."
    expert: bool = Source.expert
    "Its answers are the reference, which the certificate is about. At most one source can be the expert."
    can_block: bool = Source.can_block
    "You can keep single workers out of this pool, so the job may ask you to."
    time_price: Price = Field(
        default_factory=_usual_time_price, description="What the time for one answer is worth. It is not spent."
    )
    """It is only for an expert whose `price` is 0, and keeps the job from sending them every task. Such an expert has
    0.10 by default."""
    retired: bool = False
    """Order nothing more from it, and close its open orders. A batch that is under way is still collected. The expert
    cannot be retired."""
    at_hand: Text | None = Field(default=None, description="Labels from before the job. They count as paid.")
    """It names a file with the columns `task` and `label`, and for a pool `worker`. The expert's labels must be for a
    random sample of the tasks."""
    read: ReadKeys = Field(default_factory=ReadKeys)
    "How to read its files of answers, where that is not recognised."

    @model_validator(mode="after")
    def _check_retirement(self) -> Self:
        if self.retired and self.expert:
            raise InputError("The expert cannot be retired: the certificate is about its answers. Start a new job.")
        return self

    def source(self, name: str) -> Source:
        return Source._named(name, self)

    def label_files(self) -> list[str]:
        """Those that it names. They say which ids the job's tasks have, and no output may replace them."""
        return [self.at_hand] if self.at_hand else []


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """What a connector knows of its job."""

    folder: Path
    source: Source
    display: Display
    asked: Questionnaire
    reading: Options
    seed: int
    guideline: Guideline
    currency: str

    @property
    def tasks(self) -> pl.DataFrame:
        """The job's list, from `read_tasks`."""
        return self.display.tasks

    @property
    def picture_folder(self) -> Path:
        return self.folder / self.display.picture_folder

    @cached_property
    def sheet_columns(self) -> set[str]:
        """What an order brings to a platform, and so is neither an answer nor a worker when it comes back."""
        return {*self.display.cells, *ORDER_COLUMNS} - {"label", "worker", *self.asked.fields}

    @property
    def classes(self) -> list[str]:
        """All that can be chosen, for any question."""
        return [name for own in self.asked.fields.values() for name in own]

    def holds_classes(self, cells: pl.Series) -> bool:
        return self.asked.holds_classes(cells)


@dataclass(frozen=True, eq=False, kw_only=True)
class Request:
    """`tasks` has each `task` and the number of `labels` wanted, and `codes` their numbers in the ledger.

    `heard` loads their earlier workers, and `keys` what ties an answer in a file to each.
    """

    tasks: pl.DataFrame
    codes: Offsets
    heard: Callable[[], pl.DataFrame]
    keys: Callable[[], pl.Series]
    blocked: tuple[str, ...]
    is_pilot: bool


@dataclass(frozen=True, eq=False)
class RawRows:
    """A file's rows as they stand there: the key or id of each, its other cells as text, and how to name its lines."""

    keys: pl.Series
    columns: Mapping[str, pl.Series]
    place: Place


@dataclass(frozen=True, eq=False)
class Delivery:
    """`answers` has task, worker and label, and perhaps confidence and cost.

    A file gives its name and `digest`, its `raw_rows`, and the `faults` of any rows that were left out. One that
    `is_marked` says itself that it comes from this source. One that `is_live` shows a platform's answers as they stand
    now, so an answer that differs from an earlier one has been changed there.
    """

    answers: pl.DataFrame
    name: str
    digest: str | None = None
    is_marked: bool = False
    is_live: bool = False
    notices: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    raw_rows: Callable[[], RawRows | None] = lambda: None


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

    def notify_once(self, notice: str) -> None:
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

    def history(self) -> CallHistory:
        """What earlier calls have given."""

    def record(self, steps: Generator[Step, None, None]) -> None:
        """Write each step before the next is begun."""

    @property
    def receipt(self) -> Mapping[str, Any] | None:
        """The one that the last step left."""


class Connector(ABC):
    """A way to reach a source. Any method may raise `Paused`, and the run then goes on with the other sources."""

    keys: ClassVar[type[SourceKeys]] = SourceKeys  # Those of its table in `job.toml`.
    # It answers within `order`, and the job waits for that. So it gets its turn once the other orders are out.
    makes_calls: ClassVar[bool] = False
    named_columns: Sequence[str] = ()  # Of the tasks: those that its own keys show to the source.
    terms: ModelTerms | None = None

    @abstractmethod
    def __init__(self, setup: Setup, keys: Any) -> None:
        """It gets its own kind of `keys`, and checks them against the job. Nothing is sent yet."""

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

    def unseen_answers(self, request: Request, key: str) -> str | None:
        """If answers to an order that is still out lie where the job does not collect them, what to tell the user."""
        return None

    def begin_run(self) -> None:  # noqa: B027
        """The user has started a run, in which tasks that have failed get new tries."""


def task_records(request: Request, tasks: pl.DataFrame) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each requested task's code, and its record."""
    return zip(request.codes.tolist(), records_of(request.tasks["task"], tasks), strict=True)


def records_of(ids: pl.Series, tasks: pl.DataFrame) -> Iterator[dict[str, Any]]:
    """These tasks' columns from a list of `read_tasks`, with the id as `task`."""
    data = tasks["data"].gather(find_ids(ids, tasks["task"]))
    for task, text in zip(ids, data, strict=True):
        yield {**json.loads(text or "{}"), "task": task}
