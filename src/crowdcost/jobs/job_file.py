"""Read `job.toml`."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import polars as pl

from crowdcost.connectors import CONNECTORS
from crowdcost.connectors.base import Delivery, Setup
from crowdcost.connectors.connector import Connector
from crowdcost.connectors.display import Display
from crowdcost.connectors.files import read_answer_file
from crowdcost.connectors.reading_keys import READ_KEYS, advising_keys, reading_options
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import Source
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import Faults, listed, shown
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.output.writing import whole_file
from crowdcost.formats.task_files.job_tasks import ids_named_in, read_job_tasks
from crowdcost.jobs.content import Content
from crowdcost.jobs.events import TasksListed
from crowdcost.jobs.ledger import LEDGER, Ledger
from crowdcost.jobs.settings import AIM_KEYS, Scope, Settings, checked_aims
from crowdcost.jobs.store import JobStore
from crowdcost.policy.defaults import USUAL_RISK, USUAL_ROUNDS
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

JOB_FILE = "job.toml"
_KEYS = (
    "tasks",
    "read",
    "show",
    "classes",
    "tags",
    "instructions",
    "definitions",
    *AIM_KEYS,
    "risk",
    "budget",
    "rounds",
    "seed",
    "currency",
    "sources",
)
_SOURCE_KEYS = ("kind", "price", "max_overlap", "expert", "can_block", "retired", "at_hand", "read")
TASK_READ_KEYS = ("task", "sheet", "separator", "encoding", "header")
_FILE_NAME = re.compile(r"\w[\w .-]{0,99}(?<![ .])")
_LONGEST = 1_000_000  # Bytes.


@dataclass(frozen=True, eq=False)
class JobFile:
    content: Content
    scope: Scope
    settings: Settings
    asked: Questionnaire  # With the classes in the file's order.
    connectors: dict[str, Connector]
    setups: dict[str, Setup]
    at_hand: dict[str, Delivery]  # By source: labels that the user had before the job.
    inputs: list[Path]  # The files that it names, which no output may replace.
    stamps: dict[Path, object]  # Of itself and of the tasks, from before they were read.

    def has_changed(self) -> bool:
        return any(_stamp(path) != stamp for path, stamp in self.stamps.items())


def _stamp(path: Path) -> object:
    """A file that was written again has another. A small one may be written twice within a tick of the clock."""
    try:
        found = path.stat()
        return path.read_bytes() if found.st_size <= _LONGEST else (found.st_size, found.st_mtime_ns, found.st_ctime_ns)
    except OSError:
        return None


def read_job_file(folder: Path) -> JobFile:
    path = folder / JOB_FILE
    try:
        if path.stat().st_size > _LONGEST:
            raise InputError(f"It is longer than the limit of {_LONGEST:,} bytes.")
        return _parsed(folder, path.read_bytes())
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
    lists = [entry for entry in Ledger(folder).since(0) if entry.kind == TasksListed.kind]
    return as_text(pl.read_parquet(lists[-1].rows).drop_nulls("place")["task"]).to_list() if lists else []


def check_content(store: JobStore) -> Display | None:
    """Refuse to speak for tasks that have changed, and else return them.

    None if there is no `job.toml`, or if it has another fault, which is left for `run` to explain.
    """
    folder, ledger = store.folder, store.ledger
    if folder is None or not (folder / JOB_FILE).exists():
        return None
    try:
        file = read_job_file(folder)
    except InputError:
        return None
    if ledger.scope.changed_tasks(file.scope):
        return None
    file.content.check(ledger, store.command("revise"))
    return file.content.display


def _parsed(folder: Path, text: bytes) -> JobFile:
    keys = tomllib.loads(text.decode("utf-8-sig"))
    faults, sources, tables = Faults(), [], keys.get("sources", {})
    with faults.collecting():
        _check_keys(keys, _KEYS)
    target = next((key for key in keys if key.startswith("target_")), "target_error")
    if missing := [key for key in ("tasks", "classes", target, "sources") if key not in keys]:
        faults.add(f"Fill in {listed(missing, show=str)}.")
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        faults.add("Each source needs a table of its own, such as [sources.crowd].")
    else:
        for name, table in tables.items():
            with faults.collecting(f"[sources.{name}] "):
                sources.append((_source(name, table), table, _reading(table, READ_KEYS)))
    faults.raise_any()
    asked, costs = Questionnaire.checked(keys["classes"], keys.get("tags", False)), keys.get("costs")
    by_question = costs if isinstance(costs, dict) and not asked.is_one else {} if costs is None else {ONLY: costs}
    costs = {question: folder / checks.text("costs", name) for question, name in by_question.items()}
    settings = Settings.checked(
        [source for source, *_ in sources],
        checked_aims(asked, keys | {"costs": costs.get(ONLY, costs or None)}),
        keys.get("risk", USUAL_RISK),
        keys.get("budget"),
        keys.get("seed"),
        keys.get("currency", "$"),
        keys.get("rounds", USUAL_ROUNDS),
    )
    settings = replace(settings, guideline=Guideline.checked(keys.get("instructions"), keys.get("definitions"), asked))
    settings = replace(settings, connectors={source.name: table["kind"] for source, table, _ in sources})
    settings = replace(settings, retired=tuple(one.name for one in settings.sources if tables[one.name].get("retired")))
    if len(settings.retired) == len(sources):
        raise InputError("Every source is retired. Add another.")
    task_file = folder / checks.text("tasks", keys["tasks"])
    stamps = {folder / JOB_FILE: text, task_file: _stamp(task_file)}
    label_files = [
        folder / table[key]
        for _, table, _ in sources
        for key in ("at_hand", "labels")
        if isinstance(table.get(key), str)
    ]
    with advising_keys("above the sources"):
        tasks = read_job_tasks(
            task_file,
            _reading(keys, TASK_READ_KEYS),
            known_ids=lambda: recorded_ids(folder) or ids_named_in(label_files),
            may_number=not label_files,
        ).listing
    display = Display.of(tasks, asked, keys.get("show"))
    setups, connectors, at_hand = {}, {}, {}
    for source, table, reading in sources:
        with faults.collecting(f"[sources.{source.name}] "):
            setup = Setup(
                folder=folder,
                source=source,
                display=display,
                asked=asked.sorted(),
                keys=table,
                reading=reading,
                seed=settings.seed or 0,
                guideline=settings.guideline,
                currency=settings.currency,
            )
            setups[source.name], connectors[source.name] = setup, CONNECTORS[table["kind"]](setup)
            if "at_hand" in table:
                at_hand[source.name] = _at_hand(checks.text("at_hand", table["at_hand"]), setup)
    faults.raise_any()
    settings = _with_terms(settings, connectors)
    inputs = [task_file, *costs.values(), *label_files]
    others = pl.concat([as_text(found.answers["task"]) for found in at_hand.values()]) if at_hand else None
    content = Content.of(display, connectors[settings.expert.name].named_columns if settings.expert else ())
    scope = Scope.checked(tasks["task"], asked, others)
    return JobFile(content, scope, settings, asked, connectors, setups, at_hand, inputs, stamps)


def _at_hand(name: str, setup: Setup) -> Delivery:
    if not (setup.folder / name).is_file():
        raise InputError(f"Cannot read {setup.folder / name}: there is no such file.")
    found = read_answer_file(name, replace(setup, reading=DEFAULTS))
    if found.faults:
        raise InputError(" ".join(found.faults))
    if len(torn := found.answers.filter(pl.col("label").n_unique().over("task", "worker") > 1)):
        raise InputError(f"{name}: the task {shown(torn['task'][0])} has more than one label.")
    return found


def add_classes(folder: Path, asked: Questionnaire) -> None:
    """Write these classes into `job.toml`, and leave the rest of it as the user has it."""
    import tomlkit

    path = folder / JOB_FILE
    document = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    stated, written = asked.stated(), document["classes"]
    if isinstance(stated, dict):
        for question in list(written):
            written[question] = stated[question.strip()]
    else:
        document["classes"] = stated
    with whole_file(path) as temporary:
        temporary.write_text(tomlkit.dumps(document), encoding="utf-8")


def _with_terms(settings: Settings, connectors: Mapping[str, Connector]) -> Settings:
    terms = {name: one.terms for name, one in connectors.items() if one.terms}
    estimates = {name: one.estimate for name, one in terms.items() if one.estimate is not None}
    return replace(
        settings,
        sources=tuple(replace(one, price=estimates.get(one.name, one.price)) for one in settings.sources),
        identities={name: dict(one.identity) for name, one in terms.items()},
        metered=tuple(one.name for one in settings.sources if one.name in estimates),
    )


def _source(name: str, table: dict[str, Any]) -> Source:
    if not _FILE_NAME.fullmatch(name):
        raise InputError("A source's name goes into file names, so it can hold only letters, digits, spaces and . _ -")
    if "kind" not in table:
        raise InputError(f"Fill in kind: one of {', '.join(CONNECTORS)}.")
    kind = checks.choice("kind", table["kind"], CONNECTORS)
    _check_keys(table, (*_SOURCE_KEYS, *CONNECTORS[kind].keys))
    if "price" not in table and "input_price" not in CONNECTORS[kind].keys:
        raise InputError("Fill in price: what one label costs, fees included.")
    if checks.flag("retired", table.get("retired", False)) and table.get("expert"):
        raise InputError("The expert cannot be retired: the certificate is about its answers. Start a new job.")
    given = {key: table[key] for key in ("max_overlap", "expert", "can_block") if key in table}
    return Source(name, price=table.get("price", 0), **given)


def _reading(owner: Mapping[str, Any], known: Collection[str]) -> Options:
    if not isinstance(table := owner.get("read", {}), dict):
        raise InputError('read needs a key of its own, as in read.task = "id".')
    _check_keys(table, known)
    return reading_options(table)


def _check_keys(table: Mapping[str, Any], known: Collection[str]) -> None:
    """A mistyped key, such as a budget, must not be passed over."""
    for key in table:
        if key not in known:
            if key in _KEYS:
                hint = "It belongs at the top of the file, above the sources."
            else:
                near = get_close_matches(key.lower(), known, 1)
                hint = f"Did you mean {near[0]}?" if near else f"The keys here are {', '.join(known)}."
            raise InputError(f"The key {key!r} is unknown. {hint}")
