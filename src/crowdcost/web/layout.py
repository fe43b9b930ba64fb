"""A task and its choices, ready for a template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from string import ascii_lowercase

import numpy as np
import polars as pl

from crowdcost.connectors.display import is_address
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.core.questions import BETWEEN_TAGS, NO_TAGS, ONLY, YES
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.task_data import cell_text, chat_in
from crowdcost.jobs.folder.job_file import JobFile
from crowdcost.jobs.state.content import recorded_digests
from crowdcost.jobs.state.ledger_state import LedgerState
from crowdcost.specification.questionnaire import Questionnaire

_KEYS = (
    "1234567890qwertyuiop"  # Two rows of a keyboard. With more classes, to search is quicker than to look for a key.
)
_SIDE = re.compile(r"(?i)[ _.-]?[12]$|(?:[ _.-]|(?<=(?-i:[a-z]))(?=(?-i:[AB])))(?:[ab]|left|right)$")
CANNOT_LABEL = "cannot be labelled"


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One column of a task: a `picture`'s address, the turns of a `chat`, or else its `text`."""

    name: str
    text: str
    chat: Sequence[tuple[str, str]] | None = None
    picture: str | None = None


@dataclass(frozen=True)
class Choice:
    name: str
    key: str
    meaning: str
    is_chosen: bool


@dataclass(frozen=True)
class Field:
    """A question, or the tags. If it has too many `choices` for keys, they are searched."""

    title: str
    choices: Sequence[Choice]

    @property
    def is_searched(self) -> bool:
        return not self.choices[0].key


class Layout:
    """For a `file` and the ledger as it is, until that has other content or classes."""

    def __init__(self, file: JobFile, ledger: LedgerState) -> None:
        self.file, self._ledger, self._entries = file, ledger, len(ledger.content)
        self._display, self.asked = file.content.display, file.asked
        self._row = find_ids(ledger.scope.tasks["task"], self._display.tasks["task"])
        self._pictures = self._display.pictures()
        self._columns = {**self._display.stored, "task": as_text(self._display.tasks["task"])}

    def is_for(self, file: JobFile, ledger: LedgerState) -> bool:
        return file is self.file and ledger is self._ledger and len(ledger.content) == self._entries

    @cached_property
    def is_true(self) -> bool:
        """Whether the file has the ledger's content and classes. Another process may have revised those."""
        ledger, content = self._ledger, self.file.content
        if self.asked.choices() != ledger.scope.asked.choices() or (self._row[ledger.offered] == UNKNOWN).any():
            return False
        recorded = recorded_digests(ledger).filter(ledger.offered)
        return not ledger.content or recorded.equals(content.digests.gather(self._row[ledger.offered]))

    def rows(self, task: int) -> list[list[Cell]]:
        """Two columns that are named as a pair, such as `answer_a` and `answer_b`, share a row."""
        cells = [self._cell(task, number, name) for number, name in enumerate(self._display.shown or ["task"])]
        rows = []
        for _, alike in groupby(cells, lambda cell: _SIDE.sub("", cell.name)):
            group = list(alike)
            rows += [group] if len(group) == 2 else [[cell] for cell in group if cell.text]
        return rows

    def _cell(self, task: int, number: int, name: str) -> Cell:
        stored = self._stored(task, name)
        if name in self._pictures and stored:
            return Cell(name=name, text=stored, picture=stored if is_address(stored) else f"picture/{task}/{number}")
        return Cell(name=name, text=cell_text(stored), chat=chat_in(stored))

    def picture(self, task: int, number: int) -> str | None:
        """The path that the task has in the shown column of this number, if that holds pictures."""
        shown = self._display.shown
        return self._stored(task, shown[number]) if number < len(shown) and shown[number] in self._pictures else None

    def _stored(self, task: int, name: str) -> str:
        row = int(self._row[task])
        return "" if row == UNKNOWN else (self._columns[name][row] or "").strip()

    def fields(self, answer: int | None = None) -> list[Field]:
        """With the choices that make up this `answer`, which is a code of the ledger's."""
        asked, definitions = self.asked, self._ledger.settings.guideline.definitions
        given = self._classes_in(answer) if answer is not None and answer >= 0 else {}
        if asked.are_tags:
            chosen = {tag for tag, flag in given.items() if flag == YES}
            return [Field("", _choices(asked.names, definitions.get(ONLY, {}), chosen))]
        return [
            Field(question, _choices(names, definitions.get(question, {}), {given.get(question, "")}))
            for question, names in asked.spellings.items()
        ]

    def in_words(self, answer: int) -> str:
        """A code of the ledger's."""
        if answer < 0:
            return CANNOT_LABEL
        given = self._classes_in(answer)
        if self.asked.are_tags:
            return ", ".join(tag for tag, flag in given.items() if flag == YES) or "no tags"
        return ", ".join(f"{question}: {name}" if question else name for question, name in given.items())

    def _classes_in(self, answer: int) -> dict[str, str]:
        coded = self._ledger.scope.asked
        parts = zip(coded.spellings.items(), coded.joint.parts(np.array([answer])), strict=True)
        return {question: names[part[0]] for (question, names), part in parts}

    def text_of(self, answer: int) -> str:
        """As a form posts it. It is empty for a decline."""
        return "" if answer < 0 else str(self._ledger.scope.asked.texts_of(pl.Series([answer]))[0])


def label_of(chosen: Sequence[Sequence[str]], asked: Questionnaire) -> str:
    """From what was `chosen` in each of the `fields`."""
    if asked.are_tags:
        label = asked.spelled(BETWEEN_TAGS.join(chosen[0]) or NO_TAGS)
    elif any(len(own) != 1 for own in chosen):
        raise InputError("Choose one answer to each question.")
    else:
        by_question = {question: own[0] for question, own in zip(asked.names, chosen, strict=True)}
        label = asked.spelled(by_question.get(ONLY, by_question))
    if label is None:
        raise InputError("That is not among the job's classes.")
    return label


def _choices(names: Sequence[str], meanings: dict[str, str], chosen: set[str]) -> list[Choice]:
    return [
        Choice(name, key, meanings.get(name, ""), name in chosen) for name, key in zip(names, _keys(names), strict=True)
    ]


def _keys(names: Sequence[str]) -> list[str]:
    """A digit must never mean another number: the key 1 is not for the class 0, nor is it half of 10."""
    if all(len(name) == 1 and name.isascii() and name.isalnum() for name in names):
        return [name.lower() for name in names]
    if len(names) > len(_KEYS) or any(name.isdigit() and len(name) > 1 for name in names):
        return [""] * len(names)
    if any(name.isdigit() and name != key for name, key in zip(names, _KEYS, strict=False)):
        return list(ascii_lowercase[: len(names)])
    return list(_KEYS[: len(names)])
