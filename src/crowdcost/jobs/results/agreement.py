"""Notice a pilot whose answers do not belong together, as when a column was pasted one row off."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdcost.jobs.state.answer_log import IS_ANSWER, IS_CURRENT, IS_LABEL, as_corrected
from crowdcost.jobs.state.ledger_state import LedgerState

_SLIGHT = 0.2  # Cohen's kappa. Landis and Koch (1977) call agreement below this slight.
_FEWEST_DISAGREEMENTS = 5  # That chance alone would bring. With fewer, kappa is mostly noise.


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """On so many `tasks` of one `round`, this share of a source's labels `agreed` with the experts."""

    source: str
    round: int
    tasks: int
    agreed: float
    by_chance: float


def mismatches(ledger: LedgerState) -> tuple[Mismatch, ...]:
    """Only the pilot's tasks are looked at: the experts' later ones are those on which the sources are weakest."""
    ordered_in = ledger.ordered.round[-1]
    task = np.flatnonzero((ledger.reference.answer >= 0) & ledger.is_in_pilot[-1])
    answers = pl.DataFrame(
        {"task": task.astype(np.int32), "answer": ledger.reference.answer[task], "pilot": ordered_in[task]}
    )
    rows = ledger.log.rows.filter(pl.col("task").is_in(answers["task"].implode()))
    labels = as_corrected(rows.filter(IS_CURRENT, IS_ANSWER, pl.col("source").ne_missing(ledger.expert))).filter(
        IS_LABEL
    )
    found = []
    for (source, number), own in (
        labels.join(answers, on="task").sort("source", "pilot").group_by("source", "pilot", maintain_order=True)
    ):
        given, true = (own[name].alias("class").value_counts(normalize=True) for name in ("label", "answer"))
        both = given.join(true, on="class")
        by_chance, tasks = float(both["proportion"].dot(both["proportion_right"]) or 0), own["task"].n_unique()
        agreed = len(own.filter(pl.col("label") == pl.col("answer"))) / len(own)
        if tasks * (1 - by_chance) >= _FEWEST_DISAGREEMENTS and agreed - by_chance < _SLIGHT * (1 - by_chance):
            found.append(Mismatch(source=source, round=number, tasks=tasks, agreed=agreed, by_chance=by_chance))
    return tuple(found)
