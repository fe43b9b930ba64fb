"""Audit every question on one sample of the tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import polars as pl

from crowdcost.api.audit import audit_job
from crowdcost.api.auditing.audited import as_sheets
from crowdcost.api.auditing.classes import VERDICTS
from crowdcost.api.auditing.known import known_ids
from crowdcost.api.auditing.results import Audit, AuditSample
from crowdcost.api.questions import stacked_if_any
from crowdcost.api.several.aggregate import SeveralAggregation
from crowdcost.api.several.each import has_target, like, options_by_question
from crowdcost.api.targets import stated_classes
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted, joined
from crowdcost.core.questions import HOW_TO_TAG, NO, YES
from crowdcost.formats.cleaning.rules import cells_of
from crowdcost.formats.cleaning.tag_lists import merge_labels
from crowdcost.formats.cleaning.tag_rows import as_tag_lists
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.long import read_answers
from crowdcost.formats.options import Options
from crowdcost.formats.output.sheets import answer_sheet, with_data
from crowdcost.formats.question_names import as_questions
from crowdcost.formats.question_tables import by_question
from crowdcost.formats.reading import known_answers, open_known, open_known_table
from crowdcost.formats.reading_several import for_question, merged_notices, tags_of
from crowdcost.formats.rows import KnownAnswers
from crowdcost.formats.tables.opening import Readable, open_table
from crowdcost.formats.task_lists import read_tasks
from crowdcost.report.text import targets as targets_text
from crowdcost.report.view import Bullets, Table, View
from crowdcost.specification.per_question import naming
from crowdcost.specification.target import Assessment

_NO_ANSWERS = "The answers have no labels. Fill them in first."


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralSample(AuditSample):
    """`tasks` has an empty column for each question. Each of `questions` has its own `max_errors`."""

    questions: Mapping[str, AuditSample]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SeveralAudit(Audit):
    """`verdict` is the worst of the `questions`, and the other figures are of the one with the highest error."""

    questions: Mapping[str, Audit]

    def _view(self) -> View:
        def having(verdict: str) -> str:
            return joined([shown(name) for name, one in self.questions.items() if one.verdict == verdict])

        first = {
            None: "The job's error differs by question.",
            "met": "The job met every target.",
            "missed": f"The job missed its target on {having('missed')}.",
            "undecided": f"This sample cannot tell whether the job met its target on {having('undecided')}.",
        }[self.verdict]
        rows = []
        for name, one in self.questions.items():
            figures: dict[str, Any] = {"value": one.error, "low": one.low, "high": one.high, "verdict": one.verdict}
            whole = Assessment(measure="error", label=None, wanted=one.settings["target_error"], **figures)
            table = targets_text.table(one.targets or (whole,), one.settings.get("tolerance", 0))
            rows += [[name * (not place), f"{one.size:,}" * (not place), *row] for place, row in enumerate(table.rows)]
        return View(
            [*self.warnings, first, *self._overlooked, *self._next_step()],
            [Table(["question", "audited", *table.columns], rows, ["audited"]), Bullets("Notes", self.notes)],
        )


def together(
    job: Any, answers: Readable | None, tasks_file: Readable | None, options: Options, choices: dict[str, Any]
) -> AuditSample | Audit:
    """A sample that favours one question's rare class would be no random one for another, so it is a plain one."""
    are_tags = job._are_tags if isinstance(job, Labels | SeveralAggregation) else options.tags
    notes: list[str] = []
    sheets = as_sheets(answers)
    jobs, known = _by_tag(job, sheets, options, notes) if are_tags else _by_question(job, sheets, options)
    split = dict(options_by_question(list(jobs), choices | {"evenly": True}, are_tags=are_tags))
    earlier, made = as_sheets(choices["expert"]), dict[str, Any]()
    if earlier:
        made = (_by_tag(job, earlier, options, []) if are_tags else _by_question(job, earlier, options))[1]
    listed_tasks = None if tasks_file is None else read_tasks(tasks_file, options)

    def sheet_for(tasks: pl.Series) -> pl.DataFrame:
        return with_data(answer_sheet(tasks, ["label"] if are_tags else jobs), listed_tasks)

    def options_of(name: str) -> Options:
        own = for_question(options, name)
        return replace(own, tags=False, classes=(NO, YES), task=None) if are_tags else own

    # A task that lacks any answer may be drawn, since all the questions share one sample.
    each = [known_ids(part, made.get(name, []), options_of(name)) for name, part in jobs.items()]
    whole = reduce(lambda ids, other: ids.filter(ids.cast(str).is_in(other.cast(str).implode())), each)

    def run(name: str, **changes: Any) -> Any:
        its: dict[str, Any] = split[name] | changes | {"known": whole}
        if isinstance(job, Labels | SeveralAggregation):
            its["order"] = stated_classes(job.questions[name]._ids)
        with naming(name):
            return audit_job(jobs[name], known.get(name), None, options_of(name), its["method"], its["seed"], its)

    if answers is not None:
        if missing := [name for name in jobs if name not in known]:
            if aimed := [name for name in missing if has_target(split[name])]:
                raise InputError(f"The answers have nothing for {listed(aimed)}. Give targets only to the others.")
            notes.append(f"The answers have nothing for {listed(missing)}.")
        reports = {name: run(name) for name in jobs if name in known}
        report = _report(reports, choices, notes)
        more = max((one.top_up["task"] for one in reports.values()), key=len)
        return replace(report, top_up=sheet_for(more if report.verdict == "undecided" else more.clear()))
    aimed = [name for name in jobs if has_target(split[name])] or list(jobs)
    found = {name: run(name) for name in aimed}
    if size := max(len(one.tasks) for one in found.values()):
        found = {name: run(name, size=size) for name in jobs}
    first = next(iter(found.values()))
    outlooks = merged_notices({name: found[name]._headline[bool(size) :] for name in aimed})
    asked = f"Have experts answer all of {listed(jobs)} on {counted(len(first.tasks), 'random task')}."
    return like(
        SeveralSample,
        found,
        choices,
        tasks=sheet_for(first.tasks["task"]),
        max_errors=None,
        notes=(*notes, *first.notes, *[HOW_TO_TAG] * are_tags),
        _headline=(*[asked] * bool(size), *outlooks),
    )


