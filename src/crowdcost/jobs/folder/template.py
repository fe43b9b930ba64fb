"""The `job.toml` of a new job. Each key's comment and example come from the field that declares it."""

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from crowdcost.connectors import CONNECTORS
from crowdcost.connectors.connector import SourceKeys
from crowdcost.connectors.label_studio import STUDIO
from crowdcost.connectors.label_studio.client import KEY_VARIABLE
from crowdcost.connectors.label_studio.keys import StudioKeys
from crowdcost.connectors.llm.keys import IN_PILOT, LlmKeys
from crowdcost.connectors.llm.providers import PROVIDERS
from crowdcost.connectors.page import PAGE
from crowdcost.connectors.recorded import RecordedKeys
from crowdcost.core.keys import Keys
from crowdcost.core.phrases import as_given, printable
from crowdcost.core.questions import ONLY
from crowdcost.jobs.folder.draft import CROWD, EXPERTS, Draft
from crowdcost.jobs.folder.inherited_sources import under_flags
from crowdcost.jobs.folder.job_file import JobFileKeys
from crowdcost.jobs.folder.priced_sources import PricedSource
from crowdcost.jobs.settings import REHEARSAL
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

PILOT_FILE, GOLD_FILE, EXISTING_FILE, VECTOR_FILE = "pilot.csv", "gold.csv", "existing.csv", "vectors.npy"
_COMMENT_COLUMN = 34
_MOST_DOTTED = 20  # Definitions. More get a table at the end, where they hide no setting and are far quicker to write.
_EXAMPLE_PRICE, _EXAMPLE_EXPERT_PRICE, _EXAMPLE_COST, _EXAMPLE_CLASS = 0.05, 0.6, 0.1, "bad"
_EXAMPLE_TOKEN_PRICE = 0.02


class _Section:
    """A table that is being written, with the model that declares its `keys`."""

    def __init__(self, keys: type[Keys]) -> None:
        self._keys, self.table = keys, tomlkit.table()

    def note(self, line: str) -> None:
        self.table.add(tomlkit.comment(line))

    def add(self, *path: str, value: object, comment: str | None = None, example: object = None) -> None:
        """A key, dotted if the `path` has several parts. With a value of None, it is an example in a comment."""
        field = self._keys.field(path)
        if comment is None:
            comment = field.description
        if example is None:
            example = field.examples[0] if field.examples else ""
        item = tomlkit.item(example if value is None else value)
        line = tomlkit.document().add(tomlkit.key(path), item).as_string().rstrip("\n")
        if value is None:
            self.note(f"{line}{_gap(f'# {line}')}# {comment}" if comment else line)
            return
        if comment:
            item.comment(comment)
            item.trivia.comment_ws = _gap(line)
        self.table.add(tomlkit.key(path), item)


def _gap(line: str) -> str:
    """The spaces that bring a comment after this line into the column of the others."""
    return " " * max(_COMMENT_COLUMN - len(line), 2)


def job_text(folder: Path, draft: Draft, tasks: str, at_hand: Collection[str]) -> str:
    """`tasks` and those `at_hand` are files in the folder."""
    top = _Section(JobFileKeys)
    top.note(f"Run this job with: crowdcost {'label' if draft.sources.on_page else 'run'} FOLDER")
    top.table.add(tomlkit.nl())
    _add_tasks(top, draft, tasks)
    if draft.picture_root:
        top.add("picture_folder", value=_path_from(folder, draft.picture_root))
    if draft.after:
        top.add("after", value=_path_from(folder, draft.after.folder))
    if draft.existing:
        top.add("clean", value=draft.existing.column or EXISTING_FILE)
    _add_classes(top, draft.asked)
    definitions = _add_guideline(top, draft.guideline, _example_class(draft))
    for question in draft.targets:
        _add_targets(top, draft, question)
    for name, value in draft.options.model_dump(mode="json").items():
        if name == "learn":
            _add_learn(top, VECTOR_FILE if draft.vector_file else value)
        else:
            top.add(name, value=value)

    # A source that the user has not asked for is an example, commented out.
    sources: dict[str, Table] = {}
    examples: dict[str, Table] = {}
    for one in draft.sources.priced:
        sources[one.source.name] = _priced(one, at_hand)
    if not draft.sources.priced:
        (sources if draft.sources.has_crowd else examples)[CROWD] = _crowd(folder, draft, at_hand)
    for name in draft.sources.models:
        sources[name] = _model(name, draft)
    if not draft.sources.models:
        examples["model"] = _example_model()
    if not draft.sources.expert_model:
        sources[EXPERTS] = _experts(folder, draft, at_hand)
    if draft.after:
        fresh = {name: table.unwrap() for name, table in sources.items()}
        tables = under_flags(draft.after.tables, fresh, draft.sources)
        sources, examples = {name: _as_stated(table) for name, table in tables.items()}, {}
    top.table.add("sources", _sources_table(sources))
    for name, table in examples.items():
        top.table.add(tomlkit.nl())
        for line in tomlkit.dumps({"sources": _sources_table({name: table})}).strip().split("\n"):
            top.note(line)
    return top.table.as_string() + definitions


