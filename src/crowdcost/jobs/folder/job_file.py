"""Read `job.toml`: check its keys, read the files that it names, and make its connectors."""

import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import Field

from crowdcost.connectors import CONNECTORS
from crowdcost.connectors.connector import USUAL_TIME_PRICE, Connector, Delivery, Setup, SourceKeys
from crowdcost.connectors.display import Display
from crowdcost.connectors.page import PAGE
from crowdcost.connectors.reading_keys import TaskReadKeys, advising_keys
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.keys import Text
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import Source
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import Faults, listed
from crowdcost.formats.task_files.job_tasks import ids_named_in, read_job_tasks
from crowdcost.jobs.folder.at_hand import read_at_hand, tasks_named
from crowdcost.jobs.folder.existing import EXISTING, ExistingLabels, files_to_clean
from crowdcost.jobs.keys import JobKeys
from crowdcost.jobs.learn_key import own_vectors
from crowdcost.jobs.ledger.database import LEDGER, LedgerFile
from crowdcost.jobs.ledger.events import TasksListed
from crowdcost.jobs.settings import NO_TARGET, Scope, Settings
from crowdcost.jobs.state.content import Content
from crowdcost.proof.rates.grouping import Grouping
from crowdcost.specification.questionnaire import Questionnaire

JOB_FILE = "job.toml"
_FILE_NAME = re.compile(r"\w[\w .-]{0,99}(?<![ .])")
_LONGEST = 1_000_000  # Bytes.


