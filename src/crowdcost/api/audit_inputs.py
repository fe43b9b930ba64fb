"""What `audit` is given, as one question or more: raw or final labels, and the sheets that answer them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl

from crowdcost.api.aggregate import Aggregation
from crowdcost.api.targets import stated_classes, targets_for
from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Labels
from crowdcost.core.phrases import counted
from crowdcost.core.questions import NO, ONLY, YES
from crowdcost.formats.audit_tables import (
    SplitTables,
    read_confidence,
    rereadable,
    split_by_question,
    split_by_tag,
    tasks_on_sheet,
)
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.faults import listed
from crowdcost.formats.options import Options
from crowdcost.formats.reading_several import for_question
from crowdcost.formats.tables.opening import Readable
from crowdcost.formats.task_lists import read_answered, read_tasks
from crowdcost.models.aggregation.aggregated import AggregatedQuestion
from crowdcost.models.aggregation.methods import Method
from crowdcost.proof.audit.audited import AuditedLabels, AuditOptions, SamplingFrame
from crowdcost.proof.rates.grouping import Grouping
from crowdcost.specification.questionnaire import Questionnaire

_ON_PAIRS = (
    "An audit draws single tasks, and not whole items. Pairing therefore leaves out the items that a group lacks, but "
    "narrows the differences only in a sample of your own that has nothing but whole items."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class QuestionInput:
    labels: Labels | Readable  # Raw ones, or a table of final ones.
    sheets: Sequence[Readable]
    known: pl.Series  # The ids of the tasks that had an answer before the audit.
    order: Sequence[str]  # Of the classes, if the user gave one.
    reading: Options

    def frame(self) -> SamplingFrame:
        """It takes no aggregation, which a simple sample has no use for."""
        if isinstance(self.labels, Labels):
            return self._frame_of(self.labels._ids.tasks)
        return self._frame_of(read_answered(self.labels, options=self.reading).tasks)

    def classes(self) -> pl.Series:
        if isinstance(self.labels, Labels):
            return self.labels.classes
        return read_answered(self.labels, options=self.reading).classes

    def unanswered(self, method: Method, options: AuditOptions) -> AuditedLabels:
        final = _final(self.labels, method, options)
        found = read_answered(final, options=self.reading)
        return AuditedLabels(
            frame=self._frame_of(found.tasks),
            classes=found.classes,
            label=found.label,
            confidence=read_confidence(final, found.tasks, self.reading),
            answer=found.known,
        )

    def answered(self, method: Method, options: AuditOptions) -> tuple[AuditedLabels, list[str]]:
        """The labels beside the sheets' answers, and what was noticed in matching them."""
        sheets = [rereadable(sheet, self.reading) for sheet in self.sheets]
        final = _final(self.labels, method, options)
        found = read_answered(final, *sheets, options=self.reading)
        answered, label, notes = found.known != UNKNOWN, found.label, list(found.notices)
        if not answered.any():
            raise InputError("The answers have no labels. Fill in their label column first.")
        asked = tuple(tasks_on_sheet(sheet, found.tasks, self.reading) for sheet in sheets)
        for number, rows in enumerate(asked, 1):
            if not answered[rows].any():
                raise InputError(f"Sheet {number} of the answers has no labels. Fill it in, or leave it out.")

        question = self
        if isinstance(self.labels, Labels) and (blind := _hiding(self.labels, answered)):
            question, final = replace(self, labels=blind), _final(blind, method, options)
            label = np.where(final["label"].is_null(), UNKNOWN, find_ids(final["label"], found.classes))
            notes.append("The known answers to the audited tasks were hidden while the labels were combined.")
        _check_classes(found.known[answered], label, found.classes)
        if len(bare := found.tasks.filter(found.label == UNKNOWN)):
            notes.append(f"Tasks with no final label are part of the job, and count as errors: {listed(bare, 3)}.")
        frame = question._frame_of(found.tasks)
        if (frame.settled & answered & (found.known != label)).any():
            notes.append("Some answers contradict labels that experts made, so those are audited like the rest.")
            frame = replace(frame, known=frame.known & ~frame.settled, settled=np.zeros_like(answered))
        job = AuditedLabels(
            frame=frame,
            classes=found.classes,
            label=label,
            confidence=read_confidence(final, found.tasks, self.reading),
            answer=found.known,
            sheets=asked,
        )
        return job, notes

    def _frame_of(self, tasks: pl.Series) -> SamplingFrame:
        known = np.zeros(len(tasks), np.bool_)
        if len(self.known):
            known = np.isin(np.arange(len(tasks)), find_ids(self.known, tasks))
        if not isinstance(self.labels, Labels):
            return SamplingFrame(tasks, known, settled=known, is_raw=False)
        votes = self.labels._votes
        by_experts = (votes.gold == UNKNOWN) & (votes.expert != UNKNOWN)
        return SamplingFrame(tasks, known, settled=known & by_experts, is_raw=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class AuditInputs:
    questions: Mapping[str, QuestionInput]
    are_tags: bool
    has_answers: bool
    task_data: pl.DataFrame | None  # What experts are to read of each task.
    notes: Sequence[str]
    has_rates: bool = False  # They are wanted.
    groups: pl.DataFrame | None = None  # The table of a `Grouping`.

    def with_rates(self, rates: bool, group: str | None, pair: str | None) -> "AuditInputs":
        """The group is left off the experts' sheets."""
        if group is None and pair is None:
            return replace(self, has_rates=checks.flag("rates", rates))
        if self.task_data is None:
            raise InputError("group and pair name columns of a table of the tasks. Give that as --tasks-file.")
        grouping = Grouping.found(self.task_data, group, pair)
        listed_ids = grouping.listing["task"]
        for question in self.questions.values():
            # A judge that fails on bad outputs would otherwise raise their group's rate.
            if len(lacking := listed_ids.filter(find_ids(listed_ids, question.frame().tasks) == UNKNOWN)):
                raise InputError(
                    f"The labels lack {counted(len(lacking), 'task')} of the table of tasks: {listed(lacking, 3)}. The "
                    "rates would leave those out. Give each a row with a blank label, or take them out of that table."
                )
        notes = [*self.notes, *[_ON_PAIRS] * (pair is not None)]
        return replace(self, task_data=grouping.listing, notes=notes, has_rates=True, groups=grouping.table)

    def holds_classes(self, cells: pl.Series) -> bool:
        asked = Questionnaire({name: one.classes() for name, one in self.questions.items()}, self.are_tags)
        return asked.holds_classes(cells)

    def alone(self, name: str) -> "AuditInputs":
        """One of several questions, for its own result."""
        return replace(
            self, questions={ONLY: self.questions[name]}, are_tags=False, task_data=None, notes=(), has_rates=False
        )


def read_inputs(
    job: Labels | Aggregation | Readable,
    reading: Options,
    *,
    answers: Sequence[Readable],
    expert: Sequence[Readable],
    tasks_file: Readable | None,
) -> AuditInputs:
    """`expert` has the answers that went into a table of final labels, which cannot tell itself."""
    if isinstance(job, Labels | Aggregation):
        if expert:
            raise InputError("expert is for final labels in a file or frame. Give these answers to `read` instead.")
        are_tags = job._are_tags
        questions, notes = _of_result(job, answers, reading)
    else:
        are_tags = reading.tags
        questions, notes = _of_table(job, answers, expert, reading)
    # A task that lacks any answer may be drawn, since all the questions share one sample.
    known = reduce(_ids_in_both, [one.known for one in questions.values()])
    return AuditInputs(
        questions={name: replace(one, known=known) for name, one in questions.items()},
        are_tags=are_tags,
        has_answers=bool(answers),
        task_data=None if tasks_file is None else read_tasks(tasks_file, reading),
        notes=notes,
    )


def _of_result(
    job: Labels | Aggregation, answers: Sequence[Readable], reading: Options
) -> tuple[dict[str, QuestionInput], list[str]]:
    """Both kinds know their questions, their classes' order and their known answers."""
    split = SplitTables({}, {ONLY: list(answers)})
    if job.questions:
        split = (split_by_tag if job._are_tags else split_by_question)(None, list(job.questions), answers, reading)
    questions = {}
    for name in job._by_question:
        labels: Labels | Readable
        if isinstance(job, Labels):
            labels = job._by_question[name]
            votes, ids = labels._votes, labels._ids
        else:
            aggregated = job._by_question[name]
            labels, votes, ids = aggregated.table, aggregated.votes, aggregated.ids
        own = _reading_of(name, reading, are_tags=job._are_tags)
        questions[name] = QuestionInput(
            labels=labels,
            sheets=split.sheets.get(name, []),
            known=ids.tasks.filter(votes.pinned != UNKNOWN),
            order=own.classes or stated_classes(ids),
            reading=own,
        )
    return questions, split.notes


def _of_table(
    final: Readable, answers: Sequence[Readable], expert: Sequence[Readable], reading: Options
) -> tuple[dict[str, QuestionInput], list[str]]:
    def split_with(sheets: Sequence[Readable]) -> SplitTables:
        if not (reading.tags or reading.questions):
            return SplitTables({ONLY: final}, {ONLY: list(sheets)})
        return (split_by_tag if reading.tags else split_by_question)(final, [], sheets, reading)

    split = split_with(answers)
    earlier = split_with(expert).sheets if expert else {}
    questions = {}
    for name, table in split.final.items():
        own = _reading_of(name, reading, are_tags=reading.tags)
        questions[name] = QuestionInput(
            labels=table,
            sheets=split.sheets.get(name, []),
            known=_made_by_experts(table, earlier.get(name, []), own),
            order=own.classes,
            reading=own,
        )
    return questions, split.notes


def _reading_of(name: str, reading: Options, *, are_tags: bool) -> Options:
    """How to read this question's part of a table."""
    if name == ONLY:
        return reading
    own = for_question(reading, name)
    return replace(own, tags=False, classes=(NO, YES), task=None) if are_tags else own


def _made_by_experts(final: Readable, expert: Sequence[Readable], reading: Options) -> pl.Series:
    if not expert:
        return pl.Series("task", [], pl.String)
    found = read_answered(final, *expert, options=reading)
    is_known = found.known != UNKNOWN
    if len(unlike := found.tasks.filter(is_known & (found.known != found.label))):
        raise InputError(
            "These labels are final, so --gold and --expert only name the answers that went into them, but they "
            f"differ on {listed(unlike, 3)}. Did you mean --answers?"
        )
    return found.tasks.filter(is_known)


def _ids_in_both(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(ids.cast(pl.String).is_in(others.cast(pl.String).implode()))


def _final(labels: Labels | Readable, method: Method, options: AuditOptions) -> Readable:
    """Raw labels are combined as `aggregate` would, under the same targets."""
    if not isinstance(labels, Labels):
        return labels
    targets = options.targets if options.targets.by_class else replace(options.targets, error=None)
    return AggregatedQuestion.of(labels, method, options.seed, targets_for(targets, labels._ids, method)).table


def _hiding(labels: Labels, answered: Flags) -> Labels | None:
    """Without what may be the audit's own answers, if there are such.

    Experts who redid only some of its tasks were part of the job.
    """
    votes = labels._votes
    if (votes.pinned[answered] != UNKNOWN).all():
        votes = replace(votes, expert=np.where(answered, np.int32(UNKNOWN), votes.expert))
    elif (votes.gold[answered] == UNKNOWN).all():
        return None
    return replace(labels, _votes=replace(votes, gold=np.where(answered, np.int32(UNKNOWN), votes.gold)))


def _check_classes(answers: Codes, label: Codes, classes: pl.Series) -> None:
    strange = np.setdiff1d(answers, label)
    if len(strange) == len(np.unique(answers)) and len(strange) > 1:
        raise InputError(
            f"The answers have classes such as {listed(classes.gather(strange), 3)}, and the labels have none of "
            "them. Spell the classes the same way in both."
        )
