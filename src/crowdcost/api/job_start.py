"""What a `Job` starts from, beside its tasks: an earlier job, its sources, and labels that exist."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.core.errors import InputError
from crowdcost.formats.faults import listed
from crowdcost.formats.options import DEFAULTS
from crowdcost.formats.tables.frames import is_frame
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.tables.table import RawTable
from crowdcost.jobs.folder.at_hand import read_at_hand
from crowdcost.jobs.folder.existing import ExistingLabels, files_to_clean
from crowdcost.jobs.folder.job_file import Connected, source_keys
from crowdcost.jobs.following.earlier import EarlierJob
from crowdcost.jobs.following.inheriting import Following
from crowdcost.jobs.keys import JobKeys
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.loaded_job import LoadedJob, folder_path
from crowdcost.jobs.settings import Settings
from crowdcost.jobs.store import JobStore
from crowdcost.policy.defaults import USUAL_LEARN
from crowdcost.specification.questionnaire import Questionnaire


@dataclass(frozen=True, eq=False)
class Origins:
    """The arguments of those names, unchecked. `after` is a `LoadedJob` where the user gave a `Job`."""

    folder: Path | None
    after: object
    sources: object
    at_hand: Mapping[str, Readable] | None
    clean: object

    def keys(self, arguments: dict[str, Any], existing: ExistingLabels | None) -> JobKeys:
        """An argument that is None was not stated."""
        keys = {name: value for name, value in arguments.items() if value is not None}
        if self._pattern:
            keys = self._pattern.keys(keys)
        if existing and "classes" not in keys:
            keys["classes"] = existing.classes(keys.get("tags"), keys.get("tolerance"))
        return JobKeys.checked(keys)

    def learn(self, stated: object) -> object:
        """Ahead of the other keys, since it may name a column of the tasks."""
        if stated is not None:
            return stated
        return self._pattern.learn if self._pattern else USUAL_LEARN

    def show(self, listing: pl.DataFrame, group: str | None) -> list[str] | None:
        """Bare ids have no columns to choose from."""
        has_columns = (listing["data"] != "{}").any()
        return self._pattern.show_beside(group) if self._pattern and has_columns else None

    @property
    def label_tables(self) -> list[Readable]:
        """Those that name the job's tasks by their ids."""
        to_clean = [self.clean] if is_frame(self.clean) else files_to_clean(self.clean, Path())
        return [*self._at_hand.values(), *to_clean]

    def connected(self, keys: JobKeys, asked: Questionnaire, display: Display) -> Connected:
        tables = {name: source_keys(name, table) for name, table in self._tables.items()}
        sources = [own.source(name) for name, own in tables.items()] or self.sources
        if sources is None and self._pattern:
            sources = self._pattern.sources
        settings = Settings.checked(keys, sources, asked)
        connected = Connected.of(tables, settings, self.folder or Path(), display, asked)
        by_name = {source.name: source for source in settings.sources}
        if unknown := [name for name in self._at_hand if name not in by_name]:
            raise InputError(f"at_hand names {listed(unknown)}, but the job's sources are {listed(by_name, 20)}.")
        at_hand = {
            name: read_at_hand(labels, settings.setup_for(by_name[name], Path(), display, asked.sorted()))
            for name, labels in self._at_hand.items()
        }
        return replace(connected, at_hand=at_hand)

    def following(self, show: Sequence[str] | None) -> Following | None:
        if self.after is None:
            return None
        folder = self._earlier if isinstance(self._earlier, Path) else self._earlier.store.folder
        columns = None if show is None else [show] if isinstance(show, str) else list(show)
        return Following(earlier=self._earlier, name=str(folder) if folder else None, tables=self._tables, show=columns)

    @cached_property
    def _earlier(self) -> EarlierJob | Path:
        if isinstance(self.after, LoadedJob):
            return EarlierJob(self.after.store, self.after.display)
        if not isinstance(self.after, str | os.PathLike):
            raise InputError(f"after must be a Job or its folder, not a {type(self.after).__name__}.")
        return folder_path(self.after)

    @cached_property
    def _pattern(self) -> EarlierJob | None:
        """Whose settings stand where none are stated. A job that is carried on has them in its own ledger."""
        if self.after is None:
            return None
        if self.folder and (self.folder / LEDGER).is_file():
            store = JobStore(self.folder)
            if store.has_job() and store.ledger.inheritance:
                return EarlierJob(store)
        return EarlierJob.in_folder(self._earlier) if isinstance(self._earlier, Path) else self._earlier

    @cached_property
    def _tables(self) -> dict[str, dict[str, Any]]:
        return self._pattern.tables(self.folder) if self._pattern and self.sources is None else {}

    @cached_property
    def _at_hand(self) -> dict[str, str | RawTable]:
        if not isinstance(self.at_hand, Mapping | None):
            raise InputError("at_hand must be a dict from a source's name to a path or a frame of its labels.")
        return {
            name: str(folder_path(labels))
            if isinstance(labels, str | os.PathLike)
            else open_table(labels, DEFAULTS, f"The labels at hand from {name}")
            for name, labels in (self.at_hand or {}).items()
        }