class JobFileKeys(JobKeys):
    """The top of `job.toml`. The table of each source has the `keys` of its connector."""

    tasks: Text = Field(description="A row per task: its id, and what workers are shown.")
    "It is the path of your file of tasks. If that has no ids, `init` names its own numbered copy here."
    read: TaskReadKeys = Field(default_factory=TaskReadKeys)
    "How to read the file of tasks, where that is not recognised."
    show: object = Field(
        default=None, description="What people and models see. By default, all but the answers.", examples=[["text"]]
    )
    "It is a list of the tasks' columns."
    picture_folder: str = Field(default="", description="Where the paths of the tasks' pictures start.")
    "By default that is the job's folder. `label` writes the folder of your file of tasks here."
    after: Text | None = Field(default=None, description="The earlier job, whose answers the first run copies.")
    "It is the path of that job's folder. To get its settings too, use `init --after`."
    clean: Text | None = Field(default=None, description="The labels to clean: a column of the tasks, or a file.")
    sources: dict[str, Any] = Field(
        description="Who gives labels. Each needs a table of its own, such as [sources.crowd]."
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class JobFile:
    folder: Path
    content: Content
    scope: Scope
    settings: Settings
    asked: Questionnaire  # With the classes in the file's order.
    connectors: dict[str, Connector]
    setups: dict[str, Setup]
    at_hand: dict[str, Delivery]  # By source: labels that the user had before the job.
    after: str | None
    inputs: list[Path]  # The files that it names, which no output may replace.
    stamps: dict[Path, object]  # Of itself and of the tasks, from before they were read.

    def has_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


@dataclass(frozen=True, eq=False)
class Connected:
    """A job's sources with their connectors, and what follows from those for its settings and its content."""

    settings: Settings
    content: Content
    connectors: dict[str, Connector]
    setups: dict[str, Setup]
    at_hand: dict[str, Delivery]

    @classmethod
    def of(
        cls, sources: Mapping[str, SourceKeys], settings: Settings, folder: Path, display: Display, asked: Questionnaire
    ) -> Self:
        faults, setups, connectors, at_hand = Faults(), {}, {}, {}
        for name, own in sources.items():
            with _collecting(faults, name):
                setups[name] = settings.setup_for(own.source(name), folder, display, asked.sorted(), own.read.options())
                connectors[name] = CONNECTORS[own.kind](setups[name], own)
                if own.at_hand:
                    at_hand[name] = read_at_hand(own.at_hand, setups[name])
        faults.raise_any()
        expert = connectors.get(settings.expert.name) if settings.expert else None
        content = Content.of(display, expert.named_columns if expert else ())
        return cls(_with_connectors(settings, sources, connectors), content, connectors, setups, at_hand)

    def grouped(self, grouping: Grouping) -> Self:
        return replace(self, content=replace(self.content, groups=grouping.table))

    def cleaning(self, existing: ExistingLabels | None, asked: Questionnaire) -> Self:
        if existing is None:
            return self
        at_hand = self.at_hand | {EXISTING.name: existing.delivery(self.content.display, asked)}
        return replace(self, settings=self.settings.cleaning(EXISTING), at_hand=at_hand)


def _stamp(path: Path) -> object:
    """A file that was written again has another. A small one may be written twice within a tick of the clock."""
    try:
        found = path.stat()
        return path.read_bytes() if found.st_size <= _LONGEST else (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except OSError:
        return None


def read_job_file(folder: Path) -> JobFile:
    with _reading(folder / JOB_FILE) as text:
        return parsed(folder, text)


def stated_in(folder: Path) -> dict[str, Any]:
    """The keys of a `job.toml`, checked. The files that they name are not read."""
    with _reading(folder / JOB_FILE) as text:
        _checked_keys(document := tomllib.loads(text.decode("utf-8-sig")))
        return document


@contextmanager
def _reading(path: Path) -> Iterator[bytes]:
    """Each fault names the file."""
    try:
        if path.stat().st_size > _LONGEST:
            raise InputError(f"It is longer than the limit of {_LONGEST:,} bytes.")
        yield path.read_bytes()
    except UnicodeDecodeError:
        raise InputError(f"{path}: save it as UTF-8.") from None
    except RecursionError:
        raise InputError(f"{path}: its brackets are nested too deeply.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f'{path}: {error}. Text and rates need quotes, as in target_error = "3%".') from None
    except InputError as error:
        raise InputError("\n".join(f"{path}: {line}" for line in str(error).split("\n"))) from None


def recorded_ids(folder: Path | None) -> list[str]:
    """Those of the tasks that the job in this folder has, if it has begun."""
    if folder is None or not (folder / LEDGER).is_file():
        return []
    lists = [entry for entry in LedgerFile(folder).since(0) if entry.kind == TasksListed.kind]
    return as_text(pl.read_parquet(lists[-1].rows).drop_nulls("place")["task"]).to_list() if lists else []


def parsed(folder: Path, text: bytes) -> JobFile:
    """As if the folder's `job.toml` had this text."""
    keys, sources = _checked_keys(tomllib.loads(text.decode("utf-8-sig")))
    if all(own.retired for own in sources.values()) and sources:
        raise InputError("Every source is retired. Add another.")
    task_file = folder / keys.tasks
    stamps = {folder / JOB_FILE: text, task_file: _stamp(task_file)}
    vectors = own_vectors(keys.learn, folder)
    vector_files = [vectors] if isinstance(vectors, Path) else []
    stamps |= {path: _stamp(path) for path in vector_files}
    label_files = [folder / name for own in sources.values() for name in own.label_files()]
    label_files += files_to_clean(keys.clean, folder)
    with advising_keys("above the sources"):
        tasks = read_job_tasks(
            task_file,
            keys.read.options(),
            known_ids=lambda: recorded_ids(folder) or ids_named_in(label_files),
            may_number=not label_files,
            vectors=vectors,
        ).listing
    existing = ExistingLabels.found(keys.clean, tasks, folder, keys.show) if keys.clean else None
    classes = existing.classes(keys.tags, keys.tolerance) if existing and keys.classes is None else keys.classes
    asked = Questionnaire.checked(classes, keys.tags)
    cost_files = _cost_files(folder, keys.costs, asked)
    keys = keys.model_copy(update={"costs": cost_files.get(ONLY, cost_files or None)})
    settings = Settings.checked(keys, [own.source(name) for name, own in sources.items()], asked)
    grouping = Grouping.found(existing.listing if existing else tasks, keys.group, keys.pair, keys.show)
    display = Display.of(grouping.listing, asked, keys.show)
    display = replace(display, picture_folder=keys.picture_folder)
    connected = Connected.of(sources, settings, folder, display, asked).cleaning(existing, asked).grouped(grouping)
    return JobFile(
        folder=folder,
        content=connected.content,
        scope=Scope.checked(tasks["task"], asked, tasks_named(connected.at_hand)),
        settings=connected.settings,
        asked=asked,
        connectors=connected.connectors,
        setups=connected.setups,
        at_hand=connected.at_hand,
        after=keys.after,
        inputs=[task_file, *vector_files, *cost_files.values(), *label_files],
        stamps=stamps,
    )


def _checked_keys(document: dict[str, Any]) -> tuple[JobFileKeys, dict[str, SourceKeys]]:
    """Those at the top, and those of each source by its name. The faults of all are raised together."""
    faults, sources = Faults(), {}
    with faults.collecting():
        keys = JobFileKeys.checked({"classes": None} | document if "clean" in document else document)
    if not any(key.startswith("target_") for key in document):
        faults.add(NO_TARGET)
    if "after" in document and not {"classes", "sources"} <= document.keys():
        faults.add("In this file, after brings only answers. To get the settings too, use crowdcost init --after.")
    tables = document.get("sources")
    for name, table in tables.items() if isinstance(tables, dict) else ():
        with _collecting(faults, name):
            sources[name] = source_keys(name, table)
    if len(on_page := [name for name, own in sources.items() if own.kind == PAGE]) > 1:
        faults.add(f"Only one source can be of the kind {PAGE}, not {listed(on_page)}.")
    faults.raise_any()
    return keys, sources


def source_keys(name: str, table: object) -> SourceKeys:
    if not isinstance(table, dict):
        raise InputError("Each source needs a table of its own, such as [sources.crowd].")
    if not _FILE_NAME.fullmatch(name):
        raise InputError("A source's name goes into file names, so it can hold only letters, digits, spaces and . _ -")
    if (kind := table.get("kind")) is None:
        raise InputError(f"Fill in kind: one of {', '.join(CONNECTORS)}.")
    if not isinstance(kind, str) or kind not in CONNECTORS:
        raise InputError(f"kind must be one of {', '.join(CONNECTORS)}.")
    return CONNECTORS[kind].keys.checked(table, top_keys=JobFileKeys.model_fields)


@contextmanager
def _collecting(faults: Faults, source: str) -> Iterator[None]:
    """Each of a source's faults names its table."""
    try:
        yield
    except InputError as error:
        for line in str(error).split("\n"):
            faults.add(f"[sources.{source}] {line}")


def _cost_files(folder: Path, costs: object, asked: Questionnaire) -> dict[str, Path]:
    """By question. One that holds for all is under `ONLY`."""
    if costs is None:
        return {}
    names = costs if isinstance(costs, dict) and not asked.is_one else {ONLY: costs}
    return {question: folder / checks.text("costs", name) for question, name in names.items()}


def _with_connectors(
    settings: Settings, keys: Mapping[str, SourceKeys], connectors: Mapping[str, Connector]
) -> Settings:
    """With what the ledger keeps of how each source is reached. One that is paid by the token gets its estimate."""
    terms = {name: connector.terms for name, connector in connectors.items() if connector.terms}
    estimates = {name: own.estimate for name, own in terms.items() if own.estimate is not None}
    sources = [replace(one, price=estimates.get(one.name, one.price)) for one in settings.sources]
    models_without_time_price = [name for name in terms if "time_price" not in keys[name].model_fields_set]
    return replace(
        settings,
        sources=_sparing_a_free_expert(sources, among=models_without_time_price),
        connectors={name: own.kind for name, own in keys.items()},
        identities={name: dict(own.identity) for name, own in terms.items()},
        metered=tuple(one.name for one in settings.sources if one.name in estimates),
        pilot_factors={name: own.pilot_factor for name, own in terms.items() if own.pilot_factor != 1},
        retired=tuple(one.name for one in settings.sources if one.name in keys and keys[one.name].retired),
    )


def _sparing_a_free_expert(sources: Sequence[Source], among: Collection[str]) -> tuple[Source, ...]:
    """A free expert model would get every task. Its time is worth no money, so only free sources spare it."""
    if len(sources) == 1 or any(one.price for one in sources):
        return tuple(sources)
    return tuple(
        replace(one, time_price=USUAL_TIME_PRICE) if one.expert and one.name in among else one for one in sources
    )
