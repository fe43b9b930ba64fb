"""Read several questions per task, or lists of tags, as `Labels` for each."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Ids, Labels, Votes
from crowdcost.core.questions import BETWEEN_TAGS, NO, NO_TAGS, YES, merged_notices
from crowdcost.formats.cleaning.assembly import ENOUGH_ANSWERS
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.faults import Faults, listed
from crowdcost.formats.options import Options
from crowdcost.formats.question_names import check_names, question_among
from crowdcost.formats.question_tables import by_question
from crowdcost.formats.reading import open_known_table, open_sources, read_labels
from crowdcost.formats.rows import Kind
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.task_lists import with_tasks


def read_any(sources: Sequence[Readable], known: Sequence[tuple[Kind, Readable]], options: Options) -> Labels:
    if options.questions:
        return _read_questions(sources, known, options)
    labels = read_labels(sources, known, options)
    return _by_tag(labels, options) if options.tags else labels


def for_question(options: Options, name: str) -> Options:
    """How to read one of the tables from `by_question`."""
    stated = dict(options.question_classes)
    classes = stated.get(question_among(stated, name) or "", options.classes)
    label = options.label if options.format == "wide" else name
    return replace(options, label=label, classes=classes, questions=None, question_classes=())


def tags_of(lists: pl.Series, stated: Sequence[str]) -> dict[str, pl.Series]:
    """For each tag, whether each of these lists from `merge_labels` has it."""
    split = as_text(lists).str.split(BETWEEN_TAGS)
    tags = list(stated) or sorted(set(split.explode().drop_nulls()) - {NO_TAGS})
    if not tags:
        raise InputError("No label has a tag. Name the column of tags with --label.")
    check_names(tags, are_tags=True)
    return {tag: split.list.contains(tag) for tag in tags}


def _read_questions(sources: Sequence[Readable], known: Sequence[tuple[Kind, Readable]], options: Options) -> Labels:
    faults, tables = Faults(), dict[str, list[RawTable]]()
    # Opened as wide, a table would have no header in which to find the column of questions.
    for table in open_sources(sources, replace(options, format=None) if options.format == "wide" else options, faults):
        with faults.collecting():
            found = by_question(table, options)
            earlier = [name for name in tables if name not in found]
            renamed = [question_among(earlier, name) or name for name in found]
            if renamed != list(found):
                found = by_question(table, options, renamed)
            for name, part in found.items():
                tables.setdefault(name, []).append(part)
    faults.raise_any()
    check_names(names := list(tables))
    if strange := [name for name, _ in options.question_classes if not question_among(names, name)]:
        raise InputError(f"--classes: there is no question {listed(strange)}. The questions are {listed(names, 20)}.")
    answers, notices = list[tuple[Kind, dict[str, RawTable]]](), list[str]()
    for kind, source in known:
        with faults.collecting():
            table = open_known_table(source, kind, options)
            found = by_question(table, replace(options, purpose=kind, format=None, gold=None, expert=None), names)
            answers.append((kind, found))
            if lacking := [name for name in names if found and name not in found]:
                notices.append(f"{table.name} has no {kind} answers to {listed(lacking)}.")
            if extra := [name for name in found if name not in names]:
                notices.append(f"Left out the {kind} answers to {listed(extra)}, which the labels do not ask.")
    questions = {}
    for name, own in tables.items():
        with faults.collecting(f"{name}: "):
            its_known = [(kind, found[name]) for kind, found in answers if name in found]
            questions[name] = read_labels(own, its_known, for_question(options, name))
    faults.raise_any()
    if ticked := [name for name, one in questions.items() if len(one.classes) == 1 and _has_blanks(one)]:
        notices.append(
            f"The answers to {listed(ticked)} are all the same or blank, and a blank is no answer. If it means no, "
            "write no there."
        )
    return _together(questions, notices)


def _has_blanks(labels: Labels) -> bool:
    return bool(labels._origin.left_out.get("with no label"))


def _together(questions: dict[str, Labels], notices: Sequence[str]) -> Labels:
    tasks = pl.concat(own._ids.tasks for own in questions.values()).unique().to_frame("task")
    questions = {name: replace(with_tasks(own, tasks), _origin=own._origin) for name, own in questions.items()}
    first = next(iter(questions.values()))
    workers = pl.concat(own._ids.workers for own in questions.values()).unique().sort()
    pairs = [
        own._votes.task.astype(np.int64) * len(workers) + find_ids(own._ids.workers, workers)[own._votes.worker]
        for own in questions.values()
    ]
    task, worker = np.divmod(np.unique(np.concatenate(pairs)), len(workers))
    starts, unknown = np.searchsorted(task, np.arange(len(tasks) + 1)), np.full(len(tasks), UNKNOWN, np.int32)
    votes = Votes(starts, worker.astype(np.int32), np.zeros(len(task), np.int32), unknown, unknown, len(workers), 1)
    return Labels(
        votes,
        Ids(first._ids.tasks, workers, first._ids.classes.head(1)),
        (*merged_notices({name: own.notices for name, own in questions.items()}), *notices),
        replace(first._origin, left_out={}),
        _questions=questions,
        _are_tags=False,
    )


def _by_tag(lists: Labels, options: Options) -> Labels:
    votes, ids = (
        lists._votes,
        replace(lists._ids, classes=pl.Series("label", [NO, YES]), order=np.arange(2, dtype="i4")),
    )

    def question(has_tag: pl.Series) -> Labels:
        answer: Codes = np.append(has_tag.to_numpy(), UNKNOWN).astype(np.int32)  # `UNKNOWN` picks the last.
        own = replace(votes, label=answer[votes.label], gold=answer[votes.gold], expert=answer[votes.expert], classes=2)
        return Labels(own, ids, (), lists._origin)

    tags = tags_of(lists._ids.classes, options.classes)
    questions = {tag: question(has_tag) for tag, has_tag in tags.items()}
    notices = [*lists.notices, *([] if options.exact_labels else _never_given(questions))]
    if options.format == "wide" and NO_TAGS not in lists._ids.classes:
        notices.append(f"In a wide table, a blank is no answer. If it means no tags, write {NO_TAGS} there.")
    notices.append(f"Each of these tags is a yes-or-no question: {listed(tags, 20)}.")
    return Labels(votes, lists._ids, tuple(notices), lists._origin, _questions=questions, _are_tags=True)


def _never_given(tags: Mapping[str, Labels]) -> list[str]:
    """Gold that numbers the tags which workers name would make every worker look always wrong."""
    given = [tag for tag, own in tags.items() if own._votes.label.any()]
    known = {tag: has_tag for tag, own in tags.items() if (has_tag := own._votes.pinned == 1).any()}
    if not (strange := [tag for tag in known if tag not in given]):
        return []
    if given and len(strange) == len(known) and np.any(list(known.values()), axis=0).sum() >= ENOUGH_ANSWERS:
        raise InputError(
            f"The known answers have the tags {listed(strange, 3)}, and the workers' labels {listed(given, 3)}. Spell "
            "the tags the same way in both. --exact-labels takes them as they are."
        )
    return [f"No worker gave {listed(strange)}, which the known answers have. If that is a slip, spell them alike."]
