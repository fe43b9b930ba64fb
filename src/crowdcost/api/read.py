"""Read labels from files and frames."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.core.labels import Labels
from crowdcost.core.phrases import counted
from crowdcost.formats.options import Options, checked_encoding, checked_separator, missing_words, with_questions
from crowdcost.formats.reading import FORMATS
from crowdcost.formats.reading_several import read_any
from crowdcost.formats.rows import Kind
from crowdcost.formats.tables.opening import Readable
from crowdcost.jobs.ledger.database import LEDGER


def read(
    source: Readable,
    *,
    gold: Readable | None = None,
    expert: Readable | None = None,
    task: str | None = None,
    worker: str | None = None,
    label: str | None = None,
    time: str | None = None,
    wide: bool = False,
    format: str | None = None,
    questions: str | Sequence[str] | None = None,
    tags: bool = False,
    classes: Iterable[object] | Mapping[str, Iterable[object]] | None = None,
    exact_labels: bool = False,
    missing: str | Iterable[object] = (),
    header: bool | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
) -> Labels:
    """Read crowd labels, with any known answers. The result's `notices` say what was left out or merged.

    Args:
        source: A path (`"-"` is standard input), a polars or pandas frame, or a list of these. A file is CSV, TSV,
            Excel, Parquet, JSON or JSON Lines: a table, or a platform's export. A long table may have a `confidence`.
            A job's folder gives the labels that it bought, with the experts' answers as gold and expert answers.
        gold: True labels of a random sample of the tasks: a table of task and label, given like `source`, or the name
            of a column of `source`. May be empty.
        expert: Answers for tasks that were chosen, for instance for being hard. Given like `gold`.
        task: The column of task ids, if its name is not a usual one. `"question,turn"` joins columns, and
            `"meta.id"` leads into nested JSON.
        worker: The column of worker ids, named in the same ways, or `":file"` if each file is a worker.
        label: The column of labels, or the question of an export. A pattern such as `adj_*` picks several.
        time: The column that tells which of a worker's differing labels on a task is the latest.
        wide: The table has a row per task and a column per worker; with `worker`, the other way round.
        format: The layout or platform, if it is not to be recognised from the content.
        questions: Each task has several questions: their columns, a pattern for those, or the one column that says
            which question a row answers.
        tags: A label is a list of tags, such as `spam|violence`. Each tag is then a yes-or-no question.
        classes: The classes, in their order if they have one. Any other label is left out, with a notice. With
            `questions` they can be given by question, and with `tags` they are the tags.
        exact_labels: Take labels as they are written. By default `Yes`, `yes.` and `Verdict: yes` are one class, and
            a model's refusal is no label.
        missing: Labels that mean "no label", such as `"NA"`.
        header: Whether a wide table's first row names its columns, if the content does not tell.
        sheet: The sheet of a workbook.
        separator: The character between a text file's cells.
        encoding: A text file's encoding, if it is not UTF-8, UTF-16 or Windows-1252.
    """
    if not (sources := _several(source)):
        raise InputError("Name at least one file of labels, or - for standard input.")
    if len(sources) == 1 and _is_job(sources[0]):
        layout = (
            task,
            worker,
            label,
            time,
            wide,
            format,
            questions,
            tags,
            classes,
            missing,
            sheet,
            separator,
            encoding,
        )
        if any(option not in (None, False, ()) for option in layout):
            raise InputError("A job's folder says itself how it is read. Only gold and expert answers can be added.")
        return _read_job(Path(sources[0]).expanduser(), _several(gold), _several(expert))
    texts = {"task": task, "worker": worker, "label": label, "time": time, "sheet": sheet, "separator": separator}
    for name, text in {**texts, "encoding": encoding}.items():
        if text is not None and not (isinstance(text, str) and text):
            raise InputError(f"{name} must be text that is not empty, not {text!r}.")
    if wide and format not in (None, "wide"):
        raise InputError(f"--wide and --format {format} disagree. Pass one of them.")

    known: list[tuple[Kind, Readable]] = []
    columns: dict[Kind, str] = {}
    answers: dict[Kind, Readable] = {"gold": gold, "expert": expert}
    for kind, given in answers.items():
        for item in _several(given):
            if names_column(item) and kind not in columns:
                columns[kind] = item
            else:
                known.append((kind, item))
    if sum(isinstance(item, str) and item == "-" for item in [*sources, *(item for _, item in known)]) > 1:
        raise InputError("Standard input (-) can be read only once.")

    options = Options(
        task=task,
        worker=worker,
        label=label,
        time=time,
        gold=columns.get("gold"),
        expert=columns.get("expert"),
        format="wide" if wide else None if format is None else checks.choice("format", format, FORMATS),
        has_gold_file=any(kind == "gold" for kind, _ in known),
        header=header,
        sheet=sheet,
        separator=checked_separator(separator),
        encoding=checked_encoding(encoding),
        exact_labels=bool(exact_labels),
        missing=missing_words(missing),
    )
    return read_any(sources, known, with_questions(options, questions, tags, classes))


def _is_job(source: Readable) -> bool:
    """Unlike `Path`, these calls raise nothing for a bad name, which the reader then explains."""
    return isinstance(source, str | os.PathLike) and os.path.isfile(os.path.join(os.path.expanduser(source), LEDGER))  # noqa: PTH111, PTH113, PTH118


def _read_job(folder: Path, gold: list[Readable], expert: list[Readable]) -> Labels:
    from crowdcost.jobs.results.answer_tables import as_labels
    from crowdcost.jobs.store import JobStore

    ledger = JobStore(folder).ledger
    asked, (labels, random, chosen, picked) = ledger.scope.asked, as_labels(ledger)
    # With a tolerance, the classes are grades in their order.
    classes = {name: ledger.settings.targets[name].order or own for name, own in asked.spellings.items()}
    found = read(
        labels,
        gold=[*gold, random] if len(random) else gold,
        expert=[*expert, chosen] if len(chosen) else expert,
        questions=asked.names if asked.has_columns else None,
        tags=asked.are_tags,
        classes=asked.names if asked.are_tags else classes if asked.has_columns else classes[asked.names[0]],
    )
    left_out = (
        f"Left out {counted(picked, 'answer')} of the experts. The learner chose those tasks by what they say, mostly "
        "where a label looked wrong, so they are no fair test of a source. The job's own labels have them."
    )
    notices = (*found.notices, left_out) if picked else found.notices
    return replace(found, notices=notices, _origin=replace(found._origin, format="a job"))


def _several(sources: Readable) -> list[Readable]:
    if sources is None:
        return []
    # A generator is what `Path.glob` returns.
    return list(sources) if isinstance(sources, list | tuple) or hasattr(sources, "__next__") else [sources]


def names_column(item: Readable) -> bool:
    """Text is a column's name unless it is a file, or looks meant as one."""
    if not isinstance(item, str) or item == "-" or (os.path.exists(item) and not os.path.isdir(item)):  # noqa: PTH110, PTH112
        return False
    endings = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl", ".ndjson", ".gz")
    return bool(item) and Path(item).name == item and not item.lower().endswith(endings)
