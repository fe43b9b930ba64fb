"""The tables of an audit: final labels, and sheets of experts' answers. Each can be split by question or by tag."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Flags, Floats
from crowdcost.core.questions import NO, YES
from crowdcost.formats.cleaning.matching import find_ids
from crowdcost.formats.cleaning.rules import cells_of
from crowdcost.formats.cleaning.spellings import merge_labels
from crowdcost.formats.cleaning.tag_rows import as_tag_lists
from crowdcost.formats.columns import named
from crowdcost.formats.layouts.long import answer_columns, read_answers
from crowdcost.formats.options import Options
from crowdcost.formats.question_names import as_questions
from crowdcost.formats.question_tables import by_question
from crowdcost.formats.reading import known_answers, open_known, open_known_table
from crowdcost.formats.reading_several import tags_of
from crowdcost.formats.rows import KnownAnswers
from crowdcost.formats.tables.opening import Readable, open_table, read_table

_NO_ANSWERS = "The answers have no labels. Fill them in first."


@dataclass(frozen=True, eq=False)
class SplitTables:
    """Each question's part of the `final` labels, if there was such a table, and of the `sheets` that answer it."""

    final: dict[str, Readable]
    sheets: dict[str, list[Readable]]
    notes: list[str] = field(default_factory=list)


def split_by_question(
    final: Readable | None, names: Sequence[str], sheets: Sequence[Readable], options: Options
) -> SplitTables:
    """The questions are those of the `final` labels, or without such a table the `names`."""
    finals: dict[str, Readable] = {} if final is None else dict(by_question(open_table(final, options), options))
    names = list(finals or names)
    for_sheets = replace(options, questions=options.questions or as_questions(names), purpose="expert")
    split = SplitTables(finals, {})
    for sheet in sheets:
        tables = by_question(open_known_table(sheet, "expert", options), for_sheets, names)
        if not tables:
            raise InputError(_NO_ANSWERS)
        for name, table in tables.items():
            split.sheets.setdefault(name, []).append(table)
    return split


def split_by_tag(
    final: Readable | None, names: Sequence[str], sheets: Sequence[Readable], options: Options
) -> SplitTables:
    """As `split_by_question`, into tables of `task` and a `label` of yes or no."""
    options = replace(options, tags=True, classes=tuple(names) or options.classes)
    notes: list[str] = []
    final_lists = [] if final is None else [_final_lists(final, options, notes)]
    sheet_lists = []
    for sheet in sheets:
        answers = known_answers(open_known(sheet, "expert", options), "expert", options, [])
        if not answers:
            raise InputError(_NO_ANSWERS)
        sheet_lists.append(_tag_lists(answers, options, notes))

    # All the tables are merged together, so that a tag has one spelling.
    texts = Counter(text for table in (*final_lists, *sheet_lists) for text in table["label"].drop_nulls())
    merged, merges = merge_labels(texts, options)
    split = SplitTables({}, {}, [*notes, *merges])
    for tag, has_tag in tags_of(pl.Series(list(merged.values()), dtype=pl.String), options.classes).items():
        answer = {text: YES if flag else NO for text, flag in zip(merged, has_tag, strict=True) if flag is not None}
        as_answer = pl.col("label").replace_strict(answer, default=None, return_dtype=pl.String)
        if final_lists:
            split.final[tag] = final_lists[0].with_columns(as_answer)
        if sheet_lists:
            split.sheets[tag] = [table.with_columns(as_answer) for table in sheet_lists]
    return split


def rereadable(source: Readable, options: Options) -> Readable:
    """Standard input can be read only once, so it becomes a table."""
    return read_table(source, options) if isinstance(source, str) and source == "-" else source


def tasks_on_sheet(sheet: Readable, tasks: pl.Series, options: Options) -> Flags:
    """[task]: whether it has a row, answered or not."""
    asked = np.zeros(len(tasks), np.bool_)
    for part in known_answers(open_known(sheet, "expert", options), "expert", options, []):
        codes = find_ids(part.task.values, tasks)[part.task.codes]
        asked[codes[codes != UNKNOWN]] = True
    return asked


def read_confidence(final: Readable, tasks: pl.Series, options: Options) -> Floats | None:
    """[task], if the final labels have such a column. A cell that is no number counts as 0."""
    table = open_table(final, options)
    if (name := named(table.columns, "confidence")) is None:
        return None
    task_column = answer_columns(table, "expert", options, "label")[0]
    ids, cells = table.frame([task_column, name])
    with_points = cells.cast(pl.String).str.strip_chars().str.replace(",", ".", literal=True)
    numbers = with_points.cast(pl.Float64, strict=False).fill_nan(0).fill_null(0).to_numpy()
    codes = find_ids(ids, tasks)
    confidence = np.zeros(len(tasks))
    confidence[codes[codes != UNKNOWN]] = numbers[codes != UNKNOWN]
    return confidence


def _final_lists(final: Readable, options: Options, notes: list[str]) -> pl.DataFrame:
    table = open_table(final, options)
    answers = replace(read_answers(table, "expert", options, prefer="label"), kind="final")
    lists = _tag_lists([answers], options, notes)
    confidence = named(table.columns, "confidence")
    return lists.hstack([table.column(confidence)]) if confidence else lists


def _tag_lists(answers: Sequence[KnownAnswers], options: Options, notes: list[str]) -> pl.DataFrame:
    _, lists = as_tag_lists([], answers, options, notes)
    return pl.concat(pl.DataFrame({"task": cells_of(one.task), "label": cells_of(one.label)}) for one in lists)
