"""The `read` table of `job.toml`, which stands for the flags that say how to read a file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from crowdcost.core import checks
from crowdcost.core.errors import InputError
from crowdcost.formats.options import Options, checked_encoding, checked_separator, missing_words
from crowdcost.formats.reading import FORMATS

_TEXTS = ("task", "worker", "label", "questions", "time", "format", "sheet", "separator", "encoding")
READ_KEYS = (*_TEXTS, "header", "missing")
_KEY_FOR_FLAG = {
    **{f"--{key}": f"read.{key}" for key in READ_KEYS},
    "--header": "read.header = true",
    "--no-header": "read.header = false",
    "--wide": 'read.format = "wide"',
}


def reading_options(table: dict[str, object]) -> Options:
    texts = {key: checks.text(f"read.{key}", table[key]) for key in table.keys() & _TEXTS}
    header = checks.flag("read.header", table["header"]) if "header" in table else None
    return Options(
        task=texts.get("task"),
        worker=texts.get("worker"),
        label=texts.get("label"),
        questions=texts.get("questions"),
        time=texts.get("time"),
        format=texts.get("format") and checks.choice("read.format", texts["format"], FORMATS),
        sheet=texts.get("sheet"),
        separator=checked_separator(texts.get("separator")),
        encoding=checked_encoding(texts.get("encoding")),
        header=header,
        missing=missing_words(words if isinstance(words := table.get("missing"), list) else [words]),
    )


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
