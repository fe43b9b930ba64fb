"""What each priced source adds to the cheaper ones, on gold that their weighing has not seen."""

from dataclasses import dataclass

import numpy as np

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Offsets, Votes
from crowdcost.core.sources import PriceList
from crowdcost.policy.strategies.cascade_search import clear_panel
from crowdcost.policy.trust import Trust, folds_of, records_on

_CLEAR = 2.0  # Standard errors.


@dataclass(frozen=True, eq=False)
class SourceGains:
    """By source. One is `useful` if it is in `clear_panel`, or clearly adds to the cheaper ones.

    `error` is that of its first label with the cheaper useful sources', and `adds` is how far that is below theirs
    alone, or below always giving the commonest class.
    """

    order: Offsets  # Cheapest first, and at one price the best.
    useful: Flags
    error: Floats
    adds: Floats


def source_gains(gold: Votes, prices: PriceList) -> SourceGains:
    panel = clear_panel([Trust.learnt(gold, prices)], [gold])
    useful = np.isin(prices.names, [ask.source for ask in panel])
    parts, is_first = folds_of(gold, prices), gold.turn_in(prices.source) == 0

    def wrong_with(asked: Flags) -> Floats:
        shown, wrong = gold.keep_rows(is_first & asked[prices.source[gold.worker]]), np.empty(gold.tasks)
        for part in parts:
            label = part.trust.guesses(shown.take_tasks(part.task)).label
            label[label == UNKNOWN] = np.bincount(part.rest.gold).argmax()
            wrong[part.task] = label != gold.gold[part.task]
        return wrong

    order = np.lexsort((-records_on(gold, prices).accuracy, prices.price))
    asked, error, adds = np.zeros_like(useful), np.empty(len(useful)), np.empty(len(useful))
    before = wrong_with(asked)
    for code in order:
        asked[code] = True
        after = wrong_with(asked)
        fixed = before - after
        useful[code] |= fixed.sum() > _CLEAR * np.sqrt(fixed @ fixed)
        error[code], adds[code], asked[code] = after.mean(), fixed.mean(), useful[code]
        before = after if useful[code] else before
    return SourceGains(order, useful, error, adds)
