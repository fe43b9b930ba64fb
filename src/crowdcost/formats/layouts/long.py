"""Long tables, with a row per label, and tables of known answers, with a row per task."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.cleaning.rules import as_text, class_key, is_empty
from crowdcost.formats.coding import Coded
from crowdcost.formats.columns import candidates, could_be, find, is_pattern, name_key, named
from crowdcost.formats.faults import MOST_CLASSES, Faults, listed, shown
from crowdcost.formats.layouts.choices import (
    MARKS,
    NOT_A_CHOICE,
    ONLY_SINGLE,
    choices,
    is_model_answer,
    resolve_choices,
)
from crowdcost.formats.layouts.confidence import confidence_column, read_confidence
from crowdcost.formats.layouts.long_checks import checked_task, rows_to_check
from crowdcost.formats.options import Options
from crowdcost.formats.replies.unwrapping import OBJECT_START
from crowdcost.formats.rows import KINDS, Kind, KnownAnswers, LabelRows, Place
from crowdcost.formats.tables.derived import with_derived_columns
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.task_data import table_data

HOLDS_FLAGS = "Column {} holds flags, not classes, so it was not read as {} answers."
NUMBERS_ROWS = "Took {} for the task, since {} differs in every row. --task chooses."
_PAIRS = [("true", "false"), ("yes", "no"), ("y", "n"), ("0", "1")]
_OPPOSITES = {one: {other} for pair in _PAIRS for one, other in (pair, pair[::-1])}


def read_long(table: RawTable, options: Options, advice: str = "") -> LabelRows:
    """`advice` goes with the message that a column is missing."""
    notices = list(table.notices)
    roles = label_roles(table, options, advice=advice)
    spare = [column for column in table.columns if column not in roles.values()]
    known = answer_roles(spare, table.name, options, notices)
    spare = [column for column in spare if column not in known.values()]
    scores = confidence_column(spare, notices)
    task, worker, label = roles["task"], roles["worker"], roles["label"]
    columns = table.coded([task, worker, label, *known.values()], numeric=scores)
    if not len(columns[task].codes):
        raise InputError(f"{table.name} has no rows.")
    headers = _blank_repeated_headers(columns, [task, worker, label], table)
    if spare and len(rows := rows_to_check(columns, spare, roles, options)):
        sample = table.texts_at(rows, [task, worker, label, *(column for column in spare if column != scores)])
        if (better := checked_task(sample, roles, options, table.name)) != task:
            table.notices = [*table.notices, NUMBERS_ROWS.format(shown(better), shown(task))]
            return read_long(table, replace(options, task=better))
    answers = []
    for kind, column in known.items():
        if getattr(options, kind) is None and is_flag(columns[column], columns[label]):
            notices.append(HOLDS_FLAGS.format(shown(column), kind))
        elif getattr(options, kind) and is_empty(columns[column]).all():
            notices.append(f"Column {shown(column)} is blank, so it gives no {kind} answers.")
        else:
            answers.append(KnownAnswers(kind, columns[task], columns[column], table.place))
    confidence = read_confidence(columns[scores], columns[worker], table.place, notices) if scores else None
    hidden = {column for kind in KINDS for column in candidates(table.columns, kind)}
    others = [column for column in spare if column not in hidden and (confidence is None or column != scores)]
    rivals = [name for name in others if options.task is None and (name_key(task) == "id" or could_be(name, "task"))]
    selling = {role: found[0] for role in ("source", "price") if (found := candidates(spare, role))}
    return LabelRows(
        table.kind,
        columns[task],
        columns[worker],
        single_choices(columns[label], table.place, options),
        table.place,
        times=partial(table.column, roles["time"]) if "time" in roles else None,
        confidence=confidence,
        answers=answers,
        left_out=Counter({"repeating the header": headers, "empty": -headers}),
        notices=notices,
        if_unshared=(
            f"Took {shown(task)} for the task, so no task has two labels. "
            f"If it only numbers the rows, choose among {listed(rivals)} with --task."
        )
        if rivals
        else None,
        # Where one table has several workers, `checked_task` has looked at its other columns.
        if_unanimous=(
            f"Took {shown(label)} for the label, and no two workers ever differ in it. If it holds the true labels, "
            f"name it with --gold, and choose among {listed(others)} with --label."
        )
        if others and options.label is None and len(columns[worker].values) == 1
        else None,
        data=partial(table_data, table, task, others) if others else None,
        selling=partial(table.texts_of, {"task": task, "worker": worker, **selling}) if selling else None,
    )


def read_answers(table: RawTable, kind: Kind, options: Options, prefer: str | None = None) -> KnownAnswers:
    """A table with an answer per task."""
    table = with_derived_columns(table, options.task, None if is_pattern(options.label or "") else options.label)
    task, label = answer_columns(table, kind, options, prefer)
    columns = table.coded([task, label])
    _blank_repeated_headers(columns, [task, label], table)
    return KnownAnswers(kind, columns[task], single_choices(columns[label], table.place, options), table.place)


def answer_columns(table: RawTable, kind: Kind, options: Options, prefer: str | None = None) -> tuple[str, str]:
    """The task and the label column of such a table. They may have the same names as the labels' own."""
    prefer = prefer or kind
    # Beside a lone column of answers, the other holds the ids, whatever it is called.
    rest = [name for name in table.columns if not any(candidates([name], role) for role in ("label", *KINDS))]
    likely = candidates([name for name in table.columns if name != options.label], "task")
    likely = likely or ([name for name in rest if name != options.label] if len(table.columns) == 2 else [])
    task = _one(table, "task", options.task and named(table.columns, options.task), likely)
    free = [column for column in table.columns if column != task]
    usual = next(filter(None, (candidates(free, role) for role in (prefer, "label", *KINDS))), free)
    is_marked = prefer != "label" and candidates(free, prefer)
    label = _one(table, "label", None if is_marked or not options.label else named(free, options.label), usual)
    return task, label


