"""Make a job's folder."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import polars as pl

from crowdcost.connectors.exports import answer_table
from crowdcost.connectors.files import file_digest
from crowdcost.core.errors import InputError
from crowdcost.core.labels import UNKNOWN, Labels
from crowdcost.formats.output.writing import write_table
from crowdcost.formats.task_files.job_tasks import write_numbered
from crowdcost.jobs.folder.draft import Draft
from crowdcost.jobs.folder.job_file import JOB_FILE
from crowdcost.jobs.folder.template import EXISTING_FILE, GOLD_FILE, PILOT_FILE, VECTOR_FILE, costs_file, job_text

_DIGEST_DIGITS = 16  # Hexadecimal ones.


def start_folder(folder: Path, draft: Draft) -> int:
    """The folder appears whole or not at all. Returns how many of the pilot's labels a job cannot take."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another name for the job's folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".crowdcost-", dir=folder.parent) as temporary:
        (inner := Path(temporary, "job")).mkdir()
        if draft.tasks.numbered is None:
            tasks = f"tasks{draft.tasks_file.suffix}"
            shutil.copyfile(draft.tasks_file, inner / tasks)
        else:
            tasks = write_numbered(draft.tasks.numbered, inner)
        if draft.vector_file:
            shutil.copyfile(draft.vector_file, inner / VECTOR_FILE)
        given = _tables_at_hand(draft)
        whole = {name: table.drop_nulls({*table.columns} - {"confidence"}) for name, table in given.items()}
        at_hand = {name: table for name, table in whole.items() if len(table)}
        for name, table in at_hand.items():
            write_table(table, inner / name)
        if (to_clean := draft.to_clean) is not None and draft.existing and not draft.existing.column:
            write_table(to_clean, inner / EXISTING_FILE)
        for one in draft.sources.priced:
            if one.recorded is not None:
                write_table(one.recorded, inner / one.recorded_file)
        for name, targets in draft.targets.items():
            if targets.costs:
                write_table(pl.DataFrame(targets.to_dict()["costs"]), inner / costs_file(name, draft))
        text = job_text(folder, draft, tasks, at_hand)
        origin = _origin_line(folder, draft) if draft.sources.on_page else ""
        (inner / JOB_FILE).write_text(origin + text, encoding="utf-8")
        if not folder.exists():
            inner.rename(folder)
        else:  # The user may be standing in the empty folder, so it must stay the same one. The job file goes in last.
            for path in sorted(inner.iterdir(), key=lambda path: path.name == JOB_FILE):
                path.rename(folder / path.name)
    return sum(map(len, given.values())) - sum(map(len, whole.values()))


def is_made_from(folder: Path, draft: Draft) -> bool:
    """Whether the job there began as this one would, whatever has been changed since."""
    path = folder / JOB_FILE
    return path.is_file() and _origin_line(folder, draft).strip().encode() in path.read_bytes()


def _origin_line(folder: Path, draft: Draft) -> str:
    to_clean = "" if draft.to_clean is None else draft.to_clean.write_json()
    made_from = file_digest(draft.tasks_file) + job_text(folder, draft, "", ()) + to_clean
    digest = hashlib.sha256(made_from.encode(errors="replace")).hexdigest()[:_DIGEST_DIGITS]
    return f"# The command that made this job knows it again by this line: {digest}\n"


def _tables_at_hand(draft: Draft) -> dict[str, pl.DataFrame]:
    """By the names of their files."""
    if draft.pilot is None:
        return {}
    by_source = {one.pilot_file: one.pilot for one in draft.sources.priced}
    return (by_source or {PILOT_FILE: answer_table(draft.pilot)}) | {GOLD_FILE: _gold_table(draft.pilot)}


def _gold_table(pilot: Labels) -> pl.DataFrame:
    """Only gold: a job takes the answers that it starts with for a random sample, and expert answers are none."""
    columns = {
        name: own._ids.classes.gather(pl.Series(own._votes.gold).replace(UNKNOWN, None))
        for name, own in (pilot.questions if pilot._has_columns else {"label": pilot}).items()
    }
    return pl.DataFrame({"task": pilot._ids.tasks, **columns}).filter(
        pl.any_horizontal(pl.exclude("task").is_not_null())
    )
