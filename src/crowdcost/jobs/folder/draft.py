"""A job that is about to be made: what `init` was told, and what it has found in the user's files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.connectors.connector import USUAL_TIME_PRICE
from crowdcost.connectors.display import Display, is_address
from crowdcost.connectors.label_studio.keys import server_address
from crowdcost.connectors.llm.model_names import NamedModel
from crowdcost.connectors.reading_keys import TaskReadKeys
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import MOST_JOB_SOURCES
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.formats.task_files.job_tasks import JobTasks, ids_named_in, read_job_tasks
from crowdcost.jobs.folder.existing import ExistingLabels
from crowdcost.jobs.folder.priced_sources import PricedSource
from crowdcost.jobs.keys import JobOptions
from crowdcost.jobs.learn_key import Learn, own_vectors
from crowdcost.jobs.settings import Scope
from crowdcost.jobs.state.task_vectors import check_meaning
from crowdcost.proof.rates.grouping import Grouping
from crowdcost.specification.classes import grades_of
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Targets

CROWD, EXPERTS = "crowd", "experts"  # The names of those sources.
# Where the classes are left to fill in, the other settings are checked against these.
PLACEHOLDER_CLASSES = Questionnaire.checked(["a", "b"])
_USUAL_OVERLAP, _STUDIO_OVERLAP = 9, 3  # Teams in Label Studio are small.


@dataclass(frozen=True, kw_only=True)
class DraftSources:
    """The flags of `init` that say who labels. A price that is None is left for the user to fill in."""

    price: float | None
    expert_price: float | None
    max_overlap: int | None
    has_pilot: bool
    recorded: Path | None
    recorded_expert: Path | None
    label_studio: str | None
    on_page: bool  # The experts answer there.
    time_price: float | None
    models: Mapping[str, NamedModel]  # By the source's name.
    has_expert_model: bool  # It is the last of those.
    asks_reasons: bool
    priced: Sequence[PricedSource] = ()  # They take the place of the crowd.

    @property
    def has_crowd(self) -> bool:
        if self.priced:
            return False
        return self.price is not None or self.max_overlap is not None or self.has_pilot or self.recorded is not None

    @property
    def crowd_overlap(self) -> int:
        return self.max_overlap or (_STUDIO_OVERLAP if self.label_studio else _USUAL_OVERLAP)

    @property
    def expert_model(self) -> str | None:
        return list(self.models)[-1] if self.has_expert_model else None

    @property
    def unpaid_price(self) -> float | None:
        """What the experts' time is worth, if they cost nothing."""
        if self.expert_price != 0:
            return None
        return USUAL_TIME_PRICE if self.time_price is None else self.time_price

    @property
    def recordings(self) -> list[Path]:
        return [path for path in (self.recorded, self.recorded_expert) if path]

    @property
    def studio_url(self) -> str | None:
        return None if self.label_studio is None else server_address(self.label_studio, "--label-studio")

    def check(self, *, has_gold: bool) -> None:
        checks.price("--expert-price", self.expert_price or 0)
        checks.price("--time-price", self.time_price or 0)
        if self.on_page and (self.has_expert_model or self.recorded_expert or self.label_studio):
            raise InputError("With --page, leave out --expert-model, --recorded-expert and --label-studio.")
        if self.max_overlap is not None:
            checks.count("--max-overlap", self.max_overlap)
        if self.has_expert_model and (self.expert_price is not None or self.recorded_expert or has_gold):
            raise InputError(
                "With --expert-model, a model is the expert. Leave out --expert-price, and people's answers."
            )
        if self.studio_url and self.has_expert_model and not self.has_crowd:
            raise InputError("With --expert-model, only a crowd would work in Label Studio. Give its --price.")
        if self.studio_url and self.recordings:
            raise InputError("A rehearsal buys from files. Leave out either --label-studio or the --recorded flags.")


