"""From a path or a frame to a table. A file's kind is told from its content."""

import os
import re
import sys
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.tables.delimited import delimited_table
from crowdcost.formats.tables.frames import frame_table, is_frame
from crowdcost.formats.tables.parquet import parquet_table
from crowdcost.formats.tables.records import records_table
from crowdcost.formats.tables.table import RawTable
from crowdcost.formats.tables.workbook import workbook_table

# A path ("-" is standard input) or a frame. pandas is no dependency, so its frames have no type to name.
Readable: TypeAlias = Any

_HEAD_BYTES = 1 << 24
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY", b"7z\xbc\xaf")
_JSON = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
_OPENING_FENCE = re.compile(r'(?:[^"\n]*\n){0,3}?```[a-z]+\s*\n|\s*```\s*\n|[^"\n]*:\s*\n```\s*\n')
_CLOSING_FENCE = re.compile(r'\n```+([^"]*)')
# Strictest first: nearly any bytes are valid Windows-1252.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_table(source: Readable, options: Options = DEFAULTS) -> pl.DataFrame:
    """Any table as a frame of text, with null for an empty cell, and without empty rows or a title."""
    frame = open_table(source, options).texts()
    return frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "")) if frame.width else frame


def read_text(path: str) -> str:
    """A file of prose, in any encoding that a table can have."""
    content, head = _content(path, path)
    if b"\0\0" in head[:4096] or head.startswith((*_WORKBOOKS, b"%PDF")):
        raise InputError(f"{path} is not plain text. Save it as .txt.")
    return _decoded(_whole(content), _encoding(head, path), path)


def open_table(
    source: Readable,
    options: Options,
    what: str = "The frame",
    *,
    delimited: Callable[[Path | bytes, str, Options], RawTable] = delimited_table,
    records: Callable[[str, str, Options], RawTable] = records_table,
) -> RawTable:
    """`what` names a frame in messages. A file with nothing in it is a table with no columns.

    A text file is parsed by `records` if it is JSON, and else by `delimited`.
    """
    if isinstance(source, RawTable):
        return source
    if is_frame(source):
        return frame_table(source, what)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path, or a polars or pandas frame, not a {type(source).__name__}.")
    name = "standard input" if source == "-" else os.fsdecode(source)
    content, head = _content(source, name)
    if head.startswith(b"PAR1"):
        return parquet_table(content, name)
    if head.startswith(_WORKBOOKS):
        return workbook_table(_whole(content), name, options)
    if head.startswith(_COMPRESSED):
        raise InputError(f"{name} is compressed. Unpack it first, or pipe it in and name - as the file.")

    encoding = options.encoding or _encoding(head, name)
    notices = []
    if content is head and b"`" in head and (bare := _unfenced(text := _decoded(head, encoding, name))) != text:
        content = head = bare.encode(encoding)
        notices.append(f"Left out the Markdown fence around the table in {name}.")
    start = _decoded(head, encoding, name)[:4096]
    if "\0" in start.partition("\n")[0]:
        raise InputError(f"{name} is not a table or an export. If it is UTF-16 text, pass --encoding utf-16-le.")
    table: RawTable
    if _JSON.match(start) or (start.strip() and name.lower().endswith((".json", ".jsonl", ".ndjson"))):
        table = records(_decoded(_whole(content), encoding, name), name, options)
    else:
        is_ready = encoding in ("utf_8", "utf-8") and not head.startswith(b"\xef\xbb\xbf" * 2)
        table = delimited(content if is_ready else _decoded(_whole(content), encoding, name).encode(), name, options)
    if encoding == "cp1252" and not options.encoding:
        advice = "If its letters come out wrong, pass --encoding."
        notices.insert(0, f"{name} is not UTF-8, so it was read as Windows-1252. {advice}")
    table.notices = [*notices, *table.notices]
    return table


def _unfenced(text: str) -> str:
    """A table copied from a chat may come in a code fence, with a remark on either side. Lines keep their numbers.

    A fence inside a quoted cell has a quote before it and after it, and stays.
    """
    opening = _OPENING_FENCE.match(text)
    if opening:
        text = "\n" * opening[0].count("\n") + text[opening.end() :]
    start = text.rfind("\n```")
    closing = _CLOSING_FENCE.fullmatch(text, start) if start >= 0 else None
    return text[: start + 1] if closing and (opening or not closing[1].strip()) else text


def _content(source: Readable, name: str) -> tuple[Path | bytes, bytes]:
    """A large file's path or anything else's bytes; and the first of those bytes."""
    try:
        if source == "-":
            content = _standard_input(sys.stdin.buffer if sys.stdin else None)
            return content, content
        path = Path(source).expanduser().absolute()
        if path.is_dir():
            raise InputError(f"{name} is a folder. Name the files in it, as in {Path(name) / '*.csv'}.")
        with path.open("rb") as file:
            head = file.read(-1 if path.is_fifo() else _HEAD_BYTES)
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', error)}.") from None
    if len(head) < _HEAD_BYTES or not path.is_file():
        return head, head
    end = len(head)
    while end and head[end - 1] >= 0x80:  # Do not end inside a character.
        end -= 4
    return path, head[:end]


@lru_cache(maxsize=1)
def _standard_input(stream: BinaryIO | None) -> bytes:
    """Kept, since a command may look at its input before it reads it."""
    return stream.read() if stream else b""


def _whole(content: Path | bytes) -> bytes:
    return content if isinstance(content, bytes) else content.read_bytes()


def _encoding(head: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Tables are no prose, so the library is asked only which encodings fit, not which reads best.
    fitting = from_bytes(head, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False)
    if not fitting:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    return min((match.encoding for match in fitting), key=_ENCODINGS.index)


def _decoded(content: bytes, encoding: str, name: str) -> str:
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except (UnicodeError, LookupError):
        raise InputError(f"{name} is not {encoding} text throughout. Name its encoding with --encoding.") from None
