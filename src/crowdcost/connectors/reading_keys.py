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
    sheet: Text | None = None
    separator: Annotated[Text | None, AfterValidator(checked_separator)] = None
    encoding: Annotated[Text | None, AfterValidator(checked_encoding)] = None
    header: bool | None = None

    def options(self) -> Options:
        return Options(**dict(self))


class ReadKeys(TaskReadKeys):
    """For a source's answers."""

    worker: Text | None = None
    label: Text | None = Field(
        default=None, description="Only if exports need it. Likewise read.task and others.", examples=["sentiment"]
    )
    questions: Text | None = None
    time: Text | None = None
    format: Annotated[str, one_of(FORMATS)] | None = None
    missing: Annotated[tuple[str, ...], BeforeValidator(_as_words)] = ()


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
