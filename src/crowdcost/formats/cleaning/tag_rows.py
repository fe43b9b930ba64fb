"""A list of tags for each answer, where a file leaves it blank or spreads it over several rows."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import Flags
from crowdcost.core.phrases import counted
from crowdcost.core.questions import NO_TAGS
from crowdcost.formats.cleaning.rules import as_text, class_key, is_empty, tidy
from crowdcost.formats.cleaning.tags import tags_in
from crowdcost.formats.coding import Coded
from crowdcost.formats.options import Options
from crowdcost.formats.platforms import PLATFORMS
from crowdcost.formats.rows import KnownAnswers, LabelRows

_Lists = dict[str, list[str]]


def as_tag_lists(
    parts: Sequence[LabelRows], known: Sequence[KnownAnswers], options: Options, notices: list[str]
) -> tuple[list[LabelRows], list[KnownAnswers]]:
    missing = {class_key(word.strip()) for word in options.missing}
    # On a sheet for experts, a blank may be a task that they have not come to.
    are_open = options.purpose == "expert" or "" in missing
    found, has_row_per_tag = [], False
    for part in parts:
        lists = _lists(part.label)
        is_blank = is_empty(part.label) & ~is_empty(part.task) & ~is_empty(part.worker)
        spelled = _spelling_no_tags(part.label, lists)
        if are_open or spelled:
            if not are_open and not options.keeps_strays and NO_TAGS not in missing and is_blank.sum() > spelled:
                raise InputError(
                    f"{part.place(np.flatnonzero(is_blank))}: these labels are blank, and {spelled:,} say {NO_TAGS}. "
                    f"If a blank is no tags too, write {NO_TAGS} there. If it is no answer, pass --missing ''."
                )
            notices += _open_blanks(is_blank, "label")
        else:
            part = replace(part, label=_filled(part.label, is_blank, "label", notices))
        # An export has a list to a row, so a worker's second is a change of mind.
        if part.format not in PLATFORMS and not _has_lists(lists):
            label, is_later = _joined([part.task, part.worker], part.label)
            if count := int(is_later.sum()):
                has_row_per_tag = True
                notices.append("No label lists several tags, so each worker's rows on a task were taken together.")
                task, worker, label = (_with_value(one, is_later, None) for one in (part.task, part.worker, label))
                left_out = Counter({**part.left_out, "empty": part.left_out["empty"] - count})
                part = replace(part, task=task, worker=worker, label=label, left_out=left_out)
        # In a column beside the labels, a blank is a task with no known answer.
        found.append(replace(part, answers=[_known(one, False, has_row_per_tag, notices) for one in part.answers]))
    closed = () if are_open else ("gold", "final")
    return found, [_known(one, one.kind in closed, has_row_per_tag, notices) for one in known]


def _known(answers: KnownAnswers, fills_blanks: bool, has_row_per_tag: bool, notices: list[str]) -> KnownAnswers:
    label, lists, what = answers.label, _lists(answers.label), f"{answers.kind} answer"
    if lists and answers.kind != "test" and not _spelling_no_tags(label, lists):
        is_blank = is_empty(label) & ~is_empty(answers.task)
        if fills_blanks:
            label = _filled(label, is_blank, what, notices)
        else:
            notices += _open_blanks(is_blank, what)
    if has_row_per_tag and not _has_lists(lists):
        label, _ = _joined([answers.task], label)
    return replace(answers, label=label)


def _texts(column: Coded) -> pl.Series:
    return as_text(tidy(column.values))


def _lists(label: Coded) -> _Lists:
    return tags_in(_texts(label).drop_nulls().to_list())


def _has_lists(lists: _Lists) -> bool:
    return any(len(tags) > 1 for tags in lists.values())


def _spelling_no_tags(label: Coded, lists: _Lists) -> int:
    return int(label.counts()[np.array([lists.get(text) == [] for text in _texts(label)], bool)].sum())


def _open_blanks(is_blank: Flags, what: str) -> list[str]:
    count = int(is_blank.sum())
    return [f"Took {counted(count, f'blank {what}')} for no answer. For no tags, write {NO_TAGS}."] * bool(count)


def _filled(label: Coded, is_blank: Flags, what: str, notices: list[str]) -> Coded:
    if not is_blank.any() or is_empty(label).all():
        return label
    notices.append(
        f"Took {counted(int(is_blank.sum()), f'blank {what}')} for no tags. Where a file says {NO_TAGS} for that, "
        "a blank is no answer."
    )
    return _with_value(Coded(label.codes, _texts(label)), is_blank, NO_TAGS)


def _with_value(column: Coded, rows: Flags, value: str | None) -> Coded:
    values = column.values.clone().append(pl.Series([value], dtype=column.values.dtype))
    return Coded(np.where(rows, np.int32(len(column.values)), column.codes), values)


def _joined(owners: Sequence[Coded], label: Coded) -> tuple[Coded, Flags]:
    """For each row, the tags in all the rows of its owner; and whether it follows another of several with a tag."""
    keys = {str(place): one.codes for place, one in enumerate(owners)}
    is_given = ~np.any([is_empty(one) for one in (*owners, label)], axis=0)
    rows = pl.DataFrame({**keys, "label": label.codes}).with_row_index().filter(is_given)
    rows = rows.filter(pl.col("label").n_unique().over(*keys) > 1)
    is_later = np.zeros(len(label.codes), bool)
    if rows.is_empty():
        return label, is_later
    lists, texts = _lists(label), _texts(label)
    answers = rows.group_by(*keys, maintain_order=True).agg("index", pl.col("label").unique().sort())
    kinds = answers.group_by("label", maintain_order=True).agg(pl.col("index").explode())
    codes, names = label.codes.copy(), texts.to_list()
    for own, places in kinds.rows():
        codes[places] = len(names)
        names.append(json.dumps([tag for code in own for tag in lists[names[code]]], ensure_ascii=False))
    is_later[answers["index"].list.slice(1).explode().to_numpy()] = True
    return Coded(codes, pl.Series(texts.name, names, pl.String)), is_later
