"""Parquet files, read in batches."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Lock
from typing import BinaryIO

import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.columns import escaped_name
from crowdcost.formats.tables.table import BATCH_ROWS, RawTable

_REDIRECTING = Lock()


@dataclass(eq=False, kw_only=True)
class ParquetTable(RawTable):
    source: Path | bytes

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with _refusing_damage(self.name):
            rows = _scan(self.source).select(columns)
            yield from (
                [rows.collect()] if isinstance(self.source, bytes) else rows.collect_batches(chunk_size=BATCH_ROWS)
            )


def parquet_table(source: Path | bytes, name: str) -> ParquetTable:
    with _refusing_damage(name):
        return ParquetTable(name=name, kind="Parquet", columns=_scan(source).collect_schema().names(), source=source)


def _scan(source: Path | bytes) -> pl.LazyFrame:
    return pl.scan_parquet(source, glob=False, hive_partitioning=False).rename(escaped_name)


@contextmanager
def _refusing_damage(name: str) -> Iterator[None]:
    try:
        with _without_panics():
            yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"{name} is a damaged Parquet file. Was it cut short?") from None


@contextmanager
def _without_panics() -> Iterator[None]:
    """Rust prints a panic straight to the process's stderr. So hold that back, and pass on what came before one."""
    with ExitStack() as undo:
        if _REDIRECTING.acquire(blocking=False):
            undo.callback(_REDIRECTING.release)
            with suppress(OSError):  # There may be no stderr, or nowhere to write.
                stderr, held = undo.enter_context(os.fdopen(os.dup(2), "wb")), undo.enter_context(TemporaryFile())
                undo.callback(_pass_on, held, stderr)
                os.dup2(held.fileno(), 2)
        yield


def _pass_on(held: BinaryIO, stderr: BinaryIO) -> None:
    os.dup2(stderr.fileno(), 2)
    held.seek(0)
    stderr.write(re.split(rb"\nthread '.*panicked at", held.read(), maxsplit=1)[0])
