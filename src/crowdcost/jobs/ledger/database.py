"""The ledger: an append-only table of entries in SQLite. `docs/reference/job-folder.md` gives the format."""

import json
import sqlite3
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crowdcost.core.errors import InputError

FORMAT = 2
LEDGER = "ledger.sqlite"
_APPLICATION = int.from_bytes(b"crwd")
_PATIENCE = 60  # Seconds to wait for another process's write.
_SCHEMA = (
    "CREATE TABLE entry (id INTEGER PRIMARY KEY, at TEXT NOT NULL, release TEXT NOT NULL, kind TEXT NOT NULL, "
    "facts TEXT NOT NULL, checksum INTEGER NOT NULL, rows BLOB NOT NULL)",
    *(
        f"CREATE TRIGGER no_{change} BEFORE {change} ON entry BEGIN SELECT RAISE(ABORT, 'The ledger only grows.'); END"
        for change in ("update", "delete")
    ),
    f"PRAGMA application_id = {_APPLICATION}",
    f"PRAGMA user_version = {FORMAT}",
)


class Busy(InputError):
    """Another run has the job."""


@dataclass(frozen=True)
class Entry:
    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    rows: bytes = b""
    at: str = ""
    number: int = 0


class LedgerFile:
    """With no folder it lives in memory. Each `append` is kept whole or not at all."""

    def __init__(self, folder: Path | None) -> None:
        self.path = folder and folder / LEDGER
        with self._explained():
            self._base = sqlite3.connect(
                self.path or ":memory:", _PATIENCE, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, self._base.close)
            # With a rollback journal, only this setting makes a commit outlast a power cut.
            self._base.execute("PRAGMA synchronous = EXTRA")
            self._base.execute("PRAGMA fullfsync = ON")  # On macOS, a plain sync leaves the data in the drive's cache.
            if self._is_blank():
                with self._writing():
                    for statement in _SCHEMA if self._is_blank() else ():
                        self._base.execute(statement)
            if self._value("PRAGMA application_id") != _APPLICATION:
                raise InputError(f"{self.path} is not a crowdcost ledger.")
            if (found := self._value("PRAGMA user_version")) > FORMAT:
                raise InputError(f"{self.path} has format {found}, from a newer crowdcost. Upgrade to open it.")

    @property
    def is_older(self) -> bool:
        """Whether it is of an earlier format, which its next entry will change."""
        with self._explained():
            return bool(self._value("PRAGMA user_version") < FORMAT)

    def since(self, count: int) -> list[Entry]:
        """The entries after the first `count`."""
        query, entries = "SELECT kind, facts, rows, at, checksum FROM entry WHERE id > ? ORDER BY id", []
        with self._explained():
            found = self._base.execute(query, (count,)).fetchall()
            for number, (kind, facts, rows, at, checksum) in enumerate(found, count + 1):
                if not isinstance(rows, bytes) or checksum != _checksum(number, kind, facts, rows):
                    raise sqlite3.DatabaseError(f"entry {number} is missing or has been changed")
                entries.append(Entry(kind, json.loads(facts), rows, at, number))
        return entries

    def append(self, entries: Sequence[Entry], after: int) -> bool:
        """False, and nothing is written, if someone else has added to the `after` entries that the caller knows."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        with self._explained(), self._writing():
            if self._value("SELECT coalesce(max(id), 0) FROM entry") != after:
                return False
            if self.is_older:  # An older release would misread what follows.
                self._base.execute(f"PRAGMA user_version = {FORMAT}")
            for number, entry in enumerate(entries, after + 1):
                facts = json.dumps(entry.facts, allow_nan=False)
                checksum = _checksum(number, entry.kind, facts, entry.rows)
                self._base.execute(
                    "INSERT INTO entry (id, at, release, kind, facts, checksum, rows) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    (number, now, _release(), entry.kind, facts, checksum, entry.rows),
                )
        return True

    @contextmanager
    def only_one(self, kind: str) -> Iterator[None]:
        """Keep out others of this `kind`. The system lifts the lock when its process ends, however that happens."""
        with self._explained():
            lock = sqlite3.connect(
                self.path.with_name(f"{kind}.lock") if self.path else ":memory:", 0, isolation_level=None
            )
        with closing(lock):
            with self._explained():
                try:
                    lock.execute("PRAGMA journal_mode = OFF")
                    lock.execute("BEGIN IMMEDIATE")  # Two that asked for EXCLUSIVE at once could both be refused.
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                        raise
                    raise Busy(f"Another {kind} of this job is under way. Wait for it to end.") from None
            yield

    def _is_blank(self) -> bool:
        return not self._value("SELECT count(*) FROM sqlite_master")

    def _value(self, query: str) -> Any:
        return self._base.execute(query).fetchone()[0]

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._base.execute("BEGIN IMMEDIATE")
        with self._base:
            yield

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"Cannot use {self.path}: {error}. What it held before is safe; try again.") from error
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.path} is damaged, or is no ledger: {error}. Restore it from a copy.") from error


def _checksum(number: int, kind: str, facts: str, rows: bytes) -> int:
    """SQLite does not notice a changed byte, which could be a coin or an expert's answer."""
    return zlib.crc32(rows, zlib.crc32(f"{number}\n{kind}\n{facts}\n".encode()))


@cache
def _release() -> str:
    return version("crowdcost")
