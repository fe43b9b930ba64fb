"""From a path or a frame to a table."""

import os
import sys
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
from charset_normalizer import from_bytes

from crowdcost.errors import InputError
from crowdcost.formats.delimited import delimited_table
from crowdcost.formats.frames import frame_table, is_frame
from crowdcost.formats.options import DEFAULTS, Options
from crowdcost.formats.table import Table

# A path ("-" is standard input) or a frame. pandas is no dependency, so its frames have no type to name.
Source: TypeAlias = Any


def read_table(source: Source, options: Options = DEFAULTS) -> pl.DataFrame:
    """Any table as a frame of text, with null for an empty cell, and without empty rows or a title."""
    frame = open_table(source, options).texts()
    return frame.filter(pl.any_horizontal(pl.all().str.strip_chars() != "")) if frame.width else frame


def open_table(source: Source, options: Options, what: str = "The frame") -> Table:
    """`what` names a frame in messages."""
    if is_frame(source):
        return frame_table(source, what)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a path, or a polars or pandas frame, not a {type(source).__name__}.")
    name = "standard input" if source == "-" else os.fspath(source)
    try:
        content = sys.stdin.buffer.read() if source == "-" else Path(source).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100).best()
    return delimited_table(str(text).encode(), name, options)
