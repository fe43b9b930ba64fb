"""The job that another follows. It is only read."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from crowdcost.connectors.display import Display
from crowdcost.connectors.functions import FUNCTION
from crowdcost.connectors.label_studio import STUDIO
from crowdcost.connectors.reading_keys import TaskReadKeys
from crowdcost.core.errors import InputError
from crowdcost.core.questions import ONLY
from crowdcost.core.sources import Source
from crowdcost.formats.columns import named
from crowdcost.formats.task_files.parsing import open_tasks
from crowdcost.formats.task_lists import with_data_flattened
from crowdcost.jobs.folder.draft import DraftAfter
from crowdcost.jobs.folder.job_file import JOB_FILE, read_job_file, stated_in
from crowdcost.jobs.keys import NOT_INHERITED, TargetKeys
from crowdcost.jobs.learn_key import OwnVectors, anchored, vector_source
from crowdcost.jobs.ledger.database import LEDGER
from crowdcost.jobs.state.content import recorded_columns
from crowdcost.jobs.store import JobStore
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

_OWN_KEYS = ("at_hand", "project")  # Of a source: its labels from before that job, and its project in Label Studio.
_PLAIN_KEYS = ("price", "max_overlap", "expert", "can_block")
_NEED_A_FOLDER = ("files", STUDIO)


@dataclass(frozen=True, eq=False)
class EarlierJob:
    """`given_display` has its tasks, if they are in memory."""

    store: JobStore
    given_display: Display | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> Self:
        if (folder / LEDGER).is_file() and (store := JobStore(folder)).has_job():
            return cls(store)
        if (folder / JOB_FILE).is_file():
            raise InputError(f"The job in {folder} has never run, so there is nothing to follow yet.")
        raise InputError(f"There is no job to follow in {folder}.")

    @cached_property
    def display(self) -> Display | None:
        """Its tasks, if they can still be read."""
        if self.given_display is None and self._document and self.store.folder:
            with suppress(InputError, OSError):
                return read_job_file(self.store.folder).content.display
        return self.given_display

    @property
    def asked(self) -> Questionnaire:
        """On the page, the order gives each class its key. The ledger keeps only that of grades."""
        ledger, document = self.store.ledger, self._document or {}
        asked = ledger.asked_in_order()
        has_grades = any(own.order for own in ledger.settings.targets.values())
        with suppress(InputError):
            stated = Questionnaire.checked(document.get("classes"), document.get("tags", False))
            if stated.extends(asked) and asked.extends(stated) and not has_grades:
                return stated
        return asked

    @property
    def learn(self) -> object:
        """Rows of vectors go by their order alone, so as many new tasks would take them for their own."""
        learn = self.store.ledger.settings.options.learn
        if isinstance(source := vector_source(learn), OwnVectors) and source.column is None:
            raise InputError(
                f"learn cannot be inherited, since the vectors came from {source.file or 'an array'}, which has a row "
                'for each of the tasks that it was given with. State learn: the vectors of these tasks, or "words".'
            )
        return anchored(learn, self.store.folder or Path())

    def keys(self, stated: Mapping[str, object]) -> dict[str, Any]:
        """For `JobKeys`: its own as it last ran, under those that are `stated`."""
        ledger, asked = self.store.ledger, self.asked
        own = ledger.settings.options.model_dump(exclude=set(NOT_INHERITED)) | self._targets()
        own |= {
            "classes": asked.stated(),
            "tags": asked.are_tags,
            "instructions": ledger.settings.guideline.instructions,
        }
        if "learn" not in stated:
            own["learn"] = self.learn
        keys = own | dict(stated)
        definitions = self._definitions(Questionnaire.checked(keys["classes"], keys["tags"]))
        return {"definitions": definitions.get(ONLY, definitions)} | keys

    def guideline(self, stated: Guideline, asked: Questionnaire) -> Guideline:
        """Its own, for whichever part is not `stated`."""
        instructions = stated.instructions or self.store.ledger.settings.guideline.instructions
        return Guideline(instructions, stated.definitions or self._definitions(asked))

    def _targets(self) -> dict[str, object]:
        """What all its questions share holds for a new one too."""
        stated = {name: own.to_dict() for name, own in self.store.ledger.settings.targets.items()}
        found: dict[str, object] = {}
        for key in TargetKeys.model_fields:
            values = {name: own[key] for name, own in stated.items() if key in own}
            is_shared = key == "target_error" and len(values) == len(stated) and len(set(values.values())) == 1
            found[key] = next(iter(values.values())) if is_shared else values.get(ONLY, values or None)
        return found

    def _definitions(self, asked: Questionnaire) -> dict[str, Any]:
        """Those of the classes that are still `asked` about."""
        earlier = self.store.ledger.settings.guideline.definitions
        classes = {ONLY: asked.names} if asked.are_tags else asked.spellings
        kept = {
            question: {name: text for name, text in earlier.get(question, {}).items() if name in own}
            for question, own in classes.items()
        }
        return {question: own for question, own in kept.items() if own}

    def show_beside(self, group: str | None) -> list[str] | None:
        """For a job with this `group`. To show that takes the user's word, unless it was the earlier job's too."""
        if self.show is None or group is None or group == self.store.ledger.settings.options.group:
            return self.show
        columns = [self.show] if isinstance(self.show, str) else self.show
        return [name for name in columns if not named([name], group)] or None

    @property
    def show(self) -> list[str] | None:
        """None if that was left to the default, or it had bare ids. A ledger alone only tells what was shown."""
        ledger = self.store.ledger
        if self._document:
            return self._document.get("show")
        if ledger.inheritance and ledger.inheritance.event.tables:
            return ledger.inheritance.event.show
        return (self.given_display and self.given_display.shown) or list(recorded_columns(ledger)) or None

    def reading(self, tasks: Path, stated: TaskReadKeys) -> TaskReadKeys:
        """Its column of ids serves for these tasks, if they have it. Its other keys were about its own file."""
        column = self._document.get("read", {}).get("task")
        if stated.task or not column:
            return stated
        columns = with_data_flattened(open_tasks(tasks, stated.options())).columns
        has_it = named(columns, column) or all(named(columns, part.strip()) for part in column.split(","))
        return stated.model_copy(update={"task": column}) if has_it else stated

    @property
    def sources(self) -> list[Source]:
        """As the ledger has them."""
        settings = self.store.ledger.settings
        return [source for source in settings.sources if source.name not in settings.retired]

    def tables(self, folder: Path | None) -> dict[str, dict[str, Any]]:
        """By source, its table for a job in this `folder`. There are none if its sources had no connectors."""
        ledger = self.store.ledger
        kept = ledger.inheritance.event.tables if ledger.inheritance and ledger.settings.connectors else {}
        tables = {}
        for name, table in self._document.get("sources", kept).items():
            tables[name] = own = {key: value for key, value in table.items() if key not in _OWN_KEYS}
            if "labels" in own:  # A rehearsal's file stays where it is.
                path = ((self.store.folder or Path()) / own["labels"]).resolve()
                own["labels"] = Path(os.path.relpath(path, (folder or Path()).resolve())).as_posix()
            if folder is None and own["kind"] in _NEED_A_FOLDER:
                tables[name] = {"kind": FUNCTION} | {key: own[key] for key in (*_PLAIN_KEYS, "retired") if key in own}
        return tables

    def for_draft(self, folder: Path) -> DraftAfter:
        """For a new `job.toml` in this folder. Sources that had no connectors get order sheets."""
        assert self.store.folder is not None
        plain = {one.name: {"kind": "files", **{key: getattr(one, key) for key in _PLAIN_KEYS}} for one in self.sources}
        return DraftAfter(self.store.folder, self.tables(folder) or plain)

    @cached_property
    def _document(self) -> dict[str, Any]:
        folder = self.store.folder
        return stated_in(folder) if folder and (folder / JOB_FILE).is_file() else {}
