"""How the labels of a job that cleans differ from those that it was given.

`after` is empty if the experts declined the task. Several questions have a pair of columns each, as in `tone before`.
After a new guideline, the experts' earlier changes no longer hold until they see those tasks again.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Codes
from crowdcost.jobs.state.ledger_state import LedgerState


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """Of the existing `labels`, the experts have `seen` so many, and `changed` so many. `blank` tasks had none."""

    labels: int
    seen: int
    changed: int
    blank: int


def cleaning_of(ledger: LedgerState) -> Cleaning | None:
    if (existing := ledger.existing_labels) is None:
        return None
    has_label, answer = ledger.offered & (existing != UNKNOWN), ledger.reference.answer
    is_seen = has_label & (answer != UNKNOWN)
    return Cleaning(
        labels=int(has_label.sum()),
        seen=int(is_seen.sum()),
        changed=int((is_seen & (answer != existing)).sum()),
        blank=int((ledger.offered & ~has_label).sum()),
    )


def changes_table(ledger: LedgerState, label: Codes, source: pl.Series) -> pl.DataFrame | None:
    """In the order of the user's list. `label` and `source` are the final ones, by task."""
    if (existing := ledger.existing_labels) is None:
        return None
    scope, columns = ledger.scope, list[pl.Series]()
    for before, after in zip(scope.asked.frame(existing), scope.asked.frame(label), strict=True):
        start = f"{before.name} " if scope.asked.has_columns else ""
        columns += [before.alias(f"{start}before"), after.alias(f"{start}after")]
    table = scope.tasks.with_columns(*columns, by=source)
    return table.filter(np.not_equal(existing, label) & ledger.offered).sort("place").drop("place")
