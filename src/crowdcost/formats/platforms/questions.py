"""From an export to a row per label, for the question that the user chose."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.rules import tidy
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import is_pattern, matching
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.choices import (
    LOST,
    MARKS,
    NOT_A_CHOICE,
    ONLY_SINGLE,
    SEVERAL,
    SEVERAL_TICKED,
    choices,
    resolve_choices,
)
from crowdcost.formats.options import Options
from crowdcost.formats.platforms.export import Export
from crowdcost.formats.rows import Kind, KnownAnswers, LabelRows
from crowdcost.formats.tables.derived import derived_column

# A question may be named by its column, as in `Answer.x.label`.
_COLUMN_PARTS = re.compile(r"^(output:|answer\.)|\.label$", re.IGNORECASE)
# Tick boxes that are meant as one choice get a few slips. More than this share, and several were allowed.
_MOST_SLIPS = 0.25


def export_rows(export: Export, options: Options) -> list[LabelRows]:
    """The rows of each chosen question. With a pattern, a task is the export's task and the question."""
    if not len(export.task):
        raise InputError(f"{export.sheet.table.name} has no rows.")
    for role in ("task", "worker", "time"):
        if (name := getattr(options, role)) is not None:
            setattr(export, role, export.field_named(name, role))
    questions, are_slots = _chosen(export, options.label, options.tags)
    parts = [_rows(export, name, labels, are_slots, options) for name, labels in questions.items()]
    parts[0].left_out.update(export.sheet.left_out)
    if are_slots and len(parts) > 1:
        notice = (
            f"Each answer to {listed(questions, 3)} counts as a task of its own, and all share their classes. If they "
            "are different questions about one task, name them with --questions."
        )
        parts[0] = replace(parts[0], notices=[*parts[0].notices, notice])
    return parts


def _chosen(export: Export, wanted: str | None, as_tags: bool) -> tuple[dict[str, pl.Series], bool]:
    name = export.sheet.table.name
    questions = {question: resolve_choices(labels, as_tags=as_tags) for question, labels in export.questions.items()}
    asked = [question for question, labels in questions.items() if tidy(labels).is_not_null().any()]
    menu = listed(asked, 30, lambda question: shown(question) + _remark(questions[str(question)]))
    if wanted is None:
        if len(asked) == 1:
            return {asked[0]: questions[asked[0]]}, False
        if asked and all(_unsupported(questions[question]).any() for question in asked):
            raise InputError(f"{name} holds {menu}. {ONLY_SINGLE}")
        if not asked and export.unwanted is not None and not export.unwanted.has_nulls():
            return {"": export.unwanted.clear(len(export.task))}, False  # A file of failed calls.
        if asked:
            raise InputError(
                f"{name} holds several questions: {menu}. Choose one with --label, or several with --questions."
            )
        raise InputError(
            f"{name} is read as {export.platform}, but holds no answers. If it does, name them with --label."
        )
    for candidate in (wanted, _COLUMN_PARTS.sub("", wanted)):
        if found := matching(list(questions), candidate):
            are_slots = is_pattern(candidate) and candidate not in questions
            return {question: questions[question] for question in found}, are_slots
    if export.rows is None and "," not in wanted and (other := derived_column(list(export.sheet.columns), wanted)):
        return {wanted: resolve_choices(choices(other.of(export.sheet.columns)), as_tags=as_tags)}, False
    raise InputError(f"{name} has no question {shown(wanted)} (--label). It has {menu or 'none'}.")


def _remark(labels: pl.Series) -> str:
    return " (not a single choice)" if _unsupported(labels).any() else ""


def _unsupported(labels: pl.Series) -> Flags:
    slips = (labels == SEVERAL_TICKED).sum() <= max(1, _MOST_SLIPS * labels.count())
    return labels.is_in([SEVERAL, NOT_A_CHOICE] if slips else MARKS).fill_null(False).to_numpy()


def _rows(export: Export, question: str, labels: pl.Series, is_slot: bool, options: Options) -> LabelRows:
    table, size = export.sheet.table, len(labels)
    table_rows = export.sheet.rows if export.rows is None else export.rows
    nothing = pl.Series(dtype=pl.String).clear(size)
    task = tidy(export.task) + f":{question}" if is_slot else export.task
    reason = nothing if export.unwanted is None else export.unwanted
    if len(odd := np.flatnonzero(_unsupported(labels) & reason.is_null().to_numpy())):
        raise InputError(
            f"{table.place(table_rows[odd])}: the answer to {shown(question)} is not one choice. {ONLY_SINGLE}"
        )
    reason = reason.fill_null(
        labels.replace_strict({SEVERAL_TICKED: "with several choices", LOST: "with no label"}, default=None)
    )

    # Where a batch does not fill its last slots, or an entry belongs to another question, there is no task.
    absent = np.zeros(size, np.bool_)
    if is_slot or export.separate_questions:
        answered = task.filter(tidy(labels).is_not_null())
        absent = ~task.is_in(answered.implode()).fill_null(True).to_numpy()
    is_idle, is_gold = (
        np.zeros(size, np.bool_) if f is None else f.to_numpy() for f in (export.is_idle, export.is_gold)
    )
    wanted = reason.is_null().to_numpy() & ~absent & ~is_idle
    left_out = Counter(dict(reason.filter(~absent).drop_nulls().value_counts().rows()))
    left_out["with no answer to the question"] = int(absent.sum())

    def answers(kind: Kind, values: pl.Series, flags: Flags) -> KnownAnswers:
        place = table.among(table_rows[flags])
        return KnownAnswers(kind, Coded.of(task.filter(flags)), Coded.of(values.filter(flags)), place)

    notices = [*table.notices, *export.notices, *export.remarks.get(question, ())]
    known = [answers("gold", labels, wanted & is_gold)]
    own: dict[Kind, str | None] = {"gold": options.gold, "expert": options.expert}
    known += [answers(kind, export.field_named(name, kind), ~absent) for kind, name in own.items() if name]
    if (tests := export.tests.get(question)) is not None:
        tests = resolve_choices(tests, as_tags=options.tags)
        unclear = tests.is_in(MARKS).fill_null(False).to_numpy()
        known.append(answers("test", tests, ~absent & ~unclear))
        if count := task.filter(unclear).n_unique():
            notices.append(f"Left out the answers of {counted(count, 'test question')} that accept several labels.")

    kept = wanted & ~is_gold
    data = None
    if export.data is not None:
        seen = pl.DataFrame({"task": task, "data": export.data}).unique("task", keep="first")
        data = partial(pl.DataFrame, seen)
    return LabelRows(
        export.platform,
        Coded.of(task.filter(kept)),
        Coded.of(export.worker.filter(kept)),
        Coded.of(labels.filter(kept)),
        table.among(table_rows[kept]),
        times=None if export.time is None else export.time.filter(kept).clone,
        answers=known,
        left_out=left_out,
        notices=notices,
        data=data,
        other_tasks=task.filter(~kept & ~absent).unique(),
    )
