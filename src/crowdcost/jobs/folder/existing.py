"""The labels that a job is to clean. They become a source that costs nothing, and sells nothing more."""

import hashlib
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import polars as pl

from crowdcost.connectors.connector import Delivery, Setup
from crowdcost.connectors.display import Display
from crowdcost.connectors.exports import answers_in
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN
from crowdcost.core.phrases import counted
from crowdcost.core.sources import Source
from crowdcost.formats.cleaning.matching import code_classes, find_ids
from crowdcost.formats.cleaning.rules import LIKE_MISSING, as_text, class_key
from crowdcost.formats.columns import named
from crowdcost.formats.faults import listed, shown
from crowdcost.formats.layouts.long import read_answers
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.output.sheets import data_columns, without_column
from crowdcost.formats.tables.frames import frame_table, is_frame
from crowdcost.formats.tables.opening import open_table
from crowdcost.formats.tables.table import RawTable
from crowdcost.specification.guideline import Guideline
from crowdcost.specification.questionnaire import Questionnaire

EXISTING = Source("existing", price=0)
_MOST_STRAYS = 20


@dataclass(frozen=True, eq=False)
class ExistingLabels:
    """They are a `table` in memory or a file. If they were a `column` of the tasks, their `listing` is without it."""

    table: RawTable | Path
    listing: pl.DataFrame
    column: str | None = None
    reading: Options = DEFAULTS

    @classmethod
    def found(
        cls, clean: object, listing: pl.DataFrame, folder: Path, show: object, reading: Options = DEFAULTS
    ) -> Self:
        """`clean` names a column of the tasks, or else a file from the `folder`. It may also be a frame."""
        if is_frame(clean):
            return cls(frame_table(clean, "The frame to clean"), listing)
        if not isinstance(clean, str | os.PathLike):
            raise InputError(f"clean must be a column of the tasks, a path or a frame, not a {type(clean).__name__}.")
        columns = {column.name: column for column in data_columns(listing["task"], listing, typed=True)}
        if isinstance(clean, str) and (name := named(list(columns), clean)):
            if name in (show if isinstance(show, list | tuple) else [show]):
                raise InputError(f"Nobody can be shown {shown(name)}, the labels to clean. Take it out of show.")
            if reading.missing:
                raise InputError(
                    f"--missing is for a separate file of labels. Blank those cells of {shown(name)} instead."
                )
            labels = pl.DataFrame({"task": listing["task"], "label": columns[name]})
            return cls(frame_table(labels, f"The column {shown(name)}"), without_column(listing, name), name)
        if not (path := folder / Path(clean).expanduser()).is_file():
            raise InputError(
                f"There is no file {path} to clean, and the tasks have no such column with anything in it. They have "
                f"{listed(['task', *columns], 20)}."
            )
        return cls(path, listing, reading=reading)

    def classes(self, are_tags: object, tolerance: object) -> list[object]:
        """Those that the labels have, for a job that states none."""
        if are_tags:
            raise InputError("To clean tags, name them all in classes.")
        if tolerance:
            raise InputError("A tolerance needs the classes in order. State them from lowest to highest.")
        table = open_table(self.table, self.reading)
        labels = read_answers(table, "expert", self.reading, prefer="label").label
        _, classes, _ = code_classes([labels], [], self.reading)
        if doubtful := [name for name in as_text(classes) if name.casefold() in LIKE_MISSING]:
            raise InputError(
                f"{table.name} has {listed(doubtful)}, which may be a class or may mean no label. State the classes, "
                f"with it or without it. It has {listed(classes, 20)}."
            )
        if len(classes) < 2:
            raise InputError(f"{table.name} has fewer than two different labels. State the classes.")
        return classes.to_list()

    def delivery(self, display: Display, asked: Questionnaire) -> Delivery:
        """A blank is no label, and nor is a word such as NA, unless that is a class."""
        if self.column and asked.has_columns:
            raise InputError("For several questions, the labels to clean must be a table with a column for each.")
        classes = {class_key(name) for own in asked.fields.values() for name in own}
        blanks = ("", *self.reading.missing, *(word for word in sorted(LIKE_MISSING) if class_key(word) not in classes))
        setup = Setup(
            folder=Path(),
            source=EXISTING,
            display=display,
            asked=asked.sorted(),
            reading=replace(self.reading, missing=blanks),
            seed=0,
            guideline=Guideline(),
            currency="",
        )
        found = answers_in(self.table, setup)
        answers = found.answers.select(as_text(found.answers["task"]), "label", worker=pl.lit(None, pl.String))
        answers = answers.filter(pl.col("label") != "{}").unique(maintain_order=True)  # That is no answer to anything.
        self._check(replace(found, answers=answers), asked)
        return Delivery(answers, found.name, hashlib.sha256(answers.write_json().encode()).hexdigest())

    def _check(self, found: Delivery, asked: Questionnaire) -> None:
        answers = found.answers
        if found.faults:
            raise InputError(" ".join(found.faults))
        _check_classes(found, asked)
        if len(torn := answers.filter(pl.col("task").is_duplicated())):
            raise InputError(
                f"{found.name}: the task {shown(torn['task'][0])} has more than one label. A job cleans one for each."
            )
        if answers.is_empty():
            raise InputError(f"{found.name} has no labels to clean.")
        if len(strays := answers["task"].filter(find_ids(answers["task"], self.listing["task"]) == UNKNOWN)):
            raise InputError(
                f"{found.name} has labels for {counted(len(strays), 'task')} that the job has not: "
                f"{listed(strays.head(3), total=len(strays))}. Are the ids the same in both? Keep only the job's tasks."
            )


def _check_classes(found: Delivery, asked: Questionnaire) -> None:
    """An old file often has several misspelt labels, so they are named together, the commonest first."""
    by_label = found.answers.group_by("label", maintain_order=True).agg(pl.col("task").first(), pl.len())
    rows = by_label.sort("len", descending=True, maintain_order=True).rows()
    strays = [row for row in rows if asked.code(row[0]) is None and not asked.is_decline(row[0])]
    lines = [
        f"{found.name}, for the task {shown(task)}{f' and {times - 1:,} more' * (times > 1)}: {asked.fault_in(label)}"
        for label, task, times in strays[:_MOST_STRAYS]
    ]
    if len(strays) > _MOST_STRAYS:
        lines.append(f"And {counted(len(strays) - _MOST_STRAYS, 'other label')}.")
    if lines:
        raise InputError("\n".join([*lines, "Mend those cells, or blank them for the job to label afresh."]))


def files_to_clean(clean: object, folder: Path) -> list[Path]:
    """The one that it names, or none. Its labels name their tasks, so those cannot be numbered now."""
    path = folder / Path(clean).expanduser() if isinstance(clean, str | os.PathLike) else None
    return [path] if path and path.is_file() else []