def costs_file(question: str, draft: Draft) -> str:
    """A question's own name may not be fit for a file."""
    return f"costs-{[*draft.targets].index(question) + 1}.csv" if question else "costs.csv"


def _add_tasks(top: _Section, draft: Draft, tasks: str) -> None:
    top.add("tasks", value=tasks)
    if draft.tasks.numbered is None:  # A numbered copy is in a form of our own, which needs no such keys.
        read = draft.read.model_dump(exclude_none=True)
        if draft.tasks.id_column:
            read["task"] = draft.tasks.id_column
        for name, value in read.items():
            top.add("read", name, value=value)
    top.add("show", value=draft.show)


def _add_learn(top: _Section, learn: object) -> None:
    if not isinstance(learn, dict):
        top.add("learn", value=learn)
        return
    for key, value in learn.items():
        top.add("learn", key, value=value, comment="It embeds the tasks' texts." if key == "model" else "")
    if "input_price" not in learn:
        top.add("learn", "input_price", value=None, comment="Per million tokens.", example=_EXAMPLE_TOKEN_PRICE)


def _add_classes(top: _Section, asked: Questionnaire | None) -> None:
    if asked and asked.has_columns:
        top.note("Each label answers all of these questions.")
        for question, classes in asked.fields.items():
            top.add("classes", question, value=classes, comment="")
        return
    top.add("classes", value=asked.stated() if asked else None)
    if asked and asked.are_tags:
        top.add("tags", value=True)


def _example_class(draft: Draft) -> str:
    asked = draft.asked
    return asked.fields["label"][0] if asked and not asked.has_columns else _EXAMPLE_CLASS


def _add_guideline(top: _Section, guideline: Guideline, example_class: str) -> str:
    """Returns the table for the end of the file, if there are many definitions."""
    top.add("instructions", value=guideline.instructions or None)
    if sum(map(len, guideline.definitions.values())) > _MOST_DOTTED:
        top.note("The definitions of the classes are at the end of this file.")
        return "\n" + tomlkit.dumps({"definitions": guideline.definitions.get(ONLY, guideline.definitions)})
    for question, definitions in guideline.definitions.items():
        for name, text in definitions.items():
            top.add("definitions", *_as_path(question), name, value=text, comment="")
    if not guideline.definitions:
        top.add("definitions", example_class, value=None)
    return ""


def _add_targets(top: _Section, draft: Draft, question: str) -> None:
    stated, own = draft.targets[question].to_dict(), _as_path(question)
    error = stated.get("target_error")
    if "costs" in stated:
        top.add("costs", *own, value=costs_file(question, draft))
        top.add("target_error", *own, value=error, comment="The mean cost per task.", example=_EXAMPLE_COST)
    else:
        top.add("target_error", *own, value=None if error is None else as_given(error))
    if "tolerance" in stated:
        top.add("tolerance", *own, value=stated["tolerance"])
    for key in ("target_recall", "target_precision"):
        for label, rate in stated.get(key, {}).items():
            top.add(key, *own, label, value=as_given(rate))
        if key not in stated and not question:
            top.add(key, _example_class(draft), value=None)


def _as_path(question: str) -> list[str]:
    """A job's only question has no name, and so is no part of a key."""
    return [question] if question else []


def _sources_table(tables: dict[str, Table]) -> Table:
    sources = tomlkit.table(is_super_table=True)
    sources.update(tables)
    return sources


def _crowd(folder: Path, draft: Draft, at_hand: Collection[str]) -> Table:
    sources = draft.sources
    about = "A pool of workers. Add a table like this for each other pool or judge."
    section = _people(about, sources.recorded, folder, draft)
    section.add("price", value=sources.price if sources.has_crowd else _EXAMPLE_PRICE, example=_EXAMPLE_PRICE)
    in_studio = "The most labels for one task. At most as many as there are people."
    section.add("max_overlap", value=sources.crowd_overlap, comment=in_studio if sources.label_studio else None)
    if PILOT_FILE in at_hand:
        section.add("at_hand", value=PILOT_FILE)
    if not sources.label_studio:
        section.add("can_block", value=True, comment="You can keep single workers out. If not, set it to false.")
        section.add("read", "label", value=None, comment="Only if exports need it. Likewise read.task and others.")
    return section.table


