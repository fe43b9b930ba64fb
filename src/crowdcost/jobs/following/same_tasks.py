"""Which earlier tasks a job has too. Two files may both be numbered from 1, so an id alone shows nothing."""

import polars as pl

from crowdcost.connectors.display import Display
from crowdcost.formats.cleaning.rules import as_text
from crowdcost.formats.task_files.inspection import are_file_names, could_be_ids
from crowdcost.jobs.state.content import recorded_columns, recorded_digests, task_digests
from crowdcost.jobs.state.ledger_state import LedgerState


def look_alikes(tasks: pl.DataFrame, ledger: LedgerState) -> pl.DataFrame:
    """Those `tasks` whose `id` and `digest` are one of the job's, with its code as `own`. Of several, the latest."""
    own = pl.DataFrame({"id": as_text(ledger.scope.tasks["task"]), "digest": recorded_digests(ledger)})
    own = own.with_columns(own=pl.int_range(pl.len(), dtype=pl.Int32)).filter(ledger.offered)
    own = own.filter(pl.col("digest").ne_missing(_digest_of_nothing()))
    latest = tasks.sort("age", maintain_order=True).unique(["id", "digest"], keep="first", maintain_order=True)
    return latest.join(own, on=["id", "digest"], nulls_equal=True, maintain_order="left")


def content_identifies(display: Display, ledger: LedgerState) -> bool:
    """Whether what is shown is the task itself. If it only points to one, equal digests do not make the same task.

    That is so with a file's name, which another folder has for another picture; with codes, such as row numbers; and
    with what most tasks share, such as their language.
    """
    cells = {name: display.stored[name] for name in recorded_columns(ledger) if name in display.stored}
    if any(map(are_file_names, cells.values())):
        return False
    telling = [name for name, column in cells.items() if not could_be_ids(column)]
    return bool(telling) and 2 * task_digests(cells, telling, len(display.tasks)).n_unique() > len(display.tasks)


def _digest_of_nothing() -> str:
    return str(task_digests({}, (), 1)[0])