@dataclass(frozen=True)
class DraftAfter:
    """The `folder` of the job that is followed, and the `tables` of its sources."""

    folder: Path
    tables: Mapping[str, dict[str, Any]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Draft:
    tasks_file: Path
    tasks: JobTasks
    read: TaskReadKeys  # How that file was read.
    show: list[str] | None
    asked: Questionnaire | None  # None if the classes are left to fill in.
    targets: Mapping[str, Targets]  # By question.
    guideline: Guideline
    options: JobOptions
    sources: DraftSources
    pilot: Labels | None
    after: DraftAfter | None = None
    existing: ExistingLabels | None = None

    @cached_property
    def grouping(self) -> Grouping:
        listing = self.existing.listing if self.existing else self.tasks.listing
        return Grouping.found(listing, self.options.group, self.options.pair, self.show)

    @cached_property
    def display(self) -> Display:
        return Display.of(self.grouping.listing, self.asked or PLACEHOLDER_CLASSES, self.show)

    @cached_property
    def to_clean(self) -> pl.DataFrame | None:
        """Each `task` that has an existing label, with the columns of that."""
        if self.existing is None or self.asked is None:
            return None
        answers = self.existing.delivery(self.display, self.asked).answers
        codes = self.asked.codes_of(answers["label"])
        return (
            answers.select("task").filter(codes.is_not_null()).hstack(self.asked.frame(codes.drop_nulls().to_numpy()))
        )

    @cached_property
    def image(self) -> str | None:
        """The column that is sent as pictures. A sheet has only their paths."""
        pictures = self.display.pictures() if self.sources.models or self.sources.label_studio else []
        return pictures[0] if len(pictures) == 1 else None

    @cached_property
    def picture_root(self) -> Path | None:
        """For the page, which starts at once: the paths of pictures are taken to start beside the file of tasks."""
        columns = {**self.display.stored, "task": self.display.tasks["task"]}
        has_files = any(not is_address(columns[name].drop_nulls()[0]) for name in self.display.pictures())
        return self.tasks_file.parent if self.sources.on_page and has_files else None

    @property
    def vector_file(self) -> Path | None:
        """The job's folder gets a copy."""
        vectors = own_vectors(self.options.learn, Path())
        return vectors if isinstance(vectors, Path) else None

    def check(self) -> None:
        """Refuse now what the first run would."""
        Scope.checked(self.display.tasks["task"], self.asked or PLACEHOLDER_CLASSES)
        check_meaning(self.options.learn, self.display)
        if self.sources.models:
            _check_shown_to_models(self.display, self.tasks_file)
        count = len(self.sources.priced) + len(self.sources.models) + (not self.sources.expert_model)
        if count > MOST_JOB_SOURCES:
            raise InputError(
                f"A job can have {MOST_JOB_SOURCES} sources with its experts, not {count}. Leave some out of the pilot."
            )
        if self.pilot:
            _check_tolerance(self.targets, self.pilot)


def named_models(names: Sequence[str], currency: str) -> dict[str, NamedModel]:
    """By the names of their sources."""
    people = [CROWD, EXPERTS]
    if len(set(names)) < len(names):
        raise InputError("Name each model once. A second call to the same one would only repeat its answer.")
    if len(people) + len(names) > MOST_JOB_SOURCES:
        raise InputError(f"A job can have {MOST_JOB_SOURCES} sources, with its crowd and its experts.")
    models: dict[str, NamedModel] = {}
    for name in names:
        model = NamedModel.of(name, currency)
        models[model.source_name([*people, *models])] = model
    return models


def read_new_tasks(
    path: Path, read: TaskReadKeys, pilot: Labels | None, recordings: list[Path], learn: Learn
) -> JobTasks:
    """Labels that exist already say which column holds the ids, and would not fit rows that were numbered now."""
    return read_job_tasks(
        path,
        read.options(),
        known_ids=lambda: [*ids_named_in(recordings), *(as_text(pilot._ids.tasks) if pilot else ())],
        may_number=not (pilot or recordings),
        vectors=own_vectors(learn, Path()),
    )


def _check_shown_to_models(display: Display, tasks_file: Path) -> None:
    if not display.shown:
        ids = listed(display.tasks["task"].head(2))
        others = f" To show any of {listed(display.stored)}, name it with --show." if display.stored else ""
        raise InputError(
            f"{tasks_file} has nothing to show a model but ids, such as {ids}. If those are what it is to label, "
            f"pass --show task.{others}"
        )
    if len(pictures := display.pictures()) > 1:
        raise InputError(
            f"{tasks_file} has pictures in {listed(pictures)}, and a model is sent only one for each task. Name one of "
            "those with --show, beside any columns of text."
        )


def _check_tolerance(targets: Mapping[str, Targets], pilot: Labels) -> None:
    for name, own in (pilot.questions or {ONLY: pilot}).items():
        if targets[name].tolerance and own._ids.order is None and grades_of(own.classes) is None:
            raise InputError(
                "A tolerance needs the classes in order. State them from lowest to highest with --classes."
            )
