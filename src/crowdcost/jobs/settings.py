"""What a job is asked to do, checked: its `Scope` and its `Settings`, to and from the ledger's events."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.connectors.connector import Setup
from crowdcost.connectors.display import Display
from crowdcost.connectors.embeddings.keys import EndpointKeys
from crowdcost.connectors.page import PAGE
from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import MOST_JOB_SOURCES, MOST_JOB_TASKS, Source
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import listed
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.jobs.keys import JobKeys, JobOptions, TargetKeys
from crowdcost.jobs.learn_key import vector_source
from crowdcost.jobs.ledger.events import ClassesListed, Event, SettingsSet, StoredSource, TasksListed
from crowdcost.jobs.ledger.records import UPGRADE, as_parquet
from crowdcost.specification.classes import texts_of
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.per_question import naming, targets_by_question
from crowdcost.specification.questionnaire import Questionnaire
from crowdcost.specification.targets import Targets

# Each recall or precision keeps tables over all pairs of classes. So many cells come to about 0.3 GB.
_MOST_TARGET_CELLS = 20_000_000
REHEARSAL = "recorded"
NO_TARGET = (
    'A job needs a target_error, such as "3%", or a target_recall and a target_precision. For rates alone, give a '
    "target_margin."
)
STORED_TARGET_KEYS = (*TargetKeys.model_fields, "order")


@dataclass(frozen=True, eq=False)
class Scope:
    """`tasks` has the sorted `task` ids, and each one's `place` in the user's list: null if it only informs."""

    tasks: pl.DataFrame
    asked: Questionnaire

    @classmethod
    def checked(cls, tasks: pl.Series, asked: Questionnaire, others: pl.Series | None = None) -> "Scope":
        """`tasks` are distinct. `others` are the ids, as text, of tasks for which labels are at hand."""
        if not len(tasks):
            raise InputError("The list of tasks is empty.")
        frame = tasks.to_frame("task").with_columns(place=pl.int_range(pl.len()), text=as_text(tasks))
        if others is not None and len(outside := others.filter(~others.is_in(frame["text"].implode())).unique()):
            typed = outside.cast(tasks.dtype, strict=False) if tasks.dtype.is_integer() else outside
            if not as_text(typed).equals(outside) or typed.dtype != tasks.dtype:  # Only text can hold all the ids.
                frame, typed = frame.with_columns(task="text"), outside
            frame = pl.concat([frame, pl.DataFrame({"task": typed, "text": outside})], how="diagonal")
        if len(frame) > MOST_JOB_TASKS:
            raise InputError(f"A job can have {MOST_JOB_TASKS:,} tasks, not {len(frame):,}. Split it into several.")
        return cls(frame.sort("text").drop("text"), asked.sorted())

    @classmethod
    def of(cls, tasks: TasksListed, classes: ClassesListed) -> "Scope":
        return cls(pl.read_parquet(tasks.rows), asked_in(classes))

    def events(self) -> list[Event]:
        return [TasksListed(rows=as_parquet(self.tasks)), classes_event(self.asked)]

    def changed_tasks(self, other: "Scope") -> list[str]:
        """The ids that only one of them has."""
        own, its = (as_text(scope.tasks.drop_nulls("place")["task"]) for scope in (self, other))
        return [] if own.equals(its) else sorted(set(own) ^ set(its))


def asked_in(event: ClassesListed) -> Questionnaire:
    frame = pl.read_parquet(event.rows)
    if event.questions is None:
        return Questionnaire({ONLY: frame["label"]})
    return Questionnaire(dict(zip(event.questions, (cell[0] for cell in frame), strict=True)), event.tags)


def classes_event(asked: Questionnaire) -> ClassesListed:
    if asked.is_one:
        return ClassesListed(rows=as_parquet(asked.classes[ONLY].to_frame()))
    lists = pl.DataFrame({str(place): own.implode() for place, own in enumerate(asked.classes.values())})
    return ClassesListed(questions=tuple(asked.names), tags=asked.are_tags, rows=as_parquet(lists))


@dataclass(frozen=True)
class Settings:
    sources: tuple[Source, ...]  # By name, and then any expert. A seed's draws follow this order.
    targets: dict[str, Targets]  # By question.
    options: JobOptions
    guideline: Guideline
    connectors: dict[str, str] = field(default_factory=dict)  # By source: its `kind` in `job.toml`.
    identities: dict[str, dict[str, Any]] = field(default_factory=dict)  # By source: its model and prompt.
    metered: tuple[str, ...] = ()  # Sources whose price is only an estimate.
    pilot_factors: dict[str, float] = field(default_factory=dict)  # By source, if its pilot's calls cost more.
    retired: tuple[str, ...] = ()  # Sources from which nothing more is ordered.
    cleaned: str | None = None  # The source whose labels the job cleans. Only the experts change one.

    @classmethod
    def checked(cls, keys: JobKeys, sources: object, asked: Questionnaire) -> "Settings":
        targets = checked_targets(asked, keys)
        if not any(own.has_target for own in targets.values()) and keys.target_margin is None:
            raise InputError(NO_TARGET)
        if isinstance(source := vector_source(keys.learn), EndpointKeys):
            source.config(keys.currency)  # It must have an address and a price.
        guideline = Guideline.checked(keys.instructions, keys.definitions, asked)
        settings = cls(_checked_sources(sources), targets, keys.options, guideline)
        if keys.target_margin is not None and settings.expert is None:
            raise InputError("target_margin needs a source that is the expert: only its answers can correct a rate.")
        return settings

    @classmethod
    def of(cls, event: SettingsSet) -> "Settings":
        stated = event.targets.get("questions", {ONLY: event.targets})
        if any(own.keys() - set(STORED_TARGET_KEYS) for own in stated.values()):
            raise InputError(UPGRADE)
        return cls(
            sources=tuple(Source._named(one.name, one) for one in event.sources),
            targets={name: Targets.checked(**own) for name, own in stated.items()},
            options=event.options,
            connectors={one.name: one.connector for one in event.sources if one.connector},
            identities={one.name: one.identity for one in event.sources if one.identity is not None},
            metered=tuple(one.name for one in event.sources if one.metered),
            pilot_factors={one.name: one.pilot_factor for one in event.sources if one.pilot_factor != 1},
            retired=tuple(one.name for one in event.sources if one.retired),
            cleaned=next((one.name for one in event.sources if one.cleaned), None),
            guideline=Guideline(event.instructions, event.definitions),
        )

    def event(self) -> SettingsSet:
        sources = tuple(
            StoredSource(
                **asdict(one),
                connector=self.connectors.get(one.name),
                identity=self.identities.get(one.name),
                metered=one.name in self.metered,
                pilot_factor=self.pilot_factors.get(one.name, 1.0),
                retired=one.name in self.retired,
                cleaned=one.name == self.cleaned,
            )
            for one in self.sources
        )
        return SettingsSet(
            targets=self._stated_targets(),
            **self.options.model_dump(),
            sources=sources,
            instructions=self.guideline.instructions,
            definitions=self.guideline.definitions,
        )

    def to_dict(self) -> dict[str, Any]:
        others = {key: value for key, value in asdict(self).items() if key not in ("targets", "options")}
        return others | self.options.model_dump() | self._stated_targets()

    def _stated_targets(self) -> dict[str, Any]:
        stated = {name: own.to_dict() for name, own in self.targets.items()}
        return stated.get(ONLY, {"questions": stated})

    @property
    def expert(self) -> Source | None:
        return next((source for source in self.sources if source.expert), None)

    @property
    def page(self) -> str | None:
        """The source that answers on the labelling page."""
        return next((name for name, kind in self.connectors.items() if kind == PAGE), None)

    @property
    def time_price(self) -> float:
        """That of the experts, if they are unpaid."""
        return self.expert.time_price if self.expert else 0.0

    @property
    def certifies(self) -> bool:
        """Whether it has a target for the labels, and not only a margin for their rates."""
        return any(own.has_target for own in self.targets.values())

    @property
    def learns(self) -> bool:
        """From the tasks' content. Only experts' answers can show how far to trust that."""
        return bool(self.options.learn) and self.expert is not None

    def cleaning(self, existing: Source) -> "Settings":
        """With one more source, which has the labels to clean."""
        if self.expert is None:
            raise InputError("To clean labels, the job needs a source that is the expert: nobody else changes one.")
        if any(source.name.lower() == existing.name for source in self.sources):
            raise InputError(f"The labels to clean are the source {existing.name!r}. Give your own another name.")
        sources = _checked_sources([*self.sources, existing])
        retired = tuple(one.name for one in sources if one.name in (*self.retired, existing.name))
        return replace(self, sources=sources, retired=retired, cleaned=existing.name)

    def difference(self, earlier: "Settings", name: str) -> str | None:
        """Why a source of the `earlier` settings is not ours of that name. None if it is."""
        was, now = (next((one for one in own.sources if one.name == name), None) for own in (earlier, self))
        if was is None or now is None or (name == earlier.cleaned) != (name == self.cleaned):
            return "absent"
        if was.expert != now.expert:
            return "expert"
        if (earlier.connectors.get(name) == REHEARSAL) != (self.connectors.get(name) == REHEARSAL):
            return "rehearsal"
        if earlier.identities.get(name) != self.identities.get(name):
            return "model"
        return "guideline" if now.expert and earlier.guideline != self.guideline else None

    def setup_for(
        self, source: Source, folder: Path, display: Display, asked: Questionnaire, reading: Options = DEFAULTS
    ) -> Setup:
        """What that source's connector is told of the job."""
        return Setup(
            folder=folder,
            source=source,
            display=display,
            asked=asked,
            reading=reading,
            seed=self.options.seed or 0,
            guideline=self.guideline,
            currency=self.options.currency,
        )


