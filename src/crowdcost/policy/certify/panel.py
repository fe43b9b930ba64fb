"""Which of several sources are worth asking at all."""

import math
from dataclasses import replace

from crowdcost.core.labels import Flags
from crowdcost.policy.certify.costs import Costs
from crowdcost.policy.certify.fitted_model import FittedModel
from crowdcost.policy.certify.frontier import at, frontier
from crowdcost.policy.certify.lookahead import Ladder
from crowdcost.policy.certify.rationing import Rationing

# Parts of the job's cost: what the free rungs may come to for all tasks, and what any other source must save.
_NEGLIGIBLE, _LEAST_SAVING = 0.02, 0.01
_PATHS = 500


def with_panel(fitted: FittedModel, is_open: Flags, rationing: Rationing) -> FittedModel:
    """Choose by forward selection, for the open tasks.

    A source that the job has begun to buy from stays.
    """
    state, every, evidence = fitted.state, fitted.ladder, fitted.evidence
    if len(codes := sorted(set(every.source.tolist()))) < 2:
        return fitted
    price = state.expert_price

    def ladder(chosen: set[int], free: int) -> Ladder:
        return Ladder.of({code: state.sources[code] for code in chosen}, free)

    def cost(ladder: Ladder) -> float:
        ahead = frontier(replace(fitted, ladder=ladder).paths(is_open, _PATHS), rationing, price)
        costs = Costs(ahead, int(is_open.sum()), price, 0).along(rationing.check_rate)
        return state.spent + at(ahead.place(rationing.total), costs)

    free = int((state.offered.sum() * state.prices[every.source].cumsum() <= _NEGLIGIBLE * cost(every)).sum())
    chosen = {*every.source[:free].tolist(), *evidence.sources_of(evidence.round >= evidence.pilot_rounds)} & {*codes}
    lowest = cost(ladder(chosen, free)) if 0 < len(chosen) < len(codes) else math.inf
    while others := [code for code in codes if code not in chosen]:
        trial, code = min((cost(ladder({*chosen, code}, free)), code) for code in others)
        if trial >= (1 - _LEAST_SAVING) * lowest:
            break
        lowest, chosen = trial, {*chosen, code}
    return fitted.with_ladder(ladder(chosen, free))
