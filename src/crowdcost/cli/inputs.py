"""The flags that say how to read labels, shared by every command that reads them."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from crowdcost.cli.output import notice
from crowdcost.core.errors import InputError

if TYPE_CHECKING:
    from crowdcost.core.labels import Labels
    from crowdcost.formats.options import Options

_GROUP = Group("Reading labels", sort_key=100)
_FILE_NAME = re.compile(r"[^\n,=]+\.(?:txt|md|rst|csv|tsv|xlsx|json|ya?ml|pdf|docx?)", re.IGNORECASE)


@Parameter(name="*", group=_GROUP, show_default=False)
@dataclass(frozen=True, kw_only=True)
class Reading:
    gold: tuple[str, ...] = ()
    "True labels of a random sample of tasks: a file with task and label, or a column."
    expert: tuple[str, ...] = ()
    "Answers for tasks that were chosen, such as the hard ones: a file or a column. Repeat for several files."
    task: str | None = None
    "The column of task ids, or several, such as question,turn. A dot leads into nested JSON."
    worker: str | None = None
    "The column of worker ids, or several, or :file if each file is a worker."
    label: str | None = None
    "The column of labels, or an export's question. A pattern such as `adj_*` picks several."
    time: str | None = None
    "The column that tells which of a worker's repeats is the latest."
    wide: bool = False
    "The table has a row per task and a column per worker."
    format: str | None = None
    "Force long, wide, label-studio, labelbox, mturk, toloka, crowdflower, prodigy, zooniverse, potato or llm-batch."
    questions: str | None = None
    "Several questions per task: their columns, such as q1,q2 or `q*`, or the one that names each row's question."
    tags: bool = False
    "A label is a list of tags, such as spam|violence. Each tag becomes a yes-or-no question."
    classes: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    "The classes, in order: bad,fair,good, q1=no,yes, or a file. plan, bounds, train and simulate also take a number."
    exact_labels: bool = False
    "Take labels as written: merge no spellings, unwrap no answers and leave out no refusals."
    missing: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = ()
    "A label that means no label, such as NA. Repeat for several."
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None
    "Whether the first row of a wide table, or of a job's tasks, names its columns."
    sheet: str | None = None
    "The sheet of a workbook."
    separator: str | None = None
    "The character between cells, or tab."
    encoding: str | None = None
    "The text encoding, if not UTF-8, UTF-16 or Windows-1252."

    def paths(self, files: Sequence[str], *others: str | None) -> list[str]:
        """Everything that a command reads, and so must not write over."""
        inside = [str(path) for name in files if os.path.isdir(name) for path in Path(name).iterdir()]  # noqa: PTH112
        return [*files, *inside, *self.gold, *self.expert, *filter(names_file, self.classes), *filter(None, others)]

    def words(self) -> list[str]:
        """The flags that were given, unquoted, for `shlex.join`."""
        words = []
        for field in fields(self):
            value, flag = getattr(self, field.name), field.name.replace("_", "-")
            if value == field.default:
                continue
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
                continue
            for item in value if isinstance(value, tuple) else [value]:
                words += [f"--{flag}={item}"] if item.startswith("-") else [f"--{flag}", item]
        return words

    def class_names(self) -> list[str] | None:
        if listed := self.defined_classes:
            return list(listed)
        return class_names(self.classes) if self.classes else None

    @cached_property
    def defined_classes(self) -> dict[str, str]:
        """If the flag names a file: each of its classes, with any definition."""
        from crowdcost.formats.class_lists import read_classes

        is_file = len(self.classes) == 1 and not self.classes[0].isdecimal() and names_file(self.classes[0])
        return read_classes(Path(self.classes[0])) if is_file else {}

    def stated_classes(self) -> list[str] | dict[str, list[str]] | None:
        """As the argument of `read`. With questions, each flag may begin with one, as in `q1=no,yes`."""
        if not self.questions or not any("=" in word for word in self.classes):
            return self.class_names()
        return classes_by_question(self.classes)

    def counting_classes(self, files: Sequence[str]) -> tuple["Reading", int | None]:
        """For a command that takes a number of classes: the flags that are left for its pilot, and that number."""
        names = self.class_names() or []
        if len(names) == 1 and names[0].removeprefix("-").isdecimal():
            return replace(self, classes=()), int(names[0])
        return (self, None) if files or len(names) < 2 else (replace(self, classes=()), len(names))

    def labels_in(self, files: Sequence[str]) -> "Labels":
        from crowdcost.api.read import read

        options: dict[str, Any] = {**asdict(self), "classes": self.stated_classes()}
        return read(list(files), **options)

    def options(self) -> "Options":
        """The flags that also apply to a command's other tables, such as a list of tasks."""
        from crowdcost.formats.options import Options, with_questions

        options = Options(
            task=self.task,
            worker=self.worker,
            label=self.label,
            encoding=self.encoding,
            exact_labels=self.exact_labels,
            missing=self.missing,
        )
        return with_questions(options, self.questions, self.tags, self.stated_classes())


AS_FOUND = Reading()


def names_file(word: str) -> bool:
    """For a flag that takes either a file or the thing itself. A mistyped file's name must not pass for the thing."""
    return os.path.isfile(os.path.expanduser(word)) or bool(_FILE_NAME.fullmatch(word))  # noqa: PTH111, PTH113


def classes_by_question(words: Sequence[str]) -> dict[str, list[str]]:
    parts = [word.partition("=") for word in words]
    if len({name for name, sign, _ in parts if sign}) < len(words):
        raise InputError("Give each question's classes once, as in --classes q1=no,yes --classes q2=low,mid,high.")
    return {name.strip(): class_names([own]) for name, _, own in parts}


def class_names(words: Sequence[str]) -> list[str]:
    """Commas part them. A name that holds one is quoted, as in a CSV file."""
    rows = csv.reader([" ".join(word.splitlines()) for word in words], skipinitialspace=True)
    return [name for row in rows for name in row if name]


class _Dash(str):
    """A lone `-`, which cyclopts would otherwise refuse as an unknown option."""

    def startswith(self, *_: object) -> bool:
        return False


def keep_dashes(words: Sequence[str]) -> list[str]:
    """A command line in which `-` can name standard input."""
    return [_Dash(word) if word == "-" else word for word in words]


def load(files: Sequence[str], reading: Reading = AS_FOUND) -> "Labels":
    """Read the labels, and say on stderr what was read."""
    from crowdcost.formats.faults import MOST_LISTED, listed

    labels = reading.labels_in(files)
    for line in (f"Read {labels._summary()}.", *labels._details()):
        notice(line)
    if not labels.questions and 0 < len(labels.classes) <= MOST_LISTED:
        notice(f"The classes are {listed(labels.classes)}.")
    return labels
