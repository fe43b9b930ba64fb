"""From what the readers found to `Labels`."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Codes, Flags, Floats, Ids, Labels, Origin, Votes, left_out_notice
from crowdcost.core.phrases import counted
from crowdcost.formats.cleaning.matching import code_classes, code_ids, find_ids, stated_order
from crowdcost.formats.cleaning.repeats import CONTRADICTED, REPEATED, REPLACED, sort_rows
from crowdcost.formats.cleaning.rules import is_empty, tidy
from crowdcost.formats.cleaning.tag_rows import as_tag_lists
from crowdcost.formats.cleaning.times import possible_times
from crowdcost.formats.cleaning.warning_signs import about_workers, warning_signs
from crowdcost.formats.coding import Coded, renumbering, tally
from crowdcost.formats.faults import Faults, listed, shown
from crowdcost.formats.options import Options
from crowdcost.formats.rows import KnownAnswers, LabelRows, RowNumbers

_KINDS = {"gold": "gold", "expert": "expert", "test": "test-question", "final": "final"}
# Fewer known answers than this may all be of a class that the crowd missed.
ENOUGH_ANSWERS = 5


def assemble(
    parts: Sequence[LabelRows], known: Sequence[KnownAnswers], notices: list[str], options: Options, faults: Faults
) -> Labels:
    """Join the parts, with `known` answers from elsewhere. `faults` may already hold some from reading those."""
    notices = [*(notice for part in parts for notice in part.notices), *notices]
    if options.tags:
        parts, known = as_tag_lists(parts, known, options, notices)
    left_out: Counter[str] = Counter()
    for part in parts:
        left_out.update(part.left_out)
    unlabelled = [Coded(np.empty(0, np.int32), part.other_tasks) for part in parts if part.other_tasks is not None]
    tasks, task_ids = code_ids([*(part.task for part in parts), *unlabelled], "task")
    del tasks[len(parts) :]
    workers, worker_ids = code_ids([part.worker for part in parts], "worker")

    matched = []
    for answers in [*(answers for part in parts for answers in part.answers), *known]:
        with faults.collecting():
            matched.append((answers, *match_answers(answers, task_ids, notices)))
    columns, classes, merges = code_classes([part.label for part in parts], [label for *_, label in matched], options)
    labels, answer_labels = columns[: len(parts)], columns[len(parts) :]
    notices += merges

    usable = _joined([_usable(*codes, left_out, faults) for codes in zip(parts, tasks, workers, labels, strict=True)])
    pins = {kind: np.full(len(task_ids), UNKNOWN, np.int32) for kind in ("gold", "expert", "test")}
    for (answers, task, _), label in zip(matched, answer_labels, strict=True):
        with faults.collecting():
            assign_answers(pins[answers.kind], task, label, answers, task_ids, classes)
            if not options.exact_labels and not options.tags:
                check_classes(answers, task, label, labels, classes)
    faults.raise_any()

    task, worker, label = _joined(tasks), _joined(workers), _joined(labels)
    del tasks, workers, labels, columns
    if not usable.all():
        task, worker, label = task[usable], worker[usable], label[usable]
    sizes = len(task_ids), len(worker_ids), len(classes)
    time_columns = set[str]()
    rows = sort_rows(
        task, worker, label, sizes, partial(_times, parts, usable, options, time_columns), _confidence(parts, usable)
    )
    example = rows.example and (task_ids[rows.example[0]], worker_ids[rows.example[1]])
    notices += left_out_notices(left_out, rows.left_out, example, len(rows.label), time_columns)
    left_out = left_out + rows.left_out
    if not len(rows.label):
        raise InputError(" ".join(["There are no labels to read.", *notices]))

    gold, is_test = pins["gold"], (pins["test"] != UNKNOWN) & (pins["expert"] == UNKNOWN) & (pins["gold"] == UNKNOWN)
    expert = np.where(is_test, pins["test"], pins["expert"])
    (worker,), worker_ids = _only_used([rows.worker], worker_ids)
    label = rows.label
    if not options.classes:
        (label, gold, expert), classes = _only_used([label, gold, expert], classes)
    scored = 0 if rows.confidence is None else np.count_nonzero(~np.isnan(rows.confidence))
    confidence = rows.confidence if scored else None
    if rows.confidence is not None:
        notices += confidence_notices(int(scored), has_repeats=bool(rows.example))
    votes = Votes(rows.starts, worker, label, gold, expert, len(worker_ids), len(classes), confidence)
    ids = Ids(task_ids, worker_ids, classes, order=stated_order(classes, options))
    origin = Origin(
        " and ".join(sorted({part.format for part in parts})),
        dict(sorted(left_out.items())),
        int(is_test.sum()),
        tuple(part.data for part in parts if part.data),
        tuple(part.selling for part in parts if part.selling),
        options.task,
    )
    notices += () if options.tags else about_workers(votes, ids, parts)
    notices += warning_signs(None if options.tags else tally(label, len(classes)), ids)
    return Labels(votes, ids, tuple(dict.fromkeys(notices)), origin)


def match_answers(answers: KnownAnswers, task_ids: pl.Series, notices: list[str]) -> tuple[Codes, Coded]:
    """The task and the label of each row that answers a known task; the task is `UNKNOWN` in other rows."""
    kind = _KINDS[answers.kind]
    given = ~is_empty(answers.label)
    wanted = tidy(answers.task.values)
    if len(nameless := np.flatnonzero(given & is_empty(answers.task))):
        raise InputError(f"{answers.place(nameless)}: no task id.")
    task = find_ids(wanted, task_ids)[answers.task.codes]
    stray = given & (task == UNKNOWN)
    if stray.any() and len(task_ids):
        strays = wanted.gather(np.unique(answers.task.codes[stray])).unique().sort()
        if (stray == given).all():
            raise InputError(none_match(kind, strays[0], task_ids[0]))
        notices.append(strays_notice(kind, strays, len(strays)))
    # Other rows point at a null, so that their labels do not become classes.
    values = answers.label.values
    codes = np.where(task == UNKNOWN, np.int32(len(values)), answers.label.codes)
    return task, Coded(codes, pl.concat([values, values.clear(1)]))


def none_match(kind: str, stray: object, task: object) -> str:
    return (
        f"No {kind} answer matches a task: the answers have ids such as {shown(stray)}, "
        f"and the labels have ids such as {shown(task)}."
    )


def strays_notice(kind: str, first: Iterable[object], total: int) -> str:
    count = counted(total, f"{kind} answer")
    return f"Left out {count} for tasks that are not among the labels: {listed(first, 3, total=total)}."


def assign_answers(
    pins: Codes, task: Codes, label: Codes, answers: KnownAnswers, task_ids: pl.Series, classes: pl.Series
) -> None:
    """Write each answer into `pins`, which holds a class per task."""
    rows = np.flatnonzero(label != UNKNOWN)
    task, label = task[rows], label[rows]
    fresh = pins[task] == UNKNOWN
    pins[task[fresh]] = label[fresh]
    if len(conflicting := np.unique(task[pins[task] != label])):
        both = classes.gather(np.union1d(label[task == conflicting[0]], pins[conflicting[:1]]))
        others = f" So do those for {listed(task_ids.gather(conflicting[1:]), 5)}." if len(conflicting) > 1 else ""
        raise InputError(
            f"{answers.place(rows[task == conflicting[0]])}: the {_KINDS[answers.kind]} answers for task "
            f"{shown(task_ids[int(conflicting[0])])} give more than one class ({listed(both)}).{others}"
        )


def check_classes(answers: KnownAnswers, task: Codes, label: Codes, labels: list[Codes], classes: pl.Series) -> None:
    """Gold coded 0 and 1 against labels of yes and no would make every worker look always wrong."""
    rows = np.flatnonzero(label != UNKNOWN)
    if not len(rows):
        return
    given = np.flatnonzero(_is_used(labels, len(classes)))
    if len(given) > 1 and not np.isin(label[rows], given).any() and len(np.unique(task[rows])) >= ENOUGH_ANSWERS:
        raise InputError(
            f"{answers.place(rows[:1])}: the {_KINDS[answers.kind]} answers are "
            f"{listed(classes.gather(np.unique(label[rows])), 3)}, and the workers' labels are "
            f"{listed(classes.gather(given), 3)}. Spell the classes the same way in both, or rename the column if it "
            "holds no answers. --exact-labels takes them as they are."
        )


def _usable(part: LabelRows, task: Codes, worker: Codes, label: Codes, left_out: Counter[str], faults: Faults) -> Flags:
    for role, rows in nameless_rows(task, worker, label, left_out).items():
        if len(rows):
            faults.add(f"{part.place(rows)}: no {role} id.")
    return np.asarray(label != UNKNOWN)


def nameless_rows(task: Codes, worker: Codes, label: Codes, left_out: Counter[str]) -> dict[str, RowNumbers]:
    """The rows that lack each id, though they are not empty. Counts those with no label into `left_out`."""
    filled = (task != UNKNOWN) | (worker != UNKNOWN) | (label != UNKNOWN)
    left_out["empty"] += int(np.count_nonzero(~filled))
    left_out["with no label"] += int(np.count_nonzero(filled & (label == UNKNOWN)))
    return {role: np.flatnonzero(filled & (ids == UNKNOWN)) for role, ids in (("task", task), ("worker", worker))}


def _joined(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def confidence_notices(scored: int, *, has_repeats: bool) -> Iterator[str]:
    if scored:
        yield f"Read the confidence of {counted(scored, 'label')}."
    if has_repeats:
        yield "Of repeats that differ in confidence, the latest counts; without times, the label has none."


def _confidence(parts: Sequence[LabelRows], usable: Flags) -> Floats | None:
    if all(part.confidence is None for part in parts):
        return None
    own = [np.full(len(part.label.codes), np.nan) if part.confidence is None else part.confidence for part in parts]
    return _joined(own)[usable]


def _times(
    parts: Sequence[LabelRows], usable: Flags, options: Options, time_columns: set[str], rows: RowNumbers
) -> list[pl.Series]:
    """Adds the name of each column that it reads to `time_columns`."""
    rows = np.flatnonzero(usable)[rows]
    times, start = [], 0
    for part in parts:
        end = start + len(part.label.codes)
        own = rows[(rows >= start) & (rows < end)] - start
        if len(own):
            column = part.times() if part.times else pl.Series(dtype=pl.String).clear(end - start)
            time_columns.add(column.name)
            times.append(possible_times(column, own, is_named=options.time is not None))
        start = end
    return [pl.concat([ways[pick % len(ways)] for ways in times]) for pick in range(max(map(len, times)))]


def left_out_notices(
    left_out: Counter[str],
    repeats: Counter[str],
    example: Sequence[object] | None,
    kept: int,
    time_columns: Iterable[str],
) -> Iterator[str]:
    """`example` is a task and a worker who repeats on it. `time_columns` are the columns of times."""
    yield from (left_out_notice(count, reason) for reason, count in sorted(left_out.items()) if count)
    if example:
        task, worker = map(shown, example)
        columns = listed(sorted(filter(None, time_columns)))
        lack = f"no plain dates in {columns}" if columns else "no times"
        whys = {
            REPEATED: "that a worker had already given",
            REPLACED: f"that the same worker later changed, going by {columns}",
            CONTRADICTED: f"that the same worker contradicted, with {lack} to tell which is the latest (see --time)",
        }
        what = "; ".join(f"{counted(repeats[key], 'label')} {why}" for key, why in whys.items() if repeats[key])
        yield f"A worker counts once on a task, and {worker} repeats on {task}. Left out in all: {what}."
    if repeats.total() > kept:
        yield "Most rows are repeats: check --task and --worker."


def _only_used(columns: list[Codes], ids: pl.Series) -> tuple[list[Codes], pl.Series]:
    """Drop the ids that no row has."""
    used = _is_used(columns, len(ids))
    return (columns, ids) if used.all() else ([renumbering(used)[column] for column in columns], ids.filter(used))


def _is_used(columns: list[Codes], size: int) -> Flags:
    return np.asarray(np.any([tally(column, size + 1)[:-1] for column in columns], axis=0))
