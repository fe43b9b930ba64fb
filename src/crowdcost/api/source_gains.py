"""The part of `workers` that shows what each source adds for its price."""

import numpy as np
import polars as pl

from crowdcost.core.labels import Votes
from crowdcost.core.phrases import counted, joined, money, percent
from crowdcost.core.sources import PriceList
from crowdcost.planning.source_gains import source_gains
from crowdcost.policy.trust import LEAST_GOLD, gold_sample, records_on
from crowdcost.report.view import Table

ASK, LEAVE_OUT = "ask", "leave out"


def gains_frame(votes: Votes, prices: PriceList) -> tuple[pl.DataFrame | None, list[str]]:
    """The table `sources`, and its notes."""
    if (gold := gold_sample(votes)).tasks < LEAST_GOLD:
        return None, [f"Showing what each source adds for its price takes gold for {LEAST_GOLD} labelled tasks."]
    gains = source_gains(gold, prices)
    frame = pl.DataFrame(
        {
            "source": prices.names,
            "price": prices.price,
            "accuracy": records_on(gold, prices).accuracy,
            "error": gains.error,
            "adds": gains.adds,
            "price_per_fix": prices.price / np.where(gains.useful & (gains.adds > 0), gains.adds, np.nan),
            "advice": np.where(gains.useful, ASK, LEAVE_OUT),
        },
        nan_to_null=True,
    )
    note = (
        f"Each error is that of the source with the cheaper ones to ask, on {counted(gold.tasks, 'held-out gold task')}"
        f", of which one is {100 / gold.tasks:.1f} points. A source that fixes no labels can still be worth asking, if "
        "it shows which are in doubt. `crowdcost plan` says how often to ask each."
    )
    return frame[gains.order], [note]


def gains_advice(sources: pl.DataFrame) -> str:
    asked = sources.filter(advice=ASK)["source"].to_list()
    if len(asked) == len(sources):
        return "Every source can be worth its price."
    others = counted(len(sources) - len(asked), "other source adds", "other sources add")
    return f"{'The source' if len(asked) == 1 else 'The sources'} to ask: {joined(asked)}. {others} too little."


def gains_table(sources: pl.DataFrame, currency: str) -> Table:
    rows = [
        [
            name,
            money(price, currency),
            "unknown" if accuracy is None else percent(accuracy),
            percent(error),
            f"{100 * adds:+.1f}",
            "" if per_fix is None else money(per_fix, currency),
            advice,
        ]
        for name, price, accuracy, error, adds, per_fix, advice in sources.rows()
    ]
    columns = ["source", "price", "right", "error", "adds", "per label fixed", "advice"]
    return Table(columns, rows, columns[1:-1])
