"""The `read` table of `job.toml`, which stands for the flags that say how to read a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from crowdcost.core.errors import InputError
from crowdcost.core.keys import Keys, Text, one_of
from crowdcost.formats.options import Options, checked_encoding, checked_separator, missing_words
from crowdcost.formats.reading import FORMATS


def _as_words(missing: object) -> tuple[str, ...]:
    """One word, or a list of them. A number stands for its digits."""
    return missing_words(missing if isinstance(missing, list) else [missing])


class TaskReadKeys(Keys):
    """For the file of tasks. Each key is a field of `Options`."""

    task: Text | None = None
    "The column of task ids, or several with commas between them."
    sheet: Text | None = None
    "The sheet of a workbook."
    separator: Annotated[Text | None, AfterValidator(checked_separator)] = None
    "The character between cells, or `tab`."
    encoding: Annotated[Text | None, AfterValidator(checked_encoding)] = None
    "The text encoding, if it is not UTF-8, UTF-16 or Windows-1252."
    header: bool | None = None
    "Whether the first row names the columns."

    def options(self) -> Options:
        return Options(**dict(self))


class ReadKeys(TaskReadKeys):
    """For a source's answers."""

    worker: Text | None = None
    "The column of worker ids, or `:file` if each file is a worker."
    label: Text | None = Field(default=None, examples=["sentiment"])
    "The column of labels, or an export's question."
    questions: Text | None = None
    "With several questions: their columns, or the one column that names each row's question."
    time: Text | None = None
    "The column that tells which of a worker's repeated answers is the latest."
    format: Annotated[str, one_of(FORMATS)] | None = None
    "`long`, `wide` or a platform, as the flag `--format` names it."
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_words)] = ()
    "A word that means no label, such as `NA`, or a list of them."


_KEY_FOR_FLAG = {
    **{f"--{key}": f"read.{key}" for key in ReadKeys.model_fields},
    "--header": "read.header = true",
    "--no-header": "read.header = false",
    "--wide": 'read.format = "wide"',
}


def in_keys(message: str, place: str) -> str:
    """The readers' advice names flags, which `run` does not have. `place` says where the keys go."""
    message = re.sub(r" --exact-labels [^.]*\.", "", message)  # A job's classes are always matched loosely.
    changed = re.sub(r"(?<![\w'-])--[a-z-]+", lambda flag: _KEY_FOR_FLAG.get(flag[0], flag[0]), message)
    return changed if changed == message else f"{changed} (Such keys go {place} in job.toml.)"


@contextmanager
def advising_keys(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(in_keys(str(error), place)) from None