def _report(found: Mapping[str, Audit], choices: Mapping[str, Any], notes: Sequence[str]) -> Audit:
    worst = max(found.values(), key=lambda one: one.error)
    audit = like(
        SeveralAudit,
        found,
        choices,
        **{key: getattr(worst, key) for key in ("error", "low", "high", "wrong", "size")},
        verdict=max((one.verdict for one in found.values() if one.verdict), key=VERDICTS.index, default=None),
        targets=(),
        by_class=stacked_if_any({name: one.by_class for name, one in found.items()}, "label"),
        **{
            key: merged_notices({name: getattr(one, key) for name, one in found.items()})
            for key in ("warnings", "notes", "_overlooked")
        },
    )
    return replace(audit, notes=(*notes, *audit.notes))


def _by_question(job: Any, sheets: Sequence[Readable], options: Options) -> tuple[dict[str, Any], dict[str, Any]]:
    is_read = isinstance(job, Labels | SeveralAggregation)
    jobs: dict[str, Any] = dict(job.questions) if is_read else by_question(open_table(job, options), options)
    own = replace(options, questions=options.questions or as_questions(jobs), purpose="expert")
    known: dict[str, list[Any]] = {}
    for sheet in sheets:
        if not (tables := by_question(open_known_table(sheet, "expert", options), own, list(jobs))):
            raise InputError(_NO_ANSWERS)
        for name, table in tables.items():
            known.setdefault(name, []).append(table)
    return jobs, known


def _by_tag(
    job: Any, sheets: Sequence[Readable], options: Options, notes: list[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Tables of `task` and a `label` of yes or no."""
    is_read = isinstance(job, Labels | SeveralAggregation)
    options = replace(options, tags=True, classes=tuple(job.questions) if is_read else options.classes)
    tables: dict[int | None, pl.DataFrame] = {}  # By sheet, with None for the final labels.
    if not is_read:
        table = open_table(job, options)
        scores = [table.column(name)] if (name := named(table.columns, "confidence")) else []
        final = replace(read_answers(table, "expert", options, prefer="label"), kind="final")
        tables[None] = _cells([final], options, notes).hstack(scores)
    for place, sheet in enumerate(sheets):
        if not (given := known_answers(open_known(sheet, "expert", options), "expert", options, [])):
            raise InputError(_NO_ANSWERS)
        tables[place] = _cells(given, options, notes)
    texts = Counter(text for table in tables.values() for text in table["label"].drop_nulls())
    names, merges = merge_labels(texts, options)
    notes += merges
    lists = pl.Series(list(names.values()), dtype=pl.String)
    split: dict[str, dict[str, Any]] = {key: {} for key in ("final", "answers")}
    for tag, has_tag in tags_of(lists, options.classes).items():
        answer = {
            text: None if flag is None else YES if flag else NO for text, flag in zip(names, has_tag, strict=True)
        }
        for key, frame in tables.items():
            own = frame.with_columns(frame["label"].replace_strict(answer, default=None, return_dtype=pl.String))
            if key is None:
                split["final"][tag] = own
            else:
                split["answers"].setdefault(tag, []).append(own)
    return dict(job.questions) if is_read else split["final"], split["answers"]


def _cells(known: Sequence[KnownAnswers], options: Options, notes: list[str]) -> pl.DataFrame:
    return pl.concat(
        pl.DataFrame({"task": cells_of(one.task), "label": cells_of(one.label)})
        for one in as_tag_lists([], known, options, notes)[1]
    )
