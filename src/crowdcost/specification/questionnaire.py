"""What a job asks about each task: one question, several, or which tags apply."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.joint import MOST_COMBINATIONS, Joint
from crowdcost.core.labels import UNKNOWN, Codes
from crowdcost.core.questions import BETWEEN_TAGS, NO, NO_TAGS, ONLY, YES, tag_list
from crowdcost.formats.cleaning.rules import as_text, check_lengths, class_key, tidy
from crowdcost.formats.cleaning.spellings import likely_key
from crowdcost.formats.cleaning.tags import says_no_tags, tags_in
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.question_names import check_names, question_key
from crowdcost.formats.replies.unwrapping import object_in, unwrapped
from crowdcost.formats.tables.table import as_text_or_json
from crowdcost.specification.per_question import naming

MOST_CLASSES = 1_000
_MOST_TAGS = MOST_COMBINATIONS.bit_length() - 1  # Each doubles the ways to answer.
_DECLINES = ("skip", "cannot label")  # What people write for a task that has no label, unless it is a class.
_COMMONEST = 1_000  # Values of a column that are looked at to tell what it holds.
_LONGEST_REPLY = 100  # Characters. A longer text that ends in a class is more likely the task itself.
_SCORE = re.compile(r"\s*\([\d.,% ]+\)$")


@dataclass(frozen=True, eq=False)
class Questionnaire:
    """A whole answer has a code, as in `joint`, and a text: a class, a JSON object by question, or a list of tags."""

    classes: Mapping[str, pl.Series]  # By question or tag.
    are_tags: bool = False

    @classmethod
    def checked(cls, classes: object, tags: object = False) -> Self:
        """The classes stay in the order given."""
        if not isinstance(tags, bool):
            raise InputError(f"tags must be true or false, not {tags!r}. Name the tags in classes.")
        if tags:
            found = cls(dict.fromkeys(_checked_tags(classes), pl.Series("label", [NO, YES])), are_tags=True)
        elif isinstance(classes, Mapping):
            found = cls(_checked_questions(classes))
        else:
            return cls({ONLY: _checked_classes(classes)})
        if found.joint.combinations > MOST_COMBINATIONS:
            raise InputError(
                f"A job's answers can be combined in {MOST_COMBINATIONS:,} ways. These questions have "
                f"{found.joint.combinations:,}, their numbers of classes multiplied. Split them into several jobs."
            )
        return found

    def sorted(self) -> Self:
        return type(self)({name: own.sort() for name, own in self.classes.items()}, self.are_tags)

    def only(self, question: str) -> Self:
        return type(self)({ONLY: self.classes[question]})

    @property
    def names(self) -> list[str]:
        return list(self.classes)

    @property
    def is_one(self) -> bool:
        return ONLY in self.classes

    @property
    def has_columns(self) -> bool:
        """Whether an answer takes a column for each question, in place of `label`."""
        return not self.is_one and not self.are_tags

    @cached_property
    def joint(self) -> Joint:
        return Joint(tuple(map(len, self.classes.values())))

    @cached_property
    def spellings(self) -> dict[str, list[str]]:
        """Each question's classes as text."""
        return {name: as_text(own).to_list() for name, own in self.classes.items()}

    @cached_property
    def fields(self) -> dict[str, list[str]]:
        """What a person fills in, and what they choose from."""
        if self.has_columns:
            return self.spellings
        return {"label": [*self.classes, NO_TAGS] if self.are_tags else self.spellings[ONLY]}

    def stated(self) -> object:
        """As the argument `classes`."""
        lists = {name: own.to_list() for name, own in self.classes.items()}
        return self.names if self.are_tags else lists.get(ONLY, lists)

    def described(self) -> str:
        if self.has_columns:
            return "the questions " + "; ".join(f"{shown(name)} ({listed(own)})" for name, own in self.fields.items())
        return f"the tags {listed(self.names, 30)}" if self.are_tags else f"the classes {listed(self.spellings[ONLY])}"

    def choices(self) -> set[str]:
        """Every class, after its question's name if it has one, or every tag."""
        if self.are_tags:
            return set(self.names)
        return {f"{name}={one}" if name else one for name, own in self.spellings.items() for one in own}

    @cached_property
    def decline_words(self) -> list[str]:
        taken = {class_key(name) for own in self.fields.values() for name in own}
        return [word for word in _DECLINES if word not in taken] or ["(no label)"]

    def is_decline(self, text: str) -> bool:
        """Whether an answer's text says that the task has no label. With several questions, all that it gives must."""
        fields = object_in(text) if self.has_columns else None
        given = [str(part) for part in fields.values() if part is not None] if fields else [text]
        return bool(given) and all(class_key(part) in self.decline_words for part in given)

    def holds_classes(self, cells: pl.Series) -> bool:
        """Whether most of a column's values are among the classes."""
        keys = {class_key(name) for own in self.fields.values() for name in own}
        values = as_text(tidy(cells)).drop_nulls().alias("value")
        commonest = values.value_counts().top_k(_COMMONEST, by=["count", "value"]).rows()

        def is_class(value: str) -> bool:
            if class_key(value) in keys or (self.are_tags and self.code(value) is not None):
                return True
            # As a model writes it: in JSON, with a full stop, or with its score in brackets.
            return len(value) <= _LONGEST_REPLY and likely_key(_SCORE.sub("", value)) in keys

        return 2 * sum(count for value, count in commonest if is_class(value)) > len(values)

    def fault_in(self, text: str) -> str | None:
        """What to tell someone whose answer is neither a label nor a decline."""
        if self.code(text) is not None or self.is_decline(text):
            return None
        if self.are_tags:
            known = set(map(class_key, self.names))
            stray = next((tag for tag in text.split(BETWEEN_TAGS) if class_key(tag) not in known), text)
            return self._not_among(stray, self.names, "no tag")
        given = self._by_question(text)
        name = next(name for name, own in self._codes.items() if class_key(str(given.get(name))) not in own)
        if given.get(name) is None:
            return f"{shown(name)} has no answer. Each label must answer every question."
        return self._not_among(
            str(given[name]), self.spellings[name], f"no class of {shown(name)}" if name else "no class"
        )

    def _not_among(self, text: str, choices: list[str], fault: str) -> str:
        if class_key(text) in self.decline_words:
            return f"{shown(text)} declines the whole task, so it cannot stand beside other answers."
        by_key = {class_key(choice): choice for choice in choices}
        if nearest := get_close_matches(class_key(text), by_key, 1):
            return f"{shown(text)} is {fault}. Did you mean {shown(by_key[nearest[0]])}?"
        return f"{shown(text)} is {fault}. Write one of {listed(choices)}, or {self.decline_words[0]} if none fits."

    def extends(self, earlier: "Questionnaire") -> bool:
        """Whether it asks the same, with all of the earlier classes or tags."""
        is_alike = self.are_tags == earlier.are_tags and (self.are_tags or set(self.names) == set(earlier.names))
        return is_alike and earlier.choices() <= self.choices()

    def texts_of(self, label: pl.Series) -> pl.Series:
        """Each code's text, or null."""
        codes = label.drop_nulls().unique()
        texts = self.texts(self.frame(codes.to_numpy()))
        return label.replace_strict(codes, texts, default=None, return_dtype=pl.String)

    def codes_of(self, texts: pl.Series) -> pl.Series:
        """Each text's code, or null."""
        known = {text: self.code(text) for text in texts.drop_nulls().unique()}
        return texts.replace_strict(known, default=None, return_dtype=pl.Int32)

    def recoded(self, label: pl.Series, earlier: "Questionnaire") -> pl.Series:
        """Our codes for those of a questionnaire that this one `extends`."""
        is_same = earlier.names == self.names and earlier.spellings == self.spellings
        return label if is_same else self.codes_of(earlier.texts_of(label))

    def code(self, answer: object) -> int | None:
        """Of a text, a mapping by question or a list of tags. None unless it answers everything with known classes."""
        given = self._by_question(answer)
        parts = [
            None if (part := given.get(name)) is None else keys.get(class_key(str(part)))
            for name, keys in self._codes.items()
        ]
        return None if None in parts else int(self.joint.whole(np.array(parts)[:, None])[0])

    def spelled(self, answer: object) -> str | None:
        """The text of its `code`."""
        if (code := self.code(answer)) is None:
            return None
        parts = zip(self.spellings.items(), self.joint.parts(np.array([code])), strict=True)
        chosen = {name: own[part[0]] for (name, own), part in parts}
        if self.are_tags:
            return BETWEEN_TAGS.join(tag for tag, flag in chosen.items() if flag == YES) or NO_TAGS
        return chosen[ONLY] if self.is_one else json.dumps(chosen, ensure_ascii=False)

    def frame(self, label: Codes) -> pl.DataFrame:
        """The columns of `fields`, with the classes in their own type."""
        parts = zip(self.classes.items(), self.joint.parts(label), strict=True)
        columns = {name: own.gather(pl.Series(part).replace(UNKNOWN, None)) for (name, own), part in parts}
        if self.has_columns:
            return pl.DataFrame(columns)
        return pl.DataFrame({"label": tag_list(columns) if self.are_tags else columns[ONLY]})

    def texts(self, frame: pl.DataFrame) -> pl.Series:
        """Each row's answer in the columns of `fields`, or null if it has none. It is not checked."""
        if self.has_columns:
            cells = [tidy(as_text(frame[name])).to_list() for name in self.classes]
            rows = (dict(zip(self.classes, row, strict=True)) if any(row) else None for row in zip(*cells, strict=True))
            return pl.Series("label", [row and json.dumps(row, ensure_ascii=False) for row in rows], pl.String)
        return as_text_or_json(frame["label"]).replace("", NO_TAGS) if self.are_tags else tidy(as_text(frame["label"]))

    @cached_property
    def _codes(self) -> dict[str, dict[str, int]]:
        return {name: {class_key(one): code for code, one in enumerate(own)} for name, own in self.spellings.items()}

    def _by_question(self, answer: object) -> Mapping[str, object]:
        if self.is_one:
            return {ONLY: answer}
        if self.has_columns:
            fields = object_in(answer) if isinstance(answer, str) else answer
            given = (
                {question_key(str(name)): own for name, own in fields.items()} if isinstance(fields, Mapping) else {}
            )
            return {name: given.get(question_key(name)) for name in self.classes}
        if isinstance(answer, Iterable) and not isinstance(answer, str):
            answer = json.dumps(dict(answer) if isinstance(answer, Mapping) else list(answer), default=str)
        keys = {class_key(tag): tag for tag in self.classes}
        tags = tags_in([text := str(answer)], keys)[text]
        chosen = {keys.get(class_key(tag)) or keys.get(class_key(unwrapped(tag).text)) for tag in tags}
        is_mute = None in chosen or text.strip() == "{}"  # An object is to give a yes or a no for each tag.
        return {} if is_mute else {tag: YES if tag in chosen else NO for tag in self.classes}


