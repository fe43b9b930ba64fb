"""How much the experts have done, and have left to do, in answers."""

from dataclasses import dataclass, replace

from crowdcost.core.labels import UNKNOWN
from crowdcost.jobs.ledger import records
from crowdcost.jobs.state.ledger_state import LedgerState


@dataclass(frozen=True, kw_only=True)
class Effort:
    """They have `answered` so many tasks, and left so many `unanswered`.

    Once the job has a quote, it expects so many `more` answers, from `low` to `high`.
    """

    answered: int
    unanswered: int
    more: int | None = None
    low: int | None = None
    high: int | None = None


def effort_of(ledger: LedgerState) -> Effort | None:
    """None with no experts. Within a round it only counts down, so it tells nothing of what the spot checks found."""
    if ledger.expert is None:
        return None
    answered = int((ledger.offered & (ledger.reference.answer != UNKNOWN)).sum())
    so_far = Effort(answered=answered, unanswered=int(ledger.offered.sum()) - answered)
    if ledger.has_ended and ledger.offer.stage != "sample":
        return replace(so_far, more=0, low=0, high=0)
    if (in_all := records.answers_in(ledger.offer)) is None:
        return so_far
    still_open = int(ledger.of_experts(ledger.open).sum())
    more, low, high = (max(int(total) - answered, still_open) for total in (in_all.cost, in_all.low, in_all.high))
    return replace(so_far, more=more, low=low, high=high)
