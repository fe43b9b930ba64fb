"""From a path or a frame to a table. A file's kind is told from its content."""

import os
from typing import Any, TypeAlias

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.tables.delimited import delimited_table
from crowdcost.formats.tables.files import TextFile, as_text_file, decode, open_file
from crowdcost.formats.tables.frames import frame_table, is_frame
from crowdcost.formats.tables.parquet import parquet_table
from crowdcost.formats.tables.records import records_table
from crowdcost.formats.tables.table import RawTable, filled_rows
from crowdcost.formats.tables.workbook import workbook_table

# A path ("-" is standard input) or a frame. pandas is no dependency, so its frames have no type to name.
Readable: TypeAlias = Any

# The bytes with which such files start.
_PARQUET = b"PAR1"
_PDF = b"%PDF"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"BZh91AY", b"7z\xbc\xaf")


def open_table(source: Readable, options: Options, what: str = "The frame") -> RawTable:
    """`what` names a frame in messages. A file with nothing in it is a table with no columns."""
    opened = open_source(source, options, what)
    if isinstance(opened, RawTable):
        return opened
    table = records_table(opened.whole(), opened.name, options) if opened.is_json else delimited_table(opened, options)
    table.notices = [*opened.notices, *table.notices]
    return table


def open_source(source: Readable, options: Options, what: str = "The frame") -> RawTable | TextFile:
    """`open_table`, but text is left unparsed. Files of tasks and of classes may be lines, and no table."""
    if isinstance(source, RawTable):
        return source
    if is_frame(source):
        return frame_table(source, what)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path, or a polars or pandas frame, not a {type(source).__name__}.")
    file = open_file(source)
    if file.head.startswith(_PARQUET):
        return parquet_table(file.large or file.head, file.name)
    if file.head.startswith(_WORKBOOKS):
        return workbook_table(file.whole(), file.name, options)
    if file.head.startswith(_COMPRESSED):
        raise InputError(f"{file.name} is compressed. Unpack it first, or pipe it in and name - as the file.")
    return as_text_file(file, options.encoding)


def read_table(source: Readable, options: Options = DEFAULTS) -> pl.DataFrame:
    """Any table as a frame of text, with null for an empty cell, and without empty rows or a title."""
    frame = open_table(source, options).texts()
    return frame.filter(filled_rows(frame))


def read_text(path: str) -> str:
    """A file of prose, in any encoding that a table can have."""
    file = open_file(path)
    if not file.head.startswith((*_WORKBOOKS, _PDF)):
        text, _ = decode(file.whole(), path)
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not plain text. Save it as .txt.")
