"""How to read, where the content alone does not settle it."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import class_key
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.question_names import as_questions


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `crowdcost.read`, checked. `gold` and `expert` are column names here."""

    task: str | None = None
    worker: str | None = None
    label: str | None = None
    time: str | None = None
    gold: str | None = None
    expert: str | None = None
    format: str | None = None
    header: bool | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    exact_labels: bool = False
    missing: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()  # With `tags`, the tags.
    questions: str | None = None
    question_classes: tuple[tuple[str, tuple[str, ...]], ...] = ()
    tags: bool = False
    # Labels outside the classes are kept, for a job to refuse: it must not lose an answer that was paid for.
    keeps_strays: bool = False
    vectors: str | None = None  # A column of tasks that is kept apart from their data.
    has_gold_file: bool = False
    # What a file is opened for, which picks a workbook's sheet: labels, gold or expert.
    purpose: str = "labels"


DEFAULTS = Options()


def missing_words(missing: str | Iterable[object]) -> tuple[str, ...]:
    words = missing if isinstance(missing, Iterable) and not isinstance(missing, str) else [missing]
    return tuple(str(word) for word in words if word is not None)


def checked_separator(separator: str | None) -> str | None:
    separator = "\t" if separator in ("tab", r"\t") else separator
    if separator is not None and (len(separator.encode(errors="replace")) != 1 or separator in '"\r\n'):
        raise InputError(f"separator must be one plain character, or tab, not {separator!r}.")
    return separator


def checked_encoding(encoding: str | None) -> str | None:
    try:
        return None if encoding is None else codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InputError(f"encoding must be one such as utf-8, cp1251 or shift-jis, not {encoding!r}.") from None


def with_questions(options: Options, questions: object, tags: object, classes: object) -> Options:
    """With the arguments of `read` that have these names, checked."""
    if isinstance(questions, list | tuple) and all(isinstance(name, str) for name in questions):
        questions = as_questions(questions)
    if questions is not None and not (isinstance(questions, str) and questions):
        raise InputError(f"questions must name columns, as in ['q1', 'q2'] or 'q*', not {questions!r}.")
    if not isinstance(tags, bool):
        raise InputError(f"tags must be True or False, not {tags!r}. Name the tags in classes.")
    if tags and questions:
        raise InputError(
            "Pass --tags or --questions, not both. For a question that takes tags, use --label and --tags."
        )
    options = replace(options, questions=questions, tags=tags)
    if not isinstance(classes, Mapping):
        return replace(options, classes=checked_classes(classes, options))
    if not questions:
        raise InputError("Classes for each question need --questions.")
    stated = tuple((str(name), checked_classes(own, options)) for name, own in classes.items())
    return replace(options, question_classes=stated)


def checked_classes(classes: object, options: Options) -> tuple[str, ...]:
    """The classes that a user stated, as text."""
    if classes is None:
        return ()
    if isinstance(classes, str | bytes | set | frozenset) or not isinstance(classes, Iterable):
        raise InputError(f"classes must list the classes in order, such as ['no', 'yes'], not {classes!r}.")
    names = tuple(str(name).strip() for name in classes if name is not None and name == name)
    keys = [class_key(name, options.exact_labels) for name in names]
    if len(names) < 2 - options.tags or not all(names):
        raise InputError(f"--classes needs two names or more, as in no,yes, not {listed(names) or 'none'}.")
    taken = {class_key(word.strip(), options.exact_labels) for word in options.missing}
    for name, key in zip(names, keys, strict=True):
        if key in taken:
            raise InputError(f"{shown(name)} comes twice in --classes and --missing, in this or another spelling.")
        taken.add(key)
    return names
