"""Read the entries of a format 1 ledger as those of format 2. They stay in the file as they were written."""

import hashlib
from dataclasses import replace

from crowdcost.jobs.ledger import Entry

JOB_ID_DIGITS = 8  # Hexadecimal ones. They only have to tell apart the jobs that one team has.


def migrated(entry: Entry) -> list[Entry]:
    """An entry of format 2 stays as it is.

    Rows of `answers` also lack three columns, whose format 1 values are the defaults in `records.unpacked`.
    """
    if entry.number == 1 and entry.kind == "tasks":
        # Jobs had no id, and always had a seed.
        job = hashlib.sha256(entry.at.encode() + entry.rows).hexdigest()[:JOB_ID_DIGITS]
        return [Entry("job", {"id": job, "seed": 0}, at=entry.at), entry]
    if entry.kind == "answers" and "link" in entry.facts:
        return [replace(entry, kind="link", rows=b"")]
    return [entry]
