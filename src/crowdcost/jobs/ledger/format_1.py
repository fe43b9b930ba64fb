"""Read the entries of a format 1 ledger as those of format 2. They stay in the file as they were written."""

import hashlib
from dataclasses import replace
from pathlib import Path

import polars as pl

from crowdcost.formats.output.spreadsheets import defused
from crowdcost.jobs.ledger.database import Entry

JOB_ID_DIGITS = 8  # Hexadecimal ones. They only have to tell apart the jobs that one team has.


def migrated(entry: Entry) -> list[Entry]:
    """An entry of format 2 stays as it is.

    Rows of `answers` also lack four columns, whose format 1 values are the defaults in `records.unpacked`.
    """
    if entry.number == 1 and entry.kind == "tasks":
        # Jobs had no id, and always had a seed.
        job = hashlib.sha256(entry.at.encode() + entry.rows).hexdigest()[:JOB_ID_DIGITS]
        return [Entry("job", {"id": job, "seed": 0}, at=entry.at), entry]
    if entry.kind == "answers" and "link" in entry.facts:
        return [replace(entry, kind="link", rows=b"")]
    if entry.kind == "answers" and b"role" not in entry.rows.partition(b"\n")[0]:
        return [replace(entry, facts={**entry.facts, "ignored_edits": True})]
    return [entry]


def is_as_format_1_wrote(path: Path, table: pl.DataFrame) -> bool:
    """Whether a file has just these labels and nothing of the user's. Format 1 kept no digest of what it wrote."""
    try:
        found = pl.read_csv(path, infer_schema=False)
    except (OSError, pl.exceptions.PolarsError):
        return False
    own = table.columns[: table.columns.index("confidence")]
    expected = pl.read_csv(defused(table.select(own)).write_csv().encode(), infer_schema=False)
    return found.drop("confidence", "source", strict=False).equals(expected)