def _checked_classes(classes: object, *, are_tags: bool = False) -> pl.Series:
    if isinstance(classes, str | bytes | Mapping) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list of the labels that a task can have, not {classes!r}.")
    values = [value.item() if hasattr(value, "item") else value for value in classes]
    if are_tags and not 1 <= len(values) <= _MOST_TAGS:
        raise InputError(
            f"A job needs from 1 to {_MOST_TAGS} tags, not {len(values):,}, since each is a question of its own. "
            f"Where a task has just one of them, they are classes, and there can be {MOST_CLASSES:,}."
        )
    if not are_tags and not 2 <= len(values) <= MOST_CLASSES:
        raise InputError(f"A job needs from 2 to {MOST_CLASSES:,} classes, not {len(values):,}.")
    if len({type(value) for value in values}) > 1 or not isinstance(values[0], str | int | float):
        raise InputError(f"The classes must be all text or all numbers of one kind, not {listed(values, show=repr)}.")
    series = tidy(pl.Series("label", values, strict=False))
    if series.has_nulls():
        raise InputError("A class cannot be empty.")
    check_lengths(series, "label")
    if (same := pl.Series([class_key(name) for name in as_text(series)]).is_duplicated()).any():
        raise InputError(f"The classes {listed(series.filter(same))} cannot be told apart in workers' answers.")
    return series


def _checked_tags(classes: object) -> list[str]:
    tags: list[str] = as_text(_checked_classes(classes, are_tags=True)).to_list()
    if odd := [tag for tag in tags if BETWEEN_TAGS in tag or "\n" in tag or says_no_tags(tag)]:
        raise InputError(f"{listed(odd)} cannot be a tag: {BETWEEN_TAGS} parts the tags, and {NO_TAGS} is none at all.")
    return tags


def _checked_questions(classes: Mapping[object, object]) -> dict[str, pl.Series]:
    names = [name.strip() for name in classes if isinstance(name, str)]
    if not classes or len(set(map(question_key, names)) - {"", "label"}) < len(classes):
        raise InputError(
            f"Each question needs a name of its own, other than label, unlike {listed(classes) or 'none'}."
        )
    check_names(names)
    questions = {}
    for name, own in zip(names, classes.values(), strict=True):
        with naming(name):
            questions[name] = _checked_classes(own)
    return questions
