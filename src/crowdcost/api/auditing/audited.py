"""A job's final labels beside experts' answers that had no part in making them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdcost.api.aggregate import Aggregation, aggregate
from crowdcost.api.auditing.known import Known
from crowdcost.api.read import read
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Labels
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed
from crowdcost.formats.layouts.long import answer_columns
from crowdcost.formats.options import Options
from crowdcost.formats.reading import known_answers, open_known
from crowdcost.formats.tables.opening import Readable, open_table, read_table
from crowdcost.formats.task_lists import has_workers, read_answered
from crowdcost.models.aggregation.methods import Method
from crowdcost.specification.targets import Targets


@dataclass(frozen=True, eq=False)
class Audited:
    """An entry per task, in the order of the ids. `raw` is true if the final labels were made here."""

    tasks: pl.Series
    classes: pl.Series
    label: Codes
    known: Codes
    sheets: tuple[Flags, ...]  # The tasks of the first sample, then those of each top-up.
    before: Known
    confidence: Floats | None
    raw: bool
    notes: tuple[str, ...]

    @property
    def answered(self) -> Flags:
        return np.asarray(self.known != UNKNOWN)

    @property
    def asked(self) -> Flags:
        return np.asarray(np.any(self.sheets, axis=0))

    @property
    def blank(self) -> Flags:
        """On a sheet, but with no answer."""
        return self.asked & ~self.answered

    @property
    def truth(self) -> Codes:
        """With the labels that experts made."""
        return np.where(self.before.settled, self.label, self.known)

    def look(self, sample: Flags) -> "Audited":
        """As if only this had been asked. If it holds settled tasks, it was drawn from the whole job."""
        settled = self.before.settled & ~(sample & self.before.settled).any()
        known = np.where(sample, self.known, np.int32(UNKNOWN))
        return replace(self, known=known, sheets=(sample,), before=self.before._replace(settled=settled))


def task_ids(job: Labels | Readable, options: Options) -> pl.Series:
    return job._ids.tasks if isinstance(job, Labels) else read_answered(job, options=options).tasks


def unaudited(
    job: Labels | Readable, known: pl.Series, options: Options, method: Method, seed: int, targets: Targets
) -> Audited:
    """Before any answer."""
    final = _final(job, method, seed, targets)
    found = read_answered(final, options=options)
    confidence, raw = _confidence(final, found.tasks, options), isinstance(job, Labels)
    before = Known.of(known, found.tasks, job)
    return Audited(found.tasks, found.classes, found.label, found.known, (), before, confidence, raw, ())


def as_job(source: Labels | Aggregation | Readable, options: Options) -> Labels | Aggregation | Readable:
    """Raw labels as `Labels`, and final ones as a source that can be read more than once."""
    if isinstance(source, Labels | Aggregation):
        return source
    source = rereadable(source, options)
    is_raw = isinstance(source, list | tuple) or has_workers(source, options)
    classes = dict(options.question_classes) or options.classes or None
    return read(source, classes=classes, questions=options.questions, tags=options.tags) if is_raw else source


def rereadable(source: Readable, options: Options) -> Readable:
    return read_table(source, options) if isinstance(source, str) and source == "-" else source


def as_sheets(answers: Readable | None) -> list[Readable]:
    return [] if answers is None else list(answers) if isinstance(answers, list | tuple) else [answers]


def compare(
    job: Labels | Readable,
    answers: Sequence[Readable],
    known: pl.Series,
    options: Options,
    method: Method,
    seed: int,
    targets: Targets,
) -> Audited:
    answers = [rereadable(sheet, options) for sheet in answers]
    final = _final(job, method, seed, targets)
    found = read_answered(final, *answers, options=options)
    answered, label, notes = found.known != UNKNOWN, found.label, list(found.notices)
    if not answered.any():
        raise InputError("The answers have no labels. Fill in their label column first.")
    sheets = tuple(_rows(sheet, found.tasks, options) for sheet in answers)
    if empty_sheets := [place for place, rows in enumerate(sheets, 1) if not answered[rows].any()]:
        raise InputError(f"Sheet {empty_sheets[0]} of the answers has no labels. Fill it in, or leave it out.")
    if isinstance(job, Labels) and (blind := _without(job, answered)) is not job:
        job, final = blind, _final(blind, method, seed, targets)
        label = np.where(final["label"].is_null(), UNKNOWN, find_ids(final["label"], found.classes))
        notes.append("The known answers to the audited tasks were hidden while the labels were combined.")

    strange = np.setdiff1d(found.known[answered], label)
    if len(strange) == len(np.unique(found.known[answered])) and len(strange) > 1:
        raise InputError(
            f"The answers have classes such as {listed(found.classes.gather(strange), 3)}, and the labels have none "
            "of them. Spell the classes the same way in both."
        )
    if len(strange):
        notes.append(
            f"No task has the label {listed(found.classes.gather(strange), 5)}, so those answers count as errors."
        )
    if len(empty := found.tasks.filter(found.label == UNKNOWN)):
        notes.append(f"Tasks with no final label are part of the job, and count as errors: {listed(empty, 3)}.")
    before = Known.of(known, found.tasks, job)
    if (before.settled & answered & (found.known != label)).any():
        notes.append("Some answers contradict labels that experts made, so those are audited like the rest.")
        before = Known(before.spared & ~before.settled, np.zeros_like(answered))
    confidence, raw = _confidence(final, found.tasks, options), isinstance(job, Labels)
    return Audited(found.tasks, found.classes, label, found.known, sheets, before, confidence, raw, tuple(notes))


def _final(job: Labels | Readable, method: Method, seed: int, targets: Targets) -> Readable:
    if not isinstance(job, Labels):
        return job
    target_error = targets.error if targets.by_class else None
    return aggregate(job, method=method, seed=seed, target_error=target_error, **targets.options()).tasks


def _without(labels: Labels, answered: Flags) -> Labels:
    """Hide what may be the audit's own answers. Experts who redid only some of its tasks were part of the job."""
    votes = labels._votes
    if (votes.pinned[answered] != UNKNOWN).all():
        votes = replace(votes, expert=np.where(answered, np.int32(UNKNOWN), votes.expert))
    elif (votes.gold[answered] == UNKNOWN).all():
        return labels
    return replace(labels, _votes=replace(votes, gold=np.where(answered, np.int32(UNKNOWN), votes.gold)))


def _rows(answers: Readable, tasks: pl.Series, options: Options) -> Flags:
    asked = np.zeros(len(tasks), np.bool_)
    for part in known_answers(open_known(answers, "expert", options), "expert", options, []):
        codes = find_ids(part.task.values, tasks)[part.task.codes]
        asked[codes[codes != UNKNOWN]] = True
    return asked


def _confidence(final: Readable, tasks: pl.Series, options: Options) -> Floats | None:
    table = open_table(final, options)
    if (name := named(table.columns, "confidence")) is None:
        return None
    ids, column = table.frame([answer_columns(table, "expert", options, "label")[0], name])
    codes = find_ids(ids, tasks)
    numbers = (
        column.cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    )
    confidence = np.zeros(len(tasks))
    confidence[codes[codes != UNKNOWN]] = numbers.fill_nan(0).fill_null(0).to_numpy()[codes != UNKNOWN]
    return confidence