def checked_targets(asked: Questionnaire, stated: TargetKeys) -> dict[str, Targets]:
    """By question. With a tolerance, the classes are the grades, in their order."""
    targets = targets_by_question(
        asked.names,
        are_tags=asked.are_tags,
        target_error=stated.target_error,
        target_recall=stated.target_recall,
        target_precision=stated.target_precision,
        tolerance=stated.tolerance,
        costs=stated.costs,
    )
    for name, classes in asked.classes.items():
        if targets[name].tolerance:
            targets[name] = replace(targets[name], order=tuple(texts_of(classes)))
        with naming(name):
            _check_room(targets[name], len(classes))
            targets[name].for_classes(classes)
    return targets


def _check_room(targets: Targets, classes: int) -> None:
    stated, most = len(targets.recall) + len(targets.precision), _MOST_TARGET_CELLS // classes**2
    if stated > most:
        raise InputError(
            f"With {classes:,} classes, a job can have {most:,} targets of recall or precision, not {stated:,}. "
            "Keep those that matter most, and cover the other classes with a target error."
        )


def _checked_sources(sources: object) -> tuple[Source, ...]:
    found = list(sources) if isinstance(sources, Iterable) else []
    if not found or not all(isinstance(source, Source) for source in found):
        raise InputError("sources must be a list of at least one crowdcost.Source.")
    if len(found) > MOST_JOB_SOURCES:
        raise InputError(f"A job can have {MOST_JOB_SOURCES} sources, not {len(found):,}.")
    if (same := (names := pl.Series([source.name for source in found])).str.to_lowercase().is_duplicated()).any():
        raise InputError(f"Each source needs a name of its own, unlike {listed(names.filter(same))}.")
    if len(experts := [source.name for source in found if source.expert]) > 1:
        raise InputError(f"Only one source can be the expert, whose answers are the reference, not {listed(experts)}.")
    return tuple(sorted(found, key=lambda source: (source.expert, source.name)))