def _priced(one: PricedSource, at_hand: Collection[str]) -> Table:
    section = _Section(SourceKeys if one.recorded is None else RecordedKeys)
    _add_file_kind(section, None if one.recorded is None else one.recorded_file)
    section.add("price", value=one.source.price)
    if one.source.is_pool:
        section.add("max_overlap", value=one.source.max_overlap)
    if one.pilot_file in at_hand:
        section.add("at_hand", value=one.pilot_file)
    return section.table


def _experts(folder: Path, draft: Draft, at_hand: Collection[str]) -> Table:
    about = "The reference. Without it the job runs on its forecast, and proves nothing."
    section = _on_page(about) if draft.sources.on_page else _people(about, draft.sources.recorded_expert, folder, draft)
    section.add("price", value=draft.sources.expert_price, example=_EXAMPLE_EXPERT_PRICE)
    if draft.sources.unpaid_price is not None:
        section.add("time_price", value=draft.sources.unpaid_price)
    section.add("expert", value=True)
    if GOLD_FILE in at_hand:
        section.add("at_hand", value=GOLD_FILE)
    return section.table


def _on_page(about: str) -> _Section:
    section = _Section(SourceKeys)
    section.note(about)
    section.add("kind", value=PAGE, comment="You answer in a browser.")
    return section


def _people(about: str, recorded: Path | None, folder: Path, draft: Draft) -> _Section:
    """The start of their table, which says how they are reached."""
    url = draft.sources.studio_url
    section = _Section(StudioKeys if url else RecordedKeys if recorded else SourceKeys)
    section.note(about)
    if url:
        section.add("kind", value=STUDIO, comment="It gets a project of its own.")
        section.add("base_url", value=url, comment="")
        section.add("api_key_env", value=KEY_VARIABLE)
        section.add("question", value=None)
        if draft.image:
            section.add("image", value=draft.image)
    else:
        _add_file_kind(section, _path_from(folder, recorded) if recorded else None)
    return section


def _path_from(folder: Path, path: Path) -> str:
    return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()


def _as_stated(table: Mapping[str, Any]) -> Table:
    section = _Section(CONNECTORS[table["kind"]].keys)
    for path, value in _dotted(table):
        section.add(*path, value=value, comment="")
    return section.table


def _dotted(table: Mapping[str, Any]) -> Iterator[tuple[tuple[str, ...], object]]:
    for key, value in table.items():
        if not isinstance(value, Mapping):
            yield (key,), value
        elif not value:
            yield (key,), tomlkit.inline_table()
        else:
            yield from (((key, *path), inner) for path, inner in _dotted(value))


def _add_file_kind(section: _Section, recorded: str | None) -> None:
    """`recorded` is the path of a rehearsal's labels, from the job's folder."""
    if recorded:
        section.add("kind", value=REHEARSAL, comment="A rehearsal: nothing is bought.")
        section.add("labels", value=recorded)
    else:
        section.add("kind", value="files", comment="Order sheets go to orders/, and you put the answers in inbox/.")


def _model(name: str, draft: Draft) -> Table:
    model, section = draft.sources.models[name], _Section(LlmKeys)
    if model.prices:
        section.note(f"It costs {printable(model.prices)}.")
    for key, value in {"kind": "llm", **model.keys}.items():
        section.add(key, value=value, comment="")
    if model.needs_address:
        section.add("base_url", value=None)
    if not model.prices:
        section.add("input_price", value=None)
        section.add("output_price", value=None)
    if draft.image:
        section.add("image", value=draft.image)
    section.add("prompt", value=None)
    section.add("reason", value=draft.sources.asks_reasons or (IN_PILOT if draft.sources.on_page else None))
    if name == draft.sources.expert_model:
        section.add("expert", value=True, comment="The certificate is about agreement with this model.")
    return section.table


def _example_model() -> Table:
    section = _Section(LlmKeys)
    section.note(f"A model. The providers are {', '.join(PROVIDERS)}.")
    section.note("For any other server, give base_url, api_key_env and prices instead.")
    section.table.update({"kind": "llm", "provider": "openai", "model": "gpt-5-mini"})
    return section.table
