"""The tasks' vectors, by their model and a digest of what they were made from.

`docs/reference/job-folder.md` gives the format.
It is only a cache. What is missing or damaged in it is as if it had never been there.
"""

import sqlite3
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from crowdcost.core.errors import InputError
from crowdcost.formats.output.writing import whole_file
from crowdcost.formats.task_files.vectors import as_column

CACHE = "vectors.sqlite"
OWN = "own "  # Before their length, in the place of a model's name. The user's vectors have no known scale.
_PATIENCE = 60  # Seconds to wait for another process's write.
_TABLE = "CREATE TABLE IF NOT EXISTS vector (model TEXT, key TEXT, numbers BLOB, checksum INTEGER, UNIQUE (model, key))"
_INSERT = "INSERT OR REPLACE INTO vector VALUES (?, ?, ?, ?)"
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)

_Row = tuple[str, str, bytes, int]


class _Damaged(Exception):
    pass


class VectorCache:
    """With no folder it lives in memory. Each `add` is kept whole or not at all, and only that makes a file."""

    def __init__(self, folder: Path | None) -> None:
        self._path = folder and folder / CACHE
        self._memory: sqlite3.Connection | None = None
        self._is_damaged = False
        self._sizes: dict[str, int] = {}  # By model: the bytes of a vector, as last seen.

    @property
    def exists(self) -> bool:
        return self._path.exists() if self._path else self._memory is not None

    def keys(self, model: str) -> set[str]:
        self._sizes.pop(model, None)
        return {key for _, key, _, _ in self._rows(model)}

    def column(self, model: str, keys: pl.Series) -> pl.Series:
        """A vector for each of the `keys`, or a null."""
        distinct, kind = keys.drop_nulls().unique(maintain_order=True), _number_type(model)
        place = {key: number for number, key in enumerate(distinct)}
        matrix, is_present = np.zeros((len(distinct), 1), kind), np.zeros(len(distinct), bool)
        has_any = False
        for _, key, numbers, _ in self._rows(model):
            if key in place and len(vector := np.frombuffer(numbers, kind)):
                if not has_any:
                    matrix, has_any = np.zeros((len(distinct), len(vector)), kind), True
                matrix[place[key]], is_present[place[key]] = vector, True
        column = as_column(matrix, is_present)
        return column if len(distinct) == len(keys) else column.gather(keys.cast(pl.Enum(distinct)).to_physical())

    def add(self, model: str, vectors: Mapping[str, np.ndarray]) -> None:
        """By their keys. An empty one says that the model gives none. Look at `keys` first, to know their length."""
        rows = [_row(model, key, _packed(model, vector)) for key, vector in vectors.items()]
        for size in {len(numbers) for _, _, numbers, _ in rows} - {0}:
            if self._sizes.setdefault(model, size) != size:
                raise InputError(
                    "The model gives vectors of another length than before, so it is not the same one. Put it back, "
                    f"or delete {self._path or 'the job'} to embed all tasks again."
                )
        self._write(rows)

    def take_over(self, earlier: "VectorCache") -> None:
        """Copy in the vectors of a job that this one follows, so that none is made or bought again."""
        held = {(model, key) for model, key, _, _ in self._rows()}
        self._write([row for row in earlier._rows() if row[:2] not in held])

    def _rows(self, wanted: str | None = None) -> Iterator[_Row]:
        """Those that are sound, up to any damage that hides the rest."""
        if not self.exists:
            return
        with suppress(_Damaged), self._connection() as base:
            for row in base.execute("SELECT model, key, numbers, checksum FROM vector NOT INDEXED"):
                model, key, numbers, _ = row
                if wanted in (None, model) and isinstance(numbers, bytes) and row == _row(model, key, numbers):
                    if numbers:
                        self._sizes[model] = len(numbers)
                    yield row

    def _write(self, rows: list[_Row]) -> None:
        if not rows:
            return
        if not self._is_damaged:
            with suppress(_Damaged), self._connection() as base:
                _insert(base, rows)
                return
        assert self._path is not None
        with whole_file(self._path) as temporary, self._connection(temporary) as base:
            _insert(base, self._rows())
            _insert(base, rows)
        self._is_damaged = False

    @contextmanager
    def _connection(self, path: Path | None = None) -> Iterator[sqlite3.Connection]:
        """A file is opened anew each time, since the user may delete it."""
        if (path := path or self._path) is None:
            if self._memory is None:
                self._memory = sqlite3.connect(":memory:", check_same_thread=False)
                weakref.finalize(self, self._memory.close)
            yield self._memory
            return
        try:
            with closing(sqlite3.connect(path, _PATIENCE)) as base:
                base.text_factory = lambda text: text.decode(errors="replace")  # The checksum then tells.
                yield base
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF  # Without its finer part.
            if code not in _SIGNS_OF_DAMAGE:
                raise OSError(f"Cannot use {self._path}: {error}. What it held before is safe; try again.") from error
            self._is_damaged = True
            raise _Damaged from error


def _insert(base: sqlite3.Connection, rows: Iterable[_Row]) -> None:
    with base:
        base.execute(_TABLE)
        base.executemany(_INSERT, rows)


def _number_type(model: str) -> np.dtype[Any]:
    return np.dtype("<f4" if model.startswith(OWN) else "<f2")


def _packed(model: str, vector: np.ndarray) -> bytes:
    """A model's vector gets a length of 1, at which half precision is ample."""
    if not model.startswith(OWN):
        vector = vector / (np.linalg.norm(vector) or 1)
    return vector.astype(_number_type(model)).tobytes()


def _row(model: str, key: str, numbers: bytes) -> _Row:
    """SQLite does not notice a changed byte."""
    return model, key, numbers, zlib.crc32(numbers, zlib.crc32(f"{model}\n{key}\n".encode()))
