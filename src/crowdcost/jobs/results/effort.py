"""How much the experts have done, and have left to do, in answers."""

from dataclasses import dataclass

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.ledger import records
from crowdcost.jobs.state.ledger_state import LedgerState


@dataclass(frozen=True, kw_only=True)
class Effort:
    """They have `answered` so many tasks. The job expects so many `more`, from `low` to `high`, once it has a quote."""

    answered: int
    more: int | None = None
    low: int | None = None
    high: int | None = None


def effort_of(ledger: LedgerState) -> Effort | None:
    """None with no experts. Within a round it only counts down, so it tells nothing of what the spot checks found."""
    if ledger.expert is None:
        return None
    answered = int((ledger.offered & (ledger.reference.answer != UNKNOWN)).sum())
    if ledger.has_ended and ledger.offer.stage != "sample":
        return Effort(answered=answered, more=0, low=0, high=0)
    if (in_all := records.answers_in(ledger.offer)) is None:
        return Effort(answered=answered)
    still_open = int(ledger.of_experts(ledger.open).sum())
    more, low, high = (max(int(total) - answered, still_open) for total in (in_all.cost, in_all.low, in_all.high))
    return Effort(answered=answered, more=more, low=low, high=high)