def single_choices(column: Coded, place: Place, options: Options) -> Coded:
    """Take the label out of a tool's list or object, and refuse those with several. A model's object stays."""
    if column.values.dtype != pl.String or options.exact_labels or options.tags:
        return column
    values = resolve_choices(choices(column.values))
    if values is column.values:
        return column
    is_marked = values.is_in(MARKS).fill_null(False)
    is_odd = np.zeros(len(values), np.bool_)
    if not options.classes or options.keeps_strays:
        is_odd[is_marked.to_numpy()] = [not is_model_answer(text) for text in column.values.filter(is_marked)]
        if (values.is_not_null().to_numpy() & ~is_odd).any():
            # Beside labels that can be read, an object is one more reply with no plain reading.
            is_object = (values == NOT_A_CHOICE) & column.values.str.contains(OBJECT_START.pattern)
            is_odd &= ~is_object.fill_null(False).to_numpy()
    if len(rows := np.flatnonzero(is_odd[column.codes])):
        example = column.values[int(column.codes[rows[0]])]
        path = " If the label is inside, give --label its path, as in reply.choices.0.text." * example.startswith("{")
        raise InputError(f"{place(rows)}: {shown(example)} is not one choice. {ONLY_SINGLE}{path}")
    # The key of `{"correct": false}` may be a class, so its value alone does not say what it means.
    is_flag = (column.values.str.contains(r"^\s*\{") & values.is_in(["true", "false"])).fill_null(False)
    return Coded(column.codes, column.values.zip_with(is_marked | is_flag, values))


def label_roles(
    table: RawTable, options: Options, needed: Sequence[str] = ("task", "worker", "label"), advice: str = ""
) -> dict[str, str]:
    """The column of each needed role, and of the time if there is one. Columns that the user named come first."""
    given = {role: getattr(options, role) for role in (*needed, "time")}
    taken = {named(table.columns, name) for name in (options.gold, options.expert) if name}
    faults = Faults()
    roles: dict[str, str] = {}
    absent = []
    for role in sorted(given, key=lambda role: given[role] is None):
        free = [column for column in table.columns if given[role] or column not in {*taken, *roles.values()}]
        if role == "time" and given[role] is None and len(candidates(free, role)) > 1:
            continue
        with faults.collecting():
            if (column := find(free, role, given[role], table.name)) in roles.values():
                raise InputError(f"{table.name}: column {shown(column)} cannot be the {role} as well.")
            if column is not None:
                roles[role] = column
            elif role in needed:
                absent.append(role)
    if absent:
        if len(table.columns) == 1:
            advice = " If that is several columns, name the character between them with --separator."
        else:
            advice += " If it has no header, pass --no-header." * (len(absent) == len(table.columns) == 3)
        faults.add(
            f"{table.name} has no {' or '.join(absent)} column. It has {listed(table.columns, 20)}. "
            f"Name the right {'ones' if len(absent) > 1 else 'one'} with {', '.join(f'--{role}' for role in absent)}."
            f"{advice}"
        )
    faults.raise_any()
    return roles


