"""What learning from the tasks' content has done for a job."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.state.ledger_state import LedgerState

LEARNER = "learner"  # The source of a final label that it gave.


@dataclass(frozen=True, kw_only=True)
class LearnerPart:
    """Of the tasks that no expert has answered, it has settled so many `labels` that no source was asked for.

    `error` is the forecast share of wrong labels before the experts mend any, and `error_without` the same without the
    content. Both are None while the content has told nothing.
    """

    labels: int
    error: float | None
    error_without: float | None


def learner_part(ledger: LedgerState) -> LearnerPart | None:
    """None for a job that does not learn."""
    if not ledger.settings.learns or not ledger.kept:
        return None
    is_own = (ledger.standing.label != UNKNOWN) & (ledger.reference.answer == UNKNOWN) & ~ledger.has_source_label
    learnt = ledger.offer.learnt
    return LearnerPart(
        labels=int(np.count_nonzero(is_own)),
        error=learnt.error if learnt else None,
        error_without=learnt.without if learnt else None,
    )
