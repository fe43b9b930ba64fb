"""What passes between a job and any connector: its setup, an order, and answers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.connectors.display import ORDER_COLUMNS, Display, holds_classes
from crowdcost.core.labels import Offsets
from crowdcost.core.sources import Source
from crowdcost.formats.options import Options
from crowdcost.formats.rows import Place
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

QUIET = 30  # Seconds between reports of progress.
# Further columns of a delivery: which asking of its task an answer follows, and whether a row with no label stands for
# no reply at all, rather than for the source's word that the task has no label.
EDITION, IS_UNANSWERED = "crowdcost_edition", "crowdcost_unanswered"


@dataclass(frozen=True, eq=False)
class Setup:
    """`keys` are the source's own in `job.toml`."""

    folder: Path
    source: Source
    display: Display
    asked: Questionnaire
    keys: Mapping[str, Any]
    reading: Options
    seed: int
    guideline: Guideline = field(default_factory=Guideline)
    currency: str = "$"

    @property
    def tasks(self) -> pl.DataFrame:
        """The job's list, from `read_tasks`."""
        return self.display.tasks

    @cached_property
    def sheet_columns(self) -> set[str]:
        """What an order brings to a platform, and so is neither an answer nor a worker when it comes back."""
        return {*self.display.cells, *ORDER_COLUMNS} - {"label", "worker", *self.asked.fields}

    @property
    def classes(self) -> list[str]:
        """All that can be chosen, for any question."""
        return [name for own in self.asked.fields.values() for name in own]

    def holds_classes(self, cells: pl.Series) -> bool:
        return holds_classes(cells, self.asked)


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


@dataclass(frozen=True, eq=False)
class Echo:
    """A file's rows as they stand there: the key or id of each, its other cells as text, and how to name its lines."""

    keys: pl.Series
    columns: Mapping[str, pl.Series]
    place: Place


@dataclass(frozen=True, eq=False)
class Delivery:
    """`answers` has task, worker and label, and perhaps confidence and cost.

    A file gives its name and `digest`, its `echo`, and the `faults` of any rows that were left out. One that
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
    echo: Callable[[], Echo | None] = lambda: None