def answer_roles(columns: Sequence[str], source: str, options: Options, notices: list[str]) -> dict[Kind, str]:
    """The columns of gold and expert answers. One that the user did not name gives way to a file that they did."""
    given = {kind: getattr(options, kind) for kind in KINDS}
    roles: dict[Kind, str] = {}
    for kind in sorted(given, key=lambda kind: given[kind] is None):
        free = [column for column in columns if column not in roles.values()]
        if given[kind] is not None and named(free, given[kind]) is None:
            raise InputError(
                f"{shown(given[kind])} (--{kind}) is neither a file nor a spare column of {source}. "
                f"Its spare columns are: {listed(free, 20) or 'none'}."
            )
        if given[kind] is None and kind == "gold" and options.has_gold_file:
            if found := candidates(free, kind):
                notices.append(f"The gold comes from --gold, so column {shown(found[0])} was not read.")
        elif (column := find(free, kind, given[kind], source)) is not None:
            roles[kind] = column
    return roles


def _one(table: RawTable, role: str, own: str | None, usual: Sequence[str]) -> str:
    if not own and len(usual) != 1:
        # A flag is no way out where the workers' labels call the column something else.
        raise InputError(
            f"{table.name} needs a header with one column named task and one named label. It has "
            f"{listed(table.columns, 20)}. Rename its column of {'ids' if role == 'task' else 'answers'} to {role}. "
            f"--{role} can name it only if the workers' labels, if any, use the same name."
        )
    return own or usual[0]


def _blank_repeated_headers(columns: dict[str, Coded], names: Sequence[str], table: RawTable) -> int:
    """Files that were joined end to end repeat their header. Empty those rows, and count them."""
    names = [name for name in names if name not in table.derived]
    rows, spelled = None, [name.lower() for name in names]
    for name in reversed(names):  # The last has the fewest values, and nearly always settles it.
        column = columns[name]
        if column.values.dtype != pl.String:
            return 0
        is_name = _lowered(column.values).is_in(spelled).fill_null(False).to_numpy()
        if not is_name.any():
            return 0
        rows = np.flatnonzero(is_name[column.codes]) if rows is None else rows[is_name[column.codes[rows]]]
    if rows is None or not len(rows):
        return 0
    cells = pl.DataFrame({name: _lowered(columns[name].values.gather(columns[name].codes[rows])) for name in names})
    is_same = np.array([list(own) == spelled for own in cells.rows()])
    if len(moved := rows[~is_same & [sorted(own) == sorted(spelled) for own in cells.rows()]]):
        raise InputError(
            f"{table.place(moved)}: the header comes again with its columns in another order. "
            "Name the files one by one instead of joining them."
        )
    if not len(rows := rows[is_same]):
        return 0
    for name, column in columns.items():
        codes = column.codes.copy()
        codes[rows] = len(column.values)
        values = pl.concat([column.values, column.values.clear(1)])
        columns[name] = Coded(codes, values.scatter(np.setdiff1d(column.codes[rows], codes), None))
    return len(rows)


def _lowered(values: pl.Series) -> pl.Series:
    return values.str.strip_chars(" \ufeff").str.to_lowercase()


def is_flag(answers: Coded, labels: Coded) -> bool:
    """Whether a column named `gold` or `expert` only says which rows are so."""
    if len(answers.values) > 10 or len(labels.values) > MOST_CLASSES:
        return False
    own, classes = ({class_key(text) for text in as_text(c.values).drop_nulls()} - {""} for c in (answers, labels))
    return bool(own) and own <= _OPPOSITES.keys() and not own & classes and classes != _OPPOSITES.get(min(own))
