"""What each priced source adds to the cheaper ones, on gold that their weighing has not seen."""

import numpy as np
import polars as pl

from crowdcost.core.labels import UNKNOWN, Flags, Floats, Votes
from crowdcost.core.sources import PriceList
from crowdcost.policy.source_model import SourceModel, folds_of, records_on
from crowdcost.policy.strategies.cascade_search import clear_panel

ASK, LEAVE_OUT = "ask", "leave out"

_CLEAR = 2.0  # Standard errors.


def source_gains(gold: Votes, prices: PriceList) -> pl.DataFrame:
    """The table `Workers.sources`. A source is to be asked if it is in `clear_panel`, or clearly adds to cheaper ones.

    `error` is that of its first label with the cheaper such sources', and `adds` is how far that is below theirs
    alone, or below always giving the commonest class.
    """
    panel = clear_panel([SourceModel.learnt(gold, prices)], [gold])
    useful = np.isin(prices.names, [ask.source for ask in panel])
    parts, is_first = folds_of(gold, prices), gold.turn_in(prices.source) == 0

    def wrong_with(asked: Flags) -> Floats:
        shown, wrong = gold.keep_rows(is_first & asked[prices.source[gold.worker]]), np.empty(gold.tasks)
        for part in parts:
            label = part.source_model.guesses(shown.take_tasks(part.task)).label
            label[label == UNKNOWN] = np.bincount(part.rest.gold).argmax()
            wrong[part.task] = label != gold.gold[part.task]
        return wrong

    accuracy = records_on(gold, prices).accuracy
    order = np.lexsort((-accuracy, prices.price))  # Cheapest first, and at one price the best.
    asked = np.zeros_like(useful)
    error, adds = np.empty(len(useful)), np.empty(len(useful))
    before = wrong_with(asked)
    for code in order:
        asked[code] = True
        after = wrong_with(asked)
        fixed = before - after
        error[code], adds[code] = after.mean(), fixed.mean()
        useful[code] |= fixed.sum() > _CLEAR * np.sqrt(fixed @ fixed)
        if useful[code]:
            before = after
        else:
            asked[code] = False
    columns = {
        "source": prices.names,
        "price": prices.price,
        "accuracy": accuracy,
        "error": error,
        "adds": adds,
        "price_per_fix": prices.price / np.where(useful & (adds > 0), adds, np.nan),
        "advice": np.where(useful, ASK, LEAVE_OUT),
    }
    return pl.DataFrame(columns, nan_to_null=True)[order]
